"""Words with their places, as Tesseract or a PDF's text layer gives them."""

from collections.abc import Sequence
from typing import NamedTuple

from inkmill.page import Box


class Word(NamedTuple):
    text: str
    box: Box
    confidence: float = 1.0
    """From 0 to 1."""


Line = list[Word]
"""Never empty, and in reading order."""


def box_of(words: Sequence[Word]) -> Box:
    x0, y0, x1, y1 = zip(*(word.box for word in words), strict=True)
    return min(x0), min(y0), max(x1), max(y1)


def text_of(words: Sequence[Word]) -> str:
    """The words joined by spaces, except between characters of scripts that are written without them."""
    text = ""
    for word in words:
        spaced = text and not (is_unspaced(text[-1]) and is_unspaced(word.text[0]))
        text += " " + word.text if spaced else word.text
    return text


def is_unspaced(character: str) -> bool:
    """Han, kana and their punctuation. Hangul lies among them, and has spaces."""
    return (
        "\u2e80" <= character <= "\u312f"
        or "\u3400" <= character <= "\u9fff"
        or "\uf900" <= character <= "\ufaff"
        or "\uff00" <= character <= "\uff9f"
        or "\U00020000" <= character <= "\U0003ffff"
    )
