"""Whose place it is."""

from typing import NamedTuple

from inkmill.signatures.places.candidates import PlaceCandidate
from inkmill.signatures.places.features import Surroundings
from inkmill.signatures.places.slots import Shape, Slot
from inkmill.signatures.vocabulary import (
    FILLED_IN,
    SIGNER,
    Meaning,
    is_closing,
    label_and_value,
    mark_in,
    party_in,
    role_of,
)

_BLOCK_HEIGHT = 11.0
"""In ems."""
_PUNCTUATION = " :：,;/|"


class Signer(NamedTuple):
    party: str | None
    role: str


def signers_of(places: list[PlaceCandidate], page: Surroundings) -> list[Signer]:
    """A nameless place close under a witness's is the second witness's."""
    signers: list[Signer] = []
    for place in places:
        signer, slot = _signer(place.printed_as or place.slot, place.caption.phrase, page), place.slot
        follows_witness = any(
            earlier.role == "witness"
            and abs(slot.x0 - other.slot.x0) < page.em
            and slot.base - other.slot.base < _BLOCK_HEIGHT * page.em
            for other, earlier in zip(places, signers, strict=False)
        )
        signers.append(Signer(None, "witness") if follows_witness and signer.party is None else signer)
    return signers


def _signer(slot: Slot, caption: int | None, page: Surroundings) -> Signer:
    """A party is named by its caption, else by the heading of its block, else by the name beneath."""
    label, left = page.read[caption].text, page.left_of(slot)
    if slot.shape == Shape.CELL and left not in (None, caption):
        return Signer(page.read[left].text or None, role_of(label, page.read[left].text))
    start = slot.source if slot.shape == Shape.LABEL else left
    block = slot if start is None else slot._replace(x0=min(slot.x0, int(page.phrases[start, 0])))
    under = page.read[page.under(slot)]
    person = under.text if under.meaning in SIGNER else ""
    if under.meaning == Meaning.NAME:
        person = label_and_value(under.text)[1]
    if slot.shape == Shape.MARK and person:
        return Signer(person.strip(_PUNCTUATION), role_of(label, under.text))
    heading = _heading(block, page)
    role = role_of(label, heading, under.text)
    choices = (party_in(label), heading, person) if role == "party" else (person, heading, label)
    return Signer(next(filter(None, ((name or "").strip(_PUNCTUATION) for name in choices)), None), role)


def _heading(block: Slot, page: Surroundings) -> str:
    for phrase in page.over(block, _BLOCK_HEIGHT, through_rules=block.shape == Shape.CELL):
        reading = page.read[phrase]
        # Such as `a Delaware corporation`.
        if reading.text[:1].islower():
            continue
        is_firm = reading.text.isupper() and len(reading.text) < 60
        if (
            (reading.meaning == Meaning.PROSE and not is_firm)
            or is_closing(reading.text)
            or page.captions_another(phrase)
        ):
            break
        if reading.legible and reading.meaning not in (*FILLED_IN, Meaning.SIGN) and not mark_in(reading.text):
            return reading.text
    return ""
