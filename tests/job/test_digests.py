import hashlib
import io
import os
import random
import zipfile

import pytest
from PIL import Image

from harness.trivial_jobs import column, put, run, scan
from inkmill.errors import PageError
from inkmill_worker.results import Results
from inkmill_worker.store.s3 import S3Store


def heavy_tiff(pages, side=1000, seed=0):
    """Uncompressed, so that other pixels give a file of the same size."""
    noise = random.Random(seed)
    first, *rest = (Image.frombytes("L", (side, side), noise.randbytes(side * side)) for _ in range(pages))
    first.save(file := io.BytesIO(), "TIFF", save_all=True, append_images=rest)
    return file.getvalue()


def test_a_scan_has_one_digest_wherever_it_lies_and_however_it_is_sharded(scans, dest, s3, tmp_path):
    files = {"a.png": scan(20), "b.tif": scan(21, 22), "c.tif": heavy_tiff(6)}
    run(put(scans, files), dest, shard_pages=1)
    digests = column(dest, "source_digest")
    assert digests[:3] == [hashlib.sha256(files[name]).hexdigest() for name in ("a.png", "b.tif", "b.tif")]
    assert len(set(digests[3:])) == 6

    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for name, data in files.items():
            archive.writestr(f"renamed-{name}", data)
    for number, source in enumerate([tmp_path / "all.zip", put(f"{s3}/scans", files)]):
        run(source, tmp_path / str(number), shard_pages=4)
        assert column(tmp_path / str(number), "source_digest") == digests


@pytest.mark.parametrize("pages", [1, 3, 6])
def test_a_change_of_equal_size_and_time_is_told_from_a_copy(scans, dest, pages):
    data = heavy_tiff(pages)
    run(put(scans, {"a.tif": data}), dest)
    before = (scans / "a.tif").stat()
    put(scans, {"a.tif": data})
    with Results(dest).scan("a.tif", pages) as copy:
        assert copy.pixels().shape == (1000, 1000)

    put(scans, {"a.tif": data[:-500_000] + bytes(100) + data[-499_900:]})
    os.utime(scans / "a.tif", ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(PageError, match="has changed"), Results(dest).scan("a.tif", pages):
        pass


@pytest.mark.parametrize(("pages", "side"), [(1, 6000), (12, 1000)])
def test_hashing_fetches_nothing_twice(s3, dest, monkeypatch, tmp_path, pages, side):
    data, read = heavy_tiff(pages, side), S3Store.read

    def logged(*arguments):
        found = read(*arguments)
        with (tmp_path / "fetched").open("a") as log:
            print(len(found), file=log)
        return found

    source = put(f"{s3}/scans", {"a.tif": data})
    monkeypatch.setattr(S3Store, "read", logged)
    run(source, dest, {"decode": True}, shard_pages=12)
    assert len(data) <= sum(map(int, (tmp_path / "fetched").read_text().split())) < 1.4 * len(data)
