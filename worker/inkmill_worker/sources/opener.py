"""From an entry to its open document."""

from __future__ import annotations

import io
import os
import shutil
import tempfile
import threading
from contextlib import ExitStack
from functools import lru_cache
from typing import IO, Self

from inkmill.decode import Document, format_of
from inkmill.decode.formats import HEAD
from inkmill.errors import PageError
from inkmill_worker.sources import addresses, archives, portfolios
from inkmill_worker.sources.digests import open_hashable
from inkmill_worker.sources.entries import Entry
from inkmill_worker.system.faults import disk_faults

SMALL = 1 << 20
"""Up to this size, fetching a whole file costs no more than fetching its header and its trailer."""
LARGEST_IN_MEMORY = 32 << 20
_PREFETCH_BUDGET = 256 << 20


class Opener:
    """Opens the files of one shard, and closes them together."""

    def __init__(self) -> None:
        self._opened = ExitStack()
        self._fetched: dict[Entry, IO[bytes] | PageError] = {}
        self._budget = _PREFETCH_BUDGET
        self._lock = threading.Lock()
        self.fallbacks: set[Entry] = set()
        """The canvases for which the manifest's own image stood in."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def prefetch(self, entry: Entry, whole: bool = True) -> None:
        """Do the waiting for a remote file now, in any thread: for all of it, or for enough to count its pages."""
        if entry.error or addresses.is_local(entry.address):
            return
        with self._lock:
            if entry in self._fetched or self._budget < entry.size:
                return
            self._budget -= _held(entry, whole)
        try:
            self._fetched[entry] = fetch(entry, whole)
        except PageError as error:
            self._fetched[entry] = error

    def open(self, entry: Entry) -> Document:
        """Raises `PageError` for a bad or missing file, and `SetupError` in an outage."""
        if entry.error:
            raise PageError(entry.error)
        file = self._fetched.pop(entry, None) or fetch(entry, entry.one_page)
        if isinstance(file, PageError):
            raise file
        if getattr(file, "is_fallback", False):
            self.fallbacks.add(entry)
        return self._opened.enter_context(open_hashable(file))

    def close(self) -> None:
        self._fetched.clear()
        self._opened.close()


def _held(entry: Entry, whole: bool) -> int:
    return entry.size if entry.size <= (LARGEST_IN_MEMORY if whole else SMALL) else SMALL


def fetch(entry: Entry, whole: bool = False) -> IO[bytes]:
    try:
        if portfolios.is_member(entry):
            return portfolios.open_member(entry, fetch)
        if entry.member:
            return _unpacked(entry)
        file = addresses.open_file(entry.address, entry.size, entry.manifest, entry.fallback)
        if addresses.is_local(entry.address) or addresses.is_web(entry.address):
            return file
        if _held(entry, whole) == entry.size:
            with file:
                return io.BytesIO(file.read())
        for place in (entry.size - HEAD, 0):
            file.seek(place)
            file.read(HEAD)
    except FileNotFoundError as error:
        raise addresses.missing() from error
    return file


def _unpacked(entry: Entry) -> IO[bytes]:
    if entry.size > LARGEST_IN_MEMORY:
        return os.fdopen(os.dup(_unpacked_to_disk(entry, os.getpid()).fileno()), "rb", buffering=0)
    with archives.open_member(entry) as member:
        return io.BytesIO(member.read(entry.size + 1))


@lru_cache(1)
def _unpacked_to_disk(entry: Entry, _process: int) -> IO[bytes]:
    """Kept, because the next shard is likely to hold more pages of the same large file."""
    with archives.open_member(entry) as member, disk_faults(tempfile.gettempdir()):
        copy = tempfile.TemporaryFile()  # noqa: SIM115
        copy.write(head := member.read(HEAD))
        if format_of(head):
            shutil.copyfileobj(member, copy, 1 << 22)
        copy.flush()
        return copy
