"""A PDF's signature fields and attachments, as its objects give them. `digital` verifies the signatures."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from pikepdf import Dictionary, NameTree, Pdf, String

from inkmill.decode.pdf import PdfDocument
from inkmill.decode.pdf_structure import entry, inherited, members
from inkmill.files.walk import suffix_of

_HIDDEN_FLAGS = 2 | 32
_SMALLEST_VISIBLE = 4
_MAX_NAME_DEPTH = 32
_NO_AGREEMENTS = (".xml", ".html", ".json", ".joboptions", ".xmp", ".csv", ".p7s", ".cer", ".crt", ".icc")
"""Software attaches these by itself."""

Rectangle = tuple[float, float, float, float]


class PdfField(NamedTuple):
    name: str
    page: int
    """From 0. A field that belongs to no page goes with the first."""
    rectangle: Rectangle | None
    """None for a field that does not show."""
    signed_bytes: int
    """The length of the revision that it signs, or 0 if it is empty."""
    certifies: bool
    """The signature is the author's or a service's seal against changes."""


_by_document: WeakKeyDictionary[PdfDocument, list[PdfField]] = WeakKeyDictionary()


def signature_fields(document: PdfDocument) -> list[PdfField]:
    """Without timestamps."""
    if document not in _by_document:
        with document.reading():
            _by_document[document] = list(_fields(document.structure))
    return _by_document[document]


def attachments(document: PdfDocument, index: int) -> list[str]:
    """The names of the files on a page that may be agreements. Those of the whole PDF go with its first page."""
    with document.reading():
        pdf = document.structure
        files = [entry(each, "/FS") for each in members(document.page_object(index).get("/Annots"))]
        if index == 0 and isinstance(tree := entry(pdf.Root, "/Names", "/EmbeddedFiles"), Dictionary):
            files += NameTree(tree if tree.is_indirect else pdf.make_indirect(tree)).values()
        names = [str(entry(file, "/UF") or entry(file, "/F") or "unnamed") for file in files if entry(file, "/EF")]
    return [name for name in names if suffix_of(name) not in _NO_AGREEMENTS]


def rectangle_of(widget: Any) -> Rectangle | None:
    x0, y0, x1, y1 = [*map(float, members(widget.get("/Rect"))), 0, 0, 0, 0][:4]
    if min(abs(x1 - x0), abs(y1 - y0)) < _SMALLEST_VISIBLE or int(widget.get("/F", 0)) & _HIDDEN_FLAGS:
        return None
    return min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)


def _fields(pdf: Pdf) -> Iterator[PdfField]:
    if "/AcroForm" not in pdf.Root:
        return
    seen: set[tuple[int, int]] = set()
    on_pages = [
        (index, widget) for index, page in enumerate(pdf.pages) for widget in _leaves(page.obj.get("/Annots"), seen)
    ]
    for index, leaf in [*on_pages, *((None, leaf) for leaf in _leaves(entry(pdf.Root, "/AcroForm", "/Fields"), seen))]:
        value = inherited(leaf, "/V")
        is_timestamp = entry(value, "/Type") == "/DocTimeStamp" or entry(value, "/SubFilter") == "/ETSI.RFC3161"
        if inherited(leaf, "/FT") == "/Sig" and not is_timestamp:
            certifies = any(
                entry(each, "/TransformMethod") == "/DocMDP" for each in members(entry(value, "/Reference"))
            )
            rectangle = None if index is None else rectangle_of(leaf)
            yield PdfField(_full_name(leaf), index or 0, rectangle, _signed_bytes(value), certifies)


def _leaves(nodes: Any, seen: set[tuple[int, int]]) -> Iterator[Any]:
    for node in members(nodes):
        if isinstance(node, Dictionary) and not (node.is_indirect and node.objgen in seen):
            seen.add(node.objgen)
            yield from _leaves(node.Kids, seen) if members(node.get("/Kids")) else [node]


def _full_name(node: Any) -> str:
    names: list[str] = []
    for _ in range(_MAX_NAME_DEPTH):
        if (name := entry(node, "/T")) is not None:
            names.insert(0, str(name))
        node = entry(node, "/Parent")
    return ".".join(names)


def _signed_bytes(value: Any) -> int:
    """A document prepared for signing has a value too, but with zeros for its contents or its byte range."""
    contents, ranges = entry(value, "/Contents"), members(entry(value, "/ByteRange"))
    covers = len(ranges) >= 4 and all(isinstance(each, int) for each in ranges) and ranges[2] > ranges[1] > 0
    return int(ranges[-2] + ranges[-1]) if covers and isinstance(contents, String) and any(bytes(contents)) else 0
