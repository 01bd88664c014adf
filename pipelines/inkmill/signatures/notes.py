"""What a page says about its contract, apart from its places. The keys are those of the page's `details`."""

import re
from typing import Any

import numpy as np

from inkmill.ocr.engines import Ocr
from inkmill.signatures.audit_trail import audit_trail_in, heads_audit_trail
from inkmill.signatures.ocr import OwnText
from inkmill.signatures.pagination import page_numbers_in
from inkmill.signatures.places.phrases import Phrase, own_phrases, read_phrases
from inkmill.signatures.rows import ink_bands, rows_of, text_of_rows
from inkmill.signatures.stamps import stamp_on
from inkmill.signatures.vocabulary import either, parts, tidy, words
from inkmill.vision.arrays import Boxes, Pixels
from inkmill.vision.boxes import centres, sizes

_HEAD_SHARE, _FOOT_SHARE, _TITLE_SHARE = 0.07, 0.88, 0.2
_CENTRED_SHARE = 0.06
_MIN_ANNOUNCEMENT_GAP = 22
_ENVELOPE = re.compile(r"(?i:envelope ?[i1l]d|\bdoc(?:ument)? id|document ref)\W{1,3}([0-9A-Za-z-]{20,})")
_EXHIBIT = either(
    r"\W*" + words("exhibit appendix attachment annexe?(?:ure)? schedule affidavit anlage anexo приложение"),
    r"\W*" + parts("附[件录錄] 별[지첨]"),
)
_SIGNATURES_FOLLOW = either(
    r"\b(?:signatures?|execution)(?: (?:pages?|blocks?))?(?: and [\w ]{3,50})? (?:to |immediately |will )?follows?\b",
    r"\bsignatures?\b[\w ]{0,30} (?:following|next|attached) pages?\b",
    r"\b(?:following|next) page (?:is|for) (?:the )?signature|\bsee (?:attached )?signature page",
    r"unterschriften(?:seite)? folg|signatures? (?:en|à la) page suivante|[下后後][页頁接].{0,3}[签簽][字署章][页頁]",
)
_TESTIMONIUM = re.compile(r"\W*(?:IN (?:WITNESS|TESTIMONY)|In [Ww]itness) (?i:w?hereof|of the foregoing)")
_MAX_ANNOUNCEMENT_WORDS = 18


def notes_on(image: Pixels, own: OwnText | None, ocr: Ocr, marked: bool) -> dict[str, Any] | None:
    """None for a blank page. On a scan only the head, the foot, a title and a last line set apart are read.

    `marked` says that the page may have a place or a signature.
    """
    bands = ink_bands(image)
    phrases = own_phrases(own)
    if not (own and own.born_digital):
        read = _telling_phrases(image, own, ocr, bands, marked)
        phrases = list({phrase.box.tobytes(): phrase for phrase in (*phrases, *read)}.values())
        if heads_audit_trail(text_of_rows(phrases)):
            phrases = read_phrases(image, own, ocr, bands, prose=True)
    text = text_of_rows(phrases)
    notes = {
        "page_numbers": page_numbers_in(phrases, len(image)),
        "envelopes": sorted({found.replace("-", "").upper() for found in _ENVELOPE.findall(text)}),
        "exhibit": _exhibit(phrases, image),
        "announcement": announcement_in(phrases),
        "stamp": stamp_on(image, phrases, ocr),
        "audit_trail": audit_trail_in(text),
    }
    found = {key: note for key, note in notes.items() if note}
    return found if found or len(bands) else None


def announcement_in(phrases: list[Phrase]) -> str | None:
    """Words which promise that signatures come next."""
    for phrase in phrases:
        text = tidy(phrase.text)
        if found := _TESTIMONIUM.match(text):
            return found[0].strip()
        # A clause may speak of signature pages too.
        is_set_apart = text[:1] in "[(" or text.isupper() or (text[:1].isupper() and len(text.split()) < 8)
        is_short = len(text.split()) <= _MAX_ANNOUNCEMENT_WORDS
        if is_short and (is_set_apart or not text.isascii()) and _SIGNATURES_FOLLOW.search(text):
            return text.strip("[]()*-. ")
    return None


def _telling_phrases(image: Pixels, own: OwnText | None, ocr: Ocr, bands: Boxes, marked: bool) -> list[Phrase]:
    height, width = image.shape
    # A page number or a line of print is wider than a speck, and lower than a logo.
    bands = bands[(sizes(bands)[:, 0] > 6) & (sizes(bands)[:, 1] < 40)]
    is_inset = (bands[:, 0] > 0.16 * width) & (bands[:, 2] < 0.88 * width)
    in_head, in_foot = bands[:, 1] < _HEAD_SHARE * height, bands[:, 3] > _FOOT_SHARE * height
    # An exhibit's title is centred. An audit trail's is not, but its page shows signatures.
    is_title = ~in_head & (bands[:, 1] < _TITLE_SHARE * height) & (sizes(bands)[:, 0] < 0.5 * width)
    is_title &= marked | (np.abs(centres(bands)[:, 0] - width / 2) < _CENTRED_SHARE * width)
    gaps, last = bands[:, 1] - np.append(0, bands[:-1, 3]), np.flatnonzero(~in_foot)[-2:]
    closing = bands[last[is_inset[last] & (gaps[last] > _MIN_ANNOUNCEMENT_GAP)]]
    return [
        *read_phrases(image, own, ocr, np.vstack([bands[in_head][:3], bands[is_title][:2]])),
        *read_phrases(image, own, ocr, closing, prose=True),
        *read_phrases(image, own, ocr, bands[in_foot][-3:]),
    ]


def _exhibit(phrases: list[Phrase], image: Pixels) -> str | None:
    """The page's title, if it opens an exhibit."""
    height, width = image.shape
    for phrase, *others in rows_of(phrase for phrase in phrases if phrase.box[1] < _TITLE_SHARE * height):
        text = tidy(phrase.text)
        is_centred = abs(centres(phrase.box)[0] - width / 2) < _CENTRED_SHARE * width and not others
        if is_centred and _EXHIBIT.match(text) and len(re.findall(r"\b[a-z]{4,}", text)) < 2:
            return text
    return None
