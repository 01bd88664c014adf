"""The report for a legal team: a sheet of contracts, exceptions first, and a sheet of places."""

from collections.abc import Iterator
from dataclasses import replace

from inkmill.export.report import Cell, Evidence, Findings, Sheet
from inkmill.signatures.declarations import SignaturesDeclarations
from inkmill.signatures.policy import DISMISSED, EMPTY, NOT_ACCEPTED, PLACE, SIGNED, UNCERTAIN

_STATES = (EMPTY, NOT_ACCEPTED, UNCERTAIN, SIGNED)
"""Most in need of a look first."""
_CONTRACT_COLUMNS = (
    *("document", "verdict", "reason", "places", "signed", "missing", "uncertain", "marks"),
    *("pages", "failed_pages", "evidence", "models"),
)
_PLACE_COLUMNS = (
    *("document", "page", "party", "role", "caption", "state", "mark", "confidence", "note"),
    *("x0", "y0", "x1", "y1", "evidence"),
)


def sheets(findings: Findings) -> list[Sheet]:
    if findings.options.get("crops"):
        rows = ((page.document, page.label, page.confidence, page.error) for page in findings.pages())
        return [Sheet("crops", ("document", "label", "confidence", "error"), rows)]
    return [
        Sheet("contracts", _CONTRACT_COLUMNS, _contracts(findings)),
        Sheet("places", _PLACE_COLUMNS, _places(findings)),
    ]


def _contracts(findings: Findings) -> Iterator[list[Cell]]:
    evidence = _most_telling_evidence(findings)
    for verdict in SignaturesDeclarations.verdicts:
        for document in findings.documents():
            if (document.verdict or "unreadable") != verdict:
                continue
            details = document.details or {}
            yield [
                *(document.document, verdict, document.reason, details.get("expected"), details.get("signed")),
                *("; ".join(details.get(key, ())) for key in ("missing", "doubtful", "marks")),
                *(document.pages, document.failed_pages, evidence.get(document.document), findings.models),
            ]


def _most_telling_evidence(findings: Findings) -> dict[str, Evidence]:
    """For each contract, the picture of its first empty place, or else of its first place."""
    best: dict[str, tuple[int, Evidence]] = {}
    for page in findings.pages():
        for place in page.regions:
            if place.kind == PLACE and place.label in _STATES and (name := (place.details or {}).get("evidence")):
                rank = _STATES.index(place.label)
                if page.document not in best or rank < best[page.document][0]:
                    best[page.document] = rank, Evidence(replace(page, regions=()), name)
    return {document: evidence for document, (_, evidence) in best.items()}


def _places(findings: Findings) -> Iterator[list[Cell]]:
    for page in findings.pages():
        for place in page.regions:
            if place.kind == PLACE and place.label != DISMISSED:
                details = place.details or {}
                yield [
                    *(page.document, page.number, details.get("party"), details.get("role"), place.text, place.label),
                    *(details.get("mark"), round(place.confidence, 3), details.get("note"), *place.box),
                    Evidence(page, details["evidence"]) if "evidence" in details else None,
                ]
