"""The three tasks of a shard's chain."""

from __future__ import annotations

import logging
import os
import socket
import sys
import time
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from celery import Task, signals
from celery.exceptions import Ignore, WorkerLostError
from celery.worker.request import Request

from inkmill.errors import SetupError
from inkmill.pipeline import Stage
from inkmill_worker.job.model import Job, Obsolete, Plan, Shard
from inkmill_worker.runners.celery import metrics
from inkmill_worker.runners.celery.app import Ticket, app
from inkmill_worker.runners.celery.broker import Broker
from inkmill_worker.store import open_store
from inkmill_worker.store.keys import CANCELLED, plan_key
from inkmill_worker.system import logs

if TYPE_CHECKING:
    from inkmill_worker.execution.batches import WorkerContext
    from inkmill_worker.execution.shard import ShardOutcome

SCRATCH, DEVICE = "INKMILL_SCRATCH", "INKMILL_DEVICE"
"""The variables through which a worker's settings reach its children."""
_HANDOVERS = 10
_PAUSE_SECONDS = 0.5

log = logging.getLogger(__name__)


class CountedRequest(Request):
    """Lives in the worker's main process, which is the only one to hear of a child's death."""

    def on_failure(self, exc_info: Any, *arguments: Any, **options: Any) -> Any:
        if issubclass(exc_info.type, WorkerLostError):
            metrics.FAILURES.labels(self.name.rpartition(".")[2], "process").inc()
            metrics.forget_process(self.worker_pid)
        return super().on_failure(exc_info, *arguments, **options)


@app.task(name="inkmill.detect", bind=True, Request=CountedRequest)
def detect(task: Task, ticket: Ticket) -> None:
    _run(task, "detect", ticket)


@app.task(name="inkmill.classify", bind=True, Request=CountedRequest)
def classify(task: Task, ticket: Ticket) -> None:
    _run(task, "classify", ticket)


@app.task(name="inkmill.recognize", bind=True, Request=CountedRequest)
def recognize(task: Task, ticket: Ticket) -> None:
    _run(task, "recognize", ticket)


@signals.setup_logging.connect
def _log_as_json(**_: object) -> None:
    _broker()  # It names the secrets to leave out.
    logs.log_as_json()


def _run(task: Task, stage: Stage, ticket: Ticket) -> None:
    from inkmill_worker.execution.shard import run_stages

    shard = Shard(*ticket["shard"])
    with logs.about(job=ticket["plan"], dest=ticket["dest"], shard=f"{shard.part}/{shard.number}", stage=stage):
        try:
            job, began = _job(ticket["dest"], ticket["plan"]), time.monotonic()
            if job.store.stat(CANCELLED):
                raise Obsolete("The job is cancelled.")
            outcome = run_stages(job, shard, [stage], _context(ticket["page_timeout"]), ticket.get("overrides"))
        except Obsolete as reason:
            log.info("Dropped: %s", reason)
            raise Ignore from None
        except Exception as error:
            _hand_over(task, stage, ticket, error)
        else:
            if outcome.worked:
                _record(job, stage, outcome, time.monotonic() - began)


def _hand_over(task: Task, stage: Stage, ticket: Ticket, error: Exception) -> None:
    """No page is to blame. Tell the driver, and leave the shard to another worker or to a later try."""
    known = isinstance(error, SetupError)
    cause = str(error) if known else f"{type(error).__name__}: {error}"
    log.error("%s", cause, exc_info=not known)
    metrics.FAILURES.labels(stage, "infrastructure").inc()
    _broker().report(ticket["plan"], f"A worker on {socket.gethostname()} says: {cause}")
    if task.request.retries < _HANDOVERS:
        metrics.RETRIES.labels(stage).inc()
        # No countdown: a worker takes delayed tasks beyond its prefetch, where they hide from the autoscaler.
        task.retry(countdown=0, max_retries=_HANDOVERS, throw=False)
    time.sleep(_PAUSE_SECONDS)
    raise Ignore


def _record(job: Job, stage: Stage, outcome: ShardOutcome, seconds: float) -> None:
    pipeline = job.plan.identity.pipeline
    metrics.STAGE_SECONDS.labels(pipeline, stage).observe(seconds)
    metrics.RETRIES.labels(stage).inc(outcome.deaths)
    if counts := outcome.counts:
        for status in ("ok", "blank", "failed"):
            metrics.PAGES.labels(pipeline, status).inc(getattr(counts, status))
        metrics.FAILURES.labels(stage, "page").inc(counts.failed)
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        metrics.GPU_MEMORY.set(torch.cuda.memory_reserved())
    log.info("Stage done.", extra={"fields": {"seconds": round(seconds, 3)}})


@lru_cache(16)
def _job(dest: str, plan_id: str) -> Job:
    store = open_store(dest)
    try:
        plan = Plan.decode(store.read(plan_key(int(plan_id.partition("-")[0]))))
    except FileNotFoundError:
        raise SetupError(
            f"There is no job in {dest}, as seen from here. All workers must reach the same DEST."
        ) from None
    if plan.id != plan_id:
        raise Obsolete("DEST holds another job now.")
    return Job(store, plan)


def _context(page_timeout: float) -> WorkerContext:
    from inkmill_worker.execution.batches import WorkerContext

    return WorkerContext(Path(os.environ[SCRATCH]), os.environ[DEVICE], page_timeout, _broker())


@cache
def _broker() -> Broker:
    return Broker(app.conf.broker_url)
