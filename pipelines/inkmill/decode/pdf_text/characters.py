"""The glyphs that a PDF page draws, and the characters that it says they are."""

from __future__ import annotations

import ctypes
import math
import unicodedata
from collections.abc import Callable
from ctypes import c_int, c_uint, c_void_p
from typing import Any

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as raw

from inkmill.decode.pdf_content import PageTransform
from inkmill.vision.arrays import Array, Boxes
from inkmill.vision.boxes import sizes

LINE_END_HYPHEN = "\x02"
_MIN_THICKNESS = 0.012
"""Of a box's length. PDFium gives a glyph without an outline a box that is thinner."""


def _with_addresses(function: Any, result: Any, *arguments: Any) -> Callable[..., Any]:
    """The same function with integers for pointers, which is several times as quick to call for each character."""
    return ctypes.CFUNCTYPE(result, *arguments)(ctypes.cast(function, c_void_p).value or 0)


_unicode = _with_addresses(raw.FPDFText_GetUnicode, c_uint, c_void_p, c_int)
_text_object = _with_addresses(raw.FPDFText_GetTextObject, c_void_p, c_void_p, c_int)
_tight_box = _with_addresses(raw.FPDFText_GetCharBox, c_int, c_void_p, c_int, *[c_void_p] * 4)
_loose_box = _with_addresses(raw.FPDFText_GetLooseCharBox, c_int, c_void_p, c_int, c_void_p)
_origin = _with_addresses(raw.FPDFText_GetCharOrigin, c_int, c_void_p, c_int, c_void_p, c_void_p)
_font = _with_addresses(raw.FPDFTextObj_GetFont, c_void_p, c_void_p)
_is_embedded = _with_addresses(raw.FPDFFont_GetIsEmbedded, c_int, c_void_p)
_render_mode = _with_addresses(raw.FPDFTextObj_GetTextRenderMode, c_int, c_void_p)
set_active = _with_addresses(raw.FPDFPageObj_SetIsActive, c_int, c_void_p, c_int)


def address(handle: Any) -> int:
    return ctypes.addressof(handle.contents)


def _rows(array: Array) -> range:
    """The address of each row."""
    return range(array.ctypes.data, array.ctypes.data + array.nbytes, array.itemsize * array.shape[1])


class Glyphs:
    """In PDFium's reading order, with the spaces and line ends that it infers. Boxes are in pixels of the page."""

    def __init__(self, textpage: pdfium.PdfTextPage, placement: PageTransform) -> None:
        self._textpage = textpage
        handle, count = address(textpage.raw), textpage.count_chars()
        rectangles, loose, origins = np.zeros((count, 4)), np.zeros((count, 4), np.float32), np.zeros((count, 2))
        for index, (tight_at, loose_at, origin_at) in enumerate(
            zip(*map(_rows, (rectangles, loose, origins)), strict=True)
        ):
            _tight_box(handle, index, tight_at, tight_at + 16, tight_at + 8, tight_at + 24)
            _loose_box(handle, index, loose_at)
            _origin(handle, index, origin_at, origin_at + 8)
        characters = [chr(min(_unicode(handle, index), 0x10FFFF)) for index in range(count)]
        objects = np.array([_text_object(handle, index) or 0 for index in range(count)], np.int64)
        width, height = np.abs(sizes(rectangles)).T
        inked = (np.minimum(width, height) > _MIN_THICKNESS * np.maximum(width, height)) & (objects > 0)
        # A ligature, or a character beyond U+FFFF, comes as several with one box.
        repeats = np.zeros(count, bool)
        repeats[1:] = (rectangles[1:] == rectangles[:-1]).all(1) & inked[1:] & (objects[1:] == objects[:-1])
        for index in np.flatnonzero(repeats)[::-1].tolist():
            characters[index - 1] += characters[index]
        self._indices = np.flatnonzero(~repeats)
        self.texts: list[str] = [characters[index] for index in self._indices.tolist()]
        self.objects: Array = objects[self._indices]
        """The address of the text object that draws each."""
        self.inked: Array = inked[self._indices]
        self.boxes: Boxes = placement.boxes(rectangles[self._indices])
        self.loose_boxes: Boxes = placement.boxes(loose[self._indices])
        """As wide as the glyph's advance, and as tall as its font."""
        self._extents = (rectangles - np.tile(origins, 2))[self._indices]
        self._linear = placement.transform[:2, :2].tolist()

    def __len__(self) -> int:
        return len(self.texts)

    def lacking_a_font(self) -> list[int]:
        """Those that are meant to show, but whose font is neither in the PDF nor on this machine."""
        return [
            glyph
            for glyph in np.flatnonzero(~self.inked & (self.objects > 0)).tolist()
            if self.texts[glyph] > "\xff"
            and not self.texts[glyph].isspace()
            and unicodedata.category(self.texts[glyph][0]) != "Cf"
            and not _is_embedded(_font(text := int(self.objects[glyph])))
            and _render_mode(text) != raw.FPDF_TEXTRENDERMODE_INVISIBLE
        ]

    def identities(self, chosen: list[int]) -> list[tuple[int, str, bytes]]:
        """Font, text and extent. PDFium does not tell a glyph's number, but two with all three alike are one."""
        # The offset keeps round figures away from the edges of the steps.
        extents = (self._extents[chosen] * 50 + 0.137).round().astype(np.int32).view("V16")[:, 0].tolist()
        objects = self.objects[chosen].tolist()
        fonts = {each: _font(each) for each in set(objects)}
        return list(zip(map(fonts.__getitem__, objects), map(self.texts.__getitem__, chosen), extents, strict=True))

    def axes(self, glyph: int) -> tuple[float, float]:
        """The angle of the glyph's baseline on the page, clockwise in radians, and the size of its font in pixels."""
        index, matrix, transform = int(self._indices[glyph]), raw.FS_MATRIX(), self._linear
        raw.FPDFText_GetMatrix(self._textpage.raw, index, matrix)
        (a, b), (c, d) = transform
        size = raw.FPDFText_GetFontSize(self._textpage.raw, index)
        angle = math.atan2(size * (c * matrix.a + d * matrix.b), size * (a * matrix.a + b * matrix.b))
        return angle, abs(size) * math.hypot(matrix.c, matrix.d) * math.hypot(a, c)
