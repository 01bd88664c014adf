"""DEST may hold the user's files, and SOURCE the job's."""

import shutil

import pytest

from harness.trivial_jobs import column, inkmill, interrupt_at, ordinary, put, run, scan
from inkmill_worker.exporting.run import export
from inkmill_worker.results import Results
from inkmill_worker.store import open_store

EVIDENCE = {"evidence": True}
_JOB_FOLDERS = ("plans", "parts", "work", "work/2024-scans", "carried", "skipped", "unseen", "old-evidence")


@pytest.fixture(params=["folder", "s3"])
def root(request, tmp_path):
    return request.getfixturevalue("s3") + "/case" if request.param == "s3" else str(tmp_path / "case")


def test_only_recorded_files_are_deleted_and_strays_break_nothing(scans, root):
    run(put(scans, ordinary(2)), root, EVIDENCE)
    store, old_evidence = open_store(root), [files[0]["path"] for files in column(root, "evidence")]
    folders = ["evidence", "evidence/0a", "pages/backup", *(f"_job/{name}" for name in _JOB_FOLDERS)]
    names = [".DS_Store", "Thumbs.db", "notes.json", "._000009.json", "part-00000-1.parquet", "1.png"]
    strays = [f"{folder}/{name}" for folder in folders for name in names]
    strays += ["pages/part-00007-1.parquet", "regions/mine.draft", "evidence/0a/1-p1-place-0123456789abcd.png"]
    put(root, dict.fromkeys(strays, b"mine"))

    (scans / "0.png").unlink()
    with pytest.raises(KeyboardInterrupt):
        run(put(scans, {"2.png": 12, "3.png": 13}), root, EVIDENCE, interrupt_at(2), prune=True)
    assert run(put(scans, {"4.png": 14}), root, EVIDENCE).ok == 4
    assert [bool(store.stat(path)) for path in old_evidence] == [False, True]
    assert run(scans, root, replace=True).ok == 4
    assert not store.stat(old_evidence[1])
    assert {store.read(stray) for stray in strays} == {b"mine"}


@pytest.mark.parametrize("source", ["", "/evidence"])
def test_a_job_among_its_scans_reads_them_alone(root, source):
    # The pipeline's evidence would fail if it were read.
    put(root, {"evidence/1.png": 10, "evidence/ab/2.png": 11})
    assert run(root + source, root, EVIDENCE).ok == 2
    plans = len(list(open_store(root).list("_job/plans")))
    assert run(root + source, root, EVIDENCE).pages == 2
    assert len(list(open_store(root).list("_job/plans"))) == plans
    put(root, {"evidence/3.png": 12})
    run(root + source, root, EVIDENCE, prune=True)
    assert column(root, "width") == [10, 12, 11]
    assert open_store(root).read("evidence/1.png") == scan(10)


def test_output_is_not_read_through_links_lists_patterns_or_exports(scans, dest):
    run([put(scans, ordinary(2)), put(dest, {"mine.png": 20}) + "/mine.png"], dest, EVIDENCE)
    export(dest, "pdf", dest / "pdf")
    assert list(dest.glob("pdf/*.pdf"))
    evidence = next(dest.glob("evidence/*/*"))
    (scans / "shelf").symlink_to(dest / "evidence")
    (scans / "link.png").symlink_to(evidence)
    put(scans.parent, {"list.txt": f"{evidence}\n{dest}/pdf".encode()})
    run([scans, *sorted(dest.iterdir()), dest, scans.parent / "list.txt"], dest, EVIDENCE)
    assert column(dest, "width") == [10, 11, 20]


def test_the_documents_table_is_made_again_without_the_scans(scans, dest):
    run(put(scans, ordinary(2)), dest)
    shutil.rmtree(dest / "documents")
    (scans / "1.png").unlink()
    assert run(scans, dest).ok == 2
    assert list(dest.glob("documents/*"))


def test_strays_that_cannot_be_read_break_nothing(scans, dest):
    run(put(scans, ordinary(1)), put(dest, {"corrections": b"mine"}))
    (dest / "pages/lost+found").mkdir(0)
    (dest / "regions/loop").symlink_to("loop")
    assert inkmill("run", "trivial", put(scans, ordinary(2)), "--out", dest).returncode == 0


def test_scans_in_a_dest_that_is_not_entered_are_named(root):
    put(root, {"1.png": 10, "out/2.png": 11, "out/more/3.png": 12})
    for _ in range(2):
        assert run([root, f"{root}/out/more"], f"{root}/out", EVIDENCE).ok == 2
        assert list(Results(f"{root}/out").skipped()) == [("out/2.png", "in DEST")]


def test_scans_among_another_jobs_results_are_read_alone(root, dest):
    run(put(root, ordinary(2)), root, EVIDENCE)
    assert run(root, dest).pages == 2
