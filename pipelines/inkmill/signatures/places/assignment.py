"""From the slots and marks of one page to its places, each with the marks that are its own."""

from collections.abc import Iterator

import numpy as np

from inkmill.signatures.places.candidates import Mark, PlaceCandidate, without_repeats
from inkmill.signatures.places.features import Surroundings
from inkmill.signatures.places.rules import Call, Caption, caption_of
from inkmill.signatures.places.slots import Shape, Slot, misfit
from inkmill.signatures.vocabulary import Meaning, is_bare_caption, mark_in
from inkmill.vision.arrays import Array
from inkmill.vision.boxes import areas, intersections, pad_box

MIN_MARK_SCORE, LIKELY_MARK_SCORE, STRONG_MARK_SCORE = 0.25, 0.48, 0.55
"""A mark's strength from which it raises a doubt, signs a place, and makes one where no caption asks for it."""
_LETTERHEAD_SHARE = 0.16
# A mark between two lines goes to the one that asks for a signature.
_HANDICAP = {Call.PLACE: 0.0, Call.OPEN: 0.2, Call.NO: 0.35}


def find_places(slots: list[Slot], marks: list[Mark], page: Surroundings) -> list[PlaceCandidate]:
    """The places from the top down. A mark goes to one of them at most; marks known by their wording join `marks`."""
    em = page.em
    candidates = [
        PlaceCandidate(index, slot, Caption(Call.PLACE) if slot.shape <= Shape.PDF_FIELD else caption_of(slot, page))
        for index, slot in enumerate(slots)
        if slot.shape not in (Shape.UNDERLINE, Shape.MARK, Shape.GAP)
    ]
    if any(each.is_place for each in candidates) or page.read.own:
        candidates += _typed_lines(slots, page)
    candidates = without_repeats(candidates, page)
    for mark in marks:
        if mark.kind != "seal" and not _settle(mark, candidates, em) and _signs(mark, page):
            candidates += _bare(mark, slots, page)
    confirmed = [each for each in candidates if each.is_place]
    for each in candidates:
        if each.caption.call == Call.OPEN and any(_signs(mark, page) for mark in each.marks):
            each.promote()
    places = [each for each in candidates if each.is_place]
    places += _twins(candidates, places, confirmed, page)
    places += _gaps(slots, places, page)
    marks += _worded_marks(places, page)
    places = [place for place in places if not _only_names_the_signer(place, places, page)]
    for seal in (mark for mark in marks if mark.kind == "seal" and places):
        zones = np.array([pad_box(place.slot.zone(em), em, em) for place in places])
        shared = intersections(seal.box[None], zones)[0] / np.minimum(areas(zones), areas(seal.box))
        if shared.max() > 0.25:
            places[shared.argmax()].marks.append(seal)
    return sorted(places, key=lambda place: (round(place.slot.base / (2 * em)), place.slot.x0))


def in_letterhead(mark: Mark, page: Surroundings) -> bool:
    """Script at the head of a page is a logo or a note, unless a caption asks for a signature there."""
    _, top, _, bottom = mark.box
    lines_above = len(np.unique(page.phrases[page.is_print & (page.phrases[:, 3] < top), 3] // page.em))
    return bool(top + bottom < 2 * _LETTERHEAD_SHARE * len(page.read.image) and lines_above < 3)


def _signs(mark: Mark, page: Surroundings) -> bool:
    return mark.score >= STRONG_MARK_SCORE and not in_letterhead(mark, page)


def _only_names_the_signer(place: PlaceCandidate, places: list[PlaceCandidate], page: Surroundings) -> bool:
    """Some blocks have the signature on a bare rule, and the name in print on the `By:` line beneath."""
    if (
        place.marks
        or place.slot.shape <= Shape.PDF_FIELD
        or not page.read[place.caption.phrase].text.casefold().startswith("by")
    ):
        return False
    slot, em = place.slot, page.em
    signed_above = any(
        other.marks
        and other.caption.phrase is None
        and 0 < slot.base - other.slot.base < 3 * em
        and abs(slot.x0 - other.slot.x0) < 3 * em
        for other in places
    )
    return signed_above and bool(page.resting_on(slot))


def _typed_lines(slots: list[Slot], page: Surroundings) -> Iterator[PlaceCandidate]:
    """Underlined print is a place when a label asks for a signature there, or when it is one: `/s/ Jane Roe`."""
    for index, slot in enumerate(slots):
        if slot.shape == Shape.UNDERLINE and slot.x1 - slot.x0 < 22 * page.em:
            left = page.left_of(slot)
            resting = (
                phrase for phrase in page.inside(slot) if abs(page.phrases[phrase, 3] - slot.base) < 0.7 * page.em
            )
            if page.read[left].meaning == Meaning.SIGN or any(mark_in(page.read[phrase].text) for phrase in resting):
                yield PlaceCandidate(index, slot, Caption(Call.PLACE, left))
        elif slot.shape == Shape.LABEL and mark_in(page.read[slot.source].text) == "typed":
            yield PlaceCandidate(
                index, slot._replace(x0=int(page.phrases[slot.source, 0])), Caption(Call.PLACE, slot.source)
            )


def _settle(mark: Mark, candidates: list[PlaceCandidate], em: float) -> bool:
    """Give the mark to the slot in which it sits best, if there is one."""
    takers = [
        each
        for each in candidates
        if each.caption.call != Call.NO or (each.slot.shape != Shape.LABEL and each.caption.phrase is not None)
    ]
    costs = [misfit(each.slot, mark.box, em) + _HANDICAP[each.caption.call] for each in takers]
    if not costs or min(costs) == np.inf:
        return False
    takers[int(np.argmin(costs))].marks.append(mark)
    return True


def _bare(mark: Mark, slots: list[Slot], page: Surroundings) -> Iterator[PlaceCandidate]:
    """A signature on no rule is in a place of its own if words go with it, such as a name beneath."""
    for index, slot in enumerate(slots):
        if (
            slot.shape == Shape.MARK
            and slot.source == mark.source
            and (caption := caption_of(slot, page)).call == Call.PLACE
        ):
            yield PlaceCandidate(index, slot, caption, [mark])


def _twins(
    candidates: list[PlaceCandidate], places: list[PlaceCandidate], confirmed: list[PlaceCandidate], page: Surroundings
) -> list[PlaceCandidate]:
    """Rules with no legible caption that look like a known place. To overlook one would pass a contract as signed."""
    em, twins = page.em, []
    for each in candidates:
        slot, meaning = each.slot, page.read[each.caption.phrase].meaning
        if each.caption.call != Call.OPEN or slot.shape != Shape.RULE:
            continue
        captioned = each.caption.phrase is not None or page.under(slot) is not None
        for place in places:
            other, is_party = place.slot, page.read[place.caption.phrase].meaning == Meaning.PARTY
            alike = other.shape == Shape.RULE and 0.7 < (slot.x1 - slot.x0) / (other.x1 - other.x0) < 1.4
            same_row, stacked = abs(slot.base - other.base) < 1.2 * em, abs(slot.x0 - other.x0) < 1.5 * em
            apart = abs(slot.base - other.base) > 4.5 * em
            adjoining = same_row and max(slot.x0 - other.x1, other.x0 - slot.x1) < 0.5 * em
            repeated = stacked and captioned and (place not in confirmed or apart or is_party)
            heading = page.read[place.caption.phrase].text.casefold()
            second_witness = (
                stacked and not captioned and "witnesses" in heading and 0 < slot.base - other.base < 6 * em
            )
            if alike and slot.x1 - slot.x0 > 6 * em and not adjoining and (same_row or repeated or second_witness):
                each.promote(guessed=not (second_witness or (is_party and meaning == Meaning.PARTY)))
                each.caption = place.caption if second_witness else each.caption
                twins.append(each)
                break
    return twins


def _gaps(slots: list[Slot], places: list[PlaceCandidate], page: Surroundings) -> list[PlaceCandidate]:
    """The blank over a caption that has no rule, or over a name that stands in one row with a signed one."""
    em = page.em
    found: list[PlaceCandidate] = []
    for index, slot in enumerate(slots):
        if slot.shape != Shape.GAP or any(place.caption.phrase == slot.source for place in places):
            continue
        same_row = [place for place in places if abs(slot.base - place.slot.base) < 2.5 * em]
        in_column = [
            place for place in places if abs(slot.x0 - place.slot.x0) < 9 * em and place.slot.shape != Shape.MARK
        ]
        if not same_row + in_column or page.leads_rule(slot.source):
            continue
        reach = (slot.zone(em) + np.array([0, -em, 0, 2.5 * em]))[None]
        if intersections(reach, np.array([place.slot.zone(em) for place in places + found])).any():
            continue
        x0, y0, _, y1 = page.phrases[slot.source].tolist()
        # A name after `cc:` is not a signer's.
        if page.is_label(page.left_of(Slot(x0, y0, slot.x1, y1, Shape.GAP))):
            continue
        reading = page.read[slot.source]
        is_twin = reading.meaning in (Meaning.PERSON, Meaning.PARTY, Meaning.NAME, Meaning.ATTEST) and any(
            place.slot.shape == Shape.MARK for place in same_row
        )
        asks = reading.meaning == Meaning.SIGN and is_bare_caption(reading.text)
        if is_twin or (asks and (same_row or not page.is_label(slot.source))):
            guessed = is_twin and not page.over(slot, 8)
            found.append(PlaceCandidate(index, slot, Caption(Call.PLACE, slot.source), guessed=guessed))
    return found


def _worded_marks(places: list[PlaceCandidate], page: Surroundings) -> list[Mark]:
    """`/s/`, `Digitally signed by` and the small print of e-signature services."""
    found, em = [], page.em
    wordings = list(page.read.small_print()) if places else []
    for phrase in dict.fromkeys(phrase for place in places for phrase in page.inside(place.slot)):
        box = page.phrases[phrase].astype(float)
        if page.is_print[phrase] or page.read.own or box[3] - box[1] < 1.15 * em:
            wordings.append((box, page.read[phrase].text))
    for box, text in wordings:
        if not (kind := mark_in(text)):
            continue
        # The small print stands over or under the signature itself.
        reach = box if kind == "typed" else pad_box(box, 0, 0.8 * em)
        costs = [-1 if _is_label_of(place, box, page) else misfit(place.slot, reach, em) for place in places]
        if min(costs) < np.inf:
            found.append(Mark(box, kind, 0.9))
            places[int(np.argmin(costs))].marks.append(found[-1])
    return found


def _is_label_of(place: PlaceCandidate, box: Array, page: Surroundings) -> bool:
    return place.caption.phrase is not None and np.array_equal(page.phrases[place.caption.phrase], box)
