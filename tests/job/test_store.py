import io
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.servers import S3, free_port
from inkmill.errors import UsageError
from inkmill_worker.store import locate, open_store
from inkmill_worker.system.faults import StoreError


@pytest.fixture(params=["disk", "s3"])
def store(request, tmp_path):
    return open_store(tmp_path / "root" if request.param == "disk" else request.getfixturevalue("s3") + "/root/")


def test_files_are_written_listed_and_deleted(store):
    store.write("a/卷 一+%20.txt", b"one")
    with store.writing("ab/two") as file:
        file.write(b"two")
    assert [(found.key, found.size) for found in store.list("a")] == [("a/卷 一+%20.txt", 3)]
    assert store.read("ab/two", 1) == b"wo"
    assert store.read("ab/two", 9, 12) == b""
    parent, key = locate(store.address_of("ab/two"))
    assert parent.read(key) == b"two"
    store.delete(["ab/two", "never"])
    store.clear("a")
    assert list(store.list()) == []
    assert store.stat("ab/two") is None
    with pytest.raises(FileNotFoundError):
        store.read("ab/two")


def test_an_interrupted_write_leaves_nothing(store):
    with pytest.raises(ZeroDivisionError), store.writing("half") as file:
        file.write(b"%d" % (1 // 0))
    assert list(store.list()) == []


def test_one_of_many_creators_wins(store):
    with ThreadPoolExecutor(6 if S3.is_minio else 1) as threads:
        won = list(threads.map(lambda number: store.create("prize", io.BytesIO(bytes([number]))), range(6)))
    assert won.count(True) == 1
    assert store.read("prize") == bytes([won.index(True)])


def test_an_open_file_reads_like_one_in_memory(store):
    rng = random.Random(0)
    data = rng.randbytes(700_000)
    store.write("file", data)
    with store.open("file") as file:
        for _ in range(40):
            start, size = rng.randrange(720_000), rng.choice([0, 1, 5000, 131_072, 300_000])
            file.seek(start)
            assert file.read(size) == data[start : start + size]
        file.seek(-3, io.SEEK_END)
        assert file.read() == data[-3:]


def test_no_key_leads_outside(store):
    with pytest.raises(StoreError, match="outside"):
        store.write("a/../../escaped", b"")


def test_other_schemes_are_refused():
    with pytest.raises(UsageError, match="s3://"):
        open_store("gs://bucket/results")


def test_a_missing_bucket_is_named(s3):
    with pytest.raises(StoreError, match="bucket no-such-bucket does not exist"):
        open_store("s3://no-such-bucket/x").read("key")


@pytest.mark.skipif(not S3.is_minio, reason="moto accepts any credentials")
def test_wrong_credentials_are_named(s3, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(StoreError, match="refused the credentials"):
        list(open_store(s3).list())


def test_a_server_that_never_answers_is_named(s3, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setattr("inkmill_worker.store.s3_client.FIRST_CONTACT_SECONDS", 0)
    with pytest.raises(StoreError, match=r"Cannot reach .* http://127.0.0.1"):
        open_store(s3).read("key")
