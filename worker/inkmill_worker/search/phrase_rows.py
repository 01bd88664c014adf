"""The rows of the full-text table. Each holds a page's tokens and the first of the pages that follow."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterable, Iterator
from functools import lru_cache

from inkmill_worker.search.cache import Database
from inkmill_worker.search.phrases import streams_of

TAIL = 24
"""A page's row ends with this many tokens of the pages that follow, less one, so that a phrase may run on."""
TAIL_PAGES = 4
SEAM = " | "
"""Stands between a page's own tokens and its tail. It is no token itself."""
_OPENING = 3 * TAIL
_WARM_UP_PAGES = 300


class PhraseRows:
    def __init__(self, db: Database) -> None:
        self.db = db

    def warm_up(self) -> None:
        """Folding a character is slow the first time, which the first search or correction should not pay for."""
        for (units,) in self.db(f"SELECT units FROM texts LIMIT {_WARM_UP_PAGES}"):
            streams_of(units)
        # An exact search may go through every page's text, which then need not come from the disk.
        self.db.value("SELECT count(*) FROM texts WHERE units = ''")

    def following(self, page: int, volume: str) -> Iterator[sqlite3.Row]:
        """The pages that a phrase may run on to."""
        query = "SELECT id, document, number, error, units FROM pages JOIN texts USING (id) WHERE volume = ? AND id > ?"
        for row in self.db(f"{query} ORDER BY id LIMIT {TAIL_PAGES}", [volume, page]):
            if row["error"]:
                return
            yield row

    def reaching(self, page: int, volume: str) -> list[int]:
        """The page, and those whose tails may hold some of it."""
        query = f"SELECT id FROM pages WHERE volume = ? AND id <= ? ORDER BY id DESC LIMIT {TAIL_PAGES + 1}"
        return [row[0] for row in self.db(query, [volume, page])]

    def changed_by(self, page: int, volume: str, units: str) -> list[int]:
        """The pages whose rows may change when a page's stored units become these."""
        stored = self.db.value("SELECT units FROM texts WHERE id = ?", [page])
        is_same = _openings(stored) == _openings(units)
        return [page] if is_same else self.reaching(page, volume)

    def write(self, pages: Iterable[int]) -> None:
        changed = []
        for page in sorted(pages):
            volume, units = self.db(
                "SELECT volume, units FROM pages JOIN texts USING (id) WHERE id = ?", [page]
            ).fetchone()
            *streams, margin = streams_of(units)
            tails: list[list[str]] = [[] for _ in streams]
            for later in self.following(page, volume) if streams[0] else ():
                tails = [tail + more for tail, more in zip(tails, _openings(later["units"]), strict=True)]
                if min(map(len, tails)) >= TAIL:
                    break
            printed, running = (
                " ".join(own) + SEAM + " ".join(tail[: TAIL - 1]) if own else ""
                for own, tail in zip(streams, tails, strict=True)
            )
            values = printed, "" if running == printed else running, " ".join(margin)
            if values != tuple(self.db("SELECT * FROM phrases WHERE rowid = ?", [page]).fetchone() or ("", "", "")):
                changed.append((page, *values))
        for row in changed:
            self.db("REPLACE INTO phrases (rowid, printed, running, margin) VALUES (?, ?, ?, ?)", row)


@lru_cache(2048)
def _first_streams(start: str) -> list[list[str]]:
    return streams_of(start)[:2]


def _openings(units: str) -> list[list[str]]:
    """The first tokens of the two streams that run on. The start of the page mostly has enough of them."""
    streams = _first_streams(units[:_OPENING])
    if min(map(len, streams)) <= TAIL and len(units) > _OPENING:
        streams = streams_of(units)[:2]
    return [tokens[:TAIL] for tokens in streams]
