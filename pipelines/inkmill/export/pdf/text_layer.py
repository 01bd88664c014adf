"""The invisible text over a page. A column is horizontal text turned on its side, which readers search best."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from statistics import median_low
from typing import Literal, NamedTuple

from inkmill import bidi
from inkmill.export.markup import legal
from inkmill.export.pdf.font import DESCENT, EM, MAX_CODES, Font
from inkmill.export.pdf.objects import numbers
from inkmill.export.text_blocks import Direction, TextLine, TextRun
from inkmill.page import Box

_MAX_DRIFT = 1.5
"""A skewed line of print is cut where it has grown this much thicker than its words."""
_MIN_ADVANCE = 0.12
"""In thicknesses. Poppler takes characters closer than a tenth of their size for overprinting."""
_MIRRORED = str.maketrans("()[]{}<>«»", ")(][}{><»«")
_DIRECTION_MARKS = str.maketrans("", "", "\u200e\u200f")
_Course = Direction | Literal["btt", "inverted"]
_ROTATED: dict[int, _Course] = {90: "btt", 180: "inverted", 270: "ttb"}


class _Cell(NamedTuple):
    """A character's place along its line, and across it from the foot of the turned letters. In pixels."""

    text: str
    start: float
    end: float
    low: float
    high: float


class InvisibleText:
    def __init__(self, key: Hashable, size: tuple[int, int], points: tuple[float, float]) -> None:
        """`size` and `points` are those of the upright page."""
        self._key, self._height = key, points[1]
        self._scale = points[0] / size[0], points[1] / size[1]
        self.fonts: list[Font] = []

    def content(self, lines: Iterable[TextLine]) -> str:
        strings = [self._string(cells, _direction(line)) for line in lines for cells in _pieces(line)]
        return "\n".join(["BT 3 Tr", *strings, "ET"]) if strings else ""

    def _string(self, cells: list[_Cell], direction: _Course) -> str:
        if not self.fonts or len(self.fonts[-1]) + len(cells) >= MAX_CODES:
            self.fonts.append(Font((self._key, "font", len(self.fonts))))
        font = self.fonts[-1]
        # Poppler breaks a word whose baseline leans, so it stays straight and the string is as thick as all its cells.
        low = min(cell.low for cell in cells)
        thickness = max(max(cell.high for cell in cells) - low, 1)
        em = max(median_low([cell.end - cell.start for cell in cells]), 1)
        codes, place = [], cells[0].start
        for cell, goal in zip(cells, [*(cell.start for cell in cells[1:]), cells[-1].end], strict=True):
            advance = round(max(goal - place, _MIN_ADVANCE * thickness) / em, 2)
            codes.append(font.code(cell.text, advance, (cell.low - low) / thickness, (cell.high - low) / thickness))
            place += advance * em
        (across, down), base = self._scale, low + thickness * DESCENT / EM
        if direction == "ttb":
            size = thickness * across
            matrix = 0.0, -em * down / size, 1, 0, base * across, self._height - cells[0].start * down
        elif direction == "btt":
            size = thickness * across
            matrix = 0, em * down / size, -1, 0, -base * across, self._height + cells[0].start * down
        elif direction == "inverted":
            size = thickness * down
            matrix = -em * across / size, 0, 0, -1, -cells[0].start * across, self._height - base * down
        else:
            # Characters that run from the right are mirrored, and so stay in their own order.
            size, step = thickness * down, -across if direction == "rtl" else across
            matrix = em * step / size, 0, 0, 1, cells[0].start * step, self._height + base * down
        string = f"/T{len(self.fonts)} {numbers([size])} Tf {numbers(matrix)} Tm <{''.join(codes)}> Tj"
        # PDFium sorts strings that start at one height from left to right. A space at the foot keeps columns apart.
        return f"{string} <{font.code(' ', 0.25)}> Tj" if direction == "ttb" else string


def _pieces(line: TextLine) -> Iterator[list[_Cell]]:
    """The stretches of a line that can each be one straight string."""
    if line.runs[0].glyphs:
        for run in line.runs:
            cells = [_Cell(legal(glyph.text or ""), *_extents(glyph.box, line.direction)) for glyph in run.glyphs]
            last = cells[-1]
            yield [*cells, last._replace(text=" ", start=last.end, end=last.end + 1)] if run.spaced else cells
        return
    piece: list[_Cell] = []
    lowest = highest = tallest = 0.0
    for run in _as_seen(line):
        start, end, low, high = _extents(run.box, _direction(line))
        lowest, highest, tallest = min(lowest, low), max(highest, high), max(tallest, high - low)
        if piece and (highest - lowest > _MAX_DRIFT * tallest or start < piece[-1].start - tallest):
            yield piece
            piece = []
        if not piece:
            lowest, highest, tallest = low, high, high - low
        step = (end - start) / len(run.text)
        piece += [
            _Cell(letter, start + at * step, start + (at + 1) * step, low, high)
            for at, letter in enumerate(legal(run.spaced_text))
        ]
    yield piece


def _direction(line: TextLine) -> _Course:
    """Words are laid out as they are seen, from the left."""
    if line.rotation:
        return _ROTATED[line.rotation]
    return line.direction if line.runs[0].glyphs or line.vertical else "ltr"


def _extents(box: Box, direction: _Course) -> tuple[float, float, float, float]:
    (x0, x1), (y0, y1) = sorted(box[::2]), sorted(box[1::2])
    return {
        "ttb": (y0, y1, x0, x1),
        "btt": (-y1, -y0, -x1, -x0),
        "ltr": (x0, x1, -y1, -y0),
        "rtl": (-x1, -x0, -y1, -y0),
        "inverted": (-x1, -x0, y0, y1),
    }[direction]


def _as_seen(line: TextLine) -> list[TextRun]:
    """Readers expect Arabic and Hebrew in the order of the page, from left to right, and reverse it themselves."""
    if line.text.isascii():
        return line.runs
    classes = [bidi.classes_of(run.text) for run in line.runs]
    backward, forward = ("".join(classes).count(kind) for kind in "RL")
    if not backward:
        return line.runs
    runs = [
        run._replace(text=_reversed(run.text) if "R" in own or backward > forward else run.text, spaced=True)
        for run, own in zip(line.runs, classes, strict=True)
    ]
    return sorted(runs, key=lambda run: run.box[0])


def _reversed(word: str) -> str:
    """Numbers and Latin letters within it still run from the left, and brackets face the other way."""
    text = word.translate(_DIRECTION_MARKS)
    pieces = [text[run] for run in bidi.reversed_runs(bidi.classes_of(text))]
    return "".join(piece.translate(_MIRRORED) if len(piece) == 1 else piece for piece in pieces) or word
