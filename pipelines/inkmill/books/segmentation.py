"""Where the detector may have cut one character in two, or joined two, read it both ways and keep the better."""

from dataclasses import replace

import numpy as np

from inkmill.books.detection import ScanView
from inkmill.books.recognition import GlyphReader
from inkmill.books.roles import NOTE, PUNCTUATION_MARK, WORD
from inkmill.nets.detection import Detections
from inkmill.vision.arrays import Array
from inkmill.vision.boxes import sizes

_DOUBTFUL_SCORES = (0.3, 0.7)
_MAX_WHOLE_SIZE, _MAX_WHOLE_ASPECT = 1.3, 1.45
_MIN_DOUBLE_HEIGHT = 1.3
_CUTS = np.array([0.35, 0.5, 0.65])
_MAX_TRIALS = 200


def resegment(view: ScanView, reader: GlyphReader) -> ScanView:
    if len(view.sure) < 5:
        return view

    def legibility(found: Detections) -> Array:
        readings = reader.read(view.crops(found))
        return readings.probabilities[:, 0] * reader.is_han[readings.classes[:, 0]]

    found, (width, height) = view.found, np.percentile(sizes(view.sure.boxes), 70, axis=0)
    is_square = (found.class_shares[:, [PUNCTUATION_MARK, WORD]].sum(1) < 0.5) & (found.scores > _DOUBTFUL_SCORES[0])
    replaced, added = np.zeros(len(found), bool), []
    weak, other, wholes = _halves(found, is_square, max(width, height))
    if len(wholes):
        first, second, whole = np.split(legibility(Detections.joined([found.take(weak), found.take(other), wholes])), 3)
        score = found.scores[weak]
        # 十 and 一 also read well as 士, so the less the detector doubts its cut, the more it takes.
        better = (whole > 0.5) & (2 * whole * (1 - score) > first * second * score)
        better &= (score > 0.4) | (whole > np.maximum(first, second))
        for trial in np.flatnonzero(better)[np.argsort(-whole[better])].tolist():
            if not replaced[[weak[trial], other[trial]]].any():
                replaced[[weak[trial], other[trial]]] = True
                added.append(wholes.take(np.array([trial])))
    widths, heights = sizes(found.boxes).T
    tall = np.flatnonzero(is_square & ~replaced & (heights > _MIN_DOUBLE_HEIGHT * np.maximum(height, 0.9 * widths)))
    tall = tall[legibility(found.take(tall)) < 0.6][:_MAX_TRIALS]
    for index in tall.tolist():
        parts = _cut(found.take(np.full(2 * len(_CUTS), index)))
        worse = legibility(parts).reshape(2, -1).min(0)
        if worse.max() > 0.7:
            replaced[index] = True
            added.append(parts.take(worse.argmax() + np.array([0, len(_CUTS)])))
    return replace(view, found=Detections.joined([found.take(~replaced), *added])) if added else view


def _halves(found: Detections, eligible: Array, size: float) -> tuple[Array, Array, Detections]:
    """Each doubtful box and a better neighbour that together are shaped like one character, and that whole."""
    boxes, is_note = found.boxes, found.class_shares[:, NOTE] > 0.5
    doubtful = np.flatnonzero(eligible & (found.scores < _DOUBTFUL_SCORES[1]))[:_MAX_TRIALS]
    hulls = np.dstack(
        [np.minimum(boxes[doubtful, None, :2], boxes[:, :2]), np.maximum(boxes[doubtful, None, 2:], boxes[:, 2:])]
    )
    longer, shorter = sizes(hulls).max(2), sizes(hulls).min(2)
    fits = (longer < _MAX_WHOLE_SIZE * size) & (longer < _MAX_WHOLE_ASPECT * shorter)
    fits &= eligible & (found.scores > found.scores[doubtful, None]) & ~(is_note & is_note[doubtful, None])
    rows, others = np.nonzero(fits)
    return doubtful[rows], others, replace(found.take(others), boxes=hulls[rows, others])


def _cut(copies: Detections) -> Detections:
    """Of one box: its upper part at each of the cuts, then its lower."""
    boxes, (_, top, _, bottom) = copies.boxes.copy(), copies.boxes[0]
    boxes[: len(_CUTS), 3] = boxes[len(_CUTS) :, 1] = top + _CUTS * (bottom - top)
    return replace(copies, boxes=boxes)
