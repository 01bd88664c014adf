"""What a pipeline hands to the CSV and XLSX writers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import date
from decimal import Decimal
from typing import Any, NamedTuple

from inkmill.declarations import Declarations
from inkmill.export.text_blocks import lines_of, whole_text, without_graphics
from inkmill.page import Page

_PAGE_COLUMNS = ("document", "page", "status", "error", "label", "confidence", "flags", "text")
_LINE_COLUMNS = ("document", "page", "line", "role", "x0", "y0", "x1", "y1", "confidence", "text")


class EvidenceCell(NamedTuple):
    """A cell that links to `page.evidence[name]`."""

    page: Page
    name: str
    shown: bool = False
    """A workbook holds the picture too."""


class LinkCell(NamedTuple):
    """A cell that links to a file by its absolute path or its address."""

    address: str


class Source(NamedTuple):
    """The file of one page."""

    document: str
    address: str
    digest: str | None
    """Equal for the same page of identical files."""


Cell = str | int | float | Decimal | date | EvidenceCell | LinkCell | None
"""A string always stays text, however much it looks like a number or a formula."""


class Sheet(NamedTuple):
    name: str
    columns: Sequence[str]
    rows: Iterable[Sequence[Cell]]
    """Read once, as the file is written."""


class Findings(NamedTuple):
    """A job's results with their corrections. Each call reads them again, in job order."""

    documents: Callable[[], Iterator[Any]]
    """Each has the columns of the `documents` table as attributes."""
    pages: Callable[[], Iterator[Page]]
    options: Mapping[str, Any]
    models: str
    """Names the weights that were used."""
    sources: Callable[[], Iterator[Source]] = lambda: iter(())


def sheets_of(pipeline: type[Declarations], findings: Findings) -> Iterable[Sheet]:
    """The pipeline's own sheets, or else one of pages and one of lines."""
    if (own := pipeline.sheets(findings)) is not None:
        return own

    def pages() -> Iterator[Page]:
        yield from (without_graphics(page, pipeline) for page in findings.pages())

    return [Sheet("pages", _PAGE_COLUMNS, map(_page_row, pages())), Sheet("lines", _LINE_COLUMNS, _line_rows(pages()))]


def _page_row(page: Page) -> list[Cell]:
    confidence, flags = page.confidence and round(page.confidence, 4), "; ".join(page.flags)
    return [page.document, page.number, page.status, page.error, page.label, confidence, flags, whole_text(page)]


def _line_rows(pages: Iterable[Page]) -> Iterator[list[Cell]]:
    for page in pages:
        for number, line in enumerate(lines_of(page), 1):
            role = "margin" if line.margin else "body"
            yield [page.document, page.number, number, role, *line.box, round(line.confidence, 4), line.text]
