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
from inkmill_worker.job.model import Job, JobRequest, Obsolete, Shard
from inkmill_worker.job.progress import Counts, Status
from inkmill_worker.job.publishing import publish
from inkmill_worker.runners.driver import JobRun, Watcher, planned
from inkmill_worker.sources.mounts import NotVisibleError
from inkmill_worker.system.pool import DIED, report

_DEATHS_ON_A_PART = 3
_MAX_REFUSALS = 3
_MAX_REFUSED_SHARDS = 1000
log = logging.getLogger(__name__)


def run_local(request: JobRequest, watch: Watcher | None = None) -> Status:
    with planned(request, request.workers) as run:
        return run.run(_LocalRunner(run), watch)


class _LocalRunner:
    """A unit of work is a shard to read, or the number of a part to publish."""

    def __init__(self, run: JobRun) -> None:
        self._run, self._pool, self._progress = run, run.pool, run.progress
        self._context = WorkerContext(
            run.scratch, run.request.device, run.request.page_timeout, LocalCrashCounts(run.scratch)
        )
        self._deaths: Counter[int] = Counter()
        self._refusals: Counter[Shard | int] = Counter()
        """How often a shard had a file that could not be seen. The others are read before the run gives up."""
        self.problem: str | None = None

    @property
    def pages_in_hand(self) -> int:
        return self._pool.steps

    def step(self) -> None:
        job, running = self._run.job, self._pool.running
        to_do: chain[Shard | int] = chain(self._progress.ripe_parts(), self._run.missing())
        waiting = (work for work in to_do if work not in running and self._refusals[work] < _MAX_REFUSALS)
        while self._pool.has_room and (work := next(waiting, None)) is not None:
            if isinstance(work, Shard):
                overrides = self._run.overrides(work, again=work in self._refusals)
                self._pool.submit(work, _read, job, work, self._context, overrides)
            else:
                self._pool.submit(work, _publish, job, work, self._context)
        if (
            self.problem
            and not self._progress.complete
            and (not self._pool.running or len(self._refusals) > _MAX_REFUSED_SHARDS)
        ):
            raise NotVisibleError(self.problem)
        for work, result in self._pool.collect(0.25):
            if result is DIED:
                self._count_death(work)
            elif isinstance(result, NotVisibleError):
                self._refusals[work] += 1
                if self._refusals[work] == _MAX_REFUSALS:
                    self.problem = str(result)
            elif result is None:
                self._progress.refresh()
            else:
                del self._refusals[work]
                self._progress.record(work, result)

    def stop(self) -> None:
        self._pool.close()

    def _count_death(self, work: Shard | int) -> None:
        if isinstance(work, Shard):
            log.warning("A process crashed or hung. Its pages are being read again, one at a time.")
            return
        self._deaths[work] += 1
        if self._deaths[work] >= _DEATHS_ON_A_PART:
            raise SetupError("The process that writes the tables keeps dying. It may lack memory.")


def _read(job: Job, shard: Shard, context: WorkerContext, overrides: dict[str, str]) -> Counts | NotVisibleError | None:
    try:
        return run_stages(job, shard, STAGES, context, overrides, report).counts
    except NotVisibleError as error:
        return error
    except Obsolete:
        return None


def _publish(job: Job, part: int, context: WorkerContext) -> None:
    with exit_when_unsound():
        publish(job, part, working_pipeline(job, context.scratch, context.device))
