"""A field's lines from a PDF's own text, where that accounts for all their ink."""

from collections.abc import Sequence

import numpy as np

from inkmill.forms.fields.lines import LineImage
from inkmill.vision.arrays import Array
from inkmill.vision.boxes import centres, sizes, transform_points
from inkmill.words import Word

# In heights of the line's ink.
_MAX_WORD_HEIGHT = 2.5
_MAX_MARGIN = 0.3

_MAX_INK_LEVEL = 140


def own_words(line: LineImage, words: Sequence[Word], to_page: Array) -> list[Word] | None:
    """The page's `words` that make up the line, with boxes in its columns. None if it holds anything else."""
    if not words:
        return None
    corners = np.array([word.box for word in words]).reshape(-1, 2, 2)
    boxes = transform_points(corners, np.linalg.inv(to_page)).reshape(-1, 4)
    (left, top, right, bottom), (x, y) = line.box, centres(boxes).T
    height = bottom - top
    within = (left < x) & (x < right) & (top < y) & (y < bottom) & (sizes(boxes)[:, 1] < _MAX_WORD_HEIGHT * height)
    chosen = sorted(np.flatnonzero(within).tolist(), key=x.__getitem__)
    # Ink outside the words may be a sign that is drawn, or print in a picture.
    ink = line.columns[line.picture.min(0) < _MAX_INK_LEVEL, None]
    margin = _MAX_MARGIN * height
    if not chosen or not ((boxes[chosen, 0] - margin <= ink) & (ink <= boxes[chosen, 2] + margin)).any(1).all():
        return None
    columns = np.searchsorted(line.columns, boxes[chosen][:, ::2]).clip(0, len(line.columns) - 1).tolist()
    return [words[at]._replace(box=(start, 0, stop, 0)) for at, (start, stop) in zip(chosen, columns, strict=True)]
