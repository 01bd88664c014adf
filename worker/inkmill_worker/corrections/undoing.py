"""Undoing and restoring an action, without hiding or losing what was done after it."""

from __future__ import annotations

from collections.abc import Iterator

from inkmill.editing.edits import Conflict, Edit, Question
from inkmill.errors import UsageError
from inkmill_worker.corrections.corrected import Corrected
from inkmill_worker.corrections.ledger import Action
from inkmill_worker.corrections.scans import ScanMatch, SourcePageKey

_MAX_NAMED = 3


def reverse(corrected: Corrected, number: int, by: str = "", restore: bool = False, answer: str = "") -> Action:
    """Raises `Question` where later actions stand in the way. Its one answer names them, and undoes them too."""
    ledger = corrected.ledger

    def compose() -> Action:
        if not (action := ledger.actions.get(number)) or not action.edits:
            raise UsageError(f"There is no correction {number}.")
        if (number in ledger.undone) != restore:
            raise Conflict(f"This has just been {'restored' if restore else 'undone'} already.")
        later = _in_the_way(corrected, action, restore)
        consent = f"undo {' '.join(map(str, later))}"
        if later and answer != consent:
            named = [_described(ledger.actions[each]) for each in later[:_MAX_NAMED]]
            more = f" and {len(later) - _MAX_NAMED} more" if len(later) > _MAX_NAMED else ""
            raise Question(f"This was changed again later: {'; '.join(named)}{more}. Undo that too?", [consent])
        if restore:
            return Action(action.summary, by, undoes=later, restores=[number])
        return Action(action.summary, by, undoes=[number, *later])

    return ledger.append(compose)


def _in_the_way(corrected: Corrected, action: Action, restore: bool) -> list[int]:
    """A later action is, if it would be lost or doubled, or if it would leave nothing to be seen of the step."""
    editor, all_hidden = corrected.applier.editor, True
    building: set[int] = set()
    hiding: set[int] = set()
    later_edits = {scan: list(_later(corrected, action, scan)) for scan in {scan for scan, _ in action.edits}}
    for scan, edit in action.edits:
        hides = {number for number, later in later_edits[scan] if editor.supersedes(later, edit)}
        hiding, all_hidden = hiding | hides, all_hidden and bool(hides)
        for number, later in later_edits[scan] if edit.operation == "insert" and not action.automatic else ():
            doubles = later.operation == "insert" and later.text == edit.text and editor.clashes(edit, later)
            if doubles if restore else editor.builds_on(later, edit):
                building.add(number)
    return sorted(building | hiding if all_hidden and not action.automatic else building)


def _later(corrected: Corrected, action: Action, scan: SourcePageKey) -> Iterator[tuple[int, Edit]]:
    for each in corrected.edits(next(iter(corrected.linked_pages(scan)), scan)):
        if each.action.number > action.number and not each.action.automatic and each.match is not ScanMatch.OTHER:
            yield each.action.number, each.edit


def _described(action: Action) -> str:
    return f"{action.summary} ({action.by})" if action.by else action.summary
