"""Which pages make a volume, and what each exported file is called. Kept on disk, so that size does not matter."""

from __future__ import annotations

import posixpath
import sqlite3
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import count
from typing import NamedTuple

from inkmill.decode import SUFFIXES
from inkmill.files.walk import suffix_of
from inkmill_worker.exporting.formats import Format
from inkmill_worker.job.fragments import Fragment
from inkmill_worker.job.model import Plan
from inkmill_worker.sources import Entry
from inkmill_worker.sources.addresses import name_of
from inkmill_worker.sources.entries import contained, entry_of

_COLUMNS = ("document", "page", "status", "source_entry", "source_page", "source_pages")
_DROPPED_SUFFIXES = {*SUFFIXES, ".zip", ".cbz", ".json"}
_LONGEST_NAME = 235
"""In bytes. It leaves room for a number and a suffix within the 255 that file systems allow."""


class Slot(NamedTuple):
    """A stored page, and where it goes."""

    file: str
    volume_pages: int
    position: int
    piece: int
    row: int
    document: str
    page: int
    entry: str
    source_page: int


class _NameRequest(NamedTuple):
    """What has a name of its own: a volume, or a source file."""

    owner: str
    name: str
    numbered: bool = False
    """It becomes a folder, with a numbered file for each page."""
    literal: bool = False
    """What follows its last dot is no suffix."""


class Catalogue:
    def __init__(self, database: sqlite3.Connection, pieces: Sequence[Fragment], format: Format, plan: Plan) -> None:
        self._database, self._format, self._plan = database, format, plan
        self.inputs: set[str] = set()
        """The addresses of the scans that end as the exported files do."""
        database.executescript(
            "PRAGMA journal_mode = OFF; CREATE TABLE taken (name PRIMARY KEY) WITHOUT ROWID;"
            "CREATE TABLE wishes (owner PRIMARY KEY, short, long, folded, suffix, name);"
            "CREATE TABLE pages (volume, owner, failed, piece, row, document, page, entry, source_page)"
        )
        for number, piece in enumerate(pieces):
            columns = (column.to_pylist() for column in piece.columns(_COLUMNS).select(_COLUMNS).columns)
            self._add(number, zip(*columns, strict=True))
        self._grant_names()

    def slots(self) -> Iterator[Slot]:
        """Volume by volume. A failed page keeps its position, but has no file of its own."""
        rows = self._database.execute(
            "SELECT name, suffix, failed, count(*) OVER whole, row_number() OVER (whole ORDER BY pages.rowid), "
            "piece, row, document, page, entry, source_page FROM pages JOIN wishes USING (owner) "
            "WINDOW whole AS (PARTITION BY volume) ORDER BY min(pages.rowid) OVER whole, pages.rowid"
        )
        for name, suffix, failed, *rest in rows:
            if self._format.by_volume or not failed:
                slot = Slot(name, *rest)
                number = slot.page if entry_of(slot.entry).manifest else slot.source_page
                yield slot if suffix else slot._replace(file=f"{name}/{number:04d}{self._format.suffix}")

    def names(self) -> Iterator[str]:
        return (name for (name,) in self._database.execute("SELECT name FROM wishes"))

    def _add(self, piece: int, rows: Iterator[tuple[str, int, str, str, int, int | None]]) -> None:
        pages = []
        wishes: dict[str, _NameRequest] = {}
        for row, (document, page, status, text, source_page, source_pages) in enumerate(rows):
            entry = entry_of(text)
            volume = self._volume(document, entry, source_pages)
            several = bool(entry.manifest) or (source_pages or 1) > 1
            wish = volume if self._format.by_volume else _NameRequest(entry.document, entry.document, several)
            wishes.setdefault(wish.owner, wish)
            pages.append((volume.owner, wish.owner, status == "failed", piece, row, document, page, text, source_page))
            if suffix_of(entry.address) == self._format.suffix:
                self.inputs.add(entry.address)
        self._database.executemany("INSERT INTO pages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", pages)
        spelt = [self._spelt(wish) for wish in wishes.values()]
        self._database.executemany("INSERT OR IGNORE INTO wishes VALUES (?, ?, ?, ?, ?, NULL)", spelt)
        folders = {(folder,) for _, _, _, folded, _ in spelt for folder in _folders(posixpath.dirname(folded))}
        self._database.executemany("INSERT OR IGNORE INTO taken VALUES (?)", folders)

    def _volume(self, document: str, entry: Entry, pages: int | None) -> _NameRequest:
        is_folder = not entry.member or "/" in entry.member
        if document != entry.document:
            return _NameRequest(f"document {document}", document, literal=is_folder)
        # Libraries keep books as a PDF a leaf, but anywhere else a PDF of one page is a whole document.
        whole = SUFFIXES.get(suffix_of(document)) in ("PDF", "DjVu") and (
            not pages or self._plan.identity.pipeline != "books"
        )
        alone = self._plan.sources == [entry.address] and not entry.member
        if whole or alone or entry.manifest or (pages or 1) > 1:
            return _NameRequest(f"document {document}", document)
        folder = posixpath.dirname(document) or posixpath.basename(name_of(entry.folder))
        return _NameRequest(f"folder {entry.folder}", folder, literal=is_folder)

    def _spelt(self, wish: _NameRequest) -> tuple[str, str, str, str, str]:
        long, suffix = contained(wish.name), "" if wish.numbered else self._format.suffix
        short = long if wish.literal or suffix_of(long) not in _DROPPED_SUFFIXES else posixpath.splitext(long)[0]
        short, long = _fitted(short), _fitted(long)
        return wish.owner, short, long, _folded(short + suffix), suffix

    def _grant_names(self) -> None:
        """A name loses its suffix unless another would then be the same. The last resort is a number."""
        wishes = self._database.execute(
            "SELECT rowid, short, long, suffix, count(*) OVER (PARTITION BY folded) FROM wishes ORDER BY rowid"
        )
        for row, short, long, suffix, rivals in wishes:
            stems = (
                short if number == 0 else f"{long} ({number})" if number > 1 else long for number in count(rivals > 1)
            )
            name = next(stem + suffix for stem in stems if self._take(stem + suffix))
            self._database.execute("UPDATE wishes SET name = ? WHERE rowid = ?", (name, row))

    def _take(self, name: str) -> bool:
        return bool(self._database.execute("INSERT OR IGNORE INTO taken VALUES (?)", (_folded(name),)).rowcount)


def _folded(name: str) -> str:
    """Names that differ only in case or composition are one file on macOS and Windows."""
    return unicodedata.normalize("NFC", name).casefold()


def _fitted(name: str) -> str:
    parts = (part.encode()[:_LONGEST_NAME].decode(errors="ignore") for part in contained(name).split("/"))
    return "/".join(parts)


@lru_cache(16)
def _folders(path: str) -> tuple[str, ...]:
    return (*_folders(posixpath.dirname(path)), path) if path else ()
