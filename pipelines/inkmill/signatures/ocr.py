"""A PDF's own words, placed on the preprocessed page."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from inkmill.decode import Scan
from inkmill.page import Box
from inkmill.vision.arrays import Array, Boxes
from inkmill.vision.boxes import transform_points
from inkmill.words import Word


class OwnText(NamedTuple):
    texts: Sequence[str]
    boxes: Boxes
    born_digital: bool
    pictures: Boxes
    """Where print shows that the words do not account for."""


def own_text_of(scan: Scan, from_scan: Array, language: str = "eng") -> OwnText | None:
    if (layer := scan.text_layer(language)) is None:
        return None
    confidences = [word.confidence for line in layer.lines for word in line]
    if 2 * confidences.count(0) > len(confidences):
        # Its fonts name no characters, so the page is read as a scan.
        return None
    words = [part for line in layer.lines for word in line for part in _without_blanks(word)]
    boxes, pictures = _moved([word.box for word in words], from_scan), _moved(layer.pictures, from_scan)
    return OwnText([word.text for word in words], boxes, layer.born_digital, pictures)


def _moved(boxes: Sequence[Box], transform: Array) -> Boxes:
    corners = transform_points(np.reshape(boxes, (-1, 2, 2)), transform)
    return np.hstack([corners.min(1), corners.max(1)])


def _without_blanks(word: Word) -> list[Word]:
    """`By:______` is one word to a PDF; this gives `By:` with about its own box."""
    x0, y0, x1, y1 = word.box
    step = (x1 - x0) / len(word.text)
    return [
        Word(part[0], (round(x0 + part.start() * step), y0, round(x0 + part.end() * step), y1))
        for part in re.finditer(r"[^_＿]+", word.text)
    ]
