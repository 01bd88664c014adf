"""Evening out the light, and cutting pieces from a page through a 3 x 3 transform."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike

from inkmill.vision.arrays import Array, Pixels
from inkmill.vision.boxes import onto, shifting, sizes, transform_box

_KEEPS_HAIRLINES = 0.7
"""The least scale at which interpolation does. Averaging takes five times as long."""
_LIGHT_MAP_AREA = 20_000
# A fifth of the page across: wider than a solid logo, which must not pass for a shadow.
_LIGHT_KERNEL = np.ones((29, 29), np.uint8)


def resized(image: Pixels, scale: float, quick: bool = False) -> Pixels:
    """`quick` interpolates where that keeps hairlines, though it changes their weight."""
    size = np.maximum(np.round(np.multiply(image.shape[1::-1], scale)), 1).astype(int).tolist()
    while image.shape[1] >= 2 * size[0] and image.shape[0] >= 2 * size[1]:
        # Exact halving has a fast path in OpenCV.
        even = image[: image.shape[0] // 2 * 2, : image.shape[1] // 2 * 2]
        image = cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    averaged = not quick or size[0] < _KEEPS_HAIRLINES * image.shape[1]
    return cv2.resize(
        image, size, interpolation=cv2.INTER_CUBIC if scale > 1 else cv2.INTER_AREA if averaged else cv2.INTER_LINEAR
    )


def roughly_resized(image: Pixels, scale: float) -> Pixels:
    """For a detector, which does not miss a hairline: exact halving, then interpolation."""
    size = tuple(max(1, round(side * scale)) for side in image.shape[1::-1])
    while scale < 0.55 and min(image.shape[:2]) > 1:
        image, scale = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), 2 * scale
    return cv2.resize(image, size)


def stretched(image: Pixels, width: int, height: int, max_unaveraged: float = 1.0) -> Pixels:
    """At that size, whatever its shape. It is averaged first if a side shrinks by more than `max_unaveraged`."""
    rows, columns = image.shape[:2]
    # Area resampling only averages when neither side grows.
    if rows > max_unaveraged * height or columns > max_unaveraged * width:
        image = cv2.resize(image, (min(columns, width), min(rows, height)), interpolation=cv2.INTER_AREA)
    return cv2.resize(image, (width, height))


def longest_side_for(size: tuple[int, int], shortest_side: int) -> int:
    """The longest side at which an image of that shape has at least that shortest side."""
    return shortest_side * math.ceil(max(size) / min(size))


def components(mask: Pixels) -> tuple[Array, Array]:
    """The label of each pixel, and each label's left, top, width, height and area. Label 0 is the ground."""
    try:
        _, labels, stats, _ = cv2.connectedComponentsWithStats(mask, ltype=cv2.CV_16U)
    except cv2.error:
        # Short labels are more than twice as quick, but a halftone has too many dots for them.
        _, labels, stats, _ = cv2.connectedComponentsWithStats(mask)
    return labels, stats


def scale_to_area(image: Pixels, area: float) -> float:
    return float(np.sqrt(area / image.size))


def even_light(image: Pixels) -> Pixels:
    """The page with white paper everywhere, whatever shadows and tint it had."""
    small = resized(image, scale_to_area(image, _LIGHT_MAP_AREA))
    paper = cv2.morphologyEx(cv2.medianBlur(small, 3), cv2.MORPH_CLOSE, _LIGHT_KERNEL)
    paper = cv2.resize(np.maximum(paper, 40), image.shape[1::-1])
    return cv2.divide(image, paper, scale=255)


def cut(image: Pixels, transform: Array, box: Array, size: ArrayLike) -> Pixels:
    """What lies under `box`, which `transform` takes to `image`, as a picture of `size` (width, height)."""
    width, height = np.maximum(np.round(np.asarray(size)), 1).astype(int).tolist()
    reach = sizes(transform_box(box, transform)) / (width, height)
    # Warping has no area filter, so warp at a whole multiple of the size and average down.
    wide, high = np.clip(np.ceil(reach - 0.3), 1, 8).astype(int) * (width, height)
    centred = shifting(-0.5) @ transform @ onto(np.array([0.0, 0, wide, high]), box) @ shifting(0.5)
    flags = cv2.WARP_INVERSE_MAP | (cv2.INTER_CUBIC if reach.max() < 0.8 else cv2.INTER_LINEAR)
    if centred[2, :2].any():
        piece = cv2.warpPerspective(image, centred, (wide, high), flags=flags, borderValue=255)
    else:
        piece = cv2.warpAffine(image, centred[:2] / centred[2, 2], (wide, high), flags=flags, borderValue=255)
    return cv2.resize(piece, (width, height), interpolation=cv2.INTER_AREA)


@dataclass(frozen=True)
class View:
    """An image seen in another frame of coordinates. `transform` takes the frame to the image's pixels."""

    image: Pixels
    transform: Array

    def through(self, transform: Array) -> "View":
        """The same image in the frame that `transform` takes to this one."""
        return View(self.image, self.transform @ transform)

    def cut(self, box: Array, scale: ArrayLike) -> Pixels:
        return cut(self.image, self.transform, box, sizes(box) * scale)


def fine_detail(picture: Pixels, blur: float) -> Array:
    """Strokes without the tone behind them, which differs from one copy to the next."""
    tones = picture.astype(np.float32)
    return cv2.GaussianBlur(tones, (0, 0), blur) - cv2.blur(tones, (9, 9))


def correlations(area: Array, template: Array) -> Array:
    """Normalised correlation at each shift, and about zero on bare paper, where the plain measure is noise."""
    energy = float(np.square(template).sum())
    rows, columns = np.subtract(area.shape, template.shape) + 1
    local = cv2.sqrBoxFilter(area, cv2.CV_32F, template.shape[::-1], anchor=(0, 0), normalize=False)[:rows, :columns]
    return cv2.matchTemplate(area, template, cv2.TM_CCORR) / np.sqrt(energy * (local + 0.002 * energy) + 1)


def channel_maximum(rgb: Pixels) -> Pixels:
    """Many times as fast as NumPy's maximum over the last axis."""
    red, green, blue = cv2.split(rgb)
    return cv2.max(cv2.max(red, green), blue)
