"""Pages of print at the line detector's scale: columns, headings, tables, and what only looks like print."""

from collections.abc import Iterator, Sequence
from itertools import islice, pairwise

import cv2
import numpy as np
from numpy.random import Generator

from inkmill.ocr.detection import ABOVE, BELOW
from inkmill.vision.arrays import Array, Pixels
from inkmill_training.ocr.synthesis.lines import Typeface, foreign_word
from inkmill_training.ocr.synthesis.wording import form_wording, prose, random_wording
from inkmill_training.scene.dataset import Photo
from inkmill_training.scene.synthesis.patterns import emblem, repeating
from inkmill_training.scene.synthesis.typesetting import BASELINE
from inkmill_training.signatures.synthesis import pen
from inkmill_training.signatures.synthesis.canvas import PageCanvas
from inkmill_training.synthesis.augment import log_uniform, noise
from inkmill_training.synthesis.sampling import pick

_SHAPE = (416, 576)
_LONE_CELLS = (*"0111123456789IXAail", "11", "10", "25", "1.")
_DRAWINGS = (pen.scribble, pen.monogram, pen.smudge, pen.stray_stroke, emblem, repeating)


def line_quad(xs: Array, ys: Array, size: float) -> Array:
    """A lone `1` is widened, or it could lie between the detector's cells."""
    ends = xs[[0, -1]] + max(size - (xs[-1] - xs[0]), 0) * np.array([-0.5, 0.5])
    return np.column_stack([ends[[0, 1, 1, 0]], ys[[0, -1, -1, 0]] + size * np.array([-ABOVE, -ABOVE, BELOW, BELOW])])


class PageSetter:
    """Sets one page. `pictures` are grey photographs."""

    def __init__(self, pictures: Sequence[Pixels], rng: Generator) -> None:
        self.pictures, self.rng = pictures, rng
        self.canvas = PageCanvas(np.full(_SHAPE, 255, np.uint8))
        self.face, self.size = Typeface.random(rng), log_uniform(rng, 5.5, 14)
        self.quads: list[Array] = []
        self.ignored: list[Array] = []

    def page(self) -> Photo:
        rng, (height, width) = self.rng, _SHAPE
        top = rng.uniform(0, 40)
        while top < height:
            count, bottom = pick(rng, (1, 1, 2, 2, 3)), min(top + rng.uniform(60, 500), height)
            gutter = self.size * log_uniform(rng, 1.2, 4)
            edges = np.linspace(rng.uniform(0, 70), width - rng.uniform(0, 70) + gutter, count + 1)
            feet = [self._column(left, right - gutter, top, bottom) for left, right in pairwise(edges)]
            for edge in edges[1:-1] if rng.random() < 0.25 else ():
                self.canvas.frame(edge - gutter / 2, top, edge - gutter / 2, bottom)
            top = max(feet) + rng.uniform(0, 25)
        self._soil()
        return Photo(self.canvas.image, np.reshape(self.quads, (-1, 4, 2)), np.reshape(self.ignored, (-1, 4)))

    def _column(self, left: float, right: float, top: float, bottom: float) -> float:
        rng = self.rng
        while top < bottom:
            block = pick(rng, (*[self._paragraph] * 8, *[self._table] * 5, *[self._heading] * 4, *[self._picture] * 3))
            foot = block(left, right, top, bottom)
            area = self.canvas.image[int(top) : int(foot) + 3, max(int(left) - 3, 0) : int(right) + 3]
            if area.size and (roll := rng.random()) < 0.1:
                area[:] = 255 - area if roll < 0.05 else area * rng.uniform(0.55, 0.9)
            top = foot + pick(rng, (0, self.size, rng.uniform(0, 50)))
        return top

    def _set(self, mask: Pixels, ends: Sequence[float], scale: Array, x: float, baseline: float, size: float) -> None:
        """`ends` are those of the ink in the mask."""
        mask = cv2.resize(
            mask, np.maximum(mask.shape[::-1] * scale, 1).round().astype(int).tolist(), interpolation=cv2.INTER_AREA
        )
        x0, y0, *_ = self.canvas.add_ink(mask, x - ends[0] * scale[0], baseline - BASELINE * scale[1])
        self.quads.append(line_quad(x0 + np.multiply(ends, scale[0]), np.full(2, y0 + BASELINE * scale[1]), size))

    def _line(
        self, face: Typeface, words: Iterator[str], size: float, room: Array, baseline: float, align: float | None
    ) -> None:
        """Within the x of `room`, with that share of what is left before it. None justifies it."""
        rng, width = self.rng, room[1] - room[0]
        word_gap = log_uniform(rng, 0.8, 1.2 if face.is_machine or align is not None else 3)
        line = face.render(face.fitting(words, width / size, word_gap), word_gap, rng)
        line = foreign_word(rng, int(width / size / 2) + 2) if rng.random() < 0.02 else line
        scale, length = size / face.renderer.cap_height * np.array([face.stretch, 1]), line.box[2] - line.box[0]
        if length * scale[0] > width or (align is None and length * scale[0] > 0.75 * width):
            scale[0] = width / length
        if scale[0] > 0.45 * scale[1] and any(map(str.isalnum, line.text.replace("\ufffd", "a"))):
            x = room[0] + (align or 0) * (width - length * scale[0])
            self._set(line.mask, line.box[::2], scale, x, baseline, size)
            if rng.random() < 0.04:
                self.canvas.rule(x, x + length * scale[0], baseline + size * rng.uniform(0.05, 0.3))

    def _paragraph(self, left: float, right: float, top: float, bottom: float) -> float:
        rng = self.rng
        face, size = (
            (self.face, self.size)
            if rng.random() < 0.75
            else (Typeface.random(rng), self.size * log_uniform(rng, 0.75, 1.6))
        )
        leading, align = (
            size * pick(rng, (rng.uniform(1.35, 1.9),) * 5 + (rng.uniform(2, 3.5),)),
            pick(rng, (None, None, None, 0, 0, 0.5)),
        )
        count, words = min(int(rng.integers(1, 12)), 1 + int((bottom - top) / leading)), random_wording(rng)
        for row in range(count):
            room = np.array([left + (row == 0) * pick(rng, (0, 2 * size)), right])
            if is_last := row == count - 1:
                room[1] = rng.uniform(room[0] + 2 * size, max(right, room[0] + 3 * size))
            self._line(face, words, size, room, top + ABOVE * size + row * leading, align or (0 if is_last else align))
        return top + count * leading

    def _heading(self, left: float, right: float, top: float, bottom: float) -> float:
        rng = self.rng
        size = min(log_uniform(rng, self.size, 52), (right - left) / 4)
        room = np.array([left, left + max(rng.uniform(0.2, 1) * (right - left), 3.5 * size)])
        room += pick(rng, (0, 0.5)) * (right - room[1])
        face, words = Typeface.random(rng), map(pick(rng, (str.upper, str.title)), prose(rng, "en"))
        for row in range(count := pick(rng, (1, 1, 1, 2))):
            self._line(face, words, size, room, top + (ABOVE + 1.45 * row) * size, 0.5)
        return top + 1.5 * size * count

    def _table(self, left: float, right: float, top: float, bottom: float) -> float:
        rng, size = self.rng, self.size
        shares = rng.uniform(1, 4, min(int(rng.integers(1, 7)), 1 + int((right - left) / size / 9)))
        edges = left + (right - left) * np.append(0, np.cumsum(shares)) / shares.sum()
        leading, (has_rows, has_columns, has_leaders) = size * rng.uniform(1.6, 3.2), rng.random(3) < (0.45, 0.35, 0.2)
        count, words = min(int(rng.integers(1, 9)), 1 + int((bottom - top) / leading)), form_wording(rng)
        padding = size * (0.7 if has_columns else 1.2)
        for start, end in pairwise(edges):
            align, room = pick(rng, (0, 0, 0.5, 1)), np.array([start + padding, end - padding])
            lone_share = pick(rng, (0.1, 0.1, 0.9))
            for row in range(count if room[1] - room[0] > size else 0):
                baseline, before = top + row * leading + (leading + 0.8 * size) / 2, len(self.quads)
                if rng.random() < 0.8:
                    cell = (
                        (pick(rng, _LONE_CELLS),)
                        if rng.random() < lone_share
                        else islice(words, int(rng.integers(1, 5)))
                    )
                    self._line(self.face, iter(cell), size, room, baseline, align)
                if has_leaders and not align and end < right - 1:
                    inked = self.quads[-1][1, 0] + size if len(self.quads) > before else room[0]
                    self.canvas.rule(inked, max(room[1], inked), baseline - 1, 1, pick(rng, (0, 2, 2, 3)))
            if has_columns:
                self.canvas.frame(start, top, end, top + count * leading)
        for row in range(count + 1 if has_rows else 0):
            self.canvas.rule(left, right, top + row * leading, pick(rng, (1, 1, 2)), pick(rng, (0, 0, 0, 4)))
        return top + count * leading

    def _picture(self, left: float, right: float, top: float, bottom: float) -> float:
        """A photograph, as it is, in halftone or as an engraving; a bar code; or a drawing."""
        rng, roll = self.rng, self.rng.random()
        width, height = (right - left) * rng.uniform(0.3, 1), rng.uniform(25, 170)
        mask = 255 - pen.fitted(pick(rng, self.pictures), 2 * width, 2 * height)
        if roll < 0.3:
            mask = 255 * (
                mask > 128 + rng.uniform(0, 90) * noise(rng, mask.shape, (rng.uniform(1, 3), log_uniform(rng, 1, 9)))
            ).view(np.uint8)
        elif roll < 0.45:
            mask = cv2.dilate(cv2.Canny(mask, 40, rng.uniform(60, 300)), np.ones((2, 2), np.uint8))
        elif roll < 0.53:
            mask, height = (
                np.tile(255 * (rng.random(int(width / 1.5) + 1) < 0.5).view(np.uint8), (2, 1)),
                rng.uniform(15, 45),
            )
        elif roll < 0.8:
            mask, height = pick(rng, _DRAWINGS)(rng), rng.uniform(15, 70)
            width = min(width, height * mask.shape[1] / len(mask))
        self.canvas.add_ink(pen.fitted(mask, width, height), rng.uniform(left, max(right - width, left)), top + 3)
        return top + height + 6

    def _soil(self) -> None:
        """A watermark, show-through, a pen, specks and a scanner's black edge."""
        rng, image = self.rng, self.canvas.image
        if rng.random() < 0.1:
            word = Typeface.random(rng).render(next(prose(rng, "en")).upper() + "A", 1, rng).mask
            turned = pen.rotate_and_shear(pen.fitted(word, 500, 150), pick(rng, (-1, 1)) * rng.uniform(25, 55))
            self.canvas.add_ink(turned, rng.uniform(0, 150), rng.uniform(-50, 100), rng.uniform(0.1, 0.5))
        if rng.random() < 0.15:
            self.canvas.add_ink(cv2.blur(255 - image[:, ::-1], (2, 2)), 0, rng.uniform(-20, 20), rng.uniform(0.04, 0.2))
        for _ in range(pick(rng, (0, 0, 1, 2))):
            stroke = pen.fitted(
                pick(rng, (pen.scribble, pen.stray_stroke))(rng), rng.uniform(60, 200), rng.uniform(25, 70)
            )
            self.canvas.add_ink(stroke, rng.uniform(0, _SHAPE[1]), rng.uniform(0, _SHAPE[0]), rng.uniform(0.4, 0.9))
        if rng.random() < 0.3:
            specks = noise(rng, _SHAPE, rng.uniform(1, 2.5)) + 0.6 * noise(rng, _SHAPE, 90) - rng.uniform(1.8, 3.5)
            self.canvas.add_ink((400 * specks).clip(0, 255).astype(np.uint8), 0, 0)
        if rng.random() < 0.15 and self.quads:
            edge = np.arange(_SHAPE[1]) + 9 * noise(rng, _SHAPE, (log_uniform(rng, 3, 60), 2))
            image[edge < np.min(self.quads, (0, 1))[0] - rng.uniform(12, 40)] = rng.integers(60)
