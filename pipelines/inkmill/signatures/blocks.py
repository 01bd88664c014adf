"""From the slots and marks of one page to its places, each with the marks that are its own."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from inkmill.arrays import Array
from inkmill.boxes import areas, intersections
from inkmill.forms.imaging import grown
from inkmill.signatures.captions import Call, Caption, Captions
from inkmill.signatures.slots import Shape, Slot, misfit
from inkmill.signatures.vocabulary import Meaning, is_bare_caption, mark_in

DOUBTFUL, LIKELY, SURE = 0.2, 0.45, 0.6
"""A mark's strength from which it raises a doubt, is reported, and signs a place by itself."""
# A mark between two lines goes to the one that asks for a signature.
_HANDICAP = {Call.PLACE: 0.0, Call.OPEN: 0.2, Call.NO: 0.35}


@dataclass(eq=False)
class Mark:
    box: Array
    kind: str
    strength: float
    source: int = -1
    """Its number among the detector's marks, or -1 for one found by its wording."""


@dataclass(eq=False)
class Candidate:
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


def find_places(slots: list[Slot], marks: list[Mark], captions: Captions) -> list[Candidate]:
    """The places from the top down. A mark goes to one of them at most; marks known by their wording join `marks`."""
    em = captions.em
    candidates = [
        Candidate(index, slot, Caption(Call.PLACE) if slot.shape <= Shape.PDF_FIELD else captions.of(slot))
        for index, slot in enumerate(slots)
        if slot.shape not in (Shape.UNDERLINE, Shape.MARK, Shape.GAP)
    ]
    if any(each.is_place for each in candidates) or captions.read.own:
        candidates += _typed_lines(slots, captions)
    candidates = _without_repeats(candidates, captions)
    for mark in marks:
        if mark.kind != "seal" and not _settle(mark, candidates, em) and mark.strength >= LIKELY:
            candidates += _bare(mark, slots, captions)
    confirmed = [each for each in candidates if each.is_place]
    for each in candidates:
        if each.caption.call == Call.OPEN and any(mark.strength >= SURE for mark in each.marks):
            each.promote()
    places = [each for each in candidates if each.is_place]
    places += _twins(candidates, places, confirmed, captions)
    places += _gaps(slots, places, captions)
    marks += _worded_marks(places, captions)
    for seal in (mark for mark in marks if mark.kind == "seal" and places):
        zones = np.array([grown(place.slot.zone(em), em, em) for place in places])
        shared = intersections(seal.box[None], zones)[0] / np.minimum(areas(zones), areas(seal.box))
        if shared.max() > 0.25:
            places[shared.argmax()].marks.append(seal)
    return sorted(places, key=lambda place: (round(place.slot.base / (2 * em)), place.slot.x0))


def _typed_lines(slots: list[Slot], captions: Captions) -> Iterator[Candidate]:
    """Underlined print is a place when a label asks for a signature there, or when it is one: `/s/ Jane Roe`."""
    for index, slot in enumerate(slots):
        if slot.shape == Shape.UNDERLINE and slot.x1 - slot.x0 < 22 * captions.em:
            left = captions.left_of(slot)
            resting = (
                phrase
                for phrase in captions.inside(slot)
                if abs(captions.phrases[phrase, 3] - slot.base) < 0.7 * captions.em
            )
            if captions.read[left].meaning == Meaning.SIGN or any(
                mark_in(captions.read[phrase].text) for phrase in resting
            ):
                yield Candidate(index, slot, Caption(Call.PLACE, left))
        elif slot.shape == Shape.LABEL and mark_in(captions.read[slot.source].text) == "typed":
            yield Candidate(
                index, slot._replace(x0=int(captions.phrases[slot.source, 0])), Caption(Call.PLACE, slot.source)
            )


def _without_repeats(candidates: list[Candidate], captions: Captions) -> list[Candidate]:
    """A field, the rule under it and the label before it are one place."""
    kept: list[Candidate] = []

    # Lower labels come first, because a label that heads a block gives way to the place inside the block.
    def precedence(each: Candidate) -> tuple[int, int]:
        return each.slot.shape, -each.slot.base if each.slot.shape == Shape.LABEL else each.slot.x0 - each.slot.x1

    for each in sorted(candidates, key=precedence):
        same = next((other for other in kept if other.is_place and _repeats(each, other, captions)), None)
        if same is None:
            if each.is_place and each.slot.shape in (Shape.RULE, Shape.CELL) and each.caption.phrase is not None:
                x0, _, x1, y1 = captions.phrases[each.caption.phrase].tolist()
                if x1 < each.slot.x0 and abs(y1 - each.slot.base) < 2 * captions.em:
                    each.slot = each.slot._replace(x0=x1 + 4)
            kept.append(each)
        elif same.slot.shape == Shape.PDF_FIELD and each.is_place and same.printed_as is None:
            same.caption, same.printed_as = each.caption, each.slot
        elif _continues(each.slot, same.slot, captions.em):
            same.caption, same.slot = each.caption, same.slot._replace(x0=each.slot.x0)
    return kept


def _continues(label: Slot, rule: Slot, em: float) -> bool:
    """Whether a rule, or what is left of one, lies in the blank after a label."""
    shaped = label.shape == Shape.LABEL and rule.shape == Shape.RULE
    return shaped and abs(label.base - rule.base) < 0.9 * em and label.x0 < rule.x0 < label.x1 - em


def _repeats(each: Candidate, place: Candidate, captions: Captions) -> bool:
    em, slot, other = captions.em, each.slot, place.printed_as or place.slot
    if place.slot.shape == Shape.PDF_FIELD:
        on_line = np.array([slot.x0, slot.base - em, slot.x1, slot.base])
        rests = place.slot.top + em < slot.base and abs(slot.base - place.slot.base) < 1.3 * em
        if (
            slot.shape != Shape.PDF_FIELD
            and rests
            and intersections(on_line[None], grown(place.slot.zone(em), 0, em)[None]) > 2 * em**2
        ):
            return each.is_place or place.printed_as is None
    if slot.shape <= Shape.PDF_FIELD or not each.is_place:
        return False
    if slot.shape == Shape.CELL:
        inner = other.shape != Shape.CELL and slot.x0 < other.x0 < slot.x1 and slot.top < other.base < slot.base
        return inner or (other.shape != Shape.CELL and each.caption.phrase == place.caption.phrase)
    if each.caption.phrase is not None and each.caption.phrase == place.caption.phrase:
        return True
    if slot.shape != Shape.LABEL:
        return abs(slot.base - other.base) < 1.25 * em and min(slot.x1, other.x1) - max(slot.x0, other.x0) > em
    if _continues(slot, other, em):
        return True
    x0, y0, x1, y1 = captions.phrases[slot.source]
    start = other.x0 if place.caption.phrase is None else min(other.x0, captions.phrases[place.caption.phrase, 0])
    reading = captions.read[slot.source]
    heads = (
        reading.meaning == Meaning.SEAL
        or (reading.text.casefold().startswith("sign")
        and "by" in reading.text.casefold())
    )
    reach = 9 if heads else 0.5 if other.shape == Shape.LABEL else 4
    return bool(x1 > start - 1.5 * em and x0 < other.x1 and y0 < other.base + 0.8 * em and y1 > other.base - reach * em)


def _settle(mark: Mark, candidates: list[Candidate], em: float) -> bool:
    """Give the mark to the slot in which it sits best, if there is one."""
    takers = [
        each
        for each in candidates
        if each.is_place
        or (each.slot.shape != Shape.LABEL and (each.caption.call == Call.OPEN or each.caption.phrase is not None))
    ]
    costs = [misfit(each.slot, mark.box, em) + _HANDICAP[each.caption.call] for each in takers]
    if not costs or min(costs) == np.inf:
        return False
    takers[int(np.argmin(costs))].marks.append(mark)
    return True


def _bare(mark: Mark, slots: list[Slot], captions: Captions) -> Iterator[Candidate]:
    """A signature on no rule is in a place of its own if words go with it, such as a name beneath."""
    for index, slot in enumerate(slots):
        if (
            slot.shape == Shape.MARK
            and slot.source == mark.source
            and (caption := captions.of(slot)).call == Call.PLACE
        ):
            yield Candidate(index, slot, caption, [mark])


def _twins(
    candidates: list[Candidate], places: list[Candidate], confirmed: list[Candidate], captions: Captions
) -> list[Candidate]:
    """Rules with no legible caption that look like a known place. To overlook one would pass a contract as signed."""
    em, twins = captions.em, []
    for each in candidates:
        slot, meaning = each.slot, captions.read[each.caption.phrase].meaning
        if each.caption.call != Call.OPEN or slot.shape != Shape.RULE:
            continue
        captioned = each.caption.phrase is not None or captions.under(slot) is not None
        for place in places:
            other, is_party = place.slot, captions.read[place.caption.phrase].meaning == Meaning.PARTY
            alike = other.shape == Shape.RULE and 0.7 < (slot.x1 - slot.x0) / (other.x1 - other.x0) < 1.4
            level, stacked = abs(slot.base - other.base) < 1.2 * em, abs(slot.x0 - other.x0) < 1.5 * em
            apart = abs(slot.base - other.base) > 4.5 * em
            adjoining = level and max(slot.x0 - other.x1, other.x0 - slot.x1) < 0.5 * em
            repeated = stacked and captioned and (place not in confirmed or apart or is_party)
            if alike and slot.x1 - slot.x0 > 6 * em and not adjoining and (level or repeated):
                each.promote(guessed=not (is_party and meaning == Meaning.PARTY))
                twins.append(each)
                break
    return twins


def _gaps(slots: list[Slot], places: list[Candidate], captions: Captions) -> list[Candidate]:
    """The blank over a caption that has no rule, or over a name that stands level with a signed one."""
    em = captions.em
    found: list[Candidate] = []
    for index, slot in enumerate(slots):
        if slot.shape != Shape.GAP or any(place.caption.phrase == slot.source for place in places):
            continue
        level = [place for place in places if abs(slot.base - place.slot.base) < 2.5 * em]
        in_column = [
            place for place in places if abs(slot.x0 - place.slot.x0) < 9 * em and place.slot.shape != Shape.MARK
        ]
        if not level + in_column or captions.leads_rule(slot.source):
            continue
        reach = grown(slot.zone(em), 0, em)[None]
        if intersections(reach, np.array([place.slot.zone(em) for place in places + found])).any():
            continue
        reading = captions.read[slot.source]
        is_twin = reading.meaning in (Meaning.PERSON, Meaning.PARTY, Meaning.NAME, Meaning.ATTEST) and any(
            place.slot.shape == Shape.MARK for place in level
        )
        if is_twin or (is_bare_caption(reading.text) and not captions.is_label(slot.source)):
            guessed = is_twin and not captions.over(slot, 8)
            found.append(Candidate(index, slot, Caption(Call.PLACE, slot.source), guessed=guessed))
    return found


def _worded_marks(places: list[Candidate], captions: Captions) -> list[Mark]:
    """`/s/`, `Digitally signed by` and the small print of e-signature services."""
    found, em = [], captions.em
    wordings = list(captions.read.small_print()) if places else []
    for phrase in dict.fromkeys(phrase for place in places for phrase in captions.inside(place.slot)):
        box = captions.phrases[phrase].astype(float)
        if captions.is_print[phrase] or captions.read.own or box[3] - box[1] < 1.15 * em:
            wordings.append((box, captions.read[phrase].text))
    for box, text in wordings:
        if not (kind := mark_in(text)):
            continue
        # The small print stands over or under the signature itself.
        reach = box if kind == "typed" else grown(box, 0, 0.8 * em)
        costs = [-1 if _is_label_of(place, box, captions) else misfit(place.slot, reach, em) for place in places]
        if min(costs) < np.inf:
            found.append(Mark(box, kind, 0.9))
            places[int(np.argmin(costs))].marks.append(found[-1])
    return found


def _is_label_of(place: Candidate, box: Array, captions: Captions) -> bool:
    return place.caption.phrase is not None and np.array_equal(captions.phrases[place.caption.phrase], box)
