"""Which phrases stand before, after, under and over a slot. Distances are in ems."""

from collections.abc import Sequence

import numpy as np

from inkmill.signatures.crops import cut
from inkmill.signatures.ocr import PhraseReader
from inkmill.signatures.places.page_lines import INK_LEVEL
from inkmill.signatures.places.slots import Shape, Slot, misfit, printed, shared_width
from inkmill.signatures.vocabulary import FILLED_IN, Meaning, label_and_value
from inkmill.vision.arrays import Array, Boxes
from inkmill.vision.boxes import areas, centres, intersections

_WIDEST_TAB = 10.0
_MAX_PRINTED_ON, _MAX_INKED = 0.22, 0.12


class Surroundings:
    """Phrases are known by their number in the layout, and `read[number]` reads one."""

    def __init__(self, reader: PhraseReader, signatures: Boxes) -> None:
        self.read, self.layout, self.signatures = reader, reader.layout, signatures
        self.is_print = printed(reader.layout, signatures)
        self.em, self.phrases = reader.layout.em, reader.layout.phrases
        self.rule_ys = centres(self.layout.rules)[:, 1]

    def width(self, phrase: int) -> float:
        return float(self.phrases[phrase, 2] - self.phrases[phrase, 0]) / self.em

    def left_of(self, slot: Slot) -> int | None:
        reach = (4 if slot.shape in (Shape.MARK, Shape.GAP) else _WIDEST_TAB) * self.em
        ends = self.phrases[:, 2]
        near = self.on_line(slot) & (self.phrases[:, 0] < slot.x0 - 0.4 * self.em) & (ends < slot.x0 + 1.5 * self.em)
        near &= ends > slot.x0 - (2 * reach if slot.shape == Shape.CELL else reach)
        if not near.any():
            return None
        phrase = int(np.where(near, ends, -1).argmax())
        if slot.shape == Shape.CELL or slot.x0 - ends[phrase] < 1.5 * self.em:
            return phrase
        # Further off, it may be the business of the column to the left.
        same_row = np.abs(self.rule_ys - slot.base) < self.em
        crossed = same_row & (shared_width(self.layout.rules, self.phrases[phrase, 0], slot.x0) > 2 * self.em)
        reading = self.read[phrase]
        is_label = reading.meaning in (Meaning.SIGN, *FILLED_IN) and not label_and_value(reading.text)[1]
        return phrase if not crossed.any() and (is_label or reading.text.endswith((":", "："))) else None

    def right_of(self, slot: Slot) -> int | None:
        starts = self.phrases[:, 0]
        near = self.on_line(slot) & (starts > slot.x1 - 0.5 * self.em) & (starts < slot.x1 + 1.6 * self.em)
        phrase = int(np.where(near, starts, np.inf).argmin()) if near.any() else None
        return None if phrase is None or self.leads_rule(phrase) else phrase

    def under(self, slot: Slot) -> int | None:
        """The first phrase of the line under a slot."""
        tops = self.phrases[:, 1]
        reach = (2.6 if slot.shape == Shape.MARK else 1.9) * self.em
        near = self.is_print & (tops > slot.base - 0.25 * self.em) & (tops < slot.base + reach)
        near &= shared_width(self.phrases, slot.x0 - self.em, slot.x1) > 0
        near &= self.phrases[:, 2] - self.phrases[:, 0] > 1.2 * self.em
        if not near.any():
            return None
        line = near & (tops < tops[near].min() + 0.7 * self.em)
        return int(np.where(line, self.phrases[:, 0], np.inf).argmin())

    def over(self, slot: Slot, reach: float, through_rules: bool = False) -> list[int]:
        """The phrases over a slot, nearest first, as far as the rule before."""
        ceiling = slot.base - reach * self.em
        if not through_rules:
            rules = self.layout.rules
            earlier = (shared_width(rules, slot.x0, slot.x1) > 0.6 * (slot.x1 - slot.x0)) & (
                rules[:, 3] < slot.base - self.em
            )
            bare = [y for y in self.rule_ys[earlier] if not self._underlines(y, slot)]
            ceiling = max([ceiling, *bare])
        floor = slot.top if slot.shape in (Shape.CELL, Shape.MARK) else slot.base - 1.1 * self.em
        near = self.is_print & (self.phrases[:, 1] > ceiling) & (centres(self.phrases)[:, 1] < floor)
        near &= self.phrases[:, 2] - self.phrases[:, 0] > 1.2 * self.em
        near &= shared_width(self.phrases, slot.x0, slot.x1) > 0
        return [int(phrase) for phrase in np.flatnonzero(near)[::-1]]

    def inside(self, slot: Slot) -> Sequence[int]:
        """The phrases that may be part of a mark."""
        rows = (self.phrases[:, 3] > slot.top - 0.5 * self.em) & (self.phrases[:, 1] < slot.base + 0.8 * self.em)
        found = np.flatnonzero(rows & (shared_width(self.phrases, slot.x0, slot.x1) > self.em)).tolist()
        return [slot.source, *found] if slot.shape == Shape.LABEL else found

    def on_line(self, slot: Slot) -> Array:
        middles = centres(self.phrases)[:, 1]
        boxed = slot.shape in (Shape.CELL, Shape.MARK, Shape.PDF_FIELD, Shape.TEMPLATE)
        return (
            self.is_print
            & (middles > (slot.top if boxed else slot.base - 1.15 * self.em))
            & (middles < slot.base + 0.2 * self.em)
        )

    def leads_rule(self, phrase: int) -> bool:
        _, _, x1, y1 = self.phrases[phrase]
        gaps = self.layout.rules[:, 0] - x1
        reach = 5 if self.layout.labels[phrase] else 1.3
        return bool(((np.abs(self.rule_ys - y1) < 0.6 * self.em) & (gaps > -self.em) & (gaps < reach * self.em)).any())

    def is_label(self, phrase: int | None) -> bool:
        return ":" in self.read[phrase].text or "：" in self.read[phrase].text

    def captions_another(self, phrase: int | None) -> bool:
        """Whether it stands close under a rule, or before one."""
        if phrase is None:
            return False
        x0, y0, x1, _ = self.phrases[phrase]
        hanging = (y0 - self.rule_ys < 0.9 * self.em) & (y0 - self.rule_ys > -0.3 * self.em)
        widths = self.layout.rules[:, 2] - self.layout.rules[:, 0]
        hanging &= (shared_width(self.layout.rules, x0, x1) > 0) & (widths < 24 * self.em)
        return bool(hanging.any()) or self.leads_rule(phrase)

    def ends_its_row(self, phrase: int, within: float) -> bool:
        """Whether a rule follows so soon that there is no room to sign under it."""
        x0, _, x1, y1 = self.phrases[phrase]
        closing = (self.rule_ys > y1 - 3) & (self.rule_ys < y1 + within * self.em)
        return bool((closing & (shared_width(self.layout.rules, x0, x1) > 0)).any())

    def _underlines(self, y: float, slot: Slot) -> bool:
        resting = self.is_print & (np.abs(self.phrases[:, 3] - y) < 0.4 * self.em)
        return bool(shared_width(self.phrases[resting], slot.x0, slot.x1).sum() > 0.55 * (slot.x1 - slot.x0))

    def fills_next_rule(self, phrase: int | None, slot: Slot) -> bool:
        """Whether it is typed on the rule beneath, as the lines of an address are."""
        return (
            phrase is not None
            and self.phrases[phrase, 1] > slot.base + 0.7 * self.em
            and self.ends_its_row(phrase, 0.8)
        )

    def holds_mark(self, slot: Slot) -> bool:
        return any(misfit(slot, box, self.em) < 0.5 for box in self.signatures)

    def has_room(self, slot: Slot) -> bool:
        """Whether the paper over a slot's line is free of print. A pen's strokes may be there."""
        if slot.base - slot.top < 1.3 * self.em:
            return False
        space = np.array([[slot.x0, slot.base - 1.2 * self.em, slot.x1, slot.base - 0.2 * self.em]])
        printed_on = intersections(self.phrases[self.is_print], space).sum() / areas(space)[0]
        return bool(printed_on < _MAX_PRINTED_ON and (cut(self.read.image, space[0]) < INK_LEVEL).mean() < _MAX_INKED)

    def resting_on(self, slot: Slot) -> list[int]:
        """The print that stands on a slot's line."""
        return np.flatnonzero(self.on_line(slot) & (shared_width(self.phrases, slot.x0, slot.x1) > self.em)).tolist()
