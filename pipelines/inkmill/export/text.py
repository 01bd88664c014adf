"""Plain text, with page markers and notes written as in the Kanripo corpus."""

from collections.abc import Iterator

from inkmill.export.text_blocks import ExportPage, Line, lines_of


def text_page(folio: ExportPage) -> bytes:
    page = folio.page
    marker = " ".join(filter(None, (str(folio.position), folio.label or folio.image)))
    status = {"ok": "", "blank": " [blank]", "failed": f" [failed: {page.error}]"}[page.status]
    if any(region.label == "note" and region.kind == "glyph" for region in page.regions):
        rows = ["".join(_with_notes_marked(line)) for line in lines_of(page) if not line.margin]
    else:
        rows = [page.text] if page.text else []
    return "\n".join([" ".join(f"<pb:{marker}>{status}".splitlines()), *rows, ""]).encode(errors="replace")


def _with_notes_marked(line: Line) -> Iterator[str]:
    rows = [None, *(run.note_row for run in line.runs), None]
    for before, run, after in zip(rows, line.runs, rows[2:], strict=False):
        if run.note_row == "left":
            yield f"{'' if before == 'right' else '('}/{run.text})"
        elif run.note_row:
            yield f"({run.text}{'' if after == 'left' else ')'}"
        else:
            yield run.text
