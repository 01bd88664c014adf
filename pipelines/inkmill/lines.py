"""Bringing the lines of two readers of one page together: into one frame, and into one reading order."""

from collections.abc import Iterable
from statistics import median

import numpy as np

from inkmill.page import Box
from inkmill.vision.arrays import Array
from inkmill.vision.boxes import round_and_clip, transform_box
from inkmill.words import Line, box_of

_MIN_PROSE_LENGTH, _MIN_WATERMARK_HEIGHT = 12, 4
"""In line heights."""


def transformed_lines(lines: list[Line], transform: Array, size: tuple[int, int]) -> list[Line]:
    return [
        [word._replace(box=round_and_clip(transform_box(np.array(word.box), transform), size)) for word in line]
        for line in lines
    ]


def rotated_lines(lines: list[Line], size: tuple[int, int], rotation: int) -> list[Line]:
    """As they lie when their page of `size` is turned clockwise."""
    for _ in range(rotation % 360 // 90):
        size = size[1], size[0]
        lines = transformed_lines(lines, np.array([[0, -1, size[0]], [1, 0, 0], [0, 0, 1]]), size)
    return lines


def are_level(first: Box, second: Box) -> bool:
    return first[1] < second[3] and second[1] < first[3]


def interleaved(lines: Iterable[Line], others: Iterable[Line]) -> list[Line]:
    """`lines` keep their order, and each of `others` takes the place among them that its box suggests."""
    lines = list(lines)
    boxes: list[Box] = []
    for line in others:
        boxes = boxes or list(map(box_of, lines))
        place = _place_of(box := box_of(line), boxes)
        lines.insert(place, line)
        boxes.insert(place, box)
    return lines


def _place_of(box: Box, lines: list[Box]) -> int:
    """A value follows the last line to its left, and prose the nearest above. What crosses many lines comes last."""
    x0, y0, x1, y1 = box
    if lines and y1 - y0 > _MIN_WATERMARK_HEIGHT * median(line[3] - line[1] for line in lines):
        return len(lines)
    above = [index for index, line in enumerate(lines) if line[3] <= y1]
    in_column = [index for index in above if lines[index][0] < x1 and x0 < lines[index][2]]
    nearest = max(in_column, key=lambda index: lines[index][3], default=None)
    if nearest is not None and x1 - x0 > _MIN_PROSE_LENGTH * (y1 - y0) and 0 < y1 - lines[nearest][3] < 2.5 * (y1 - y0):
        return nearest + 1
    beside = [index for index, line in enumerate(lines) if are_level(line, box) and line[0] < x0]
    return 1 + (beside[-1] if beside else max(above, key=lambda index: lines[index][3], default=-1))
