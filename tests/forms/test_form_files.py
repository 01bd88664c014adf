import re

import pytest

from inkmill.errors import SetupError, UsageError
from inkmill.forms.enrolment.enrol import enrol
from inkmill.forms.enrolment.form_file import read_form
from inkmill.pipeline import load_pipeline
from tests.forms.bills import ISSUERS, bill_of, enrolled, read, scan_of, texts_of


def edit(path, pattern, replacement):
    text, count = re.subn(pattern, replacement, path.read_text(encoding="utf-8"), count=1)
    assert count
    path.write_text(text, encoding="utf-8")


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        ('amount = "amount"', 'amount = "money"', "fields.amount is 'money'"),
        (r"amount = \{box = \[\d+, ", "amount = {box = [", "sample 1: fields.amount.box must be four"),
        (r"amount = \{box = \[.*?\]", "amount = {box = [5, 5, 9000, 90]", "fields.amount.box lies outside"),
        (r"amount = \{box", "amuont = {box", "fields.amuont has no type"),
        (r"anchor = \[.*?\]", 'anchor = "Zebra crossing"', "fields.name.anchor 'Zebra crossing' cannot be read"),
        ("language", "langauge", "langauge is not a setting; use language"),
        ('"eng"', '"xyz"', "language: Tesseract lacks"),
        ('"1.png"', '"../1.png"', "sample 1: image names"),
        ("version = 1", "version = 2", "newer inkmill"),
        ("version = 1", "version = ", "line 2"),
    ],
)
def test_a_mistake_is_reported_with_file_and_field_before_the_job(gas_file, pattern, replacement, message):
    edit(gas_file, pattern, replacement)
    with pytest.raises(SetupError, match=f"^gas/form.toml.*{re.escape(message)}"):
        load_pipeline("forms", forms=gas_file.parents[1]).check()


def test_a_damaged_sample_is_reported_before_the_job(gas_file):
    gas_file.with_name("1.png").write_bytes(b"not a picture")
    with pytest.raises(SetupError, match=r"gas/1\.png"):
        load_pipeline("forms", forms=gas_file.parents[1]).check()


def test_hand_edits_take_effect(gas_file):
    edit(gas_file, r"(amount = \{box = \[.*?\]).*", r'\1, anchor = "amount due"}')
    edit(gas_file, r"logo = \[\d+", "logo = [20")
    gas_file.write_bytes(gas_file.read_text(encoding="utf-8").replace("\n", "\r\n").encode("utf-8-sig"))
    bill = bill_of(ISSUERS["gas"], 1)
    page = read(gas_file.parents[1], bill.image)
    assert texts_of(page) == bill.values
    assert page.regions[0].box[0] == pytest.approx(20, abs=6)


def test_another_sample_keeps_the_users_edits(gas_file):
    edit(gas_file, 'payer_number = "digits"', 'payer_number = "text"  # may have letters')
    form = enrolled(gas_file.parents[1], "gas", bill_of(ISSUERS["gas"], 1), date_order="dmy")
    assert form == read_form(gas_file.parent)
    assert (len(form.samples), form.fields["payer_number"], form.conventions.date_order) == (2, "text", "dmy")
    assert "# may have letters" in gas_file.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("../outside", {}),
        ("a", {"logo": (50, 50, 10, 10)}),
        ("a", {"fields": {"total": (0, 0, 5000, 50)}}),
        ("a", {"types": {"missing": "date"}}),
        ("a", {"date_order": "day first"}),
    ],
)
def test_a_refused_sample_leaves_nothing(tmp_path, name, options):
    with pytest.raises(UsageError):
        enrol(tmp_path / "forms", name, scan_of(bill_of(ISSUERS["gas"]).image), **options)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
