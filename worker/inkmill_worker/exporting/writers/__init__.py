"""The writers of formats whose files hold many pages. They fetch what a format needs, and know no markup."""

from __future__ import annotations

import posixpath
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import IO, Any, NamedTuple

from inkmill.export.text_blocks import ExportPage
from inkmill_worker.exporting.formats import Options
from inkmill_worker.exporting.naming import Slot
from inkmill_worker.exporting.open_files import OpenFileCache
from inkmill_worker.results import Results


class Volume(NamedTuple):
    name: str
    """Its file's name in the output, without the format's suffix."""
    first: Slot
    """Its first page, or while rendering the first of those at hand."""

    @property
    def title(self) -> str:
        return posixpath.basename(self.name)


class Attachment(NamedTuple):
    """A further file of a volume's package."""

    path: str
    """Relative to the folder of the volume's own file."""
    data: bytes


class VolumeWriter(ABC):
    """Each process has one. A `PageError` from it means that this volume is named and not written."""

    def __init__(self, results: Results, options: Options) -> None:
        self.results, self.options, self.scans = results, options, OpenFileCache()

    def check(self) -> None:
        """Raises now for anything that would spoil the whole export."""
        return

    def needs_scan(self, slot: Slot) -> bool:
        """Whether `render` will open it, so that a remote file is fetched ahead."""
        return False

    @abstractmethod
    def render(self, volume: Volume, pages: Sequence[tuple[Slot, ExportPage]]) -> Iterable[Any]:
        """Anything that can be pickled, and any `Attachment`, for some consecutive pages."""

    @abstractmethod
    def assemble(self, volume: Volume, pieces: Iterable[Any], file: IO[bytes]) -> None:
        """Writes the volume from all that was rendered but attachments, which can be read more than once.

        It runs in any process, and in a thread beside `render`.
        """


def write_text(parts: Iterable[str], file: IO[bytes]) -> None:
    file.writelines(part.encode(errors="replace") for part in parts)


def started(results: Results) -> str:
    """The date that exported files bear, so that exporting twice gives the same bytes."""
    return datetime.fromisoformat(results.job.plan.started).isoformat()
