"""Candidates for letters, without trained weights: each colour channel's extremal regions of a letter's shape."""

from typing import NamedTuple

import cv2
import numpy as np

from inkmill.vision.arrays import Array, Boxes, Pixels
from inkmill.vision.boxes import areas, intersections

MASK_SIDE = 32
_MIN_HEIGHT = 7
_STABLE_OVER, _MAX_VARIATION = 4, 0.5
_SAME_REGION = 0.8
_MIN_CONTRAST = 14
_MAX_CANDIDATES = 2500


class MserCandidates(NamedTuple):
    boxes: Boxes
    masks: Array
    """Each region stretched to a small square."""
    is_light: Array
    """Whether it is lighter than its ground."""
    likeness: Array
    """To a letter, from 0 to 1."""


def find_candidates(image: Pixels) -> MserCandidates:
    found = []
    for channel in cv2.split(image):
        for is_light, plane in enumerate((channel, 255 - channel)):
            smooth = _smoothed_in_stable_regions(plane)
            found += [(*region, is_light) for region in _letter_like_regions(smooth)]
    found.sort(key=lambda region: -region[2])
    del found[4 * _MAX_CANDIDATES :]
    boxes, masks, likeness, lights = ([region[column] for region in found] for column in range(4))
    every = MserCandidates(
        np.array(boxes, float).reshape(-1, 4),
        np.array(masks, np.uint8).reshape(-1, MASK_SIDE, MASK_SIDE),
        np.array(lights, bool),
        np.array(likeness),
    )
    kept = _distinct(every.boxes, every.is_light)[:_MAX_CANDIDATES]
    return MserCandidates(*(column[kept] for column in every))


def _dark_regions(plane: Pixels, stable_over: int, max_variation: float) -> tuple[list[Array], Array]:
    """The points of each maximally stable dark region, and its x, y, width and height."""
    finder = cv2.MSER.create(stable_over, 14, plane.size // 3, max_variation, 0)
    finder.setPass2Only(True)
    points, rectangles = finder.detectRegions(255 - plane) if min(plane.shape) >= 3 else ((), ())
    return list(map(np.asarray, points)), np.reshape(rectangles, (-1, 4))


def _smoothed_in_stable_regions(plane: Pixels) -> Pixels:
    """Glints and grain break a large letter up. Smoothing everything would wipe out the small ones."""
    inside = np.zeros_like(plane)
    for points, (_, _, width, height) in zip(*_dark_regions(plane, 2 * _STABLE_OVER, _MAX_VARIATION), strict=True):
        if height > 4 * _MIN_HEIGHT and len(points) > 6 * (width + height) and len(points) < plane.size / 16:
            inside[points[:, 1], points[:, 0]] = 1
    return cv2.copyTo(cv2.medianBlur(plane, 3), cv2.dilate(inside, np.ones((3, 3))), plane.copy())


def _letter_like_regions(plane: Pixels) -> list[tuple[Array, Pixels, float]]:
    regions, rectangles = _dark_regions(plane, _STABLE_OVER, _MAX_VARIATION)
    (widths, heights), sizes = rectangles[:, 2:].T, np.array(list(map(len, regions)))
    shaped = (
        (heights >= _MIN_HEIGHT)
        & (widths < 4 * heights)
        & (widths > 0.05 * heights)
        & (sizes > 0.12 * widths * heights)
    )
    # Only a bar, such as I, fills its box. Anything wider that does is a brick or a pane.
    shaped &= (sizes < 0.85 * widths * heights) | (widths < 0.5 * heights)
    shaped &= (widths < plane.shape[1] - 1) | (heights < len(plane) - 1)
    found, seen = [], set()
    for index in np.flatnonzero(shaped).tolist():
        x, y, width, height = rectangles[index].tolist()
        # Nested regions of nearly one size are many, and one stands for them all.
        step = 1 << max(1, height.bit_length() - 4)
        if (key := (step, x // step, y // step, (x + width) // step, (y + height) // step)) in seen:
            continue
        seen.add(key)
        mask = np.zeros((height + 4, width + 4), np.uint8)
        mask[regions[index][:, 1] - y + 2, regions[index][:, 0] - x + 2] = 255
        around = cv2.getRectSubPix(plane, mask.shape[::-1], (x + (width - 1) / 2, y + (height - 1) / 2))
        if likeness := _likeness(mask, around):
            square = cv2.resize(mask[2:-2, 2:-2], (MASK_SIDE, MASK_SIDE), interpolation=cv2.INTER_AREA)
            found.append((np.array([x, y, x + width, y + height]), square, likeness))
    return found


def _likeness(mask: Pixels, plane: Pixels) -> float:
    """The class-specific test, on the features of Neumann and Matas: compactness, holes, crossings and convexity.

    A letter also stands out from its ground, and its strokes are of one width. Zero rejects the region.
    """
    height, width = len(mask) - 4, mask.shape[1] - 4
    ring = cv2.subtract(cv2.dilate(mask, np.ones((5, 5), np.uint8)), mask)
    contrast = cv2.mean(plane, ring)[0] - cv2.mean(plane, mask)[0]
    if contrast < _MIN_CONTRAST:
        return 0
    outlines = sorted(cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0], key=cv2.contourArea)
    area, letters = cv2.countNonZero(mask), max(1, 1.3 * width / height)
    holes = sum(cv2.contourArea(outline) > 0.01 * width * height + 3 for outline in outlines[:-1])
    perimeter = sum(cv2.arcLength(outline, True) for outline in outlines)
    hull = cv2.arcLength(cv2.convexHull(outlines[-1]), True)
    crossings = np.count_nonzero(np.diff(mask[[2 + height // 6, 2 + height // 2, 2 + 5 * height // 6]]), 1).max() / 2
    stroke = 2 * area / (perimeter + 4)
    if (
        holes > 2 * letters
        or crossings > 4 * letters
        or perimeter > 2.9 * letters**0.5 * hull
        or not 0.025 < stroke / height < 0.42
    ):
        return 0
    thickest = 2 * float(cv2.distanceTransform(mask, cv2.DIST_L2, 3).max())
    evenness = min(1, 1.5 * (stroke + 1) / thickest)
    return float(evenness**2 * contrast / (contrast + 40) / letters**0.3) if evenness > 0.55 else 0


def _distinct(boxes: Boxes, is_light: Array) -> list[int]:
    """The first of each set of regions that overlap by 80%."""
    area, alive, kept = areas(boxes), np.ones(len(boxes), bool), []
    for index in range(len(boxes)):
        if alive[index]:
            kept.append(index)
            shared = intersections(boxes[index, None], boxes)[0]
            alive &= (shared < _SAME_REGION * np.maximum(area, area[index])) | (is_light != is_light[index])
    return kept
