"""What stands beside a value reaches the results, from a scan and from a PDF's own text."""

import cv2
import pytest

import inkmill
from inkmill.decode import open_document
from inkmill.forms.enrolment.enrol import enrol
from tests.forms.bills import fields_of
from tests.inputs.pdf_samples import mismapped

LABELS = (
    "Millrace Water Company",
    "14 Weir Lane, Barleyford",
    "Customer",
    "Meter",
    "Due date",
    "Amount due",
    "Pay at any bank",
)


def bill(amount="$18.40", due="31/12/2026", claims=None, marks=()):
    rows = [(40, 540 - 45 * at, label) for at, label in enumerate(LABELS)]
    rows += [(200, 450, "Ada Miller"), (200, 405, "40213"), (200, 360, due), (200, 315, amount)]
    rows += [(x, 315, text) for x, text in marks]
    content = " ".join(f"BT /F 13 Tf {x} {y} Td ({text}) Tj ET" for x, y, text in rows) + " 30 290 360 185 re S"
    return mismapped(claims or {}, [], content, size=(420, 595))


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder, scan = tmp_path_factory.mktemp("credits"), open_document(bill()).scan(1)
    boxes = {"amount": scan.box((195, 309, 250, 329)), "due_date": scan.box((195, 354, 275, 374))}
    enrol(folder / "forms", "water", scan, boxes)

    def fields(data, scanned=False):
        image = open_document(data).scan(1).pixels() if scanned else None
        (folder / "bill").write_bytes(data if image is None else cv2.imencode(".png", image)[1].tobytes())
        (page,) = inkmill.read(folder / "bill", "forms", forms=folder / "forms")
        return fields_of(page)

    return fields


@pytest.mark.parametrize("scanned", [False, True])
@pytest.mark.parametrize("text", ["$93.15 cr", "- $93.15", "-EUR 93.15", "(EUR 93.15)", "93.15 USD in credit"])
def test_a_credit_is_negative(read, text, scanned):
    field = read(bill(text), scanned)["amount"]
    assert (field.details["value"], field.text.replace(" ", "")) == ("-93.15", text.replace(" ", ""))
    assert (field.confidence == 1) != scanned


def test_a_remark_is_reported(read):
    fields = read(bill("$93.15 million", "30/11/2026 (estimated)"), scanned=True)
    assert [field.text for field in fields.values()] == ["$93.15 million", "30/11/2026 (estimated)"]
    assert all(field.details["value"] is None and field.details["problem"] for field in fields.values())


def test_a_pdfs_wrong_digit_is_not_believed(read):
    assert read(bill("$98.15", claims={"8": "3"}))["amount"].details["value"] == "98.15"


@pytest.mark.parametrize("scanned", [False, True])
@pytest.mark.parametrize(
    ("marks", "value", "is_doubtful"),
    [
        ([(198, "-"), (226, "3.15")], "-3.15", False),
        ([(165, "-"), (200, "93.15")], "-93.15", True),
        ([(145, "-EUR"), (200, "93.15")], "-93.15", False),
        ([(200, "93.15"), (275, "CR")], "-93.15", False),
        ([(200, "93.15"), (275, "kWh"), (320, "-")], "93.15", False),
        ([(160, "$"), (200, "93.15"), (275, "-4.00")], "93.15", False),
    ],
)
def test_a_sign_may_stand_far_from_its_amount(read, marks, value, is_doubtful, scanned):
    field = read(bill("", marks=marks), scanned)["amount"]
    assert (field.details["value"], field.confidence < 0.6) == (value, is_doubtful)
