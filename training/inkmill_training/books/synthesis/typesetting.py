"""Lay out a synthetic leaf: columns, notes, rules, a frame and a centre fold, as pure ink."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.random import Generator

from inkmill.books.roles import BODY, MARGIN, NOTE
from inkmill.vision.arrays import Pixels
from inkmill_training.books.synthesis.typefaces import EM, Typeface

NOT_A_CHARACTER = "\0"
"""The label of a box that holds no whole character."""
_NUMERALS = "一二三四五六七八九十"
_MIN_BOX = 0.4


@dataclass
class Leaf:
    ink: Pixels
    boxes: list[tuple[float, float, float, float]] = field(default_factory=list)
    roles: list[int] = field(default_factory=list)
    characters: list[str] = field(default_factory=list)


def stamp(ink: Pixels, mask: Pixels, left: int, top: int) -> None:
    """Add `mask` to `ink`, cut off at the edges."""
    area = ink[max(top, 0) : max(top + mask.shape[0], 0), max(left, 0) : max(left + mask.shape[1], 0)]
    if area.size:
        np.maximum(area, mask[max(-top, 0) :, max(-left, 0) :][: area.shape[0], : area.shape[1]], out=area)


class Typesetter:
    """Sets one leaf in one random style. `text` supplies the characters, and `size` is a body character's width."""

    def __init__(
        self, rng: Generator, faces: Sequence[Typeface], text: Iterator[str], shape: tuple[int, int], size: float
    ) -> None:
        self.rng, self.text, self.size = rng, text, size
        self.leaf = Leaf(np.zeros(shape, np.uint8))
        weights = np.array([face.weight for face in faces])
        self.faces = [faces[index] for index in np.argsort(rng.exponential(size=len(faces)) / weights)]
        self.height = size * rng.uniform(0.72, 1.12)
        self.pitch = size * rng.uniform(1.05, 1.75)
        self.gap = size * rng.triangular(-0.13, -0.02, 0.36)
        self.on_grid = rng.random() < 0.5
        self.unevenness = rng.uniform(0.01, 0.08)
        self.note_share = rng.choice([0, 0.15, 0.5, 0.85], p=[0.5, 0.2, 0.2, 0.1])
        self.note_width = min(self.pitch * rng.uniform(0.42, 0.54), 0.8 * size)
        self.note_height = min(self.height, self.note_width * rng.uniform(0.9, 1.7))
        self.stop_share = rng.choice([0, 0.2, 0.5], p=[0.7, 0.25, 0.05])
        self.stop_filled = rng.random() < 0.4
        self.rule = max(1, round(size * rng.uniform(0.015, 0.06))) if rng.random() < 0.65 else 0

    def set_leaf(self, edges: float, sparse: float) -> Leaf:
        """`edges` is the probability that each side of the frame is in view, `sparse` that a column is short."""
        rng, (height, width) = self.rng, self.leaf.ink.shape
        left, top, right, bottom = (
            rng.uniform(0.02, 0.3) * side if rng.random() < edges else -rng.uniform(0, self.pitch)
            for side in (width, height, width, height)
        )
        count = max(1, round((width - right - left) / self.pitch))
        right, bottom = width - right, height - bottom
        left = right - count * self.pitch
        fold = rng.choice([-1, 0, count - 1, int(rng.integers(count))], p=[0.4, 0.2, 0.2, 0.2]) if count > 3 else -1
        fold = fold if rng.random() < 2 * edges else -1
        framed, indent = rng.random() < 0.8, rng.choice([0, 1, 2], p=[0.7, 0.15, 0.15])
        for column in range(count):
            x = right - (column + 0.5) * self.pitch
            if self.rule or fold in (column, column - 1):
                edge = round(x + self.pitch / 2)
                cv2.line(self.leaf.ink, (edge, round(top)), (edge, round(bottom)), 255, max(self.rule, 1))
            if column != fold:
                start, end = top + self.size * (rng.uniform(0.05, 0.2) + indent), bottom
                if rng.random() < sparse:
                    start += rng.choice([0, 1, 2, rng.uniform(0, 8)]) * self.height
                    end = rng.uniform(top - 0.2 * (bottom - top), bottom)
                self.set_column(x, start, end)
        if framed:
            self.draw_frame(left, top, right, bottom)
        if fold >= 0:
            self.set_fold(right - (fold + 0.5) * self.pitch, top, bottom, 1 if fold == 0 else -int(fold == count - 1))
        if framed and rng.random() < 0.2:
            self._outside(left, top, right, bottom)
        return self.leaf

    def set_column(self, x: float, y: float, bottom: float) -> None:
        rng = self.rng
        while y + self.height <= bottom:
            end = min(bottom, y + self.height * rng.uniform(1.2, 10))
            if rng.random() < self.note_share:
                offset = max(self.note_width * 0.5, self.pitch * rng.uniform(0.21, 0.25))
                shorter = self.note_height * (rng.random() < 0.5)
                left_end = self.set_run(x - offset, y, end - shorter, self.note_width, self.note_height, NOTE)
                y = max(left_end, self.set_run(x + offset, y, end, self.note_width, self.note_height, NOTE))
                end = min(bottom, y + self.height * rng.uniform(1.1, 4))
            y = self.set_run(x, y, end, self.size, self.height, BODY)
            y += self.height * rng.uniform(0.5, 2) * (rng.random() < 0.08)

    def set_run(
        self, x: float, y: float, bottom: float, width: float, height: float, role: int, text: str | None = None
    ) -> float:
        """Set characters downwards while they fit, and return where the next would start."""
        rng, characters = self.rng, self.text if text is None else iter(text)
        while y + height <= bottom and (character := next(characters, None)):
            masks = next((face.masks[character] for face in self.faces if character in face.masks), None)
            if masks is None:
                continue
            wide, tall, across, down = (rng.standard_normal(4) * self.unevenness).tolist()
            mask = masks[int(rng.random() * len(masks))]
            ink_width = max(2, round(mask.shape[1] / EM * width * (1.08 + wide)))
            ink_height = max(2, round(mask.shape[0] / EM * height * (1.08 + tall)))
            cell = height if self.on_grid else max(ink_height, 0.5 * height)
            left, top = round(x + 0.6 * across * width - ink_width / 2), round(y + (cell - ink_height) / 2 + down)
            method = cv2.INTER_AREA if width < 0.55 * EM else cv2.INTER_LINEAR
            stamp(self.leaf.ink, cv2.resize(mask, (ink_width, ink_height), interpolation=method), left, top)
            pad_x, pad_y = max(0, _MIN_BOX * width - ink_width) / 2, max(0, _MIN_BOX * height - ink_height) / 2
            self.leaf.boxes.append((left - pad_x, top - pad_y, left + ink_width + pad_x, top + ink_height + pad_y))
            self.leaf.roles.append(role)
            self.leaf.characters.append(character)
            y += cell + self.gap * height / self.height
            if self.stop_share and role != MARGIN and rng.random() < self.stop_share:
                self._stop(x + width * rng.uniform(0.45, 0.62), y - height * rng.uniform(0, 0.4), width)
        return y

    def _stop(self, x: float, y: float, width: float) -> None:
        """A reader's circle or dot beside a character."""
        radius = max(1, round(width * self.rng.triangular(0.07, 0.12, 0.27)))
        if self.stop_filled:
            cv2.ellipse(self.leaf.ink, (round(x), round(y)), (radius, max(1, radius // 2)), 50, 0, 360, 255, -1)
        else:
            cv2.circle(self.leaf.ink, (round(x), round(y)), radius, 255, max(1, round(width / 28)), cv2.LINE_AA)

    def draw_frame(self, left: float, top: float, right: float, bottom: float) -> None:
        thickness = max(1, round(self.size * self.rng.uniform(0.04, 0.3)))
        for outset, line in (
            ((0, 1), (thickness, thickness)) if self.rng.random() < 0.5 else ((thickness / 2, thickness),)
        ):
            corners = (round(left - outset), round(top - outset)), (round(right + outset), round(bottom + outset))
            cv2.rectangle(self.leaf.ink, *corners, 255, line)

    def set_fold(self, x: float, top: float, bottom: float, cut_side: int) -> None:
        """The centre strip: fishtails, a title and a leaf number. A bound leaf shows only half of it."""
        rng, ink, half, first = self.rng, self.leaf.ink, self.pitch / 2, len(self.leaf.boxes)
        width = self.size * rng.uniform(0.55, 1)
        height = width * rng.uniform(0.55, 1)
        tail = top + (bottom - top) * rng.uniform(0.1, 0.4)
        if rng.random() < 0.55:
            self.set_run(x, top + 0.2 * height, tail, self.size, self.height * rng.uniform(0.6, 1), MARGIN)
        elif rng.random() < 0.5:
            bar = half * rng.uniform(0.1, 0.8)
            cv2.rectangle(ink, (round(x - bar), round(top)), (round(x + bar), round(tail)), 255, -1)
        number = tail + (bottom - tail) * rng.uniform(0.6, 0.85)
        for y, depth, probability in ((tail, half, 0.85), (number - 0.3 * height, half * rng.choice([-1, 1]), 0.3)):
            cv2.line(ink, (round(x - half), round(y)), (round(x + half), round(y)), 255, max(self.rule, 1))
            if rng.random() < probability:
                low = y + depth * rng.uniform(1, 1.8)
                points = [(x - half, y), (x + half, y), (x + half, low), (x, low - 0.7 * depth), (x - half, low)]
                polygon = [np.array(points).round().astype(np.int32)]
                cv2.fillPoly(ink, polygon, 255) if rng.random() < 0.85 else cv2.polylines(ink, polygon, True, 255)
        start, beside = tail + 2 * half, rng.choice([0, 0, -1, 1]) * max(0, half - width / 2)
        self.set_run(
            x + beside, start, min(number - 2 * half, start + height * rng.uniform(1, 7)), width, height, MARGIN
        )
        numerals = "".join(rng.choice(list(_NUMERALS), rng.integers(1, 4)))
        self.set_run(x + beside, number + 2 * half * rng.random(), bottom, width, 0.8 * height, MARGIN, numerals)
        if cut_side and rng.random() < 0.85:
            self._cut(round(x + half * rng.uniform(-0.25, 0.6) * cut_side), cut_side, first)

    def _cut(self, x: int, side: int, first: int) -> None:
        leaf = self.leaf
        leaf.ink[:, slice(max(x, 0), None) if side > 0 else slice(max(x, 0))] = 0
        for index in reversed(range(first, len(leaf.boxes))):
            x0, y0, x1, y1 = leaf.boxes[index]
            seen = (x0, y0, min(x1, x), y1) if side > 0 else (max(x0, x), y0, x1, y1)
            share = (seen[2] - seen[0]) / (x1 - x0)
            leaf.boxes[index] = seen
            if share < 0.75:
                leaf.characters[index] = NOT_A_CHARACTER
            if share < 0.25:
                del leaf.boxes[index], leaf.roles[index], leaf.characters[index]

    def _outside(self, left: float, top: float, right: float, bottom: float) -> None:
        """A running title beside the frame, or a reader's notes above it."""
        rng, small = self.rng, self.size * self.rng.uniform(0.5, 0.9)
        if rng.random() < 0.6:
            x = rng.choice([left - self.size * rng.uniform(0.8, 1.5), right + self.size * rng.uniform(0.8, 1.5)])
            y = rng.uniform(top, bottom)
            self.set_run(x, y, min(bottom, y + small * rng.uniform(2, 9)), small, small, MARGIN)
        elif top > 2 * self.size:
            x, y = rng.uniform(left, right), max(2.0, top - small * rng.uniform(3, 6))
            for line in range(rng.integers(1, 5)):
                self.set_run(x - 1.15 * small * line, y, top - 0.5 * self.size, small, small, MARGIN)
