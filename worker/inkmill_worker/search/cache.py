"""SQLite files that can be made again from a job, in a folder that only the user can read."""

from __future__ import annotations

import hashlib
import os
import shutil
import sqlite3
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from inkmill.errors import SetupError

_UNUSED_SECONDS = 30 * 86_400
_WAIT_SECONDS = 600


def cache_folder(address: str) -> Path:
    """The job's own folder. Those of jobs that nobody has opened for a month are deleted."""
    name = hashlib.sha256(os.fsencode(f"{address} {os.environ.get('AWS_ENDPOINT_URL', '')}")).hexdigest()[:24]
    root = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "inkmill" / "jobs"
    try:
        (root / name).mkdir(0o700, parents=True, exist_ok=True)
        os.utime(root / name)
    except OSError:
        return Path(tempfile.mkdtemp(dir=_temporary().name))
    for other in root.iterdir():
        with suppress(OSError):
            if time.time() - max(path.stat().st_mtime for path in (other, *other.iterdir())) > _UNUSED_SECONDS:
                shutil.rmtree(other)
    return root / name


class Database:
    """Each thread has its own connection. Readers never wait, and writers take turns, also across processes."""

    def __init__(self, folder: Path, name: str, schema: str) -> None:
        self.path = folder / f"{name}-{hashlib.sha256(schema.encode()).hexdigest()[:8]}.sqlite"
        for other in folder.glob(f"{name}-*.sqlite*"):
            if not other.name.startswith(self.path.name):  # An earlier release's.
                other.unlink(missing_ok=True)
        self._local, self._writer = threading.local(), threading.Lock()
        setup = f"PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; {schema}"
        with self._faults():
            self._connection.executescript(setup)

    def __call__(self, query: str, values: Sequence[Any] | Mapping[str, Any] = ()) -> sqlite3.Cursor:
        return self._connection.execute(query, values)

    def value(self, query: str, values: Sequence[Any] | Mapping[str, Any] = ()) -> Any:
        row = self(query, values).fetchone()
        return row and row[0]

    def dicts(self, query: str, values: Sequence[Any] | Mapping[str, Any] = ()) -> list[dict[str, Any]]:
        return list(map(dict, self(query, values)))

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        with self._writer, self._faults(), self._connection as connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection

    @property
    def _connection(self) -> sqlite3.Connection:
        if not hasattr(self._local, "connection"):
            self._local.connection = sqlite3.connect(self.path, _WAIT_SECONDS, isolation_level=None)
            self._local.connection.row_factory = sqlite3.Row
            # SQLite's own lower() knows only ASCII.
            self._local.connection.create_function("casefold", 1, str.casefold, deterministic=True)
            self._local.connection.executescript("PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 16000000")
        connection: sqlite3.Connection = self._local.connection
        return connection

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            advice = "It is safe to delete, and XDG_CACHE_HOME moves it."
            raise SetupError(f"Cannot use the index in {self.path.parent}: {error}. {advice}") from error


@cache
def _temporary() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="inkmill-")
