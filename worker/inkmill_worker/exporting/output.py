"""Writing into --out. A file of the same name is replaced, unless it is an edited export or lies among the scans.

The record of what was exported lies with the job, so that --out holds nothing but the files.
"""

from __future__ import annotations

import hashlib
import os
import shutil
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO

from inkmill.errors import PageError
from inkmill_worker.exporting.destinations import is_within, real_address
from inkmill_worker.store import Store
from inkmill_worker.store.keys import EXPORTS
from inkmill_worker.system.faults import StoreError, disk_faults

WRITE_THREADS = 8
"""They wait for the disk or for S3."""
_DATABASE, _LOG_SUFFIX = "recorded.sqlite", ".written"


@contextmanager
def recording(store: Store, out: Store, format: str, scratch: Path) -> Iterator[None]:
    """Around all use of `Output` with this scratch folder, in any process. A stopped export is recorded too.

    `store` is the job's. Results that can only be read are exported all the same, without a record.
    """
    key = _record_key(store, out, format)
    with _database(scratch) as database:
        database.execute("CREATE TABLE files (name PRIMARY KEY, digest) WITHOUT ROWID")
        _load_record(database, store, key)
    try:
        yield
    finally:
        if logs := list(scratch.glob(f"*{_LOG_SUFFIX}")):
            with suppress(StoreError), _database(scratch) as database, store.writing(key) as record:
                _load_record(database, store, key)  # Another export may have gone to the same place.
                for log in logs:
                    with log.open("rb") as lines:
                        _load(database, lines)
                record.writelines(_line(name, digest) for name, digest in database.execute("SELECT * FROM files"))


def _record_key(dest: Store, out: Store, format: str) -> str:
    root, folder = (f"{real_address(store.address).rstrip('/')}/" for store in (dest, out))
    if folder.startswith(root):
        return f"{EXPORTS}/in/{folder.removeprefix(root)}{format}.sha256"
    return f"{EXPORTS}/out/{hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]}/{format}.sha256"


class Output:
    """For one process. Its methods raise `PageError` rather than replace a file of someone else's."""

    def __init__(self, store: Store, scratch: Path, sources: Sequence[str]) -> None:
        self._store, self._scratch, self._sources, self._lock = store, scratch, sources, threading.Lock()
        self._recorded = sqlite3.connect(scratch / _DATABASE, check_same_thread=False)

    def close(self) -> None:
        self._recorded.close()

    def write(self, name: str, data: bytes) -> None:
        if not self._is_current(name, digest := hashlib.sha256(data).hexdigest()):
            self._store.write(name, data)
        self._log(name, digest)

    def stream(self, name: str, write: Callable[[IO[bytes]], None], attachments: Mapping[str, Path] = {}) -> None:
        """The attachments appear first, and none does unless all may."""
        with self._store.writing(name) as file:
            write(file)
            self._is_current(name, digest := _digest(file))
            with ThreadPoolExecutor(WRITE_THREADS) as threads:
                copies = list(threads.map(self._checked_copy, attachments, attachments.values()))
                list(threads.map(lambda copy: copy(), copies))
        self._log(name, digest)

    def _checked_copy(self, name: str, path: Path) -> Callable[[], None]:
        with path.open("rb") as file:
            digest = _digest(file)
        if self._is_current(name, digest):
            return partial(self._log, name, digest)
        return partial(self._copy, name, path, digest)

    def _copy(self, name: str, path: Path, digest: str) -> None:
        with path.open("rb") as source, self._store.writing(name) as file:
            shutil.copyfileobj(source, file)
        self._log(name, digest)

    def _is_current(self, name: str, digest: str) -> bool:
        """Whether the file has this content already. Raises if it has another, which is not ours to replace."""
        if not (found := self._store.stat(name)):
            return False
        with self._store.open(name, found.size) as file, disk_faults(self._store.address):
            present = _digest(file)
        with self._lock:
            recorded = self._recorded.execute("SELECT digest FROM files WHERE name = ?", (name,)).fetchone()
        if present == digest:
            return True
        address, advice = self._store.address_of(name), "Move or delete it, or choose another --out."
        if recorded and recorded != (present,):
            raise PageError(f"{address} has been changed since it was exported. {advice}")
        if not recorded and is_within(address, self._sources):
            raise PageError(f"{address} lies among the scans, and is not recorded as an earlier export. {advice}")
        return False

    def _log(self, name: str, digest: str) -> None:
        log = self._scratch / f"{os.getpid()}{_LOG_SUFFIX}"
        with self._lock, disk_faults(self._scratch), log.open("ab") as file:
            file.write(_line(name, digest))


@contextmanager
def _database(scratch: Path) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(scratch / _DATABASE)) as database, database:
        database.execute("PRAGMA synchronous = OFF")
        yield database


def _load_record(database: sqlite3.Connection, store: Store, key: str) -> None:
    if found := store.stat(key):
        with store.open(key, found.size) as file:
            _load(database, file)


def _load(database: sqlite3.Connection, lines: Iterable[bytes]) -> None:
    pairs = (line.decode(errors="replace").rstrip("\r\n").partition("  ") for line in lines)
    database.executemany("REPLACE INTO files VALUES (?, ?)", ((name, digest) for digest, _, name in pairs if name))


def _line(name: str, digest: str) -> bytes:
    return f"{digest}  {name}\n".encode()


def _digest(file: IO[bytes]) -> str:
    digest = hashlib.sha256()
    file.seek(0)
    while chunk := file.read(1 << 22):
        digest.update(chunk)
    return digest.hexdigest()
