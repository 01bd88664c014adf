"""What is on a page beside its characters: borders between tiers, pictures, seals, and writing that has no box."""

import cv2
import numpy as np

from inkmill.books.detection import ScanView
from inkmill.books.roles import BORDER, LAYOUT_STRIDE, OUTSIDE, PICTURE, SEAL, WRITING
from inkmill.books.state import PageAreas
from inkmill.vision.arrays import Array, Boxes, Pixels
from inkmill.vision.boxes import areas, intersections, sizes

_INK_CONTRAST = 22
_MAX_TEXT_SHARE = 0.25
_MIN_STROKES = 1.3
_MIN_WRITING_LOGIT = -3


def find_areas(view: ScanView, page_scale: float) -> PageAreas:
    """`page_scale` takes the pixels of the view's image to those of the page."""
    glyphs = view.sure.boxes * view.scale
    size = min(max(round(np.median(sizes(glyphs).max(1))) if len(glyphs) else 20, 8), 48)
    borders, pictures, seals = (_outlines(view.maps[number] > 0) * LAYOUT_STRIDE for number in (BORDER, PICTURE, SEAL))
    pictures, seals = pictures[sizes(pictures).min(1) > 2 * size], seals[sizes(seals).min(1) > 0.8 * size]
    # A rubbing passes for both, but what is full of sure characters is text. A small seal may lie over a few.
    in_pictures, in_seals = (intersections(boxes, glyphs).sum(1) / areas(boxes) for boxes in (pictures, seals))
    is_text = in_pictures > _MAX_TEXT_SHARE
    is_sealed_text = in_seals > np.where(sizes(seals).min(1) > 6 * size, _MAX_TEXT_SHARE, 0.5)
    writing = _unboxed_writing(view, size, np.vstack([pictures[is_text], seals[is_sealed_text]]))
    pictures, seals = (
        pictures[~is_text],
        seals[~is_sealed_text & (sizes(seals).max(1) < 0.5 * max(view.overview.shape))],
    )
    return PageAreas(*(boxes * (page_scale / view.scale) for boxes in (borders, pictures, seals, writing)))


def _unboxed_writing(view: ScanView, size: int, text_areas: Boxes) -> Boxes:
    """Writing has several strokes each way in the space of a character. Rules, blots and fishtails do not.

    This looks at the ink itself, so that a script which the detector has never seen does not pass for blank paper.
    """
    ink = cv2.adaptiveThreshold(
        view.overview, 255, cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY_INV, size | 1, _INK_CONTRAST
    )
    boxes = view.found.boxes[view.found.scores > 0.4] * view.scale
    for x0, y0, x1, y1 in (boxes + np.array([-1, -1, 2, 2])).clip(0).astype(int).tolist():
        ink[y0:y1, x0:x1] = 0
    window = (3 * size // 2, 3 * size // 2)
    across, down = (cv2.blur(cv2.subtract(ink, np.roll(ink, 1, axis)), window) for axis in (0, 1))
    strokes = cv2.min(across, down)[::LAYOUT_STRIDE, ::LAYOUT_STRIDE]
    explained: Pixels = (view.maps[[OUTSIDE, PICTURE, SEAL]].max(0) > -1).view(np.uint8)
    for x0, y0, x1, y1 in (text_areas // LAYOUT_STRIDE).astype(int).tolist():
        explained[y0:y1, x0:x1] = 0
    unexplained = cv2.dilate(explained, np.ones((3, 3), np.uint8)) == 0
    # An ornament or a torn edge has strokes too.
    unexplained &= cv2.blur(view.maps[WRITING], (3, 3)) > _MIN_WRITING_LOGIT
    patches = _outlines((strokes > 255 * _MIN_STROKES / size) & unexplained) * LAYOUT_STRIDE
    return patches[sizes(patches).min(1) > 0.6 * size] + np.array([-1, -1, 1, 1]) * size / 4


def _outlines(mask: Array) -> Boxes:
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    boxes = np.array([cv2.boundingRect(contour) for contour in contours], float).reshape(-1, 4)
    boxes[:, 2:] += boxes[:, :2]
    return boxes
