"""Geometry on arrays of boxes, and the 3 x 3 transforms that move them."""

import numpy as np
from numpy.typing import ArrayLike

from inkmill.page import Box
from inkmill.vision.arrays import Array, Boxes


def sizes(boxes: Boxes) -> Array:
    return boxes[..., 2:] - boxes[..., :2]


def centres(boxes: Boxes) -> Array:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def areas(boxes: Boxes) -> Array:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def around(middles: Array, extents: Array) -> Boxes:
    return np.concatenate([middles - extents / 2, middles + extents / 2], -1)


def hull(boxes: Boxes) -> Array:
    return np.concatenate([boxes[:, :2].min(0), boxes[:, 2:].max(0)])


def intersections(first: Boxes, second: Boxes) -> Array:
    """The area that each box of `first` shares with each of `second`."""
    width = np.minimum(first[:, None, 2], second[:, 2]) - np.maximum(first[:, None, 0], second[:, 0])
    height = np.minimum(first[:, None, 3], second[:, 3]) - np.maximum(first[:, None, 1], second[:, 1])
    return np.maximum(width, 0) * np.maximum(height, 0)


def overlaps(first: Boxes, second: Boxes) -> Array:
    """Intersection over union of each box of `first` with each of `second`."""
    shared = intersections(first, second)
    return shared / np.maximum(areas(first)[:, None] + areas(second) - shared, 1e-9)


def shifting(offset: ArrayLike) -> Array:
    transform = np.eye(3)
    transform[:2, 2] = offset
    return transform


def scaling(factor: ArrayLike) -> Array:
    return np.diag([*np.broadcast_to(factor, 2), 1.0])


def onto(source: Array, target: Array) -> Array:
    """The transform that lays one box on another."""
    return shifting(target[:2]) @ scaling(sizes(target) / sizes(source)) @ shifting(-source[:2])


def transform_points(points: Array, transform: Array) -> Array:
    moved = points @ transform[:, :2].T + transform[:, 2]
    return moved[..., :2] / moved[..., 2:]


def corners(box: Array) -> Array:
    return np.asarray(box, float)[[[0, 1], [2, 1], [2, 3], [0, 3]]]


def transform_box(box: Array, transform: Array) -> Array:
    points = transform_points(corners(box), transform)
    return np.concatenate([points.min(0), points.max(0)])


def round_and_clip(box: Array, size: tuple[int, int]) -> Box:
    """The box in whole pixels of an image of that size."""
    x0, y0, x1, y1 = np.round(box).clip(0, size * 2).astype(int).tolist()
    return x0, y0, x1, y1


def pad_box(box: ArrayLike, across: float, down: float) -> Array:
    return np.add(box, [-across, -down, across, down])
