"""A job's results as people have corrected them. The tables themselves never change."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import lru_cache

from inkmill.editing.edits import review_of
from inkmill.export.collation import is_collated
from inkmill.page import Page
from inkmill_worker.corrections.applying import PageEdit, collation_in
from inkmill_worker.corrections.corrected import Corrected
from inkmill_worker.corrections.ledger import Ledger
from inkmill_worker.results import DocumentResult, Results
from inkmill_worker.sources.entries import printable

__all__ = [
    "Corrected",
    "collated_pages",
    "corrected_documents",
    "corrected_pages",
    "edited_pages",
    "review_of",
    "reviewed_pages",
    "set_aside",
]
_MAX_NAMED = 50


def corrected_pages(results: Results, document: str | None = None) -> Iterator[Page]:
    return map(_current(results).page, results.pages(document))


def corrected_documents(results: Results) -> Iterator[DocumentResult]:
    return map(_current(results).document, results.documents())


def edited_pages(results: Results) -> Iterator[Page]:
    """Only the corrected pages that have an edit in force, even one that is set aside."""
    return _pages_at(results, _places(results, bool))


def collated_pages(results: Results, most: int | None = None) -> Iterator[Page]:
    """Only the corrected pages that lie beside a text. With `most`, an even sample of them."""
    places = _places(results, collation_in)
    step = -(-len(places) // most) if most and places else 1
    return filter(is_collated, _pages_at(results, places[::step]))


def reviewed_pages(results: Results) -> Iterator[Page]:
    """Only the corrected pages that have been changed, confirmed or checked."""
    pages = _pages_at(results, _places(results, lambda edits: any(each.edit.operation != "collate" for each in edits)))
    return (page for page in pages if any(map(review_of(page.details).get, ("checked", "applied"))))


def set_aside(results: Results, remember: bool = False) -> list[str]:
    """Lines that name each correction which applies to no page, and say why.

    `remember` is for the end of a run: it notes the digests of the scans that were corrected without one.
    """
    if not (ledger := Ledger(results.store)).head:
        return []
    corrected = Corrected(results, ledger)
    found = list(corrected.set_aside())
    if remember:
        corrected.remember_digests(hash_files=True)
    lines = [
        f'Correction {action.number} ("{action.summary}") on {document}, page {page}, is set aside: {reason}.'
        for action, document, page, reason in found[:_MAX_NAMED]
    ]
    if len(found) > _MAX_NAMED:
        lines.append(f"{len(found) - _MAX_NAMED:,} more are set aside. History in `inkmill review` lists them all.")
    # A summary holds recognised text, which must not steer a terminal.
    return list(map(printable, lines))


def _places(results: Results, wanted: Callable[[list[PageEdit]], object]) -> list[tuple[str, int]]:
    corrected = _current(results)
    return [
        (document, number)
        for document, scans in corrected.scans.items()
        for number, scan in scans.items()
        if wanted(corrected.edits(scan))
    ]


def _pages_at(results: Results, places: list[tuple[str, int]]) -> Iterator[Page]:
    corrected = _current(results)
    return (corrected.page(results.page(*place)) for place in places)


def _current(results: Results) -> Corrected:
    """One reading of the corrections serves a caller who asks document by document."""
    corrected = _kept(results, results.revision)
    head = corrected.ledger.head
    corrected.ledger.refresh()
    if corrected.ledger.head != head:
        vars(corrected).pop("scans", None)
    return corrected


@lru_cache(1)
def _kept(results: Results, _revision: str) -> Corrected:
    return Corrected(results)
