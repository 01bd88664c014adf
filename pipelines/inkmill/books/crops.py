"""Cutting characters out of a page, the same way for reading and for training."""

import cv2
import numpy as np

from inkmill.vision.arrays import Array, Boxes, Pixels
from inkmill.vision.boxes import centres, sizes

CROP_SIZE = 40
MIN_GROUND_SHARE = 0.47
_MIN_OVERLAY_SHARE, _MIN_OVERLAY_CONTRAST = 0.06, 80
_MARGIN = 1.12
# A flat character such as 一 is stretched only a little, or it would fill the crop with ink.
_MIN_ASPECT = 0.75


def cut_glyphs(image: Pixels, boxes: Boxes, skew: float = 0) -> Pixels:
    """One square, upright crop for each box of a grey page whose text leans clockwise by `skew` degrees."""
    extents = np.maximum(sizes(boxes), 2)
    windows = _MARGIN * np.maximum(extents, _MIN_ASPECT * extents.max(1, keepdims=True))
    # Interpolation alone would skip thin strokes of a large character, so those come from a halved page.
    halvings = np.log2(np.maximum(windows.max(1) / (0.9 * CROP_SIZE), 1)).astype(int)
    levels = [image]
    for _ in range(halvings.max(initial=0)):
        levels.append(cv2.resize(levels[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    shrink = 2.0 ** halvings[:, None]
    linear = cv2.getRotationMatrix2D((0, 0), -skew, 1)[:, :2] * (windows / CROP_SIZE / shrink)[:, None]
    origins = centres(boxes) / shrink - 0.5 - linear.sum(2) * (CROP_SIZE - 1) / 2
    transforms = np.dstack([linear, origins])
    crops = np.empty((len(boxes), CROP_SIZE, CROP_SIZE), np.uint8)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    for crop, level, transform in zip(crops, halvings, transforms, strict=True):
        cv2.warpAffine(levels[level], transform, (CROP_SIZE, CROP_SIZE), crop, flags, cv2.BORDER_REPLICATE)
    return crops


def ground_shares(crops: Pixels) -> Array:
    """The lighter share of each crop. Strokes cover less than their ground, so a small one means white on black."""
    area = crops.shape[1] * crops.shape[2]
    flat = crops.reshape(len(crops), area)
    # In integers, since comparing with a fractional mean would convert every pixel.
    means = (flat.sum(1, np.uint32, keepdims=True) // area).astype(np.uint8)
    shares: Array = (flat > means).view(np.uint8).sum(1, np.uint32) / area
    return shares


def standardise(crops: Pixels) -> Array:
    """Network input: each crop at zero mean and about unit contrast, whatever its paper and ink."""
    flat = crops.reshape(len(crops), -1).astype(np.float32)
    flat -= flat.mean(1, keepdims=True)
    flat /= np.sqrt(np.einsum("ij,ij->i", flat, flat) / flat.shape[1])[:, None] + 4
    return flat.reshape(len(crops), 1, *crops.shape[1:])


def cut_single(image: Pixels) -> Pixels:
    """The crop for an image that is one character, with whatever paper is around it."""
    level, ink = cv2.threshold(image, 0, 255, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)
    x, y, width, height = cv2.boundingRect(ink)
    border = max(image.shape)
    paper = float(np.median(image[image > level])) if (image > level).any() else 255.0
    padded = cv2.copyMakeBorder(image, border, border, border, border, cv2.BORDER_CONSTANT, value=(paper,))
    return cut_glyphs(padded, np.array([[x, y, x + width, y + height]], float) + border)


def without_overlays(crops: Pixels) -> tuple[Array, Pixels]:
    """The crops in which pale strokes, as of a watermark, seal or red circle, cross dark ones, and those cleaned."""
    if not len(crops):
        return np.zeros(0, int), crops
    tones = np.sort(crops[:, ::2, ::2].reshape(len(crops), -1), kind="stable").astype(np.float32)
    ink, paper = tones[:, tones.shape[1] // 40, None, None], tones[:, -tones.shape[1] // 5, None, None]
    is_dark = crops < (0.65 * ink + 0.35 * paper).astype(np.uint8)
    # The rim of a dark stroke is pale too.
    near_dark = cv2.dilate(is_dark.view(np.uint8).reshape(-1, CROP_SIZE), np.ones((3, 3), np.uint8)).reshape(
        crops.shape
    )
    is_pale = (crops < (0.3 * ink + 0.7 * paper).astype(np.uint8)) & (near_dark == 0)
    chosen = np.flatnonzero(
        (is_pale.mean((1, 2)) > _MIN_OVERLAY_SHARE) & ((paper - ink).ravel() > _MIN_OVERLAY_CONTRAST)
    )
    darkness = (paper[chosen] - crops[chosen]) / (paper - ink)[chosen]
    return chosen, (255 - 255 * ((darkness - 0.45) / 0.45).clip(0, 1)).astype(np.uint8)
