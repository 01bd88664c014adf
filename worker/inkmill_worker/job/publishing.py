"""Turns finished shards into the tables, and clears away what is no longer needed.

Each step can be repeated, also by two drivers at once.
"""

from __future__ import annotations

import json
import platform
import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from contextlib import ExitStack
from datetime import UTC, datetime
from importlib import metadata
from itertools import groupby
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from inkmill.errors import SetupError
from inkmill.page import Page
from inkmill.pipeline import Pipeline
from inkmill_worker.job import tables
from inkmill_worker.job.fragments import TableFile, fragments_of
from inkmill_worker.job.model import FORMAT, Job, Obsolete
from inkmill_worker.job.progress import Counts, Progress, part_mark, shard_marks
from inkmill_worker.job.tables import Document
from inkmill_worker.store import Store
from inkmill_worker.store.keys import (
    CANCELLED,
    CARRIED,
    EVIDENCE,
    NOTE,
    PARTS,
    RECEIPT,
    SKIPPED,
    SUCCESS,
    TABLES,
    WORK,
    table_key,
)

SUPERSEDED = "Another run has planned this job anew, and carries on with it."
_GROUP_ROWS = {"pages": 1024, "regions": 32_768, "documents": 65_536}
_PARTIAL = "-partial"
_LIBRARIES = ("inkmill", "numpy", "openvino", "pillow", "pyarrow", "pypdfium2", "torch")


class Summary:
    """Makes a row for each document from the rows of its pages, which come in order."""

    def __init__(self, pipeline: Pipeline, store: Store, unfinished: Container[str] = ()) -> None:
        self._pipeline, self._store, self._unfinished = pipeline, store, unfinished

    def documents(self, rows: Iterable[pa.Table]) -> Iterator[Document]:
        for name, pages in groupby(self._pages(rows), lambda page: page.document):
            if name in self._unfinished:
                continue
            judged = list(pages) if self._pipeline.judges_documents else None
            statuses = Counter(page.status for page in judged or pages)
            document = Document(name, statuses.total(), statuses["failed"])
            yield self._judge(document, judged) if judged else document

    def _judge(self, document: Document, pages: list[Page]) -> Document:
        try:
            return document._replace(**self._pipeline.judge(pages)._asdict())
        except (SetupError, MemoryError):
            raise
        except Exception as error:
            return document._replace(verdict="needs_review", reason=f"No verdict: {type(error).__name__}: {error}")

    def _pages(self, rows: Iterable[pa.Table]) -> Iterator[Page]:
        for some in rows:
            if self._pipeline.judges_documents:
                yield from tables.pages_of(some, self._store.read)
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

    While shards are missing the files are stopgaps, so that a stopped job shows what it has.
    """
    progress, planned = Progress(job), job.plan.parts[part]
    if part not in progress.shards:
        return
    whole = part in progress.ripe_parts()
    _sweep_tables(progress)
    try:
        rows = _write_tables(progress, part, planned.name + ("" if whole else _PARTIAL), pipeline)
    except FileNotFoundError as error:
        if job.store.stat(job.manifest_key(part)):
            raise SetupError(f"{error.filename or error} is missing. Run the job again to redo it.") from error
        return
    if whole:
        counts = Counts.total(progress.shards[part].values())
        if rows != counts.rows or counts.planned != planned.pages:
            raise SetupError(f"{planned.name} has {rows:,} pages, but {planned.pages:,} were planned.")
        job.store.write(part_mark(planned.name, counts), b"")
        # The manifest goes first: a late worker looks for it after writing, and clears up if it is gone.
        job.store.delete([job.manifest_key(part)])
        job.store.clear(job.part_folder(part))
        job.store.clear(shard_marks(job, part))
    if not whole or not job.is_current():
        _sweep_tables(Progress(Job.open(job.store.address)))


def finish(progress: Progress) -> None:
    """Leave only the results, with a receipt."""
    job, store = progress.job, progress.job.store
    if not job.is_current():
        raise Obsolete(SUPERSEDED)
    _sweep_tables(progress)
    if job.plan.number > 1:
        _sweep_leftovers(job)
    clear_work(job, job.plan.number)
    store.write(RECEIPT, _receipt(progress))
    store.write(SUCCESS, b"")
    store.delete([NOTE, CANCELLED])


def clear_work(job: Job, last_plan: int) -> None:
    """Delete the intermediates of the plans up to that number. A later one may be in the making."""
    keys = [found.key for found in job.store.list(WORK)]
    folders = {key.split("/")[2] for key in keys}
    old = {folder for folder in folders | {job.plan.id} if int(folder.partition("-")[0]) <= last_plan}
    job.store.delete(key for key in keys if key.endswith("manifest.jsonl") and key.split("/")[2] in old)
    for folder in old:
        job.store.clear(f"{WORK}/{folder}")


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


def _sweep_tables(progress: Progress) -> None:
    """Delete the files of earlier plans, and the stopgaps of parts that are whole, so that no row is there twice."""
    job, whole = progress.job, {*progress.parts, *progress.ripe_parts()}
    wanted = {part.name for part in job.plan.parts}
    wanted |= {part.name + _PARTIAL for index, part in enumerate(job.plan.parts) if index not in whole}

    def is_stale(name: str) -> bool:
        if ours := re.fullmatch(rf"(part-\d+-(\d+)(?:{_PARTIAL})?)\.parquet", name):
            return ours[1] not in wanted and int(ours[2]) <= job.plan.number
        return progress.complete and name.endswith(".draft")

    keys = [found.key for table in TABLES for found in job.store.list(table)]
    job.store.delete(key for key in keys if is_stale(key.rpartition("/")[2]))


def _sweep_leftovers(job: Job) -> None:
    """Delete the evidence, carried files and marks that only earlier plans had a use for."""
    store, plan = job.store, job.plan
    used = {hash(f"{CARRIED}/{name}") for name in plan.carried.values()} | {hash(job.skipped_key)}
    for part in plan.parts:
        evidence = TableFile(store, "pages", part.name).read(["evidence"])[0].combine_chunks()
        used.update(map(hash, evidence.flatten().field("path").to_pylist()))
    for folder in (EVIDENCE, CARRIED, SKIPPED):
        store.delete(found.key for found in store.list(folder) if hash(found.key) not in used)
    marks = {f"{PARTS}/{part.name}" for part in plan.parts}
    store.delete(found.key for found in store.list(PARTS) if found.key.partition(".")[0] not in marks)


def _receipt(progress: Progress) -> bytes:
    plan, status = progress.job.plan, progress.status("finished")
    versions = {"python": platform.python_version()} | {name: metadata.version(name) for name in _LIBRARIES}
    receipt = {
        "format": FORMAT,
        **{"pages": status.pages, "done": status.ok, "blank": status.blank, "failed": status.failed},
        **{"skipped_files": plan.skipped, "pipeline": plan.identity.pipeline, "options": plan.options},
        **{"group_by": plan.identity.group_by, "sources": plan.sources, "weights": plan.identity.weights},
        **{"versions": versions, "started": plan.started, "finished": datetime.now(UTC).isoformat(timespec="seconds")},
    }
    return json.dumps(receipt, indent=2, ensure_ascii=False).encode(errors="replace")
