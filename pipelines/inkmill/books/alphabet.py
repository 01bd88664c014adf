"""The classes of the character classifier that are not Han characters."""

import string
from enum import IntEnum

NOT_A_CHARACTER = "\0"
KANA, HANGUL, OTHER_SCRIPT = "\1", "\2", "\3"
"""Each stands for any letter of its script, which is told from Han but not read."""
FOREIGN = KANA + HANGUL + OTHER_SCRIPT
ANY_OTHER = "\4"
"""To the small classifier, whatever it has no class for."""
STOPS = "，。、；：？！"
OPENING, CLOSING = "「『（《〈【〔“‘", "」』）》〉】〕”’"
PUNCTUATION = STOPS + OPENING + CLOSING + "—…·"
SYMBOLS = "○□々△"
LATIN = string.digits + string.ascii_letters


class Script(IntEnum):
    HAN = 0
    PUNCTUATION = 1
    SYMBOL = 2
    LATIN = 3
    FOREIGN = 4


_SCRIPTS = {
    character: script
    for script, characters in zip(list(Script)[1:], (PUNCTUATION, SYMBOLS, LATIN, FOREIGN), strict=True)
    for character in characters
}


def script_of(character: str) -> int:
    return _SCRIPTS.get(character, Script.HAN).value
