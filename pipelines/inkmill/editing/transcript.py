"""A page's running text, in lines of words or of characters, as it takes stored edits."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Mapping
from dataclasses import replace
from statistics import fmean
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from inkmill.editing import layout
from inkmill.editing.editor import Editor
from inkmill.editing.edits import MIN_SAME_PLACE_IOU, Edit, marked, overlaps_with, review_of
from inkmill.editing.layout import MARGIN, Line, extent
from inkmill.editing.reading_order import in_order
from inkmill.page import Box, Page, Region, is_word
from inkmill.words import Word, enclosing, text_of

if TYPE_CHECKING:
    from inkmill.declarations import Declarations

_MIN_COVERED_SHARE = 0.6
_MIN_SHARE_OF_ORDER = 0.8
"""Of the boxes of a stored reading order, to be found on a scan that may be another."""


class Placement(NamedTuple):
    """Of a new unit in its line."""

    at: int
    label: str | None = None
    details: Mapping[str, Any] | None = None


class Transcript(Editor):
    """Any region with text counts as a word, unless the pipeline declares that its kind is no text."""

    direction: ClassVar[str] = layout.RIGHTWARD
    """Of a line that does not give its own."""
    line_label: ClassVar[str | None] = None

    def __init__(self, page: Page, declared: type[Declarations]) -> None:
        super().__init__(page, declared)
        own = {unit.id for unit in self.units}
        lines = {
            region.id: Line(region, [], self._direction_of(region), region.box)
            for region in page.regions
            if region.kind == "line" and region.id not in own
        }
        self.lines = list(lines.values())
        self._others = [region for region in page.regions if region.id not in own and region.id not in lines]
        for unit in self.units:
            if unit.parent in lines:
                lines[unit.parent].units.append(unit)
            else:
                self.lines.append(Line(None, [unit], self.direction, unit.box))
        self._last_id = max((region.id for region in page.regions), default=-1)
        self._claims: dict[int, Box] = {}
        """By a unit's id, the box of the edit that it has taken."""
        self._first_mean = _mean_confidence(self.units)
        self._list_units()

    def _units(self) -> list[Region]:
        """A line without words is edited as one word."""
        parents, declared = {region.parent for region in self.page.regions}, self.declared

        def is_unit(region: Region) -> bool:
            if region.kind == "line":
                return declared.editing == "words" and bool(region.text) and region.id not in parents
            return region.kind == declared.unit_kind or (is_word(region) and region.kind not in declared.non_text_kinds)

        return list(filter(is_unit, self.page.regions))

    def apply(self, edit: Edit, cautious: bool) -> bool:
        if edit.operation == "arrange":
            return self._arrange(edit.details or {}, cautious)
        assert edit.box
        at = self._target(edit, edit.box)
        if cautious and edit.operation != "insert" and (at is None or not self._still_reads(self.units[at], edit)):
            return False
        if edit.operation == "delete":
            self._remove([] if at is None else [at])
            return True
        if at is not None:
            if cautious and edit.operation == "insert" and not self._still_reads(self.units[at], edit):
                return False
            self._set(at, edit)
            return True
        if edit.beside and (neighbour := self._at(edit.beside)) is not None:
            self._insert_beside(neighbour, edit)
            return True
        # On a scan that may be another, a drawn box counts only where it fills a gap.
        if cautious and (edit.beside or self._covered(edit.box) or self._is_inside_a_unit(edit.box, ())):
            return False
        return self._insert_by_position(edit, edit.box)

    def finished(self) -> Page:
        self.lines = [line for line in self.lines if line.units or not line.changed]
        for line in [line for line in self.lines if line.changed and line.region]:
            self._rebuild(line)
        lines = [line.region for line in self.lines if line.region]
        counts: Counter[str] = Counter()
        regions = []
        for region in (*lines, *(unit for line in self.lines for unit in line.units)):
            order = counts[region.kind]
            counts[region.kind] += 1
            regions.append(region if region.order == order else region._replace(order=order))
        in_text = (line for line in self.lines if not line.in_margin)
        return replace(
            self.page,
            status="ok" if self.units else self.page.status,
            regions=(*regions, *self._others),
            text="\n".join(line.region.text or "" if line.region else self._joined(line.units) for line in in_text),
            confidence=rescaled(self.page.confidence, self._first_mean, _mean_confidence(self.units)),
        )

    def _list_units(self) -> None:
        self.units = [unit for line in self.lines for unit in line.units]
        self._line_of = [line for line in self.lines for _ in line.units]

    def _direction_of(self, line: Region) -> str:
        direction: str = (line.details or {}).get("direction", self.direction)
        return direction

    def _neighbour(self, at: int, before: bool) -> int | None:
        other = at - 1 if before else at + 1
        return other if 0 <= other < len(self.units) else None

    @staticmethod
    def _still_reads(unit: Region, edit: Edit) -> bool:
        return edit.was in (unit.text or "", *unit.alternatives) or edit.text == unit.text

    def _target(self, edit: Edit, box: Box) -> int | None:
        if edit.operation == "delete":
            # Of two boxes on one character a person deletes one. If a rerun finds only one, that one stays.
            return self._at(box, ignoring={self._at(edit.beside)} if edit.beside else set())
        if edit.beside:
            return self._at(box, ignoring={at for at, unit in enumerate(self.units) if review_of(unit.details)})
        return self._at(box, self._off_limits(edit, box), edit.text)

    def _off_limits(self, edit: Edit, box: Box) -> set[int | None]:
        """A rerun may draw one box around two characters. Their corrections must not overwrite each other."""
        claimed = [at for at, unit in enumerate(self.units) if unit.id in self._claims and unit.box != box]
        ious = overlaps_with(box, [self._claims[self.units[at].id] for at in claimed]) if claimed else []
        return {at for at, iou in zip(claimed, ious, strict=True) if iou < MIN_SAME_PLACE_IOU} | self._spared(edit)

    def _spared(self, edit: Edit) -> set[int | None]:
        return set(map(self._at, edit.spared))

    def _at(self, box: Box, ignoring: Container[int | None] = (), reading: str | None = None) -> int | None:
        ious = {at: 1.0 for at, unit in enumerate(self.units) if unit.box == box and at not in ignoring}
        if not ious:
            every = enumerate(overlaps_with(box, [unit.box for unit in self.units]))
            ious = {at: iou for at, iou in every if iou >= MIN_SAME_PLACE_IOU and at not in ignoring}
        return max(ious, key=lambda at: (self.units[at].text == reading, ious[at]), default=None)

    def _covered(self, box: Box) -> list[int]:
        return [at for at, unit in enumerate(self.units) if _is_mostly_in(unit.box, box)]

    def _is_inside_a_unit(self, box: Box, ignoring: Container[int | None]) -> bool:
        return any(_is_mostly_in(box, unit.box) for at, unit in enumerate(self.units) if at not in ignoring)

    def _set(self, at: int, edit: Edit) -> None:
        unit = self.units[at]
        how = review_of(unit.details) or "confirmed"
        if unit.text != edit.text:
            how = how if how in ("inserted", "drawn") else "corrected"
            readings = zip(unit.alternatives, unit.alternative_confidences, strict=False)
            others = {text: probability for text, probability in readings if text != edit.text}
            unit = unit._replace(
                text=edit.text, alternatives=tuple(others), alternative_confidences=tuple(others.values())
            )
        self._claims[unit.id] = edit.box or unit.box
        self._put(at, marked(unit, how))

    def _put(self, at: int, unit: Region) -> None:
        line = self._line_of[at]
        line.units[at - self._line_of.index(line)] = self.units[at] = unit
        line.changed = True

    def _remove(self, places: list[int]) -> None:
        for at in places:
            self._line_of[at].units.remove(self.units[at])
            self._line_of[at].changed = True
        self._list_units()

    def _insert_beside(self, neighbour: int, edit: Edit) -> None:
        pushed = self._neighbour(neighbour, edit.before)
        unit = None if pushed is None else self.units[pushed]
        if pushed is not None and unit and not review_of(unit.details) and unit.text == edit.text != edit.was:
            self._set(pushed, edit)  # A rerun has found it by itself.
            return
        line = self._line_of[neighbour]
        at = line.units.index(self.units[neighbour]) + (0 if edit.before else 1)
        self._add(line, Placement(at, self.units[neighbour].label), edit)

    def _insert_by_position(self, edit: Edit, box: Box) -> bool:
        kept = self._off_limits(edit, box) if edit.operation == "set" else self._spared(edit)
        covered = [at for at in self._covered(box) if at not in kept]
        if not covered and edit.operation == "set" and self._is_inside_a_unit(box, kept):
            return False
        direction = (edit.details or {}).get("direction")
        fitting = [line for line in self.lines if not direction or line.direction == direction]
        line = self._line_of[covered[0]] if covered else layout.line_for(box, fitting)
        if line is None:
            direction = direction or layout.direction_at(box, self.lines) or self.direction
            line = Line(self._directed(self._new_line(box), direction), [], direction, box)
            self.lines.insert(layout.index_of_line(box, direction, self.lines), line)
        self._add(line, self._placement(line, box), edit, replacing=[self.units[at] for at in covered])
        return True

    def _placement(self, line: Line, box: Box) -> Placement:
        return Placement(layout.index_in_line(box, line.units, line.direction))

    def _add(self, line: Line, placement: Placement, edit: Edit, replacing: Container[Region] = ()) -> None:
        assert edit.box
        self._last_id += 1
        label, details = (edit.label, edit.details) if edit.label else (placement.label, placement.details)
        parent = line.region.id if line.region else None
        unit = Region(self._last_id, self.declared.unit_kind, edit.box, 1.0, parent, None, label, edit.text)
        line.units.insert(placement.at, marked(unit._replace(details=details), "inserted" if edit.beside else "drawn"))
        line.changed, line.box, self._claims[unit.id] = True, enclosing([line.box, unit.box]), unit.box
        self._list_units()
        if replacing:
            self._remove([at for at, other in enumerate(self.units) if other in replacing])

    def _new_line(self, box: Box) -> Region:
        self._last_id += 1
        return Region(self._last_id, "line", box, 1.0, label=self.line_label)

    def _directed(self, line: Region, direction: str) -> Region:
        if direction == self._direction_of(line):
            return line
        # Turned lines cut across the blocks that were found.
        details = {name: fact for name, fact in (line.details or {}).items() if name != "block"}
        return line._replace(details=details | {"direction": direction})

    def _arrange(self, order: Mapping[str, Any], cautious: bool) -> bool:
        if not (lines := in_order(self.lines, order, _MIN_SHARE_OF_ORDER if cautious else 0)):
            return False
        used = set()
        for line in lines:
            region = line.region or self._new_line(line.box)
            if region.id in used:
                region = region._replace(id=self._new_line(line.box).id)
            region = self._directed(region, line.direction)
            if self.line_label:
                in_margin = all(unit.label == MARGIN for unit in line.units)
                region = region._replace(label=MARGIN if in_margin else self.line_label)
            used.add(region.id)
            line.changed, line.region = line.changed or region != line.region, region
            line.units = [unit._replace(parent=region.id) for unit in line.units]
        self.lines = lines
        self._list_units()
        return True

    def _joined(self, units: list[Region]) -> str:
        return text_of([Word(unit.text, unit.box) for unit in units if unit.text])

    def _rebuild(self, line: Line) -> None:
        assert line.region
        line.box = enclosing(unit.box for unit in line.units)
        confidence = round(fmean(unit.confidence for unit in line.units), 4)
        line.region = line.region._replace(text=self._joined(line.units), box=line.box, confidence=confidence)
        if self.line_label and (in_margin := all(unit.label == MARGIN for unit in line.units)) != line.in_margin:
            line.region = line.region._replace(label=MARGIN if in_margin else self.line_label)
            self.lines.remove(line)
            at = len(self.lines) if in_margin else layout.index_of_line(line.box, line.direction, self.lines)
            self.lines.insert(at, line)


def rescaled(confidence: float | None, mean_before: float | None, mean: float | None) -> float | None:
    """A page's confidence moves with that of its units. It may also allow for text that was not found."""
    if mean is None:
        return None
    return round(min(1, confidence * mean / mean_before) if confidence is not None and mean_before else mean, 4)


def _mean_confidence(units: list[Region]) -> float | None:
    confidences = [unit.confidence for unit in units if unit.label != MARGIN]
    return fmean(confidences) if confidences else None


def shared_area(one: Box, other: Box) -> int:
    return max(0, -layout.gap(one, other, 0)) * max(0, -layout.gap(one, other, 1))


def _is_mostly_in(box: Box, other: Box) -> bool:
    return shared_area(box, other) > _MIN_COVERED_SHARE * extent(box, 0) * extent(box, 1)
