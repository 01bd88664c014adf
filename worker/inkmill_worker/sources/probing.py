"""Looks at files while they are listed: whether they are there, and what kind of file each is."""

from __future__ import annotations

import codecs
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from typing import IO, Literal, TypeVar

from inkmill.decode.formats import HEAD, SUFFIXES, format_of
from inkmill.errors import PageError
from inkmill.files.walk import is_litter, suffix_of
from inkmill_worker.sources import addresses, archives, iiif
from inkmill_worker.sources.entries import Entry
from inkmill_worker.store import S3, AccessDeniedError

Kind = Literal["scan", "archive", "json", "litter", "other"]
T = TypeVar("T")
ARCHIVES = (".zip", ".cbz")
_OFFICE_FILES = (".docx", ".docm", ".xlsx", ".xlsm", ".pptx", ".odt", ".ods", ".odp", ".epub", ".npz", ".jar", ".whl")
_MAX_DENIED_FIRST_ROWS = 1000
_THREADS = 16


def is_manifest(file: Entry) -> bool:
    try:
        return iiif.parse(contents_of(file)) is not None
    except PageError:
        return False


def kind_of(file: Entry, archive: IO[bytes] | None = None, named: bool = False) -> Kind:
    """A file that cannot be looked into counts as a scan, so that it fails and is not passed over."""
    if not named and is_litter(file.document):
        return "litter"
    if file.error or suffix_of(file.document) in SUFFIXES:
        return "scan"
    try:
        return kind_of_content(contents_of(file, archive, HEAD), file)
    except PageError:
        return "scan"


def named_like_a_scan(file: Entry) -> bool:
    return (suffix := suffix_of(file.document)) in SUFFIXES or suffix in ARCHIVES


def starts_like_a_scan(file: Entry) -> bool:
    try:
        return format_of(contents_of(file, most=HEAD)) is not None
    except PageError:
        return False


def kind_of_content(head: bytes, file: Entry) -> Kind:
    suffix = suffix_of(file.document)
    if format_of(head):
        return "scan"
    if suffix in ARCHIVES or (head.startswith(b"PK\3\4") and suffix not in _OFFICE_FILES):
        return "archive"
    return "json" if head.removeprefix(codecs.BOM_UTF8).lstrip(b" \t\r\n\xff\xfe\0").startswith(b"{") else "other"


def contents_of(file: Entry, archive: IO[bytes] | None = None, most: int = iiif.MAX_BYTES + 1) -> bytes:
    with archives.open_member(file, archive) if archive else open_entry(file) as opened:
        return opened.read(most)


@contextmanager
def open_entry(file: Entry) -> Iterator[IO[bytes]]:
    if file.error:
        raise PageError(file.error)
    try:
        with addresses.open_file(file.address, file.size, file.manifest) as opened:
            yield opened
    except FileNotFoundError as error:
        raise addresses.missing() from error


def files_at(rows: Iterable[Entry]) -> Iterator[tuple[Entry, Entry | None]]:
    """Each with the file at its address, if there is one.

    With credentials that cannot list, only the other rows tell a forbidden object from a lack of all rights.
    """

    def look(row: Entry) -> Entry | AccessDeniedError | None:
        try:
            return row if row.error else addresses.file_at(row.address, row.document)
        except AccessDeniedError as error:
            return error

    denials: list[AccessDeniedError] = []
    any_allowed = False
    for row, found in looked_up(rows, look):
        if isinstance(found, AccessDeniedError):
            if not any_allowed:
                denials.append(found)
                if len(denials) > _MAX_DENIED_FIRST_ROWS:
                    break
            yield row, row._replace(error=f"S3 denies access to {row.address}.")
        else:
            any_allowed = any_allowed or bool(found and found.version and found.address.startswith(S3))
            yield row, found
    if denials and not any_allowed:
        raise denials[0]


def looked_up(files: Iterable[Entry], look: Callable[[Entry], T]) -> Iterator[tuple[Entry, T]]:
    """Each file with what `look` says of it. Remote files are asked about several at once."""
    files = iter(files)
    with ThreadPoolExecutor(_THREADS) as pool:
        while batch := list(islice(files, 1024)):
            if addresses.is_local(batch[0].address):
                yield from zip(batch, map(look, batch), strict=True)
                continue
            shares = [batch[start : start + 16] for start in range(0, len(batch), 16)]
            answers = pool.map(lambda share: list(map(look, share)), shares)
            yield from zip(batch, (answer for share in answers for answer in share), strict=True)
