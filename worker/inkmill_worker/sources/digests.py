"""A scan's content digest, taken from the bytes that are fetched for its decoder.

It is the file's SHA-256. A large file of several pages is read in ranges by many shards, and none should fetch all of
it. There each page hashes the file's two ends and its own share of the bytes, so that the pages cover the file.
"""

from __future__ import annotations

import hashlib
import io
import tempfile
from collections.abc import Iterator
from itertools import pairwise
from typing import IO, cast
from weakref import WeakKeyDictionary

from inkmill.decode import Document, open_document
from inkmill.errors import PageError
from inkmill.files.reader import SeekableReader
from inkmill_worker.system.faults import disk_faults

CHANGED = "The file has changed since it was read. Run the job again."
PARTIAL = "part:"
"""Stands before a digest that is not the SHA-256 of a whole file."""
# Stored digests depend on these two.
_MAX_WHOLE_BYTES = 4 << 20
_END_BYTES = 4096
_CHUNK_BYTES = 8 << 20
_IN_MEMORY_BYTES = 16 << 20
_hashers: WeakKeyDictionary[Document, _Hasher] = WeakKeyDictionary()


def open_hashable(file: IO[bytes]) -> Document:
    hasher = _Hasher(file if isinstance(file, io.BytesIO) else cast(IO[bytes], _CachingFile(file)))
    document = open_document(hasher.file)
    _hashers[document] = hasher
    return document


def page_digests(document: Document, pages: range) -> list[str]:
    """For consecutive pages of a document from an `Opener`. Ask before decoding them, which then needs no fetching."""
    hasher, size, total = _hashers[document], document.file_size, len(document)
    with document.reading(), disk_faults("the scan"):
        position = hasher.file.tell()
        try:
            if total == 1 or size <= _MAX_WHOLE_BYTES:
                return [hasher.whole(size)] * len(pages)
            return hasher.shares(size, [size * page // total for page in range(pages.start - 1, pages.stop)])
        finally:
            hasher.file.seek(position)


def require_same_scan(document: Document, page: int, digest: str | None) -> None:
    """Raises `PageError` unless the page is the one that was read. Rows of release 0.1.0 have no digest to go by."""
    if digest and (page > len(document) or page_digests(document, range(page, page + 1)) != [digest]):
        raise PageError(CHANGED)


class _Hasher:
    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self._whole: str | None = None
        self._ends: bytes | None = None

    def whole(self, size: int) -> str:
        if self._whole is None:
            self._cache(0, size)
            self._whole = self._digest(b"", 0, size)
        return self._whole

    def shares(self, size: int, bounds: list[int]) -> list[str]:
        if self._ends is None:
            ends = [*_chunks(self.file, 0, _END_BYTES), *_chunks(self.file, size - _END_BYTES, size)]
            self._ends = size.to_bytes(8) + b"".join(ends)
        self._cache(bounds[0], bounds[-1])
        return [PARTIAL + self._digest(self._ends, *share) for share in pairwise(bounds)]

    def _digest(self, prefix: bytes, start: int, stop: int) -> str:
        digest = hashlib.sha256(prefix)
        for chunk in _chunks(self.file, start, stop):
            digest.update(chunk)
        return digest.hexdigest()

    def _cache(self, start: int, stop: int) -> None:
        # The system's own cache serves a large local file better than a copy would.
        if isinstance(self.file, _CachingFile) and (self.file.remote or stop - start <= _IN_MEMORY_BYTES):
            self.file.cache(start, stop)


class _CachingFile(SeekableReader):
    """A file of which one range has been fetched, and is not fetched again."""

    def __init__(self, file: IO[bytes]) -> None:
        self.remote: bool = getattr(file, "remote", False)
        self.identity = getattr(file, "identity", None)
        self._file, self._position = file, 0
        self._copy = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        self._start = self._stop = 0

    def cache(self, start: int, stop: int) -> None:
        self._start = self._stop = start
        self._copy.seek(0)
        for chunk in _chunks(self._file, start, stop):
            with disk_faults(tempfile.gettempdir()):
                self._stop += self._copy.write(chunk)

    def fileno(self) -> int:
        return self._file.fileno()

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if whence == io.SEEK_CUR:
            offset, whence = self._position + offset, io.SEEK_SET
        self._position = self._file.seek(offset, whence)
        return self._position

    def read(self, size: int | None = -1) -> bytes:
        wanted = -1 if size is None else size
        data = b""
        if self._start <= self._position < self._stop:
            cached = self._stop - self._position
            self._copy.seek(self._position - self._start)
            data = self._copy.read(cached if wanted < 0 else min(wanted, cached))
        if len(data) != wanted:
            self._file.seek(self._position + len(data))
            data += self._file.read(-1 if wanted < 0 else wanted - len(data))
        self._position += len(data)
        return data

    def close(self) -> None:
        self._copy.close()
        self._file.close()
        super().close()


def _chunks(file: IO[bytes], start: int, stop: int) -> Iterator[bytes]:
    file.seek(start)
    while start < stop and (chunk := file.read(min(_CHUNK_BYTES, stop - start))):
        start += len(chunk)
        yield chunk
