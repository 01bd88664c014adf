"""A cluster on loopback for the job benchmarks, and ways to measure its processes."""

import os
import signal
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

from harness import servers

BOOK_PAGES = Path(__file__).resolve().parents[2] / "shared/data/books/pool/images"


class Cost(NamedTuple):
    status: int
    seconds: float
    """Of CPU, with the children."""
    megabytes: int
    """The peak of the largest process."""


class Cluster:
    def __init__(self, folder, redis, s3):
        self.folder, self.redis, self.s3, self.processes = folder, redis, s3, []

    def start(self, *arguments, on_broker=True):
        broker = ["--broker", self.redis.url] if on_broker else []
        path = self.folder / f"{len(self.processes)}-{arguments[0]}.log"
        with path.open("wb") as log:
            command = [*servers.WITHOUT_PRIVILEGES, *servers.INKMILL, *map(str, arguments), *broker]
            process = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)
        process.log = path
        self.processes.append(process)
        return process

    def close(self):
        for process in self.processes:
            if process.poll() is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()


@contextmanager
def cluster():
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        redis, s3 = stack.enter_context(servers.Redis(folder)), stack.enter_context(servers.S3(folder))
        os.environ.update(s3.environment, PYTHONPATH=str(servers.PLUGIN), TMPDIR=str(folder))
        stack.callback((started := Cluster(folder, redis, s3)).close)
        yield started


def book_pages(folder, count):
    """That many real pages, as links in a new folder. The pool's images repeat."""
    folder.mkdir()
    for number, image in enumerate(islice(cycle(sorted(BOOK_PAGES.iterdir())), count)):
        (folder / f"{number}{image.suffix}").symlink_to(image)
    return folder


def is_running(process):
    """Unlike `poll`, it leaves the process for `cost_of`."""
    return not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)


def cost_of(process):
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return Cost(process.returncode, usage.ru_utime + usage.ru_stime, usage.ru_maxrss >> 10)


def stopped(worker):
    os.kill(worker.pid, signal.SIGTERM)
    return cost_of(worker)


def reader_of(worker):
    """The process id of a worker's child, which is its largest."""
    children = " ".join(path.read_text() for path in Path(f"/proc/{worker.pid}/task").glob("*/children")).split()
    return max(map(int, children), key=megabytes, default=None)


def megabytes(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") >> 20


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
