"""The printed words in a sample that say what is where: a field's label, and the form's heading."""

import re
from collections.abc import Iterator, Sequence
from itertools import dropwhile, takewhile
from typing import NamedTuple

import numpy as np
from rapidfuzz import fuzz

from inkmill import tesseract
from inkmill.forms.fields.lines import LETTER, InkStrip, LineImage, letter_height
from inkmill.forms.fields.ocr import read_words
from inkmill.forms.matching.normalise import PRINT_HEIGHT, NormalisedPage
from inkmill.forms.values import FieldType, is_month, spans, with_digits_restored
from inkmill.ocr.engines import Ocr
from inkmill.vision.arrays import Array
from inkmill.vision.boxes import centres, hull, intersections, pad_box, sizes, transform_box
from inkmill.vision.imaging import View

_LABEL_REACH, _FAR_LABEL = 45, 16
_MAX_LABEL_WORDS = 6
_MIN_SIMILARITY = 80
_HEADING_LINES = 4
_HEADING_ROWS_TRIED = 12
_ANY_ISSUERS_TITLE = re.compile(
    r"\W*((tax|simplified|official|cash|sales|customer|merchant|your|original|duplicate|copy|invoice|receipt|bill"
    r"|statement|order|welcome|to|thank|you|page|of|영수증|고지서|청구서|고객용|신용|카드|매출|전표)\W*|\d)*",
    re.IGNORECASE,
)


class Label(NamedTuple):
    text: str
    box: Array


def infer_anchor(view: View, box: Array, kind: FieldType, others: Sequence[Array], ocr: Ocr) -> Label | None:
    """The field's label: in its box before the value, else to its left, else above it. `others` hold values."""
    height = letter_height(view, box)
    strip = InkStrip(view, box, height, _LABEL_REACH)
    own = strip.lines(box)[:1]
    if own and kind != "text":
        words = _labels(own[0], ocr)
        before = list(takewhile(lambda word: not spans(kind, with_digits_restored(word.text)), words))
        if len(before) < len(words) and (label := _wording(before, others, height)) and label.box[2] > box[0] + height:
            return label
    first_row = np.array(
        [box[0] - _LABEL_REACH * height, box[1], box[0] - 0.1 * height, min(box[3], box[1] + 1.8 * height)]
    )
    beside = next(_phrases_in(strip, first_row, others, ocr), None)
    over = np.array([box[0] - height, box[1] - 2.6 * height, box[2], box[1] - 0.1 * height])
    above = next(_phrases_in(InkStrip(view, over, height, 12), over, others, ocr, whole=True), None)
    if beside and above and _belongs_above(view, box, kind, above, beside, height):
        return above
    return beside or above


def locate_anchor(
    view: View, frame: Array, size: tuple[int, int], box: Array, wanted: str, language: str
) -> Array | None:
    """Where the words stand on a sample of that size, nearest to the field's `box`."""
    page = transform_box(np.array([0, 0, *size]), np.linalg.inv(frame))
    scale, runs = 2.0, []
    for line in tesseract.read([view.cut(page, scale)], language, "sparse")[0]:
        for start in range(len(line)):
            for stop in range(start + 1, len(line) + 1):
                similarity = fuzz.ratio(_folded(wanted), _folded("".join(word.text for word in line[start:stop])))
                if similarity >= _MIN_SIMILARITY:
                    found = hull(np.array([word.box for word in line[start:stop]])) / scale + np.tile(page[:2], 2)
                    distance = np.hypot(*(centres(found) - centres(box)) * (0.1, 1)) / PRINT_HEIGHT
                    runs.append((distance - similarity / 5, found))
    return min(runs, key=lambda run: run[0])[1] if runs else None


def infer_heading(normalised: NormalisedPage, ocr: Ocr) -> Label | None:
    """The first lines of print from the issuer's name on, leaving out handwriting and titles that any bill has."""
    top = normalised.extent * (1, 1, 1, 0) + (0, 0, 0, min(normalised.extent[3], 45 * PRINT_HEIGHT))
    strip = InkStrip(normalised.view, top, 1.5 * PRINT_HEIGHT, 0)
    found: list[Label] = []
    for line in strip.wordy_lines(top)[:_HEADING_ROWS_TRIED]:
        words = read_words(line, ocr)
        text = " ".join(word.text for word in words)
        legible = _letters("".join(word.text for word in words if word.confidence > 0.3))
        wordy = _letters(text) >= max(6, 0.3 * len(text))
        if found and (line.box[1] - found[-1].box[3] > 2.5 * PRINT_HEIGHT or len(found) == _HEADING_LINES):
            break
        if found or (wordy and (legible >= 3 or _letters(text) >= 10) and not _ANY_ISSUERS_TITLE.fullmatch(text)):
            found.append(Label(text, line.box))
    return Label(found[0].text, hull(np.array([label.box for label in found]))) if found else None


def infer_address(view: View, logo: Array, values: Sequence[Array], ocr: Ocr) -> Label | None:
    """The block of print beside the logo, if it has a postcode or telephone number and so is this issuer's own."""
    reach = 32 * PRINT_HEIGHT
    area = np.array([logo[2], logo[1], logo[2] + reach, logo[3]])
    strip = InkStrip(view, area, 1.2 * PRINT_HEIGHT, 0)
    within, lines = strip.among(pad_box(area, 0, PRINT_HEIGHT)), []
    for row in strip.rows(area):
        first = next((phrase[within[phrase]] for phrase in strip.phrases(row) if within[phrase].sum() > 1), None)
        if first is not None and (line := strip.line(first, row)).box[0] < logo[2] + reach / 3:
            lines.append(line)
    texts = [" ".join(word.text for word in read_words(line, ocr)) for line in lines]
    if len(lines) < 2 or not any(re.search(r"\d{5}|\d{3}[-. ]\d{4}", text) for text in texts):
        return None
    box = hull(np.array([line.box for line in lines]))
    varies = any(spans("date", text) for text in texts) or intersections(box[None], np.reshape(values, (-1, 4))).any()
    return None if varies else Label(texts[0], box)


def _belongs_above(view: View, box: Array, kind: FieldType, above: Label, beside: Label, height: float) -> bool:
    """Whether the value goes with the words above it and not with those beside it, by rules and distance."""
    between = np.array([beside.box[2], centres(above.box)[1], max(box[2], above.box[2]) + height / 2, centres(box)[1]])
    strip = InkStrip(view, between, height, 0)
    left, top, right, bottom = strip.pixels(between).astype(int)
    # An underline ends with its words; a cell's floor goes on.
    if beside.text.endswith(":") or strip.rules[top:bottom, right].any():
        return False
    walled_off = strip.uprights[bottom, left : int(strip.pixels(box)[0]) + 2].any()
    return bool(walled_off or (kind != "amount" and box[0] - beside.box[2] > _FAR_LABEL * height))


def _phrases_in(
    strip: InkStrip, area: Array, others: Sequence[Array], ocr: Ocr, whole: bool = False
) -> Iterator[Label]:
    """The wording of each phrase in the area, the lowest row first. `whole` keeps what runs out of the area."""
    height = LETTER / strip.scale
    within = strip.among(pad_box(area, 0, height))
    for row in reversed(strip.rows(area)):
        phrases = [phrase if whole else phrase[within[phrase]] for phrase in strip.phrases(row) if within[phrase].any()]
        for phrase in phrases if whole else reversed(phrases):
            if label := _wording(_labels(strip.line(phrase, row), ocr), others, height):
                yield label


def _labels(line: LineImage, ocr: Ocr) -> list[Label]:
    return [
        Label(word.text, np.array([line.columns[word.box[0]], line.box[1], line.columns[word.box[2]], line.box[3]]))
        for word in read_words(line, ocr)
    ]


def _wording(words: Sequence[Label], others: Sequence[Array], height: float) -> Label | None:
    """The words up to the last that is neither a number nor another field's value, if they amount to a label."""

    def varies(word: Label) -> bool:
        taken = len(others) and intersections(word.box[None], np.array(others)).max() > 0.5 * np.prod(sizes(word.box))
        return bool(taken) or sum(map(str.isdigit, word.text)) >= 2 or is_month(word.text)

    kept = list(
        takewhile(
            lambda word: not varies(word), dropwhile(lambda word: varies(word) or word.text == "-", reversed(words))
        )
    )
    kept = kept[:_MAX_LABEL_WORDS]
    text = " ".join(word.text for word in reversed(kept))
    if _letters(text) < 2 or sizes(box := hull(np.array([word.box for word in kept])))[0] < 1.8 * height:
        return None
    return Label(text, box)


def _letters(text: str) -> int:
    """A syllable block or a Han character says as much as two letters."""
    return sum(2 if letter > "\u2e80" else 1 for letter in text if letter.isalpha())


def _folded(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))
