"""What an export may replace, and what it must notice."""

import os
import shutil
import subprocess

import pytest

from harness.jobs import job_of
from harness.servers import INKMILL
from inkmill.errors import UsageError
from inkmill_worker.exporting.formats import FORMATS
from inkmill_worker.exporting.run import export
from tests.export.support import book_page, files_in, with_scans


def options(format):
    return {"workers": 1, "base_url": "https://example.org" if format == "iiif" else None}


@pytest.mark.parametrize("format", ["text", "alto", "csv", "mets"])
def test_an_earlier_export_is_replaced_unless_it_was_edited(make_job, tmp_path, format):
    def run(text):
        records = shutil.copytree(kept, tmp_path / text) if kept.exists() else None
        job = make_job([book_page("a/1.jpg", 1, [text])])
        if records:
            shutil.copytree(records, kept, dirs_exist_ok=True)
            shutil.rmtree(records)
        return export(job, format, out, **options(format))

    out, kept = tmp_path / "out", tmp_path / "job/_job/exports"
    assert not run("天").problems
    assert not run("地").problems
    assert not list(out.rglob(".*"))
    subprocess.run(["sha256sum", "--check", "--quiet", *kept.rglob("*.sha256")], cwd=out, check=True)
    edited = out / files_in(out)[0]
    assert "地" in edited.read_text()

    edited.write_text("Proofread all night.")
    (cause,) = run("玄").problems.values()
    assert f"{edited} has been changed" in cause
    assert edited.read_text() == "Proofread all night."

    shutil.rmtree(kept)  # As in a folder that release 0.1.0 exported to.
    assert not run("玄").problems
    assert "玄" in edited.read_text()


def test_results_that_can_only_be_read_are_exported(make_job, tmp_path):
    job = make_job([book_page("a/1.jpg")])
    (job / "_job/exports").symlink_to("nowhere")  # No folder can be made there, even by root.
    assert not export(job, "text", tmp_path / "out", workers=1).problems
    assert files_in(tmp_path / "out") == ["a.txt"]


def test_a_user_s_file_beside_the_scans_costs_only_its_own_page(make_job, tmp_path):
    job = make_job([book_page("1.jpg"), book_page("2.jpg")])
    (tmp_path / "scans/1.xml").write_text("mine")
    command = [*INKMILL, "export", job, "--format", "alto", "--out", tmp_path / "scans", "--workers", "1"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout.split(" to ")[0]) == (1, "Wrote 1 file")
    assert "1.xml was not written" in done.stderr
    assert (tmp_path / "scans/1.xml").read_text() == "mine"
    assert "2.xml" in export(job, "page", tmp_path / "scans", workers=1).problems


def test_packages_stay_out_of_the_inputs_even_through_a_link(tmp_path):
    pages = [book_page("a/images/0001.jpg"), book_page("a/cover.jpg")]
    job = job_of(tmp_path / "job", pages, sources=with_scans(tmp_path / "scans", pages))
    (tmp_path / "out").mkdir()
    (tmp_path / "out/a").symlink_to(tmp_path / "scans/a")
    for format in ("mets", "iiif"):
        for out in ("scans/out", "out"):
            with pytest.raises(UsageError, match=r"next run|the input"):
                export(job, format, tmp_path / out, **options(format))
    assert files_in(tmp_path / "scans") == ["a/cover.jpg", "a/images/0001.jpg"]


@pytest.mark.parametrize("format", [name for name, format in FORMATS.items() if format.holds_scans])
def test_a_scan_is_known_by_its_content(make_job, tmp_path, format):
    job, scan = make_job([book_page("a/1.jpg")]), tmp_path / "scans/a/1.jpg"
    before = scan.stat()
    os.utime(scan, (1, 1))
    assert not export(job, format, tmp_path / "out", **options(format)).problems
    data = bytearray(scan.read_bytes())
    data[30] += 1  # A quantisation step: the picture changes, and neither its size nor the file's does.
    scan.write_bytes(data)
    os.utime(scan, ns=(before.st_atime_ns, before.st_mtime_ns))
    (cause,) = export(job, format, tmp_path / "out", **options(format)).problems.values()
    assert cause.startswith("a/1.jpg: The file has changed")
