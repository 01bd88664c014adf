"""Slots with their captions and marks, and thinning out those that are one and the same place."""

from dataclasses import dataclass, field

from inkmill.signatures.places.features import Surroundings
from inkmill.signatures.places.rules import Call, Caption
from inkmill.signatures.places.slots import Shape, Slot
from inkmill.signatures.vocabulary import Meaning, label_and_value
from inkmill.vision.arrays import Array

_LONGEST_SINGLE_RULE = 30
"""In ems."""


@dataclass(eq=False)
class Mark:
    box: Array
    kind: str
    score: float
    source: int = -1
    """Its number among the detector's marks, or -1 for one found by its wording."""


@dataclass(eq=False)
class PlaceCandidate:
    index: int
    slot: Slot
    caption: Caption
    marks: list[Mark] = field(default_factory=list)
    guessed: bool = False
    """Only its likeness to another place suggests that it is one."""
    printed_as: Slot | None = None
    """The rule that a PDF's field lies on."""

    @property
    def is_place(self) -> bool:
        return self.caption.call == Call.PLACE

    def promote(self, guessed: bool = False) -> None:
        self.caption, self.guessed = self.caption._replace(call=Call.PLACE), guessed


def without_repeats(candidates: list[PlaceCandidate], page: Surroundings) -> list[PlaceCandidate]:
    """A field, the rule under it and the label before it are one place."""
    kept: list[PlaceCandidate] = []
    for each in sorted(candidates, key=_precedence):
        same = next((other for other in kept if other.is_place and _repeats(each, other, page)), None)
        if same is None:
            kept.append(_reaching_its_caption(each, page))
        elif same.slot.shape == Shape.PDF_FIELD and each.is_place and same.printed_as is None:
            same.caption, same.printed_as = each.caption, each.slot
        elif _is_rest_of(each, same, page):
            same.slot = same.slot._replace(x0=min(each.slot.x0, same.slot.x0), x1=max(each.slot.x1, same.slot.x1))
        elif _continues(each.slot, same.slot, page.em):
            same.caption, same.slot = each.caption, same.slot._replace(x0=each.slot.x0)
    return kept


def _precedence(each: PlaceCandidate) -> tuple[int, int]:
    """Longer rules come first, and lower labels: one that heads a block gives way to the place inside the block."""
    return each.slot.shape, -each.slot.base if each.slot.shape == Shape.LABEL else each.slot.x0 - each.slot.x1


def _reaching_its_caption(each: PlaceCandidate, page: Surroundings) -> PlaceCandidate:
    """People also sign in the gap between a label and its rule."""
    if each.is_place and each.slot.shape in (Shape.RULE, Shape.CELL) and each.caption.phrase is not None:
        _, _, x1, y1 = page.phrases[each.caption.phrase].tolist()
        if x1 < each.slot.x0 and abs(y1 - each.slot.base) < 2 * page.em:
            each.slot = each.slot._replace(x0=x1 + 4)
    return each


def _repeats(each: PlaceCandidate, place: PlaceCandidate, page: Surroundings) -> bool:
    em, slot, other = page.em, each.slot, place.printed_as or place.slot
    if slot.shape <= Shape.PDF_FIELD:
        return False
    if place.slot.shape == Shape.PDF_FIELD and _lies_under(slot, place.slot, em):
        return each.is_place or place.printed_as is None
    if not each.is_place:
        return False
    if each.caption.phrase is not None and each.caption.phrase == place.caption.phrase:
        # The cells of a column share its heading.
        return not slot.shape == other.shape == Shape.CELL
    if slot.shape == Shape.CELL:
        return other.shape != Shape.CELL and slot.x0 < other.x0 < slot.x1 and slot.top < other.base < slot.base
    if slot.shape == Shape.LABEL:
        return _continues(slot, other, em) or _heads(slot.source, place, page)
    return _is_rest_of(each, place, page) or (
        abs(slot.base - other.base) < 1.25 * em and _shared_width(slot, other) > em
    )


def _is_rest_of(each: PlaceCandidate, place: PlaceCandidate, page: Surroundings) -> bool:
    """Whether one rule was cut inside a caption such as `Jane Roe        , Director`."""
    first, second = sorted((each, place), key=lambda piece: piece.slot.x0)
    was_cut = first.slot.base == second.slot.base and first.slot.x1 == second.slot.x0
    is_short = second.slot.x1 - first.slot.x0 < _LONGEST_SINGLE_RULE * page.em
    return was_cut and is_short and page.read[second.caption.phrase].meaning == Meaning.PERSON


def _shared_width(one: Slot, other: Slot) -> int:
    return min(one.x1, other.x1) - max(one.x0, other.x0)


def _lies_under(slot: Slot, pdf_field: Slot, em: float) -> bool:
    middle = (pdf_field.top + pdf_field.base) / 2
    return middle - 0.3 * em < slot.base < pdf_field.base + 1.3 * em and _shared_width(slot, pdf_field) > 2 * em


def _continues(label: Slot, rule: Slot, em: float) -> bool:
    """Whether a rule, or what is left of one, lies in the blank after a label."""
    shaped = label.shape == Shape.LABEL and rule.shape == Shape.RULE
    return (
        shaped
        and abs(label.base - rule.base) < 0.9 * em
        and 0 < rule.x0 - label.x0 < max(label.x1 - label.x0 - em, 13 * em)
    )


def _heads(phrase: int, place: PlaceCandidate, page: Surroundings) -> bool:
    """Whether a label stands in a place or close over it."""
    em, slot, reading = page.em, place.printed_as or place.slot, page.read[phrase]
    x0, y0, x1, y1 = page.phrases[phrase]
    start = slot.x0 if place.caption.phrase is None else min(slot.x0, page.phrases[place.caption.phrase, 0])
    opens_block = reading.meaning == Meaning.SEAL or label_and_value(reading.text)[0].casefold() == "signed by"
    reach = 9 if opens_block else 0.5 if slot.shape == Shape.LABEL else 4
    return bool(x1 > start - 1.5 * em and x0 < slot.x1 and y0 < slot.base + 0.8 * em and y1 > slot.base - reach * em)
