"""The queue of contracts, and the audit of those called signed."""

from __future__ import annotations

import math
from contextlib import suppress
from typing import Any

import numpy as np

from inkmill.errors import UsageError
from inkmill_worker.review.pages import region_json
from inkmill_worker.search.finding import Query
from inkmill_worker.search.index import Index

_CONFIDENCE = 0.95
_LISTED = 60
_COLUMNS = "document, pages, verdict, predicted, reason, settled, ruled"


def queue(index: Index, verdict: str = "", name: str = "") -> dict[str, Any]:
    """The riskiest of those that nobody has settled, or with `verdict` "settled" the others, or with "all" both.

    `name` is part of a file's name, or the start of a party's, even one that has no place.
    """
    where = "verdict IS NOT NULL AND :verdict IN ('', 'all', 'settled', verdict)"
    where += "" if verdict == "all" else " AND settled = (:verdict = 'settled')"
    values = {"verdict": verdict, "name": name.casefold()}
    if name:
        named = "instr(casefold(document), :name) OR instr(parties, :name)"
        with suppress(UsageError):  # It has no letter to search for.
            party = Query(f"{name}*")
            values |= party.values
            pages = f"SELECT rowid FROM phrases WHERE {party.condition}"
            named += f" OR document IN (SELECT document FROM pages WHERE id IN ({pages}))"
        where += f" AND ({named})"
    query = f"SELECT {_COLUMNS} FROM documents WHERE {where} ORDER BY risk DESC, id LIMIT {_LISTED}"
    left = index.db.value(f"SELECT count(*) FROM documents WHERE {where}", values)
    return {"contracts": index.db.dicts(query, values), "left": left}


def audit(index: Index) -> dict[str, Any]:
    """Contracts called signed, in a fixed random order. Only the unbroken run of settled ones at its head counts,
    since any that were picked out for a reason would bias the estimate."""
    drawn = "FROM documents WHERE predicted = :audited"
    values = {"audited": index.declared.audited_verdict}
    waiting = index.db.dicts(
        f"SELECT {_COLUMNS}, hex(lot) AS lot {drawn} AND NOT settled ORDER BY documents.lot LIMIT {_LISTED}", values
    )
    end = bytes.fromhex(waiting[0]["lot"]) if waiting else b"\xff" * 9
    size, errors = index.db(
        f"SELECT count(*), total(verdict != :audited) {drawn} AND lot < :end", values | {"end": end}
    ).fetchone()
    total = index.db.value(f"SELECT count(*) {drawn}", values)
    bound = errors / total if size == total > 0 else error_bound(int(errors), size)
    return {"contracts": waiting, "left": total - size, "total": total, "size": size, "errors": errors, "bound": bound}


def error_bound(errors: int, size: int) -> float:
    """The one-sided Clopper-Pearson limit: any higher error rate would rarely give so few errors."""
    counts = np.arange(errors + 1)
    ways = np.array([math.lgamma(size + 1) - math.lgamma(k + 1) - math.lgamma(size - k + 1) for k in counts.tolist()])
    low, high = 0.0, 1.0
    for _ in range(40):
        rate = (low + high) / 2
        probability = np.exp(ways + counts * math.log(rate) + (size - counts) * math.log1p(-rate)).sum()
        low, high = (rate, high) if probability > 1 - _CONFIDENCE else (low, rate)
    return high


def contract(index: Index, document: str) -> dict[str, Any]:
    if not (found := index.db.dicts(f"SELECT {_COLUMNS} FROM documents WHERE document = ?", [document])):
        raise UsageError(f"The results have no contract {document}, or it is not indexed yet.")
    pages = index.pages(document)
    places = [
        {
            "page": page.number,
            "has_evidence": (region.details or {}).get("evidence") in page.evidence,
            **region_json(region),
        }
        for page in pages
        for region in page.regions
        if region.kind == index.declared.unit_kind
    ]
    sizes = [{"page": page.number, "width": page.width, "height": page.height, "error": page.error} for page in pages]
    return {**found[0], "places": places, "scans": sizes}
