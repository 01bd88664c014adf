"""Runs a Celery worker, and looks after it from its main process."""

from __future__ import annotations

import logging
import os
import signal
import socket
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from celery import bootsteps
from celery.apps import worker as celery_worker
from celery.worker import state

from inkmill_worker.runners.celery import metrics
from inkmill_worker.runners.celery.app import app, connect
from inkmill_worker.runners.celery.broker import LEASE, Broker, BrokerError
from inkmill_worker.runners.celery.tasks import DEVICE, SCRATCH
from inkmill_worker.system import logs, watchdog

_TICK_SECONDS = 2
_TICKS_TO_STALL = 3
_SILENCE_SECONDS = 120

log = logging.getLogger(__name__)


class StallGuard(bootsteps.StartStopStep):
    """Ends a worker that has stopped taking messages.

    An acknowledgement that fails never frees its prefetch slot, while the worker still answers pings.
    """

    requires = ("celery.worker.consumer.tasks:Tasks",)
    last_tick = time.monotonic()
    stalled = False
    _timer: Any = None
    _blocked = 0

    @classmethod
    def healthy(cls) -> bool:
        """False once the consumer's loop has been silent for long. Shutting down is no fault."""
        return state.should_stop is not None or time.monotonic() - cls.last_tick < _SILENCE_SECONDS

    def start(self, consumer: Any) -> None:
        self._blocked = 0
        self._timer = consumer.timer.call_repeatedly(_TICK_SECONDS, self.tick, (consumer,))

    def stop(self, consumer: Any) -> None:
        if self._timer:
            self._timer.cancel()

    def tick(self, consumer: Any) -> None:
        StallGuard.last_tick = time.monotonic()
        blocked = not state.reserved_requests and not consumer.task_consumer.channel.qos.can_consume()
        self._blocked = self._blocked + 1 if blocked else 0
        if self._blocked == _TICKS_TO_STALL:
            log.error("The worker has stalled after a failed acknowledgement.")
            StallGuard.stalled = True
            signal.raise_signal(signal.SIGTERM)


def work(
    url: str, queues: Sequence[str], processes: int, device: str, scratch: Path, serve_at: tuple[str, int] | None
) -> bool:
    """Serve until told to stop. False if the worker broke down instead, and should be started afresh."""
    broker, name = Broker(url), f"{socket.gethostname()}-{os.getpid()}"
    logs.log_as_json()
    with suppress(BrokerError):  # Celery waits for Redis, but would also wait out a wrong password.
        broker.require(0)
    if serve_at:
        metrics.serve(metrics.worker_registry(), *serve_at, StallGuard.healthy)
    os.environ.update({SCRATCH: str(scratch), DEVICE: device})
    connect(url, queues)
    # Celery would print its notices of shutdown as plain text among the JSON.
    celery_worker.safe_say = lambda notice, *_: log.info("%s", notice)
    app.steps["consumer"].add(StallGuard)
    threading.Thread(target=_supervise, args=(broker, name, queues, processes, scratch), daemon=True).start()
    worker = app.Worker(
        hostname=f"inkmill@{name}",
        queues=queues,
        concurrency=processes,
        pool_cls="prefork",
        without_gossip=True,
        without_mingle=True,
        quiet=True,
    )
    log.info("Serving %s from %s.", ", ".join(queues), broker.name, extra={"fields": {"processes": processes}})
    worker.start()
    asked = state.should_stop is not None or state.should_terminate is not None or not worker.exitcode
    return asked and not StallGuard.stalled


def _supervise(broker: Broker, name: str, queues: Sequence[str], processes: int, scratch: Path) -> None:
    """Kill children that hang, and renew the leases. It is a thread so that it goes on during a warm shutdown."""
    while True:
        # The main thread changes this set.
        with suppress(RuntimeError, BrokerError, ProcessLookupError):
            requests = list(state.reserved_requests)
            for pid in [request.worker_pid for request in requests if request.worker_pid]:
                if watchdog.overdue(scratch, pid):
                    log.error("Killing process %d, which hangs.", pid)
                    watchdog.forget(scratch, pid)
                    os.kill(pid, signal.SIGKILL)
            if StallGuard.healthy():
                broker.announce(name, queues, processes, [request.message.delivery_tag for request in requests])
        time.sleep(min(_TICK_SECONDS, LEASE / 6))
