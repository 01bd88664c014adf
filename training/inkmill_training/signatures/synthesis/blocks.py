"""Signature blocks put together at random from headings, captions, rules and cells, to train the place detector."""

from dataclasses import dataclass

from inkmill_training.signatures.synthesis import wording
from inkmill_training.signatures.synthesis.typesetter import Typesetter
from inkmill_training.synthesis.sampling import pick

_ORDERS = (
    *["sign name title date"] * 4, *["sign name title"] * 4, "sign name", "sign date", "sign", "sign name date",
    "name title sign date", "name sign date", "date sign title", "date sign name title other", "name title date sign",
    "other name title sign", "sign name title other other", "sign date name title", "sign name other other",
    "name title sign date", "title date sign", "other name title date sign", "other other sign name title", "name sign",
)  # fmt: skip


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
    def random(page: Typesetter) -> "BlockStyle":
        rng = page.rng
        layouts = (*["before"] * 8, *["under"] * 3, *["named"] * 5, *["unruled", "cells"] * 3, *["after"] * 2)
        return BlockStyle(
            layout="unruled" if page.wording is wording.FRENCH and rng.random() < 0.5 else pick(rng, layouts),
            order=pick(rng, _ORDERS).split(),
            labels={kind: page.caption(kind) for kind in ("sign", "name", "title", "date")},
            pitch=page.em * pick(rng, (1.2, 1.25, rng.uniform(1.3, 2.2), rng.uniform(1.8, 3.2))),
            room=page.em * rng.uniform(1.3, 4.5),
            ruled=rng.random() < 0.88,
            others_ruled=rng.random() < 0.65,
            aligned=rng.random() < 0.35,
            centred=rng.random() < 0.25,
            label_gap=pick(rng, (8, 16, rng.uniform(16, 120))),
        )


class Block:
    """One signer's block, between x0 and x1. Each layout starts under the row `y`, and returns its last row."""

    def __init__(self, page: Typesetter, style: BlockStyle, x0: float, x1: float) -> None:
        self.page, self.style, self.x0, self.x1, self.em = page, style, x0, x1, page.em
        self.rng = page.rng
        self.filled = page.choice("blank|blank|typed|typed|hand|hand")

    def draw(self, y: float) -> float:
        page = self.page
        heading, company, role = page.caption("heading"), page.company(), page.caption("role")
        choices = [[company], [company], [heading], [heading.upper(), company], [role], [heading]]
        if self.style.layout != "unruled":
            # A block may go on from the page before.
            choices += [[], []]
        elif page.wording is not wording.ENGLISH:
            choices += [[heading]] * 6
        if page.wording is wording.ENGLISH:
            choices += [
                [role],
                [company, "a Delaware corporation"],
                [company, f"By: {page.company()}", "Its: Manager"],
            ]
        y = self._lines(pick(self.rng, choices), self.x0, y)
        return float(getattr(self, f"_{self.style.layout}")(y))

    def _lines(self, lines: list[str], x: float, y: float, scale: float = 1) -> float:
        for line in lines:
            y += 1.2 * self.em
            slack = self.x1 - x - self.page.width(line) * scale
            is_centred = self.style.centred and self.style.layout in ("under", "named", "unruled")
            self.page.text(line, x + max(slack / 2, 0) if is_centred else x, y, scale)
        return y

    def _label(self, kind: str) -> str:
        return self.style.labels.get(kind) or self.page.caption(kind)

    def _before(self, y: float) -> float:
        """Each line opens with its label."""
        page, style = self.page, self.style
        labels = [self._label(kind) for kind in style.order]
        tab = self.x0 + max(map(page.width, labels)) + style.label_gap
        for index, (kind, label) in enumerate(zip(style.order, labels, strict=True)):
            y += (step := style.pitch if index else style.room)
            # A witness's rule often has no label.
            is_bare = index == 0 and kind == "sign" and style.ruled and style.centred and len(labels) > 1
            start = self.x0 if is_bare else page.text(label, self.x0, y)
            start = tab if style.aligned and not is_bare else start
            end = max(self.x1, start + 110)
            if style.ruled and (kind == "sign" or style.others_ruled):
                page.rule(start, end if kind != "date" or style.aligned else (start + 2 * end) / 3, y + 3)
            if kind == "sign":
                typed = "typed" if not style.ruled and self.filled == "typed" else None
                page.place(start, end if style.ruled else min(end, start + 260), y + 3, step, typed)
            else:
                page.answer(kind, start, end, y + 3, self.filled)
        return y

    def _under(self, y: float) -> float:
        """Each rule has its caption beneath."""
        page, style = self.page, self.style
        scale, order = self.rng.uniform(0.7, 1), style.order[:4]
        if order[:2] == ["sign", "name"] and not style.others_ruled:
            # Two witnesses under one heading.
            order = order[:2] * 2
        drop = pick(self.rng, (-0.15, -0.15, 0.1, 0.6, 1.1)) * self.em
        for index, kind in enumerate(order):
            y += (step := max(style.pitch, 1.3 * self.em) if index else style.room)
            page.rule(self.x0, self.x1, y)
            label = self._label(kind).rstrip(":")
            if kind == "sign":
                page.place(self.x0, self.x1, y, step)
                if len(label) < 5 or (index == 0 and self.rng.random() < 0.25):
                    label = page.caption(page.choice("party|office|office"))
                # Over a rule for the name, that for the signature often has no caption.
                if order[index + 1 : index + 2] == ["name"] and order[0] == "sign" and style.aligned:
                    y += drop + 0.2 * self.em
                    continue
            else:
                page.answer(kind, self.x0, self.x1, y, self.filled)
            y = self._lines([label], self.x0, y + drop, scale)
        return y

    def _signer(self) -> list[str]:
        page, labels = self.page, self.style.labels
        name, title = page.person(), page.caption("office")
        name = name.upper() if self.rng.random() < 0.2 else name
        labelled = [f"{labels['name']} {name}", f"{labels['title']} {title}"]
        choices = [
            [name, title],
            [name, title],
            [f"{name}, {title}"],
            [title],
            [name],
            [name, title, page.company()],
        ]
        return pick(self.rng, choices + ([labelled] * 2 if labels["name"].endswith(":") else []))

    def _dated(self, x0: float, x1: float, y: float) -> None:
        start = self.page.text(self._label("date"), x0, y)
        self.page.rule(start, max(x1, start + 70), y + 3)
        self.page.answer("date", start, max(x1, start + 70), y + 3, self.filled)

    def _named(self, y: float) -> float:
        """A rule with the signer's name and office in print beneath."""
        page, style, start, room = self.page, self.style, self.x0, self.style.room
        if style.order[0] == "date":
            self._dated(self.x0, self.x1 - 40, y := y + 2 * self.em)
            room = min(room, 2.5 * self.em)
        y += room
        if style.others_ruled and len(style.labels["sign"]) < 11:
            start = page.text(style.labels["sign"], self.x0, y)
        page.rule(start, self.x1, y + 3)
        page.place(start, self.x1, y + 3, room)
        y = self._lines(self._signer(), start if style.aligned else self.x0, y + self.rng.uniform(0, 0.5) * self.em)
        if style.order[-1] == "date":
            self._dated(self.x0, self.x1 - 60, y := y + style.pitch)
        elif self.rng.random() < 0.15:
            page.text(page.caption("seal"), self.x0, y := y + self.rng.uniform(1.3, 3) * self.em)
        return y

    def _unruled(self, y: float) -> float:
        """Only a blank, over or under the signer's name."""
        page, room = self.page, max(self.style.room, 2.8 * self.em) + self.em
        name_first = page.wording is wording.FRENCH or self.style.aligned
        if name_first:
            lines = pick(self.rng, [self._signer()] * 3 + [[page.person()], [self.style.labels["sign"]]])
            lines = ["Witness:"] if page.wording is wording.ENGLISH and self.rng.random() < 0.25 else lines
            y = self._lines(lines, self.x0, y + self.rng.uniform(0, 0.8) * self.em)
        start = (self.x0 + self.x1) / 2 - 110 if self.style.centred else self.x0
        page.place(start, start + 220, y + room - 0.3 * self.em, room)
        return y + room if name_first else self._lines(self._signer(), self.x0, y + room)

    def _cells(self, y: float) -> float:
        page, style = self.page, self.style
        labels = [self._label(kind) for kind in style.order]
        wall = self.x0 + max(map(page.width, labels)) + 8 + style.label_gap
        end, y = max(self.x1, wall + 150), y + 0.5 * self.em
        if self.rng.random() < 0.3:
            page.canvas.frame(self.x0, y, end, y + 1.7 * self.em)
            page.text(page.caption("party"), self.x0 + 6, y + 1.15 * self.em)
            y += 1.7 * self.em
        for kind, label in zip(style.order, labels, strict=True):
            height = max(style.room if kind == "sign" and style.aligned else style.pitch, 1.6 * self.em)
            page.canvas.frame(self.x0, y, end, y + height)
            start = page.text(label, self.x0 + 6, y + 1.15 * self.em)
            if style.others_ruled:
                page.canvas.frame(start := wall, y, end, y + height)
            y += height
            if kind == "sign":
                page.place(start + 2, end - 2, y - 5, height - 6)
                page.boxes[-1][1] = min(page.boxes[-1][1], y - height + 2)
            else:
                page.answer(kind, start, end, y - 3, self.filled)
        return y

    def _after(self, y: float) -> float:
        """The rule is followed by a name, a second rule for the name, or the sign for a seal."""
        page, start = self.page, self.x0
        y += self.style.room
        if self.rng.random() < 0.5:
            start = page.text(page.caption(page.choice("office|office|party")), start, y)
        end = start + max(0.55 * (self.x1 - start), 120)
        page.rule(start, end, y + 3)
        page.place(start, end, y + 3, self.style.room)
        seal = page.wording.seal if page.is_wide else None
        name = page.person()
        after = page.choice(
            seal or f"/{name}/|{name}|({name})|(SEAL)|({page.caption('party')})|({self.style.labels['sign']})|/|/"
        )
        after_end = page.text(after, end + 4, y)
        if after == "/":
            if self.style.ruled and self.style.others_ruled:
                page.rule(after_end, after_end + 130, y + 3)
            page.text("/", after_end + 132, y)
        if self.style.others_ruled and len(self.style.labels["sign"]) > 4:
            page.text(self.style.labels["sign"], start + 20, y := y + self.em, 0.75)
        if page.wording is wording.RUSSIAN and self.rng.random() < 0.5:
            page.text(page.caption("seal"), self.x0, y := y + 1.6 * self.em)
        return y
