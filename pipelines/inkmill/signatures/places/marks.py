"""From the signature detector's map to signatures and seals."""

import numpy as np

from inkmill.nets.detection import Detections, decode_maps, suppress
from inkmill.signatures.crops import MARK_CLASSES
from inkmill.vision.arrays import Array

MARK_STRIDE = 8
_MAX_SHARED = 0.5


def decode_marks(level: Array, kind: str, min_score: float) -> Detections:
    """The marks of one kind, best first. Each kind has its own peaks, since a seal may lie over a signature."""
    odds = np.exp(level[5:] - level[5:].max(0))
    scores = (odds[MARK_CLASSES.index(kind)] / odds.sum(0) / (1 + np.exp(-level[0].clip(-30, 30)))).clip(1e-6, 1 - 1e-6)
    of_kind = np.concatenate([np.log(scores / (1 - scores))[None], level[1:]])
    return suppress(decode_maps([of_kind], [MARK_STRIDE], min_score), _MAX_SHARED)
