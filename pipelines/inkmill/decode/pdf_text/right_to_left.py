"""Lines with Hebrew or Arabic, ordered by where their glyphs stand. PDFium reverses some words, and strands signs."""

from __future__ import annotations

import math
import unicodedata
from collections import defaultdict

import numpy as np

from inkmill import bidi
from inkmill.decode.pdf_text.characters import Glyphs
from inkmill.vision.boxes import centres, sizes

_MIN_SPACE = 0.19
"""Of the font's size."""
_OPENING, _CLOSING = "([{", ")]}"


def words_by_place(glyphs: Glyphs, line: list[int]) -> list[list[int]] | None:
    """The glyphs of each word, in reading order. None for a line that needs no ordering, or is no straight row."""
    texts = [glyphs.texts[glyph] for glyph in line]
    if max(texts) < "\u0590" or "R" not in bidi.classes_of(texts):
        return None
    angle, em = glyphs.axes(line[0])
    along, across = np.array([math.cos(angle), math.sin(angle)]), np.array([-math.sin(angle), math.cos(angle)])
    boxes = glyphs.loose_boxes[line]
    middles, halves = centres(boxes) @ along, sizes(boxes) @ np.abs(along) / 2
    is_mark = np.array([unicodedata.category(text[0]) == "Mn" for text in texts])
    letters = np.flatnonzero(~is_mark)
    if abs(math.sin(2 * angle)) > 0.05 or np.ptp(centres(boxes)[letters] @ across) > em:
        return None
    marks = defaultdict(list)
    for mark in np.flatnonzero(is_mark).tolist():
        distances = np.abs(middles[letters] - centres(glyphs.boxes[line[mark]]) @ along) - halves[letters]
        marks[int(letters[distances.argmin()])].append(line[mark])
    # From the left: each letter with its marks, and nothing for a space.
    cells: list[list[int]] = []
    end = math.inf
    for at in letters[middles[letters].argsort(kind="stable")].tolist():
        if middles[at] - halves[at] - end > _MIN_SPACE * em:
            cells.append([])
        cells.append([line[at], *marks[at]])
        end = middles[at] + halves[at]
    words: list[list[int]] = [[]]
    for place in bidi.logical_order(bidi.classes_of(glyphs.texts[cell[0]] if cell else " " for cell in cells)):
        if cells[place]:
            words[-1] += cells[place]
        else:
            words.append([])
    for word in words:
        _face_brackets(glyphs.texts, word)
    return words


def _face_brackets(texts: list[str], word: list[int]) -> None:
    """Writers name a mirrored bracket by its shape or by its meaning, so only its place in the word tells."""
    letters = [at for at, glyph in enumerate(word) if texts[glyph].isalnum()]
    if letters:
        for ends, wrong, right in ((word[: letters[0]], _CLOSING, _OPENING), (word[letters[-1] :], _OPENING, _CLOSING)):
            for glyph in ends:
                texts[glyph] = texts[glyph].translate(str.maketrans(wrong, right))
