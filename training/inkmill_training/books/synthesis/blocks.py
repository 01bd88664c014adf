"""Fill an area of a leaf with one kind of block, in reading order."""

from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np

from inkmill.books.roles import BORDER, PICTURE
from inkmill_training.books.synthesis.canvas import Area
from inkmill_training.books.synthesis.pictures import picture
from inkmill_training.books.synthesis.typesetting import Run, Typesetter
from inkmill_training.synthesis.sampling import pick

NUMERALS = "一二三四五六七八九十"


class BlockSetter:
    """`rule` is the thickness of the lines between columns, or 0."""

    def __init__(self, setter: Typesetter, rule: float) -> None:
        self.setter, self.rule = setter, rule
        self.rng, self.canvas, self.size = setter.rng, setter.canvas, setter.size

    def columns(self, area: Area, short_share: float = 0.15) -> None:
        rng, setter = self.rng, self.setter
        count, indent = max(1, round(area.width / setter.pitch)), pick(rng, (0, 0, 0, 0, 1, 2))
        written = count if rng.random() < 0.85 else int(rng.integers(count + 1))
        phrase = pick(rng, (4, 5, 7)) if rng.random() < 0.1 else 0
        for column in range(count):
            x = area.right - (column + 0.5) * area.width / count
            if self.rule and column:
                edge = x + area.width / count / 2
                self.canvas.line(edge, area.top, edge, area.bottom, self.rule)
            start, end = area.top + self.size * (rng.uniform(0.08, 0.22) + indent), area.bottom - 0.05 * self.size
            if rng.random() < short_share:
                start += pick(rng, (0, 0, 1, 2, -indent, rng.uniform(0, 0.6) * area.height / self.size)) * self.size
                end = rng.uniform(min(start, end), end)
            if column >= written:
                continue
            if phrase:
                self._verse(x, start, end, phrase)
            else:
                setter.set_column(x, start, end)
            if area.bottom - end > 7 * self.size and rng.random() < 0.25:
                setter.set_column(x, area.bottom - setter.height * rng.uniform(3, 6), area.bottom - 0.3 * self.size)

    def _verse(self, x: float, y: float, bottom: float, phrase: int) -> None:
        """Level gaps that part no tiers."""
        setter = self.setter
        step = setter.height * (1 + setter.style.gap)
        for start in np.arange(y, bottom - phrase * step + 1, (phrase + 1 + phrase % 3 / 2) * step).tolist():
            setter.set_run(Run(x, self.size, setter.height), start, start + (phrase + 0.3) * step)

    def rows(self, area: Area) -> None:
        """Horizontal prose or verse, perhaps under a title."""
        rng, setter, size = self.rng, self.setter, self.size
        y, verse = area.top + setter.pitch / 2, pick(rng, (0, 0, 0, 0, 5, 7))
        if rng.random() < 0.4:
            large = size * rng.uniform(1, 1.5)
            half, middle = min(large * rng.uniform(1.1, 4), area.width / 2), (area.left + area.right) / 2
            setter.set_run(Run(y, large, large, horizontal=True), middle - half, middle + half)
            y += setter.pitch * rng.uniform(1.1, 2)
        while y + size / 2 < area.bottom:
            run = Run(y, size, setter.height, horizontal=True)
            if verse:
                start = area.left + max(0, area.width - 10 * size) / 2
                setter.set_run(run, start, min(area.right, start + (verse + 0.3) * size * (1 + setter.style.gap)))
            else:
                end = area.right if rng.random() < 0.8 else rng.uniform(area.left, area.right)
                setter.set_passage(run, area.left + pick(rng, (0, 0, 0, 0, 2)) * size, end)
            y += setter.pitch

    def heading(self, area: Area, scale: float) -> None:
        """One row that reads from right to left."""
        size, glyphs = min(self.size * scale, 0.9 * area.height), self.canvas.glyphs
        count = min(int(self.rng.integers(2, 9)), int(area.width / size))
        pitch = min(area.width / max(count, 1), size * pick(self.rng, (1.05, 1.3, 2, 5)))
        run, first = Run((area.top + area.bottom) / 2, size, size, horizontal=True), len(glyphs)
        for index in range(count):
            start = (area.left + area.right) / 2 + ((count - 1) / 2 - index) * pitch - size / 2
            self.setter.set_run(run, start, start + 1.01 * size)
        for glyph in glyphs[first:]:
            glyph.horizontal = True

    def entries(self, area: Area) -> None:
        """Short columns of large and small characters, as in a genealogy or on a title page."""
        rng, setter, x = self.rng, self.setter, area.right - self.size * self.rng.uniform(0.1, 1)
        large, small = self.size * rng.uniform(1.05, 1.7), self.size * rng.uniform(0.6, 0.85)
        while x - large > area.left:
            width = pick(rng, (large, small, small))
            x -= width * rng.uniform(0.58, 0.85)
            top = area.top + self.size * pick(
                rng, (0.25, 0.25, 0.6, 1.5, rng.uniform(0, 0.5) * area.height / self.size)
            )
            end = min(area.bottom - 2, top + width * rng.uniform(1.2, 9))
            run = Run(x, width, width * setter.style.height, spacing=pick(rng, (0, 0, 0, 0.25, 1)) * width)
            if rng.random() < 0.75 and top < end:
                end = setter.set_run(run, top, end)
                if width == large and rng.random() < 0.35:
                    self.canvas.line(x, end + 2, x, area.bottom, 1)
                    cv2.circle(self.canvas.ink, (round(x), round(top - 0.12 * width)), round(0.12 * width), 255)
                elif rng.random() < 0.08:
                    self.canvas.rectangle(Area(x - width / 2, top, x + width / 2, end).padded(0.12 * width), 1)
            x -= width * rng.uniform(0.58, 0.85)

    def illustration(self, area: Area) -> None:
        """A picture, often under a caption."""
        rng, size = self.rng, self.size
        if area.height > 6 * size and area.width > 3 * size and rng.random() < 0.6:
            if rng.random() < 0.5:
                self.heading(area._replace(bottom=area.top + 1.5 * size), rng.uniform(0.8, 1.3))
                area = area._replace(top=area.top + 1.6 * size)
            else:
                x, top = rng.uniform(area.left + size, area.right - size), area.top + size * rng.uniform(0.4, 1)
                end = self.setter.set_run(Run(x, 0.85 * size, 0.85 * size), top, top + size * rng.uniform(2, 4))
                if rng.random() < 0.6:
                    self.canvas.rectangle(Area(x - size / 2, top, x + size / 2, end).padded(0.1 * size), 1)
                area = area._replace(top=end + 0.4 * size)
        area = area.padded(-min(area.width, area.height) * rng.uniform(0.03, 0.15))
        if min(area.width, area.height) > 1.5 * size:
            drawing = picture(rng, (int(area.height), int(area.width)), size)
            self.canvas.stamp(drawing, area.left, area.top)
            x, y, width, height = cv2.boundingRect(drawing)
            left, top = area.left + x, area.top + y
            self.canvas.areas.append((PICTURE, Area(left, top, left + width, top + height)))

    def border(self, area: Area, thickness: float) -> None:
        """Along the top of `area`; only the gap shows it if `thickness` is 0."""
        if thickness:
            self.canvas.line(area.left, area.top, area.right, area.top, thickness, int(self.rng.uniform(130, 330)))
        self.canvas.areas.append((BORDER, area._replace(bottom=area.top)))

    def tiers(self, area: Area, cuts: list[float], thickness: float) -> list[Area]:
        """`area` cut at shares of its height."""
        edges = [area.top + share * area.height for share in (0, *cuts, 1)]
        parts = [area._replace(top=top, bottom=bottom) for top, bottom in pairwise(edges)]
        for part in parts[1:]:
            self.border(part, thickness)
        return parts

    def smaller(self, scale: float) -> "BlockSetter":
        old = self.setter
        style = replace(old.style, note_share=0, pitch=min(old.style.pitch, 1.3), ruby="", inverted_share=0)
        return BlockSetter(Typesetter(self.rng, self.canvas, old.faces, old.text, self.size * scale, style), 0)
