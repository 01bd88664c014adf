"""A user's list of files: a table with a column of paths, or just a path a line."""

from __future__ import annotations

import os
import posixpath
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import chain, dropwhile, islice, takewhile

from inkmill.decode import SUFFIXES
from inkmill.errors import UsageError
from inkmill.files.csv import Row, read_rows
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
from inkmill_worker.sources.entries import Entry, contained
from inkmill_worker.store import S3

HEADINGS = ("path", "file_path", "filepath", "file", "file_name", "filename", "files", "url", "image", "source", "scan")
_SAMPLE_ROWS = 50


def references(data: bytes, address: str) -> Iterator[str]:
    """The cells that name files, from top to bottom, in the list at `address`."""
    exists = cache(lambda cell: bool(cell) and _exists(listed(cell, address)))
    rows = read_rows(data, address, HEADINGS)
    sample = list(islice(rows, _SAMPLE_ROWS))
    header = sample[0] if sample and set(sample[0].cells) & set(HEADINGS) else None
    if header and _holds_files(takewhile(lambda row: row.line <= sample[0].line, read_rows(data, address)), exists):
        # It is no header, only a row with a value such as "image".
        rows, header = read_rows(data, address), None
        sample = list(islice(rows, _SAMPLE_ROWS))
    column = _file_column(sample, header, exists, address)
    # Titles stand above the files, but so may a folder or a file without a known ending.
    body = sample[1:] if header else dropwhile(lambda row: not _names_file(row.cell(column), exists), sample)
    for row in chain(body, rows):
        if not row.cell(column):
            raise UsageError(
                f"{address}, line {row.line}: column {column + 1} names no file. Fill in or delete the row."
            )
        yield row.cell(column)


def listed(reference: str, address: str) -> Entry:
    """What a cell of the list at `address` means. Only its name and address are filled in."""
    if is_web(reference) or reference.startswith(S3):
        return Entry(contained(name_of(reference)), reference if is_web(reference) else reference.rstrip("/"))
    path = reference.replace("\\", "/")
    rooted = path.startswith(("/", "~/")) or "://" in path
    if is_web(address) or (rooted and not (is_local(address) and path.startswith(("/", "~/", "file://")))):
        return Entry(contained(path), address, error="The list may name only its own files, or s3 and http addresses.")
    target = normalised(path) if rooted else beside(address, path)
    return Entry(contained(name_of(target).removeprefix(posixpath.dirname(name_of(address)) + "/")), target)


def _file_column(sample: list[Row], header: Row | None, exists: Callable[[str], bool], address: str) -> int:
    named = [header.cells.index(heading) for heading in HEADINGS if heading in header.cells] if header else []
    for test in (_looks_like_file, exists):
        votes = Counter(column for row in sample for column, cell in enumerate(row.cells) if test(cell))
        for column in named:
            if votes[column] or any(exists(row.cell(column)) for row in sample[1:]):
                return column
        if votes:
            (column, most), *others = votes.most_common()
            if others and others[0][1] == most:
                raise UsageError(f"{address} names files in several columns. Head the one to read `path`.")
            return column
    if not named:
        raise UsageError(f"{address} names no files. Put their paths in a column headed `path`.")
    return named[0]


def _holds_files(rows: Iterable[Row], exists: Callable[[str], bool]) -> bool:
    return any(_looks_like_file(cell) and exists(cell) for row in rows for cell in row.cells)


def _names_file(cell: str, exists: Callable[[str], bool]) -> bool:
    return _looks_like_file(cell) or exists(cell)


def _exists(entry: Entry) -> bool:
    if entry.error or is_web(entry.address):
        return False
    if is_local(entry.address):
        return os.path.exists(local_path(entry.address))  # noqa: PTH110 (Path.exists raises on a long title)
    return file_at(entry.address, "") is not None or next(files_below(entry.address, ()), None) is not None


def _looks_like_file(cell: str) -> bool:
    return suffix_of(cell) in SUFFIXES or suffix_of(cell) in (".zip", ".json") or "://" in cell or cell.endswith("/")
