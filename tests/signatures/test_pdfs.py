import pytest

from inkmill import tesseract
from tests.signatures.drafts import judged, two_columns, typeset
from tests.signatures.signing import sign

SIGNATURE = {"Type": "/Sig", "ByteRange": [0, 100, 200, 50], "Contents": b"\x30\x82\x01\x00"}
LEFT, RIGHT, HIDDEN = [92, 538, 262, 566], [350, 538, 520, 566], [0, 0, 0, 0]


def test_a_pdf_is_read_by_its_own_text(tmp_path, monkeypatch):
    monkeypatch.setattr(tesseract, "read", lambda images, *_: [[] for _ in images])
    verdict, places = judged(typeset(tmp_path / "a.pdf", two_columns()))
    assert verdict.verdict == "unsigned"
    assert verdict.details["missing"] == ["ALDER WORKS LLC", "BIRCH SUPPLY, INC."]
    assert [place.text for place in places] == ["By:", "By:"]


def test_typed_signatures_count_only_when_accepted(tmp_path):
    path = typeset(tmp_path / "a.pdf", two_columns("/s/ Ann Orel", "/s/ Bo Tarn"))
    verdict, _ = judged(path)
    assert verdict.verdict == "unsigned"
    assert "typed mark not accepted" in verdict.reason
    assert judged(path, accept="typed")[0].verdict == "signed"


def test_a_field_whose_signature_cannot_be_verified_does_not_sign(tmp_path):
    fields = [{"T": "a", "Rect": LEFT, "V": SIGNATURE}, {"T": "b", "Rect": RIGHT, "V": SIGNATURE}]
    verdict, places = judged(typeset(tmp_path / "a.pdf", two_columns(), fields))
    assert (verdict.verdict, verdict.details["objections"]) == ("needs_review", ["broken_signature"])
    assert [place.details["party"] for place in places] == ["ALDER WORKS LLC", "BIRCH SUPPLY, INC."]


@pytest.mark.parametrize(
    "other",
    [
        {"Rect": RIGHT},
        {"Rect": RIGHT, "V": SIGNATURE | {"Contents": bytes(64)}},
        {"Rect": RIGHT, "V": SIGNATURE | {"ByteRange": [0, 0, 0, 0]}},
        {"Rect": RIGHT, "V": SIGNATURE | {"Type": "/DocTimeStamp"}},
    ],
    ids=["empty", "placeholder", "no range", "timestamp"],
)
def test_only_a_signature_in_its_own_place_signs_for_a_party(tmp_path, other):
    verdict, _ = judged(sign(typeset(tmp_path / "a.pdf", two_columns(), [{"T": "b"} | other]), "Ann Orel", LEFT))
    assert (verdict.verdict, verdict.details["missing"]) == ("partly_signed", ["BIRCH SUPPLY, INC."])


def test_a_certification_alone_is_not_a_signed_contract(tmp_path):
    seal = {"T": "seal", "Rect": HIDDEN, "V": SIGNATURE | {"Reference": [{"TransformMethod": "/DocMDP"}]}}
    assert judged(typeset(tmp_path / "a.pdf", two_columns()[:1], [seal]))[0].verdict == "needs_review"


def test_a_locked_pdf_is_unreadable(tmp_path):
    verdict, _ = judged(typeset(tmp_path / "a.pdf", two_columns(), password="secret"))
    assert verdict.verdict == "unreadable"
    assert "locked" in verdict.reason


def test_headings_and_blanks_in_prose_are_not_places(tmp_path):
    lines = [
        (72, 100, "12. Signatures"),
        (72, 140, "This agreement may be digitally signed by each of the parties in any number of copies."),
        (72, 180, "Made on the ______________ day of ______________ by ______________________ and others."),
        (72, 240, "Print name: ________________________"),
        (72, 280, "Date signed: ________________________"),
    ]
    assert judged(typeset(tmp_path / "a.pdf", lines))[0].verdict == "no_signature_block"


@pytest.mark.parametrize(
    ("name", "expected", "places"),
    [
        ("signature_fields_empty.pdf", "unsigned", 2),
        ("signature_fields_signed.pdf", "signed", 2),
        ("signature_with_timestamp.pdf", "signed", 1),
        ("user_password.pdf", "unreadable", 0),
    ],
)
def test_files_from_other_signing_software(shared_data, name, expected, places):
    verdict, found = judged(shared_data / "formats" / name)
    assert (verdict.verdict, len(found)) == (expected, places)
