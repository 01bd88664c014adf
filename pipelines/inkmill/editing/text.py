"""From what a person does to running text, to the edits that are stored."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar

from inkmill.editing import layout
from inkmill.editing.edits import Change, Conflict, Edit, Question, overlaps_with
from inkmill.editing.layout import extent
from inkmill.editing.reading_order import REARRANGEMENTS, order_after
from inkmill.editing.transcript import Transcript, shared_area
from inkmill.errors import UsageError
from inkmill.page import Box, Region

_MAX_PIECES = 200


class TextEditor(Transcript):
    noun: ClassVar[str] = "word"

    def edits_for(self, change: Change) -> list[Edit]:
        if change.do in REARRANGEMENTS:
            return [self._blank._replace(operation="arrange", details=order_after(change, self.lines))]
        if change.do == "draw":
            return self._drawing(change)
        if change.do == "delete":
            return [self._deletion(self._seen(change))]
        if change.do in ("set", "insert"):
            return list(self._typing(change))
        raise self._unknown(change)

    def _seen(self, change: Change) -> int:
        for at, unit in enumerate(self.units):
            if unit.box == change.box and (unit.text or "") == change.was:
                return at
        raise Conflict

    def _split(self, change: Change) -> list[str]:
        """What was typed, a unit at a time."""
        return [change.text]

    def _pieces(self, change: Change) -> list[str]:
        if change.do == "set" and change.was and change.text == change.was.strip():
            return [change.was]  # Anything can be confirmed, even a space.
        pieces = self._split(change)
        if not change.text or len(pieces) > _MAX_PIECES:
            raise UsageError(f"Type from 1 to {_MAX_PIECES} characters.")
        return pieces

    def _deletion(self, at: int) -> Edit:
        unit = self.units[at]
        others = [other.box for other in self.units if other is not unit]
        iou, twin = max(zip(overlaps_with(unit.box, others), others, strict=True), default=(0, None))
        beside = twin if iou else None
        return self._blank._replace(operation="delete", box=unit.box, was=unit.text, text=unit.text, beside=beside)

    def _typing(self, change: Change) -> Iterator[Edit]:
        pieces, at = self._pieces(change), self._seen(change)
        unit = self.units[at]
        if change.do == "set":
            yield self._blank._replace(box=unit.box, was=change.was, text=pieces.pop(0))
        before = change.before and change.do == "insert"
        pushed = self._neighbour(at, before)
        was = None if pushed is None else self.units[pushed].text
        insertion = self._blank._replace(operation="insert", was=was, label=unit.label, before=before)
        beside = unit.box
        for piece in reversed(pieces) if before else pieces:
            box = self._next_to(beside, self._line_of[at].direction, before)
            yield insertion._replace(box=box, text=piece, beside=beside, details=self._inherited(unit))
            beside = box

    def _inherited(self, neighbour: Region) -> Mapping[str, Any] | None:
        """The `details` of a unit that is inserted beside it."""
        return None

    @cached_property
    def _taken(self) -> set[Box]:
        return {unit.box for unit in self.units}

    def _next_to(self, box: Box, direction: str, before: bool) -> Box:
        """A narrow box for what nobody has located. Later edits find it by its box, so no two are the same."""
        axis = layout.axis_of(direction)
        length = max(2, extent(box, 1 - axis) // 3)
        last = max(0, ((self.page.width, self.page.height)[axis] or 0) - length)
        backward = before != (direction in layout.BACKWARD)
        start = min(max(box[axis] - length if backward else box[axis + 2], 0), last)
        for at in sorted(range(last + 1), key=lambda at: abs(at - start)):
            found = (box[0], at, box[2], at + length) if axis else (at, box[1], at + length, box[3])
            if found not in self._taken:
                self._taken.add(found)
                return found
        raise UsageError("There is no room on this page for more.")

    def _drawing(self, change: Change) -> list[Edit]:
        """Several characters share the box evenly. A box over one unit replaces it, and one over more asks first."""
        pieces, box = self._pieces(change), self._drawn_box(change)
        under = self._at(box)
        covered = sorted({*self._covered(box), *([] if under is None else [under])})
        if len(covered) > 1 and change.answer not in ("replace", "keep"):
            texts = " ".join(self.units[at].text or "" for at in covered[:8])
            raise Question(f"The box covers {len(covered)} {self.noun}s ({texts}). Replace them?", ("replace", "keep"))
        replaced = [] if change.answer == "keep" else covered
        touched = [at for at, unit in enumerate(self.units) if shared_area(unit.box, box) and at not in replaced]
        drawn = self._blank._replace(operation="insert", spared=tuple(self.units[at].box for at in touched))
        direction = layout.direction_of_run(box, self.lines, self.direction)
        boxes = _shares(box, len(pieces), direction)
        drawn = drawn._replace(details={"direction": direction}) if len(pieces) > 1 else drawn
        deletions = (
            [self._deletion(at)._replace(beside=None) for at in replaced] if len(replaced) + len(pieces) > 2 else []
        )
        return deletions + [drawn._replace(box=own, text=piece) for own, piece in zip(boxes, pieces, strict=True)]


def _shares(box: Box, count: int, direction: str) -> list[Box]:
    """The box cut into equal parts, in reading order."""
    axis = layout.axis_of(direction)
    if extent(box, axis) < count:
        raise UsageError("Draw the box around all that you type.")
    edges = [box[axis] + extent(box, axis) * step // count for step in range(count + 1)]
    boxes = [(box[0], start, box[2], end) if axis else (start, box[1], end, box[3]) for start, end in pairwise(edges)]
    return boxes[::-1] if direction in layout.BACKWARD else boxes
