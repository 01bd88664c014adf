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

from inkmill.editing.edits import Edit
from inkmill.errors import SetupError
from inkmill_worker.corrections.scans import Content, SourcePageKey
from inkmill_worker.job.tables import to_json
from inkmill_worker.store import Store

FORMAT = 2
FOLDER = "corrections"
_LOG, _PACKS = f"{FOLDER}/log", f"{FOLDER}/packs"
_PACK = 256
"""So many actions are also copied into one file, which saves a request for each when S3 is read."""
_READERS = 8


class Correction(NamedTuple):
    scan: SourcePageKey
    edit: Edit


class Action(NamedTuple):
    """One step of one person or program, saved and undone as a whole. Its fields' names are keys in users' files."""

    summary: str
    by: str = ""
    edits: Sequence[Correction] = ()
    undoes: Sequence[int] = ()
    restores: Sequence[int] = ()
    automatic: bool = False
    """A program made it. What a person says of the same place outranks it, whenever that was said."""
    reader: str = ""
    """A digest of the identity of the job whose readings it corrected."""
    number: int = 0
    id: str = ""
    time: str = ""

    def encode(self) -> bytes:
        edits = [{"sheet": scan, **edit.as_json()} for scan, edit in self.edits]
        return f"{to_json({'format': FORMAT, **self._asdict(), 'edits': edits})}\n".encode()


class Ledger:
    """Threads may share one."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.actions: dict[int, Action] = {}
        self.undone: set[int] = set()
        self.head = 0
        self.scans: dict[SourcePageKey, None] = {}
        """All that were ever corrected, in that order."""
        self._edits: dict[Content, list[tuple[Action, Edit]]] = defaultdict(list)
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
                action = compose()
                action = action._replace(number=self.head + 1, id=action.id or uuid.uuid4().hex, time=now)
                key = _key(_LOG, action.number)
                # A request that S3 carried out but did not answer is repeated, and then finds its own file.
                if self.store.create(key, action.encode()) or self._read(key)[0].id == action.id:
                    break
            self._take([action])
            if action.number % _PACK == 0:
                pack = b"".join(each.encode() for each in self.since(action.number - _PACK))
                self.store.write(_key(_PACKS, action.number), pack)
            return action

    def since(self, number: int) -> list[Action]:
        return [self.actions[later] for later in range(number + 1, self.head + 1) if later in self.actions]

    def changed_since(self, number: int) -> set[int]:
        """The numbers of the actions that were made, undone or restored after that one."""
        changed = {each for action in self.since(number) for each in (action.number, *action.undoes, *action.restores)}
        return changed & self.actions.keys()

    def edits_of(self, content: Content) -> Sequence[tuple[Action, Edit]]:
        """Oldest first, undone ones too."""
        return self._edits.get(content, ())

    def _take(self, actions: Iterable[Action]) -> None:
        for action in actions:
            self.actions[action.number] = action
            for scan, edit in action.edits:
                self.scans[scan] = None
                self._edits[scan.content].append((action, edit))
            self.undone.update(action.undoes)
            self.undone.difference_update(action.restores)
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
    if version == 1:
        stored |= {name: [stored[name]] if stored.get(name) else [] for name in ("undoes", "restores")}
    edits = [Correction(SourcePageKey(*edit.pop("sheet")), Edit.from_json(edit)) for edit in stored["edits"]]
    return Action(**stored | {"edits": edits})


def _key(folder: str, number: int) -> str:
    return f"{folder}/{number:09d}.jsonl"
