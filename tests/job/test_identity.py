"""A job knows what read it."""

import json
import shutil
from importlib import metadata
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow.parquet as pq
import pytest

from harness.jobs import job_of
from harness.trivial_jobs import BLANK, column, inkmill, interrupt_at, ordinary, put, rows, run, table
from inkmill.errors import SetupError
from inkmill.page import Page
from inkmill_worker.job import identity
from inkmill_worker.job.model import Job
from inkmill_worker.results import Results

RELEASED = Path(__file__).with_name("released")


def receipt(dest):
    return json.loads((dest / "receipt.json").read_text())


@pytest.mark.parametrize(("variable", "cause"), [("TRIVIAL_REVISION", "revision"), ("TRIVIAL_ENGINE", "engine")])
def test_other_code_neither_continues_a_job_nor_works_for_it(scans, dest, tmp_path, monkeypatch, variable, cause):
    run(put(scans, ordinary(2)), dest)
    monkeypatch.setenv(variable, "2")
    with pytest.raises(SetupError, match=f"another job.*{cause}"):
        run(put(scans, ordinary(3)), dest)
    with pytest.raises(SetupError, match=f"This worker has.*{cause}"):
        identity.working_pipeline(Job.open(str(dest)), tmp_path, "cpu")
    assert run(scans, dest, replace=True).ok == 3
    assert receipt(dest)["revision"] == 2 or receipt(dest)["engines"] == {"engine": "2"}


def test_another_release_of_the_same_revision_takes_over_but_does_not_mix_in(scans, dest, tmp_path, monkeypatch):
    with pytest.raises(KeyboardInterrupt):
        run(put(scans, ordinary(4)), dest, watch=interrupt_at(2))
    ours = identity.release()
    for module in ("identity", "planning"):
        monkeypatch.setattr(f"inkmill_worker.job.{module}.release", lambda: "99.0")
    with pytest.raises(SetupError, match=r"This worker runs inkmill 99\.0"):
        identity.working_pipeline(Job.open(str(dest)), tmp_path, "cpu")
    assert run(scans, dest).ok == 4
    assert receipt(dest)["releases"] == [ours, "99.0"]


def test_a_judging_option_judges_again_without_the_scans(scans, dest, journal, tmp_path):
    options = journal.options | {"judged": True, "evidence": True}
    put(scans, {"1.png": 10, "2.tif": (11, BLANK, 13), "3.png": b"junk"})
    run(scans, tmp_path / "fresh", options | {"suspect": 13})
    run(scans, dest, options | {"suspect": 10})
    journal.read_anew()
    shutil.rmtree(scans)
    assert run(scans, dest, options | {"suspect": 13}).flagged == 1
    assert rows(dest) == rows(tmp_path / "fresh")
    assert [row["verdict"] for row in table(dest, "documents")] == ["seen", "suspect", "seen"]
    assert not journal.read_anew()
    assert Results(dest).evidence("1.png", 1, "../place 1.png") == b"page 10"
    assert inkmill("status", dest, "--flagged").stdout == "2.tif\t3\tsuspect\n"


def test_contracts_are_judged_again_as_a_fresh_run_would(tmp_path, dest):
    contract = Path(__file__).parents[2] / "examples/contracts/signed.pdf"
    scans = put(tmp_path / "scans", {contract.name: contract.read_bytes()})
    command = "run", "signatures", scans, "--workers=1", "--out"
    assert inkmill(*command, dest).returncode == 0
    first = rows(dest)
    assert inkmill(*command, tmp_path / "fresh", "--accept=seal").returncode == 0
    shutil.rmtree(scans)
    assert inkmill(*command, dest, "--accept=seal").returncode == 0
    assert first != rows(dest) == rows(tmp_path / "fresh")


def test_the_receipt_leaves_out_a_library_that_is_not_installed(scans, dest, monkeypatch):
    monkeypatch.setattr("inkmill_worker.job.publishing._LIBRARIES", ("inkmill", "not-installed"))
    run(put(scans, ordinary(1)), dest)
    assert receipt(dest)["versions"].keys() == {"python", "inkmill"}
    assert receipt(dest)["versions"]["inkmill"] == metadata.version("inkmill")


def test_leaf_numbers_and_the_estimated_error_rate(dest):
    pages = [
        Page("a", 1, text="一二三", confidence=0.9, details={"leaf": "三"}),
        Page("a", 2, text="四", confidence=0.5),
    ]
    job_of(dest, [*pages, Page("a", 3, "blank"), Page("b", 1, "failed")])
    assert column(dest, "leaf") == ["三", None, None, None]
    assert [row["estimated_error_rate"] for row in table(dest, "documents")] == [pytest.approx(0.2), None]


@pytest.mark.parametrize("name", ["finished", "interrupted"])
def test_a_job_of_release_0_1_0_opens_and_goes_on(name, dest, monkeypatch):
    """Its scans are gone, and one address held a password."""
    shutil.copytree(RELEASED / name, dest)
    sources = [*json.loads(next(dest.glob("_job/plans/*")).read_text())["sources"], dest.parent / "new"]
    old = [(page.document, page.number, page.text, page.regions) for page in Results(dest).pages()]
    assert len(old) >= 3
    assert Results(dest).digest(*old[0][:2]) is None
    put(sources[-1], {"new.png": 30})

    monkeypatch.setenv("TRIVIAL_REVISION", "2")
    with pytest.raises(SetupError, match=r"inkmill 0\.1\.0 read it with revision 1"):
        run(sources, dest, {"evidence": True})
    monkeypatch.delenv("TRIVIAL_REVISION")
    run(sources, dest, {"evidence": True})

    pages = [page for page in Results(dest).pages() if page.status == "ok"]
    assert [(page.document, page.number, page.text, page.regions) for page in pages[:-1]] == old
    assert all(page.evidence["../place 1.png"] for page in pages)
    digests = pq.read_table(dest / "pages")["source_digest"].drop_null().to_pylist()
    assert digests == pd.read_parquet(dest / "pages")["source_digest"].dropna().tolist() != []
    assert duckdb.sql(f"SELECT count(source_digest) FROM '{dest}/pages/*.parquet'").fetchall() == [(1,)]
    assert "SECRET" not in repr(table(dest, "pages")) + "".join(path.read_text() for path in dest.rglob("*.json"))
    assert receipt(dest)["releases"] == ["0.1.0", identity.release()]


def test_a_run_names_the_corrections_that_it_sets_aside(scans, dest):
    shutil.copytree(Path(__file__).parents[1] / "review/released/books/job", dest)
    ledger = {path: path.read_bytes() for path in dest.glob("corrections/log/*")}
    ran = inkmill("run", "trivial", put(scans, ordinary(1)), "--out", dest, "--replace")
    assert 'Correction 1 ("日 → 曰") on book/1.png, page 1, is set aside' in ran.stdout
    assert {path: path.read_bytes() for path in dest.glob("corrections/log/*")} == ledger
