"""Finding text with the shared detector, which marks a ridge along the middle of each line."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from inkmill.nets.detection import decode_cells
from inkmill.nets.runtime import Network
from inkmill.scene.lines import TextSpan, fitted_slope, joined_into_lines, without_overlaps
from inkmill.vision.arrays import Array, Pixels
from inkmill.vision.boxes import centres, sizes
from inkmill.vision.imaging import roughly_resized

_MIN_RIDGE_PROBABILITY, _MIN_SCORE = 0.36, 0.42
# The photograph is seen at sizes this far apart, and each answers for the heights that the detector knows best.
_SIZE_STEP = 2.3
_MIN_HEIGHT, _MAX_HEIGHT = 17, 85
_MIN_VIEW_SIDE = 60
_SAME_LINE = 0.75
# A fitted line, and the hull of one that is a little tilted, are both somewhat higher than the letters.
_TIGHTNESS = 0.93
# A line that is both fainter and shorter would hardly be kept however it read.
_FAINT_SCORE, _SHORT_LENGTH = 0.5, 2.5


class Search(NamedTuple):
    lines: list[TextSpan]
    """In pixels of the image."""
    views: list[tuple[Pixels, Array]]
    """The image at each size at which it was searched, largest first, with its cells' logits of lying on a ridge."""


def search(detector: Network, images: Sequence[Pixels], first_scales: Sequence[float]) -> list[Search]:
    """All sizes of all the photographs go to the detector together."""
    pyramids = list(map(_pyramid, images, first_scales))
    maps = iter(detector.maps_of_each([view for pyramid in pyramids for view in pyramid]))
    return [_searched(image, pyramid, maps, detector) for image, pyramid in zip(images, pyramids, strict=True)]


def _pyramid(image: Pixels, first_scale: float) -> list[Pixels]:
    views = [roughly_resized(image, first_scale)]
    while min(views[-1].shape[:2]) >= _MIN_VIEW_SIDE * _SIZE_STEP / 2:
        views.append(roughly_resized(views[-1], 1 / _SIZE_STEP))
    return views


def _searched(image: Pixels, pyramid: list[Pixels], maps: Iterator[list[Array]], detector: Network) -> Search:
    found, views = [], []
    for view in pyramid:
        spans, ridge_logits = spans_in(detector, view, next(maps))
        views.append((view, ridge_logits))
        min_height, is_last = 0 if view is pyramid[0] else _MIN_HEIGHT, view is pyramid[-1]
        lines = joined_into_lines(spans)
        scale = image.shape[1] / view.shape[1]
        found += [
            line._replace(height=_TIGHTNESS * line.height).scaled(scale)
            for line in lines
            if line.height > min_height and (is_last or line.height < _MAX_HEIGHT)
        ]
    found = [line for line in found if line.score > _FAINT_SCORE or line.length > _SHORT_LENGTH * line.height]
    # Of one line found at two sizes the higher score stays. Other overlaps are settled once they have been read.
    found.sort(key=lambda line: -line.score)
    return Search([found[index] for index in without_overlaps(found, _SAME_LINE, max)], views)


def spans_in(detector: Network, view: Pixels, maps: list[Array] | None = None) -> tuple[list[TextSpan], Array]:
    """The pieces of lines at this one size, and each cell's logit of lying on a ridge."""
    (stride,), (cell_map,) = detector.settings["strides"], maps or detector.maps(view)
    cell_map = cell_map[:, : -(-len(view) // stride), : -(-view.shape[1] // stride)]
    return [span for span in _spans(cell_map, stride) if span.score > _MIN_SCORE], cell_map[0].copy()


def _spans(cell_map: Array, stride: int) -> list[TextSpan]:
    """One for each connected piece of ridge. Its cells vote on the height, the course and the ends."""
    on_ridge = cell_map[0] > np.log(_MIN_RIDGE_PROBABILITY / (1 - _MIN_RIDGE_PROBABILITY))
    labels = cv2.connectedComponents(on_ridge.view(np.uint8), connectivity=4)[1]
    rows, columns = np.nonzero(on_ridge)
    order = np.argsort(labels[rows, columns], kind="stable")
    rows, columns = rows[order], columns[order]
    cells, spans = decode_cells(cell_map, stride, rows, columns), []
    for piece in np.split(np.arange(len(rows)), np.flatnonzero(np.diff(labels[rows, columns])) + 1):
        if len(piece) < 3:
            continue
        boxes, scores, xs = cells.boxes[piece], cells.scores[piece], (columns[piece] + 0.5) * stride
        weights, ys, heights = scores**2, centres(boxes)[:, 1], sizes(boxes)[:, 1]
        height = float(np.average(heights, weights=weights))
        first, last = xs < xs.min() + max(0.3 * height, 1), xs > xs.max() - max(0.3 * height, 1)
        left, right = (
            np.average(boxes[first, 0], weights=weights[first]),
            np.average(boxes[last, 2], weights=weights[last]),
        )
        slope = fitted_slope(xs, ys, weights, height)
        middle = np.average(ys - slope * (xs - (left + right) / 2), weights=weights)
        crest = np.zeros(columns[piece].max() + 1)
        np.maximum.at(crest, columns[piece], scores)
        if right - left > 1:
            spans.append(
                TextSpan(float(left), float(right), float(middle), slope, height, float(crest[crest > 0].mean()))
            )
    return spans
