"""A page of a PDF carried over whole, so that its images, fonts and drawings stay as they are."""

from __future__ import annotations

import io
import logging
import re
from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import Any

import pypdf
from pypdf.generic import IndirectObject, NameObject, NullObject, StreamObject

from inkmill.decode import Document, Scan
from inkmill.decode.pdf import PdfDocument, PdfScan
from inkmill.decode.pdf_content import Content, Rectangle
from inkmill.errors import SetupError
from inkmill.export.pdf.objects import Object, Ref, Syntax, deflated, numbers
from inkmill.export.pdf.pictures import ORIENTATIONS, TURNS, Picture, then

_LEADING_ELSEWHERE = ("/Length", "/Parent", "/P", "/StructParent", "/StructParents", "/PieceInfo", "/Metadata")
_DRAWN = re.compile(rb"(/[^\s/\[\]<>()%]*)\s+Do\b")
_STRING = rb"\((?:\\.|[^\\()]|\((?:\\.|[^\\()])*+\))*+\)"
_TEXT = re.compile(rb"(?<![^\s\])>])BT\b(?:" + _STRING + rb"|[^(])*?(?<![^\s\])>])ET\b", re.DOTALL)

# It would report each oddity of a file that it reads well all the same.
logging.getLogger("pypdf").setLevel(logging.ERROR)


class Originals:
    """The pages of one PDF. `key` tells its objects from those of other files."""

    def __init__(self, document: Document, key: Hashable) -> None:
        assert isinstance(document, PdfDocument)
        self._document, self._key = document, key
        self._sent: set[Ref] = set()
        self._reader: pypdf.PdfReader | None = None

    def start_anew(self) -> None:
        """What follows goes elsewhere, and needs its own copy of what pages share."""
        self._sent.clear()
        if self._reader:
            self._reader.resolved_objects.clear()

    def picture(self, ref: Ref, scan: Scan, replace_ocr: bool) -> tuple[Picture | None, Content]:
        """None where a copy would not look the same, or could not be rid of its OCR. Such a page has to be drawn."""
        assert isinstance(scan, PdfScan)
        content = scan.content
        with self._document.reading():
            return self._picture(ref, scan.index, content, replace_ocr and content.hidden_texts > 0), content

    def _picture(self, ref: Ref, index: int, content: Content, textless: bool) -> Picture | None:
        if content.annotations or (textless and content.shown_texts) or self._pages is None:
            return None
        try:
            copy = _Copy(self._key, self._sent, textless)
            objects = list(copy.objects(ref, self._pages[index], content.bounds))
        except (SetupError, MemoryError):
            raise
        except Exception:
            return None
        self._sent.update(each.ref for each in objects)
        left, bottom, right, top = content.bounds
        width, height = right - left, top - bottom
        fitted = 1 / width, 0, 0, 1 / height, -left / width, -bottom / height
        return Picture(objects, then(fitted, ORIENTATIONS[TURNS[content.rotation]]))

    @cached_property
    def _pages(self) -> list[Any] | None:
        try:
            self._reader = pypdf.PdfReader(self._document.file)
            layered = "/OCProperties" in self._reader.root_object
            pages = list(self._reader.pages)
        except (SetupError, MemoryError):
            raise
        except Exception:
            return None
        return pages if len(pages) == len(self._document) and not layered else None


class _Copy:
    """One page as a form, with all that it refers to. With `textless`, its text is left out."""

    def __init__(self, key: Hashable, sent: set[Ref], textless: bool) -> None:
        self._key, self._sent, self._textless = key, sent, textless
        self._waiting: dict[Ref, IndirectObject] = {}
        self._seen: set[Ref] = set()

    def objects(self, ref: Ref, page: Any, bounds: Rectangle) -> Iterator[Object]:
        streams = page.get_contents()
        group = self._syntax(page.raw_get("/Group")) if "/Group" in page else ["null"]
        facts = [f"/Type/XObject/Subtype/Form/BBox[{numbers(bounds)}]/Group ", *group]
        yield self._form(ref, facts, page, b"" if streams is None else streams.get_data())
        while self._waiting:
            ref, pointer = self._waiting.popitem()
            value: Any = pointer.get_object()
            if not isinstance(value, StreamObject):
                yield Object(ref, list(self._syntax(value)))
                continue
            # The reader would keep every image that it has seen.
            pointer.pdf.resolved_objects.pop((pointer.generation, pointer.idnum), None)
            if value.get("/Subtype") == "/Form":
                facts = self._entries(value, "/Filter", "/DecodeParms", "/Resources")
                yield self._form(ref, facts, value, value.get_data())
            else:
                yield Object(ref, self._entries(value), value._data)

    def _form(self, ref: Ref, facts: Syntax, owner: Any, drawing: bytes) -> Object:
        """Only the images that are drawn are taken: all the pages of a book may share one list of them."""
        resources = owner["/Resources"]
        names = {NameObject.read_from_stream(io.BytesIO(name + b" "), None) for name in set(_DRAWN.findall(drawing))}
        drawn = {name: resources["/XObject"].raw_get(name) for name in sorted(names)}
        used = ["/Resources<<", *self._entries(resources, "/XObject"), "/XObject", *self._syntax(drawn), ">>"]
        return deflated(ref, [*facts, *used], _TEXT.sub(b"", drawing) if self._textless else drawing, 1)

    def _entries(self, dictionary: dict[Any, Any], *unwanted: str) -> list[str | Ref]:
        unwanted += _LEADING_ELSEWHERE if "/Subtype" in dictionary or isinstance(dictionary, StreamObject) else ()
        pairs = (pair for pair in dict.items(dictionary) if pair[0] not in unwanted)
        return [piece for pair in pairs for member in pair for piece in self._syntax(member)]

    def _syntax(self, value: Any) -> Iterator[str | Ref]:
        if isinstance(value, IndirectObject):
            yield (ref := Ref((self._key, value.idnum, self._textless)))
            if ref not in self._sent and ref not in self._seen:
                self._seen.add(ref)
                self._waiting[ref] = value
        elif isinstance(value, dict):
            yield from ("<<", *self._entries(value), ">>")
        elif isinstance(value, list):
            yield from ("[", *(piece for member in value for piece in self._syntax(member)), "]")
        else:
            (NullObject() if value is None else value).write_to_stream(written := io.BytesIO())
            yield f" {written.getvalue().decode('latin-1')} "
