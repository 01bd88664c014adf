"""Find a book's centre-fold title by its coming back on page after page, whatever the detector took it for."""

from collections import defaultdict
from typing import Any

import numpy as np
from rapidfuzz.distance import Levenshtein

from inkmill.books.roles import MARGIN
from inkmill.vision.boxes import centres, hull

_OPENING, _MAX_MISREAD = 6, 2
_MIN_PAGES, _MIN_PAGE_SHARE = 3, 0.3
_MAX_OFF_CENTRE = 0.06


def mark_running_titles(rows: list[dict[str, Any]]) -> None:
    """Give the role of margin to the column of each title, in the aligned pages `rows`."""
    books = defaultdict(list)
    for row in rows:
        books[row["book"]].append(row["chars"])
    for pages in books.values():
        columns = [(number, *column) for number, page in enumerate(pages) for column in _central_columns(page)]
        for _, opening, members in columns:
            alike = {number for number, other, _ in columns if Levenshtein.distance(opening, other) <= _MAX_MISREAD}
            for glyph in members if len(alike) >= max(_MIN_PAGES, _MIN_PAGE_SHARE * len(pages)) else ():
                glyph["role"] = MARGIN


def _central_columns(glyphs: list[dict[str, Any]]) -> list[tuple[str, list[dict[str, Any]]]]:
    """How each line in the middle of the page opens, and all the characters above and below it."""
    boxes, lines = np.reshape([glyph["box"] for glyph in glyphs], (-1, 4)), defaultdict(list)
    for index, glyph in enumerate(glyphs):
        lines[glyph["line"]].append(index)
    columns = []
    for opening in (line[:_OPENING] for line in lines.values() if len(line) >= _OPENING):
        (left, _, right, _), (x0, _, x1, _) = hull(boxes), hull(boxes[opening])
        if abs(((x0 + x1) / 2 - left) / (right - left) - 0.5) < _MAX_OFF_CENTRE:
            members = [glyph for glyph, x in zip(glyphs, centres(boxes)[:, 0], strict=True) if x0 < x < x1]
            columns.append(("".join(glyphs[index]["ours"] for index in opening), members))
    return columns
