"""The ink that is not in any character's box: level rules, fishtails, and patches that may be unread text."""

import cv2
import numpy as np

from inkmill.vision.arrays import Boxes, Pixels
from inkmill.vision.boxes import areas, hull, intersections, sizes

_INK_CONTRAST = 22
_MIN_STROKES = 1.3


def other_marks(overview: Pixels, glyphs: Boxes) -> dict[str, Boxes]:
    """The boxes of each kind of mark, on a page at the detector's scale."""
    size = round(np.median(sizes(glyphs).max(1))) if len(glyphs) else 20
    size = min(max(size, 8), 48)
    ink = cv2.adaptiveThreshold(
        overview, 255, cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY_INV, size | 1, _INK_CONTRAST
    )
    for x0, y0, x1, y1 in (glyphs + np.array([-1, -1, 2, 2])).clip(0).astype(int).tolist():
        ink[y0:y1, x0:x1] = 0
    return {"rules": _rules(ink, size), "patches": _patches(ink, size), "fishtails": _fishtails(overview, glyphs, size)}


def _rules(ink: Pixels, size: int) -> Boxes:
    # Thickened first, so that a leaning or broken rule still counts.
    thick = cv2.dilate(ink, np.ones((3, 3), np.uint8))
    cores = _outlines(cv2.threshold(cv2.blur(thick, (2 * size, 1)), 0.9 * 255, 255, cv2.THRESH_BINARY)[1])
    return cores + np.array([-size, 0, size, 0])


def _patches(ink: Pixels, size: int) -> Boxes:
    """Writing has several strokes each way in the space of a character. Rules, blots and fishtails do not."""
    window = (3 * size // 2, 3 * size // 2)
    across, down = (cv2.blur(cv2.subtract(ink, np.roll(ink, 1, axis)), window) for axis in (0, 1))
    patches = _outlines(cv2.threshold(cv2.min(across, down), 255 * _MIN_STROKES / size, 255, cv2.THRESH_BINARY)[1])
    return patches[sizes(patches).min(1) > 0.4 * size] + np.array([-1, -1, 1, 1]) * size / 2


def _fishtails(overview: Pixels, glyphs: Boxes, size: int) -> Boxes:
    """The centre fold's solid marks, whole or halved. A blot has no level edge, and a black square no notch."""
    found = []
    if len(glyphs):
        x0, y0, x1, y1 = hull(glyphs).clip(0).astype(int)
        level, _ = cv2.threshold(overview[y0 : y1 + 1 : 2, x0 : x1 + 1 : 2], 0, 255, cv2.THRESH_OTSU)
        dark = cv2.threshold(overview, level, 255, cv2.THRESH_BINARY_INV)[1]
        solid = cv2.morphologyEx(dark, cv2.MORPH_OPEN, np.ones((max(3, size // 5) | 1,) * 2, np.uint8))
        blobs = _outlines(solid)
        blobs = blobs[(sizes(blobs) > 0.35 * size).all(1) & (sizes(blobs) < 2.2 * size).all(1)]
        for x0, y0, x1, y1 in blobs[intersections(blobs, glyphs).sum(1) < 0.4 * areas(blobs)].astype(int):
            rows = (solid[y0:y1, x0:x1] > 0).mean(1)
            narrow_end, wide_end = sorted([rows[:3].max(), rows[-3:].max()])
            if wide_end > 0.8 and narrow_end < 0.75 and rows.mean() > 0.55:
                found.append((x0, y0, x1, y1))
    return np.array(found, float).reshape(-1, 4)


def _outlines(mask: Pixels) -> Boxes:
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    boxes = np.array([cv2.boundingRect(contour) for contour in contours], float).reshape(-1, 4)
    boxes[:, 2:] += boxes[:, :2]
    return boxes
