"""The words of a PDF page, with those typed into its form fields and text annotations."""

from __future__ import annotations

import ctypes
import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from inkmill.decode.pdf_content import Placement, Rectangle, annotations_of
from inkmill.page import Box
from inkmill.words import Line, Word, box_of, is_unspaced

_LINE_END_HYPHEN = "\x02"
_TYPED_FIELDS = (raw.FPDF_FORMFIELD_TEXTFIELD, raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX)
_MOST_UNMAPPED = 0.1
_FEW_UNMAPPED = 10


def text_lines(page: pdfium.PdfPage, placement: Placement) -> list[Line]:
    """Lines in the order in which the page draws them. None are given where the fonts name no characters."""
    textpage = page.get_textpage()
    lines: list[Line] = []
    characters = unmapped = 0
    for spans in _spans(textpage):
        line = []
        for text, first, last in spans:
            characters += len(text)
            garbled = _is_code(text) and raw.FPDFText_HasUnicodeMapError(textpage, first)
            unmapped += len(text) if garbled else 0
            box = placement.box(_hull(textpage, first, last))
            # Words outside the crop box collapse onto its edge.
            if box[0] < box[2] and box[1] < box[3]:
                line.append(Word(text, box, 0.0 if garbled else 1.0))
        if line:
            lines.append(line)
    textpage.close()
    if unmapped > min(_FEW_UNMAPPED + _MOST_UNMAPPED * characters, characters / 2):
        return []
    lines = _columns_from_the_right(lines)
    boxes = list(map(box_of, lines))
    for line in _typed_lines(page, placement):
        place = _place_of(box := box_of(line), boxes)
        lines.insert(place, line)
        boxes.insert(place, box)
    return lines


def _columns_from_the_right(lines: list[Line]) -> list[Line]:
    """PDFium takes vertical columns side by side for one row of text, and so gives them from the left."""
    tiers: list[list[Line]] = []
    for line in lines:
        if tiers and _is_column(line) and _is_column(tiers[-1][-1]) and _are_level(box_of(line), box_of(tiers[-1][-1])):
            tiers[-1].append(line)
        else:
            tiers.append([line])
    return [line for tier in tiers for line in sorted(tier, key=lambda line: -box_of(line)[2])]


def _is_column(line: Line) -> bool:
    x0, y0, x1, y1 = box_of(line)
    return y1 - y0 >= 0.95 * (x1 - x0) and any(is_unspaced(character) for word in line for character in word.text)


def _are_level(first: Box, second: Box) -> bool:
    return first[1] < second[3] and second[1] < first[3]


def _place_of(value: Box, lines: list[Box]) -> int:
    """A typed value follows the last line to its left or, failing that, the nearest above."""
    beside = [index for index, box in enumerate(lines) if _are_level(box, value) and box[0] < value[0]]
    above = [index for index, box in enumerate(lines) if box[3] <= value[3]]
    return 1 + (beside[-1] if beside else max(above, key=lambda index: lines[index][3], default=-1))


def _spans(textpage: pdfium.PdfTextPage) -> Iterator[list[tuple[str, int, int]]]:
    """For each line, its words with the index of their first and last character."""
    handle, line, word = textpage.raw, [], ""
    codes = [raw.FPDFText_GetUnicode(handle, index) for index in range(textpage.count_chars())]
    for index, character in enumerate([*(chr(min(code, 0x10FFFF)) for code in codes), "\n"]):
        hyphen = character == _LINE_END_HYPHEN
        if not character.isspace():
            word += "-" if hyphen else character
        if word and (hyphen or character.isspace()):
            last = index if hyphen else index - 1
            line.append((_repaired(word), last - len(word) + 1, last))
            word = ""
        if line and (hyphen or character in "\r\n"):
            yield line
            line = []


def _repaired(word: str) -> str:
    """Surrogate pairs joined, and what cannot stand in a text file replaced."""
    if word.isprintable():
        return word
    joined = word.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return "".join("\ufffd" if unicodedata.category(character) == "Cc" else character for character in joined)


def _is_code(text: str) -> bool:
    """For a font with no map PDFium passes on its codes, which are often right when they spell words."""
    return not (text.isascii() and text.strip(".,;:()").isalnum())


def _hull(textpage: pdfium.PdfTextPage, first: int, last: int) -> Rectangle:
    start, end = textpage.get_charbox(first, loose=True), textpage.get_charbox(last, loose=True)
    return min(start[0], end[0]), min(start[1], end[1]), max(start[2], end[2]), max(start[3], end[3])


def _typed_lines(page: pdfium.PdfPage, placement: Placement) -> Iterator[Line]:
    """A value has only its field's box, which its lines and words share out by length."""
    for annotation in annotations_of(page):
        rows = [row for row in _typed_text(page, annotation).splitlines() if row.strip()]
        bounds = raw.FS_RECTF()
        if not rows or not raw.FPDFAnnot_GetRect(annotation, bounds):
            continue
        x0, y0, x1, y1 = placement.box((bounds.left, bounds.bottom, bounds.right, bounds.top))
        height = (y1 - y0) / len(rows)
        for number, row in enumerate(rows if x0 < x1 and y0 < y1 else ()):
            top, step = y0 + number * height, min((x1 - x0) / len(row), height / 2)
            yield [
                Word(
                    _repaired(word[0]),
                    (int(x0 + word.start() * step), int(top), int(x0 + word.end() * step), int(top + height)),
                )
                for word in re.finditer(r"\S+", row)
            ]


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
