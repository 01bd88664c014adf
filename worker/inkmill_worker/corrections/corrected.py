"""One job's corrections, laid over its pages."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import NamedTuple

from inkmill.editing.edits import Edit, review_of
from inkmill.page import Page
from inkmill.pipeline import Pipeline, declarations_of
from inkmill_worker.corrections.applying import Applier, PageEdit, Prediction
from inkmill_worker.corrections.digests import digests_of_files, read_digests, write_digests
from inkmill_worker.corrections.ledger import Action, Ledger
from inkmill_worker.corrections.scans import Content, ScanLink, ScanMatch, SourcePageKey, links_between
from inkmill_worker.results import DocumentResult, Results
from inkmill_worker.sources.entries import entry_of
from inkmill_worker.system.faults import StoreError
from inkmill_worker.system.secrets import public


class SetAside(NamedTuple):
    """What an action did to one scan, and why that applies to no page."""

    action: Action
    document: str
    page: int
    reason: str


class PageOutcome(NamedTuple):
    document: str
    page: int
    reasons: Mapping[str, str]
    """By the number of each action that is set aside there."""


class Corrected:
    """The corrections as they stood when this was made, unless `ledger` is refreshed."""

    def __init__(self, results: Results, ledger: Ledger | None = None) -> None:
        self.results, self.ledger = results, ledger or Ledger(results.store)
        self.declared = declarations_of(results.pipeline)
        self.applier = Applier(results.store, self.declared)
        self.reader = hashlib.sha256(repr(results.job.plan.identity).encode()).hexdigest()[:16]
        """For `Action.reader`."""
        self._last_ruled = lru_cache(1)(lambda name, _head: self.is_ruled(self.scans[name].values()))
        self._last_judged = lru_cache(1)(lambda name, _head: self._judged_pages(name))

    def page(self, page: Page) -> Page:
        """`page` is a prediction, with its regions."""
        scans = self.scans.get(page.document, {})
        if scans and self._last_ruled(page.document, self.ledger.head):
            return self._last_judged(page.document, self.ledger.head)[page.number]
        return self.applier.page(page, self.edits(scans[page.number])) if page.number in scans else page

    def document(self, document: DocumentResult) -> DocumentResult:
        if document.verdict is None or document.document not in self.scans:
            return document
        return self.judged(document, self.scans[document.document])[0]

    def judged(self, document: DocumentResult, scans: Mapping[int, SourcePageKey]) -> tuple[DocumentResult, list[Page]]:
        """A document that has a verdict, with its pages. `scans` are those of all its pages, by number."""
        predictions = [
            Prediction(page, scans[page.number], self.edits(scans[page.number]))
            for page in self.results.pages(document.document)
            if page.number in scans
        ]
        return self.applier.document(document, predictions, self.pipeline.judge)

    def is_ruled(self, scans: Iterable[SourcePageKey]) -> bool:
        """Whether a verdict was given outright on one of them, which may bear on all the pages of its document."""
        edits = (each.edit for scan in scans for each in self.edits(scan)) if self.declared.verdicts else ()
        return any(edit.operation == "verdict" for edit in edits)

    def edits(self, scan: SourcePageKey, undone: bool = False) -> list[PageEdit]:
        """Those in force on a page of the job, oldest first. With `undone`, the others too."""
        links = [ScanLink(scan, ScanMatch.SAME), *self._links.get(scan, ())]
        found = [
            PageEdit(action, edit, match)
            for corrected, match in links
            for action, edit in self.ledger.edits_of(corrected.content)
            if undone or action.number not in self.ledger.undone
        ]
        return sorted(found, key=lambda each: each.action.number) if len(links) > 1 else found

    def linked_pages(self, corrected: SourcePageKey) -> Sequence[SourcePageKey]:
        """The pages on which a corrected scan bears, apart from those with its own content."""
        return self._linked_pages.get(corrected.content, ())

    def checking(self, prediction: Page, scan: SourcePageKey) -> Edit:
        """The edit that marks a page as right."""
        return self.applier.checking(prediction, self.edits(scan))

    def set_aside(self) -> Iterator[SetAside]:
        """Of all the actions in force. Only the pages that were read anew since their correction are opened."""
        outcomes = defaultdict(list)
        for document, scans in self.scans.items():
            ruled = self.is_ruled(scans.values())
            for number, scan in scans.items():
                edits, reasons = self.edits(scan), {}
                if (ruled and edits) or any(
                    each.match is not ScanMatch.SAME or each.action.reader != self.reader for each in edits
                ):
                    page = self.page(self.results.page(document, number))
                    reasons = (review_of(page.details) or {}).get("reasons", {})
                for corrected in (scan, *(link.corrected for link in self._links.get(scan, ()))):
                    outcomes[corrected.content].append(PageOutcome(document, number, reasons))
        for number, action in self.ledger.actions.items():
            if number not in self.ledger.undone:
                yield from set_aside_of(action, lambda scan: outcomes.get(scan.content, ()))

    def remember_digests(self, hash_files: bool = False) -> None:
        """Of the scans that were corrected without one, while their names or time stamps still show which they are.

        `hash_files` reads the corrected files whose rows have no digest either.
        """
        learned = {
            link.corrected._replace(digest=page.digest)
            for page, links in self._links.items()
            for link in links
            if link.match is ScanMatch.SAME and page.digest and not link.corrected.digest
            if link.corrected.content not in self._digests
        }
        if hash_files:
            unknown = (
                self.results.source(document, number)
                for document, scans in self.scans.items()
                for number, scan in scans.items()
                if not scan.digest and scan.content not in self._digests and self.ledger.edits_of(scan.content)
            )
            learned.update(digests_of_files(unknown))
        if learned:
            with suppress(StoreError):  # Whoever may only read the job loses nothing by it yet.
                write_digests(self.results.store, list(learned))
            self._digests |= {scan._replace(digest="").content: scan.digest for scan in learned}

    @cached_property
    def pipeline(self) -> Pipeline:
        return self.results.load_pipeline()

    @cached_property
    def scans(self) -> dict[str, dict[int, SourcePageKey]]:
        """By document and number: all the pages of each document that has an edit."""
        found: dict[str, dict[int, SourcePageKey]] = {}
        pages = self._all_pages()
        self._matching = self._matched(pages)
        edited = {document for document, _, scan in pages if self.edits(scan)}
        for document, number, scan in pages:
            if document in edited:
                found.setdefault(document, {})[number] = scan
        return found

    @property
    def lost_scans(self) -> set[SourcePageKey]:
        """Those that were corrected, and whose `content` no page has."""
        return self._matching[1]

    @property
    def _links(self) -> dict[SourcePageKey, list[ScanLink]]:
        return self._matching[0]

    @cached_property
    def _matching(self) -> tuple[dict[SourcePageKey, list[ScanLink]], set[SourcePageKey]]:
        """It needs no refreshing: a later edit is made on a page of the job, and has that page's content."""
        return self._matched(self._all_pages())

    @cached_property
    def _linked_pages(self) -> dict[Content, list[SourcePageKey]]:
        pages = defaultdict(list)
        for page, links in self._links.items():
            for link in links:
                pages[link.corrected.content].append(page)
        return pages

    @cached_property
    def _digests(self) -> dict[Content, str]:
        return read_digests(self.results.store) if any(not scan.digest for scan in list(self.ledger.scans)) else {}

    def _matched(
        self, pages: Sequence[tuple[str, int, SourcePageKey]]
    ) -> tuple[dict[SourcePageKey, list[ScanLink]], set[SourcePageKey]]:
        corrected, scans = list(self.ledger.scans) if pages else [], [scan for _, _, scan in pages]
        present = {scan.content for scan in scans}
        lost = {scan for scan in corrected if scan.content not in present}
        return links_between(corrected, scans, self._digests), lost

    def _all_pages(self) -> list[tuple[str, int, SourcePageKey]]:
        columns = ["document", "page", "source_entry", "source_page", "source_digest"]
        return [
            (document, number, SourcePageKey.of(entry_of(entry), page, digest))
            for batch in (self.results.table("pages", columns) if self.ledger.head else ())
            for document, number, entry, page, digest in zip(*batch.to_pydict().values(), strict=True)
        ]

    def _judged_pages(self, name: str) -> dict[int, Page]:
        predicted = self.pipeline.judge(list(self.results.pages(name)))
        return {
            page.number: page
            for page in self.judged(DocumentResult(name, 0, 0, predicted.verdict), self.scans[name])[1]
        }


def set_aside_of(action: Action, outcomes_of: Callable[[SourcePageKey], Sequence[PageOutcome]]) -> Iterator[SetAside]:
    """`outcomes_of` gives the pages on which a corrected scan bears."""
    for scan in dict.fromkeys(correction.scan for correction in action.edits):
        if not (outcomes := outcomes_of(scan)):
            yield SetAside(action, public(scan.file), scan.page, "its scan is not among the results")
        elif all(str(action.number) in outcome.reasons for outcome in outcomes):
            first = outcomes[0]
            yield SetAside(action, first.document, first.page, first.reasons[str(action.number)])
