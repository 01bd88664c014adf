"""A job's files in order, each with its document and, where that must be known beforehand, its number of pages."""

from __future__ import annotations

import hashlib
import json
import posixpath
import sqlite3
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from inkmill.decode import SUFFIXES
from inkmill.errors import PageError, SetupError
from inkmill.files.walk import suffix_of
from inkmill.pipeline import declarations_of
from inkmill_worker.job.model import JobRequest
from inkmill_worker.sources import Entry, Opener, Skipped, list_sources, mounts
from inkmill_worker.sources.addresses import is_local, name_of
from inkmill_worker.sources.entries import entry_of, printable
from inkmill_worker.sources.signed import SignedEntries
from inkmill_worker.sources.spool import temporary_database
from inkmill_worker.system import watchdog
from inkmill_worker.system.pool import DIED, Pool
from inkmill_worker.system.secrets import masked, public

_COUNTED_AT_ONCE = 32
_WHOLE_DOCUMENTS = ("PDF", "DjVu")
_encode = json.JSONEncoder(separators=(",", ":")).encode


class File(NamedTuple):
    document: str
    entry: str
    """As JSON, without secrets."""
    content_key: int
    shares: bool
    """Its document has other files, whose page numbers depend on its own."""
    one_page: bool
    """By its name."""
    pages: int | None
    unseen: bool
    """It is known only from the previous plan."""

    @property
    def needs_counting(self) -> bool:
        return not (self.pages or self.unseen) and (self.shares or not self.one_page)


class Inventory:
    """One listing of the sources, kept on disk so that its size does not matter."""

    def __init__(
        self,
        database: sqlite3.Connection,
        request: JobRequest,
        signed: SignedEntries,
        known_sources: Collection[str],
        was_read: Callable[[Entry], bool],
    ) -> None:
        self.database, self._request = database, request
        self._grouped = request.group_by == "folder"
        self._has_unseen = False
        self.length = self.skipped = 0
        database.executescript(
            "CREATE TABLE files (id INTEGER PRIMARY KEY AUTOINCREMENT, document, entry, content, shares, one_page,"
            " pages, unseen, position, place, manifest, error);"
            "CREATE TABLE skipped (name, reason); CREATE TABLE folders (name PRIMARY KEY, place UNIQUE)"
        )
        digest = hashlib.sha256()
        listing = list_sources(
            request.sources,
            exclude=[request.dest],
            known=set(known_sources),
            zip_encoding=request.zip_encoding,
            was_read=was_read,
            unreadable=declarations_of(request.pipeline).unreadable_suffixes,
        )
        for item in listing:
            text = self.add_skipped(item) if isinstance(item, Skipped) else self._add(signed.strip(item))
            digest.update(text.encode())
        self.digest = digest.hexdigest()[:32]

    def require_scans(self) -> None:
        if not self.length:
            others = f", only {self.skipped:,} other files" if self.skipped else ""
            sources = ", ".join(public(str(source)) for source in self._request.sources)
            raise SetupError(f"There are no scans in {sources}{others}.")

    def has_listed_files(self) -> bool:
        return self.database.execute("SELECT 1 FROM files WHERE NOT unseen").fetchone() is not None

    def files(self) -> Iterator[File]:
        """A document's files follow each other, and an unseen file follows the one that it did before."""
        columns = "document, entry, content, shares, one_page, pages, unseen"
        order = "id"
        if self._grouped or self._has_unseen:
            order = "min(position) OVER (PARTITION BY document), min(id) OVER (PARTITION BY document), position, id"
        return map(File._make, self.database.execute(f"SELECT {columns} FROM files ORDER BY {order}"))

    def skipped_files(self) -> Iterator[Skipped]:
        return map(Skipped._make, self.database.execute("SELECT name, reason FROM skipped"))

    def shares_document(self, entry: Entry) -> bool:
        return self._grouped and not entry.manifest and SUFFIXES.get(suffix_of(entry.document)) not in _WHOLE_DOCUMENTS

    def add_skipped(self, file: Skipped) -> str:
        file = Skipped(printable(masked(file.name)), printable(masked(file.reason)))
        self.skipped += 1
        self.database.execute("INSERT INTO skipped VALUES (?, ?)", file)
        return _encode(file._asdict())

    def add_unseen(self, document: str, entry: Entry, pages: int | None, after: int) -> None:
        self._has_unseen = True
        self._insert(document, entry, pages, position=after, unseen=True)

    def _add(self, entry: Entry) -> str:
        self.length += 1
        document = self._folder_name(entry) if self.shares_document(entry) else entry.document
        return self._insert(document, entry, entry.pages, position=self.length, unseen=False)

    def _insert(self, document: str, entry: Entry, pages: int | None, position: int, unseen: bool) -> str:
        text = entry.encode()
        file = File(document, text, entry.content_key, self.shares_document(entry), entry.one_page, pages, unseen)
        row = (*file, position, entry.place_key, entry.manifest, entry.error and printable(entry.error))
        self.database.execute("INSERT INTO files VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
        return text

    def _folder_name(self, entry: Entry) -> str:
        """Folders of one name in two sources stay two documents."""
        if known := self.database.execute("SELECT name FROM folders WHERE place = ?", (entry.folder,)).fetchone():
            return str(known[0])
        wanted = posixpath.dirname(entry.document) or posixpath.basename(name_of(entry.folder)) or "_"
        name, number = wanted, 1
        while not self.database.execute("INSERT OR IGNORE INTO folders VALUES (?, ?)", (name, entry.folder)).rowcount:
            name = f"{wanted} ({(number := number + 1)})"
        return name


@contextmanager
def take_inventory(
    request: JobRequest,
    signed: SignedEntries,
    known_sources: Collection[str] = (),
    was_read: Callable[[Entry], bool] = lambda entry: False,
) -> Iterator[Inventory]:
    with temporary_database() as database:
        yield Inventory(database, request, signed, known_sources, was_read)


def count_pages(
    stored: Sequence[str], signed: SignedEntries, pool: Pool, scratch: Path, timeout: float
) -> list[int | None]:
    """None for a file that cannot be opened. The pool's processes do it, since a file may crash its decoder."""
    originals = signed.restore(stored)
    entries = [originals.get(text, text) for text in stored]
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
                if not mounts.deletion_of(entry):
                    mounts.require_visible(entry)
                counts.append(None)
    return counts
