"""The embedded runner: a pool of processes on this machine, and no server."""

from __future__ import annotations

import logging
from collections import Counter
from itertools import chain

from inkmill.errors import SetupError
from inkmill.pipeline import STAGES
from inkmill_worker.execution.batches import WorkerContext, exit_when_unsound
from inkmill_worker.execution.crash_counts import LocalCrashCounts
from inkmill_worker.execution.shard import run_stages
from inkmill_worker.job.identity import working_pipeline
from inkmill_worker.job.model import Job, Obsolete, Request, Shard
from inkmill_worker.job.progress import Counts, Status
from inkmill_worker.job.publishing import publish
from inkmill_worker.runners.driver import JobRun, Watcher, planned
from inkmill_worker.system.pool import DIED, report

_DEATHS_ON_A_PART = 3
log = logging.getLogger(__name__)


def run_local(request: Request, watch: Watcher | None = None) -> Status:
    with planned(request, request.workers) as drive:
        return drive.run(_LocalRunner(drive), watch)


class _LocalRunner:
    """A piece of work is a shard to read, or the number of a part to publish."""

    def __init__(self, drive: JobRun) -> None:
        self._drive, self._pool, self._progress = drive, drive.pool, drive.progress
        self._context = WorkerContext(
            drive.scratch, drive.request.device, drive.request.page_timeout, LocalCrashCounts(drive.scratch)
        )
        self._deaths: Counter[int] = Counter()
        self.problem: str | None = None

    @property
    def pages_in_hand(self) -> int:
        return self._pool.steps

    def step(self) -> None:
        running = self._pool.running
        waiting = (work for work in chain(self._progress.ripe_parts(), self._drive.missing()) if work not in running)
        while self._pool.has_room and (work := next(waiting, None)) is not None:
            self._pool.submit(
                work, _read if isinstance(work, Shard) else _publish, self._drive.job, work, self._context
            )
        for work, result in self._pool.collect(0.25):
            if result is DIED:
                self._note_death(work)
            elif result is None:
                self._progress.refresh()
            else:
                self._progress.record(work, result)

    def stop(self) -> None:
        self._pool.close()

    def _note_death(self, work: Shard | int) -> None:
        if isinstance(work, Shard):
            log.warning("A process crashed or hung. Its pages are being read again, one at a time.")
            return
        self._deaths[work] += 1
        if self._deaths[work] >= _DEATHS_ON_A_PART:
            raise SetupError("The process that writes the tables keeps dying. It may lack memory.")


def _read(job: Job, shard: Shard, context: WorkerContext) -> Counts | None:
    try:
        return run_stages(job, shard, STAGES, context, report).counts
    except Obsolete:
        return None


def _publish(job: Job, part: int, context: WorkerContext) -> None:
    with exit_when_unsound():
        publish(job, part, working_pipeline(job, context.scratch, context.device))
