"""Finding lines of print with the shared detector, which marks a ridge along the middle of each."""

import cv2
import numpy as np

from inkmill.nets.runtime import Network
from inkmill.ocr.strips import Baseline
from inkmill.vision.arrays import Array, Boxes, Pixels
from inkmill.vision.boxes import areas, intersections
from inkmill.vision.imaging import resized

ABOVE, BELOW = 1.15, 0.35
"""A line's extent about its baseline, in heights of a capital."""
_BEST_SIZE, _MAX_SIZE, _MIN_COARSE_SIZE = 9, 40, 8
"""Heights of a capital in the detector's pixels."""
_COARSE_SCALE = 0.25
_MIN_VIEW_AREA, _MAX_VIEW_AREA, _MAX_ENLARGEMENT = 700_000, 40_000_000, 2
_MIN_RIDGE_LOGIT, _MIN_PEAK = -0.6, 0.45
_ROWS_A_CELL = 2
_KNOT_SPACING, _SLACK = 5, 0.05
"""In heights of a capital."""


def find_lines(detector: Network, grey: Pixels, size: float | None) -> list[Baseline]:
    """The lines of a page that is level within a few degrees. `size` is about the height of its usual capitals."""
    least, most = (float(np.sqrt(area / grey.size)) for area in (_MIN_VIEW_AREA, _MAX_VIEW_AREA))
    scale = min(max(_BEST_SIZE / (size or np.inf), min(least, 1)), most, _MAX_ENLARGEMENT)
    view = resized(grey, scale)
    lines = [line for line in _lines_in(detector, view) if line.size < _MAX_SIZE]
    while min(view.shape) * _COARSE_SCALE > _MIN_COARSE_SIZE and view.size > _MIN_VIEW_AREA / 20:
        # A headline is found whole in a smaller view, where it was at most a few scraps in the larger.
        zoom = grey.shape[1] * scale / (view := resized(view, _COARSE_SCALE)).shape[1]
        large = [line.scaled(zoom) for line in _lines_in(detector, view) if _MIN_COARSE_SIZE < line.size < _MAX_SIZE]
        lines = _without(lines, large) + large
    return [line.scaled(1 / scale) for line in lines]


def boxes_of(lines: list[Baseline], skew: float = 0) -> Boxes:
    """As they would lie if a page that is skewed by so many degrees were level."""
    ends = np.reshape([(*line.xs[[0, -1]], line.ys.mean(), line.size) for line in lines], (-1, 4))
    (left, right, y, size), slope = ends.T, np.tan(np.radians(skew))
    level = y - slope * (left + right) / 2
    return np.column_stack([left + slope * y, level - ABOVE * size, right + slope * y, level + BELOW * size])


def _without(lines: list[Baseline], large: list[Baseline]) -> list[Baseline]:
    """Small print may lie under a watermark's letters, and stays."""
    boxes = boxes_of(lines)
    alike = np.array([line.size for line in lines])[:, None] > 0.4 * np.array([line.size for line in large])
    covered = (intersections(boxes, boxes_of(large)) * alike).sum(1) > 0.5 * areas(boxes)
    return [line for line, is_covered in zip(lines, covered, strict=True) if not is_covered]


def _lines_in(detector: Network, view: Pixels) -> list[Baseline]:
    """Each cell on a ridge votes for the middle of its line. Votes part close lines better than the ridges do."""
    (stride,), (cells,) = detector.settings["strides"], detector.maps(view)
    cells = cells[:, : -(-len(view) // stride), : -(-view.shape[1] // stride)]
    rows, columns = np.nonzero(cells[0] > _MIN_RIDGE_LOGIT)
    logits, across, down, widths, heights = cells[:5, rows, columns].astype(float)
    scores, widths, heights = 1 / (1 + np.exp(-logits)), np.exp(widths.clip(max=5)), np.exp(heights.clip(max=5))
    middles = rows + 0.5 + down * heights
    votes = np.zeros((_ROWS_A_CELL * len(cells[0]), cells.shape[2]), np.uint8)
    voted = (_ROWS_A_CELL * middles).astype(int).clip(0, len(votes) - 1)
    votes[voted, columns] = 1
    # Pieces that nearly touch are one, or each would be read with a scrap of the other.
    labels = cv2.connectedComponents(cv2.dilate(votes, np.ones((1, 3), np.uint8)))[1][voted, columns]
    order = np.argsort(labels, kind="stable")
    xs, sizes = columns + 0.5, heights / (ABOVE + BELOW)
    reach = xs + across * widths
    table = np.array([xs, middles + (ABOVE - BELOW) / 2 * sizes, sizes, scores, reach - widths / 2, reach + widths / 2])
    pieces = np.split(table[:, order], np.flatnonzero(np.diff(labels[order])) + 1, axis=1)
    return [_fitted(*piece).scaled(stride) for piece in pieces if piece[3].max(initial=0) > _MIN_PEAK]


def _fitted(xs: Array, ys: Array, sizes: Array, scores: Array, lefts: Array, rights: Array) -> Baseline:
    """A smooth course, which follows a page that curves into the binding."""
    size = float(sizes @ scores / scores.sum())
    left, right = lefts.min() - _SLACK * size, rights.max() + _SLACK * size
    knots = np.linspace(left, max(right, left + 1), 2 + int(max(right - left, 0) / (_KNOT_SPACING * size)))
    if right - left < 3 * size:
        return Baseline(knots, np.full(len(knots), ys @ scores / scores.sum()), size)
    # A straight line is fitted about each knot.
    offsets = (xs - knots[:, None]) / (_KNOT_SPACING * size)
    weights = np.exp(-(offsets**2)) * scores + 1e-9
    weights /= weights.sum(1, keepdims=True)
    mean_offsets, mean_ys = (weights * offsets).sum(1), weights @ ys
    centred = offsets - mean_offsets[:, None]
    slopes = (weights * centred) @ ys / ((weights * centred**2).sum(1) + 0.01)
    return Baseline(knots, mean_ys - slopes * mean_offsets, size)
