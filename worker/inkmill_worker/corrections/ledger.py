"""A job's corrections: numbered files in DEST/corrections that are created once and never changed.

Whoever creates the next number first wins it, so any number of people and servers agree on one order.
"""

from __future__ import annotations

import json
import re
import threading
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import NamedTuple

from inkmill.errors import SetupError, UsageError
from inkmill_worker.corrections.edits import Edit
from inkmill_worker.job.tables import to_json
from inkmill_worker.store import Store

FORMAT = 1
FOLDER = "corrections"
_LOG, _PACKS = f"{FOLDER}/log", f"{FOLDER}/packs"
_PACK = 256
"""So many actions are also copied into one file, which saves a request for each when S3 is read."""
_READERS = 8


class Action(NamedTuple):
    """One step of one person, saved and undone as a whole."""

    summary: str
    by: str = ""
    edits: Sequence[Edit] = ()
    undoes: int | None = None
    restores: int | None = None
    number: int = 0
    id: str = ""
    time: str = ""

    def encode(self) -> bytes:
        edits = [edit.as_json() for edit in self.edits]
        return f"{to_json({'format': FORMAT, **self._asdict(), 'edits': edits})}\n".encode()


class Ledger:
    """Threads may share one."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.actions: dict[int, Action] = {}
        self.undone: set[int] = set()
        self.head = 0
        self._edits: dict[tuple[str, int], list[tuple[int, Edit]]] = defaultdict(list)
        self._lock = threading.RLock()
        packs, numbers = self._numbers(_PACKS), self._numbers(_LOG)
        keys = {number: _key(_PACKS, number) for number in packs}
        keys |= {number: _key(_LOG, number) for number in numbers if number + -number % _PACK not in packs}
        with ThreadPoolExecutor(_READERS) as readers:
            for actions in readers.map(self._read, [keys[number] for number in sorted(keys)]):
                self._take(actions)

    def refresh(self) -> None:
        """Take in what others have added."""
        with self._lock:
            while self.store.stat(key := _key(_LOG, self.head + 1)):
                self._take(self._read(key))

    def append(self, compose: Callable[[], Action]) -> Action:
        """Save what `compose` makes of the present state. It is asked again if someone else gets in first."""
        with self._lock:
            while True:
                self.refresh()
                now = datetime.now(UTC).isoformat(timespec="seconds")
                action = compose()._replace(number=self.head + 1, id=uuid.uuid4().hex, time=now)
                key = _key(_LOG, action.number)
                # A request that S3 carried out but did not answer is repeated, and then finds its own file.
                if self.store.create(key, action.encode()) or self._read(key)[0].id == action.id:
                    break
            self._take([action])
            if action.number % _PACK == 0:
                pack = b"".join(each.encode() for each in self.since(action.number - _PACK))
                self.store.write(_key(_PACKS, action.number), pack)
            return action

    def undo(self, number: int, by: str = "", restore: bool = False) -> Action:
        def compose() -> Action:
            if number not in self.actions or not self.actions[number].edits:
                raise UsageError(f"There is no correction {number}.")
            summary = self.actions[number].summary
            return Action(summary, by, restores=number) if restore else Action(summary, by, undoes=number)

        return self.append(compose)

    def since(self, number: int) -> list[Action]:
        return [self.actions[later] for later in range(number + 1, self.head + 1) if later in self.actions]

    def sheets_changed_since(self, number: int) -> set[tuple[str, int]]:
        actions = (self.actions.get(action.undoes or action.restores or 0, action) for action in self.since(number))
        return {edit.sheet.key for action in actions for edit in action.edits}

    def edits_of(self, sheet: tuple[str, int]) -> list[tuple[int, Edit]]:
        """Those in force, oldest first, each with its action's number."""
        return [entry for entry in self._edits.get(sheet, ()) if entry[0] not in self.undone]

    def _take(self, actions: Iterable[Action]) -> None:
        for action in actions:
            self.actions[action.number] = action
            for edit in action.edits:
                self._edits[edit.sheet.key].append((action.number, edit))
            if action.undoes:
                self.undone.add(action.undoes)
            self.undone.discard(action.restores or 0)
            self.head = action.number

    def _numbers(self, folder: str) -> set[int]:
        names = (re.fullmatch(rf"{folder}/(\d{{9}})\.jsonl", found.key) for found in self.store.list(folder))
        return {int(name[1]) for name in names if name}

    def _read(self, key: str) -> list[Action]:
        try:
            actions = [_decoded(line) for line in self.store.read(key).splitlines()]
            if key.endswith(f"/{actions[-1].number:09d}.jsonl"):
                return actions
        except (ValueError, TypeError, LookupError, AttributeError):
            pass
        raise SetupError(f"{self.store.address_of(key)} is damaged. Restore it, or remove it to go on without it.")


def _decoded(line: bytes) -> Action:
    stored = json.loads(line)
    if (version := stored.pop("format")) > FORMAT:
        raise SetupError(f"The corrections have format {version}, which needs a newer inkmill than this one.")
    return Action(**stored | {"edits": [Edit.from_json(edit) for edit in stored["edits"]]})


def _key(folder: str, number: int) -> str:
    return f"{folder}/{number:09d}.jsonl"
