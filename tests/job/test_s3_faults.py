"""S3 as it really behaves: policies on MinIO, and faults from a mock."""

import json
import os
import re
import socket
import ssl
from http.server import BaseHTTPRequestHandler

import boto3
import pytest

from harness.servers import S3, certificate, serving
from harness.trivial_jobs import run
from inkmill_worker.store import open_store, s3_client
from inkmill_worker.store import s3 as s3_store
from inkmill_worker.system.faults import StoreError
from tests.inputs.samples import encoded, marked, widths

needs_minio = pytest.mark.skipif(not S3.is_minio, reason="moto enforces no policies")
SCANS = ["scans/a/1.png", "scans/a/2.png", "scans/b/1.png", "scans/b/2.png"]
CROP = "evidence/ab/lease-p1-tenant-0123456789abcd.png"


@pytest.fixture
def bucket(s3):
    for key in [*SCANS, f"out/{CROP}"]:
        open_store(s3).write(key, encoded(marked((3, 9)), "PNG"))
    return s3


@pytest.fixture
def restrict(bucket, monkeypatch):
    """Switches to credentials that may list and get only these patterns."""

    def switch(listing, getting, denied="nothing"):
        name = f"arn:aws:s3:::{bucket.removeprefix('s3://')}"
        statements = [
            {"Action": "s3:ListBucket", "Resource": name, "Condition": {"StringLike": {"s3:prefix": listing}}},
            {"Action": "s3:GetObject", "Resource": f"{name}/{getting}"},
            {"Action": "s3:GetObject", "Resource": f"{name}/{denied}", "Effect": "Deny"},
        ]
        policy = json.dumps({"Version": "2012-10-17", "Statement": [{"Effect": "Allow"} | one for one in statements]})
        sts = boto3.Session().client("sts", endpoint_url=os.environ["AWS_ENDPOINT_URL"])
        keys = sts.assume_role(RoleArn="arn:xxx:xxx:xxx:xxxx", RoleSessionName="test", Policy=policy)["Credentials"]
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", keys["AccessKeyId"])
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", keys["SecretAccessKey"])
        monkeypatch.setenv("AWS_SESSION_TOKEN", keys["SessionToken"])

    return switch


@needs_minio
def test_a_policy_scoped_to_a_prefix(bucket, restrict):
    restrict("scans/*", "scans/*")
    assert [width for _, width in widths(f"{bucket}/scans")] == [3] * 4
    assert open_store(f"{bucket}/scans").stat("absent") is None
    with pytest.raises(StoreError, match="refused the credentials"):
        open_store(f"{bucket}/out").read(CROP)


@needs_minio
@pytest.mark.parametrize(("denied", "failing"), [("scans/a/1.png", 1), ("scans/a/*", 2)])
@pytest.mark.parametrize("listed", [False, True])
def test_forbidden_objects_fail_alone_and_are_named(bucket, restrict, tmp_path, denied, failing, listed):
    restrict("scans/*", "scans/*", denied)
    (tmp_path / "list.txt").write_text("\n".join(f"{bucket}/{key}" for key in SCANS))
    results = [result for _, result in widths(tmp_path / "list.txt" if listed else f"{bucket}/scans")]
    assert results == [f"S3 denies access to {bucket}/{key}." for key in SCANS[:failing]] + [3] * (4 - failing)


@needs_minio
def test_credentials_that_cannot_list_fail_a_forbidden_first_row_alone(bucket, restrict):
    open_store(bucket).write("scans/list.csv", b"path\na/1.png\na/2.png\nb/1.png")
    open_store(bucket).write("scans/denied.csv", b"path\na/1.png\na/2.png")
    restrict("nothing", "scans/*", "scans/a/*")
    with pytest.raises(StoreError, match=r"refused the credentials for .*scans/a/1\.png"):
        widths(f"{bucket}/scans/denied.csv")
    denials = [f"S3 denies access to {bucket}/{key}." for key in SCANS[:2]]
    assert [result for _, result in widths(f"{bucket}/scans/list.csv")] == [*denials, 3]


@needs_minio
def test_a_forbidden_object_is_read_once_it_is_allowed(bucket, restrict, dest, monkeypatch):
    open_store(bucket).write(SCANS[0], encoded(marked((20, 9)), "PNG"))
    open_store(bucket).write(SCANS[1], encoded(marked((21, 9)), "PNG"))
    keys = {name: os.environ[name] for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")}
    restrict("scans/*", "scans/*", SCANS[0])
    assert run(f"{bucket}/scans/a", dest).failed == 1
    monkeypatch.delenv("AWS_SESSION_TOKEN")
    for name, value in keys.items():
        monkeypatch.setenv(name, value)
    assert run(f"{bucket}/scans/a", dest).ok == 2


@needs_minio
def test_no_right_to_any_scan_stops_the_job(bucket, restrict):
    restrict("*", "out/*")
    with pytest.raises(StoreError, match=r"refused the credentials for .*scans/a/1\.png"):
        widths(f"{bucket}/scans")


@needs_minio
def test_a_wrong_secret_stops_the_job(bucket, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    for source in ("scans", SCANS[0]):
        with pytest.raises(StoreError, match="SignatureDoesNotMatch"):
            widths(f"{bucket}/{source}")


@needs_minio
def test_a_public_bucket_needs_no_keys(bucket, s3_server, monkeypatch):
    private, name = s3_server.new_bucket(), bucket.removeprefix("s3://")
    resources = [f"arn:aws:s3:::{name}", f"arn:aws:s3:::{name}/*"]
    statement = {
        "Effect": "Allow",
        "Principal": "*",
        "Action": ["s3:GetObject", "s3:ListBucket"],
        "Resource": resources,
    }
    policy = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
    s3_client.call(lambda client: client.put_bucket_policy(Bucket=name, Policy=policy), bucket)
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    assert [width for _, width in widths(f"{bucket}/scans")] == [3] * 4
    with pytest.raises(StoreError, match="no credentials"):
        widths(f"{private}/scans")


@pytest.fixture
def mock(s3, tmp_path, monkeypatch):
    """An S3 server with TLS that gives its `answers` in turn. None breaks the connection."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            server.bodies.append(self.rfile.read(int(self.headers.get("Content-Length", 0))))
            if not (answer := server.answers.pop(0)):
                socket.socket.sendall(self.connection, b"\x17\x03\x03\x00\x20" + bytes(32))
                return
            status, body = answer
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body.encode())

        do_GET = do_POST = answer

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*certificate(tmp_path))
    with serving(Handler, tls) as server:
        server.bodies = []
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
        monkeypatch.setenv("AWS_CA_BUNDLE", str(tmp_path / "certificate.pem"))
        yield server


def test_a_broken_tls_connection_is_retried(mock):
    mock.answers = [None, None, (200, "whole")]
    assert open_store("s3://bucket").read("key") == b"whole"


def test_an_unknown_certificate_is_refused(mock, monkeypatch):
    monkeypatch.delenv("AWS_CA_BUNDLE")
    with pytest.raises(StoreError, match="Cannot trust"):
        open_store("s3://bucket").read("key")


def test_only_the_keys_that_could_not_be_deleted_are_tried_again(mock):
    def failure(code):
        return 200, f"<DeleteResult><Error><Key>b</Key><Code>{code}</Code></Error></DeleteResult>"

    mock.answers = [failure("InternalError"), (200, "<DeleteResult/>"), failure("AccessDenied")]
    open_store("s3://bucket").delete("abc")
    assert [re.findall(rb"<Key>(.)", body) for body in mock.bodies] == [[b"a", b"b", b"c"], [b"b"]]
    with pytest.raises(StoreError, match="delete b: AccessDenied"):
        open_store("s3://bucket").delete("b")


@pytest.mark.parametrize("step", ["CreateMultipartUpload", "UploadPart", "CompleteMultipartUpload"])
def test_a_large_upload_outlasts_a_503(s3, monkeypatch, step):
    monkeypatch.setattr(s3_store, "MAX_PUT_BYTES", 0)
    monkeypatch.setattr(s3_store, "PART_BYTES", 5 << 20)
    failures, data = [503], os.urandom(6 << 20)

    def spoil(http_response, parsed, **_):
        """The server has done the step, but the client hears that it has not."""
        if failures:
            http_response.status_code = parsed["ResponseMetadata"]["HTTPStatusCode"] = failures.pop()
            parsed["Error"] = {"Code": "ServiceUnavailable"}

    s3_client.call(lambda client: client.meta.events.register(f"after-call.s3.{step}", spoil), s3)
    with open_store(s3).writing("large") as file:
        file.write(data)
    assert not failures
    assert open_store(s3).read("large") == data
