"""The pages' collations, a line each. An edit only points to one, so that the ledger stays small."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Sequence
from functools import lru_cache

from inkmill.collation.record import Record
from inkmill.errors import SetupError
from inkmill_worker.corrections.ledger import FOLDER
from inkmill_worker.job.tables import to_json
from inkmill_worker.store import Store

_POINTER = re.compile(r"([0-9a-f]{32}):(\d+)")
_FILES_KEPT = 16


class Collations:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._lines = lru_cache(_FILES_KEPT)(lambda digest: store.read(_key(digest)).splitlines())

    def keep(self, records: Sequence[Record]) -> list[str]:
        """Gives a pointer to each."""
        data = "".join(f"{to_json(record.as_json())}\n" for record in records).encode()
        digest = hashlib.sha256(data).hexdigest()[:32]
        if records:
            self._store.create(_key(digest), data)
        return [f"{digest}:{line}" for line in range(len(records))]

    def record(self, pointer: str) -> Record:
        digest, _, line = pointer.partition(":")
        try:
            if _POINTER.fullmatch(pointer):
                return Record.from_json(json.loads(self._lines(digest)[int(line)]))
        except (FileNotFoundError, ValueError, TypeError, LookupError):
            pass
        raise SetupError(
            f"{self._store.address_of(_key(digest))} is missing or damaged. "
            "Restore it, or take its collation back with `inkmill collate DEST --undo`."
        )


def _key(digest: str) -> str:
    return f"{FOLDER}/collations/{digest}.jsonl"
