"""What signs say: English words, names, numbers and codes."""

import string
import unicodedata
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from numpy.random import Generator

from inkmill.errors import SetupError
from inkmill_training.synthesis.sampling import pick
from inkmill_training.synthesis.text import (
    random_string,
)

_ACCENTED = "àáâäãåçèéêëìíîïñòóôöõùúûü"
ALPHABET = " " + string.ascii_letters + string.digits + string.punctuation + "£€ß" + _ACCENTED + _ACCENTED.upper()
_SCOWL = Path("/usr/share/dict/scowl")
# SCOWL's lists by how common their words are, each with its share of the draws.
_LISTS = {"*-words.10": 7, "*-words.20": 6, "*-words.35": 4, "*-words.[45]0": 1, "*-upper.*0": 1, "*-proper-names.*": 2}
# How many times likelier than an unknown string the reader takes a word of these lists to be, rarest first.
_PRIORS = {
    "*-proper-names.*": 2,
    "*-upper.*0": 3,
    "*-words.[45]0": 3,
    "*-words.35": 8,
    "*-words.20": 20,
    "*-words.10": 40,
}
_SEEN_PRIOR = 40
_SMALL_WORDS = "the of and to in for on at a no by is or all & your you this be not our are from with I A up it we"
# 9 stands for a digit, X for a capital and ~ for a word.
_PATTERNS = (
    "9 9 99 99 99 999 999 9999 9999 99999 999999 1999 2009 $9.99 $99 $999 £9.99 £99 €9,99 99% 90% 9.99 "
    "9,999 9:99 9am 9pm 99-99 #99-99 99/99/99 (999) +99 9999999 9th 99p 99m "
    "99kg X9 X99 XX99 99X XXX999 X9X X X XX XX XXX XXX XXXX X.X. X&X www.~.com ~.co.uk ~@~.org ~-~ ~/~ ~'s ~'s"
)
_PUNCTUATION = (
    "{}.",
    "{}.",
    "{},",
    "{},",
    "{}:",
    "{}!",
    "{}?",
    "({})",
    '"{}',
    '{}"',
    "{};",
    "'{}'",
    "{}*",
    "{}-",
    "[{}]",
    "({}",
)
_CASES: Sequence[Callable[[str], str]] = [*[str.upper] * 4, *[string.capwords] * 3, *[str.lower] * 2, str.capitalize]


@cache
def _listed(pattern: str) -> list[str]:
    if not _SCOWL.exists():
        raise SetupError(f"The word lists in {_SCOWL} are missing. Install Debian's scowl.")
    paths = [path for variety in ("english", "american") for path in _SCOWL.glob(variety + pattern[1:])]
    words = {word for path in paths for word in path.read_text(encoding="utf-8").split()}
    return sorted(word for word in words if word.isascii() and word.isalpha())


def lexicon(seen: Sequence[str]) -> list[tuple[int, str]]:
    """Each prior, with the words that have it. Very short words have little: any code would be drawn to one."""
    priors = {word.lower(): prior for pattern, prior in _PRIORS.items() for word in _listed(pattern)}
    priors |= dict.fromkeys(map(str.lower, seen), _SEEN_PRIOR)
    priors = {word: prior for word, prior in priors.items() if len(word) > 2}
    priors |= {word: 2 for word in _SMALL_WORDS.lower().split() if len(word) <= 2}
    words = sorted(priors)
    return [
        (prior, " ".join(word for word in words if priors[word] == prior)) for prior in sorted(set(priors.values()))
    ]


class PhraseGenerator:
    """`seen` are the words of the real training crops."""

    def __init__(self, seen: Sequence[str] = ()) -> None:
        self.lists = [_SMALL_WORDS.split()] * 2 + [sorted(set(map(str.lower, seen)))] * (3 if seen else 0)
        self.lists += [_listed(pattern) for pattern, share in _LISTS.items() for _ in range(share)]
        self.patterns = _PATTERNS.split()

    def line(self, rng: Generator, shortest: int, longest: int) -> str:
        """One or more words in one style of capitals."""
        case = pick(rng, _CASES)
        words: list[str] = []
        while len(" ".join(words)) < shortest:
            word = self._word(rng)
            if len(" ".join([*words, word])) <= longest:
                words.append(word)
            elif rng.random() < 0.1:
                words = words[:-1]
        cased = case(" ".join(words)).split() if len("".join(words).upper()) == len("".join(words)) else words
        return " ".join(word if word.isupper() else styled for word, styled in zip(words, cased, strict=True))

    def _word(self, rng: Generator) -> str:
        roll = rng.random()
        if roll < 0.12:
            return "".join(self._filled(sign, rng) for sign in pick(rng, self.patterns))
        if roll < 0.16:
            return random_string(
                rng, pick(rng, (string.ascii_lowercase,) * 3 + (ALPHABET[1:],)), int(rng.integers(1, 8))
            )
        word = pick(rng, pick(rng, self.lists))
        if roll < 0.24:
            # Brand names, foreign words and words cut short are in no list.
            word = word[: rng.integers(1, 5)] + pick(rng, pick(rng, self.lists))[rng.integers(1, 6) :]
        elif roll < 0.265:
            accented = pick(rng, _ACCENTED + "éééèüöä")
            word = word.replace(unicodedata.normalize("NFD", accented)[0], accented, 1)
        return pick(rng, _PUNCTUATION).format(word) if rng.random() < 0.06 else word

    def _filled(self, sign: str, rng: Generator) -> str:
        match sign:
            case "9":
                return pick(rng, "00" + string.digits)
            case "X":
                return pick(rng, string.ascii_uppercase)
            case "~":
                return pick(rng, pick(rng, self.lists))
        return sign
