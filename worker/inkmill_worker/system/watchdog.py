"""Lets a parent tell that a child hangs, even in native code or when stopped.

A child that is at work keeps a file whose modification time is its deadline.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_watch: tuple[Path, float] | None = None


@contextmanager
def watched(folder: Path, seconds: float) -> Iterator[None]:
    """Promise to finish the block within `seconds`, not counting waits for the store."""
    global _watch
    file, draft = folder / str(os.getpid()), folder / f"{os.getpid()}.draft"
    draft.touch()
    _set_deadline(draft, seconds)
    draft.replace(file)
    _watch = file, seconds
    try:
        yield
    finally:
        _watch = None
        forget(folder, os.getpid())


@contextmanager
def waiting(at_most: float) -> Iterator[None]:
    """A wait for something else, which is no hang of this process."""
    _extend(at_most)
    try:
        yield
    finally:
        _extend(0)


def overdue(folder: Path, pid: int) -> bool:
    try:
        return (folder / str(pid)).stat().st_mtime < time.time()
    except FileNotFoundError:
        return False


def forget(folder: Path, pid: int) -> None:
    (folder / str(pid)).unlink(missing_ok=True)


def _extend(extra: float) -> None:
    if watch := _watch:
        with suppress(FileNotFoundError):
            _set_deadline(watch[0], watch[1] + extra)


def _set_deadline(file: Path, seconds: float) -> None:
    os.utime(file, (time.time() + seconds,) * 2)
