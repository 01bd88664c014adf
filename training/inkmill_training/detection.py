"""Targets, loss and scoring for the shared detector."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import cv2
import numpy as np
from torch import Tensor
from torch.nn import functional

from inkmill.nets.detection import detector_input
from inkmill.vision.arrays import Array, Boxes, Pixels
from inkmill.vision.boxes import areas, around, centres, overlaps, sizes

UNKNOWN_CLASS = -1
# A level answers for boxes of this many cells across; the finest and coarsest also take all beyond.
_LEVEL_CELLS = (2.0, 12.0)
_PEAK_SPREAD = 0.17


@dataclass(frozen=True)
class AnnotatedImage:
    """An image with boxes. Nothing is learned inside `ignored`, except at the boxes themselves."""

    image: Pixels
    boxes: Boxes
    classes: Array
    ignored: Boxes = field(default_factory=lambda: np.zeros((0, 4)))

    def window(self, centre: Array, shape: tuple[int, int], scale: Array, degrees: float = 0, slant: float = 0) -> Self:
        """A view of `shape` about `centre`, scaled in x and y, turned and sheared. Boxes outside the view stay."""
        image, shrink = self.image, 1
        while scale.max() * shrink < 0.6:
            image, shrink = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), shrink * 2
        linear = cv2.getRotationMatrix2D((0, 0), degrees, 1)[:, :2] @ np.array([[1, 0], [slant, 1]]) * scale
        shift = np.array(shape[::-1]) / 2 - linear @ centre
        transform = np.column_stack([linear * shrink, shift + (linear * shrink).sum(1) / 2 - 0.5])
        view = cv2.warpAffine(image, transform, shape[::-1], borderMode=cv2.BORDER_REPLICATE)

        def move(boxes: Boxes) -> Boxes:
            return around(centres(boxes) @ linear.T + shift, sizes(boxes) * scale)

        return replace(self, image=view, boxes=move(self.boxes), ignored=move(self.ignored))


def detection_batch(samples: Sequence[AnnotatedImage], strides: Sequence[int]) -> list[Array]:
    """The images, then a target map for each stride."""
    images = np.concatenate([detector_input(sample.image) for sample in samples])
    return [images, *(np.stack([_targets(sample, stride, strides) for sample in samples]) for stride in strides)]


def _targets(sample: AnnotatedImage, stride: int, strides: Sequence[int]) -> Array:
    """For each cell: peak height, box (4), class, and whether the cell is judged."""
    shape = (sample.image.shape[0] // stride, sample.image.shape[1] // stride)
    target = np.zeros((*shape, 7), np.float32)
    target[..., 6] = 1
    for x0, y0, x1, y1 in (sample.ignored / stride + [0, 0, 1, 1]).clip(0).astype(int):
        target[y0:y1, x0:x1, 6] = 0
    boxes = sample.boxes / stride
    across = np.sqrt(areas(boxes))
    wanted = (across >= _LEVEL_CELLS[0]) | (stride == min(strides))
    wanted &= (across <= _LEVEL_CELLS[1]) | (stride == max(strides))
    wanted &= (boxes[:, 2:] > 0).all(1) & (boxes[:, :2] < shape[::-1]).all(1)
    order = np.flatnonzero(wanted)[np.argsort(-across[wanted])]
    middles, extents = centres(boxes), sizes(boxes).clip(0.25)
    owner = np.full(shape, -1)
    cells = around(middles, np.maximum(0.85 * extents, 1.01))[order].round().clip(0).astype(int)
    for index, (x0, y0, x1, y1) in zip(order.tolist(), cells.tolist(), strict=True):
        owner[y0:y1, x0:x1] = index
    rows, columns = np.nonzero(owner >= 0)
    owners = owner[rows, columns]
    offsets = middles[owners] - np.column_stack([columns, rows]) - 0.5
    peaks = np.exp(-((offsets / np.maximum(extents[owners], 3.5)) ** 2).sum(1) / (2 * _PEAK_SPREAD**2))
    highest = np.full(len(boxes), 0.5)
    np.maximum.at(highest, owners, peaks)
    target[rows, columns, :6] = np.column_stack(
        [peaks / highest[owners], offsets / extents[owners], np.log(extents[owners]), sample.classes[owners]]
    )
    target[rows, columns, 6] = 1
    return target


def detection_loss(predictions: Sequence[Tensor], targets: Sequence[Tensor]) -> Tensor:
    """Quality focal loss on the peaks; box and class losses weighted by peak height."""
    total, mass = predictions[0].new_zeros(()).float(), predictions[0].new_ones(()).float()
    for level, target in zip(predictions, targets, strict=True):
        predicted = level.permute(0, 2, 3, 1).float()
        logits, peaks = predicted[..., 0], target[..., 0]
        entropy = functional.binary_cross_entropy_with_logits(logits, peaks, reduction="none")
        total = total + 4 * (entropy * (logits.sigmoid() - peaks).square() * target[..., 6]).sum()
        near = peaks > 0.15
        found, true, weights = predicted[near], target[near], peaks[near]
        box_error = (found[:, 1:5] - true[:, 1:5]).abs() * found.new_tensor([2, 2, 1, 1])
        class_error = functional.cross_entropy(
            found[:, 5:], true[:, 5].long(), ignore_index=UNKNOWN_CLASS, reduction="none"
        )
        total = total + (weights * (box_error.sum(1) + 0.5 * class_error)).sum()
        mass = mass + weights.sum()
    return total / mass


def match_count(found: Boxes, true: Boxes, min_overlap: float = 0.5) -> int:
    """One-to-one matches, taking `found` in the order given."""
    if not len(true):
        return 0
    hits, table = 0, overlaps(found, true)
    for row in table:
        if row.max() >= min_overlap:
            table[:, row.argmax()] = 0
            hits += 1
    return hits
