"""Where the detector may have cut a line wrongly, read it both ways, and let a small network choose."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from inkmill.books.crops import standardise
from inkmill.books.detection import ScanView
from inkmill.books.recognition import GlyphReader
from inkmill.books.recuts import KINDS, NO_BOX, Recuts, propose_recuts
from inkmill.books.roles import HORIZONTAL, NOTE, WRITING
from inkmill.nets.detection import Detections
from inkmill.nets.weights import read_tensors
from inkmill.vision.arrays import Array, Boxes
from inkmill.vision.boxes import areas, centres, intersections, sizes

_BOX_FEATURES = 14
FEATURES = 4 * _BOX_FEATURES + len(KINDS) + 21
_MIN_CHARACTERS = 5
_MIN_GAIN = 0.2
_LEVEL_STROKES = "一二三"


class Trials(NamedTuple):
    recuts: Recuts
    features: Array
    classes: Array
    """n x 4: how the removed and the added boxes read."""


def expected_gains(weights: Mapping[str, Any], features: Any) -> Any:
    """How many errors each recut would mend. On NumPy's arrays in use, and on torch's in training."""
    for layer in ("first", "second"):
        features = (features @ weights[f"{layer}_weight"] + weights[f"{layer}_bias"]).clip(0)
    return (features @ weights["gain_weight"] + weights["gain_bias"])[:, 0]


class Segmenter:
    def __init__(self, path: Path, reader: GlyphReader) -> None:
        self.weights, self.reader = read_tensors(path), reader

    def __call__(self, view: ScanView) -> ScanView:
        if (trials := try_recuts(view, self.reader)) is None:
            return view
        gains, is_kept, added = expected_gains(self.weights, trials.features), np.ones(len(view.found), bool), []
        for best in np.argsort(-gains)[: (gains > _MIN_GAIN).sum()]:
            removed, boxes = trials.recuts.removed[best], trials.recuts.added[best]
            removed, boxes = removed[removed != NO_BOX], boxes[areas(boxes) > 0]
            if is_kept[removed].all():
                is_kept[removed] = False
                added.append(_in_place_of(view.found.take(removed), boxes))
        return replace(view, found=Detections.joined([view.found.take(is_kept), *added])) if added else view


def try_recuts(view: ScanView, reader: GlyphReader) -> Trials | None:
    if len(view.sure) < _MIN_CHARACTERS:
        return None
    found, usual = view.found, np.percentile(sizes(view.sure.boxes), 70, axis=0)
    looks = _Looks(view, reader, usual)
    recuts = propose_recuts(found, usual, lambda chosen: looks.at(chosen, found.boxes[chosen])[:, 1])
    if not len(recuts.kinds):
        return None
    is_removed = recuts.removed != NO_BOX
    boxes = np.hstack([found.boxes[recuts.removed] * is_removed[..., None], recuts.added])
    exists, owners = areas(boxes) > 0, np.hstack([recuts.removed, recuts.removed[:, [0, 0]]])
    seen = np.zeros((*exists.shape, _BOX_FEATURES + 1))
    seen[exists] = looks.at(owners[exists], boxes[exists])
    classes = seen[..., -1].astype(int)
    features = [
        seen[..., :-1].reshape(len(seen), -1),
        np.eye(len(KINDS))[recuts.kinds],
        ((classes[:, :2, None] == classes[:, None, 2:]) & is_removed[..., None]).reshape(-1, 4),
        4 * (found.scores[recuts.removed] - 0.5) * is_removed,
        found.class_shares[recuts.removed, NOTE] * is_removed,
        view.attributes(found.take(recuts.removed[:, 0]))[:, [HORIZONTAL, WRITING]],
        (boxes[:, 1] - boxes[:, 0, [0, 3, 2, 3]]) / np.tile(usual, 2) * is_removed[:, 1:],
        _surroundings(view, recuts, usual),
    ]
    return Trials(recuts, np.column_stack(features).clip(-4, 4).astype(np.float32), classes)


class _Looks:
    """The features of boxes, and last their class. Each box is read once."""

    def __init__(self, view: ScanView, reader: GlyphReader, usual: Array) -> None:
        self.view, self.reader, self.usual = view, reader, usual
        self.known: dict[bytes, Array] = {}

    def at(self, owners: Array, boxes: Boxes) -> Array:
        keys = [box.tobytes() for box in boxes.astype(np.float32)]
        if new := {key: place for place, key in enumerate(keys) if key not in self.known}:
            places = np.array(list(new.values()))
            rows = self._read(replace(self.view.found.take(owners[places]), boxes=boxes[places]))
            self.known.update(zip(new, rows, strict=True))
        return np.reshape([self.known[key] for key in keys], (-1, _BOX_FEATURES + 1))

    def _read(self, found: Detections) -> Array:
        crops = self.view.crops(found)
        readings, tones = self.reader.read(crops), standardise(crops)[:, 0]
        classes = readings.classes[:, 0]
        probabilities = readings.probabilities[:, 0] * self.reader.is_han[classes]
        # Ink at the edge of a crop is a stroke that the box has cut, or a neighbour's.
        edges = [side.mean((1, 2)) for side in (tones[:, :2], tones[:, -2:], tones[..., :2], tones[..., -2:])]
        return np.column_stack(
            [
                np.ones(len(found)),
                probabilities,
                np.log((probabilities + 0.002) / (1.002 - probabilities)) / 3,
                readings.probabilities[:, :3].sum(1),
                readings.no_character,
                # The alphabet is in order of frequency.
                np.log1p(classes) / 3 - 2,
                np.isin(classes, self.reader.classes_of(_LEVEL_STROKES)),
                np.log(crops.std((1, 2)) + 1) - 3.5,
                3 * np.log(sizes(found.boxes).clip(1) / self.usual),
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
