"""Whether a Celery worker's memory stays flat over many real book pages.

python -m benchmarks.job_memory [PAGES]
"""

import sys
import time

from benchmarks.job_cluster import book_pages, cluster, megabytes, reader_of, stopped

pages = int(sys.argv[1]) if sys.argv[1:] else 5000

with cluster() as machines:
    worker = machines.start("worker")
    scans = book_pages(machines.folder / "scans", pages)
    driver = machines.start("run", "books", scans, "--out", machines.folder / "out")
    memory = []
    while driver.poll() is None:
        time.sleep(1)
        if reader := reader_of(worker):
            memory.append(megabytes(reader))
    assert driver.returncode == 0, driver.log.read_text()
    worked = stopped(worker)

fifths = [memory[part * len(memory) // 5 : (part + 1) * len(memory) // 5] for part in range(5)]
print("The highest memory in each fifth of the run, MB:", *map(max, fifths))
print(f"Peak {worked.megabytes} MB; {worked.seconds:.0f} s")
