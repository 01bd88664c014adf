"""Pictures of a page's glyphs, and what Tesseract reads in them."""

from __future__ import annotations

import math
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from inkmill import tesseract
from inkmill.decode.pdf_text.characters import Glyphs
from inkmill.decode.pdf_text.visibility import PageObjects
from inkmill.vision.arrays import Array, Pixels
from inkmill.vision.boxes import round_and_clip, transform_box
from inkmill.words import Line

_EM = 32
"""Pixels, wherever glyphs are drawn."""
_BORDER = 10
_MAX_STRIP = 8000


class FontGlyphReader:
    """Draws glyphs alone, upright and at one size, and reads them."""

    def __init__(self, objects: PageObjects, glyphs: Glyphs, size: tuple[int, int], language: str) -> None:
        self.glyphs, self._objects, self._size, self._language = glyphs, objects, size, language
        self._points = size[0] / objects.page.get_width(), size[1] / objects.page.get_height()
        self._scripts_read: set[str] = set()
        objects.hide_all()

    def knows_script_of(self, letter: str) -> bool:
        """Whether Tesseract has so far given letters of that script, which it does only with a language for it."""
        return unicode_script(letter) in self._scripts_read

    def picture(self, run: Sequence[int]) -> tuple[Pixels, Array]:
        """The glyphs, and the affine map onto them from the page."""
        angle, em = self.glyphs.axes(run[0])
        cosine, sine = math.cos(angle), math.sin(angle)
        boxes = self.glyphs.boxes[run].tolist()
        points = [(x, y) for x0, y0, x1, y1 in boxes for x in (x0, x1) for y in (y0, y1)]
        along, across = zip(*((cosine * x + sine * y, cosine * y - sine * x) for x, y in points), strict=True)
        width, height = max(along) - min(along), max(across) - min(across)
        # A Type 3 font's size says nothing of its glyphs'.
        scale = (
            _EM / em
            if em / 12 < max(width, height) and height < 3 * em
            else 0.7 * _EM / max(height, width / 2 / len(run))
        )
        scale = min(scale, _MAX_STRIP / max(width, height))
        rows = np.array([[cosine, sine, -min(along)], [-sine, cosine, -min(across)]]) * scale
        matrix = (rows * (*self._points, 1)).T.ravel().tolist()
        size = max(1, math.ceil(width * scale)), max(1, math.ceil(height * scale))
        return self._objects.draw_alone(set(self.glyphs.objects[run].tolist()), matrix, size), rows

    def read(self, run: Sequence[int]) -> Line:
        """The words that Tesseract sees in the glyphs, with boxes on the page. There may be none."""
        picture, to_picture = self.picture(run)
        to_page = np.linalg.inv(np.vstack([to_picture, (0, 0, 1)]))
        words = read_line(picture, self._language)
        self._scripts_read |= {unicode_script(letter) for word in words for letter in word.text} - {"LATIN"}
        return [
            word._replace(box=round_and_clip(transform_box(np.subtract(word.box, _BORDER), to_page), self._size))
            for word in words
        ]


def unicode_script(letter: str) -> str:
    return unicodedata.name(letter, "").partition(" ")[0]


def read_line(picture: Pixels, language: str) -> Line:
    """Boxes count from the corner of a border of `_BORDER` pixels."""
    return _read_line(picture.tobytes(), picture.shape, language)


@lru_cache(512)
def _read_line(pixels: bytes, shape: tuple[int, int], language: str) -> Line:
    picture = np.pad(np.frombuffer(pixels, np.uint8).reshape(shape), _BORDER, constant_values=255)
    return [word for line in tesseract.read([picture], language)[0] for word in line]
