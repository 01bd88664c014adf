"""The reading order of a page, and what is body, note and margin."""

import numpy as np

from inkmill.arrays import Array, Boxes
from inkmill.books.blocks import split_blocks, straightened
from inkmill.books.columns import CENTRE, order_columns
from inkmill.books.locating import SURE_SCORE
from inkmill.books.roles import BODY, MARGIN, NOTE
from inkmill.boxes import centres, sizes
from inkmill.nets.detection import Detections


_FULL_COLUMN = 0.85


def lay_out(found: Detections, rules: Boxes, fishtails: Boxes, skew: float) -> Array:
    """A row for each character in reading order: its index in `found`, its line, its role and its side of the line."""
    boxes, rules, fishtails = (straightened(each, skew) for each in (found.boxes, rules, fishtails))
    margin_shares = found.class_shares[:, MARGIN]
    in_text = (found.scores > SURE_SCORE) & (margin_shares < 0.5)
    text, margins = [], []
    for block in split_blocks(boxes, in_text, rules) if len(found) else ():
        columns = [np.array(column).T for column in order_columns(boxes[block], found.class_shares[block])]
        longest = max(len(sides) for _, sides in columns)
        for place, (members, sides) in enumerate(columns):
            glyphs = block[members]
            share = np.average(margin_shares[glyphs], weights=found.scores[glyphs])
            # A fold holds only a title and a number, so a full column needs more evidence to be left out of the text.
            full = in_text[glyphs].sum() > _FULL_COLUMN * longest
            at_edge = place in (0, len(columns) - 1)
            if share > 0.5 or ((at_edge or not full) and _is_fold(boxes[glyphs], fishtails, at_edge)):
                margins.append((glyphs, np.full(len(glyphs), MARGIN), np.full(len(glyphs), CENTRE)))
            else:
                text.append((glyphs, np.where(sides == CENTRE, BODY, NOTE), sides))
    lines = [
        np.column_stack([glyphs, np.full(len(glyphs), line), roles, sides])
        for line, (glyphs, roles, sides) in enumerate(text + margins)
    ]
    return np.concatenate([np.zeros((0, 4), int), *lines])


def _is_fold(column: Boxes, fishtails: Boxes, at_edge: bool) -> bool:
    """Whether a fishtail stands in the column, in the place of a character. Only at the edge can it be halved."""
    if not len(fishtails):
        return False
    (x, y), width = centres(column).T, sizes(column)[:, 0].mean()
    for (middle, height), (across, tall) in zip(centres(fishtails), sizes(fishtails), strict=True):
        aside = abs(x[np.abs(y - height).argmin()] - middle)
        if aside < 0.5 * max(width, across) and np.abs(y - height).min() > 0.5 * tall and (at_edge or across > 0.8 * width):
            return True
    return False
