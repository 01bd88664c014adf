"""What a PDF page is made of, and where that lands in pixels."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from inkmill.page import Box

Rectangle = tuple[float, float, float, float]
"""Left, bottom, right, top in PDF coordinates."""

_MOST_NESTING = 15
_UNDRAWN = (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP)


class Placement(NamedTuple):
    """Maps the visible part of a page, turned by its /Rotate, onto `size` pixels."""

    bounds: Rectangle
    rotation: int
    size: tuple[int, int]

    def box(self, rectangle: Rectangle) -> Box:
        left, bottom, right, top = self.bounds
        x0, x1 = sorted(min(1, max(0, (x - left) / (right - left))) for x in rectangle[0::2])
        y0, y1 = sorted(min(1, max(0, (top - y) / (top - bottom))) for y in rectangle[1::2])
        for _ in range(self.rotation // 90):
            x0, y0, x1, y1 = 1 - y1, x0, 1 - y0, x1
        width, height = self.size
        return round(x0 * width), round(y0 * height), round(x1 * width), round(y1 * height)


class Picture(NamedTuple):
    size: tuple[int, int]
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
class Content:
    bounds: Rectangle
    rotation: int
    size: tuple[float, float]
    """In points, after rotation."""
    annotations: int
    pictures: list[Picture] = field(default_factory=list)
    shown_texts: int = 0
    hidden_texts: int = 0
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


def survey(page: pdfium.PdfPage) -> Content:
    drawn = sum(raw.FPDFAnnot_GetSubtype(annotation) not in _UNDRAWN for annotation in annotations_of(page))
    content = Content(page.get_bbox(), page.get_rotation(), page.get_size(), drawn)
    objects = (raw.FPDFPage_GetObject(page, index) for index in range(raw.FPDFPage_CountObjects(page)))
    _count(page, objects, pdfium.PdfMatrix(), content, 0)
    return content


def annotations_of(page: pdfium.PdfPage) -> Iterator[Any]:
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        if annotation := raw.FPDFPage_GetAnnot(page, index):
            yield annotation
            raw.FPDFPage_CloseAnnot(annotation)


def _count(page: pdfium.PdfPage, objects: Iterator[Any], outer: pdfium.PdfMatrix, content: Content, depth: int) -> None:
    for handle in objects:
        kind = raw.FPDFPageObj_GetType(handle)
        if kind == raw.FPDF_PAGEOBJ_TEXT:
            hidden = raw.FPDFTextObj_GetTextRenderMode(handle) == raw.FPDF_TEXTRENDERMODE_INVISIBLE
            content.hidden_texts += hidden
            content.shown_texts += not hidden
        elif kind == raw.FPDF_PAGEOBJ_IMAGE:
            image = pdfium.PdfObject(handle, page)
            matrix = image.get_matrix().multiply(outer)
            if area := abs(matrix.a * matrix.d - matrix.b * matrix.c):
                content.pictures.append(Picture(image.get_px_size(), matrix, area / math.prod(content.size)))
        elif kind == raw.FPDF_PAGEOBJ_FORM and depth < _MOST_NESTING:
            inner = [raw.FPDFFormObj_GetObject(handle, index) for index in range(raw.FPDFFormObj_CountObjects(handle))]
            _count(page, iter(inner), pdfium.PdfObject(handle, page).get_matrix().multiply(outer), content, depth + 1)
        else:
            content.drawings += 1
