"""What a pipeline hands to the CSV and XLSX writers.

A pipeline with sheets of its own has a module `sheets` beside its class, with `sheets(findings) -> Iterable[Sheet]`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import date
from decimal import Decimal
from typing import Any, NamedTuple

from inkmill.page import Page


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
