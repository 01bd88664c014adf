"""PDF objects that are made apart, in any process, and numbered only when they are written into a file."""

from __future__ import annotations

import zlib
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import IO, NamedTuple

from inkmill.export.markup import release


class Ref(NamedTuple):
    """Objects with equal keys are one object."""

    key: Hashable


Syntax = Sequence[str | Ref]
"""PDF source in Latin-1, with references between its pieces."""


class Object(NamedTuple):
    ref: Ref
    body: Syntax
    """Of a stream, only the entries of its dictionary, without /Length."""
    stream: bytes | None = None
    is_page: bool = False


PAGE_TREE = Ref("pages")


def deflated(ref: Ref, body: Syntax, data: bytes, level: int = 6) -> Object:
    return Object(ref, [*body, "/Filter/FlateDecode"], zlib.compress(data, level))


def numbers(values: Iterable[float]) -> str:
    """PDF has no exponents."""
    return " ".join([f"{value:.5f}".rstrip("0").rstrip(".") for value in values])


def unicode_hex(text: str) -> str:
    return text.encode("utf-16-be", "replace").hex()


def write_pdf(objects: Iterable[Object], file: IO[bytes], title: str) -> None:
    """Only one object is in memory at a time. Pages keep the order in which they come."""
    writer, pages = _Writer(file), []
    for each in objects:
        writer.add(each)
        if each.is_page:
            pages.append(each.ref)
    root, info = Ref("catalog"), Ref("information")
    writer.add(Object(PAGE_TREE, [f"<</Type/Pages/Count {len(pages)}/Kids[", *pages, "]>>"]))
    # /Direction /R2L is left out: with it, PDFium reverses the parts of a column around each punctuation mark or 〓.
    writer.add(Object(root, ["<</Type/Catalog/Pages", PAGE_TREE, ">>"]))
    writer.add(Object(info, [f"<</Title<feff{unicode_hex(title)}>/Producer(inkmill {release()})>>"]))
    writer.finish(["/Root", root, "/Info", info])


class _Writer:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._numbers: dict[Ref, int] = {}
        self._offsets: dict[int, int] = {}
        self._write("%PDF-1.7\n%\xe2\xe3\xcf\xd3\n")

    def add(self, each: Object) -> None:
        if (number := self._number(each.ref)) in self._offsets:
            return
        self._offsets[number] = self._file.tell()
        if each.stream is None:
            self._write(f"{number} 0 obj\n{self._resolved(each.body)}\nendobj\n")
        else:
            self._write(f"{number} 0 obj\n<<{self._resolved(each.body)}/Length {len(each.stream)}>>\nstream\n")
            self._file.write(each.stream)
            self._write("\nendstream\nendobj\n")

    def finish(self, trailer: Syntax) -> None:
        """A cross-reference stream, because a table cannot point past 10 GB."""
        own = Ref("cross-references")
        start, size = self._file.tell(), self._number(own) + 1
        entries = b"".join(self._entries(start, size))
        self.add(deflated(own, [f"/Type/XRef/Size {size}/W[1 6 2]", *trailer], entries))
        self._write(f"startxref\n{start}\n%%EOF\n")

    def _entries(self, own_offset: int, size: int) -> Iterator[bytes]:
        yield bytes(7) + b"\xff\xff"
        for offset in [*(self._offsets[number] for number in range(1, size - 1)), own_offset]:
            yield b"\1" + offset.to_bytes(6) + bytes(2)

    def _number(self, ref: Ref) -> int:
        return self._numbers.setdefault(ref, len(self._numbers) + 1)

    def _resolved(self, body: Syntax) -> str:
        return "".join([piece if isinstance(piece, str) else f" {self._number(piece)} 0 R " for piece in body])

    def _write(self, text: str) -> None:
        self._file.write(text.encode("latin-1"))
