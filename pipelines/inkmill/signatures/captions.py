"""Which slots are places to sign, and whose they are, by the words about them."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from inkmill.arrays import Array
from inkmill.boxes import centres
from inkmill.signatures.reading import Reader, Reading
from inkmill.signatures.slots import Shape, Slot, shared_width
from inkmill.signatures.vocabulary import Meaning, is_bare_caption, is_closing, mark_in, party_in, role_of

_ASKING = (Meaning.SIGN, Meaning.SEAL, Meaning.ATTEST)
_FILLED_IN = (Meaning.NAME, Meaning.DATE, Meaning.OTHER)
_SIGNER = (Meaning.PARTY, Meaning.PERSON)
# Distances are in ems.
_WIDEST_TAB = 10.0
_BLOCK_HEIGHT = 11.0


class Call(Enum):
    PLACE = auto()
    OPEN = auto()
    """The words settle nothing. A signature on it, or on its twin, makes it a place."""
    NO = auto()


class Caption(NamedTuple):
    call: Call
    phrase: int | None = None


class Captions:
    def __init__(self, reader: Reader, is_print: Array) -> None:
        self.read, self.layout, self.is_print = reader, reader.layout, is_print
        self.em, self.phrases = reader.layout.em, reader.layout.phrases
        self.levels = centres(self.layout.rules)[:, 1]

    def of(self, slot: Slot) -> Caption:
        if slot.shape == Shape.LABEL:
            return Caption(Call.PLACE if is_bare_caption(self.read[slot.source].text) else Call.NO, slot.source)
        if slot.shape == Shape.CELL:
            return self._of_cell(slot)
        left = self.left_of(slot)
        before = self.read[left].meaning
        if before in (Meaning.SIGN, Meaning.SEAL):
            return Caption(Call.PLACE, left)
        under, right = self.under(slot), self._right_of(slot)
        own_caption = under is not None and not self.leads_rule(under)
        after = self.read[right].meaning
        if after in (Meaning.SIGN, Meaning.SEAL) or (after == Meaning.ATTEST and self.read[right].text[:1] in "(["):
            return Caption(Call.PLACE, right)
        if before in _FILLED_IN or Meaning.PROSE in (before, after):
            # `Name: ______` over `(Signature)`; but under a date line, `Signature:` opens the next line.
            asks = own_caption and self.read[under].meaning == Meaning.SIGN and not self.is_label(under)
            return Caption(Call.PLACE, under) if asks else Caption(Call.NO, left)
        if own_caption and self.read[under].meaning in _FILLED_IN and not self.is_label(under):
            if before != Meaning.ATTEST or self.read[under].meaning != Meaning.DATE:
                return Caption(Call.NO if left is None or before == Meaning.PARTY else self._call(before), under)
        if before == Meaning.ATTEST or (after == Meaning.PERSON and self.read[right].text[:1] in "/("):
            return Caption(Call.PLACE, left if before == Meaning.ATTEST else right)
        return self._of_uncaptioned(slot, left, under, own_caption)

    @staticmethod
    def _call(meaning: Meaning) -> Call:
        return Call.PLACE if meaning in _ASKING else Call.OPEN

    def _of_uncaptioned(self, slot: Slot, left: int | None, under: int | None, own_caption: bool) -> Caption:
        """A slot with nothing decisive on its own line."""
        before, below = self.read[left], self.read[under].meaning
        if own_caption and below in _ASKING and not (self.is_label(under) and left is not None):
            return Caption(Call.PLACE, under)
        if before.meaning == Meaning.PARTY:
            return Caption(Call.PLACE if self._is_dated(slot) or below in (Meaning.NAME, *_SIGNER) else Call.OPEN, left)
        if before.legible and len(before.text) > 3 and before.meaning != Meaning.PERSON:
            return Caption(Call.NO, left)
        if not self._has_room(slot):
            return Caption(Call.NO)
        if (below == Meaning.NAME and not self._is_captioned_in_turn(slot, under)) or (
            own_caption and below in _SIGNER and not self._in_letterhead(slot)
        ):
            return Caption(Call.PLACE, under)
        if left is not None and before.meaning == Meaning.PERSON and self._is_dated(slot):
            return Caption(Call.PLACE, left)
        heading = next(iter(self.over(slot, 5.5)), None)
        if left is None and self.read[heading].meaning in _ASKING and not self._captions_another(heading):
            return Caption(Call.PLACE, heading)
        return Caption(Call.OPEN, left)

    def _of_cell(self, slot: Slot) -> Caption:
        left = self.left_of(slot)
        if left is not None and self.phrases[left, 2] - self.phrases[left, 0] > 20 * self.em:
            return Caption(Call.NO)
        if self.read[left].meaning == Meaning.SIGN and self._holds_no_label(slot):
            return Caption(Call.PLACE, left)
        if self.read[left].meaning in _FILLED_IN and not self.read[left].text.partition(":")[2]:
            return Caption(Call.NO, left)
        under = self.under(slot)
        if (
            under is not None
            and self._ends_its_row(under, 0.6)
            and self.read[under].meaning == Meaning.SIGN
            and not self.is_label(under)
        ):
            return Caption(Call.PLACE, under)
        column = self.over(slot, 40, through_rules=True)
        if (header := self._column_header(column)) is not None:
            # The spare rows of a list of signers are not missing anyone.
            row = self._on_line(slot) & (shared_width(self.phrases, slot.x0, slot.x1) == 0)
            named = row & (self.phrases[:, 2] - self.phrases[:, 0] > 2.5 * self.em)
            first = slot.top - self.phrases[header, 3] < 1.5 * self.em
            return Caption(Call.PLACE if named.any() or first else Call.OPEN, header)
        return Caption(Call.OPEN, left)

    def _holds_no_label(self, cell: Slot) -> bool:
        """The cell after `Signature` may be another heading, such as `Date`."""
        held = self._on_line(cell) & (shared_width(self.phrases, cell.x0, cell.x1) > 0)
        return held.sum() != 1 or self.read[int(held.argmax())].meaning not in (*_FILLED_IN, Meaning.SIGN)

    def _column_header(self, column: list[int]) -> int | None:
        """`Signature` over a column, with other headings beside it. Earlier rows may hold marks, but no labels."""
        for phrase in [each for each in column if self._ends_its_row(each, 1.5)][:4]:
            meaning = self.read[phrase].meaning
            if meaning == Meaning.SIGN and not mark_in(self.read[phrase].text):
                level = np.abs(self.phrases[:, 1] - self.phrases[phrase, 1]) < 0.6 * self.em
                beside = (self.read[other].meaning for other in np.flatnonzero(level & self.is_print))
                return phrase if any(each in (*_FILLED_IN, Meaning.PARTY) for each in beside) else None
            if meaning == Meaning.PROSE or (
                meaning in _FILLED_IN and self._ends_its_row(phrase, 0.6) and not mark_in(self.read[phrase].text)
            ):
                return None
        return None

    def signer(self, slot: Slot, caption: int | None) -> tuple[str | None, str]:
        """The party, and its role."""
        label, under = self.read[caption].text, self.read[self.under(slot)]
        start = slot.x0 if (left := self.left_of(slot)) is None else min(slot.x0, int(self.phrases[left, 0]))
        if slot.shape == Shape.LABEL:
            start = int(self.phrases[slot.source, 0])
        if slot.shape == Shape.CELL and left is not None and left != caption:
            return self.read[left].text or None, role_of(label, self.read[left].text)
        headings: list[Reading] = []
        for phrase in self.over(
            slot._replace(x0=start),
            _BLOCK_HEIGHT / (1 + (slot.shape == Shape.MARK)),
            through_rules=slot.shape == Shape.CELL,
        ):
            reading = self.read[phrase]
            if (reading.meaning == Meaning.PROSE and not reading.text[:2] == "a ") or self._captions_another(phrase):
                break
            if reading.meaning not in (*_FILLED_IN, Meaning.SIGN) and reading.text and not mark_in(reading.text):
                headings.append(reading)
                if reading.legible and not reading.text[0].islower():
                    break
        named = [
            each.text for each in headings if each.legible and not each.text[0].islower() and not is_closing(each.text)
        ]
        role = role_of(label, *named, under.text)
        person = under.text.partition(":")[2] if under.meaning == Meaning.NAME else under.text
        people = [person] * (under.meaning in (Meaning.NAME, *_SIGNER))
        choices = [party_in(label), *named, *people] if role == "party" else [*people, *named, label]
        return next((name.strip(" :：,;") for name in choices if name and name.strip(" :：,;")), None), role

    def left_of(self, slot: Slot) -> int | None:
        reach = (4 if slot.shape in (Shape.MARK, Shape.GAP) else _WIDEST_TAB) * self.em
        ends = self.phrases[:, 2]
        near = self._on_line(slot) & (self.phrases[:, 0] < slot.x0 - 0.4 * self.em) & (ends < slot.x0 + 1.5 * self.em)
        near &= ends > slot.x0 - (2 * reach if slot.shape == Shape.CELL else reach)
        if not near.any():
            return None
        phrase = int(np.where(near, ends, -1).argmax())
        if slot.shape == Shape.CELL or slot.x0 - ends[phrase] < 1.5 * self.em:
            return phrase
        # Further off, it may be the business of the column to the left.
        level = np.abs(self.levels - slot.base) < self.em
        crossed = level & (shared_width(self.layout.rules, self.phrases[phrase, 0], slot.x0) > 2 * self.em)
        reading = self.read[phrase]
        is_label = reading.meaning in (Meaning.SIGN, *_FILLED_IN) and not reading.text.partition(":")[2].strip()
        return phrase if not crossed.any() and (is_label or reading.text.endswith((":", "："))) else None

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
            bare = [level for level in self.levels[earlier] if not self._underlines(level, slot)]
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

    def _underlines(self, level: float, slot: Slot) -> bool:
        resting = self.is_print & (np.abs(self.phrases[:, 3] - level) < 0.4 * self.em)
        return bool(shared_width(self.phrases[resting], slot.x0, slot.x1).sum() > 0.55 * (slot.x1 - slot.x0))

    def _on_line(self, slot: Slot) -> Array:
        middles = centres(self.phrases)[:, 1]
        boxed = slot.shape in (Shape.CELL, Shape.MARK, Shape.PDF_FIELD, Shape.TEMPLATE)
        return (
            self.is_print
            & (middles > (slot.top if boxed else slot.base - 1.15 * self.em))
            & (middles < slot.base + 0.2 * self.em)
        )

    def _right_of(self, slot: Slot) -> int | None:
        starts = self.phrases[:, 0]
        near = self._on_line(slot) & (starts > slot.x1 - 0.5 * self.em) & (starts < slot.x1 + 1.6 * self.em)
        phrase = int(np.where(near, starts, np.inf).argmin()) if near.any() else None
        return None if phrase is None or self.leads_rule(phrase) else phrase

    def leads_rule(self, phrase: int) -> bool:
        _, _, x1, y1 = self.phrases[phrase]
        gaps = self.layout.rules[:, 0] - x1
        reach = 5 if self.layout.labels[phrase] else 1.3
        return bool(((np.abs(self.levels - y1) < 0.6 * self.em) & (gaps > -self.em) & (gaps < reach * self.em)).any())

    def is_label(self, phrase: int | None) -> bool:
        return ":" in self.read[phrase].text or "：" in self.read[phrase].text

    def _captions_another(self, phrase: int | None) -> bool:
        """Whether it stands close under a rule, or before one."""
        if phrase is None:
            return False
        x0, y0, x1, _ = self.phrases[phrase]
        hanging = (y0 - self.levels < 0.9 * self.em) & (y0 - self.levels > -0.3 * self.em)
        widths = self.layout.rules[:, 2] - self.layout.rules[:, 0]
        hanging &= (shared_width(self.layout.rules, x0, x1) > 0) & (widths < 24 * self.em)
        return bool(hanging.any()) or self.leads_rule(phrase)

    def _is_captioned_in_turn(self, slot: Slot, under: int | None) -> bool:
        """`Name:` under the second of a stack of rules, each with its caption below, asks only for the name."""
        if under is None or self.leads_rule(under) or self.read[under].text.partition(":")[2].strip():
            return False
        return any(self._captions_another(phrase) for phrase in self.over(slot, 4)[:1])

    def _has_room(self, slot: Slot) -> bool:
        """Whether it is of a size to sign on, unlike a divider or the line under a sum."""
        return slot.x1 - slot.x0 < 27 * self.em and slot.base - slot.top > 1.2 * self.em

    def _in_letterhead(self, slot: Slot) -> bool:
        return slot.base < 0.11 * len(self.read.image) or slot.base > 0.95 * len(self.read.image)

    def _is_dated(self, slot: Slot) -> bool:
        later = (
            self._on_line(slot)
            & (self.phrases[:, 0] > slot.x1 - self.em)
            & (self.phrases[:, 0] < slot.x1 + 8 * self.em)
        )
        return any(self.read[phrase].meaning == Meaning.DATE for phrase in [*np.flatnonzero(later), self.under(slot)])

    def _ends_its_row(self, phrase: int, within: float) -> bool:
        """Whether a rule follows so soon that there is no room to sign under it."""
        x0, _, x1, y1 = self.phrases[phrase]
        closing = (self.levels > y1 - 3) & (self.levels < y1 + within * self.em)
        return bool((closing & (shared_width(self.layout.rules, x0, x1) > 0)).any())
