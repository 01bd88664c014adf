"""Set lines of text in one random style: characters, notes, punctuation, Latin words and readers' marks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from inkmill.books.alphabet import CLOSING, KANA, OPENING, OTHER_SCRIPT, PUNCTUATION, STOPS
from inkmill.books.roles import BODY, GLOSS, MARGIN, NOTE, PUNCTUATION_MARK, WORD
from inkmill.vision.arrays import Pixels
from inkmill_training.books.synthesis.canvas import Area, Canvas, Glyph
from inkmill_training.books.synthesis.typefaces import EM, Typeface, word_mask
from inkmill_training.synthesis.sampling import pick
from inkmill_training.synthesis.text import invented_word, random_number

_MIN_BOX, _STOP_BOX = 0.42, 0.56
_ROTATED_IN_COLUMNS = set(OPENING + CLOSING + "—…") - set("“”‘’")
_USUAL_STOPS = "，，，，，。。。、、；：？！"


@dataclass
class Style:
    """Lengths are in widths of a body character."""

    height: float = 1
    pitch: float = 1.4
    gap: float = 0.05
    on_grid: bool = True
    unevenness: float = 0.02
    note_share: float = 0
    stops: str = ""
    """The printed stops, if there are any."""
    stop_place: str = "centre"
    """`centre` or `corner` of a place of its own, or `beside` the character before."""
    stop_length: float = 1
    bracket_share: float = 0
    word_share: float = 0
    reader_share: float = 0
    """How many characters have a reader's circle, dot or line beside them."""
    ruby: str = ""
    """The script of the small letters beside the characters, which are no part of the text."""
    inverted_share: float = 0
    gloss_share: float = 0
    elasticity: float = 0
    """How far a character's height follows its amount of ink, as in a hand that writes 三 flat and 縣 tall."""

    @classmethod
    def traditional(cls, rng: Generator) -> "Style":
        style = cls(rng.uniform(0.7, 1.12), rng.uniform(1.05, 1.75), rng.triangular(-0.13, -0.02, 0.36))
        style.on_grid, style.unevenness = rng.random() < 0.5, rng.uniform(0.01, 0.07)
        style.note_share = pick(rng, (0, 0, 0, 0, 0, 0.15, 0.15, 0.5, 0.5, 0.9))
        style.inverted_share = pick(rng, (*[0] * 12, 0.08, 0.45))
        if rng.random() < 0.13:
            style.stops, style.stop_place = "。", "beside"
        elif rng.random() < 0.12:
            style.ruby, style.pitch = KANA, max(style.pitch, 1.45)
        else:
            style.reader_share = pick(rng, (0, 0, 0, 0, 0, 0.15, 0.25, 0.5))
        return style

    @classmethod
    def handwritten(cls, rng: Generator) -> "Style":
        style = cls(rng.uniform(0.75, 1.15), rng.uniform(1.2, 2.2), rng.triangular(-0.12, 0.03, 0.4), on_grid=False)
        style.unevenness, style.note_share = rng.uniform(0.05, 0.12), pick(rng, (0, 0, 0, 0.15))
        style.elasticity = rng.uniform(0, 0.6)
        style.reader_share, style.gloss_share = pick(rng, (0, 0.15, 0.3)), pick(rng, (0, 0.02, 0.06))
        return style

    @classmethod
    def modern(cls, rng: Generator) -> "Style":
        style = cls(rng.uniform(0.94, 1.04), rng.uniform(1.3, 2.2), rng.triangular(-0.02, 0.04, 0.45))
        style.stops, style.stop_place = _USUAL_STOPS, pick(rng, ("centre", "corner", "beside", "beside"))
        style.stop_length, style.bracket_share = pick(rng, (1, 1, 0.5, 0.3)), pick(rng, (0, 0.02, 0.05))
        style.word_share = pick(rng, (0, 0.01, 0.03, 0.06))
        if rng.random() < 0.15:
            style.ruby, style.pitch = pick(rng, (OTHER_SCRIPT, OTHER_SCRIPT, KANA)), max(style.pitch, 1.55)
        return style


@dataclass(frozen=True)
class Run:
    """How one stretch of a line is set. `across` is its middle: x for a column, y for a horizontal line."""

    across: float
    width: float
    height: float
    role: int = BODY
    horizontal: bool = False
    spacing: float = 0
    aside: float = 0
    """How far the row of a note lies from the middle of its column."""


class Typesetter:
    """`text` supplies the characters, and `size` is a body character's width in pixels."""

    def __init__(
        self, rng: Generator, canvas: Canvas, faces: Sequence[Typeface], text: Iterator[str], size: float, style: Style
    ) -> None:
        self.rng, self.canvas, self.faces, self.text, self.size, self.style = rng, canvas, faces, text, size, style
        self.height, self.pitch = size * style.height, size * style.pitch
        self.note_width = min(self.pitch * rng.uniform(0.42, 0.54), 0.8 * size)
        self.note_height = min(self.height, self.note_width * rng.uniform(0.9, 1.7))
        self.latin_font, self.reader_mark = int(rng.integers(1000)), pick(rng, ("circle", "circle", "dot", "line"))
        self.reader_tone, self.stop_scale = int(rng.uniform(110, 255)), rng.uniform(0.9, 1.45)
        self.stop_offset = min(rng.uniform(0.42, 0.75), 0.48 * style.pitch)
        self.usual_ink = 0.0
        self.ruby_share = pick(rng, (0.25, 0.5)) if style.ruby == KANA else 1

    def set_column(self, x: float, y: float, bottom: float) -> None:
        """Body and double-row notes by turns."""
        rng, body = self.rng, Run(x, self.size, self.height)
        while y + self.height <= bottom:
            end = min(bottom, y + self.height * rng.uniform(1.2, 12))
            if rng.random() < self.style.note_share:
                end = bottom if self.style.note_share > 0.8 and rng.random() < 0.6 else end
                offset = max(self.note_width * 0.5, self.pitch * rng.uniform(0.21, 0.25))
                note = Run(x + offset, self.note_width, self.note_height, NOTE, aside=offset)
                right_end = self.set_passage(note, y, end)
                y = max(
                    right_end,
                    self.set_passage(
                        replace(note, across=x - offset, aside=-offset), y, end - pick(rng, (0, note.height))
                    ),
                )
                end = min(bottom, y + self.height * rng.uniform(1.1, 4))
            y = self.set_passage(body, y, end)
            if rng.random() < 0.06:
                y += self.height * rng.uniform(0.5, 2)

    def set_passage(self, run: Run, start: float, end: float) -> float:
        """Running text with its punctuation; some of it white on black. Returns where the next would start."""
        first = len(self.canvas.glyphs)
        following = self.set_run(run, start, end, self._punctuated())
        if len(self.canvas.glyphs) > first and self.rng.random() < self.style.inverted_share:
            half = min(run.width * self.rng.uniform(0.56, 0.7), 0.5 * self.pitch * run.width / self.size + 1)
            window = Area(run.across - half, start - 0.06 * run.height, run.across + half, following).window
            self.canvas.ink[window] = 255 - self.canvas.ink[window]
            for glyph in self.canvas.glyphs[first:]:
                glyph.inverted = True
        return following

    def set_run(self, run: Run, along: float, end: float, text: Iterator[str] | str | None = None) -> float:
        """Set characters while they fit."""
        characters = self.text if text is None else iter(text)
        length = run.width if run.horizontal else run.height
        while along + length <= end and (character := next(characters, None)):
            if len(character) > 1:
                along = self._set_word(run, along, end, character)
            elif character in STOPS and self.style.stops:
                along = self._set_stop(run, along, character)
            else:
                along = self._set_character(run, along, character)
        return along

    def mask_of(self, character: str) -> Pixels | None:
        masks = next((face.masks[character] for face in self.faces if character in face.masks), None)
        return masks[int(self.rng.random() * len(masks))] if masks else None

    def _punctuated(self) -> Iterator[str]:
        rng, style = self.rng, self.style
        while True:
            luck = rng.random()
            if luck < style.word_share:
                yield from (self._word() for _ in range(rng.integers(1, 4)))
            elif luck < style.word_share + style.bracket_share:
                pair = pick(rng, (0, 0, 1, 1, 2, 2, 2, 3, 4, 5, 6))
                yield OPENING[pair]
                is_latin = style.word_share and rng.random() < 0.4
                yield from (self._word() if is_latin else next(self.text) for _ in range(rng.integers(1, 4)))
                yield CLOSING[pair]
            else:
                yield next(self.text)
                if style.stops and rng.random() < 0.15:
                    yield pick(rng, style.stops)

    def _word(self) -> str:
        rng = self.rng
        if rng.random() < 0.2:
            return random_number(rng, int(rng.integers(2, 5)))
        word = invented_word(rng)
        return word.title() if rng.random() < 0.3 else word

    def _set_character(self, run: Run, along: float, character: str) -> float:
        rng, style, mask = self.rng, self.style, self.mask_of(character)
        if mask is None:
            return along
        if character in _ROTATED_IN_COLUMNS and not run.horizontal:
            mask = cv2.rotate(mask, cv2.ROTATE_90_CLOCKWISE)
        wide, tall, aside, scale = (rng.standard_normal(4) * style.unevenness).tolist()
        width = mask.shape[1] / EM * run.width * (1.06 + wide + 0.5 * scale)
        height = mask.shape[0] / EM * run.height * (1.06 + tall + 0.5 * scale)
        if style.elasticity:
            ink = cv2.sumElems(mask)[0]
            self.usual_ink = 0.9 * (self.usual_ink or ink) + 0.1 * ink
            height *= min(max(ink / self.usual_ink, 0.4), 1.5) ** style.elasticity
        full, inked = (run.width, width) if run.horizontal else (run.height, height)
        is_mark = character in PUNCTUATION
        cell = full if style.on_grid and not (is_mark and style.stop_length < 1) else max(inked, 0.45 * full)
        x, y = self._point(run, along + cell / 2, 0.6 * aside)
        self._place(run, mask, Area(x - width / 2, y - height / 2, x + width / 2, y + height / 2), character)
        if run.role != MARGIN and not is_mark:
            self._annotate(run, along + cell / 2)
        return along + cell + style.gap * full + run.spacing

    def _set_stop(self, run: Run, along: float, character: str) -> float:
        style, mask = self.style, self.mask_of(character)
        if mask is None:
            return along
        scale = run.width / EM * (self.stop_scale if character in "，。、" else 1)
        cell, aside = run.height * style.stop_length, 0.0
        if style.stop_place == "beside" and not run.horizontal:
            middle, cell, aside = along - run.height * (0.15 + style.gap), 0, self.stop_offset
            scale *= 1 if character in "，。、" else 0.65
        elif style.stop_place == "centre" and style.stop_length >= 0.5:
            middle = along + cell / 2
        else:
            middle, aside = along + min(0.25 * run.height, cell / 2), 0.27 if character in "，。、" else 0.1
            middle += 0.2 * run.height if character in "？！；：" and not run.horizontal else 0
            cell = run.height if character in "？！；：" and not run.horizontal else cell
        x, y = self._point(run, middle, aside)
        half_height, half_width = np.multiply(mask.shape, scale / 2).tolist()
        self._place(run, mask, Area(x - half_width, y - half_height, x + half_width, y + half_height), character)
        return along + cell * (1 + style.gap)

    def _set_word(self, run: Run, along: float, end: float, word: str) -> float:
        mask = word_mask(word, self.latin_font)
        thickness, length = np.multiply(mask.shape, run.width / EM).tolist()
        along += 0.15 * run.width
        if along + length > end + run.width / 2:
            return end
        low, high = run.across - thickness / 2, run.across + thickness / 2
        if run.horizontal:
            self._place(run, mask, Area(along, low, along + length, high), word)
        else:
            self._place(run, cv2.rotate(mask, cv2.ROTATE_90_CLOCKWISE), Area(low, along, high, along + length), word)
        return along + length + 0.2 * run.width

    @staticmethod
    def _point(run: Run, along: float, aside: float) -> tuple[float, float]:
        across = run.across + aside * run.width
        return (along, across) if run.horizontal else (across, along)

    def _place(self, run: Run, mask: Pixels, area: Area, text: str) -> None:
        self.draw(mask, area)
        pad_x, pad_y = max(0, _MIN_BOX * run.width - area.width) / 2, max(0, _MIN_BOX * run.height - area.height) / 2
        if text in STOPS:
            pad_x, pad_y = (max(0, _STOP_BOX * run.width - side) / 2 for side in (area.width, area.height))
        box = Area(area.left - pad_x, area.top - pad_y, area.right + pad_x, area.bottom + pad_y)
        kind = WORD if len(text) > 1 else PUNCTUATION_MARK if text in PUNCTUATION else run.role
        place = run.across - run.aside, int(np.sign(run.aside))
        self.canvas.glyphs.append(Glyph(box, text, kind, run.role in (MARGIN, GLOSS), run.horizontal, *place))

    def draw(self, mask: Pixels, area: Area) -> None:
        size = max(2, round(area.width)), max(2, round(area.height))
        method = cv2.INTER_AREA if size[0] < 0.55 * mask.shape[1] else cv2.INTER_LINEAR
        self.canvas.stamp(cv2.resize(mask, size, interpolation=method), area.left, area.top)

    def _annotate(self, run: Run, middle: float) -> None:
        """What stands beside a character and is no part of the text."""
        rng, style = self.rng, self.style
        if style.reader_share and rng.random() < style.reader_share:
            self._reader_mark(run, middle)
        if style.stops and style.stop_place == "beside" and style.bracket_share and rng.random() < 0.12:
            side = 0.62 if run.horizontal else -0.62
            ends = self._point(run, middle - run.height / 2, side), self._point(run, middle + run.height, side)
            self.canvas.line(*ends[0], *ends[1], run.width / 24)
        if style.ruby and run.role == BODY and rng.random() < self.ruby_share:
            self._ruby(run, middle)
        if style.gloss_share and run.role == BODY and style.pitch > 1.4 and rng.random() < style.gloss_share:
            small = run.width * rng.uniform(0.45, min(0.8, style.pitch - 0.9))
            gloss = Run(run.across + 0.5 * run.width + 0.55 * small, small, small, GLOSS)
            self.set_run(gloss, middle - small / 2, middle + small * pick(rng, (0.6, 0.6, 2, 5)))

    def _ruby(self, run: Run, middle: float) -> None:
        rng, small = self.rng, run.width * self.rng.uniform(0.3, 0.42)
        side = -0.52 if self.style.ruby == KANA and rng.random() < 0.25 else 0.52 + small / run.width / 2
        side, count = -abs(side) if run.horizontal else side, int(rng.integers(1, 4))
        start = middle + (0.3 * run.height if self.style.ruby == KANA else -small * (count - 1) / 2)
        for index in range(count if side > 0 or run.horizontal else 1):
            x, y = self._point(run, start + index * small, side)
            if (mask := self.mask_of(self.style.ruby)) is not None:
                self.draw(cv2.dilate(mask, np.ones((3, 3), np.uint8)), Area(x, y, x, y).padded(0.48 * small))

    def _reader_mark(self, run: Run, middle: float) -> None:
        rng, ink, tone = self.rng, self.canvas.ink, self.reader_tone
        x, y = map(round, self._point(run, middle + run.height * rng.uniform(0.05, 0.55), rng.uniform(0.38, 0.7)))
        radius, thickness = max(1, round(run.width * rng.triangular(0.07, 0.15, 0.33))), max(1, round(run.width / 22))
        if self.reader_mark == "dot":
            cv2.ellipse(ink, (x, y), (radius, max(1, radius // 2)), rng.uniform(30, 70), 0, 360, tone, -1)
        elif self.reader_mark == "line":
            self.canvas.line(x + 1, y - run.height, x + 1 + rng.normal(0, 1), y, thickness, tone)
        else:
            axes = radius, max(1, round(radius * rng.uniform(0.7, 1.1)))
            cv2.ellipse(ink, (x, y), axes, rng.uniform(0, 360), 0, rng.uniform(300, 380), tone, thickness, cv2.LINE_AA)
