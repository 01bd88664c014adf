"""Fetching from IIIF servers."""

from __future__ import annotations

import ipaddress
import logging
import os
import socket
import tempfile
import threading
import time
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from functools import lru_cache
from typing import IO, Any
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter

from inkmill.decode.formats import HEAD, format_of
from inkmill.errors import PageError
from inkmill_worker.sources import download_cache, iiif
from inkmill_worker.sources.addresses import is_web, name_of
from inkmill_worker.sources.pacing import Pacer
from inkmill_worker.store import ForbiddenError
from inkmill_worker.system import watchdog
from inkmill_worker.system.faults import StoreError, disk_faults
from inkmill_worker.system.secrets import public

MAX_BYTES = 2 << 30
RETRY_PAUSES = (0, 1, 2, 4)
_IN_MEMORY_BYTES = 32 << 20
_TIMEOUT_SECONDS = 10, 60
_UNAVAILABLE = (502, 503, 504)

log = logging.getLogger(__name__)


class _TransientError(PageError):
    """Asking again may help."""


class _UnavailableError(_TransientError):
    """The server as a whole does not serve."""


def download(url: str, manifest: str | None = None, fallback: str | None = None) -> IO[bytes]:
    """The file at `url`, which the manifest at `manifest` names, or else the user.

    If an image service does not give it, `fallback` is the manifest's own address of the image. Silence from the server
    that gave the manifest is an outage. Any other server may be gone for good, and must not hold up the job.
    """
    pacer = Pacer(_server(url))
    with pacer.state() as state:
        kept = download_cache.find(url, state)
    if kept:
        return kept
    try:
        file = _from_service(url, manifest) if manifest else _fetched(url, None)
    except PageError as error:
        if not (manifest and fallback):
            raise
        return _instead(url, iiif.resolve(fallback, manifest), manifest, error)
    # Scans outside IIIF may be confidential, and are kept only where that is known to help.
    if (manifest or state.interval) and _is_scan(file):
        download_cache.keep(url, file)
    return file


def _from_service(url: str, manifest: str) -> IO[bytes]:
    """Servers differ in whether the largest size is called `full` or `max`, and manifests are often wrong about it."""
    if not (other := iiif.with_other_size_keyword(url)):
        return _fetched(url, manifest)
    try:
        return _image(url, manifest)
    except _UnavailableError:
        raise
    except PageError:
        with suppress(PageError):
            return _image(other, manifest)
        raise


def _instead(url: str, fallback: str, manifest: str, cause: PageError) -> IO[bytes]:
    try:
        file = _image(fallback, manifest)
    except PageError:
        raise cause from None
    log.warning("Reading %s in place of %s. It may be smaller. %s", name_of(fallback), name_of(url), cause)
    file.is_fallback = True  # type: ignore[attr-defined]
    return file


def _image(url: str, manifest: str) -> IO[bytes]:
    if not _is_scan(file := _fetched(url, manifest)):
        raise PageError(f"The server {_host(url)} sent something that is not an image.")
    return file


def _is_scan(file: IO[bytes]) -> bool:
    head = file.read(HEAD)
    file.seek(0)
    return format_of(head) is not None


def _fetched(url: str, manifest: str | None) -> IO[bytes]:
    named_by = _host(manifest) if manifest and is_web(manifest) else None
    session, pacer = _session(os.getpid(), threading.get_ident(), named_by), Pacer(_server(url))
    pauses = list(RETRY_PAUSES)
    while True:
        try:
            with pacer.connection():
                pacer.wait()
                if file := _requested(url, session, pacer):
                    return file
        except _TransientError as error:
            if pauses:
                with watchdog.waiting(pause := pauses.pop(0)):
                    time.sleep(pause)
            elif isinstance(error, _UnavailableError) and _service_answers(url, session, pacer):
                # Gateways time out on an image that is too large to render.
                raise PageError(str(error)) from error
            elif isinstance(error, _UnavailableError) and named_by == _host(url):
                pacer.note_outage()
                raise StoreError(str(error)) from error
            else:
                raise


def _service_answers(url: str, session: requests.Session, pacer: Pacer) -> bool:
    if description := iiif.description_of(url):
        with suppress(PageError), pacer.connection():
            pacer.wait()
            return _requested(description, session, pacer) is not None
    return False


def _requested(url: str, session: requests.Session, pacer: Pacer) -> IO[bytes] | None:
    """None if the server asks for patience."""
    host = _host(url)
    try:
        with (
            watchdog.waiting(10 * max(_TIMEOUT_SECONDS)),
            session.get(url, stream=True, timeout=_TIMEOUT_SECONDS) as answer,
        ):
            code, status, retry_after = (
                answer.status_code,
                f"{answer.status_code} {answer.reason}",
                _retry_after(answer),
            )
            if code == 429 or (code in (403, 503) and retry_after is not None):
                pacer.refused(status, retry_after)
                return None
            pacer.answered()
            if code == 200:
                return _body(answer)
    except (requests.ConnectionError, requests.Timeout) as error:
        raise _UnavailableError(f"The server {host} cannot be reached ({type(error).__name__}).") from error
    except requests.exceptions.ChunkedEncodingError as error:
        raise _TransientError(f"The download from {host} was truncated.") from error
    except (requests.RequestException, ValueError) as error:
        raise PageError(f"The address cannot be fetched ({type(error).__name__}).") from error
    # Servers differ in how they turn away a signature that has expired.
    if code in (401, 403) or (code in (400, 410) and public(url) != url):
        raise ForbiddenError(f"The server {host} answered {status}.")
    fault = _UnavailableError if code in _UNAVAILABLE else _TransientError if code in (408, 500) else PageError
    raise fault(f"The server {host} answered {status}.")


def _body(answer: requests.Response) -> IO[bytes]:
    file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
    for chunk in answer.iter_content(1 << 18):
        with disk_faults(tempfile.gettempdir()):
            file.write(chunk)
        if max(file.tell(), answer.raw.length_remaining or 0) > MAX_BYTES:
            raise PageError(f"The download is over the limit of {MAX_BYTES >> 30} GB.")
    file.seek(0)
    return file


def _retry_after(answer: requests.Response) -> float | None:
    """In seconds. A date is compared with the server's own clock."""
    value = answer.headers.get("Retry-After", "")
    with suppress(ValueError):
        return max(0, float(value))
    until, now = parsedate_tz(value), parsedate_tz(answer.headers.get("Date", ""))
    return max(0, mktime_tz(until) - (mktime_tz(now) if now else time.time())) if until else None


def check_destination(host: str, named_by: str | None) -> None:
    """Keep a stranger's manifest, from the host `named_by`, out of the user's own network."""
    addresses = _addresses(host)
    if any(address.is_link_local for address in addresses):
        raise PageError(f"{host} is a link-local address, from which inkmill never fetches.")
    from_outside = named_by is not None and all(address.is_global for address in _addresses(named_by))
    if from_outside and not all(address.is_global for address in addresses):
        raise PageError(f"A manifest from {named_by} may not name the private address {host}.")


class _CheckedAdapter(HTTPAdapter):
    """Every redirect passes through `send` too."""

    def __init__(self, named_by: str | None) -> None:
        super().__init__()
        self._named_by = named_by

    def send(self, request: requests.PreparedRequest, *arguments: Any, **options: Any) -> requests.Response:
        check_destination(_host(request.url or ""), self._named_by)
        return super().send(request, *arguments, **options)


@lru_cache(64)
def _session(_process: int, _thread: int, named_by: str | None) -> requests.Session:
    session = requests.Session()
    session.headers["User-Agent"] = "inkmill"
    for scheme in ("http://", "https://"):
        session.mount(scheme, _CheckedAdapter(named_by))
    return session


def _host(url: str) -> str:
    with suppress(ValueError):
        return urlsplit(url).hostname or ""
    return ""


def _server(url: str) -> str:
    """The host with its port."""
    with suppress(ValueError):
        return urlsplit(url).netloc.rpartition("@")[2].lower()
    return ""


def _addresses(host: str) -> list[ipaddress.IPv4Address | ipaddress.IPv6Address]:
    """None are known where only a proxy resolves names."""
    try:
        found = [ipaddress.ip_address(info[4][0]) for info in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]
    except (OSError, UnicodeError):
        return []
    return [getattr(address, "ipv4_mapped", None) or address for address in found]
