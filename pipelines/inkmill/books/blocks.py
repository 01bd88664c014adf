"""Deskew a page's boxes, and cut them into pages and tiers in reading order."""

from typing import NamedTuple

import cv2
import numpy as np

from inkmill.vision.arrays import Array, Boxes
from inkmill.vision.boxes import around, centres, hull, sizes

_ANGLES = np.arange(-10, 10.1, 0.25)


def estimate_skew(boxes: Boxes, is_level: bool = False) -> float:
    """The clockwise skew, in degrees, at which the characters stack most sharply into lines."""
    if is_level:
        return -estimate_skew(boxes[:, [1, 0, 3, 2]]) + 0.0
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


def split_blocks(boxes: Boxes, sure: Array, borders: Boxes, margins: Boxes, is_level: bool) -> list[Array]:
    """Indices of each block in reading order: a spread's right page first, or its left if the text `is_level`, and on
    a page the upper tier first. Only the `sure` boxes decide where to cut."""
    middles = centres(boxes)

    def split(members: Array) -> list[Array]:
        text = boxes[members[sure[members]]]
        if len(text) < 2:
            return [members] if len(members) else []
        size = float(np.median(sizes(text).max(1)))
        level_rules = _level_rules(text, borders, size)
        for axis, cuts in (
            (0, _gutter(text, level_rules, margins, size, is_level)),
            (1, _tier_cuts(text, level_rules, size)),
            (0, _rule_ends(text, level_rules, size)),
        ):
            part_of = np.searchsorted(cuts, middles[members, axis])
            if len(parts := np.unique(part_of)) > 1:
                ordered = parts[::-1] if axis == 0 and not is_level else parts
                return [block for part in ordered for block in split(members[part_of == part])]
        return [members]

    return split(np.arange(len(boxes)))


class _Rule(NamedTuple):
    """The pieces of border at one height."""

    height: float
    start: float
    end: float
    length: float


def _level_rules(boxes: Boxes, borders: Boxes, size: float) -> list[_Rule]:
    """Those with text above and below."""
    (x0, _, x1, _), rows = hull(boxes), centres(boxes)[:, 1]
    heights = centres(borders)[:, 1]
    inside = (borders[:, 2] > x0) & (borders[:, 0] < x1) & (heights > rows.min()) & (heights < rows.max())
    rules = []
    for height in heights[inside].tolist():
        starts, ends = borders[inside & (np.abs(heights - height) < size / 2)][:, ::2].clip(x0, x1).T
        length = ends.max() - starts.min() - sum(end - start for start, end in gaps(starts, ends))
        rules.append(_Rule(height, starts.min(), ends.max(), length))
    return rules


def _gutter(boxes: Boxes, rules: list[_Rule], margins: Boxes, size: float, is_level: bool) -> list[float]:
    """Where two facing pages, or the two halves of a leaf, part. A tall sheet holds two leaves, and has none."""
    x0, y0, x1, y1 = hull(boxes)
    if y1 - y0 < 3 * size or (x1 - x0 < y1 - y0 and not is_level):
        return []
    x, y = centres(margins).T
    candidates = []
    for start, end in gaps(boxes[:, 0], boxes[:, 2]):
        holds_fold = ((x > start) & (x < end) & (y > y0) & (y < y1)).sum() > 1
        bridged = any(
            rule.start < start and rule.end - rule.start - rule.length < 1 and end < rule.end for rule in rules
        )
        central = start < x0 + 0.6 * (x1 - x0) and end > x0 + 0.4 * (x1 - x0)
        if holds_fold or (central and end - start > 2 * size and not bridged):
            candidates.append((holds_fold, end - start, (start + end) / 2))
    return [max(candidates)[2]] if candidates else []


def _parts_cleanly(boxes: Boxes, height: float, size: float) -> bool:
    """A piece of the rule itself may have been taken for a character, so a few may lie on it."""
    distances = np.abs(centres(boxes)[:, 1] - height)
    return bool((distances < 0.25 * sizes(boxes)[:, 1]).sum() <= 0.12 * (distances < 1.5 * size).sum())


def _tier_cuts(boxes: Boxes, rules: list[_Rule], size: float) -> list[float]:
    """Verse and lists of contents also leave level gaps, so a cut needs a border, or a wide gap in full columns."""
    x0, y0, x1, y1 = hull(boxes)
    cuts = [
        rule.height
        for rule in rules
        if rule.length > max(0.55 * (x1 - x0), 2 * size) and _parts_cleanly(boxes, rule.height, size)
    ]
    for start, end in gaps(boxes[:, 1], boxes[:, 3]):
        above = (boxes[:, 1] < start).sum()
        if end - start > 2.1 * size and min(start - y0, y1 - end) > 9 * size and 40 < above < len(boxes) - 40:
            cuts.append((start + end) / 2)
    return sorted(cuts)


def _rule_ends(boxes: Boxes, rules: list[_Rule], size: float) -> list[float]:
    """Beside a border that parts only some of the columns."""
    x, y = centres(boxes).T
    between_columns = np.array([sum(gap) / 2 for gap in gaps(x - size / 4, x + size / 4)])
    for rule in sorted(rules, key=lambda rule: -rule.length) if len(between_columns) else ():
        within = (x > rule.start) & (x < rule.end)
        above = (y[within] < rule.height).sum()
        if rule.length > 4 * size and 1 < above < within.sum() - 1 and _parts_cleanly(boxes[within], rule.height, size):
            ends = [end for end in (rule.start, rule.end) if x.min() < end < x.max()]
            return [float(between_columns[np.abs(between_columns - end).argmin()]) for end in ends]
    return []
