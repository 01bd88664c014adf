"""Other ways to cut a stretch of a line into characters than the detector's, where its own is in doubt."""

from typing import NamedTuple

import numpy as np

from inkmill.books.roles import MARGIN, NOTE, PUNCTUATION_MARK, WORD
from inkmill.nets.detection import Detections
from inkmill.vision.arrays import Array, Boxes
from inkmill.vision.boxes import areas, intersections, sizes

KINDS = JOIN, CUT, EXTEND = range(3)
NO_BOX = -1
_MIN_SCORE, _SURE_SCORE = 0.27, 0.68
_PLAIN_HEIGHTS = (0.78, 1.28)
_NOTE_SCALE = 0.75
_MAX_SUSPECTS = 300
_CUTS = (0.35, 0.5, 0.65)
_EXTENSION = 0.24


class Recuts(NamedTuple):
    """Each puts one or two boxes in the place of one or two of the detector's."""

    kinds: Array
    removed: Array
    """n x 2 indices; the second may be `NO_BOX`."""
    added: Boxes
    """n x 2 x 4; the second may be empty."""

    def take(self, chosen: Array) -> "Recuts":
        return Recuts(*(values[chosen] for values in self))


class Doubts(NamedTuple):
    usual: Array
    """A character's width and height."""
    suspects: Array
    """The indices of the weak, flat and tall boxes. The other fields have an entry for every box."""
    expected_heights: Array
    eligible: Array
    is_flat: Array
    is_tall: Array


def doubts_about(found: Detections, usual: Array) -> Doubts:
    (widths, heights), scores = sizes(found.boxes).T, found.scores
    is_note = found.class_shares[:, NOTE] > 0.5
    expected = usual[1] * np.where(is_note, np.minimum(np.maximum(widths / usual[0], _NOTE_SCALE), 1), 1)
    eligible = (found.class_shares[:, [MARGIN, PUNCTUATION_MARK, WORD]].sum(1) < 0.5) & (scores > _MIN_SCORE)
    is_flat, is_tall = heights < _PLAIN_HEIGHTS[0] * expected, heights > _PLAIN_HEIGHTS[1] * expected
    is_weak = scores < _SURE_SCORE
    suspects = np.flatnonzero(eligible & (is_weak | is_flat | is_tall))
    return Doubts(usual, suspects[np.argsort(scores[suspects])[:_MAX_SUSPECTS]], expected, eligible, is_flat, is_tall)


def propose_recuts(found: Detections, doubts: Doubts, legibility: Array) -> Recuts:
    """`legibility` is how surely each suspect reads as a whole character."""
    boxes, (widths, heights), scores = found.boxes, sizes(found.boxes).T, found.scores
    usual, suspects, expected, eligible, is_flat, is_tall = doubts
    is_clear = np.ones(len(found), bool)
    is_clear[suspects] = legibility > 0.9
    in_doubt = ~is_clear | (scores < 0.5)

    first, second = _neighbours(boxes, suspects, eligible, usual)
    hulls = np.hstack([np.minimum(boxes[first], boxes[second])[:, :2], np.maximum(boxes[first], boxes[second])[:, 2:]])
    spans, is_doubted = sizes(hulls), in_doubt[first] | in_doubt[second]
    length = spans[:, 1] / np.maximum(expected[first], expected[second])
    is_stacked = spans[:, 0] < 1.35 * np.maximum(widths[first], widths[second])
    joins = (length < np.where(is_doubted, 1.95, 1.55)) & (is_stacked | is_doubted)

    tall = suspects[(is_tall & in_doubt)[suspects]]
    short = suspects[((is_flat | ~is_clear) & (scores > 0.4) & ~is_tall)[suspects]]
    parts = [
        _recuts(JOIN, np.column_stack([first, second])[joins], hulls[joins]),
        *(_recuts(CUT, tall, *_halves(boxes[tall], boxes[tall, 1] + cut * heights[tall])) for cut in _CUTS),
        *(_extensions(found, short, side, _EXTENSION * expected[short]) for side in (1, 3)),
    ]
    recuts = Recuts(*map(np.concatenate, zip(*parts, strict=True)))
    return recuts.take((recuts.added[..., 3] >= recuts.added[..., 1]).all(1) & (areas(recuts.added[:, 0]) > 0))


def _neighbours(boxes: Boxes, suspects: Array, eligible: Array, usual: Array) -> Array:
    """Each suspect with the boxes that touch it in its column, the upper of a pair first."""
    own = boxes[suspects, None]
    width = np.maximum(own[..., 2], boxes[:, 2]) - np.minimum(own[..., 0], boxes[:, 0])
    gap = np.maximum(own[..., 1], boxes[:, 1]) - np.minimum(own[..., 3], boxes[:, 3])
    rows, others = np.nonzero(eligible & (width < 1.5 * usual[0]) & (gap < 0.3 * usual[1]))
    pairs = np.sort([suspects[rows], others], 0)
    pairs = np.unique(pairs[:, pairs[0] != pairs[1]], axis=1)
    return np.take_along_axis(pairs, np.argsort(boxes[pairs, 1] + boxes[pairs, 3], 0), 0)


def _halves(boxes: Boxes, borders: Array) -> tuple[Boxes, Boxes]:
    upper, lower = boxes.copy(), boxes.copy()
    upper[:, 3] = lower[:, 1] = borders
    return upper, lower


def _extensions(found: Detections, chosen: Array, side: int, by: Array) -> Recuts:
    """A box may have left out a stroke above or below it, as of 三, which no other box has claimed."""
    taller, strips = found.boxes[chosen], found.boxes[chosen]
    strips[:, 4 - side] = strips[:, side]
    taller[:, side] = strips[:, side] = strips[:, side] + (side - 2) * by
    is_free = intersections(strips, found.boxes[found.scores > 0.5]).sum(1) < 0.4 * areas(strips)
    return _recuts(EXTEND, chosen[is_free], taller[is_free])


def _recuts(kind: int, removed: Array, first: Boxes, second: Boxes | None = None) -> Recuts:
    if removed.ndim == 1:
        removed = np.column_stack([removed, np.full(len(removed), NO_BOX)])
    added = np.stack([first, np.zeros_like(first) if second is None else second], 1)
    return Recuts(np.full(len(removed), kind), removed, added)
