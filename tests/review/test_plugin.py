"""A pipeline with a new kind of region is one module and one entry point."""

import subprocess

import pytest

from harness.servers import INKMILL
from inkmill_worker.exporting.run import export
from inkmill_worker.search.index import Index
from tests.review.support import client_of, draw_scans, leaf

MODULE = """
from dataclasses import replace

from inkmill.page import Region
from inkmill.pipeline import Pipeline


class Barcodes(Pipeline):
    def detect(self, pages):
        return [replace(page, width=page.scan.size[0], height=page.scan.size[1]) for page in pages]

    def classify(self, pages):
        return list(pages)

    def recognize(self, pages):
        regions = [Region(0, "barcode", (10, 10, 200, 60), 0.5, text="ZX4711"), Region(1, "smudge", (0, 0, 5, 5), 1.0)]
        return [replace(page, regions=regions) for page in pages]
"""


@pytest.fixture
def barcodes(tmp_path, monkeypatch):
    (metadata := tmp_path / "site/barcodes-1.dist-info").mkdir(parents=True)
    (metadata / "METADATA").write_text("Name: barcodes\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[inkmill.pipelines]\nbarcodes = barcodes:Barcodes\n")
    (metadata.parent / "barcodes.py").write_text(MODULE)
    monkeypatch.syspath_prepend(metadata.parent)
    monkeypatch.setenv("PYTHONPATH", str(metadata.parent), prepend=":")


def inkmill(*arguments):
    return subprocess.run([*INKMILL, *arguments], capture_output=True, text=True, check=True).stdout


def test_its_text_is_searched_reviewed_corrected_and_exported(barcodes, tmp_path, dest):
    inkmill("run", "barcodes", draw_scans(tmp_path / "scans", [leaf(["子"], "a.png")]), "--out", dest, "--workers", "1")
    (index := Index(str(dest))).sync()
    client, place = client_of(index), {"document": "a.png", "page": 1}
    assert client.get("/api/state").json["declared"]["editing"] == "words"
    assert client.get("/api/search?q=zx4711").json["hits"][0]["spans"][0]["boxes"] == [[10, 10, 200, 60]]
    (unit,) = [region for region in client.get("/api/page", query_string=place).json["regions"] if region["unit"]]
    change = {**place, "do": "set", "box": unit["box"], "was": unit["text"], "text": "ZX4712"}
    assert client.post("/api/changes", json={"changes": [change]}).status_code == 200

    assert inkmill("search", dest, "ZX4712").split() == ["a.png", "1", "10,10,200,60", "ZX4712"]
    for format in ("text", "alto", "csv"):
        export(dest, format, tmp_path / format, workers=1)
        written = "".join(path.read_text() for path in (tmp_path / format).rglob("*.*"))
        assert "ZX4712" in written and "ZX4711" not in written
