import hashlib
import io
from dataclasses import replace

import numpy as np
from PIL import Image

from harness.jobs import job_of
from inkmill.page import Page
from inkmill_worker.exporting.run import export
from inkmill_worker.store import open_store
from tests.export.support import book_page, exported, files_in, picture, with_scans


def pages_in(valid, read):
    """Each page's element, image and ALTO, once every checksum has been found right."""
    mets, files = valid("mets", read("mets.xml")), {}
    for file in mets.iterfind(".//{*}file"):
        files[file.get("ID")] = data = read(file[0].get("{http://www.w3.org/1999/xlink}href"))
        assert (file.get("CHECKSUM"), int(file.get("SIZE"))) == (hashlib.sha256(data).hexdigest(), len(data))
    return [(page, *(files[each.get("FILEID")] for each in page)) for page in mets.iterfind(".//{*}div[@TYPE='page']")]


def test_a_package_ties_scans_and_alto_together_in_order(valid, make_job, tmp_path):
    words = [chr(0x4E00 + number) + "卷" for number in range(20)]
    pages = [book_page(f"卷 & 一/{at}.jpg", 1, [word], None) for at, word in enumerate(words)]
    pages[1], pages[2] = replace(pages[1], details={"leaf": "7"}), Page(pages[2].document, 1).failed("Cut short.")
    package = exported(make_job(pages), "mets", workers=2) / "卷 & 一"
    found = pages_in(valid, lambda name: (package / name).read_bytes())
    assert [page.get("ORDER") for page, *_ in found] == [str(number) for number in range(1, 21)]
    assert found[1][0].get("ORDERLABEL") == "7"
    (failed,) = found.pop(2)
    assert failed.get("LABEL") == "[failed: Cut short.]"
    for page, image, alto in found:
        at, alto = int(page.get("ORDER")) - 1, valid("alto", alto)
        assert image == (tmp_path / "scans" / pages[at].document).read_bytes()
        assert alto.find(".//{*}String").get("CONTENT") == words[at]
        assert (package / "images" / alto.findtext(".//{*}fileName")).read_bytes() == image
    assert len(files_in(package)) == 2 * 19 + 1


def test_the_pages_of_one_file_become_images_without_loss(valid, tmp_path):
    frames = [picture(), picture(mode="1"), picture(mode="L")]
    (tmp_path / "scans").mkdir()
    frames[0].save(tmp_path / "scans/v.tif", save_all=True, append_images=frames[1:])
    job = job_of(tmp_path / "job", [book_page("v.tif", number) for number in (1, 2, 3)], sources=tmp_path / "scans")
    package = exported(job, "mets") / "v"
    for frame, (_, image, _) in zip(frames, pages_in(valid, lambda name: (package / name).read_bytes()), strict=True):
        assert np.array_equal(Image.open(io.BytesIO(image)), frame)


def test_a_package_with_a_lost_scan_is_left_as_it_was(make_job, tmp_path):
    out = exported(make_job([book_page(f"a/{number}.jpg", 1, ["天"]) for number in range(20)]), "mets")
    before = {name: (out / name).read_bytes() for name in files_in(out)}
    job = make_job([book_page(f"a/{number}.jpg", 1, ["地"]) for number in range(20)])
    (tmp_path / "scans/a/19.jpg").unlink()
    assert export(job, "mets", out, workers=2).problems == {"a/mets.xml": "a/19.jpg: The file does not exist."}
    assert {name: (out / name).read_bytes() for name in files_in(out)} == before


def test_packages_and_editions_go_from_s3_to_s3(valid, s3, tmp_path):
    pages, store = [book_page(f"冊/{number}.jpg", 1, ["天地"], None) for number in range(2)], open_store(s3)
    for name in files_in(with_scans(tmp_path, pages)):
        store.write(f"scans/{name}", (tmp_path / name).read_bytes())
    job = job_of(f"{s3}/job", pages, sources=f"{s3}/scans")
    for format, options in [("mets", {}), ("mets", {}), ("tei", {}), ("iiif", {"base_url": "https://example.org"})]:
        assert export(job, format, f"{s3}/out", workers=1, **options).files == 1
    assert len(pages_in(valid, lambda name: store.read(f"out/冊/{name}"))) == 2
    assert valid("tei", store.read("out/冊.xml")).find(".//{*}graphic").get("url") == "%E5%86%8A/0.jpg"
    assert "天地" in store.read("out/冊/manifest.json").decode()
    export(job, "text", f"{s3}/out", workers=1)
    store.write("out/冊.txt", b"mine")
    assert list(export(job, "text", f"{s3}/out", workers=1).problems) == ["冊.txt"]
    assert store.read("out/冊.txt") == b"mine"
