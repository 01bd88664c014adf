"""The store on S3."""

from __future__ import annotations

import io
import os
import posixpath
import tempfile
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from typing import IO, Any, TypeVar, cast

from inkmill.decode import SUFFIXES
from inkmill.errors import PageError
from inkmill.files.walk import suffix_of
from inkmill_worker.store import S3, AccessDeniedError, ForbiddenError, Store, Stored, checked
from inkmill_worker.store.keys import EVIDENCE, is_job_key
from inkmill_worker.store.ranged_file import RangedFile
from inkmill_worker.store.s3_client import (
    TRANSIENT_CODES,
    InvalidRangeError,
    TransientError,
    call,
    identity,
)
from inkmill_worker.system.faults import StoreError, disk_faults

MAX_PUT_BYTES = 256 << 20
PART_BYTES = 32 << 20
_MAX_PARTS = 10_000
_UPLOAD_THREADS = 4
_MAX_DELETED_AT_ONCE = 1000
_PROBES_PER_FOLDER = 4
_AFTER_EVERY_NAME = "\U0010ffff"

T = TypeVar("T")
_buckets_read: set[Hashable] = set()
"""Those in which this process has been allowed a scan."""


class S3Store(Store):
    def __init__(self, address: str, holds_inputs: bool = False) -> None:
        """Only where it `holds_inputs` can a forbidden object fail alone."""
        self.address, self._holds_inputs = address, holds_inputs
        self._bucket, _, prefix = address.removeprefix(S3).partition("/")
        self._prefix = f"{prefix}/" if prefix else ""

    def list(self, prefix: str = "") -> Iterator[Stored]:
        arguments = {"Prefix": self._prefix + (f"{prefix.rstrip('/')}/" if prefix else "")}
        while True:
            listed = self._call(lambda client: client.list_objects_v2(Bucket=self._bucket, **arguments))
            for found in listed.get("Contents", ()):
                if not found["Key"].endswith("/"):
                    yield Stored(found["Key"].removeprefix(self._prefix), found["Size"], found["ETag"].strip('"'))
            if not listed["IsTruncated"]:
                return
            arguments["ContinuationToken"] = listed["NextContinuationToken"]

    def stat(self, key: str) -> Stored | None:
        try:
            found = self._get(key, lambda client: client.head_object(**self._object(key)))
        except FileNotFoundError:
            return None
        return Stored(key, found["ContentLength"], found["ETag"].strip('"'))

    def read(self, key: str, start: int = 0, stop: int | None = None) -> bytes:
        if stop is not None and stop <= start:
            return b""
        extent = {"Range": f"bytes={start}-{'' if stop is None else stop - 1}"} if start or stop else {}
        try:
            return self._get(key, lambda client: client.get_object(**self._object(key), **extent)["Body"].read())
        except InvalidRangeError:
            return b""

    def open(self, key: str, size: int | None = None) -> IO[bytes]:
        if size is None:
            if (found := self.stat(key)) is None:
                raise FileNotFoundError(self.address_of(key))
            size = found.size
        return cast(IO[bytes], RangedFile(partial(self.read, key), size, lambda: (self.address, self.stat(key))))

    def write(self, key: str, data: bytes) -> None:
        self._put(key, data)

    @contextmanager
    def writing(self, key: str) -> Iterator[IO[bytes]]:
        with disk_faults(tempfile.gettempdir()), tempfile.TemporaryFile() as file:
            yield file
            file.flush()
            if (size := file.seek(0, io.SEEK_END)) <= MAX_PUT_BYTES:
                self._put(key, file)
                return
            try:
                self._upload_parts(key, file, size)
            except FileNotFoundError:
                # The server has forgotten the upload: it was restarted, or its answer to the last step was lost.
                self._upload_parts(key, file, size)

    def create(self, key: str, data: bytes | IO[bytes]) -> bool:
        try:
            self._put(key, data, IfNoneMatch="*")
        except FileExistsError:
            return False
        return True

    def delete(self, keys: Iterable[str]) -> None:
        remaining = iter(keys)
        while batch := list(islice(remaining, _MAX_DELETED_AT_ONCE)):
            self._delete(batch)

    def _delete(self, keys: Iterable[str]) -> None:
        objects = [{"Key": self._prefix + checked(key)} for key in keys]

        def delete(client: Any) -> None:
            answer = client.delete_objects(Bucket=self._bucket, Delete={"Objects": objects, "Quiet": True})
            errors = [error for error in answer.get("Errors", ()) if error["Code"] != "NoSuchKey"]
            for error in errors:
                if error["Code"] not in TRANSIENT_CODES:
                    raise StoreError(f"S3 refused to delete {error['Key']}: {error['Code']}.")
            if errors:
                objects[:] = [{"Key": error["Key"]} for error in errors]
                raise TransientError(errors[0]["Code"])

        self._call(delete)

    def _put(self, key: str, data: bytes | IO[bytes], **condition: str) -> None:
        def put(client: Any) -> None:
            if not isinstance(data, bytes):
                data.seek(0)
            client.put_object(**self._object(key), Body=data, **condition)

        self._call(put, key)

    def _upload_parts(self, key: str, file: IO[bytes], size: int) -> None:
        """Each part waits out an outage on its own, where boto3's uploader would give up the whole file."""
        started = self._call(lambda client: client.create_multipart_upload(**self._object(key)), key)
        upload = self._object(key) | {"UploadId": started["UploadId"]}
        part_bytes = max(PART_BYTES, -(-size // _MAX_PARTS))

        def send(number: int) -> dict[str, Any]:
            body = os.pread(file.fileno(), part_bytes, (number - 1) * part_bytes)
            sent = self._call(lambda client: client.upload_part(**upload, PartNumber=number, Body=body), key)
            return {"PartNumber": number, "ETag": sent["ETag"]}

        try:
            with ThreadPoolExecutor(_UPLOAD_THREADS) as threads:
                parts = {"Parts": [*threads.map(send, range(1, -(-size // part_bytes) + 1))]}
            self._call(lambda client: client.complete_multipart_upload(**upload, MultipartUpload=parts), key)
        except BaseException:
            self._call(lambda client: _abort(client, upload), key)
            raise

    def _get(self, key: str, request: Callable[[Any], T]) -> T:
        """A 403 may mean wrong credentials, a missing key, a folder, or one forbidden object."""
        try:
            answer = self._call(request, key)
        except AccessDeniedError as error:
            name = self._object(key)["Key"]
            if self._is_no_object(name):
                raise FileNotFoundError(self.address_of(key)) from error
            if self._holds_inputs and self._may_read_others(name):
                raise ForbiddenError(f"S3 denies access to {self.address_of(key)}.") from error
            raise
        self._note_allowed(key)
        return answer

    def _is_no_object(self, name: str) -> bool:
        """A policy for `scans/*` refuses any question about `scans`, and may hide that a key is missing."""
        for prefix in (name, f"{name}/"):
            with suppress(AccessDeniedError):
                return name not in self._names(Prefix=prefix, MaxKeys=1)
        return False

    def _may_read_others(self, name: str) -> bool:
        """Without rights to any scan, the job must stop, not fail every page. Tries the nearest scans first."""
        tried, after = {name}, name
        for folder in _folders_above(name):
            for start in ("", after):
                if (identity(), self._bucket) in _buckets_read:
                    return True
                with suppress(AccessDeniedError):
                    scans = [*filter(_is_input, self._names(Prefix=folder, StartAfter=start))]
                    for scan in {*scans[:: len(scans) // _PROBES_PER_FOLDER or 1]} - tried:
                        tried.add(scan)
                        self._probe(scan)
            after = folder + _AFTER_EVERY_NAME
        return (identity(), self._bucket) in _buckets_read

    def _probe(self, name: str) -> None:
        with suppress(AccessDeniedError, InvalidRangeError, FileNotFoundError, PageError):
            self._call(
                lambda client: client.get_object(Bucket=self._bucket, Key=name, Range="bytes=0-0")["Body"].read()
            )
            self._note_allowed(name)

    def _note_allowed(self, key: str) -> None:
        if self._holds_inputs and _is_input(key):
            _buckets_read.add((identity(), self._bucket))

    def _names(self, **arguments: Any) -> tuple[str, ...]:
        """The first page of a listing."""
        listed = self._call(lambda client: client.list_objects_v2(Bucket=self._bucket, **arguments))
        return tuple(found["Key"] for found in listed.get("Contents", ()))

    def _object(self, key: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._prefix + checked(key)}

    def _call(self, request: Callable[[Any], T], key: str = "") -> T:
        return call(request, self.address_of(key) if key else self.address)


def _abort(client: Any, upload: dict[str, str]) -> None:
    """Abandoned parts are billed. It is tried once, since the server may be the reason for giving up."""
    with suppress(Exception):
        client.abort_multipart_upload(**upload)


def _folders_above(name: str) -> Iterator[str]:
    while name := posixpath.dirname(name).rstrip("/"):
        yield f"{name}/"
    yield ""


def _is_input(name: str) -> bool:
    """DEST may lie in the same bucket, and rights to its images prove nothing."""
    _, folder, inside = name.rpartition(f"{EVIDENCE}/")
    return suffix_of(name) in (*SUFFIXES, ".zip") and not is_job_key(folder + inside)
