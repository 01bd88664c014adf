"""Lay out a synthetic leaf of any kind that a collection holds, with its frame, fold and running heads."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from numpy.random import Generator

from inkmill.books.alphabet import NOT_A_CHARACTER
from inkmill.books.roles import MARGIN
from inkmill_training.books.synthesis.blocks import NUMERALS, BlockSetter
from inkmill_training.books.synthesis.canvas import Area, Canvas
from inkmill_training.books.synthesis.pictures import picture
from inkmill_training.books.synthesis.typefaces import Typeface
from inkmill_training.books.synthesis.typesetting import Run, Style, Typesetter
from inkmill_training.synthesis.sampling import pick
from inkmill_training.synthesis.text import random_number, random_string

LEAF_KINDS = {
    "woodblock": 19,
    "manuscript": 14,
    "tiers": 8,
    "genealogy": 9,
    "illustrated": 10,
    "heading": 6,
    "sparse": 6,
    "punctuated": 18,
    "horizontal": 11,
    "latin": 3,
}
"""With how often each is made."""
_MODERN = ("punctuated", "horizontal", "latin")


def set_leaf(
    rng: Generator, kind: str, faces: Sequence[Typeface], text: Iterator[str], size: float, shape: tuple[int, int]
) -> Typesetter:
    """The leaf is on the typesetter's canvas."""
    if kind in _MODERN:
        style = Style.modern(rng)
        if kind == "latin":
            style.word_share, style.stops, style.pitch = 1, "", rng.uniform(1.05, 1.5)
    elif kind == "manuscript" or (kind == "sparse" and rng.random() < 0.5):
        style = Style.handwritten(rng)
    else:
        style = Style.traditional(rng)
    setter = Typesetter(rng, Canvas(np.zeros(shape, np.uint8)), faces, text, size, style)
    _LeafSetter(setter, kind).set()
    return setter


class _LeafSetter:
    def __init__(self, setter: Typesetter, kind: str) -> None:
        rng, size = setter.rng, setter.size
        self.setter, self.kind, self.rng, self.canvas, self.size = setter, kind, rng, setter.canvas, size
        self.framed = rng.random() < (0.12 if kind in _MODERN else 0.35 if kind in ("manuscript", "sparse") else 0.88)
        self.rule = max(1, size * rng.uniform(0.015, 0.06))
        ruled = self.framed and kind not in (*_MODERN, "genealogy") and rng.random() < 0.7
        self.blocks = BlockSetter(setter, self.rule if ruled else 0)
        self.frame_line = max(1, size * rng.uniform(0.04, 0.3))
        self.cuts, self.has_head_notes = self._tier_cuts(), False

    def set(self) -> None:
        rng, (height, width), pitch = self.rng, self.canvas.ink.shape, self.setter.pitch
        most = np.array([width, height, width, height]) * (0.15, 0.22, 0.15, 0.12)
        left, top, right, bottom = np.minimum(rng.uniform(0.1, (3, 6, 3, 3)) * self.size, most).tolist()
        area = Area(left, top, width - right, height - bottom)
        folded = self.framed and self.kind not in _MODERN and area.width > 5 * pitch and rng.random() < 0.8
        if width < height or area.width < 9 * pitch or rng.random() < 0.2:
            self._half(area, pick(rng, (-1, 1)), folded)
            return
        middle = (area.left + area.right) / 2
        if folded and rng.random() < 0.6:
            pitch *= rng.uniform(0.6, 1.1)
            self._fill(area._replace(left=middle + pitch / 2))
            self._fill(area._replace(right=middle - pitch / 2))
            self._fold(Area(middle - pitch / 2, area.top, middle + pitch / 2, area.bottom), 0)
            self._frame(area)
            return
        gutter = self.size * rng.uniform(1.1, 2.5)
        halves = [(area._replace(left=middle + gutter), 1), (area._replace(right=middle - gutter), -1)]
        for half, side in halves[:: -1 if self.kind in ("horizontal", "latin") else 1]:
            self._half(half, side, folded)
        self.canvas.line(middle, 0, middle + rng.normal(0, 2), height, rng.uniform(1, 4), int(rng.uniform(40, 255)))

    def _tier_cuts(self) -> list[float]:
        rows = self.canvas.ink.shape[0] / self.size
        count = int(self.rng.integers(2, max(3, min(7, rows / 4))))
        return [(index + self.rng.uniform(-0.15, 0.15)) / count for index in range(1, count)]

    def _half(self, area: Area, side: int, folded: bool) -> None:
        """One side of a bound leaf. `side` is -1 if its outer edge is the left, and 1 if the right."""
        rng, pitch, inner = self.rng, self.setter.pitch, area
        if self.framed and area.top > 2.5 * self.size and self.kind not in _MODERN and rng.random() < 0.25:
            right = rng.uniform(area.left + 2 * pitch, area.right + 2 * pitch) - 2 * pitch
            notes = Area(
                max(area.left, right - rng.uniform(1, 6) * pitch), 0.2 * self.size, right, area.top - 0.3 * self.size
            )
            self.has_head_notes = True
            self.blocks.smaller(rng.uniform(0.55, 0.8)).columns(notes)
        if folded:
            inner = area._replace(left=area.left + pitch) if side < 0 else area._replace(right=area.right - pitch)
        self._fill(inner.padded(-0.4 * self.size) if self.framed and self.kind in _MODERN else inner)
        if self.framed:
            self._frame(area)
        if folded:
            strip = area._replace(right=inner.left) if side < 0 else area._replace(left=inner.right)
            self._fold(strip, side if rng.random() < 0.8 else 0)
        elif rng.random() < (0.7 if self.kind in _MODERN else 0.15 if self.framed else 0):
            self._running_head(area, side)

    def _fill(self, area: Area) -> None:
        rng, blocks = self.rng, self.blocks
        match self.kind:
            case "horizontal" | "latin":
                blocks.rows(area)
            case "sparse":
                if rng.random() < 0.7:
                    blocks.columns(area, short_share=1)
            case "tiers" | "punctuated" if self.kind == "tiers" or rng.random() < 0.15:
                ruled = rng.random() < 0.85 or len(self.cuts) > 1 or area.height < 20 * self.size
                for tier in blocks.tiers(area, self.cuts, self.rule * rng.uniform(1, 2) if ruled else 0):
                    gap = self.size * (rng.uniform(0.05, 0.3) if ruled else 1.1)
                    blocks.columns(
                        tier._replace(top=tier.top + gap, bottom=tier.bottom - gap),
                        pick(rng, (0.1, 0.6)) if ruled else 0.1,
                    )
            case "genealogy":
                for tier in blocks.tiers(area, self.cuts, self.rule):
                    if rng.random() < 0.8:
                        blocks.entries(tier)
            case "illustrated":
                self._illustrated(area)
            case "heading":
                scale = rng.uniform(0.9, 2)
                head, rest = blocks.tiers(
                    area, [min(0.4, 1.5 * scale * self.size / area.height)], pick(rng, (0, self.rule, self.rule))
                )
                blocks.heading(head, scale)
                (blocks.entries if rng.random() < 0.4 else blocks.columns)(rest)
            case _:
                blocks.columns(area, pick(rng, (0.1, 0.2, 0.2, 0.7)))

    def _illustrated(self, area: Area) -> None:
        rng, blocks = self.rng, self.blocks
        if rng.random() < 0.15:
            blocks.illustration(area)
        elif rng.random() < 0.45:
            upper, lower = blocks.tiers(area, [rng.uniform(0.25, 0.6)], pick(rng, (0, self.rule, 2 * self.rule)))
            blocks.illustration(upper)
            blocks.columns(lower)
        else:
            x = area.left + area.width * rng.uniform(0.3, 0.7)
            fillers = (
                (blocks.illustration, blocks.columns) if rng.random() < 0.5 else (blocks.columns, blocks.illustration)
            )
            fillers[0](area._replace(left=x))
            fillers[1](area._replace(right=x))

    def _frame(self, area: Area) -> None:
        if self.rng.random() < 0.5:
            self.canvas.rectangle(area, 1)
            self.canvas.rectangle(area.padded(1.3 * self.frame_line + 1), self.frame_line)
        else:
            self.canvas.rectangle(area.padded(self.frame_line / 2), self.frame_line)
        if self.rng.random() < 0.07 and not self.has_head_notes:
            self._ornament(area.padded(self.frame_line + 2))
        self.blocks.border(area, 0)
        self.blocks.border(area._replace(top=area.bottom), 0)

    def _ornament(self, area: Area) -> None:
        """One motif, repeated above and below the frame."""
        side = round(self.size * self.rng.uniform(0.8, 1.6))
        motif = picture(self.rng, (side, side), side / 2.5)
        for x in np.arange(area.left, area.right, side * self.rng.uniform(1, 1.4)).tolist():
            self.canvas.stamp(motif, x, area.top - side)
            self.canvas.stamp(motif, x, area.bottom)

    def _fold(self, strip: Area, cut_side: int) -> None:
        """The centre strip: fishtails, a title and a leaf number. A bound leaf shows only half of it."""
        rng, canvas, setter, first = self.rng, self.canvas, self.setter, len(self.canvas.glyphs)
        x, half = (strip.left + strip.right) / 2, strip.width / 2
        for edge in (strip.left, strip.right):
            canvas.line(edge, strip.top, edge, strip.bottom, self.rule)
        width = self.size * rng.uniform(0.42, 1)
        small = Run(
            x + pick(rng, (0, 0, -1, 1)) * max(0, half - width / 2), width, self.size * rng.uniform(0.35, 0.9), MARGIN
        )
        large = Run(x, min(1.9 * half, self.size * rng.uniform(1, 1.4)), setter.height * rng.uniform(0.55, 1), MARGIN)
        tail = strip.top + strip.height * rng.uniform(0.1, 0.4)
        number = tail + (strip.bottom - tail) * rng.uniform(0.5, 0.8)
        foot, bar = min(strip.bottom, number + 2 * half + 3.5 * small.height), half * rng.uniform(0.1, 0.95)
        for start, end, share in ((strip.top + 2, tail, 0.55), (foot, strip.bottom, 0.2)):
            if rng.random() < share:
                setter.set_run(large if rng.random() < 0.6 else small, start, end)
            elif rng.random() < 0.4:
                canvas.ink[Area(x - bar, start, x + bar, end).window] = 255
        for y, depth, share in ((tail, half, 0.6), (number - 0.3 * width, half * pick(rng, (-1, 1)), 0.3)):
            if rng.random() < 0.85:
                canvas.line(strip.left, y, strip.right, y, self.rule)
            if rng.random() < share:
                low = y + depth * rng.uniform(1, 1.8)
                points = [(x - half, y), (x + half, y), (x + half, low), (x, low - 0.7 * depth), (x - half, low)]
                polygon = [np.array(points).round().astype(np.int32)]
                if rng.random() < 0.85:
                    cv2.fillPoly(canvas.ink, polygon, 255)
                else:
                    cv2.polylines(canvas.ink, polygon, True, 255)
        start = tail + 2 * half if self.rng.random() < 0.7 or len(canvas.glyphs) > first else tail + 3
        setter.set_run(small, start, min(number - 2 * half, start + small.height * rng.uniform(1, 9)))
        setter.set_run(small, number + 2 * half * rng.random(), foot, self._numerals())
        if cut_side:
            self._cut(x + half * rng.uniform(-0.35, 0.6) * cut_side, cut_side, first)

    def _numerals(self) -> str:
        return random_string(self.rng, NUMERALS, int(self.rng.integers(1, 4)))

    def _cut(self, x: float, side: int, first: int) -> None:
        rng, canvas, kept = self.rng, self.canvas, []
        edge = max(round(x), 0)
        beyond = canvas.ink[:, edge:] if side > 0 else canvas.ink[:, :edge][:, ::-1]
        beyond[:] = 0
        if rng.random() < 0.4 and edge:
            # The leaves underneath show their own folds as streaks.
            stack = beyond[:, : int(self.size * rng.uniform(0.3, 2))]
            streaks = cv2.blur(canvas.ink[:, max(edge - 4, 0) : edge + 4].max(1, keepdims=True), (1, 9))
            stack[:] = (0.3 + streaks / 360) * rng.uniform(0, 255, stack.shape[1])
        for glyph in canvas.glyphs[first:]:
            box = glyph.box
            glyph.box = box._replace(right=min(box.right, x)) if side > 0 else box._replace(left=max(box.left, x))
            if glyph.box.width < 0.75 * box.width:
                glyph.text = NOT_A_CHARACTER
            if glyph.box.width > 0.3 * box.width:
                kept.append(glyph)
        canvas.glyphs[first:] = kept

    def _running_head(self, area: Area, side: int) -> None:
        rng, setter, small = self.rng, self.setter, self.size * self.rng.uniform(0.55, 0.85)
        spacing, (height, width) = small * pick(rng, (0, 0.3, 1, 1.5)), self.canvas.ink.shape
        digits = [random_number(rng, int(rng.integers(2, 4)))]
        corner = pick(rng, (area.left, (area.left + area.right) / 2, area.right - 2 * small))
        if self.kind in ("horizontal", "latin") or rng.random() < 0.25:
            y = area.top - self.size * rng.uniform(1, 1.8)
            if y > small / 2 and rng.random() < 0.6:
                x = rng.uniform(area.left, (area.left + area.right) / 2)
                setter.set_run(Run(y, small, small, MARGIN, True, spacing), x, x + small * rng.uniform(3, 10))
                if rng.random() < 0.4:
                    self.canvas.line(area.left, y + small, area.right, y + small, 1)
            y = min(area.bottom + self.size * rng.uniform(0.8, 2), height - small / 2)
            setter.set_run(Run(y, small, small, MARGIN, True), corner, width, iter(digits))
            return
        x = (area.right if side > 0 else area.left) + side * self.size * rng.uniform(0.8, 1.8)
        if small / 2 < x < width - small / 2:
            run, y = Run(x, small, small, MARGIN, spacing=spacing), area.top + area.height * rng.uniform(0.03, 0.25)
            setter.set_run(run, y, y + min(0.45 * area.height, small * rng.uniform(3, 12)))
            setter.set_run(
                Run(x, small, 0.8 * small, MARGIN),
                area.top + area.height * rng.uniform(0.72, 0.88),
                area.bottom,
                self._numerals(),
            )
