"""Running paragraphs: the pages' own characters, with the punctuation of the text that they were collated with."""

import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import dropwhile, pairwise, takewhile
from typing import Literal, NamedTuple

from inkmill.export.collation import collation_of, is_collated, is_in_passage
from inkmill.export.text import text_page
from inkmill.export.text_blocks import ExportPage, TextLine, lines_of

_BRACKETS = frozenset("()[]（）〔〕【】")
"""No text lends these: its own mark its notes."""


class PunctuatedPassage(NamedTuple):
    role: Literal["body", "note", "page"]
    """A `page` was not collated, and stands as in a plain text export."""
    text: str
    ends_paragraph: bool = False
    starts_paragraph: bool = False


@dataclass
class _Unit:
    """A glyph, with the marks that the other text has around it."""

    text: str = ""
    role: Literal["body", "note"] = "body"
    before: str = ""
    after: str = ""
    ends_paragraph: bool = False
    starts_paragraph: bool = False
    in_passage: bool = False

    @property
    def category(self) -> str:
        return unicodedata.category((self.text or "\0")[0])

    @property
    def is_mark(self) -> bool:
        return self.category.startswith("P")

    @property
    def is_latin(self) -> bool:
        """Or a digit."""
        return self.category in ("Lu", "Ll", "Nd")

    @property
    def is_closing(self) -> bool:
        return self.is_mark and self.category not in ("Ps", "Pi")


def passages_of(exported: ExportPage) -> list[PunctuatedPassage]:
    page = exported.page
    if page.status == "blank":
        return []
    if not is_collated(page):
        return [PunctuatedPassage("page", text_page(exported).decode())]
    lines = [_units_of(line) for line in lines_of(page) if not line.margin]
    for line, following in pairwise(filter(None, lines)):
        if line[-1].is_latin and following[0].is_latin:
            line[-1].after += " "
    units = [_Unit(), *(unit for line in lines for unit in line), _Unit()]
    compared = [at for at, unit in enumerate(units) if unit.in_passage or not (unit.is_mark or unit.is_latin)]
    for first, second in pairwise(compared):
        _reconcile(units[first], units[first + 1 : second], units[second])
    passages: list[PunctuatedPassage] = []
    for unit in units:
        text, last = f"{unit.before}{unit.text}{unit.after}", passages[-1] if passages else None
        if last and (not text or (last.role == unit.role and not last.ends_paragraph and not unit.starts_paragraph)):
            ends_paragraph = last.ends_paragraph or unit.ends_paragraph
            passages[-1] = last._replace(text=last.text + text, ends_paragraph=ends_paragraph)
        elif text:
            passages.append(PunctuatedPassage(unit.role, text, unit.ends_paragraph, unit.starts_paragraph))
    return passages


def paragraphs(passages: Iterable[PunctuatedPassage]) -> Iterator[str]:
    """In pieces. A note runs on across columns and pages, and stays in the paragraph whose last words it follows."""
    last, ended = "page", False
    for role, text, ends_paragraph, starts_paragraph in passages:
        breaks = last != "page" and (role == "page" or starts_paragraph or (ended and role == "body"))
        if last == "note" and (role != "note" or breaks):
            yield ")"
        if breaks:
            yield "\n"
        if role == "note" and (last != "note" or breaks):
            yield "("
        yield text
        last, ended = role, ends_paragraph or (ended and role == "note" and not breaks)
    if last != "page":
        yield ")\n" if last == "note" else "\n"


def _units_of(line: TextLine) -> list[_Unit]:
    units = []
    for run in line.runs:
        for glyph in run.glyphs:
            own, space = collation_of(glyph), " " if run.spaced and glyph is run.glyphs[-1] else ""
            unit = _Unit(glyph.text or "", "note" if glyph.label == "note" else "body", own.before, own.after + space)
            unit.ends_paragraph, unit.in_passage = own.paragraph, is_in_passage(glyph)
            units.append(unit)
    # A title or colophon that the text lacks must not run into its sentences.
    has_words = any(unit.role == "body" and unit.category == "Lo" for unit in units)
    if has_words and not any(unit.in_passage for unit in units):
        units[0].starts_paragraph = units[-1].ends_paragraph = True
    return units


def _reconcile(first: _Unit, between: list[_Unit], second: _Unit) -> None:
    """Between two characters stand either the text's marks or the printed ones."""
    marks = [unit for unit in between if unit.is_mark]
    if marks and any(unit.is_latin or unit.text in _BRACKETS for unit in between):
        # The text does not tell on which side of these its marks belong.
        first.after = second.before = ""
    elif first.after.strip() or second.before:
        for mark in marks:
            mark.text = ""
    closing = list(takewhile(lambda unit: unit.is_closing, dropwhile(lambda unit: not unit.is_closing, between)))
    if first.ends_paragraph and closing:
        first.ends_paragraph, closing[-1].ends_paragraph = False, True
