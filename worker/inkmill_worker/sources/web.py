"""Fetching from IIIF servers."""

from __future__ import annotations

import ipaddress
import os
import socket
import tempfile
import threading
from contextlib import suppress
from functools import lru_cache
from typing import IO, Any
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter, Retry

from inkmill.errors import PageError
from inkmill_worker.sources.addresses import is_web
from inkmill_worker.system import watchdog
from inkmill_worker.system.faults import StoreError, disk_faults

MAX_BYTES = 2 << 30
_IN_MEMORY = 32 << 20
_TIMEOUT_SECONDS = 10, 60
_BUSY = (429, 502, 503, 504)
RETRY = Retry(total=4, backoff_factor=0.5, status_forcelist=(500, *_BUSY), raise_on_status=False, retry_after_max=60)


def download(url: str, manifest: str | None = None) -> IO[bytes]:
    """The file at `url`, which the manifest at `manifest` names, or else the user.

    Silence from the server that gave the manifest is an outage. Any other server may be gone for good, and must not
    hold up the rest of the job.
    """
    host = _host(url)
    remote = manifest is not None and is_web(manifest)
    unreachable = StoreError if manifest and remote and _host(manifest) == host else PageError
    session = _session(os.getpid(), threading.get_ident(), _host(manifest or "") if remote else None)
    file = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
    try:
        with (
            watchdog.waiting(10 * max(_TIMEOUT_SECONDS)),
            session.get(url, stream=True, timeout=_TIMEOUT_SECONDS) as answer,
        ):
            if answer.status_code != 200:
                fault = unreachable if answer.status_code in _BUSY else PageError
                raise fault(f"The server {host} answered {answer.status_code} {answer.reason}.")
            for chunk in answer.iter_content(1 << 18):
                with disk_faults(tempfile.gettempdir()):
                    file.write(chunk)
                if max(file.tell(), answer.raw.length_remaining or 0) > MAX_BYTES:
                    raise PageError(f"The download is over the limit of {MAX_BYTES >> 30} GB.")
    except (requests.ConnectionError, requests.Timeout) as error:
        raise unreachable(f"The server {host} cannot be reached ({type(error).__name__}).") from error
    except requests.exceptions.ChunkedEncodingError as error:
        raise PageError(f"The download from {host} was truncated.") from error
    except (requests.RequestException, ValueError) as error:
        raise PageError(f"The address cannot be fetched ({type(error).__name__}).") from error
    file.seek(0)
    return file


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
        super().__init__(max_retries=RETRY)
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


def _addresses(host: str) -> list[ipaddress.IPv4Address | ipaddress.IPv6Address]:
    """None are known where only a proxy resolves names."""
    try:
        found = [ipaddress.ip_address(info[4][0]) for info in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]
    except (OSError, UnicodeError):
        return []
    return [getattr(address, "ipv4_mapped", None) or address for address in found]
