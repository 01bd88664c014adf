"""Reading a field's lines, and picking its value out of them."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise, zip_longest
from typing import NamedTuple

import cv2
import numpy as np

from inkmill.forms.fields.lines import LineImage
from inkmill.forms.values import FieldType, bears_on, is_of_type, spans, with_digits_restored, with_surroundings
from inkmill.ocr.engines import Ocr
from inkmill.vision.arrays import Array, Pixels
from inkmill.words import Word, box_of

_HANGUL = re.compile("[가-힣]")
_KOREAN_SPACE = 0.3
"""The least gap between words, in line heights."""
_MARGIN = 8
CONFIDENT, _LEGIBLE = 0.85, 0.6


class FieldReading(NamedTuple):
    text: str
    confidence: float
    left: float = 0.0
    right: float = 0.0
    """The ends of the text, in the frame."""


def read_words(line: LineImage, ocr: Ocr, picture: Pixels | None = None) -> list[Word]:
    """The words of the line, or of another `picture` of it, with boxes in the columns of the line's own."""
    picture = _stretched(line.picture if picture is None else picture)
    found = ocr.read_picture(np.pad(picture, _MARGIN, constant_values=255), _MARGIN + 1)
    zoom, last = line.picture.shape[1] / picture.shape[1], len(line.columns) - 1

    def column(x: int) -> int:
        return int(np.clip((x - _MARGIN) * zoom, 0, last))

    words = [word for word in found if word.text != "|"]
    words = [word._replace(box=(column(word.box[0]), 0, column(word.box[2]), 0)) for word in words]
    return _spaced_as_printed(words, line.picture) if any(_HANGUL.search(word.text) for word in words) else words


def _spaced_as_printed(words: Sequence[Word], picture: Pixels) -> list[Word]:
    """Tesseract parts Korean into syllables. Join them again, except at the boundary nearest to each real space."""
    inked = np.flatnonzero(_stretched(picture).min(0) < 140)
    wide = np.diff(inked) > _KOREAN_SPACE * len(picture)
    boundaries = np.array([(before.box[2] + after.box[0]) / 2 for before, after in pairwise(words)])
    spaces = {np.abs(boundaries - gap).argmin() for gap in ((inked[:-1] + inked[1:]) / 2)[wide] if len(boundaries)}
    joined = [words[0]]
    for index, word in enumerate(words[1:]):
        if index in spaces:
            joined.append(word)
        else:
            before = joined.pop()
            joined.append(
                Word(before.text + word.text, box_of([before, word]), min(before.confidence, word.confidence))
            )
    return joined


def read_field(
    lines: Sequence[LineImage], expected: Array, kind: FieldType, ocr: Ocr, known: Sequence[list[Word] | None] = ()
) -> FieldReading:
    """The text of all the lines, or for a typed field the value nearest to the box `expected`.

    `known` holds the words of each line that needs no OCR.
    """
    readings = [
        _value(words, line, expected, kind) if words else _read_line(line, expected, kind, ocr)
        for line, words in zip_longest(lines, known)
    ]
    readings = [reading for reading in readings if reading.text]
    if not readings:
        return FieldReading("", 0.0)
    if kind != "text":
        # Another line of the box may be the label. A sign or a second value there must not go unnoticed.
        best = max(readings, key=lambda reading: _merit(reading, kind))
        readings = [
            each for each in readings if each is best or (each.confidence > _LEGIBLE and bears_on(kind, each.text))
        ]
    texts, confidences, lefts, rights = zip(*readings, strict=True)
    return FieldReading("\n".join(texts), min(confidences), min(lefts), max(rights))


def _read_line(line: LineImage, expected: Array, kind: FieldType, ocr: Ocr) -> FieldReading:
    """Read the line one way after another until it reads well. Readings that agree add up."""
    readings: list[FieldReading] = []
    for picture in chain([line.picture] * ocr.is_own, _attempts(line.picture)):
        readings.append(_value(read_words(line, ocr, picture), line, expected, kind))
        if _merit(readings[-1], kind) > 1 + CONFIDENT:
            break
        if _merit(readings[-1], kind) > 1.4 and sum(_gist(each) == _gist(readings[-1]) for each in readings) > 1:
            break

    def support(reading: FieldReading) -> float:
        agreeing = sum(other.confidence for other in readings if _gist(other) == _gist(reading))
        return _merit(reading, kind) + 0.5 * (agreeing - reading.confidence)

    return max(readings, key=support)


def _attempts(picture: Pixels) -> Iterator[Pixels]:
    """Sharper for a soft scan, bolder for dotted print, larger for a narrow typeface, evener for a faded receipt."""
    blurred = cv2.GaussianBlur(picture, (0, 0), 2)
    yield cv2.addWeighted(picture, 2, blurred, -1, 0)
    yield cv2.GaussianBlur(cv2.erode(picture, np.ones((2, 2), np.uint8)), (0, 0), 0.8)
    yield cv2.resize(cv2.addWeighted(picture, 3, blurred, -2, 0), None, fx=1.45, fy=1.3, interpolation=cv2.INTER_CUBIC)
    ink = 255 - picture.astype(np.float32)
    darkest = cv2.blur(cv2.dilate(ink.max(0, keepdims=True), np.ones((1, 17), np.uint8)), (13, 1))
    yield (255 - 255 * ink / darkest.clip(0.25 * darkest.max() + 1)).clip(0).astype(np.uint8)


def _stretched(picture: Pixels) -> Pixels:
    darkest = min(float(np.quantile(picture[::2, ::2], 0.03)), 200)
    return cv2.LUT(picture, np.interp(np.arange(256), (darkest, 245), (0, 255)).astype(np.uint8))


def _value(words: Sequence[Word], line: LineImage, expected: Array, kind: FieldType) -> FieldReading:
    if not words:
        return FieldReading("", 0.0)
    text = " ".join(word.text for word in words)
    is_exact = all(word.confidence == 1 for word in words)
    text = text if kind == "text" or is_exact else with_digits_restored(text)
    # Each character, and the space after each word, gets an equal share of its word.
    lengths = [len(word.text) + 1 for word in words]
    columns = [np.linspace(word.box[0], word.box[2], count) for word, count in zip(words, lengths, strict=True)]
    places = line.columns[np.concatenate(columns).astype(int)]
    confidences = np.repeat([word.confidence for word in words], lengths)

    def overlap(span: tuple[int, int]) -> float:
        return min(places[span[1]], expected[2]) - max(places[span[0]], expected[0])

    candidates = [span for span in spans(kind, text) if kind == "text" or overlap(span) > 0]
    if candidates:
        in_box = np.searchsorted(places, (expected[0], expected[2])).tolist()
        value = max(candidates, key=overlap)
        start, stop = with_surroundings(kind, text, value, (in_box[0], in_box[1]))
    else:
        # No value of the type is there, so give what is, and never a neighbour's value.
        near = [match.span() for match in re.finditer(r"\S+", text) if overlap(match.span()) > 0]
        start, stop = value = (near[0][0], near[-1][1]) if near else (0, len(text))
    # The time of day beside a date is kept, but does not count.
    share = confidences[slice(*value) if kind == "date" else slice(start, stop)]
    confidence = (share.min() + share.mean()) / 2
    return FieldReading(text[start:stop], float(confidence), float(places[start]), float(places[stop]))


def _merit(reading: FieldReading, kind: FieldType) -> float:
    return reading.confidence + 1 if is_of_type(kind, reading.text) else reading.confidence


def _gist(reading: FieldReading) -> str:
    return "".join(filter(str.isalnum, reading.text))
