"""A PDF's objects, through qpdf. PDFium draws them, but tells neither their keys nor that it could not decode one."""

from __future__ import annotations

import io
import logging
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from typing import IO, Any

import pikepdf
from pikepdf import Array, Dictionary, Stream

from inkmill.files.reader import SeekableReader

_MAX_TREE_DEPTH = 64

# It would report each oddity of a file that it reads well all the same.
logging.getLogger("pikepdf").setLevel(logging.CRITICAL)


class FileView(SeekableReader):
    """`size` bytes of a file from `start`, and then `appended`. With its own position, it can share the file."""

    def __init__(self, file: IO[bytes], size: int, start: int = 0, appended: bytes = b"") -> None:
        self._file, self._size, self._start, self._appended, self._position = file, size, start, appended, 0

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size + len(self._appended))[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        start, stop = self._position, self._position + len(buffer)
        self._file.seek(self._start + min(start, self._size))
        data = self._file.read(max(0, min(stop, self._size) - start))
        if start + len(data) >= self._size:
            data += self._appended[max(0, start - self._size) : max(0, stop - self._size)]
        memoryview(buffer).cast("B")[: len(data)] = data
        self._position += len(data)
        return len(data)


def open_structure(file: IO[bytes], size: int, start: int = 0) -> pikepdf.Pdf:
    """Only the cross-references are read now. Closing the result leaves `file` open."""
    return pikepdf.open(io.BufferedReader(FileView(file, size, start)), inherit_page_attributes=False)


def page_runs(node: Any, count: int, wanted: range, depth: int = 0) -> Iterator[tuple[Array, range]]:
    """Where the `wanted` pages of a node that should hold `count` are: arrays of kids, and places within them.

    In a regular page tree no page is read. An irregular one raises `ValueError`.
    """
    kids = node.get("/Kids")
    if not isinstance(kids, Array) or depth > _MAX_TREE_DEPTH:
        raise ValueError("the page tree is broken")
    if len(kids) == count:
        yield kids, range(max(0, wanted.start), min(count, wanted.stop))
        return
    sizes = [int(entry(kid, "/Count") or 0) if _is_node(kid) else 1 for kid in kids]
    if sum(sizes) != count:
        raise ValueError("the page tree's counts do not add up")
    for at, (size, first) in enumerate(zip(sizes, accumulate(sizes, initial=0), strict=False)):
        if first < wanted.stop and first + size > wanted.start:
            within = range(wanted.start - first, wanted.stop - first)
            yield from (
                page_runs(kids[at], size, within, depth + 1) if _is_node(kids[at]) else [(kids, range(at, at + 1))]
            )


def page_object(pdf: pikepdf.Pdf, count: int, index: int) -> Any:
    """The dictionary of one of `count` pages. qpdf's own list of pages reads them all."""
    with suppress(ValueError):
        ((kids, (at,)),) = page_runs(pdf.Root.Pages, count, range(index, index + 1))
        if not _is_node(kids[at]):
            return kids[at]
    return pdf.pages[index].obj


def _is_node(kid: Any) -> bool:
    return isinstance(kid, Dictionary) and "/Kids" in kid


def inherited(node: Any, key: str) -> Any:
    """The value that a page or a field has, or takes from its parents."""
    for _ in range(_MAX_TREE_DEPTH):
        if not isinstance(node, Dictionary):
            break
        if key in node:
            return node[key]
        node = node.get("/Parent")
    return None


def entry(value: Any, *keys: str) -> Any:
    """What the keys lead to in turn, or None where one is absent or a value is no dictionary."""
    for key in keys:
        value = value.get(key) if isinstance(value, Dictionary | Stream) else None
    return value


def members(value: Any) -> list[Any]:
    """PDF often allows one value in place of an array of them."""
    return [] if value is None else list(value) if isinstance(value, Array) else [value]


def embedded_files(pdf: pikepdf.Pdf) -> Iterator[tuple[str, Stream | None]]:
    """The name and the data of each file of a portfolio. An ordinary PDF has none, whatever is attached to it."""
    tree = entry(pdf.Root, "/Names", "/EmbeddedFiles")
    if "/Collection" not in pdf.Root or not isinstance(tree, Dictionary):
        return
    folders = dict(_folders(entry(pdf.Root, "/Collection", "/Folders", "/Child"), "", set()))
    for key, specification in pikepdf.NameTree(tree if tree.is_indirect else pdf.make_indirect(tree)).items():
        # A key such as `<3>a.pdf` puts its file in folder 3.
        folder, _, plain = key[1:].partition(">") if key.startswith("<") else ("", "", key)
        name = str(entry(specification, "/UF") or entry(specification, "/F") or plain)
        streams = (entry(specification, "/EF", kind) for kind in ("/UF", "/F"))
        yield folders.get(folder, "") + name, next((each for each in streams if isinstance(each, Stream)), None)


def _folders(folder: Any, parent: str, seen: set[tuple[int, int]]) -> Iterator[tuple[str, str]]:
    while isinstance(folder, Dictionary) and folder.objgen not in seen and parent.count("/") < _MAX_TREE_DEPTH:
        seen.add(folder.objgen)
        path = f"{parent}{folder.get('/Name', '')}/"
        yield str(folder.get("/ID")), path
        yield from _folders(folder.get("/Child"), path, seen)
        folder = folder.get("/Next")


def is_dynamic_form(pdf: pikepdf.Pdf, pages: int) -> bool:
    """An XFA form that the viewer has to lay out. Its one page only says so, and has none of the form's fields."""
    packets = [each for each in members(entry(pdf.Root, "/AcroForm", "/XFA")) if isinstance(each, Stream)]
    if not packets or pages > 1:
        return False
    widgets = (each for each in members(pdf.pages[0].obj.get("/Annots")) if entry(each, "/Subtype") == "/Widget")
    return all(inherited(widget, "/FT") == "/Sig" for widget in widgets) and (
        pdf.Root.get("/NeedsRendering") is True or not members(entry(pdf.Root, "/AcroForm", "/Fields"))
    )


def one_page_pdf(size: tuple[int, int], resources: str, content: bytes, image: bytes = b"null") -> bytes:
    """For PDFium to draw. The image is object 5."""
    objects = (
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Count 1/Kids[3 0 R]>>",
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 %d %d]/Contents 4 0 R/Resources<<%b>>>>" % (*size, resources.encode()),
        b"<</Length %d>>stream\n%b\nendstream" % (len(content), content),
        image,
    )
    body = b"".join(b"%d 0 obj\n%b\nendobj\n" % pair for pair in enumerate(objects, 1))
    return b"%PDF-1.7\n" + body + b"trailer<</Root 1 0 R>>\n%%EOF\n"
