"""The places of a fixed template, as `--fields` lists them."""

from pathlib import Path
from typing import NamedTuple

from inkmill.errors import UsageError
from inkmill.files.csv import read_rows

_COLUMNS = ("party", "page", "x0", "y0", "x1", "y1")
LAST_PAGE = -1


class TemplateField(NamedTuple):
    party: str
    page: int
    shares: tuple[float, ...]
    """x0, y0, x1, y1 as shares of the page's width and height."""


def read_template(path: Path) -> list[TemplateField]:
    rows = list(read_rows(path, "The --fields file", _COLUMNS))
    if len(rows) < 2 or not set(_COLUMNS) <= set(rows[0].cells):
        raise UsageError(f"The --fields file needs the heading row {','.join(_COLUMNS)} and a row for each place.")
    fields = []
    for row in rows[1:]:
        party, page, *edges = (row.cell(rows[0].cells.index(column)) for column in _COLUMNS)
        where = f"Line {row.line} of the --fields file"
        if page.casefold() != "last" and not (page.isdecimal() and int(page) > 0):
            raise UsageError(f"{where}: the page is a number from 1, or `last`, not {page!r}.")
        try:
            x0, y0, x1, y1 = (
                float(edge.replace(",", ".").rstrip("% ")) / (100 if "%" in edge else 1) for edge in edges
            )
        except ValueError:
            raise UsageError(f"{where}: x0, y0, x1 and y1 must be numbers.") from None
        if not (0 <= x0 < x1 <= 1 and 0 <= y0 < y1 <= 1):
            raise UsageError(
                f"{where}: give the top left corner and then the bottom right, as shares of the page from 0 to 1."
            )
        fields.append(TemplateField(party, int(page) if page.isdecimal() else LAST_PAGE, (x0, y0, x1, y1)))
    return fields
