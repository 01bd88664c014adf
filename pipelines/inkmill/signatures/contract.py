"""A contract as its finished pages show it: its places, its parties, and which party each place belongs to."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

from inkmill.page import Page, Region
from inkmill.signatures.parties import Party, is_same_name, party_meant
from inkmill.signatures.policy import DISMISSED, EMPTY, NOT_ACCEPTED, PLACE, SIGNED, UNCERTAIN
from inkmill.signatures.vocabulary import is_organisation

_MAX_PAGES_BETWEEN_SIDES = 2
_MAX_LEVEL_SHARE = 0.06


class ContractPlace(NamedTuple):
    page: Page
    region: Region
    exhibit: str | None

    @property
    def facts(self) -> Any:
        return self.region.details or {}

    @property
    def party(self) -> str:
        return self.facts.get("party") or ""

    @property
    def role(self) -> str:
        return self.facts.get("role") or "party"

    @property
    def name(self) -> str:
        if self.role == "party" or self.role in self.party.casefold():
            return self.party or "unnamed party"
        return f"{self.role} {self.party}".strip()

    @property
    def names_organisation(self) -> bool:
        return is_organisation(self.party) and self.facts.get("party_rule") != "illegible"

    def described(self) -> str:
        kind = (self.facts.get("mark") or "").replace("_", " ")
        refused = f"{kind} mark not accepted" if self.region.label == NOT_ACCEPTED else None
        doubt = self.facts.get("note") if self.region.label == UNCERTAIN else None
        return f"{self.name} ({', '.join(filter(None, (f'page {self.page.number}', self.exhibit, refused, doubt)))})"


class Contract:
    def __init__(self, pages: Sequence[Page], template_size: int = 0) -> None:
        """`template_size` is the number of places that `--fields` gave."""
        self.pages, self.template_size = pages, template_size
        self.found = list(_places(pages))
        self.places = _with_counterparts_merged(self.found)

    def notes(self, key: str) -> list[tuple[Page, Any]]:
        """The pages whose `details` have this key, with its value."""
        return [(page, page.details[key]) for page in self.pages if page.details and page.details.get(key)]

    def listed(self, key: str) -> list[Any]:
        return [each for _, note in self.notes(key) for each in note]

    @cached_property
    def opening(self) -> tuple[Page, dict[str, Any]] | None:
        """The first that names parties, or else the first that tells of an agreement."""
        openings = self.notes("opening")
        return max(openings, key=lambda each: (bool(each[1]["parties"]), each[1]["kind"] == "agreement"), default=None)

    @cached_property
    def parties(self) -> list[Party]:
        return [Party(*party) for party in self.opening[1]["parties"]] if self.opening else []

    @cached_property
    def party_places(self) -> list[ContractPlace]:
        """Those of the agreement itself. Its exhibits' count only if it has none, as when an order form is signed."""
        places = [place for place in self.places if place.role == "party"]
        if self.parties:
            # A letter that came with the agreement does not sign it.
            places = [place for place in places if not (place.facts.get("closes_letter") and self._is_alone(place))]
        return [place for place in places if not place.exhibit] or places

    @cached_property
    def sides(self) -> dict[int | str, list[ContractPlace]]:
        """The parties' places, by the index of the party in the opening, or else by the name in the block."""
        sides: dict[int | str, list[ContractPlace]] = {}
        for number, place in enumerate(self.party_places):
            index = party_meant(place.party, self.parties)[1]
            same = (key for key in sides if place.party and isinstance(key, str) and is_same_name(key, place.party))
            key = index if index is not None else next(same, place.party or f"unnamed {number}")
            sides.setdefault(key, []).append(place)
        # A name that the opening does not know is no side if it stands far from the rest, as on a cover letter.
        return {
            key: places
            for key, places in sides.items()
            if isinstance(key, int) or len(sides) == 1 or any(self._has_neighbour(place, places) for place in places)
        }

    @cached_property
    def parties_without_place(self) -> list[Party]:
        """A block that names nobody else may be any party's. One that names another organisation is not."""
        spare = [places[0] for key, places in self.sides.items() if isinstance(key, str) and self._may_stand_in(places)]
        absent = []
        unmatched = [party for index, party in enumerate(self.parties) if index not in self.sides]
        for party in sorted(unmatched, key=lambda party: not is_organisation(party.name)):
            fitting = (
                at for at, place in enumerate(spare) if not (is_organisation(party.name) and place.names_organisation)
            )
            if (at := next(fitting, None)) is None:
                absent.append(party)
            else:
                del spare[at]
        return absent

    def _is_alone(self, place: ContractPlace) -> bool:
        return sum(other.page is place.page for other in self.found) == 1

    def _may_stand_in(self, side: list[ContractPlace]) -> bool:
        """Away from the block of a known party, a mere signer may be one more of its officers."""
        known = [place for key, places in self.sides.items() if isinstance(key, int) for place in places]
        is_headed = side[0].facts.get("party_rule") not in ("signer", "heading") and side[0].party
        return bool(is_headed) or not known or any(_are_level(place, other) for place in side for other in known)

    def _has_neighbour(self, place: ContractPlace, own: list[ContractPlace]) -> bool:
        others = (other for other in self.party_places if not any(other is each for each in own))
        return any(abs(other.page.number - place.page.number) <= _MAX_PAGES_BETWEEN_SIDES for other in others)


def _are_level(one: ContractPlace, other: ContractPlace) -> bool:
    distance = abs(one.region.box[3] - other.region.box[3])
    return one.page is other.page and distance < _MAX_LEVEL_SHARE * (one.page.height or 0)


def _places(pages: Sequence[Page]) -> Iterator[ContractPlace]:
    exhibit = None
    for page in pages:
        # A file that opens as `Exhibit 10.2` is itself the contract.
        exhibit = (page.details or {}).get("exhibit", exhibit) if page.number > 1 else None
        for region in page.regions:
            misplaced = (region.details or {}).get("last_page") and page is not pages[-1]
            if region.kind == PLACE and region.label != DISMISSED and not misplaced:
                yield ContractPlace(page, region, exhibit)


def _with_counterparts_merged(places: list[ContractPlace]) -> list[ContractPlace]:
    """Copies of one signature page that follow each other, each signed by different parties, count as one."""
    kept: list[list[ContractPlace]] = []
    last_page = None
    for number, group in groupby(places, key=lambda place: place.page.number):
        on_page = list(group)
        if kept and last_page == number - 1 and _are_counterparts(kept[-1], on_page):
            kept[-1] = [
                first if second.region.label == EMPTY or first.region.label == SIGNED else second
                for first, second in zip(kept[-1], on_page, strict=True)
            ]
        else:
            kept.append(on_page)
        last_page = number
    return [place for on_page in kept for place in on_page]


def _are_counterparts(first: list[ContractPlace], second: list[ContractPlace]) -> bool:
    if len(first) != len(second) or not all(
        any(place.region.label == SIGNED for place in on_page) for on_page in (first, second)
    ):
        return False
    pairs = list(zip(first, second, strict=True))
    if any(one.region.label == other.region.label == SIGNED for one, other in pairs):
        return False
    return all(_is_same_party(one, other) and _lie_alike(one, other) for one, other in pairs)


def _is_same_party(one: ContractPlace, other: ContractPlace) -> bool:
    return bool(one.party and other.party) and one.exhibit == other.exhibit and is_same_name(one.party, other.party)


def _lie_alike(one: ContractPlace, other: ContractPlace) -> bool:
    corners = [
        (place.region.box[2] / (place.page.width or 1), place.region.box[3] / (place.page.height or 1))
        for place in (one, other)
    ]
    return all(abs(first - second) < 0.06 for first, second in zip(*corners, strict=True))
