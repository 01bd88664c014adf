"""Mending the reading order. Every such change is stored as the order of the whole page that came of it,
so it holds however a rerun cuts the page into lines."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from inkmill.editing.edits import MIN_SAME_PLACE_IOU, Change, Conflict, one_of
from inkmill.editing.layout import (
    DOWN,
    LEFTWARD,
    RIGHTWARD,
    Line,
    advance,
    blocks_of,
    is_aligned,
    line_advance,
    middle,
)
from inkmill.errors import UsageError
from inkmill.page import Box, Region
from inkmill.vision.boxes import overlaps
from inkmill.words import enclosing

_DOWN_FROM_THE_LEFT = "ttb_ltr"
_TURNS = (DOWN, _DOWN_FROM_THE_LEFT, RIGHTWARD, LEFTWARD)


def order_after(change: Change, lines: Sequence[Line]) -> dict[str, Any]:
    """The `details` of an edit: each line's direction and boxes."""
    changed = [replace(line, units=list(line.units)) for line in lines if line.units]
    before = _described(changed)
    REARRANGEMENTS[change.do](changed, change)
    if (after := _described(changed)) == before:
        raise UsageError("It is read in that order already.")
    return after


def in_order(lines: Sequence[Line], order: Mapping[str, Any], min_share: float) -> list[Line] | None:
    """The same units in a stored order, or None if no more than `min_share` of its boxes are found.

    A unit that it does not know stays beside its neighbour. Each line has the region of its first unit's old line.
    """
    stored = order["lines"]
    places = [(row, column) for row, line in enumerate(stored) for column in range(len(line["boxes"]))]
    units = [(line, unit) for line in lines for unit in line.units]
    if not units:
        return None
    boxes = np.array([box for line in stored for box in line["boxes"]], float)
    ious = overlaps(np.array([unit.box for _, unit in units], float), boxes)
    best = np.where(ious.max(1) >= MIN_SAME_PLACE_IOU, ious.argmax(1), -1).tolist()
    if len(set(best) - {-1}) <= min_share * len(places):
        return None
    found = {unit.id: places[at] for (_, unit), at in zip(units, best, strict=True) if at >= 0}

    rows: dict[tuple[int, int], list[tuple[int, Line, Region]]] = {}
    row = -1
    for number, line in enumerate(lines):
        known = [found[unit.id] for unit in line.units if unit.id in found]
        # A line of nothing but new units stays a line, after the one that it followed.
        (row, column), is_new = known[0] if known else (row, 0), not known
        for unit in line.units:
            row, column = found.get(unit.id, (row, column))
            rows.setdefault((row, number if is_new else -1), []).append((column, line, unit))
    ordered = []
    for (row, new), members in sorted(rows.items()):
        members.sort(key=lambda member: member[0])
        old, own = members[0][1], [unit for _, _, unit in members]
        direction = stored[row]["direction"] if new < 0 else old.direction
        changed = old.changed or own != old.units or direction != old.direction
        ordered.append(Line(old.region, own, direction, enclosing(unit.box for unit in own), changed))
    return ordered


def _described(lines: Sequence[Line]) -> dict[str, Any]:
    kept = [line for line in lines if line.units]
    return {"lines": [{"direction": line.direction, "boxes": [unit.box for unit in line.units]} for line in kept]}


def _find(lines: Sequence[Line], box: Box | None) -> tuple[Line, int]:
    for line in lines:
        for at, unit in enumerate(line.units):
            if unit.box == box:
                return line, at
    raise Conflict


def _move_lines(lines: list[Line], change: Change) -> None:
    """The box is a unit's, for its line, or is drawn around the units to move."""
    box, target = change.box or (0, 0, 0, 0), _find(lines, change.to)[0]
    own = _line_with(lines, box)
    if own is not target:
        _, pieces = _cut_out(lines, {unit.id for unit in own.units} if own else _inside(lines, box))
        at = lines.index(target) + (0 if change.before else 1)
        lines[at:at] = pieces


def _move_unit(lines: list[Line], change: Change) -> None:
    line, at = _find(lines, change.box)
    if change.to != change.box:
        unit = line.units.pop(at)
        target, beside = _find(lines, change.to)
        target.units.insert(beside if change.before else beside + 1, unit)


def _split(lines: list[Line], change: Change) -> None:
    """The unit begins a new line."""
    line, at = _find(lines, change.box)
    lines.insert(lines.index(line) + 1, replace(line, units=line.units[at:]))
    del line.units[at:]


def _join(lines: list[Line], change: Change) -> None:
    """The line of `to`, or else the next, goes on the end of this one."""
    line = _find(lines, change.box)[0]
    other = _find(lines, change.to)[0] if change.to else next(iter(lines[lines.index(line) + 1 :]), line)
    if other is line or other.in_margin != line.in_margin:
        raise UsageError("No line follows that this one could be joined with.")
    line.units += other.units
    lines.remove(other)


def _turn(lines: list[Line], change: Change) -> None:
    """The box is a unit's, for its whole block, or is drawn around the units to turn."""
    turn = one_of(change.text, _TURNS)
    direction = DOWN if turn == _DOWN_FROM_THE_LEFT else turn
    box = change.box or (0, 0, 0, 0)
    own = _line_with(lines, box)
    block = next((block for block in blocks_of(lines) if own in block), [own]) if own else []
    first, pieces = _cut_out(lines, {unit.id for line in block for unit in line.units} or _inside(lines, box))
    if direction == DOWN and all(piece.direction == DOWN for piece in pieces):
        # Columns keep their own order, which knows the two rows of a note.
        groups = [piece.units for piece in pieces]
    else:
        groups = _regrouped([unit for piece in pieces for unit in piece.units], direction)
    groups.sort(key=lambda units: line_advance(units[0].box, direction), reverse=turn == _DOWN_FROM_THE_LEFT)
    lines[first:first] = [replace(pieces[0], units=units, direction=direction) for units in groups]


def _cut_out(lines: Sequence[Line], chosen: set[int]) -> tuple[int, list[Line]]:
    """Takes the units with these ids out of their lines. Gives where the first stood, and them as lines."""
    pieces = [replace(line, units=[unit for unit in line.units if unit.id in chosen]) for line in lines]
    for line in lines:
        line.units = [unit for unit in line.units if unit.id not in chosen]
    return next(at for at, piece in enumerate(pieces) if piece.units), [piece for piece in pieces if piece.units]


def _line_with(lines: Sequence[Line], box: Box) -> Line | None:
    return next((line for line in lines if any(unit.box == box for unit in line.units)), None)


def _inside(lines: Sequence[Line], box: Box) -> set[int]:
    units = (unit for line in lines if not line.in_margin for unit in line.units)
    if inside := {unit.id for unit in units if all(box[at] <= middle(unit.box, at) <= box[at + 2] for at in (0, 1))}:
        return inside
    raise UsageError("The box holds no text outside the margin.")


def _regrouped(units: Sequence[Region], direction: str) -> list[list[Region]]:
    """Each unit continues the line whose last unit is most nearly in line with it."""
    axis = int(direction == DOWN)
    groups: list[list[Region]] = []
    for unit in sorted(units, key=lambda unit: advance(unit.box, direction)):
        offsets = {
            at: abs(middle(unit.box, 1 - axis) - middle(group[-1].box, 1 - axis))
            for at, group in enumerate(groups)
            if is_aligned(unit.box, group[-1].box, axis)
        }
        if offsets:
            groups[min(offsets, key=offsets.__getitem__)].append(unit)
        else:
            groups.append([unit])
    return groups


REARRANGEMENTS: dict[str, Callable[[list[Line], Change], None]] = {
    "move": _move_lines,
    "move_unit": _move_unit,
    "split": _split,
    "join": _join,
    "turn": _turn,
}
