"""Reading a contract's opening, once for each open file."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from inkmill.decode import Document, Scan
from inkmill.decode.pdf import PdfScan
from inkmill.errors import PageError
from inkmill.ocr.engines import Ocr
from inkmill.signatures.parties import Party, may_name_parties, parties_in
from inkmill.signatures.places.phrases import Phrase, read_phrases
from inkmill.signatures.preprocess import preprocess
from inkmill.signatures.rows import ink_bands, text_of_rows
from inkmill.signatures.vocabulary import AGREEMENT, either, words
from inkmill.vision.arrays import Pixels
from inkmill.vision.boxes import sizes
from inkmill.words import text_of

OPENING_PAGES = 3
"""A cover or a routing slip may come first."""
_MIN_OWN_LINES = 4
_WIDTHS_A_STEP, _MAX_STEPS = 2.4, 4
"""Of print, in widths of the page: a step is about three full lines."""
_TITLE = re.compile(rf"^[^.,\n]{{0,60}}(?i:{AGREEMENT.pattern})[^.,\n]{{0,40}}$", re.MULTILINE)
_TITLE_LENGTH = 400
_MIN_HIDDEN_LENGTH = 200
_ONE_SIGNER = either(
    words(
        "affidavit certificate certification resolution ordinance declaration power_of_attorney waiver consent",
        "promissory_note application acknowledge?ment receipt invoice dear",
    )
)


class Opening(NamedTuple):
    kind: str | None = None
    """`agreement`, or `unilateral` for a paper that one person signs."""
    parties: list[Party] = []  # noqa: RUF012
    page: int | None = None
    """Of the file: the one that names the parties."""

    def as_json(self, page: int | None) -> dict[str, Any]:
        parties = [[party.name, list(party.terms)] for party in self.parties]
        return {"kind": self.kind, "parties": parties, "page": page if parties else None}


_by_document: WeakKeyDictionary[Document, Opening] = WeakKeyDictionary()


def opening_of(scan: Scan, image: Pixels, ocr: Ocr, rotate: bool) -> Opening:
    """Of the file that holds this scan, whose preprocessed page is `image`."""
    document = scan.document
    if document not in _by_document:
        _by_document[document] = _read(document, image if len(document) == 1 else None, ocr, rotate)
    return _by_document[document]


def _read(document: Document, only_page: Pixels | None, ocr: Ocr, rotate: bool) -> Opening:
    kind = None
    for number in range(1, min(len(document), OPENING_PAGES) + 1):
        text = ""
        parties: list[Party] = []
        try:
            for text in _longer_readings(document.scan(number), only_page, ocr, rotate):
                # The last line that was read may have stopped short of a name or a term.
                if (found := parties_in(text)) and (found == parties or all(party.terms for party in found)):
                    return Opening("agreement", found, number)
                parties = max(found, parties, key=len)
        except PageError:
            continue  # The page's own row says so.
        if parties:
            return Opening("agreement", parties, number)
        if AGREEMENT.search(text):
            kind = "agreement"
        elif len(document) <= OPENING_PAGES and _ONE_SIGNER.search(text, 0, _TITLE_LENGTH):
            kind = kind or "unilateral"
    return Opening(kind)


def _longer_readings(scan: Scan, image: Pixels | None, ocr: Ocr, rotate: bool) -> Iterator[str]:
    """Ever more of the page from its top, so that OCR reads no further than the parties."""
    if (layer := scan.text_layer(ocr.language)) and layer.born_digital and len(layer.lines) >= _MIN_OWN_LINES:
        # What was filled in stands last in the PDF's own order, and only that order keeps columns apart.
        yield text_of_rows(map(Phrase.of, layer.lines))
        yield " ".join(map(text_of, layer.lines))
        return
    # An earlier OCR behind the scan costs nothing, and what it names must still be borne out by the signature blocks.
    hidden = " ".join(scan.claimed_text()[0]) if isinstance(scan, PdfScan) else ""
    if len(hidden) > _MIN_HIDDEN_LENGTH and AGREEMENT.search(hidden):
        yield hidden
        return
    # A lone page is most often a signature page, or a letter.
    is_alone = image is not None
    image = preprocess(scan, ocr, rotate).image if image is None else image
    bands, text = ink_bands(image), ""
    steps = np.cumsum(sizes(bands)[:, 0]) // (_WIDTHS_A_STEP * image.shape[1])
    for step in range(_MAX_STEPS):
        text += " " + text_of_rows(read_phrases(image, None, ocr, bands[steps == step], prose=True))
        yield text
        is_promising = _TITLE.search(text) if is_alone else step == 0 or AGREEMENT.search(text)
        if not (may_name_parties(text) or (is_promising and step < _MAX_STEPS / 2)):
            return
