"""Reading a field's lines with Tesseract, and picking its value out of them."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from inkmill import tesseract
from inkmill.arrays import Array, Pixels
from inkmill.forms.lines import Line
from inkmill.forms.values import Conventions, FieldType, parse, spans, with_digits_restored
from inkmill.words import Word

_MARGIN = 8
_GOOD_ENOUGH = 0.85


class Reading(NamedTuple):
    text: str
    confidence: float
    left: float = 0.0
    right: float = 0.0
    """The ends of the text, in the frame."""


def read_words(line: Line, language: str, picture: Pixels | None = None) -> list[Word]:
    """The words of the line, or of another `picture` of it, with boxes in the columns of the line's own."""
    picture = _stretched(line.picture if picture is None else picture)
    found = tesseract.read([np.pad(picture, _MARGIN, constant_values=255)], language)[0]
    zoom, last = line.picture.shape[1] / picture.shape[1], len(line.columns) - 1

    def column(x: int) -> int:
        return int(np.clip((x - _MARGIN) * zoom, 0, last))

    words = [word for row in found for word in row]
    # Tesseract sometimes stretches a word's box over the words after it.
    limits = [*(word.box[0] for word in words[1:]), picture.shape[1] + _MARGIN]
    return [
        word._replace(box=(column(word.box[0]), 0, column(max(word.box[0], min(word.box[2], limit))), 0))
        for word, limit in zip(words, limits, strict=False)
    ]


def read_field(lines: Sequence[Line], expected: Array, kind: FieldType, language: str) -> Reading:
    """The text of all the lines, or for a typed field the value nearest to the box `expected`."""
    readings = [_read_line(line, expected, kind, language) for line in lines]
    readings = [reading for reading in readings if reading.text]
    if not readings:
        return Reading("", 0.0)
    if kind != "text":
        return max(readings, key=lambda reading: _merit(reading, kind))
    texts, confidences, lefts, rights = zip(*readings, strict=True)
    return Reading("\n".join(texts), min(confidences), min(lefts), max(rights))


def _read_line(line: Line, expected: Array, kind: FieldType, language: str) -> Reading:
    """Read the line one way after another until it reads well. Readings that agree add up."""
    readings: list[Reading] = []
    for picture in _attempts(line.picture):
        readings.append(_value(read_words(line, language, picture), line, expected, kind))
        if _merit(readings[-1], kind) > 1 + _GOOD_ENOUGH:
            break
        if _merit(readings[-1], kind) > 1.4 and sum(_gist(each) == _gist(readings[-1]) for each in readings) > 1:
            break

    def support(reading: Reading) -> float:
        agreeing = sum(other.confidence for other in readings if _gist(other) == _gist(reading))
        return _merit(reading, kind) + 0.5 * (agreeing - reading.confidence)

    return max(readings, key=support)


def _attempts(picture: Pixels) -> Iterator[Pixels]:
    """Sharper for a soft scan, larger, bolder for faint or dotted print, and wider for a narrow typeface."""
    sharp = cv2.addWeighted(picture, 2, cv2.GaussianBlur(picture, (0, 0), 2), -1, 0)
    yield sharp
    yield cv2.resize(picture, None, fx=1.4, fy=1.4, interpolation=cv2.INTER_CUBIC)
    yield cv2.GaussianBlur(cv2.erode(picture, np.ones((2, 2), np.uint8)), (0, 0), 0.8)
    yield cv2.resize(sharp, None, fx=1.3, fy=1, interpolation=cv2.INTER_CUBIC)


def _stretched(picture: Pixels) -> Pixels:
    darkest = min(float(np.quantile(picture[::2, ::2], 0.03)), 200)
    return cv2.LUT(picture, np.interp(np.arange(256), (darkest, 245), (0, 255)).astype(np.uint8))


def _value(words: Sequence[Word], line: Line, expected: Array, kind: FieldType) -> Reading:
    if not words:
        return Reading("", 0.0)
    text = " ".join(word.text for word in words)
    text = text if kind == "text" else with_digits_restored(text)
    # Each character, and the space after each word, gets an equal share of its word.
    lengths = [len(word.text) + 1 for word in words]
    columns = [np.linspace(word.box[0], word.box[2], count) for word, count in zip(words, lengths, strict=True)]
    places = line.columns[np.concatenate(columns).astype(int)]
    confidences = np.repeat([word.confidence for word in words], lengths)

    def overlap(span: tuple[int, int]) -> float:
        return min(places[span[1]], expected[2]) - max(places[span[0]], expected[0])

    candidates = [span for span in spans(kind, text) if kind == "text" or overlap(span) > 0]
    if not candidates:
        # No value of the type is there, so give what is, and never a neighbour's value.
        near = [match.span() for match in re.finditer(r"\S+", text) if overlap(match.span()) > 0]
        candidates = [(near[0][0], near[-1][1]) if near else (0, len(text))]
    start, stop = max(candidates, key=overlap)
    if kind == "digits":
        # Letters that touch the digits are part of the number, and so the value is no longer plain digits.
        start, stop = (
            start - len(re.split(r"[^\w/-]", text[:start])[-1]),
            stop + len(re.split(r"[^\w/-]", text[stop:])[0]),
        )
    share = confidences[start:stop]
    confidence = (share.min() + share.mean()) / 2
    return Reading(text[start:stop], float(confidence), float(places[start]), float(places[stop]))


def _merit(reading: Reading, kind: FieldType) -> float:
    problem = parse(kind, reading.text, Conventions()).problem
    return reading.confidence + (problem is None or problem.startswith("ambiguous"))


def _gist(reading: Reading) -> str:
    return "".join(filter(str.isalnum, reading.text))
