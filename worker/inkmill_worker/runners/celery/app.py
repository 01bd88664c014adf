"""The Celery application's settings, and the chain of tasks for a shard."""

from __future__ import annotations

import os
from collections.abc import Collection
from typing import Any, NotRequired, TypedDict

from celery import Celery, chain

from inkmill.pipeline import STAGES
from inkmill_worker.job.model import Job, Shard
from inkmill_worker.runners.celery.broker import LEASE, TIMEOUTS, normalised_url, pool_keys, task_id
from inkmill_worker.runners.celery.queues import Routes

app = Celery("inkmill", include=["inkmill_worker.runners.celery.tasks"])
app.conf.update(
    accept_content=["json"],
    task_serializer="json",
    task_ignore_result=True,
    # A message outlives its worker. Crash counts end the loop that a deadly page would otherwise cause.
    task_acks_late=True,
    task_reject_on_worker_lost=True,
    task_acks_on_timeout=False,
    # Only a backstop: the watchdog ends a hang much sooner.
    task_time_limit=4 * 3600,
    worker_prefetch_multiplier=1,
    # CUDA does not survive a fork.
    worker_pool_start_method="spawn",
    worker_proc_alive_timeout=300,
    worker_redirect_stdouts=False,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
)


class Ticket(TypedDict):
    """A task's one argument. Everything else is in the store."""

    dest: str
    plan: str
    shard: list[int]
    page_timeout: float
    overrides: NotRequired[dict[str, str]]
    """For the stage that opens the files. They may hold secrets, which the store must not."""


def connect(broker: str, queues: Collection[str] = STAGES) -> None:
    # Celery prefers this variable to any setting, and spawned children inherit it.
    os.environ["CELERY_BROKER_URL"] = normalised_url(broker)
    app.conf.broker_transport_options = {
        "visibility_timeout": LEASE,
        "unacked_restore_interval": max(1, LEASE // 10),
        "unacked_restore_throttle": 1,
        "unacked_mutex_expire": 10,
        **TIMEOUTS,
        **pool_keys(queues),
    }


def chain_for(job: Job, shard: Shard, routes: Routes, page_timeout: float, overrides: dict[str, str]) -> Any:
    ticket = Ticket(dest=job.store.address, plan=job.plan.id, shard=list(shard), page_timeout=page_timeout)
    tickets = {stage: ticket.copy() for stage in STAGES}
    if overrides:
        tickets[STAGES[0]]["overrides"] = overrides
    # `argsrepr` is what Celery logs, and sends in its events, in place of the arguments.
    options = {"immutable": True, "argsrepr": repr((ticket,))}
    return chain(
        app.signature(
            f"inkmill.{stage}", (tickets[stage],), queue=queue, task_id=task_id(job.plan.id, shard[:2]), **options
        )
        for stage, queue in routes.items()
    )
