"""Editing a page's running text: lines of characters, or lines of words."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container
from dataclasses import replace
from statistics import fmean

import numpy as np

from inkmill.page import Box, Page, Region
from inkmill.vision.boxes import areas, intersections
from inkmill.words import Word, box_of, text_of
from inkmill_worker.corrections.edits import Edit, marked, may_be_the_same, overlaps_with, review_of

_SAME_PLACE = 0.4
_MOSTLY = 0.6
_LEAST_ALIGNED = 0.3


class Transcript:
    def __init__(self, page: Page, kind: str) -> None:
        self.page, self.kind = page, kind
        self.lines = {region.id: region for region in page.regions if region.kind == "line"}
        self.units = [region for region in page.regions if region.kind == kind]
        self._along = 1 if kind == "glyph" else 0
        self._last_id = max((region.id for region in page.regions), default=-1)
        self._changed: set[int | None] = set()
        self._claims: dict[int, Box] = {}
        """By a unit's id, the box of the edit that it has taken."""

    def apply(self, edit: Edit, cautious: bool) -> bool:
        """Whether the edit found its place. `cautious` is for a file that may not be the one that was corrected."""
        assert edit.box
        at = self._target(edit, edit.box)
        if cautious and edit.operation != "insert" and (at is None or not may_be_the_same(edit, self.units[at])):
            return False
        if edit.operation == "delete":
            if at is not None:
                self._changed.add(self.units.pop(at).parent)
            return True
        if at is not None:
            self._set(at, edit)
            return True
        if edit.beside and (neighbour := self._at(edit.beside)) is not None:
            self._insert_beside(neighbour, edit)
            return True
        return not cautious and self._insert_by_position(edit, edit.box)

    def finished(self) -> Page:
        members: dict[int | None, list[Region]] = defaultdict(list)
        for unit in self.units:
            members[unit.parent].append(unit)
        for identity in [each for each in self.lines if each in self._changed]:
            self._rebuild(self.lines[identity], members[identity])
        lines = [line._replace(order=order) for order, line in enumerate(self.lines.values())]
        units = [unit for line in lines for unit in members.pop(line.id, ())]
        loose = [unit for group in members.values() for unit in group]
        units = [unit if unit.order == at else unit._replace(order=at) for at, unit in enumerate(units + loose)]
        others = [region for region in self.page.regions if region.kind not in ("line", self.kind)]
        confidences = [unit.confidence for unit in units if unit.label != "margin"]
        return replace(
            self.page,
            status="ok" if units else self.page.status,
            regions=(*lines, *units, *others),
            text="\n".join(region.text or "" for region in lines + loose if region.label != "margin"),
            confidence=round(fmean(confidences), 4) if confidences else None,
        )

    def _target(self, edit: Edit, box: Box) -> int | None:
        if edit.operation == "delete":
            # Of two boxes on one character a person deletes one. If a rerun finds only one, that one stays.
            return self._at(box, ignoring={self._at(edit.beside)} if edit.beside else set())
        if edit.beside:
            return self._at(box, ignoring={at for at, unit in enumerate(self.units) if review_of(unit.details)})
        return self._at(box, self._taken_by_others(box), edit.text)

    def _taken_by_others(self, box: Box) -> list[int]:
        """A rerun may draw one box around two characters. Their corrections must not overwrite each other."""
        claimed = [at for at, unit in enumerate(self.units) if unit.id in self._claims and unit.box != box]
        shares = overlaps_with(box, [self._claims[self.units[at].id] for at in claimed])
        return [at for at, share in zip(claimed, shares, strict=True) if share < _SAME_PLACE]

    def _at(self, box: Box, ignoring: Container[int | None] = (), reading: str | None = None) -> int | None:
        shares = overlaps_with(box, [unit.box for unit in self.units])
        near = [at for at, share in enumerate(shares) if share >= _SAME_PLACE and at not in ignoring]
        return max(near, key=lambda at: (shares[at] == 1, self.units[at].text == reading, shares[at]), default=None)

    def _set(self, at: int, edit: Edit) -> None:
        unit = self.units[at]
        how = review_of(unit.details) or "confirmed"
        if unit.text != edit.text:
            how = how if how in ("inserted", "drawn") else "corrected"
            readings = zip(unit.alternatives, unit.alternative_confidences, strict=False)
            others = {text: chance for text, chance in readings if text != edit.text}
            unit = unit._replace(
                text=edit.text, alternatives=tuple(others), alternative_confidences=tuple(others.values())
            )
        if edit.label not in (None, unit.label):
            unit = unit._replace(label=edit.label, details=edit.details)
        self.units[at], self._claims[unit.id] = marked(unit, how), edit.box or unit.box
        self._changed.add(unit.parent)

    def _insert_beside(self, neighbour: int, edit: Edit) -> None:
        pushed = neighbour - 1 if edit.before else neighbour + 1
        unit = self.units[pushed] if 0 <= pushed < len(self.units) else None
        if unit and not review_of(unit.details) and unit.text == edit.text != edit.was:
            self._set(pushed, edit)  # A rerun has found it by itself.
        else:
            self._add(neighbour + (not edit.before), self.units[neighbour].parent, edit, "inserted")

    def _insert_by_position(self, edit: Edit, box: Box) -> bool:
        boxes, own = np.array([unit.box for unit in self.units], float).reshape(-1, 4), np.array([box], float)
        shared = intersections(own, boxes)[0]
        if edit.operation == "set":
            shared[self._taken_by_others(box)] = 0
        if covered := np.flatnonzero(shared > _MOSTLY * areas(boxes)).tolist():
            parent = self.units[covered[0]].parent
            for at in reversed(covered):
                self._changed.add(self.units.pop(at).parent)
            self._add(covered[0], parent, edit, "drawn")
            return True
        if edit.operation == "set" and (shared > _MOSTLY * areas(own)).any():
            return False
        along, across = self._along, 1 - self._along
        abreast = np.minimum(boxes[:, across + 2], box[across + 2]) - np.maximum(boxes[:, across], box[across])
        offsets = (boxes[:, along] + boxes[:, along + 2] - box[along] - box[along + 2]) / 2
        aligned = np.flatnonzero(abreast > _LEAST_ALIGNED * (box[across + 2] - box[across])).tolist()
        how = "inserted" if edit.beside else "drawn"
        if aligned:
            nearest = min(aligned, key=lambda at: abs(offsets[at]))
            self._add(nearest + int(offsets[nearest] < 0), self.units[nearest].parent, edit, how)
        else:
            self._last_id += 1
            self._place(Region(self._last_id, "line", box, 1.0, label="body" if self.kind == "glyph" else None))
            self._add(len(self.units), self._last_id, edit, how)
        return True

    def _add(self, at: int, parent: int | None, edit: Edit, how: str) -> None:
        assert edit.box
        self._last_id += 1
        line = self.lines.get(parent) if parent is not None else None
        label = edit.label or (line.label if line and self.kind == "glyph" else None)
        unit = Region(self._last_id, self.kind, edit.box, 1.0, parent, None, label, edit.text, details=edit.details)
        self.units.insert(at, marked(unit, how))
        self._claims[unit.id] = unit.box
        self._changed.add(parent)

    def _place(self, line: Region) -> None:
        """Before the first line that lies to its left, or for words below it. Margins come last."""
        lines = [other for other in self.lines.values() if other.id != line.id]

        def follows(other: Region) -> bool:
            further = other.box[0] < line.box[0] if self._along else other.box[1] > line.box[1]
            return line.label != "margin" and (further or other.label == "margin")

        lines.insert(next((at for at, other in enumerate(lines) if follows(other)), len(lines)), line)
        self.lines = {other.id: other for other in lines}

    def _rebuild(self, line: Region, units: list[Region]) -> None:
        if not units:
            del self.lines[line.id]
            return
        words = [Word(unit.text, unit.box) for unit in units if unit.text]
        text = "".join(word.text for word in words) if self.kind == "glyph" else text_of(words)
        confidence = round(fmean(unit.confidence for unit in units), 4)
        self.lines[line.id] = line = line._replace(text=text, box=box_of(words), confidence=confidence)
        if (in_margin := all(unit.label == "margin" for unit in units)) != (line.label == "margin"):
            self._place(line._replace(label="margin" if in_margin else "body"))
