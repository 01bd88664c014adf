import io
import random
import shutil
import zipfile
from dataclasses import replace

import pytest

from harness.trivial_jobs import BLANK, FLAKY, RAISES, column, interrupt_at, leftovers, ordinary, put, rows, run, table
from inkmill.errors import SetupError
from inkmill.nets.models import BUNDLED
from inkmill_worker.job.model import JobRequest
from inkmill_worker.results import Results
from inkmill_worker.runners.embedded import run_local


def files_of(dest):
    return {path.relative_to(dest): path.stat().st_mtime_ns for path in dest.rglob("*") if path.is_file()}


def test_a_finished_job_is_left_alone(scans, dest):
    run(put(scans, ordinary(3)), dest)
    before = files_of(dest)
    assert run(scans, dest, retry_failed=True).ok == 3
    assert files_of(dest) == before


def test_only_new_and_changed_files_are_read(scans, dest, journal, tmp_path):
    options = journal.options | {"judged": True, "evidence": True}
    run(put(scans, ordinary(4) | {"book.tif": (20, 21, 22)}), dest, options)
    put(dest, {"corrections/mine": b"kept", "index/words": b"kept"})
    journal.read_anew()

    put(scans, {"1b.png": 30, "book.tif": (23, 24)})
    (scans / "2.png").unlink()
    run(scans, dest, options, prune=True)

    assert journal.read_anew() == [("1b.png", 1), ("book.tif", 1), ("book.tif", 2)]
    run(scans, tmp_path / "fresh", options)
    assert rows(dest) == rows(tmp_path / "fresh")
    assert files_of(dest / "evidence").keys() == files_of(tmp_path / "fresh/evidence").keys()
    assert (dest / "corrections/mine").read_bytes() == (dest / "index/words").read_bytes() == b"kept"


def test_only_failed_pages_are_retried(scans, dest, journal):
    assert run(put(scans, ordinary(2) | {"book.tif": (20, FLAKY, 22)}), dest, journal.options).failed == 1
    journal.read_anew()
    journal.set("mended")
    assert run(scans, dest, journal.options).failed == 1
    assert run(scans, dest, journal.options, retry_failed=True).failed == 0
    assert journal.read_anew() == [("book.tif", 2)]
    assert column(dest, "width") == [10, 11, 20, FLAKY, 22]


def test_parts_that_did_not_change_are_not_rewritten(scans, dest, monkeypatch):
    monkeypatch.setattr("inkmill_worker.job.sharding.PART_PAGES", 4)
    run(put(scans, ordinary(12)), dest)
    before = files_of(dest / "pages")
    run(put(scans, {"5b.png": 40}), dest)
    assert len(before) == 3
    assert len(before.items() & files_of(dest / "pages").items()) == 2


def test_an_interrupted_job_shows_what_it_has_and_resumes(scans, dest, journal):
    put(scans, {"a.png": 10, "book.tif": range(20, 28)})
    request = JobRequest("trivial", [str(scans)], str(dest), journal.options | {"judged": True}, shard_pages=2)
    with pytest.raises(KeyboardInterrupt):
        run_local(request, interrupt_at(5))
    done = column(dest, "document", "page")
    assert 4 <= len(done) < 9
    assert [row["document"] for row in table(dest, "documents")] == ["a.png"]
    results = Results(dest)
    assert (results.status().state, results.status().pending) == ("stopped", 9 - len(done))
    assert [document.verdict for document in results.documents()] == ["seen"]
    journal.read_anew()

    run_local(request)
    assert not set(journal.read_anew()) & set(done)
    assert column(dest, "width") == [10, *range(20, 28)]
    assert results.page("book.tif", 1).width == 20


@pytest.mark.parametrize(("seed", "group_by"), [(0, "file"), (1, "file"), (2, "folder")])
def test_any_history_ends_like_a_fresh_run(scans, dest, tmp_path, monkeypatch, seed, group_by):
    monkeypatch.setattr("inkmill_worker.job.sharding.PART_PAGES", 4)
    rng, widths = random.Random(seed), [BLANK, RAISES, *range(10, 20)]
    put(scans, {"z.png": 10})
    for _ in range(6):
        names = [f"{rng.choice('abcd')}/{rng.randrange(4)}.tif" for _ in range(3)]
        put(scans, {name: rng.choices(widths, k=rng.randint(1, 4)) for name in names})
        rng.choice(sorted(scans.glob("*/*"))).unlink()
        settings = {"group_by": group_by, "shard_pages": rng.randint(1, 3), "retry_failed": rng.random() < 0.5}
        request = JobRequest("trivial", [str(scans)], str(dest), {"judged": True}, **settings)
        try:
            run_local(request, interrupt_at(rng.randrange(40)))
        except KeyboardInterrupt:
            if (dest / "pages").exists():
                assert len(column(dest, "document", "page")) == len(set(column(dest, "document", "page")))
    run_local(replace(request, prune=True))
    run(scans, tmp_path / "fresh", {"judged": True}, group_by=group_by)
    assert rows(dest) == rows(tmp_path / "fresh")
    assert not leftovers(dest)


def test_deleted_tables_are_made_again(scans, dest):
    run(put(scans, ordinary(3)), dest)
    before = rows(dest)
    shutil.rmtree(dest / "regions")
    run(scans, dest)
    assert rows(dest) == before


def test_another_job_is_refused(scans, dest, tmp_path):
    put(tmp_path, {"words.txt": b"leaf", "other/1.png": 10})
    options = {"words": str(tmp_path / "words.txt")}
    run(put(scans, ordinary(2)), dest, options)
    before = files_of(dest)

    with pytest.raises(SetupError, match=f"another job: it reads {scans}"):
        run(tmp_path / "other", dest, options)
    with pytest.raises(SetupError, match="--group-by file"):
        run(scans, dest, options, group_by="folder")
    put(tmp_path, {"words.txt": b"folio"})
    with pytest.raises(SetupError, match=r"other options \(words\)"):
        run(scans, dest, options)
    assert files_of(dest) == before

    run(scans, dest, options, replace=True)
    assert column(dest, "text") == ["folio 10", "folio 11"]


def test_other_weights_make_another_job(scans, dest, tmp_path):
    name = next(BUNDLED.glob("*.safetensors"))
    run(put(scans, ordinary(1)), dest, {"weights": [name.stem]})
    with pytest.raises(SetupError, match="other weights"):
        run(scans, dest, {"weights": [name.stem]}, models=put(tmp_path / "models", {name.name: b"tuned"}))
    with pytest.raises(SetupError, match="holds none of"):
        run(scans, dest, {"weights": [name.stem]}, models=put(tmp_path / "misnamed", {"mine.safetensors": b""}))


def test_someone_elses_tables_are_refused(scans, dest):
    put(dest, {"pages/0001.jpg": b"precious"})
    with pytest.raises(SetupError, match="already holds pages"):
        run(put(scans, ordinary(1)), dest)


def test_dest_inside_source_is_not_read_back(scans):
    run(put(scans, ordinary(2)), scans / "out", {"evidence": True})
    assert run(scans, scans / "out", {"evidence": True}).pages == 2


def test_a_file_that_the_pipeline_cares_about_fails_instead_of_being_skipped(scans, dest, tmp_path):
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as packed:
        packed.writestr("b.rtf", letter := rb"{\rtf1}")
    put(scans, {"a.rtf": letter, "~$a.rtf": letter, "box.zip": archive.getvalue(), "notes.xml": b"<a/>"})
    assert run([scans, put(tmp_path, {"c.rtf": letter}) + "/c.rtf"], dest).skipped == 2
    assert column(dest, "document", "error") == [(f"{name}.rtf", "Save it as PDF.") for name in ("a", "box.zip/b", "c")]
