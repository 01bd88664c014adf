"""Field types: finding a value in a line of text, and parsing it without guessing."""

import re
import unicodedata
from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from typing import Any, Literal, NamedTuple, get_args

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
    for mark in (r"\s?/\s?", r"\s?-\s?", r"\s?[.,]\s?")
)
_CURRENCY = r"[$€£¥₩]"
_PATTERNS = {
    "date": re.compile(
        rf"(?<!\d)(?:{_YEAR}\s*년\s*\d\d?\s*월\s*\d\d?\s*일?|{_NUMERIC_DATE}"
        rf"|{_DAY}[-/ ]*{_MONTH}[-/, ]*{_YEAR}|{_MONTH}\s*{_DAY}[, ]+{_YEAR}"
        r"|(?:19|20)\d\d[01]\d[0-3]\d)(?!\d)",
        re.IGNORECASE,
    ),
    "amount": re.compile(
        rf"(\()?[-−]?(?:{_CURRENCY}\s?)?[-−]?(?:\d+|(?<![\w.])(?=\.\d))(?:\s?[.,]\s?\d+|['’ ]\d{{3}}(?!\d))*"
        rf"(?:\s?(?:원|{_CURRENCY}(?!\s?\d)))?(?(1)\)|(?:-(?!\s?\w)|\s?CR\b)?)"
    ),
    "digits": re.compile(r"\d+(?:[- ]{1,3}\d+)*"),
}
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
    """Where values of that type stand in `text`."""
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
    number = re.sub(r"^(?:RM|USD|EUR|KRW)\s?", "", value)
    if _PATTERNS["amount"].fullmatch(number) and re.search(rf"{_CURRENCY}|원|^-?\d+[.,]\d\d$|\d[.,]\d{{3}}\b", number):
        return "amount"
    if sum(map(str.isalpha, value)) <= sum(map(str.isdigit, value)) and not re.search(r"\d{6}", value):
        if _DATE_NAMES.search(name):
            return "date"
        if _AMOUNT_NAMES.search(name):
            return "amount"
    return "digits" if _PATTERNS["digits"].fullmatch(value) else "text"


def proven_conventions(kind: FieldType, text: str) -> Conventions:
    """The settings that one value proves: 31/12/2026 can only be day first."""
    if kind == "date" and not re.search(r"[^\W\d]|^\d{4}", text):
        orders = [order for order in DATE_ORDERS if _date(text, order).value]
        return Conventions(date_order=orders[0] if len(orders) == 1 else None)
    if kind == "amount" and re.search(r"\d[.,]", text):
        marks = [mark for mark in DECIMAL_MARKS if _amount(text, mark).value]
        return Conventions(decimal_mark=marks[0] if len(marks) == 1 else None)
    return Conventions()


def parse(kind: FieldType, text: str, conventions: Conventions) -> Parsed:
    text = text.strip()
    if not text:
        return Parsed(None, "empty")
    if kind == "text":
        return Parsed(text)
    text = unicodedata.normalize("NFKC", text)
    found = spans(kind, text)
    if len(found) != 1 or (kind == "digits" and re.search(r"[^\W\d]", text)):
        return Parsed(None, {"date": "not a date", "amount": "not an amount", "digits": "not digits"}[kind])
    text = text[slice(*found[0])]
    if kind == "digits":
        return Parsed(re.sub(r"\D", "", text))
    return _date(text, conventions.date_order) if kind == "date" else _amount(text, conventions.decimal_mark)


def reparsed(field: Region, text: str, page_details: Mapping[str, Any] | None) -> Region:
    """The field with a corrected text, and the value that goes with it."""
    details = dict(field.details or {})
    conventions = Conventions(*((page_details or {}).get(setting) for setting in Conventions._fields))
    return field._replace(text=text, details=details | parse(details.get("type", "text"), text, conventions)._asdict())


def _date(text: str, order: str | None) -> Parsed:
    parts = re.findall(r"\d+", text)
    if month := re.search(_MONTH, text, re.IGNORECASE):
        parts, orders = [str(_MONTHS.index(month[0][:3].lower()) + 1), *parts], ["mdy"]
    elif len(parts) == 1:
        parts, orders = [text[:4], text[4:6], text[6:]], ["ymd"]
    elif len(parts[0]) == 4 or "년" in text:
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


def _amount(text: str, mark: str | None) -> Parsed:
    figures = re.sub(r"[^\d.,]", "", text)
    # The won has no fractions.
    marks = [""] if re.search("[원₩]", text) else [mark] if mark else DECIMAL_MARKS
    numbers = {number for each in marks if (number := _number(figures, each)) is not None}
    if len(numbers) > 1:
        return Parsed(None, "ambiguous decimal mark: set decimal_mark")
    if not numbers:
        return Parsed(None, "not an amount")
    return Parsed(("-" if re.search(r"[-−(]|CR", text) else "") + f"{numbers.pop():f}")


def _number(figures: str, mark: str) -> Decimal | None:
    whole, _, fraction = figures.partition(mark) if mark else (figures, "", "")
    # Groups of two are the Indian way: 12,34,567.
    if re.fullmatch(r"\d*|[1-9]\d{0,2}([.,])(?:\d{2,3}\1)*\d{3}", whole) and re.fullmatch(r"\d*", fraction):
        return Decimal(f"0{re.sub(r'[.,]', '', whole)}.{fraction}")
    return None
