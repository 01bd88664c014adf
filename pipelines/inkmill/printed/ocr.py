"""A whole upright page through Tesseract: deskewed, in parts if it is too long, and with boxes mapped back."""

from __future__ import annotations

import math
from collections.abc import Iterator

import cv2
import numpy as np

from inkmill import tesseract
from inkmill.lines import interleaved, transformed_lines
from inkmill.page import Box
from inkmill.printed.missed_lines import Reading, missed_runs, read_runs
from inkmill.vision.arrays import Array, Pixels
from inkmill.vision.boxes import areas, intersections, round_and_clip, scaling, shifting, transform_box
from inkmill.words import Line, box_of, confidence_of

_HARMLESS_SKEW = 1.0
"""Tesseract follows lines that lean less, and deskewing would only blur them."""
_LONGEST_PART = 12_000
_MIN_LONE_WORD_CONFIDENCE = 0.7
_MIN_CLEAR_CONFIDENCE = 0.8
_MIN_OVERLAY_TINT = 20


def read_page(
    grey: Pixels, size: tuple[int, int], skew: float, language: str, cleaned: Pixels | None = None
) -> Reading:
    """The lines in reading order, with boxes on the page of `size` that `grey` shows at any scale.

    `cleaned` is the same image without its overlays.
    """
    page = Reading([], [])
    for x0, y0, x1, y1 in _parts(grey, (0, 0, grey.shape[1], grey.shape[0])):
        level, to_part = _deskewed(grey[y0:y1, x0:x1], skew)
        part = _read(level, None if cleaned is None else _deskewed(cleaned[y0:y1, x0:x1], skew)[0], language)
        to_page = scaling(np.divide(size, grey.shape[::-1])) @ shifting((x0, y0)) @ to_part
        page.lines.extend(transformed_lines(part.lines, to_page, size))
        page.unread.extend(round_and_clip(transform_box(np.array(box), to_page), size) for box in part.unread)
    return page


def _apart_from(lines: list[Line], taken: list[Line]) -> list[Line]:
    """The lines that do not lie on any of `taken`."""
    if not lines or not taken:
        return lines
    boxes = np.array(list(map(box_of, lines)))
    shared = intersections(boxes, np.array(list(map(box_of, taken)))).sum(1)
    return [line for line, is_apart in zip(lines, shared < 0.3 * areas(boxes), strict=True) if is_apart]


def _read(grey: Pixels, cleaned: Pixels | None, language: str) -> Reading:
    lines = _lines(grey, language)
    if cleaned is not None and _is_disturbed(lines, grey, cleaned):
        again = _lines(cleaned, language)
        if _merit(again) > _merit(lines):
            # Coloured print goes with the overlays, and is taken from the first reading.
            coloured = [line for line in _apart_from(lines, again) if confidence_of(line) >= _MIN_CLEAR_CONFIDENCE]
            grey, lines = cleaned, interleaved(again, coloured)
    missed = read_runs(grey, missed_runs(grey, lines), language)
    return Reading(interleaved(lines, missed.lines), missed.unread)


def _lines(grey: Pixels, language: str) -> list[Line]:
    (lines,) = tesseract.read([grey], language, "page", inverted=True)
    if lines:
        return lines
    # Layout analysis takes a word or two alone on a page for noise.
    (lines,) = tesseract.read([grey], language, "sparse", inverted=True)
    return [
        line
        for line in lines
        if any(word.confidence > _MIN_LONE_WORD_CONFIDENCE and word.text.isalnum() for word in line)
    ]


def _is_disturbed(lines: list[Line], grey: Pixels, cleaned: Pixels) -> bool:
    """Whether print under an overlay was missed, or read without confidence."""
    doubts = [word.box for line in lines for word in line if word.confidence < _MIN_CLEAR_CONFIDENCE]
    tint = cv2.subtract(cleaned, cv2.add(grey, np.array(255.0 - np.median(grey[::16, ::16]))))
    return any(
        np.count_nonzero(tint[y0:y1, x0:x1] > _MIN_OVERLAY_TINT) > 0.05 * (x1 - x0) * (y1 - y0)
        for x0, y0, x1, y1 in doubts + missed_runs(cleaned, lines)
    )


def _merit(lines: list[Line]) -> float:
    """Characters count for a reading as far as they are more likely right than wrong."""
    return sum(len(word.text) * (word.confidence - 0.5) for line in lines for word in line)


def _parts(grey: Pixels, box: Box) -> Iterator[Box]:
    """A scroll, cut where it has least ink."""
    x0, y0, x1, y1 = box
    length, tall = max(x1 - x0, y1 - y0), y1 - y0 >= x1 - x0
    if length <= _LONGEST_PART:
        yield box
        return
    part = grey[y0:y1, x0:x1]
    middle = (part if tall else part.T)[length // 3 : 2 * length // 3]
    # The widest gap, so that the cut falls between columns or lines rather than between letters.
    lightness = np.convolve(middle.mean(1, dtype=np.float32), np.hanning(101), "valid")
    cut = length // 3 + 50 + int(lightness.argmax())
    yield from _parts(grey, (x0, y0, x1, y0 + cut) if tall else (x0, y0, x0 + cut, y1))
    yield from _parts(grey, (x0, y0 + cut, x1, y1) if tall else (x0 + cut, y0, x1, y1))


def _deskewed(grey: Pixels, skew: float) -> tuple[Pixels, Array]:
    """The image with its lines level, and the transform back from it."""
    if abs(skew) < _HARMLESS_SKEW:
        return grey, np.eye(3)
    height, width = grey.shape
    sine, cosine = abs(math.sin(math.radians(skew))), math.cos(math.radians(skew))
    size = math.ceil(width * cosine + height * sine), math.ceil(height * cosine + width * sine)
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), skew, 1)
    matrix[:, 2] += (size[0] - width) / 2, (size[1] - height) / 2
    paper = float(np.median(grey[::16, ::16]))
    level = cv2.warpAffine(grey, matrix, size, flags=cv2.INTER_CUBIC, borderValue=(paper,))
    return level, np.vstack([cv2.invertAffineTransform(matrix), (0, 0, 1)])
