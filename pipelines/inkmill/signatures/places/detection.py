"""From a page and its words to the place detector's input, and from its map to places."""

from collections.abc import Sequence

import cv2
import numpy as np

from inkmill.nets.detection import Detections, decode_cells, suppress
from inkmill.signatures.places.cues import Cues, with_cues
from inkmill.vision.arrays import Array, Boxes, Pixels
from inkmill.vision.boxes import around, centres, hull, overlaps, sizes

CONTENTS = ("empty", "handwriting", "e_signature", "digital_signature", "typed", "seal", "writing", "frame")
"""What a place may hold. `writing` is a date, a title or a stroke; `frame` is an e-signature's, with nothing in it."""
SIGNING = CONTENTS[1:4]
STRIDE = 8
_SIDE_MULTIPLE = 32
_MIN_INSIDE_LOGIT, _NO_PLACE_LOGIT = -2.5, -8
_MAX_VOTERS = 1500
_MIN_VOTE_OVERLAP, _MAX_SHARED = 0.5, 0.35


def place_input(small: Pixels, scale: float, cues: Cues, read: Boxes) -> Pixels:
    """`small` is the page at `scale`. The words of the page are known within `read`."""
    padded = np.pad(small, [(0, -side % _SIDE_MULTIPLE) for side in small.shape], constant_values=255)
    return with_cues(padded, cues._replace(boxes=cues.boxes * scale), read * scale)


def rows_about(boxes: Boxes, height: int) -> tuple[int, int]:
    """The rows of the input that hold them, or all if there are none."""
    if not len(boxes):
        return 0, height
    top, bottom = np.round(hull(boxes)[1::2] / _SIDE_MULTIPLE).astype(int) * _SIDE_MULTIPLE
    top = min(max(top, 0), height - _SIDE_MULTIPLE)
    return top, min(max(bottom, top + _SIDE_MULTIPLE), height)


def padded_map(level: Array, above: int, below: int) -> Array:
    """With no place in so many more rows of the input."""
    return np.pad(level, [(0, 0), (above // STRIDE, below // STRIDE), (0, 0)], constant_values=_NO_PLACE_LOGIT)


def averaged_maps(levels: Sequence[Array], zooms: Sequence[float]) -> Array:
    """The boxes of the first map, with the mean opinion of all on where a place is and what it holds."""
    first = levels[0]
    opinions = [
        cv2.warpAffine(
            np.ascontiguousarray(level[5:].transpose(1, 2, 0)),
            np.array([[zoom, 0, (zoom - 1) / 2], [0, zoom, (zoom - 1) / 2]]),
            first.shape[:0:-1],
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        for level, zoom in zip(levels, zooms, strict=True)
    ]
    return np.concatenate([first[:5], np.mean(opinions, 0).transpose(2, 0, 1)])


def decode_places(level: Array, min_score: float) -> Detections:
    """The places in one map, best first. A score is the mean probability that the middle of the box is in a place."""
    inside = 1 / (1 + np.exp(-level[-1].clip(-30, 30)))
    chosen = np.flatnonzero(level[-1] > _MIN_INSIDE_LOGIT)
    chosen = chosen[np.argsort(-level[0].flat[chosen])[:_MAX_VOTERS]]
    cells = decode_cells(level[:-1], STRIDE, *np.unravel_index(chosen, inside.shape))
    # One cell knows the ends of a long rule poorly, so the cells that agree on a box are averaged.
    is_peak = level[0] >= cv2.dilate(level[0], np.ones((3, 3)))
    leaders = suppress(cells.take(is_peak.flat[chosen]), _MAX_SHARED)
    votes = (overlaps(leaders.boxes, cells.boxes) > _MIN_VOTE_OVERLAP) * cells.scores**2
    votes /= votes.sum(1, keepdims=True).clip(1e-12)
    boxes = votes @ cells.boxes
    middles = around(centres(boxes) / STRIDE, np.maximum(0.5 * sizes(boxes) / STRIDE, 1.01)).round().clip(0).astype(int)
    scores = np.array([_mean(inside[y0:y1, x0:x1]) for x0, y0, x1, y1 in middles.tolist()])
    places = Detections(boxes, scores, votes @ cells.class_shares)
    return suppress(places.take(scores >= min_score), _MAX_SHARED)


def _mean(values: Array) -> float:
    return float(values.mean()) if values.size else 0.0
