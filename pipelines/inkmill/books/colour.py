"""Tell black ink from coloured: readers mark in red, and seals and watermarks are seldom black."""

from typing import NamedTuple

import cv2
import numpy as np

from inkmill.decode import Scan
from inkmill.vision.arrays import Array, Pixels
from inkmill.vision.imaging import channel_maximum

_SAMPLE_STEP = 3
_MIN_COLOURFULNESS = 16
"""By how many tones coloured ink is lighter in its lightest channel than in grey, beyond what the paper is."""
_MIN_COLOURED_SHARE = 0.0002
_MIN_BLACK_CONTRAST = 0.6
_MIDDLES = np.s_[:, 8:-8:2, 8:-8:2]
"""A neighbour may reach into the rim of a crop."""


class Inks(NamedTuple):
    grey: Pixels
    black: Pixels | None
    """The lightest channel, in which coloured ink fades. None if the page has none."""


def decode_inks(scan: Scan, longest_side: int) -> Inks:
    if scan.is_grey:
        return Inks(scan.pixels(longest_side), None)
    rgb = scan.pixels(longest_side, colour=True)
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    sample = np.s_[::_SAMPLE_STEP, ::_SAMPLE_STEP]
    gains = cv2.subtract(channel_maximum(rgb[sample]), grey[sample])
    coloured = gains > np.median(gains[sample]) + _MIN_COLOURFULNESS
    return Inks(grey, channel_maximum(rgb) if coloured.mean() > _MIN_COLOURED_SHARE else None)


def choose_crops(grey: Pixels, black: Pixels, is_mark: Array) -> Pixels:
    """A coloured character keeps its grey crop. A coloured mark beside black text is a reader's, and is erased."""
    grey_contrast, black_contrast = (crops[_MIDDLES].std((1, 2), dtype=np.float32) for crops in (grey, black))
    is_black = black_contrast > _MIN_BLACK_CONTRAST * grey_contrast
    crops = np.where(is_black[:, None, None], black, grey)
    if is_black[~is_mark].sum() >= (~is_mark).sum() / 2:
        crops[is_mark & ~is_black] = 255
    return crops
