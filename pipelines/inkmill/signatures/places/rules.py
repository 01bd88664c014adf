"""Which slots are places to sign, by the words about them. Distances are in ems."""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from inkmill.signatures.places.features import Surroundings
from inkmill.signatures.places.slots import Shape, Slot
from inkmill.signatures.vocabulary import FILLED_IN, SIGNER, Meaning, is_bare_caption, label_and_value, mark_in

_ASKING = (Meaning.SIGN, Meaning.SEAL, Meaning.ATTEST)
_WIDEST_PLACE = 27
_NARROWEST_WORD, _SHORTEST_NAMED_RULE = 1.7, 7
_LETTERHEAD_SHARE, _FOOTER_SHARE = 0.11, 0.95


class Call(Enum):
    PLACE = auto()
    OPEN = auto()
    """The words settle nothing. A signature on it, or on its twin, makes it a place."""
    NO = auto()


class Caption(NamedTuple):
    call: Call
    phrase: int | None = None


def caption_of(slot: Slot, page: Surroundings) -> Caption:
    if slot.shape == Shape.LABEL:
        return _of_label(slot, page)
    return _of_cell(slot, page) if slot.shape == Shape.CELL else _of_line(slot, page)


def _of_label(slot: Slot, page: Surroundings) -> Caption:
    text = page.read[slot.source].text
    if not is_bare_caption(text):
        return Caption(Call.NO, slot.source)
    label, value = label_and_value(text)
    # `By: Alder Holdings` only says who acts, and `Signed: 4 May` when.
    is_statement = label.isascii() and len(value) > 3 and (len(label) < 4 or label.casefold() == "signed")
    # With no colon, bracket or box, the word may be a heading, as on an e-signature service's certificate.
    x0, y0, _, y1 = page.phrases[slot.source]
    walls = page.layout.walls
    is_boxed = ((np.abs(walls[:, 0] - x0) < 1.5 * page.em) & (walls[:, 1] < y0) & (walls[:, 3] > y1)).any()
    is_heading = text.isascii() and text[-1].isalpha() and not (value or is_boxed or page.layout.labels[slot.source])
    return Caption(Call.OPEN if is_statement or is_heading else Call.PLACE, slot.source)


def _of_line(slot: Slot, page: Surroundings) -> Caption:
    left = page.left_of(slot)
    before = page.read[left]
    if before.meaning in (Meaning.SIGN, Meaning.SEAL):
        return Caption(Call.PLACE, left)
    right = page.right_of(slot)
    after = page.read[right]
    bracketed = after.text.startswith(("(", "[", "/", "（"))
    if after.meaning in (Meaning.SIGN, Meaning.SEAL):
        return Caption(Call.PLACE, right)
    under = page.under(slot)
    # A phrase with a colon, or with a rule of its own, opens the next line and is no caption of this one.
    captioned = under is not None and not page.leads_rule(under) and not page.is_label(under)
    below = page.read[under].meaning if captioned else Meaning.UNKNOWN
    if below == Meaning.SIGN:
        return Caption(Call.PLACE, under)
    in_sentence = Meaning.PROSE in (before.meaning, after.meaning) or (
        after.legible and after.text.lstrip(", ")[:1].islower()
    )
    if before.meaning in FILLED_IN or in_sentence:
        return Caption(Call.NO, right if left is None else left)
    if bracketed and after.meaning in (Meaning.ATTEST, Meaning.PERSON):
        return Caption(Call.PLACE, right)
    if before.meaning == Meaning.ATTEST and slot.x1 - slot.x0 > _SHORTEST_NAMED_RULE * page.em:
        return Caption(Call.PLACE, left)
    if below in FILLED_IN and (left is None or before.meaning == Meaning.PARTY):
        return Caption(Call.NO, under)
    return _of_uncaptioned(slot, page, left, under)


def _of_uncaptioned(slot: Slot, page: Surroundings, left: int | None, under: int | None) -> Caption:
    """A slot with nothing decisive on its own line."""
    before, below = page.read[left], page.read[under].meaning
    if before.meaning == Meaning.PARTY:
        return Caption(Call.PLACE if _is_dated(slot, page) or below in SIGNER else Call.OPEN, left)
    if before.legible and len(before.text) > 3 and before.meaning != Meaning.PERSON:
        return Caption(Call.NO, left)
    is_own = under is not None and not page.leads_rule(under)
    if is_own and below in _ASKING and left is None:
        return Caption(Call.PLACE, under)
    if slot.x1 - slot.x0 > _WIDEST_PLACE * page.em:
        return Caption(Call.OPEN)
    if slot.shape != Shape.MARK and _bears_print(slot, page):
        heading = _asking_heading(slot, page) if left is None else None
        return Caption(Call.NO, under) if heading is None else Caption(Call.PLACE, heading)
    in_body = _LETTERHEAD_SHARE < slot.base / len(page.read.image) < _FOOTER_SHARE
    is_named = is_own and below in SIGNER and len(before.text) <= 3 and not page.fills_next_rule(under, slot)
    is_named &= page.read[under].legible or (left is None and not page.read[under].text.isupper())
    is_named = (below == Meaning.NAME and not _is_captioned_in_turn(slot, page, under)) or (is_named and in_body)
    if is_named and under is not None and (slot.shape == Shape.MARK or _is_set_for_signing(slot, page, under)):
        return Caption(Call.PLACE, under)
    if before.meaning == Meaning.PERSON and _is_dated(slot, page):
        return Caption(Call.PLACE, left)
    heading = _asking_heading(slot, page) if left is None else None
    return Caption(Call.OPEN, left) if heading is None else Caption(Call.PLACE, heading)


def _is_set_for_signing(slot: Slot, page: Surroundings, name: int) -> bool:
    """Capitalised words stand under the rules of tables and letterheads too. A signer's name hangs close under a long
    rule, from its start or its middle, and there is room to sign.
    """
    if page.holds_mark(slot) or any(mark_in(page.read[phrase].text) for phrase in page.resting_on(slot)[:2]):
        return True
    x0, y0, _, _ = page.phrases[name] / page.em
    start, end, base = slot.x0 / page.em, slot.x1 / page.em, slot.base / page.em
    is_aligned = start - 3 < x0 < (start + end) / 2
    return bool(end - start > _SHORTEST_NAMED_RULE and y0 - base < 1.5 and is_aligned and page.has_room(slot))


def _asking_heading(slot: Slot, page: Surroundings) -> int | None:
    """Such as `ATTEST:` over a bare rule."""
    heading = next((phrase for phrase in page.over(slot, 5.5) if not mark_in(page.read[phrase].text)), None)
    return heading if page.read[heading].meaning in _ASKING and not page.captions_another(heading) else None


def _bears_print(slot: Slot, page: Surroundings) -> bool:
    """Whether a name or a title is typed on it, and no `/s/` or stamp."""
    readings = (page.read[phrase] for phrase in page.resting_on(slot) if page.width(phrase) > _NARROWEST_WORD)
    if page.holds_mark(slot) or not any(each.legible and len(each.text) > 4 for each in readings):
        return False
    return not any(mark_in(page.read[phrase].text) for phrase in page.inside(slot) if page.is_print[phrase])


def _is_captioned_in_turn(slot: Slot, page: Surroundings, under: int | None) -> bool:
    """`Name:` under the second of a stack of rules, each with its caption below, asks only for the name."""
    if under is None or page.leads_rule(under) or label_and_value(page.read[under].text)[1]:
        return False
    return any(page.captions_another(phrase) for phrase in page.over(slot, 4)[:1])


def _is_dated(slot: Slot, page: Surroundings) -> bool:
    starts = page.phrases[:, 0]
    later = np.flatnonzero(page.on_line(slot) & (starts > slot.x1 - page.em) & (starts < slot.x1 + 8 * page.em))
    return any(page.read[phrase].meaning == Meaning.DATE for phrase in [*later.tolist(), page.under(slot)])


def _of_cell(slot: Slot, page: Surroundings) -> Caption:
    left = page.left_of(slot)
    if left is not None and page.width(left) > 20:
        return Caption(Call.NO)
    before, held = page.read[left], page.resting_on(slot)
    if before.meaning == Meaning.SIGN:
        # The cell after `Signature` may be another heading, such as `Date`.
        is_heading = len(held) == 1 and page.read[held[0]].meaning in (*FILLED_IN, Meaning.SIGN)
        return Caption(Call.NO if is_heading else Call.PLACE, left)
    if before.meaning in FILLED_IN and not label_and_value(before.text)[1]:
        return Caption(Call.NO, left)
    under = page.under(slot)
    in_low_row = under is not None and page.ends_its_row(under, 0.6)
    if in_low_row and page.read[under].meaning == Meaning.SIGN and not page.is_label(under):
        return Caption(Call.PLACE, under)
    if (header := _column_header(slot, page)) is None:
        return Caption(Call.OPEN, left)
    # The spare rows of a list of signers are not missing anyone.
    named = page.on_line(slot) & (page.phrases[:, 2] - page.phrases[:, 0] > 2.5 * page.em)
    first = slot.top - page.phrases[header, 3] < 1.5 * page.em
    return Caption(Call.PLACE if named.any() or first else Call.OPEN, header)


def _column_header(cell: Slot, page: Surroundings) -> int | None:
    """`Signature` over a column, with other headings beside it. Earlier rows may hold marks, but no labels."""
    for phrase in [each for each in page.over(cell, 40, through_rules=True) if page.ends_its_row(each, 1.5)][:4]:
        reading = page.read[phrase]
        if mark_in(reading.text):
            continue
        if reading.meaning == Meaning.SIGN:
            same_row = np.flatnonzero(
                page.is_print & (np.abs(page.phrases[:, 1] - page.phrases[phrase, 1]) < 0.6 * page.em)
            )
            return (
                phrase
                if any(page.read[other].meaning in (*FILLED_IN, Meaning.PARTY) for other in same_row.tolist())
                else None
            )
        if reading.meaning == Meaning.PROSE or (reading.meaning in FILLED_IN and page.ends_its_row(phrase, 0.6)):
            return None
    return None
