"""Signature blocks put together at random from headings, captions, rules and cells, to train the place detector."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from inkmill.vision.arrays import Array
from inkmill_training.signatures.dataset import SignatureDataset
from inkmill_training.signatures.synthesis import lettering, wording
from inkmill_training.signatures.synthesis.canvas import PageCanvas
from inkmill_training.signatures.synthesis.fillings import Filler, random_content
from inkmill_training.synthesis.sampling import pick
from inkmill_training.synthesis.text import HAN, HANGUL, invented_name, invented_word, random_string

_ORDERS = (
    *["sign name title date"] * 4, *["sign name title"] * 4, "sign name", "sign date", "sign", "sign name date",
    "name title sign date", "name sign date", "date sign title", "date sign name title other", "name title date sign",
    "other name title sign", "sign name title other other", "sign date name title", "sign name other other",
)  # fmt: skip
_PLACE_HEIGHT = 50


class Typist:
    """Sets text, rules and places on one canvas, in one language and typeface."""

    def __init__(self, shape: tuple[int, int], dataset: SignatureDataset, rng: Generator) -> None:
        self.rng, self.canvas = rng, PageCanvas(np.full(shape, 255, np.uint8))
        self.wording = pick(rng, wording.LANGUAGES)
        self.is_wide = self.wording in (wording.CHINESE, wording.KOREAN)
        fonts = lettering.PRINT[:7] if self.wording is wording.RUSSIAN else lettering.PRINT
        self.font = pick(rng, lettering.CJK_PRINT if self.is_wide else (*fonts, *fonts[:2] * 3))
        self.em = rng.triangular(11, 19, 24) * (0.85 if "Mono" in self.font else 1)
        self.thickness, self.dash = pick(rng, (1, 1, 1, 2, 2, 3)), pick(rng, (0,) * 10 + (2, 3, 6, 9))
        self.filler = Filler(self.canvas, dataset, rng, self.font, self.em)
        self.usual_content = random_content(rng)
        if self.wording is wording.ENGLISH and self.chance(0.06):
            # A conformed copy in plain text, as companies file them.
            self.font, self.em, self.dash = "LiberationMono-Regular", rng.uniform(10, 15), 5
            self.filler.font, self.filler.em, self.usual_content = (
                self.font,
                self.em,
                pick(rng, ("typed", "typed", "empty")),
            )
        self.boxes: list[Array] = []
        self.contents: list[str] = []

    def chance(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def one_of(self, choices: str) -> str:
        return pick(self.rng, choices.split("|"))

    def caption(self, kind: str) -> str:
        return self.one_of(getattr(self.wording, kind) or self.wording.heading).format(self.one_of(self.wording.party))

    def person(self) -> str:
        if self.is_wide:
            return random_string(self.rng, HAN if self.wording is wording.CHINESE else HANGUL, 3)
        return invented_name(self.rng)

    def company(self) -> str:
        name = f"{self.person() if self.chance(0.5) else invented_word(self.rng).title()} {self.caption('company')}"
        return name.upper() if self.chance(0.6) else name

    def value(self, kind: str) -> str:
        if kind == "date":
            return self.one_of("May 4, 2021|5/4/2021|04.05.2021|12 October 2019|2021-05-04")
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
        content = content or (self.usual_content if self.chance(0.5) else random_content(self.rng))
        top, bottom = base - np.clip(room, 1.3 * self.em, _PLACE_HEIGHT), base + 4
        ink = self.filler.fill(content, x0, x1, base)
        if content == "typed":
            top = base - 1.35 * self.em
        elif ink is not None and content != "seal":
            flourish = 0.12 * (ink[3] - ink[1])
            top, bottom = min(max(top, ink[1] - 10), ink[1] + flourish), max(bottom, ink[3] - 2 * flourish)
            x0, x1 = min(x0, ink[0]), max(x1, ink[2])
        self.boxes.append(np.array([x0, top, x1, bottom]))
        self.contents.append(content)

    def answer(self, kind: str, x0: float, x1: float, base: float, filled: str) -> None:
        """`filled` is `blank`, `typed` or `hand`."""
        if filled != "blank" and self.chance(0.85):
            self.filler.answer(self.value(kind), x0, x1, base, filled == "hand", kind == "date")


@dataclass
class BlockStyle:
    """The choices that the blocks of one page share."""

    layout: str
    order: list[str]
    labels: dict[str, str]
    pitch: float
    room: float
    ruled: bool
    others_ruled: bool
    aligned: bool
    centred: bool
    label_gap: float

    @staticmethod
    def random(typist: Typist) -> "BlockStyle":
        rng = typist.rng
        layouts = (*["before"] * 8, *["under"] * 3, *["named"] * 5, *["unruled", "cells"] * 3, "after")
        return BlockStyle(
            layout=pick(rng, layouts),
            order=pick(rng, _ORDERS).split(),
            labels={kind: typist.caption(kind) for kind in ("sign", "name", "title", "date")},
            pitch=typist.em * pick(rng, (1.2, 1.25, rng.uniform(1.3, 2.2), rng.uniform(1.8, 3.2))),
            room=typist.em * rng.uniform(1.3, 4.5),
            ruled=typist.chance(0.88),
            others_ruled=typist.chance(0.65),
            aligned=typist.chance(0.35),
            centred=typist.chance(0.25),
            label_gap=pick(rng, (8, 16, rng.uniform(16, 120))),
        )


class Block:
    """One signer's block, between x0 and x1. Each layout starts under the row `y`, and returns its last row."""

    def __init__(self, typist: Typist, style: BlockStyle, x0: float, x1: float) -> None:
        self.typist, self.style, self.x0, self.x1, self.em = typist, style, x0, x1, typist.em
        self.filled = typist.one_of("blank|blank|typed|typed|hand|hand")

    def draw(self, y: float) -> float:
        typist = self.typist
        heading, company, role = typist.caption("heading"), typist.company(), typist.caption("role")
        choices = [[company], [company], [heading], [heading.upper(), company], [role], [heading]]
        if self.style.layout != "unruled":
            choices.append([])
        if typist.wording is wording.ENGLISH:
            choices += [
                [role],
                [company, "a Delaware corporation"],
                [company, f"By: {typist.company()}", "Its: Manager"],
            ]
        y = self._lines(pick(typist.rng, choices), self.x0, y)
        return float(getattr(self, f"_{self.style.layout}")(y))

    def _lines(self, lines: list[str], x: float, y: float, scale: float = 1) -> float:
        for line in lines:
            y += 1.2 * self.em
            slack = self.x1 - x - self.typist.width(line) * scale
            is_centred = self.style.centred and self.style.layout in ("under", "named", "unruled")
            self.typist.text(line, x + max(slack / 2, 0) if is_centred else x, y, scale)
        return y

    def _label(self, kind: str) -> str:
        return self.style.labels.get(kind) or self.typist.caption(kind)

    def _before(self, y: float) -> float:
        """Each line opens with its label."""
        typist, style = self.typist, self.style
        labels = [self._label(kind) for kind in style.order]
        tab = self.x0 + max(map(typist.width, labels)) + style.label_gap
        for index, (kind, label) in enumerate(zip(style.order, labels, strict=True)):
            y += (step := style.pitch if index else style.room)
            # A witness's rule often has no label.
            is_bare = index == 0 and kind == "sign" and style.ruled and style.centred and len(labels) > 1
            start = self.x0 if is_bare else typist.text(label, self.x0, y)
            start = tab if style.aligned and not is_bare else start
            end = max(self.x1, start + 110)
            if style.ruled and (kind == "sign" or style.others_ruled):
                typist.rule(start, end if kind != "date" or style.aligned else (start + 2 * end) / 3, y + 3)
            if kind == "sign":
                typist.place(start, end if style.ruled else min(end, start + 260), y + 3, step)
            else:
                typist.answer(kind, start, end, y + 3, self.filled)
        return y

    def _under(self, y: float) -> float:
        """Each rule has its caption beneath."""
        typist, style = self.typist, self.style
        scale, order = typist.rng.uniform(0.7, 1), style.order[:4]
        drop = pick(typist.rng, (-0.15, -0.15, 0.1, 0.6)) * self.em
        for index, kind in enumerate(order):
            y += (step := max(style.pitch, 1.3 * self.em) if index else style.room)
            typist.rule(self.x0, self.x1, y)
            label = self._label(kind).rstrip(":")
            if kind == "sign":
                typist.place(self.x0, self.x1, y, step)
                if len(label) < 5 or (index == 0 and typist.chance(0.25)):
                    label = typist.caption(typist.one_of("party|office|office"))
                # Over a rule for the name, that for the signature often has no caption.
                if index == 0 and order[1:2] == ["name"] and typist.chance(0.3):
                    y += 0.6 * self.em
                    continue
            else:
                typist.answer(kind, self.x0, self.x1, y, self.filled)
            y = self._lines([label], self.x0, y + drop, scale)
        return y

    def _signer(self) -> list[str]:
        typist, labels = self.typist, self.style.labels
        name, title = typist.person(), typist.caption("office")
        name = name.upper() if typist.chance(0.2) else name
        labelled = [f"{labels['name']} {name}", f"{labels['title']} {title}"]
        choices = [[name, title], [name, title], [f"{name}, {title}"], [title], [name], [name, title, typist.company()]]
        return pick(typist.rng, choices + ([labelled] * 2 if labels["name"].endswith(":") else []))

    def _dated(self, x0: float, x1: float, y: float) -> None:
        start = self.typist.text(self._label("date"), x0, y)
        self.typist.rule(start, max(x1, start + 70), y + 3)
        self.typist.answer("date", start, max(x1, start + 70), y + 3, self.filled)

    def _named(self, y: float) -> float:
        """A rule with the signer's name and office in print beneath."""
        typist, style, start, room = self.typist, self.style, self.x0, self.style.room
        if style.order[0] == "date":
            self._dated(self.x0, self.x1 - 40, y := y + 2 * self.em)
            room = min(room, 2.5 * self.em)
        y += room
        if style.others_ruled and len(style.labels["sign"]) < 11:
            start = typist.text(style.labels["sign"], self.x0, y)
        typist.rule(start, self.x1, y + 3)
        typist.place(start, self.x1, y + 3, room)
        y = self._lines(self._signer(), start if style.aligned else self.x0, y + typist.rng.uniform(0, 0.5) * self.em)
        if style.order[-1] == "date":
            self._dated(self.x0, self.x1 - 60, y := y + style.pitch)
        return y

    def _unruled(self, y: float) -> float:
        """Only a blank, over or under the signer's name."""
        typist, room = self.typist, max(self.style.room, 2.8 * self.em) + self.em
        name_first = typist.wording is wording.FRENCH or self.style.aligned
        if name_first:
            y = self._lines(self._signer(), self.x0, y)
        start = (self.x0 + self.x1) / 2 - 110 if self.style.centred else self.x0
        typist.place(start, start + 220, y + room - 0.3 * self.em, room)
        return y + room if name_first else self._lines(self._signer(), self.x0, y + room)

    def _cells(self, y: float) -> float:
        typist, style = self.typist, self.style
        labels = [self._label(kind) for kind in style.order]
        wall = self.x0 + max(map(typist.width, labels)) + 8 + style.label_gap
        end, y = max(self.x1, wall + 150), y + 0.5 * self.em
        if typist.chance(0.3):
            typist.canvas.frame(self.x0, y, end, y + 1.7 * self.em)
            typist.text(typist.caption("party"), self.x0 + 6, y + 1.15 * self.em)
            y += 1.7 * self.em
        for kind, label in zip(style.order, labels, strict=True):
            height = max(style.room if kind == "sign" and style.aligned else style.pitch, 1.6 * self.em)
            typist.canvas.frame(self.x0, y, end, y + height)
            start = typist.text(label, self.x0 + 6, y + 1.15 * self.em)
            if style.others_ruled:
                typist.canvas.frame(start := wall, y, end, y + height)
            y += height
            if kind == "sign":
                typist.place(start + 2, end - 2, y - 5, height - 6)
                typist.boxes[-1][1] = min(typist.boxes[-1][1], y - height + 2)
            else:
                typist.answer(kind, start, end, y - 3, self.filled)
        return y

    def _after(self, y: float) -> float:
        """The rule is followed by a name, a second rule for the name, or the sign for a seal."""
        typist, start = self.typist, self.x0
        y += self.style.room
        if typist.chance(0.4):
            start = typist.text(typist.caption(typist.one_of("office|party")), start, y)
        end = start + max(0.55 * (self.x1 - start), 120)
        typist.rule(start, end, y + 3)
        typist.place(start, end, y + 3, self.style.room)
        seal = {wording.CHINESE: "印|（盖章）|（签字）", wording.KOREAN: "(인)|(서명)"}.get(typist.wording)
        name = typist.person()
        after = typist.one_of(
            seal or f"/{name}/|{name}|({name})|(SEAL)|({typist.caption('party')})|({self.style.labels['sign']})|/|/"
        )
        after_end = typist.text(after, end + 4, y)
        if after == "/":
            typist.rule(after_end, after_end + 130, y + 3)
            typist.text("/", after_end + 132, y)
        if self.style.others_ruled and len(self.style.labels["sign"]) > 4:
            typist.text(self.style.labels["sign"], start + 20, y := y + self.em, 0.75)
        if typist.wording is wording.RUSSIAN and typist.chance(0.5):
            typist.text("М.П.", self.x0, y := y + 1.6 * self.em)
        return y
