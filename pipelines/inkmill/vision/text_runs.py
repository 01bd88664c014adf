"""Where print shows on a page, found without reading it."""

from __future__ import annotations

import cv2
import numpy as np

from inkmill.vision.arrays import Boxes, Pixels
from inkmill.vision.imaging import components

_MIN_CONTRAST = 48
_MIN_HEIGHT, _MAX_HEIGHT = 6, 72
_MIN_RULE_LENGTH = 81
_WORD_GAP = 11
_MIN_STROKES = 3
_MIN_LETTER_ROWS = 4


def text_runs(grey: Pixels) -> Boxes:
    """The box of each level run of two or more letters, dark or light, on a page of about 100 dpi."""
    edges = cv2.threshold(
        cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8)), _MIN_CONTRAST, 1, cv2.THRESH_BINARY
    )[1]
    left, _, width, height = cv2.boundingRect(edges)
    if min(width, height) < _MIN_HEIGHT:
        return np.zeros((0, 4), int)
    # One blank row parts lines as well as many do.
    has_edges = edges.max(1) > 0
    rows = np.flatnonzero(has_edges | np.r_[False, has_edges[:-1]])
    edges, grey = edges[rows, left : left + width], grey[rows, left : left + width]
    # The edges of a line of small print run together as a rule's do, but it has strokes on both sides of them.
    level_rules = cv2.subtract(_opened(edges, 1, _MIN_RULE_LENGTH), _opened(edges, _MIN_HEIGHT - 1, 1))
    letters = cv2.subtract(edges, cv2.max(level_rules, _opened(edges, _MIN_RULE_LENGTH // 2 + 1, 1)))
    joined = cv2.morphologyEx(letters, cv2.MORPH_CLOSE, np.ones((1, _WORD_GAP), np.uint8))
    _, stats = components(joined)
    runs = []
    for x, y, wide, high, area in stats[1:][(stats[1:, 3] >= _MIN_HEIGHT) & (stats[1:, 3] <= _MAX_HEIGHT)].tolist():
        if (
            wide > 0.9 * high
            and area > 0.3 * wide * high
            and _strokes(grey[y : y + high, x : x + wide]) >= max(_MIN_STROKES, 0.7 * wide / high)
        ):
            runs.append((left + x, rows[y], left + x + wide, rows[y] + high))
    return np.array(runs, int).reshape(-1, 4)


def _opened(mask: Pixels, height: int, width: int) -> Pixels:
    return cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones((height, width), np.uint8), borderValue=(0,))


def _strokes(picture: Pixels) -> float:
    """How many strokes several rows cross. A box has two, and the dots of a dotted rule are too low to count."""
    swings = np.abs(np.diff(picture.astype(np.int16))).sum(1)
    # A thin stroke does not reach the full contrast.
    return float(np.sort(swings)[-_MIN_LETTER_ROWS] / (1.5 * max(1, int(np.ptp(picture)))))
