"""A page in a standard frame, deskewed and with print of one size, and the local features that align pages."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from inkmill.decode import Scan
from inkmill.page import Box
from inkmill.vision.arrays import Array, Boxes, Pixels
from inkmill.vision.boxes import around, centres, pad_box, scaling, shifting, sizes, transform_box, transform_points
from inkmill.vision.imaging import View, components, even_light, resized, scale_to_area

PRINT_HEIGHT = 10.0
"""The height of a page's usual letters, in its frame."""
_MAX_AREA = 6_000_000
_ANALYSIS_AREA = 1_300_000
_FRAME_AREAS = (150_000, 1_400_000)
_MAX_LETTERS = 1500
_FEATURES = 1400
_FEATURE_CELL = 40
_PATCH = 31


class Features(NamedTuple):
    points: Array
    """n x 2, in the frame. Any leading part of them is spread over the page."""
    codes: Array
    """n x 32 bytes."""


@dataclass(frozen=True)
class NormalisedPage:
    view: View
    extent: Array
    """The box that holds the page's print, in the frame."""

    @staticmethod
    def of(image: Pixels) -> "NormalisedPage":
        scale = min(1.0, scale_to_area(image, _ANALYSIS_AREA))
        letters = _letters(resized(image, scale) if scale < 1 else image) / scale
        if len(letters) < 12:
            frame = scaling(1 / scale_to_area(image, _FRAME_AREAS[0] * 4))
            return NormalisedPage(
                View(image, frame), transform_box(np.array([0, 0, *image.shape[::-1]]), np.linalg.inv(frame))
            )
        middles = letters[:, :2] + letters[:, 2:] / 2
        height = np.quantile(letters[:, 3], 0.6, weights=letters[:, 2:].min(1), method="inverted_cdf")
        rotation = np.eye(3)
        rotation[:2] = cv2.getRotationMatrix2D((0, 0), -_skew(middles / height), 1)
        deskewed = middles @ rotation[:2, :2]
        content = pad_box(np.concatenate([deskewed.min(0), deskewed.max(0)]), 5 * height, 5 * height)
        area = np.prod(content[2:] - content[:2])
        zoom = np.clip(PRINT_HEIGHT / height, *np.sqrt(np.divide(_FRAME_AREAS, area)))
        frame = rotation @ shifting(content[:2]) @ scaling(1 / zoom)
        return NormalisedPage(View(image, frame), np.array([0, 0, *np.round((content[2:] - content[:2]) * zoom)]))

    @property
    def skew(self) -> float:
        return round(float(np.degrees(np.arctan2(self.view.transform[1, 0], self.view.transform[0, 0]))), 2)

    def framed(self, boxes: Boxes) -> Boxes:
        return np.reshape([framed(box, self.view.transform) for box in boxes], (-1, 4))

    def features(self) -> Features:
        """ORB features taken upright: the page is deskewed, and corners of print have no direction of their own."""
        picture = self.view.cut(self.extent, 1)
        orb = cv2.ORB.create(4 * _FEATURES, nlevels=4, edgeThreshold=16, scoreType=cv2.ORB_FAST_SCORE, patchSize=_PATCH)
        found = orb.detect(cv2.GaussianBlur(picture, (0, 0), 1.0))
        if not found:
            return Features(np.zeros((0, 2), np.float32), np.zeros((0, 32), np.uint8))
        kept = [found[index] for index in _spread(found)[:_FEATURES]]
        for rank, point in enumerate(kept):
            point.angle, point.class_id = 0, rank
        described, codes = orb.compute(picture, kept)
        order = np.argsort([point.class_id for point in described])
        return Features(np.asarray(cv2.KeyPoint.convert(described))[order] + 0.5, codes[order])


def framed(box: Box | Array, frame: Array) -> Array:
    """The deskewed box, in the frame, that an upright box of pixels was drawn around."""
    back, edges = np.linalg.inv(frame), np.array(box, float)
    zoom = np.hypot(*back[:2, 0])
    drawn = sizes(edges) * zoom
    deskewed = np.linalg.solve(np.abs(back[:2, :2]) / zoom, drawn)
    return around(transform_points(centres(edges), back), np.maximum(deskewed, np.minimum(drawn, 1.2 * PRINT_HEIGHT)))


def working_image(scan: Scan) -> Pixels:
    """The scan evenly lit, and no larger than reading needs."""
    side = round(max(scan.size) * min(1, np.sqrt(_MAX_AREA / np.prod(scan.size, dtype=float))))
    image = scan.pixels(side * 3 // 4)
    return even_light(resized(image, side / max(image.shape)) if max(image.shape) > side else image)


def _letters(image: Pixels) -> Array:
    """Left, top, width and height of the blots that could be letters."""
    ink = cv2.threshold(image, 175, 1, cv2.THRESH_BINARY_INV)[1]
    blots = components(ink)[1][1:]
    width, height, area = blots[:, 2:].T
    return blots[(height >= 4) & (height <= 90) & (width <= 8 * height) & (height <= 8 * width) & (area >= 8), :4]


def _skew(middles: Array) -> float:
    """Degrees clockwise at which the most letters, given in letter heights, fall into lines."""
    points = middles[: 4 * _MAX_LETTERS][:: 1 + min(3, len(middles) // _MAX_LETTERS)].astype(np.float32)
    best = 0.0
    for reach, step in ((36, 1.0), (1, 0.1)):
        angles = best + np.arange(-reach, reach + step / 2, step)
        rows = np.column_stack([-np.sin(np.radians(angles)), np.cos(np.radians(angles))]) @ points.T
        bins = ((rows - rows.min()) * 3).astype(int)
        length = bins.max() + 1
        counts = np.bincount((bins + np.arange(len(angles))[:, None] * length).ravel(), minlength=len(angles) * length)
        profiles = counts.reshape(len(angles), length).astype(np.float32)
        sharp = cv2.blur(profiles, (2, 1)) - cv2.blur(profiles, (12, 1))
        best = float(angles[np.square(sharp).sum(1).argmax()])
    return best


def _spread(points: Sequence[cv2.KeyPoint]) -> Array:
    """An order that takes the strongest point of every cell, then the next, so that bold print cannot take all."""
    cells = (np.asarray(cv2.KeyPoint.convert(points)) // _FEATURE_CELL).astype(int) @ (1, 1 << 16)
    weakness = -np.array([point.response for point in points])
    order = np.lexsort((weakness, cells))
    ranks = np.arange(len(order)) - np.searchsorted(cells[order], cells[order])
    return order[np.lexsort((weakness[order], ranks))]
