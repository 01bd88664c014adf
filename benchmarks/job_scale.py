"""Time and memory of a job of one-page files, with the trivial pipeline, on Celery and a shared folder.

python -m benchmarks.job_scale [PAGES...]
"""

import sys
import time

import duckdb

from benchmarks.job_cluster import cluster, cost_of, is_running, stopped
from harness.trivial_jobs import scan

FILES_A_FOLDER = 1000
SHARD_PAGES = 500


def make_scans(folder, pages):
    for number in range(pages):
        volume, page = divmod(number, FILES_A_FOLDER)
        path = folder / f"volume {volume}" / f"{page}.png"
        if page:
            path.hardlink_to(path.with_name("0.png"))
        else:
            path.parent.mkdir(parents=True)
            path.write_bytes(scan(10 + volume % 3))


def measure(pages):
    with cluster() as machines:
        make_scans(scans := machines.folder / "scans", pages)
        dest = machines.folder / "out"
        worker = machines.start("worker", "--workers", 2)
        driver = machines.start("run", "trivial", scans, "--out", dest, "--shard-pages", SHARD_PAGES)
        while is_running(driver):
            time.sleep(1)
        driven, worked = cost_of(driver), stopped(worker)
        assert driven.status == 0, driver.log.read_text()
        counted = duckdb.sql(f"SELECT count(*), count(DISTINCT document) FROM '{dest}/pages/*.parquet'").fetchall()
        assert counted == [(pages, pages)]
        redis = machines.redis.client().info("memory")["used_memory_peak"] / 2**20
        status = cost_of(machines.start("status", dest, on_broker=False))
        (scans / "volume 0" / "1.png").unlink()
        again = cost_of(machines.start("run", "trivial", scans, "--out", dest))
        print(
            f"{pages:,} pages: driver {driven.seconds:.1f} s, {driven.megabytes} MB; "
            f"worker {worked.seconds:.1f} s, {worked.megabytes} MB; Redis {redis:.1f} MB; "
            f"{len(list(dest.glob('pages/*')))} files a table; status {status.seconds:.2f} s; "
            f"rerun with a file deleted {again.seconds:.1f} s, {again.megabytes} MB",
            flush=True,
        )


for size in map(int, sys.argv[1:] or (100_000, 1_000_000)):
    measure(size)
