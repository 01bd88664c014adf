"""A PDF's signature fields, and whether each holds a signature. Validity and the signer's identity are not checked."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from inkmill.decode import Document, Scan
from inkmill.page import Box

_HIDDEN_FLAGS = 2 | 32
_SMALLEST_VISIBLE = 4


class PdfField(NamedTuple):
    name: str
    box: Box | None
    """None for a field that does not show on the page."""
    signed: bool
    certifies: bool
    """The signature is the author's or a service's seal against changes."""


_Widget = tuple[PdfField, tuple[float, float, float, float] | None]
_by_document: WeakKeyDictionary[Document, dict[int, list[_Widget]]] = WeakKeyDictionary()


def signature_fields(scan: Scan) -> list[PdfField]:
    """Those of one page, without timestamps. A field that belongs to no page goes with the first."""
    if scan.document.format != "PDF":
        return []
    from inkmill.decode.pdf import PdfScan

    assert isinstance(scan, PdfScan)
    if scan.document not in _by_document:
        with scan.document.page(scan.index) as page:
            has_form = page.formenv is not None
        with scan.document.reading():
            _by_document[scan.document] = _widgets(scan.document) if has_form else {}
    return [
        field._replace(box=rectangle and scan.box(rectangle))
        for field, rectangle in _by_document[scan.document].get(scan.index, [])
    ]


def _widgets(document: Document) -> dict[int, list[_Widget]]:
    import logging

    from pypdf import PdfReader

    logging.getLogger("pypdf").setLevel(logging.ERROR)
    pdf = PdfReader(document.file)
    form = _entry(pdf.root_object, "/AcroForm", {})
    leaves = {id(leaf): leaf for leaf in _leaves(_entry(form, "/Fields", []), set())}
    pages = {}
    for index, page in enumerate(pdf.pages):
        for annotation in _leaves(_entry(page, "/Annots", []), set()):
            leaves[id(annotation)], pages[id(annotation)] = annotation, index
    found = defaultdict(list)
    for key, leaf in leaves.items():
        value = _inherited(leaf, "/V")
        value = value if isinstance(value, dict) else {}
        is_timestamp = _entry(value, "/Type") == "/DocTimeStamp" or _entry(value, "/SubFilter") == "/ETSI.RFC3161"
        if _inherited(leaf, "/FT") != "/Sig" or is_timestamp:
            continue
        methods = [_entry(each.get_object(), "/TransformMethod") for each in _entry(value, "/Reference", [])]
        field = PdfField(str(_inherited(leaf, "/T") or ""), None, _is_signature(value), "/DocMDP" in methods)
        found[pages.get(key, 0)].append((field, _rectangle(leaf) if key in pages else None))
    return found


def _entry(dictionary: Any, key: str, default: Any = None) -> Any:
    """The value behind any reference, or `default` for one that is absent or null."""
    value = dictionary.get(key)
    value = value if value is None else value.get_object()
    return default if value is None or type(value).__name__ == "NullObject" else value


def _leaves(references: list[Any], seen: set[int]) -> Iterator[Any]:
    for node in (reference.get_object() for reference in references):
        if isinstance(node, dict) and id(node) not in seen:
            seen.add(id(node))
            kids = _entry(node, "/Kids")
            yield from _leaves(kids, seen) if kids else [node]


def _inherited(node: Any, key: str) -> Any:
    seen = set()
    while isinstance(node, dict) and id(node) not in seen:
        if (value := _entry(node, key)) is not None:
            return value
        seen.add(id(node))
        node = _entry(node, "/Parent")
    return None


def _is_signature(value: Any) -> bool:
    """A document prepared for signing has a value too, but with zeros for its contents or its byte range."""
    contents, ranges = _entry(value, "/Contents", b""), _entry(value, "/ByteRange", [])
    covers = len(ranges) >= 4 and all(isinstance(each, int) for each in ranges) and ranges[2] > ranges[1] > 0
    return covers and any(getattr(contents, "original_bytes", contents))


def _rectangle(widget: Any) -> tuple[float, float, float, float] | None:
    x0, y0, x1, y1 = (
        (float(each.get_object()) for each in _entry(widget, "/Rect", [])[:4]) if "/Rect" in widget else (0, 0, 0, 0)
    )
    if min(abs(x1 - x0), abs(y1 - y0)) < _SMALLEST_VISIBLE or int(_entry(widget, "/F", 0)) & _HIDDEN_FLAGS:
        return None
    return min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)
