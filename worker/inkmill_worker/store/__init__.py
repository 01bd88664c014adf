"""Files under one root, on disk or in S3. A write is whole or absent, never partial."""

from __future__ import annotations

import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import IO, NamedTuple

from inkmill.errors import PageError, UsageError
from inkmill_worker.store.keys import CORRECTIONS, TABLES
from inkmill_worker.system.faults import StoreError, disk_faults

S3 = "s3://"


class ForbiddenError(PageError):
    """A server denies access to one input. Other credentials may do."""


class AccessDeniedError(StoreError):
    """A policy forbids the request, and perhaps all others."""


class Stored(NamedTuple):
    key: str
    size: int
    version: str
    """Changes when the content does."""


class Store(ABC):
    """Keys are relative paths with forward slashes. Any thread may call any method."""

    address: str

    def address_of(self, key: str) -> str:
        return f"{self.address.rstrip('/')}/{checked(key)}"

    @abstractmethod
    def list(self, prefix: str = "") -> Iterator[Stored]:
        """Every file below the folder `prefix`, in no promised order."""

    @abstractmethod
    def stat(self, key: str) -> Stored | None: ...

    @abstractmethod
    def read(self, key: str, start: int = 0, stop: int | None = None) -> bytes: ...

    @abstractmethod
    def open(self, key: str, size: int | None = None) -> IO[bytes]:
        """A seekable file that fetches only what is read. Giving the size saves a request."""

    @abstractmethod
    def write(self, key: str, data: bytes) -> None: ...

    @abstractmethod
    def writing(self, key: str) -> AbstractContextManager[IO[bytes]]:
        """A seekable file of any size, which appears under `key` if the block ends without an error."""

    @abstractmethod
    def create(self, key: str, data: bytes | IO[bytes]) -> bool:
        """Write unless the key exists. Of several writers at once, one wins."""

    @abstractmethod
    def delete(self, keys: Iterable[str]) -> None:
        """Missing keys are no error."""

    def clear(self, prefix: str) -> None:
        """Delete the folder `prefix`."""
        self.delete(stored.key for stored in self.list(prefix))


def open_store(address: str | Path) -> Store:
    address = absolute(address)
    if address.startswith(S3):
        from inkmill_worker.store.s3 import S3Store

        return S3Store(address)
    return LocalStore(Path(address))


def locate(address: str | Path) -> tuple[Store, str]:
    """The store that holds one of the user's files, and the file's key."""
    address = absolute(address)
    if address.startswith(S3):
        from inkmill_worker.store.s3 import S3Store

        bucket, _, key = address.removeprefix(S3).partition("/")
        return S3Store(S3 + bucket, holds_inputs=True), key
    return LocalStore(Path(address).parent), Path(address).name


def absolute(address: str | Path) -> str:
    """One spelling for each place, valid from any working directory."""
    address = str(address)
    scheme, separator, rest = address.partition("://")
    if not separator:
        return str(Path(address).expanduser().resolve())
    if scheme.lower() != "s3" or not rest.strip("/"):
        raise UsageError(f"{address} is neither a local path nor an s3://BUCKET/PREFIX address.")
    return S3 + rest.rstrip("/")


def checked(key: str) -> str:
    if key.startswith("/") or ".." in key.split("/"):
        raise StoreError(f"The name {key!r} leads outside its folder.")
    return key


class LocalStore(Store):
    def __init__(self, root: Path) -> None:
        self.root, self.address = root, str(root)

    def list(self, prefix: str = "") -> Iterator[Stored]:
        top = self._path(prefix)

        def unless_empty(error: OSError) -> None:
            """A folder that cannot be read must not pass for an empty one, unless it is a user's among ours."""
            is_stray = prefix in (*TABLES, CORRECTIONS) and error.filename != str(top)
            if not (is_stray or isinstance(error, FileNotFoundError | NotADirectoryError)):
                raise error

        with disk_faults(self.root):
            for folder, _, names in os.walk(top, onerror=unless_empty):
                inside = Path(folder).relative_to(self.root)
                yield from filter(None, (self.stat((inside / name).as_posix()) for name in names))

    def stat(self, key: str) -> Stored | None:
        path = self._path(key)
        try:
            with disk_faults(self.root):
                found = path.stat() if path.is_file() else None
                return found and Stored(key, found.st_size, str(found.st_mtime_ns))
        except FileNotFoundError:
            return None

    def read(self, key: str, start: int = 0, stop: int | None = None) -> bytes:
        with self.open(key) as file, disk_faults(self.root):
            file.seek(start)
            return file.read(-1 if stop is None else stop - start)

    def open(self, key: str, size: int | None = None) -> IO[bytes]:
        with disk_faults(self.root):
            return self._path(key).open("rb")

    def write(self, key: str, data: bytes) -> None:
        with self.writing(key) as file:
            file.write(data)

    @contextmanager
    def writing(self, key: str) -> Iterator[IO[bytes]]:
        with self._draft(key) as draft:
            with draft.open("x+b") as file:
                yield file
            _sync(draft)
            draft.replace(self._path(key))

    def create(self, key: str, data: bytes | IO[bytes]) -> bool:
        path = self._path(key)
        with self._draft(key) as draft:
            with draft.open("xb") as file:
                if isinstance(data, bytes):
                    file.write(data)
                else:
                    data.seek(0)
                    shutil.copyfileobj(data, file)
            _sync(draft)
            try:
                path.hardlink_to(draft)
            except OSError:
                if path.exists():
                    return False
                draft.replace(path)  # exFAT and many network drives have no hard links.
            return True

    def delete(self, keys: Iterable[str]) -> None:
        with disk_faults(self.root):
            for key in keys:
                self._path(key).unlink(missing_ok=True)

    def clear(self, prefix: str) -> None:
        shutil.rmtree(self._path(prefix), ignore_errors=True)

    def _path(self, key: str) -> Path:
        return self.root / checked(key)

    @contextmanager
    def _draft(self, key: str) -> Iterator[Path]:
        """A hidden name beside the key's, which readers of the tables pass over."""
        draft = self._path(key).with_name(f".{os.urandom(8).hex()}.draft")
        with disk_faults(self.root):
            draft.parent.mkdir(parents=True, exist_ok=True)
            try:
                yield draft
            finally:
                draft.unlink(missing_ok=True)


def _sync(path: Path) -> None:
    """Without this, a power cut can leave the new name on an empty file."""
    with path.open("r+b") as file:
        if file.seek(0, os.SEEK_END):
            os.fsync(file.fileno())
