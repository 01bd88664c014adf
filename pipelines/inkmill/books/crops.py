"""Cutting characters out of a page, the same way for reading and for training."""

import cv2
import numpy as np

from inkmill.arrays import Array, Boxes, Pixels
from inkmill.boxes import around, centres, sizes

CROP_SIZE = 40
_MARGIN = 1.12
# A flat character such as 一 is stretched only a little, or it would fill the crop with ink.
_LEAST_ASPECT = 0.75


def cut_glyphs(image: Pixels, boxes: Boxes, size: int = CROP_SIZE) -> Pixels:
    """One square crop for each box of a grey page."""
    extents = np.maximum(sizes(boxes), 2)
    windows = _MARGIN * np.maximum(extents, _LEAST_ASPECT * extents.max(1, keepdims=True))
    # Interpolation alone would skip thin strokes of a large character, so those come from a halved page.
    halvings = np.log2(np.maximum(windows.max(1) / (0.9 * size), 1)).astype(int)
    levels = [image]
    for _ in range(halvings.max(initial=0)):
        levels.append(cv2.resize(levels[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    shrink = 2.0 ** halvings[:, None]
    steps = windows / size / shrink
    transforms = np.zeros((len(boxes), 2, 3))
    transforms[:, 0, 0], transforms[:, 1, 1] = steps.T
    transforms[:, :, 2] = around(centres(boxes), windows)[:, :2] / shrink + steps / 2 - 0.5
    crops = np.empty((len(boxes), size, size), np.uint8)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    for crop, level, transform in zip(crops, halvings, transforms, strict=True):
        cv2.warpAffine(levels[level], transform, (size, size), crop, flags, cv2.BORDER_REPLICATE)
    return crops


def standardise(crops: Pixels) -> Array:
    """Network input: each crop at zero mean and about unit contrast, whatever its paper and ink."""
    flat = crops.reshape(len(crops), -1).astype(np.float32)
    flat -= flat.mean(1, keepdims=True)
    flat /= np.sqrt(np.einsum("ij,ij->i", flat, flat) / flat.shape[1])[:, None] + 4
    return flat.reshape(len(crops), 1, *crops.shape[1:])
