"""Prometheus metrics. A worker counts what it does; only the driver knows how far a job has come."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable
from http.server import ThreadingHTTPServer
from typing import TYPE_CHECKING

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, MetricsHandler, multiprocess

from inkmill.errors import SetupError
from inkmill.pipeline import STAGES

if TYPE_CHECKING:
    from inkmill_worker.job.progress import Status
    from inkmill_worker.runners.celery.broker import Snapshot
    from inkmill_worker.runners.celery.queues import Routes

FOLDER = "PROMETHEUS_MULTIPROC_DIR"
"""A worker's processes share their counts through this folder. It must be set before this module is imported."""
_SECONDS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 25, 50, 100, 250, 500)

PAGES = Counter("inkmill_pages", "Pages committed.", ["pipeline", "status"])
STAGE_SECONDS = Histogram("inkmill_stage_seconds", "Time for a shard.", ["pipeline", "stage"], buckets=_SECONDS)
FAILURES = Counter("inkmill_failures", "Failed pages, dead processes and infrastructure faults.", ["stage", "cause"])
RETRIES = Counter("inkmill_retries", "Tasks that were started again.", ["stage"])
GPU_MEMORY = Gauge("inkmill_gpu_memory_bytes", "GPU memory held by the worker.", multiprocess_mode="livesum")


class JobMetrics:
    def __init__(self, job_id: str) -> None:
        self.registry, self._id, self._finished = CollectorRegistry(), job_id, -1

        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(f"inkmill_{name}", meaning, ["job_id", *labels], registry=self.registry)

        self._pages = gauge("job_pages", "The job's pages.", "status")
        self._last_commit = gauge("job_last_commit_timestamp_seconds", "When a shard last finished, or the run began.")
        self._messages = gauge("queue_messages", "Messages of all jobs in the broker.", "stage", "state")
        self._workers = gauge("workers", "Live worker processes.", "stage")
        self.republished = Counter(
            "inkmill_job_republished_shards", "Lost shards sent again.", ["job_id"], registry=self.registry
        ).labels(job_id)

    def show_status(self, status: Status) -> None:
        for name in ("ok", "blank", "failed", "pending"):
            self._pages.labels(self._id, name).set(getattr(status, name))
        if self._finished != (finished := status.pages - status.pending):
            self._finished = finished
            self._last_commit.labels(self._id).set(time.time())

    def show_broker(self, snapshot: Snapshot, routes: Routes) -> None:
        for stage in STAGES:
            held = [message.lease is not None for message in snapshot.messages if message.stage == stage]
            self._messages.labels(self._id, stage, "queued").set(held.count(False))
            self._messages.labels(self._id, stage, "unacked").set(held.count(True))
            self._workers.labels(self._id, stage).set(snapshot.processes[routes[stage]])


def worker_registry() -> CollectorRegistry:
    # A rate needs a first sample of zero.
    for stage in STAGES:
        RETRIES.labels(stage)
        for cause in ("page", "process", "infrastructure"):
            FAILURES.labels(stage, cause)
    registry = CollectorRegistry()
    multiprocess.MultiProcessCollector(registry)
    return registry


def forget_process(pid: int | None) -> None:
    if pid and FOLDER in os.environ:
        multiprocess.mark_process_dead(pid)


def serve(registry: CollectorRegistry, host: str, port: int, healthy: Callable[[], bool] = lambda: True) -> None:
    """Answer /metrics and /healthz for as long as the process lives."""

    class Handler(MetricsHandler):
        def do_GET(self) -> None:
            if self.path != "/healthz":
                super().do_GET()
                return
            self.send_response(200 if healthy() else 503)
            self.end_headers()

    Handler.registry = registry
    try:
        server = ThreadingHTTPServer((host, port), Handler)
    except OSError as error:
        raise SetupError(f"Cannot serve metrics on {host}:{port}: {error.strerror}.") from error
    threading.Thread(target=server.serve_forever, daemon=True).start()
