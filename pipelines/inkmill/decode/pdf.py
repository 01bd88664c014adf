"""PDF through PDFium. A scanned page has its image's resolution, and any other page 300 dpi."""

from __future__ import annotations

import logging
import math
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import IO, Any

import numpy as np
import pikepdf
import pypdfium2 as pdfium
import pypdfium2.raw as raw

from inkmill.decode import pdf_window
from inkmill.decode.document import Document, Layout, Scan, TextLayer, WatchedFile, check_size
from inkmill.decode.jpeg import decode_jpeg
from inkmill.decode.pdf_content import PageContent, PageTransform, content_of, render
from inkmill.decode.pdf_damage import PageParts, filters_of, image_size
from inkmill.decode.pdf_structure import embedded_files, is_dynamic_form, members, open_structure, page_object
from inkmill.errors import PageError
from inkmill.page import Box
from inkmill.vision.arrays import Pixels

_DRAWN_DPI = 300
_MIN_MIXED_DPI = 200
"""For a scan with text, a stamp or a further layer drawn over it."""
_MAX_DRAWN_PIXELS = 36_000_000
_TAIL = 1 << 16
_PAGES_BETWEEN_REOPENINGS = 64
_ALTERING_KEYS = ("/Decode", "/DecodeParms", "/Mask", "/SMask", "/OC")
_PLAIN_COLOURS = ("/DeviceGray", "/DeviceRGB", "/CalGray", "/CalRGB", "/ICCBased")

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

    def text_layer(self, language: str = "eng") -> TextLayer | None:
        if not (self.content.shown_texts or self.content.annotations):
            return None
        from inkmill.decode.pdf_text.layer import checked_text

        with self._whole_page() as page:
            return checked_text(page, self.content, self._placement, language)

    def pixels_without_text(self, longest_side: int | None = None, colour: bool = False) -> Pixels:
        from inkmill.decode.pdf_text.visibility import background

        size = self._reduced(max(1.0, max(self.size) / longest_side) if longest_side else 1.0)
        with self._whole_page() as page:
            return background(page, self._placement._replace(size=size), colour)

    def claimed_text(self) -> tuple[list[str], list[str]]:
        """What copying from the page would give, right or wrong, a line at a time: its content's, and its fields'."""
        from inkmill.decode.pdf_text.layer import claimed_text

        with self.document.page(self.index) as page:
            return claimed_text(page, self._placement)

    @cached_property
    def content(self) -> PageContent:
        with self.document.page(self.index) as page:
            masks = ((image, image.get(key)) for image in self._parts.images for key in ("/Mask", "/SMask"))
            return content_of(
                page, {image_size(image): image_size(mask) for image, mask in masks if isinstance(mask, pikepdf.Stream)}
            )

    @cached_property
    def _parts(self) -> PageParts:
        return PageParts(self.document.page_object(self.index))

    @cached_property
    def _placement(self) -> PageTransform:
        return PageTransform(self.content.bounds, self.content.rotation, self.size)

    @contextmanager
    def _whole_page(self) -> Iterator[pdfium.PdfPage]:
        """The page, once nothing that it draws has been found damaged."""
        with self.document.page(self.index) as page:
            self._parts.check(self.document.sound_streams)
            yield page

    def _stored_jpeg(self) -> bytes | None:
        """The JPEG of a page that is nothing else. Decoding it directly is several times faster than drawing it."""
        if not self.content.is_bare_image or len(self._parts.images) != 1:
            return None
        with self.document.page(self.index) as page:
            (stored,), (drawn,) = self._parts.images, page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])
            space = next(iter(members(stored.get("/ColorSpace"))), None)
            if filters_of(stored) != ["/DCTDecode"] or str(space) not in _PLAIN_COLOURS:
                return None
            clipped = raw.FPDFClipPath_CountPaths(raw.FPDFPageObj_GetClipPath(drawn)) > 0
            if drawn.level or clipped or raw.FPDFPageObj_HasTransparency(drawn) or raw.FPDFPageObj_CountMarks(drawn):
                return None
            if any(key in stored for key in _ALTERING_KEYS) or drawn.get_metadata().bits_per_pixel not in (8, 24):
                return None
            return stored.read_raw_bytes()

    def keep_size(self, size: tuple[int, int]) -> None:
        if size != self.size:
            with self.document.page(self.index) as page:
                # Release 0.1.0 went by the images alone, and not by their masks.
                earlier = self._layout_of(content_of(page, {}))
            if earlier.size == size:
                self._checked_layout = earlier

    def _layout(self) -> Layout:
        return self._layout_of(self.content)

    @staticmethod
    def _layout_of(content: PageContent) -> Layout:
        for picture in content.pictures:
            check_size(*picture.size)
        if content.is_bare_image:
            size = content.pictures[0].size
            return Layout(size[::-1] if content.rotation % 180 else size, round(content.scan_dpi, 1))
        width, height = content.size
        affordable = 72 * math.sqrt(_MAX_DRAWN_PIXELS / (width * height))
        if not content.is_scan:
            dpi = min(_DRAWN_DPI, affordable)
        elif content.is_plain_scan:
            dpi = content.scan_dpi
        else:
            dpi = max(content.scan_dpi, min(_MIN_MIXED_DPI, affordable))
        return Layout((max(1, round(width * dpi / 72)), max(1, round(height * dpi / 72))), round(dpi, 1))

    def _decode(self, reduction: float, colour: bool) -> Pixels:
        if (data := self._stored_jpeg()) and (pixels := decode_jpeg(data, reduction, colour)) is not None:
            return np.ascontiguousarray(np.rot90(pixels, -self.content.rotation // 90))
        size = self._reduced(reduction)
        with self._whole_page() as page:
            return render(page, size, colour)

    def _reduced(self, reduction: float) -> tuple[int, int]:
        width, height = (math.ceil(side / reduction - 1e-6) for side in self.size)
        return width, height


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

    def page_object(self, index: int) -> Any:
        """The page's dictionary. Use it within `reading`."""
        return page_object(self.structure, len(self), index)

    def close(self) -> None:
        self._pdf.close()
        self.structure.close()
        super().close()

    def _open(self) -> int:
        # PDFium would repair a truncated file: it draws lost pages blank, and drops the revision that signed it.
        self.file.seek(max(0, self.file_size - _TAIL))
        _, marker, after = self.file.read().rpartition(b"startxref")
        if not marker or re.search(rb"\d \d+ obj", after):
            raise self.truncated()
        self._load(self.file)
        pages, remote = len(self._pdf), isinstance(self.file, WatchedFile) and self.file.remote
        self.structure = open_structure(self.file, self.file_size)
        self.sound_streams: set[tuple[int, int]] = set()
        if any(embedded_files(self.structure)):
            raise PageError(
                "The PDF is a portfolio, and its page only a cover. `inkmill run` opens one that is on disk or in S3."
            )
        if is_dynamic_form(self.structure, pages):
            raise PageError(
                "The PDF is a dynamic XFA form, and its page is only a notice. "
                "Print it to a new PDF in Adobe Acrobat Reader, and read that."
            )
        self._windows = pdf_window.Windows(self.file, self.file_size, self.structure, pages, after) if remote else None
        self._reach = range(min(pages, pdf_window.PAGES) if remote else pages)
        return pages

    def _load(self, file: IO[bytes]) -> None:
        self._visited: set[int] = set()
        try:
            self._pdf = pdfium.PdfDocument(file)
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
