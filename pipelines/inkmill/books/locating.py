"""Find the characters of a page, at whatever scale and way up it was scanned."""

from dataclasses import dataclass, replace
from itertools import product

import cv2
import numpy as np

from inkmill.arrays import Array, Pixels
from inkmill.books.crops import cut_glyphs
from inkmill.books.reading import GlyphReader
from inkmill.boxes import centres, sizes
from inkmill.decode import Scan
from inkmill.nets.detection import Detections, suppress
from inkmill.nets.runtime import Network

LEAST_SCORE = 0.22
SURE_SCORE = 0.5
_MOST_COVERED = 0.5
_FIRST_LOOK_PIXELS = 704 * 512
_FIRST_LOOK_SIDES = (256, 544)
# Character widths in pixels: too small for the detector, right for it, and enough for the classifier.
_TOO_SMALL, _DETECTED_WELL, _READ_WELL = 13.5, 18, 30
_TILE, _TILE_OVERLAP = 1280, 128
_PROBES = 16
_LEGIBLE = 0.6


@dataclass(frozen=True)
class View:
    """The scan turned clockwise by `rotation`, dark on light, with the characters found on it."""

    image: Pixels
    """As decoded; `found` is in its pixels."""
    overview: Pixels
    """As the detector saw it."""
    found: Detections
    rotation: int = 0
    inverted: bool = False

    @property
    def sure(self) -> Detections:
        return self.found.take(self.found.scores > SURE_SCORE)


class Locator:
    def __init__(self, detector: Network, reader: GlyphReader, rotate: bool) -> None:
        self.detector, self.reader, self.rotate = detector, reader, rotate

    def locate(self, scan: Scan) -> View:
        scale = _first_scale(*scan.size)
        image = scan.pixels(longest_side=round(1.4 * scale * max(scan.size)))
        view = self._closer(scan, self._look(image, scale * max(scan.size) / max(image.shape)))
        legibility = self._legibility(view)
        if legibility >= _LEGIBLE or not len(view.found):
            return view
        # Turning is believed only if it makes an illegible page legible.
        least = max(legibility + 0.3, _LEGIBLE)
        trials = [(legibility + 0.1, 0, True)] + [(least, turn, False) for turn in (180, 90, 270) if self.rotate]
        scale = view.overview.shape[0] / view.image.shape[0]
        for needed, rotation, inverted in trials:
            trial = self._look(_turned(view.image, rotation, inverted), scale, rotation, inverted)
            if self._legibility(trial) > max(needed, 0.4):
                return self._closer(scan, trial)
        return view

    def _closer(self, scan: Scan, view: View) -> View:
        """Look again, or decode more finely, where the characters are small."""
        side, seen = max(view.image.shape), max(view.overview.shape)
        widths = sizes(view.sure.boxes).max(1)
        if len(widths) >= 3:
            small = float(np.percentile(sizes(view.sure.boxes)[:, 0], 15)) / side
        elif _has_fine_detail(view.overview):
            small = 7 / seen
        else:
            return view
        if side < min(_READ_WELL / small, max(scan.size)):
            image = _turned(scan.pixels(longest_side=round(_READ_WELL / small)), view.rotation, view.inverted)
            view = replace(view, image=image, found=view.found.moved(max(image.shape) / side))
        wanted = min(_DETECTED_WELL / small, 2 * max(scan.size))
        if small * seen >= _TOO_SMALL or wanted < 1.15 * seen:
            return view
        closer = self._look(view.image, wanted / max(view.image.shape), view.rotation, view.inverted)
        if len(closer.sure) < 3:
            return view
        return self._closer(scan, closer) if small * seen < 10 else closer

    def _look(self, image: Pixels, scale: float, rotation: int = 0, inverted: bool = False) -> View:
        overview = _resized(image, scale)
        height, width = overview.shape
        parts = []
        for (top, y0, y1), (left, x0, x1) in product(_tiles(height), _tiles(width)):
            tile = overview[top : top + _TILE, left : left + _TILE]
            found = self.detector.detect(tile, LEAST_SCORE).moved(1, (left, top))
            middles = centres(found.boxes)
            parts.append(found.take(((middles >= (x0, y0)) & (middles < (x1, y1))).all(1)))
        found = suppress(Detections.joined(parts), _MOST_COVERED)
        return View(image, overview, found.moved(np.divide(image.shape, overview.shape)[::-1]), rotation, inverted)

    def _legibility(self, view: View) -> float:
        """How surely a sample of the characters reads, from 0 to 1. A handful of characters proves little."""
        boxes = view.sure.boxes
        if not len(boxes):
            return 0
        sample = boxes[np.linspace(0, len(boxes) - 1, min(len(boxes), _PROBES)).astype(int)]
        return float(self.reader.read(cut_glyphs(view.image, sample)).chances[:, 0].sum() / max(len(sample), 5))


def _first_scale(width: int, height: int) -> float:
    """Columns hold some twenty characters, so a wide scroll is judged by its height and not by its area."""
    by_area = (_FIRST_LOOK_PIXELS / (width * height)) ** 0.5
    return min(max(by_area, _FIRST_LOOK_SIDES[0] / width, _FIRST_LOOK_SIDES[1] / height), 1.25)


def _resized(image: Pixels, scale: float) -> Pixels:
    # Exact halving and then interpolation is several times quicker than averaging by any other ratio.
    size = tuple(max(1, round(side * scale)) for side in image.shape[::-1])
    while scale < 0.55 and min(image.shape) > 1:
        image, scale = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), 2 * scale
    return cv2.resize(image, size)


def _turned(image: Pixels, rotation: int, inverted: bool) -> Pixels:
    return np.ascontiguousarray(np.rot90(255 - image if inverted else image, -rotation // 90))


def _tiles(side: int) -> list[tuple[int, float, float]]:
    """Where each tile starts, and the span for which it answers."""
    count = 1 + max(0, -(-(side - _TILE) // (_TILE - _TILE_OVERLAP)))
    starts = np.linspace(0, max(side - _TILE, 0), count).astype(int)
    borders = [0, *(starts[:-1] + _TILE + starts[1:]) / 2, side]
    return list(zip(starts.tolist(), borders, borders[1:], strict=False))


def _has_fine_detail(overview: Pixels) -> bool:
    """Whether there may be text too small to have been found."""
    edges: Array = cv2.morphologyEx(overview, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 30
    return bool(edges.mean() > 0.002)
