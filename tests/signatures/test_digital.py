import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor

import pikepdf
import pytest

import inkmill
from inkmill.errors import UsageError
from tests.signatures.drafts import judged, two_columns, typeset
from tests.signatures.signing import add_page, overprint, retitle, revise, sign, signer

LEFT, RIGHT = [92, 538, 262, 566], [350, 538, 520, 566]


@pytest.fixture
def draft(tmp_path):
    return typeset(tmp_path / "a.pdf", two_columns())


@pytest.fixture
def executed(draft):
    return sign(sign(draft, "Ann Orel", LEFT), "Bo Tarn", RIGHT)


def test_intact_signatures_sign_and_tell_who_and_when(executed, monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("it went online"))
    verdict, places = judged(executed)
    assert (verdict.verdict, verdict.details["every_party_signed"]) == ("signed", True)
    assert [(place.details["party"], place.details["name"]) for place in places] == [
        ("ALDER WORKS LLC", "Ann Orel"),
        ("BIRCH SUPPLY, INC.", "Bo Tarn"),
    ]
    assert all(place.details["date"] for place in places)
    assert "trusted" not in str(verdict.details["digital_signatures"])


def test_signatures_verify_within_an_event_loop_as_in_a_notebook(executed):
    async def cell():
        return judged(executed)[0].verdict

    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(asyncio.run, cell()).result() == "signed"


def test_an_old_digest_algorithm_still_verifies(draft):
    assert judged(sign(sign(draft, "Ann Orel", LEFT, "sha1"), "Bo Tarn", RIGHT))[0].verdict == "signed"


def test_a_revision_that_changes_no_page_does_no_harm(executed):
    assert judged(revise(executed, retitle))[0].verdict == "signed"


@pytest.mark.parametrize("change", [overprint, add_page])
def test_a_change_after_signing_is_never_signed(executed, change):
    verdict, _ = judged(revise(executed, change))
    assert (verdict.verdict, verdict.details["objections"]) == ("needs_review", ["changed_after_signing"])


@pytest.mark.parametrize(
    "later", [{"box": RIGHT, "change": overprint}, {"box": [70, 665, 480, 685]}], ids=["change", "cover"]
)
def test_a_later_signer_may_neither_change_nor_cover_the_text(draft, later):
    verdict, _ = judged(sign(sign(draft, "Ann Orel", LEFT), "Bo Tarn", **later))
    assert "changed_after_signing" in verdict.details["objections"]


def rewritten(path):
    with pikepdf.open(path, allow_overwriting_input=True) as pdf:
        pdf.save()


def edited(path):
    path.write_bytes(path.read_bytes().replace(b"dates".hex().encode(), b"rates".hex().encode()))


@pytest.mark.parametrize("damage", [edited, rewritten])
def test_a_broken_digest_is_never_signed(executed, damage):
    damage(executed)
    verdict, places = judged(executed)
    assert (verdict.verdict, verdict.details["objections"]) == ("needs_review", ["broken_signature"])
    assert [place.label for place in places] == ["uncertain"] * 2


def test_an_invisible_seal_signs_for_nobody(draft, tmp_path):
    verdict, _ = judged(sign(sign(draft, "Ann Orel", LEFT), "Seal"))
    assert (verdict.verdict, verdict.details["missing"]) == ("partly_signed", ["BIRCH SUPPLY, INC."])
    verdict, _ = judged(sign(typeset(tmp_path / "b.pdf", two_columns()[:1]), "Seal"))
    assert (verdict.verdict, verdict.details["objections"]) == ("needs_review", ["invisible_signature"])


def test_trust_is_reported_only_against_the_given_roots(executed, tmp_path):
    (tmp_path / "roots").mkdir()
    (tmp_path / "roots/ann.cer").write_bytes(signer("Ann Orel").signing_cert.dump())
    verdict, _ = judged(executed, trust_roots=str(tmp_path / "roots"))
    assert [each.split(", ")[-1] for each in verdict.details["digital_signatures"]] == ["trusted", "not trusted"]
    (tmp_path / "roots/notes.txt").write_text("Our roots")
    with pytest.raises(UsageError, match=r"notes\.txt is not a certificate"):
        inkmill.read(executed, "signatures", trust_roots=str(tmp_path / "roots"))
