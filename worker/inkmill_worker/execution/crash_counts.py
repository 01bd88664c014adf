"""Counts how often a unit of work has ended its process.

The count goes up before the work and down after it, so a crash, a hang and a lost machine all count alike.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from inkmill.errors import DeviceError
from inkmill_worker.system.faults import disk_faults

DEADLY = (DeviceError, MemoryError)
"""After one of these a process cannot be trusted, and exits."""


class CrashCounts(ABC):
    @contextmanager
    def at(self, work: str, limit: int | None = None) -> Iterator[int]:
        """Gives the deaths so far. They are forgotten when the block ends well, unless they had reached `limit`."""
        deaths = self._add(work, 1) - 1
        try:
            yield deaths
        except DEADLY:
            raise
        except BaseException:
            self._add(work, -1)
            raise
        if limit is None or deaths < limit:
            self._forget(work)

    @abstractmethod
    def _add(self, work: str, change: int) -> int: ...

    @abstractmethod
    def _forget(self, work: str) -> None: ...


class LocalCrashCounts(CrashCounts):
    """For the processes of one machine. A count is the size of a file."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def _add(self, work: str, change: int) -> int:
        with disk_faults(self._folder), self._file(work).open("ab") as file:
            return file.truncate(max(0, file.tell() + change))

    def _forget(self, work: str) -> None:
        self._file(work).unlink(missing_ok=True)

    def _file(self, work: str) -> Path:
        return self._folder / f"crashes-{work.replace('/', '-')}"
