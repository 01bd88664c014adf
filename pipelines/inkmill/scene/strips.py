"""What the word reader is shown, in training and in use."""

from collections.abc import Sequence

import cv2
import numpy as np

from inkmill.vision.arrays import Array, Pixels
from inkmill.vision.imaging import stretched

STRIP_HEIGHT = 40
WIDTH_STEP = 16
# A plain strip's grain is not stretched into strokes.
_MIN_DEVIATION = 3.0
_MAX_ASPECT = 200
"""In heights: some 400 characters."""


def strip_width(aspect: float) -> int:
    """Short strips are stretched most: they may hold a long word seen from the side."""
    return usual_width(28 * min(aspect, _MAX_ASPECT) + 34)


def usual_width(width: float) -> int:
    """The nearest of four widths to each doubling. A CPU compiles anew for every width that it meets."""
    step = max(WIDTH_STEP, 1 << int(width).bit_length() >> 3)
    return step * max(3, round(width / step))


def as_strip(crop: Pixels, width: int) -> Pixels:
    return stretched(crop, width, STRIP_HEIGHT, max_unaveraged=1.5)


def reader_input(strips: Sequence[Pixels]) -> Array:
    """Colour strips of one width, each with its mean colour taken off and a deviation of one."""
    batch = np.array([cv2.split(strip) for strip in strips]).astype(np.float32)
    batch -= batch.mean((2, 3), keepdims=True)
    deviations = np.sqrt(np.einsum("nchw,nchw->n", batch, batch) / batch[0].size)
    batch /= np.maximum(deviations, _MIN_DEVIATION)[:, None, None, None]
    return batch
