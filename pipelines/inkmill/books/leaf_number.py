"""The number that a leaf carries in its margin."""

from collections.abc import Sequence
from itertools import groupby, pairwise

from inkmill.page import Region

_DIGITS = {digit: value for digits in ("〇一二三四五六七八九", "○", "0123456789") for value, digit in enumerate(digits)}
_UNITS = {"十": 10, "百": 100, "千": 1000}
_SPELLED_OUT = str.maketrans({"廿": "二十", "卄": "二十", "卅": "三十", "卌": "四十"})
_MIN_CONFIDENCE = 0.6
_MAX_DIGITS = 4


def leaf_number(lines: Sequence[Region], glyphs: Sequence[Region]) -> str | None:
    """In Arabic digits. It stands apart from the title, whose own numerals count the chapter, and lowest of all."""
    margin = [glyph for glyph in glyphs if glyph.label == "margin"]
    level = {line.id for line in lines if (line.details or {}).get("direction") == "ltr"}
    breaks = [0]
    for last, glyph in pairwise(margin):
        axis = 0 if glyph.parent in level else 1
        size = max(max(box[2] - box[0], box[3] - box[1]) for box in (last.box, glyph.box))
        breaks.append(breaks[-1] + (glyph.parent != last.parent or glyph.box[axis] - last.box[axis + 2] > 1.2 * size))
    found = []
    for _, group in groupby(zip(breaks, margin, strict=False), lambda pair: pair[0]):
        run = [glyph for _, glyph in group]
        value = parse_number("".join(glyph.text or "" for glyph in run))
        if value and min(glyph.confidence for glyph in run) >= _MIN_CONFIDENCE:
            found.append((run[-1].box[3], value))
    return str(max(found)[1]) if found else None


def parse_number(text: str) -> int | None:
    """二十三, 廿三, 二三 and 23 are all 23."""
    text = text.translate(_SPELLED_OUT)
    if not text or not all(character in _DIGITS or character in _UNITS for character in text):
        return None
    if not _UNITS.keys() & set(text):
        return int("".join(str(_DIGITS[digit]) for digit in text)) if len(text) <= _MAX_DIGITS else None
    total, digit, last_unit = 0, 0, 10_000
    for character in text:
        if character in _DIGITS and not digit:
            digit = _DIGITS[character]
        elif _UNITS.get(character, last_unit) < last_unit:
            total, digit, last_unit = total + (digit or 1) * _UNITS[character], 0, _UNITS[character]
        else:
            return None
    return total + digit
