"""The store on S3. It waits out an outage, and names the cause of any other fault."""

from __future__ import annotations

import base64
import hashlib
import io
import logging
import os
import random
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from itertools import islice
from typing import IO, Any, TypeVar

import boto3
import botocore.session
from botocore import exceptions
from botocore.config import Config
from urllib3.exceptions import HTTPError

from inkmill.errors import PageError
from inkmill_worker.store import S3, Store, Stored, checked
from inkmill_worker.system import watchdog
from inkmill_worker.system.faults import StoreError, disk_faults

OUTAGE_SECONDS = 900
FIRST_CONTACT_SECONDS = 15
"""A server that has never answered is more likely a wrong address than an outage."""
_REQUEST_SECONDS = 30
_BLOCK = 128 * 1024
_CACHED_BLOCKS = 64
_LARGEST_PUT = 1024**3
_PASSING = {"SlowDown", "RequestTimeout", "Throttling", "ConditionalRequestConflict", "OperationAborted", "429"}
_BROKEN_LINE = (exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError, HTTPError)

log = logging.getLogger(__name__)
T = TypeVar("T")
_connecting = threading.Lock()
_answered: set[str] = set()


class S3Store(Store):
    def __init__(self, address: str) -> None:
        self.address = address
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
            found = self._call(lambda client: client.head_object(**self._object(key)))
        except FileNotFoundError:
            return None
        return Stored(key, found["ContentLength"], found["ETag"].strip('"'))

    def read(self, key: str, start: int = 0, stop: int | None = None) -> bytes:
        if stop is not None and stop <= start:
            return b""
        extent = {"Range": f"bytes={start}-{'' if stop is None else stop - 1}"} if start or stop else {}
        return self._call(lambda client: client.get_object(**self._object(key), **extent)["Body"].read(), key, b"")

    def open(self, key: str, size: int | None = None) -> IO[bytes]:
        if size is None:
            if (found := self.stat(key)) is None:
                raise FileNotFoundError(self.address_of(key))
            size = found.size
        return _RangedFile(self, key, size)  # type: ignore[return-value]

    def write(self, key: str, data: bytes) -> None:
        self._put(key, data)

    @contextmanager
    def writing(self, key: str) -> Iterator[IO[bytes]]:
        with disk_faults(tempfile.gettempdir()), tempfile.NamedTemporaryFile() as file:
            yield file
            file.flush()
            if file.seek(0, io.SEEK_END) <= _LARGEST_PUT:
                self._put(key, file)
            else:
                self._call(lambda client: client.upload_file(file.name, **self._object(key)))

    def create(self, key: str, data: bytes | IO[bytes]) -> bool:
        try:
            self._put(key, data, IfNoneMatch="*")
        except FileExistsError:
            return False
        return True

    def delete(self, keys: Iterable[str]) -> None:
        remaining = iter(keys)
        while batch := list(islice(remaining, 1000)):
            self._delete({"Objects": [{"Key": self._prefix + checked(key)} for key in batch], "Quiet": True})

    def _delete(self, objects: dict[str, Any]) -> None:
        answer = self._call(lambda client: client.delete_objects(Bucket=self._bucket, Delete=objects))
        if refused := answer.get("Errors"):
            raise StoreError(f"S3 refused to delete {refused[0]['Key']}: {refused[0]['Code']}.")

    def _put(self, key: str, data: bytes | IO[bytes], **condition: str) -> None:
        def put(client: Any) -> None:
            if not isinstance(data, bytes):
                data.seek(0)
            client.put_object(**self._object(key), Body=data, **condition)

        self._call(put)

    def _object(self, key: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._prefix + checked(key)}

    def _call(self, request: Callable[[Any], T], key: str = "", past_the_end: Any = None) -> T:
        """Make a request, again and again while the server is down or throttling."""
        began, pause = time.monotonic(), 0.0
        while True:
            try:
                client = _client()
                with watchdog.waiting(2 * _REQUEST_SECONDS):
                    answer = request(client)
                _answered.add(client.meta.endpoint_url)
                return answer
            except exceptions.ClientError as error:
                _answered.add(client.meta.endpoint_url)
                if error.response["Error"].get("Code") == "InvalidRange":
                    return past_the_end
                trouble = self._passing_trouble(error, key)
            except exceptions.SSLError as error:
                raise StoreError(f"Cannot trust the S3 server of {self.address}: {error}") from error
            except _BROKEN_LINE as error:
                trouble = type(error).__name__
            except exceptions.NoCredentialsError as error:
                raise StoreError(
                    f"There are no credentials for {self.address}. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
                ) from error
            except (exceptions.BotoCoreError, ValueError) as error:
                raise StoreError(f"Cannot use {self.address}: {error}") from error
            server = client.meta.endpoint_url
            if time.monotonic() - began > (OUTAGE_SECONDS if server in _answered else FIRST_CONTACT_SECONDS):
                raise StoreError(f"Cannot reach {self.address} on the S3 server {server} ({trouble}).")
            if pause == 0.8:
                log.warning("The S3 server %s is not serving (%s). Waiting for it.", server, trouble)
            pause = min(2 * pause or 0.1, 4)
            with watchdog.waiting(pause):
                time.sleep(random.uniform(pause / 2, pause))

    def _passing_trouble(self, error: exceptions.ClientError, key: str) -> str:
        """What the server said, if asking again can help. Otherwise raises what it means."""
        code, message = (error.response["Error"].get(part, "") for part in ("Code", "Message"))
        status = error.response["ResponseMetadata"]["HTTPStatusCode"]
        if code == "NoSuchBucket":
            raise StoreError(f"The bucket {self._bucket} does not exist.") from error
        if status == 404:
            raise FileNotFoundError(self.address_of(key)) from error
        if status == 412:
            raise FileExistsError(self.address_of(key)) from error
        if code == "InvalidObjectState":
            raise PageError("The file is in an archive storage class. Restore it first.") from error
        if status == 507 or "Quota" in code:
            raise StoreError(f"The storage behind {self.address} is full: {message}") from error
        if status in (401, 403):
            raise StoreError(f"S3 refused the credentials for {self.address} ({code}): {message}") from error
        if code not in _PASSING and status not in (429, 500, 502, 503, 504):
            raise StoreError(f"S3 refused a request for {self.address} ({code}): {message}") from error
        return str(code)


class _RangedFile(io.RawIOBase):
    """Small reads are served from cached blocks, and a large one is a single request."""

    remote = True
    """Tells a decoder that reading all over the file is costly."""

    def __init__(self, store: Store, key: str, size: int) -> None:
        self._size, self._position = size, 0
        self._fetch = lambda start, stop: store.read(key, start, min(stop, size))
        fetch = self._fetch
        self._block = lru_cache(_CACHED_BLOCKS)(lambda index: fetch(index * _BLOCK, (index + 1) * _BLOCK))

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError("The position lies before the start of the file.")
        self._position = position
        return position

    def read(self, size: int | None = -1) -> bytes:
        start = self._position
        stop = self._size if size is None or size < 0 else min(start + size, self._size)
        if stop - start > _BLOCK:
            data = self._fetch(start, stop)
        else:
            blocks = range(start // _BLOCK, (stop - 1) // _BLOCK + 1) if start < stop else ()
            data = b"".join(self._block(at)[max(start - at * _BLOCK, 0) : stop - at * _BLOCK] for at in blocks)
        self._position += len(data)
        return data

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer).cast("B")
        data = self.read(len(view))
        view[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self._block.cache_clear()
        super().close()


def _client() -> Any:
    """One for each process, since a forked child must not share its parent's connections."""
    settings = map(os.environ.get, ("AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"))
    with _connecting:
        return _connect(os.getpid(), *settings)


@cache
def _connect(*_: object) -> Any:
    session = botocore.session.get_session()
    # Nothing here reads a timestamp, and parsing them is most of the cost of a listing.
    session.get_component("response_parser_factory").set_parser_defaults(timestamp_parser=str)
    config = Config(
        connect_timeout=5,
        read_timeout=_REQUEST_SECONDS,
        retries={"mode": "standard", "total_max_attempts": 1},
        max_pool_connections=32,
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    client = boto3.Session(botocore_session=session).client("s3", config=config)
    client.meta.events.register("before-sign.s3.DeleteObjects", _add_md5)
    return client


def _add_md5(request: Any, **_: object) -> None:
    """Many servers other than Amazon's still demand it."""
    digest = hashlib.md5(request.body, usedforsecurity=False).digest()
    request.headers["Content-MD5"] = base64.b64encode(digest).decode()
