"""A page's text as the index holds it, and the tokens that are searched.

A unit is a character, word, field or place to sign. A page's units form one string in which each begins with a mark
for its role, so the marks before any position tell which unit it lies in.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

from inkmill import variants
from inkmill.words import is_unspaced

BODY, NOTE, MARGIN = "\x1d", "\x1e", "\x1f"
ROLES = {BODY: "body", NOTE: "note", MARGIN: "margin"}
MARKS = re.compile("[\x1d-\x1f]")
STREAMS = ("printed", "running", "margin")
"""All text but the margins; the same without notes and with broken words mended; the margins."""

# Scripts in which a search may begin at any character: Han, kana, Hangul, private use, and the unread mark.
_SINGLE = (
    "\u2e80-\u2fff\u3005-\u3007\u3013\u3041-\u30fa\u30fc-\u312f\u31c0-\u31ef\u3400-\u4dbf\u4e00-\u9fff"
    "\uac00-\ud7a3\ue000-\ufaff\U00020000-\U0003ffff\U000f0000-\U0010ffff"
)
_LETTERS = f"(?:[^\\W_{_SINGLE}]|[\u0300-\u036f])+"
_TOKEN = re.compile(f"[{_SINGLE}]|{_LETTERS}")
_MENDED = re.compile(f"[{_SINGLE}]|{_LETTERS}(?:[-\u00ad\u2010]{BODY}(?=[a-zß-ÿа-я]){_LETTERS})?")
_ACCENTS = re.compile("[\u0300-\u036f]")
_LEFT_OUT = {
    "printed": re.compile(f"(?<={MARGIN})[^\x1d-\x1f]+"),
    "running": re.compile(f"(?<=[{NOTE}{MARGIN}])[^\x1d-\x1f]+"),
    "margin": re.compile(f"(?<=[{BODY}{NOTE}])[^\x1d-\x1f]+"),
}


@lru_cache(200_000)
def folded(token: str) -> str:
    """Without case, accents or the differences between forms of a character."""
    if len(token) == 1 and is_unspaced(token):
        token = variants.fold(token)
        if not token.isascii():
            return token
    plain = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", token).casefold()))
    return "".join(filter(str.isalnum, plain)) or token


class _Folds(dict[int, str]):
    def __missing__(self, code: int) -> str:
        return self.setdefault(code, folded(chr(code)))


_FOLDS = _Folds()


def folded_characters(text: str) -> str:
    return text.translate(_FOLDS)


def as_written(token: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFC", token).casefold())) or token


def query_tokens(query: str, by_character: bool) -> list[str]:
    """Where each character is a unit, so is each letter and digit."""
    composed = unicodedata.normalize("NFC", query)
    return _TOKEN.findall(" ".join(composed) if by_character else composed)


def streams_of(units: str) -> list[list[str]]:
    """The folded tokens of each of `STREAMS`."""

    def tokens(stream: str) -> list[str]:
        return list(map(folded, _pattern(stream).findall(only(stream, units))))

    printed = tokens("printed")
    interrupted = NOTE in units or any(hyphen + BODY in units for hyphen in "-\u00ad\u2010")
    return [printed, tokens("running") if interrupted else printed, tokens("margin") if MARGIN in units else []]


def located(stream: str, units: str) -> Iterator[re.Match[str]]:
    """The stream's tokens as they are written, with their places in `only(stream, units)`."""
    return _pattern(stream).finditer(only(stream, units))


def only(stream: str, units: str) -> str:
    """The units of other streams are emptied. Their marks stay."""
    return _LEFT_OUT[stream].sub("", units)


def unit_at(text: str, position: int) -> int:
    return sum(text.count(mark, 0, position) for mark in ROLES) - 1


def readable(text: str, by_character: bool) -> str:
    """Marks between words become spaces, except within a script that is written without them."""
    if by_character:
        return MARKS.sub("", text)

    def space(marks: re.Match[str]) -> str:
        sides = text[marks.start() - 1 : marks.start()] + text[marks.end() : marks.end() + 1]
        return "" if sides and all(map(is_unspaced, sides)) else " "

    return re.sub("[\x1d-\x1f\n]+", space, text)


def _pattern(stream: str) -> re.Pattern[str]:
    return _MENDED if stream == "running" else _TOKEN
