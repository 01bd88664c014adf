"""ZIP archives, read in place. Nothing is ever unpacked under a name that the archive chose."""

from __future__ import annotations

import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import IO, cast

from inkmill.errors import PageError
from inkmill.files.walk import natural_key
from inkmill_worker.sources.addresses import open_file
from inkmill_worker.sources.entries import Entry, contained
from inkmill_worker.sources.zip_names import decoded_names

MAX_MEMBER_BYTES = 8 << 30
MAX_EXPANSION = 100
"""Scans hardly shrink further. Blank ones do, so the limit binds only above these sizes."""
FREE_MEMBER_BYTES = 512 << 20
FREE_ARCHIVE_BYTES = 16 << 30

_ENCRYPTED = 0x1
_LOCAL_HEADER = struct.Struct("<4s22xHH")


def members(archive: Entry, file: IO[bytes], encoding: str | None = None) -> list[Entry]:
    """The archive's files in natural order, named below the archive's own name."""
    with _damage_named(), zipfile.ZipFile(file) as opened:
        infos = [info for info in opened.infolist() if not _is_folder(info)]
    size, expanded = file.seek(0, 2), sum(info.file_size for info in infos)
    if sum(info.compress_size for info in infos) > size or expanded > max(FREE_ARCHIVE_BYTES, MAX_EXPANSION * size):
        raise PageError(f"The archive would expand to {expanded >> 20:,} MB, over the limit of {MAX_EXPANSION} times.")
    names = decoded_names(infos, archive.document, encoding)
    entries = [_member(archive, name, info) for name, info in zip(names, infos, strict=True)]
    return sorted(entries, key=lambda entry: natural_key(entry.document))


@contextmanager
def open_member(entry: Entry, opened: IO[bytes] | None = None) -> Iterator[IO[bytes]]:
    """The member as a stream, which never gives more than its stated size and checks its CRC at the end."""
    info = zipfile.ZipInfo()
    archive_size, offset, info.compress_size, info.compress_type, info.CRC = map(int, str(entry.extent).split(","))
    info.file_size = entry.size
    with nullcontext(opened) if opened else open_file(entry.address, archive_size) as archive, _damage_named():
        archive.seek(offset)
        signature, *lengths = _LOCAL_HEADER.unpack(archive.read(_LOCAL_HEADER.size))
        if signature != b"PK\3\4":
            raise zipfile.BadZipFile("a member is not where the directory says")
        archive.seek(sum(lengths), 1)
        yield cast(IO[bytes], zipfile.ZipExtFile(archive, "r", info))


def _is_folder(info: zipfile.ZipInfo) -> bool:
    """In Big5 and Shift JIS, the last byte of a file's name may be that of a backslash."""
    return info.filename.endswith("/") or (info.filename.endswith("\\") and not info.file_size)


def _member(archive: Entry, name: str, info: zipfile.ZipInfo) -> Entry:
    extent = f"{archive.size},{info.header_offset},{info.compress_size},{info.compress_type},{info.CRC}"
    name = contained(name)
    document = f"{archive.document}/{name}"
    return Entry(document, archive.address, info.file_size, archive.version, name, extent, error=_refusal(info))


def _refusal(info: zipfile.ZipInfo) -> str | None:
    if info.flag_bits & _ENCRYPTED:
        return "The file is locked: the archive needs a password."
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        return "The archive uses a compression other than Deflate. Unpack it first."
    if info.file_size > min(MAX_MEMBER_BYTES, max(FREE_MEMBER_BYTES, MAX_EXPANSION * info.compress_size)):
        return f"The file would expand to {info.file_size >> 20:,} MB, over the limit for a file in an archive."
    return None


@contextmanager
def _damage_named() -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, struct.error, EOFError, ValueError, NotImplementedError) as error:
        raise PageError(f"The ZIP archive is truncated or damaged: {error}.") from error
