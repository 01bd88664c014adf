"""What documents say: prose in seven languages, and the labels, amounts and codes of forms and bills."""

import string
from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np
from numpy.random import Generator

from inkmill.errors import SetupError
from inkmill.ocr.strips import UNREADABLE
from inkmill.vision.arrays import Array
from inkmill_training.scene.synthesis.phrases import ALPHABET as SIGN_ALPHABET
from inkmill_training.synthesis.sampling import pick
from inkmill_training.synthesis.text import invented_name, invented_word, random_string

ALPHABET = SIGN_ALPHABET + "æÆœŒøØ¡¿«»§¶©®°ºª¥¢×±½¼¾•—†" + UNREADABLE
LANGUAGES = ("en",) * 18 + ("de", "de", "fr", "fr", "es", "es", "it", "pt", "nl")
_LABELS = str.maketrans(
    dict.fromkeys("‘’‚", "'")
    | dict.fromkeys("“”„", '"')
    | dict.fromkeys("–‐‑−\xad", "-")
    | {"ﬁ": "fi", "ﬂ": "fl", "ﬀ": "ff", "…": "...", "，": ",", "：": ":", "（": "(", "）": ")", "●": "•"}
)
_VOCABULARY, _FLATNESS = 60_000, 0.85
_CLAUSE_ENDS = (*"," * 14, *"." * 10, *";;:?!—", ".”", ",”", "?”", ".’", ".)", " —", " –", " ;", "...")
_ENCLOSURES = ("({})", "({})", "“{}”", "“{}", '"{}"', "‘{}’", "[{}]", "(“{}”)", "{}’s", "{}'s", "{}*", "({}", "« {} »")
_FORM_WORDS = (
    "total subtotal sub-total amount due date invoice no. number tax gst vat qty price item cash change balance "
    "paid net gross order ref tel fax phone account customer description discount rounding incl. excl. page of by "
    "name title signature its witness attest address inc. llc ltd. co. corp. gmbh p.o. box st. ave. rd. suite attn "
    "re cc mr. mrs. ms. dr. usd eur rm am pm unit pcs card credit cr"
)
_MONTHS = "January February March April May June July August September October November December"
# 9 stands for a digit, X for a capital, x for a small letter and ~ for a word.
_PATTERNS = (
    "9 9 99 99 999 9999 99999 999999 99999999 999999999999 9.99 9.99 99.99 99.99 999.99 0.00 9,999.99 99,999.00 "
    "$9.99 $99.99 $999.00 $9,999.99 $99,999 $999,999.00 -9.99 -99.99 (99.99) ($9,999.99) 99.99- 9,99 9.999,99 "
    "£99.99 €99,99 99,99€ ¥9,999 99¢ RM99.99 9% 99.9% 99:99 9:99:99 99:99:99 9:99pm 99/99/99 99/99/2099 9/9/1999 "
    "99-99-2099 2099-99-99 99.99.2099 (999) 999-9999 999-999-9999 99-99999999 +99 #999 #99999 X9 X99 XX99 99X "
    "XXX999 9X9X99 XX-999999 XXX-9999/99 (999999-X) X. X. X.X. X.X.X. XX XXX XXXX X&X & & - - / = + * x @ 9x (x) "
    "(x) (9) (ii) (iv) 9. 9.9 9.9.9 9(x) 1999 1899 2099 9th 1st 2nd 3rd I II III IV VI VII XI XIV XXIII § §9 ¶ © ~®"
    " 99° 9º 9ª ± × 9½ ¼ ¾ • • † /s/ www.~.com ~@~.com http://~.org/~ ~_~ ~/~ ~-~ 9XX99X99-9X9X 99kg 999ml ** <~> |"
    " {~} ¿~? ¡~!"
)
_PROSE_CASES: Sequence[Callable[[str], str]] = (*[str] * 8, str.upper, str.capitalize)
_FORM_CASES: Sequence[Callable[[str], str]] = (str.upper, str.upper, str.title, str.title, str)
_CODE_SIGNS = string.ascii_uppercase + 2 * string.digits + "/-&."
_RARE_SPELLINGS = (("ss", "ß"), ("ae", "æ"), ("oe", "œ"), ("o", "ø"), ("a", "å"))


def as_label(text: str) -> str:
    """The reader tells no kinds of quotation mark or short dash apart."""
    return text.translate(_LABELS)


_split = cache(str.split)


@cache
def _vocabulary(language: str) -> tuple[list[str], Array]:
    try:
        from wordfreq import get_frequency_dict
    except ImportError as error:
        raise SetupError("Training needs word frequencies: pip install wordfreq.") from error
    letters = set(ALPHABET) - set(string.digits)
    known = [(word, share) for word, share in get_frequency_dict(language).items() if set(word) <= letters]
    words, shares = zip(*known[:_VOCABULARY], strict=True)
    bounds = np.cumsum(np.array(shares) ** _FLATNESS)
    return list(words), bounds / bounds[-1]


def common_words(rng: Generator, language: str) -> Iterator[str]:
    words, bounds = _vocabulary(language)
    while True:
        yield from (words[index] for index in np.searchsorted(bounds, rng.random(16)).tolist())


def random_wording(rng: Generator, prose_share: float = 0.62) -> Iterator[str]:
    return prose(rng, pick(rng, LANGUAGES)) if rng.random() < prose_share else form_wording(rng)


def prose(rng: Generator, language: str) -> Iterator[str]:
    case, words = pick(rng, _PROSE_CASES), common_words(rng, language)
    opens = rng.random() < 0.3
    for word in words:
        kind, capital, mark = rng.random(3).tolist()
        if kind < 0.035:
            word = _figure(rng, words)
        else:
            if kind < 0.055:
                word = invented_word(rng)
            elif kind < 0.07:
                word += "-" + next(words)
            elif kind < 0.09:
                # Part of a word that is divided between lines.
                word = pick(rng, (word[: len(word) // 2 + 1] + "-", word[len(word) // 2 :]))
            elif kind < 0.093 or (language == "de" and "ss" in word and kind < 0.5):
                plain, rare = _RARE_SPELLINGS[0] if language == "de" else pick(rng, _RARE_SPELLINGS)
                word = word.replace(plain, rare, 1)
            word = case(
                word.capitalize() if opens or word == "i" or capital < (0.3 if language == "de" else 0.1) else word
            )
        word = pick(rng, _ENCLOSURES).format(word) if mark < 0.03 else word
        ending = pick(rng, _CLAUSE_ENDS) if mark > 0.87 else ""
        opens = ending[:1] in tuple(".?!")
        yield word + ending + (next(words) if ending == "—" else "")


def form_wording(rng: Generator) -> Iterator[str]:
    case, figures = pick(rng, _FORM_CASES), pick(rng, (0.15, 0.4, 0.9))
    words = common_words(rng, pick(rng, LANGUAGES))
    while True:
        roll = rng.random()
        if rng.random() < figures:
            yield _date(rng) if roll < 0.08 else _figure(rng, words)
        elif roll < 0.05:
            yield random_string(rng, ALPHABET[1:-1], int(rng.integers(1, 7)))
        elif roll < 0.1:
            yield random_string(rng, _CODE_SIGNS, int(rng.integers(2, 10)))
        elif roll < 0.36:
            yield case(invented_word(rng) if roll < 0.27 else invented_name(rng)) + pick(rng, ("", "", "", ","))
        else:
            word = pick(rng, _split(_FORM_WORDS)) if roll < 0.6 else next(words)
            yield case(word) + pick(rng, (*[""] * 8, ":", ":", " :", "."))


def _date(rng: Generator) -> str:
    month, day, year = pick(rng, _split(_MONTHS)), rng.integers(1, 32), rng.integers(1950, 2035)
    return pick(
        rng,
        (
            f"{month} {day}, {year}",
            f"{day} {month} {year}",
            f"{day:02}-{month[:3]}-{year}",
            f"{day} {month[:3].upper()}",
        ),
    )


def _figure(rng: Generator, words: Iterator[str]) -> str:
    choices = {"9": "01" + string.digits, "X": string.ascii_uppercase, "x": string.ascii_lowercase}
    pattern = pick(rng, _split(_PATTERNS))
    return "".join(next(words) if sign == "~" else pick(rng, choices.get(sign, sign)) for sign in pattern)
