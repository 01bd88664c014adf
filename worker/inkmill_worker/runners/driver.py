"""Sees a job through, whichever runner does the reading. It keeps nothing that it cannot learn again from the store."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from inkmill.errors import InkmillError, SetupError
from inkmill.pipeline import Pipeline, pipeline_class
from inkmill_worker.job import publishing
from inkmill_worker.job.identity import set_up
from inkmill_worker.job.model import Job, JobRequest, Obsolete, Shard, Span
from inkmill_worker.job.planning import Planner
from inkmill_worker.job.progress import HEARTBEAT_SECONDS, Progress, Status, write_heartbeat
from inkmill_worker.sources import mounts, pacing
from inkmill_worker.sources.entries import entry_of
from inkmill_worker.sources.signed import SignedEntries
from inkmill_worker.sources.spool import temporary_database
from inkmill_worker.store.keys import CANCELLED, SUCCESS
from inkmill_worker.system.faults import StoreError
from inkmill_worker.system.limits import scratch_folder
from inkmill_worker.system.pool import Pool

_RATE_SECONDS = 120
_CHECK_SECONDS = 3
_LAST_HEARTBEAT_SECONDS = 5

Watcher = Callable[[Job, Status], None]


class Runner(Protocol):
    problem: str | None
    """Why nothing is moving, as far as the runner knows."""

    @property
    def pages_in_hand(self) -> int:
        """Read, but not committed yet."""

    def step(self) -> None:
        """Hand out work and take in results, within a few seconds."""

    def stop(self) -> None: ...


@dataclass
class JobRun:
    """One run of a planned job."""

    request: JobRequest
    pipeline: Pipeline
    progress: Progress
    pool: Pool
    scratch: Path
    signed: SignedEntries

    def __post_init__(self) -> None:
        self.job = self.progress.job
        self._open: dict[int, dict[int, Shard]] = {}
        self._spans: dict[int, list[list[Span]]] = {}

    def missing(self) -> Iterator[Shard]:
        """The shards that are not done, in order. A part's manifest is read when its turn comes."""
        for part in range(len(self.job.plan.parts)):
            if part in self.progress.parts:
                self._open.pop(part, None)
                self._spans.pop(part, None)
                continue
            shards = self._shards(part)
            for index in list(shards):
                if self.progress.is_done(part, index):
                    del shards[index]
                else:
                    yield shards[index]

    def overrides(self, shard: Shard, again: bool) -> dict[str, str]:
        """What a worker needs beside the plan: secrets and, if the shard has come back undone, which files are gone."""
        entries = [span.entry for span in self._spans[shard.part][shard.number] if span.entry]
        overrides = self.signed.restore(entries)
        for text in entries if again else ():
            if error := mounts.deletion_of(entry := entry_of(text)):
                overrides[text] = entry._replace(error=error).encode()
        return overrides

    def run(self, runner: Runner, watch: Watcher | None) -> Status:
        try:
            try:
                status = self._until_done(runner, watch or (lambda *_: None))
            finally:
                runner.stop()
        except Obsolete:
            raise
        except BaseException as error:
            self._report_stop(str(error) or None)
            if isinstance(error, KeyboardInterrupt | InkmillError) and not isinstance(error, StoreError):
                self._publish_finished_shards()
            raise
        if status.state == "cancelled":
            self._report_stop(None)
            self._publish_finished_shards()
            return self.progress.status("cancelled")
        return status

    def _until_done(self, runner: Runner, watch: Watcher) -> Status:
        store, pace = self.job.store, _Pace()
        if self.progress.complete and store.stat(SUCCESS):
            return self.progress.status("finished")
        checked = beaten = float("-inf")
        while not self.progress.complete:
            now = time.monotonic()
            rate = pace.rate(now, self.progress.counts().rows + runner.pages_in_hand)
            status = self.progress.status("running", rate, runner.problem)
            watch(self.job, status.with_pages_in_hand(runner.pages_in_hand))
            if now - checked > _CHECK_SECONDS:
                checked = now
                if store.stat(CANCELLED):
                    return self.progress.status("cancelled")
                self._require_current()
            if now - beaten > HEARTBEAT_SECONDS:
                beaten = now
                write_heartbeat(self.job, status)
            # Waiting as a server has asked is no stall.
            if min(now - pace.last_change, time.time() - pacing.last_download()) > self.request.patience:
                cause = runner.problem or "See the workers' logs."
                raise SetupError(f"No page was finished for {self.request.patience:g} seconds. {cause}")
            runner.step()
        publishing.finish(self.progress)
        return self.progress.status("finished")

    def _shards(self, part: int) -> dict[int, Shard]:
        if part not in self._open:
            try:
                manifest = self.job.manifest(part)
            except FileNotFoundError as error:
                self.progress.refresh()
                if part not in self.progress.parts:
                    self._require_current()
                    raise SetupError(f"{error.filename or error} is missing. Run the job again.") from error
                return {}
            self._open[part] = {shard.number: shard for shard, _ in manifest}
            self._spans[part] = [spans for _, spans in manifest]
        return self._open[part]

    def _require_current(self) -> None:
        if not self.job.is_current():
            raise Obsolete(publishing.SUPERSEDED)

    def _report_stop(self, problem: str | None) -> None:
        """In a thread, so that a store that is down does not hold up the exit."""

        def write() -> None:
            with suppress(InkmillError):
                write_heartbeat(self.job, self.progress.status("stopped", problem=problem))

        writer = threading.Thread(target=write, daemon=True)
        writer.start()
        writer.join(_LAST_HEARTBEAT_SECONDS)

    def _publish_finished_shards(self) -> None:
        """Put a stopped job's finished pages in the tables, if the store still allows it."""
        with suppress(InkmillError):
            self.progress.refresh()
            for part in sorted(self.progress.shards):
                publishing.publish(self.job, part, self.pipeline)


class _Pace:
    """Pages a second over the last minutes, counted from the first page so that start-up does not weigh on it."""

    def __init__(self) -> None:
        self._samples: deque[tuple[float, int]] = deque()
        self._pages: int | None = None
        self.last_change = time.monotonic()

    def rate(self, now: float, pages: int) -> float | None:
        if self._pages is not None and pages > self._pages:
            self._samples.append((now, pages))
            self.last_change = now
        self._pages = max(pages, self._pages or 0)
        while len(self._samples) > 2 and self._samples[1][0] < now - _RATE_SECONDS:
            self._samples.popleft()
        if len(self._samples) < 2:
            return None
        began, first = self._samples[0]
        return (self._pages - first) / (now - began)


@contextmanager
def planned(request: JobRequest, workers: int) -> Iterator[JobRun]:
    """Check the request, and plan its job for that many processes."""
    runs_networks = bool(pipeline_class(request.pipeline).weights)
    with (
        scratch_folder() as scratch,
        Pool(request.workers, scratch, runs_networks) as pool,
        temporary_database() as database,
    ):
        setup, signed = set_up(request, scratch), SignedEntries(database)
        job = Planner(request, setup, signed, pool, scratch, workers).plan()
        if job.store.stat(CANCELLED):
            job.store.delete([CANCELLED])
        yield JobRun(request, setup.pipeline, Progress(job), pool, scratch, signed)
