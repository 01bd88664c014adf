"""The plumbing of a file object that stands in front of another."""

import io
from typing import Any


class SeekableReader(io.RawIOBase):
    """A subclass defines `seek`, and `read` or `readinto`."""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer).cast("B")
        data = self.read(len(view))
        view[: len(data)] = data
        return len(data)
