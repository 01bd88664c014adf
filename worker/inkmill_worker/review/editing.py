"""From what a browser asks for to an action in the ledger. Nobody overwrites what they have not seen."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby, islice

from inkmill.editing.editor import Editor
from inkmill.editing.edits import Change, Conflict, Edit, one_of
from inkmill.errors import UsageError
from inkmill.page import Page, Region
from inkmill_worker.corrections.applying import PageEdit, extent_of
from inkmill_worker.corrections.ledger import Action, Correction
from inkmill_worker.corrections.scans import ScanMatch
from inkmill_worker.corrections.undoing import reverse
from inkmill_worker.review.books.characters import MAX_CROPS
from inkmill_worker.review.requests import PageChange, ViewedVersion
from inkmill_worker.search.index import Index, scan_of
from inkmill_worker.search.records import units_at, unpacked

_RECENT_ACTIONS = 10_000
"""So many are searched for a request that is sent again."""
_DIRECTIONS = {
    "ttb": "downward from the right",
    "ttb_ltr": "downward from the left",
    "ltr": "left to right",
    "rtl": "right to left",
}


def save(
    index: Index, changes: Sequence[PageChange], by: str = "", seen: ViewedVersion | None = None, request: str = ""
) -> tuple[Action, int]:
    """One action for all the changes that still fit what is there, and the number of those that do not.

    A `request` that was carried out before, and whose answer was lost, gives its action again.
    """
    if not 0 < len(changes) <= MAX_CROPS:
        raise UsageError(f"One step makes from 1 to {MAX_CROPS:,} changes.")
    conflicts: list[Conflict] = []

    def compose() -> Action:
        index.catch_up()
        if seen:
            index.require_plan(seen.plan)
        unseen = index.ledger.changed_since(seen.head) - seen.own if seen else None
        corrections: list[Correction] = []
        made: list[Change] = []
        conflicts.clear()
        for row, own in _by_scan(index, changes):
            page = _PageEditing(index, row, own, by, unseen)
            for change in own:
                try:
                    corrections += [Correction(scan_of(row), edit) for edit in page.edits_for(change)]
                    made.append(change)
                except Conflict as conflict:
                    conflicts.append(conflict)
        if not corrections:
            raise conflicts[0]
        return Action(_summary(made), by, corrections, reader=index.corrected.reader, id=request)

    with index.correcting:
        index.ledger.refresh()
        recent = islice(reversed(index.ledger.actions.values()), _RECENT_ACTIONS if request else 0)
        action = next((each for each in recent if each.id == request), None) or index.ledger.append(compose)
        index.catch_up()
    return action, len(conflicts)


def undo(index: Index, number: int, by: str = "", restore: bool = False, answer: str = "") -> Action:
    with index.correcting:
        action = reverse(index.corrected, number, by, restore, answer)
        index.catch_up()
    return action


def _by_scan(index: Index, changes: Sequence[PageChange]) -> Iterator[tuple[sqlite3.Row, list[Change]]]:
    """In job order. Copies of a scan share their corrections, so a change to two of them is made once."""
    rows = {place: index.row(*place) for place in {(each.document, each.page) for each in changes}}
    placed = sorted(((rows[each.document, each.page], each.change) for each in changes), key=lambda pair: pair[0]["id"])
    # Several readings at once are names of crops, out of sight of their columns.
    are_names = len(changes) > 1 and all(each.change.do == "set" for each in changes)
    made = set()
    for row, group in groupby(placed, lambda pair: pair[0]):
        own = []
        for _, change in group:
            if (key := (row["document"] if change.do == "verdict" else scan_of(row).content, change)) not in made:
                made.add(key)
                own.append(change._replace(single=True) if are_names else change)
        if own:
            yield row, own


class _PageEditing:
    """`unseen` are the actions that the person cannot know of, or None if the request does not say."""

    def __init__(
        self, index: Index, row: sqlite3.Row, changes: Sequence[Change], by: str, unseen: set[int] | None
    ) -> None:
        self._index, self._row, self._changes, self._by, self._unseen = index, row, changes, by, unseen
        self._kind = index.corrected.applier.editor

    def edits_for(self, change: Change) -> list[Edit]:
        if change.do == "verdict":
            edits = [self._ruling(change)]
        elif self._row["status"] == "failed":
            raise UsageError("A page that could not be read cannot be corrected.")
        elif change.do in ("check", "uncheck") and self._kind.checks_pages:
            edits = [Edit("uncheck") if change.do == "uncheck" else self._check()]
        else:
            # A clash is reported ahead of any question about what the other person left there.
            self._refuse_clash(change, [Edit("insert", box=change.box)] if change.do == "draw" and change.box else [])
            try:
                edits = self._editor.edits_for(change)
            except Conflict:
                # The editor only knows that the unit is not as it was. The ledger may know who changed it.
                touching = Edit("name" if change.do == "name" else "set", box=change.box, label=change.name)
                self._refuse_clash(change, [touching] if change.box else [])
                raise
        self._refuse_clash(change, edits)
        return edits

    @cached_property
    def _editor(self) -> Editor:
        return self._kind(self._named_units() or self._index.page(self._row), self._index.declared)

    def _named_units(self) -> Page | None:
        """To name crops takes only their units. The index has those, which saves opening hundreds of pages."""
        boxes = list({change.box for change in self._changes if change.box and change.do == "set"})
        if not (self._index.by_character and boxes and all(each.single and each.do == "set" for each in self._changes)):
            return None
        row, kind = self._index.whole_row(self._row), self._index.declared.unit_kind
        if (found := units_at(row["units"], unpacked(row["measures"]), boxes)) is None:
            return None
        units = [Region(at, kind, box, 1.0, text=text) for box, (at, text) in zip(boxes, found, strict=True)]
        return Page(row["document"], row["number"], rotation=row["rotation"], regions=units)

    def _check(self) -> Edit:
        return self._index.corrected.checking(self._index.prediction(self._row), scan_of(self._row))

    def _ruling(self, change: Change) -> Edit:
        """An empty verdict takes the last one back."""
        index, name = self._index, self._row["document"]
        if not (
            document := index.db("SELECT * FROM documents WHERE document = ? AND predicted > ''", [name]).fetchone()
        ):
            raise UsageError(f"{name} has no verdict to change.")
        verdict = change.text and one_of(change.text, index.declared.review_verdicts)
        if change.was not in ("", document["verdict"]):
            raise Conflict
        extent = extent_of(list(map(scan_of, index.rows_of(name))))
        return Edit("verdict", was=document["predicted"], text=verdict, label=change.name or None, details=extent)

    def _refuse_clash(self, change: Change, edits: Sequence[Edit]) -> None:
        for edit in edits:
            for other, on_this_page in self._rivals:
                may_clash = on_this_page or "verdict" in (edit.operation, other.edit.operation)
                if may_clash and self._is_unseen(change, edit, other) and self._kind.clashes(edit, other.edit):
                    who = other.action.by or "Someone else"
                    raise Conflict(f"{who} has just changed this ({other.action.summary}). It now shows their version.")

    def _is_unseen(self, change: Change, edit: Edit, other: PageEdit) -> bool:
        """A request without `seen` shows by `was` what it knew. That says nothing of insertions and verdicts."""
        if self._unseen is not None:
            return True
        if edit.operation == other.edit.operation == "insert":
            return change.text == other.edit.text or not (
                edit.beside or other.edit.beside or other.action.by == self._by
            )
        return edit.operation == other.edit.operation == "verdict" and not change.was and other.action.by != self._by

    @cached_property
    def _rivals(self) -> list[tuple[PageEdit, bool]]:
        """The edits that the person may not have seen, the latest first, and whether each is on this very page."""
        index, unseen = self._index, self._unseen
        if unseen == set():
            return []
        rows = index.rows_of(self._row["document"]) if index.declared.verdicts else [self._row]
        return [
            (each, row["id"] == self._row["id"])
            for row in rows
            for each in reversed(index.corrected.edits(scan_of(row), undone=unseen is not None))
            if each.match is not ScanMatch.OTHER and (unseen is None or each.action.number in unseen)
        ]


def _summary(changes: Sequence[Change]) -> str:
    first, text = changes[0], changes[0].text.replace("_", " ")
    was = first.was if len({change.was for change in changes}) == 1 else "several"
    subject = f"{first.name}: " if first.name else ""
    wording = {
        "set": f"{subject}{was} → {first.text}",
        "insert": f"Inserted {first.text}",
        "draw": f"Added {subject}{first.text}",
        "delete": f"Deleted {was}",
        "role": f"{was} → {text}",
        "move": "Changed the order of lines",
        "move_unit": f"Moved {was}".strip(),
        "split": "Split a line",
        "join": "Joined two lines",
        "turn": f"Turned a block to read {_DIRECTIONS.get(first.text)}",
        "decide": f"{was.replace('_', ' ')} → {text}",
        "name": f"{was or 'Unnamed'} → {first.text}",
        "check": "Page is right",
        "uncheck": "Page is no longer marked as right",
        "verdict": f"Verdict: {text}" if text else "Verdict taken back",
    }.get(first.do, first.do)
    if first.do in ("set", "decide") and all(change.was == change.text for change in changes):
        wording = f"Confirmed {subject}{was}"
    return f"{wording} (×{len(changes):,})" if len(changes) > 1 else wording
