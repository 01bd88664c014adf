"""Where the detector may have cut a line wrongly, read it both ways, and let a small network choose.

Reading takes time, so another first picks the recuts worth it, by their shapes and a glance at the present boxes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from inkmill.books.detection import ScanView
from inkmill.books.looks import HAN_PROBABILITY, IS_LEVEL, LOOK_FEATURES, Looks, Request, look_together
from inkmill.books.recognition import GlyphReader
from inkmill.books.recuts import EXTEND, KINDS, NO_BOX, Doubts, Recuts, doubts_about, propose_recuts
from inkmill.books.roles import HORIZONTAL, NOTE, WRITING
from inkmill.nets.detection import Detections
from inkmill.nets.weights import read_tensors
from inkmill.vision.arrays import Array, Boxes
from inkmill.vision.boxes import areas, centres, intersections, sizes

SHAPE_FEATURES = len(KINDS) + 29 + 2 * LOOK_FEATURES
FEATURES = SHAPE_FEATURES + 4 * LOOK_FEATURES + 4
_MIN_PROMISE, MIN_GAIN = -1.2, 0.45
_MIN_CHARACTERS = 16
"""Fewer do not tell the usual size."""


def estimate(weights: Mapping[str, Any], network: str, features: Any) -> Any:
    """On NumPy's arrays in use, and on torch's in training.

    The network `promise` gives the logit that a recut mends an error, and `gain` how many errors it mends.
    """
    for layer in range(3):
        features = (features.clip(0) if layer else features) @ weights[f"{network}{layer}_weight"]
        features = features + weights[f"{network}{layer}_bias"]
    return features[:, 0]


def are_worth_reading(weights: Mapping[str, Array], shapes: Array) -> Array:
    """A part of 三 reads as a clear 一 or 二, so a glance cannot vouch for those."""
    glances = shapes[:, -2 * LOOK_FEATURES :].reshape(-1, 2, LOOK_FEATURES)
    may_lack_stroke = (shapes[:, EXTEND] > 0) & glances[..., IS_LEVEL].any(1)
    return np.logical_or(estimate(weights, "promise", shapes) > _MIN_PROMISE, may_lack_stroke)


class Segmenter:
    def __init__(self, path: Path, reader: GlyphReader) -> None:
        self.weights, self.reader = read_tensors(path), reader

    def __call__(self, views: Sequence[ScanView]) -> list[ScanView]:
        """A page has only a few boxes to read, so several pages share the batches."""
        trials = trials_of(views, self.reader)
        chosen = {page: np.flatnonzero(are_worth_reading(self.weights, each.shapes)) for page, each in trials.items()}
        chosen = {page: some for page, some in chosen.items() if len(some)}
        requests = [trials[page].request(some) for page, some in chosen.items()]
        looks, mended = look_together(requests, self.reader, self.reader.read), list(views)
        for (page, some), seen in zip(chosen.items(), looks, strict=True):
            gains = estimate(self.weights, "gain", trials[page].features(some, seen))
            mended[page] = _with_best(views[page], trials[page].recuts.take(some), gains)
        return mended


def _with_best(view: ScanView, recuts: Recuts, gains: Array) -> ScanView:
    is_kept, added = np.ones(len(view.found), bool), []
    for best in np.argsort(-gains)[: (gains > MIN_GAIN).sum()]:
        removed, boxes = recuts.removed[best], recuts.added[best]
        removed, boxes = removed[removed != NO_BOX], boxes[areas(boxes) > 0]
        if is_kept[removed].all():
            is_kept[removed] = False
            added.append(_in_place_of(view.found.take(removed), boxes))
    return replace(view, found=Detections.joined([view.found.take(is_kept), *added])) if added else view


def trials_of(views: Sequence[ScanView], reader: GlyphReader) -> dict[int, "Trials"]:
    """For each page that has any, by its place in `views`."""
    glances, doubts = dict[int, Looks](), dict[int, Doubts]()
    for page, view in enumerate(views):
        if len(view.sure) >= _MIN_CHARACTERS:
            glances[page] = Looks(view)
            doubts[page] = doubts_about(view.found, np.percentile(sizes(view.sure.boxes), 70, axis=0))
    suspects = [glances[page].request(each.suspects) for page, each in doubts.items()]
    recuts = {
        page: propose_recuts(views[page].found, doubts[page], seen[:, HAN_PROBABILITY] * (1 - seen[:, IS_LEVEL]))
        for page, seen in zip(doubts, look_together(suspects, reader, reader.glance), strict=True)
    }
    recuts = {page: each for page, each in recuts.items() if len(each.kinds)}
    removed = [glances[page].request(each.removed) for page, each in recuts.items()]
    return {
        page: Trials(views[page], recuts[page], doubts[page].usual, seen)
        for page, seen in zip(recuts, look_together(removed, reader, reader.glance), strict=True)
    }


class Trials:
    """The recuts of a page, with their features."""

    def __init__(self, view: ScanView, recuts: Recuts, usual: Array, glances: Array) -> None:
        self.recuts, self._looks = recuts, Looks(view)
        found, removed, is_removed = view.found, recuts.removed, recuts.removed != NO_BOX
        self._boxes = boxes = np.hstack([found.boxes[removed] * is_removed[..., None], recuts.added])
        self._owners, exists = removed[:, [0, 1, 0, 0]], areas(boxes) > 0
        self.shapes = _features(
            np.eye(len(KINDS))[recuts.kinds],
            exists,
            3 * np.log(sizes(boxes).clip(1) / usual) * exists[..., None],
            4 * (found.scores[removed] - 0.5) * is_removed,
            found.class_shares[removed, NOTE] * is_removed,
            view.attributes(found.take(removed[:, 0]))[:, [HORIZONTAL, WRITING]],
            (boxes[:, 1] - boxes[:, 0, [0, 3, 2, 3]]) / np.tile(usual, 2) * is_removed[:, 1:],
            _surroundings(view, recuts, usual),
            glances[..., :-1],
        )

    def request(self, chosen: Array) -> Request:
        """For a look at the two removed and two added boxes of those recuts."""
        return Request(self._looks, self._owners[chosen], self._boxes[chosen])

    def features(self, chosen: Array, seen: Array) -> Array:
        """All the features of those recuts. `seen` answers their request."""
        classes = seen[..., -1]
        is_same = (classes[:, :2, None] == classes[:, None, 2:]) & (classes[:, :2, None] > 0)
        return _features(self.shapes[chosen], seen[..., :-1], is_same)


def _features(*parts: Array) -> Array:
    return np.hstack([part.reshape(len(part), -1) for part in parts]).clip(-4, 4).astype(np.float32)


def _surroundings(view: ScanView, recuts: Recuts, usual: Array) -> Array:
    """How a recut lies among the boxes that it leaves alone, and how even the page is."""
    is_fair = np.flatnonzero(view.found.scores > 0.4)
    others, hulls = view.found.boxes[is_fair], recuts.added[:, 0].copy()
    hulls[:, 3] = recuts.added[..., 3].max(1)
    is_other = (is_fair != recuts.removed[:, :1]) & (is_fair != recuts.removed[:, 1:])
    offsets = (centres(others) - centres(hulls)[:, None]) / usual
    in_column = is_other & (np.abs(offsets[..., 0]) < 0.45)
    above, below = (hulls[:, 1:2] - others[:, 3]) / usual[1], (others[:, 1] - hulls[:, 3:]) / usual[1]
    heights = np.log(sizes(view.sure.boxes)[:, 1] / usual[1])
    return np.column_stack(
        [
            *(
                3 * values.min(1, initial=limit, where=in_column & (side * offsets[..., 1] > 0)) - limit
                for side, gaps in ((-1, above), (1, below))
                for values, limit in ((gaps, 0.7), (np.abs(offsets[..., 1]) / 2, 1.1))
            ),
            4 * (intersections(hulls, others) * is_other).sum(1) / areas(hulls),
            np.tile([5 * heights.std(), 4 * np.log(usual[1] / usual[0])], (len(hulls), 1)),
        ]
    )


def _in_place_of(removed: Detections, boxes: Boxes) -> Detections:
    """They take after the surer of the removed boxes."""
    return replace(removed.take(np.full(len(boxes), removed.scores.argmax())), boxes=boxes)
