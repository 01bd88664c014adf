"""A synthetic page as pure ink, with the truth about what is on it."""

from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

from inkmill.vision.arrays import Boxes, Pixels


class Area(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def window(self) -> tuple[slice, slice]:
        left, top, right, bottom = (max(round(side), 0) for side in self)
        return np.s_[top:bottom, left:right]

    def padded(self, by: float) -> "Area":
        return Area(self.left - by, self.top - by, self.right + by, self.bottom + by)


@dataclass
class Glyph:
    box: Area
    text: str
    kind: int
    in_margin: bool = False
    horizontal: bool = False
    axis: float = 0
    """The middle of its line, before the page is warped: x for a column, y for a horizontal line."""
    side: int = 0
    inverted: bool = False


@dataclass
class Canvas:
    ink: Pixels
    glyphs: list[Glyph] = field(default_factory=list)
    """In reading order."""
    areas: list[tuple[int, Area]] = field(default_factory=list)
    """Pictures, seals, borders and what is outside the leaf, each with the number of its layout map."""

    @property
    def boxes(self) -> Boxes:
        return np.array([glyph.box for glyph in self.glyphs], float).reshape(-1, 4)

    def stamp(self, mask: Pixels, left: float, top: float) -> None:
        """Add `mask`, cut off at the edges."""
        left, top = round(left), round(top)
        area = self.ink[max(top, 0) : max(top + mask.shape[0], 0), max(left, 0) : max(left + mask.shape[1], 0)]
        if area.size:
            np.maximum(area, mask[max(-top, 0) :, max(-left, 0) :][: area.shape[0], : area.shape[1]], out=area)

    def line(self, x0: float, y0: float, x1: float, y1: float, thickness: float, tone: int = 255) -> None:
        cv2.line(self.ink, (round(x0), round(y0)), (round(x1), round(y1)), tone, max(1, round(thickness)))

    def rectangle(self, area: Area, thickness: float) -> None:
        left, top, right, bottom = map(round, area)
        cv2.rectangle(self.ink, (left, top), (right, bottom), 255, max(1, round(thickness)))
