"""The places that need no finding, because a template (`--fields`) or the PDF itself names them."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from inkmill.decode import Scan
from inkmill.decode.pdf import PdfScan
from inkmill.errors import UsageError
from inkmill.files.csv import read_rows
from inkmill.signatures.digital import DigitalSignature
from inkmill.signatures.pdf_fields import signature_fields
from inkmill.signatures.preprocess import PreprocessedPage
from inkmill.vision.arrays import Array, Boxes
from inkmill.vision.boxes import centres, transform_box

_COLUMNS = ("party", "page", "x0", "y0", "x1", "y1")
LAST_PAGE = -1
_NOWHERE = np.array([0, 0, 8, 8])


class TemplateField(NamedTuple):
    party: str
    page: int
    shares: tuple[float, ...]
    """x0, y0, x1, y1 as shares of the page's width and height."""


def read_template(path: Path) -> list[TemplateField]:
    rows = list(read_rows(path, "The --fields file", _COLUMNS))
    if len(rows) < 2 or not set(_COLUMNS) <= set(rows[0].cells):
        raise UsageError(f"The --fields file needs the heading row {','.join(_COLUMNS)} and a row for each place.")
    fields = []
    for row in rows[1:]:
        party, page, *edges = (row.cell(rows[0].cells.index(column)) for column in _COLUMNS)
        where = f"Line {row.line} of the --fields file"
        if page.casefold() != "last" and not (page.isdecimal() and int(page) > 0):
            raise UsageError(f"{where}: the page is a number from 1, or `last`, not {page!r}.")
        try:
            x0, y0, x1, y1 = (
                float(edge.replace(",", ".").rstrip("% ")) / (100 if "%" in edge else 1) for edge in edges
            )
        except ValueError:
            raise UsageError(f"{where}: x0, y0, x1 and y1 must be numbers.") from None
        if not (0 <= x0 < x1 <= 1 and 0 <= y0 < y1 <= 1):
            raise UsageError(
                f"{where}: give the top left corner and then the bottom right, as shares of the page from 0 to 1."
            )
        fields.append(TemplateField(party, int(page) if page.isdecimal() else LAST_PAGE, (x0, y0, x1, y1)))
    return fields


def given_places(
    template: list[TemplateField],
    page_number: int,
    scan: Scan,
    preprocessed: PreprocessedPage,
    signatures: Sequence[DigitalSignature],
) -> tuple[Boxes, list[dict[str, Any]]]:
    """The box and the facts of each. `digital` is the verification of a signed field."""
    places = list(_pdf_places(scan, preprocessed, signatures))
    if template:
        signed = [(centres(box), facts["digital"]) for box, facts in places if facts["digital"]]
        places = []
        for number, (party, wanted, shares) in enumerate(template):
            # In a folder of page images any page may be the last: the verdict keeps only the one that is.
            if wanted == page_number or (wanted == LAST_PAGE and page_number >= len(scan.document)):
                box = np.tile(preprocessed.image.shape[::-1], 2) * shares
                held = (each for middle, each in signed if (box[:2] <= middle).all() and (middle < box[2:]).all())
                facts = {"party": party, "field": number, "last_page": wanted == LAST_PAGE}
                places.append((box, facts | {"source": "template", "digital": next(held, None)}))
    return np.array([box for box, _ in places], float).reshape(-1, 4), [facts for _, facts in places]


def _pdf_places(
    scan: Scan, preprocessed: PreprocessedPage, signatures: Sequence[DigitalSignature]
) -> Iterator[tuple[Array, dict[str, Any]]]:
    if not isinstance(scan, PdfScan):
        return
    verified = {signature["field"]: signature for signature in signatures}
    for field in signature_fields(scan.document):
        if field.page == scan.index and (field.rectangle or not field.signed_bytes):
            shown = field.rectangle and np.array(scan.box(field.rectangle))
            box = _NOWHERE if shown is None else transform_box(shown, preprocessed.from_scan)
            yield box, {"name": field.name, "source": "pdf_field", "digital": verified.get(field.name)}
