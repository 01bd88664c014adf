"""Requests to S3. They wait out an outage, and name the cause of any other fault."""

from __future__ import annotations

import base64
import hashlib
import logging
import os
import random
import re
import threading
import time
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import boto3
import botocore.session
from botocore import UNSIGNED, exceptions
from botocore.config import Config
from urllib3.exceptions import HTTPError

from inkmill.errors import PageError
from inkmill_worker.store import AccessDeniedError
from inkmill_worker.system import watchdog
from inkmill_worker.system.faults import StoreError

MAX_OUTAGE_SECONDS = 900
FIRST_CONTACT_SECONDS = 15
"""A server that has never answered is more likely a wrong address than an outage."""
TRANSIENT_CODES = {
    "ConditionalRequestConflict",
    "InternalError",
    "OperationAborted",
    "RequestTimeout",
    "ServiceUnavailable",
    "SlowDown",
    "SlowDownWrite",
    "Throttling",
}
_TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)
_DENIED_CODES = ("AccessDenied", "AccessDeniedException", "KMS.AccessDeniedException", "Forbidden", "403")
"""These concern one request. Any other 403, such as `InvalidAccessKeyId` or `ExpiredToken`, concerns all."""
_CONNECTION_ERRORS = (exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError, HTTPError)
_UNTRUSTED = re.compile(r"CERTIFICATE_VERIFY_FAILED|doesn't match|No such file")
_REQUEST_SECONDS = 30
_MIN_PAUSE_SECONDS, _MAX_PAUSE_SECONDS = 0.1, 4
_QUIET_ATTEMPTS = 4

log = logging.getLogger(__name__)
T = TypeVar("T")
_connecting = threading.Lock()
_answered: set[str] = set()


class InvalidRangeError(StoreError):
    """The range starts past the end of the object."""


class TransientError(Exception):
    """Raised within a request whose answer says that it should be repeated."""


def call(request: Callable[[Any], T], address: str) -> T:
    """Make a request about `address`, again and again while the server is down or throttling."""
    began, attempts = time.monotonic(), 0
    while True:
        try:
            client = _client()
            with watchdog.waiting(2 * _REQUEST_SECONDS):
                answer = request(client)
            _answered.add(client.meta.endpoint_url)
            return answer
        except (exceptions.ClientError, TransientError) as error:
            _answered.add(client.meta.endpoint_url)
            if isinstance(error, exceptions.ClientError):
                _raise_unless_transient(error, address, client)
                cause = error.response["Error"].get("Code", "")
            else:
                cause = str(error)
        except exceptions.SSLError as error:
            # Any other TLS error is a connection that broke.
            if _UNTRUSTED.search(str(error)):
                raise StoreError(f"Cannot trust the S3 server of {address}: {error}") from error
            cause = f"TLS: {error.kwargs.get('error')}"
        except _CONNECTION_ERRORS as error:
            cause = type(error).__name__
        except (exceptions.BotoCoreError, ValueError) as error:
            raise StoreError(f"Cannot use {address}: {error}") from error
        server, attempts = client.meta.endpoint_url, attempts + 1
        if time.monotonic() - began > (MAX_OUTAGE_SECONDS if server in _answered else FIRST_CONTACT_SECONDS):
            raise StoreError(f"Cannot reach {address} on the S3 server {server} ({cause}).")
        if attempts == _QUIET_ATTEMPTS + 1:
            log.warning("The S3 server %s is not serving (%s). Waiting for it.", server, cause)
        pause = min(_MIN_PAUSE_SECONDS * 2 ** min(attempts - 1, 10), _MAX_PAUSE_SECONDS)
        with watchdog.waiting(pause):
            time.sleep(random.uniform(pause / 2, pause))


def _raise_unless_transient(error: exceptions.ClientError, address: str, client: Any) -> None:
    code, message = (error.response["Error"].get(part, "") for part in ("Code", "Message"))
    status = error.response["ResponseMetadata"]["HTTPStatusCode"]
    if code == "NoSuchBucket":
        raise StoreError(f"The bucket {address.split('/')[2]} does not exist.") from error
    if status == 404:
        raise FileNotFoundError(address) from error
    if status == 412:
        raise FileExistsError(address) from error
    if code == "InvalidRange":
        raise InvalidRangeError(f"{address} is shorter than expected.") from error
    if code == "InvalidObjectState":
        raise PageError("The file is in an archive storage class. Restore it first.") from error
    if status == 507 or "Quota" in code:
        raise StoreError(f"The storage behind {address} is full: {message}") from error
    if status in (401, 403) and client.meta.config.signature_version is UNSIGNED:
        raise AccessDeniedError(
            f"{address} is not public, and there are no credentials. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        ) from error
    if code in _DENIED_CODES:
        raise AccessDeniedError(f"S3 refused the credentials for {address} ({code}): {message}") from error
    if status in (401, 403):
        raise StoreError(f"S3 refused the credentials for {address} ({code}): {message}") from error
    if code not in TRANSIENT_CODES and status not in _TRANSIENT_STATUSES:
        raise StoreError(f"S3 refused a request for {address} ({code}): {message}") from error


def identity() -> tuple[str | None, ...]:
    """The settings that say who asks which server."""
    return tuple(map(os.environ.get, ("AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")))


def _client() -> Any:
    """One for each process, since a forked child must not share its parent's connections."""
    with _connecting:
        return _connect(os.getpid(), identity())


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
    if session.get_credentials() is None:  # Public buckets need none.
        config = config.merge(Config(signature_version=UNSIGNED))
    client = boto3.Session(botocore_session=session).client("s3", config=config)
    client.meta.events.register("before-sign.s3.DeleteObjects", _add_md5)
    return client


def _add_md5(request: Any, **_: object) -> None:
    """Many servers other than Amazon's still demand it."""
    digest = hashlib.md5(request.body, usedforsecurity=False).digest()
    request.headers["Content-MD5"] = base64.b64encode(digest).decode()
