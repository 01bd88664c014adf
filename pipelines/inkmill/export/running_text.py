"""Running paragraphs: the pages' own characters, with the punctuation of the text that they were collated with."""

import unicodedata
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from inkmill.export.collation import collation_of, is_collated
from inkmill.export.text import text_page
from inkmill.export.text_blocks import ExportPage, lines_of
from inkmill.page import Region


class PunctuatedPassage(NamedTuple):
    role: Literal["body", "note", "page"]
    """A `page` was not collated, and stands as in a plain text export."""
    text: str
    ends_paragraph: bool = False


def passages_of(exported: ExportPage) -> list[PunctuatedPassage]:
    page = exported.page
    if page.status == "blank":
        return []
    if not is_collated(page):
        return [PunctuatedPassage("page", text_page(exported).decode())]
    units = [
        (glyph, " " if run.spaced and glyph is run.glyphs[-1] else "")
        for line in lines_of(page)
        if not line.margin
        for run in line.runs
        for glyph in run.glyphs
    ]
    replaced = _replaced_punctuation([glyph for glyph, _ in units])
    passages: list[PunctuatedPassage] = []
    for glyph, space in units:
        collation = collation_of(glyph)
        text = f"{collation.before}{'' if glyph.id in replaced else glyph.text}{collation.after}{space}"
        passage = PunctuatedPassage("note" if glyph.label == "note" else "body", text, collation.paragraph)
        if passages and passages[-1].role == passage.role and not passages[-1].ends_paragraph:
            passages[-1] = passage._replace(text=passages[-1].text + text)
        elif text:
            passages.append(passage)
    return passages


def paragraphs(passages: Iterable[PunctuatedPassage]) -> Iterator[str]:
    """In pieces. A note runs on across columns and pages, and stays in the paragraph whose last words it follows."""
    last, ended = "page", False
    for role, text, ends_paragraph in passages:
        breaks = last != "page" and (role == "page" or (ended and role == "body"))
        if last == "note" and role != "note":
            yield ")"
        if breaks:
            yield "\n"
        if role == "note" and last != "note":
            yield "("
        yield text
        last, ended = role, ends_paragraph or (ended and role == "note")
    if last != "page":
        yield ")\n" if last == "note" else "\n"


def _replaced_punctuation(glyphs: list[Region]) -> set[int]:
    """The ids of the printed marks that stand where the other text has marks of its own."""
    replaced: set[int] = set()
    printed: list[int] = []
    marked = False
    for glyph in glyphs:
        collation = collation_of(glyph)
        if unicodedata.category((glyph.text or " ")[0]).startswith("P"):
            printed.append(glyph.id)
            marked = marked or bool(collation.before or collation.after)
            continue
        if marked or collation.before:
            replaced.update(printed)
        printed, marked = [], bool(collation.after)
    return replaced.union(printed) if marked else replaced
