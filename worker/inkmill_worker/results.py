"""Reads a job's results back as pages, also while it is unfinished."""

from __future__ import annotations

import hashlib
import json
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, Literal, ParamSpec, TypeVar

import numpy as np
import pyarrow as pa

from inkmill.errors import InkmillError, UsageError
from inkmill.page import Page
from inkmill.pipeline import Pipeline
from inkmill.vision.arrays import Array
from inkmill_worker.job import tables
from inkmill_worker.job.fragments import Fragment, PartFragment, TableFile, fragments_of
from inkmill_worker.job.identity import unpacked_pipeline
from inkmill_worker.job.model import Job
from inkmill_worker.job.progress import Progress, Status, read_status
from inkmill_worker.job.publishing import Summary, unfinished_documents
from inkmill_worker.job.tables import DocumentResult
from inkmill_worker.job.unseen import Unseen
from inkmill_worker.sources import Entry, Opener, Skipped
from inkmill_worker.sources.addresses import require_unchanged
from inkmill_worker.sources.digests import require_same_scan
from inkmill_worker.sources.entries import entry_of

if TYPE_CHECKING:
    from inkmill.decode import Scan

__all__ = ["DocumentResult", "Results"]
P = ParamSpec("P")
T = TypeVar("T")


def _following(
    method: Callable[Concatenate[Results, P], Iterator[T]],
) -> Callable[Concatenate[Results, P], Iterator[T]]:
    """A running job moves rows from shards into the tables. Start again if that happens before the first one."""

    @wraps(method)
    def follow(results: Results, /, *arguments: P.args, **options: P.kwargs) -> Iterator[T]:
        started = False
        for _ in range(2):
            try:
                for value in method(results, *arguments, **options):
                    started = True
                    yield value
                return
            except FileNotFoundError as error:
                missing = error.filename or error
                results.refresh()
                if started:
                    break
        raise InkmillError(f"{missing} is gone. If the job is running, try again; otherwise run it again.")

    return follow


class Results:
    """The job in DEST as it stood when this was made or last refreshed."""

    def __init__(self, dest: str | Path) -> None:
        self._load(Job.open(str(dest)))

    def refresh(self) -> None:
        self._load(Job.open(self.store.address))

    def _load(self, job: Job) -> None:
        self.job, self.store = job, job.store
        self.pipeline: str = job.plan.identity.pipeline
        self.options: dict[str, Any] = job.plan.options
        self._progress = Progress(job)
        self.fragments = fragments_of(self._progress)
        self._index = _Index(self.fragments)

    @property
    def revision(self) -> str:
        """Changes whenever the rows do."""
        return hashlib.sha256(f"{self.job.plan.id} {self._progress.counts()}".encode()).hexdigest()[:16]

    def status(self) -> Status:
        """As it is now."""
        return read_status(Job.open(self.store.address))

    def load_pipeline(self) -> Pipeline:
        """With the job's options, and the files and models in its bundles."""
        return unpacked_pipeline(self.job, Path(self._scratch.name), "cpu")

    @_following
    def documents(self) -> Iterator[DocumentResult]:
        """Those whose pages are all finished, in job order."""
        for part, planned in enumerate(self.job.plan.parts):
            if part in self._progress.parts:
                yield from tables.documents_of(TableFile(self.store, "documents", planned.name).read())
            elif fragments := fragments_of(self._progress, part):
                summary = Summary(self.load_pipeline(), self.store, unfinished_documents(self._progress, part))
                yield from summary.documents(
                    rows for fragment in fragments for rows in fragment.rows(0, fragment.length)
                )

    @_following
    def pages(self, document: str | None = None, regions: bool = True) -> Iterator[Page]:
        """In job order and bounded memory. An unknown document has none."""
        for fragment, start, stop in self._index.runs(document):
            for rows in fragment.rows(start, stop, regions):
                yield from tables.pages_of(rows, self.store.read)

    def page(self, document: str, number: int, regions: bool = True) -> Page:
        return next(tables.pages_of(next(self._row(document, number, regions)), self.store.read))

    @_following
    def table(
        self, name: Literal["pages", "regions"], columns: Sequence[str] | None = None
    ) -> Iterator[pa.RecordBatch]:
        """A table's rows in job order, without making Python objects of them."""
        for fragment in self.fragments:
            if isinstance(fragment, PartFragment):
                groups = TableFile(self.store, name, fragment.name).groups(columns)
            else:
                groups = fragment.rows(0, fragment.length, regions=name == "regions")
                groups = map(tables.regions_of, groups) if name == "regions" else groups
            for group in groups:
                yield from (group.select(columns) if columns else group).to_batches()

    def source(self, document: str, number: int) -> tuple[Entry, int]:
        """The file that a page came from, and the page's number in it."""
        row = next(self._row(document, number, regions=False))
        return entry_of(row["source_entry"][0].as_py()), row["source_page"][0].as_py()

    def digest(self, document: str, number: int) -> str | None:
        """With the page's number in its file, it identifies the scan. None if the file was not hashed."""
        digest: str | None = next(self._row(document, number, regions=False))["source_digest"][0].as_py()
        return digest

    @contextmanager
    def scan(self, document: str, number: int) -> Iterator[Scan]:
        """Raises `PageError` if the file is gone, or is no longer the one that was read."""
        entry, page = self.source(document, number)
        require_unchanged(entry)
        with Opener() as opener:
            file = opener.open(entry)
            require_same_scan(file, page, digest := self.digest(document, number))
            scan = file.scan(page)
            if not digest and (row := self.page(document, number, regions=False)).width and row.height:
                scan.keep_size((row.height, row.width) if row.rotation % 180 else (row.width, row.height))
            yield scan

    def evidence(self, document: str, number: int, name: str) -> bytes:
        evidence = self.page(document, number, regions=False).evidence
        if name not in evidence:
            raise UsageError(f"Page {number} of {document} has no evidence {name!r}.")
        return evidence[name]

    def skipped(self) -> Iterator[Skipped]:
        lines = self.store.read(self.job.skipped_key).splitlines() if self.job.plan.skipped else []
        return (Skipped(**json.loads(line)) for line in lines)

    def unseen(self) -> Iterator[Unseen]:
        """The files whose rows were kept, though the last run could not see them."""
        lines = self.store.read(self.job.unseen_key).splitlines() if self.job.plan.unseen_files else []
        return (Unseen(**json.loads(line)) for line in lines)

    @_following
    def _row(self, document: str, number: int, regions: bool) -> Iterator[pa.Table]:
        for fragment, start, stop in self._index.runs(document):
            numbers = self._index.places(fragment)["page"].slice(start, stop - start).to_pylist()
            if number in numbers:
                row = start + numbers.index(number)
                yield from fragment.rows(row, row + 1, regions)
                return
        raise UsageError(f"The results have no page {number} of {document}.")

    @cached_property
    def _scratch(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix="inkmill-")


class _Index:
    """Finds a document's rows. It is built at the first look-up, and takes about 70 bytes a page."""

    def __init__(self, fragments: list[Fragment]) -> None:
        self.fragments = fragments
        self._places: dict[Fragment, pa.Table] = {}

    def places(self, fragment: Fragment) -> pa.Table:
        if fragment not in self._places:
            self._places[fragment] = fragment.columns(["document", "page"])
        return self._places[fragment]

    def runs(self, document: str | None) -> Iterator[tuple[Fragment, int, int]]:
        if document is None:
            yield from ((fragment, 0, fragment.length) for fragment in self.fragments)
            return
        hashes, runs = self._runs
        first, end = hashes.searchsorted(hash(document)), hashes.searchsorted(hash(document), "right")
        for fragment, start, stop in runs[first:end].tolist():
            yield self.fragments[fragment], start, stop

    @cached_property
    def _runs(self) -> tuple[Array, Array]:
        """The sorted hashes of the documents' names, and the fragment, first row and end of each."""
        found = [np.empty((0, 4), np.int64)]
        for number, fragment in enumerate(self.fragments):
            hashes = np.array(list(map(hash, self.places(fragment)["document"].to_pylist())), np.int64)
            starts = np.flatnonzero(np.append(True, hashes[1:] != hashes[:-1]))
            stops = np.append(starts[1:], len(hashes))
            found.append(np.column_stack([hashes[starts], np.full(len(starts), number), starts, stops]))
        runs = np.concatenate(found)
        runs = runs[np.argsort(runs[:, 0], kind="stable")]
        return runs[:, 0].copy(), runs[:, 1:].astype(np.int32)
