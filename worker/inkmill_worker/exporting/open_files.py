"""The source files behind exported pages."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Protocol

from inkmill.decode import Document, Scan
from inkmill.errors import PageError
from inkmill.export.markup import ScanFrame
from inkmill.page import Page
from inkmill_worker.sources import Entry, Opener
from inkmill_worker.sources.addresses import is_local, require_unchanged
from inkmill_worker.sources.digests import CHANGED, require_same_scan

_FETCH_THREADS = 8


class SourcePage(Protocol):
    @property
    def entry(self) -> Entry: ...

    @property
    def source_page(self) -> int: ...

    @property
    def digest(self) -> str | None: ...


class OpenFileCache:
    """Keeps the last file open, since the next pages are likely to be in it too."""

    def __init__(self) -> None:
        self._entry: Entry | None = None
        self._document: Document | None = None
        self._fetches: dict[Entry, Future[None]] = {}
        self._opener = Opener()

    @contextmanager
    def expecting(self, entries: Sequence[Entry]) -> Iterator[None]:
        """Remote files are fetched meanwhile."""
        self._opener, fetchers = Opener(), ThreadPoolExecutor(_FETCH_THREADS)
        remote = [entry for entry in dict.fromkeys(entries) if entry != self._entry and not is_local(entry.address)]
        self._fetches = {entry: fetchers.submit(self._fetch, entry) for entry in remote}
        try:
            yield
        finally:
            fetchers.shutdown(cancel_futures=True)

    @contextmanager
    def scan(self, slot: SourcePage, page: Page) -> Iterator[Scan]:
        """Raises `PageError` if the file is gone or is not the one that was read. Any such error names the file."""
        try:
            document = self._open(slot.entry)
            require_same_scan(document, slot.source_page, slot.digest)
            scan = document.scan(slot.source_page)
            scan.keep_size(size := ScanFrame(page).size)
            if scan.size != size:
                raise PageError(CHANGED)
            yield scan
        except PageError as error:
            raise PageError(f"{slot.entry.document}: {error}") from error

    def _open(self, entry: Entry) -> Document:
        if self._document and entry == self._entry:
            return self._document
        if self._document:
            self._document.close()
        self._entry = self._document = None
        if fetch := self._fetches.pop(entry, None):
            fetch.result()
        else:
            self._fetch(entry)
        self._entry, self._document = entry, self._opener.open(entry)
        return self._document

    def _fetch(self, entry: Entry) -> None:
        require_unchanged(entry)
        self._opener.prefetch(entry)
