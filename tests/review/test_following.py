"""Corrections follow a scan's content, and those that apply nowhere are named."""

import json
import os
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

import inkmill
from inkmill.editing.edits import Edit
from inkmill.forms.enrolment.form_file import read_forms
from inkmill.pipeline import load_pipeline
from inkmill_worker.corrections import review_of, reviewed_pages, set_aside
from inkmill_worker.corrections.applying import Applier, PageEdit, Prediction, extent_of
from inkmill_worker.corrections.ledger import Action
from inkmill_worker.corrections.scans import ScanLink, ScanMatch, SourcePageKey, links_between
from inkmill_worker.job.model import JobRequest
from inkmill_worker.results import DocumentResult, Results
from inkmill_worker.review.editing import save
from inkmill_worker.review.pages import history, overview
from inkmill_worker.runners.embedded import run_local
from inkmill_worker.search.index import Index
from tests.inputs.test_iiif import book, manifest, site  # noqa: F401
from tests.review.support import bill, change_to, contract, correct, draw_scans, leaf, pages_in, reread, verdicts_in

RELEASED = Path(__file__).parent / "released"
RELEASED_MODIFIED = 1_790_000_000_123_456_789
GAP = (510, 148, 560, 198)


@pytest.fixture
def scans(tmp_path):
    return tmp_path / "scans"


@pytest.fixture
def corrected_page(indexed, scans):
    index = indexed([page := leaf(["子日"])], sources=draw_scans(scans, [page]))
    correct(index, "日", text="曰")
    correct(index, None, "draw", "學", box=GAP)
    return page


def texts_in(dest):
    return [page.text for page in pages_in(dest)]


def test_through_a_rename_and_to_every_copy(corrected_page, indexed, scans, dest):
    names = ["moved/a.png", "moved/b.png"]
    (scans / "moved").mkdir()
    for name in names:
        shutil.copy(scans / "book/1.png", scans / name)
    index = indexed(copies := [reread(replace(corrected_page, document=name)) for name in names], sources=scans)
    assert texts_in(dest) == ["子曰學"] * 2
    assert set_aside(Results(dest)) == []
    save(index, [change_to(copy, "子", "insert", "孔", before=True) for copy in copies])
    assert texts_in(dest) == ["孔子曰學"] * 2
    assert [units[1::2] for (units,) in index.db("SELECT units FROM texts")] == ["孔子曰學"] * 2


def test_not_to_another_scan_of_the_same_name_size_and_time(corrected_page, indexed, scans, dest):
    file = scans / "book/1.png"
    times, data = file.stat(), file.read_bytes()
    file.write_bytes(data[:-1] + b"!")
    os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))
    index = indexed([corrected_page], sources=scans)
    assert (texts_in(dest), review_of(pages_in(dest)[0].details)["set_aside"]) == (["子日"], 2)
    assert set_aside(Results(dest))[0] == (
        'Correction 1 ("日 → 曰") on book/1.png, page 1, is set aside: the scan has changed.'
    )
    assert [action["reasons"][0]["reason"] for action in history(index, 9)] == ["the scan has changed"] * 2
    file.write_bytes(data)
    indexed([corrected_page], sources=scans)
    assert texts_in(dest) == ["子曰學"]


def test_those_of_a_scan_that_is_gone_are_named(corrected_page, indexed, scans, dest):
    index = indexed([other := leaf(["而時"], "book/2.png")], sources=draw_scans(scans, [leaf(["而時"], "book/2.png")]))
    assert texts_in(dest) == [other.text]
    assert ["book/1.png" in line and "not among" in line for line in set_aside(Results(dest))] == [True] * 2
    assert (len(history(index, 9, only_set_aside=True)), overview(index)["without_scan"]) == (2, 2)


def test_into_a_second_source_a_zip_archive_and_a_folder_document(tmp_path, dest, trivial):
    for volume, text in (("one", "子"), ("two", "曰")):
        draw_scans(tmp_path / volume, [leaf([text], "1.png")])
    run_local(request := JobRequest("trivial", [str(tmp_path / "one")], str(dest)))
    (index := Index(str(dest))).sync()
    correct(index, None, "check")

    def checked(**changes):
        run_local(replace(request, **changes))
        return [(page.document, page.number) for page in reviewed_pages(Results(dest))]

    assert checked(sources=[str(tmp_path / "one"), str(tmp_path / "two")]) == [("one/1.png", 1)]
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.write(tmp_path / "two/1.png", "book/a.png")
        archive.write(tmp_path / "one/1.png", "book/b.png")
    ((_, number),) = checked(sources=[str(tmp_path / "all.zip")], group_by="folder", replace=True)
    assert number == 2


def test_from_a_manifests_canvas_to_the_same_image_on_disk(site, scans, dest, trivial):  # noqa: F811
    run_local(request := JobRequest("trivial", [book(site, 2)], str(dest)))
    (index := Index(str(dest))).sync()
    correct(index, None, "check")
    site.files["/book"] = manifest({"id": "1"}, {"id": "0"})
    run_local(replace(request, replace=True))
    assert [(page.number, page.width) for page in reviewed_pages(Results(dest))] == [(2, 20)]
    scans.mkdir()
    (scans / "saved.jpg").write_bytes(site.files["/0"])
    run_local(replace(request, sources=[str(scans)], replace=True, prune=True))
    assert [page.document for page in reviewed_pages(Results(dest))] == ["saved.jpg"]


def test_a_verdict_belongs_to_all_the_pages_that_it_was_given_on():
    """Two contracts of the same size begin with the same cover."""
    cover, one, other = (SourcePageKey("a", 1, 9, "", digest) for digest in ("cover", "one", "other"))
    ruling = PageEdit(
        Action("", number=1), Edit("verdict", text="signed", details=extent_of([cover, one])), ScanMatch.SAME
    )
    page, pipeline = contract("a", "empty"), load_pipeline("signatures")

    def verdict(second):
        predictions = [Prediction(page, cover, [ruling]), Prediction(replace(page, number=2), second, [])]
        return Applier(None, type(pipeline)).document(
            DocumentResult("a", 2, 0, "unsigned"), predictions, pipeline.judge
        )[0]

    assert (verdict(one).verdict, verdict(other).verdict) == ("signed", "unsigned")


def key(file, size=9, version="1", digest=""):
    return SourcePageKey(file, 1, size, version, digest)


@pytest.mark.parametrize(
    ("corrected", "pages", "expected"),
    [
        (key("1.tif"), [key("v1/1.tif", digest="a"), key("v1/2.tif", digest="b")], [ScanMatch.SAME, None]),
        (key("1.tif"), [key("v1/1.tif", digest="a"), key("v2/1.tif", digest="b")], [ScanMatch.OTHER, None]),
        (key("1.jpg"), [key("1.jpg", 8, "2", "b"), key("2.jpg", digest="a")], [None, ScanMatch.SAME]),
        (key("1.jpg"), [key("1.jpg", 8, "2", "b")], [ScanMatch.OTHER]),
        (key("1.jpg"), [key("1.jpg", 9, "2", "b")], [ScanMatch.LIKELY]),
        (key("1.jpg"), [key("2.jpg", 9, "2", "b")], [None]),
        (
            key("https://a/c1", 0, ""),
            [key("https://a/c2", 0, "", "b"), key("https://a/c1", 0, "", "a")],
            [None, ScanMatch.SAME],
        ),
        (key("https://a/c1", 0, "", "a"), [key("https://a/c1", 0, "", "b")], [ScanMatch.LIKELY]),
        (key("https://ann:secret@a/c1", 0, ""), [key("https://a/c1", 0, "", "a")], [ScanMatch.SAME]),
        (key("a/1.jpg", 0, "", "a"), [key("a/1.jpg", 0, "", "b")], [ScanMatch.OTHER]),
    ],
)
def test_without_equal_digests_names_sizes_and_times_decide(corrected, pages, expected):
    links = links_between([corrected], pages, {})
    assert [links.get(page, [ScanLink(corrected, None)])[0].match for page in pages] == expected


def test_copies_that_were_corrected_apart_keep_their_own():
    one, other = key("a.jpg"), key("b.jpg", version="2")
    pages = [one._replace(digest="x"), other._replace(digest="x"), key("c.jpg", version="3", digest="x")]
    links = links_between([one, other], pages, {})
    assert [[link.corrected for link in links[page]] for page in pages] == [[one], [other], [one]]


@pytest.fixture(params=["books", "signatures", "forms"])
def released(request, dest, scans):
    """A job that release 0.1.0 wrote and corrected, and what that release made of it."""
    shutil.copytree(RELEASED / request.param / "job", dest)
    shutil.copytree(RELEASED / request.param / "scans", scans)
    for file in scans.rglob("*.png"):
        os.utime(file, ns=(RELEASED_MODIFIED, RELEASED_MODIFIED))
    return json.loads((RELEASED / request.param / "corrected.json").read_text())


def outcome_in(dest):
    return {"texts": texts_in(dest), "verdicts": list(verdicts_in(dest).values())}


def read_again(indexed, dest, scans, rename=str, copy=False):
    results = Results(dest)
    pages = [replace(page, evidence=dict(page.evidence)) for page in results.pages()]
    for page in pages:
        (target := scans / rename(page.document)).parent.mkdir(parents=True, exist_ok=True)
        (scans / page.document).rename(target)
        if copy:
            os.utime(target)
    return indexed([replace(page, document=rename(page.document)) for page in pages], results.pipeline, sources=scans)


def test_released_corrections_apply_as_they_did(released, dest):
    assert (outcome_in(dest), set_aside(Results(dest))) == (released, [])
    (index := Index(str(dest))).sync()
    assert all(action["page"] and not action["set_aside"] for action in history(index, 99))


@pytest.mark.parametrize(
    "steps",
    [
        [{"rename": "volume/{}".format}],
        [{"rename": lambda name: name.replace(".", "-renamed.")}],
        [{"copy": True}],
        [{}, {"rename": lambda name: name.replace(".", "-copy."), "copy": True}],
    ],
    ids=["source added", "renamed", "copied back", "read again, then copied and renamed"],
)
def test_released_corrections_follow_their_scans_after_an_upgrade(released, indexed, dest, scans, steps):
    for step in steps:
        read_again(indexed, dest, scans, **step)
        assert (set_aside(Results(dest), remember=True), outcome_in(dest)) == ([], released)


@pytest.mark.parametrize("released", ["books"], indirect=True)
def test_new_corrections_to_released_results_go_with_the_old(released, indexed, dest, scans):
    (index := Index(str(dest))).sync()
    correct(index, "習", text="𦒔")
    read_again(indexed, dest, scans, "volume/{}".format)
    assert texts_in(dest)[0] == released["texts"][0].replace("習", "𦒔")


@pytest.mark.parametrize("released", ["forms"], indirect=True)
def test_an_unknown_bill_that_was_called_right_is_read_once_its_form_is_known(released, indexed, dest, scans):
    indexed([bill("new.png", amount="7.00")], "forms", sources=scans)
    assert texts_in(dest) == ["7.00"]
    assert "since been read" in set_aside(Results(dest))[-1]


def test_a_corrected_file_whose_row_has_no_digest_is_hashed_before_it_is_copied(indexed, dest, scans, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr("harness.jobs.page_digests", lambda document, pages: [None])
        correct(indexed([page := leaf(["子日"])], sources=draw_scans(scans, [page])), "日", text="曰")
    set_aside(Results(dest), remember=True)
    read_again(indexed, dest, scans, lambda name: "copy.png", copy=True)
    assert texts_in(dest) == ["子曰"]


def test_a_released_form_folder_still_knows_its_bill(tmp_path):
    folder = shutil.copytree(RELEASED / "form-folder", tmp_path / "forms")
    assert [dict(form.fields) for form in read_forms(folder)] == [{"total": "amount"}]
    (page,) = inkmill.read(folder / "Water/1.jpg", pipeline="forms", forms=str(folder))
    assert page.label == "Water" and page.regions[-1].details["value"]
