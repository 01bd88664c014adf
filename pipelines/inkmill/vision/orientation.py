"""Which way up a page of horizontal print is, and its skew.

Geometry settles most pages in a few milliseconds. A page is rotated only after some of its lines have read clearly
better that way.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

from inkmill.vision.arrays import Array, Pixels
from inkmill.vision.imaging import components

if TYPE_CHECKING:
    from inkmill.ocr.engines import Ocr

MAX_SKEW = 12.0
_WORKING_PIXELS = 1_500_000
_MAX_STEP = 5
_MIN_MARKS = 8
_CAPITAL_TO_MARK = 1.35
_PROBES = 6
_PROBE_HEIGHT, _PROBE_MARGIN = 40, 5
_PROBE_LENGTH = 14
"""In line heights."""
_MIN_WORD_CONFIDENCE = 0.8
_MIN_LEGIBLE = 12
"""Characters read with confidence."""
_ROTATIONS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}


class Orientation(NamedTuple):
    rotation: int = 0
    """Degrees by which to rotate the page clockwise."""
    skew: float = 0.0
    """Degrees by which the text is then skewed clockwise."""
    letter_height: float | None = None
    """About that of its usual capitals, in pixels."""


class _Marks(NamedTuple):
    """Pieces of ink that may be characters."""

    labels: Array
    kept: Array
    """For each label."""
    boxes: Array
    """x, y, width, height."""
    size: float

    def ink(self) -> Pixels:
        return self.kept.view(np.uint8).take(self.labels)

    def rotated(self) -> _Marks:
        x, y, width, height = self.boxes.T
        boxes = np.stack([len(self.labels) - y - height, x, height, width], 1)
        return self._replace(labels=rotated(self.labels, 90), boxes=boxes)


def estimate(grey: Pixels, ocr: Ocr, rotate: bool = True) -> Orientation:
    """The page may be any size from about 100 dpi up. With `rotate` off, only the skew is measured."""
    step = _step(grey)
    marks = _marks(grey)
    if marks is None:
        return Orientation()
    upright = Orientation(0, _skew(marks), _CAPITAL_TO_MARK * marks.size * step)
    if not rotate or "_vert" in ocr.language or _stands_on_baselines(marks, upright.skew):
        return upright
    lines, sideways = _lines(marks), marks.rotated()
    columns = _lines(sideways)
    if columns[:, 2].sum() > lines[:, 2].sum():
        side_skew = _skew(sideways)
        rotation = _legible_rotation(rotated(grey, 90), columns * step, side_skew, ocr)
        if rotation is not None:
            return upright._replace(rotation=90 + rotation, skew=side_skew)
    return upright._replace(rotation=_legible_rotation(grey, lines * step, upright.skew, ocr) or 0)


def rotated(pixels: Pixels, rotation: int) -> Pixels:
    """Rotated clockwise by a multiple of 90 degrees."""
    return cv2.rotate(pixels, _ROTATIONS[rotation % 360]) if rotation % 360 else pixels


def has_lines(grey: Pixels) -> bool:
    """Whether the page shows what may be a line of print, running across or down."""
    marks = _marks(grey)
    return marks is not None and bool(len(_lines(marks)) or len(_lines(marks.rotated())))


def ink_of(grey: Pixels) -> Pixels:
    """A small copy of the page, 1 where it is darker than the paper around."""
    step = _step(grey)
    height, width = (side // step for side in grey.shape)
    small = cv2.resize(grey[: height * step, : width * step], (width, height), interpolation=cv2.INTER_AREA)
    return cv2.adaptiveThreshold(small, 1, cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY_INV, 25, 25)


def _step(grey: Pixels) -> int:
    return min(math.ceil(math.sqrt(grey.size / _WORKING_PIXELS)), _MAX_STEP, *grey.shape)


def _marks(grey: Pixels) -> _Marks | None:
    ink = ink_of(grey)
    labels, stats = components(ink)
    shorter, longer = stats[:, 2:4].min(1), stats[:, 2:4].max(1)
    likely = (longer >= 5) & (shorter >= 3) & (longer < max(ink.shape) / 5)
    likely[0] = False
    if likely.sum() < _MIN_MARKS:
        return None
    size = float(np.percentile(shorter[likely], 75))
    kept = (longer >= size / 2) & (shorter <= 4 * size) & (longer <= 10 * size) & (longer >= 3)
    kept[0] = False
    return _Marks(labels, kept, stats[kept, :4], size)


def _skew(marks: _Marks) -> float:
    """The angle at which the marks' centres fall into the sharpest rows."""
    x, y = (marks.boxes[:, :2] + marks.boxes[:, 2:] / 2)[:: 1 + len(marks.boxes) // 2000].T
    # Boxes have whole pixels, which alone would favour no skew at all.
    y = y + np.random.default_rng(0).random(len(y))

    def sharpness(angles: Array) -> Array:
        rows = (y - x * np.tan(np.radians(angles))[:, None]) * (8 / marks.size)
        cells = (rows - rows.min(1, keepdims=True)).astype(np.intp)
        length = int(cells.max()) + 1
        counts = np.bincount((cells + length * np.arange(len(angles))[:, None]).ravel(), minlength=length * len(angles))
        padded = np.pad(counts.reshape(-1, length).astype(np.float32), [(0, 0), (3, 3)])
        profiles = cv2.filter2D(
            padded, -1, np.array([[1, 2, 3, 4, 3, 2, 1]], np.float32), borderType=cv2.BORDER_CONSTANT
        )
        return np.square(profiles).sum(1)

    coarse = np.arange(-MAX_SKEW, MAX_SKEW + 0.1, 0.4)
    fine = coarse[sharpness(coarse).argmax()] + np.arange(-0.3, 0.35, 0.05)
    *scores, level = sharpness(np.append(fine, 0))
    return round(float(fine[np.argmax(scores)]), 2) if max(scores) > 1.03 * level else 0.0


def _lines(marks: _Marks) -> Array:
    """Centre x, centre y, length and height of each run of marks side by side, longest first."""
    joined = cv2.dilate(marks.ink(), np.ones((1, round(1.2 * marks.size) | 1), np.uint8))
    outlines, _ = cv2.findContours(joined, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    runs = []
    for outline in outlines:
        *_, width, height = cv2.boundingRect(outline)
        if width > 6 * marks.size and width > 2 * height:
            centre, sides, _ = cv2.minAreaRect(outline)
            if max(sides) > 4 * min(sides) and min(sides) >= 0.7 * marks.size:
                runs.append((*centre, max(sides), min(sides) + 1))
    return np.array(sorted(runs, key=lambda run: -run[2] / run[3])).reshape(-1, 4)


def _stands_on_baselines(marks: _Marks, skew: float) -> bool:
    """In upright Latin print, neighbours of unequal height mostly share their bottom and not their top."""
    x, y, width, height = marks.boxes.T
    top = y - (x + width / 2) * math.tan(math.radians(skew))
    order = np.lexsort((x, (top + height / 2) // (1.5 * marks.size)))
    across, tops, bottoms = (np.abs(np.diff(values[order])) for values in (x, top, top + height))
    near = (across < 3 * marks.size) & (np.maximum(tops, bottoms) < marks.size)
    aligned, uneven = 0.12 * marks.size + 0.3, max(1.6, 0.25 * marks.size)
    standing = (near & (bottoms < aligned) & (tops > uneven)).sum()
    hanging = (near & (tops < aligned) & (bottoms > uneven)).sum()
    return bool(standing > 2 * hanging + 15)


def _legible_rotation(grey: Pixels, lines: Array, skew: float, ocr: Ocr) -> int | None:
    """0 or 180, whichever reads clearly better, or None."""
    upright = flipped = 0.0
    for line in lines[: 3 * _PROBES : 1 + len(lines[: 3 * _PROBES]) // (_PROBES + 1)]:
        probe = _probe(grey, line, skew)
        read, characters = _legibility(probe, ocr)
        upright += read
        if read < _MIN_WORD_CONFIDENCE * characters or characters < _MIN_LEGIBLE / 2:
            flipped += _legibility(rotated(probe, 180), ocr)[0]
        if upright > 3 * flipped + _MIN_LEGIBLE:
            return 0
        if flipped > 3 * upright + 2 * _MIN_LEGIBLE:
            return 180
    if max(upright, flipped) < 2 * min(upright, flipped) + _MIN_LEGIBLE:
        return None
    return 0 if upright > flipped else 180


def _probe(grey: Pixels, line: Array, skew: float) -> Pixels:
    """The middle of a line, deskewed and at a size that is read quickly."""
    x, y, length, height = map(float, line)
    width, tall = round(min(length, _PROBE_LENGTH * height)), round(1.3 * height)
    matrix = cv2.getRotationMatrix2D((x, y), skew, 1)
    matrix[:, 2] += np.array([width / 2 - x, tall / 2 - y])
    strip = cv2.warpAffine(grey, matrix, (width, tall), borderMode=cv2.BORDER_REPLICATE)
    scale = _PROBE_HEIGHT / tall
    return cv2.resize(strip, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)


def _legibility(probe: Pixels, ocr: Ocr) -> tuple[float, float]:
    """How many letters were read with confidence, and how many at all. A wide one, such as Han, counts double."""
    words = ocr.read_picture(probe, _PROBE_MARGIN)
    counts = [sum(2 if letter > "\u2e80" else 1 for letter in word.text if letter.isalnum()) for word in words]
    legible = [count for count, word in zip(counts, words, strict=True) if word.confidence >= _MIN_WORD_CONFIDENCE]
    return sum(legible), sum(counts)
