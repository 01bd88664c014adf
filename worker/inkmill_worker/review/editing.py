"""From what a browser asks for to edits in the ledger."""

from __future__ import annotations

import re
import sqlite3
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from inkmill.errors import InkmillError, UsageError
from inkmill.page import Box, Region
from inkmill.signatures.policy import DISMISSED, EMPTY, NOT_ACCEPTED, PLACE, SIGNED
from inkmill_worker.corrections.applying import checking, extent_of
from inkmill_worker.corrections.edits import REVIEW, Edit, overlaps_with, reading_of
from inkmill_worker.corrections.ledger import Action
from inkmill_worker.review.books.characters import MOST_CROPS
from inkmill_worker.search.index import Index, sheet_of

_LONGEST_TEXT, _LONGEST_RUN = 2000, 200
_STATES = (SIGNED, EMPTY, NOT_ACCEPTED, DISMISSED)
_VERDICTS = ("signed", "partly_signed", "unsigned", "no_signature_block")
_ROLES = ("body", "note", "margin")
_OPERANDS = dict.fromkeys("⿰⿱⿴⿵⿶⿷⿸⿹⿺⿻", 2) | dict.fromkeys("⿲⿳", 3)
_CHARACTER = re.compile("\\S[\u0300-\u036f\ufe00-\ufe0f\U000e0100-\U000e01ef]*")
_UNFIT = re.compile("[\0-\x08\x0b-\x1f\x7f\ud800-\udfff\ufffe\uffff]")


class Conflict(InkmillError):
    """Someone else, or a rerun, has changed what the person was looking at."""


class Change(NamedTuple):
    document: str
    page: int
    do: str
    """set, insert, draw, delete, role, decide, check, uncheck or verdict"""
    box: Box | None = None
    was: str = ""
    text: str = ""
    name: str = ""
    """Of a form's field."""
    before: bool = False

    @classmethod
    def parse(cls, sent: dict[str, Any]) -> Change:
        try:
            change = cls(**sent)
        except TypeError as error:
            raise UsageError(f"A change has the keys {', '.join(cls._fields)}.") from error
        texts = (change.document, change.do, change.was, change.text, change.name)
        if not all(isinstance(text, str) for text in texts) or not isinstance(change.page, int):
            raise UsageError("A change names its page by a number, and all else by text.")
        return change._replace(text=typed(change.text), box=change.box and box_from(change.box))


def typed(text: str, longest: int = _LONGEST_TEXT) -> str:
    if len(text) > longest or _UNFIT.search(text):
        raise UsageError(f"A text has {longest:,} characters at most, and no control characters.")
    return " ".join(text.split())


def box_from(sent: Any) -> Box:
    if not (isinstance(sent, list) and len(sent) == 4 and all(isinstance(at, int) and abs(at) < 2**30 for at in sent)):
        raise UsageError("A box is four whole numbers.")
    return sent[0], sent[1], sent[2], sent[3]


def save(index: Index, changes: Sequence[Change], by: str) -> tuple[Action, int]:
    """One action for all the changes that still fit what is there, and the number of those that do not."""
    if not 0 < len(changes) <= MOST_CROPS:
        raise UsageError(f"One step makes from 1 to {MOST_CROPS:,} changes.")
    made: list[Change] = []

    def compose() -> Action:
        edits: list[Edit] = []
        made.clear()
        rows = {place: index.row(*place) for place in {change[:2] for change in changes}}
        for _, group in groupby(sorted(changes, key=lambda change: rows[change[:2]]["id"]), lambda change: change[:2]):
            some = list(group)
            editor = _Editor(index, rows[some[0][:2]])
            for change in some:
                if found := list(editor.edits(change)):
                    edits += found
                    made.append(change)
        if not edits:
            raise Conflict("Someone else has just changed this. It now shows their version.")
        return Action(_summary(made), by, edits)

    action = index.ledger.append(compose)
    index.catch_up()
    return action, len(changes) - len(made)


def characters_of(text: str) -> list[str]:
    """A variation selector stays with its character, and a description such as ⿰木目 is one character."""
    characters, wanted = [], 0
    for piece in _CHARACTER.findall(text):
        if not wanted:
            characters.append("")
        characters[-1] += piece
        wanted = max(wanted - 1, 0) + _OPERANDS.get(piece, 0)
    return characters


class _Editor:
    """Turns changes to one page into edits. A change that no longer fits gives none."""

    def __init__(self, index: Index, row: sqlite3.Row) -> None:
        self._index, self._row, self._page = index, row, index.page(row)
        self._kind = {"books": "glyph", "signatures": PLACE, "forms": "field"}.get(index.results.pipeline, "word")
        self._units = [region for region in self._page.regions if region.kind == self._kind]
        self._blank = Edit(sheet_of(row), "set", self._page.rotation, self._kind)
        self._taken = {unit.box for unit in self._units}

    def edits(self, change: Change) -> Iterator[Edit]:
        is_text = self._kind in ("glyph", "word")
        if change.do in ("check", "uncheck", "verdict"):
            yield self._on_page(change)
        elif change.do == "draw" and is_text:
            yield from self._drawn(change)
        elif (at := self._find(change)) is not None:
            unit = self._units[at]
            edit = self._blank._replace(box=unit.box, was=change.was, text=unit.text)
            if change.do == "decide" and self._kind == PLACE:
                facts = {name: fact for name, fact in (unit.details or {}).items() if name not in ("evidence", REVIEW)}
                yield edit._replace(label=_one_of(change.text, _STATES), details=facts)
            elif change.do == "set" and self._kind == "field":
                only_unwrapped = change.text.split() == change.was.split()
                yield edit._replace(text=change.was if only_unwrapped else change.text, label=unit.label)
            elif change.do == "role" and self._kind == "glyph":
                yield edit._replace(label=_one_of(change.text, _ROLES), details=self._row_of(unit, change.text))
            elif change.do in ("set", "insert", "delete") and is_text:
                yield from self._in_text(change, at, edit)
            else:
                raise UsageError(f"{change.do!r} is not a change to this kind of page.")

    def _on_page(self, change: Change) -> Edit:
        index, sheet = self._index, self._blank.sheet
        if change.do == "verdict" and self._kind == PLACE:
            sheets = list(map(sheet_of, index.db("SELECT * FROM pages WHERE document = ?", [change.document])))
            predicted = index.db.value("SELECT predicted FROM documents WHERE document = ?", [change.document])
            return Edit(
                sheet, "verdict", was=predicted, text=_one_of(change.text, _VERDICTS), details=extent_of(sheets)
            )
        if change.do == "verdict" or self._kind == PLACE or self._page.status == "failed":
            raise UsageError(f"{change.do!r} is not a change to this kind of page.")
        if change.do == "uncheck":
            return Edit(sheet, "uncheck")
        return checking(index.ledger, index.results.page(change.document, change.page), sheet)

    def _find(self, change: Change) -> int | None:
        for at, unit in enumerate(self._units):
            meant = unit.label == change.name if self._kind == "field" else unit.box == change.box
            if meant and reading_of(unit) == change.was:
                return at
        return None

    def _in_text(self, change: Change, at: int, edit: Edit) -> Iterator[Edit]:
        unit = self._units[at]
        if change.do == "delete":
            others = [other.box for other in self._units if other is not unit]
            share, twin = max(zip(overlaps_with(unit.box, others), others, strict=True), default=(0, None))
            yield edit._replace(operation="delete", beside=twin if share else None)
            return
        pieces = self._pieces(change.text)
        if change.do == "set":
            yield edit._replace(text=pieces.pop(0))
        before = bool(change.before) and change.do == "insert"
        pushed = self._units[at - 1 : at] if before else self._units[at + 1 : at + 2]
        label, details = unit.label, self._row_of(unit, unit.label)
        beside = unit.box
        for piece in reversed(pieces) if before else pieces:
            box = self._next_to(beside, before)
            was = pushed[0].text if pushed else None
            yield Edit(edit.sheet, "insert", edit.rotation, edit.kind, box, was, piece, label, beside, before, details)
            beside = box

    def _drawn(self, change: Change) -> Iterator[Edit]:
        """Several characters share the box evenly, from the top."""
        pieces, page = self._pieces(change.text), self._page
        x0, y0, x1, y1 = change.box or (0, 0, 0, 0)
        if not (0 <= x0 < x1 <= (page.width or 0) and 0 <= y0 <= y1 - len(pieces) and y1 <= (page.height or 0)):
            raise UsageError("Draw the box within the page, around the text.")
        for at, piece in enumerate(pieces):
            top, bottom = (y0 + (y1 - y0) * step // len(pieces) for step in (at, at + 1))
            yield self._blank._replace(operation="insert", box=(x0, top, x1, bottom), text=piece)

    def _pieces(self, text: str) -> list[str]:
        pieces = characters_of(text) if self._kind == "glyph" else [text]
        if not text or len(pieces) > _LONGEST_RUN:
            raise UsageError(f"Type from 1 to {_LONGEST_RUN} characters.")
        return pieces

    def _next_to(self, box: Box, before: bool) -> Box:
        """A narrow box for what nobody has located. Later edits find it by its box, so no two are the same."""
        along = int(self._kind == "glyph")
        length = max(2, (box[3 - along] - box[1 - along]) // 3)
        last = max(0, ((self._page.width, self._page.height)[along] or 0) - length)
        start = min(max(box[along] - length if before else box[along + 2], 0), last)
        for at in sorted(range(last + 1), key=lambda at: abs(at - start)):
            found = (box[0], at, box[2], at + length) if along else (at, box[1], at + length, box[3])
            if found not in self._taken:
                self._taken.add(found)
                return found
        raise UsageError("There is no room on this page for more.")

    def _row_of(self, unit: Region, role: str | None) -> dict[str, str] | None:
        """The `details` of a note character at the place of `unit`."""
        if role != "note":
            return None
        line = next((region for region in self._page.regions if region.id == unit.parent), unit)
        side = "right" if unit.box[0] + unit.box[2] >= line.box[0] + line.box[2] else "left"
        return {"row": (unit.details or {}).get("row", side)}


def _one_of(text: str, choices: Sequence[str]) -> str:
    if text not in choices:
        raise UsageError(f"Choose from {', '.join(choices)}.")
    return text


def _summary(changes: Sequence[Change]) -> str:
    first, text = changes[0], changes[0].text.replace("_", " ")
    was = first.was if len({change.was for change in changes}) == 1 else "several"
    subject = f"{first.name}: " * bool(first.name)
    wording = {
        "set": f"{subject}{was} → {first.text}",
        "insert": f"Inserted {first.text}",
        "draw": f"Added {first.text}",
        "delete": f"Deleted {was}",
        "role": f"{was} → {text}",
        "decide": f"{was.replace('_', ' ')} → {text}",
        "check": "Page is right",
        "uncheck": "Page is no longer marked as right",
        "verdict": f"Verdict: {text}",
    }[first.do]
    if first.do in ("set", "decide") and all(change.was == change.text for change in changes):
        wording = f"Confirmed {subject}{was}"
    return wording + f" (×{len(changes):,})" * (len(changes) > 1)
