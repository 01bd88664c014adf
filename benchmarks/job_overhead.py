"""What Celery with S3 costs over the embedded runner on real book pages. Both run at once, to meet the same machine.

python -m benchmarks.job_overhead [PAGES]
"""

import sys

from benchmarks.job_cluster import book_pages, cluster, cost_of, cpu_seconds, stopped
from tests.job.support import put

pages = int(sys.argv[1]) if sys.argv[1:] else 1024

with cluster() as machines:
    bucket, scans = machines.s3.new_bucket(), book_pages(machines.folder / "scans", pages)
    for image in scans.iterdir():
        put(f"{bucket}/scans", {image.name: image.read_bytes()})

    servers = [machines.s3.process.pid, machines.redis.process.pid]
    before = sum(map(cpu_seconds, servers))
    worker = machines.start("worker")
    driver = machines.start("run", "books", f"{bucket}/scans", "--out", f"{bucket}/out")
    local = machines.start("run", "books", scans, "--out", machines.folder / "out", "--workers", 1, on_broker=False)
    driven, serving = cost_of(driver), sum(map(cpu_seconds, servers)) - before
    worked, embedded = stopped(worker), cost_of(local)
    assert driven.status == embedded.status == 0, driver.log.read_text()

extra = (driven.seconds + worked.seconds) / embedded.seconds - 1
print(f"Embedded: {embedded.seconds:.1f} s, {1000 * embedded.seconds / pages:.1f} ms a page, {embedded.megabytes} MB")
print(f"Worker: {worked.seconds:.1f} s, {worked.megabytes} MB; driver {driven.seconds:.1f} s, {driven.megabytes} MB")
print(f"Celery costs {extra:+.1%}, or {extra + serving / embedded.seconds:+.1%} with S3 and Redis ({serving:.1f} s)")
