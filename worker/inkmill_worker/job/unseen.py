"""Absence is not deletion: the files of the previous plan that a new listing lacks keep their place in the job."""

from __future__ import annotations

import posixpath
import sqlite3
from collections.abc import Iterable, Iterator
from itertools import count
from typing import NamedTuple

from inkmill_worker.job.inventory import Inventory
from inkmill_worker.job.reuse import PreviousFile
from inkmill_worker.sources import Entry, Skipped
from inkmill_worker.sources.entries import entry_of

_NOT_LISTED = "The file is not there, or no SOURCE names it."
_INDEXES = (
    "CREATE INDEX IF NOT EXISTS by_content ON files (content); CREATE INDEX IF NOT EXISTS by_place ON files (place);"
    "CREATE INDEX IF NOT EXISTS by_manifest ON files (manifest) WHERE manifest IS NOT NULL"
)


class Unseen(NamedTuple):
    name: str
    pages: int
    """Those that are finished."""
    reason: str


class _Listed(NamedTuple):
    row: int
    document: str
    entry: str
    error: str | None


def count_unseen_pages(inventory: Inventory, previous: Iterable[PreviousFile]) -> int:
    """The finished pages that the inventory neither keeps nor can read again."""
    database = inventory.database
    database.executescript(_INDEXES)

    def is_unseen(entry: Entry) -> bool:
        query = "SELECT error FROM files WHERE place = ? OR content = ?"
        errors = database.execute(query, (entry.place_key, entry.content_key)).fetchall()
        return all(error for (error,) in errors) if errors else not _is_withdrawn(database, entry)

    return sum(file.finished_pages for file in previous if not file.entry.error and is_unseen(file.entry))


def _is_withdrawn(database: sqlite3.Connection, entry: Entry) -> bool:
    """A canvas of a manifest that can be read is like a page of a changed file.

    The error for a missing file or an unreadable folder, which have no version, stands for no file.
    """
    if entry.manifest:
        query = "SELECT 1 FROM files WHERE manifest = ? AND NOT unseen"
        return database.execute(query, (entry.manifest,)).fetchone() is not None
    return bool(entry.error) and entry.version in ("", "0")


class UnseenFiles:
    """Adds them to an inventory. While there are any, the others keep their names too."""

    def __init__(self, inventory: Inventory) -> None:
        self._inventory, self._database = inventory, inventory.database
        self.files = self.pages = 0

    def add(self, previous: Iterable[PreviousFile]) -> None:
        self._database.executescript(_INDEXES)
        self._database.executescript(
            "CREATE TABLE names (listed UNIQUE, kept UNIQUE); CREATE TABLE entries (row INTEGER PRIMARY KEY, entry);"
            "CREATE TABLE unseen (name, pages, reason, container, manifest_name, document, folder);"
            "CREATE INDEX by_container ON unseen (container); CREATE INDEX by_name ON unseen (manifest_name)"
        )
        position = 0
        for file in previous:
            same = self._listed("content", file.entry.content_key)
            listed = same or self._listed("place", file.entry.place_key)
            if listed:
                position = listed.row
                self._database.execute("INSERT OR IGNORE INTO names VALUES (?, ?)", (listed.document, file.document))
            if same and entry_of(same.entry).document != file.entry.document:
                self._database.execute("REPLACE INTO entries VALUES (?, ?)", (same.row, file.entry.encode()))
            if listed and listed.error and file.finished_pages and not file.entry.error:
                self._database.execute("DELETE FROM files WHERE id = ?", (listed.row,))
                self._keep(file, position, listed.error)
            elif not listed and not _is_withdrawn(self._database, file.entry):
                self._keep(file, position, _NOT_LISTED)
        if self.files:
            self._explain_by_errors()
            self._keep_names()

    def listed(self) -> Iterator[Unseen]:
        return map(Unseen._make, self._database.execute("SELECT name, pages, reason FROM unseen"))

    def cause(self) -> str:
        """Why the first of them is unseen."""
        return next(self.listed()).reason

    def _listed(self, column: str, key: int) -> _Listed | None:
        query = f"SELECT id, document, entry, error FROM files WHERE {column} = ? AND NOT unseen ORDER BY error IS NULL"
        found = self._database.execute(query, (key,)).fetchone()
        return _Listed._make(found) if found else None

    def _keep(self, file: PreviousFile, position: int, reason: str) -> None:
        entry = file.entry
        self.files, self.pages = self.files + 1, self.pages + file.finished_pages
        self._inventory.add_unseen(file.document, entry, file.pages, position)
        container, manifest_name = (entry.manifest, entry.document) if entry.manifest else (entry.address, None)
        folder = entry.folder if self._inventory.shares_document(entry) else None
        row = entry.document, file.finished_pages, reason, container, manifest_name, file.document, folder
        self._database.execute("INSERT INTO unseen VALUES (?, ?, ?, ?, ?, ?, ?)", row)

    def _explain_by_errors(self) -> None:
        """A folder, archive or manifest that cannot be read is why its files are unseen, and needs no failed row."""
        errors = "SELECT id, entry FROM files WHERE error IS NOT NULL AND manifest IS NULL AND NOT unseen"
        # In ASCII, 0 follows the slash.
        explain = (
            "UPDATE unseen SET reason = :error WHERE container = :address"
            " OR container BETWEEN :address || '/' AND :address || '0' AND container != :address || '0'"
            " OR manifest_name BETWEEN :document || '/' AND :document || '0' AND manifest_name != :document || '0'"
        )
        for row, text in self._database.execute(errors).fetchall():
            entry = entry_of(text)
            if not entry.member and self._database.execute(explain, entry._asdict()).rowcount:
                self._database.execute("DELETE FROM files WHERE id = ?", (row,))
                self._inventory.add_skipped(Skipped(entry.document, str(entry.error)))

    def _keep_names(self) -> None:
        database = self._database
        database.executescript(
            "INSERT OR IGNORE INTO names SELECT folders.name, document FROM unseen JOIN folders ON place = folder;"
            "INSERT OR IGNORE INTO names SELECT NULL, document FROM unseen;"
            "CREATE TABLE new AS SELECT DISTINCT document FROM files"
            " WHERE NOT unseen AND NOT EXISTS (SELECT 1 FROM names WHERE listed = document)"
        )
        for (document,) in database.execute("SELECT document FROM new"):
            name, (stem, suffix) = document, posixpath.splitext(document)
            for number in count(2):
                if database.execute("INSERT OR IGNORE INTO names VALUES (?, ?)", (document, name)).rowcount:
                    break
                name = f"{stem} ({number}){suffix}"
        database.executescript(
            "UPDATE files SET document = (SELECT kept FROM names WHERE listed = document) WHERE NOT unseen;"
            "UPDATE files SET entry = (SELECT entry FROM entries WHERE row = id) WHERE id IN (SELECT row FROM entries)"
        )
