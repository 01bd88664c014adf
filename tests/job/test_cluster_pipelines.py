"""The pipelines with the most intricate states give the same rows on Celery as in one process."""

import shutil
from pathlib import Path

import cv2
import pytest

from harness.trivial_jobs import rows
from inkmill_worker.job.model import JobRequest
from inkmill_worker.results import Results
from inkmill_worker.runners.embedded import run_local
from tests.forms.bills import ISSUERS, bill_of, enrolled
from tests.signatures.drafts import scanned, two_columns, typeset

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def on_both_runners(spawn, redis_url, tmp_path):
    def run(pipeline, scans, **options):
        cluster, embedded = tmp_path / "cluster", tmp_path / "embedded"
        flags = [f"--{name}={value}" for name, value in options.items()]
        spawn("worker", "--broker", redis_url, "--workers", "1")
        driver = spawn("run", pipeline, scans, "--out", cluster, "--broker", redis_url, *flags)
        run_local(JobRequest(pipeline, [str(scans)], str(embedded), options, workers=1))
        assert driver.wait(300) == 0
        assert rows(cluster) == rows(embedded)
        evidence = [[dict(page.evidence) for page in Results(dest).pages()] for dest in (cluster, embedded)]
        assert evidence[0] == evidence[1]
        return rows(cluster)

    return run


def test_contracts(on_both_runners, tmp_path):
    scans = tmp_path / "scans"
    scanned(scans / "half.png", "signature", "nothing")
    shutil.copy(EXAMPLES / "contracts/signed.pdf", scans)
    typeset(scans / "typed.pdf", two_columns("/s/ Ann Alder"), [{"T": "Birch", "Rect": [350, 540, 500, 570]}])
    found = on_both_runners("signatures", scans)
    assert [row["verdict"] for row in found["documents"]] == ["partly_signed", "signed", "unsigned"]


def test_bills(on_both_runners, tmp_path):
    scans, forms, bill = tmp_path / "scans", tmp_path / "forms", bill_of(ISSUERS["gas"], seed=1)
    enrolled(forms, "gas", bill_of(ISSUERS["gas"]))
    scans.mkdir()
    cv2.imwrite(str(scans / "gas.png"), bill.image)
    cv2.imwrite(str(scans / "water.png"), bill_of(ISSUERS["water"]).image)
    found = on_both_runners("forms", scans, forms=str(forms))
    assert [row["label"] for row in found["pages"]] == ["gas", None]
    assert [bool(row["text"]) for row in found["regions"] if row["kind"] == "field"] == [True] * len(bill.boxes)
