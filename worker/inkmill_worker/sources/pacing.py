"""Paces the requests to each web server. All processes of one user on one machine share the state, in locked files."""

from __future__ import annotations

import fcntl
import hashlib
import json
import logging
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

from inkmill.errors import UsageError
from inkmill_worker.system import watchdog
from inkmill_worker.system.faults import StoreError, disk_faults

MAX_RETRY_AFTER_SECONDS = 3600
MAX_REFUSING_SECONDS = 900
MIN_BACKOFF_SECONDS, _MAX_BACKOFF_SECONDS = 0.5, 120
_MIN_INTERVAL_SECONDS, _FIRST_INTERVAL_SECONDS, _MAX_INTERVAL_SECONDS = 0.01, 0.1, 120
_SLOW_DOWN, _SPEED_UP = 2, 0.95
_IDLE_SECONDS = 300
_POLL_SECONDS = 0.05
_ANNOUNCED_SECONDS = 5
_CONNECTIONS = 8
_LAST_DOWNLOAD = "last-download"

log = logging.getLogger(__name__)


@dataclass
class State:
    """Times are seconds since the epoch."""

    next_request: float = 0
    interval: float = 0
    """Between requests. It doubles when the server starts refusing, and shrinks with each answer."""
    backoff: float = 0
    """The pause after a refusal that names none. It doubles until the server answers again."""
    refusing_since: float = 0
    last_refusal: float = 0
    last_trouble: float = 0


class Pacer:
    """For one request at a time to `server`, a host with its port."""

    def __init__(self, server: str) -> None:
        self._server, self._sent = server, 0.0
        self._path = web_folder() / hashlib.sha256(server.encode(errors="replace")).hexdigest()[:24]
        self._min_interval = 60 / _setting("INKMILL_REQUESTS_PER_MINUTE", float("inf"))

    @contextmanager
    def connection(self) -> Iterator[None]:
        """One of the few that the server is offered at once. The system frees that of a process that dies."""
        while True:
            for number in range(max(1, round(_setting("INKMILL_CONNECTIONS_PER_HOST", _CONNECTIONS)))):
                with disk_faults(self._path.parent):
                    lock = self._path.with_suffix(f".{number}").open("a")
                with lock:
                    try:
                        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    except BlockingIOError:
                        continue
                    yield
                    return
            _sleep(_POLL_SECONDS)

    def wait(self) -> None:
        """Until it is this request's turn."""
        while True:
            with self.state() as state:
                now = time.time()
                # A clock that was set back must not block the server for good.
                if not 0 < (remaining := state.next_request - now) <= MAX_RETRY_AFTER_SECONDS + 1:
                    if remaining < -_IDLE_SECONDS:
                        state.refusing_since = state.backoff = 0
                    self._sent, state.next_request = now, now + max(state.interval, self._min_interval)
                    return
            _sleep(min(remaining, 1))

    def answered(self) -> None:
        with self.state() as state:
            if self._sent > state.last_refusal:
                state.refusing_since = state.backoff = 0
                state.interval = _SPEED_UP * state.interval if state.interval > _MIN_INTERVAL_SECONDS else 0
            if state.interval or self._min_interval:
                (self._path.parent / _LAST_DOWNLOAD).touch()

    def refused(self, status: str, retry_after: float | None) -> None:
        """Slow everyone down. Raises `StoreError` once waiting is no longer reasonable."""
        with self.state() as state:
            now = state.last_trouble = time.time()
            # Requests that were on their way together count as one.
            is_news = self._sent > state.last_refusal
            if is_news:
                if not state.refusing_since:
                    state.refusing_since = now
                    slower = max(_SLOW_DOWN * state.interval, _FIRST_INTERVAL_SECONDS)
                    state.interval = min(slower, _MAX_INTERVAL_SECONDS)
                state.backoff = min(max(2 * state.backoff, MIN_BACKOFF_SECONDS), _MAX_BACKOFF_SECONDS)
                state.last_refusal = now
            pause, refusing = retry_after or state.backoff, now - state.refusing_since
            if pause > MAX_RETRY_AFTER_SECONDS:
                problem = f"asks for a pause of {pause / 3600:.1f} hours"
            elif state.refusing_since and refusing > MAX_REFUSING_SECONDS:
                problem = f"has done so for {refusing / 60:.0f} minutes"
            else:
                problem = None
            state.next_request = now if problem else max(state.next_request, now + pause)
        if problem:
            raise StoreError(f"The server {self._server} answered {status}, and {problem}. Run the job again later.")
        if is_news and pause >= _ANNOUNCED_SECONDS:
            log.warning(
                "The server %s answered %s. Waiting %.0f s, then asking less often.", self._server, status, pause
            )

    def note_outage(self) -> None:
        with self.state() as state:
            state.last_trouble = time.time()

    @contextmanager
    def state(self) -> Iterator[State]:
        with disk_faults(self._path.parent), self._path.open("a+") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            file.seek(0)
            state = State()
            with suppress(ValueError, TypeError):
                state = State(**json.load(file))
            yield state
            file.truncate(0)
            json.dump(asdict(state), file)


def last_download() -> float:
    """When a paced server last gave a file, in seconds since the epoch. That is progress, though no page is done."""
    try:
        return (_usual_folder() / _LAST_DOWNLOAD).stat().st_mtime
    except OSError:
        return 0


def web_folder() -> Path:
    folder = _usual_folder()
    with suppress(OSError):
        folder.mkdir(0o700, parents=True, exist_ok=True)
    return folder if os.access(folder, os.W_OK) else Path(_stand_in_folder().name)


def _usual_folder() -> Path:
    return Path(os.path.expanduser(os.environ.get("XDG_CACHE_HOME") or "~/.cache"), "inkmill", "web")  # noqa: PTH111


@cache
def _stand_in_folder() -> tempfile.TemporaryDirectory[str]:
    """Without a home to write to, processes pace themselves separately."""
    with disk_faults("the temporary folder"):
        return tempfile.TemporaryDirectory(prefix="inkmill-", ignore_cleanup_errors=True)


def _setting(name: str, default: float) -> float:
    with suppress(ValueError):
        if (value := float(os.environ.get(name) or default)) > 0:
            return value
    raise UsageError(f"{name} must be a number above 0, not {os.environ[name]!r}.")


def _sleep(seconds: float) -> None:
    with watchdog.waiting(seconds):
        time.sleep(seconds)
