"""Any pipeline's regions as the blocks, lines and runs that every format is made of."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, Literal, NamedTuple

from inkmill.declarations import Declarations
from inkmill.page import KINDS, Box, Page, Region
from inkmill.words import enclosing, is_unspaced

Direction = Literal["ttb", "ltr", "rtl"]
LITERARY_CHINESE = "lzh-Hant"
_TEXT_KINDS = ("line", "field", "word", "glyph")
# Between the lines of one block, in thicknesses of a line.
_MAX_COLUMN_GAP = 3.0
_MAX_LINE_GAP = 1.5


class Graphic(NamedTuple):
    """What is no text, such as a logo, a seal or a place to sign."""

    kind: str
    box: Box


class ExportPage(NamedTuple):
    """A page, and what its volume calls it."""

    page: Page
    """Without the regions that are no text."""
    image: str
    """The name of the file that it came from."""
    position: int = 1
    label: str | None = None
    """Its label in a manifest."""
    created: str = "1970-01-01T00:00:00"
    graphics: Sequence[Graphic] = ()
    language: str | None = None

    @classmethod
    def of(cls, page: Page, pipeline: type[Declarations], image: str, **facts: Any) -> ExportPage:
        kinds = _graphic_kinds(pipeline)
        graphics = [
            Graphic("seal" if region.label == "seal" else region.kind, region.box)
            for region in page.regions
            if region.kind in kinds and region.label != "dismissed"
        ]
        page = without_graphics(page, pipeline)
        return cls(page, image, graphics=graphics, language=pipeline.text_language, **facts)

    @property
    def printed_number(self) -> str | None:
        leaf = (self.page.details or {}).get("leaf")
        return self.label or (str(leaf) if leaf else None)


class TextRun(NamedTuple):
    """A word, a stretch of a column's body, or one row of a note."""

    text: str
    box: Box
    confidence: float
    glyphs: Sequence[Region] = ()
    alternatives: Sequence[str] = ()
    note_row: str | None = None
    spaced: bool = False
    """A space follows it."""

    @property
    def spaced_text(self) -> str:
        return f"{self.text} " if self.spaced else self.text


class TextLine(NamedTuple):
    runs: list[TextRun]
    """In reading order, whatever the direction."""
    box: Box
    confidence: float
    direction: Direction
    margin: bool
    field: str | None = None
    block: int | None = None
    """The number of its block, where the pipeline gives one."""
    rotation: int = 0
    """Degrees by which the page must be rotated clockwise to read it. `direction` is as it is then seen."""

    @property
    def vertical(self) -> bool:
        return self.direction == "ttb"

    @property
    def text(self) -> str:
        return "".join(run.spaced_text for run in self.runs)


class TextBlock(NamedTuple):
    lines: list[TextLine]
    box: Box
    direction: Direction
    margin: bool

    @property
    def rotation(self) -> int:
        return self.lines[0].rotation

    @property
    def of_glyphs(self) -> bool:
        return bool(self.lines[0].runs[0].glyphs)

    def language(self, declared: str | None) -> str | None:
        """Chinese that is read glyph by glyph is that of old books, though they hold some Latin text too."""
        if not self.of_glyphs or (declared and not declared.startswith(("zh", "lzh"))):
            return declared
        has_han = any(is_unspaced(character) for line in self.lines for run in line.runs for character in run.text)
        return LITERARY_CHINESE if has_han else None


def without_graphics(page: Page, pipeline: type[Declarations]) -> Page:
    kinds = _graphic_kinds(pipeline)
    return replace(page, regions=[region for region in page.regions if region.kind not in kinds])


def lines_of(page: Page) -> list[TextLine]:
    """In reading order, margins last. None is empty. A region that is no line, field or glyph is a word."""
    members: dict[int | None, list[Region]] = defaultdict(list)
    lines = {region.id: region for region in page.regions if region.kind == "line" and _has_text(region)}
    for region in sorted(page.regions, key=lambda region: region.order or 0):
        if region.parent in lines and not _is_line(region):
            if _has_text(region) or (region.kind == "glyph" and region.text):
                members[region.parent].append(region)
        elif _has_text(region):
            members[None].append(region)
    tops = members[None]
    for id, line in lines.items():
        if any(map(_is_other, units := members[id])) and _letters(units) != _letters([line]):
            # They are not the line's words, and must not stand in for its text.
            members[id] = [unit for unit in units if not _is_other(unit)]
            tops += [unit for unit in units if _is_other(unit) and _letters([unit]) not in _letters([line])]
    tops.sort(key=lambda region: (_in_margin(region), region.kind != "line"))
    if page.text and all(map(_is_other, tops)):
        # The page's text has no regions, so all of the page is its box.
        placed = {region.text for region in tops}
        text = "\n".join(row for row in page.text.splitlines() if row not in placed)
        tops.insert(0, Region(-1, "line", (0, 0, page.width or 1, page.height or 1), page.confidence or 0, text=text))
    return [line for region in tops for line in _lines(region, members[region.id])]


def blocks_of(page: Page) -> list[TextBlock]:
    groups: list[list[TextLine]] = []
    for line in lines_of(page):
        if groups and _follows(groups[-1][-1], line):
            groups[-1].append(line)
        else:
            groups.append([line])
    return [
        TextBlock(lines, enclosing(line.box for line in lines), lines[0].direction, lines[0].margin) for lines in groups
    ]


def whole_text(page: Page) -> str | None:
    """The page's text, with that of any regions of a pipeline's own kinds which it leaves out."""
    if all(region.text in (page.text or "") for region in page.regions if region.text and _is_other(region)):
        return page.text
    return "\n".join(line.text for line in lines_of(page) if not line.margin)


def _graphic_kinds(pipeline: type[Declarations]) -> set[str]:
    return set(KINDS).difference(_TEXT_KINDS).union(pipeline.non_text_kinds)


def _has_text(region: Region) -> bool:
    return bool(region.text and not region.text.isspace())


def _letters(regions: list[Region]) -> str:
    return "".join("".join(region.text or "" for region in regions).split())


def _is_line(region: Region) -> bool:
    return region.kind in ("line", "field")


def _is_other(region: Region) -> bool:
    return region.kind not in _TEXT_KINDS


def _in_margin(region: Region) -> bool:
    return region.label == "margin" and region.kind != "field"


def _lines(region: Region, units: list[Region]) -> Iterator[TextLine]:
    details, margin = region.details or {}, _in_margin(region)
    field = region.label if region.kind == "field" else None
    rotation = details["rotation"] if details.get("rotation") in (90, 180, 270) else 0
    stated: Direction | None = "ltr" if rotation else details.get("direction")
    if runs := _runs(units if _is_line(region) else [region]):
        direction = stated or _direction(runs, region.box)
        yield TextLine(runs, region.box, region.confidence, direction, margin, None, details.get("block"), rotation)
        return
    x0, y0, x1, y1 = region.box
    rows = [row.strip() for row in (region.text or "").splitlines() if row.strip()]
    for at, row in enumerate(rows):
        box = x0, y0 + (y1 - y0) * at // len(rows), x1, y0 + (y1 - y0) * (at + 1) // len(rows)
        runs = [TextRun(row, box, region.confidence)]
        yield TextLine(runs, box, region.confidence, stated or _direction(runs, box), margin, field, None, rotation)


def _runs(units: list[Region]) -> list[TextRun]:
    if units and units[0].kind == "glyph":
        return _stretches(units)
    return list(_words([unit for unit in units if _has_text(unit)]))


def _stretches(glyphs: list[Region]) -> list[TextRun]:
    runs: list[TextRun] = []
    for (written, row), group in groupby(glyphs, lambda glyph: (_has_text(glyph), _note_row(glyph))):
        if written:
            members = list(group)
            text, box = "".join(glyph.text or "" for glyph in members), enclosing(glyph.box for glyph in members)
            confidence = sum(glyph.confidence for glyph in members) / len(members)
            runs.append(TextRun(text, box, confidence, members, note_row=row))
        elif runs:
            runs[-1] = runs[-1]._replace(spaced=True)
    return runs


def _note_row(glyph: Region) -> str | None:
    return (glyph.details or {}).get("row", "right") if glyph.label == "note" else None


def _words(words: list[Region]) -> Iterator[TextRun]:
    texts = [word.text or "" for word in words]
    for word, text, following in zip(words, texts, [*texts[1:], ""], strict=False):
        spaced = bool(following) and not (is_unspaced(text[-1]) and is_unspaced(following[0]))
        yield TextRun(text, word.box, word.confidence, alternatives=word.alternatives, spaced=spaced)


def _direction(runs: list[TextRun], box: Box) -> Direction:
    """For a line that states none."""
    is_column = runs[0].glyphs or (
        sum(len(run.text) for run in runs) > 1
        and box[3] - box[1] > 1.7 * (box[2] - box[0])
        and (runs[-1].box[1] >= runs[0].box[3] or is_unspaced(runs[0].text[0]))
    )
    return "ttb" if is_column else "ltr"


def _follows(last: TextLine, line: TextLine) -> bool:
    """Whether `line` is the next of the same block, and not the start of another tier, leaf or column of print."""
    if (last.direction, last.margin) != (line.direction, line.margin) or line.margin or line.field or last.field:
        return False
    if last.rotation or line.rotation:
        return False
    if last.block is not None and line.block is not None:
        return last.block == line.block
    (x0, y0, x1, y1), (left, top, right, bottom) = last.box, line.box
    if line.vertical:
        thickness = min(x1 - x0, right - left)
        return -thickness < x0 - right < _MAX_COLUMN_GAP * thickness
    thickness = min(y1 - y0, bottom - top)
    return -thickness < top - y1 < _MAX_LINE_GAP * thickness and left < x1 and x0 < right
