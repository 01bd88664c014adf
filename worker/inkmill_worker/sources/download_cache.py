"""The latest downloads, so that a job that was stopped by a server need not ask it for them again."""

from __future__ import annotations

import hashlib
import os
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import IO

from inkmill_worker.sources.pacing import State, web_folder

_MAX_FILES = 1000
_MAX_BYTES = 1 << 30
_MAX_AGE_SECONDS = 24 * 3600


def find(url: str, server: State) -> IO[bytes] | None:
    """A copy may be out of date, so it serves only where the server is paced or has failed since."""
    with suppress(OSError):
        stored = (path := _path(url)).stat().st_mtime
        if time.time() - stored < _MAX_AGE_SECONDS and (server.interval or server.last_trouble >= stored):
            return path.open("rb")
    return None


def keep(url: str, file: IO[bytes]) -> None:
    """A cache that cannot be written is no reason to fail."""
    path = _path(url)
    with suppress(OSError):
        path.parent.mkdir(exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent) as draft:
            shutil.copyfileobj(file, draft)
            draft.flush()
            path.unlink(missing_ok=True)
            path.hardlink_to(draft.name)
        _prune(path.parent)
    file.seek(0)


def forget(url: str) -> None:
    with suppress(OSError):
        _path(url).unlink()


def _prune(folder: Path) -> None:
    files = []
    for entry in os.scandir(folder):
        with suppress(FileNotFoundError):
            files.append((entry.stat().st_mtime, entry.stat().st_size, entry.path))
    total = 0
    for count, (stored, size, path) in enumerate(sorted(files, reverse=True), 1):
        total += size
        if count > _MAX_FILES or total > _MAX_BYTES or time.time() - stored > _MAX_AGE_SECONDS:
            Path(path).unlink(missing_ok=True)


def _path(url: str) -> Path:
    return web_folder() / "downloads" / hashlib.sha256(url.encode(errors="replace")).hexdigest()
