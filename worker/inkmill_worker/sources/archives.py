"""ZIP archives, read in place. Nothing is ever unpacked under a name that the archive chose."""

from __future__ import annotations

import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import IO, cast

from inkmill.errors import PageError
from inkmill.files.walk import natural_key
from inkmill_worker.sources.addresses import open_file
from inkmill_worker.sources.entries import Entry, contained

MAX_MEMBER_BYTES = 8 << 30
MAX_EXPANSION = 100
"""Scans hardly shrink further. Blank ones do, so the limit binds only above these sizes."""
FREE_MEMBER_BYTES = 512 << 20
FREE_ARCHIVE_BYTES = 16 << 30

_ENCRYPTED, _UTF8 = 0x1, 0x800
_LOCAL_HEADER = struct.Struct("<4s22xHH")
_ENCODINGS = ("gbk", "cp950", "cp932")


def members(archive: Entry, file: IO[bytes]) -> list[Entry]:
    """The archive's files in natural order, named below the archive's own name."""
    with _damage_named(), zipfile.ZipFile(file) as opened:
        infos = [info for info in opened.infolist() if not info.filename.endswith(("/", "\\"))]
    size, expanded = file.seek(0, 2), sum(info.file_size for info in infos)
    if sum(info.compress_size for info in infos) > size or expanded > max(FREE_ARCHIVE_BYTES, MAX_EXPANSION * size):
        raise PageError(f"The archive would expand to {expanded >> 20:,} MB, over the limit of {MAX_EXPANSION} times.")
    entries = [_member(archive, name, info) for name, info in zip(_names(infos), infos, strict=True)]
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


def _names(infos: list[zipfile.ZipInfo]) -> list[str]:
    """Windows writes names in its own code page without saying which, and their order depends on reading them."""
    unmarked = {
        info: info.filename.encode("cp437")
        for info in infos
        if not (info.flag_bits & _UTF8 or info.filename.isascii()) and _is_cp437(info.filename)
    }
    encoding = _encoding_of(b"/".join(unmarked.values()))
    return [unmarked[info].decode(encoding) if info in unmarked else info.filename for info in infos]


def _is_cp437(name: str) -> bool:
    """From Python 3.12 a name may come from the archive's Unicode field instead."""
    return name.encode("cp437", "replace").decode("cp437") == name


def _encoding_of(names: bytes) -> str:
    with suppress(UnicodeDecodeError):
        names.decode()
        return "utf-8"
    shares = {"cp437": 0.5}
    for encoding in _ENCODINGS:
        with suppress(UnicodeDecodeError):
            characters = [character for character in set(names.decode(encoding)) if not character.isascii()]
            shares[encoding] = sum(_is_common(character, encoding) for character in characters) / len(characters)
    return max(shares, key=shares.__getitem__)


def _is_common(character: str, encoding: str) -> bool:
    """In the first level of GB 2312 or Big5. Read in the wrong code page, a name is mostly rare characters."""
    simplified, traditional = character.encode("gb2312", "ignore"), character.encode("big5", "ignore")
    kana = encoding == "cp932" and "ぁ" <= character <= "ー"
    return kana or b"\xb0" <= simplified < b"\xd8" or b"\xa4" <= traditional < b"\xc6\x80"


@contextmanager
def _damage_named() -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, struct.error, EOFError, ValueError, NotImplementedError) as error:
        raise PageError(f"The ZIP archive is truncated or damaged: {error}.") from error
