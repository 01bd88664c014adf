"""The indents and gaps of a page, counted in characters. In old books they mark titles, rank and honorifics."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from inkmill.export.text_blocks import TextLine
from inkmill.page import Box

_MIN_BLANK = 0.6
"""The share of a character's place from which an empty stretch counts as one."""
_MIN_WORD_GAP = 3
"""In characters. Justified print stretches an ordinary space up to this."""
_MAX_BLANKS = 500

Blanks = dict[tuple[int, int], int]
"""For one line, the empty places before a glyph or word, by the index of its run and its index in that."""


class _Unit(NamedTuple):
    """A glyph or a word, by the centres of its first and last characters along the line."""

    run: int
    glyph: int
    first: float
    last: float


def blanks_of(lines: Sequence[TextLine], skew: float = 0.0) -> list[Blanks]:
    """An indent is counted from the line of its tier that starts first. Margins and rotated lines have none."""
    slope = math.tan(math.radians(skew))
    units = [list(_units(line, slope)) for line in lines]
    blanks: list[Blanks] = [{} for _ in lines]
    for tier in _tiers(lines):
        origin = min(units[at][0].first for at in tier)
        steps = [step for at in tier for step in _steps(lines[at], units[at])]
        for at in tier:
            # Large type has a pitch of its own.
            size = _character_size(lines[at])
            blanks[at] = _blanks(lines[at], units[at], origin, max(median(steps or [size]), size, 1))
    return blanks


def _blanks(line: TextLine, units: list[_Unit], origin: float, pitch: float) -> Blanks:
    blanks: Blanks = {}
    previous = furthest = origin - pitch
    for unit in units:
        # The second row of a note starts again at the note's head, and the body resumes below the longer row.
        places = (unit.first - (previous if unit.glyph else furthest)) / pitch - 1
        between_words = unit.run > 0 and not line.runs[unit.run].glyphs
        count = int(places + 1 - _MIN_BLANK) if places >= (_MIN_WORD_GAP if between_words else _MIN_BLANK) else 0
        if unit.run and not unit.glyph and line.runs[unit.run - 1].spaced:
            count -= 1
        if count > 0:
            blanks[unit.run, unit.glyph] = min(count, _MAX_BLANKS)
        previous, furthest = unit.last, max(furthest, unit.last)
    return blanks


def _tiers(lines: Sequence[TextLine]) -> list[list[int]]:
    tiers: list[list[int]] = []
    for at, line in enumerate(lines):
        if line.margin or line.rotation:
            continue
        if tiers and _continues([lines[earlier] for earlier in tiers[-1]], line):
            tiers[-1].append(at)
        else:
            tiers.append([at])
    return tiers


def _continues(tier: list[TextLine], line: TextLine) -> bool:
    """A new tier is another block below, goes back across the page, or lies wholly before this one."""
    last = tier[-1]
    is_below = _extent(line, line.box)[0] >= _extent(last, last.box)[1]
    if is_below and None not in (last.block, line.block) and last.block != line.block:
        return False
    goes_back = line.box[0] >= last.box[2] if line.vertical else line.box[3] <= last.box[1]
    lies_before = _extent(line, line.box)[1] <= min(_extent(other, other.box)[0] for other in tier)
    return line.direction == last.direction and not goes_back and not lies_before


def _units(line: TextLine, slope: float) -> Iterator[_Unit]:
    for number, run in enumerate(line.runs):
        for index, box in enumerate([glyph.box for glyph in run.glyphs] or [run.box]):
            start, end = _extent(line, box, slope)
            half = (end - start) / (1 if run.glyphs else len(run.text)) / 2
            yield _Unit(number, index, start + half, end - half)


def _steps(line: TextLine, units: list[_Unit]) -> list[float]:
    if line.runs[0].glyphs:
        return [following.first - unit.last for unit, following in pairwise(units) if following.glyph]
    return [_character_size(line)]


def _character_size(line: TextLine) -> float:
    sizes = []
    for run in line.runs:
        for box in [glyph.box for glyph in run.glyphs] or [run.box]:
            start, end = _extent(line, box)
            sizes.append((end - start) / (1 if run.glyphs else len(run.text)))
    return median(sizes)


def _extent(line: TextLine, box: Box, slope: float = 0.0) -> tuple[float, float]:
    """Where a box starts and ends in the direction of reading, once the page is deskewed."""
    x0, y0, x1, y1 = box
    if line.vertical:
        shift = slope * (x0 + x1) / 2
        return y0 - shift, y1 - shift
    shift = slope * (y0 + y1) / 2
    return (-x1 - shift, -x0 - shift) if line.direction == "rtl" else (x0 + shift, x1 + shift)
