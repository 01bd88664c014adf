"""From a scan, fax or photograph to a deskewed, evenly lit page of one size."""

from typing import NamedTuple

import cv2
import numpy as np

from inkmill.decode import Scan
from inkmill.ocr.engines import Ocr
from inkmill.vision import orientation
from inkmill.vision.arrays import Array, Pixels
from inkmill.vision.boxes import scaling
from inkmill.vision.imaging import even_light, resized, scale_to_area

WORKING_AREA = 1275 * 1650
"""A letter page at 150 dpi, where captions are still legible."""
_MIN_SKEW = 0.3
_OUTLINE_AREA = 40_000


class PreprocessedPage(NamedTuple):
    image: Pixels
    to_page: Array
    """The 3 x 3 transform from `image` to the upright page at full size."""
    from_scan: Array
    """The same to `image` from the scan as it was decoded."""
    size: tuple[int, int]
    rotation: int
    skew: float


def preprocess(scan: Scan, ocr: Ocr, rotate: bool) -> PreprocessedPage:
    width, height = scan.size
    scale = (WORKING_AREA / (width * height)) ** 0.5
    grey = scan.pixels(round(0.98 * scale * max(width, height)))
    if abs(scale_to_area(grey, WORKING_AREA) - 1) > 0.04:
        grey = resized(grey, scale_to_area(grey, WORKING_AREA), quick=True)
    to_page = scaling((width / grey.shape[1], height / grey.shape[0]))
    if (outline := _photographed_sheet(grey)) is not None:
        grey, to_photo = _rectified(grey, outline)
        to_page = to_page @ to_photo
    image = even_light(grey)
    rotation, skew, _ = orientation.estimate(image, ocr, rotate)
    to_page = (
        _rotation_matrix(rotation, width, height)
        @ to_page
        @ np.linalg.inv(_rotation_matrix(rotation, *image.shape[::-1]))
    )
    image = orientation.rotated(image, rotation)
    if abs(skew) >= _MIN_SKEW:
        deskewing = cv2.getRotationMatrix2D((image.shape[1] / 2, image.shape[0] / 2), skew, 1)
        image = cv2.warpAffine(image, deskewing, image.shape[::-1], borderValue=255)
        to_page = to_page @ np.linalg.inv(np.vstack([deskewing, (0, 0, 1)]))
    from_scan = np.linalg.inv(to_page) @ _rotation_matrix(rotation, width, height)
    return PreprocessedPage(
        image, to_page, from_scan, (height, width) if rotation % 180 else (width, height), rotation, skew
    )


def _rotation_matrix(rotation: int, width: int, height: int) -> Array:
    """Where the points of a picture go when it is rotated clockwise."""
    transform = np.eye(3)
    for _ in range(rotation // 90):
        transform, width, height = np.array([[0, -1, height], [1, 0, 0], [0, 0, 1]]) @ transform, height, width
    return transform


def _photographed_sheet(grey: Pixels) -> Array | None:
    """The corners, clockwise from the top left, of a sheet that lies whole on a darker ground."""
    step = max(1, round((grey.size / _OUTLINE_AREA) ** 0.5))
    small = cv2.medianBlur(np.ascontiguousarray(grey[::step, ::step]), 5)
    _, bright = cv2.threshold(small, 0, 1, cv2.THRESH_OTSU)
    outlines, _ = cv2.findContours(bright, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not outlines:
        return None
    sheet = max(outlines, key=cv2.contourArea)
    hull = cv2.convexHull(sheet)
    points = cv2.approxPolyDP(hull, 0.02 * cv2.arcLength(hull, True), True)[:, 0]
    area = cv2.contourArea(sheet)
    if len(points) != 4 or not 0.25 < area / small.size < 0.92 or abs(cv2.contourArea(points) / area - 1) > 0.05:
        return None
    # The edge of a shadow also bounds a bright area, but that one reaches the frame, and print lies beyond it.
    if points.min() < 1 or (points.max(0) > np.array(small.shape[::-1]) - 2).any():
        return None
    points = points[np.argsort(np.arctan2(*(points - points.mean(0)).T[::-1]))]
    return (points + 0.5).astype(np.float32) * step


def _rectified(grey: Pixels, outline: Array) -> tuple[Pixels, Array]:
    sides = np.linalg.norm(outline - np.roll(outline, -1, 0), axis=1)
    extent = sides[:2] + sides[2:]
    size = (extent * (WORKING_AREA / extent.prod()) ** 0.5).round()
    to_photo = cv2.getPerspectiveTransform(np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32) * size, outline)
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_CUBIC
    return cv2.warpPerspective(grey, to_photo, size.astype(int).tolist(), flags=flags), to_photo
