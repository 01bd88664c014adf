"""A remote file that fetches only what is read."""

from __future__ import annotations

import io
from collections.abc import Callable, Hashable
from functools import lru_cache

from inkmill.files.reader import SeekableReader

_BLOCK_BYTES = 128 * 1024
_CACHED_BLOCKS = 64


class RangedFile(SeekableReader):
    """Small reads are served from cached blocks, and a large one is a single request."""

    remote = True
    """Tells a decoder that reading all over the file is costly."""

    def __init__(self, fetch: Callable[[int, int], bytes], size: int, identity: Callable[[], Hashable]) -> None:
        """`identity` gives a value that changes with the content, under which a decoder may keep what it has learnt."""
        self._fetch, self._size, self._position = fetch, size, 0
        self.identity = identity
        self._block = lru_cache(_CACHED_BLOCKS)(
            lambda index: fetch(index * _BLOCK_BYTES, min((index + 1) * _BLOCK_BYTES, size))
        )

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError("The position lies before the start of the file.")
        self._position = position
        return position

    def read(self, size: int | None = -1) -> bytes:
        start = self._position
        stop = self._size if size is None or size < 0 else min(start + size, self._size)
        if stop - start > _BLOCK_BYTES:
            data = self._fetch(start, stop)
        else:
            blocks = range(start // _BLOCK_BYTES, (stop - 1) // _BLOCK_BYTES + 1) if start < stop else ()
            data = b"".join(
                self._block(at)[max(start - at * _BLOCK_BYTES, 0) : stop - at * _BLOCK_BYTES] for at in blocks
            )
        self._position += len(data)
        return data

    def close(self) -> None:
        self._block.cache_clear()
        super().close()
