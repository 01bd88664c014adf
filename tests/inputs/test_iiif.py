import json
import re
import threading
from collections import namedtuple
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from inkmill.errors import PageError, SetupError
from inkmill_worker.sources import iiif, list_sources, web
from inkmill_worker.store import open_store
from tests.inputs.samples import encoded, marked, widths


@pytest.fixture
def site(monkeypatch):
    """A server on loopback. Its `files` hold bytes, a status, or a string to redirect to."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            answer = server.files.get(self.path, 404)
            body = answer if isinstance(answer, bytes) else b""
            self.send_response(200 if body else 302 if isinstance(answer, str) else answer)
            self.send_header("Location", str(answer) if not body else "")
            self.send_header("Content-Length", str(len(body) + 9 * self.path.endswith("cut")))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(web.RETRY, "backoff_factor", 0)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.url = {}, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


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
