"""A user's list of files: a table with a column of paths, or just a path a line."""

from __future__ import annotations

import logging
import os
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import chain, islice
from typing import NamedTuple

from inkmill.decode import SUFFIXES
from inkmill.errors import UsageError
from inkmill.files.csv import CsvRow, all_rows, heading
from inkmill.files.walk import suffix_of
from inkmill_worker.sources.addresses import (
    beside,
    file_at,
    files_below,
    is_local,
    is_web,
    local_path,
    name_of,
    normalised,
)
from inkmill_worker.sources.entries import Entry, Skipped, contained, printable
from inkmill_worker.store import S3, AccessDeniedError
from inkmill_worker.system.secrets import masked

HEADINGS = ("path", "file_path", "filepath", "file", "file_name", "filename", "files", "url", "image", "source", "scan")
MAX_BYTES = 100 << 20
_FOLDER_NAMES = ("file", "files", "image", "source", "scan")
"""Headings that people also give to folders."""
_SAMPLE_ROWS = 50
_PASSWORD = re.compile(r"(?:\w+:/+)?[^/:]*:[^/]*@|s3://[^/]*:")
_LIKE_A_PATH = re.compile(r"(?=\S*$)(?=.*[a-zA-Z]).*[/\\\d].*")

log = logging.getLogger(__name__)
Exists = Callable[[str], bool]


class FileList(NamedTuple):
    headings: list[Skipped]
    """The rows at the top that name no file, but for a header that is beyond doubt."""
    references: Iterator[str]
    """The cells that name files, from top to bottom."""


def parse(data: bytes, address: str) -> FileList:
    """The list at `address`. Any row that is not its header is read, fails, or is named as skipped."""
    if len(data) > MAX_BYTES:
        raise UsageError(f"{address} is over the limit of {MAX_BYTES >> 20} MB for a list. Split it into several.")
    exists = cache(lambda cell: bool(cell) and _exists(listed(cell, address)))
    rows = all_rows(data, address, HEADINGS)
    sample = list(islice(rows, _SAMPLE_ROWS))
    header = next((row for row in sample if any(heading(cell) in HEADINGS for cell in row.cells)), None)
    if not header and (name_with_commas := _unsplit_name(sample, exists)):
        # The delimiter that is chosen is one that leaves this name whole.
        rows = all_rows(data, address, [heading(name_with_commas)])
        sample = list(islice(rows, _SAMPLE_ROWS))
    column = _file_column(sample, header, exists, address)
    if header and not _is_header(header, sample, column, exists):
        header, rows = None, all_rows(data, address)
        sample = list(islice(rows, _SAMPLE_ROWS))
        column = _file_column(sample, None, exists, address)
    start = sample.index(header) + 1 if header else _first_entry(sample, column, exists, address)
    titles = sample[:start]
    if header and not (
        heading(header.cell(column)) in _FOLDER_NAMES and _names_folders(sample[start:], column, exists)
    ):
        titles.pop()
    name = posixpath.basename(name_of(address))
    headings = [Skipped(printable(f"{name}, line {row.line}: {_text(row)}"), "heading of a list") for row in titles]
    for skipped in headings:
        log.warning("%s is taken for a heading. If it names a scan, put a line `path` above it.", skipped.name)
    return FileList(headings, _references(chain(sample[start:], rows), column, address))


def listed(reference: str, address: str) -> Entry:
    """What a cell of the list at `address` means. Only its name and address are filled in."""
    if _is_faulty_address(reference, address):
        name = name_of("http://" + re.sub(r"^\w+:/+", "", reference))
        return Entry(contained(name), address, error="The address is not valid. Only http and https take credentials.")
    if is_web(reference) or reference.startswith(S3):
        return Entry(contained(name_of(reference)), reference if is_web(reference) else reference.rstrip("/"))
    path = reference.replace("\\", "/")
    rooted = path.startswith(("/", "~/")) or "://" in path
    if is_web(address) or (rooted and not (is_local(address) and path.startswith(("/", "~/", "file://")))):
        return Entry(contained(path), address, error="The list may name only its own files, or s3 and http addresses.")
    target = normalised(path) if rooted else beside(address, path)
    return Entry(contained(name_of(target).removeprefix(posixpath.dirname(name_of(address)) + "/")), target)


def _is_faulty_address(reference: str, address: str) -> bool:
    """Taken for a path, it would bring its credentials into the tables."""
    if is_web(reference) or not (_PASSWORD.match(reference) or ("?" in reference and masked(reference) != reference)):
        return False
    return not (is_local(address) and os.path.exists(beside(address, reference)))  # noqa: PTH110


def _references(rows: Iterable[CsvRow], column: int, address: str) -> Iterator[str]:
    for row in rows:
        if not row.cell(column):
            raise UsageError(
                f"{address}, line {row.line}: column {column + 1} names no file. Fill in or delete the row."
            )
        if any(_holds_rows(cell) for cell in row.cells if "\n" in cell):
            raise UsageError(f"{address}, line {row.line}: an unclosed quote takes in the rows below. Close it.")
        yield row.cell(column)


def _unsplit_name(sample: list[CsvRow], exists: Exists) -> str | None:
    """Names such as `Smith, John.pdf` pass for two columns."""
    lines = (comma.join(row.cells) for row in sample[:3] if len(row.cells) > 1 for comma in (", ", ","))
    return next(filter(exists, lines), None)


def _holds_rows(cell: str) -> bool:
    values = (value.strip(' "') for value in re.split(r"[\n\t,;]", cell.partition("\n")[2]))
    return any(suffix_of(value) in SUFFIXES for value in values)


def _file_column(sample: list[CsvRow], header: CsvRow | None, exists: Exists, address: str) -> int:
    headings = [heading(cell) for cell in header.cells] if header else []
    named = [headings.index(name) for name in HEADINGS if name in headings]
    below = sample[sample.index(header) + 1 :] if header else sample
    for test in (_looks_like_file, exists):
        votes = Counter(column for row in below or sample for column, cell in enumerate(row.cells) if test(cell))
        for column in named:
            if votes[column] or any(exists(row.cell(column)) for row in below):
                return column
        if votes:
            (column, most), *others = votes.most_common()
            if others and others[0][1] == most:
                raise UsageError(f"{address} names files in several columns. Head the one to read `path`.")
            return column
    if not named and any(len(row.cells) > 1 for row in sample):
        raise UsageError(f"{address} names no files. Put their paths in a column headed `path`.")
    return named[0] if named else 0


def _is_header(header: CsvRow, sample: list[CsvRow], column: int, exists: Exists) -> bool:
    """A word such as "image" may also be a value, or the name of a folder."""
    index, cell = sample.index(header), header.cell(column)
    if any(_looks_like_file(row.cell(column)) or exists(row.cell(column)) for row in sample[:index]):
        return False
    if heading(cell) not in HEADINGS:
        return not _is_entry(cell, exists)
    if not exists(cell):
        return True
    below = sample[index + 1 :]
    holds_the_rest = any(row.cell(column).replace("\\", "/").removeprefix("./").startswith(f"{cell}/") for row in below)
    return holds_the_rest or (len(header.cells) > 1 and not _names_folders(below, column, exists))


def _first_entry(sample: list[CsvRow], column: int, exists: Exists, address: str) -> int:
    """Without a known header. Among folders, a word that names nothing may as well be a missing folder as a title."""
    first = next((index for index, row in enumerate(sample) if _is_entry(row.cell(column), exists)), None)
    if first is None:
        raise UsageError(f"{address} names no files. Put their paths in a column headed `path`.")
    if _names_folders(sample[first:], column, exists):
        while first and (above := sample[first - 1]).cell(column) and _width(above) >= min(2, _width(sample[first])):
            first -= 1
            log.warning(
                "%s, line %d: %r does not exist. If it is a heading, write `path` there.",
                name_of(address),
                above.line,
                above.cell(column),
            )
    return first


def _names_folders(rows: list[CsvRow], column: int, exists: Exists) -> bool:
    cells = (row.cell(column) for row in rows)
    return any(not _looks_like_file(cell.rstrip("/")) and _is_entry(cell, exists) for cell in cells)


def _is_entry(cell: str, exists: Exists) -> bool:
    """A name such as `vol1` is no title, even if there is no such folder."""
    return _looks_like_file(cell) or bool(_LIKE_A_PATH.fullmatch(cell)) or exists(cell)


def _width(row: CsvRow) -> int:
    return sum(map(bool, row.cells))


def _text(row: CsvRow) -> str:
    return ", ".join(filter(None, row.cells))


def _exists(entry: Entry) -> bool:
    if entry.error or is_web(entry.address):
        return False
    if is_local(entry.address):
        return os.path.exists(local_path(entry.address))  # noqa: PTH110 (Path.exists raises on a long title)
    try:
        file = file_at(entry.address, "")
        return not file.error if file else next(files_below(entry.address, ()), None) is not None
    except AccessDeniedError:
        return False


def _looks_like_file(cell: str) -> bool:
    return suffix_of(cell) in (*SUFFIXES, ".zip", ".json") or cell.endswith("/") or bool(re.match(r"\w+://", cell))
