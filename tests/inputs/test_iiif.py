import json
import re
import time
from collections import Counter, namedtuple
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler

import pytest

from harness.servers import free_port, serving
from harness.trivial_jobs import column, put, run, tables_of
from inkmill.errors import PageError, SetupError
from inkmill_worker.results import Results
from inkmill_worker.sources import iiif, list_sources, pacing, web
from inkmill_worker.store import open_store
from tests.inputs.samples import encoded, marked, widths


@pytest.fixture
def site(monkeypatch, tmp_path_factory):
    """A server on loopback. Its `files` hold bytes, a status, or a string to redirect to.

    `refusal()` may give a status and a Retry-After with which to turn the request away.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            answer, retry_after = server.refusal() or (server.files.get(self.path, 404), None)
            body = answer if isinstance(answer, bytes) else b""
            server.log.append((time.time(), self.path, 200 if body else answer))
            self.send_response(200 if body else 302 if isinstance(answer, str) else answer)
            self.send_header("Location", str(answer) if not body else "")
            self.send_header("Content-Length", str(len(body) + (9 if self.path.endswith("cut") else 0)))
            if retry_after:
                self.send_header("Retry-After", retry_after)
            self.end_headers()
            self.wfile.write(body)

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setattr(web, "RETRY_PAUSES", (0,))
    monkeypatch.setattr(pacing, "MIN_BACKOFF_SECONDS", 0.01)
    with serving(Handler) as server:
        server.files, server.log, server.refusal = {}, [], lambda: None
        yield server


def book(site, pages):
    site.files |= {f"/{page}": image(20 + page) for page in range(pages)}
    site.files["/book"] = manifest(*({"id": str(page)} for page in range(pages)))
    return f"{site.url}/book"


def served(site):
    return Counter(path for _, path, status in site.log if status == 200)


def image(width):
    return encoded(marked((width, 9)), "JPEG")


def manifest(*bodies):
    canvases = [
        {
            "id": f"canvas{number}",
            "label": {"zh": [f"{number}a"]},
            "items": [{"items": [{"motivation": "painting", "body": body}]}],
        }
        for number, body in enumerate(bodies, 1)
    ]
    return json.dumps({"type": "Manifest", "viewingDirection": "right-to-left", "items": canvases}).encode()


@pytest.mark.parametrize(("name", "pages"), [("iiif_v2_manifest.json", 2), ("iiif_v3_right_to_left.json", 5)])
def test_the_samples(shared_data, site, tmp_path, name, pages):
    data = re.sub(rb"https?://[^/\"]+", site.url.encode(), (shared_data / "formats" / name).read_bytes())
    for width, canvas in enumerate(iiif.parse(data).canvases, 3):
        site.files[canvas.image.removeprefix(site.url)] = image(width)
    (tmp_path / name).write_bytes(data)
    assert widths(tmp_path / name) == widths(tmp_path) == [(name, 3 + page) for page in range(pages)]


def test_canvases_keep_their_order_and_fail_alone(site):
    preview = {
        "id": f"{site.url}/p/full/!200,200/0/default.jpg",
        "service": [{"id": f"{site.url}/p", "type": "ImageService3"}],
    }
    choice = {"type": "Choice", "items": [{"id": "moved"}, {"id": "z"}]}
    site.files |= {
        "/z": image(3),
        "/a": image(4),
        "/p/full/max/0/default.jpg": image(5),
        "/moved": "/a",
        "/cut": image(6),
    }
    site.files["/book"] = manifest({"id": "z"}, choice, preview, {"id": "gone"}, None, {"id": "cut"})
    assert [result for _, result in widths(f"{site.url}/book")] == [
        *[3, 4, 5, "The server 127.0.0.1 answered 404 Not Found.", "The canvas has no image."],
        "The download from 127.0.0.1 was truncated.",
    ]
    entry = next(list_sources([f"{site.url}/book"]))
    assert (entry.document, entry.canvas, entry.label) == ("book", "canvas1", "1a")


def test_a_collection_and_manifests_of_one_name(site):
    parts = [{"id": f"{site.url}/{volume}/manifest"} for volume in "ba"]
    site.files["/set"] = json.dumps({"type": "Collection", "items": parts}).encode()
    for width, volume in enumerate("ab", 3):
        site.files |= {f"/{volume}/manifest": manifest({"id": "1"}), f"/{volume}/1": image(width)}
    assert widths(f"{site.url}/set") == [("set/1", 4), ("set/2", 3)]
    assert widths(*(part["id"] for part in parts)) == [("b/manifest", 4), ("a/manifest", 3)]


@pytest.mark.parametrize(
    ("own", "service", "offered"),
    [
        ("/p", {"@id": "/p", "profile": "http://iiif.io/api/image/2/level1.json"}, "/p/full/full/0/default.jpg"),
        ("/p/", {"id": "/p/info.json", "type": "ImageService3"}, "/p/full/max/0/default.jpg"),
        (None, {"@id": "/p/", "@context": "http://iiif.io/api/image/1/context.json"}, "/p/full/full/0/native.jpg"),
        ("/small.jpg", [{"@id": "/login", "profile": "auth/1/login"}, {"@id": "/p"}], "/p/full/full/0/default.jpg"),
        ("/small.jpg", {"@id": "/p"}, "/p/full/max/0/default.jpg"),
        ("/p/full/full/0/default.jpg", None, "/p/full/max/0/default.jpg"),
        ("/p/full/max/0/default.jpg", {"id": "/p", "type": "ImageService3"}, "/p/full/full/0/default.jpg"),
        ("/p/0,0,9,9/200,/90/gray.png?key=1", {"@id": "/p"}, "/p/0,0,9,9/full/90/gray.png?key=1"),
    ],
)
def test_the_largest_image_is_found_from_the_service(site, own, service, offered):
    site.files |= {own: image(3), "/p": b"{}", "/p/full/full/0/default.jpg": 400, "/p/full/max/0/default.jpg": 404}
    site.files[offered] = image(50)
    site.files["/book"] = manifest({"id": own, "service": service}).replace(b'"/', f'"{site.url}/'.encode())
    assert widths(f"{site.url}/book") == [("book", 50)]


@pytest.mark.parametrize("answer", [403, 500, b"<html>Too large</html>", "service is gone"])
def test_the_manifests_own_image_is_the_last_resort(site, tmp_path, caplog, answer):
    base = f"http://127.0.0.1:{free_port()}" if answer == "service is gone" else site.url
    site.files |= {"/small.jpg": image(3), "/p/full/full/0/default.jpg": answer, "/p/full/max/0/default.jpg": answer}
    (tmp_path / "m.json").write_bytes(manifest({"id": f"{site.url}/small.jpg", "service": {"@id": f"{base}/p"}}))
    assert widths(tmp_path / "m.json") == [("m.json", 3)]
    assert "small.jpg in place of" in caplog.text


def test_a_fallback_is_flagged(site, trivial, tmp_path):
    site.files |= {"/small.jpg": image(20), "/q/full/full/0/default.jpg": image(21)}
    site.files["/book"] = manifest(
        *({"id": f"{site.url}/small.jpg", "service": {"@id": f"{site.url}/{name}"}} for name in "pq")
    )
    for suspect, flags in ((None, ["fallback_image"]), (20, ["suspect", "fallback_image"])):
        run(f"{site.url}/book", tmp_path, {"suspect": suspect})
        assert column(tmp_path, "flags") == [flags, []]


def test_a_maintenance_page_in_place_of_a_manifest_leaves_no_trace(site, trivial, tmp_path):
    sources, dest = [book(site, 2), put(tmp_path / "scans", {"1.png": 10})], tmp_path / "out"
    run(sources, dest)
    before, site.files["/book"] = tables_of(dest), b"<html>Back soon</html>"
    assert (run(sources, dest).unseen_pages, tables_of(dest)) == (2, before)
    book(site, 2)
    assert (run(sources, dest).unseen_files, tables_of(dest)) == (0, before)


def test_a_damaged_image_is_not_taken_from_the_cache_again(site, trivial, tmp_path):
    site.refusal = lambda: None if site.log else (429, None)
    source, site.files["/0"] = book(site, 1), image(20)[:40]
    assert run(source, tmp_path).failed == 1
    assert run(book(site, 1), tmp_path, retry_failed=True).ok == 1


def test_a_gateway_that_gives_up_on_one_image_is_no_outage(site):
    site.files["/book"] = manifest({"id": "p/full/99,/0/default.jpg", "service": {"@id": f"{site.url}/p"}})
    site.files |= {"/p/full/full/0/default.jpg": 504, "/p/full/99,/0/default.jpg": image(3), "/p/info.json": b"{}"}
    assert widths(f"{site.url}/book") == [("book", 3)]
    site.files["/p/info.json"] = 504
    with pytest.raises(SetupError, match="504"):
        widths(f"{site.url}/book")


def test_a_paged_collection(site):
    def page(members, **links):
        return {"@type": "sc:Collection", "manifests": [{"@id": f"{site.url}/{name}"} for name in members], **links}

    for width, name in enumerate("abc", 3):
        site.files |= {f"/{name}": manifest({"id": f"{name}.jpg"}), f"/{name}.jpg": image(width)}
    pages = {
        "/set": page("", first=f"{site.url}/pages/1"),
        "/embedded": page("", first=page("ab", next="pages/2")),
        "/pages/1": page("ab", next={"@id": "2"}),
        "/pages/2": page("bc", next=f"{site.url}/pages/1"),
    }
    site.files |= {path: json.dumps(content).encode() for path, content in pages.items()}
    for name in ("set", "embedded"):
        assert widths(f"{site.url}/{name}") == [(f"{name}/1", 3), (f"{name}/2", 4), (f"{name}/3", 5)]
    del site.files["/pages/2"]
    with pytest.raises(SetupError, match="later page"):
        widths(f"{site.url}/set")


def test_a_rate_limit_is_waited_out_by_all_processes(site, trivial, spawn, tmp_path):
    def five_a_second():
        recent = [when for when, _, status in site.log if status == 200 and when > time.time() - 1]
        return (429, "1") if len(recent) >= 5 else None

    site.refusal = five_a_second
    driver = spawn("run", "trivial", book(site, 16), "--out", tmp_path / "out", "--workers", 2)
    assert driver.wait(120) == 0
    assert len(list(Results(tmp_path / "out").pages(regions=False))) == 16
    assert set(served(site).values()) == {1}
    assert len(site.log) < 2 * 17


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize("form", [lambda: "1", lambda: formatdate(time.time() + 2, usegmt=True)])
def test_retry_after_is_honoured(site, status, form):
    site.refusal = lambda: None if site.log else (status, form())
    assert widths(book(site, 1)) == [("book", 20)]
    assert site.log[1][0] - site.log[0][0] >= 1


def test_refusals_without_retry_after_from_any_server_fail_no_page(site, tmp_path):
    site.files["/a"] = image(3)
    site.refusal = lambda: (429, None) if len(site.log) < 6 else None
    (tmp_path / "m.json").write_bytes(manifest({"id": f"{site.url}/a"}))
    assert widths(tmp_path / "m.json") == [("m.json", 3)]


@pytest.mark.parametrize(
    ("refusal", "cause"), [((429, "86400"), "24.0 hours"), ((429, None), "429"), ((503, None), "503")]
)
def test_what_was_fetched_before_a_stop_is_not_fetched_again(site, monkeypatch, refusal, cause):
    monkeypatch.setattr(pacing, "MAX_REFUSING_SECONDS", 0.05)
    site.refusal = lambda: refusal if len(site.log) >= 4 else None
    with pytest.raises(SetupError, match=cause):
        widths(book(site, 5))
    site.refusal = lambda: None
    assert widths(f"{site.url}/book") == [("book", 20 + page) for page in range(5)]
    assert served(site) == {"/book": 2} | {f"/{page}": 1 for page in range(5)}


def test_a_server_without_trouble_is_always_asked(site):
    widths(book(site, 1))
    site.files["/0"] = image(7)
    assert widths(f"{site.url}/book") == [("book", 7)]


def test_a_stated_rate_is_kept_from_the_start(site, monkeypatch):
    monkeypatch.setenv("INKMILL_REQUESTS_PER_MINUTE", "600")
    began = time.time()
    widths(book(site, 4))
    assert site.log[-1][0] - began >= 0.4
    assert pacing.last_download() > 0


def test_a_remote_manifest_cannot_reach_local_files(site, s3, tmp_path):
    (secret := tmp_path / "secret.jpg").write_bytes(image(3))
    site.files |= {"/redirect": secret.as_uri()}
    references = [secret.as_uri(), str(secret), f"../../../../..{secret}", f"{site.url}/redirect", f"{s3}/secret.jpg"]
    site.files["/book"] = manifest(*({"id": reference} for reference in references))
    open_store(s3).write("secret.jpg", image(3))
    open_store(s3).write("in/book.json", site.files["/book"])
    for source in (f"{site.url}/book", f"{s3}/in/book.json"):
        assert [type(result) for _, result in widths(source)] == [str] * len(references)


def test_a_local_manifest_reads_only_its_own_folder(tmp_path):
    (tmp_path / "book").mkdir()
    for path in ("book/a b.jpg", "secret.jpg"):
        (tmp_path / path).write_bytes(image(3))
    (tmp_path / "book/m.json").write_bytes(b"\xef\xbb\xbf" + manifest({"id": "a%20b.jpg"}, {"id": "../secret.jpg"}))
    (_, inside), (_, outside) = widths(tmp_path / "book/m.json")
    assert inside == 3
    assert "own folder" in outside


def test_an_outage_of_the_manifests_server_is_no_fault_of_a_page(site):
    site.files |= {"/book": manifest({"id": "busy"}), "/busy": 503}
    for source, cause in (("book", "503"), ("absent", "404")):
        with pytest.raises(SetupError, match=cause):
            widths(f"{site.url}/{source}")


def test_a_strangers_manifest_stays_out_of_private_networks(monkeypatch):
    """Nothing is resolved or contacted here."""
    kinds = {"library": (True, False), "intranet": (False, False), "link": (False, True)}
    Address = namedtuple("Address", "is_global is_link_local")
    monkeypatch.setattr(web, "_addresses", lambda host: [Address(*kinds[host])])
    for host, named_by in (("library", "library"), ("intranet", "intranet"), ("intranet", None)):
        web.check_destination(host, named_by)
    for host, named_by in (("intranet", "library"), ("link", None)):
        with pytest.raises(PageError, match=host):
            web.check_destination(host, named_by)
