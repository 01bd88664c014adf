"""What a writer has rendered of a volume, kept on disk until the volume is assembled."""

from __future__ import annotations

import pickle
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from inkmill_worker.exporting.writers import Attachment
from inkmill_worker.system.faults import disk_faults

_PIECES, _ATTACHMENTS = "pieces", "attachments"


def write_spool(folder: Path, pieces: Iterable[Any]) -> None:
    with disk_faults(folder.parent):
        folder.mkdir()
        with (folder / _PIECES).open("wb") as file:
            for piece in pieces:
                if isinstance(piece, Attachment):
                    (path := folder / _ATTACHMENTS / piece.path).parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(piece.data)
                else:
                    pickle.dump(piece, file)


class Spools:
    """Those of one volume, in order. They lie in a temporary folder that only this user can write to."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = folders

    def __iter__(self) -> Iterator[Any]:
        for folder in self._folders:
            with (folder / _PIECES).open("rb") as file:
                while file.peek(1):
                    yield pickle.load(file)

    def attachments(self) -> Iterator[tuple[str, Path]]:
        for root in (folder / _ATTACHMENTS for folder in self._folders):
            yield from ((path.relative_to(root).as_posix(), path) for path in root.rglob("*") if path.is_file())

    def delete(self) -> None:
        for folder in self._folders:
            shutil.rmtree(folder, ignore_errors=True)
