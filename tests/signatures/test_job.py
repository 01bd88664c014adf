import csv
import shutil
import subprocess

import openpyxl
import pyarrow.parquet as pq

from harness.servers import INKMILL
from tests.signatures.drafts import scanned, two_columns, typeset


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


def test_the_workbook_holds_pictures_links_copies_and_files_that_are_no_scans(tmp_path):
    scans, out, report = tmp_path / "scans", tmp_path / "out", tmp_path / "report"
    scans.mkdir()
    shutil.copy(typeset(scans / "a.pdf", two_columns()), scans / "b.pdf")
    typeset(scans / "c.pdf", [(220, 400, "[Signature page follows]")])
    (scans / "d.docx").write_bytes(b"PK\3\4")
    (scans / "e.eml").write_text("Subject: Lease\n")
    subprocess.run([*INKMILL, "run", "signatures", scans, "--out", out, "--workers", "1"])
    subprocess.run([*INKMILL, "export", out, "--format", "xlsx", "--out", report])

    assert pq.read_table(out / "documents")["every_party_signed"].to_pylist() == [False, False, None, None, None]
    sheet = openpyxl.load_workbook(report / "signatures.xlsx")["contracts"]
    heading, *cells = sheet.rows
    rows = [{name.value: cell for name, cell in zip(heading, row, strict=True)} for row in cells]
    assert [[row[name].value for name in ("document", "verdict", "every_party_signed", "copy_of")] for row in rows] == [
        ["a.pdf", "unsigned", "no", None],
        ["b.pdf", "unsigned", "no", "a.pdf"],
        ["c.pdf", "needs_review", "unknown", None],
        ["d.docx", "unreadable", "unknown", None],
        ["e.eml", "unreadable", "unknown", None],
    ]
    assert "e-mail" in rows[-1]["reason"].value
    assert all(row["file"].hyperlink.target.endswith(row["document"].value) for row in rows)
    assert [picture.anchor._from.row for picture in sheet._images] == [1, 2, 3]
