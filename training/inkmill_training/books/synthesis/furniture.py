"""What a library adds to a leaf: the scanner's bed, rulers, colour bars, labels and watermarks."""

import cv2
import numpy as np
from numpy.random import Generator

from inkmill.books.roles import OUTSIDE
from inkmill.vision.arrays import Array, Pixels
from inkmill_training.books.synthesis.canvas import Area, Canvas
from inkmill_training.books.synthesis.typesetting import Run, Style, Typesetter
from inkmill_training.synthesis.augment import log_uniform, noise
from inkmill_training.synthesis.sampling import pick


def lay_on_bed(page: Array, setter: Typesetter) -> Array:
    """A larger image, to which the canvas's truth is moved."""
    rng, canvas, size = setter.rng, setter.canvas, setter.size
    left, top, right, bottom = (
        int(min(size, 24) * pick(rng, (0, 0.5, 1.5, 3, 5)) * rng.uniform(0.6, 1.2)) for _ in range(4)
    )
    height, width = page.shape[0] + top + bottom, page.shape[1] + left + right
    tone = pick(rng, (rng.uniform(0, 40), rng.uniform(40, 220), rng.uniform(120, 200), 255))
    bed = tone + noise(rng, (height, width), (log_uniform(rng, 3, 200), log_uniform(rng, 3, 200))) * rng.uniform(0, 9)
    leaf = Area(left, top, width - right, height - bottom)
    if rng.random() < 0.6:
        bed[leaf.padded(rng.uniform(1, 6)).window] *= rng.uniform(0.4, 0.9)
    bed[leaf.window] = page

    def moved(area: Area) -> Area:
        return Area(area.left + left, area.top + top, area.right + left, area.bottom + top)

    for glyph in canvas.glyphs:
        glyph.box = moved(glyph.box)
    canvas.areas = [(number, moved(area)) for number, area in canvas.areas]
    sides = (
        Area(0, 0, width, top),
        Area(0, leaf.bottom, width, height),
        Area(0, 0, left, height),
        Area(leaf.right, 0, width, height),
    )
    for side in sides:
        strip = bed[side.window] if side.width > side.height else np.rot90(bed[side.window])
        if strip.size:
            canvas.areas.append((OUTSIDE, side))
        if len(strip) > 20 and rng.random() < 0.7:
            _furnish(strip, setter)
    return bed


def _furnish(strip: Array, setter: Typesetter) -> None:
    rng, top = setter.rng, int(setter.rng.integers(6))
    for index in rng.permutation([0, 0, 1, 1, 2])[:2]:
        height = min(int(rng.uniform(14, 40)), len(strip) - top)
        if height < 12:
            return
        width = int(strip.shape[1] * rng.uniform(0.3, 1))
        left = int(rng.integers(strip.shape[1] - width + 1))
        if index == 2:
            patches = rng.uniform(0, 255, (rng.integers(1, 3), rng.integers(6, 20)))
            thing = cv2.resize(patches, (width, height), interpolation=cv2.INTER_NEAREST)
        else:
            ink = (
                _lettering(setter, (height, width), height * rng.uniform(0.45, 0.75))
                if index
                else _ruler(rng, (height, width))
            )
            thing = rng.uniform(170, 255) * (1 - ink / rng.uniform(255, 400))
            thing = 255 - thing if rng.random() < 0.15 else thing
        strip[top : top + height, left : left + width] = cv2.GaussianBlur(thing, (3, 3), 0.6)
        top += height + int(rng.integers(5))


def _ruler(rng: Generator, shape: tuple[int, int]) -> Pixels:
    (height, width), ink = shape, np.zeros(shape, np.uint8)
    unit, turns, first = int(height * rng.uniform(0.8, 1.6)), int(rng.integers(2)), int(rng.integers(40))
    ink[: height // 6, :: max(2, unit // 10)], ink[: height // 3, ::unit] = 150, 255
    canvas = Canvas(np.maximum(ink, ink[::-1]) if rng.random() < 0.5 else ink)
    for number, x in enumerate(range(0, width, unit), first):
        digits = cv2.putText(np.zeros((32, 44), np.uint8), str(number), (2, 26), cv2.FONT_HERSHEY_SIMPLEX, 0.9, 255, 2)
        digits = cv2.resize(digits, None, fx=height / 64, fy=height / 64, interpolation=cv2.INTER_AREA)
        canvas.stamp(np.rot90(digits, turns), x - height / 4, height / 4)
    return canvas.ink


def _lettering(setter: Typesetter, shape: tuple[int, int], size: float, latin_share: float = 0.1) -> Pixels:
    """A line of modern type."""
    canvas, style = Canvas(np.zeros(shape, np.uint8)), Style(bracket_share=0.04, word_share=latin_share)
    label = Typesetter(setter.rng, canvas, setter.faces, setter.text, size, style)
    label.set_passage(Run(shape[0] / 2, size, size, horizontal=True), 0.3 * size, shape[1])
    return canvas.ink


def add_watermark(page: Array, setter: Typesetter) -> None:
    """Pale lettering across the page, level, slanting or repeated."""
    rng, (height, width) = setter.rng, page.shape
    size = min(setter.size * log_uniform(rng, 0.9, 4), width / 4)
    line = _lettering(setter, (int(1.3 * size), int(min(width, size * rng.uniform(4, 12)))), size, pick(rng, (0, 0, 1)))
    line = cv2.dilate(line, np.ones((1 + int(size / 30),) * 2, np.uint8))
    canvas, rows = Canvas(np.zeros(page.shape, np.uint8)), pick(rng, (1, 1, 1, 2, 4))
    for row in range(rows):
        canvas.stamp(
            line, rng.uniform(0.2, 0.8) * (width - line.shape[1]), (row + rng.uniform(0.3, 0.7)) * height / rows
        )
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), pick(rng, (0, 0, rng.uniform(20, 50))), 1)
    opacity = cv2.warpAffine(canvas.ink, turn, (width, height)) * np.float32(rng.uniform(0.15, 0.55) / 255)
    page += opacity * (pick(rng, (rng.uniform(70, 150), rng.uniform(70, 150), 255)) - page)
