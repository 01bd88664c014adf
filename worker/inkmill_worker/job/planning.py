"""Decides what a run has to do: start a job, carry on with it, or plan it anew for inputs that have changed."""

from __future__ import annotations

import os
from dataclasses import asdict, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from inkmill.errors import SetupError
from inkmill_worker.job.fragments import fragments_of
from inkmill_worker.job.identity import Setup
from inkmill_worker.job.inventory import Inventory, count_pages, take_inventory
from inkmill_worker.job.model import Identity, Job, Plan, Request
from inkmill_worker.job.progress import Progress
from inkmill_worker.job.publishing import clear_work
from inkmill_worker.job.reuse import ReusableRows, surviving
from inkmill_worker.job.sharding import parts_of, segments_of, write_part
from inkmill_worker.sources import normalised
from inkmill_worker.sources.addresses import file_at, files_below
from inkmill_worker.store import Store, open_store
from inkmill_worker.store.keys import (
    EVIDENCE,
    RECEIPT,
    SUCCESS,
    TABLES,
    plan_key,
)
from inkmill_worker.system.pool import Pool

_WAY_OUT = "Choose another --out, or add --replace to give up its results."


def plan_job(request: Request, setup: Setup, pool: Pool, scratch: Path, workers: int) -> Job:
    """The job that DEST holds afterwards. Its shards are small enough to keep `workers` processes busy."""
    store = open_store(request.dest)
    sources = list(dict.fromkeys(map(normalised, request.sources)))
    old = _own_job(store, request, setup.identity, sources)
    with take_inventory(request) as inventory:
        while True:
            progress, intact = surviving(old) if old and old.plan.identity == setup.identity else (None, False)
            if progress and intact and _still_holds(progress, inventory, request):
                return progress.job
            job = _draft(store, old, setup, sources, inventory)
            try:
                earlier = ReusableRows(fragments_of(progress) if progress else [], request.retry_failed)
                count = partial(count_pages, pool=pool, scratch=scratch, timeout=request.page_timeout)
                for index, segments in enumerate(parts_of(segments_of(inventory.files(), earlier, count))):
                    job.plan.parts.append(write_part(job, index, segments, earlier, workers, request.shard_pages))
                if committed := _commit(job, setup, inventory):
                    return committed
            except FileNotFoundError:
                # Another driver is at work, and has moved rows that were about to be taken over.
                if not progress or Progress(progress.job).parts == progress.parts:
                    raise
            store.clear(job.work)
            old = _own_job(store, request, setup.identity, sources)


def _own_job(store: Store, request: Request, identity: Identity, sources: list[str]) -> Job | None:
    """The job in DEST, if there is one. Refuses a DEST in which this run would overwrite anything else."""
    job = Job.find(store)
    if job is None:
        taken = [name for name in (SUCCESS, RECEIPT) if store.stat(name)]
        taken += [name for name in (*TABLES, EVIDENCE) if next(store.list(name), None)]
        if taken and not (job := Job.find(store)):
            raise SetupError(
                f"{store.address} already holds {taken[0]}, which is no inkmill job's. Choose another --out."
            )
    if job and not request.replace and (difference := _difference(job.plan, identity, sources)):
        raise SetupError(f"{store.address} holds another job: {difference}. {_WAY_OUT}")
    return job


def _difference(plan: Plan, identity: Identity, sources: list[str]) -> str | None:
    if plan.identity.pipeline != identity.pipeline:
        return f"its pipeline is {plan.identity.pipeline}"
    for kind in ("options", "weights"):
        theirs, ours = asdict(plan.identity)[kind], asdict(identity)[kind]
        if other := [name for name in sorted({*theirs, *ours}) if theirs.get(name) != ours.get(name)]:
            return f"it was run with other {kind} ({', '.join(other)})"
    if plan.identity.group_by != identity.group_by:
        return f"it was run with --group-by {plan.identity.group_by}"
    # A deleted file drops out of a shell's pattern. A source that is merely left out would lose its rows.
    dropped = sorted({*plan.sources} - {*sources})
    for source in dropped:
        if len(dropped) == len(plan.sources) or not _is_a_deleted_file(source):
            return f"it reads {source}"
    return None


def _is_a_deleted_file(source: str) -> bool:
    return bool(Path(source).suffix) and not file_at(source, "") and not next(files_below(source, ()), None)


def _still_holds(progress: Progress, inventory: Inventory, request: Request) -> bool:
    return progress.job.plan.listing == inventory.digest and not (request.retry_failed and progress.counts().failed)


def _draft(store: Store, old: Job | None, setup: Setup, sources: list[str], inventory: Inventory) -> Job:
    number = old.plan.number + 1 if old else 1
    plan = Plan(
        number=number,
        id=f"{number}-{os.urandom(6).hex()}",
        identity=setup.identity,
        options=setup.options,
        carried={},
        sources=sources,
        listing=inventory.digest,
        parts=[],
        skipped=inventory.skipped,
        started=datetime.now(UTC).isoformat(timespec="seconds"),
    )
    return Job(store, plan)


def _commit(draft: Job, setup: Setup, inventory: Inventory) -> Job | None:
    """None if another driver's plan came first."""
    store = draft.store
    job = Job(store, replace(draft.plan, carried=setup.carry(store)))
    if inventory.skipped:
        with store.writing(job.skipped_key) as file:
            file.writelines(line.encode() for line in inventory.skipped_lines())
    if job.plan.number > 1:
        store.delete([SUCCESS, RECEIPT])
    key, data = plan_key(job.plan.number), job.plan.encode()
    # A request that is repeated after a lost answer finds its own file.
    if not store.create(key, data) and store.read(key) != data:
        return None
    clear_work(job, job.plan.number - 1)
    return job
