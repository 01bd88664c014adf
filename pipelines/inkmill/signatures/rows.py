"""Lines of print: where they lie on a page, and phrases joined into them."""

from collections.abc import Iterable

import numpy as np

from inkmill.signatures.places.phrases import Phrase
from inkmill.signatures.vocabulary import tidy
from inkmill.vision.arrays import Boxes, Pixels
from inkmill.vision.boxes import centres

_MAX_INK_GREY, _MIN_INK_PIXELS = 170, 2
_MIN_LINE_HEIGHT, _MAX_LINE_HEIGHT = 7, 48
_EDGE_SHARE = 0.015


def ink_bands(image: Pixels) -> Boxes:
    """A box for each line of print, from the top down. Lines that touch are cut into bands of a line's height."""
    edge = round(_EDGE_SHARE * image.shape[1])
    ink = image[:, edge:-edge] < _MAX_INK_GREY if edge else image < _MAX_INK_GREY
    # A scanner's streak or a page's border would join all lines.
    ink[:, ink[::8].mean(0) > 0.4] = False
    inked = np.count_nonzero(ink, axis=1) >= _MIN_INK_PIXELS
    bands = []
    for top, bottom in np.flatnonzero(np.diff(inked, prepend=False, append=False)).reshape(-1, 2).tolist():
        for start in range(top, bottom - _MIN_LINE_HEIGHT + 1, _MAX_LINE_HEIGHT):
            stop = min(start + _MAX_LINE_HEIGHT, bottom)
            columns = np.flatnonzero(ink[start:stop].any(0)) + edge
            bands.append((columns[0], start, columns[-1] + 1, stop))
    return np.array(bands, float).reshape(-1, 4)


def rows_of(phrases: Iterable[Phrase]) -> list[list[Phrase]]:
    """From the top down, and each from the left."""
    rows: list[list[Phrase]] = []
    for phrase in sorted(phrases, key=lambda phrase: centres(phrase.box)[1]):
        if not (rows and _is_level(rows[-1][0], phrase)):
            rows.append([])
        rows[-1].append(phrase)
    return [sorted(row, key=lambda phrase: phrase.box[0]) for row in rows]


def _is_level(one: Phrase, other: Phrase) -> bool:
    height = min(one.box[3] - one.box[1], other.box[3] - other.box[1])
    return bool(abs(centres(one.box)[1] - centres(other.box)[1]) < 0.65 * height)


def text_of_rows(phrases: Iterable[Phrase]) -> str:
    """A line for each row, with tabs between its phrases."""
    return "\n".join("\t".join(tidy(phrase.text) for phrase in row) for row in rows_of(phrases))
