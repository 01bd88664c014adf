"""A few pages of a long, remote PDF.

To find a page, PDFium reads the object of every page before it, and those lie all over the file. So it is shown the
file with an update appended, whose page tree has null in place of the pages that are not wanted.
"""

from __future__ import annotations

import io
import re
from functools import cached_property
from typing import IO, Any

from inkmill.errors import InkmillError

PAGES = 128
_BEHIND = 16
"""A batch goes over its pages more than once."""


class Windows:
    def __init__(self, file: IO[bytes], size: int, pages: int, ending: bytes) -> None:
        """`ending` is what follows the file's last `startxref`."""
        self._file, self._size, self._pages, self._ending = file, size, pages, ending

    def around(self, index: int) -> tuple[Any, range]:
        """A file for PDFium and the pages that it has. With an irregular page tree, that is the whole file."""
        start = max(0, index - _BEHIND)
        window = range(start, min(start + PAGES, self._pages))
        try:
            return _Updated(self._file, self._size, self._update(window)), window
        except (InkmillError, MemoryError):
            raise
        except Exception:
            return self._file, range(self._pages)

    @cached_property
    def _reader(self) -> Any:
        import pypdf

        # Unless strict, it visits every object to see whether the file needs repair.
        return pypdf.PdfReader(self._file, strict=True)

    def _update(self, window: range) -> bytes:
        from pypdf.generic import ArrayObject, DictionaryObject, NameObject, NullObject

        trailer = self._reader.trailer
        reference = trailer["/Root"].raw_get("/Pages")
        root = DictionaryObject(reference.get_object())
        kids = [NullObject()] * self._pages
        kids[window.start : window.stop] = _leaves(root, self._pages, window)
        root[NameObject("/Kids")] = ArrayObject(kids)
        tree = _written(root)
        if "/Encrypt" in trailer and re.search(rb"\(|(?<!<)<(?!<)", tree):
            raise ValueError("Strings would have to be encrypted again.")
        kept = {key: value for key, value in trailer.items() if key in ("/Root", "/Size", "/Encrypt", "/ID")}
        body = b"\n%d %d obj\n%b\nendobj\n" % (reference.idnum, reference.generation, tree)
        xref = b"xref\n%d 1\n%010d %05d n \n" % (reference.idnum, self._size + 1, reference.generation)
        links = b"trailer\n<< /Prev %d %b\n" % (int(self._ending.split()[0]), _written(DictionaryObject(kept))[2:])
        return body + xref + links + b"startxref\n%d\n%%%%EOF\n" % (self._size + len(body))


class _Updated(io.RawIOBase):
    def __init__(self, file: IO[bytes], size: int, update: bytes) -> None:
        self._file, self._size, self._update, self._position = file, size, update, 0

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size + len(self._update))[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        start, stop = self._position, self._position + len(buffer)
        self._file.seek(min(start, self._size))
        data = self._file.read(len(buffer)) + self._update[max(0, start - self._size) : max(0, stop - self._size)]
        memoryview(buffer).cast("B")[: len(data)] = data
        self._position += len(data)
        return len(data)


def _leaves(node: Any, count: int, window: range) -> list[Any]:
    """References to the pages in `window` of a node that should hold `count`."""
    kids = node["/Kids"]
    if len(kids) == count:
        return list(kids[max(0, window.start) : window.stop])
    leaves, first = [], 0
    for reference in kids:
        kid = reference.get_object()
        size = kid["/Count"] if "/Kids" in kid else 1
        if first < window.stop and first + size > window.start:
            within = range(window.start - first, window.stop - first)
            leaves += _leaves(kid, size, within) if "/Kids" in kid else [reference]
        first += size
    if first != count:
        raise ValueError("The page tree's counts do not add up.")
    return leaves


def _written(value: Any) -> bytes:
    value.write_to_stream(stream := io.BytesIO())
    return stream.getvalue()
