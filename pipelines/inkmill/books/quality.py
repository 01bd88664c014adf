"""How much of a page's text is right, and why a person should look at it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from inkmill.books.alphabet import Script
from inkmill.books.blocks import deskew
from inkmill.books.reading_order import margin_probabilities
from inkmill.books.roles import HORIZONTAL, MARGIN, OUTSIDE, PICTURE, TOP_TO_BOTTOM, WRITING
from inkmill.books.state import BookState, ReadingOrder
from inkmill.page import Page, Region
from inkmill.vision.arrays import Array, Boxes
from inkmill.vision.boxes import areas, centres, sizes


class PageMeasures(NamedTuple):
    """Signs of error, each for one character of the page's text."""

    misread: float
    """What the characters' confidences lack, without those of other scripts."""
    foreign: float
    latin: float
    dropped: float
    """Boxes in writing that were not kept."""
    dropped_marks: float
    """Clear stops in black ink that were taken for a reader's."""
    unread: float
    """Writing without a box."""
    margin_doubt: float
    direction_doubt: float
    fragments: float
    """Lines of one or two characters."""


ERRORS_FOR_EACH = PageMeasures(
    misread=1.3,
    foreign=1.0,
    latin=0.05,
    dropped=0.4,
    dropped_marks=0.8,
    unread=0.45,
    margin_doubt=1.5,
    direction_doubt=0.1,
    fragments=0.06,
)
"""Rounded from the fit of benchmarks/books_confidence.py, except `foreign` and `latin`, which are set."""
_CAUSES = {
    "low_confidence": ("misread",),
    "other_script": ("foreign", "latin"),
    "doubtful_layout": ("margin_doubt", "direction_doubt", "fragments"),
    "lost_text": ("dropped", "dropped_marks", "unread"),
}
MAX_UNFLAGGED_ERRORS = 0.065
_MIN_CAUSE_SHARE = 0.25
_MAX_FOREIGN_SHARE, _MAX_LATIN_SHARE = 0.03, 0.5
_CHANCE_MARKS = 2
_MIN_CHARACTERS = 20
"""A speck or two must not condemn a leaf with little on it."""


def assess(measures: PageMeasures) -> tuple[float, list[str]]:
    """The page's confidence and flags."""
    errors = dict(zip(PageMeasures._fields, np.multiply(measures, ERRORS_FOR_EACH).tolist(), strict=True))
    total = sum(errors.values())
    causes = {flag: sum(errors[name] for name in names) for flag, names in _CAUSES.items()}
    flagged = {
        flag for flag, share in causes.items() if total > MAX_UNFLAGGED_ERRORS and share >= _MIN_CAUSE_SHARE * total
    }
    if measures.foreign > _MAX_FOREIGN_SHARE or measures.latin > _MAX_LATIN_SHARE:
        flagged.add("other_script")
    return round(max(1 - total, 0), 4), [flag for flag in _CAUSES if flag in flagged]


def measure_page(
    page: Page, order: ReadingOrder, glyphs: Sequence[Region], scripts: Array, unread: Boxes, dropped_marks: int
) -> PageMeasures:
    """`scripts` has an entry for each place in `order`. A run of Latin has one place, and a glyph for each letter."""
    state: BookState = page.state
    found, in_text = state.characters, order.roles != MARGIN
    confidences = np.array([glyph.confidence for glyph in glyphs if glyph.label != "margin"])
    foreign = (scripts[in_text] == Script.FOREIGN).sum()
    margins = margin_probabilities(state, deskew(found.boxes, page.skew))
    size = np.median(sizes(found.boxes[order.indices]).max(1)) if len(order.indices) else (page.height or 1) / 30
    writing = state.attributes[:, WRITING] * (1 - margins) * (1 - state.attributes[:, [OUTSIDE, PICTURE]].max(1))
    horizontal = state.attributes[order.indices[in_text], HORIZONTAL]
    is_dropped = _uncovered(found.boxes, order.indices, size) & (writing > 0.4)
    dropped = (writing * (areas(found.boxes) / size**2).clip(max=1))[is_dropped].sum()
    doubts = np.array(
        [
            dropped,
            max(dropped_marks - _CHANCE_MARKS, 0),
            areas(unread).sum() / size**2,
            np.minimum(margins, 1 - margins)[order.indices].sum(),
            np.abs(horizontal - (order.directions[in_text] != TOP_TO_BOTTOM)).sum(),
            (np.unique(order.lines[in_text], return_counts=True)[1] <= 2).sum(),
        ]
    )
    latin = len(confidences) - (scripts[in_text] != Script.LATIN).sum()
    readings = np.array([(1 - confidences).sum() - foreign, foreign, latin]) / max(len(confidences), 1)
    return PageMeasures(*readings.tolist(), *(doubts / max(len(confidences), _MIN_CHARACTERS)).tolist())


def _uncovered(boxes: Boxes, kept: Array, size: float) -> Array:
    """Whether each box's middle lies outside all that are kept."""
    corners = (boxes * (4 / size)).round().clip(0).astype(int)
    covered = np.zeros(corners[:, :1:-1].max(0, initial=0) + 1, bool)
    for x0, y0, x1, y1 in corners[kept].tolist():
        covered[y0:y1, x0:x1] = True
    columns, rows = centres(corners).astype(int).T
    return ~covered[rows, columns]
