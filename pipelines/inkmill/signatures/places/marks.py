"""From the signature detector's map to signatures and seals."""

from dataclasses import replace

import numpy as np

from inkmill.nets.detection import Detections, decode_cells, decode_maps, suppress
from inkmill.nets.runtime import Network
from inkmill.signatures.crops import MARK_CLASSES, cut
from inkmill.vision.arrays import Array, Pixels
from inkmill.vision.boxes import intersections, overlaps, pad_box, sizes
from inkmill.vision.imaging import resized

MARK_STRIDE = 8
_MIN_SCORES = {"signature": 0.25, "seal": 0.45}
MIN_SEALED_SCORE = 0.2
"""Under a seal the extent of a signature is unsure, so no one box of it scores high."""
SEAL_SIDE = 140
"""In pixels of the closer look. Seals are of one size, whatever that of the sheet."""
_SEAL_ZOOMS, _SEAL_REACH = (1.2, 4), (300, 130)
# On a large sheet a seal is small, and is only suspected at first.
_MIN_SUSPECT_SCORE, _MAX_CLOSER_LOOKS, _MIN_SEAL_OVERLAP = 0.2, 8, 0.3
_MAX_SHARED, _MIN_VOTE_OVERLAP = 0.5, 0.5
_CHANNELS_OF_KIND = 6
_MIN_VOTER_LOGIT, _MAX_VOTERS = -2.5, 1500


def find_marks(network: Network, image: Pixels, small: Pixels, scale: float) -> tuple[Detections, Detections]:
    """The signatures and the seals. `small` is `image` at `scale`."""
    (level,) = network.maps(small)
    pens = decode_marks(level, "signature", _MIN_SCORES["signature"]).moved(1 / scale)
    suspects = decode_marks(level, "seal", _MIN_SUSPECT_SCORE).moved(1 / scale)
    scores, sealed = suspects.scores.copy(), []
    for index, box in enumerate(suspects.boxes[:_MAX_CLOSER_LOOKS]):
        closer, score = _closer_look(network, image, box, scale)
        scores[index] = max(scores[index], score)
        if scores[index] >= _MIN_SCORES["seal"]:
            pens = pens.take(intersections(pens.boxes, box[None])[:, 0] == 0)
            sealed.append(closer)
    seals = replace(suspects, scores=scores).take(scores >= _MIN_SCORES["seal"])
    return suppress(Detections.joined([pens, *sealed]), _MAX_SHARED), seals


def _closer_look(network: Network, image: Pixels, seal: Array, scale: float) -> tuple[Detections, float]:
    """The signatures under it, and its own score. At the page's `scale`, a pen's strokes are lost among a seal's."""
    area = pad_box(seal, *_SEAL_REACH).round().clip(0)
    scale *= float(np.clip(SEAL_SIDE / (scale * sizes(seal).mean()), *_SEAL_ZOOMS))
    (level,) = network.maps(resized(cut(image, area), scale))
    pens, seals = (
        decode_marks(level, kind, MIN_SEALED_SCORE).moved(1 / scale, area[:2].tolist()) for kind in MARK_CLASSES
    )
    is_same = overlaps(seals.boxes, seal[None])[:, 0] > _MIN_SEAL_OVERLAP
    return pens.take(intersections(pens.boxes, seal[None])[:, 0] > 0), float(seals.scores[is_same].max(initial=0))


def decode_marks(level: Array, kind: str, min_score: float) -> Detections:
    """The marks of one kind, best first. Each box is the mean of those of the cells that agree on it."""
    own = _map_of(level, MARK_CLASSES.index(kind))
    peaks = suppress(decode_maps([own], [MARK_STRIDE], min_score), _MAX_SHARED)
    chosen = np.flatnonzero(own[0] > _MIN_VOTER_LOGIT)
    chosen = chosen[np.argsort(-own[0].flat[chosen])[:_MAX_VOTERS]]
    voters = Detections.joined([peaks, decode_cells(own, MARK_STRIDE, *np.unravel_index(chosen, own[0].shape))])
    votes = (overlaps(peaks.boxes, voters.boxes) > _MIN_VOTE_OVERLAP) * voters.scores**2
    return replace(peaks, boxes=votes @ voters.boxes / votes.sum(1, keepdims=True))


def _map_of(level: Array, kind: int) -> Array:
    if len(level) == _CHANNELS_OF_KIND * len(MARK_CLASSES):
        return level[_CHANNELS_OF_KIND * kind :][:_CHANNELS_OF_KIND]
    # In a model that a user trained with release 0.1.0, the kinds are classes of one map.
    odds = np.exp(level[5:] - level[5:].max(0))
    scores = (odds[kind] / odds.sum(0) / (1 + np.exp(-level[0].clip(-30, 30)))).clip(1e-6, 1 - 1e-6)
    return np.concatenate([np.log(scores / (1 - scores))[None], level[1:_CHANNELS_OF_KIND]])
