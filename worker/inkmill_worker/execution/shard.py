"""Runs stages of one shard and commits what comes out. Both runners call it, and repeating it is harmless."""

from __future__ import annotations

import hashlib
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import pyarrow as pa

from inkmill.errors import SetupError
from inkmill.pipeline import STAGES, Stage
from inkmill_worker.execution.batches import (
    UNFIT,
    Reader,
    SourcedPage,
    WorkerContext,
    encoded_or_failed,
    exit_when_unsound,
)
from inkmill_worker.execution.intermediates import Intermediates
from inkmill_worker.job import tables
from inkmill_worker.job.identity import working_pipeline
from inkmill_worker.job.model import Job, Obsolete, Shard
from inkmill_worker.job.progress import Counts, shard_mark
from inkmill_worker.store.keys import EVIDENCE

_WRITERS = 8


class Outcome(NamedTuple):
    counts: Counts | None = None
    """Once the shard is committed."""
    worked: bool = False
    """False if the output was there already."""
    deaths: int = 0
    """Of earlier attempts."""


def run_stages(
    job: Job,
    shard: Shard,
    stages: Sequence[Stage],
    context: WorkerContext,
    on_batch: Callable[[int], None] = lambda _: None,
) -> Outcome:
    """Pages stay in memory between these stages, and go through the store before and after them.

    Raises `Obsolete` if the shard is no longer wanted.
    """
    store, folder = job.store, job.shard_folder(shard.part, shard.number)
    present = {found.key: found.size for found in store.list(folder)}
    rows_key, intermediates = job.rows_key(shard.part, shard.number), Intermediates(store, folder)
    work = f"{job.plan.id}/{shard.part}/{shard.number}/{stages[0]}"
    try:
        if rows_key in present:
            return Outcome(_mark(job, shard, None))
        if f"{folder}/{stages[-1]}" in present:
            return Outcome()
        with exit_when_unsound(), context.crash_counts.at(work) as deaths:
            spans = job.spans(shard) if stages[0] == STAGES[0] else ()
            pipeline = working_pipeline(job, context.scratch, context.device)
            reader = Reader(pipeline, stages, context, work, isolate=deaths > 0, sources=job.plan.sources)
            if spans:
                batches = reader.from_files(spans)
            else:
                earlier = STAGES[STAGES.index(stages[0]) - 1]
                if (size := present.get(f"{folder}/{earlier}")) is None:
                    raise FileNotFoundError(f"{folder}/{earlier}")
                batches = reader.from_leaves(intermediates.load(earlier, size))
            if stages[-1] != STAGES[-1]:
                intermediates.save(stages[-1], batches)
                _require_open(job, shard)
                return Outcome(None, True, deaths)
            rows = stored_rows(job, _counted(batches, on_batch))
            won = store.create(rows_key, tables.encode_rows(rows))
        store.delete(present)
        return Outcome(_mark(job, shard, rows if won else None), won, deaths)
    except FileNotFoundError as error:
        _require_open(job, shard)
        if store.stat(rows_key):
            raise Obsolete("Another worker has finished the shard.") from error
        raise SetupError(f"{error.filename or error} is missing.") from error


def evidence_path(leaf: SourcedPage, name: str) -> str:
    """Short, harmless on any file system, and the same whenever this page of this file is read."""
    digest = hashlib.sha256(f"{leaf.origin.entry} {leaf.origin.page} {name}".encode()).hexdigest()
    document = posixpath.splitext(posixpath.basename(leaf.page.document))[0]
    stem, suffix = posixpath.splitext(name)
    document, stem, suffix = (re.sub(r"\W+", "-", part)[:30].strip("-") for part in (document, stem, suffix[:8]))
    return f"{EVIDENCE}/{digest[:2]}/{document}-p{leaf.origin.page}-{stem}-{digest[2:16]}.{suffix or 'bin'}"


def _counted(batches: Iterable[list[SourcedPage]], on_batch: Callable[[int], None]) -> Iterator[SourcedPage]:
    for batch in batches:
        on_batch(len(batch))
        yield from batch


def stored_rows(job: Job, finished: Iterable[SourcedPage]) -> pa.Table:
    """Evidence is written before the rows that name it."""
    leaves = list(finished)
    files = [(evidence_path(leaf, name), data) for leaf in leaves for name, data in leaf.page.evidence.items()]
    with ThreadPoolExecutor(_WRITERS) as writers:
        list(writers.map(lambda file: job.store.write(*file), files))

    def encode(*some: SourcedPage) -> pa.Table:
        evidence = [{name: evidence_path(leaf, name) for name in leaf.page.evidence} for leaf in some]
        return tables.rows_of([leaf.page for leaf in some], [leaf.origin for leaf in some], evidence)

    try:
        return encode(*leaves)
    except UNFIT:
        return pa.concat_tables(encoded_or_failed(leaf, encode) for leaf in leaves)


def _mark(job: Job, shard: Shard, rows: pa.Table | None) -> Counts:
    """Without `rows`, another run has committed the shard, and its rows are the ones that count."""
    if rows is None:
        rows = tables.decode_rows(job.store.read(job.rows_key(shard.part, shard.number)))
    counts = Counts.of(shard.pages, rows["status"].to_pylist())
    mark = shard_mark(job, shard.part, shard.number, counts)
    job.store.write(mark, b"")
    _require_open(job, shard, mark)
    return counts


def _require_open(job: Job, shard: Shard, *written: str) -> None:
    """If the part was closed meanwhile, nobody else would delete what was just written."""
    if not job.store.stat(job.manifest_key(shard.part)):
        job.store.clear(job.shard_folder(shard.part, shard.number))
        job.store.delete(written)
        raise Obsolete("The shard's part is closed.")
