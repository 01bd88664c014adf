"""The crops of a volume's characters. A grid draws on hundreds of scans, so each is decoded once and cut up whole."""

from __future__ import annotations

import hashlib
import json
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from inkmill.errors import InkmillError
from inkmill.vision.arrays import Array, Pixels
from inkmill.vision.boxes import centres, sizes
from inkmill_worker.review.books import similarity
from inkmill_worker.review.pictures import Pictures, jpeg
from inkmill_worker.search.cache import Database
from inkmill_worker.search.index import Index, Reread, scan_of
from inkmill_worker.search.records import unpacked

_SIDE = 64
_MARGIN, _TIGHT_MARGIN = 1.2, 1.12
_MIN_ASPECT = 0.75
_MAX_KEPT = 500_000
_PAGE = 1 << 20
"""A crop's id is its page's times this, plus the character's place on the page."""
_SCHEMA = """
-- version 2
CREATE TABLE IF NOT EXISTS pages (id INTEGER PRIMARY KEY AUTOINCREMENT, key UNIQUE, crops);
CREATE TABLE IF NOT EXISTS crops (id INTEGER PRIMARY KEY, picture);
-- Apart from the pictures, since a grid reads thousands of them.
CREATE TABLE IF NOT EXISTS descriptions (id INTEGER PRIMARY KEY, description);
"""
_AMONG = "IN (SELECT value FROM json_each(?))"


@dataclass
class IndexedPage:
    """A page of the index, with its characters."""

    row: sqlite3.Row

    @cached_property
    def measures(self) -> Array:
        return unpacked(self.row["measures"])

    @cached_property
    def key(self) -> str:
        """Changes when the crops would."""
        seen = repr((scan_of(self.row), self.row["rotation"])).encode() + self.measures[:, :4].tobytes()
        return hashlib.sha256(seen).hexdigest()[:24]


class Crops:
    def __init__(self, index: Index, pictures: Pictures) -> None:
        self._db, self._pictures = Database(index.folder, "crops", _SCHEMA), pictures
        self._waiting: list[IndexedPage] = []
        self._cutter: threading.Thread | None = None
        self._lock = threading.Lock()
        self._failures: dict[str, str] = {}

    def first_ids(self, pages: Sequence[IndexedPage]) -> list[int | None]:
        """The id of each page's first crop, where the page has been cut."""
        keys = [page.key for page in pages]
        known = dict(self._db(f"SELECT key, id * {_PAGE} FROM pages WHERE key {_AMONG}", [json.dumps(keys)]).fetchall())
        return [known.get(key) for key in keys]

    def prepare(self, pages: Sequence[IndexedPage]) -> tuple[int, list[str]]:
        """Cut these pages in the background, instead of any others. Gives the number left, and what went wrong."""
        uncut = [page for page, first in zip(pages, self.first_ids(pages), strict=True) if first is None]
        with self._lock:
            self._waiting = [page for page in reversed(uncut) if page.key not in self._failures]
            if self._waiting and not self._cutter:
                self._cutter = threading.Thread(target=self._cut_waiting, args=[pages], daemon=True)
                self._cutter.start()
            return len(self._waiting), [self._failures[page.key] for page in uncut if page.key in self._failures]

    def cut(self, page: IndexedPage) -> int:
        """The id of the page's first crop."""
        if (first := self.first_ids([page])[0]) is not None:
            return first
        boxes = page.measures[:, :4].astype(float)
        pixels, scale = self._pictures.pixels(page.row, _SIDE / max(1, np.percentile(sizes(boxes).max(1), 25)))
        descriptions = similarity.describe(_filled(pixels, boxes * scale))
        pictures = [jpeg(square, 75) for square in _squares(pixels, boxes * scale)]
        with self._db.writing() as db:
            db.execute("INSERT OR IGNORE INTO pages (key, crops) VALUES (?, ?)", [page.key, len(boxes)])
            start: int = self._db.value("SELECT id FROM pages WHERE key = ?", [page.key]) * _PAGE
            db.executemany("REPLACE INTO crops VALUES (?, ?)", enumerate(pictures, start))
            db.executemany("REPLACE INTO descriptions VALUES (?, ?)", enumerate(map(bytes, descriptions), start))
        return start

    def pictures(self, ids: Sequence[int]) -> dict[int, bytes]:
        return dict(self._db(f"SELECT id, picture FROM crops WHERE id {_AMONG}", [json.dumps(ids)]).fetchall())

    def descriptions(self, ids: Sequence[int]) -> Array:
        query = f"SELECT id, description FROM descriptions WHERE id {_AMONG}"
        stored = dict(self._db(query, [json.dumps(ids)]).fetchall())
        missing = bytes(similarity.LENGTH)
        found = b"".join(stored.get(crop, missing) for crop in ids)
        return np.frombuffer(found, np.uint8).reshape(-1, similarity.LENGTH)

    def _cut_waiting(self, volume: Sequence[IndexedPage]) -> None:
        try:
            self._make_room({page.key for page in volume})
            while page := self._next():
                try:
                    self.cut(page)
                except Reread:
                    return
                except InkmillError as error:
                    self._failures[page.key] = f"{page.row['document']}: {error}"
        finally:
            self._cutter = None

    def _next(self) -> IndexedPage | None:
        with self._lock:
            return self._waiting.pop() if self._waiting else None

    def _make_room(self, wanted: set[str]) -> None:
        kept = 0
        with self._db.writing() as db:
            for cut, key, count in db.execute("SELECT * FROM pages ORDER BY id DESC").fetchall():
                if (kept := kept + count) > _MAX_KEPT and key not in wanted:
                    db.execute("DELETE FROM pages WHERE id = ?", [cut])
                    for table in ("crops", "descriptions"):
                        db.execute(f"DELETE FROM {table} WHERE id >= ? AND id < ?", [cut * _PAGE, (cut + 1) * _PAGE])


def _filled(pixels: Pixels, boxes: Array) -> Pixels:
    """For comparing: each character is stretched to fill its crop, but a flat one such as 一 only a little."""
    extents = sizes(boxes).clip(4)
    windows = _TIGHT_MARGIN * np.maximum(extents, _MIN_ASPECT * extents.max(1, keepdims=True))
    side = similarity.CROP_SIZE
    return np.array(
        [cv2.resize(cut, (side, side), interpolation=cv2.INTER_AREA) for cut in _cuts(pixels, boxes, windows)]
    )


def _cuts(pixels: Pixels, boxes: Array, windows: Array) -> Iterator[Pixels]:
    middles = centres(boxes).clip(0, np.subtract(pixels.shape[::-1], 1)).tolist()
    return (
        cv2.getRectSubPix(pixels, size, middle)
        for size, middle in zip(windows.astype(int).tolist(), middles, strict=True)
    )


def _squares(pixels: Pixels, boxes: Array) -> list[Pixels]:
    """For people: these keep the character's shape."""
    sides = (_MARGIN * sizes(boxes).max(1, keepdims=True)).clip(4)
    squares = (cv2.resize(cut, (_SIDE, _SIDE)) for cut in _cuts(pixels, boxes, sides.repeat(2, 1)))
    # With one tone of paper throughout the grid, only the shapes differ.
    return [cv2.normalize(square, square, 20, 255, cv2.NORM_MINMAX) for square in squares]
