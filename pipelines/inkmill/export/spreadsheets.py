"""Sheets as CSV and XLSX files that open in Excel as they are meant, with no text taken for a formula."""

from __future__ import annotations

import csv
import io
import math
import re
from collections.abc import Callable, Iterable, Iterator
from datetime import date
from decimal import Decimal
from itertools import chain, count, islice
from pathlib import Path
from typing import IO, Any

import xlsxwriter
from PIL import Image

from inkmill.errors import InkmillError
from inkmill.export.markup import legal
from inkmill.export.report import Cell, EvidenceCell, LinkCell, Sheet

MAX_ROWS = 1_048_576
MAX_COLUMNS = 16_384
MAX_CELL_LENGTH = 32_767
"""In UTF-16 units."""
MAX_LINKS = 65_530
MAX_PICTURE_BYTES = 15_000_000
"""In one workbook, so that it can be e-mailed. Later pictures are only linked."""
_PICTURE_SIZE = (420, 300)
_LINK_HEIGHT = 22
_MAX_LINK_LENGTH = 2_079
_MAX_DIGITS = 15
_CUT = " [cut: too long for a cell]"
_FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@－＝＋＠]")
_ROWS_MEASURED = 200
_MAX_COLUMN_WIDTH = 60

Linker = Callable[[EvidenceCell], str | None]
"""Gives the path of an evidence file from the spreadsheet's folder, or its address."""


def within_limits(sheets: Iterable[Sheet]) -> Iterator[Sheet]:
    """A sheet that is too long goes on in `NAME-2` and so on. Read each to its end before taking the next."""
    for name, columns, rows in sheets:
        if len(columns) > MAX_COLUMNS:
            raise InkmillError(f"The sheet {name} has {len(columns):,} columns, and Excel takes {MAX_COLUMNS:,}.")
        remaining = iter(rows)
        yield Sheet(name, columns, islice(remaining, MAX_ROWS - 1))
        for number, first in zip(count(2), remaining):
            yield Sheet(f"{name}-{number}", columns, chain([first], islice(remaining, MAX_ROWS - 2)))


def write_csv(sheet: Sheet, file: IO[bytes], link: Linker) -> None:
    """Without the byte-order mark, Excel would take the file for the local code page."""
    text = io.TextIOWrapper(file, "utf-8-sig", newline="")
    rows = chain([sheet.columns], sheet.rows)
    csv.writer(text).writerows([_csv_value(cell, link) for cell in row] for row in rows)
    text.detach()


def write_xlsx(sheets: Iterable[Sheet], file: IO[bytes], link: Linker, scratch: Path) -> None:
    book = xlsxwriter.Workbook(file, {"constant_memory": True, "tmpdir": str(scratch), "use_zip64": True})
    pictures = _Pictures()
    for sheet in sheets:
        _Worksheet(book, sheet.name, link, pictures).fill(sheet)
    try:
        book.close()
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None


class _Pictures:
    """Those that a workbook holds."""

    def __init__(self) -> None:
        self._bytes = 0

    def take(self, evidence: EvidenceCell) -> tuple[bytes, tuple[int, int]] | None:
        """The file and its size in pixels. None if the workbook is full, or the file is gone."""
        if not evidence.shown or self._bytes >= MAX_PICTURE_BYTES:
            return None
        try:
            data = evidence.page.evidence[evidence.name]
            size = Image.open(io.BytesIO(data)).size
        except (KeyError, FileNotFoundError, Image.UnidentifiedImageError):
            return None
        self._bytes += len(data)
        return data, size


class _Worksheet:
    def __init__(self, book: Any, name: str, link: Linker, pictures: _Pictures) -> None:
        self._sheet, self._link, self._links, self._pictures = book.add_worksheet(name), link, 0, pictures
        self._top = book.add_format({"valign": "top", "text_wrap": True})
        self._link_style = book.add_format({"valign": "top", "font_color": "blue", "underline": 1})
        self._bold = book.add_format({"bold": True})
        self._date = book.add_format({"num_format": "yyyy-mm-dd"})
        self._amount = book.add_format({"num_format": "#,##0.00##"})

    def fill(self, sheet: Sheet) -> None:
        rows = iter(sheet.rows)
        first = list(islice(rows, _ROWS_MEASURED))
        for column, heading in enumerate(sheet.columns):
            cells = [heading, *(row[column] for row in first if not isinstance(row[column], EvidenceCell | LinkCell))]
            self._sheet.set_column(column, column, min(_MAX_COLUMN_WIDTH, max(len(str(cell)) for cell in cells) + 5))
            self._write_text(0, column, heading, self._bold)
        number = 0
        for number, row in enumerate(chain(first, rows), 1):
            for column, cell in enumerate(row):
                if isinstance(cell, EvidenceCell) and (picture := self._pictures.take(cell)):
                    self._show(number, column, cell.name, *picture)
            for column, cell in enumerate(row):
                self._write(number, column, cell)
        self._sheet.freeze_panes(1, 0)
        self._sheet.autofilter(0, 0, number, len(sheet.columns) - 1)

    def _show(self, row: int, column: int, name: str, data: bytes, size: tuple[int, int]) -> None:
        """Under the cell's link. It moves and hides with its row when the sheet is sorted or filtered."""
        scale = min(1.0, *(most / side for most, side in zip(_PICTURE_SIZE, size, strict=True)))
        self._sheet.set_column_pixels(column, column, _PICTURE_SIZE[0] + 4)
        self._sheet.set_row_pixels(row, round(size[1] * scale) + _LINK_HEIGHT + 4, self._top)
        placing = {"x_scale": scale, "y_scale": scale, "y_offset": _LINK_HEIGHT, "object_position": 1}
        self._sheet.insert_image(row, column, name, {"image_data": io.BytesIO(data), **placing})

    def _write(self, row: int, column: int, cell: Cell) -> None:
        if cell is None or cell == "":
            return
        if isinstance(cell, int | float) and math.isfinite(cell) and abs(cell) < 10**_MAX_DIGITS:
            self._sheet.write_number(row, column, cell)
        elif isinstance(cell, Decimal) and cell.is_finite() and len(cell.as_tuple().digits) <= _MAX_DIGITS:
            self._sheet.write_number(row, column, float(cell), None if cell == int(cell) else self._amount)
        elif isinstance(cell, date) and cell.year > 1900:
            self._sheet.write_datetime(row, column, cell, self._date)
        elif isinstance(cell, EvidenceCell):
            self._write_link(row, column, self._link(cell))
        elif isinstance(cell, LinkCell):
            self._write_link(row, column, cell.address, web=cell.address.startswith(("http://", "https://")))
        else:
            self._write_text(row, column, str(cell))

    def _write_link(self, row: int, column: int, target: str | None, web: bool = False) -> None:
        if not target:
            return
        is_plain = (web or "://" not in target) and "#" not in target and len(target) < _MAX_LINK_LENGTH / 3
        if self._links < MAX_LINKS and is_plain:
            self._links += 1
            address = legal(target) if web else f"external:{legal(target)}"
            self._sheet.write_url(row, column, address, self._link_style, legal(target))
        else:
            self._write_text(row, column, target)

    def _write_text(self, row: int, column: int, text: str, *style: Any) -> None:
        text = _fitted(text)
        if text.startswith("<r>"):
            # XlsxWriter would pass such a string on as markup.
            self._sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:], *style)
        else:
            self._sheet.write_string(row, column, text, *style)


def _csv_value(cell: Cell, link: Linker) -> Cell:
    cell = link(cell) if isinstance(cell, EvidenceCell) else cell.address if isinstance(cell, LinkCell) else cell
    if isinstance(cell, str):
        return _fitted("'" + cell if _FORMULA.match(cell) else cell)
    return f"{cell:f}" if isinstance(cell, Decimal) else cell


def _fitted(text: str) -> str:
    text = legal(text)
    if 2 * len(text) > MAX_CELL_LENGTH and len(units := text.encode("utf-16-le")) > 2 * MAX_CELL_LENGTH:
        return units[: 2 * (MAX_CELL_LENGTH - len(_CUT))].decode("utf-16-le", "ignore") + _CUT
    return text
