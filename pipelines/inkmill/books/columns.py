"""Sort one block's characters into columns, with double-row notes in their place."""

from bisect import bisect
from dataclasses import dataclass, field
from statistics import median

import numpy as np

from inkmill.vision.arrays import Array, Boxes
from inkmill.vision.boxes import centres, sizes

LEFT, CENTRE, RIGHT = -1, 0, 1
_LINKED_AT_ONCE = 100


@dataclass
class Strip:
    """Characters of one kind, each straight under the last."""

    glyphs: list[int]
    x: float
    width: float
    top: float
    bottom: float
    is_note: bool

    def beside(self, other: "Strip") -> float:
        """The height over which the two run side by side; negative for the gap between them."""
        return min(self.bottom, other.bottom) - max(self.top, other.top)


@dataclass
class Column:
    spine: list[Strip]
    """The strips that say where the column is: its body, or else its first row of notes."""
    notes: list[Strip] = field(default_factory=list)

    def nearest(self, strip: Strip) -> Strip:
        return max(self.spine, key=strip.beside)


def order_columns(boxes: Boxes, note_shares: Array) -> list[list[tuple[int, int]]]:
    """Columns from right to left, each a list of (character, side) in reading order."""
    strips = _strips(boxes, note_shares)
    _mark_rows_under_body(strips)
    heights = centres(boxes)[:, 1].tolist()
    columns = _gather(strips)
    ordered = sorted(columns, key=lambda column: -median(s.x for s in column.spine for _ in s.glyphs))
    corners = boxes.tolist()
    return [_read_down(column, heights, corners) for column in ordered]


def _strips(boxes: Boxes, note_shares: Array) -> list[Strip]:
    (x, y), (widths, heights) = centres(boxes).T, sizes(boxes).T
    extents, below = np.maximum(widths, 0.7 * heights), np.full(len(boxes), -1)
    by_x = np.argsort(x)
    for start in range(0, len(boxes), _LINKED_AT_ONCE):
        upper = by_x[start : start + _LINKED_AT_ONCE]
        lower = np.flatnonzero((boxes[:, 2] >= boxes[upper, 0].min()) & (boxes[:, 0] <= boxes[upper, 2].max()))
        drop, aside = y[lower] - y[upper, None], np.abs(x[lower] - x[upper, None])
        reach = np.maximum(extents[lower], extents[upper, None])
        nearest = np.where((drop > 0) & (aside < 0.5 * reach), drop, np.inf).argmin(1)
        drop, aside, reach = (table[np.arange(len(upper)), nearest] for table in (drop, aside, reach))
        alike = np.abs(note_shares[upper] - note_shares[lower[nearest]]) < 0.5
        linked = (drop > 0) & (drop < 2.2 * reach) & (aside < 0.24 * reach) & alike
        below[upper[linked]] = lower[nearest[linked]]
    # Two rows of a note may both run into the body character under them.
    claims = np.bincount(below[below >= 0], minlength=len(boxes))
    following = np.where((below >= 0) & (claims[below] == 1), below, -1).tolist()
    xs, spans, notes, corners = x.tolist(), extents.tolist(), note_shares.tolist(), boxes.tolist()
    strips = []
    for first in np.flatnonzero(claims != 1).tolist():
        glyphs = [first]
        while following[glyphs[-1]] >= 0:
            glyphs.append(following[glyphs[-1]])
        width = sorted(spans[glyph] for glyph in glyphs)[len(glyphs) * 2 // 3]
        is_note = sum(notes[glyph] for glyph in glyphs) > len(glyphs) / 2
        top, bottom = corners[first][1], corners[glyphs[-1]][3]
        strips.append(Strip(glyphs, median(xs[glyph] for glyph in glyphs), width, top, bottom, is_note))
    return strips


def _mark_rows_under_body(strips: list[Strip]) -> None:
    """Deep inside a long note the detector sees nothing large to compare with, but the note's ends give it away."""
    by_x = sorted(strips, key=lambda strip: strip.x)
    places = [strip.x for strip in by_x]
    for strip in strips:
        near = by_x[bisect(places, strip.x - strip.width) : bisect(places, strip.x + strip.width)]
        strip.is_note = strip.is_note or any(
            other.width > 1.4 * strip.width
            and abs(other.x - strip.x) > 0.3 * strip.width
            and -other.width < other.beside(strip) < 0.4 * strip.width
            for other in near
        )


def _gather(strips: list[Strip]) -> list[Column]:
    """Long runs of body found the columns; shorter runs and notes join them."""
    columns: list[Column] = []
    places = np.full(len(strips), np.inf)
    body = sorted((strip for strip in strips if not strip.is_note), key=lambda s: -len(s.glyphs) * s.width**2)
    notes = sorted((strip for strip in strips if strip.is_note), key=lambda s: -s.x)
    for strip in body + notes:
        near = [columns[index] for index in np.flatnonzero(np.abs(places - strip.x) < 3 * strip.width)]
        fits = [(misfit, column) for column in near if (misfit := _misfit(strip, column)) < 1]
        if not fits:
            places[len(columns)] = strip.x
            columns.append(Column([strip]))
            continue
        column = min(fits, key=lambda fit: fit[0])[1]
        spine = column.nearest(strip)
        off_centre = abs(strip.x - spine.x) > 0.25 * spine.width and strip.width < 0.8 * spine.width
        (column.notes if strip.is_note or off_centre else column.spine).append(strip)
    return columns


def _misfit(strip: Strip, column: Column) -> float:
    """Below 1 if the strip may belong to the column."""
    spine = column.nearest(strip)
    aside, width = abs(strip.x - spine.x), max(strip.width, spine.width)
    if spine.is_note:
        return 0.7 + 0.3 * aside / (1.55 * width)
    if spine.beside(strip) > 0.6 * min(strip.width, spine.width) and aside > 0.4 * width:
        return np.inf
    return aside / (0.5 * width + 0.25 * min(strip.width, spine.width))


def _read_down(column: Column, heights: list[float], boxes: list[list[float]]) -> list[tuple[int, int]]:
    """Down the column, and through each note its right row and then its left."""
    first = column.spine[0]
    if first.is_note:
        sides = [(strip, LEFT if first.x - strip.x > 0.5 * first.width else RIGHT) for strip in [first, *column.notes]]
    else:
        sides = [(strip, CENTRE) for strip in column.spine]
        sides += [(s, LEFT if column.nearest(s).x - s.x > 0.2 * s.width else RIGHT) for s in column.notes]
    glyphs = sorted(((glyph, side) for strip, side in sides for glyph in strip.glyphs), key=lambda g: heights[g[0]])
    ordered: list[tuple[int, int]] = []
    note: list[tuple[int, int]] = []
    for glyph, side in glyphs:
        _, top, _, bottom = boxes[note[-1][0]] if note else (0, 0, 0, 0)
        x0, y0, x1, y1 = boxes[glyph]
        if note and (side == CENTRE or y0 - bottom > 1.3 * max(bottom - top, x1 - x0, y1 - y0)):
            ordered += sorted(note, key=lambda item: -item[1])
            note = []
        (ordered if side == CENTRE else note).append((glyph, side))
    return ordered + sorted(note, key=lambda item: -item[1])
