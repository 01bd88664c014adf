"""What the overview, the list of pages and the page view show."""

from __future__ import annotations

import hashlib
import json
from collections import Counter
from collections.abc import Mapping
from typing import Any

from inkmill.editing.edits import review_of
from inkmill.errors import UsageError
from inkmill.page import Region
from inkmill_worker.corrections.corrected import PageOutcome, SetAside, set_aside_of
from inkmill_worker.corrections.ledger import Action
from inkmill_worker.corrections.scans import SourcePageKey
from inkmill_worker.review.books.characters import SECTION
from inkmill_worker.search.index import Index, scan_of
from inkmill_worker.search.phrases import readable
from inkmill_worker.store.keys import RECEIPT
from inkmill_worker.system.secrets import public

LISTED = 100
_NAMED = 20
_BINS = 20
_BIN = f"min(CAST(confidence * {_BINS} AS INTEGER), {_BINS - 1})"
_FILTERS = {
    "name": "instr(casefold(document), casefold(:name))",
    "status": "status = :status",
    "error": "error = :error",
    "label": "label = :label",
    "flag": "instr(' ' || flags || ' ', ' ' || :flag || ' ')",
    "bin": f"{_BIN} = CAST(:bin AS INTEGER)",
    "checked": "checked",
    "corrected": "applied",
    "set_aside": "set_aside",
    "open": "risk > 0",
}
_ORDERS = {"risk": "risk DESC, id", "job": "id"}


def overview(index: Index) -> dict[str, Any]:
    db, results = index.db, index.results
    columns = "count(*) AS pages, sum(checked) AS checked, sum(applied > 0) AS corrected, sum(set_aside) AS set_aside"
    kinds = db.dicts(f"SELECT {_BIN} AS bin, flags, label, {columns} FROM pages GROUP BY 1, 2, 3")
    causes = (
        "SELECT error, count(*) AS pages, document, number, min(id) FROM pages WHERE error IS NOT NULL GROUP BY error"
    )
    return {
        "receipt": json.loads(results.store.read(RECEIPT)) if results.store.stat(RECEIPT) else None,
        "sources": results.job.plan.sources,
        "started": results.job.plan.started,
        "options": results.options,
        "bins": [sum(kind["pages"] for kind in kinds if kind["bin"] == at) for at in range(_BINS)],
        "flags": _tally([(flag, kind["pages"]) for kind in kinds for flag in kind["flags"].split()]),
        "labels": _tally([(kind["label"], kind["pages"]) for kind in kinds if kind["label"]]),
        "review": {name: sum(kind[name] for kind in kinds) for name in ("checked", "corrected", "set_aside")},
        "without_scan": _without_scan(index),
        "verdicts": db.dicts(
            "SELECT verdict, count(*) AS documents, sum(settled) AS settled FROM documents"
            " WHERE verdict IS NOT NULL GROUP BY verdict ORDER BY documents DESC"
        ),
        "causes": db.dicts(f"{causes} ORDER BY pages DESC, min(id) LIMIT 20"),
        "needy": db.dicts(
            "SELECT own.document, pages, own.doubts, worst, verdict, reason, flags, confidence FROM documents AS own"
            " CROSS JOIN pages ON pages.document = own.document AND number = worst"
            " WHERE settled = 0 AND own.risk > 0 ORDER BY own.risk DESC, own.id LIMIT 10"
        ),
    }


def listing(index: Index, asked: Mapping[str, str], start: int) -> dict[str, Any]:
    values = {name: asked[name] for name in _FILTERS if asked.get(name)}
    where = " AND ".join(_FILTERS[name] for name in values) or "1"
    if not (order := _ORDERS.get(asked.get("order", "risk"))):
        raise UsageError(f"An order is one of {', '.join(_ORDERS)}.")
    columns = "document, number, status, error, label, flags, confidence, doubts, risk, checked, applied, set_aside"
    # With a filter, sorting what passes is quicker than walking the index.
    sorting = f"+{order}" if values.keys() - {"open"} else order
    chosen = f"SELECT id FROM pages WHERE {where} ORDER BY {sorting} LIMIT {LISTED} OFFSET :start"
    query = f"SELECT {columns}, substr(units, 1, 160) AS text FROM pages JOIN texts USING (id) WHERE id IN ({chosen})"
    pages = index.db.dicts(f"{query} ORDER BY {order}", {**values, "start": start})
    total = index.db.value(f"SELECT count(*) FROM pages WHERE {where}", values)
    return {
        "pages": [page | {"text": readable(page["text"], index.by_character).strip()} for page in pages],
        "total": total,
        "step": LISTED,
    }


def page_view(index: Index, document: str, number: int) -> dict[str, Any]:
    row = index.row(document, number)
    page = index.page(row)
    units = {unit.id for unit in index.corrected.applier.editor(page, index.declared).units}

    def neighbour(where: str, order: str) -> dict[str, Any] | None:
        query = f"SELECT document, number FROM pages WHERE {where} ORDER BY {order} LIMIT 1"
        return next(iter(index.db.dicts(query, dict(row))), None)

    earlier = index.db.value("SELECT count(*) FROM pages WHERE volume = :volume AND id < :id", dict(row))
    facts = (
        "document",
        "number",
        "status",
        "error",
        "width",
        "height",
        "text",
        "label",
        "confidence",
        "flags",
        "details",
    )
    return {
        **{name: getattr(page, name) for name in facts},
        "regions": [region_json(region) | {"unit": region.id in units} for region in page.regions],
        "review": review_of(page.details) or {},
        "stamp": row["stamp"],
        "scan": hashlib.sha256(repr(scan_of(row).content).encode()).hexdigest()[:16],
        "volume": row["volume"],
        "section": earlier // SECTION,
        "previous": neighbour("id < :id", "id DESC"),
        "next": neighbour("id > :id", "id"),
        "neediest": neighbour("risk > 0 AND id != :id AND NOT checked", _ORDERS["risk"]),
    }


def region_json(region: Region) -> dict[str, Any]:
    return {**region._asdict(), "details": region.details or {}, "confidence": round(region.confidence or 0, 3)}


def history(index: Index, before: int, only_set_aside: bool = False) -> list[dict[str, Any]]:
    """The latest actions before that number. Undoing and restoring show on the action concerned."""
    ledger, found = index.ledger, []
    for number in range(min(before - 1, ledger.head), 0, -1):
        if (action := ledger.actions.get(number)) and action.edits:
            aside = [] if number in ledger.undone else _set_aside(index, action)
            if aside or not only_set_aside:
                found.append(_action_json(index, action, aside))
            if len(found) == LISTED:
                break
    return found


def _set_aside(index: Index, action: Action) -> list[SetAside]:
    def outcomes(scan: SourcePageKey) -> list[PageOutcome]:
        rows = index.rows_bearing(scan)
        return [PageOutcome(row["document"], row["number"], json.loads(row["reasons"] or "{}")) for row in rows]

    # What was corrected on these very readings needs no look at its pages, unless a scan has gone or changed.
    lost = index.corrected.lost_scans
    if action.reader == index.corrected.reader and not index.declared.verdicts:
        action = action._replace(edits=[each for each in action.edits if each.scan in lost] if lost else ())
    return list(set_aside_of(action, outcomes))


def _without_scan(index: Index) -> int:
    """The number of actions in force that name a scan which is no longer among the results."""
    ledger = index.ledger
    lost = (scan for scan in index.corrected.lost_scans if not index.corrected.linked_pages(scan))
    return len({action.number for scan in lost for action, _ in ledger.edits_of(scan.content)} - ledger.undone)


def _action_json(index: Index, action: Action, aside: list[SetAside]) -> dict[str, Any]:
    scan, edit = action.edits[0]
    rows = sorted(index.rows_bearing(scan), key=lambda row: row["file"] != scan.file)
    return {
        **{name: getattr(action, name) for name in ("number", "time", "by", "summary", "automatic")},
        "page": {"document": rows[0]["document"], "number": rows[0]["number"]} if rows else None,
        "box": edit.box,
        "file": public(scan.file),
        "pages": len({each.scan for each in action.edits}),
        "undone": action.number in index.ledger.undone,
        "set_aside": len(aside),
        "reasons": [{"document": each.document, "page": each.page, "reason": each.reason} for each in aside[:_NAMED]],
    }


def _tally(counts: list[tuple[str, int]]) -> list[tuple[str, int]]:
    totals: Counter[str] = Counter()
    for name, count in counts:
        totals[name] += count
    return totals.most_common(30)
