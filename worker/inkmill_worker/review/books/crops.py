"""The crops of a volume's characters. A grid draws on hundreds of scans, so each is decoded once and cut up whole."""

from __future__ import annotations

import hashlib
import json
import sqlite3
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from inkmill.books.crops import cut_glyphs
from inkmill.errors import InkmillError
from inkmill.vision.arrays import Array, Pixels
from inkmill.vision.boxes import centres, sizes
from inkmill_worker.review.books import similarity
from inkmill_worker.review.pictures import Pictures, jpeg
from inkmill_worker.search.cache import Database
from inkmill_worker.search.index import Index, sheet_of
from inkmill_worker.search.records import unpacked

_SIDE = 64
_MARGIN = 1.2
_MOST_KEPT = 500_000
_PAGE = 1 << 20
"""A crop's id is its page's times this, plus the character's place on the page."""
_SCHEMA = """
-- version 1
CREATE TABLE IF NOT EXISTS pages (id INTEGER PRIMARY KEY AUTOINCREMENT, key UNIQUE, crops);
CREATE TABLE IF NOT EXISTS crops (id INTEGER PRIMARY KEY, description, picture);
"""
_AMONG = "IN (SELECT value FROM json_each(?))"


@dataclass
class Leaf:
    """A page of the index, with its characters."""

    row: sqlite3.Row

    @cached_property
    def measures(self) -> Array:
        return unpacked(self.row["measures"])

    @cached_property
    def key(self) -> str:
        """Changes when the crops would."""
        seen = repr((sheet_of(self.row), self.row["rotation"])).encode() + self.measures[:, :4].tobytes()
        return hashlib.sha256(seen).hexdigest()[:24]


class Crops:
    def __init__(self, index: Index, pictures: Pictures) -> None:
        self._db, self._pictures = Database(index.folder, "crops", _SCHEMA), pictures
        self._waiting: list[Leaf] = []
        self._cutter: threading.Thread | None = None
        self._lock = threading.Lock()
        self._failures: dict[str, str] = {}

    def first_ids(self, leaves: Sequence[Leaf]) -> list[int | None]:
        """The id of each page's first crop, where the page has been cut."""
        keys = [leaf.key for leaf in leaves]
        known = dict(self._db(f"SELECT key, id * {_PAGE} FROM pages WHERE key {_AMONG}", [json.dumps(keys)]).fetchall())
        return [known.get(key) for key in keys]

    def prepare(self, leaves: Sequence[Leaf]) -> tuple[int, list[str]]:
        """Cut these pages in the background, instead of any others. Gives the number left, and what went wrong."""
        uncut = [leaf for leaf, first in zip(leaves, self.first_ids(leaves), strict=True) if first is None]
        with self._lock:
            self._waiting = [leaf for leaf in reversed(uncut) if leaf.key not in self._failures]
            if self._waiting and not self._cutter:
                self._cutter = threading.Thread(target=self._cut_waiting, args=[leaves], daemon=True)
                self._cutter.start()
            return len(self._waiting), [self._failures[leaf.key] for leaf in uncut if leaf.key in self._failures]

    def cut(self, leaf: Leaf) -> int:
        """The id of the page's first crop."""
        if (first := self.first_ids([leaf])[0]) is not None:
            return first
        boxes = leaf.measures[:, :4].astype(float)
        pixels, scale = self._pictures.pixels(leaf.row, _SIDE / max(1, np.percentile(sizes(boxes).max(1), 25)))
        descriptions = similarity.describe(cut_glyphs(pixels, boxes * scale))
        pictures = [jpeg(square, 75) for square in _squares(pixels, boxes * scale)]
        with self._db.writing() as db:
            db.execute("INSERT OR IGNORE INTO pages (key, crops) VALUES (?, ?)", [leaf.key, len(boxes)])
            start: int = self._db.value("SELECT id FROM pages WHERE key = ?", [leaf.key]) * _PAGE
            rows = zip(range(start, start + len(boxes)), map(bytes, descriptions), pictures, strict=True)
            db.executemany("REPLACE INTO crops VALUES (?, ?, ?)", rows)
        return start

    def pictures(self, ids: Sequence[int]) -> dict[int, bytes]:
        return dict(self._db(f"SELECT id, picture FROM crops WHERE id {_AMONG}", [json.dumps(ids)]).fetchall())

    def descriptions(self, ids: Sequence[int]) -> Array:
        query = "SELECT description FROM json_each(?) AS wanted LEFT JOIN crops ON crops.id = value ORDER BY wanted.key"
        found = b"".join(row[0] or bytes(similarity.LENGTH) for row in self._db(query, [json.dumps(ids)]))
        return np.frombuffer(found, np.uint8).reshape(-1, similarity.LENGTH)

    def _cut_waiting(self, volume: Sequence[Leaf]) -> None:
        try:
            self._make_room({leaf.key for leaf in volume})
            while leaf := self._next():
                try:
                    self.cut(leaf)
                except InkmillError as error:
                    self._failures[leaf.key] = f"{leaf.row['document']}: {error}"
        finally:
            self._cutter = None

    def _next(self) -> Leaf | None:
        with self._lock:
            return self._waiting.pop() if self._waiting else None

    def _make_room(self, wanted: set[str]) -> None:
        kept = 0
        with self._db.writing() as db:
            for page, key, count in db.execute("SELECT * FROM pages ORDER BY id DESC").fetchall():
                if (kept := kept + count) > _MOST_KEPT and key not in wanted:
                    db.execute("DELETE FROM pages WHERE id = ?", [page])
                    db.execute("DELETE FROM crops WHERE id >= ? AND id < ?", [page * _PAGE, (page + 1) * _PAGE])


def _squares(pixels: Pixels, boxes: Array) -> list[Pixels]:
    """For people: unlike the network's crops, these keep the character's shape."""
    sides = (_MARGIN * sizes(boxes).max(1)).clip(4).astype(int).tolist()
    middles = centres(boxes).clip(0, np.subtract(pixels.shape[::-1], 1)).tolist()
    cuts = (cv2.getRectSubPix(pixels, (side, side), middle) for side, middle in zip(sides, middles, strict=True))
    squares = (cv2.resize(cut, (_SIDE, _SIDE)) for cut in cuts)
    # With one tone of paper throughout the grid, only the shapes differ.
    return [cv2.normalize(square, square, 20, 255, cv2.NORM_MINMAX) for square in squares]
