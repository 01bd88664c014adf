"""What the networks are shown, in training and in use."""

from collections.abc import Sequence

import numpy as np

from inkmill.vision.arrays import Array, Pixels
from inkmill.vision.imaging import stretched

DETECTOR_SIDE = 704
"""The longer side of a page as the detector sees it."""
DETECTOR_AREA = DETECTOR_SIDE**2 * 8.5 / 11
MARK_CLASSES = ("signature", "seal")
CROP_SIDE = 128
# Fainter ink than this is not stretched to black, or paper grain and show-through would become strokes.
_MIN_CONTRAST = 70
_ZOOM_MARGIN, _DARKENING_GAMMA = 15, 2.2


def cut(image: Pixels, box: Sequence[float] | Array) -> Pixels:
    """The part of `box` that lies on the image, at least one pixel."""
    height, width = image.shape[:2]
    x0, y0 = min(max(round(box[0]), 0), width - 1), min(max(round(box[1]), 0), height - 1)
    return image[y0 : max(round(box[3]), y0 + 1), x0 : max(round(box[2]), x0 + 1)]


def squared(crop: Pixels) -> Pixels:
    """Stretch a grey crop of any shape to the classifier's square."""
    return stretched(crop, CROP_SIDE, CROP_SIDE)


def other_views(square: Pixels) -> list[Pixels]:
    """For test-time augmentation: from nearer, from further off, and with faint ink darkened."""
    nearer = square[_ZOOM_MARGIN:-_ZOOM_MARGIN, _ZOOM_MARGIN:-_ZOOM_MARGIN]
    further = np.pad(square, _ZOOM_MARGIN, constant_values=int(np.percentile(square, 70)))
    return [squared(nearer), squared(further), (255 * (square / 255) ** _DARKENING_GAMMA).astype(np.uint8)]


def classifier_input(squares: Array) -> Array:
    """Paper becomes 0 and the darkest ink 3."""
    levels = np.sort(squares[:, ::2, ::2].reshape(len(squares), -1), axis=1, kind="stable").astype(np.float32)
    darkest, paper = (levels[:, round(share * levels.shape[1]), None, None] for share in (0.002, 0.7))
    return ((paper - squares) * (3 / np.maximum(paper - darkest, _MIN_CONTRAST))).clip(-3, 4)[:, None]
