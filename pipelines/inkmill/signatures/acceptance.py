"""From the marks on a page to the state of each place, under the user's policy.

What is seen does not depend on the policy, and stays in the page's `details`. So a stored page can be judged again
under another policy without its scan.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypedDict

from inkmill.page import Page, Region
from inkmill.signatures.policy import MARK, NOT_ACCEPTED, PLACE, SIGNED, UNCERTAIN, Policy

SEEN = "seen"
"""The key in a page's `details`. Only a page on which a place holds a mark has it."""
UNCERTAIN_CONFIDENCE = 0.5


class HeldMark(TypedDict):
    """What a place certainly holds."""

    kind: str
    confidence: float
    box: Sequence[int]


class MarkedPlace(TypedDict):
    id: int
    held: list[HeldMark]
    """A seal comes last."""
    doubt: str | None
    """Why it might be signed by something else as well."""


class PenMark(TypedDict):
    box: Sequence[int]
    score: float
    likely: bool
    place: int | None


class Seen(TypedDict):
    places: list[MarkedPlace]
    pen_marks: list[PenMark]
    """Best first."""


def with_marks(page: Page, places: Sequence[Region], seen: Seen, policy: Policy) -> Page:
    """The page with its places in their states, and a region for each mark. A place's id is its index."""
    places = list(places)
    for marked in seen["places"]:
        places[marked["id"]] = _decided(places[marked["id"]], marked, policy)
    marks = [
        Region(number, MARK, (x0, y0, x1, y1), confidence, parent, label=kind)
        for number, (kind, (x0, y0, x1, y1), confidence, parent) in enumerate(_reported(places, seen), len(places))
    ]
    return replace(
        page,
        regions=places + marks,
        flags=["uncertain_signature"] if any(place.label == UNCERTAIN for place in places) else [],
        details={**(page.details or {}), SEEN: seen} if seen["places"] else page.details,
    )


def rejudged(page: Page, policy: Policy) -> Page:
    if not (seen := (page.details or {}).get(SEEN)):
        return page
    return with_marks(page, [region for region in page.regions if region.kind == PLACE], seen, policy)


def _decided(place: Region, marked: MarkedPlace, policy: Policy) -> Region:
    def as_state(state: str, confidence: float, kind: str | None, note: str | None) -> Region:
        details = {**(place.details or {}), "mark": kind, "note": note}
        return place._replace(label=state, confidence=confidence, details=details)

    for mark in marked["held"]:
        if mark["kind"] in policy.accepted:
            return as_state(SIGNED, mark["confidence"], mark["kind"], None)
    first = marked["held"][0]
    if marked["doubt"] and first["kind"] == "seal":
        return as_state(UNCERTAIN, UNCERTAIN_CONFIDENCE, None, marked["doubt"])
    return as_state(NOT_ACCEPTED, first["confidence"], first["kind"], "this kind of mark is not accepted")


def _reported(places: Sequence[Region], seen: Seen) -> Iterator[tuple[str, Sequence[int], float, int | None]]:
    """Every likely signature; a seal or small print only where it is all that a place holds."""
    kinds: dict[int | None, str | None] = {place.id: (place.details or {})["mark"] for place in places}
    shown = set()
    for pen in seen["pen_marks"]:
        parent = pen["place"]
        if pen["likely"] or (parent is not None and places[parent].label == SIGNED and parent not in shown):
            kind = kinds.get(parent)
            yield kind if kind and kind != "seal" else "handwriting", pen["box"], pen["score"], parent
            shown.add(parent)
    for marked in seen["places"]:
        for mark in marked["held"]:
            if mark["kind"] == kinds[marked["id"]] and marked["id"] not in shown:
                yield mark["kind"], mark["box"], mark["confidence"], marked["id"]
