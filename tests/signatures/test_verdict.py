import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inkmill.page import Page, Region
from inkmill.signatures.policy import DEFAULT_ACCEPTED, Policy, reviewed
from inkmill.signatures.verdict import judge_contract


def page(number, *states, parties=("Party A", "Party B", "Party C"), role="party", **details):
    regions = [
        Region(
            index,
            "signature_field",
            (300 * index, 700, 300 * index + 250, 760),
            0.9,
            label=state,
            details={"party": party, "role": role},
        )
        for index, (state, party) in enumerate(zip(states, parties, strict=False))
    ]
    return Page("c", number, width=1000, height=1300, regions=regions, details=details)


def verdict(*pages, optional=""):
    return judge_contract(pages, Policy.parse(DEFAULT_ACCEPTED, optional))


@pytest.mark.parametrize(
    ("states", "expected"),
    [
        (("signed", "signed"), "signed"),
        (("signed", "empty"), "partly_signed"),
        (("signed", "empty", "uncertain"), "partly_signed"),
        (("empty", "not_accepted"), "unsigned"),
        (("signed", "uncertain"), "needs_review"),
        (("empty", "uncertain"), "needs_review"),
        (("signed", "dismissed"), "signed"),
        ((), "no_signature_block"),
    ],
)
def test_the_places_decide_the_verdict(states, expected):
    assert verdict(page(1), page(2, *states)).verdict == expected


def test_counterparts_complete_each_other():
    result = verdict(page(1, "signed", "empty"), page(2, "empty", "signed"))
    assert (result.verdict, result.details["expected"]) == ("signed", 2)
    assert "counterparts" in result.reason


@pytest.mark.parametrize(
    "later",
    [
        [page(2, "signed", "empty")],
        [page(2, "empty", "signed", parties=("Party B", "Party A"))],
        [page(2, "empty", "signed", parties=(None, None))],
        [page(2, "signed", "signed")],
        [page(2), page(3, "empty", "signed")],
    ],
    ids=["same party twice", "other order", "unnamed", "another form", "an amendment"],
)
def test_one_signature_never_fills_another_place(later):
    assert verdict(page(1, "signed", "empty"), *later).verdict == "partly_signed"


def test_exhibits_and_witnesses_count_unless_optional():
    pages = (
        page(1, "signed", "signed"),
        page(2, "empty", role="witness"),
        page(3, exhibit="Exhibit B"),
        page(4, "empty"),
    )
    assert "page 4, Exhibit B" in verdict(*pages).reason
    assert verdict(*pages, optional="exhibit").details["missing"] == ["witness Party A"]
    assert verdict(*pages, optional="exhibit,witness").verdict == "signed"


def test_a_review_settles_a_doubt():
    (doubtful,) = page(1, "uncertain").regions
    settled = [verdict(Page("c", 1, regions=[reviewed(doubtful, signed)])).verdict for signed in (True, False)]
    assert settled == ["signed", "unsigned"]


@settings(derandomize=True, deadline=None)
@given(
    st.lists(
        st.none() | st.lists(st.sampled_from(["signed", "empty", "uncertain", "not_accepted"]), max_size=3),
        min_size=1,
        max_size=5,
    )
)
def test_signed_needs_every_page_read_and_every_party_signing(sheets):
    pages = [
        page(number).failed("damaged") if states is None else page(number, *states)
        for number, states in enumerate(sheets, 1)
    ]
    result = verdict(*pages).verdict
    if None in sheets:
        assert result in ("needs_review", "unreadable")
    elif result == "signed":
        for party in range(max(map(len, sheets))):
            assert any(states[party : party + 1] == ["signed"] for states in sheets)
