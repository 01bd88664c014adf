"""Sorting and naming any number of files in bounded memory, through temporary SQLite databases."""

from __future__ import annotations

import marshal
import posixpath
import sqlite3
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import count

from inkmill.files.walk import natural_key
from inkmill_worker.sources.entries import Entry, Item, Skipped, contained
from inkmill_worker.system.faults import StoreError

TWICE = "listed twice"


def in_natural_order(entries: Iterable[Entry]) -> Iterator[Entry]:
    with temporary_database("CREATE TABLE files (key, entry)") as database:
        rows = ((natural_key(entry.document), marshal.dumps(tuple(entry))) for entry in entries)
        database.executemany("INSERT INTO files VALUES (?, ?)", rows)
        yield from (
            Entry._make(marshal.loads(row)) for (row,) in database.execute("SELECT entry FROM files ORDER BY key")
        )


def merged(sources: Iterable[Iterable[Item]], folders: Sequence[str]) -> Iterator[Item]:
    """The sources in turn. Those that share a name get the end of their folder's path before all their names."""
    with temporary_database("CREATE TABLE items (source, document, place UNIQUE, item)") as database:
        for source, items in enumerate(sources):
            for item in items:
                if isinstance(item, Entry):
                    place = _owner(item)
                    row = (
                        source,
                        item.document,
                        None if item.manifest or item.error else place,
                        marshal.dumps(tuple(item)),
                    )
                    if database.execute("INSERT OR IGNORE INTO items VALUES (?, ?, ?, ?)", row).rowcount:
                        continue
                    item = Skipped(item.document, TWICE)
                database.execute("INSERT INTO items VALUES (?, NULL, NULL, ?)", (source, marshal.dumps(tuple(item))))
        shared = "SELECT document FROM items GROUP BY document HAVING count(DISTINCT source) > 1"
        clashing = database.execute(f"SELECT DISTINCT source FROM items WHERE document IN ({shared})")
        prefixes = _distinct_ends({source: folders[source] for (source,) in clashing})
        for source, document, stored in database.execute("SELECT source, document, item FROM items ORDER BY rowid"):
            name, *rest = marshal.loads(stored)
            yield (Entry if document else Skipped)._make([prefixes.get(source, "") + name, *rest])


def uniquely_named(items: Iterable[Item]) -> Iterator[Item]:
    """A file that comes again is skipped, and another with a taken name is numbered."""
    with temporary_database("CREATE TABLE names (name PRIMARY KEY, owner) WITHOUT ROWID") as database:
        previous: tuple[str, str] | None = None
        name: str | None = None
        for item in items:
            if isinstance(item, Entry):
                claim = item.document, _owner(item)
                if not (item.manifest and claim == previous):
                    name = _claim(database, *claim)
                previous = claim
                if name != item.document:
                    item = item._replace(document=name) if name else Skipped(item.document, TWICE)
            yield item


def _claim(database: sqlite3.Connection, wanted: str, owner: str) -> str | None:
    name = wanted
    for number in count(2):
        if database.execute("INSERT OR IGNORE INTO names VALUES (?, ?)", (name, owner)).rowcount:
            return name
        if database.execute("SELECT owner FROM names WHERE name = ?", (name,)).fetchone() == (owner,):
            break
        stem, suffix = posixpath.splitext(wanted)
        name = f"{stem} ({number}){suffix}"
    return None


def _owner(entry: Entry) -> str:
    return entry.manifest or f"{entry.address} {entry.extent}"


def _distinct_ends(folders: dict[int, str]) -> dict[int, str]:
    """For each folder, as few of its last names as tell it from the others."""
    paths = {folder: contained(folder).split("/") for folder in folders.values()}
    ends: dict[str, str] = {}
    for depth in range(max(map(len, paths.values()), default=0), 0, -1):
        tails = {folder: "/".join(path[-depth:]) + "/" for folder, path in paths.items()}
        uses = Counter(tails.values())
        ends |= {folder: tail for folder, tail in tails.items() if uses[tail] == 1}
    return {source: ends.get(folder, "") for source, folder in folders.items()}


@contextmanager
def temporary_database(schema: str = "") -> Iterator[sqlite3.Connection]:
    """It stays in memory while it is small."""
    try:
        with closing(sqlite3.connect("", check_same_thread=False)) as database:
            database.executescript(f"PRAGMA journal_mode = OFF; PRAGMA cache_size = -16000; {schema}")
            yield database
    except sqlite3.OperationalError as error:
        raise StoreError(f"Cannot list the files in the temporary folder {tempfile.gettempdir()}: {error}.") from error
