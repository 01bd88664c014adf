"""Stretches of text, perhaps tilted: joining them into lines, and cutting them from a photograph."""

from bisect import insort
from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from inkmill.scene.strips import STRIP_HEIGHT, as_strip, strip_width
from inkmill.vision.arrays import Array, Boxes, Pixels
from inkmill.vision.boxes import intersections
from inkmill.vision.imaging import resized

# Distances are in heights of the text.
_MAX_GAP = 1.25
_SMALL_PRINT = 4
_MARGINS = (0.3, 0.14)
_MIN_DISTINCT_SCORE, _MIN_DISTINCT_LENGTH = 0.6, 1.6


class TextSpan(NamedTuple):
    """A parallelogram with upright sides."""

    left: float
    right: float
    middle: float
    """The y of its centre."""
    slope: float
    height: float
    score: float

    @property
    def length(self) -> float:
        return self.right - self.left

    @property
    def is_distinct(self) -> bool:
        """Clearly a line of several letters, which is worth trying in other rotations."""
        return self.score > _MIN_DISTINCT_SCORE and self.length > _MIN_DISTINCT_LENGTH * self.height

    def middle_at(self, x: float) -> float:
        return self.middle + self.slope * (x - (self.left + self.right) / 2)

    def scaled(self, factor: float) -> "TextSpan":
        return TextSpan(
            self.left * factor, self.right * factor, self.middle * factor, self.slope, self.height * factor, self.score
        )

    def between(self, left: float, right: float) -> "TextSpan":
        return self._replace(left=left, right=right, middle=self.middle_at((left + right) / 2))

    def box(self) -> Array:
        reach = (self.height + abs(self.slope) * self.length) / 2
        return np.array([self.left, self.middle - reach, self.right, self.middle + reach])

    def with_margins(self) -> "TextSpan":
        across, down = (margin * self.height for margin in _MARGINS)
        return self._replace(left=self.left - across, right=self.right + across, height=self.height + 2 * down)


def rotated_size(size: tuple[int, int], rotation: int) -> tuple[int, int]:
    return (size[1], size[0]) if rotation % 180 else size


def rotated_box(box: Array, size: tuple[int, int], rotation: int) -> Array:
    """As it lies when its photograph of `size` is rotated clockwise."""
    (x0, y0, x1, y1), (width, height) = box, size
    for _ in range(rotation % 360 // 90):
        x0, y0, x1, y1, width, height = height - y1, x0, height - y0, x1, height, width
    return np.array([x0, y0, x1, y1])


def fitted_span(boxes: Boxes, score: float) -> TextSpan:
    """The span about the letters, or the words, of one line."""
    xs, ys = (boxes[:, 0] + boxes[:, 2]) / 2, (boxes[:, 1] + boxes[:, 3]) / 2
    left, right = float(boxes[:, 0].min()), float(boxes[:, 2].max())
    slope = fitted_slope(xs, ys, np.ones(len(xs)), float(np.median(boxes[:, 3] - boxes[:, 1])))
    drops = slope * (xs - (left + right) / 2)
    top, bottom = float((boxes[:, 1] - drops).min()), float((boxes[:, 3] - drops).max())
    return TextSpan(left, right, (top + bottom) / 2, slope, bottom - top, score)


def fitted_slope(xs: Array, ys: Array, weights: Array, height: float) -> float:
    """Least squares, drawn towards the horizontal: a short word's tall letters would tilt it."""
    weights = weights / weights.sum()
    across = xs - weights @ xs
    return float((weights * across) @ ys / (weights @ across**2 + 0.1 * height**2))


def members_of_lines(spans: Sequence[TextSpan]) -> list[list[int]]:
    """The indices of the spans that go on from each other."""
    lines: list[list[int]] = []
    for index in sorted(range(len(spans)), key=lambda index: spans[index].left):
        span = spans[index]
        reached = (line for line in lines if spans[line[-1]].right + _MAX_GAP * span.height > span.left)
        misfit, line = min(((_misfit(spans[line[-1]], span), line) for line in reached), default=(1, []))
        if misfit < 1:
            insort(line, index, key=lambda member: spans[member].right)
        else:
            lines.append([index])
    return lines


def joined_into_lines(spans: Sequence[TextSpan]) -> list[TextSpan]:
    return [
        spans[line[0]] if len(line) == 1 else _joined([spans[index] for index in line])
        for line in members_of_lines(spans)
    ]


def _misfit(before: TextSpan, after: TextSpan) -> float:
    """Under one where `after` goes on from `before`."""
    lower, higher = sorted((before.height, after.height))
    meeting = (min(before.right, after.right) + after.left) / 2
    step = abs(before.middle_at(meeting) - after.middle_at(meeting))
    return max(step / (0.42 * lower), (higher / lower - 1) / 0.75, (after.left - before.right) / (_MAX_GAP * lower))


def _joined(parts: Sequence[TextSpan]) -> TextSpan:
    ends = [
        (x, part.middle_at(x) - part.height / 2, x, part.middle_at(x) + part.height / 2)
        for part in parts
        for x in (part.left, part.right)
    ]
    return fitted_span(
        np.array(ends), float(np.average([part.score for part in parts], weights=[part.length for part in parts]))
    )


def shared_area(one: TextSpan, other: TextSpan) -> float:
    left, right = max(one.left, other.left), min(one.right, other.right)
    if right <= left:
        return 0
    step = abs(one.middle_at((left + right) / 2) - other.middle_at((left + right) / 2))
    return (right - left) * max(0, min((one.height + other.height) / 2 - step, one.height, other.height))


def without_overlaps(
    best_first: Sequence[TextSpan], max_covered: float, of: Callable[[float, float], float] = min
) -> list[int]:
    """The indices of the spans that share little with any better one, as a part `of` the two areas."""
    kept: list[int] = []
    boxes = np.array([span.box() for span in best_first])
    for index, span in enumerate(best_first):
        area = span.length * span.height
        others = (best_first[kept[each]] for each in np.flatnonzero(intersections(boxes[kept], boxes[index, None])))
        # Small print may sit between the tails of a large word.
        others = (other for other in others if other.height > span.height / _SMALL_PRINT)
        if all(shared_area(span, other) <= max_covered * of(area, other.length * other.height) for other in others):
            kept.append(index)
    return kept


def in_reading_order(spans: Sequence[TextSpan]) -> list[int]:
    """Rows from the top down, and each from the left."""
    rows: list[list[int]] = []
    for index in sorted(range(len(spans)), key=lambda index: spans[index].middle):
        span, first = spans[index], spans[rows[-1][0]] if rows else None
        if first and span.middle - first.middle < 0.5 * min(span.height, first.height):
            rows[-1].append(index)
        else:
            rows.append([index])
    return [index for row in rows for index in sorted(row, key=lambda index: spans[index].left)]


def cut_strips(image: Pixels, spans: Sequence[TextSpan]) -> list[Pixels]:
    """Each span with its margins, deskewed and at the size that the reader takes."""
    halvings, strips = [image], []
    for span in (each.with_margins() for each in spans):
        octave = max(0, int(np.log2(span.height / STRIP_HEIGHT * 1.2)))
        while len(halvings) <= octave:
            halvings.append(resized(halvings[-1], 0.5))
        seen = span.scaled(0.5**octave)
        # Warping has no area filter, so it keeps the photograph's own resolution.
        size = (max(1, round(seen.length)), max(1, round(seen.height)))
        across, down = seen.length / size[0], seen.height / size[1]
        top = seen.middle_at(seen.left) - seen.height / 2
        warp = np.array([[across, 0, seen.left + across / 2 - 0.5], [seen.slope * across, down, top + down / 2 - 0.5]])
        flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
        crop = cv2.warpAffine(halvings[octave], warp, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
        strips.append(as_strip(crop, strip_width(span.length / span.height)))
    return strips
