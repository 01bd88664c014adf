import csv
import json
import subprocess
import zipfile
from dataclasses import replace

import openpyxl
import pypdfium2 as pdfium
import pytest
from lxml import etree

from harness.jobs import job_of
from harness.servers import INKMILL
from inkmill.editing.edits import Edit
from inkmill.errors import InkmillError, UsageError
from inkmill.page import Page, Region
from inkmill_worker.exporting.formats import FORMATS
from inkmill_worker.exporting.run import export
from inkmill_worker.job.model import JobRequest
from inkmill_worker.job.progress import Status
from inkmill_worker.results import Results
from inkmill_worker.runners.embedded import run_local
from inkmill_worker.store import open_store
from tests.export.support import blank_page, book_page, exported, files_in, picture, with_scans
from tests.review.support import store_edit


def texts_in(pdf):
    return ["".join(page.get_textpage().get_text_range().split()) for page in pdfium.PdfDocument(pdf)]


def test_names_neither_clash_nor_lose_their_dots(tmp_path):
    long = "卷" * 83
    names = ["冊一/0001.jpg", "冊二/0001.jpg", "v1.2/p.1.jpg", "v1.2/p.2.jpg", "v1.2/p.2.tif", "x/A.jpg", "x/a.jpg"]
    pages = [blank_page(name) for name in [*names, f"x/{long}1.jpg", f"x/{long}2.jpg", "scans/1.jpg", "top.jpg"]]
    pages += [blank_page(name, number) for name in ("x.pdf", "y.1.tif") for number in (1, 2)]
    job = job_of(tmp_path / "job", pages)
    assert files_in(exported(job, "alto")) == sorted(
        [
            *("冊一/0001.xml", "冊二/0001.xml", "v1.2/p.1.xml", "v1.2/p.2.jpg.xml", "v1.2/p.2.tif.xml", "scans/1.xml"),
            *("x/A.jpg.xml", "x/a.jpg (2).xml", f"x/{long[:77]}卷.xml", f"x/{long[:78]} (2).xml", "top.xml"),
            *("x.pdf/0001.xml", "x.pdf/0002.xml", "y.1/0001.xml", "y.1/0002.xml"),
        ]
    )
    volumes = ["冊一", "冊二", "v1.2", "x", "x.pdf", "y.1", "scans", "scans (2)"]
    assert files_in(exported(job, "text")) == sorted(f"{volume}.txt" for volume in volumes)


def test_a_volume_shared_among_processes_keeps_its_order(make_job, tmp_path):
    words = [chr(0x4E00 + number) + "卷" for number in range(30)]
    pages = [book_page(f"{'b' if at == 9 else 'a'}/{at}.jpg", 1, [word], None) for at, word in enumerate(words)]
    job = make_job(pages)
    del words[9]
    assert (exported(job, "text", workers=3) / "a.txt").read_text().split("\n")[1::2] == words
    assert texts_in(exported(job, "pdf", workers=3) / "a.pdf") == words
    whole = (tmp_path / "pdf/a.pdf").read_bytes()
    assert (exported(job, "pdf") / "a.pdf").read_bytes() == whole


def test_failed_and_blank_pages_keep_their_places(make_job, tmp_path):
    job = make_job(
        [Page("a/1.jpg", 1).failed("Cut short."), blank_page("a/2.jpg"), book_page("a/3.jpg", 1, ["天"], None)]
    )
    text = "<pb:1 1.jpg> [failed: Cut short.]\n<pb:2 2.jpg> [blank]\n<pb:3 3.jpg>\n天\n"
    assert (exported(job, "text") / "a.txt").read_text() == text
    assert texts_in(exported(job, "pdf") / "a.pdf") == ["Thispagecouldnotberead.Cutshort.", "", "天"]
    rows = csv.DictReader((exported(job, "csv") / "pages.csv").open(encoding="utf-8-sig"))
    assert [row["status"] for row in rows] == ["failed", "blank", "ok"]
    done = subprocess.run(
        [*INKMILL, "export", job, "--format", "alto", "--out", tmp_path / "alto"], capture_output=True
    )
    assert (done.returncode, files_in(tmp_path / "alto")) == (3, ["a/2.xml", "a/3.xml"])
    assert b"1 page had failed" in done.stdout
    assert etree.parse(tmp_path / "alto/a/3.xml").find(".//{*}Page").get("PHYSICAL_IMG_NR") == "3"


def test_every_format_has_the_corrections(make_job):
    page = book_page("a/1.jpg", 1, ["天地元黃"], None)
    results, glyph = Results(job := make_job([page])), page.regions[3]
    store_edit(results, "a/1.jpg", 1, Edit("set", 0, "glyph", glyph.box, "元", "玄"))
    for format, name in [("text", "a.txt"), ("alto", "a/1.xml"), ("page", "a/1.xml"), ("csv", "lines.csv")]:
        assert "天地玄黃" in (exported(job, format) / name).read_text()
    for format, name in [("tei", "a.xml"), ("mets", "a/alto/0001.xml")]:
        assert "天地玄黃" in (exported(job, format) / name).read_text()
    assert "天地玄黃" in (exported(job, "iiif", base_url="https://example.org") / "a/manifest.json").read_text()
    assert ">玄<" in (exported(job, "hocr") / "a/1.hocr").read_text()
    assert texts_in(exported(job, "pdf") / "a.pdf") == ["天地玄黃"]
    assert openpyxl.load_workbook(exported(job, "xlsx") / "books.xlsx")["pages"]["H2"].value == "天地玄黃"


def test_a_correction_that_is_set_aside_is_named(make_job, tmp_path):
    page = book_page("a/1.jpg", 1, ["天地元黃"], None)
    store_edit(Results(job := make_job([page])), "a/1.jpg", 1, Edit("set", 0, "glyph", page.regions[3].box, "元", "玄"))
    picture(mode="L").save(tmp_path / "scans/a/1.jpg")
    job_of(job, [page], sources=tmp_path / "scans")
    command = [*INKMILL, "export", job, "--format", "text", "--out", tmp_path / "out", "--workers", "1"]
    assert "a/1.jpg, page 1, is set aside" in subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "天地元黃" in (tmp_path / "out/a.txt").read_text()


def test_a_lost_scan_costs_only_its_volume_and_leaves_the_earlier_file(make_job, tmp_path):
    job = make_job([blank_page(f"{volume}/{number}.jpg") for volume in "abc" for number in range(9)])
    earlier = (exported(job, "pdf") / "a.pdf").read_bytes()
    (tmp_path / "scans/a/8.jpg").unlink()
    (tmp_path / "scans/b/0.jpg").write_bytes(b"other")
    outcome = export(job, "pdf", tmp_path / "pdf", workers=4)
    assert outcome.files == 1
    assert outcome.problems["a.pdf"] == "a/8.jpg: The file does not exist."
    assert "changed" in outcome.problems["b.pdf"]
    assert (tmp_path / "pdf/a.pdf").read_bytes() == earlier


def test_an_export_harms_neither_inputs_nor_tables(make_job, tmp_path):
    job = make_job([blank_page("a.pdf", 1), blank_page("a.pdf", 2), blank_page("pages/1.jpg")])
    before = files_in(tmp_path)
    for format, out, cause in [("pdf", "scans", "replace"), ("pdf", "scans/out", "next run"), ("alto", "job", "own")]:
        with pytest.raises(UsageError, match=cause):
            export(job, format, tmp_path / out)
    assert files_in(tmp_path) == before


def test_an_unfinished_job_is_exported_only_on_request(make_job, monkeypatch):
    job = make_job([blank_page("a.jpg")])
    monkeypatch.setattr(Results, "status", lambda _: Status("stopped", 0, 1, 0, 5, 0))
    with pytest.raises(InkmillError, match="--unfinished"):
        exported(job, "text")
    assert files_in(exported(job, "text", unfinished=True)) == ["scans.txt"]


def test_contracts_link_to_their_evidence(make_job):
    details = {"party": "=Buyer", "role": "party", "evidence": "place.jpg"}
    place = Region(0, "signature_field", (10, 10, 200, 60), 0.9, order=0, label="empty", details=details)
    job = make_job(
        [replace(blank_page("a.jpg"), status="ok", regions=[place], evidence={"place.jpg": b"crop"})], "signatures"
    )
    out = exported(job, "xlsx")
    headings, cells = openpyxl.load_workbook(out / "signatures.xlsx")["contracts"]
    row = {heading.value: cell for heading, cell in zip(headings, cells, strict=True)}
    assert (row["verdict"].value, row["missing"].value) == ("unsigned", "=Buyer")
    assert (out / row["evidence"].hyperlink.target.replace("\\", "/")).read_bytes() == b"crop"
    assert files_in(exported(job, "csv")) == ["contracts.csv", "places.csv"]


def test_archives_manifests_and_grouped_folders_are_volumes(tmp_path):
    scans = with_scans(tmp_path / "scans", [blank_page("loose/1.jpg"), blank_page("loose/2.jpg")])
    picture().save(scans / "loose/3.tif", save_all=True, append_images=[picture()])
    with zipfile.ZipFile(scans / "packed.zip", "w") as archive:
        archive.write(scans / "loose/1.jpg", "1.jpg")
    with_scans(tmp_path / "iiif", [blank_page("1.jpg"), blank_page("2.jpg")])
    canvases = [{"label": f"{n}a", "images": [{"resource": {"@id": f"{n}.jpg"}}]} for n in (2, 1)]
    manifest = {"@type": "sc:Manifest", "sequences": [{"canvases": canvases}]}
    (tmp_path / "iiif/book.json").write_text(json.dumps(manifest))
    sources = [str(scans), str(tmp_path / "iiif/book.json")]
    run_local(JobRequest("print", sources, str(job := tmp_path / "job"), workers=1, group_by="folder"))
    out = exported(job, "pdf")
    assert {name: len(texts_in(out / name)) for name in files_in(out)} == {
        "book.pdf": 2,
        "loose.pdf": 4,
        "packed.pdf": 1,
    }
    assert (exported(job, "text") / "book.txt").read_text().startswith("<pb:1 2a>")
    assert files_in(exported(job, "page")) == [
        *("book/0001.xml", "book/0002.xml", "loose/1.xml", "loose/2.xml"),
        *("loose/3/0001.xml", "loose/3/0002.xml", "packed.zip/1.xml"),
    ]


def test_scans_results_and_exports_can_all_be_in_s3(s3, tmp_path):
    pages, store = [book_page(f"冊/{number}.jpg", 1, ["天地"], None) for number in range(3)], open_store(s3)
    for name in files_in(with_scans(tmp_path, pages)):
        store.write(f"scans/{name}", (tmp_path / name).read_bytes())
    job = job_of(f"{s3}/job", pages, sources=f"{s3}/scans")
    for format in ("pdf", "hocr", "csv", "xlsx"):
        export(job, format, f"{s3}/out", workers=1)
    names = ["books.xlsx", "lines.csv", "pages.csv", "冊.pdf", "冊/0.hocr", "冊/1.hocr", "冊/2.hocr"]
    assert sorted(file.key for file in store.list("out") if "/." not in file.key) == [f"out/{name}" for name in names]
    assert texts_in(store.read("out/冊.pdf")) == ["天地"] * 3


def test_every_format_has_the_text_of_a_new_kind_of_region(make_job):
    barcode = Region(0, "barcode", (100, 100, 400, 160), 0.9, text="ZX4711")
    job = make_job([replace(blank_page("a/1.jpg"), status="ok", text=None, regions=[barcode])], "print")
    for format in FORMATS:
        out = exported(job, format, base_url="https://example.org" if format == "iiif" else None)
        if format == "pdf":
            assert texts_in(out / "a.pdf") == ["ZX4711"]
        elif format == "xlsx":
            assert openpyxl.load_workbook(out / "print.xlsx")["pages"]["H2"].value == "ZX4711"
        else:
            assert any(b"ZX4711" in (out / name).read_bytes() for name in files_in(out)), format
