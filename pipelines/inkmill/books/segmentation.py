"""Where the detector may have cut one character in two, or joined two, read it both ways and keep the better."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from inkmill.books.detection import ScanView
from inkmill.books.recognition import GlyphReader
from inkmill.books.roles import MARGIN, MIN_CONFIDENT_SCORE, NOTE, PUNCTUATION_MARK, WORD
from inkmill.nets.detection import Detections
from inkmill.vision.arrays import Array
from inkmill.vision.boxes import areas, intersections, sizes

_DOUBTFUL_SCORES = (0.3, 0.7)
_MAX_WHOLE_SIZE, _MAX_WHOLE_ASPECT = 1.3, 1.45
_MIN_DOUBLE_HEIGHT = 1.3
_CUTS = np.array([0.35, 0.5, 0.65])
_MAX_FLAT_HEIGHT, _EXTENSION = 0.75, 0.16
_MAX_TRIALS = 200


class _Change(NamedTuple):
    removed: list[int]
    added: Detections


def resegment(view: ScanView, reader: GlyphReader) -> ScanView:
    if len(view.sure) < 5:
        return view
    trials, removed, added = _Trials(view, reader), np.zeros(len(view.found), bool), []
    for change in (*trials.joins(), *trials.cuts(), *trials.extensions()):
        if not removed[change.removed].any():
            removed[change.removed] = True
            added.append(change.added)
    return replace(view, found=Detections.joined([view.found.take(~removed), *added])) if added else view


class _Trials:
    def __init__(self, view: ScanView, reader: GlyphReader) -> None:
        self.view, self.reader, self.found = view, reader, view.found
        self.width, self.height = np.percentile(sizes(view.sure.boxes), 70, axis=0)
        is_text = self.found.class_shares[:, [MARGIN, PUNCTUATION_MARK, WORD]].sum(1) < 0.5
        self.eligible = is_text & (self.found.scores > _DOUBTFUL_SCORES[0])

    def read(self, *parts: Detections, quickly: bool = False) -> tuple[Array, Array]:
        """The likeliest class of each box, and its probability if it is Han. A row for each of `parts`."""
        readings = (self.reader.glance if quickly else self.reader.read)(self.view.crops(Detections.joined(parts)))
        classes = readings.classes[:, 0].reshape(len(parts), -1)
        return classes, readings.probabilities[:, 0].reshape(classes.shape) * self.reader.is_han[classes]

    def joins(self) -> Iterator[_Change]:
        weak, other, wholes = _halves(self.found, self.eligible, max(self.width, self.height))
        if not len(wholes):
            return
        classes, (first, second, whole) = self.read(self.found.take(weak), self.found.take(other), wholes)
        score = self.found.scores[weak]
        # 十 and 一 also read well as 士, so the less the detector doubts its cut, the more it takes.
        better = (whole > 0.5) & (2 * whole * (1 - score) > first * second * score)
        better &= (score > 0.4) | (whole > np.maximum(first, second))
        for trial in np.flatnonzero(better)[np.argsort(-whole[better])].tolist():
            if classes[1, trial] != classes[2, trial] or whole[trial] > second[trial]:
                yield _Change([weak[trial], other[trial]], wholes.take(np.array([trial])))

    def cuts(self) -> Iterator[_Change]:
        widths, heights = sizes(self.found.boxes).T
        is_tall = heights > _MIN_DOUBLE_HEIGHT * np.maximum(self.height, 0.9 * widths)
        tall = np.flatnonzero(self.eligible & is_tall)[:_MAX_TRIALS]
        for index in tall[self.read(self.found.take(tall))[1][0] < 0.6].tolist() if len(tall) else ():
            parts = _cut(self.found.take(np.full(2 * len(_CUTS), index)))
            worse = self.read(parts)[1].reshape(2, -1).min(0)
            if worse.max() > 0.7:
                yield _Change([index], parts.take(worse.argmax() + np.array([0, len(_CUTS)])))

    def extensions(self) -> Iterator[_Change]:
        """A flat box may have left out a short top stroke, as of 三, which no other box has claimed."""
        widths, heights = sizes(self.found.boxes).T
        is_flat = heights < _MAX_FLAT_HEIGHT * np.minimum(self.height, 1.2 * widths)
        flat = np.flatnonzero(self.eligible & is_flat)[:_MAX_TRIALS]
        above = self.found.boxes[flat]
        above[:, 3] = above[:, 1]
        above[:, 1] -= _EXTENSION * self.height
        others = self.found.boxes[self.found.scores > MIN_CONFIDENT_SCORE]
        is_free = intersections(above, others).sum(1) < 0.25 * areas(above)
        if not is_free.any():
            return
        flat, boxes = flat[is_free], self.found.take(flat[is_free])
        taller = replace(boxes, boxes=np.column_stack([above[is_free, :2], boxes.boxes[:, 2:]]))
        classes, probabilities = self.read(boxes, taller, quickly=True)
        for trial in np.flatnonzero((classes[0] != classes[1]) & (probabilities[1] > 0.9)).tolist():
            yield _Change([flat[trial]], taller.take(np.array([trial])))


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
