"""Any pipeline's regions as the blocks, lines and runs that every format is made of."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from inkmill.page import Box, Page, Region
from inkmill.words import is_unspaced

_UNITS = ("glyph", "word")
_WRITTEN = ("line", "field", *_UNITS)
_MARKS = ("logo", "signature", "signature_field", "unread_ink")
_WIDEST_GAP = {True: 3.0, False: 1.5}
"""Between the lines of one block, in thicknesses of a line: for columns, and for horizontal lines."""


class ExportPage(NamedTuple):
    """A page, and what its volume calls it."""

    page: Page
    image: str
    """The name of the file that it came from."""
    position: int = 1
    label: str | None = None
    """The printed number, where a manifest gives one."""
    created: str = "1970-01-01T00:00:00"


class Run(NamedTuple):
    """A word, a stretch of a column's body, or one row of a note."""

    text: str
    box: Box
    confidence: float
    glyphs: Sequence[Region] = ()
    alternatives: Sequence[str] = ()
    note_row: str | None = None
    spaced: bool = False
    """A space follows it."""


class Line(NamedTuple):
    runs: list[Run]
    box: Box
    confidence: float
    vertical: bool
    margin: bool
    field: str | None = None

    @property
    def text(self) -> str:
        return "".join(run.text + " " * run.spaced for run in self.runs)


class Block(NamedTuple):
    lines: list[Line]
    box: Box
    vertical: bool
    margin: bool

    @property
    def classical(self) -> bool:
        """Only the books pipeline reads character by character, and it reads Literary Chinese."""
        return bool(self.lines[0].runs[0].glyphs)


def lines_of(page: Page) -> list[Line]:
    """In reading order, margins last. None is empty."""
    members: dict[int | None, list[Region]] = defaultdict(list)
    line_ids = {region.id for region in page.regions if region.kind == "line"}
    for region in sorted(page.regions, key=lambda region: region.order or 0):
        if region.kind in _WRITTEN and region.text and not region.text.isspace():
            members[region.parent if region.kind in _UNITS and region.parent in line_ids else None].append(region)
    tops = members[None]
    if not tops and page.text:
        tops = [Region(-1, "line", (0, 0, page.width or 1, page.height or 1), page.confidence or 0, text=page.text)]
    tops.sort(key=lambda region: (region.label == "margin" and region.kind != "field", region.kind != "line"))
    return [line for region in tops for line in _lines(region, members[region.id])]


def blocks_of(page: Page) -> list[Block]:
    groups: list[list[Line]] = []
    for line in lines_of(page):
        if groups and _follows(groups[-1][-1], line):
            groups[-1].append(line)
        else:
            groups.append([line])
    return [Block(lines, enclosing(line.box for line in lines), lines[0].vertical, lines[0].margin) for lines in groups]


def marks_of(page: Page) -> Iterator[tuple[str, Box]]:
    """What is no text, by the kind of its region, or as `seal`."""
    for region in page.regions:
        if region.kind in _MARKS and region.label != "dismissed":
            yield "seal" if (region.kind, region.label) == ("signature", "seal") else region.kind, region.box


def enclosing(boxes: Iterable[Box]) -> Box:
    x0, y0, x1, y1 = zip(*boxes, strict=True)
    return min(x0), min(y0), max(x1), max(y1)


def _lines(region: Region, units: list[Region]) -> Iterator[Line]:
    field = region.label if region.kind == "field" else None
    margin = region.label == "margin" and not field
    units = units or ([region] if region.kind in _UNITS else [])
    if not units:
        x0, y0, x1, y1 = region.box
        rows = [row.strip() for row in (region.text or "").splitlines() if row.strip()]
        for at, row in enumerate(rows):
            box = x0, y0 + (y1 - y0) * at // len(rows), x1, y0 + (y1 - y0) * (at + 1) // len(rows)
            runs = [Run(row, box, region.confidence)]
            yield Line(runs, box, region.confidence, _is_column(runs, box), margin, field)
    elif units[0].kind == "glyph":
        yield Line(list(_stretches(units)), region.box, region.confidence, True, margin)
    else:
        runs = list(_words(units))
        yield Line(runs, region.box, region.confidence, _is_column(runs, region.box), margin)


def _stretches(glyphs: list[Region]) -> Iterator[Run]:
    for row, group in groupby(glyphs, _note_row):
        members = list(group)
        text, box = "".join(glyph.text or "" for glyph in members), enclosing(glyph.box for glyph in members)
        yield Run(text, box, sum(glyph.confidence for glyph in members) / len(members), members, note_row=row)


def _note_row(glyph: Region) -> str | None:
    return (glyph.details or {}).get("row", "right") if glyph.label == "note" else None


def _words(words: list[Region]) -> Iterator[Run]:
    texts = [word.text or "" for word in words]
    for word, text, following in zip(words, texts, [*texts[1:], ""], strict=True):
        spaced = bool(following) and not (is_unspaced(text[-1]) and is_unspaced(following[0]))
        yield Run(text, word.box, word.confidence, (), word.alternatives, None, spaced)


def _is_column(runs: list[Run], box: Box) -> bool:
    return (
        sum(len(run.text) for run in runs) > 1
        and box[3] - box[1] > 1.7 * (box[2] - box[0])
        and (runs[-1].box[1] >= runs[0].box[3] or is_unspaced(runs[0].text[0]))
    )


def _follows(last: Line, line: Line) -> bool:
    """Whether `line` is the next of the same block, and not the start of another tier, leaf or column of print."""
    if (last.vertical, last.margin) != (line.vertical, line.margin) or line.margin or line.field or last.field:
        return False
    (x0, y0, x1, y1), (left, top, right, bottom) = last.box, line.box
    gap, thickness = (
        (x0 - right, min(x1 - x0, right - left)) if line.vertical else (top - y1, min(y1 - y0, bottom - top))
    )
    return -thickness < gap < _WIDEST_GAP[line.vertical] * thickness and (line.vertical or (left < x1 and x0 < right))
