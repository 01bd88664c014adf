"""The report for a legal team: a sheet of contracts, exceptions first, and a sheet of places."""

import hashlib
import posixpath
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from inkmill.export.report import Cell, EvidenceCell, Findings, LinkCell, Sheet
from inkmill.signatures.declarations import SignaturesDeclarations
from inkmill.signatures.policy import DISMISSED, EMPTY, NOT_ACCEPTED, PLACE, SIGNED, UNCERTAIN

_STATES = (EMPTY, NOT_ACCEPTED, UNCERTAIN, SIGNED)
"""Most in need of a look first."""
_CONTRACT_COLUMNS = (
    *("document", "verdict", "every_party_signed", "reason", "places", "signed", "missing", "uncertain", "marks"),
    *("pages", "failed_pages", "evidence", "models", "file", "copy_of", "parties", "digital_signatures"),
)
_PLACE_COLUMNS = (
    *("document", "page", "party", "role", "caption", "state", "mark", "confidence", "note"),
    *("x0", "y0", "x1", "y1", "evidence", "name", "title", "date", "attention"),
)
_ANSWERS = {True: "yes", False: "no", None: "unknown"}


class _File(NamedTuple):
    link: LinkCell | None = None
    copy_of: str | None = None


def sheets(findings: Findings) -> list[Sheet]:
    if findings.options.get("crops"):
        rows = ((page.document, page.label, page.confidence, page.error) for page in findings.pages())
        return [Sheet("crops", ("document", "label", "confidence", "error"), rows)]
    return [
        Sheet("contracts", _CONTRACT_COLUMNS, _contracts(findings)),
        Sheet("places", _PLACE_COLUMNS, _places(findings)),
    ]


def _contracts(findings: Findings) -> Iterator[list[Cell]]:
    evidence, files = _most_telling_evidence(findings), dict(_files(findings))
    for verdict in SignaturesDeclarations.verdicts:
        for document in findings.documents():
            if (document.verdict or "unreadable") != verdict:
                continue
            details, picture = document.details or {}, evidence.get(document.document)
            file = files.get(document.document, _File())
            yield [
                *(document.document, verdict, _ANSWERS[details.get("every_party_signed")], document.reason),
                *(details.get("expected"), details.get("signed")),
                *("; ".join(details.get(key, ())) for key in ("missing", "doubtful", "marks")),
                *(document.pages, document.failed_pages, picture and picture._replace(shown=verdict != "signed")),
                *(findings.models, file.link, file.copy_of),
                *("; ".join(details.get(key, ())) for key in ("parties", "digital_signatures")),
            ]


def _files(findings: Findings) -> Iterator[tuple[str, _File]]:
    """Where each contract lies, and the first contract that has the very same bytes."""
    firsts: dict[bytes, str] = {}
    for document, group in groupby(findings.sources(), key=lambda source: source.document):
        pages = list(group)
        is_one_file = pages[0].address == pages[-1].address
        address = pages[0].address if is_one_file else posixpath.dirname(pages[0].address)
        digests = [page.digest for page in pages]
        first = firsts.setdefault(hashlib.sha256(repr(digests).encode()).digest(), document) if all(digests) else None
        yield document, _File(LinkCell(address), None if first == document else first)


def _most_telling_evidence(findings: Findings) -> dict[str, EvidenceCell]:
    """The picture that each verdict names. Without one, that of the first empty place, or else of the first place."""
    named = {each.document: (each.details or {}).get("evidence") for each in findings.documents()}
    best: dict[str, tuple[int, EvidenceCell]] = {}
    for page in findings.pages():
        ranked = [
            (_STATES.index(place.label), name)
            for place in page.regions
            if place.kind == PLACE and place.label in _STATES and (name := (place.details or {}).get("evidence"))
        ]
        if (wanted := named.get(page.document)) and wanted[0] == page.number:
            ranked.append((-1, wanted[1]))
        for rank, name in ranked:
            if page.document not in best or rank < best[page.document][0]:
                best[page.document] = rank, EvidenceCell(replace(page, regions=(), details=None), name)
    return {document: evidence for document, (_, evidence) in best.items()}


def _places(findings: Findings) -> Iterator[list[Cell]]:
    for page in findings.pages():
        for place in page.regions:
            if place.kind == PLACE and place.label != DISMISSED:
                details = place.details or {}
                block, attention = (details.get(key) for key in ("evidence", "attention"))
                yield [
                    *(page.document, page.number, details.get("party"), details.get("role"), place.text, place.label),
                    *(details.get("mark"), round(place.confidence, 3), details.get("note"), *place.box),
                    block and EvidenceCell(page, block, shown=place.label != SIGNED),
                    *(details.get(key) for key in ("name", "title", "date")),
                    attention and EvidenceCell(page, attention),
                ]
