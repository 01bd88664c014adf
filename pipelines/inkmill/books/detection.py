"""Find the characters of a page, at whatever scale and way up it was scanned."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import cv2
import numpy as np

from inkmill.books.crops import MIN_GROUND_SHARE, cut_glyphs, ground_shares
from inkmill.books.recognition import GlyphReader
from inkmill.decode import Scan
from inkmill.nets.detection import Detections, suppress
from inkmill.nets.runtime import Network
from inkmill.vision.arrays import Array, Pixels
from inkmill.vision.boxes import areas, centres, sizes
from inkmill.vision.imaging import roughly_resized

MIN_DETECTION_SCORE = 0.22
MIN_CONFIDENT_SCORE = 0.5
_MAX_OVERLAP = 0.5
_FIRST_LOOK_PIXELS = 704 * 512
_FIRST_LOOK_SIDES = (256, 544)
# Character widths in pixels: too small for the detector, right for it, and enough for the classifier.
_TOO_SMALL, _DETECTED_WELL, _READ_WELL = 13.5, 18, 30
_LOST, _TOO_LARGE = 7, 64
_ENOUGH = 5
_TILE, _TILE_OVERLAP = 1280, 128
_PROBES = 16
_MIN_LEGIBILITY = 0.6


@dataclass(frozen=True)
class DetectedPage:
    """The scan turned clockwise by `rotation`, dark on light, with the characters found on it."""

    image: Pixels
    """As decoded; `found` is in its pixels."""
    overview: Pixels
    """As the detector saw it."""
    found: Detections
    rotation: int = 0
    inverted: bool = False

    @cached_property
    def sure(self) -> Detections:
        return self.found.take(self.found.scores > MIN_CONFIDENT_SCORE)

    @cached_property
    def probes(self) -> Pixels:
        """Crops of a few characters, from the surest to the least sure."""
        boxes = self.sure.boxes
        return cut_glyphs(self.image, boxes[np.linspace(0, len(boxes) - 1, min(len(boxes), _PROBES)).astype(int)])


class Locator:
    def __init__(self, detector: Network, reader: GlyphReader, rotate: bool) -> None:
        self.detector, self.reader, self.rotate = detector, reader, rotate

    def locate(self, scan: Scan, image: Pixels) -> DetectedPage:
        """`image` is the scan's `first_pixels`."""
        scale = _first_scale(*scan.size)
        view = self._rescaled(scan, self._look(image, scale * max(scan.size) / max(image.shape)))
        if not len(view.found):
            return view
        legibility, scale = self._legibility(view), len(view.overview) / len(view.image)
        if len(view.sure) and ground_shares(view.probes).mean() < MIN_GROUND_SHARE:
            trial = self._rescaled(scan, self._look(255 - view.image, scale, inverted=True))
            if (trial_legibility := self._legibility(trial)) > legibility - 0.1:
                view, legibility, scale = trial, trial_legibility, len(trial.overview) / len(trial.image)
        # Turning is believed only if it makes an illegible page legible.
        for rotation in (180, 90, 270) if self.rotate and legibility < _MIN_LEGIBILITY else ():
            trial = self._look(_rotate(view.image, rotation, False), scale, rotation, view.inverted)
            if self._legibility(trial) > max(legibility + 0.25, _MIN_LEGIBILITY):
                return self._rescaled(scan, trial)
        return view

    def _rescaled(self, scan: Scan, view: DetectedPage) -> DetectedPage:
        """Look again from further off or closer by, unless the characters are of a size that suits the detector."""
        extents = sizes(view.sure.boxes) * len(view.overview) / len(view.image)
        if len(extents) >= _ENOUGH and np.median(extents) < _TOO_LARGE:
            return self._closer(scan, view, float(np.percentile(extents[:, 0], 15)))
        if not _has_detail(view.overview):
            return view
        farther = self._look(view.image, 0.35 * len(view.overview) / len(view.image), view.rotation, view.inverted)
        views = [view, farther]
        if max(len(view.sure), len(farther.sure)) < _ENOUGH:
            views.append(self._closer(scan, view, _LOST))
        return max(views, key=self._legible_area)

    def _closer(self, scan: Scan, view: DetectedPage, small: float) -> DetectedPage:
        """Decode more finely and look closer, as far as characters `small` pixels wide in the overview need."""
        side, seen = max(view.image.shape), max(view.overview.shape)
        if side < min(seen * _READ_WELL / small, max(scan.size)):
            image = scan.pixels(longest_side=round(seen * _READ_WELL / small))
            image = _rotate(image, view.rotation, view.inverted)
            view = replace(view, image=image, found=view.found.moved(max(image.shape) / side))
        wanted = min(seen * _DETECTED_WELL / small, 2 * max(scan.size))
        if small >= _TOO_SMALL or wanted < 1.15 * seen:
            return view
        closer = self._look(view.image, wanted / max(view.image.shape), view.rotation, view.inverted)
        if small < 10 and len(closer.sure) >= _ENOUGH:
            widths = sizes(closer.sure.boxes)[:, 0] * len(closer.overview) / len(closer.image)
            return self._closer(scan, closer, max(float(np.percentile(widths, 15)), 10))
        return closer

    def _look(self, image: Pixels, scale: float, rotation: int = 0, inverted: bool = False) -> DetectedPage:
        overview = roughly_resized(image, scale)
        height, width = overview.shape
        parts = []
        for (top, y0, y1), (left, x0, x1) in product(_tiles(height), _tiles(width)):
            tile = overview[top : top + _TILE, left : left + _TILE]
            found = self.detector.detect(tile, MIN_DETECTION_SCORE).moved(1, (left, top))
            middles = centres(found.boxes)
            parts.append(found.take(np.flatnonzero(((middles >= (x0, y0)) & (middles < (x1, y1))).all(1))))
        found = suppress(Detections.joined(parts), _MAX_OVERLAP)
        return DetectedPage(
            image, overview, found.moved(np.divide(image.shape, overview.shape)[::-1]), rotation, inverted
        )

    def _legibility(self, view: DetectedPage) -> float:
        """How surely a sample of the characters reads, from 0 to 1. A handful of characters proves little."""
        probabilities = self.reader.read(view.probes).probabilities[:, 0]
        return float(probabilities.sum() / max(len(probabilities), _ENOUGH))

    def _legible_area(self, view: DetectedPage) -> float:
        probabilities = self.reader.read(view.probes).probabilities[:, 0]
        return float(
            areas(view.sure.boxes).sum() / view.image.size * (probabilities**2).sum() / max(len(probabilities), 1)
        )


def first_pixels(scan: Scan) -> Pixels:
    return scan.pixels(longest_side=round(1.4 * _first_scale(*scan.size) * max(scan.size)))


def _first_scale(width: int, height: int) -> float:
    """Columns hold some twenty characters, so a wide scroll is judged by its height and not by its area."""
    by_area = (_FIRST_LOOK_PIXELS / (width * height)) ** 0.5
    return min(max(by_area, _FIRST_LOOK_SIDES[0] / width, _FIRST_LOOK_SIDES[1] / height), 1.25)


def _rotate(image: Pixels, rotation: int, inverted: bool) -> Pixels:
    return np.ascontiguousarray(np.rot90(255 - image if inverted else image, -rotation // 90))


def _tiles(side: int) -> list[tuple[int, float, float]]:
    """Where each tile starts, and the span for which it answers."""
    count = 1 + max(0, -(-(side - _TILE) // (_TILE - _TILE_OVERLAP)))
    starts = np.linspace(0, max(side - _TILE, 0), count).astype(int)
    borders = [0, *(starts[:-1] + _TILE + starts[1:]) / 2, side]
    return list(zip(starts.tolist(), borders, borders[1:], strict=False))


def _has_detail(overview: Pixels) -> bool:
    """Whether there may be text too small or too large to have been found."""
    edges: Array = cv2.morphologyEx(overview, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 30
    return bool(edges.mean() > 0.002)
