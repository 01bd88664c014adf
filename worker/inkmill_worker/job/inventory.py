"""A job's files in order, each with its document and, where that must be known beforehand, its number of pages."""

from __future__ import annotations

import hashlib
import json
import posixpath
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from inkmill.decode import SUFFIXES
from inkmill.errors import PageError, SetupError
from inkmill.files.walk import suffix_of
from inkmill_worker.job.model import Request
from inkmill_worker.sources import Entry, Opener, Skipped, list_sources
from inkmill_worker.sources.addresses import is_local, name_of
from inkmill_worker.sources.entries import entry_of
from inkmill_worker.system import watchdog
from inkmill_worker.system.faults import StoreError
from inkmill_worker.system.pool import DIED, Pool

_COUNTED_AT_ONCE = 32
_WHOLE_DOCUMENTS = ("PDF", "DjVu")
_encode = json.JSONEncoder(separators=(",", ":")).encode


class File(NamedTuple):
    document: str
    entry: str
    """As JSON. It changes when the file does."""
    shares: bool
    """Its document has other files, whose page numbers depend on its own."""
    one_page: bool
    """By its name."""
    pages: int | None

    @property
    def needs_counting(self) -> bool:
        return not self.pages and (self.shares or not self.one_page)


class Inventory:
    """One listing of the sources, kept on disk so that its size does not matter."""

    def __init__(self, database: sqlite3.Connection, request: Request) -> None:
        self._database, self._grouped = database, request.group_by == "folder"
        self._digest = hashlib.sha256()
        self.length = self.skipped = 0
        database.executescript(
            "PRAGMA journal_mode = OFF; CREATE TABLE files (document, entry, shares, one_page, pages);"
            "CREATE TABLE skipped (line); CREATE TABLE folders (name PRIMARY KEY, place UNIQUE)"
        )
        for item in list_sources(request.sources, exclude=[request.dest]):
            self._add(item)
        if not self.length:
            others = f", only {self.skipped:,} other files" if self.skipped else ""
            raise SetupError(f"There are no scans in {', '.join(map(str, request.sources))}{others}.")

    @property
    def digest(self) -> str:
        return self._digest.hexdigest()[:32]

    def files(self) -> Iterator[File]:
        order = "min(rowid) OVER (PARTITION BY document), rowid" if self._grouped else "rowid"
        return map(File._make, self._database.execute(f"SELECT * FROM files ORDER BY {order}"))

    def skipped_lines(self) -> Iterator[str]:
        return (f"{line}\n" for (line,) in self._database.execute("SELECT line FROM skipped"))

    def _add(self, item: Entry | Skipped) -> None:
        if isinstance(item, Skipped):
            self.skipped += 1
            text = _encode(item._asdict())
            self._database.execute("INSERT INTO skipped VALUES (?)", (text,))
        else:
            self.length += 1
            text, shares = _encode(_trimmed(item)), self._grouped and _is_page_image(item)
            document = self._folder_name(item) if shares else item.document
            file = File(document, text, shares, item.one_page, item.pages)
            self._database.execute("INSERT INTO files VALUES (?, ?, ?, ?, ?)", file)
        self._digest.update(text.encode())

    def _folder_name(self, entry: Entry) -> str:
        """Folders of one name in two sources stay two documents."""
        if known := self._database.execute("SELECT name FROM folders WHERE place = ?", (entry.folder,)).fetchone():
            return str(known[0])
        wanted = posixpath.dirname(entry.document) or posixpath.basename(name_of(entry.folder)) or "_"
        name, number = wanted, 1
        while not self._database.execute("INSERT OR IGNORE INTO folders VALUES (?, ?)", (name, entry.folder)).rowcount:
            name = f"{wanted} ({(number := number + 1)})"
        return name


@contextmanager
def take_inventory(request: Request) -> Iterator[Inventory]:
    try:
        with closing(sqlite3.connect("")) as database:
            yield Inventory(database, request)
    except sqlite3.OperationalError as error:
        raise StoreError(f"Cannot keep the list of files in {tempfile.gettempdir()}: {error}.") from error


def count_pages(entries: Sequence[str], pool: Pool, scratch: Path, timeout: float) -> list[int | None]:
    """None for a file that cannot be opened. The pool's processes do it, since a file may crash its decoder."""
    size = max(1, min(_COUNTED_AT_ONCE, len(entries) // pool.size))
    batches = [entries[start : start + size] for start in range(0, len(entries), size)]
    counts: list[int | None] = []
    for batch, counted in zip(batches, pool.map(_count, [(batch, scratch, timeout) for batch in batches]), strict=True):
        if counted is DIED:
            singly = pool.map(_count, [([entry], scratch, timeout) for entry in batch])
            counted = [None if one is DIED else one[0] for one in singly]
        counts += counted
    return counts


def _count(texts: Sequence[str], scratch: Path, timeout: float) -> list[int | None]:
    entries = list(map(entry_of, texts))
    counts: list[int | None] = []
    with Opener() as opener, ThreadPoolExecutor(16) as fetchers:
        remote = [entry for entry in entries if not is_local(entry.address)]
        list(fetchers.map(lambda entry: opener.prefetch(entry, whole=False), remote))
        for entry in entries:
            try:
                with watchdog.watched(scratch, timeout), opener.open(entry) as document:
                    counts.append(len(document))
            except (PageError, MemoryError):
                counts.append(None)
    return counts


def _trimmed(entry: Entry) -> list[object]:
    """Without the unused fields at its end, so that a field added later changes no file's identity."""
    values: list[object] = list(entry)
    while values[-1] is None:
        values.pop()
    return values


def _is_page_image(entry: Entry) -> bool:
    return not entry.manifest and SUFFIXES.get(suffix_of(entry.document)) not in _WHOLE_DOCUMENTS
