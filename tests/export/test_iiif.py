import json
import shutil
from copy import deepcopy
from dataclasses import replace
from urllib.parse import unquote

import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from harness import jobs
from inkmill.errors import UsageError
from inkmill.export.iiif_upgrade import upgraded
from inkmill.page import Page
from inkmill_worker.exporting.formats import FORMATS
from inkmill_worker.exporting.run import export
from inkmill_worker.sources import list_sources
from tests.export.support import SIZE, blank_page, book_page, exported, files_in, picture, print_page

VIEWER = """<!doctype html><meta charset="utf-8"><div id="viewer"></div><script src="mirador.min.js"></script><script>
const windows = [{manifestId: new URLSearchParams(location.search).get("manifest"), sideBarPanel: "annotations"}];
Mirador.viewer({id: "viewer", windows, window: {sideBarOpen: true}});
</script>"""
QUIET = "--disable-background-networking --disable-component-update --disable-sync --no-first-run --disable-quic"
PATIENCE = 120_000


@pytest.fixture
def manifest_in(format_checks, monkeypatch):
    """Reads a manifest, which must fit the models that the IIIF Consortium generates from its schema."""
    monkeypatch.syspath_prepend(format_checks)
    import iiif_prezi3

    def checked(node):
        """Each resource on its own: within its parent, a faulty one would pass for a reference."""
        kind = node.get("type")
        if kind == "Annotation" or ("items" in node and kind in ("Manifest", "Canvas", "AnnotationPage", "Range")):
            assert node["id"].startswith("http")
            getattr(iiif_prezi3, kind)(**deepcopy(node))
        return node

    def read(path):
        return json.loads(path.read_text(), object_hook=checked)

    return read


@pytest.fixture
def library_job(website, tmp_path, monkeypatch):
    """A job of ready pages, as if read from a manifest on the website."""

    def make(manifest, pages, address=None):
        (website.root / "book.json").write_text(json.dumps(manifest))
        entries = list(list_sources([address or f"{website.url}/book.json"]))
        origins = [jobs.tables.Origin(entry.address, 1, 1, json.dumps(entry)) for entry in entries]
        monkeypatch.setattr(jobs, "_origin", lambda page, *_: origins[page.number - 1])
        pages = [replace(page, document=entries[0].document, number=at) for at, page in enumerate(pages, 1)]
        return jobs.job_of(tmp_path / "job", pages)

    return make


def with_service(website, name):
    """An image service of level 0, which has only the whole image."""
    for size in ("full", "max", "900,", "900,1300"):
        (folder := website.root / f"{name}/full/{size}/0").mkdir(parents=True)
        picture().save(folder / "default.jpg")
    id, profile = f"{website.url}/{name}", "http://iiif.io/api/image/2/level0.json"
    service = {"@context": "http://iiif.io/api/image/2/context.json", "@id": id, "profile": profile}
    sizes = {"width": SIZE[0], "height": SIZE[1]}
    facts = {"protocol": "http://iiif.io/api/image", "profile": [profile], "sizes": [sizes], **sizes}
    (website.root / name / "info.json").write_text(json.dumps(service | facts))
    return service


def version_2(website, pages=2):
    url = website.url
    canvases = [
        {
            **{"@id": f"{url}/canvas/{at}", "@type": "sc:Canvas", "label": f"{at}a", "width": 1800, "height": "2600"},
            "images": [{"resource": {"@id": service["@id"], "service": service}, "on": f"{url}/canvas/{at}"}],
        }
        for at in range(1, pages + 1)
        for service in [with_service(website, f"image{at}")]
    ]
    for canvas in canvases:
        canvas["images"][0]["resource"]["@id"] += "/full/full/0/default.jpg"
    return {
        **{"@id": f"{url}/book.json", "@type": "sc:Manifest", "attribution": "A library", "logo": f"{url}/logo.png"},
        "label": [{"@value": "論語", "@language": "zh"}, "Analects"],
        "license": ["https://creativecommons.org/licenses/by/4.0/", f"{url}/terms"],
        "sequences": [{"viewingHint": "individuals", "canvases": canvases}],
        "structures": [
            {"@id": f"{url}/range/0", "label": "Contents", "ranges": [f"{url}/range/1"]},
            {"@id": f"{url}/range/1", "label": "學而", "canvases": [f"{url}/canvas/1"], "within": f"{url}/range/0"},
        ],
    }


def version_3(website, query=""):
    picture().save(website.root / "1.jpg")
    url = website.url
    body = {"id": f"{url}/1.jpg{query}", "type": "Image", "service": [{"id": f"{url}/1", "type": "ImageService3"}]}
    painting = {"id": f"{url}/p", "type": "Annotation", "motivation": "painting", "body": body}
    painting["target"] = f"{url}/canvas#xywh=100,200,450,650"
    canvas = {"id": f"{url}/canvas", "type": "Canvas", "width": 1000, "height": 1000}
    canvas["items"] = [{"id": f"{url}/page", "type": "AnnotationPage", "items": [painting]}]
    canvas["annotations"] = [{"id": f"{url}/comments", "type": "AnnotationPage"}]
    return {"id": f"{url}/book.json", "type": "Manifest", "label": {"en": ["Book"]}, "items": [canvas]}


def lines_on(canvas):
    return [
        (item["body"]["value"], item["target"].partition("#xywh=")[2]) for item in canvas["annotations"][-1]["items"]
    ]


def test_scans_are_copied_upright_under_the_base_url(manifest_in, make_job, tmp_path):
    pages = [book_page(f"冊 #1/{at}.jpg", 1, ["天"], None, rotation=turn) for at, turn in enumerate([0, 90])]
    job = make_job([*pages, Page("冊 #1/2.jpg", 1).failed("Cut."), blank_page("冊 #1/3.jpg")])
    out = exported(job, "iiif", base_url="https://example.org/書 庫/")
    manifest = manifest_in(out / "冊 #1/manifest.json")
    assert manifest["id"] == "https://example.org/%E6%9B%B8%20%E5%BA%AB/%E5%86%8A%20%231/manifest.json"
    assert manifest["viewingDirection"] == "right-to-left"
    assert [canvas["label"]["none"] for canvas in manifest["items"]] == [["1"], ["2"], ["3 [failed: Cut.]"], ["4"]]
    for canvas in manifest["items"][:2]:
        image = Image.open(out / unquote(canvas["items"][0]["items"][0]["body"]["id"]).partition("書 庫/")[2])
        assert image.size == (canvas["width"], canvas["height"]) == SIZE
        assert max(image.getpixel((10, 10))) < 20
        assert lines_on(canvas) == [("天", "773,100,54,50")]
    assert (out / "冊 #1/images/0001.jpg").read_bytes() == (tmp_path / "scans/冊 #1/0.jpg").read_bytes()


def test_print_turns_from_left_to_right(manifest_in, make_job):
    out = exported(make_job([print_page()], "print"), "iiif", base_url="https://example.org")
    assert manifest_in(out / "scans/manifest.json")["viewingDirection"] == "left-to-right"


@pytest.mark.parametrize(
    "url", [None, "example.org", "http://[", "https://me:secret@example.org", "https://a.org/?k=1"]
)
def test_scans_need_a_base_url_that_can_be_published(make_job, tmp_path, url):
    with pytest.raises(UsageError, match="--base-url") as refusal:
        export(make_job([book_page()]), "iiif", tmp_path / "out", base_url=url)
    assert "secret" not in str(refusal.value)
    assert not (tmp_path / "out").exists()


def test_a_manifest_of_version_2_keeps_its_canvases_services_and_terms(manifest_in, library_job, website):
    page = book_page(columns=["天"], margin=None)
    out = exported(library_job(version_2(website), [page, Page("", 2).failed("Busy.")]), "iiif")
    (name,) = files_in(out)
    manifest, url = manifest_in(out / name), website.url
    first, second = manifest["items"]
    assert (first["id"], first["label"], first["height"]) == (f"{url}/canvas/1", {"none": ["1a"]}, 2600)
    assert lines_on(first) == [("天", "1546,200,108,100")]
    (service,) = second["items"][0]["items"][0]["body"]["service"]
    assert (service["@id"], service["@type"]) == (f"{url}/image2", "ImageService2")
    assert manifest["label"] == {"zh": ["論語"], "none": ["Analects"]}
    assert manifest["requiredStatement"]["value"] == {"none": ["A library"]}
    assert manifest["rights"] == "http://creativecommons.org/licenses/by/4.0/"
    assert manifest["metadata"][0]["value"] == {"none": [f"{url}/terms"]}
    (contents,) = manifest["structures"]
    assert [part["items"] for part in contents["items"]] == [[{"id": first["id"], "type": "Canvas"}]]


def test_a_real_manifest_of_version_2_is_upgraded(manifest_in, shared_data, tmp_path):
    source = json.loads((shared_data / "formats/iiif_v2_manifest.json").read_text())
    (tmp_path / "3.json").write_text(json.dumps(upgraded(source)))
    canvases = manifest_in(tmp_path / "3.json")["items"]
    assert [canvas["id"] for canvas in canvases] == [canvas["@id"] for canvas in source["sequences"][0]["canvases"]]


def places_in(node):
    for key, value in node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ():
        yield node, key
        yield from places_in(value)


def test_a_careless_manifest_is_upgraded_as_far_as_it_goes(website):
    source = version_2(website)
    for node, key in list(places_in(source)):
        kept = node[key]
        for odd in (None, "", "text", 7, [], [None], {}, [kept, kept], {"@id": 7}, {"@id": [1]}):
            node[key] = odd
            assert upgraded(source)["type"] == "Manifest"
        node[key] = kept


def test_a_manifest_of_version_3_only_gains_the_text(manifest_in, library_job, website):
    source = version_3(website)
    job = library_job(source, [book_page(columns=["天"], margin=None, rotation=180)])
    out = exported(job, "iiif")
    manifest = manifest_in(path := out / files_in(out)[0])
    assert lines_on(manifest["items"][0]) == [("天", "136,775,27,25")]
    manifest["items"][0]["annotations"].pop()
    assert {name: manifest[name] for name in source} == source

    published = shutil.copy(path, website.root / "book.json").read_text()
    assert (exported(job, "iiif") / files_in(out)[0]).read_text() == published
    (website.root / "book.json").write_text(published.replace("/canvas", "/other"))
    assert "no longer has the canvas" in "".join(export(job, "iiif", out, workers=1).problems.values())
    (website.root / "book.json").unlink()
    assert "404" in "".join(export(job, "iiif", out, workers=1).problems.values())


def test_no_secret_of_an_address_is_exported(library_job, website):
    """The rows hold them here, as those of release 0.1.0 do."""
    source = version_3(website, "?v=2&X-Amz-Signature=hunter2")
    del source["items"][0]["items"][0]["items"][0]["body"]["service"]
    source["summary"] = {"en": [f'<a href="{website.url}/about?token=hunter2">About</a>']}
    address = f"{website.url.replace('://', '://reader:hunter2@')}/book.json?access_token=hunter2"
    job = library_job(source, [book_page()], address)
    for format in FORMATS:
        out = exported(job, format)
        written = b"".join(name.encode() + (out / name).read_bytes() for name in files_in(out))
        assert b"hunter2" not in written, format
        assert (b"/1.jpg?v=2" in written) == (format not in ("pdf", "csv", "xlsx")), format


def test_a_manifest_of_local_files_keeps_its_labels(manifest_in, library_job, website):
    picture().save(website.root / "1.jpg")
    source = {"label": "Book", "sequences": [{"canvases": [{"label": "1a", "images": [{"resource": "1.jpg"}]}]}]}
    out = exported(library_job(source, [book_page()], website.root / "book.json"), "iiif", base_url="https://a.org")
    (canvas,) = manifest_in(out / "book/manifest.json")["items"]
    assert canvas["label"] == {"none": ["1a"]}
    assert canvas["items"][0]["items"][0]["body"]["id"] == "https://a.org/book/images/0001.jpg"


def test_mirador_shows_the_scans_and_their_text(format_checks, make_job, library_job, website):
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("This test needs Chromium, from the Debian package of that name.")
    shutil.copy(format_checks / "mirador.min.js", website.root)
    (website.root / "index.html").write_text(VIEWER)
    texts = ["天地玄黃", "<i>宇&amp;"]
    pages = [book_page(f"冊一/{at}.jpg", 1, [text], None) for at, text in enumerate(texts)]
    export(make_job(pages), "iiif", website.root / "own", workers=1, base_url=f"{website.url}/own")
    export(library_job(version_2(website), pages), "iiif", website.root / "kept", 1, base_url=f"{website.url}/kept")
    cases = {
        "own/冊一/manifest.json": "/images/0001.jpg",
        f"kept/{files_in(website.root / 'kept')[0]}": "/image1/full/",
    }
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium, args=QUIET.split()) as browser,
    ):
        tab, faults = browser.new_page(), []
        tab.set_default_timeout(PATIENCE)
        tab.on("pageerror", faults.append)
        tab.route(lambda url: not url.startswith(f"{website.url}/"), lambda route: route.abort())
        for manifest, image in cases.items():
            with tab.expect_response(lambda response, image=image: image in response.url and response.ok):
                tab.goto(f"{website.url}/index.html?manifest={website.url}/{manifest}")
            expect(tab.get_by_role("menuitem")).to_have_text([texts[0]], timeout=PATIENCE)
            following, previous = (tab.get_by_role("button", name=f"{name} item") for name in ("Next", "Previous"))
            assert following.bounding_box()["x"] < previous.bounding_box()["x"]
            following.click()
            expect(tab.get_by_role("menuitem")).to_have_text([texts[1]], timeout=PATIENCE)
    assert not faults
