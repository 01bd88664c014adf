"""A job's results as people have corrected them. The tables themselves never change."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property, lru_cache

from inkmill.page import Page
from inkmill.pipeline import Pipeline
from inkmill_worker.corrections.applying import corrected_document, corrected_page
from inkmill_worker.corrections.edits import SourcePageKey, review_of
from inkmill_worker.corrections.ledger import Ledger
from inkmill_worker.results import Document, Results
from inkmill_worker.sources.entries import entry_of

__all__ = ["Corrected", "corrected_documents", "corrected_pages", "review_of", "reviewed_pages"]


class Corrected:
    """The corrections as they stood when this was made."""

    def __init__(self, results: Results) -> None:
        self.results, self.ledger = results, Ledger(results.store)

    def page(self, page: Page) -> Page:
        """`page` is a prediction, with its regions."""
        sheet = self.sheets.get(page.document, {}).get(page.number)
        return corrected_page(self.ledger, page, sheet) if sheet else page

    def document(self, document: Document) -> Document:
        if document.verdict is None or document.document not in self.sheets:
            return document
        pages = [
            (self.page(page), SourcePageKey.of(*self.results.source(page.document, page.number)))
            for page in self.results.pages(document.document)
        ]
        return corrected_document(self.ledger, document, pages, self._pipeline.judge)

    @cached_property
    def sheets(self) -> dict[str, dict[int, SourcePageKey]]:
        """By document and number, for the pages that have edits."""
        found: dict[str, dict[int, SourcePageKey]] = {}
        columns = ["document", "page", "source_entry", "source_page"]
        for batch in self.results.table("pages", columns) if self.ledger.head else ():
            for document, number, entry, page in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                if self.ledger.edits_of((sheet := SourcePageKey.of(entry_of(entry), page)).key):
                    found.setdefault(document, {})[number] = sheet
        return found

    @cached_property
    def _pipeline(self) -> Pipeline:
        return self.results.load_pipeline()


def corrected_pages(results: Results, document: str | None = None) -> Iterator[Page]:
    return map(_current(results).page, results.pages(document))


def corrected_documents(results: Results) -> Iterator[Document]:
    return map(_current(results).document, results.documents())


def reviewed_pages(results: Results) -> Iterator[Page]:
    """Only the corrected pages that a person has edited or checked."""
    corrected = _current(results)
    for document, sheets in corrected.sheets.items():
        pages = (corrected.page(results.page(document, number)) for number in sheets)
        yield from (page for page in pages if review_of(page.details)["checked"] or review_of(page.details)["applied"])


def _current(results: Results) -> Corrected:
    """One reading of the corrections serves a caller who asks document by document."""
    corrected = _kept(results, results.revision)
    head = corrected.ledger.head
    corrected.ledger.refresh()
    if corrected.ledger.head != head:
        vars(corrected).pop("sheets", None)
    return corrected


@lru_cache(1)
def _kept(results: Results, _revision: str) -> Corrected:
    return Corrected(results)
