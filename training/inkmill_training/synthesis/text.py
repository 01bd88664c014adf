"""Invented words, names and numbers."""

from collections.abc import Sequence
from string import ascii_uppercase, digits

from numpy.random import Generator

from inkmill_training.synthesis.sampling import pick

HAN = "王李張陳劉楊黄周呉徐孫馬朱胡林郭何高明華建国文志海平永春小玉秀英金山田中大天成光宏安和新美"
HANGUL = "김이박최정강조윤장임한오서신민준현우지영수진은경호성철미희"
"""Common in personal names, as are those of `HAN`."""
_HANGUL_OF_WORDS = (
    "가강경고광구국기김남대도동명문미민박산상서선성세소수시신아안"
    "양영오용우원유윤은이인장전정제조주중지진천최태하한해현호화"
)
# A syllable takes one choice from each part.
_NAME_SYLLABLE = ("bcdfghjklmnprstvwyzllnrst", "aeiouaeo", ("", "", "n", "r", "l", "s"))
_WORD_SYLLABLE = (
    ("b", "br", "c", "ch", "d", "f", "g", "h", "k", "l", "m", "n", "p", "r", "s", "st", "t", "v", "w"),
    ("a", "an", "ar", "e", "el", "er", "i", "in", "o", "on", "or", "us", "ey"),
)


def random_string(rng: Generator, alphabet: str, length: int) -> str:
    return "".join(pick(rng, alphabet) for _ in range(length))


def random_number(rng: Generator, length: int) -> str:
    return random_string(rng, digits[1:], 1) + random_string(rng, digits, length - 1)


def random_initials(rng: Generator, length: int) -> str:
    return random_string(rng, ascii_uppercase, length)


def invented_word(rng: Generator, syllable: Sequence[Sequence[str]] = _NAME_SYLLABLE) -> str:
    """One to three syllables in lower case."""
    return "".join(pick(rng, part) for _ in range(rng.integers(1, 4)) for part in syllable)


def invented_name(rng: Generator) -> str:
    initial = pick(rng, ("", "", f"{invented_word(rng)[0]}. "))
    return f"{invented_word(rng)} {initial}{invented_word(rng)}".title()


def invented_phrase(rng: Generator, language: str, words: int = 1) -> str:
    """Capitalised words that look English, or words of Hangul where `language` is "kor"."""
    if language == "kor":
        return " ".join(random_string(rng, _HANGUL_OF_WORDS, int(rng.integers(2, 5))) for _ in range(words))
    return " ".join(invented_word(rng, _WORD_SYLLABLE).capitalize() for _ in range(words))
