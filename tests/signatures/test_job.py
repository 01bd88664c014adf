import csv
import subprocess

import pyarrow.parquet as pq

from harness.servers import INKMILL
from tests.signatures.drafts import scanned


def test_folders_of_pages_become_a_report_with_exceptions_first(tmp_path):
    scans, out, report = tmp_path / "scans", tmp_path / "out", tmp_path / "report"
    scanned(scans / "a-complete/1.png")
    scanned(scans / "b-damaged/1.png")
    (scans / "b-damaged/2.png").write_bytes((scans / "b-damaged/1.png").read_bytes()[:900])
    scanned(scans / "c-half/1.png", "signature", "nothing")
    run = subprocess.run([*INKMILL, "run", "signatures", scans, "--out", out, "--group-by", "folder", "--workers", "1"])
    assert run.returncode == 3
    assert pq.read_table(out / "documents")["verdict"].to_pylist() == ["signed", "needs_review", "partly_signed"]

    assert subprocess.run([*INKMILL, "export", out, "--format", "csv", "--out", report]).returncode == 3
    contracts, places = (
        list(csv.DictReader((report / f"{name}.csv").read_text("utf-8-sig").splitlines()))
        for name in ("contracts", "places")
    )
    assert [row["document"] for row in contracts] == ["c-half", "b-damaged", "a-complete"]
    (empty,) = [row for row in places if row["state"] == "empty"]
    assert (contracts[0]["missing"], contracts[0]["evidence"]) == (empty["party"], empty["evidence"])
    assert (report / empty["evidence"]).is_file()
