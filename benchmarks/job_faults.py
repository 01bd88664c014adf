"""A job on Redis, MinIO and three workers under seeded faults. Its rows must equal those of an undisturbed run."""

import argparse
import os
import random
import signal
import threading
import time
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from benchmarks.job_cluster import cluster, reader_of
from harness import trivial_jobs
from harness.servers import wait_for
from harness.trivial_jobs import Journal, column, leftovers, put, rows
from inkmill_worker.execution.batches import POISON_PAGE
from inkmill_worker.job.model import Job
from inkmill_worker.job.progress import Progress
from inkmill_worker.job.publishing import SUPERSEDED
from inkmill_worker.store import open_store

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("seed", type=int, nargs="?", default=0)
parser.add_argument("pages", type=int, nargs="?", default=10_000)
parser.add_argument("--s3-trouble", type=float, default=60, metavar="SECONDS", help="How long each S3 fault lasts.")
settings = parser.parse_args()
SEED, PAGES, S3_TROUBLE_SECONDS = settings.seed, settings.pages, settings.s3_trouble
PAGES_A_FILE = 25
READING_SECONDS = 1200
"""Of sleep, in all: the job must outlast its faults."""
ABSENCE_SECONDS = 10
DEADLY = (trivial_jobs.CRASHES, trivial_jobs.HANGS, trivial_jobs.EXHAUSTS, trivial_jobs.BREAKS_GPU)


class Throttle(BaseHTTPRequestHandler):
    """Stands before the S3 server, and on request slows it down or answers SlowDown."""

    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True
    port, delay, refusing = 0, 0, False

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        time.sleep(self.delay)
        status, headers, data = 503, [], b"" if self.command == "HEAD" else b"<Error><Code>SlowDown</Code></Error>"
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
    def __init__(self, machines, arguments, rng, mount, prefix, dest):
        self.mount, self.prefix, self.dest = mount, prefix, dest
        self.machines, self.arguments, self.rng = machines, arguments, rng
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

    def mount_lost_for_a_while(self):
        with self._unmounted():
            time.sleep(ABSENCE_SECONDS)

    def mount_empty_at_a_rerun(self):
        with self._unmounted():
            self._replanned()
        self._replanned()

    def folder_unreadable_at_a_rerun(self):
        (folder := self.rng.choice(sorted(self.mount.glob("*/shelf")))).chmod(0)
        self._replanned()
        folder.chmod(0o755)
        self._replanned()

    def files_missing_for_a_while(self):
        files = self.rng.sample(scans := sorted(self.mount.rglob("*.tif")), len(scans) // 2)
        for file in files:
            file.rename(file.with_suffix(".away"))
        time.sleep(ABSENCE_SECONDS)
        for file in files:
            file.with_suffix(".away").rename(file)

    def s3_prefix_missing_at_a_rerun(self):
        store = open_store(self.prefix)
        objects = {found.key: store.read(found.key) for found in store.list()}
        store.delete(objects)
        self._replanned()
        put(self.prefix, objects)
        self._replanned()

    def schedule(self):
        twice = [self.child_killed, self.child_frozen, self.worker_killed, self.worker_terminated]
        twice += [self.worker_frozen_then_killed, self.redis_flushed, self.redis_restarted_empty, self.driver_killed]
        once = [self.second_driver, self.redis_frozen, self.s3_down, self.s3_slow, self.s3_throttling]
        once += [self.mount_lost_for_a_while, self.mount_empty_at_a_rerun, self.folder_unreadable_at_a_rerun]
        once += [self.files_missing_for_a_while, self.s3_prefix_missing_at_a_rerun]
        return self.rng.sample(faults := 2 * twice + once, len(faults))

    def drop_superseded_drivers(self):
        """A driver may end only because another has planned the job anew."""
        for driver in [driver for driver in self.drivers if driver.poll() is not None]:
            assert SUPERSEDED in driver.log.read_text(), driver.log.read_text()
            self.drivers.remove(driver)
        assert self.drivers

    @contextmanager
    def _unmounted(self):
        away = self.mount.rename(self.mount.with_name("away"))
        self.mount.mkdir()
        yield
        away.rename(self.mount)

    def _replanned(self):
        """Starts the only driver, and waits for its new plan, which must have lost no page that was read."""
        while self.drivers:
            self.drivers[-1].kill()
            self.drivers.pop().wait()
        plan, before = Job.open(self.dest).plan.number, pages_read(self.dest)
        self.second_driver()
        wait_for(lambda: Job.open(self.dest).plan.number > plan, 600)
        assert pages_read(self.dest) >= before

    def _replaced(self):
        """A worker that has been given a successor, as its orchestrator would."""
        self.workers.append(self.machines.start("worker"))
        return self.workers.pop(self.rng.randrange(len(self.workers) - 1))

    def _signal_child(self, number, until_continued=0):
        worker = self.rng.choice(self.workers)
        with suppress(ProcessLookupError):
            os.kill(child := wait_for(lambda: reader_of(worker)), number)
            time.sleep(until_continued)
            os.kill(child, signal.SIGCONT)

    def _restart(self, server, seconds):
        server.kill()
        time.sleep(seconds)
        server.start()


def pages_read(dest):
    job = Job.find(open_store(dest))
    return Progress(job).counts().ok if job else 0


rng = random.Random(SEED)
widths = [rng.randrange(10, 40) for _ in range(PAGES)]
for width in (*DEADLY, trivial_jobs.BLANK, trivial_jobs.RAISES, trivial_jobs.BREAKS_GPU_ONCE):
    widths[rng.randrange(PAGES)] = width
files = [widths[start : start + PAGES_A_FILE] for start in range(0, PAGES, PAGES_A_FILE)]

with cluster() as machines:
    assert machines.s3.is_minio, "This benchmark needs minio on the PATH."
    Throttle.port = machines.s3.port
    front = ThreadingHTTPServer(("127.0.0.1", 0), Throttle)
    threading.Thread(target=front.serve_forever, daemon=True).start()
    bucket, journal = machines.s3.new_bucket(), Journal(machines.folder)
    dest, calm, mount = f"{bucket}/out", machines.folder / "calm", machines.folder / "mount"
    # All four hold the same names, so a source that drops out could rename the others' documents.
    sources = [mount / "a", f"{bucket}/b", mount / "c", f"{bucket}/d"]
    for number, source in enumerate(sources):
        put(source, {f"shelf/{at}.tif" if at % 2 else f"{at}.tif": file for at, file in enumerate(files[number::4])})
    common = ["run", "trivial", *sources, "--page-timeout=10", "--shard-pages=16", "--option=judged=true"]
    machines.start(*common, *journal.arguments, "--out", calm, "--workers=1", on_broker=False).wait()
    journal.unset("broke")
    journal.read_anew()

    os.environ["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{front.server_port}"
    began = time.monotonic()
    arguments = [*common, *journal.arguments, "--out", dest, f"--option=seconds={READING_SECONDS / PAGES}"]
    faults = Faults(machines, arguments, rng, mount, sources[-1], dest)
    for number, fault in enumerate(schedule := faults.schedule(), 1):
        while (done := pages_read(dest)) < number * PAGES // (len(schedule) + 3):
            faults.drop_superseded_drivers()
            time.sleep(2)
        assert done < PAGES
        print(f"{time.monotonic() - began:5.0f} s, {done:6,} pages: {fault.__name__.replace('_', ' ')}", flush=True)
        fault()
    while any(driver.poll() is None for driver in faults.drivers):
        time.sleep(1)
    assert 3 in [driver.returncode for driver in faults.drivers], faults.drivers[-1].log.read_text()
    if vanished := Progress(Job.open(dest)).counts().vanished:
        print(f"Running again for {vanished} pages whose files were missing when their turn came.")
        assert machines.start(*arguments).wait() == 3
    for worker in faults.workers:
        worker.terminate()
        assert worker.wait() == 0

    assert rows(dest) == rows(calm)
    assert column(dest, "error").count(POISON_PAGE) == sum(map(widths.count, DEADLY))
    assert not leftovers(dest)
    print(f"{len(schedule)} faults in {time.monotonic() - began:.0f} s: the same {PAGES:,} rows.")
    print(f"{len(journal.taken()) / PAGES - 1:.1%} of the pages were taken again by detect.")
