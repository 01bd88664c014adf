"""Straighten a page's boxes, and cut them into pages and tiers in reading order."""

import cv2
import numpy as np

from inkmill.vision.arrays import Array, Boxes
from inkmill.vision.boxes import around, centres, hull, sizes

_ANGLES = np.arange(-10, 10.1, 0.25)


def estimate_skew(boxes: Boxes) -> float:
    """The clockwise skew, in degrees, at which the characters stack most sharply into columns."""
    if len(boxes) < 6:
        return 0.0
    x, y = centres(boxes[np.argsort(boxes[:, 0])[:1500]]).T
    cells = (x + np.tan(np.radians(_ANGLES))[:, None] * (y - y.mean())) / (np.median(sizes(boxes)[:, 0]) / 8)
    cells = (cells - cells.min()).astype(int)
    width = cells.max() + 1
    counts = np.bincount((cells + width * np.arange(len(_ANGLES))[:, None]).ravel(), minlength=width * len(_ANGLES))
    smooth = cv2.GaussianBlur(counts.reshape(-1, width).astype(np.float32), (7, 1), 1)
    sharpness = (smooth**2).sum(1) * (1 - 0.002 * np.abs(_ANGLES))
    return float(_ANGLES[sharpness.argmax()])


def deskew(boxes: Boxes, skew: float) -> Boxes:
    return around(centres(boxes) @ cv2.getRotationMatrix2D((0, 0), skew, 1)[:, :2].T, sizes(boxes))


def gaps(starts: Array, ends: Array) -> list[tuple[float, float]]:
    """The stretches that no span covers, in rising order."""
    order = np.argsort(starts)
    reached, following = np.maximum.accumulate(ends[order])[:-1], starts[order][1:]
    return list(zip(reached[following > reached].tolist(), following[following > reached].tolist(), strict=True))


def split_blocks(boxes: Boxes, in_text: Array, rules: Boxes) -> list[Array]:
    """Indices of each block: a spread's right page first, and on a page the upper tier first.

    Only the boxes marked `in_text` decide where to cut, so that a title in the margin bridges no gap.
    """
    everything = np.arange(len(boxes))
    if in_text.sum() < 2:
        return [everything]
    gutter = _gutter(boxes[in_text])
    right = centres(boxes)[:, 0] > gutter
    pages = [everything[side] for side in (right, ~right) if side.any()]
    blocks = []
    for page in pages:
        tier = np.searchsorted(_tier_borders(boxes[page[in_text[page]]], rules), centres(boxes[page])[:, 1])
        blocks += [page[tier == index] for index in np.unique(tier)]
    return blocks


def _gutter(boxes: Boxes) -> float:
    """Where two facing pages part. Four pages on a tall sheet are two leaves, one above the other, and have none."""
    x0, y0, x1, y1 = hull(boxes)
    size = np.median(sizes(boxes)[:, 0])
    middle = [
        (end - start, (start + end) / 2)
        for start, end in gaps(boxes[:, 0], boxes[:, 2])
        if end - start > 2 * size and start < x0 + 0.6 * (x1 - x0) and end > x0 + 0.4 * (x1 - x0)
    ]
    return max(middle)[1] if middle and x1 - x0 > y1 - y0 else -np.inf


def _tier_borders(boxes: Boxes, rules: Boxes) -> list[float]:
    """Verse and lists of contents also leave level gaps, so a border needs a rule, or a wide gap in full columns."""
    if len(boxes) < 2:
        return []
    size, middles = np.median(sizes(boxes).max(1)), centres(boxes)
    x0, y0, x1, y1 = hull(boxes)
    cores = around(middles, 0.6 * sizes(boxes))
    reach = (np.minimum(rules[:, 2], x1) - np.maximum(rules[:, 0], x0)).clip(0)
    heights, borders = centres(rules)[:, 1], []
    for height in heights[reach > 0]:
        pieces = rules[(np.abs(heights - height) < size / 2) & (reach > 0)][:, ::2].clip(x0, x1)
        length = np.ptp(pieces) - sum(end - start for start, end in gaps(*pieces.T))
        # A piece of the rule itself may have been taken for a character.
        crossing = ((cores[:, 1] < height) & (cores[:, 3] > height)).sum()
        beside = (np.abs(middles[:, 1] - height) < 1.5 * size).sum()
        if length > max(0.55 * (x1 - x0), 3 * size) and crossing <= 0.12 * beside:
            borders.append(float(height))
    for start, end in gaps(cores[:, 1], cores[:, 3]):
        above = (middles[:, 1] < start).sum()
        if end - start > 2.5 * size and min(start - y0, y1 - end) > 9 * size and 40 < above < len(boxes) - 40:
            borders.append((start + end) / 2)
    return sorted(borders)
