"""Turns finished shards into the tables, and a finished job's counts into its receipt.

Each step can be repeated, also by two drivers at once.
"""

from __future__ import annotations

import json
import platform
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from importlib import metadata
from itertools import groupby
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from inkmill.errors import SetupError
from inkmill.page import Page
from inkmill.pipeline import Pipeline
from inkmill_worker.job import cleanup, tables
from inkmill_worker.job.fragments import fragments_of
from inkmill_worker.job.model import FORMAT, Job, Obsolete
from inkmill_worker.job.progress import Counts, Progress, part_marker, shard_markers
from inkmill_worker.job.tables import DocumentResult
from inkmill_worker.store import Store
from inkmill_worker.store.keys import CANCELLED, HEARTBEAT, PARTIAL, RECEIPT, SUCCESS, TABLES, table_key

SUPERSEDED = "Another run has planned this job anew, and carries on with it."
_GROUP_ROWS = {"pages": 1024, "regions": 32_768, "documents": 65_536}
_LIBRARIES = ("inkmill", "numpy", "openvino", "pillow", "pyarrow", "pypdfium2", "torch")


class Summary:
    """Makes a row for each document from the rows of its pages, which come in order."""

    def __init__(self, pipeline: Pipeline, store: Store, unfinished: Container[str] = ()) -> None:
        self._pipeline, self._store, self._unfinished = pipeline, store, unfinished

    def documents(self, rows: Iterable[pa.Table]) -> Iterator[DocumentResult]:
        for name, pages in groupby(self._pages(rows), lambda page: page.document):
            if name in self._unfinished:
                continue
            judged: list[Page] = []
            statuses: Counter[str] = Counter()
            characters = errors = 0.0
            for page in pages:
                statuses[page.status] += 1
                if self._pipeline.judges_documents:
                    judged.append(page)
                if self._pipeline.calibrated_confidence and page.confidence is not None:
                    length = max(1, len(page.text or ""))
                    characters, errors = characters + length, errors + length * (1 - page.confidence)
            error_rate = errors / characters if characters else None
            document = DocumentResult(name, statuses.total(), statuses["failed"], estimated_error_rate=error_rate)
            yield self._judge(document, judged) if judged else document

    def _judge(self, document: DocumentResult, pages: list[Page]) -> DocumentResult:
        try:
            return document._replace(**self._pipeline.judge(pages)._asdict())
        except (SetupError, MemoryError):
            raise
        except Exception as error:
            reason = f"No verdict: {type(error).__name__}: {error}"
            return document._replace(verdict=self._pipeline.undecided_verdict, reason=reason)

    def _pages(self, rows: Iterable[pa.Table]) -> Iterator[Page]:
        for some in rows:
            if self._pipeline.judges_documents:
                yield from tables.pages_of(some, self._store.read)
            elif self._pipeline.calibrated_confidence:
                yield from tables.pages_of(some.drop_columns(tables.NESTED), self._store.read)
            else:
                yield from map(Page, *(some[name].to_pylist() for name in ("document", "page", "status")))


class _TableWriter:
    """Gathers small tables into row groups that are worth having, yet quick to read for one page."""

    def __init__(self, table: str, file: IO[bytes]) -> None:
        self._group_rows = _GROUP_ROWS[table]
        self._writer = pq.ParquetWriter(file, tables.SCHEMAS[table], compression="zstd")
        self._waiting: list[pa.Table] = []

    def __enter__(self) -> _TableWriter:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        with self._writer:
            if not error:
                self._flush()

    def add(self, rows: pa.Table) -> None:
        self._waiting.append(rows)
        if sum(map(len, self._waiting)) >= self._group_rows:
            self._flush()

    def _flush(self) -> None:
        if any(map(len, self._waiting)):
            self._writer.write_table(pa.concat_tables(self._waiting), 2 * self._group_rows)
        self._waiting = []


def unfinished_documents(progress: Progress, part: int) -> set[str]:
    shards = progress.job.manifest(part)
    return {span.document for shard, spans in shards if not progress.is_done(part, shard.number) for span in spans}


def publish(job: Job, part: int, pipeline: Pipeline) -> None:
    """Write one file of each table from the part's finished shards.

    While shards are missing the files are named partial, and are written so that a stopped job shows what it has.
    """
    progress, planned = Progress(job), job.plan.parts[part]
    if part not in progress.shards:
        return
    whole = part in progress.ripe_parts()
    cleanup.sweep_tables(progress)
    try:
        rows = _write_tables(progress, part, planned.name + ("" if whole else PARTIAL), pipeline)
    except FileNotFoundError as error:
        if job.store.stat(job.manifest_key(part)):
            raise SetupError(f"{error.filename or error} is missing. Run the job again to redo it.") from error
        return
    if whole:
        counts = Counts.total(progress.shards[part].values())
        if rows != counts.rows or counts.planned != planned.pages:
            raise SetupError(f"{planned.name} has {rows:,} pages, but {planned.pages:,} were planned.")
        job.store.write(part_marker(planned.name, counts), b"")
        # The manifest goes first: a late worker looks for it after writing, and clears up if it is gone.
        job.store.delete([job.manifest_key(part)])
        job.store.clear(job.part_folder(part))
        job.store.clear(shard_markers(job, part))
    if not whole or not job.is_current():
        cleanup.sweep_tables(Progress(Job.open(job.store.address)))


def finish(progress: Progress) -> None:
    """Leave only the results, with a receipt."""
    job, store = progress.job, progress.job.store
    if not job.is_current():
        raise Obsolete(SUPERSEDED)
    cleanup.sweep_tables(progress)
    if job.plan.number > 1:
        cleanup.sweep_leftovers(progress)
    cleanup.clear_work(job, job.plan.number)
    store.write(RECEIPT, _receipt(progress))
    store.write(SUCCESS, b"")
    store.delete([HEARTBEAT, CANCELLED])


def _write_tables(progress: Progress, part: int, name: str, pipeline: Pipeline) -> int:
    store, written = progress.job.store, 0
    summary = Summary(pipeline, store, unfinished_documents(progress, part))
    with ExitStack() as stack:
        files = {table: stack.enter_context(store.writing(table_key(table, name))) for table in TABLES}
        pages, regions, documents = (stack.enter_context(_TableWriter(*file)) for file in files.items())

        def copied() -> Iterator[pa.Table]:
            nonlocal written
            for fragment in fragments_of(progress, part):
                for rows in fragment.rows(0, fragment.length):
                    pages.add(rows.drop_columns(tables.NESTED))
                    regions.add(tables.regions_of(rows))
                    written += len(rows)
                    yield rows

        documents.add(tables.document_rows(list(summary.documents(copied()))))
    return written


def _receipt(progress: Progress) -> bytes:
    plan, status = progress.job.plan, progress.status("finished")
    receipt = {
        "format": FORMAT,
        "pages": status.pages,
        "done": status.ok,
        "blank": status.blank,
        "failed": status.failed,
        "flagged": status.flagged,
        "skipped_files": plan.skipped,
        "unseen_files": plan.unseen_files,
        "unseen_pages": plan.unseen_pages,
        "pipeline": plan.identity.pipeline,
        "revision": plan.identity.revision,
        "options": plan.options,
        "group_by": plan.identity.group_by,
        "sources": plan.sources,
        "weights": plan.identity.weights,
        "engines": plan.identity.engines,
        "releases": [*plan.earlier_releases, plan.release],
        "versions": _installed_versions(),
        "started": plan.started,
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
    }
    return json.dumps(receipt, indent=2, ensure_ascii=False).encode(errors="replace")


def _installed_versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):  # Reading on a CPU needs no torch.
            versions[name] = metadata.version(name)
    return versions
