"""Reading a contract's opening, once for each open file."""

from collections.abc import Iterator
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from inkmill.decode import Document, Scan
from inkmill.decode.pdf import PdfScan
from inkmill.errors import PageError
from inkmill.signatures.parties import Party, parties_in
from inkmill.signatures.places.phrases import read_phrases
from inkmill.signatures.preprocess import preprocess
from inkmill.signatures.rows import ink_bands, text_of_rows
from inkmill.signatures.vocabulary import AGREEMENT, either, words
from inkmill.words import text_of

OPENING_PAGES = 3
"""A cover or a routing slip may come first."""
_LINES_AT_ONCE, _MAX_LINES = 6, 18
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


def opening_of(document: Document, language: str, rotate: bool) -> Opening:
    if document not in _by_document:
        _by_document[document] = _read(document, language, rotate)
    return _by_document[document]


def _read(document: Document, language: str, rotate: bool) -> Opening:
    kind = None
    for number in range(1, min(len(document), OPENING_PAGES) + 1):
        text, parties = "", []
        try:
            for text in _longer_readings(document.scan(number), language, rotate):
                # The last line that was read may have stopped short of a name or a term.
                if (found := parties_in(text)) and (found == parties or all(party.terms for party in found)):
                    return Opening("agreement", found, number)
                parties = found
        except PageError:
            continue  # The page's own row says so.
        if parties:
            return Opening("agreement", parties, number)
        if AGREEMENT.search(text):
            if AGREEMENT.search(text, 0, _TITLE_LENGTH) and kind:
                return Opening("agreement")
            kind = "agreement"
        elif len(document) <= OPENING_PAGES and _ONE_SIGNER.search(text, 0, _TITLE_LENGTH):
            kind = kind or "unilateral"
    return Opening(kind)


def _longer_readings(scan: Scan, language: str, rotate: bool) -> Iterator[str]:
    """Ever more of the page from its top, so that Tesseract reads no further than the parties."""
    if (layer := scan.text_layer(language)) and layer.born_digital and len(layer.lines) > _LINES_AT_ONCE:
        yield " ".join(map(text_of, layer.lines))
        return
    # An earlier OCR behind the scan costs nothing, and what it names must still be borne out by the signature blocks.
    hidden = " ".join(scan.claimed_text()[0]) if isinstance(scan, PdfScan) else ""
    if len(hidden) > _MIN_HIDDEN_LENGTH and AGREEMENT.search(hidden):
        yield hidden
        return
    image, text = preprocess(scan, language, rotate).image, ""
    bands = ink_bands(image)[:_MAX_LINES]
    for start in range(0, len(bands), _LINES_AT_ONCE):
        phrases = read_phrases(image, None, language, np.array(bands[start : start + _LINES_AT_ONCE]), prose=True)
        text += " " + text_of_rows(phrases)
        yield text
        if start and not AGREEMENT.search(text):
            return
