"""An amount's sign in a column of its own, as ledgers set it: `-     76.20` or `76.20     CR`."""

from collections.abc import Iterable, Sequence

from inkmill.forms.fields.lines import LineImage
from inkmill.forms.fields.ocr import CONFIDENT, FieldReading, read_words
from inkmill.forms.surroundings import SIGNS, Meaning, tokens_after
from inkmill.ocr.engines import Ocr
from inkmill.vision.arrays import Array
from inkmill.vision.boxes import centres
from inkmill.words import Word, confidence_of, text_of

Mark = tuple[LineImage, list[Word] | None]
"""A short phrase beside a line, with its words if a PDF's own text has them."""

_LONE_DASH_CONFIDENCE = 0.5


def with_far_signs(reading: FieldReading, marks: Iterable[Mark], expected: Array, ocr: Ocr) -> FieldReading:
    """The reading, out to the farthest sign on either side that only currencies part from it."""
    beside = sorted(marks, key=lambda mark: mark[0].box[0])
    before = [mark for mark in reversed(beside) if mark[0].box[2] <= reading.left]
    after = [mark for mark in beside if mark[0].box[0] >= reading.right]
    for sign in _signs(before, expected, ocr):
        reading = _joined(sign, reading)
    for sign in _signs(after, expected, ocr):
        reading = _joined(reading, sign)
    return reading


def _signs(marks: Sequence[Mark], expected: Array, ocr: Ocr) -> list[FieldReading]:
    readings, wanted = [], 0
    for mark in marks:
        reading = _read(*mark, ocr)
        meanings = {token.meaning for token in tokens_after(reading.text, 0)}
        if reading.confidence < CONFIDENT or not meanings <= {*SIGNS, Meaning.CURRENCY}:
            break
        if meanings == {Meaning.MINUS} and not expected[0] <= centres(mark[0].box)[0] <= expected[2]:
            # It may also be an empty cell, or the end of the label.
            reading = reading._replace(confidence=_LONE_DASH_CONFIDENCE)
        readings.append(reading)
        wanted = len(readings) if meanings & SIGNS else wanted
    return readings[:wanted]


def _read(mark: LineImage, words: list[Word] | None, ocr: Ocr) -> FieldReading:
    left, _, right, _ = mark.box.tolist()
    # Tesseract reads no dash that stands alone.
    if not words and mark.is_dash:
        return FieldReading("-", CONFIDENT, left, right)
    words = words or read_words(mark, ocr)
    return FieldReading(text_of(words), confidence_of(words), left, right)


def _joined(first: FieldReading, second: FieldReading) -> FieldReading:
    return FieldReading(
        f"{first.text} {second.text}", min(first.confidence, second.confidence), first.left, second.right
    )
