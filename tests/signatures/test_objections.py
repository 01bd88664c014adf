"""Contracts whose places are all signed, and which are `signed` only if nothing speaks against it."""

from dataclasses import replace

import pikepdf
import pytest

from inkmill.page import Page, Region
from inkmill.signatures.policy import DEFAULT_ACCEPTED, Policy
from inkmill.signatures.verdict import judge_contract
from tests.signatures.drafts import judged, two_columns, typeset

ALDER, BIRCH = "Alder Works LLC", "Birch Supply, Inc."
OPENING = {"kind": "agreement", "parties": [[ALDER, ["Landlord"]], [BIRCH, ["Tenant"]]], "page": 1}
FIRST, SECOND = "1A2B3C4D5E6F708192A3B4C5D6E7F809", "F00DFACE77770000BEEF5555CAFE9999"


def place(party, state="signed", **details):
    return Region(
        0, "signature_field", (0, 700, 250, 760), 0.9, label=state, details={"party": party, "rule": "pen"} | details
    )


def page(*places, **details):
    regions = [place(each) if isinstance(each, str | None) else each for each in places]
    return Page("c", 0, width=1000, height=1300, regions=regions, details=details)


def verdict(*pages, optional=""):
    numbered = [replace(each, number=number) for number, each in enumerate(pages, 1)]
    return judge_contract(numbered, Policy.parse(DEFAULT_ACCEPTED, optional))


def trail(signed=(), asked=(), failure=None):
    return page(audit_trail={"signed": signed, "asked": asked, "excused": [], "failure": failure})


OBJECTED = {
    "party_without_place": [
        [page(opening=OPENING), page(ALDER, "ALDER WORKS")],
        [page(opening=OPENING), page(ALDER, "Cedar Foods Ltd")],
        [page(opening=OPENING), page(ALDER), page(place(BIRCH, closes_letter=True))],
        [page(opening=OPENING), page(ALDER, "Cedar Foods Ltd (Tenant)")],
        [page(opening=OPENING), page(ALDER, place("Bo Tarn", role="witness"))],
        [page(opening=OPENING), page(ALDER), page(BIRCH, exhibit="Exhibit A")],
        [page(opening=OPENING), page(ALDER), page(place("Bo Tarn, Treasurer", party_rule="signer"))],
    ],
    "one_side": [[page(ALDER)], [page(ALDER), page(ALDER)], [page("Ann Orel"), page(), page(), page(), page(ALDER)]],
    "page_numbers": [[page(page_numbers=[[1, 3]]), page(ALDER, BIRCH, page_numbers=[[3, 3]])]],
    "signature_page": [[page(ALDER, BIRCH), page(announcement="Signature page follows")]],
    "envelopes": [[page(envelopes=[FIRST]), page(ALDER, BIRCH, envelopes=[SECOND])]],
    "void": [[page(stamp="VOID"), page(ALDER, BIRCH)]],
    "draft": [[page(ALDER, BIRCH, stamp="DRAFT")]],
    "audit_trail": [
        [page(ALDER, BIRCH), trail(["Ann Orel"], ["Ann Orel", "Bo Tarn"])],
        [page(ALDER, BIRCH), trail(failure="Status: Voided")],
    ],
}
SOUND = {
    "terms": [page(opening=OPENING), page("Landlord", "Tenant")],
    "a nameless block beside a named one": [page(opening=OPENING), page(ALDER, None)],
    "a page each": [page(opening=OPENING, announcement="Signature pages follow"), page(ALDER), page(BIRCH)],
    "an order form": [page(opening=OPENING), page(ALDER, BIRCH, exhibit="Exhibit A")],
    "an affidavit": [page("Ann Orel", opening={"kind": "unilateral", "parties": [], "page": None})],
    "a misread envelope": [page(envelopes=[FIRST]), page(ALDER, BIRCH, envelopes=[FIRST.replace("B", "8")])],
    "an exhibit's envelope": [page(ALDER, BIRCH, envelopes=[FIRST]), page(exhibit="Exhibit A", envelopes=[SECOND])],
    "an amendment's envelope": [page(ALDER, BIRCH, envelopes=[FIRST]), page(ALDER, BIRCH, envelopes=[SECOND])],
    "a sample in an exhibit": [page(ALDER, BIRCH), page(stamp="SAMPLE")],
    "a trail of two pages": [page(ALDER, BIRCH), trail(asked=["Bo Tarn"]), trail(["Bo Tarn"])],
}


@pytest.mark.parametrize(("rule", "pages"), [(rule, pages) for rule, cases in OBJECTED.items() for pages in cases])
def test_an_objection_sends_a_contract_to_review(rule, pages):
    result = verdict(*pages)
    assert (result.verdict, result.details["objections"]) == ("needs_review", [rule])
    assert result.details["every_party_signed"] is None


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_contract_is_signed(name):
    result = verdict(*SOUND[name])
    assert (result.verdict, result.details["every_party_signed"]) == ("signed", True)


def test_every_party_may_have_signed_whatever_witnesses_and_exhibits_lack():
    lacking = page(ALDER, BIRCH, place(None, "empty", role="witness")), page(place(ALDER, "empty"), exhibit="Exhibit A")
    assert (verdict(*lacking).verdict, verdict(*lacking).details["every_party_signed"]) == ("partly_signed", True)
    assert verdict(page(ALDER, place(BIRCH, "empty"))).details["every_party_signed"] is False


@pytest.mark.parametrize(
    ("rule", "score", "signer", "expected"),
    [
        ("disagreement", 0.3, "Bo Tarn", "signed"),
        ("disagreement", 0.01, "Bo Tarn", "needs_review"),
        ("disagreement", 0.3, "Cy Wren", "needs_review"),
        ("empty_frame", 0.3, "Bo Tarn", "needs_review"),
        ("blank", 0, "Bo Tarn", "needs_review"),
    ],
)
def test_an_audit_trail_settles_a_doubtful_mark_of_its_signer(rule, score, signer, expected):
    assert (
        verdict(page(ALDER, place(BIRCH, "uncertain", rule=rule, name="Bo Tarn", score=score)), trail([signer])).verdict
        == expected
    )


def test_a_pdf_is_read_for_what_speaks_against_it(tmp_path):
    opening = f'This Lease is made between {ALDER} ("Landlord"), {BIRCH} ("Tenant")'
    lines = [(72, 60, opening), *two_columns("/s/ Ann Orel", "/s/ Bo Tarn")]

    def objections(*more, attached=None):
        path = typeset(tmp_path / "a.pdf", [*lines, *more])
        if attached:
            with pikepdf.open(path, allow_overwriting_input=True) as pdf:
                pdf.attachments[attached] = b"%PDF-1.7"
                pdf.save()
        return judged(path, accept="typed")[0].details["objections"]

    assert objections((280, 760, "Page 1 of 1"), attached="invoice.xml") == []
    assert objections((72, 75, 'and Cedar Bank ("Guarantor").')) == ["party_without_place"]
    assert objections((280, 760, "Page 1 of 2"), attached="amendment.pdf") == ["attachment", "page_numbers"]
