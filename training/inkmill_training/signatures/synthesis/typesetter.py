"""Sets text, rules and places on a synthetic page."""

import numpy as np
from numpy.random import Generator

from inkmill.vision.arrays import Array
from inkmill_training.signatures.dataset import SignatureDataset
from inkmill_training.signatures.synthesis import lettering, pen, wording
from inkmill_training.signatures.synthesis.canvas import PageCanvas
from inkmill_training.signatures.synthesis.fillings import Filler, random_content
from inkmill_training.synthesis.sampling import pick
from inkmill_training.synthesis.text import HAN, HANGUL, invented_name, invented_word, random_string

SHAPE = (704, 1088)
"""Half a page on the scale of `PAGE_SIDE`."""
_PLACE_HEIGHT = 50


class Typesetter:
    """Sets text, rules and places on one canvas, in one language and typeface."""

    def __init__(self, dataset: SignatureDataset, rng: Generator) -> None:
        self.dataset, self.rng, self.canvas = dataset, rng, PageCanvas(np.full(SHAPE, 255, np.uint8))
        self.wording = pick(rng, wording.LANGUAGES)
        self.is_wide = self.wording in (wording.CHINESE, wording.KOREAN)
        fonts = lettering.PRINT[:7] if self.wording is wording.RUSSIAN else lettering.PRINT
        self.font = pick(rng, lettering.CJK_PRINT if self.is_wide else (*fonts, *fonts[:2] * 3))
        self.em = rng.triangular(9.5, 19, 25) * (0.85 if "Mono" in self.font else 1)
        self.thickness, self.dash = pick(rng, (1, 1, 1, 2, 2, 3)), pick(rng, (0,) * 10 + (2, 3, 6, 9))
        self.filler = Filler(self.canvas, dataset, rng, self.font, self.em)
        self.usual_content = random_content(rng)
        if self.wording is wording.ENGLISH and self.rng.random() < 0.06:
            # A conformed copy in plain text, as companies file them.
            self.font, self.em, self.dash = "LiberationMono-Regular", rng.uniform(10, 15), 5
            self.filler.font, self.filler.em, self.usual_content = (
                self.font,
                self.em,
                pick(rng, ("typed", "typed", "empty")),
            )
        self.left = pick(rng, (rng.uniform(8, 40), *rng.uniform(60, 170, 4)))
        self.right = SHAPE[1] - self.left
        self.boxes: list[Array] = []
        self.contents: list[str] = []

    def choice(self, choices: str) -> str:
        return pick(self.rng, choices.split("|"))

    def caption(self, kind: str) -> str:
        return self.choice(getattr(self.wording, kind) or self.wording.heading).format(self.choice(self.wording.party))

    def person(self) -> str:
        if self.is_wide:
            return random_string(self.rng, HAN if self.wording is wording.CHINESE else HANGUL, 3)
        return invented_name(self.rng)

    def company(self) -> str:
        name = f"{pick(self.rng, (self.person(), invented_word(self.rng).title()))} {self.caption('company')}"
        return name.upper() if self.rng.random() < 0.6 else name

    def value(self, kind: str) -> str:
        if kind == "date":
            return self.choice("May 4, 2021|5/4/2021|04.05.2021|12 October 2019|2021-05-04")
        if kind == "amount":
            return self.choice("$150|$2,500.00|12|N/A|Included|0.00|-")
        if kind == "title":
            return self.caption("office")
        return self.person() if kind == "name" else pick(self.rng, (self.company(), "14 Mill Road", "555-0142"))

    def width(self, text: str) -> float:
        return lettering.text_width(text, self.font, self.em)

    def text(self, text: str, x: float, y: float, scale: float = 1) -> float:
        return self.canvas.print(text, x, y, self.font, self.em * scale)

    def rule(self, x0: float, x1: float, y: float) -> None:
        self.canvas.rule(x0, x1, y, self.thickness, self.dash)

    def place(self, x0: float, x1: float, base: float, room: float, content: str | None = None) -> None:
        """A place on the line from x0 to x1, with `room` clear over it."""
        content = content or (self.usual_content if self.rng.random() < 0.5 else random_content(self.rng))
        top, bottom = base - np.clip(room, 1.3 * self.em, _PLACE_HEIGHT), base + 4
        ink = self.filler.fill(content, x0, x1, base)
        if content == "typed":
            top = base - 1.35 * self.em
        elif ink is not None and content != "seal":
            flourish = 0.12 * (ink[3] - ink[1])
            top, bottom = min(max(top, ink[1] - 10), ink[1] + flourish), max(bottom, ink[3] - 2 * flourish)
            x0, x1 = min(x0, ink[0]), max(x1, ink[2])
            if x1 - ink[2] > 9 * self.em and self.rng.random() < 0.2:
                self.text(self.person(), x1 - 8 * self.em, base - 6, 0.85)
        if self.rng.random() < (0.12 if content == "handwriting" else 0.015):
            self._stamp_office(x0, base)
        self.boxes.append(np.array([x0, top, x1, bottom]))
        self.contents.append(content)

    def _stamp_office(self, x: float, y: float) -> None:
        """The rubber stamp with a signer's office that goes under a signature in many countries."""
        rng = self.rng
        lines = [self.caption("office").upper(), self.company(), self.person()][: rng.integers(1, 4)]
        mask = pen.name_stamp(rng, lines, self.font if self.is_wide else pick(rng, lettering.PRINT[:4]), self.em)
        self.canvas.add_ink(mask, x + rng.uniform(-30, 60), y + rng.uniform(-8, 25), rng.uniform(0.3, 0.9))

    def answer(self, kind: str, x0: float, x1: float, base: float, filled: str, room: float = 40) -> None:
        """`filled` is `blank`, `typed` or `hand`."""
        if filled != "blank" and self.rng.random() < 0.85:
            self.filler.answer(self.value(kind), x0, x1, base, room, filled == "hand", kind == "date")

    def paragraph(self, words: list[str], y: float) -> float:
        """`_` is a blank to fill in."""
        x = start = self.left
        line: list[str] = []
        pitch, filled = self.em * self.rng.uniform(1.15, 1.6), self.choice("blank|blank|typed|hand")
        y += pitch
        for word in words:
            width = self.rng.uniform(40, 300) if word == "_" else self.width(word)
            if word == "_" or x + width > self.right:
                self.text(" ".join(line), start, y)
                line, (x, y) = [], (self.left, y + pitch) if x + width > self.right else (x, y)
                start = x
            if word == "_":
                self.rule(x, start := x + width, y + 3)
                if width > 140 or filled == "hand":
                    self.answer(self.choice("name|date|title"), x, x + width, y + 3, filled)
            else:
                line.append(word)
            x += width
        self.text(" ".join(line), start, y)
        return y

    def columns(self, count: int) -> list[tuple[float, float]]:
        span = (self.right - self.left) / max(count, 2)
        width = span * self.rng.uniform(0.6, 0.94)
        if count == 1:
            start = pick(self.rng, (self.left, self.left, self.left + span, self.left + span, self.left + span / 2))
            return [(start, start + width * (self.rng.uniform(1, 1.6) if start == self.left else 1))]
        return [(self.left + span * index, self.left + span * index + width) for index in range(count)]

    def words(self, count: int) -> str:
        return " ".join(pick(self.rng, self.wording.prose.split()) for _ in range(count))
