"""What each process of a collation does: a run of pages against the texts."""

from __future__ import annotations

import pickle
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from inkmill.books.recognition import GlyphReader
from inkmill.collation.collator import Collator
from inkmill.collation.picture import CharacterScorer, PageImage
from inkmill.collation.record import Record
from inkmill.collation.report import PageReport, report_of
from inkmill.editing.edits import Edit, review_of
from inkmill.errors import InkmillError, PageError
from inkmill.page import Page
from inkmill.vision.arrays import Pixels
from inkmill_worker.collating.text_files import TextFile, texts_of
from inkmill_worker.corrections.applying import PageEdit, collation_in
from inkmill_worker.corrections.corrected import Corrected
from inkmill_worker.corrections.ledger import Action, Correction
from inkmill_worker.corrections.scans import ScanMatch, SourcePageKey
from inkmill_worker.exporting.open_files import OpenFileCache
from inkmill_worker.job import tables
from inkmill_worker.results import Results
from inkmill_worker.sources import Entry
from inkmill_worker.sources.entries import entry_of
from inkmill_worker.system.faults import disk_faults

_MAX_FAILURES_IN_A_ROW = 3
"""Of scans that cannot be opened. Then the rest of the batch is not tried, since a server that is down is slow."""


class CollationRequest(NamedTuple):
    """What is the same for the whole of one collation."""

    dest: str
    revision: str
    files: tuple[TextFile, ...]
    opens_scans: bool


class Batch(NamedTuple):
    fragment: int
    start: int
    stop: int
    spool: Path
    """Where its pages' reports go."""


class Collated(NamedTuple):
    corrections: list[Correction]
    """For the pages whose collation is new."""
    counts: Counter[str]
    names: Counter[str]
    """The pages of each text."""
    problem: str | None
    """Why a scan could not be opened."""


class _Source(NamedTuple):
    entry: Entry
    source_page: int
    digest: str | None


def collate_batch(request: CollationRequest, batch: Batch) -> Collated:
    try:
        return _collating(request).collate(batch)
    except FileNotFoundError as error:
        raise results_changed() from error


def results_changed() -> InkmillError:
    return InkmillError("The results changed during the collation. Collate again when the job has stopped.")


class _Collating:
    """What a process keeps from one batch to the next."""

    def __init__(self, request: CollationRequest) -> None:
        self._request, self._results = request, Results(request.dest)
        if self._results.revision != request.revision:
            raise results_changed()
        self._corrected, self._files = Corrected(self._results), OpenFileCache()
        self._reader = CharacterScorer(lambda: GlyphReader(self._results.load_pipeline().models.network("glyphs")))
        self._unopened, self._failures_in_a_row = 0, 0
        self._problem: str | None = None

    def collate(self, batch: Batch) -> Collated:
        self._unopened = self._failures_in_a_row = 0
        collator, applier = Collator(texts_of(self._request.files)), self._corrected.applier
        pages: list[tuple[Page, SourcePageKey, list[PageEdit], Record | None]] = []
        new: dict[int, Record] = {}
        for page, source in self._pages(batch):
            edits = self._corrected.edits(scan := SourcePageKey.of(*source))
            # An earlier collation is no evidence for this one.
            shown = applier.page(page, [each for each in edits if each.edit.operation != "collate"])
            reader = self._reader if self._request.opens_scans else None
            picture = PageImage(shown, reader, partial(self._pixels, source, page))
            record = collator.collate(shown, picture, may_emend=not (review_of(shown.details) or {}).get("checked"))
            if record and not self._is_in_force(record, page, edits):
                new[len(pages)] = record
            pages.append((page, scan, edits, record))
        pointers = dict(zip(new, applier.collations.keep(list(new.values())), strict=True))
        pending = Action("", automatic=True, number=self._corrected.ledger.head + 1)
        corrections, reports = [], []
        for index, (page, scan, edits, record) in enumerate(pages):
            if index in pointers:
                corrections.append(Correction(scan, edit := Edit("collate", page.rotation, text=pointers[index])))
                edits = [*edits, PageEdit(pending, edit, ScanMatch.SAME)]
            reports.append(report_of(page, applier.page(page, edits) if record else None, record))
        return self._summed(batch, corrections, reports)

    def _pages(self, batch: Batch) -> Iterator[tuple[Page, _Source]]:
        for rows in self._results.fragments[batch.fragment].rows(batch.start, batch.stop):
            sources = rows.select(["source_entry", "source_page", "source_digest"]).to_pydict().values()
            for page, entry, number, digest in zip(
                tables.pages_of(rows, self._results.store.read), *sources, strict=True
            ):
                yield page, _Source(entry_of(entry), number, digest)

    def _is_in_force(self, record: Record, page: Page, edits: Sequence[PageEdit]) -> bool:
        last = collation_in(edits)
        if not last or last.match is not ScanMatch.SAME or last.edit.rotation != page.rotation:
            return False
        return self._corrected.applier.collations.record(last.edit.text or "") == record

    def _pixels(self, source: _Source, page: Page, longest_side: int) -> Pixels | None:
        if self._failures_in_a_row < _MAX_FAILURES_IN_A_ROW:
            try:
                with self._files.scan(source, page) as scan:
                    pixels, self._failures_in_a_row = scan.pixels(longest_side), 0
                    return pixels
            except InkmillError as error:
                self._problem = self._problem or str(error)
                self._failures_in_a_row += not isinstance(error, PageError) or "://" in source.entry.address
        self._unopened += 1
        return None

    def _summed(self, batch: Batch, corrections: list[Correction], reports: list[PageReport]) -> Collated:
        with disk_faults(batch.spool.parent):
            batch.spool.write_bytes(pickle.dumps(reports))
        names = Counter(report.text for report in reports if report.text)
        counts = Counter(
            pages=len(reports),
            collated=names.total(),
            changes=sum(len(report.changes) for report in reports),
            variants=sum(len(report.variants) for report in reports),
            unopened=self._unopened,
        )
        return Collated(corrections, counts, names, self._problem)


@lru_cache(1)
def _collating(request: CollationRequest) -> _Collating:
    return _Collating(request)
