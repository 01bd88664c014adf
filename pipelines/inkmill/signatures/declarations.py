"""What the rest of inkmill knows of the signatures pipeline."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, ClassVar

from inkmill.declarations import Declarations
from inkmill.signatures.policy import DISMISSED, EMPTY, MARK, NOT_ACCEPTED, PLACE, SIGNED

if TYPE_CHECKING:
    from inkmill.export.report import Findings, Sheet

_UNREADABLE = {
    ".doc .docx .docm .dot .dotx .odt .rtf .pages .wpd .wps": "It is a word processor's file. Save it as a PDF.",
    ".xls .xlsx .xlsm .ods .ppt .pptx .odp .xps .oxps .ofd": "It is an office file. Save it as a PDF.",
    ".eml .emlx .msg .mbox .pst .ost": "It is an e-mail. Save its attachments, or print it to a PDF.",
    ".htm .html .mht .mhtml": "It is a web page. Print it to a PDF.",
    ".p7m .p7s .asice .sce .bdoc": "It is a signature container. Take the contract out of it.",
    ".rar .7z .tar .tgz": "It is an archive of a kind that is not opened. Unpack it.",
}


class SignaturesDeclarations(Declarations):
    description = "whether contracts are signed"
    unit_kind = PLACE
    editing = "states"
    editor = "inkmill.signatures.edits:PlaceEditor"
    searched_details = ("party",)
    unit_labels = (SIGNED, EMPTY, NOT_ACCEPTED, DISMISSED)
    non_text_kinds = (MARK, PLACE)
    unreadable_suffixes: ClassVar[Mapping[str, str]] = {
        suffix: cause for suffixes, cause in _UNREADABLE.items() for suffix in suffixes.split()
    }
    verdicts = ("unsigned", "partly_signed", "needs_review", "unreadable", "no_signature_block", "signed")
    review_verdicts = ("signed", "partly_signed", "unsigned", "no_signature_block", "unreadable")
    audited_verdict = "signed"
    verdict_risks: ClassVar[Mapping[str, float]] = {"needs_review": 2.0, "no_signature_block": 0.3, "unreadable": 0.3}
    review_views = ("contracts", "audit")

    @classmethod
    def sheets(cls, findings: Findings) -> Iterable[Sheet]:
        from inkmill.signatures.report import sheets

        return sheets(findings)
