"""Windows writes the names in a ZIP archive in its own code page, without saying which."""

from __future__ import annotations

import logging
import re
import struct
import zipfile
import zlib

from inkmill.errors import PageError, UsageError

_UTF8_FLAG = 0x800
_UNICODE_PATH_FIELD = b"\x75\x70"
_CODE_PAGES = ("gb18030", "big5", "cp932", "cp437")
_SURELY_UTF8 = re.compile("[\u0800-\uffff]{2}")
"""Short names in a code page may be valid UTF-8 by accident, as 史記 in GBK is, but not with two of these in a row."""
_MOJIBAKE = re.compile("[¼-¾\u0180-\u019f\u01a2-\u01ae\u0250-\u02ba\u2219-\u259f\ufffd]")
"""Fractions, phonetic letters and box drawing: what Chinese gives when it is read as UTF-8 or code page 437."""

log = logging.getLogger(__name__)


def decoded_names(infos: list[zipfile.ZipInfo], archive: str, encoding: str | None = None) -> list[str]:
    """`encoding` is for the names that are not plainly UTF-8. Without it, theirs is guessed, with a warning."""
    for info in filter(_is_unmarked, infos):
        info.filename = _unicode_path(info) or info.filename
    unmarked = {info: info.filename.encode("cp437") for info in infos if _is_unmarked(info)}
    sample = b"\n".join(unmarked.values())
    if not sample or ("\ufffd" not in (text := sample.decode(errors="replace")) and _SURELY_UTF8.search(text)):
        encoding = "utf-8"
    elif not encoding:
        encoding = _guessed(sample)
        first = next(iter(unmarked.values())).decode(encoding)
        log.warning(
            "The names in %s are ambiguous: it does not say their encoding. They are read as %s, such as %s. "
            "If that is wrong, give --zip-encoding gbk, big5, cp932, cp949, cp866 or another.",
            archive,
            encoding,
            first,
        )
    try:
        return [unmarked[info].decode(encoding) if info in unmarked else info.filename for info in infos]
    except LookupError as error:
        raise UsageError(f"--zip-encoding takes a code page such as gbk, cp950 or cp932, not {encoding!r}.") from error
    except UnicodeDecodeError as error:
        raise PageError(f"The names in the archive are not in {encoding}. Give another --zip-encoding.") from error


def _guessed(sample: bytes) -> str:
    import chardet

    fitting = [name for name in ("utf-8", *_CODE_PAGES) if not _MOJIBAKE.search(sample.decode(name, "replace"))]
    fitting = fitting or ["cp437"]
    found = str(chardet.detect(sample, include_encodings=fitting, no_match_encoding=fitting[0])["encoding"]).lower()
    return found if found in fitting else fitting[0]


def _is_unmarked(info: zipfile.ZipInfo) -> bool:
    return not (info.flag_bits & _UTF8_FLAG or info.filename.isascii() or info.filename != info.orig_filename)


def _unicode_path(info: zipfile.ZipInfo) -> str | None:
    """WinRAR and Info-ZIP add the name in UTF-8 after the CRC of the other. zipfile reads it only from Python 3.12."""
    start = struct.pack("<BI", 1, zlib.crc32(info.filename.encode("cp437")))
    field = re.search(_UNICODE_PATH_FIELD + b"(..)" + re.escape(start) + b"(.+)", info.extra, re.DOTALL)
    return field[2][: int.from_bytes(field[1], "little") - len(start)].decode(errors="replace") if field else None
