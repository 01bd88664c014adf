"""The invisible text over a page. A column is horizontal text turned on its side, which readers search best."""

from __future__ import annotations

import unicodedata
from collections.abc import Hashable, Iterable, Iterator
from statistics import median_low
from typing import NamedTuple

from inkmill.export.markup import legal
from inkmill.export.pdf.font import DESCENT, EM, MOST_CODES, Font
from inkmill.export.pdf.objects import numbers
from inkmill.export.text_blocks import Line, Run
from inkmill.page import Box

_MOST_DRIFT = 1.5
"""A leaning line of print is cut where it has grown this much thicker than its words."""
_LEAST_ADVANCE = 0.12
"""In thicknesses. Poppler takes characters closer than a tenth of their size for overprinting."""


class _Cell(NamedTuple):
    """A character's place along its line, and across it from the foot of the turned letters. In pixels."""

    text: str
    start: float
    end: float
    low: float
    high: float


class TextLayer:
    def __init__(self, key: Hashable, size: tuple[int, int], points: tuple[float, float]) -> None:
        """`size` and `points` are those of the upright page."""
        self._key, self._height = key, points[1]
        self._scale = points[0] / size[0], points[1] / size[1]
        self.fonts: list[Font] = []

    def content(self, lines: Iterable[Line]) -> str:
        strings = [self._string(cells, line.vertical) for line in lines for cells in _pieces(line)]
        return "\n".join(["BT 3 Tr", *strings, "ET"]) if strings else ""

    def _string(self, cells: list[_Cell], vertical: bool) -> str:
        if not self.fonts or len(self.fonts[-1]) + len(cells) >= MOST_CODES:
            self.fonts.append(Font((self._key, "font", len(self.fonts))))
        font = self.fonts[-1]
        # Poppler breaks a word whose baseline leans, so it stays straight and the string is as thick as all its cells.
        low = min(cell.low for cell in cells)
        thickness = max(max(cell.high for cell in cells) - low, 1)
        em = max(median_low([cell.end - cell.start for cell in cells]), 1)
        codes, place = [], cells[0].start
        for cell, goal in zip(cells, [*(cell.start for cell in cells[1:]), cells[-1].end], strict=True):
            advance = round(max(goal - place, _LEAST_ADVANCE * thickness) / em, 2)
            codes.append(font.code(cell.text, advance, (cell.low - low) / thickness, (cell.high - low) / thickness))
            place += advance * em
        (across, down), base = self._scale, low + thickness * DESCENT / EM
        if vertical:
            size = thickness * across
            matrix = 0.0, -em * down / size, 1, 0, base * across, self._height - cells[0].start * down
        else:
            size = thickness * down
            matrix = em * across / size, 0, 0, 1, cells[0].start * across, self._height + base * down
        string = f"/T{len(self.fonts)} {numbers([size])} Tf {numbers(matrix)} Tm <{''.join(codes)}> Tj"
        # PDFium sorts strings that start at one height from left to right. A space at the foot keeps columns apart.
        return f"{string} <{font.code(' ', 0.25)}> Tj" if vertical else string


def _pieces(line: Line) -> Iterator[list[_Cell]]:
    """The stretches of a line that can each be one straight string."""
    if line.runs[0].glyphs:
        for run in line.runs:
            yield [_Cell(legal(glyph.text or ""), *_extents(glyph.box, line.vertical)) for glyph in run.glyphs]
        return
    piece: list[_Cell] = []
    lowest = highest = tallest = 0.0
    for run in _as_seen(line):
        start, end, low, high = _extents(run.box, line.vertical)
        lowest, highest, tallest = min(lowest, low), max(highest, high), max(tallest, high - low)
        if piece and (highest - lowest > _MOST_DRIFT * tallest or start < piece[-1].start - tallest):
            yield piece
            piece = []
        if not piece:
            lowest, highest, tallest = low, high, high - low
        step = (end - start) / len(run.text)
        piece += [
            _Cell(letter, start + at * step, start + (at + 1) * step, low, high)
            for at, letter in enumerate(legal(run.text) + " " * run.spaced)
        ]
    yield piece


def _extents(box: Box, vertical: bool) -> tuple[float, float, float, float]:
    (x0, x1), (y0, y1) = sorted(box[::2]), sorted(box[1::2])
    return (y0, y1, x0, x1) if vertical else (x0, x1, -y1, -y0)


def _as_seen(line: Line) -> list[Run]:
    """Readers expect Arabic and Hebrew in the order of the page, from left to right, and reverse it themselves."""
    backward = [any(unicodedata.bidirectional(letter) in ("R", "AL") for letter in run.text[:2]) for run in line.runs]
    if not any(backward):
        return line.runs
    runs = [
        run._replace(text=run.text[:: -1 if flipped else 1], spaced=True)
        for run, flipped in zip(line.runs, backward, strict=True)
    ]
    return sorted(runs, key=lambda run: run.box[0])
