"""A page of a PDF carried over whole, so that its images, fonts and drawings stay as they are."""

from __future__ import annotations

import io
import logging
import re
from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import Any

import pypdf
from pypdf.generic import ArrayObject, DictionaryObject, IndirectObject, StreamObject

from inkmill.decode.pdf import PdfDocument
from inkmill.decode.pdf_content import Content, survey
from inkmill.errors import SetupError
from inkmill.export.pdf.objects import Object, Ref, deflated, numbers
from inkmill.export.pdf.pictures import ORIENTATIONS, TURNS, Picture, then

_LEADING_ELSEWHERE = ("/Length", "/Parent", "/P", "/StructParent", "/StructParents", "/PieceInfo", "/Metadata")
_TEXT = re.compile(
    rb"(?<![^\s\])>])BT(?![^\s/\[(<])(?:\((?:\\.|[^\\()]|\((?:\\.|[^\\()])*+\))*+\)|[^(])*?(?<![^\s\])>])ET\b", re.S
)

# It would report each oddity of a file that it reads well all the same.
logging.getLogger("pypdf").setLevel(logging.ERROR)


class Originals:
    """The pages of one PDF. `key` tells its objects from those of other files."""

    def __init__(self, document: PdfDocument, key: Hashable) -> None:
        self._document, self._key = document, key
        self._sent: set[Ref] = set()

    def start_anew(self) -> None:
        """What follows goes elsewhere, and needs its own copy of what pages share."""
        self._sent.clear()

    def picture(self, ref: Ref, index: int) -> tuple[Picture | None, Content]:
        """None where a copy would not look the same, or would keep an earlier OCR. Such a page has to be drawn."""
        with self._document.page(index) as page:
            content = survey(page)
            return self._picture(ref, index, content), content

    def _picture(self, ref: Ref, index: int, content: Content) -> Picture | None:
        if content.annotations or (content.hidden_texts and content.shown_texts) or self._pages is None:
            return None
        try:
            objects = list(self._copied(ref, self._pages[index], content))
        except (SetupError, MemoryError):
            raise
        except Exception:
            return None
        finally:
            self._reader.resolved_objects.clear()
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

    def _copied(self, ref: Ref, page: Any, content: Content) -> Iterator[Object]:
        waiting: list[tuple[Ref, IndirectObject]] = []
        textless = bool(content.hidden_texts)

        def syntax(value: Any) -> Iterator[str | Ref]:
            if isinstance(value, IndirectObject):
                waiting.append((Ref((self._key, value.idnum, textless)), value))
                yield waiting[-1][0]
            elif isinstance(value, DictionaryObject):
                yield from ("<<", *entries(value), ">>")
            elif isinstance(value, ArrayObject):
                yield from ("[", *(piece for member in list.__iter__(value) for piece in syntax(member)), "]")
            else:
                (value if value is not None else pypdf.generic.NullObject()).write_to_stream(written := io.BytesIO())
                yield f" {written.getvalue().decode('latin-1')} "

        def entries(value: Any, *unwanted: str) -> list[str | Ref]:
            kept = (pair for pair in dict.items(value) if pair[0] not in (*_LEADING_ELSEWHERE, *unwanted))
            return [piece for pair in kept for member in pair for piece in syntax(member)]

        shown = DictionaryObject({name: value for name, value in dict.items(page) if name in ("/Resources", "/Group")})
        drawing = streams.get_data() if (streams := page.get_contents()) is not None else b""
        form = [f"/Type/XObject/Subtype/Form/BBox[{numbers(content.bounds)}]", *entries(shown)]
        yield deflated(ref, form, _TEXT.sub(b"", drawing) if textless else drawing, 1)
        done: set[Ref] = set()
        while waiting:
            target, pointer = waiting.pop()
            if target in done or target in self._sent:
                continue
            done.add(target)
            value = pointer.get_object()
            if not isinstance(value, StreamObject):
                yield Object(target, list(syntax(value)))
            elif textless and value.get("/Subtype") == "/Form":
                yield deflated(target, entries(value, "/Filter", "/DecodeParms"), _TEXT.sub(b"", value.get_data()))
            else:
                yield Object(target, entries(value), value._data)
