"""What a PDF page is made of, and where that lands in pixels."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as raw

from inkmill.page import Box
from inkmill.vision.arrays import Array, Pixels
from inkmill.vision.boxes import round_and_clip

Rectangle = tuple[float, float, float, float]
"""Left, bottom, right, top in PDF coordinates."""

_MAX_NESTING = 15
_UNDRAWN = (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP)


class PageTransform(NamedTuple):
    """Maps the visible part of a page, turned by its /Rotate, onto `size` pixels."""

    bounds: Rectangle
    rotation: int
    size: tuple[int, int]

    @property
    def transform(self) -> Array:
        """From PDF coordinates to pixels, 3 x 3."""
        left, bottom, right, top = self.bounds
        unit = np.array([[1, 0, -left], [0, -1, top], [0, 0, 1]]) / [[right - left], [top - bottom], [1]]
        turn = np.linalg.matrix_power([[0, -1, 1], [1, 0, 0], [0, 0, 1]], self.rotation // 90)
        return np.diag([*self.size, 1]) @ turn @ unit

    def boxes(self, rectangles: Array) -> Array:
        """In fractions of a pixel, and not cut at the page's edges."""
        transform = self.transform
        corners = np.reshape(rectangles, (-1, 2, 2)) @ transform[:2, :2].T + transform[:2, 2]
        return np.hstack([np.minimum(corners[:, 0], corners[:, 1]), np.maximum(corners[:, 0], corners[:, 1])])

    def box(self, rectangle: Rectangle) -> Box:
        return round_and_clip(self.boxes(np.array(rectangle))[0], self.size)


class PlacedImage(NamedTuple):
    size: tuple[int, int]
    """That of the image or of its mask, whichever is finer."""
    matrix: pdfium.PdfMatrix
    share: float
    """Its area over the page's."""

    @property
    def rectangle(self) -> Rectangle:
        rectangle: Rectangle = self.matrix.on_rect(0, 0, 1, 1)
        return rectangle

    @property
    def dpi(self) -> float:
        a, b, c, d, _, _ = self.matrix.get()
        return 72 * max(self.size[0] / math.hypot(a, b), self.size[1] / math.hypot(c, d))


@dataclass
class PageContent:
    bounds: Rectangle
    rotation: int
    size: tuple[float, float]
    """In points, after rotation."""
    annotations: int
    pictures: list[PlacedImage] = field(default_factory=list)
    shown_texts: int = 0
    drawings: int = 0

    @property
    def is_scan(self) -> bool:
        return sum(picture.share for picture in self.pictures) > 0.5

    @property
    def is_plain_scan(self) -> bool:
        """One image, and nothing else to be seen."""
        return self.is_scan and len(self.pictures) == 1 and not (self.shown_texts or self.drawings or self.annotations)

    @property
    def is_bare_image(self) -> bool:
        """A plain scan whose image fills the page, to within a pixel, unturned and with square pixels."""
        if not self.is_plain_scan:
            return False
        (picture,) = self.pictures
        a, b, c, d, _, _ = picture.matrix.get()
        pixel = 72 / picture.dpi
        fits = all(abs(edge - bound) <= pixel for edge, bound in zip(picture.rectangle, self.bounds, strict=True))
        return fits and b == c == 0 < min(a, d) and math.isclose(picture.size[0] / a, picture.size[1] / d, rel_tol=0.01)

    @property
    def scan_dpi(self) -> float:
        """The finest resolution among the images that make up the page, leaving out logos and stamps."""
        largest = max(picture.share for picture in self.pictures)
        return max(picture.dpi for picture in self.pictures if picture.share > largest / 5)


def content_of(page: pdfium.PdfPage, mask_sizes: Mapping[tuple[int, int], tuple[int, int]]) -> PageContent:
    """`mask_sizes` goes from the size of an image to that of its mask."""
    drawn = sum(raw.FPDFAnnot_GetSubtype(annotation) not in _UNDRAWN for annotation in annotations_of(page))
    content = PageContent(page.get_bbox(), page.get_rotation(), page.get_size(), drawn)
    for handle, kind, outer in objects_of(page):
        if kind == raw.FPDF_PAGEOBJ_TEXT:
            hidden = raw.FPDFTextObj_GetTextRenderMode(handle) == raw.FPDF_TEXTRENDERMODE_INVISIBLE
            content.shown_texts += not hidden
        elif kind == raw.FPDF_PAGEOBJ_IMAGE:
            image = pdfium.PdfObject(handle, page)
            matrix, size = image.get_matrix().multiply(outer), image.get_px_size()
            if area := abs(matrix.a * matrix.d - matrix.b * matrix.c):
                size = max(size, mask_sizes.get(size, size), key=math.prod)
                content.pictures.append(PlacedImage(size, matrix, area / math.prod(content.size)))
        else:
            content.drawings += 1
    return content


def annotations_of(page: pdfium.PdfPage) -> Iterator[Any]:
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        if annotation := raw.FPDFPage_GetAnnot(page, index):
            yield annotation
            raw.FPDFPage_CloseAnnot(annotation)


def objects_of(page: pdfium.PdfPage) -> Iterator[tuple[Any, int, pdfium.PdfMatrix]]:
    """Each text, image and drawing: its handle, its kind, and the matrix of the forms that it lies in."""

    def within(handles: list[Any], outer: pdfium.PdfMatrix, depth: int) -> Iterator[tuple[Any, int, pdfium.PdfMatrix]]:
        for handle in handles:
            kind = raw.FPDFPageObj_GetType(handle)
            if kind == raw.FPDF_PAGEOBJ_FORM and depth < _MAX_NESTING:
                inner = [raw.FPDFFormObj_GetObject(handle, at) for at in range(raw.FPDFFormObj_CountObjects(handle))]
                yield from within(inner, pdfium.PdfObject(handle, page).get_matrix().multiply(outer), depth + 1)
            else:
                yield handle, kind, outer

    handles = [raw.FPDFPage_GetObject(page.raw, index) for index in range(raw.FPDFPage_CountObjects(page))]
    return within(handles, pdfium.PdfMatrix(), 0)


def render(page: pdfium.PdfPage, size: tuple[int, int], colour: bool = False, annotations: bool = True) -> Pixels:
    """The page as a viewer shows it, in grey or RGB."""
    flags = (raw.FPDF_ANNOT if annotations else 0) | (raw.FPDF_REVERSE_BYTE_ORDER if colour else 0)
    bitmap = pdfium.PdfBitmap.new_native(*size, raw.FPDFBitmap_BGR if colour else raw.FPDFBitmap_Gray)
    pixels: Pixels = bitmap.to_numpy()
    pixels[:] = 255
    raw.FPDF_RenderPageBitmap(bitmap, page, 0, 0, *size, 0, flags)
    if page.formenv and annotations:
        raw.FPDF_FFLDraw(page.formenv, bitmap, page, 0, 0, *size, 0, flags)
    bitmap.close()
    return pixels
