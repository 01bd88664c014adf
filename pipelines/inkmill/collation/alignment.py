"""Pairing the few glyphs and characters that lie between two exact matches."""

from collections.abc import Callable, Sequence

from inkmill.collation.gaps import GAP
from inkmill.page import Region

Pair = tuple[Region | None, int | None]
"""A glyph and the place of a character in the texts."""
MAX_CELLS = 2500
_UNPAIRED = -1.5


def aligned(
    glyphs: Sequence[Region], places: range, score: Callable[[Region, int], float], end_bonus: float | None = None
) -> list[Pair]:
    """Needleman-Wunsch. With `end_bonus` it stops where the score is best, and pairing the last glyph earns that."""
    if len(glyphs) * len(places) > MAX_CELLS:
        return [*((glyph, None) for glyph in glyphs), *((None, at) for at in places)]
    best: dict[tuple[int, int], tuple[float, int, int]] = {(0, 0): (0, 0, 0)}
    for row, glyph in enumerate([None, *glyphs]):
        for column in range(0 if glyph else 1, len(places) + 1):
            steps = [(best[row, column - 1][0] + _UNPAIRED, 0, 1)] if column else []
            if glyph:
                cost = 0 if glyph.kind == GAP else _UNPAIRED * (0.6 + glyph.confidence)
                steps.append((best[row - 1, column][0] + cost, 1, 0))
            if glyph and column:
                steps.append((best[row - 1, column - 1][0] + score(glyph, places[column - 1]), 1, 1))
            best[row, column] = max(steps)
    row, column = len(glyphs), len(places)
    if end_bonus is not None:
        ends = {cell: total for cell, (total, _, _) in best.items()}
        for cell in [cell for cell, (_, down, right) in best.items() if cell[0] == row and down and right]:
            ends[cell] += end_bonus
        row, column = max(ends, key=ends.__getitem__)
    pairs: list[Pair] = []
    while row or column:
        _, down, right = best[row, column]
        row, column = row - down, column - right
        pairs.append((glyphs[row] if down else None, places[column] if right else None))
    return pairs[::-1]
