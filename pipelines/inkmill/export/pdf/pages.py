"""A searchable page: the scan, stood upright, under invisible text."""

from __future__ import annotations

import textwrap
from collections.abc import Hashable, Iterator, Sequence

from inkmill.decode import Scan
from inkmill.export.pdf.objects import PAGE_TREE, Object, Ref, Syntax, deflated, numbers
from inkmill.export.pdf.pictures import ORIENTATIONS, TURNS, picture_of, then
from inkmill.export.pdf.text_layer import InvisibleText
from inkmill.export.text_blocks import TextLine, lines_of
from inkmill.page import Page

_A4 = 595, 842
_MIN_TRUSTED_DPI = 100
_SHORTEST, _LONGEST = 72, 14_400
"""The longer side of a page, in points."""


def searchable_page(key: Hashable, page: Page, scan: Scan, shrink: bool = False) -> Iterator[Object]:
    """`key` is unique in the volume."""
    ref, points = Ref((key, "picture")), _points(scan)
    picture = picture_of(ref, scan, shrink)
    points = _allowed(points[::-1] if page.rotation % 180 else points)
    matrix = then(then(picture.matrix, ORIENTATIONS[TURNS[page.rotation % 360]]), (points[0], 0, 0, points[1], 0, 0))
    yield from text_page(
        key, page, lines_of(page), points, ["/XObject<</Scan", ref, ">>"], f"q {numbers(matrix)} cm /Scan Do Q\n"
    )
    yield from picture.objects


def text_page(
    key: Hashable,
    page: Page,
    lines: list[TextLine],
    points: tuple[float, float],
    resources: Syntax = (),
    drawing: str = "",
) -> Iterator[Object]:
    """A page of that size in points, with the lines as invisible text over the drawing."""
    layer = InvisibleText(key, (page.width or 1, page.height or 1), points)
    drawing += layer.content(lines)
    fonts = (piece for number, font in enumerate(layer.fonts, 1) for piece in (f"/T{number}", font.ref))
    yield from _page(key, points, [*resources, "/Font<<", *fonts, ">>"], drawing)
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


def _points(scan: Scan) -> tuple[float, float]:
    """Cameras and converters state 72 or 96 dpi whatever they saw. Such a page gets the area of A4."""
    (width, height), dpi = scan.size, scan.dpi or 0
    scale = 72 / dpi if dpi >= _MIN_TRUSTED_DPI else (_A4[0] * _A4[1] / (width * height)) ** 0.5
    return width * scale, height * scale


def _allowed(points: tuple[float, float]) -> tuple[float, float]:
    scale = min(max(*points, _SHORTEST), _LONGEST) / max(points)
    return points[0] * scale, points[1] * scale
