"""What the words and signs beside a field's value mean. Whatever is not known here is reported, never dropped."""

import re
from enum import Enum, auto
from typing import NamedTuple


class Meaning(Enum):
    MINUS = auto()
    CREDIT = auto()
    DEBIT = auto()
    """Also a plus sign."""
    OPENING = auto()
    CLOSING = auto()
    CURRENCY = auto()
    TIME = auto()
    """A time of day, or a day of the week."""
    LABEL = auto()
    FILLER = auto()
    STARS = auto()
    """They pad an amount, but in a number they hide digits."""
    UNKNOWN = auto()


class Token(NamedTuple):
    meaning: Meaning
    start: int
    stop: int


SIGNS = frozenset({Meaning.MINUS, Meaning.CREDIT, Meaning.DEBIT, Meaning.OPENING, Meaning.CLOSING})
DASH = "[-−‐‑‒–—―﹣－]"
CURRENCY_SIGN = "[$£¤¥฿₡₦-₮₱₲₴₵₸-₺₼-₿￡￥￦＄]"

_CURRENCY_CODES = (
    "AED ARS AUD BDT BGN BHD BRL CAD CHF CLP CNY COP CRC CZK DKK EGP EUR GBP GHS HKD HUF IDR ILS INR ISK JOD JPY KES "
    "KRW KWD KZT LKR MAD MXN MYR NGN NOK NZD OMR PEN PHP PKR PLN QAR RMB RON RSD RUB SAR SEK SGD THB TRY TWD TZS UAH "
    "UGX USD VND XAF XOF ZAR"
)
_CURRENCY_WORDS = (
    "kr zł kč ft lei лв руб грн rs rm rp fr sfr tl ksh "
    "euro euros dollar dollars pound pounds franc francs rupees yen won"
)
_CREDIT = (
    r"credit\s+balance|cr|credits?|credited|in\s+credit|refund(?:ed)?|overpaid|overpayment|minus|we\s+owe\s+you"
    r"|(?:due|owed)\s+to\s+you|in\s+your\s+favou?r|guthaben|haben|gutschrift|crédit|환급"
)
_LABEL_WORDS = (
    r"(?:sub)?total|grand|amount|balance|due|sum|price|pay|payable|to|now|only|date[d]?|no|nr|number|합계|금액"
)
_WEEKDAY = r"(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?"
_KOREAN_WEEKDAY = r"[월화수목금토일]요일|\([월화수목금토일]\)"
_CLOCK = r"(?:T|at\s+)?[0-2]?\d\s?:\s?[0-5]\d(?:\s?:\s?[0-5]\d)?(?:\s?[ap]\.?m\b\.?|Z\b|\s?UTC\b|\s?GMT\b)?"


def _word(alternatives: str) -> str:
    return rf"(?<![^\W\d])(?:{alternatives})(?![^\W\d])\.?"


_PATTERNS = {
    Meaning.TIME: rf"{_CLOCK}|{_word(_WEEKDAY)}|{_KOREAN_WEEKDAY}",
    Meaning.CREDIT: rf"\(\s*{_word(_CREDIT)}\s*\)|{_word(_CREDIT)}",
    Meaning.DEBIT: rf"\(\s*{_word('dr|debit')}\s*\)|{_word('dr|debit')}|\+",
    Meaning.CURRENCY: (
        rf"(?:(?<![^\W\d])(?:US|CA?|AU?|NZ|HK|NT|MX|SG?|R))?{CURRENCY_SIGN}|[원元円圓]|(?<![^\W\d])(?-i:R)(?=\s?$)|"
        + _word("|".join(f"{_CURRENCY_CODES} {_CURRENCY_WORDS}".split()))
    ),
    Meaning.LABEL: _word(_LABEL_WORDS) + "|[#№]",
    Meaning.STARS: r"\*{2,}",
    # 120,- and 120/- have no cents, and no sign.
    Meaning.FILLER: rf"(?<=\d)[.,/]{DASH}+|[*:;,.|_=]",
    Meaning.MINUS: rf"{DASH}+|[△▲]",
    Meaning.OPENING: r"[(<]",
    Meaning.CLOSING: r"[)>]",
    Meaning.UNKNOWN: r"[^\W\d]+|\d+|\S",
}
_LABEL_END = re.compile(r"(?<!\d)[:：]|[:：](?!\d)")
"""Between digits a colon ends no label: 12:30 is not 30."""
_TOKEN = re.compile("|".join(f"(?P<{meaning.name}>{pattern})" for meaning, pattern in _PATTERNS.items()), re.IGNORECASE)


def tokens_before(text: str, start: int) -> list[Token]:
    """Those that lead up to a value, nearest first. Words before a colon are its label, whatever they are."""
    tokens = _tokens(text, 0, start)
    colon = max((token.start for token in tokens if _LABEL_END.match(text, token.start)), default=0)
    return [
        token._replace(meaning=Meaning.LABEL) if token.start < colon and token.meaning != Meaning.CREDIT else token
        for token in reversed(tokens)
    ]


def tokens_after(text: str, stop: int) -> list[Token]:
    return _tokens(text, stop, len(text))


def _tokens(text: str, start: int, stop: int) -> list[Token]:
    return [Token(Meaning[str(match.lastgroup)], *match.span()) for match in _TOKEN.finditer(text, start, stop)]
