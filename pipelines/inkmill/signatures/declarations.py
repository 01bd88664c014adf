"""What the rest of inkmill knows of the signatures pipeline."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, ClassVar

from inkmill.declarations import Declarations
from inkmill.signatures.policy import DISMISSED, EMPTY, MARK, NOT_ACCEPTED, PLACE, SIGNED

if TYPE_CHECKING:
    from inkmill.export.report import Findings, Sheet


class SignaturesDeclarations(Declarations):
    description = "whether contracts are signed"
    unit_kind = PLACE
    editing = "states"
    editor = "inkmill.signatures.edits:PlaceEditor"
    searched_details = ("party",)
    unit_labels = (SIGNED, EMPTY, NOT_ACCEPTED, DISMISSED)
    non_text_kinds = (MARK, PLACE)
    verdicts = ("unsigned", "partly_signed", "needs_review", "unreadable", "no_signature_block", "signed")
    review_verdicts = ("signed", "partly_signed", "unsigned", "no_signature_block", "unreadable")
    audited_verdict = "signed"
    verdict_risks: ClassVar[Mapping[str, float]] = {"needs_review": 2.0, "no_signature_block": 0.3, "unreadable": 0.3}
    review_views = ("contracts", "audit")

    @classmethod
    def sheets(cls, findings: Findings) -> Iterable[Sheet]:
        from inkmill.signatures.report import sheets

        return sheets(findings)
