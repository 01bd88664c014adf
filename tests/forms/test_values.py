from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inkmill.forms.values import FIELD_TYPES, Conventions, infer_type, parse, proven_conventions, reparsed, spans
from inkmill.page import Region

quick = settings(derandomize=True, max_examples=150, deadline=None)
UNSET = Conventions()


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [
        ("date", "31/12/2026", "2026-12-31"),
        ("date", "12/31/2026", "2026-12-31"),
        ("date", "05.05.2026", "2026-05-05"),
        ("date", "2026-03-04", "2026-03-04"),
        ("date", "20260304", "2026-03-04"),
        ("date", "2026년 3월 4일", "2026-03-04"),
        ("date", "4 March 2026", "2026-03-04"),
        ("date", "Mar. 4th, 2026", "2026-03-04"),
        ("date", "04-MAR-26", "2026-03-04"),
        ("amount", "$1,234.50", "1234.50"),
        ("amount", "1.234,50 €", "1234.50"),
        ("amount", "1 234,50", "1234.50"),
        ("amount", "12,34,567.00", "1234567.00"),
        ("amount", "12,300원", "12300"),
        ("amount", "(12.00)", "-12.00"),
        ("amount", "12.00-", "-12.00"),
        ("amount", "-$5", "-5"),
        ("amount", "-$76.20 CR", "-76.20"),
        ("amount", "Credit balance: $76.20", "-76.20"),
        ("amount", "We owe you: $76.20", "-76.20"),
        ("amount", ".-76.20", "-76.20"),
        ("amount", "***76.20", "76.20"),
        ("amount", "120,-", "120"),
        ("amount", "Rs. 500/-", "500"),
        ("amount", "Refund: $12.00", "-12.00"),
        ("amount", "Total (incl. 6% tax): 12.00", "12.00"),
        ("digits", "No. 40213", "40213"),
        ("amount", "RM .50", "0.50"),
        ("digits", "007-123 45", "00712345"),
    ],
)
def test_plain_values_need_no_setting(kind, text, value):
    assert parse(kind, text, UNSET) == (value, None)


@pytest.mark.parametrize(
    ("kind", "text", "setting", "values"),
    [
        ("date", "03/04/2026", "date_order", {"dmy": "2026-04-03", "mdy": "2026-03-04"}),
        ("date", "26.03.04", "date_order", {"dmy": "2004-03-26", "ymd": "2026-03-04"}),
        ("amount", "1.234", "decimal_mark", {".": "1.234", ",": "1234"}),
    ],
)
def test_an_ambiguous_value_is_never_guessed(kind, text, setting, values):
    value, problem = parse(kind, text, UNSET)
    assert value is None
    assert setting in problem
    assert {choice: parse(kind, text, Conventions(**{setting: choice})).value for choice in values} == values


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("date", "31/02/2026"),
        ("date", "12/31/2026"),
        ("amount", "1.2.3"),
        ("amount", "12:30"),
        ("digits", "A-17"),
        ("digits", "****4021"),
    ],
)
def test_a_value_that_breaks_its_type_or_setting_has_a_problem(kind, text):
    value, problem = parse(kind, text, Conventions("dmy", "."))
    assert value is None
    assert problem.startswith("not ")


@quick
@given(st.dates(date(1969, 1, 1), date(2068, 1, 1)), st.sampled_from(["dmy", "mdy", "ymd"]), st.sampled_from("/-."))
def test_a_date_is_right_or_withheld(day, order, mark):
    text = day.strftime(mark.join(f"%{part}" for part in order))
    assert parse("date", text, Conventions(order)).value == day.isoformat()
    assert parse("date", text, UNSET).value in (None, day.isoformat())
    assert proven_conventions("date", text).date_order in (None, order)


@quick
@given(st.decimals(0, 10**9, places=2), st.booleans())
def test_amounts_round_trip(amount, european):
    text = f"{amount:,}".translate(str.maketrans(".,", ",.") if european else {})
    assert Decimal(parse("amount", text, UNSET).value) == amount


CURRENCIES = [
    "{}",
    "${}",
    "$ {}",
    "{} €",
    "USD {}",
    "{} EUR",
    "£{}",
    "R$ {}",
    "{} kr",
    "kr. {}",
    "CHF {}",
    "₹{}",
    "{}元",
    "RM{}",
]
MINUSES = [
    "-{}",
    "- {}",
    "−{}",
    "–{}",
    "{}-",
    "{} -",
    "({})",
    "( {} )",
    "{} CR",
    "{} cr",
    "{} Cr.",
    "{} credit",
    "Credit {}",
    "{} (CR)",
]
PLUSES = ["{}", "+{}", "{} DR", "Total due: {}", "{}*"]
SEPARATORS = [(",", "."), (".", ","), (" ", ","), ("'", "."), ("\u202f", ","), ("", "."), ("", ",")]


@settings(quick, max_examples=600)
@given(
    st.decimals("0.01", 10**8, places=2),
    st.sampled_from(SEPARATORS),
    st.sampled_from(CURRENCIES),
    st.sampled_from(MINUSES + PLUSES),
    st.booleans(),
)
def test_an_amount_keeps_its_sign_however_it_is_written(amount, separators, currency, sign, sign_outside):
    figures = f"{amount:,}".translate(str.maketrans(dict(zip(",.", separators, strict=True))))
    outside = sign_outside or any(map(str.isalpha, sign))
    text = sign.format(currency.format(figures)) if outside else currency.format(sign.format(figures))
    assert parse("amount", text, UNSET) == (str(-amount if sign in MINUSES else amount), None)


SPELLINGS = [
    *(
        "%Y-%m-%d",
        "%Y%m%d",
        "%Y. %m. %d.",
        "%d %B %Y",
        "%-d %b. %Y",
        "%B %-d, %Y",
        "%d-%b-%Y",
        "%Y-%b-%d",
        "%b-%d-%Y",
        "%-d. %B %Y",
    ),
    *(
        "%A, %-dth of %B %Y",
        "%a %d %b %Y 14:30",
        "%Y-%m-%dT09:15:00Z",
        "%Y年%-m月%-d日",
        "%Y년 %-m월 %-d일 (월)",
        "Due date: %d %B %Y",
    ),
]


@settings(quick, max_examples=400)
@given(st.dates(date(1950, 1, 1), date(2090, 1, 1)), st.sampled_from(SPELLINGS), st.sampled_from([str, str.upper]))
def test_a_date_is_read_however_it_is_spelled(day, spelling, case):
    assert parse("date", case(day.strftime(spelling)), UNSET) == (day.isoformat(), None)


@quick
@given(
    st.sampled_from([("amount", "$76.20"), ("date", "31/12/2026"), ("digits", "40213")]),
    st.sampled_from(
        [
            "{} (estimated)",
            "about {}",
            "{}k",
            "{} million",
            "{}%",
            "{}¢",
            "{}²",
            "not before {}",
            "{} or 55.10",
            "{}?",
            "~{}",
        ]
    ),
)
def test_what_is_not_understood_beside_a_value_is_reported(field, form):
    value, problem = parse(field[0], form.format(field[1]), UNSET)
    assert value is None
    assert "is not understood" in problem


@pytest.mark.parametrize("text", ["-76.20 DR", "(76.20", "Total - 76.20", "Credit limit: 76.20", "-76.20-", "CHF -.50"])
def test_an_unclear_sign_is_not_guessed(text):
    assert parse("amount", text, UNSET) == (None, "unclear sign")


@quick
@given(st.sampled_from(FIELD_TYPES), st.text("0123456789０٣/-.,() $원년월일Marſ\n", max_size=16))
def test_any_text_gives_a_value_or_a_problem(kind, text):
    value, problem = parse(kind, text, UNSET)
    assert (value is None) != (problem is None)


def test_a_range_holds_two_dates():
    text = "05/28/20-06/03/20"
    assert [text[start:stop] for start, stop in spans("date", text)] == ["05/28/20", "06/03/20"]


@pytest.mark.parametrize(
    ("name", "text", "kind"),
    [
        ("a", "Date: 15/10/2017", "date"),
        ("a", "0S-05-17", "date"),
        ("a", "$27,900.00", "amount"),
        ("a", "RM23.56", "amount"),
        ("a", "1407216-1", "digits"),
        ("a", "100 Test Road", "text"),
        ("a", "123456789123, 123456789987", "text"),
        ("total", "450", "amount"),
        ("due_date", "", "date"),
        ("candidate", "Jo Bloggs", "text"),
    ],
)
def test_types_are_inferred(name, text, kind):
    assert infer_type(name, text) == kind


def test_a_correction_is_parsed_by_the_forms_settings():
    field = Region(1, "field", (0, 0, 9, 9), 0.2, text="?", details={"type": "date", "value": None, "problem": "x"})
    corrected = reparsed(field, "03/04/2026", {"date_order": "dmy"})
    assert corrected.details == {"type": "date", "value": "2026-04-03", "problem": None}
