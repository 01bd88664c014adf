"""The source files behind the pages of a PDF."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TYPE_CHECKING

from inkmill.decode import Document
from inkmill_worker.sources import Entry, Opener
from inkmill_worker.sources.addresses import is_local, require_unchanged

if TYPE_CHECKING:
    from inkmill.export.pdf.originals import Originals

_FETCHERS = 8


class OpenFileCache:
    """Keeps the last file open, since the next pages are likely to be in it too."""

    def __init__(self) -> None:
        self._entry: Entry | None = None
        self._document: Document | None = None
        self._fetches: dict[Entry, Future[None]] = {}
        self._opener = Opener()
        self.originals: Originals | None = None

    @contextmanager
    def expecting(self, entries: Sequence[Entry]) -> Iterator[None]:
        """Remote files are fetched meanwhile."""
        self._opener, fetchers = Opener(), ThreadPoolExecutor(_FETCHERS)
        remote = [entry for entry in dict.fromkeys(entries) if entry != self._entry and not is_local(entry.address)]
        self._fetches = {entry: fetchers.submit(self._fetch, entry) for entry in remote}
        try:
            yield
        finally:
            fetchers.shutdown(cancel_futures=True)

    def open(self, entry: Entry) -> Document:
        """Raises `PageError` if the file is gone, or is no longer the one that was read."""
        if self._document and entry == self._entry:
            return self._document
        if self._document:
            self._document.close()
        self._entry = self._document = self.originals = None
        if fetch := self._fetches.pop(entry, None):
            fetch.result()
        else:
            self._fetch(entry)
        self._entry, self._document = entry, self._opener.open(entry)
        if self._document.format == "PDF":
            from inkmill.export.pdf.originals import Originals

            self.originals = Originals(self._document, (entry.address, entry.member))
        return self._document

    def _fetch(self, entry: Entry) -> None:
        require_unchanged(entry)
        self._opener.prefetch(entry)
