"""One verdict and its reason from the places on all the pages of a contract."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from rapidfuzz import fuzz

from inkmill.page import Page, Region, Verdict
from inkmill.signatures.policy import DISMISSED, EMPTY, MARK, NOT_ACCEPTED, PLACE, SIGNED, UNCERTAIN, Policy

NOT_CHECKED = "Neither the cryptographic validity of a digital signature nor the signer's identity is checked."
_MAX_NAMED = 6


class ContractPlace(NamedTuple):
    page: Page
    region: Region
    exhibit: str | None

    @property
    def facts(self) -> Any:
        return self.region.details or {}

    @property
    def name(self) -> str:
        party, role = self.facts.get("party"), self.facts.get("role", "party")
        if role == "party" or (party and role in party.casefold()):
            return party or "unnamed party"
        return f"{role} {party}" if party else role

    def described(self) -> str:
        kind = (self.facts.get("mark") or "").replace("_", " ")
        refused = f"{kind} mark not accepted" if self.region.label == NOT_ACCEPTED else None
        doubt = self.facts.get("note") if self.region.label == UNCERTAIN else None
        return f"{self.name} ({', '.join(filter(None, (f'page {self.page.number}', self.exhibit, refused, doubt)))})"


def judge_contract(pages: Sequence[Page], policy: Policy, template_size: int = 0) -> Verdict:
    """`template_size` is the number of places that `--fields` gave."""
    found = list(_places(pages))
    merged = _with_counterparts_merged(found)
    places = [place for place in merged if place.region.label == SIGNED or not _is_optional(place, policy)]
    signed = [place for place in places if place.region.label == SIGNED]
    missing = [place for place in places if place.region.label in (EMPTY, NOT_ACCEPTED)]
    doubtful = [place for place in places if place.region.label == UNCERTAIN]
    unseen = Counter(kind for page in pages for kind in (page.details or {}).get("invisible_signatures", ()))
    kinds = {place.facts.get("mark") for place in found} | ({"digital_signature"} if unseen else set())
    details = {
        "expected": len(places),
        "signed": len(signed),
        "missing": [place.name for place in missing],
        "doubtful": [place.name for place in doubtful],
        "marks": sorted(filter(None, kinds)),
    }
    failed = [page for page in pages if page.status == "failed"]
    if len(failed) == len(pages):
        return Verdict("unreadable", (failed and failed[0].error) or "There is no page.", details)

    verdict, reason = (
        _tally(signed, missing, doubtful) if places else _without_places(pages, unseen, policy, bool(found))
    )
    if review_reason := _review_reason(pages, found, verdict, unseen, template_size):
        verdict, reason = "needs_review", f"{review_reason} {reason}"
    sentences = [reason]
    if len(merged) < len(found):
        sentences.append("It is signed in counterparts.")
    if len(places) < len(merged):
        sentences.append(f"Optional places left empty: {len(merged) - len(places)}.")
    if "digital_signature" in kinds:
        sentences.append(NOT_CHECKED)
    return Verdict(verdict, " ".join(sentences), details)


def _places(pages: Sequence[Page]) -> Iterator[ContractPlace]:
    exhibit = None
    for page in pages:
        exhibit = (page.details or {}).get("exhibit", exhibit)
        for region in page.regions:
            misplaced = (region.details or {}).get("last_page") and page is not pages[-1]
            if region.kind == PLACE and region.label != DISMISSED and not misplaced:
                yield ContractPlace(page, region, exhibit)


def _is_optional(place: ContractPlace, policy: Policy) -> bool:
    return place.facts.get("role") in policy.optional or bool(place.exhibit and "exhibit" in policy.optional)


def _tally(signed: list[ContractPlace], missing: list[ContractPlace], doubtful: list[ContractPlace]) -> tuple[str, str]:
    total = len(signed) + len(missing) + len(doubtful)
    reason = f"{len(signed)} of {total} {'place is' if total == 1 else 'places are'} signed."
    for heading, places in (("Missing", missing), ("Uncertain", doubtful)):
        if places:
            more = f" and {len(places) - _MAX_NAMED} more" if len(places) > _MAX_NAMED else ""
            reason += f" {heading}: {'; '.join(place.described() for place in places[:_MAX_NAMED])}{more}."
    # With one place signed and another empty, no doubt about a third changes the verdict.
    if signed and missing:
        return "partly_signed", reason
    return "needs_review" if doubtful else "signed" if signed else "unsigned", reason


def _without_places(pages: Sequence[Page], unseen: Counter[str], policy: Policy, any_optional: bool) -> tuple[str, str]:
    if unseen["approval"]:
        if "digital_signature" in policy.accepted and not any_optional:
            return "signed", "It has no visible place to sign, and holds an invisible digital signature."
        return "needs_review", "It holds only an invisible digital signature."
    if unseen:
        return "needs_review", "It has no visible place to sign, and holds only a certifying digital signature."
    if marked := [page for page in pages if any(each.kind == MARK and each.parent is None for each in page.regions)]:
        return "needs_review", f"Page {marked[0].number} bears a signature, but no place to sign was found."
    return (
        "no_signature_block",
        "No required place to sign was found." if any_optional else "No place to sign was found.",
    )


def _review_reason(
    pages: Sequence[Page], found: list[ContractPlace], verdict: str, unseen: Counter[str], template_size: int
) -> str | None:
    """A reason why the tally may not be the whole story."""
    if failed := [page for page in pages if page.status == "failed"]:
        others = f" and {len(failed) - 1} more" if len(failed) > 1 else ""
        return f"Page {failed[0].number}{others} could not be read ({(failed[0].error or '').rstrip('.')})."
    details = [region.details or {} for page in pages for region in page.regions]
    if len({each["field"] for each in details if "field" in each}) < template_size:
        return "It lacks a page that the template names."
    if verdict == "unsigned" and unseen["approval"]:
        return "It holds an invisible digital signature, which belongs to no place."
    if verdict == "signed" and found and not template_size:
        if all(place.facts.get("source") == "mark" for place in found) and len(pages) - pages.index(found[-1].page) > 2:
            return "Only a letter at its front seems to be signed."
        if all(place.facts.get("role", "party") != "party" for place in found):
            return "No place for a party was found, only for witnesses and the like."
    return None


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
    names = [(place.facts.get("party") or "").casefold() for place in (one, other)]
    # `Party A` and `Party B` are close too, so only long names may differ by a misread letter.
    return all(names) and one.exhibit == other.exhibit and fuzz.ratio(*names) >= 90


def _lie_alike(one: ContractPlace, other: ContractPlace) -> bool:
    corners = [
        (place.region.box[2] / (place.page.width or 1), place.region.box[3] / (place.page.height or 1))
        for place in (one, other)
    ]
    return all(abs(first - second) < 0.06 for first, second in zip(*corners, strict=True))
