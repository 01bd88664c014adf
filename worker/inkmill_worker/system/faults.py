"""Faults of the disk or the S3 server, which are never blamed on a page."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from inkmill.errors import SetupError

DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class StoreError(SetupError):
    """The disk or the S3 server failed. A missing key is a `FileNotFoundError` instead."""


@contextmanager
def disk_faults(place: str | Path) -> Iterator[None]:
    """Name the cause when the disk under `place` fails."""
    try:
        yield
    except FileNotFoundError:
        raise
    except OSError as error:
        if error.errno in DISK_FULL:
            raise StoreError(f"The disk that holds {place} is full ({error.strerror}). Free some space.") from error
        raise StoreError(f"Cannot use {error.filename or place}: {error.strerror or error}.") from error
