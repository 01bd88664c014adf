"""Once the boxes are read: which hold characters, and which runs of them are no text after all."""

import numpy as np

from inkmill.books.recognition import Readings
from inkmill.books.roles import MARGIN
from inkmill.vision.arrays import Array, Boxes
from inkmill.vision.boxes import sizes

_GAP = 0.6
_SHORT_RUN = 8


def sift(readings: Readings, boxes: Boxes, scores: Array, lines: Array, roles: Array) -> tuple[Array, Array]:
    """The indices to keep, with the margin last, and their roles."""
    kept = np.flatnonzero(_are_characters(readings, scores, lines))
    stray = _in_stray_runs(boxes[kept], lines[kept], roles[kept], _evidence(readings, scores)[kept])
    roles = np.where(stray, MARGIN, roles[kept])
    text_first = np.argsort(roles == MARGIN, kind="stable")
    return kept[text_first], roles[text_first]


def _are_characters(readings: Readings, scores: Array, lines: Array) -> Array:
    """A weak box must read as a character, unless it fills a place between two that are sure."""
    score = scores + 0.4 * (readings.probabilities[:, 0] - readings.no_character)
    sure = (score > 0.66) | (scores > 0.7)
    between = np.zeros(len(sure), bool)
    between[1:-1] = sure[:-2] & sure[2:] & (lines[:-2] == lines[2:])
    return sure | (between & (score > 0.4))


def _in_stray_runs(boxes: Boxes, lines: Array, roles: Array, evidence: Array) -> Array:
    """Detached runs that read far worse than their page: seals, scraps of a picture, halves of the next leaf."""
    in_text = roles != MARGIN
    if not in_text.any():
        return in_text
    # The left row of a note starts above the end of the right one, which is no gap.
    lowest = np.maximum.accumulate(boxes[:, 3] + lines * 1e7) - lines * 1e7
    apart = (np.diff(lines) != 0) | (boxes[1:, 1] - lowest[:-1] > _GAP * np.median(sizes(boxes)[:, 0]))
    runs = np.append(0, np.cumsum(apart))
    counts, usual = np.bincount(runs)[runs], evidence[in_text].mean()
    strength = np.bincount(runs, evidence)[runs] / counts
    outermost = np.isin(lines, lines[in_text][[0, -1]])
    return np.where(counts <= _SHORT_RUN, strength < max(0.4, 0.6 * usual), outermost & (strength < 0.5 * usual))


def _evidence(readings: Readings, scores: Array) -> Array:
    """That a box holds writing, from 0 to 1. A sure box counts for something even if it cannot be read."""
    return (
        ((scores - 0.25) / 0.5).clip(0, 1)
        * (0.45 + 0.55 * readings.probabilities[:, 0])
        * (1 - readings.no_character / 2)
    )
