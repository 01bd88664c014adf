"""Windows writes the names in a ZIP archive in its own code page, without saying which."""

from __future__ import annotations

import logging
import re
import struct
import zipfile
import zlib
from contextlib import suppress

from inkmill.errors import PageError, UsageError

_UTF8_FLAG = 0x800
_UNICODE_PATH_FIELD = 0x7075
_CODE_PAGES = {"gbk": "gb18030", "cp950": "big5", "cp932": "cp932", "cp437": "cp437"}
"""Each with chardet's name for it."""
_MOJIBAKE = re.compile(
    "[¼-¾\u0180-\u019f\u01a2-\u01ae\u0250-\u02af\u02b0-\u02ba\u2219-\u259f\ue000-\uf8ff\uff61-\uff9f]"
)
"""Fractions, phonetic letters, box drawing, private use and half-width kana: what the wrong code page produces."""

log = logging.getLogger(__name__)


def decoded_names(infos: list[zipfile.ZipInfo], archive: str, encoding: str | None = None) -> list[str]:
    """`encoding` is for the names that the archive does not mark as UTF-8. Without it, theirs is detected."""
    for info in filter(_is_unmarked, infos):
        info.filename = _unicode_path(info) or info.filename
    unmarked = {info: info.filename.encode("cp437") for info in infos if _is_unmarked(info)}
    if unmarked and not encoding:
        encoding = _detected(list(unmarked.values()), archive)
    try:
        return [unmarked[info].decode(str(encoding)) if info in unmarked else info.filename for info in infos]
    except LookupError as error:
        raise UsageError(f"--zip-encoding takes a code page such as gbk, cp950 or cp932, not {encoding!r}.") from error
    except UnicodeDecodeError as error:
        raise PageError(f"The names in the archive are not in {encoding}. Give another --zip-encoding.") from error


def _is_unmarked(info: zipfile.ZipInfo) -> bool:
    return not (info.flag_bits & _UTF8_FLAG or info.filename.isascii() or info.filename != info.orig_filename)


def _unicode_path(info: zipfile.ZipInfo) -> str | None:
    """WinRAR and Info-ZIP add the name in UTF-8, which zipfile reads only from Python 3.12."""
    extra, expected = info.extra, struct.pack("<BI", 1, zlib.crc32(info.filename.encode("cp437")))
    while len(extra) >= 4:
        field, length = struct.unpack_from("<HH", extra)
        data, extra = extra[4 : 4 + length], extra[4 + length :]
        if field == _UNICODE_PATH_FIELD and data.startswith(expected):
            return data.removeprefix(expected).decode(errors="replace")
    return None


def _detected(names: list[bytes], archive: str) -> str:
    sample = b"\n".join(names)
    readings = {}
    for encoding in ("utf-8", *_CODE_PAGES):
        with suppress(UnicodeDecodeError):
            readings[encoding] = sample.decode(encoding)
    plausible = [encoding for encoding, text in readings.items() if not _MOJIBAKE.search(text)]
    # Only sequences of two bytes are valid UTF-8 by accident, as 史記 in GBK is.
    if "utf-8" in plausible or max(readings.get("utf-8", " ")) >= "\u0800":
        return "utf-8"
    candidates = plausible or [encoding for encoding in _CODE_PAGES if encoding in readings]
    chosen = _likeliest(sample, candidates)
    if plausible != [chosen]:
        others = [f"{names[0].decode(other)} in {other}" for other in candidates if other != chosen]
        log.warning(
            "The encoding of the names in %s is ambiguous. They are read as %s, such as %s%s. "
            "If that is wrong, give --zip-encoding.",
            archive,
            chosen,
            names[0].decode(chosen),
            f" (which is {', '.join(others)})" if others else "",
        )
    return chosen


def _likeliest(sample: bytes, candidates: list[str]) -> str:
    import chardet

    known_as = {_CODE_PAGES[encoding]: encoding for encoding in candidates}
    found = chardet.detect(sample, include_encodings=known_as, no_match_encoding=next(iter(known_as)))["encoding"]
    return known_as.get(str(found).lower().removesuffix("hkscs"), candidates[0])
