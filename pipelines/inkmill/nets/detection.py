"""From an image to the detector's input, and from its maps to boxes."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from inkmill.vision.arrays import Array, Boxes, Pixels
from inkmill.vision.boxes import areas, around, intersections

_SIDE_MULTIPLE = 32
_SUPPRESSION_BLOCK = 256


@dataclass(frozen=True)
class Detections:
    boxes: Boxes
    scores: Array
    class_shares: Array
    """n x classes, each row summing to one."""

    def __len__(self) -> int:
        return len(self.boxes)

    def take(self, chosen: Array) -> "Detections":
        return Detections(self.boxes[chosen], self.scores[chosen], self.class_shares[chosen])

    def moved(self, scale: Array | float, origin: Sequence[float] = (0, 0)) -> "Detections":
        boxes = self.boxes.reshape(-1, 2, 2) * scale + origin
        return Detections(boxes.reshape(-1, 4), self.scores, self.class_shares)

    @staticmethod
    def joined(parts: Sequence["Detections"]) -> "Detections":
        return Detections(
            np.concatenate([part.boxes for part in parts]),
            np.concatenate([part.scores for part in parts]),
            np.concatenate([part.class_shares for part in parts]),
        )


def detector_input(image: Pixels) -> Array:
    """A batch of one, padded on the right and below to the detector's coarsest cell."""
    below, right = (-side % _SIDE_MULTIPLE for side in image.shape[:2])
    padded = cv2.copyMakeBorder(image, 0, below, 0, right, cv2.BORDER_REPLICATE)
    batch = np.array([cv2.split(padded)]).astype(np.float32)
    batch -= 128
    batch /= 64
    return batch


def decode_maps(maps: Sequence[Array], strides: Sequence[int], threshold: float) -> Detections:
    """The peaks above `threshold` in one image's prediction maps. They may still overlap."""
    levels = []
    for level, stride in zip(maps, strides, strict=True):
        logits = np.ascontiguousarray(level[0])
        peaks = (logits > np.log(threshold / (1 - threshold))) & (logits >= cv2.dilate(logits, np.ones((3, 3))))
        levels.append(decode_cells(level, stride, *np.nonzero(peaks)))
    return Detections.joined(levels)


def decode_cells(level: Array, stride: int, rows: Array, columns: Array) -> Detections:
    cells = level[:, rows, columns].T
    extents = np.exp(cells[:, 3:5].clip(max=8)) * stride
    middles = (np.column_stack([columns, rows]) + 0.5) * stride + cells[:, 1:3] * extents
    shares = np.exp(cells[:, 5:] - cells[:, 5:].max(1, keepdims=True))
    return Detections(around(middles, extents), 1 / (1 + np.exp(-cells[:, 0])), shares / shares.sum(1, keepdims=True))


def suppress(found: Detections, max_overlap: float) -> Detections:
    """Drop each box that shares more than `max_overlap` of the smaller one's area with a better box. Best first."""
    found = found.take(np.argsort(-found.scores, kind="stable"))
    boxes, area = found.boxes.astype(np.float32), areas(found.boxes)
    # Blocks of neighbours in x keep the work linear on a scroll with tens of thousands of characters.
    by_x = np.argsort(boxes[:, 0])
    clashes: list[tuple[int, int]] = []
    for start in range(0, len(boxes), _SUPPRESSION_BLOCK):
        block = by_x[start : start + _SUPPRESSION_BLOCK]
        near = np.flatnonzero((boxes[:, 2] > boxes[block, 0].min()) & (boxes[:, 0] < boxes[block, 2].max()))
        covered = intersections(boxes[block], boxes[near]) > max_overlap * np.minimum(area[block, None], area[near])
        better, worse = np.nonzero(covered & (block[:, None] < near))
        clashes += zip(block[better].tolist(), near[worse].tolist(), strict=True)
    kept = np.ones(len(boxes), bool)
    for winner, loser in sorted(clashes):
        kept[loser] &= not kept[winner]
    return found.take(kept)
