"""The files and folders that `--text` names."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from inkmill.collation.markup import running_text
from inkmill.collation.texts import Texts
from inkmill.errors import UsageError
from inkmill.files.walk import is_litter, natural_key, suffix_of
from inkmill_worker.sources.entries import printable
from inkmill_worker.store import S3, locate, open_store

MAX_FILE_BYTES = 512 << 20
_SUFFIXES = (".txt", ".xml", ".tei", ".html", ".htm", ".xhtml", ".wiki")
"""Of the files that are taken from a folder."""
_NOT_TEXT = {b"%PDF": "a PDF", b"PK\x03\x04": "a ZIP, Word or EPUB file", b"\xd0\xcf\x11\xe0": "a Word file"}


class TextFile(NamedTuple):
    address: str
    size: int
    version: str

    @property
    def name(self) -> str:
        return printable(posixpath.basename(self.address))


def text_files(addresses: Sequence[str]) -> tuple[TextFile, ...]:
    files = tuple(dict.fromkeys(file for address in addresses for file in _files_at(address)))
    for file in files:
        if file.size > MAX_FILE_BYTES:
            raise UsageError(f"{file.address} is larger than {MAX_FILE_BYTES >> 20} MB. Split it into several files.")
    return files


@lru_cache(1)
def texts_of(files: tuple[TextFile, ...]) -> Texts:
    """A process that is forked after the first call shares its result."""
    texts = Texts((file.name, _read(file)) for file in files)
    if not texts.characters:
        raise UsageError(f"There are no Chinese characters in {files[0].address if len(files) == 1 else 'the texts'}.")
    return texts


def _files_at(address: str) -> Iterator[TextFile]:
    if not (address.startswith(S3) or Path(address).expanduser().exists()):
        raise UsageError(f"There is no file or folder {address}.")
    store, key = locate(address)
    if key and (found := store.stat(key)):
        yield TextFile(store.address_of(key), found.size, found.version)
        return
    store = open_store(address)
    listed = [each for each in store.list() if suffix_of(each.key) in _SUFFIXES and not is_litter(each.key)]
    if not listed:
        raise UsageError(f"{address} is no file, and holds no {', '.join(_SUFFIXES)} file.")
    for found in sorted(listed, key=lambda each: natural_key(each.key)):
        yield TextFile(store.address_of(found.key), found.size, found.version)


def _read(file: TextFile) -> str:
    store, key = locate(file.address)
    data = store.read(key)
    if kind := _NOT_TEXT.get(data[:4]):
        raise UsageError(f"{file.address} is {kind}. Unpack it, or save its text as UTF-8.")
    return running_text(data, file.address)
