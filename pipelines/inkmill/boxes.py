"""Geometry on arrays of boxes."""

import numpy as np

from inkmill.arrays import Array, Boxes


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
