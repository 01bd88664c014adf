"""The full addresses of files that need a password or a signature.

Plans and tables hold an address without them. Each run learns them anew from its listing, and hands a worker those of
its shard, so a renewed signature changes nothing that is stored.
"""

from __future__ import annotations

import sqlite3
from collections.abc import Iterable
from urllib.parse import parse_qs

from inkmill.decode import SUFFIXES
from inkmill.files.walk import suffix_of
from inkmill_worker.sources.entries import Entry, entry_of
from inkmill_worker.system.secrets import short_digest


class SignedEntries:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database, self._any = database, False
        database.execute("CREATE TABLE signed (content INTEGER PRIMARY KEY, address, entry)")

    def strip(self, entry: Entry) -> Entry:
        """The entry as it may be stored. The original is remembered."""
        if (stripped := entry.without_secrets()) == entry:
            return entry
        self._any = True
        query = entry.address.partition("?")[2]
        if _token_may_name_the_file(entry, query) or not self._remember(stripped, entry):
            # Better to fetch a file again when its token changes than to take one file for another.
            stripped = stripped._replace(version=short_digest(query))
            self._remember(stripped, entry)
        return stripped

    def restore(self, texts: Iterable[str]) -> dict[str, str]:
        """For those of the stored entries that were stripped, the originals. Both are JSON."""
        query = "SELECT entry FROM signed WHERE content = ?"
        originals = {}
        for text in texts if self._any else ():
            if found := self._database.execute(query, (entry_of(text).content_key,)).fetchone():
                originals[text] = found[0]
        return originals

    def _remember(self, stripped: Entry, entry: Entry) -> bool:
        """False if another address looks the same without its secrets."""
        key = stripped.content_key
        self._database.execute("INSERT OR IGNORE INTO signed VALUES (?, ?, ?)", (key, entry.address, entry.encode()))
        (address,) = self._database.execute("SELECT address FROM signed WHERE content = ?", (key,)).fetchone()
        return bool(address == entry.address)


def _token_may_name_the_file(entry: Entry, query: str) -> bool:
    return not entry.manifest and suffix_of(entry.document) not in SUFFIXES and parse_qs(query).keys() == {"token"}
