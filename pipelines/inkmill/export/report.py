"""What a pipeline hands to the CSV and XLSX writers.

A pipeline with sheets of its own has a module `sheets` beside its class, with `sheets(findings) -> Iterable[Sheet]`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import date
from decimal import Decimal
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

from inkmill.export.text_blocks import lines_of
from inkmill.page import Page
from inkmill.pipeline import pipeline_class


class Evidence(NamedTuple):
    """A cell that links to `page.evidence[name]`."""

    page: Page
    name: str


Cell = str | int | float | Decimal | date | Evidence | None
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


def sheets_of(pipeline: str, findings: Findings) -> Iterable[Sheet]:
    """The pipeline's own sheets, or else one of pages and one of lines."""
    package = pipeline_class(pipeline).__module__.rpartition(".")[0]
    if package and find_spec(f"{package}.report"):
        own: Iterable[Sheet] = import_module(f"{package}.report").sheets(findings)
        return own
    return [
        Sheet(
            "pages", ("document", "page", "status", "error", "label", "confidence", "flags", "text"), _pages(findings)
        ),
        Sheet(
            "lines",
            ("document", "page", "line", "role", "x0", "y0", "x1", "y1", "confidence", "text"),
            _lines(findings),
        ),
    ]


def _pages(findings: Findings) -> Iterator[list[Cell]]:
    for page in findings.pages():
        confidence, flags = page.confidence and round(page.confidence, 4), "; ".join(page.flags)
        yield [page.document, page.number, page.status, page.error, page.label, confidence, flags, page.text]


def _lines(findings: Findings) -> Iterator[list[Cell]]:
    for page in findings.pages():
        for number, line in enumerate(lines_of(page), 1):
            role = "margin" if line.margin else "body"
            yield [page.document, page.number, number, role, *line.box, round(line.confidence, 4), line.text]
