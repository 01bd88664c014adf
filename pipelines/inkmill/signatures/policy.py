"""The words in which places, marks and a user's policy are recorded."""

from typing import NamedTuple

from inkmill.errors import UsageError
from inkmill.page import Region

PLACE, MARK = "signature_field", "signature"
SIGNED, EMPTY, UNCERTAIN, NOT_ACCEPTED, DISMISSED = "signed", "empty", "uncertain", "not_accepted", "dismissed"
MARK_KINDS = ("handwriting", "e_signature", "digital_signature", "typed", "seal")
DEFAULT_ACCEPTED = ",".join(MARK_KINDS[:3])
OPTIONAL_KINDS = ("witness", "notary", "approval", "exhibit")


class Policy(NamedTuple):
    accepted: frozenset[str]
    """The kinds of mark that count as signed."""
    optional: frozenset[str]
    """The kinds of place that may stay empty."""

    @staticmethod
    def parse(accept: str, optional: str) -> "Policy":
        policy = Policy(_chosen("--accept", accept, MARK_KINDS), _chosen("--optional", optional, OPTIONAL_KINDS))
        if not policy.accepted:
            raise UsageError(f"--accept needs at least one of {', '.join(MARK_KINDS)}.")
        return policy


def _chosen(option: str, listed: str, choices: tuple[str, ...]) -> frozenset[str]:
    chosen = frozenset(listed.casefold().replace("-", "_").replace(",", " ").split())
    if unknown := sorted(chosen.difference(choices)):
        raise UsageError(f"{option} takes {', '.join(choices)}, not {unknown[0]!r}.")
    return chosen


def reviewed(place: Region, signed: bool) -> Region:
    """The place as a person has judged it."""
    details = {**(place.details or {}), "note": "decided in review"}
    return place._replace(label=SIGNED if signed else EMPTY, confidence=1.0, details=details)
