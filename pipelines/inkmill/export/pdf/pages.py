"""A searchable page: the scan, stood upright, under invisible text."""

from __future__ import annotations

import textwrap
from collections.abc import Hashable, Iterator, Sequence
from typing import TYPE_CHECKING

from inkmill.decode import Scan
from inkmill.errors import PageError
from inkmill.export.pdf.objects import PAGE_TREE, Object, Ref, Syntax, deflated, numbers
from inkmill.export.pdf.pictures import ORIENTATIONS, TURNS, picture_of, then
from inkmill.export.pdf.text_layer import TextLayer
from inkmill.export.text_blocks import Line, lines_of
from inkmill.page import Page
from inkmill.words import text_of

if TYPE_CHECKING:
    from inkmill.export.pdf.originals import Originals

_A4 = 595, 842
_LEAST_TRUSTED_DPI = 100
_SHORTEST, _LONGEST = 72, 14_400
"""The longer side of a page, in points."""


def searchable_page(
    key: Hashable, page: Page, scan: Scan, shrink: bool = False, originals: Originals | None = None
) -> Iterator[Object]:
    """`key` is unique in the volume. `originals` is for a scan out of a PDF."""
    sideways = page.rotation % 180
    size = (scan.size[1], scan.size[0]) if sideways else scan.size
    if size != (page.width, page.height):
        raise PageError("The file has changed since it was read. Run the job again.")
    ref, lines, picture, points = Ref((key, "picture")), lines_of(page), None, _points(scan)
    if originals:
        transcribed = any(region.kind == "line" for region in page.regions)
        picture, content = originals.picture(ref, scan, replace_ocr=transcribed)
        points, lines = content.size, _not_shown(lines, page, scan) if picture and content.shown_texts else lines
    picture = picture or picture_of(ref, scan, shrink)
    points = _allowed((points[1], points[0]) if sideways else points)
    matrix = then(then(picture.matrix, ORIENTATIONS[TURNS[page.rotation % 360]]), (points[0], 0, 0, points[1], 0, 0))
    layer = TextLayer(key, size, points)
    drawing = f"q {numbers(matrix)} cm /Scan Do Q\n{layer.content(lines)}"
    fonts = (piece for number, font in enumerate(layer.fonts, 1) for piece in (f"/T{number}", font.ref))
    yield from _page(key, points, ["/XObject<</Scan", ref, ">>/Font<<", *fonts, ">>"], drawing)
    yield from picture.objects
    for font in layer.fonts:
        yield from font.objects()


def failed_page(key: Hashable, page: Page) -> Iterator[Object]:
    """Says what is missing, and keeps the later pages at their numbers."""
    rows = ["This page could not be read.", "", *textwrap.wrap(page.error or "", 75)[:30]]
    strings = "\n".join(f"<{row.encode('cp1252', 'replace').hex()}> Tj T*" for row in rows)
    font = "/Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>>>"
    return _page(key, _A4, [font], f"BT /F 12 Tf 16 TL 72 720 Td\n{strings}\nET")


def _page(key: Hashable, points: Sequence[float], resources: Syntax, content: str) -> Iterator[Object]:
    contents = Ref((key, "contents"))
    body: Syntax = [
        *("<</Type/Page/Parent", PAGE_TREE, f"/MediaBox[0 0 {numbers(points)}]"),
        *("/Resources<<", *resources, ">>/Contents", contents, ">>"),
    ]
    yield Object(Ref((key, "page")), body, is_page=True)
    yield deflated(contents, [], content.encode())


def _not_shown(lines: list[Line], page: Page, scan: Scan) -> list[Line]:
    """The lines that a copied page does not already hold as its own text."""
    if page.details == {"text": "pdf"}:
        # Nobody has corrected it, and only what was read from its pictures is less than certain.
        return [line for line in lines if line.confidence < 1]
    own = scan.text_layer() if lines else None
    known = {text_of(line).replace(" ", "") for line in own.lines} if own else set()
    return [line for line in lines if line.text.replace(" ", "") not in known]


def _points(scan: Scan) -> tuple[float, float]:
    """Cameras and converters state 72 or 96 dpi whatever they saw. Such a page gets the area of A4."""
    (width, height), dpi = scan.size, scan.dpi or 0
    scale = 72 / dpi if dpi >= _LEAST_TRUSTED_DPI else (_A4[0] * _A4[1] / (width * height)) ** 0.5
    return width * scale, height * scale


def _allowed(points: tuple[float, float]) -> tuple[float, float]:
    scale = min(max(*points, _SHORTEST), _LONGEST) / max(points)
    return points[0] * scale, points[1] * scale
