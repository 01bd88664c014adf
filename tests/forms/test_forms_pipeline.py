from dataclasses import replace

import numpy as np
import pytest

from inkmill.forms.enrolment.form_file import read_form
from inkmill.vision.boxes import overlaps
from inkmill.vision.orientation import rotated
from inkmill_training.forms.synthesis.bills import Issuer, degraded
from tests.forms.bills import ISSUERS, bill_of, enrolled, fields_of, read, texts_of


def test_logo_types_and_language_are_inferred(forms):
    gas, korean = read_form(forms / "gas"), read_form(forms / "전기")
    kinds = ["text", "text", "amount", "digits", "text", "date", "amount"]
    assert list(gas.fields.values()) == list(korean.fields.values()) == kinds
    assert (gas.language, korean.language) == ("eng", "kor+eng")
    assert overlaps(np.array([gas.samples[0].logo]), bill_of(ISSUERS["gas"]).logo[None]) > 0.7
    assert all(place.anchor for place in gas.samples[0].places.values())
    assert read_form(forms / "shop").samples[0].heading


@pytest.mark.parametrize("photo", [False, True])
@pytest.mark.parametrize("name", ["gas", "water", "gas reminder"])
def test_a_bill_is_told_from_others_with_its_layout_or_its_logo(forms, name, photo):
    bill = degraded(bill_of(ISSUERS[name], 1), np.random.default_rng(2), photo)
    page = read(forms, bill.image)
    assert page.label == name
    assert texts_of(page) == bill.values
    found = np.array([region.box for region in page.regions])
    assert overlaps(found, np.array([bill.logo, *bill.boxes.values()])).diagonal().min() > 0.35


@pytest.mark.parametrize("level", [90, 200])
def test_a_black_and_white_scan_is_recognised_and_a_strangers_is_not(forms, level):
    own, strangers = (bill_of(issuer, 1).image for issuer in (ISSUERS["gas"], Issuer(9, layout=1)))
    assert read(forms, np.uint8(255) * (own > level)).label == "gas"
    assert read(forms, np.uint8(255) * (strangers > level)).label is None


def test_korean_fields(forms):
    bill = bill_of(ISSUERS["전기"], 1)
    fields = fields_of(read(forms, bill.image))
    assert fields["bank"].text == bill.values["bank"]
    assert fields["amount"].details["value"] == bill.values["amount"].replace(",", "").removesuffix("원")
    assert fields["due_date"].details["value"] == bill.values["due_date"].replace(".", "-")


def test_fields_follow_their_anchors_down_a_longer_receipt(forms):
    bill = bill_of(ISSUERS["shop"], 1, items=9)
    page = read(forms, bill.image)
    assert (page.label, texts_of(page)) == ("shop", bill.values)


@pytest.mark.parametrize(
    ("issuer", "reason"),
    [
        (Issuer(9, layout=1), "the logo differs"),
        (Issuer(2, layout=7), "the layout differs"),
        (replace(ISSUERS["shop"], seed=9), "the heading differs"),
    ],
)
def test_an_unknown_form_has_no_label_but_a_nearest(forms, issuer, reason):
    page = read(forms, bill_of(issuer, 1, items=None if issuer.has_logo else 2).image)
    assert (page.label, page.flags, page.details["reason"]) == (None, ("unknown_form",), reason)
    assert page.details["nearest"] in ISSUERS
    assert page.details["score"] < 0.5
    assert not fields_of(page)


def test_another_layout_under_the_same_letterhead_is_unknown(forms):
    page = read(forms, bill_of(ISSUERS["gas"], 1, items=4).image)
    assert (page.label, page.details["reason"]) == (None, "the layout differs")


@pytest.mark.parametrize("shape", [(1, 1), (3, 9000), (900, 700)])
@pytest.mark.parametrize("tones", [(255, 256), (0, 1), (0, 256)])
def test_a_page_without_print_is_unknown(forms, shape, tones):
    assert read(forms, np.random.default_rng(0).integers(*tones, shape, np.uint8)).label is None


@pytest.mark.parametrize("rotation", [90, 180])
def test_a_turned_page_is_read_upright(forms, rotation):
    bill = bill_of(ISSUERS["gas"], 1)
    page = read(forms, rotated(bill.image, rotation))
    assert (page.rotation, page.width, page.label) == (360 - rotation, bill.image.shape[1], "gas")
    assert texts_of(page) == bill.values


def test_a_field_left_empty_is_flagged(forms):
    bill = bill_of(ISSUERS["gas"], 1)
    x0, y0, x1, y1 = bill.boxes["amount"].astype(int)
    bill.image[y0:y1, x0:x1] = 255
    page = read(forms, bill.image)
    assert fields_of(page)["amount"].details == {"type": "amount", "value": None, "problem": "empty"}
    assert page.flags == ("doubtful_field",)


def test_a_photo_serves_as_the_sample(tmp_path):
    enrolled(tmp_path, "gas", degraded(bill_of(ISSUERS["gas"]), np.random.default_rng(5), photo=True))
    bill = bill_of(ISSUERS["gas"], 1)
    assert texts_of(read(tmp_path, bill.image)) == bill.values


def test_without_forms_every_page_is_unknown(tmp_path):
    page = read(tmp_path, bill_of(ISSUERS["gas"]).image)
    assert (page.label, page.flags, page.details["reason"]) == (None, ("unknown_form",), "no form is enrolled")
