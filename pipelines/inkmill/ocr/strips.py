"""What the line reader is shown, in training and in use."""

from typing import NamedTuple

import cv2
import numpy as np

from inkmill.vision.arrays import Array, Pixels

LINE_HEIGHT = 32
CAP_HEIGHT, BASELINE = 18, 23
"""In pixels of a strip."""
MARGIN = 8
GAP = 16
"""Blank columns between strips that are read end to end."""
UNREADABLE = "\ufffd"
"""The reader's class for a letter of another script, or one that is upside down."""
_INK_HEIGHT = 24
_MIN_CONTRAST = 36
_TONES = np.arange(256, dtype=np.float32)


class Baseline(NamedTuple):
    """The course of a line of print, from its left end to its right."""

    xs: Array
    ys: Array
    size: float
    """The height of its capitals."""

    @staticmethod
    def filling(box: Array) -> "Baseline":
        """For a level line of which only the extent of the ink is known."""
        x0, y0, x1, y1 = map(float, box)
        pixel = max(y1 - y0, 1) / _INK_HEIGHT
        y = (y0 + y1) / 2 + (BASELINE - LINE_HEIGHT / 2) * pixel
        return Baseline(np.array([x0, x1]), np.array([y, y]), CAP_HEIGHT * pixel)

    @property
    def pixel(self) -> float:
        """The size of one of its strip's."""
        return self.size / CAP_HEIGHT

    @property
    def strip_width(self) -> int:
        return round(float(self.xs[-1] - self.xs[0]) / self.pixel) + 2 * MARGIN

    def points(self, columns: Array, rows: Array) -> tuple[Array, Array]:
        """The x and y of places on its strip."""
        xs = self.xs[0] + (columns - MARGIN) * self.pixel
        return xs, np.interp(xs, self.xs, self.ys) + (rows - BASELINE) * self.pixel

    def scaled(self, scale: float) -> "Baseline":
        return Baseline(self.xs * scale, self.ys * scale, self.size * scale)


def cut_strip(grey: Pixels, line: Baseline) -> Pixels:
    """The line made level, at the reader's size. Its letters lean with it, which the reader does not mind."""
    xs, tops = line.points(np.arange(line.strip_width) + 0.5, np.array(0.5))
    reach = line.pixel + 2
    low = np.clip([xs[0] - reach, tops.min() - reach], 0, np.subtract(grey.shape[::-1], 1)).astype(int)
    high = np.maximum([xs[-1] + reach, tops.max() + LINE_HEIGHT * line.pixel + reach], low + 1).astype(int)
    window, blur = grey[low[1] : high[1], low[0] : high[0]], round(line.pixel + 0.1)
    if blur > 1:
        # Interpolation alone would drop hairlines.
        window = cv2.blur(window, (blur, blur))
    origin = low + 0.5 - (blur > 1 and blur % 2 == 0) / 2
    columns = np.tile((xs - origin[0]).astype(np.float32), (LINE_HEIGHT, 1))
    rows = (tops - origin[1]).astype(np.float32) + _TONES[:LINE_HEIGHT, None] * np.float32(line.pixel)
    return cv2.remap(window, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def as_ink(strip: Pixels) -> Array:
    """Paper becomes 0 and full ink 1, whether the print is dark or light."""
    counts = np.cumsum(cv2.calcHist([strip], [0], None, [256], [0, 256]))
    darkest, paper, lightest = np.searchsorted(counts, np.multiply((0.005, 0.5, 0.995), strip.size)).tolist()
    if lightest - paper > 1.5 * (paper - darkest):
        return cv2.LUT(strip, (_TONES - paper) / np.float32(max(lightest - paper, _MIN_CONTRAST)))
    return cv2.LUT(strip, (paper - _TONES) / np.float32(max(paper - darkest, _MIN_CONTRAST)))
