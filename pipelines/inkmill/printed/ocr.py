"""A whole upright page through Tesseract."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from inkmill import tesseract
from inkmill.lines import interleaved, transformed_lines
from inkmill.ocr.engines import Ocr
from inkmill.printed.missed_lines import Reading, missed_runs, read_runs
from inkmill.printed.parts import level_parts
from inkmill.vision.arrays import Pixels
from inkmill.vision.boxes import areas, intersections, round_and_clip, transform_box
from inkmill.words import Line, box_of, confidence_of

_HARMLESS_SKEW = 1.0
"""Tesseract follows lines that lean less, and deskewing would only blur them."""
_MIN_LONE_WORD_CONFIDENCE = 0.7
_MIN_CLEAR_CONFIDENCE = 0.8
_MIN_OVERLAY_TINT = 20


def read_page(ocr: Ocr, images: Sequence[Pixels], size: tuple[int, int], skew: float) -> Reading:
    """The lines in reading order. `images` are the page of `size` at any scale, then the same without any overlays."""
    page = Reading([], [])
    for level, to_page, _ in level_parts(images, size, skew, _HARMLESS_SKEW):
        part = _read(ocr, *level)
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


def _read(ocr: Ocr, grey: Pixels, cleaned: Pixels | None = None) -> Reading:
    lines = _lines(grey, ocr.language)
    if cleaned is not None and _is_disturbed(lines, grey, cleaned):
        again = _lines(cleaned, ocr.language)
        if _merit(again) > _merit(lines):
            # Coloured print goes with the overlays, and is taken from the first reading.
            coloured = [line for line in _apart_from(lines, again) if confidence_of(line) >= _MIN_CLEAR_CONFIDENCE]
            grey, lines = cleaned, interleaved(again, coloured)
    missed = read_runs(grey, missed_runs(grey, lines), ocr)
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
