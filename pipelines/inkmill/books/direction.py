"""Check each block's direction against the language: a grid of characters looks the same either way."""

import numpy as np

from inkmill.books.language_model import UNKNOWN, Context
from inkmill.books.links import Linker
from inkmill.books.reading_order import MARGIN_BLOCK, lay_out
from inkmill.books.roles import DIRECTIONS, RIGHT_TO_LEFT
from inkmill.books.state import BookState, ReadingOrder
from inkmill.vision.arrays import Array

_SHUFFLED_FLUENCY = -0.6
"""Of each pair of characters that have nothing to do with each other."""
_MIN_GAIN_FOR_EACH = 0.45
"""Over shuffled text. A block that reads better is left alone."""


def checked_order(state: BookState, skew: float, linker: Linker, context: Context, tokens: Array) -> ReadingOrder:
    """`tokens` has each detection's likeliest reading, or `UNKNOWN`."""
    assert state.order is not None

    def fluencies(order: ReadingOrder) -> tuple[Array, Array]:
        known = order.take((order.blocks != MARGIN_BLOCK) & (tokens[order.indices] != UNKNOWN))
        # The step from one line to the next says little, and favours neither direction.
        gains = (context.fluency(tokens[known.indices]) - _SHUFFLED_FLUENCY) * (np.diff(known.lines, prepend=-1) == 0)
        return np.bincount(known.blocks, gains, count), np.bincount(known.blocks, minlength=count)

    count = state.order.blocks.max(initial=0) + 1
    present, lengths = fluencies(state.order)
    doubtful = np.flatnonzero((present < _MIN_GAIN_FOR_EACH * lengths) & (lengths > 3)).tolist()
    if not doubtful:
        return state.order
    gains = np.zeros((len(DIRECTIONS), count))
    for direction in range(len(DIRECTIONS)):
        if (state.order.directions[np.isin(state.order.blocks, doubtful)] != direction).any():
            gains[direction] = fluencies(lay_out(state, skew, linker, dict.fromkeys(doubtful, direction)))[0] - present
    # Several rows that read from right to left are rare.
    gains[RIGHT_TO_LEFT] -= 0.1 * lengths
    # Names and lists read badly in any order, and one of the orders wins by luck.
    needed = 2.5 * np.sqrt(lengths) + 0.25 * lengths
    changed = {block: int(gains[:, block].argmax()) for block in doubtful if gains[:, block].max() > needed[block]}
    return lay_out(state, skew, linker, changed) if changed else state.order
