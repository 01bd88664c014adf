"""Lines of ink that the reading of a whole page has passed over."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from inkmill import tesseract
from inkmill.page import Box
from inkmill.vision.arrays import Pixels
from inkmill.vision.boxes import pad_box, round_and_clip
from inkmill.vision.imaging import resized, scale_to_area
from inkmill.vision.text_runs import text_runs
from inkmill.words import Line, confidence_of

_PAGE_AREA = 1_000_000
_WORD_HEIGHT = 12
"""Pixels, at the scale at which runs of letters are looked for."""
_MAX_READ_SHARE = 0.2
_MIN_LINE_LENGTH = 7
"""In line heights. Anything shorter may be a logo or a signature."""
_MIN_CONFIDENCE = 0.8
_MAX_ATTEMPTS = 40
_BORDER = 8


class Reading(NamedTuple):
    lines: list[Line]
    unread: list[Box]
    """Lines of ink that gave no text."""


def missed_runs(grey: Pixels, lines: list[Line]) -> list[Box]:
    """The runs of letters that the words of `lines` do not cover."""
    boxes = np.array([word.box for line in lines for word in line]).reshape(-1, 4)
    confident = [word.box[3] - word.box[1] for line in lines for word in line if word.confidence > _MIN_CONFIDENCE]
    scale = _WORD_HEIGHT / max(1.0, float(np.median(confident))) if confident else scale_to_area(grey, _PAGE_AREA)
    small = resized(grey, scale := min(1, scale)).copy()
    read = np.zeros(small.shape, bool)
    for x0, y0, x1, y1 in (pad_box(boxes * scale, 3, 2)).round().clip(0).astype(int).tolist():
        read[y0:y1, x0:x1] = True
    missed = []
    for x0, y0, x1, y1 in text_runs(small).tolist():
        # Part of a line may be missing, too.
        is_unread = read[y0:y1, x0:x1].mean(0) < _MAX_READ_SHARE
        stretches = np.flatnonzero(np.diff(np.r_[False, is_unread, False])).reshape(-1, 2).tolist()
        missed += [
            (x0 + start, y0, x0 + stop, y1)
            for start, stop in stretches
            if is_unread.all() or stop - start > 2 * (y1 - y0)
        ]
    return [round_and_clip(np.divide(box, scale), (grey.shape[1], grey.shape[0])) for box in missed]


def read_runs(grey: Pixels, runs: Iterable[Box], language: str) -> Reading:
    """Each run alone, as one line."""
    reading = Reading([], [])
    longest_first = sorted(runs, key=lambda box: box[0] - box[2])
    for attempt, box in enumerate(longest_first):
        words = _read_run(grey, box, language) if attempt < _MAX_ATTEMPTS else []
        if (
            confidence_of(words) >= _MIN_CONFIDENCE
            and sum(letter.isalnum() for word in words for letter in word.text) > 1
        ):
            reading.lines.append(words)
        elif box[2] - box[0] >= _MIN_LINE_LENGTH * (box[3] - box[1]):
            reading.unread.append(box)
    reading.lines.sort(key=lambda line: line[0].box[1])
    return reading


def _read_run(grey: Pixels, box: Box, language: str) -> Line:
    margin, size = (box[3] - box[1]) / 5, (grey.shape[1], grey.shape[0])
    x0, y0, x1, y1 = round_and_clip(pad_box(box, margin, margin), size)
    picture = grey[y0:y1, x0:x1]
    if np.median(picture) < (int(picture.min()) + int(picture.max())) / 2:
        picture = 255 - picture
    picture = np.pad(picture, _BORDER, constant_values=np.median(picture))
    offset = np.tile((x0 - _BORDER, y0 - _BORDER), 2)
    (lines,) = tesseract.read([picture], language)
    return [word._replace(box=round_and_clip(word.box + offset, size)) for line in lines for word in line]
