"""The running text of a TEI file, such as CBETA's, or of a saved web page."""

import json
import re
from collections.abc import Iterator
from typing import Any

from lxml import etree

from inkmill.collation.marks import NOTE_END, NOTE_START
from inkmill.errors import UsageError
from inkmill.files.csv import read_text
from inkmill.page import UNREADABLE

_START = re.compile(r"\s*(?:<!--.*?-->\s*)*<(?:\?xml|!doctype|html\b|(?:\w+:)?tei)", re.IGNORECASE | re.DOTALL)
_HTML = re.compile(r"<(?:!doctype\s+)?html\b", re.IGNORECASE)
_HEAD_BYTES = 2048
_XML_ID = "{http://www.w3.org/XML/1998/namespace}id"
_NOT_TEXT = {"teiHeader", "back", "facsimile", "rdg", "rdgGrp", "del", "fw", "figDesc", "mulu", "docNumber"}
_NOT_TEXT |= {"script", "style", "nav", "sup", "rt"}
_BLOCKS = {
    "p",
    "ab",
    "div",
    "head",
    "lg",
    "byline",
    "item",
    "trailer",
    "juan",
    "row",
    "li",
    "dd",
    "tr",
    "h1",
    "h2",
    "h3",
}
_PRINTED_NOTES = ("inline", "inline2", "interlinear")
_MAPPINGS = ("unicode", "normal_unicode", "standard")
"""Of a character that has no code of its own, best first."""


def is_xml(data: bytes) -> bool:
    return bool(_START.match(_head(data)))


def xml_text(data: bytes, name: str) -> str:
    try:
        if _HTML.search(_head(data)):
            root = etree.fromstring(read_text(data, name).encode(), etree.HTMLParser(encoding="utf-8"))
            if root is None:
                return ""
            etree.strip_elements(root, "head")
        else:
            root = etree.fromstring(data, etree.XMLParser(resolve_entities="internal"))
    except etree.XMLSyntaxError as error:
        raise UsageError(f"{name} is not well-formed XML: {error}") from error
    declared = {f"#{char.get(_XML_ID)}": _declared(char) for char in root.iter("{*}char", "{*}glyph")}
    return "".join(_pieces(root, declared, False))


def _head(data: bytes) -> str:
    return data[:_HEAD_BYTES].decode(json.detect_encoding(data), "ignore")


def _pieces(element: Any, declared: dict[str, str], in_note: bool) -> Iterator[str]:
    tag = element.tag.rpartition("}")[2] if isinstance(element.tag, str) else None
    if not tag or tag in _NOT_TEXT or element.get("place") == "foot":
        return
    if tag == "note" and element.get("place") not in _PRINTED_NOTES:
        return
    if tag == "g" or tag == "gap" or (tag == "unclear" and not element.text and not len(element)):
        yield declared.get(element.get("ref")) or _unwrapped(element.text) or UNREADABLE
        return
    opens = tag in ("note", "small") and not in_note
    children = list(element)
    if tag == "choice":
        children = list(element.iterchildren("{*}corr", "{*}reg")) or children[:1]
    yield (NOTE_START if opens else "") + _unwrapped(element.text)
    for child in children:
        yield from _pieces(child, declared, in_note or opens)
        yield _unwrapped(child.tail)
    yield NOTE_END if opens else "\n" if tag in _BLOCKS else ""


def _unwrapped(text: str | None) -> str:
    return (text or "").replace("\n", "").strip()


def _declared(char: Any) -> str:
    """What a `char` of the header stands for, if it says."""
    mappings = {mapping.get("type"): (mapping.text or "").strip() for mapping in char.iter("{*}mapping")}
    properties = {each.findtext("{*}localName"): each.findtext("{*}value") for each in char.iter("{*}charProp")}
    value: str = next(filter(None, map(mappings.get, _MAPPINGS)), None) or properties.get("normalized form") or ""
    code = re.fullmatch(r"U\+([1-3]?[0-9A-Fa-f]{4})", value)
    return chr(int(code[1], 16)) if code else value if len(value) == 1 else ""
