"""The reading order of a page, and what is body, note and margin."""

import numpy as np

from inkmill.books.blocks import deskew, split_blocks
from inkmill.books.columns import CENTRE, LEFT, order_columns
from inkmill.books.detection import MIN_CONFIDENT_SCORE
from inkmill.books.roles import BODY, MARGIN, NOTE
from inkmill.nets.detection import Detections
from inkmill.vision.arrays import Array, Boxes
from inkmill.vision.boxes import centres, sizes

_FULL_COLUMN = 0.85
_MIN_FULL_COLUMN = 7


def lay_out(found: Detections, rules: Boxes, fishtails: Boxes, skew: float) -> Array:
    """A row for each character in reading order: its index in `found`, its line, its role and its side of the line."""
    boxes, rules, fishtails = (deskew(each, skew) for each in (found.boxes, rules, fishtails))
    margin_shares = found.class_shares[:, MARGIN]
    in_text = (found.scores > MIN_CONFIDENT_SCORE) & (margin_shares < 0.5)
    usual_width = sizes(boxes[in_text])[:, 0].mean() if in_text.any() else 0
    text, margins = [], []
    for block in split_blocks(boxes, in_text, rules) if len(found) else ():
        columns = [np.array(column).T for column in order_columns(boxes[block], found.class_shares[block])]
        longest = max(sizes(boxes[block[members[sides != LEFT]]])[:, 1].sum() for members, sides in columns)
        for place, (members, sides) in enumerate(columns):
            glyphs = block[members]
            column, at_edge = boxes[glyphs], place in (0, len(columns) - 1)
            # A margin holds a title and a number, or half characters: never a full column of whole ones.
            full = _is_full(column[found.scores[glyphs] > MIN_CONFIDENT_SCORE], longest, usual_width)
            if not full and (_looks_marginal(found.take(glyphs)) or _is_fold(column, fishtails, at_edge)):
                margins.append((glyphs, np.full(len(glyphs), MARGIN), np.full(len(glyphs), CENTRE)))
            else:
                text.append((glyphs, np.where(sides == CENTRE, BODY, NOTE), sides))
    lines = [
        np.column_stack([glyphs, np.full(len(glyphs), line), roles, sides])
        for line, (glyphs, roles, sides) in enumerate(text + margins)
    ]
    return np.concatenate([np.zeros((0, 4), int), *lines])


def _is_full(column: Boxes, longest: float, usual_width: float) -> bool:
    if len(column) < _MIN_FULL_COLUMN:
        return False
    widths, heights = sizes(column).T
    return bool(heights.sum() > _FULL_COLUMN * longest and widths.mean() > _FULL_COLUMN * usual_width)


def _looks_marginal(column: Detections) -> bool:
    """The detector sees only near a fishtail or a frame that a character is margin, so a few sure ones suffice."""
    shares = column.class_shares[:, MARGIN]
    mean = np.average(shares, weights=column.scores)
    return bool(mean > 0.5 or (mean > 0.25 and (shares * (column.scores > MIN_CONFIDENT_SCORE) > 0.7).sum() >= 2))


def _is_fold(column: Boxes, fishtails: Boxes, at_edge: bool) -> bool:
    """Whether a fishtail stands in the column, in the place of a character. Only at the edge can it be halved."""
    if not len(fishtails):
        return False
    (x, y), width = centres(column).T, sizes(column)[:, 0].mean()
    for (middle, height), (across, tall) in zip(centres(fishtails), sizes(fishtails), strict=True):
        aside = abs(x[np.abs(y - height).argmin()] - middle)
        if (
            aside < 0.5 * max(width, across)
            and np.abs(y - height).min() > 0.5 * tall
            and (at_edge or across > 0.8 * width)
        ):
            return True
    return False
