"""Watermarks, stamps and highlighting over print. Tesseract takes them for pictures, and skips the lines beneath."""

from __future__ import annotations

import cv2
import numpy as np

from inkmill.vision.arrays import Pixels
from inkmill.vision.imaging import even_light, resized, scale_to_area

_SURVEY_AREA = 1_000_000
_STROKES_A_PAGE = 200
"""A stroke that is thicker than this part of the page is no letter of the text."""
_MIN_TINT, _DARKEST_OVERLAY, _MAX_INK = 24, 70, 150
_MIN_OVERLAID_SHARE = 0.01
_MAX_GAIN, _MAX_RESIDUE = 5, 70


def without_overlays(pixels: Pixels) -> Pixels | None:
    """A grey page with only the dark print of a grey or RGB one. None where nothing lies on that print."""
    small = resized(pixels, min(1, scale_to_area(pixels, _SURVEY_AREA * (3 if pixels.ndim == 3 else 1))), quick=True)
    cleaned = _flattened(small)
    near_print = cv2.dilate((cleaned < _MAX_INK).astype(np.uint8), np.ones((5, 5), np.uint8))
    grey = even_light(cv2.cvtColor(small, cv2.COLOR_RGB2GRAY) if small.ndim == 3 else small)
    overlay = (cv2.subtract(cleaned, grey) > _MIN_TINT) & (cleaned > 255 - _MIN_TINT)
    if np.count_nonzero(near_print[overlay]) <= _MIN_OVERLAID_SHARE * np.count_nonzero(near_print):
        return None
    return _flattened(pixels)


def _flattened(pixels: Pixels) -> Pixels:
    """A colour is light in at least one channel, where black print is not. What is left is told by its thickness."""
    lightest = darkest = pixels
    if pixels.ndim == 3:
        red, green, blue = cv2.split(pixels)
        lightest, darkest = cv2.max(cv2.max(red, green), blue), cv2.min(cv2.min(red, green), blue)
    side = max(5, round(np.sqrt(lightest.size) / _STROKES_A_PAGE)) | 1
    ground, darkest_ground = (
        cv2.morphologyEx(each, cv2.MORPH_CLOSE, np.ones((side, side), np.uint8)) for each in (lightest, darkest)
    )
    flat: Pixels = cv2.divide(lightest, np.maximum(ground, _DARKEST_OVERLAY), scale=255)
    # An overlay that was laid on top has lightened the print beneath it.
    covered = (darkest_ground < int(np.median(darkest_ground[::8, ::8])) - _MIN_TINT).view(np.uint8)
    beneath = np.cumsum(cv2.calcHist([flat], [0], covered, [256], [0, 256]).ravel()[: 255 - _MIN_TINT])
    gain = min(_MAX_GAIN, 255 / (255 - int(np.searchsorted(beneath, beneath[-1] / 4))))
    # What stays faint is the overlay's rim and its JPEG noise, which would read as full stops.
    tones = np.interp(gain * np.arange(255, -1, -1), (_MAX_RESIDUE, 255), (255, 0)).astype(np.uint8)
    return cv2.copyTo(cv2.LUT(flat, tones), cv2.dilate(covered, np.ones((3, 3), np.uint8)), flat)
