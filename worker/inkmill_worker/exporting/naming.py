"""Which pages make a volume, and what each exported file is called. Kept on disk, so that size does not matter."""

from __future__ import annotations

import posixpath
import sqlite3
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import count
from typing import Any, NamedTuple

from inkmill.decode import SUFFIXES
from inkmill.files.walk import suffix_of
from inkmill.pipeline import declarations_of
from inkmill_worker.exporting.formats import IMAGES, ExportFormat
from inkmill_worker.results import Results
from inkmill_worker.sources import Entry
from inkmill_worker.sources.addresses import is_web, name_of
from inkmill_worker.sources.entries import contained, entry_of
from inkmill_worker.system.secrets import public

_COLUMNS = ("document", "page", "status", "source_entry", "source_page", "source_pages", "source_digest")
_DROPPED_SUFFIXES = {*SUFFIXES, ".zip", ".cbz", ".json"}
_MAX_NAME_BYTES = 235
"""It leaves room for a number and a suffix within the 255 that file systems allow."""
_SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE taken (name PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE names (owner PRIMARY KEY, short, long, folded, suffix, name);
CREATE TABLE pages (volume, owner, failed, fragment, row, document, page, entry, source_page, source_pages, digest);
"""
_SLOTS = """
SELECT name, suffix, failed, entry, count(*) OVER whole, row_number() OVER (whole ORDER BY pages.rowid),
    fragment, row, document, page, source_page, source_pages, digest
FROM pages JOIN names USING (owner) WINDOW whole AS (PARTITION BY volume)
ORDER BY min(pages.rowid) OVER whole, pages.rowid
"""


class Slot(NamedTuple):
    """A stored page, and where it goes."""

    file: str
    entry: Entry
    volume_pages: int
    position: int
    fragment: int
    row: int
    document: str
    page: int
    source_page: int
    source_pages: int | None
    digest: str | None

    @property
    def scan_name(self) -> str:
        """The file's path within its SOURCE. A manifest's image has its address on the web, or else its own name."""
        if not self.entry.manifest:
            return self.entry.document
        address = self.entry.address
        return public(address) if is_web(address) else posixpath.basename(address)


class _NameRequest(NamedTuple):
    """What has a name of its own: a volume, or a source file."""

    owner: str
    name: str
    numbered: bool = False
    """It becomes a folder, with a numbered file for each page."""
    literal: bool = False
    """What follows its last dot is no suffix."""


class _Candidates(NamedTuple):
    """A row of `names`."""

    owner: str
    short: str
    long: str
    folded: str
    suffix: str


class Catalogue:
    def __init__(self, database: sqlite3.Connection, results: Results, format: ExportFormat) -> None:
        self._database, self._format, self._sources = database, format, results.job.plan.sources
        self._pdf_per_page = declarations_of(results.pipeline).pdf_per_page
        self.inputs: set[str] = set()
        """The addresses of the inputs, and of their folders, that are named as something exported could be."""
        database.executescript(_SCHEMA)
        for number, fragment in enumerate(results.fragments):
            self._add(number, fragment.columns(_COLUMNS).to_pylist())
        self._grant_names()

    def slots(self) -> Iterator[Slot]:
        """Volume by volume. A failed page keeps its position, but has no file of its own."""
        for name, suffix, failed, entry, *rest in self._database.execute(_SLOTS):
            if self._format.scope == "volume" or not failed:
                slot = Slot(name, entry_of(entry), *rest)
                number = slot.page if slot.entry.manifest else slot.source_page
                yield slot if suffix else slot._replace(file=f"{name}/{number:04d}{self._format.suffix}")

    def names(self) -> Iterator[str]:
        return (name for (name,) in self._database.execute("SELECT name FROM names"))

    def _add(self, fragment: int, pages: list[dict[str, Any]]) -> None:
        requests: dict[str, _NameRequest] = {}
        suffix = posixpath.splitext(f"name{self._format.suffix}")[1]
        for row, page in enumerate(pages):
            entry = entry_of(page["source_entry"])
            volume = self._volume(page["document"], entry, page["source_pages"])
            several = bool(entry.manifest) or (page["source_pages"] or 1) > 1
            own = volume if self._format.scope == "volume" else _NameRequest(entry.document, entry.document, several)
            requests.setdefault(own.owner, own)
            page.update(volume=volume.owner, owner=own.owner, fragment=fragment, row=row)
            self.inputs.update(each for each in (entry.address, entry.manifest) if each and suffix_of(each) == suffix)
            if posixpath.basename(folder := posixpath.dirname(entry.address)).casefold() == IMAGES:
                self.inputs.add(folder)
        self._database.executemany(
            "INSERT INTO pages VALUES (:volume, :owner, :status = 'failed', :fragment, :row, :document, :page, "
            ":source_entry, :source_page, :source_pages, :source_digest)",
            pages,
        )
        candidates = [self._candidates(request) for request in requests.values()]
        self._database.executemany("INSERT OR IGNORE INTO names VALUES (?, ?, ?, ?, ?, NULL)", candidates)
        folders = {(folder,) for each in candidates for folder in _folders(posixpath.dirname(each.folded))}
        self._database.executemany("INSERT OR IGNORE INTO taken VALUES (?)", folders)

    def _volume(self, document: str, entry: Entry, pages: int | None) -> _NameRequest:
        is_folder = not entry.member or "/" in entry.member
        if document != entry.document:
            return _NameRequest(f"document {document}", document, literal=is_folder)
        whole = SUFFIXES.get(suffix_of(document)) in ("PDF", "DjVu") and not (pages and self._pdf_per_page)
        alone = self._sources == [entry.address] and not entry.member
        if whole or alone or entry.manifest or (pages or 1) > 1:
            return _NameRequest(f"document {document}", document)
        folder = posixpath.dirname(document) or posixpath.basename(name_of(entry.folder))
        return _NameRequest(f"folder {entry.folder}", folder, literal=is_folder)

    def _candidates(self, request: _NameRequest) -> _Candidates:
        long, suffix = contained(request.name), "" if request.numbered else self._format.suffix
        short = long if request.literal or suffix_of(long) not in _DROPPED_SUFFIXES else posixpath.splitext(long)[0]
        short, long = _fitted(short), _fitted(long)
        return _Candidates(request.owner, short, long, _folded(short + suffix), suffix)

    def _grant_names(self) -> None:
        """A name loses its suffix unless another would then be the same. The last resort is a number."""
        rows = self._database.execute(
            "SELECT rowid, short, long, suffix, count(*) OVER (PARTITION BY folded) FROM names ORDER BY rowid"
        )
        for row, short, long, suffix, rivals in rows:
            name = next(stem + suffix for stem in _stems(short, long, rivals > 1) if self._take(stem + suffix))
            self._database.execute("UPDATE names SET name = ? WHERE rowid = ?", (name, row))

    def _take(self, name: str) -> bool:
        return bool(self._database.execute("INSERT OR IGNORE INTO taken VALUES (?)", (_folded(name),)).rowcount)


def _stems(short: str, long: str, contested: bool) -> Iterator[str]:
    if not contested:
        yield short
    yield long
    yield from (f"{long} ({number})" for number in count(2))


def _folded(name: str) -> str:
    """Names that differ only in case or composition are one file on macOS and Windows."""
    return unicodedata.normalize("NFC", name).casefold()


def _fitted(name: str) -> str:
    parts = (part.encode()[:_MAX_NAME_BYTES].decode(errors="ignore") for part in contained(name).split("/"))
    return "/".join(parts)


@lru_cache(16)
def _folders(path: str) -> tuple[str, ...]:
    return (*_folders(posixpath.dirname(path)), path) if path else ()
