"""A whole upright page through Tesseract: levelled, in parts if it is too long, and with boxes mapped back."""

from __future__ import annotations

import math
from collections.abc import Iterator

import cv2
import numpy as np

from inkmill import tesseract
from inkmill.vision.arrays import Array, Pixels
from inkmill.words import Line, Word

_HARMLESS_SKEW = 1.0
"""Tesseract follows lines that lean less, and levelling would only blur them."""
_LONGEST_PART = 12_000
_SURE_ALONE = 0.7


def read_page(grey: Pixels, size: tuple[int, int], skew: float, language: str) -> list[Line]:
    """The lines in reading order, with boxes on the page of `size` that `grey` shows at any scale."""
    lines = []
    for x, y, part in _parts(grey, 0, 0):
        level, to_part = _levelled(part, skew)
        to_part[:, 2] += x, y
        to_page = to_part * (np.array(size) / grey.shape[::-1])[:, None]
        lines += [[_placed(word, to_page, size) for word in line] for line in _read(level, language)]
    return lines


def _read(grey: Pixels, language: str) -> list[Line]:
    (lines,) = tesseract.read([grey], language, "page", inverted=True)
    if lines:
        return lines
    # Layout analysis takes a word or two alone on a page for noise.
    (lines,) = tesseract.read([grey], language, "sparse", inverted=True)
    return [line for line in lines if any(word.confidence > _SURE_ALONE and word.text.isalnum() for word in line)]


def _parts(grey: Pixels, x: int, y: int) -> Iterator[tuple[int, int, Pixels]]:
    """A scroll, cut where it has least ink."""
    length = max(grey.shape)
    if length <= _LONGEST_PART:
        yield x, y, grey
        return
    tall = length == len(grey)
    middle = (grey if tall else grey.T)[length // 3 : 2 * length // 3]
    # The widest gap, so that the cut falls between columns or lines rather than between letters.
    lightness = np.convolve(middle.mean(1, dtype=np.float32), np.hanning(101), "valid")
    cut = length // 3 + 50 + int(lightness.argmax())
    yield from _parts(grey[:cut] if tall else grey[:, :cut], x, y)
    yield from _parts(grey[cut:], x, y + cut) if tall else _parts(grey[:, cut:], x + cut, y)


def _levelled(grey: Pixels, skew: float) -> tuple[Pixels, Array]:
    """The image with its lines level, and the affine map back from it."""
    if abs(skew) < _HARMLESS_SKEW:
        return grey, np.eye(2, 3)
    height, width = grey.shape
    sine, cosine = abs(math.sin(math.radians(skew))), math.cos(math.radians(skew))
    size = math.ceil(width * cosine + height * sine), math.ceil(height * cosine + width * sine)
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), skew, 1)
    matrix[:, 2] += (size[0] - width) / 2, (size[1] - height) / 2
    paper = float(np.median(grey[::16, ::16]))
    return cv2.warpAffine(grey, matrix, size, flags=cv2.INTER_CUBIC, borderValue=(paper,)), cv2.invertAffineTransform(
        matrix
    )


def _placed(word: Word, to_page: Array, size: tuple[int, int]) -> Word:
    x0, y0, x1, y1 = word.box
    corners = (np.array([(x0, y0, 1), (x1, y0, 1), (x0, y1, 1), (x1, y1, 1)]) @ to_page.T).round().clip(0, size)
    x0, y0, x1, y1 = map(int, (*corners.min(0), *corners.max(0)))
    return word._replace(box=(x0, y0, x1, y1))
