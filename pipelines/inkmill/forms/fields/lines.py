"""The lines of print in a box, freed of rules and shading, and followed to their ends."""

from typing import NamedTuple

import cv2
import numpy as np

from inkmill.forms.matching.normalise import PRINT_HEIGHT
from inkmill.vision.arrays import Array, Pixels
from inkmill.vision.boxes import centres, hull, pad_box, sizes
from inkmill.vision.imaging import View, components

LETTER = 26
"""Pixels to a letter's height, wherever lines are found and read."""
_PHRASE_GAP = 1.15 * LETTER
_MIN_INK_CONTRAST = 28
_MAX_MARK_WIDTH = 5 * LETTER


class LineImage(NamedTuple):
    picture: Pixels
    """Black on white, with wide gaps narrowed."""
    columns: Array
    """The frame's x for each column of the picture."""
    box: Array
    is_dash: bool = False


def letter_height(view: View, box: Array) -> float:
    """The height of the taller letters in the box."""
    height = min(PRINT_HEIGHT * 1.3, sizes(box)[1]) if sizes(box)[1] > 4 * PRINT_HEIGHT else sizes(box)[1] * 0.8
    strip = InkStrip(view, box, max(height, PRINT_HEIGHT * 0.7), 0)
    blots = strip.blots[strip.among(box)]
    heights = sizes(blots)[:, 1] / strip.scale
    heights = heights[heights > 0.4 * PRINT_HEIGHT]
    return float(np.quantile(heights, 0.75)) if len(heights) else min(PRINT_HEIGHT * 1.2, height)


class InkStrip:
    """The surroundings of a box, out to `reach` letter heights on either side, as blots of ink."""

    def __init__(self, view: View, box: Array, height: float, reach: float) -> None:
        self.scale = LETTER / height
        area = pad_box(box, (reach + 2) * height, 1.3 * height)
        self.origin = area[:2]
        picture = view.cut(area, self.scale)
        x0, y0, x1, y1 = self.pixels(box).astype(int)
        core = np.s_[y0 : y1 + 1, x0 : x1 + 1]
        darkest, usual, lightest = np.quantile(picture[core][::2, ::2], (0.02, 0.5, 0.98))
        if usual < 140 and lightest - usual > 1.5 * (usual - darkest) and np.median(picture[:, x0:x1:4]) < 200:
            picture = cv2.bitwise_not(picture)
        paper = cv2.morphologyEx(
            cv2.blur(picture, (3, 3)), cv2.MORPH_CLOSE, np.ones((LETTER - 7, LETTER - 7), np.uint8)
        )
        self.picture = cv2.divide(picture, paper, scale=255)
        threshold, _ = cv2.threshold(self.picture[core], 0, 255, cv2.THRESH_OTSU)
        ink: Pixels = cv2.threshold(
            self.picture, min(threshold + 0.2 * (255 - threshold), 255 - _MIN_INK_CONTRAST), 1, cv2.THRESH_BINARY_INV
        )[1]
        # Widened first, so that a rule that is a little skewed is still one straight stroke.
        widened = cv2.dilate(ink, np.ones((1, 3), np.uint8))
        self.uprights = ink & cv2.morphologyEx(widened, cv2.MORPH_OPEN, np.ones((int(1.7 * LETTER) | 1, 1), np.uint8))
        self.rules = _horizontal_rules(ink) | self.uprights
        ink[cv2.dilate(self.rules, np.ones((3, 3), np.uint8)) > 0] = 0
        self.labels, stats = components(ink)
        self.blots = np.column_stack([stats[:, :2], stats[:, :2] + stats[:, 2:4]])
        self.real = stats[:, 4] >= 6
        self.real[0] = False

    def among(self, box: Array) -> Array:
        """Which blots have their middle in a box of the frame."""
        middles, box = centres(self.blots), self.pixels(box)
        return self.real & ((middles >= box[:2]) & (middles <= box[2:])).all(1)

    def rows(self, box: Array) -> list[tuple[int, int]]:
        """The top and bottom of each line that has its middle in the box."""
        height = LETTER / self.scale
        near = self.among(pad_box(box, np.inf, 0.9 * height)) & self._reach_into(
            self.blots, pad_box(box, 0.5 * height, 0)
        )
        letters = near & (sizes(self.blots)[:, 1] > 0.3 * LETTER)
        profile = letters.take(np.asarray(self.labels, np.int32)).sum(1)
        edges = np.flatnonzero(np.diff(np.r_[False, profile > 0, False])).reshape(-1, 2)
        bands = [band for top, bottom in edges.tolist() for band in _split(profile, top, bottom)]
        _, top, _, bottom = self.pixels(pad_box(box, 0, 0.15 * height))
        return [band for band in bands if top <= sum(band) / 2 <= bottom and band[1] - band[0] > 0.45 * LETTER]

    def phrases(self, row: tuple[int, int]) -> list[Array]:
        """The row's blots from left to right, parted at wide gaps and at rules. Specks and dashes make none."""
        return [part for part in self._parts(row) if self._has_letters(part)]

    def _has_letters(self, blots: Array) -> bool:
        return bool(sizes(self.blots[blots])[:, 1].max() > 0.4 * LETTER)

    def _parts(self, row: tuple[int, int]) -> list[Array]:
        middles = centres(self.blots)
        overlap = np.minimum(self.blots[:, 3], row[1]) - np.maximum(self.blots[:, 1], row[0])
        in_row = (np.abs(middles[:, 1] - sum(row) / 2) <= (row[1] - row[0]) / 2 + 0.08 * LETTER) | (
            overlap > 0.6 * LETTER
        )
        found = np.flatnonzero(self.real & in_row)
        if not len(found):
            return []
        found = found[np.argsort(self.blots[found, 0])]
        ends, starts = np.maximum.accumulate(self.blots[found, 2])[:-1], self.blots[found[1:], 0]
        ruled = np.r_[0, np.cumsum(self.uprights[row[0] : row[1]].mean(0) > 0.7)]
        return np.split(found, np.flatnonzero((starts - ends > _PHRASE_GAP) | (ruled[starts] > ruled[ends])) + 1)

    def lines(self, box: Array, stops: tuple[float, float] = (-np.inf, np.inf)) -> list[LineImage]:
        """Each line of the box, with all of every phrase that reaches into it, between the frame's x of `stops`."""
        first, last = (np.array(stops) - self.origin[0]) * self.scale
        middles, lines = centres(self.blots)[:, 0], []
        for row in self.rows(box):
            phrases = [phrase[(middles[phrase] > first) & (middles[phrase] < last)] for phrase in self.phrases(row)]
            chosen = [part for part in phrases if len(part) and self._reach_into(hull(self.blots[part]), box)]
            if chosen:
                blots = np.concatenate(chosen)
                tall = blots[sizes(self.blots[blots])[:, 1] > 0.6 * LETTER]
                gaps = self.blots[tall[1:], 0] - self.blots[tall[:-1], 2]
                # Characters in a row of cells: the dotted dividers go, and the gaps close.
                in_cells = len(gaps) >= 3 and np.quantile(gaps, 0.25) > 0.7 * LETTER
                lines.append(self.line(tall, row, LETTER // 3) if in_cells else self.line(blots, row))
        return lines

    def marks_beside(self, line: LineImage, stops: tuple[float, float]) -> list[LineImage]:
        """The short phrases and the dashes that stand apart from a line, as far on either side as a longer phrase."""
        left, top, right, bottom = self.pixels(line.box).round().astype(int).tolist()
        first, last = ((np.array(stops) - self.origin[0]) * self.scale).clip(0, self.picture.shape[1])
        parts = [(part, hull(self.blots[part])) for part in self._parts((top, bottom))]
        before = [(part, box) for part, box in reversed(parts) if box[2] <= left]
        marks = []
        for side in (before, [(part, box) for part, box in parts if box[0] >= right]):
            for part, box in side:
                width, height = sizes(box)
                if width > _MAX_MARK_WIDTH or box[0] <= first or box[2] >= last:
                    break
                is_level = abs(centres(box)[1] - (top + bottom) / 2) < 0.25 * LETTER
                is_dash = bool(len(part) == 1 and is_level and max(1.6 * height, 0.25 * LETTER) < width < 1.6 * LETTER)
                # Beyond a rule, a dash is an empty cell.
                gap = self.uprights[top:bottom, min(box[2], right) : max(box[0], left)]
                if is_dash and (gap.mean(0) > 0.7).any():
                    break
                if is_dash or self._has_letters(part):
                    marks.append(self.line(part, (top, bottom))._replace(is_dash=is_dash))
        return marks

    def wordy_lines(self, box: Array) -> list[LineImage]:
        """Each line of the box, without the lone blots beside it: punched holes and the paper's edge."""
        within, lines = self.among(pad_box(box, 0, LETTER / self.scale)), []
        for row in self.rows(box):
            phrases = [phrase[within[phrase]] for phrase in self.phrases(row)]
            if wordy := [phrase for phrase in phrases if len(phrase) and self._is_wordy(phrase, row)]:
                lines.append(self.line(np.concatenate(wordy), row))
        return lines

    def _reach_into(self, blots: Array, box: Array) -> Array:
        """By their ends, not their middles: in a soft scan a whole word is one blot."""
        left, _, right, _ = self.pixels(box)
        return (blots[..., 2] > left + LETTER / 3) & (blots[..., 0] < right - LETTER / 3)

    def _is_wordy(self, phrase: Array, row: tuple[int, int]) -> bool:
        return bool(sizes(hull(self.blots[phrase]))[0] > 1.8 * (row[1] - row[0]))

    def line(self, blots: Array, row: tuple[int, int], widest_gap: int = 3 * LETTER) -> LineImage:
        left, right = max(self.blots[blots, 0].min() - 3, 0), self.blots[blots, 2].max() + 3
        top = max(self.blots[blots, 1].min(), row[0] - LETTER // 3) - 2
        bottom = min(self.blots[blots, 3].max(), row[1] + LETTER // 3) + 2
        window = np.s_[max(top, 0) : bottom, left:right]
        labels = self.labels[window]
        own = np.isin(labels, blots)
        foreign = ((labels > 0) & ~own).astype(np.uint8) | self.rules[window]
        erased = cv2.dilate(foreign, np.ones((5, 5), np.uint8)) > cv2.dilate(
            own.astype(np.uint8), np.ones((3, 3), np.uint8)
        )
        picture = np.where(erased, 255, self.picture[window]).astype(np.uint8)
        kept = np.flatnonzero(cv2.dilate(np.array([own.any(0)], np.uint8), np.ones((1, widest_gap), np.uint8)))
        box = np.array([left + 3, top + 2, right - 3, bottom - 2]) / self.scale + np.tile(self.origin, 2)
        return LineImage(picture[:, kept], (kept + left) / self.scale + self.origin[0], box)

    def pixels(self, box: Array) -> Array:
        """A box of the frame in the strip's own pixels."""
        return (box - np.tile(self.origin, 2)) * self.scale


def _horizontal_rules(ink: Pixels) -> Pixels:
    """Long strokes with paper on at least one side. Blurred letters also run together, but have ink on both."""
    rules = cv2.morphologyEx(ink, cv2.MORPH_OPEN, np.ones((1, int(2.6 * LETTER) | 1), np.uint8))
    for outline in cv2.findContours(rules, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        left, top, width, height = cv2.boundingRect(outline)
        sides = ink[[max(top - 3, 0), min(top + height + 2, len(ink) - 1)], left : left + width]
        if sides.mean(1).min() > 0.2 and width < 12 * LETTER:
            cv2.drawContours(rules, [outline], 0, 0, -1)
    return rules


def _split(profile: Array, top: int, bottom: int) -> list[tuple[int, int]]:
    """Part lines that touch at the row with least ink."""
    least = int(0.7 * LETTER)
    if bottom - top < 1.75 * LETTER:
        return [(top, bottom)]
    valley = top + least + int(profile[top + least : bottom - least].argmin())
    if profile[valley] > 0.45 * min(profile[top:valley].max(), profile[valley:bottom].max()):
        return [(top, bottom)]
    return _split(profile, top, valley) + _split(profile, valley, bottom)
