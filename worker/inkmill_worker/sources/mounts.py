"""A file that was listed but is not there when its turn comes: deleted, or on a mount that this machine lacks.

A worker cannot tell which, so it never fails the pages. The driver, which listed the file, decides.
"""

from __future__ import annotations

import os

from inkmill.decode import SUFFIXES
from inkmill.errors import PageError, SetupError
from inkmill.files.walk import suffix_of
from inkmill_worker.sources.addresses import is_local, local_path, open_file
from inkmill_worker.sources.entries import Entry


class NotVisibleError(SetupError):
    """This machine cannot open a file that the driver could."""


def require_visible(entry: Entry) -> None:
    if _is_hidden(entry):
        raise NotVisibleError(
            f"This machine cannot see {entry.address}. Mount it at that path with the right to read it, or keep the "
            "scans in S3. If it was deleted, run the job again."
        )


def deletion_of(entry: Entry) -> str | None:
    """The error for a file that is gone or barred while scans beside it are not, which rules out a missing mount."""
    if _is_hidden(entry) and _has_readable_neighbour(os.path.realpath(local_path(entry.address))):
        try:
            open_file(entry.address).close()
        except PageError as error:
            return str(error)
    return None


def _is_hidden(entry: Entry) -> bool:
    return not entry.error and is_local(entry.address) and not os.access(local_path(entry.address), os.R_OK)


def _has_readable_neighbour(path: str) -> bool:
    suffixes = {*SUFFIXES, suffix_of(path)}
    try:
        with os.scandir(path.rpartition("/")[0] or "/") as others:
            return any(suffix_of(one.name) in suffixes and one.is_file() and os.access(one, os.R_OK) for one in others)
    except OSError:
        return False
