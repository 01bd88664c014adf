import base64
import json
from http.server import BaseHTTPRequestHandler

import pytest

from harness.servers import serving
from harness.trivial_jobs import column, inkmill, interrupt_at, put, run, scan, tables_of
from inkmill.errors import SetupError
from inkmill_worker.results import Results
from inkmill_worker.system.secrets import masked, public, short_digest


@pytest.mark.parametrize(
    ("address", "stored"),
    [
        ("https://alice:SECRET@h/a.png", "https://h/a.png"),
        ("https://alice:SE@CRET@h:8/a@b.png", "https://h:8/a@b.png"),
        ("https://alice:SECRET/#?x@h/a.png", "https://h/a.png"),
        (
            "https://h/a?X-Amz-Credential=SECRET&X-Amz-Date=1&versionId=3&X-Amz-Signature=SECRET",
            "https://h/a?versionId=3",
        ),
        ("https://h/a?AWSAccessKeyId=SECRET&Expires=1&Signature=SECRET", "https://h/a"),
        ("https://h/a?Policy=p&Key-Pair-Id=SECRET&Signature=SECRET", "https://h/a"),
        ("https://h/a?sv=2022&se=2027-01-01&sp=r&sr=b&sig=SECRET%3D", "https://h/a"),
        ("https://h/get?id=7&access_token=SECRET&page=2#top", "https://h/get?id=7&page=2#top"),
        ("https://h/a?md5=SECRET&expires=1", "https://h/a"),
        ("https://h/a;jsessionid=SECRET?api_key=SECRET", "https://h/a"),
        ("https://alice:my SECRET@h/a b.png?sig=a SECRET", "https://h/a b.png"),
        ("https://h/a?q-sign-time=1;2&q-signature=SECRET&id=3", "https://h/a?id=3"),
        ("https://h/a.tif?expires=1&zz=0123456789abSECRET&id=0123456789abcdef", "https://h/a.tif?id=0123456789abcdef"),
        ("https://h/a.tif?zz=0123456789abSECRET", f"https://h/a.tif?zz={short_digest('0123456789abSECRET')}"),
        ("https://p/login?url=https%3A%2F%2Fh%2Fa%3Fsig%3DSECRET", "https://p/login?url=https%3A%2F%2Fh%2Fa"),
        ("https://h/get?item=0123456789abcdef&expires=1&sig=SECRET", "https://h/get?item=0123456789abcdef"),
        *((address, address) for address in ("http://[::1]:8/a@b?author=x&design=2&sp=3&md5=ab", "/a?token=1.png")),
    ],
)
def test_an_address_loses_its_secrets_and_nothing_else(address, stored):
    assert public(address) == public(stored) == stored
    assert "CRET" not in masked(f"Cannot read {address.replace(' ', '%20')} today")


class Guarded(BaseHTTPRequestHandler):
    """Gives /WIDTH.png, /get and manifests to whoever has the server's `secret`, as a password or a parameter."""

    def do_GET(self):
        password = base64.b64decode(self.headers.get("Authorization", "")[6:]).decode()
        path, _, query = self.path.partition("?")
        secret, status, body = self.server.secret, 200, b""
        if secret not in password + query:
            status = 403
        elif path == "/manifest":
            images = [f"{self.server.url}/{width}.png?Expires={secret[-1]}&Signature={secret}" for width in (20, 21)]
            canvases = [{"id": f"{image}#canvas", "items": [{"items": [{"body": image}]}]} for image in images]
            body = json.dumps({"type": "Manifest", "items": canvases}).encode()
        elif path == "/plain":
            canvas = {"items": [{"items": [{"body": f"{self.server.url}/22.png"}]}]}
            body = json.dumps({"type": "Manifest", "items": [canvas]}).encode()
        else:
            body = scan(int(query[-2:] if path == "/get" else path[1:3]))
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def site(monkeypatch, tmp_path):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    with serving(Guarded) as server:

        def sources(secret):
            """The server accepts only the latest."""
            server.secret = secret
            put(tmp_path, {"list.txt": f"{server.url}/12.png?sig={secret}\nftp://bob:{secret}@h/a.png".encode()})
            with_password = server.url.replace("://", f"://alice:{secret}@")
            named = [f"{with_password}/10.png", f"{server.url}/11.tif?X-Amz-Signature={secret}"]
            return [*named, tmp_path / "list.txt", f"{server.url}/manifest?token={secret}"]

        server.sources = sources
        yield server


def leaks(dest, *texts):
    files = [path for path in dest.rglob("*") if path.is_file() and b"SECRET" in path.read_bytes()]
    return files + [text for text in (*texts, repr(tables_of(dest))) if "SECRET" in text]


def test_a_renewed_signature_is_the_same_job_and_none_is_stored(site, dest, journal):
    with pytest.raises(KeyboardInterrupt):
        run(site.sources("SECRET1"), dest, journal.options, interrupt_at(1), shard_pages=1)
    assert not leaks(dest)
    done = column(dest, "document", "page")
    journal.read_anew()
    ran = inkmill("run", "trivial", *site.sources("SECRET2"), "--out", dest, *journal.arguments)
    assert column(dest, "width") == [10, 11, 12, None, 20, 21]
    assert not set(journal.read_anew()) & set(done)
    assert len(list(dest.glob("_job/plans/*"))) == 1
    refused = inkmill("run", "trivial", site.sources("SECRET3")[0], "--out", dest, *journal.arguments)
    assert "another job" in refused.stderr
    assert not leaks(dest, ran.stdout, ran.stderr, refused.stderr)


def test_workers_get_the_secrets_of_their_shards(site, dest, spawn, redis_url):
    worker = spawn("worker", "--broker", redis_url)
    ran = inkmill("run", "trivial", *site.sources("SECRET1"), "--out", dest, "--broker", redis_url)
    assert column(dest, "width") == [10, 11, 12, None, 20, 21]
    assert not leaks(dest, ran.stdout, ran.stderr, worker.log.read_text())


@pytest.mark.parametrize("name", ["key", "token", "auth"])
def test_files_that_differ_only_in_what_looks_like_a_secret_stay_apart(site, dest, tmp_path, name):
    site.secret = "SECRET"
    for widths in ((10, 11), (10, 11, 12)):
        put(tmp_path, {"list.txt": "\n".join(f"{site.url}/get?{name}=SECRET{width}" for width in widths).encode()})
        run(tmp_path / "list.txt", dest)
        assert column(dest, "width") == list(widths)
    assert not leaks(dest)


def test_a_manifest_that_is_not_served_keeps_its_rows(site, dest, scans):
    sources = [site.sources("SECRET1")[-1], put(scans, {"1.png": 10})]
    run(sources, dest)
    before, site.secret = tables_of(dest), "another"
    assert run(sources, dest).unseen_pages == 2
    assert tables_of(dest) == before
    with pytest.raises(SetupError, match="403"):
        run(sources, dest.with_name("new"))
    (scans / "1.png").unlink()
    with pytest.raises(SetupError, match=r"403 Forbidden\. Kept all"):
        run(sources, dest)


def test_a_page_that_was_turned_away_is_read_with_the_next_signature(site, dest):
    site.secret = "SECRET2"
    assert run(f"{site.url}/10.png?sig=SECRET1", dest).failed == 1
    assert run(f"{site.url}/10.png?sig=SECRET2", dest).ok == 1


def test_a_manifests_password_serves_its_images_and_later_comes_from_netrc(site, dest, tmp_path, monkeypatch):
    site.secret = "SECRET"
    assert run(f"{site.url.replace('://', '://alice:SECRET@')}/plain", dest).ok == 1
    assert not leaks(dest) + leaks(tmp_path / "cache")
    monkeypatch.setenv("NETRC", put(tmp_path, {"netrc": b"machine 127.0.0.1 login alice password SECRET"}) + "/netrc")
    with Results(dest).scan("plain", 1) as fetched:
        assert fetched.size[0] == 22


def test_a_mistyped_address_in_a_list_fails_without_its_secret(scans, dest):
    rows = ["https:/bob:SECRET@h/a.png", "bob:SECRET@h/b.png", "h/c.png?token=SECRET", "s3://KEY:SECRET/x@h/d.png"]
    put(scans, {"1.png?token=1.png": 10, "list.txt": "\n".join(["1.png?token=1.png", *rows]).encode()})
    status = run(scans / "list.txt", dest)
    assert (status.ok, status.failed, leaks(dest)) == (1, 4, [])
