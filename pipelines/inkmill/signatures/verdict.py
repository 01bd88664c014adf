"""One verdict and its reason: the tally of a contract's places, unless something speaks against it."""

from collections.abc import Iterator, Sequence

from inkmill.page import Page, Verdict
from inkmill.signatures.contract import Contract, ContractPlace
from inkmill.signatures.digital import described
from inkmill.signatures.evidence import PAGE_PICTURE
from inkmill.signatures.objections import Objection, objections_to
from inkmill.signatures.parties import is_same_name
from inkmill.signatures.policy import EMPTY, MARK, NOT_ACCEPTED, SIGNED, UNCERTAIN, Policy

_MAX_NAMED = 6
_MIN_FAINT_MARK_SCORE = 0.1
_REVIEW = "needs_review"


def judge_contract(pages: Sequence[Page], policy: Policy, template_size: int = 0) -> Verdict:
    """`template_size` is the number of places that `--fields` gave."""
    contract = Contract(pages, template_size)
    states = [(place, _state(place, contract, policy)) for place in contract.places]
    counted = [(place, state) for place, state in states if state == SIGNED or not _is_optional(place, policy)]
    signed, missing, doubtful = (
        [place for place, state in counted if state in wanted]
        for wanted in ((SIGNED,), (EMPTY, NOT_ACCEPTED), (UNCERTAIN,))
    )
    signatures = contract.listed("digital_signatures")
    kinds = {place.facts.get("mark") for place in contract.found} | {"digital_signature" if signatures else None}
    details = {
        "expected": len(counted),
        "signed": len(signed),
        "missing": [place.name for place in missing],
        "doubtful": [place.name for place in doubtful],
        "marks": sorted(filter(None, kinds)),
    }
    if all(page.status == "failed" for page in pages):
        return Verdict("unreadable", (pages and pages[0].error) or "There is no page.", details)

    verdict, tally = _tally(signed, missing, doubtful) if counted else _without_places(contract)
    # A contract that is in doubt anyway should still show all that stands between it and `signed`.
    objections = objections_to(
        verdict if verdict != _REVIEW else "signed" if counted else "no_signature_block", contract
    )
    overruling = [objection for objection in objections if objection.overrules]
    sentences = [
        *(objection.sentence for objection in overruling),
        tally,
        *(objection.sentence for objection in objections if not objection.overrules),
        *_remarks(contract, len(states) - len(counted)),
    ]
    verdict = _REVIEW if overruling else verdict
    details |= {
        "every_party_signed": _every_party_signed(contract, states),
        "parties": [party.described() for party in contract.parties],
        "objections": [objection.rule for objection in objections],
        "digital_signatures": list(map(described, signatures)),
        "evidence": _evidence(contract, overruling, [*missing, *doubtful, *signed]),
    }
    return Verdict(verdict, " ".join(sentences), details)


def _state(place: ContractPlace, contract: Contract, policy: Policy) -> str | None:
    """An audit trail settles a faint or disputed mark, if it has the block's signer signing."""
    name = place.facts.get("name")
    is_unsettled = place.region.label in (UNCERTAIN, EMPTY) and "review" not in place.facts
    has_mark = place.facts.get("rule") in ("blank", "disagreement") and place.facts["score"] >= _MIN_FAINT_MARK_SCORE
    if name and is_unsettled and has_mark:
        signers = [signer for _, trail in contract.notes("audit_trail") for signer in trail["signed"]]
        if "e_signature" in policy.accepted and any(is_same_name(name, signer) for signer in signers):
            return SIGNED
    return place.region.label


def _is_optional(place: ContractPlace, policy: Policy) -> bool:
    return place.role in policy.optional or bool(place.exhibit and "exhibit" in policy.optional)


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
    # Nor does a further empty place, which may be none.
    if missing and all(place.facts.get("guessed") for place in doubtful):
        return "unsigned", reason
    return _REVIEW if doubtful else "signed", reason


def _without_places(contract: Contract) -> tuple[str, str]:
    for page in contract.pages:
        if any(region.kind == MARK and region.parent is None for region in page.regions):
            return _REVIEW, f"Page {page.number} bears a signature, but no place to sign was found."
    if contract.notes("audit_trail"):
        return _REVIEW, "It has an audit trail, but no place to sign was found."
    return "no_signature_block", f"No {'required place' if contract.found else 'place'} to sign was found."


def _remarks(contract: Contract, optional: int) -> Iterator[str]:
    if len(contract.places) < len(contract.found):
        yield "It is signed in counterparts."
    if optional:
        yield f"Optional places left empty: {optional}."
    if signers := dict.fromkeys(name for _, trail in contract.notes("audit_trail") for name in trail["signed"]):
        yield f"Its audit trail has signatures by {', '.join(signers)}."
    if any(place.facts.get("mark") == "digital_signature" and not _is_verified(place) for place in contract.found):
        yield "A digital signature that is only a picture cannot be verified."


def _is_verified(place: ContractPlace) -> bool:
    return bool(place.facts.get("rule") == "verified_field")


def _every_party_signed(contract: Contract, states: list[tuple[ContractPlace, str | None]]) -> bool | None:
    """Whatever witnesses and exhibits lack. None where it takes a person to say."""
    own = {state for place, state in states if any(place is each for each in contract.party_places)}
    if own & {EMPTY, NOT_ACCEPTED} or not contract.found:
        return False if own or not objections_to("no_signature_block", contract) else None
    return True if own == {SIGNED} and not objections_to("signed", contract) else None


def _evidence(contract: Contract, objections: list[Objection], places: list[ContractPlace]) -> list[int | str] | None:
    """The page and the name of the picture that tells most."""
    pictured = [page.number for page in contract.pages if PAGE_PICTURE in page.evidence]
    shown = [[place.page.number, name] for place in places if (name := place.facts.get("evidence"))]
    for objection in objections:
        if objection.page in pictured:
            return [objection.page, PAGE_PICTURE]
        shown.sort(key=lambda each: abs(each[0] - objection.page))
        break
    return shown[0] if shown else [pictured[-1], PAGE_PICTURE] if pictured else None
