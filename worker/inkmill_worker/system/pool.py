"""Child processes that may crash or hang. Unlike the standard pools, this one says which call a death ended."""

from __future__ import annotations

import gc
import multiprocessing
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, Self

from inkmill.errors import InkmillError
from inkmill_worker.system import watchdog

DIED = object()
"""Takes the place of the result of a call that ended its process."""
_parent: Connection | None = None


@dataclass
class _Child:
    process: BaseProcess
    pipe: Connection
    tag: Any = None
    steps: int = 0


class Pool:
    """Processes start when they are first needed. `scratch` is the folder that their calls are watched in."""

    def __init__(self, size: int, scratch: Path, runs_networks: bool = False) -> None:
        self.size, self._scratch, self._runs_networks = size, scratch, runs_networks
        self._idle: list[_Child] = []
        self._busy: list[_Child] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def has_room(self) -> bool:
        return len(self._busy) < self.size

    @property
    def running(self) -> list[Any]:
        return [child.tag for child in self._busy]

    @property
    def steps(self) -> int:
        """What the running calls have told `report`."""
        return sum(child.steps for child in self._busy)

    def submit(self, tag: Any, function: Callable[..., Any], *arguments: Any) -> None:
        child = self._idle.pop() if self._idle else self._start()
        child.tag, child.steps = tag, 0
        self._busy.append(child)
        with suppress(OSError):  # `collect` reports the death.
            child.pipe.send((function, arguments))

    def collect(self, timeout: float) -> Iterator[tuple[Any, Any]]:
        """The tag and result of each call that ends within the time. A call's exception is raised here."""
        ready = wait([child.pipe for child in self._busy], timeout)
        for child in list(self._busy):
            if child.pipe in ready:
                try:
                    kind, value = child.pipe.recv()
                except (EOFError, OSError):
                    kind, value = "died", DIED
            elif watchdog.overdue(self._scratch, child.process.pid or 0):
                kind, value = "died", DIED
            else:
                continue
            if kind == "steps":
                child.steps += value
                continue
            self._busy.remove(child)
            if kind == "died":
                self._end(child)
            else:
                self._idle.append(child)
            if kind == "error":
                raise value
            yield child.tag, value

    def map(self, function: Callable[..., Any], calls: Sequence[tuple[Any, ...]]) -> list[Any]:
        results: dict[int, Any] = {}
        for index, arguments in enumerate(calls):
            while not self.has_room:
                results.update(self.collect(1))
            self.submit(index, function, *arguments)
        while self._busy:
            results.update(self.collect(1))
        return [results[index] for index in range(len(calls))]

    def close(self) -> None:
        for child in self._idle + self._busy:
            self._end(child)
        self._idle, self._busy = [], []

    def _start(self) -> _Child:
        # A fork shares the libraries that are loaded already, which saves their memory and most of the start-up.
        # But OpenVINO hangs in the fork of a process that has used it.
        can_fork = sys.platform == "linux" and not (self._runs_networks and "openvino" in sys.modules)
        context: Any = multiprocessing.get_context("fork" if can_fork else "spawn")
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(theirs,), daemon=True)
        process.start()
        theirs.close()
        return _Child(process, ours)

    def _end(self, child: _Child) -> None:
        child.process.kill()
        child.process.join()
        child.pipe.close()
        watchdog.forget(self._scratch, child.process.pid or 0)


def report(steps: int) -> None:
    """Tell the parent how the running call is getting on."""
    if _parent:
        _parent.send(("steps", steps))


def _serve(parent: Connection) -> None:
    global _parent
    _parent = parent
    gc.freeze()  # Visiting the inherited objects would copy their memory.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_die_with_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        while True:
            function, arguments = parent.recv()
            try:
                parent.send(("result", function(*arguments)))
            except InkmillError as error:
                parent.send(("error", error))
            except Exception:
                parent.send(("error", RuntimeError(f"In a child process:\n{traceback.format_exc()}")))


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
