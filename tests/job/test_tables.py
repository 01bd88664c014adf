import json

import duckdb
import pandas as pd
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.jobs import job_of
from harness.trivial_jobs import BLANK, RAISES, UNFIT, column, leftovers, ordinary, put, run, scan, table
from inkmill.errors import PageError, SetupError, UsageError
from inkmill.page import Page, Region
from inkmill_worker.job import tables
from inkmill_worker.results import Results


def test_every_page_is_accounted_for(scans, dest):
    files = {"10.png": 11, "2.png": BLANK, "a book.tif": (13, RAISES, 14), "b.png": b"junk", "c.png": UNFIT}
    status = run(put(scans, files | {"d.png": scan(16, 17), "notes.docx": b"x"}), dest, workers=2)

    assert column(dest, "document", "page", "status") == [
        *[("2.png", 1, "blank"), ("10.png", 1, "ok")],
        *[("a book.tif", 1, "ok"), ("a book.tif", 2, "failed"), ("a book.tif", 3, "ok")],
        *[("b.png", 1, "failed"), ("c.png", 1, "failed"), ("d.png", 1, "ok"), ("d.png", 2, "ok")],
    ]
    assert "a bad page" in column(dest, "error")[3]
    assert [(row["document"], row["pages"], row["failed_pages"]) for row in table(dest, "documents")][2:4] == [
        ("a book.tif", 3, 1),
        ("b.png", 1, 1),
    ]
    assert (status.state, status.ok, status.blank, status.failed, status.pending) == ("finished", 5, 1, 3, 0)
    receipt = json.loads((dest / "receipt.json").read_text())
    assert [receipt[name] for name in ("pages", "done", "blank", "failed", "skipped_files")] == [9, 5, 1, 3, 1]
    assert (dest / "_SUCCESS").exists()
    assert not leftovers(dest)


@pytest.mark.parametrize(("width", "regions"), [(BLANK, 0), (11, 2)])
def test_the_tables_open_as_they_are(scans, dest, width, regions):
    run(put(scans, {"1.png": width}), dest)
    for name, length in {"pages": 1, "regions": regions, "documents": 1}.items():
        assert pq.read_table(dest / name).schema.metadata[b"inkmill.format"] == b"1"
        assert len(pd.read_parquet(dest / name)) == length
        assert len(duckdb.sql(f"SELECT * FROM '{dest / name}/*.parquet'").fetchall()) == length


def test_a_verdict_covers_pages_from_several_shards(scans, dest):
    run(put(scans, {"deed.tif": (10, 11, RAISES, 13, 14)}), dest, {"judged": True}, shard_pages=2, workers=2)
    assert [row["reason"] for row in table(dest, "documents")] == ["1:10:1 2:11:2 3:2:0 4:13:1 5:14:2"]


def test_a_folder_of_images_can_be_one_document(scans, dest):
    files = {"a/1.png": 10, "a/2.tif": (11, 12), "a/2x/1.png": 13, "a/3.png": scan(14, 15), "a/4.png": b"", "5.png": 16}
    run(put(scans, files), dest, group_by="folder")
    assert column(dest, "document", "page", "width") == [
        ("scans", 1, 16),
        *[("a", 1, 10), ("a", 2, 11), ("a", 3, 12), ("a", 4, 14), ("a", 5, 15), ("a", 6, None)],
        ("a/2x", 1, 13),
    ]
    with Results(dest).scan("a", 5) as found:
        assert found.size == (15, 8)


def test_results_give_pages_back(scans, dest, monkeypatch):
    monkeypatch.setattr("inkmill_worker.job.sharding.PART_PAGES", 4)
    monkeypatch.setattr("inkmill_worker.job.publishing._GROUP_ROWS", {"pages": 2, "regions": 2, "documents": 2})
    run(put(scans, ordinary(6) | {"=卷 1?.tif": range(20, 29)}), dest, {"evidence": True}, shard_pages=2)
    results = Results(dest)

    assert [page.width for page in results.pages()] == [*range(10, 16), *range(20, 29)]
    assert [len(page.regions) for page in results.pages("=卷 1?.tif")] == [2, 0, 1] * 3
    assert list(results.pages("absent")) == []
    page = results.page("=卷 1?.tif", 6)
    assert page.regions == (
        Region(0, "line", (0, 0, 25, 8), 0.5, None, 0, "body", "page 25", ("甲", "𥙊"), (0.25, 0.125), {"width": 25}),
    )
    assert (dest / page.evidence.paths["../place 1.png"]).read_bytes() == b"page 25"
    assert (dest / page.evidence.paths["../place 1.png"]).resolve().is_relative_to(dest / "evidence")
    assert sum(map(len, results.table("regions", ["text"]))) == 15
    assert [document.pages for document in results.documents()] == [1] * 6 + [9]
    with pytest.raises(UsageError, match="no page 10"):
        results.page("=卷 1?.tif", 10)
    put(scans, {"0.png": scan(300, 301)})
    with pytest.raises(PageError, match="changed"), results.scan("0.png", 1):
        pass


def test_a_newer_format_is_refused(dest):
    job_of(dest, [Page("a", 1)])
    plan = next((dest / "_job/plans").iterdir())
    plan.write_text(plan.read_text().replace('"format": 2', '"format": 3'))
    with pytest.raises(SetupError, match="newer inkmill"):
        Results(dest)


_numbers, _texts = st.integers(0, 2**31 - 1), st.none() | st.text(max_size=3)
_chances = st.floats(0, 1, width=32)
_details = st.none() | st.dictionaries(st.text(max_size=2), _texts, max_size=2)
_regions = st.builds(
    Region,
    *(_numbers, st.just("glyph"), st.tuples(*[_numbers] * 4), _chances, st.none() | _numbers, _numbers, _texts, _texts),
    *(st.tuples(st.text(max_size=2)), st.tuples(_chances), _details),
)
_pages = st.builds(
    Page,
    *(st.text(max_size=3), _numbers),
    **{"text": _texts, "details": _details, "regions": st.lists(_regions, max_size=3).map(tuple)},
)


@settings(derandomize=True, max_examples=30, deadline=None, database=None)
@given(st.lists(_pages, max_size=20))
def test_pages_survive_the_tables(pages):
    stored = tables.rows_of(pages, [tables.Origin("", 1, 1, "")] * len(pages), [{}] * len(pages))
    back = tables.decode_rows(tables.encode_rows(stored)).slice(1)
    assert list(tables.pages_of(back, None)) == pages[1:]
    assert tables.regions_of(back)["page"].to_pylist() == [page.number for page in pages[1:] for _ in page.regions]
