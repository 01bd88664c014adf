"""Bundles of files that reach a job's workers through DEST: `--models` and the pipeline's file options."""

from __future__ import annotations

import hashlib
import tempfile
import zipfile
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

from inkmill.errors import SetupError
from inkmill_worker.store import S3, Store, absolute, locate, open_store
from inkmill_worker.store.keys import CARRIED
from inkmill_worker.system.faults import disk_faults

_FOLDER = "folder"


class Bundle:
    """Local files, by their names in an archive. All of them lie under one top name."""

    def __init__(self, files: Mapping[str, Path]) -> None:
        self._files = files

    @classmethod
    def of(cls, path: Path) -> Bundle:
        if path.is_file():
            return cls({path.name: path})
        # Unlike rglob, glob follows a linked subfolder.
        found = {file.relative_to(path).as_posix(): file for file in {*path.rglob("*"), *path.glob("*/**/*")}}
        visible = sorted(name for name in found if "/." not in f"/{name}" and found[name].is_file())
        return cls({f"{_FOLDER}/{name}": found[name] for name in visible})

    @classmethod
    def as_folder(cls, files: Iterable[Path]) -> Bundle:
        return cls({f"{_FOLDER}/{path.name}": path for path in files})

    @cached_property
    def digest(self) -> str:
        whole = hashlib.sha256()
        for name, path in self._files.items():
            with disk_faults(path), path.open("rb") as file:
                whole.update(name.encode(errors="replace") + hashlib.file_digest(file, "sha256").digest())
        return whole.hexdigest()

    def upload(self, store: Store) -> str:
        """Returns the archive's name."""
        name = f"{self.digest}.zip"
        if not store.stat(key := f"{CARRIED}/{name}"):
            with store.writing(key) as file, zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
                for member, path in self._files.items():
                    archive.write(path, member)
        return name


def local_copy(option: str, address: str | Path, scratch: Path) -> Path:
    """A local path as it is, or a copy of what lies in S3."""
    path = Path(address).expanduser()
    if absolute(address).startswith(S3):
        parent, key = locate(address)
        path = Path(tempfile.mkdtemp(dir=scratch)) / (Path(key).name or _FOLDER)
        copies, folder = open_store(path), open_store(address)
        if key and parent.stat(key):
            open_store(path.parent).write(path.name, parent.read(key))
        else:
            if option == "--forms":  # A job may begin with no forms, and S3 has no empty folders.
                path.mkdir()
            for found in folder.list():
                copies.write(found.key, folder.read(found.key))
    if not path.exists():
        raise SetupError(f"{option}: {address} does not exist.")
    return path


def unpacked(store: Store, name: str, scratch: Path) -> Path:
    folder = scratch / Path(name).stem
    if not folder.exists():
        with disk_faults(scratch), tempfile.TemporaryDirectory(dir=scratch) as parent:
            draft = Path(parent) / "draft"
            draft.mkdir()
            with store.open(f"{CARRIED}/{name}") as file, zipfile.ZipFile(file) as archive:
                archive.extractall(draft)
            try:
                draft.rename(folder)
            except OSError:
                if not folder.exists():
                    raise
    return next(folder.iterdir(), folder)
