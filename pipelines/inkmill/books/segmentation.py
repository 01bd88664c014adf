"""Where the detector may have cut a line wrongly, read it both ways, and let a small network choose.

Reading takes time, so another first picks the recuts worth it, by their shapes and a glance at the present boxes.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from inkmill.books.crops import standardise
from inkmill.books.detection import ScanView
from inkmill.books.recognition import GlyphReader, Readings
from inkmill.books.recuts import EXTEND, KINDS, NO_BOX, Recuts, propose_recuts
from inkmill.books.roles import HORIZONTAL, NOTE, WRITING
from inkmill.nets.detection import Detections
from inkmill.nets.weights import read_tensors
from inkmill.vision.arrays import Array, Boxes, Pixels
from inkmill.vision.boxes import areas, centres, intersections, sizes

_LOOK_FEATURES, _IS_LEVEL = 11, 5
SHAPE_FEATURES = len(KINDS) + 29 + 2 * _LOOK_FEATURES
FEATURES = SHAPE_FEATURES + 4 * _LOOK_FEATURES + 4
_MIN_PROMISE, MIN_GAIN = -1.2, 0.45
_MIN_CHARACTERS = 16
"""Fewer do not tell the usual size."""
_LEVEL_STROKES = "一二三"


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
    glances = shapes[:, -2 * _LOOK_FEATURES :].reshape(-1, 2, _LOOK_FEATURES)
    may_lack_stroke = (shapes[:, EXTEND] > 0) & glances[..., _IS_LEVEL].any(1)
    return np.logical_or(estimate(weights, "promise", shapes) > _MIN_PROMISE, may_lack_stroke)


class Segmenter:
    def __init__(self, path: Path, reader: GlyphReader) -> None:
        self.weights, self.reader = read_tensors(path), reader

    def __call__(self, view: ScanView) -> ScanView:
        if (trials := Trials.of(view, self.reader)) is None:
            return view
        chosen = np.flatnonzero(are_worth_reading(self.weights, trials.shapes))
        if not len(chosen):
            return view
        recuts, gains = trials.recuts.take(chosen), estimate(self.weights, "gain", trials.read(chosen)[0])
        is_kept, added = np.ones(len(view.found), bool), []
        for best in np.argsort(-gains)[: (gains > MIN_GAIN).sum()]:
            removed, boxes = recuts.removed[best], recuts.added[best]
            removed, boxes = removed[removed != NO_BOX], boxes[areas(boxes) > 0]
            if is_kept[removed].all():
                is_kept[removed] = False
                added.append(_in_place_of(view.found.take(removed), boxes))
        return replace(view, found=Detections.joined([view.found.take(is_kept), *added])) if added else view


class Trials:
    """The recuts of a page, with their features."""

    @staticmethod
    def of(view: ScanView, reader: GlyphReader) -> "Trials | None":
        if len(view.sure) < _MIN_CHARACTERS:
            return None
        usual, glances = np.percentile(sizes(view.sure.boxes), 70, axis=0), _Looks(view, reader, reader.glance)

        def legibility(chosen: Array) -> Array:
            seen = glances.at(chosen, view.found.boxes[chosen])
            return seen[:, 0] * (1 - seen[:, _IS_LEVEL])

        recuts = propose_recuts(view.found, usual, legibility)
        return Trials(view, reader, recuts, usual, glances) if len(recuts.kinds) else None

    def __init__(self, view: ScanView, reader: GlyphReader, recuts: Recuts, usual: Array, glances: "_Looks") -> None:
        self.recuts, self._looks = recuts, _Looks(view, reader, reader.read)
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
            glances.at(removed, boxes[:, :2])[..., :-1],
        )

    def read(self, chosen: Array) -> tuple[Array, Array]:
        """All the features of those recuts, and the classes of their two removed and two added boxes."""
        seen = self._looks.at(self._owners[chosen], self._boxes[chosen])
        classes = seen[..., -1].astype(int)
        is_same = (classes[:, :2, None] == classes[:, None, 2:]) & (classes[:, :2, None] > 0)
        return _features(self.shapes[chosen], seen[..., :-1], is_same), classes


def _features(*parts: Array) -> Array:
    return np.hstack([part.reshape(len(part), -1) for part in parts]).clip(-4, 4).astype(np.float32)


class _Looks:
    """How boxes read, and last their class. Each is read once, and an empty one gives zeros."""

    def __init__(self, view: ScanView, reader: GlyphReader, read: Callable[[Pixels], Readings]) -> None:
        self.view, self.reader, self.read = view, reader, read
        self.known = {(0.0,) * 4: np.zeros(_LOOK_FEATURES + 1)}

    def at(self, owners: Array, boxes: Boxes) -> Array:
        """`owners` are the detections that the boxes take after."""
        boxes = boxes.reshape(-1, 4)
        keys = list(map(tuple, boxes.tolist()))
        if new := {key: place for place, key in enumerate(keys) if key not in self.known}:
            places = np.array(list(new.values()))
            rows = self._read(replace(self.view.found.take(owners.flat[places]), boxes=boxes[places]))
            self.known.update(zip(new, rows, strict=True))
        return np.reshape([self.known[key] for key in keys], (*owners.shape, _LOOK_FEATURES + 1))

    def _read(self, found: Detections) -> Array:
        crops = self.view.crops(found)
        readings, tones = self.read(crops), standardise(crops)[:, 0]
        classes = readings.classes[:, 0]
        probabilities = readings.probabilities[:, 0] * self.reader.is_han[classes]
        # Ink at the edge of a crop is a stroke that the box has cut, or a neighbour's.
        edges = [side.mean((1, 2)) for side in (tones[:, :2], tones[:, -2:], tones[..., :2], tones[..., -2:])]
        return np.column_stack(
            [
                probabilities,
                np.log((probabilities + 0.002) / (1.002 - probabilities)) / 3,
                readings.probabilities[:, :3].sum(1),
                readings.no_character,
                # The alphabet is in order of frequency.
                np.log1p(classes) / 3 - 2,
                np.isin(classes, self.reader.classes_of(_LEVEL_STROKES)),
                np.log(crops.std((1, 2)) + 1) - 3.5,
                *edges,
                classes,
            ]
        )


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
