"""Plain text, with page markers and notes written as in the Kanripo corpus."""

from collections.abc import Iterator
from itertools import groupby

from inkmill.export.spacing import Blanks, blanks_of
from inkmill.export.text_blocks import ExportPage, TextLine, lines_of, whole_text
from inkmill.words import is_unspaced

_IDEOGRAPHIC_SPACE = "\u3000"


def text_page(exported: ExportPage, indents: bool = False) -> bytes:
    page = exported.page
    marker = " ".join(filter(None, (str(exported.position), exported.label or exported.image)))
    status = {"ok": "", "blank": " [blank]", "failed": f" [failed: {page.error}]"}[page.status]
    if indents or any(region.label == "note" and region.kind == "glyph" for region in page.regions):
        lines = [line for line in lines_of(page) if not line.margin]
        blanks = blanks_of(lines, page.skew) if indents else [{} for _ in lines]
        rows = ["".join(_with_notes_marked(line, own)) for line, own in zip(lines, blanks, strict=True)]
    else:
        rows = [text] if (text := whole_text(page)) else []
    return "\n".join([" ".join(f"<pb:{marker}>{status}".splitlines()), *rows, ""]).encode(errors="replace")


def _with_notes_marked(line: TextLine, blanks: Blanks) -> Iterator[str]:
    space = _IDEOGRAPHIC_SPACE if blanks and any(map(is_unspaced, line.text)) else " "
    stretches = [(row, list(runs)) for row, runs in groupby(range(len(line.runs)), lambda at: line.runs[at].note_row)]
    rows = [None, *(row for row, _ in stretches), None]
    for before, (row, runs), after in zip(rows, stretches, rows[2:], strict=False):
        spaced = "".join(_with_blanks(line, run, blanks, space) for run in runs)
        if not row:
            yield spaced
            continue
        text = spaced.lstrip(space)
        yield spaced.removesuffix(text)
        if row == "left":
            yield f"/{text})" if before == "right" else f"(/{text})"
        else:
            yield f"({text}" if after == "left" else f"({text})"


def _with_blanks(line: TextLine, number: int, blanks: Blanks, space: str) -> str:
    run = line.runs[number]
    if not blanks:
        return run.spaced_text
    units = [glyph.text or "" for glyph in run.glyphs] or [run.text]
    text = "".join(space * blanks.get((number, index), 0) + unit for index, unit in enumerate(units))
    return run._replace(text=text).spaced_text
