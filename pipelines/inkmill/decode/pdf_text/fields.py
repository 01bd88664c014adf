"""What is typed into a PDF page's form fields and text annotations."""

from __future__ import annotations

import ctypes
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from inkmill.decode.pdf_content import PageTransform, annotations_of
from inkmill.decode.pdf_text.segments import cleaned
from inkmill.page import Box
from inkmill.words import Line, Word

_TYPED_FIELDS = (raw.FPDF_FORMFIELD_TEXTFIELD, raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX)
_STRING = re.compile(r"\(((?:\\.|[^\\)])*)\)")


class TypedValue(NamedTuple):
    text: str
    box: Box
    drawn_as_typed: bool
    """Its appearance, which is stored apart from it, spells the same."""

    def lines(self) -> Iterator[Line]:
        """A value has only its field's box, which its lines and words share out by length."""
        rows, (x0, y0, x1, y1) = [row for row in self.text.splitlines() if row.strip()], self.box
        height = (y1 - y0) / len(rows)
        for number, row in enumerate(rows):
            top, step = y0 + number * height, min((x1 - x0) / len(row), height / 2)
            yield [
                Word(
                    cleaned(word[0]),
                    (int(x0 + word.start() * step), int(top), int(x0 + word.end() * step), int(top + height)),
                )
                for word in re.finditer(r"\S+", row)
            ]


def typed_values(page: pdfium.PdfPage, placement: PageTransform) -> Iterator[TypedValue]:
    for annotation in annotations_of(page):
        text, bounds = _typed_text(page, annotation), raw.FS_RECTF()
        if not text.strip() or not raw.FPDFAnnot_GetRect(annotation, bounds):
            continue
        x0, y0, x1, y1 = box = placement.box((bounds.left, bounds.bottom, bounds.right, bounds.top))
        if x0 < x1 and y0 < y1:
            appearance = _string(partial(raw.FPDFAnnot_GetAP, annotation, raw.FPDF_ANNOT_APPEARANCEMODE_NORMAL))
            drawn = "".join(_STRING.findall(appearance)).replace("\\", "")
            yield TypedValue(text, box, "".join(drawn.split()) == "".join(text.split()))


def _typed_text(page: pdfium.PdfPage, annotation: Any) -> str:
    if raw.FPDFAnnot_GetFlags(annotation) & (raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW):
        return ""
    if raw.FPDFAnnot_GetSubtype(annotation) == raw.FPDF_ANNOT_FREETEXT:
        return _string(partial(raw.FPDFAnnot_GetStringValue, annotation, b"Contents"))
    if page.formenv and raw.FPDFAnnot_GetFormFieldType(page.formenv, annotation) in _TYPED_FIELDS:
        if raw.FPDFAnnot_GetFormFieldFlags(page.formenv, annotation) & raw.FPDF_FORMFLAG_TEXT_PASSWORD:
            return ""
        return _string(partial(raw.FPDFAnnot_GetFormFieldValue, page.formenv, annotation))
    return ""


def _string(getter: Callable[[Any, int], int]) -> str:
    length = getter(None, 0)
    buffer = (ctypes.c_ushort * (length // 2))()
    getter(buffer, length)
    return bytes(buffer)[:-2].decode("utf-16-le", "replace")
