"""Recognising a file by its content, whatever its name says."""

from __future__ import annotations

import io
import os
import re
from pathlib import Path
from pkgutil import resolve_name
from typing import IO, NamedTuple, cast

from inkmill.decode.document import Document, WatchedFile
from inkmill.errors import PageError

HEAD = 1024
"""Bytes that tell the format. A PDF's header may stand anywhere within them."""


class Format(NamedTuple):
    name: str
    signature: bytes
    reader: str
    suffixes: str


_FORMATS = (
    Format("JPEG", rb"\xff\xd8\xff", "jpeg:JpegDocument", ".jpg .jpeg .jpe .jfif .mpo"),
    Format("PNG", rb"\x89PNG\r\n", "raster:PngDocument", ".png"),
    Format("TIFF", rb"II[*+]\x00|MM\x00[*+]", "tiff:TiffDocument", ".tif .tiff .ptif .btf"),
    Format("JPEG 2000", rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51", "jpeg2000:Jpeg2000Document", ".jp2 .jpf .jpx .j2k .j2c"),
    Format("WebP", rb"RIFF....WEBP", "raster:WebpDocument", ".webp"),
    Format("HEIC", rb"....ftyp(hei[cxms]|hev[cx]|m[is]f1)", "heic:HeicDocument", ".heic .heif .hif"),
    Format("DjVu", rb"AT&TFORM", "djvu:DjvuDocument", ".djvu .djv"),
    Format("BMP", rb"BM....\0\0\0\0", "raster:BmpDocument", ".bmp"),
    Format("GIF", rb"GIF8[79]a", "raster:GifDocument", ".gif"),
    Format("PDF", rb"(?!PK).*?%PDF-\d", "pdf:PdfDocument", ".pdf"),
)
SUFFIXES = {suffix: known.name for known in _FORMATS for suffix in known.suffixes.split()}
"""The format that each usual ending of a name promises."""


def format_of(head: bytes) -> Format | None:
    return next((known for known in _FORMATS if re.match(known.signature, head, re.DOTALL)), None)


def open_document(source: str | os.PathLike[str] | bytes | IO[bytes]) -> Document:
    """Open a path, bytes or a seekable file. Closing the document closes the file."""
    file = _as_file(source)
    try:
        file.seek(0)
        head = file.read(HEAD)
        if isinstance(file, WatchedFile):
            file.raise_failure()
        if not head:
            raise PageError("The file is empty.")
        if head.startswith(b"PK\3\4"):
            raise PageError("The file is a ZIP archive. `inkmill run` opens one whose name ends in .zip.")
        if not (known := format_of(head)):
            names = ", ".join(known.name for known in _FORMATS)
            raise PageError(f"The file is damaged or not an image. The formats are {names}.")
        return cast(Document, resolve_name(f"inkmill.decode.{known.reader}")(file))
    except BaseException:
        file.close()
        raise


def _as_file(source: str | os.PathLike[str] | bytes | IO[bytes]) -> IO[bytes]:
    if isinstance(source, bytes):
        return io.BytesIO(source)
    if not isinstance(source, str | os.PathLike):
        return source if isinstance(source, io.BytesIO) else cast(IO[bytes], WatchedFile(source))
    try:
        return Path(source).open("rb")
    except (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError) as error:
        raise PageError(f"The file cannot be opened: {error.strerror}.") from error
