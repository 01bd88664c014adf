"""Evidence against a verdict. Each rule gives a sentence for the reason, and the page to look at."""

from collections.abc import Callable, Iterator
from itertools import groupby
from typing import NamedTuple

from rapidfuzz import fuzz

from inkmill.signatures.contract import Contract
from inkmill.signatures.digital import BROKEN, INTACT
from inkmill.signatures.pagination import gaps_in
from inkmill.signatures.parties import is_same_name
from inkmill.signatures.stamps import VOIDING

_MAX_PAGES_TO_SIGNATURES = 2
_MIN_SAME_ENVELOPE_RATIO = 62
"""Two readings of one number by OCR score above this, and two random numbers about 35."""

Found = Iterator[tuple[str, int]]


class Objection(NamedTuple):
    rule: str
    sentence: str
    page: int
    overrules: bool
    """It puts this verdict in doubt, and is not merely worth knowing."""


def _failed_page(contract: Contract) -> Found:
    if failed := [page for page in contract.pages if page.status == "failed"]:
        others = f" and {len(failed) - 1} more" if len(failed) > 1 else ""
        cause = (failed[0].error or "").rstrip(".")
        yield f"Page {failed[0].number}{others} could not be read ({cause}).", failed[0].number


def _template_page(contract: Contract) -> Found:
    details = [region.details or {} for page in contract.pages for region in page.regions]
    if len({each["field"] for each in details if "field" in each}) < contract.template_size:
        yield "It lacks a page that the template names.", 1


def _void(contract: Contract) -> Found:
    for page, word in contract.notes("stamp"):
        if VOIDING.search(word):
            yield f"Page {page.number} is stamped {word}.", page.number


def _draft(contract: Contract) -> Found:
    first_place = contract.party_places[0].page if contract.party_places else None
    for page, word in contract.notes("stamp"):
        # An exhibit may well hold a sample.
        if not VOIDING.search(word) and (first_place is None or page.number <= first_place.number):
            yield f"Page {page.number} is marked {word}.", page.number


def _attachment(contract: Contract) -> Found:
    for page, names in contract.notes("attachments"):
        yield f"It embeds {', '.join(names[:3])}, which may be another agreement and was not read.", page.number


def _broken_signature(contract: Contract) -> Found:
    for page, signatures in contract.notes("digital_signatures"):
        for signature in signatures:
            if signature["integrity"] == BROKEN:
                signer = signature["signer"]
                yield (
                    f"The digital signature of {signer} is broken: the file is not the one that was signed.",
                    page.number,
                )
            elif signature["integrity"] != INTACT:
                yield f"The digital signature in the field {signature['field']} could not be verified.", page.number


def _changed(contract: Contract) -> Found:
    for page, change in contract.notes("changed"):
        yield f"It was changed after a digital signature: {change}.", page.number


def _invisible_signature(contract: Contract) -> Found:
    invisible = [each for each in contract.listed("digital_signatures") if not each["visible"]]
    if invisible or contract.listed("invisible_signatures"):
        yield "It holds an invisible digital signature, which belongs to no place and signs for no party.", 1


def _unseen_signature(contract: Contract) -> Found:
    for page, trail in contract.notes("audit_trail"):
        if trail["signed"]:
            yield "Its audit trail has a signature that no place shows.", page.number


def _page_numbers(contract: Contract) -> Found:
    pages, opening = contract.pages, contract.opening and contract.opening[1]["page"]
    numbers = [(page.details or {}).get("page_numbers", ()) for page in pages]
    for gap in gaps_in(numbers, next((at for at, page in enumerate(pages) if page.number == opening), None)):
        yield f"{gap.described()}, by the printed numbers.", pages[gap.beside].number


def _signature_page(contract: Contract) -> Found:
    for page, words in contract.notes("announcement"):
        later = (place.page.number - page.number for place in contract.found)
        if not any(0 <= distance <= _MAX_PAGES_TO_SIGNATURES for distance in later):
            yield f'Page {page.number} says "{words}", but no place to sign follows.', page.number


def _envelopes(contract: Contract) -> Found:
    """Pages of two envelopes are one contract's only in an exhibit, or where each envelope has every side's place."""
    exhibits = [page.number for page, _ in contract.notes("exhibit") if page.number > 1]
    last_place = max((place.page.number for place in contract.party_places), default=0)
    end = min((number for number in exhibits if number > last_place), default=contract.pages[-1].number + 1)
    runs: list[tuple[list[str], list[int]]] = []
    for page, numbers in contract.notes("envelopes"):
        if page.number < end or "audit_trail" in (page.details or {}):
            if not (runs and _share_envelope(runs[-1][0], numbers)):
                runs.append((numbers, []))
            runs[-1][1].append(page.number)
    for _, pages in runs if len(runs) > 1 else ():
        if not all(any(place.page.number in pages for place in side) for side in contract.sides.values()):
            first, second = runs[0][1][-1], runs[1][1][0]
            yield f"Pages {first} and {second} come from different e-signature envelopes.", second


def _share_envelope(first: list[str], second: list[str]) -> bool:
    return any(fuzz.ratio(one, other) >= _MIN_SAME_ENVELOPE_RATIO for one in first for other in second)


def _audit_trail(contract: Contract) -> Found:
    trails = contract.notes("audit_trail")
    for _, run in groupby(enumerate(trails), key=lambda each: each[1][0].number - each[0]):
        pages = [each for _, each in run]
        done = [name for _, trail in pages for name in (*trail["signed"], *trail["excused"])]
        for page, trail in pages:
            if trail["failure"]:
                yield f'Its audit trail says "{trail["failure"]}".', page.number
            for name in trail["asked"]:
                if not any(is_same_name(name, other) for other in done):
                    yield f"Its audit trail shows that {name} was asked to sign, and no signature.", page.number


def _party_without_place(contract: Contract) -> Found:
    if contract.opening and not contract.template_size and (absent := contract.parties_without_place):
        names = " or ".join(party.described() or "a party that it leaves unnamed" for party in absent)
        yield f"No place to sign was found for {names.rstrip('.')}.", contract.opening[1]["page"] or 1


def _one_side(contract: Contract) -> Found:
    places, kind = contract.party_places, contract.opening and contract.opening[1]["kind"]
    if contract.template_size or contract.parties:
        return
    # Results of release 0.1.0 have no `rule`, and nothing of the opening either.
    was_read = any("rule" in place.facts for place in places)
    is_one_signers = kind == "unilateral" or (
        not kind and all(each.facts.get("source") == "pdf_field" for each in places)
    )
    if not places:
        yield "No place for a party was found, only for witnesses and the like.", contract.places[0].page.number
    elif len(contract.sides) < 2 and was_read and not is_one_signers:
        yield f"Only one party has a place to sign: {places[0].name.rstrip('.')}.", places[0].page.number


_ALL = ("signed", "partly_signed", "unsigned", "no_signature_block")
_RULES: dict[str, tuple[Callable[[Contract], Found], tuple[str, ...], tuple[str, ...]]] = {
    # The rule, the verdicts that it sends to review, and those that it only remarks on.
    "failed_page": (_failed_page, _ALL, ()),
    "template_page": (_template_page, _ALL, ()),
    "void": (_void, _ALL, ()),
    "broken_signature": (_broken_signature, ("signed", "no_signature_block"), _ALL),
    "changed_after_signing": (_changed, ("signed", "no_signature_block"), _ALL),
    "attachment": (_attachment, _ALL, ()),
    "signature_page": (_signature_page, ("signed", "no_signature_block"), _ALL),
    "page_numbers": (_page_numbers, ("signed", "no_signature_block"), _ALL),
    "envelopes": (_envelopes, ("signed",), ()),
    "audit_trail": (_audit_trail, ("signed",), _ALL),
    "draft": (_draft, ("signed",), _ALL),
    "party_without_place": (_party_without_place, ("signed",), ()),
    "one_side": (_one_side, ("signed",), ()),
    "unseen_signature": (_unseen_signature, ("unsigned",), ()),
    "invisible_signature": (_invisible_signature, ("unsigned", "no_signature_block"), ()),
}


def objections_to(verdict: str, contract: Contract) -> list[Objection]:
    """The first that each rule finds."""
    return [
        Objection(name, *found, verdict in overruled)
        for name, (rule, overruled, remarked) in _RULES.items()
        if verdict in overruled + remarked and (found := next(rule(contract), None))
    ]
