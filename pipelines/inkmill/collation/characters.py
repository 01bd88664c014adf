"""Which characters are compared, and when two of them are one reading."""

import re
from functools import cache, lru_cache

import opencc

from inkmill.editing.layout import MARGIN
from inkmill.page import UNREADABLE, Region
from inkmill.variants import fold, is_common

HAN = "\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
REPEAT = "々"
"""Stands for the character before it."""
_UNKNOWN = re.compile(f"[{UNREADABLE}□■▆\ue000-\uf8ff\U000f0000-\U0010ffff⿰-⿻]")
_HAN = re.compile(f"[{HAN}{REPEAT}]")


@cache
def key_of(character: str) -> str:
    """One key for all forms of a Han character, `UNREADABLE` for a placeholder, and none for anything else."""
    if _UNKNOWN.match(character):
        return UNREADABLE
    return fold(character[0])[0] if _HAN.match(character) else ""


def is_compared(region: Region) -> bool:
    """Margins, marks, digits and Latin letters are not."""
    return region.kind == "glyph" and region.label != MARGIN and bool(key_of(region.text or ""))


@lru_cache(1 << 16)
def agrees(printed: str, reading: str) -> bool:
    """Forms of one character agree. Two everyday characters, such as 后 and 後, do only if the text's is simplified."""
    if key_of(printed) != key_of(reading) or key_of(reading) == UNREADABLE:
        return False
    if printed == reading or not (is_common(printed) and is_common(reading)):
        return True
    return _converted(printed, "t2s") == reading


def unsimplified(reading: str) -> str:
    """The form in which an old book is likeliest to have it."""
    return reading if is_common(reading) else _converted(reading, "s2t")


@cache
def _converted(character: str, conversion: str) -> str:
    converted: str = _converter(conversion).convert(character)
    return converted


_converter = cache(opencc.OpenCC)
