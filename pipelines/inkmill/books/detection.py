"""Find the characters and the layout maps of a page, at whatever scale and way up it was scanned."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, pairwise, product

import cv2
import numpy as np

from inkmill.books.colour import Inks, choose_crops, decode_inks
from inkmill.books.crops import cut_glyphs, ground_shares
from inkmill.books.recognition import GlyphReader
from inkmill.books.roles import (
    INVERTED,
    KINDS,
    LAYOUT_MAPS,
    LAYOUT_STRIDE,
    MIN_CONFIDENT_SCORE,
    OUTSIDE,
    PUNCTUATION_MARK,
    WORD,
    is_punctuation,
    is_word,
)
from inkmill.decode import Scan
from inkmill.nets.detection import Detections, decode_maps, suppress
from inkmill.nets.runtime import Network
from inkmill.vision.arrays import Array, Pixels
from inkmill.vision.boxes import areas, centres, sizes
from inkmill.vision.imaging import roughly_resized

_MIN_DETECTION_SCORE = 0.2
_MAX_OVERLAP = 0.5
_FIRST_LOOK_PIXELS = 704 * 512
_FIRST_LOOK_SIDES = (256, 544)
# Character widths in pixels: too small for the detector, right for it, and enough for the classifier.
_TOO_SMALL, _DETECTED_WELL, _READ_WELL = 13.5, 18, 30
_LOST, _TOO_LARGE = 7, 64
_MIN_WORD_HEIGHT = 11
_MIN_CHARACTERS = 5
_TILE, _TILE_OVERLAP = 1280, 128
_TILES_AT_ONCE = 4
_PROBES = 16
_MIN_LEGIBILITY = 0.6


@dataclass(frozen=True)
class ScanView:
    """The scan rotated clockwise by `rotation`, dark on light, with what the detector found on it."""

    image: Pixels
    """As decoded; `found` is in its pixels."""
    overview: Pixels
    """As the detector saw it."""
    found: Detections
    maps: Array
    """Logits: `LAYOUT_MAPS` x the cells of `overview`."""
    rotation: int = 0
    inverted: bool = False
    black: Pixels | None = None
    """`image` without its coloured ink, if it has any."""

    @property
    def scale(self) -> float:
        return max(self.overview.shape) / max(self.image.shape)

    def attributes(self, found: Detections) -> Array:
        """The probability in each layout map at each box."""
        cells = (centres(found.boxes) * self.scale / LAYOUT_STRIDE).astype(int)
        columns, rows = cells.clip(0, np.subtract(self.maps.shape[:0:-1], 1)).T
        return 1 / (1 + np.exp(-self.maps[:, rows, columns].T.clip(-20)))

    @cached_property
    def sure(self) -> Detections:
        """The confident boxes on the leaf, without punctuation and Latin words."""
        found = self.found.take(self.found.scores > MIN_CONFIDENT_SCORE)
        is_square = found.class_shares[:, [PUNCTUATION_MARK, WORD]].sum(1) < 0.5
        return found.take(is_square & (self.attributes(found)[:, OUTSIDE] < 0.5))

    def crops(self, found: Detections, skew: float = 0) -> Pixels:
        """Dark on light, even from a passage that is cut white on black."""
        crops = cut_glyphs(self.image, found.boxes, skew)
        inverted = self.are_inverted(found, crops)
        if self.black is not None:
            is_mark = is_punctuation(found)
            crops = choose_crops(crops, cut_glyphs(self.black, found.boxes, skew), is_mark)
        crops[inverted] = 255 - crops[inverted]
        return crops

    def are_inverted(self, found: Detections, crops: Pixels) -> Array:
        """By the detector's vote and by the share of ink together."""
        return self.attributes(found)[:, INVERTED] - 0.5 > 4 * (ground_shares(crops) - 0.51)


class Locator:
    """`layout` gives the layout maps. It is `detector` itself, unless that is a user's model without them."""

    def __init__(self, detector: Network, layout: Network, reader: GlyphReader, rotate: bool) -> None:
        self.detector, self.layout, self.reader, self.rotate = detector, layout, reader, rotate

    def locate(self, scans: Sequence[Scan], inks: Sequence[Inks]) -> list[ScanView]:
        """`inks` are each scan's `first_pixels`. The first look at all of them is one batch."""
        greys = [each.grey for each in inks]
        scales = [
            _first_scale(*scan.size) * max(scan.size) / max(grey.shape) for scan, grey in zip(scans, greys, strict=True)
        ]
        firsts = self._looks(greys, scales)
        return [
            self._with_black(scan, own, self._upright(scan, first))
            for scan, own, first in zip(scans, inks, firsts, strict=True)
        ]

    @staticmethod
    def _with_black(scan: Scan, inks: Inks, view: ScanView) -> ScanView:
        if inks.black is None or view.inverted:
            return view
        black = inks.black if view.image.size == inks.grey.size else decode_inks(scan, max(view.image.shape)).black
        if black is None or black.size != view.image.size:
            return view
        return replace(view, black=_rotate(black, view.rotation, False))

    def _upright(self, scan: Scan, first: ScanView) -> ScanView:
        view = self._rescaled(scan, first)
        if _may_be_rubbing(first):
            negative = self._rescaled(scan, self._look(255 - first.image, first.scale, inverted=True))
            view = negative if self._legible_area(negative) > 0.9 * self._legible_area(view) else view
        if not (self.rotate and len(view.found)) or _legibility(self._probe(view, quickly=True)) >= _MIN_LEGIBILITY:
            return view
        legibility = _legibility(self._probe(view))
        # Rotating is believed only if it makes an illegible page legible.
        for rotation in (180, 90, 270) if legibility < _MIN_LEGIBILITY else ():
            trial = self._look(_rotate(view.image, rotation, False), view.scale, rotation, view.inverted)
            if _legibility(self._probe(trial)) > max(legibility + 0.25, _MIN_LEGIBILITY):
                return self._rescaled(scan, trial)
        return view

    def _rescaled(self, scan: Scan, view: ScanView) -> ScanView:
        """Look again from further off or closer by, unless the characters are of a size that suits the detector."""
        extents = sizes(view.sure.boxes) * view.scale
        if len(extents) >= _MIN_CHARACTERS and not _is_latin(view) and np.median(extents) < _TOO_LARGE:
            return self._closer(scan, view, float(np.percentile(extents[:, 0], 15)))
        if _is_latin(view) or not _has_detail(view.overview):
            return view
        farther = self._look(view.image, 0.35 * view.scale, view.rotation, view.inverted)
        views = [view, farther]
        if max(len(view.sure), len(farther.sure)) < _MIN_CHARACTERS:
            views.append(self._closer(scan, view, _LOST))
        return max(views, key=self._legible_area)

    def _closer(self, scan: Scan, view: ScanView, small: float) -> ScanView:
        """Decode more finely and look closer, as far as characters `small` pixels wide in the overview need."""
        side, seen = max(view.image.shape), max(view.overview.shape)
        if side < min(seen * _READ_WELL / small, max(scan.size)):
            image = _rotate(scan.pixels(longest_side=round(seen * _READ_WELL / small)), view.rotation, view.inverted)
            view = replace(view, image=image, found=view.found.moved(max(image.shape) / side))
        wanted = min(seen * _DETECTED_WELL / small, 2 * max(scan.size))
        if small >= _TOO_SMALL or wanted < 1.15 * seen:
            return view
        closer = self._look(view.image, wanted / max(view.image.shape), view.rotation, view.inverted)
        if small < 10 and len(closer.sure) >= _MIN_CHARACTERS:
            widths = sizes(closer.sure.boxes)[:, 0] * closer.scale
            return self._closer(scan, closer, max(float(np.percentile(widths, 15)), 10))
        return closer

    def _look(self, image: Pixels, scale: float, rotation: int = 0, inverted: bool = False) -> ScanView:
        return replace(self._looks([image], [scale])[0], rotation=rotation, inverted=inverted)

    def _looks(self, images: Sequence[Pixels], scales: Sequence[float]) -> list[ScanView]:
        overviews = list(map(roughly_resized, images, scales))
        tiles = (
            overview[top : top + _TILE, left : left + _TILE]
            for overview in overviews
            for (top, *_), (left, *_) in product(*map(_tiles, overview.shape))
        )
        detected = self._detect(tiles)
        return [_joined(image, overview, detected) for image, overview in zip(images, overviews, strict=True)]

    def _detect(self, tiles: Iterator[Pixels]) -> Iterator[tuple[Detections, Array]]:
        strides = self.detector.settings["strides"]
        while some := list(islice(tiles, _TILES_AT_ONCE)):
            outputs = self.detector.maps_of_each(some)
            layouts = outputs if self.layout is self.detector else self.layout.maps_of_each(some)
            for own, layout in zip(outputs, layouts, strict=True):
                found = decode_maps(own[: len(strides)], strides, _MIN_DETECTION_SCORE)
                if missing := len(KINDS) - found.class_shares.shape[1]:
                    found = replace(found, class_shares=np.pad(found.class_shares, [(0, 0), (0, missing)]))
                yield found, layout[-1]

    def _probe(self, view: ScanView, quickly: bool = False) -> Array:
        """How surely a few characters, from the best box to the worst, read as Han."""
        chosen = np.linspace(0, len(view.sure) - 1, min(len(view.sure), _PROBES)).astype(int)
        readings = (self.reader.glance if quickly else self.reader.read)(view.crops(view.sure.take(chosen)))
        return readings.probabilities[:, 0] * self.reader.is_han[readings.classes[:, 0]]

    def _legible_area(self, view: ScanView) -> float:
        probes = self._probe(view)
        return float(areas(view.sure.boxes).sum() / view.image.size * (probes**2).sum() / max(len(probes), 1))


def _joined(image: Pixels, overview: Pixels, detected: Iterator[tuple[Detections, Array]]) -> ScanView:
    """`detected` gives what each tile of the overview holds."""
    height, width = overview.shape
    parts, maps = [], np.empty((len(LAYOUT_MAPS), _cells(height), _cells(width)), np.float32)
    for (top, y0, y1), (left, x0, x1) in product(_tiles(height), _tiles(width)):
        found, tile_maps = next(detected)
        found = found.moved(1, (left, top))
        middles = centres(found.boxes)
        parts.append(found.take(np.flatnonzero(((middles >= (x0, y0)) & (middles < (x1, y1))).all(1))))
        maps[:, _cells(y0) : _cells(y1), _cells(x0) : _cells(x1)] = tile_maps[
            :, _cells(y0 - top) : _cells(y1 - top), _cells(x0 - left) : _cells(x1 - left)
        ]
    found = Detections.joined(parts)
    # A stop may stand in the corner of a character's box, and only reading tells a word from characters under it.
    groups = (found.class_shares[:, [PUNCTUATION_MARK, WORD]] > 0.5) @ (1, 2)
    found = Detections.joined([suppress(found.take(groups == group), _MAX_OVERLAP) for group in range(3)])
    found = found.moved(np.divide(image.shape, overview.shape)[::-1])
    return ScanView(image, overview, found, maps)


def _legibility(probes: Array) -> float:
    return float(probes.sum() / max(len(probes), _MIN_CHARACTERS))


def _is_latin(view: ScanView) -> bool:
    """Lines of very small characters also pass for words."""
    found = view.found.take(view.found.scores > MIN_CONFIDENT_SCORE)
    heights = sizes(found.boxes[is_word(found)]).min(1) * view.scale
    return bool(len(heights) > max(len(view.sure), 2 * _MIN_CHARACTERS) and np.median(heights) > _MIN_WORD_HEIGHT)


def _may_be_rubbing(view: ScanView) -> bool:
    """Most of the page's characters, or its middle if it shows none, are light on dark."""
    if len(view.sure) >= _MIN_CHARACTERS:
        some = view.sure.take(np.arange(0, len(view.sure), 1 + len(view.sure) // _PROBES))
        return bool(view.are_inverted(some, cut_glyphs(view.image, some.boxes)).mean() > 0.5)
    height, width = view.overview.shape
    middle = view.overview[height // 5 : height - height // 5, width // 5 : width - width // 5]
    return bool(middle.std() > 20 and ground_shares(middle[None])[0] < 0.5)


def first_pixels(scan: Scan) -> Inks:
    return decode_inks(scan, round(1.4 * _first_scale(*scan.size) * max(scan.size)))


def _first_scale(width: int, height: int) -> float:
    """Columns hold some twenty characters, so a wide scroll is judged by its height and not by its area."""
    by_area = (_FIRST_LOOK_PIXELS / (width * height)) ** 0.5
    return min(max(by_area, _FIRST_LOOK_SIDES[0] / width, _FIRST_LOOK_SIDES[1] / height), 1.25)


def _rotate(image: Pixels, rotation: int, inverted: bool) -> Pixels:
    return np.ascontiguousarray(np.rot90(255 - image if inverted else image, -rotation // 90))


def _cells(pixels: int) -> int:
    return -(-pixels // LAYOUT_STRIDE)


def _tiles(side: int) -> list[tuple[int, int, int]]:
    """Where each tile starts, on the grid of the layout maps, and the span for which it answers."""
    count = 1 + max(0, -(-(side - _TILE) // (_TILE - _TILE_OVERLAP)))
    starts = [
        _cells(start) * LAYOUT_STRIDE for start in np.linspace(0, max(side - _TILE, 0), count, dtype=int).tolist()
    ]
    borders = [0, *((first + _TILE + second) // 2 for first, second in pairwise(starts)), side]
    return list(zip(starts, borders, borders[1:], strict=False))


def _has_detail(overview: Pixels) -> bool:
    """Whether there may be text too small or too large to have been found."""
    edges: Array = cv2.morphologyEx(overview, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 30
    return bool(edges.mean() > 0.002)
