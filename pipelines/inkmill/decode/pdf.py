"""PDF through PDFium. A scanned page has its image's resolution, and any other page 300 dpi."""

from __future__ import annotations

import logging
import math
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import IO

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as raw

from inkmill.decode import pdf_window
from inkmill.decode.document import Document, Layout, Scan, TextLayer, WatchedFile, check_size
from inkmill.decode.jpeg import decode_jpeg
from inkmill.decode.pdf_content import Content, Placement, survey
from inkmill.decode.pdf_jpeg import TracedFile, unaltered_jpeg
from inkmill.decode.pdf_text import text_lines
from inkmill.errors import PageError
from inkmill.page import Box
from inkmill.vision.arrays import Pixels

_DRAWN_DPI = 300
_LEAST_MIXED_DPI = 200
"""For a scan with text, a stamp or a further layer drawn over it."""
_MOST_DRAWN_PIXELS = 36_000_000
_TAIL = 1 << 16
_PAGES_BETWEEN_REOPENINGS = 64

# It would advise building PDFium with XFA at each hybrid form, whose ordinary pages are drawn all the same.
logging.getLogger("pypdfium2").setLevel(logging.ERROR)


class PdfScan(Scan):
    document: PdfDocument

    def __init__(self, document: PdfDocument, index: int) -> None:
        super().__init__(document)
        self.index = index

    def box(self, rectangle: tuple[float, float, float, float]) -> Box:
        """The page pixels of a rectangle in PDF coordinates, such as an annotation's /Rect."""
        return self._placement.box(rectangle)

    def jpeg(self) -> bytes | None:
        return self._stored_jpeg() if self.content.rotation == 0 else None

    def text_layer(self) -> TextLayer | None:
        placement, content = self._placement, self.content
        if not (content.shown_texts or content.hidden_texts or content.annotations):
            return None
        with self.document.page(self.index) as page:
            lines = text_lines(page, placement)
        visible = content.shown_texts > content.hidden_texts
        pictures = [placement.box(picture.rectangle) for picture in content.pictures if picture.share > 0.03]
        if content.drawings > 20 + 5 * sum(map(len, lines)):
            pictures.append((0, 0, *self.size))
        return TextLayer(lines, visible and not content.is_scan, pictures, visible) if lines else None

    @cached_property
    def content(self) -> Content:
        with self.document.page(self.index) as page:
            return survey(page)

    @cached_property
    def _placement(self) -> Placement:
        return Placement(self.content.bounds, self.content.rotation, self.size)

    def _stored_jpeg(self) -> bytes | None:
        if not self.content.is_bare_image:
            return None
        with self.document.page(self.index) as page:
            return unaltered_jpeg(page, self.document.traced)

    def _layout(self) -> Layout:
        content = self.content
        for picture in content.pictures:
            check_size(*picture.size)
        if content.is_bare_image:
            size = content.pictures[0].size
            return Layout(size[::-1] if content.rotation % 180 else size, round(content.scan_dpi, 1))
        width, height = content.size
        affordable = 72 * math.sqrt(_MOST_DRAWN_PIXELS / (width * height))
        if not content.is_scan:
            dpi = min(_DRAWN_DPI, affordable)
        elif content.is_plain_scan:
            dpi = content.scan_dpi
        else:
            dpi = max(content.scan_dpi, min(_LEAST_MIXED_DPI, affordable))
        return Layout((max(1, round(width * dpi / 72)), max(1, round(height * dpi / 72))), round(dpi, 1))

    def _decode(self, reduction: float, colour: bool) -> Pixels:
        if (data := self._stored_jpeg()) and (pixels := decode_jpeg(data, reduction, colour)) is not None:
            return np.ascontiguousarray(np.rot90(pixels, -self.content.rotation // 90))
        return self._render(reduction, colour)

    def _render(self, reduction: float, colour: bool) -> Pixels:
        width, height = (math.ceil(side / reduction - 1e-6) for side in self.size)
        kind = raw.FPDFBitmap_BGR if colour else raw.FPDFBitmap_Gray
        flags = raw.FPDF_ANNOT | (raw.FPDF_REVERSE_BYTE_ORDER if colour else 0)
        bitmap = pdfium.PdfBitmap.new_native(width, height, kind)
        pixels: Pixels = bitmap.to_numpy()
        pixels[:] = 255
        with self.document.page(self.index) as page:
            raw.FPDF_RenderPageBitmap(bitmap, page, 0, 0, width, height, 0, flags)
            if page.formenv:
                raw.FPDF_FFLDraw(page.formenv, bitmap, page, 0, 0, width, height, 0, flags)
        bitmap.close()
        return pixels


class PdfDocument(Document):
    format, shared_turn = "PDF", threading.RLock()
    _reach: range
    """The pages of the file that PDFium has been shown."""

    @contextmanager
    def page(self, index: int) -> Iterator[pdfium.PdfPage]:
        """PDFium's page, valid within the block."""
        with self.reading():
            # PDFium keeps every stream that it has read until its document closes.
            self._visited.add(index)
            if len(self._visited) > _PAGES_BETWEEN_REOPENINGS or index not in self._reach:
                file, self._reach = self._windows.around(index) if self._windows else (self.file, self._reach)
                self._pdf.close()
                self._load(file)
            page = self._pdf[index]
            try:
                yield page
            finally:
                page.close()

    def close(self) -> None:
        self._pdf.close()
        super().close()

    def _open(self) -> int:
        # PDFium would repair a truncated file: it draws lost pages blank, and drops the revision that signed it.
        self.file.seek(max(0, self.file_size - _TAIL))
        _, marker, after = self.file.read().rpartition(b"startxref")
        if not marker or re.search(rb"\d \d+ obj", after):
            raise self.truncated()
        self._load(self.file)
        pages, remote = len(self._pdf), isinstance(self.file, WatchedFile) and self.file.remote
        self._windows = pdf_window.Windows(self.file, self.file_size, pages, after) if remote else None
        self._reach = range(min(pages, pdf_window.PAGES) if remote else pages)
        return pages

    def _load(self, file: IO[bytes]) -> None:
        self._visited: set[int] = set()
        self.traced = TracedFile(file)
        try:
            self._pdf = pdfium.PdfDocument(self.traced)
        except pdfium.PdfiumError as error:
            if error.err_code == raw.FPDF_ERR_PASSWORD:
                raise PageError("The PDF is locked: it needs a password to open.") from error
            if error.err_code == raw.FPDF_ERR_SECURITY:
                raise PageError("The PDF is locked with a certificate or by rights management.") from error
            raise
        self._pdf.init_forms()
        if self._pdf.formenv:
            raw.FPDF_RemoveFormFieldHighlight(self._pdf.formenv)

    def _scan(self, index: int) -> Scan:
        return PdfScan(self, index)
