"""A user's list of files: a table with a column of paths, or just a path a line."""

from __future__ import annotations

import posixpath
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice

from inkmill.decode import SUFFIXES
from inkmill.errors import UsageError
from inkmill.folders import suffix_of
from inkmill.sheets import Row, read_rows
from inkmill_worker.sources.entries import Entry, contained
from inkmill_worker.sources.places import beside, is_local, is_web, name_of, normalised
from inkmill_worker.store import S3

HEADINGS = ("path", "file_path", "filepath", "file", "file_name", "filename", "files", "url", "image", "source", "scan")
_SAMPLE_ROWS = 50


def references(data: bytes, name: str) -> Iterator[str]:
    """The cells that name files, from top to bottom."""
    rows = read_rows(data, name, HEADINGS)
    sample = list(islice(rows, _SAMPLE_ROWS))
    column, start = _file_column(sample, name)
    for row in chain(sample[start:], rows):
        if not row.cell(column):
            raise UsageError(f"{name}, line {row.line}: column {column + 1} names no file. Fill in or delete the row.")
        yield row.cell(column)


def listed(reference: str, address: str) -> Entry:
    """What a cell of the list at `address` means. Only its name and address are filled in."""
    if is_web(reference) or reference.startswith(S3):
        return Entry(contained(name_of(reference)), reference if is_web(reference) else reference.rstrip("/"))
    path = reference.replace("\\", "/")
    rooted = path.startswith(("/", "~/")) or "://" in path
    if is_web(address) or (rooted and not (is_local(address) and path.startswith(("/", "~/", "file://")))):
        return Entry(contained(path), address, error="A remote list cannot name local files, nor any list this scheme.")
    target = normalised(path) if rooted else beside(address, path)
    return Entry(contained(name_of(target).removeprefix(posixpath.dirname(name_of(address)) + "/")), target)


def _file_column(sample: list[Row], name: str) -> tuple[int, int]:
    """The column, and the first row below any title and header."""
    votes = Counter(column for row in sample for column, cell in enumerate(row.cells) if _is_file(cell))
    header = sample[0].cells if sample else []
    if named := [header.index(heading) for heading in HEADINGS if heading in header]:
        return max(named, key=lambda column: votes[column] > 0), 1
    if not votes:
        raise UsageError(f"{name} names no files. Put their paths in a column headed `path`.")
    (column, most), *others = votes.most_common()
    if others and others[0][1] == most:
        raise UsageError(f"{name} names files in several columns. Head the one to read `path`.")
    # A row above the first that has a known ending may still be a folder, or a file without one.
    return column, next(index for index, row in enumerate(sample) if _is_file(row.cell(column)))


def _is_file(cell: str) -> bool:
    return suffix_of(cell) in SUFFIXES or suffix_of(cell) in (".zip", ".json") or "://" in cell or cell.endswith("/")
