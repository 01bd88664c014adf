"""What a job will take, judged by a random sample of its files. Nothing is written to DEST."""

from __future__ import annotations

import math
import os
import random
import time
from bisect import bisect_right
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

from inkmill.pipeline import STAGES, Pipeline, load_pipeline
from inkmill_worker.execution.batches import ShardReader, WorkerContext, exit_when_unsound
from inkmill_worker.execution.crash_counts import LocalCrashCounts
from inkmill_worker.job.identity import Setup, set_up
from inkmill_worker.job.inventory import File, count_pages, take_inventory
from inkmill_worker.job.model import JobRequest, Span
from inkmill_worker.sources.entries import entry_of
from inkmill_worker.sources.signed import SignedEntries
from inkmill_worker.sources.spool import temporary_database
from inkmill_worker.system.limits import scratch_folder
from inkmill_worker.system.pool import DIED, Pool

SAMPLED_FILES = 300
SAMPLED_PAGES = 40
_SHOWN = 5
_warm: dict[Path, Pipeline] = {}


@dataclass(frozen=True)
class Forecast:
    files: int
    skipped_files: int
    first_files: list[str]
    sampled_files: int
    sampled_pages: int
    pages: int
    unreadable_files: int
    failures: list[str]
    """Some of those in the sample, each with its cause."""
    seconds_a_page: float
    core_hours: float
    deadline_hours: float
    workers: int


def forecast(request: JobRequest, deadline_hours: float) -> Forecast:
    rng = random.Random(0)
    with scratch_folder() as scratch, Pool(1, scratch, runs_networks=True) as pool, temporary_database() as database:
        setup, signed = set_up(request, scratch), SignedEntries(database)
        with take_inventory(request, signed) as inventory:
            inventory.require_scans()
            picked = set(rng.sample(range(inventory.length), min(inventory.length, SAMPLED_FILES)))
            listed = [(at, file) for at, file in enumerate(inventory.files()) if at in picked or at < _SHOWN]
        sample = [file for at, file in listed if at in picked]
        counts = count_pages([file.entry for file in sample], signed, pool, scratch, request.page_timeout)
        spans = _some_pages(sample, counts, rng)
        unopened = [file for file, count in zip(sample, counts, strict=True) if count is None]
        context = WorkerContext(scratch, request.device, request.page_timeout, LocalCrashCounts(scratch))
        loading = _loading(request, setup)
        tried = [*spans, *(Span(file.document, file.entry, None, 1, 1, 0) for file in unopened[:_SHOWN])]
        timed = pool.map(_time, [(span, signed.restore([span.entry]), loading, context) for span in tried])
    timed = [(0, "It crashes or hangs its process.") if one is DIED else one for one in timed]
    failures = {span.entry: f"{span.document}: {error}" for span, (_, error) in zip(tried, timed, strict=True) if error}
    seconds = [spent for spent, error in timed if not error]
    seconds_a_page = sum(seconds) / max(1, len(seconds))

    read = {span.entry for span in spans}
    failing_later = len(read & failures.keys()) / max(1, len(read)) * (len(sample) - len(unopened))
    scale = inventory.length / len(sample)
    pages = round(scale * sum(count or 1 for count in counts))
    hours = pages * seconds_a_page / 3600
    return Forecast(
        files=inventory.length,
        skipped_files=inventory.skipped,
        first_files=[entry_of(file.entry).document for _, file in listed[:_SHOWN]],
        sampled_files=len(sample),
        sampled_pages=len(spans),
        pages=pages,
        unreadable_files=round(scale * (len(unopened) + failing_later)),
        failures=list(failures.values())[:_SHOWN],
        seconds_a_page=seconds_a_page,
        core_hours=hours,
        deadline_hours=deadline_hours,
        workers=max(1, math.ceil(hours / deadline_hours)),
    )


def _some_pages(files: list[File], counts: list[int | None], rng: random.Random) -> list[Span]:
    """Each page of the files is as likely as any other."""
    starts = list(accumulate((count or 0 for count in counts), initial=0))
    spans = []
    for page in rng.sample(range(starts[-1]), min(starts[-1], SAMPLED_PAGES)):
        at = bisect_right(starts, page) - 1
        spans.append(Span(files[at].document, files[at].entry, counts[at], page - starts[at] + 1, 1, 0))
    return spans


def _loading(request: JobRequest, setup: Setup) -> dict[str, Any]:
    return {"name": request.pipeline, "models": setup.local_models, "device": request.device, **setup.local_options}


def _time(
    span: Span, overrides: dict[str, str], loading: dict[str, Any], context: WorkerContext
) -> tuple[float, str | None]:
    """The CPU seconds for a page, and its error. A process repeats its first good page, so that loading is left out."""
    cold = context.scratch not in _warm
    pipeline = load_pipeline(**loading) if cold else _warm[context.scratch]
    began = _cpu_seconds()
    with exit_when_unsound():
        ((sourced,),) = ShardReader(pipeline, STAGES, context, "", isolate=False, overrides=overrides).from_files(
            [span]
        )
    if cold and sourced.page.status == "ok":
        _warm[context.scratch] = pipeline
        return _time(span, overrides, loading, context)
    return _cpu_seconds() - began, sourced.page.error


def _cpu_seconds() -> float:
    return time.process_time() + os.times().children_user + os.times().children_system
