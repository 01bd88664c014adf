"""Decides what a run has to do: start a job, carry on with it, or plan it anew for inputs that have changed."""

from __future__ import annotations

import json
import logging
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from inkmill.errors import SetupError
from inkmill.files.walk import is_litter
from inkmill_worker.job import cleanup
from inkmill_worker.job.fragments import fragments_of
from inkmill_worker.job.identity import Setup, difference, release
from inkmill_worker.job.inventory import Inventory, count_pages, take_inventory
from inkmill_worker.job.model import PLAN_FORMAT, Job, JobRequest, Plan
from inkmill_worker.job.progress import Progress
from inkmill_worker.job.reuse import ReusableRows, previous_files, read_before, surviving
from inkmill_worker.job.sharding import PartWriter, parts_of, segments_of
from inkmill_worker.job.unseen import UnseenFiles, count_unseen_pages
from inkmill_worker.sources import Entry, normalised
from inkmill_worker.sources.addresses import file_at, files_below
from inkmill_worker.sources.listing import may_name_other_files
from inkmill_worker.sources.own_output import OwnOutput
from inkmill_worker.sources.signed import SignedEntries
from inkmill_worker.store import Store, open_store
from inkmill_worker.store.keys import RECEIPT, SUCCESS, TABLES, plan_key
from inkmill_worker.system.pool import Pool
from inkmill_worker.system.secrets import public

log = logging.getLogger(__name__)


class Planner:
    """Plans shards small enough to keep `workers` processes busy."""

    def __init__(
        self, request: JobRequest, setup: Setup, signed: SignedEntries, pool: Pool, scratch: Path, workers: int
    ):
        self._request, self._setup, self._signed = request, setup, signed
        self._pool, self._scratch, self._workers = pool, scratch, workers
        own_output = OwnOutput(normalised(request.dest))
        self._store = open_store(request.dest)
        # A shell's pattern may take in the job's own files once they exist.
        sources = (source for source in map(normalised, request.sources) if source not in own_output)
        self._sources = list(dict.fromkeys(map(public, sources)))

    def plan(self) -> Job:
        """The job that DEST holds afterwards."""
        while True:
            old = self._own_job()
            progress, intact = surviving(old) if old else (None, False)
            reusable = progress if old and old.plan.identity == self._setup.identity else None
            known_sources = reusable.job.plan.sources if reusable else []
            with take_inventory(self._request, self._signed, known_sources, read_before(reusable)) as inventory:
                if reusable and intact and self._still_holds(reusable, inventory):
                    return reusable.job
                draft = self._draft(old, inventory)
                try:
                    if progress and not reusable and not self._request.prune:
                        self._require_all_seen(progress, inventory)
                    job, unseen = self._filled(draft, inventory, reusable, intact)
                    dropped = 0
                    if progress:
                        cleanup.record_old_evidence(job, progress)
                        if self._request.prune or self._request.replace:
                            dropped = count_unseen_pages(inventory, previous_files(progress))
                    if self._commit(job, inventory, unseen):
                        if dropped:
                            log.warning("Pages dropped because their files are not among the sources: %d.", dropped)
                        return job
                except FileNotFoundError:
                    # Another driver is at work, and has moved rows that were about to be taken over.
                    if not progress or Progress(progress.job).parts == progress.parts:
                        raise
                self._store.clear(draft.work)

    def _own_job(self) -> Job | None:
        """The job in DEST, if there is one. Refuses a DEST in which this run would overwrite anything else."""
        store = self._store
        job = Job.find(store)
        if job is None:
            taken = [name for name in (SUCCESS, RECEIPT) if store.stat(name)]
            taken += [name for name in TABLES if any(not is_litter(found.key) for found in store.list(name))]
            if taken and not (job := Job.find(store)):
                raise SetupError(
                    f"{store.address} already holds {taken[0]}, which is no inkmill job's. Choose another --out."
                )
        if job and not self._request.replace:
            cause = difference(job.plan, self._setup.identity) or self._other_source(job.plan)
            if cause:
                raise SetupError(
                    f"{store.address} holds another job: {cause}. Choose another --out, or add --replace to give up "
                    "its results. Corrections are kept."
                )
        return job

    def _left_out(self, plan: Plan) -> list[str]:
        return sorted({*plan.sources} - {*self._sources})

    def _other_source(self, plan: Plan) -> str | None:
        """A deleted file drops out of a shell's pattern. Any other SOURCE that is left out makes it another job."""
        left_out = self._left_out(plan)
        for source in left_out:
            if file_at(source, "") or next(files_below(source, ()), None):
                return f"it reads {source}"
            if not self._request.prune and (len(left_out) == len(plan.sources) or not Path(source).suffix):
                return f"it reads {source}, which is gone (--prune drops its rows)"
        return None

    def _require_all_seen(self, replaced: Progress, inventory: Inventory) -> None:
        """Another job's rows can be neither kept nor read again while their files are out of sight."""
        is_kept = self._keeping(replaced.job.plan)
        if pages := count_unseen_pages(inventory, (file for file in previous_files(replaced) if is_kept(file.entry))):
            raise SetupError(
                f"--replace would lose finished pages whose files cannot be seen: {pages:,}. Nothing was changed. "
                "Run it again when the files are back, or add --prune to drop their rows."
            )

    def _still_holds(self, progress: Progress, inventory: Inventory) -> bool:
        plan, request = progress.job.plan, self._request
        if plan.listing != inventory.digest or self._setup.judges_otherwise(plan):
            return False
        counts = progress.counts()
        if counts.vanished or (request.retry_failed and counts.failed) or (request.prune and plan.unseen_files):
            return False
        return progress.complete or (plan.release, plan.format) == (release(), PLAN_FORMAT)

    def _draft(self, old: Job | None, inventory: Inventory) -> Job:
        number = old.plan.number + 1 if old else 1
        plan = Plan(
            number=number,
            id=f"{number}-{os.urandom(6).hex()}",
            identity=self._setup.identity,
            options=self._setup.options,
            carried={},
            sources=self._sources,
            listing=inventory.digest,
            parts=[],
            skipped=0,
            started=datetime.now(UTC).isoformat(timespec="seconds"),
            release=release(),
        )
        return Job(self._store, plan)

    def _filled(
        self, draft: Job, inventory: Inventory, previous: Progress | None, intact: bool
    ) -> tuple[Job, UnseenFiles]:
        """The draft with its parts, whose manifests and reused rows are written."""
        request, plan, unseen = self._request, draft.plan, UnseenFiles(inventory)
        rejudging = previous is not None and self._setup.judges_otherwise(previous.job.plan)
        if previous:
            old_plan = previous.job.plan
            plan = replace(plan, earlier_releases=sorted({*old_plan.earlier_releases, old_plan.release} - {release()}))
            if not request.prune:
                is_kept = self._keeping(old_plan)
                unseen.add(file for file in previous_files(previous) if is_kept(file.entry))
        if not unseen.files:
            inventory.require_scans()
        elif not rejudging and not inventory.has_listed_files():
            raise SetupError(
                f"None of the job's files can be seen in {', '.join(self._sources)}. {unseen.cause()} "
                f"Kept all its {unseen.pages:,} finished pages. Run it again when the files are back."
            )
        rows = ReusableRows(fragments_of(previous) if previous else [])
        judge = self._setup.pipeline if rejudging else None
        writer = PartWriter(draft, rows, self._workers, request.shard_pages, judge, keeps_files=intact and not judge)
        segments = segments_of(inventory.files(), rows, self._count_pages, request.retry_failed)
        plan = replace(
            plan,
            parts=[writer.write(index, part) for index, part in enumerate(parts_of(segments))],
            carried={option: bundle.upload(self._store) for option, bundle in self._setup.bundles.items()},
            skipped=inventory.skipped,
            unseen_files=unseen.files,
            unseen_pages=unseen.pages,
        )
        return Job(self._store, plan), unseen

    def _keeping(self, old: Plan) -> Callable[[Entry], bool]:
        """With --replace, a SOURCE that is left out is given up, but not a lost mount in one that stays."""
        if not (self._request.replace and self._left_out(old)):
            return lambda _: True
        wanted, left_out = (tuple(f"{source}/" for source in some) for some in (self._sources, self._left_out(old)))
        list_stays = any(may_name_other_files(source) for source in {*old.sources} & {*self._sources})

        def is_kept(entry: Entry) -> bool:
            place = f"{entry.manifest or entry.address}/"
            return place.startswith(wanted) or (list_stays and not place.startswith(left_out))

        return is_kept

    def _count_pages(self, entries: Sequence[str]) -> list[int | None]:
        return count_pages(entries, self._signed, self._pool, self._scratch, self._request.page_timeout)

    def _commit(self, job: Job, inventory: Inventory, unseen: UnseenFiles) -> bool:
        """False if another driver's plan came first."""
        store = self._store
        if inventory.skipped:
            _write_lines(store, job.skipped_key, inventory.skipped_files())
        if unseen.files:
            _write_lines(store, job.unseen_key, unseen.listed())
        if job.plan.number > 1:
            store.delete([SUCCESS, RECEIPT])
        key, data = plan_key(job.plan.number), job.plan.encode()
        # A request that is repeated after a lost answer finds its own file.
        if not store.create(key, data) and store.read(key) != data:
            return False
        cleanup.clear_work(job, job.plan.number - 1)
        cleanup.remove_secrets_from_old_plans(job)
        return True


def _write_lines(store: Store, key: str, records: Iterable[NamedTuple]) -> None:
    with store.writing(key) as file:
        file.writelines(f"{json.dumps(record._asdict())}\n".encode() for record in records)
