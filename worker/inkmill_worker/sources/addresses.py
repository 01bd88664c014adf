"""Files by address: on disk, in S3 or on the web."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO
from urllib.parse import unquote_to_bytes, urlsplit

from inkmill.errors import PageError, UsageError
from inkmill.files.walk import walk
from inkmill_worker.sources.digests import CHANGED
from inkmill_worker.sources.entries import Entry, contained, printable
from inkmill_worker.store import S3, absolute, locate, open_store
from inkmill_worker.system.faults import disk_faults
from inkmill_worker.system.secrets import public

_FILE = "file://"


class MissingError(PageError):
    """There is no file at the address."""


def is_web(address: str) -> bool:
    return address[:8].lower().startswith(("http://", "https://"))


def is_local(address: str) -> bool:
    return not (address.startswith(S3) or is_web(address))


def normalised(address: str | Path) -> str:
    """One spelling for a SOURCE, valid from any working directory. A link to a file keeps its own name."""
    address = str(address)
    if is_web(address):
        return address
    if re.match(r"(?i)s3://[^/]*[:@]", address):
        raise UsageError("An s3:// address takes no credentials. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.")
    if "://" in address and not address.startswith(_FILE):
        return absolute(address)
    path = Path(local_path(address)).expanduser()
    # Unlike pathlib, os.path does not raise in an unreadable folder. A link may lead to a disk that is not mounted.
    is_file = os.path.isfile(path) or (path.suffix and not os.path.exists(path))  # noqa: PTH110, PTH113
    return _local_address(str(path.parent.resolve() / path.name if is_file else path.resolve()))


def local_path(address: str) -> str:
    return os.fsdecode(unquote_to_bytes(urlsplit(address).path)) if address.startswith(_FILE) else address


def name_of(address: str) -> str:
    """The address as a path of names."""
    if is_web(address):
        parts = urlsplit(public(address))
        return f"{parts.hostname}{os.fsdecode(unquote_to_bytes(parts.path))}".rstrip("/")
    return local_path(address).removeprefix(S3)


def beside(address: str, relative: str) -> str:
    """The address of a path given relative to the file at `address`, on disk or in S3."""
    path = posixpath.normpath(posixpath.join(posixpath.dirname(name_of(address)), relative))
    return S3 + path if address.startswith(S3) else _local_address(path)


def require_unchanged(entry: Entry) -> None:
    """What can be told without opening the file. A copy has other times, so only another size proves a change."""
    now = file_at(entry.address, entry.document)
    if now and now.size and not entry.member and entry.size not in (0, now.size):
        raise PageError(CHANGED)


def file_at(address: str, name: str) -> Entry | None:
    """None for a folder, and for nothing at all. A file on the web is taken on trust."""
    if is_web(address):
        return Entry(name, address)
    if address.startswith(S3):
        store, key = locate(address)
        try:
            found = store.stat(key) if key else None
        except PageError as error:
            return Entry(name, address, error=str(error))
        return found and Entry(name, address, found.size, found.version)
    path = Path(local_path(address))
    try:
        if not path.is_file():
            return None
        status = path.stat()
        return Entry(name, address, status.st_size, str(status.st_mtime_ns), error=_denial(path))
    except (OSError, ValueError) as error:
        return Entry(name, address, error=f"The file cannot be opened: {getattr(error, 'strerror', error)}.")


def files_below(address: str, exclude: Collection[str]) -> Iterator[Entry]:
    """In no order, named relative to the folder."""
    if address.startswith(S3):
        barred = tuple(f"{folder}/" for folder in exclude if folder.startswith(f"{address}/"))
        for key, size, version in open_store(address).list():
            if not (location := f"{address}/{key}").startswith(barred):
                yield _stored_entry(key, location, size, version)
    elif os.path.isdir(root := local_path(address)):  # noqa: PTH112
        for name, path, size, modified, error in walk(
            root, [local_path(place) for place in exclude if is_local(place)]
        ):
            yield Entry(printable(name), _local_address(path), size, str(modified), error=error or _denial(path))


def open_file(
    address: str, size: int | None = None, manifest: str | None = None, fallback: str | None = None
) -> IO[bytes]:
    """A seekable file. Raises `PageError` if this one file is missing or barred, and `SetupError` in an outage."""
    if is_web(address):
        from inkmill_worker.sources.web import download

        return download(address, manifest, fallback)
    try:
        if address.startswith(S3):
            store, key = locate(address)
            return store.open(key, size)
        with disk_faults(address):
            try:
                return Path(local_path(address)).open("rb")
            except (PermissionError, IsADirectoryError, NotADirectoryError) as error:
                raise PageError(f"The file cannot be opened: {error.strerror}.") from error
    except FileNotFoundError as error:
        raise missing() from error


def missing() -> MissingError:
    return MissingError("The file does not exist.")


def _denial(path: str | Path) -> str | None:
    """Known at listing, so that it replaces no finished row, and is told from a worker's lack of rights."""
    return None if os.access(path, os.R_OK) else "The file cannot be opened: Permission denied."


def _stored_entry(key: str, address: str, size: int, version: str) -> Entry:
    # Unlike a path, a key may hold anything.
    if re.search(r"(?:^|/)\.{0,2}(?:/|$)", key):
        usable = ".." not in key.split("/")
        error = None if usable else "The object's key holds `..`, which S3 clients cannot fetch. Rename it."
        return Entry(contained(key), address, size, version, error=error)
    return Entry(printable(key), address, size, version)


def _local_address(path: str) -> str:
    """A name that is no UTF-8 could not be stored as text, and is kept as a URL."""
    return path if printable(path) == path else Path(path).as_uri()
