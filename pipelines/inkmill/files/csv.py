"""Text and tables that users write, as Excel or Notepad saves them."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from inkmill.errors import UsageError

_DELIMITERS = "\t;,"
"""Least likely first to stand inside a value."""
_SAMPLE_ROWS = 50


class CsvRow(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def read_text(source: bytes | Path, name: str | None = None) -> str:
    """UTF-8, or what Notepad calls Unicode, with any line ends. `name` is for messages."""
    name = name or (str(source) if isinstance(source, Path) else "The file")
    try:
        data = source.read_bytes() if isinstance(source, Path) else source
        return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
    except OSError as error:
        raise UsageError(f"{name} cannot be opened: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise UsageError(f'{name} is not UTF-8 text. Save it again as "CSV UTF-8" or "UTF-8".') from error


def read_rows(source: bytes | Path, name: str | None = None, headings: Collection[str] = ()) -> Iterator[CsvRow]:
    """The rows that are not blank, with cells trimmed.

    If a row near the top holds one of `headings`, it comes first, with its cells as `heading` spells them.
    """
    text = read_text(source, name)
    with _invalid_named(name):
        delimiter, header = _dialect(text, headings)
        for row in _rows(text, delimiter):
            if row.line == header:
                yield CsvRow(header, [heading(cell) for cell in row.cells])
            elif row.line > header:
                yield row


def all_rows(source: bytes | Path, name: str | None = None, headings: Collection[str] = ()) -> Iterator[CsvRow]:
    """Like `read_rows`, but with the titles and the header as they stand. `headings` only help find the delimiter."""
    text = read_text(source, name)
    with _invalid_named(name):
        yield from _rows(text, _dialect(text, headings)[0])


def heading(cell: str) -> str:
    """`File Name` and `file-name` are both `file_name`."""
    return re.sub(r"[\s_-]+", "_", cell.strip(" :#")).casefold()


@contextmanager
def _invalid_named(name: str | None) -> Iterator[None]:
    try:
        yield
    except csv.Error as error:
        raise UsageError(f"{name or 'The table'} is not valid CSV, perhaps for an unclosed quote: {error}.") from error


def _dialect(text: str, headings: Collection[str]) -> tuple[str, int]:
    """The delimiter, and the line of the header or 0."""
    stated = re.match(r'"?sep=(.)"?\n', text)
    samples = {
        delimiter: list(islice(_rows(text[: 1 << 16], delimiter, strict=False), _SAMPLE_ROWS))
        for delimiter in (stated[1] if stated else _DELIMITERS)
    }
    headers = [
        (delimiter, row)
        for delimiter, rows in samples.items()
        for row in rows
        if any(heading(cell) in headings for cell in row.cells)
    ]
    if headers:
        delimiter, header = min(headers, key=lambda found: (found[1].line, -len(found[1].cells)))
        return delimiter, header.line
    split = {delimiter: sum(len(row.cells) > 1 for row in rows) for delimiter, rows in samples.items()}
    best = max(split, key=split.__getitem__)
    # In a single column, a few commas belong to the values.
    return (best if stated or 2 * split[best] > len(samples[best]) else "\t"), 0


def _rows(text: str, delimiter: str, strict: bool = True) -> Iterator[CsvRow]:
    lines = (line[0] for line in re.finditer(r'(?m)^(?!"?sep=."?$).*\n?|\n', text))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line = 1
    for cells in reader:
        # An unclosed quote takes in the rest of the file, up to its last line end.
        if strict and cells and cells[-1].count("\n") > 1 and text.endswith(cells[-1]):
            raise csv.Error(f"line {line}")
        if any(trimmed := [cell.strip() for cell in cells]):
            yield CsvRow(line, trimmed)
        line = reader.line_num + 1
