"""Runs stages of one shard and commits what comes out. Both runners call it, and repeating it is harmless."""

from __future__ import annotations

import hashlib
import posixpath
import re
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import pyarrow as pa

from inkmill.errors import SetupError
from inkmill.pipeline import STAGES, Stage
from inkmill_worker.execution.batches import (
    UNFIT,
    ShardReader,
    SourcedPage,
    WorkerContext,
    encoded_or_failed,
    exit_when_unsound,
)
from inkmill_worker.execution.intermediates import Intermediates
from inkmill_worker.job import tables
from inkmill_worker.job.identity import working_pipeline
from inkmill_worker.job.model import Job, Obsolete, Shard
from inkmill_worker.job.progress import Counts, shard_marker
from inkmill_worker.sources import download_cache
from inkmill_worker.sources.addresses import is_web
from inkmill_worker.sources.entries import entry_of
from inkmill_worker.store.keys import EVIDENCE

_WRITERS = 8


class ShardOutcome(NamedTuple):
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
    overrides: Mapping[str, str] | None = None,
    on_batch: Callable[[int], None] = lambda _: None,
) -> ShardOutcome:
    """Pages stay in memory between these stages, and go through the store before and after them.

    `overrides` are those of `Reader`. Raises `Obsolete` if the shard is no longer wanted.
    """
    store, folder = job.store, job.shard_folder(shard.part, shard.number)
    present = {found.key: found.size for found in store.list(folder)}
    rows_key, intermediates = job.rows_key(shard.part, shard.number), Intermediates(store, folder)
    work = f"{job.plan.id}/{shard.part}/{shard.number}/{stages[0]}"
    try:
        if rows_key in present:
            return ShardOutcome(_mark_done(job, shard, None))
        if f"{folder}/{stages[-1]}" in present:
            return ShardOutcome()
        with exit_when_unsound(), context.crash_counts.at(work) as deaths:
            spans = job.spans(shard) if stages[0] == STAGES[0] else ()
            pipeline = working_pipeline(job, context.scratch, context.device)
            reader = ShardReader(pipeline, stages, context, work, isolate=deaths > 0, overrides=overrides or {})
            if spans:
                batches = reader.from_files(spans)
            else:
                previous = STAGES[STAGES.index(stages[0]) - 1]
                if (size := present.get(f"{folder}/{previous}")) is None:
                    raise FileNotFoundError(f"{folder}/{previous}")
                batches = reader.from_pages(intermediates.load(previous, size))
            if stages[-1] != STAGES[-1]:
                intermediates.save(stages[-1], batches)
                _require_open(job, shard)
                return ShardOutcome(None, True, deaths)
            finished: list[SourcedPage] = []
            for batch in batches:
                on_batch(len(batch))
                finished += batch
            _forget_failed_downloads(finished, reader.overrides)
            rows = stored_rows(job, finished)
            won = store.create(rows_key, tables.encode_rows(rows))
        store.delete(present)
        return ShardOutcome(_mark_done(job, shard, rows if won else None), won, deaths)
    except FileNotFoundError as error:
        _require_open(job, shard)
        if store.stat(rows_key):
            raise Obsolete("Another worker has finished the shard.") from error
        raise SetupError(f"{error.filename or error} is missing.") from error


def evidence_path(sourced: SourcedPage, name: str) -> str:
    """Short, harmless on any file system, and the same whenever this page of this file is read."""
    digest = hashlib.sha256(f"{sourced.origin.entry} {sourced.origin.page} {name}".encode()).hexdigest()
    document = posixpath.splitext(posixpath.basename(sourced.page.document))[0]
    stem, suffix = posixpath.splitext(name)
    document, stem, suffix = (re.sub(r"\W+", "-", part)[:30].strip("-") for part in (document, stem, suffix[:8]))
    return f"{EVIDENCE}/{digest[:2]}/{document}-p{sourced.origin.page}-{stem}-{digest[2:16]}.{suffix or 'bin'}"


def stored_rows(job: Job, finished: Sequence[SourcedPage]) -> pa.Table:
    """Evidence is written before the rows that name it."""
    files = [(evidence_path(one, name), data) for one in finished for name, data in one.page.evidence.items()]
    with ThreadPoolExecutor(_WRITERS) as writers:
        list(writers.map(lambda file: job.store.write(*file), files))

    def encode(*some: SourcedPage) -> pa.Table:
        evidence = [{name: evidence_path(sourced, name) for name in sourced.page.evidence} for sourced in some]
        return tables.rows_of([sourced.page for sourced in some], [sourced.origin for sourced in some], evidence)

    try:
        return encode(*finished)
    except UNFIT:
        return pa.concat_tables(encoded_or_failed(sourced, encode) for sourced in finished)


def _forget_failed_downloads(finished: Sequence[SourcedPage], overrides: Mapping[str, str]) -> None:
    """The copy may be what is damaged, so the next attempt asks the server."""
    for page, origin in finished:
        if page.status == "failed" and is_web(origin.source):
            download_cache.forget(entry_of(overrides.get(origin.entry, origin.entry)).address)


def _mark_done(job: Job, shard: Shard, rows: pa.Table | None) -> Counts:
    """Without `rows`, another run has committed the shard, and its rows are the ones that count."""
    if rows is None:
        rows = tables.decode_rows(job.store.read(job.rows_key(shard.part, shard.number)))
    counts = Counts.of(shard.pages, rows)
    marker = shard_marker(job, shard.part, shard.number, counts)
    job.store.write(marker, b"")
    _require_open(job, shard, marker)
    return counts


def _require_open(job: Job, shard: Shard, *written: str) -> None:
    """If the part was closed meanwhile, nobody else would delete what was just written."""
    if not job.store.stat(job.manifest_key(shard.part)):
        job.store.clear(job.shard_folder(shard.part, shard.number))
        job.store.delete(written)
        raise Obsolete("The shard's part is closed.")
