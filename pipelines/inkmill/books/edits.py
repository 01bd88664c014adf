"""Editing a book's page: characters in columns, each of the body, of a note or of the margin."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from inkmill.editing.edits import Change, Edit, one_of
from inkmill.editing.layout import DOWN, MARGIN, Line, extent, gap, index_in_line, is_aligned, middle
from inkmill.editing.text import TextEditor
from inkmill.editing.transcript import Placement
from inkmill.errors import UsageError
from inkmill.page import Box, Region

_BODY, _NOTE, _RIGHT, _LEFT = "body", "note", "right", "left"
_OUT_OF_MARGIN = "text"
"""Gives a character the role that it had before it went into the margin."""
_MAX_NOTE_WIDTH = 1.6
"""Of a drawn box, in widths of the note beside it. A wider one spans both rows."""
_LATIN = re.compile("[a-z]")
"""What an input method leaves when it is switched off."""
_OPERANDS = dict.fromkeys("⿰⿱⿴⿵⿶⿷⿸⿹⿺⿻", 2) | dict.fromkeys("⿲⿳", 3)
_CHARACTER = re.compile("\\S[\u0300-\u036f\ufe00-\ufe0f\U000e0100-\U000e01ef]*|(?<=[!-~]) (?=[!-~]|$)")
"""A space counts only among Latin words."""


class GlyphEditor(TextEditor):
    direction = DOWN
    line_label = _BODY
    noun = "character"

    def edits_for(self, change: Change) -> list[Edit]:
        if change.do != "role":
            return super().edits_for(change)
        role, at = one_of(change.text, (*self.declared.unit_labels, _OUT_OF_MARGIN)), self._seen(change)
        unit = self.units[at]
        side = _RIGHT if middle(unit.box, 0) >= middle(self._line_of[at].box, 0) else _LEFT
        row = {"row": _row_of(unit) or side} if role == _NOTE else None
        return [self._blank._replace(operation="role", box=unit.box, was=change.was, label=role, details=row)]

    def apply(self, edit: Edit, cautious: bool) -> bool:
        if edit.operation != "role":
            return super().apply(edit, cautious)
        at = self._at(edit.box or (0, 0, 0, 0), reading=edit.was)
        if at is None or (cautious and not self._still_reads(self.units[at], edit)):
            return False
        self._give_role(at, edit)
        return True

    def _set(self, at: int, edit: Edit) -> None:
        super()._set(at, edit)
        # An insertion that a rerun found by itself has a role, and so has a change of role in format 1.
        if edit.label:
            self._give_role(at, edit)

    @cached_property
    def _roles_in_text(self) -> dict[int, tuple[str | None, str | None]]:
        """By id, the role and row that a character had before an edit put it into the margin."""
        return {}

    def _give_role(self, at: int, edit: Edit) -> None:
        unit = self.units[at]
        role, row = edit.label, (edit.details or {}).get("row")
        if unit.label != MARGIN:
            self._roles_in_text[unit.id] = unit.label, _row_of(unit)
        if role == _OUT_OF_MARGIN:
            role, row = self._roles_in_text.get(unit.id, (_BODY, None))
        if role != unit.label:
            details = {name: value for name, value in (unit.details or {}).items() if name != "row"}
            self._put(at, unit._replace(label=role, details=(details | {"row": row} if row else details) or None))

    def _split(self, change: Change) -> list[str]:
        characters = characters_of(change.text)
        if change.single and (len(characters) != 1 or _LATIN.fullmatch(change.text)):
            raise UsageError(f"A crop shows one character, and {change.text!r} is not one. Nothing was changed.")
        return characters

    def _joined(self, units: list[Region]) -> str:
        return "".join(unit.text or "" for unit in units)

    def _inherited(self, neighbour: Region) -> Mapping[str, Any] | None:
        return {"row": row} if (row := _row_of(neighbour)) else None

    def _placement(self, line: Line, box: Box) -> Placement:
        """It takes the role of the neighbour that is most like it in width and position."""
        at, units, across = index_in_line(box, line.units, line.direction), line.units, 1 - line.axis
        if not units:
            return Placement(at, MARGIN if line.in_margin else _BODY)
        gaps = [max(0, gap(box, unit.box, line.axis)) for unit in units]
        near = [index for index, own in enumerate(gaps) if own <= min(gaps) + extent(box, line.axis) / 2]

        def difference(index: int) -> float:
            other = units[index].box
            return abs(middle(other, across) - middle(box, across)) + abs(extent(other, across) - extent(box, across))

        like = min(near, key=difference)
        if units[like].label != _NOTE:
            return Placement(at, units[like].label)
        if extent(box, across) > _MAX_NOTE_WIDTH * max(extent(units[index].box, across) for index in _run(units, like)):
            return Placement(at, _BODY)
        return _in_note(line, like, box)


def characters_of(text: str) -> list[str]:
    """A variation selector stays with its character, and a description such as ⿰木目 is one character."""
    characters, wanted = [], 0
    for piece in _CHARACTER.findall(text):
        if not wanted:
            characters.append("")
        characters[-1] += piece
        wanted = max(wanted - 1, 0) + _OPERANDS.get(piece, 0)
    return characters


def _row_of(unit: Region) -> str | None:
    return (unit.details or {}).get("row") if unit.label == _NOTE else None


def _run(units: list[Region], at: int) -> range:
    """The note that the unit at `at` belongs to."""
    start, stop = at, at + 1
    while start and units[start - 1].label == _NOTE:
        start -= 1
    while stop < len(units) and units[stop].label == _NOTE:
        stop += 1
    return range(start, stop)


def _in_note(line: Line, like: int, box: Box) -> Placement:
    units, row = line.units, _row_of(line.units[like])
    if row and not is_aligned(box, units[like].box, line.axis):
        row = _RIGHT if middle(box, 0) > middle(units[like].box, 0) else _LEFT
    note, details = _run(units, like), {"row": row} if row else None
    if not (own := [index for index in note if _row_of(units[index]) == row]):
        return Placement(note.start if row == _RIGHT else note.stop, _NOTE, details)
    earlier = index_in_line(box, [units[index] for index in own], line.direction)
    return Placement(own[earlier - 1] + 1 if earlier else own[0], _NOTE, details)
