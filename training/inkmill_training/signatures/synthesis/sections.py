"""Parts of pages for the place detector: signature blocks among the things that are mistaken for them."""

from itertools import pairwise

import cv2
import numpy as np
from numpy.random import Generator

from inkmill.signatures.places.phrases import Phrase
from inkmill_training.signatures.dataset import SignatureDataset
from inkmill_training.signatures.place_dataset import PlacePage
from inkmill_training.signatures.synthesis import lettering, pen, wording
from inkmill_training.signatures.synthesis.blocks import Block, BlockStyle, Typist
from inkmill_training.synthesis.augment import noise
from inkmill_training.synthesis.sampling import pick
from inkmill_training.synthesis.text import invented_word

SHAPE = (704, 1088)
"""Half a page on the scale of `PAGE_SIDE`."""


class SectionGenerator:
    """Each section starts under the row `y`, and returns its last row."""

    def __init__(self, dataset: SignatureDataset, rng: Generator) -> None:
        self.dataset, self.rng, self.typist = dataset, rng, Typist(SHAPE, dataset, rng)
        self.left = pick(rng, (rng.uniform(8, 40), *rng.uniform(60, 170, 4)))
        self.right, self.em = SHAPE[1] - self.left, self.typist.em

    def generate(self) -> PlacePage:
        rng, typist = self.rng, self.typist
        places = (*[self._blocks] * 10, *[self._rows] * 3, self._signer_table, self._bare_rules, self._notary)
        others = (self._notices, self._heading, self._audit_trail, self._picture, self._table)
        common = (self._prose, self._form, self._table, self._outline)
        y = self._letterhead() if typist.chance(0.3) else rng.uniform(-10, 90)
        is_last = False
        while y < SHAPE[0] - 130 and not is_last:
            is_place = typist.chance(0.55)
            y = pick(rng, places if is_place else (*others, *common, *common))(y) + rng.uniform(0.5, 3) * self.em
            is_last = typist.chance(0.35 if is_place else 0.15)
        if y < SHAPE[0] - 60 and typist.chance(0.75):
            self._footer(rng.uniform(y + 30, SHAPE[0] - 25))
        self._blemish()
        phrases = [Phrase.of(line) for line in typist.canvas.lines]
        return PlacePage(typist.canvas.image, np.array(typist.boxes).reshape(-1, 4), typist.contents, phrases)

    def _paragraph(self, words: list[str], y: float) -> float:
        """`_` is a blank to fill in."""
        typist, x, start = self.typist, self.left, self.left
        line: list[str] = []
        pitch, filled = self.em * self.rng.uniform(1.15, 1.6), typist.one_of("blank|blank|typed|hand")
        y += pitch
        for word in words:
            width = self.rng.uniform(40, 300) if word == "_" else typist.width(word)
            if word == "_" or x + width > self.right:
                typist.text(" ".join(line), start, y)
                line, (x, y) = [], (self.left, y + pitch) if x + width > self.right else (x, y)
                start = x
            if word == "_":
                typist.rule(x, start := x + width, y + 3)
                if width > 140:
                    typist.answer(typist.one_of("name|date|title"), x, x + width, y + 3, filled)
            else:
                line.append(word)
            x += width
        typist.text(" ".join(line), start, y)
        return y

    def _prose(self, y: float) -> float:
        typist, vocabulary = self.typist, self.typist.wording.prose.split()
        vocabulary += ["_"] * pick(self.rng, (0, 0, 1, len(vocabulary) // 10))
        words = [vocabulary[index] for index in self.rng.integers(len(vocabulary), size=self.rng.integers(8, 70))]
        opening = ["By"] if typist.wording is wording.ENGLISH and typist.chance(0.25) else []
        return self._paragraph(opening + words, y)

    def _lead_in(self, y: float) -> float:
        return self._paragraph(self.typist.caption("lead_in").split(), y) + self.rng.uniform(0.3, 2) * self.em

    def _columns(self, count: int) -> list[tuple[float, float]]:
        span = (self.right - self.left) / max(count, 2)
        width = span * self.rng.uniform(0.6, 0.94)
        if count == 1:
            start = pick(self.rng, (self.left, self.left, self.left + span, self.left + span, self.left + span / 2))
            return [(start, start + width * (self.rng.uniform(1, 1.6) if start == self.left else 1))]
        return [(self.left + span * index, self.left + span * index + width) for index in range(count)]

    def _blocks(self, y: float) -> float:
        typist, style = self.typist, BlockStyle.random(self.typist)
        if typist.chance(0.5) or style.layout == "unruled":
            y = self._lead_in(y)
        ends, mixed = [], typist.chance(0.3)
        for x0, x1 in self._columns(pick(self.rng, (1, 1, 2, 2, 2, 2, 3) if style.layout == "named" else (1, 2, 2))):
            end = y
            for _ in range(pick(self.rng, (1, 1, 2, 3))):
                if end < SHAPE[0] - 100:
                    block = Block(typist, BlockStyle.random(typist) if mixed else style, x0, x1)
                    end = block.draw(end) + self.rng.uniform(0.8, 2.5) * self.em
            ends.append(end)
        return max(ends)

    def _rows(self, y: float) -> float:
        """A signature, a date and perhaps a name side by side, on one rule or several."""
        typist, rng = self.typist, self.rng
        order = typist.one_of("sign date|sign date|date sign|name sign date|sign name date|sign title date").split()
        shares = np.cumsum([0] + [rng.uniform(0.4, 0.7) if kind == "date" else 1 for kind in order])
        edges = self.left + (self.right - self.left) * rng.uniform(0.75, 1) * shares / shares[-1]
        beneath, gap, room = typist.chance(0.6), pick(rng, (0, 0, 20, 40, 70)), rng.uniform(2, 4.5) * self.em
        for _ in range(pick(rng, (1, 2, 2, 3))):
            y += room
            filled = typist.one_of("blank|typed|hand")
            for kind, (x0, x1) in zip(order, pairwise(edges), strict=True):
                label = typist.caption(kind)
                if kind == "sign" and "name" not in order and (typist.chance(0.4) or (beneath and len(label) < 5)):
                    signer = f"{typist.person()}, {typist.caption('office')}"
                    label = pick(rng, (typist.caption("party"), typist.caption("office"), signer if beneath else label))
                    label = label if beneath or label.endswith(":") else f"{label}:"
                if beneath:
                    typist.text(label.rstrip(":"), x0, y + 1.1 * self.em, 0.9)
                else:
                    x0 = typist.text(label, x0, y - 3)
                x1 = max(x1 - gap, x0 + 70)
                typist.rule(x0, x1, y)
                if kind == "sign":
                    typist.place(x0, x1, y, room)
                else:
                    typist.answer(kind, x0, x1, y, filled)
            y += self.em if beneath else 0
        return y

    def _bare_rules(self, y: float) -> float:
        """Several signers for one party, each with only a rule."""
        typist, room = self.typist, self.rng.uniform(2.2, 4.5) * self.em
        y = (self._lead_in(y) if typist.chance(0.5) else y) + self.em
        columns = self._columns(2)[: pick(self.rng, (1, 2, 2))]
        for x0, _ in columns[: pick(self.rng, (1, 2))] if y > 110 or typist.chance(0.6) else ():
            typist.text(pick(self.rng, (typist.caption("heading").upper(), typist.caption("role"))), x0, y)
        for _ in range(self.rng.integers(1, 5)):
            y += room
            for x0, x1 in columns:
                typist.rule(x0, x1, y)
                typist.place(x0, x1, y, room, "empty" if typist.usual_content == "empty" else None)
        return y

    def _notary(self, y: float) -> float:
        typist = self.typist
        if typist.wording is not wording.ENGLISH:
            return self._blocks(y)
        for label in ("STATE OF", "COUNTY OF"):
            typist.rule(start := typist.text(label, self.left, y := y + 1.3 * self.em), start + 170, y + 3)
        y = self._paragraph(wording.NOTARY_CLAUSE.split(), y + self.em) + 3 * self.em
        x0, x1 = self._columns(2)[1]
        typist.text(typist.one_of("(SEAL)|[Notary Seal]|My Commission Expires:"), self.left, y)
        typist.rule(x0, x1, y)
        typist.place(x0, x1, y, 3 * self.em)
        typist.text(typist.one_of("Notary Public|NOTARY PUBLIC, State of|Signature of Notary Public"), x0, y + self.em)
        for label in ("Name of Notary Typed, Printed or Stamped", "Commission Number")[: self.rng.integers(3)]:
            typist.rule(x0, x1, y := y + 3 * self.em)
            typist.answer("name", x0, x1, y, typist.one_of("blank|hand"))
            typist.text(label, x0, y + self.em, 0.9)
        return y + self.em

    def _signer_table(self, y: float) -> float:
        order = self.typist.one_of("name sign date|name title sign|name title sign date|title name sign").split()
        return self._table(y, order)

    def _table(self, y: float, order: list[str] | None = None) -> float:
        typist, rng = self.typist, self.rng
        kinds = order or [typist.one_of("name|title|date|other|prose|prose") for _ in range(rng.integers(1, 6))]
        shares = np.cumsum([0, *rng.uniform(0.7, 1.4, len(kinds))])
        span = (self.right - self.left) * (1 if len(kinds) > 2 else rng.uniform(0.35, 1))
        edges = self.left + span * shares / shares[-1]
        walled, shade = bool(order) or typist.chance(0.7), pick(rng, (0, 0, 0.12, 0.25))
        fullness = [1 if order else pick(rng, (0, 0.4, 0.8, 1, 1)) for _ in kinds]
        body_height, has_header = rng.uniform(2 if order else 1.3, 3.2) * self.em, bool(order) or typist.chance(0.8)
        for row in range(rng.integers(2, 5 if order else 8)):
            height = body_height * (1 if order else pick(rng, (1, 1, 1.7))) if row else 1.5 * self.em
            if row % 2 == 0:
                typist.canvas.add_ink(np.full((round(height), round(span)), 255, np.uint8), self.left, y, shade)
            for kind, full, (x0, x1) in zip(kinds, fullness, pairwise(edges), strict=True):
                if walled:
                    typist.canvas.frame(x0, y, x1, y + height)
                else:
                    typist.canvas.rule(x0, x1 - 12 * (len(kinds) % 2), y + height)
                if row == 0 and has_header:
                    heading = typist.caption(kind).rstrip(":") if order else typist.one_of(wording.COLUMN_HEADINGS)
                    heading = "Signature" if kind == "sign" and len(heading) < 5 else heading
                    typist.text(heading, x0 + 6, y + 1.1 * self.em)
                elif kind == "sign":
                    typist.place(x0 + 2, x1 - 2, y + height - 5, height - 6)
                elif typist.chance(full):
                    self._cell_text(kind, x0, x1, y, height)
            y += height
        return y

    def _cell_text(self, kind: str, x0: float, x1: float, y: float, height: float) -> None:
        for line in range(int(height / self.em / 1.2) if kind == "prose" else 1):
            text = self._words(12) if kind == "prose" else self.typist.value(kind)
            shown = text[: int((x1 - x0) / self.em * 1.7)]
            self.typist.text(shown, x0 + 6, y + 1.1 * self.em * (line + 1), 0.9)

    def _words(self, count: int) -> str:
        return " ".join(pick(self.rng, self.typist.wording.prose.split()) for _ in range(count))

    def _outline(self, y: float) -> float:
        """Short headings and list items, with blanks between them."""
        typist, rng = self.typist, self.rng
        for _ in range(rng.integers(1, 4)):
            text = pick(rng, (self._words(int(rng.integers(1, 5))).title(), typist.company(), typist.person()))
            text = text.upper() if typist.chance(0.3) else text
            x = pick(rng, (self.left, self.left, (SHAPE[1] - typist.width(text)) / 2))
            end = typist.text(text, x, y := y + rng.uniform(1.5, 5) * self.em, pick(rng, (1, 1, 1.2, 1.6)))
            if typist.chance(0.15):
                typist.canvas.frame(x - 60, y - 1.2 * self.em, end + 60, y + 6)
            for _ in range(pick(rng, (0, 0, 1, 2, 4))):
                item = f"{typist.one_of('-|(a)|1.')} {self._words(int(rng.integers(2, 7))).capitalize()}"
                typist.text(item, self.left + 25, y := y + 1.3 * self.em)
        return y

    def _picture(self, y: float) -> float:
        """Stands for a photograph or a drawing."""
        rng, shape = self.rng, (int(self.rng.integers(120, 330)), int(self.rng.integers(250, 800)))
        mask = np.zeros(shape, np.uint8)
        if self.typist.chance(0.55):
            tones = 120 + sum(noise(rng, shape, grain) * rng.uniform(10, 70) for grain in (3, 12, 70))
            mask = np.clip(tones, 0, 255).astype(np.uint8)
        direction = rng.normal(0, 150, 2)
        for start in rng.uniform(0, shape[::-1], (rng.integers(5, 30), 2)):
            end = start + direction * rng.uniform(0.3, 2) * pick(rng, ([1, 1], [1, 1], [1, 1], [1, -1], [0, 1]))
            cv2.line(mask, start.astype(int).tolist(), end.astype(int).tolist(), 255, int(rng.integers(1, 5)))
        return float(self.typist.canvas.add_ink(mask, rng.uniform(0, SHAPE[1] - shape[1]), y)[3])

    def _form(self, y: float) -> float:
        """Lines that ask for anything but a signature."""
        typist, rng = self.typist, self.rng
        columns = self._columns(pick(rng, (1, 2))) if typist.chance(0.7) else [(self.left, self.right)]
        beneath, filled = typist.chance(0.3), typist.one_of("blank|blank|typed|hand")
        pitch = rng.uniform(2.6, 3.6) if beneath else rng.uniform(1.3, 2.8)
        for row in range(rng.integers(1, 6)):
            y += pitch * self.em
            for x0, x1 in columns:
                kind = typist.one_of("other|other|other|date|title" if row else "other|other|name|date")
                if beneath:
                    typist.text(typist.caption(kind).rstrip(":"), x0, y + self.em, 0.85)
                elif row == 0 or typist.chance(0.85):
                    x0 = typist.text(typist.caption(kind), x0, y - 3)
                typist.rule(x0, max(x1, x0 + 60), y)
                typist.answer(kind, x0, max(x1, x0 + 60), y, filled)
        return y + self.em

    def _notices(self, y: float) -> float:
        """Addresses, which have names, offices and blanks, as an unruled block has."""
        typist, end = self.typist, y
        for x0, x1 in self._columns(pick(self.rng, (1, 2))):
            opening = typist.one_of("If to {}:|To the {}:|With a copy to:|{}:|Bill To:|cc:|{} contact|For the {}:")
            typist.text(opening.format(typist.caption("party")), x0, end := y + self.em)
            end += pick(self.rng, (0, 0, 1)) * self.em
            lines = [typist.company(), f"Attn: {typist.person()}", typist.person(), typist.caption("office")]
            lines = [line for line in lines if typist.chance(0.65)] + ["14 Mill Road, Suite 200", "Phone: 555-0142"]
            is_blank, is_ruled = typist.chance(0.3), typist.chance(0.25)
            for line in lines:
                end += 1.25 * self.em
                if is_blank or is_ruled:
                    typist.rule(x0, x1, end + 3)
                if not is_blank:
                    typist.text(line, x0, end)
        return end

    def _heading(self, y: float) -> float:
        typist = self.typist
        text = typist.one_of(wording.NOT_PLACES) if typist.chance(0.7) else typist.company()
        x = pick(self.rng, (self.left, (SHAPE[1] - typist.width(text)) / 2))
        end = typist.text(text, x, y := y + 2 * self.em)
        if typist.chance(0.4):
            typist.canvas.rule(*pick(self.rng, ((x, end), (self.left, self.right))), y + 4, typist.thickness)
        if typist.chance(0.2):
            # The rule over a footnote, or on a cover page.
            typist.canvas.rule(x, x + self.rng.uniform(120, 300), y := y + 3 * self.em)
            return self._prose(y)
        return self._prose(y) if typist.chance(0.6) else y

    def _audit_trail(self, y: float) -> float:
        typist = self.typist
        for _ in range(self.rng.integers(3, 9)):
            y += self.rng.uniform(1.3, 3) * self.em
            for x0, _ in self._columns(pick(self.rng, (2, 3)))[: pick(self.rng, (1, 1, 3))]:
                typist.text(typist.one_of(wording.AUDIT_EVENTS).format(typist.person()), x0 + 30, y, 0.85)
            if typist.chance(0.4):
                typist.canvas.add_ink(pen.fitted(pen.monogram(self.rng), 24, 24), self.left, y - 20)
            elif typist.chance(0.4):
                typist.canvas.rule(self.left, self.right, y + 6)
        return y

    def _letterhead(self) -> float:
        typist, rng = self.typist, self.rng
        x, y = pick(rng, (10, self.left, 450, 780)), rng.uniform(10, 60)
        script = pen.trimmed(lettering.render_text(typist.person(), pick(rng, lettering.SCRIPT), 50))
        emblem = pick(rng, (pick(rng, self.dataset.logos or [script]), pen.seal(rng), script, pen.monogram(rng)))
        if typist.chance(0.3):
            word = lettering.render_text(invented_word(rng).title(), pick(rng, lettering.PRINT + lettering.SCRIPT), 70)
            emblem = np.hstack([pen.fitted(emblem, len(word), len(word)), word])
        scale = min(rng.uniform(40, 110) / len(emblem), 260 / emblem.shape[1])
        box = typist.canvas.add_ink(pen.fitted(emblem, emblem.shape[1] * scale, len(emblem) * scale), x, y)
        if typist.chance(0.6):
            typist.text(typist.company(), *pick(rng, ((box[2] + 15, box[3] - 15), (x, box[3] + self.em))))
        y = box[3] + 1.6 * self.em
        if typist.chance(0.6):
            typist.canvas.rule(self.left, self.right, y, typist.thickness)
        if typist.chance(0.4):
            typist.text(f"{typist.person()}, {typist.caption('office')}", self.left, y := y + 1.1 * self.em, 0.8)
        return float(y + self.em)

    def _footer(self, y: float) -> None:
        typist, rng = self.typist, self.rng
        if typist.chance(0.4):
            typist.canvas.rule(self.left, pick(rng, (self.right, self.right, self.left + 300)), y - self.em)
        scale, office = rng.uniform(0.65, 1), f"{invented_word(rng).title()} County {typist.caption('office')}'s Office"
        for x in (self.left, 760, 450)[pick(rng, (slice(1), slice(1), slice(1, 2), slice(3)))]:
            for line in range(pick(rng, (1, 1, 2, 3))):
                text = pick(rng, (typist.company(), office, "Signature Page to Agreement", "14 Mill Road"))
                typist.text(text, x, y + 1.2 * line * scale * self.em, scale)
        if typist.chance(0.3):
            start = typist.text(typist.one_of("Initials:|Initial|Buyer Initials"), self.right - 250, y, 0.8)
            typist.rule(start, start + 80, y + 2)
            if typist.chance(0.5):
                typist.filler.write(pen.monogram(self.rng), start, start + 60, y, 35, 0.1)
        else:
            typist.text(typist.one_of("Page 3 of 8|- 4 -|Page 12"), pick(self.rng, (500, self.right - 100)), y, 0.8)

    def _blemish(self) -> None:
        """A stamp, a note or a watermark anywhere, or highlighting over a place."""
        typist, rng = self.typist, self.rng
        x, y = rng.uniform(0, SHAPE[::-1])
        if typist.chance(0.25):
            draw = pick(
                rng, (pen.office_stamp, pen.seal, pen.smudge, pen.stray_stroke, pen.written_date, pen.written_note)
            )
            typist.canvas.add_ink(draw(rng), x, y, rng.uniform(0.3, 0.9))
        if self.dataset.logos and typist.chance(0.15):
            logo = pen.fitted(pick(rng, self.dataset.logos), *rng.uniform(50, 150, 2))
            typist.canvas.add_ink(logo, pick(rng, (x, SHAPE[1] - 100)), SHAPE[0] - rng.uniform(70, 150))
        if typist.chance(0.05):
            mark = lettering.render_text(typist.one_of("DRAFT|SAMPLE|COPY"), lettering.PRINT[3], 170)
            typist.canvas.add_ink(pen.rotate_and_shear(mark, 40), 250, y - 300, rng.uniform(0.1, 0.3))
        if typist.boxes and typist.chance(0.08):
            x0, _, x1, y1 = pick(rng, typist.boxes)
            band = np.full((round(1.3 * self.em), round(x1 - x0) + 40), 255, np.uint8)
            typist.canvas.add_ink(band, x0 - 40, y1 - len(band), rng.uniform(0.08, 0.2))
