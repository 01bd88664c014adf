"""Where on the page a character that the text has, and the reading lacks, may stand."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from statistics import median

import numpy as np

from inkmill.collation.characters import is_compared
from inkmill.editing.layout import DOWN, MARGIN, extent, middle
from inkmill.editing.transcript import shared_area
from inkmill.page import Box, Page, Region
from inkmill.vision.arrays import Boxes
from inkmill.vision.boxes import areas, intersections, sizes

GAP = "gap"
"""The kind of a region that is only a place to look at."""
ENCLOSED, NARROW = "enclosed", "narrow"
"""The labels of those that have a character above and below. A narrow one has room only for 一."""
_MIN_ROOM = 0.5
"""Between two glyphs, in character heights."""
_MIN_ROOM_FOR_A_STROKE = 0.25
_MIN_SHARE_ON_PAGE = 0.7
_MAX_SIZE_RATIO = 1.6
_MAX_COVERED_SHARE = 0.4


class Gaps:
    def __init__(self, page: Page) -> None:
        self._page = page

    def between(self, first: Region | None, second: Region | None, most: int) -> list[Region]:
        """In reading order. Either glyph is None at the edge of the page."""
        boxes = list(filter(None, map(self._on_page, self._boxes(first, second, most))))
        # Each look costs a decoding, so the page's first and last columns must be visibly short.
        boxes = [box for box in boxes if (first and second) or self._is_within_columns(box)]
        found = [self._region(box, self._label(first, box, second)) for box in boxes]
        return list({region.box: region for region in found if region}.values())

    def has_room(self, before: Region | None, glyph: Region, after: Region | None) -> bool:
        """Whether it has a place of its own in its column, as a true character does."""
        size = max(extent(glyph.box, 0), extent(glyph.box, 1))
        usual = self._sizes[glyph.label == "note"]
        covered = sum(shared_area(glyph.box, other.box) for other in (before, after) if other)
        if size > _MAX_SIZE_RATIO * usual or covered > _MAX_COVERED_SHARE * shared_area(glyph.box, glyph.box):
            return False
        if before and after and self._encloses(before, glyph.box, after):
            return after.box[1] - before.box[3] >= _MIN_ROOM * self._measures[before.label == "note"][0]
        return glyph.parent in self._horizontal_lines or glyph.label == "note" or self._is_within_columns(glyph.box)

    def _label(self, first: Region | None, box: Box, second: Region | None) -> str | None:
        if not (first and second and self._encloses(first, box, second)):
            return None
        is_narrow = second.box[1] - first.box[3] < _MIN_ROOM * self._measures[first.label == "note"][0]
        return NARROW if is_narrow else ENCLOSED

    def _encloses(self, first: Region | None, box: Box, second: Region | None) -> bool:
        if not (first and second and _is_below(second, first)) or first.parent in self._horizontal_lines:
            return False
        return middle(first.box, 1) <= middle(box, 1) <= middle(second.box, 1)

    def _boxes(self, first: Region | None, second: Region | None, most: int) -> Iterator[Box]:
        if any(glyph and glyph.parent in self._horizontal_lines for glyph in (first, second)):
            return
        if first and second and _is_below(second, first):
            height, pitch = self._measures[first.label == "note"]
            room = second.box[1] - first.box[3]
            if room < _MIN_ROOM_FOR_A_STROKE * height:
                return
            if (count := max(round((room - pitch + height) / pitch), 1)) <= most:
                start, step = first.box[3] + (pitch - height) / 2, (room - pitch + height) / count
                for index in range(count):
                    yield _box(
                        first, second, start + step * (index + 0.5), min(height, max(step * 1.1, room / count / 1.5))
                    )
                return
        if first:
            height, pitch = self._measures[first.label == "note"]
            yield from (_box(first, first, middle(first.box, 1) + pitch * (step + 1), height) for step in range(most))
        if second:
            height, pitch = self._measures[second.label == "note"]
            steps = range(most, 0, -1)
            yield from (_box(second, second, middle(second.box, 1) - pitch * step, height) for step in steps)

    def _region(self, box: Box, label: str | None) -> Region | None:
        """None if a character is there already. One in the margin, or one that was read as a mark, lends its box."""
        own = np.array([box], float)
        shares = intersections(own, self._glyph_boxes)[0] / np.minimum(areas(own), areas(self._glyph_boxes)).clip(1)
        under = [self._glyphs[index] for index in np.flatnonzero(shares > _MAX_COVERED_SHARE).tolist()]
        if any(map(is_compared, under)):
            return None
        if under:
            return under[0]._replace(kind=GAP) if len(under) == 1 else None
        return Region(-1, GAP, box, 0, label=label, text="")

    def _on_page(self, box: Box) -> Box | None:
        """Cut to the page, unless that leaves too little of it."""
        cut = max(box[0], 0), max(box[1], 0), min(box[2], self._page.width or 0), min(box[3], self._page.height or 0)
        return cut if all(extent(cut, axis) > _MIN_SHARE_ON_PAGE * extent(box, axis) > 0 for axis in (0, 1)) else None

    def _is_within_columns(self, box: Box) -> bool:
        lines = [line.box for line in self._page.regions if line.kind == "line" and line.label != MARGIN]
        return median(line[1] for line in lines) < middle(box, 1) < median(line[3] for line in lines)

    @cached_property
    def _glyphs(self) -> Sequence[Region]:
        return [region for region in self._page.regions if region.kind == "glyph"]

    @cached_property
    def _glyph_boxes(self) -> Boxes:
        return np.array([glyph.box for glyph in self._glyphs], float)

    @cached_property
    def _horizontal_lines(self) -> set[int]:
        lines = (region for region in self._page.regions if region.kind == "line")
        return {line.id for line in lines if (line.details or {}).get("direction", DOWN) != DOWN}

    @cached_property
    def _sizes(self) -> dict[bool, float]:
        """The longer side of a usual character, of the body and of notes."""
        return {is_note: float(np.median(sizes(self._boxes_of(is_note)).max(1))) for is_note in (False, True)}

    def _boxes_of(self, is_note: bool) -> Boxes:
        own = [(glyph.label == "note") == is_note and glyph.label != MARGIN for glyph in self._glyphs]
        return self._glyph_boxes[own] if any(own) else self._glyph_boxes

    @cached_property
    def _measures(self) -> dict[bool, tuple[float, float]]:
        """The usual height of a character and the step to the next, for the body and for notes."""
        measures = {}
        for is_note in (False, True):
            boxes = self._boxes_of(is_note)
            height = max(float(np.median(boxes[:, 3] - boxes[:, 1])), 1)
            steps = np.diff(boxes[:, 1] + boxes[:, 3]) / 2
            steps = steps[(steps > height / 2) & (steps < 2 * height)]
            measures[is_note] = height, float(np.median(steps)) if len(steps) else height
        return measures


def _is_below(second: Region, first: Region) -> bool:
    same_row = first.label == second.label and (first.details or {}).get("row") == (second.details or {}).get("row")
    return same_row and first.parent == second.parent and second.box[1] > first.box[1]


def _box(first: Region, second: Region, y: float, height: float) -> Box:
    x = (middle(first.box, 0) + middle(second.box, 0)) / 2
    width = max(extent(first.box, 0), extent(second.box, 0), 0.9 * height)
    return round(x - width / 2), round(y - height / 2), round(x + width / 2), round(y + height / 2)
