"""What Celery with S3 costs over the embedded runner on real book pages, and whether a worker's memory stays flat.

Both run at once, so that they meet the same machine.

python -m benchmarks.job_overhead [PAGES] [IMAGE_FOLDER]
"""

import sys
import time
from itertools import cycle, islice
from pathlib import Path

from benchmarks.job_cluster import cluster, cost_of, cpu_seconds, is_running, megabytes, reader_of, stopped
from inkmill_worker.store import open_store

pages = int(sys.argv[1]) if sys.argv[1:] else 5000
images = Path(sys.argv[2] if sys.argv[2:] else "../shared/data/books/pool/images").resolve()

with cluster() as machines:
    bucket, scans = open_store(machines.s3.new_bucket()), machines.folder / "scans"
    scans.mkdir()
    for number, image in enumerate(islice(cycle(sorted(images.iterdir())), pages)):
        (scans / f"{number}{image.suffix}").symlink_to(image)
        bucket.write(f"scans/{number}{image.suffix}", image.read_bytes())

    servers = [machines.s3.process.pid, machines.redis.process.pid]
    before = sum(map(cpu_seconds, servers))
    worker = machines.start("worker")
    driver = machines.start("run", "books", bucket.address_of("scans"), "--out", bucket.address_of("out"))
    local = machines.start("run", "books", scans, "--out", machines.folder / "out", "--workers", 1, on_broker=False)
    memory = []
    while is_running(driver):
        time.sleep(1)
        if "recognize" in worker.log.read_text().partition("Stage done")[2]:
            memory.append(megabytes(reader_of(worker)))
    serving = sum(map(cpu_seconds, servers)) - before
    driven, worked, embedded = cost_of(driver), stopped(worker), cost_of(local)
    assert driven.status == embedded.status == 0, driver.log.read_text()

extra = (driven.seconds + worked.seconds) / embedded.seconds - 1
print(f"Embedded: {embedded.seconds:.1f} s, {1000 * embedded.seconds / pages:.1f} ms a page, {embedded.megabytes} MB")
print(f"Worker: {worked.seconds:.1f} s, {worked.megabytes} MB; driver {driven.seconds:.1f} s, {driven.megabytes} MB")
print(f"Celery costs {extra:+.1%}, or {extra + serving / embedded.seconds:+.1%} with S3 and Redis ({serving:.1f} s)")
fifths = [memory[part * len(memory) // 5 : (part + 1) * len(memory) // 5] for part in range(5)]
print("The worker's highest memory in each fifth of the run, MB:", *(max(fifth, default=0) for fifth in fifths))
