"""How trial boxes read, as features for the networks that choose a recut."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from inkmill.books.crops import standardise
from inkmill.books.detection import ScanView
from inkmill.books.recognition import GlyphReader, Readings
from inkmill.books.recuts import NO_BOX
from inkmill.vision.arrays import Array, Boxes, Pixels

LOOK_FEATURES = 11
HAN_PROBABILITY, IS_LEVEL = 0, 5
"""Places among the features."""
_LEVEL_STROKES = "一二三"


class Looks:
    """What is known of a page's boxes, so that each is read once. An empty one gives zeros."""

    def __init__(self, view: ScanView) -> None:
        self.view, self.known = view, {(0.0,) * 4: np.zeros(LOOK_FEATURES + 1)}

    def request(self, indices: Array) -> "Request":
        """For the detector's own boxes."""
        return Request(self, indices, self.view.found.boxes[indices] * (indices != NO_BOX)[..., None])


class Request(NamedTuple):
    looks: Looks
    owners: Array
    """The detections that the boxes take after."""
    boxes: Boxes


def look_together(requests: Sequence[Request], reader: GlyphReader, read: Callable[[Pixels], Readings]) -> list[Array]:
    """For each box of each request, its features and last its class."""
    keys = [list(map(tuple, request.boxes.reshape(-1, 4).tolist())) for request in requests]
    unread, crops = [], []
    for (looks, owners, boxes), own in zip(requests, keys, strict=True):
        if new := {key: place for place, key in enumerate(own) if key not in looks.known}:
            places = np.array(list(new.values()))
            found = replace(looks.view.found.take(owners.flat[places]), boxes=boxes.reshape(-1, 4)[places])
            crops.append(looks.view.crops(found))
            unread += [(looks, key) for key in new]
    if crops:
        joined = np.concatenate(crops)
        for (looks, key), row in zip(unread, _features(joined, read(joined), reader), strict=True):
            looks.known[key] = row
    return [
        np.reshape([looks.known[key] for key in own], (*owners.shape, LOOK_FEATURES + 1))
        for (looks, owners, _), own in zip(requests, keys, strict=True)
    ]


def _features(crops: Pixels, readings: Readings, reader: GlyphReader) -> Array:
    classes, tones = readings.classes[:, 0], standardise(crops)[:, 0]
    probabilities = readings.probabilities[:, 0] * reader.is_han[classes]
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
            np.isin(classes, reader.classes_of(_LEVEL_STROKES)),
            np.log(crops.std((1, 2)) + 1) - 3.5,
            *edges,
            classes,
        ]
    )
