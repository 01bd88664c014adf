"""A job on Redis, MinIO and three workers under seeded faults. Its rows must equal those of an undisturbed run.

python -m benchmarks.job_faults [SEED] [PAGES]
"""

import os
import random
import signal
import sys
import threading
import time
from contextlib import suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from benchmarks.job_cluster import cluster, reader_of
from harness import trivial_jobs
from harness.servers import wait_for
from harness.trivial_jobs import Journal, column, leftovers, put, rows
from inkmill_worker.execution.batches import POISON_PAGE
from inkmill_worker.job.model import Job
from inkmill_worker.job.progress import read_status
from inkmill_worker.store import open_store

SEED, PAGES = int(sys.argv[1]) if sys.argv[1:] else 0, int(sys.argv[2]) if sys.argv[2:] else 10_000
PAGES_A_FILE = 25
S3_TROUBLE_SECONDS = 60
DEADLY = (trivial_jobs.CRASHES, trivial_jobs.HANGS, trivial_jobs.EXHAUSTS, trivial_jobs.BREAKS_GPU)


class Throttle(BaseHTTPRequestHandler):
    """Stands before the S3 server, and on request slows it down or answers SlowDown."""

    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True
    port, delay, refusing = 0, 0, False

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        time.sleep(self.delay)
        status, headers, data = 503, [], b"<Error><Code>SlowDown</Code></Error>" * (self.command != "HEAD")
        if self.refusing:
            headers = [("Content-Length", len(data))]
        else:
            server = HTTPConnection("127.0.0.1", self.port)
            server.request(self.command, self.path, body, dict(self.headers))
            with server.getresponse() as answer:
                status, headers, data = answer.status, answer.getheaders(), answer.read()
            server.close()
        self.send_response_only(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(data)

    def handle(self):
        with suppress(OSError):
            super().handle()

    do_GET = do_HEAD = do_PUT = do_POST = relay


class Faults:
    def __init__(self, machines, arguments, chance):
        self.machines, self.arguments, self.chance = machines, arguments, chance
        self.workers = [machines.start("worker", "--workers", processes) for processes in (1, 1, 2)]
        self.drivers = [machines.start(*arguments)]

    def child_killed(self):
        self._signal_child(signal.SIGKILL)

    def child_frozen(self):
        self._signal_child(signal.SIGSTOP, until_continued=15)

    def worker_killed(self):
        os.killpg(self._replaced().pid, signal.SIGKILL)

    def worker_terminated(self):
        self._replaced().terminate()

    def worker_frozen_then_killed(self):
        os.killpg((worker := self._replaced()).pid, signal.SIGSTOP)
        time.sleep(3)
        os.killpg(worker.pid, signal.SIGKILL)

    def redis_flushed(self):
        self.machines.redis.client().flushall()

    def redis_restarted_empty(self):
        self._restart(self.machines.redis, 5)

    def driver_killed(self):
        self.drivers.pop().kill()
        self.second_driver()

    def second_driver(self):
        self.drivers.append(self.machines.start(*self.arguments))

    def redis_frozen(self):
        self.machines.redis.process.send_signal(signal.SIGSTOP)
        time.sleep(25)
        self.machines.redis.process.send_signal(signal.SIGCONT)

    def s3_down(self):
        self._restart(self.machines.s3, S3_TROUBLE_SECONDS)

    def s3_slow(self):
        Throttle.delay = 12
        time.sleep(S3_TROUBLE_SECONDS)
        Throttle.delay = 0

    def s3_throttling(self):
        Throttle.refusing = True
        time.sleep(S3_TROUBLE_SECONDS)
        Throttle.refusing = False

    def schedule(self):
        twice = [self.child_killed, self.child_frozen, self.worker_killed, self.worker_terminated]
        twice += [self.worker_frozen_then_killed, self.redis_flushed, self.redis_restarted_empty, self.driver_killed]
        once = [self.second_driver, self.redis_frozen, self.s3_down, self.s3_slow, self.s3_throttling]
        return self.chance.sample(faults := 2 * twice + once, len(faults))

    def _replaced(self):
        """A worker that has been given a successor, as its orchestrator would."""
        self.workers.append(self.machines.start("worker"))
        return self.workers.pop(self.chance.randrange(len(self.workers) - 1))

    def _signal_child(self, number, until_continued=0):
        worker = self.chance.choice(self.workers)
        with suppress(ProcessLookupError):
            os.kill(child := wait_for(lambda: reader_of(worker)), number)
            time.sleep(until_continued)
            os.kill(child, signal.SIGCONT)

    def _restart(self, server, seconds):
        server.kill()
        time.sleep(seconds)
        server.start()


def finished_pages(dest):
    job = Job.find(open_store(dest))
    return PAGES - read_status(job).pending if job else 0


chance = random.Random(SEED)
widths = [chance.randrange(10, 40) for _ in range(PAGES)]
for width in (*DEADLY, trivial_jobs.BLANK, trivial_jobs.RAISES, trivial_jobs.BREAKS_GPU_ONCE):
    widths[chance.randrange(PAGES)] = width
files = {f"{start}.tif": widths[start : start + PAGES_A_FILE] for start in range(0, PAGES, PAGES_A_FILE)}

with cluster() as machines:
    assert machines.s3.is_minio, "This benchmark needs minio on the PATH."
    Throttle.port = machines.s3.port
    front = ThreadingHTTPServer(("127.0.0.1", 0), Throttle)
    threading.Thread(target=front.serve_forever, daemon=True).start()
    bucket, journal = machines.s3.new_bucket(), Journal(machines.folder)
    dest, calm = f"{bucket}/out", machines.folder / "calm"
    common = ["run", "trivial", put(f"{bucket}/scans", files), "--page-timeout=10", "--option=judged=true"]
    machines.start(*common, *journal.arguments, "--out", calm, "--workers=1", on_broker=False).wait()
    journal.unset("broke")
    journal.read_anew()

    os.environ["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{front.server_port}"
    began = time.monotonic()
    faults = Faults(machines, [*common, *journal.arguments, "--out", dest, "--option=seconds=0.08"], chance)
    for number, fault in enumerate(schedule := faults.schedule(), 1):
        while (done := finished_pages(dest)) < number * PAGES // (len(schedule) + 3):
            assert all(driver.poll() is None for driver in faults.drivers), faults.drivers[-1].log.read_text()
            time.sleep(2)
        assert done < PAGES
        print(f"{time.monotonic() - began:5.0f} s, {done:6,} pages: {fault.__name__.replace('_', ' ')}", flush=True)
        fault()
    for driver in faults.drivers:
        assert driver.wait() == 3, driver.log.read_text()
    for worker in faults.workers:
        worker.terminate()
        assert worker.wait() == 0

    assert rows(dest) == rows(calm)
    assert column(dest, "error").count(POISON_PAGE) == sum(map(widths.count, DEADLY))
    assert not leftovers(dest)
    print(f"{len(schedule)} faults in {time.monotonic() - began:.0f} s: the same {PAGES:,} rows.")
    print(f"{len(journal.taken()) / PAGES - 1:.1%} of the pages were taken again by detect.")
