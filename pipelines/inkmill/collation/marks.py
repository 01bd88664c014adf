"""The punctuation that a text lends to a page."""

import re
from typing import NamedTuple

NOTE_START, NOTE_END = "\x02", "\x03"
OPENING = "「『《〈“‘"
SENTENCE_ENDS = "。！？」』”’"
CLOSING = f"{SENTENCE_ENDS}，、；：》〉—…·‧"
_AFTER = re.compile(f"[{CLOSING}]")
_BEFORE = re.compile(f"[{OPENING}]")
_NOTES = re.compile(f"{NOTE_START}[^{NOTE_END}]*{NOTE_END}")
_MAX_MARKS = 4


class Marks(NamedTuple):
    """What stands between two characters of a text."""

    closing: str = ""
    opening: str = ""
    paragraph: bool = False


def marks_in(between: str) -> Marks:
    """Notes that lie wholly between the two characters lend nothing."""
    between = _NOTES.sub("", between)
    closing, opening = ("".join(pattern.findall(between)[:_MAX_MARKS]) for pattern in (_AFTER, _BEFORE))
    return Marks(closing, opening, "\n" in between)
