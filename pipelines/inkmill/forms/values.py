"""Field types: finding a value in a line of text, and parsing it without guessing."""

import re
import unicodedata
from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from typing import Any, Literal, NamedTuple, get_args

from inkmill.forms.surroundings import CURRENCY_SIGN, DASH, SIGNS, Meaning, Token, tokens_after, tokens_before
from inkmill.page import Region

FieldType = Literal["text", "digits", "amount", "date"]
FIELD_TYPES: tuple[FieldType, ...] = get_args(FieldType)
DATE_ORDERS = ("dmy", "mdy", "ymd")
DECIMAL_MARKS = (".", ",")

_FULL_MONTHS = "january february march april may june july august september october november december"
_MONTHS = [name[:3] for name in _FULL_MONTHS.split()]
_MONTH_NAMES = (*_FULL_MONTHS.split(), "sept", *_MONTHS)
_MONTH = rf"(?:{'|'.join(_MONTH_NAMES)})\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_YEAR = r"(?:(?:19|20)\d\d|\d\d)"
# Tesseract often takes a point for a comma.
_NUMERIC_DATE = "|".join(
    rf"(?:19|20)\d\d{mark}\d\d?{mark}\d\d?|\d\d?{mark}\d\d?{mark}{_YEAR}"
    for mark in (r"\s?/\s?", rf"\s?{DASH}\s?", r"\s?[.,]\s?")
)
_PATTERNS = {
    "date": re.compile(
        rf"(?<!\d)(?:{_YEAR}\s*[년年]\s*\d\d?\s*[월月]\s*\d\d?(?:\s*[일日])?|{_NUMERIC_DATE}"
        rf"|(?:19|20)\d\d[-/ ]*{_MONTH}[-/ ]*{_DAY}"
        rf"|{_DAY}(?: of)?[-/. ]*{_MONTH}[-/, ]*'?{_YEAR}(?!:)|{_MONTH}[-/ ]*{_DAY}[-/, ]+'?{_YEAR}(?!:)"
        r"|(?:19|20)\d\d[01]\d[0-3]\d)(?!\d)",
        re.IGNORECASE,
    ),
    "amount": re.compile(r"(?:\d+|(?<![\w.])(?=[.,]\d))(?:\s?[.,]\s?\d+|['’ \u00a0\u2009\u202f]\d{3}(?!\d))*"),
    "digits": re.compile(rf"\d+(?:(?:{DASH}| ){{1,3}}\d+)*"),
}
_UNDERSTOOD = {
    "date": {Meaning.LABEL, Meaning.FILLER, Meaning.STARS, Meaning.TIME},
    "amount": {Meaning.LABEL, Meaning.FILLER, Meaning.STARS, Meaning.CURRENCY, *SIGNS},
    "digits": {Meaning.LABEL, Meaning.FILLER},
}
"""What may stand beside a value of each type."""
_REMARK = re.compile(r"\(?[^\W\d]{2,}\b(?![^\d:#]*[:#]|\s?\d)")
"""A word after a value that does not begin the label of the next."""
_FRANCS = re.compile(r"CHF|\bs?Fr\b", re.IGNORECASE)
_NOT_OF_TYPE = {"date": "not a date", "amount": "not an amount", "digits": "not digits"}
# What Tesseract takes a digit for.
_LOOKALIKES = str.maketrans("OoQDIl|!BS", "0000111185")
_LOOKALIKE_AMONG_DIGITS = re.compile(
    r"(?<=[\d/.,-])[OoQDIl|!BS]+(?=[/.,-]?\d)|(?<![^\W\d])[OoQ](?=[/.,-]?\d)|(?<=\d)[OoQ]\b"
)
_DATE_NAMES = re.compile(r"date\b|date_|일자|날짜|기한|납기일", re.IGNORECASE)
_AMOUNT_NAMES = re.compile(r"total|amount|price|balance|\bfee|_fee|금액|요금|합계|연체료", re.IGNORECASE)


class Conventions(NamedTuple):
    """How a form writes dates and numbers. None means that nobody has said."""

    date_order: str | None = None
    decimal_mark: str | None = None


class Parsed(NamedTuple):
    value: str | None
    """An ISO date, a plain decimal number, digits, or the text."""
    problem: str | None = None


def spans(kind: FieldType, text: str) -> list[tuple[int, int]]:
    """Where values of that type stand in `text`, without their signs, units and labels."""
    if kind == "text":
        return [(0, len(text))] if text else []
    return [match.span() for match in _PATTERNS[kind].finditer(text)]


def with_digits_restored(text: str) -> str:
    return _LOOKALIKE_AMONG_DIGITS.sub(lambda match: match[0].translate(_LOOKALIKES), text)


def is_month(word: str) -> bool:
    return word.strip(".,").lower() in _MONTH_NAMES


def infer_type(name: str, text: str) -> FieldType:
    """The type of the field `name`, which reads `text` in a sample. A label may stand before the value."""
    text = with_digits_restored(text).strip(" :|-")
    value = re.sub(r"^[^\d:]*:\s*", "", text)
    dates = spans("date", value)
    if dates and not value.isdigit() and len(re.findall(r"[^\W\d]", value)) <= 12:
        return "date"
    looks_like_money = re.search(rf"{CURRENCY_SIGN}|원|\d[.,]\d\d(?!\d)|\d[.,]\d{{3}}\b", value)
    if looks_like_money and is_of_type("amount", value):
        return "amount"
    if sum(map(str.isalpha, value)) <= sum(map(str.isdigit, value)) and not re.search(r"\d{6}", value):
        if _DATE_NAMES.search(name):
            return "date"
        if _AMOUNT_NAMES.search(name):
            return "amount"
    return "digits" if _PATTERNS["digits"].fullmatch(value) else "text"


def proven_conventions(kind: FieldType, text: str) -> Conventions:
    """The settings that one value proves: 31/12/2026 can only be day first."""
    text = next((text[start:stop] for start, stop in spans(kind, text)), "")
    if kind == "date" and not re.search(r"[^\W\d]|^\d{4}|^$", text):
        orders = [order for order in DATE_ORDERS if _date(text, order).value]
        return Conventions(date_order=orders[0] if len(orders) == 1 else None)
    if kind == "amount" and re.search(r"\d[.,]", text):
        marks = [mark for mark in DECIMAL_MARKS if _magnitude(text, mark).value]
        return Conventions(decimal_mark=marks[0] if len(marks) == 1 else None)
    return Conventions()


def parse(kind: FieldType, text: str, conventions: Conventions) -> Parsed:
    text = text.strip()
    if not text:
        return Parsed(None, "empty")
    if kind == "text":
        return Parsed(text)
    text = _plain(text)
    candidates = [(_unexplained(kind, text, span), span) for span in spans(kind, text)]
    if not candidates:
        return Parsed(None, _NOT_OF_TYPE[kind])
    # A label may hold figures too.
    unexplained, (start, stop) = min(candidates, key=lambda candidate: len(candidate[0]))
    if unexplained:
        beside = text[unexplained[0].start : unexplained[-1].stop].replace(text[start:stop], "…")
        return Parsed(None, f'{_NOT_OF_TYPE[kind]}: "{beside}" is not understood')
    if kind == "digits":
        return Parsed(re.sub(r"\D", "", text[start:stop]))
    if kind == "date":
        return _date(text[start:stop], conventions.date_order)
    return _amount(text, start, stop, conventions.decimal_mark)


def with_surroundings(kind: FieldType, text: str, span: tuple[int, int], field: tuple[int, int]) -> tuple[int, int]:
    """The value at `span` with all that belongs to it, in a line of which `field` is the part within the field's box.

    That is whatever is in the box or touches the value, an amount's sign, and a remark that follows. Left out are
    its label and a further date, which is another field's.
    """
    others = [other for other in spans(kind, text) if kind == "date" and other != span]

    def is_others(token: Token) -> bool:
        return any(start <= token.start < stop for start, stop in others)

    def reach(tokens: list[Token], edge: int, leftwards: bool) -> int:
        attached, in_remark, taken = True, False, edge
        for token, following in zip(tokens, [*tokens[1:], *tokens[-1:]], strict=True):
            is_range = token.meaning in (Meaning.MINUS, Meaning.LABEL) and is_others(following)
            if is_range or is_others(token) or (leftwards and token.meaning == Meaning.LABEL):
                break
            near, far = (token.stop, token.start) if leftwards else (token.start, token.stop)
            attached, edge = attached and near == edge, far
            is_unknown = token.meaning not in _UNDERSTOOD[kind]
            in_remark |= is_unknown and not leftwards and bool(_REMARK.match(text, token.start))
            in_box = field[0] <= (token.start + token.stop) / 2 <= field[1]
            is_sign = kind == "amount" and token.meaning in SIGNS
            if (in_box or attached or in_remark or is_sign) and token.meaning != Meaning.FILLER:
                taken = far
            elif is_unknown:
                break
        return taken

    before = tokens_before(text, span[0])
    start = reach(before, span[0], leftwards=True)
    if kind == "amount":
        start = min([start, *(token.start for token in before if token.meaning == Meaning.CREDIT)])
    return start, reach(tokens_after(text, span[1]), span[1], leftwards=False)


def bears_on(kind: FieldType, text: str) -> bool:
    """Whether another line of a field's box could change its value."""
    is_credit = any(token.meaning == Meaning.CREDIT for token in tokens_after(text, 0))
    return is_of_type(kind, text) or (kind == "amount" and is_credit)


def is_of_type(kind: FieldType, text: str) -> bool:
    """It has a value, or would have one with the form's settings."""
    problem = parse(kind, text, Conventions()).problem
    return problem is None or problem.startswith("ambiguous")


def _plain(text: str) -> str:
    """Full-width forms as ordinary ones. A raised figure is a footnote or the cents, and no further digit."""
    return "".join(
        letter if unicodedata.category(letter) == "No" else unicodedata.normalize("NFKC", letter) for letter in text
    )


def _unexplained(kind: FieldType, text: str, span: tuple[int, int]) -> list[Token]:
    tokens = [*reversed(tokens_before(text, span[0])), *tokens_after(text, span[1])]
    return [token for token in tokens if token.meaning not in _UNDERSTOOD[kind]]


def reparsed(field: Region, text: str, page_details: Mapping[str, Any] | None) -> Region:
    """The field with a corrected text, and the value that goes with it."""
    details = dict(field.details or {})
    conventions = Conventions(*((page_details or {}).get(setting) for setting in Conventions._fields))
    return field._replace(text=text, details=details | parse(details.get("type", "text"), text, conventions)._asdict())


def _date(text: str, order: str | None) -> Parsed:
    parts = re.findall(r"\d+", text)
    if month := re.search(_MONTH, text, re.IGNORECASE):
        orders = ["myd" if len(parts[0]) == 4 else "mdy"]
        parts = [str(_MONTHS.index(month[0][:3].lower()) + 1), *parts]
    elif len(parts) == 1:
        parts, orders = [text[:4], text[4:6], text[6:]], ["ymd"]
    elif len(parts[0]) == 4 or re.search("[년年]", text):
        orders = ["ymd"]
    else:
        orders = [order] if order else list(DATE_ORDERS)
    days = {day for each in orders if (day := _day(dict(zip(each, parts, strict=False))))}
    if len(days) > 1:
        return Parsed(None, "ambiguous date: set date_order")
    return Parsed(days.pop().isoformat()) if days else Parsed(None, "not a date")


def _day(parts: dict[str, str]) -> date | None:
    if len(parts) < 3 or len(parts["y"]) not in (2, 4):
        return None
    year = int(parts["y"])
    # The POSIX rule for two-digit years.
    year += 0 if year > 99 else 2000 if year < 69 else 1900
    try:
        return date(year, int(parts["m"]), int(parts["d"]))
    except ValueError:
        return None


def _amount(text: str, start: int, stop: int, mark: str | None) -> Parsed:
    # The won has no fractions.
    magnitude = _magnitude(text[start:stop], "" if re.search("[원₩]|KRW", text) else mark)
    negative = _is_negative(text, tokens_before(text, start), tokens_after(text, stop))
    if magnitude.value and negative is None:
        return Parsed(None, "unclear sign")
    return Parsed(f"-{magnitude.value}") if negative and magnitude.value and Decimal(magnitude.value) else magnitude


def _is_negative(text: str, before: list[Token], after: list[Token]) -> bool | None:
    """None where the signs contradict each other, or may not be the amount's."""
    left, right = ([token.meaning for token in side] for side in (before, after))
    brackets = left.count(Meaning.OPENING)
    if brackets != right.count(Meaning.CLOSING) or Meaning.CLOSING in left or Meaning.OPENING in right:
        return None
    for at, token in enumerate(before):
        # "Credit limit: 500" is no credit, and the dash of "Total - 500" no minus.
        is_label = token.meaning == Meaning.CREDIT and Meaning.LABEL in left[:at]
        is_dash = (
            token.meaning == Meaning.MINUS and text[token.stop].isspace() and left[at + 1 : at + 2] == [Meaning.LABEL]
        )
        # The Swiss write -.50 for no francs and fifty centimes.
        is_nought = token.meaning == Meaning.MINUS and text[token.stop] == "." and _FRANCS.search(text)
        if is_label or is_dash or is_nought:
            return None
    negative = bool(brackets or {Meaning.MINUS, Meaning.CREDIT} & {*left, *right})
    return None if (left + right).count(Meaning.MINUS) > 1 or (negative and Meaning.DEBIT in left + right) else negative


def _magnitude(text: str, mark: str | None) -> Parsed:
    figures = re.sub(r"[^\d.,]", "", text)
    marks = DECIMAL_MARKS if mark is None else [mark]
    numbers = {number for each in marks if (number := _number(figures, each)) is not None}
    if len(numbers) > 1:
        return Parsed(None, "ambiguous decimal mark: set decimal_mark")
    if not numbers:
        return Parsed(None, "not an amount")
    return Parsed(f"{numbers.pop():f}")


def _number(figures: str, mark: str) -> Decimal | None:
    whole, _, fraction = figures.partition(mark) if mark else (figures, "", "")
    # Groups of two are the Indian way: 12,34,567.
    if re.fullmatch(r"\d*|[1-9]\d{0,2}([.,])(?:\d{2,3}\1)*\d{3}", whole) and re.fullmatch(r"\d*", fraction):
        return Decimal(f"0{re.sub(r'[.,]', '', whole)}.{fraction}")
    return None
