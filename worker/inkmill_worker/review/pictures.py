"""Scans and pieces of them as JPEG, upright as the pipeline saw them."""

from __future__ import annotations

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

import numpy as np
import simplejpeg

from inkmill.decode import Scan
from inkmill.errors import UsageError
from inkmill.page import Box
from inkmill.vision.arrays import Pixels
from inkmill.vision.imaging import resized
from inkmill.vision.orientation import rotated
from inkmill_worker.search.index import Index, plan_of

AREAS = {"small": 400_000, "usual": 6_000_000, "large": 40_000_000}
_LONGEST_JPEG = 32_000
_LARGEST_CROP = 900


class Pictures:
    def __init__(self, index: Index) -> None:
        self._index = index
        # PDFium allows one thread at a time, and one scan at a time bounds the memory.
        self._decoding = threading.RLock()
        self._usual = lru_cache(4)(lambda row: self.pixels(row, area=AREAS["usual"], colour=True))

    @contextmanager
    def scan(self, row: sqlite3.Row) -> Iterator[Scan]:
        with self._decoding, self._index.results.scan(row["document"], row["number"]) as scan:
            self._index.require_plan(plan_of(self._index.results))
            yield scan

    def pixels(
        self, row: sqlite3.Row, scale: float = 1, area: int = AREAS["large"], colour: bool = False
    ) -> tuple[Pixels, float]:
        """The page at `scale`, or smaller if that would exceed `area`, and the scale that it has."""
        with self.scan(row) as scan:
            side = max(scan.size)
            scale = min(scale, _fitting(scan, area))
            pixels = scan.pixels(max(1, round(side * scale)), colour)
            if (excess := side * scale / max(pixels.shape[:2])) < 0.9:
                pixels = resized(pixels, excess)
        return rotated(pixels, row["rotation"]), max(pixels.shape[:2]) / side

    def page(self, row: sqlite3.Row, size: str) -> bytes:
        if size not in AREAS:
            raise UsageError(f"A size is one of {', '.join(AREAS)}.")
        with self.scan(row) as scan:
            if not row["rotation"] and _fitting(scan, 2 * AREAS[size]) == 1 and (original := scan.jpeg()):
                return original
        return jpeg(self.pixels(row, area=AREAS[size], colour=True)[0])

    def crop(self, row: sqlite3.Row, box: Box) -> bytes:
        with self._decoding:
            pixels, scale = self._usual(row)
        limits = np.array(pixels.shape[1::-1])
        x0, y0 = start = np.round(np.multiply(box[:2], scale)).clip(0, limits - 1).astype(int)
        x1, y1 = np.round(np.multiply(box[2:], scale)).clip(start + 1, limits).astype(int)
        piece = pixels[y0:y1, x0:x1]
        return jpeg(resized(piece, min(1, _LARGEST_CROP / max(piece.shape[:2]))))


def jpeg(pixels: Pixels, quality: int = 85) -> bytes:
    planes = np.ascontiguousarray(np.atleast_3d(pixels))
    return simplejpeg.encode_jpeg(planes, quality, "RGB" if planes.shape[2] == 3 else "GRAY", "420")


def _fitting(scan: Scan, area: int) -> float:
    return float(min(1, (area / (scan.size[0] * scan.size[1])) ** 0.5, _LONGEST_JPEG / max(scan.size)))
