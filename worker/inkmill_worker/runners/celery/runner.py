"""The distributed runner: keeps a window of shards in the broker, and sends again whatever gets lost."""

from __future__ import annotations

import logging
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait

from kombu.exceptions import OperationalError
from redis import RedisError

from inkmill.errors import SetupError
from inkmill_worker.job.model import Job, JobRequest
from inkmill_worker.job.progress import Status
from inkmill_worker.job.publishing import publish
from inkmill_worker.runners.celery import metrics
from inkmill_worker.runners.celery.app import chain_for, connect
from inkmill_worker.runners.celery.broker import LEASE, Broker, BrokerError, Message, Snapshot
from inkmill_worker.runners.celery.queues import GPU_QUEUE, Routes, routes_of
from inkmill_worker.runners.driver import JobRun, Watcher, planned
from inkmill_worker.store.keys import plan_key
from inkmill_worker.system import logs

ASSUMED_WORKERS = 2
"""For cutting a small job into shards before any worker is known."""
_FIRST_CONTACT_SECONDS = 10
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.1, 1.5
_LISTING_SECONDS = 1
_LOST_SECONDS = 2
_NO_WORKER_SECONDS = 5

log = logging.getLogger(__name__)
Key = tuple[int, int]


def run_on_cluster(
    request: JobRequest,
    url: str,
    window: int | None = None,
    serve_at: tuple[str, int] | None = None,
    watch: Watcher | None = None,
    gpu_queue: bool = False,
) -> Status:
    broker = reachable(url)
    connect(url)
    with planned(request, ASSUMED_WORKERS) as run:
        run.pool.close()
        _require_conditional_writes(run.job)
        runner = _ClusterRunner(run, broker, window, routes_of(run.pipeline, gpu_queue))
        if serve_at:
            metrics.serve(runner.metrics.registry, *serve_at)
        return run.run(runner, watch)


def reachable(url: str) -> Broker:
    broker = Broker(url)
    broker.require(_FIRST_CONTACT_SECONDS)
    return broker


class _ClusterRunner:
    """A shard is lost when it is neither in the broker nor marked done in a listing made well after it left.

    That one rule covers a flushed broker, a dropped message, a failed task and an earlier driver.
    """

    pages_in_hand = 0

    def __init__(self, run: JobRun, broker: Broker, window: int | None, routes: Routes) -> None:
        self._run, self._progress, self._broker, self._window = run, run.progress, broker, window
        self._plan, self._routes = run.job.plan.id, routes
        self._seen: dict[Key, float] = {}
        self._leases: dict[tuple[bytes, float], float] = {}
        self._listed = self._staffed = time.monotonic()
        self._pause = _SHORTEST_PAUSE
        self._publisher = ThreadPoolExecutor(1)
        self._publishing: Future[None] | None = None
        self.metrics = metrics.JobMetrics(self._plan)
        self.problem: str | None = None

    def step(self) -> None:
        try:
            snapshot = self._broker.snapshot(self._plan)
            self.metrics.show_broker(snapshot, self._routes)
            self._fill_window(self._track(snapshot), snapshot.slots)
            self._set_problem(self._diagnose(snapshot))
        except (BrokerError, OperationalError, RedisError) as error:
            self._pause = _LONGEST_PAUSE
            self._set_problem(logs.redacted(f"Waiting for the broker. {error}"))
        self.metrics.show_status(self._progress.status("running"))
        self._publish_ripe_part()

    def stop(self) -> None:
        self._publisher.shutdown()

    def _track(self, snapshot: Snapshot) -> set[Key]:
        """This job's shards in the broker. Looks in the store if some have left."""
        now = time.monotonic()
        self._leases = {held.lease: self._leases.get(held.lease, now) for held in snapshot.messages if held.lease}
        flying = {one.shard for one in snapshot.messages if one.plan == self._plan and not self._orphaned(one, now)}
        self._seen |= dict.fromkeys(flying, now)
        left = self._seen.keys() - flying
        # Look about as often as a few shards finish.
        self._pause = _SHORTEST_PAUSE if 4 * len(left) > len(flying) else min(1.3 * self._pause, _LONGEST_PAUSE)
        if left and (not flying or now - self._listed > _LISTING_SECONDS):
            self._listed = now
            self._progress.refresh()
            self._seen = {key: when for key, when in self._seen.items() if not self._progress.is_done(*key)}
        return flying

    def _orphaned(self, message: Message, now: float) -> bool:
        """Only a worker of the same pool restores a dead worker's message, and there may be none."""
        return message.lease is not None and now - self._leases[message.lease] > 2 * LEASE

    def _fill_window(self, flying: set[Key], slots: int) -> None:
        """A short queue lets another job in soon, and one that grows with the workers keeps an autoscaler adding."""
        room = (self._window or 8 + 4 * slots) - len(flying)
        for shard in self._run.missing():
            if room <= 0:
                break
            key = shard[:2]
            if key in flying or (key in self._seen and self._listed - self._seen[key] < _LOST_SECONDS):
                continue
            if self._broker.claim(self._plan, key):
                overrides = self._run.overrides(shard, again=key in self._seen)
                chain = chain_for(self._run.job, shard, self._routes, self._run.request.page_timeout, overrides)
                chain.apply_async(retry=False)
                self.metrics.republished.inc(key in self._seen)
            self._seen[key] = time.monotonic()
            room -= 1

    def _diagnose(self, snapshot: Snapshot) -> str | None:
        idle = {stage: queue for stage, queue in self._routes.items() if not snapshot.processes[queue]}
        waiting = any(message.stage in idle for message in snapshot.messages if message.plan == self._plan)
        if not waiting:
            self._staffed = time.monotonic()
        elif time.monotonic() - self._staffed > _NO_WORKER_SECONDS:
            queues = dict.fromkeys(idle.values())
            option = f" --stages {','.join(queues)}" if GPU_QUEUE in queues else ""
            return f"No worker is serving {', '.join(queues)}. Start one with `inkmill worker --broker URL{option}`."
        return snapshot.problem

    def _set_problem(self, problem: str | None) -> None:
        if problem and problem != self.problem:
            log.warning("%s", problem)
        self.problem = problem

    def _publish_ripe_part(self) -> None:
        """In a thread, so that the window stays full. Also makes the step's pause."""
        if not self._publishing and (ripe := self._progress.ripe_parts()):
            self._publishing = self._publisher.submit(publish, self._run.job, ripe[0], self._run.pipeline)
        if not self._publishing:
            time.sleep(self._pause)
        elif wait([self._publishing], self._pause).done:
            self._publishing.result()
            self._publishing = None
            self._progress.refresh()


def _require_conditional_writes(job: Job) -> None:
    if job.store.create(key := plan_key(job.plan.number), job.store.read(key)):
        raise SetupError(
            f"The server of {job.store.address} ignores If-None-Match, so workers could overwrite each other's "
            "results. Use one that honours it, such as Amazon S3 or MinIO."
        )
