import csv
import subprocess

import cv2
import numpy as np
import pytest

from harness.servers import INKMILL
from inkmill_worker.store import open_store
from tests.forms.bills import ISSUERS, bill_of, boxes_of


def inkmill(*arguments, status=0):
    done = subprocess.run([*INKMILL, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr


@pytest.mark.parametrize("place", ["disk", "s3"])
def test_from_a_sample_to_a_spreadsheet(tmp_path, request, place):
    folder = f"{request.getfixturevalue('s3')}/forms" if place == "s3" else tmp_path / "forms"
    sample, bill = bill_of(ISSUERS["gas"]), bill_of(ISSUERS["gas"], 1)
    (scans := tmp_path / "scans").mkdir()
    cv2.imwrite(str(tmp_path / "sample.png"), sample.image)
    cv2.imwrite(str(scans / "1.png"), bill.image)
    cv2.imwrite(str(scans / "2.png"), bill_of(ISSUERS["water"]).image)
    fields = [f"--field={name}={','.join(map(str, box))}" for name, box in boxes_of(sample).items()]

    inkmill("forms", "add", "gas", tmp_path / "sample.png", "--forms", folder, *fields)
    assert "gas: 1 sample, known by its logo; name (text)" in inkmill("forms", "list", "--forms", folder)
    inkmill("forms", "show", "gas", "--forms", folder, "--out", tmp_path / "shown.png")
    assert np.ptp(cv2.imread(str(tmp_path / "shown.png")), axis=2).any()

    inkmill("run", "forms", scans, "--forms", folder, "--out", tmp_path / "out", "--workers", 1)
    inkmill("export", tmp_path / "out", "--format", "csv", "--out", tmp_path / "sheets")
    known, unknown = csv.DictReader((tmp_path / "sheets/bills.csv").read_text(encoding="utf-8-sig").splitlines())
    assert (known["form"], known["name"], known["due_date"]) == ("gas", bill.values["name"], bill.values["due_date"])
    assert known["amount"] == bill.values["amount"].replace(",", "").removeprefix("$")
    assert (unknown["form"], unknown["problems"]) == ("", "unknown form; nearest is gas, but the logo differs")

    inkmill("forms", "remove", "gas", "--forms", folder)
    assert not list(open_store(folder).list())
    assert "no form 'gas'" in inkmill("forms", "remove", "gas", "--forms", folder, status=2)


def test_bad_requests_name_their_cause(tmp_path):
    (sample := tmp_path / "sample.png").write_text("no picture")
    add = ("forms", "add", "a", sample, "--forms", tmp_path)
    assert "four numbers" in inkmill(*add, "--field", "total=1,2,3", status=2)
    assert "cannot be a sample" in inkmill(*add, status=2)
    assert "needs --forms" in inkmill("run", "forms", sample, "--out", tmp_path / "out", status=2)
