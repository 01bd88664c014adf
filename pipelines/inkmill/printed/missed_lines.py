"""Lines of ink that the reading of a whole page has passed over."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain, repeat
from typing import NamedTuple

import numpy as np

from inkmill.ocr.engines import Ocr
from inkmill.page import Box
from inkmill.vision.arrays import Boxes, Pixels
from inkmill.vision.boxes import pad_box, round_and_clip
from inkmill.vision.imaging import resized, scale_to_area
from inkmill.vision.text_runs import text_runs
from inkmill.words import Line, confidence_of

_PAGE_AREA = 1_000_000
_WORD_HEIGHT = 12
"""Pixels, at the scale at which runs of letters are looked for."""
_MAX_READ_SHARE = 0.2
MIN_LINE_LENGTH = 7
"""In line heights. Anything shorter may be a logo or a signature."""
MIN_RUN_CONFIDENCE = 0.8
_MAX_ATTEMPTS = 40


class Reading(NamedTuple):
    lines: list[Line]
    unread: list[Box]
    """Lines of ink that gave no text."""


def missed_runs(grey: Pixels, lines: list[Line]) -> list[Box]:
    """The runs of letters that the words of `lines` do not cover."""
    boxes = np.array([word.box for line in lines for word in line]).reshape(-1, 4)
    confident = [word.box[3] - word.box[1] for line in lines for word in line if word.confidence > MIN_RUN_CONFIDENCE]
    return runs_outside(grey, boxes, float(np.median(confident)) if confident else None)


def runs_outside(grey: Pixels, boxes: Boxes, word_height: float | None) -> list[Box]:
    scale = _WORD_HEIGHT / max(1.0, word_height) if word_height else scale_to_area(grey, _PAGE_AREA)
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


def read_runs(grey: Pixels, runs: Iterable[Box], ocr: Ocr) -> Reading:
    """Each run alone, as one line."""
    reading = Reading([], [])
    longest_first = sorted(runs, key=lambda box: box[0] - box[2])
    read = ocr.read(grey, np.reshape(longest_first[:_MAX_ATTEMPTS], (-1, 4)))
    for box, words in zip(longest_first, chain(read, repeat([])), strict=False):
        if (
            confidence_of(words) >= MIN_RUN_CONFIDENCE
            and sum(letter.isalnum() for word in words for letter in word.text) > 1
        ):
            reading.lines.append(words)
        elif box[2] - box[0] >= MIN_LINE_LENGTH * (box[3] - box[1]):
            reading.unread.append(box)
    reading.lines.sort(key=lambda line: line[0].box[1])
    return reading
