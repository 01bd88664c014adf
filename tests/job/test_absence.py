"""A file that cannot be seen is not a file that was deleted."""

import json
import random
import shutil
import zipfile
from contextlib import contextmanager, suppress

import pytest

from harness.trivial_jobs import RAISES, column, inkmill, interrupt_at, ordinary, put, rows, run, scan, table, tables_of
from inkmill.errors import SetupError
from inkmill_worker.job.model import NEVER_READ
from inkmill_worker.results import Results
from inkmill_worker.store import open_store

OPTIONS = {"judged": True, "evidence": True}


@contextmanager
def unmounted(folder, mount_point=True):
    away = folder.rename(folder.parents[1] / f"away-{folder.name}")
    if mount_point:
        folder.mkdir()
    yield
    away.replace(folder)


def manifest(*images, ids=True):
    canvases = [{"id": f"c/{image}" if ids else None, "items": [{"items": [{"body": image}]}]} for image in images]
    return json.dumps({"type": "Manifest", "items": canvases}).encode()


@pytest.fixture
def library(tmp_path):
    """`nas` holds some of what each kind of source names, under names that `local` has too."""
    root = tmp_path / "library"
    put(root, {"local/1.png": 10, "local/2.png": 11, "nas/1.png": 12, "nas/2.tif": (13, 14), "nas/3.png": RAISES})
    put(root, {"list.txt": b"nas/1.png\nlocal/1.png\nnas/2.tif\nlocal/2.png", "folders.txt": b"nas\nlocal"})
    put(root, {"nas/list.txt": b"1.png\n2.tif", "nas/manifest": manifest("1.png", "3.png")})
    for name, ids in (("book.json", True), ("bare.json", False)):
        put(root, {name: manifest("local/1.png", "nas/1.png", "local/2.png", ids=ids)})
    with zipfile.ZipFile(root / "nas/box.zip", "w") as archive:
        archive.writestr("1.png", scan(15))
        archive.writestr("inner.zip", b"PK\3\4")
    put(root, {"links/2.png": 16, "nas/letter.rtf": rb"{\rtf1}"})
    (root / "links/1.png").symlink_to(root / "nas/1.png")
    (root / "links/shelf").symlink_to(root / "nas")
    return root


@pytest.mark.parametrize(
    ("sources", "group_by", "mount_point"),
    [
        (".", "file", True),
        (".", "folder", False),
        ("nas local", "file", True),
        ("nas local", "folder", False),
        ("list.txt", "file", True),
        ("folders.txt", "file", False),
        ("book.json bare.json", "file", True),
        ("local nas/list.txt nas/manifest nas/box.zip", "file", True),
        ("links", "folder", False),
        ("links/1.png links/2.png", "file", True),
    ],
)
def test_the_tables_stand_still_while_a_mount_is_away(library, dest, journal, sources, group_by, mount_point):
    def rerun():
        return run([library / name for name in sources.split()], dest, OPTIONS | journal.options, group_by=group_by)

    rerun()
    before, evidence = tables_of(dest), sorted(dest.glob("evidence/*/*"))
    journal.read_anew()
    with unmounted(library / "nas", mount_point):
        assert rerun().unseen_pages == sum(file.pages for file in Results(dest).unseen()) > 0
        assert tables_of(dest) == before
    assert rerun().unseen_pages == 0
    assert (tables_of(dest), sorted(dest.glob("evidence/*/*")), journal.read_anew()) == (before, evidence, [])


def test_an_unreadable_folder_or_file_keeps_its_rows_until_they_are_pruned(scans, dest):
    run(put(scans, {"1.png": 10, "2.png": 11, "locked/1.tif": (12, 13)}), dest)
    before = tables_of(dest)
    put(scans, {"2.png": 14})
    for name in ("2.png", "locked"):
        (scans / name).chmod(0)
    ran = inkmill("run", "trivial", scans, "--out", dest)
    assert (ran.returncode, tables_of(dest)) == (0, before)
    assert "Kept 3 pages of 2 files" in ran.stdout
    assert "locked/1.tif\t2\tThe folder cannot be read" in inkmill("status", dest, "--unseen").stdout

    (scans / "locked").chmod(0o700)
    shutil.rmtree(scans / "locked")
    (scans / "2.png").unlink()
    assert "not among the sources: 3." in inkmill("run", "trivial", scans, "--out", dest, "--prune").stderr
    assert column(dest, "document") == ["1.png"]


def test_objects_that_leave_s3_keep_their_rows(s3, dest):
    run(source := put(f"{s3}/scans", ordinary(3)), dest)
    open_store(source).delete(["1.png"])
    assert run(put(source, {"4.png": 14}), dest).unseen_pages == 1
    assert column(dest, "width") == [10, 11, 12, 14]
    assert json.loads((dest / "receipt.json").read_text())["unseen_pages"] == 1


@pytest.mark.parametrize("settings", [{}, {"replace": True}, {"retry_failed": True}, {"prune": True}])
def test_a_job_that_sees_nothing_stops_and_changes_nothing(library, dest, settings):
    run(library / "nas", dest)
    before = tables_of(dest)
    with unmounted(library / "nas"), pytest.raises(SetupError, match=r"Kept all its 7|no scans"):
        run(library / "nas", dest, **settings)
    assert tables_of(dest) == before
    assert (dest / "_SUCCESS").exists()


def test_a_left_out_source_is_given_up_only_on_request(scans, dest):
    put(scans, {"a/1.png": 10, "a/nas/2.png": 11, "b/3.png": 12, "c/4.png": 13})
    run([scans / name for name in "abc"], dest)
    shutil.rmtree(scans / "c")
    with pytest.raises(SetupError, match="--prune drops"):
        run([scans / "a", scans / "b"], dest)
    with pytest.raises(SetupError, match="it reads"):
        run(scans / "a", dest, prune=True)
    with unmounted(scans / "a/nas"):
        run(scans / "a", dest, replace=True)
    assert column(dest, "width") == [10, 11]


def test_a_new_file_does_not_take_an_unseen_ones_name(scans, dest):
    put(scans, {"a/1.png": 10, "b/1.png": 11})
    run(scans / "a", dest)
    with unmounted(scans / "a"):
        run([scans / "a", scans / "b"], dest)
        assert column(dest, "document", "width") == [("1.png", 10), ("1 (2).png", 11)]
    run([scans / "a", scans / "b"], dest)
    assert column(dest, "document", "width") == [("a/1.png", 10), ("b/1.png", 11)]


def test_a_second_source_renames_rows_without_reading_them_again(scans, dest, journal, tmp_path):
    put(scans, {"a/1.png": 10, "b/1.png": 11})
    run(scans / "a", dest, journal.options)
    journal.read_anew()
    run([scans / "a", scans / "b"], dest, journal.options)
    assert journal.read_anew() == [("b/1.png", 1)]
    run([scans / "a", scans / "b"], tmp_path / "fresh")
    assert tables_of(dest) == tables_of(tmp_path / "fresh")


def test_a_canvas_that_its_manifest_withdraws_goes(library, dest):
    run(library / "book.json", dest)
    put(library, {"book.json": manifest("local/2.png", "local/1.png")})
    assert run(library / "book.json", dest).unseen_files == 0
    assert column(dest, "page", "width") == [(1, 11), (2, 10)]


def test_a_half_read_file_that_goes_does_not_pass_for_whole(scans, dest, journal):
    put(scans, {"0.png": 10, "nas/1.tif": range(20, 26), "nas/2.png": 30})
    with pytest.raises(KeyboardInterrupt):
        run(scans, dest, journal.options, interrupt_at(4), shard_pages=1)
    done = column(dest, "document", "page")
    journal.read_anew()
    with unmounted(scans / "nas"):
        status = run(scans, dest, journal.options)
    assert (status.ok, column(dest, "error").count(NEVER_READ)) == (len(done), 8 - len(done))
    assert table(dest, "documents")[1]["failed_pages"] > 0
    run(scans, dest, journal.options)
    assert column(dest, "width") == [10, *range(20, 26), 30]
    assert not set(journal.read_anew()) & set(done)


@pytest.mark.parametrize("source", [".", "list.txt", "book.json", "links", "local nas/box.zip"])
def test_a_mount_that_goes_during_a_run_fails_no_page(library, dest, source):
    def unmount(*_):
        with suppress(FileNotFoundError):
            (library / "nas").rename(library.parent / "away")

    for failing in ("3.png", "letter.rtf"):
        (library / "nas" / failing).unlink()
    sources = [library / name for name in source.split()]
    with pytest.raises(SetupError, match="cannot see"):
        run(sources, dest, watch=unmount, shard_pages=1)
    assert "ok" in column(dest, "status")
    assert not [error for error in column(dest, "error") if error and "inside an archive" not in error]


def test_a_file_that_is_deleted_during_a_run_fails_alone_and_is_read_when_it_is_back(scans, dest):
    def delete(*_):
        with suppress(FileNotFoundError):
            (scans / "1.png").rename(scans.parent / "away")

    run(put(scans, ordinary(3)), dest, watch=delete, shard_pages=3)
    assert column(dest, "error") == [None, "The file does not exist.", None]
    (scans.parent / "away").rename(scans / "1.png")
    assert run(scans, dest).ok == 3


@pytest.mark.parametrize(("seed", "group_by"), [(0, "file"), (1, "folder")])
def test_no_history_of_absences_loses_a_row(scans, dest, tmp_path, monkeypatch, seed, group_by):
    monkeypatch.setattr("inkmill_worker.job.sharding.PART_PAGES", 4)
    rng, widths = random.Random(seed), iter(range(10, 1000))
    sources = [put(scans / name, {"z.png": next(widths)}) for name in "ab"]
    read = set()
    for _ in range(6):
        names = {f"{rng.choice('ab')}/{rng.choice('cd')}/{rng.randrange(9)}.tif" for _ in range(4)}
        new = sorted(name for name in names if not (scans / name).exists())
        put(scans, {name: [next(widths) for _ in range(rng.randint(1, 3))] for name in new})
        away = rng.choice(sorted(path for path in scans.rglob("*") if read and path.parent != scans) or [None])
        if away:
            away.rename(tmp_path / "away")
        with suppress(KeyboardInterrupt):
            run(sources, dest, OPTIONS, interrupt_at(rng.randint(2, 40)), group_by=group_by, shard_pages=2)
        pages = list(Results(dest).pages())
        assert len({(page.document, page.number) for page in pages}) == len(pages)
        before, read = read, {page.width for page in pages if page.status == "ok"}
        assert before <= read
        if away:
            (tmp_path / "away").rename(away)
    run(sources, dest, OPTIONS, group_by=group_by)
    run(sources, tmp_path / "fresh", OPTIONS, group_by=group_by)
    assert rows(dest) == rows(tmp_path / "fresh")


@pytest.mark.parametrize("source", [".", "list.txt", "book.json", "local nas/box.zip"])
def test_replacing_a_job_drops_the_rows_of_unseen_files_only_with_prune(library, dest, source):
    sources = [library / name for name in source.split()]
    run(sources, dest)
    before = tables_of(dest)
    with unmounted(library / "nas"):
        with pytest.raises(SetupError, match=r"add --prune|no file or folder"):
            run(sources, dest, OPTIONS, replace=True)
        assert tables_of(dest) == before
        run(sources[0], dest, OPTIONS, replace=True, prune=True)
    assert not {12, 15} & {*column(dest, "width")}


def test_giving_up_one_source_keeps_the_unseen_files_of_a_list_that_stays(library, scans, dest):
    run([library / "list.txt", put(scans, {"other.png": 30})], dest)
    with unmounted(library / "nas"):
        run(library / "list.txt", dest, replace=True)
    assert column(dest, "width") == [12, 10, 13, 14, 11]
