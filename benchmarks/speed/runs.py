"""One folder of pages through each interface, and through the peer."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.job_cluster import cost_of, cpu_seconds, reader_of, stopped
from benchmarks.speed.datasets import SHARED
from benchmarks.speed.timed import environment, readings
from harness.servers import INKMILL
from harness.trivial_jobs import put

_FROM_PYTHON = """
import inkmill, json, sys
assert all(page.status != "failed" for page in inkmill.read(sys.argv[1], sys.argv[2], **json.loads(sys.argv[3])))
"""
_RAPIDOCR = """
import sys
from rapidocr import RapidOCR
print(RapidOCR(params={"Global.use_cls": False})(sys.argv[1]).txts)
"""


class Timing(NamedTuple):
    cpu: float
    wall: float


class RunSpec(NamedTuple):
    pipeline: str
    options: dict
    scratch: Path

    def arguments(self, source, dest=None):
        flags = [part for name, value in self.options.items() for part in (f"--{name}", value)]
        return ["run", self.pipeline, source, "--out", dest or tempfile.mkdtemp(dir=self.scratch), *flags]


def _started(command, extra):
    # CI=true keeps the peer's copy of OpenVINO from reporting its use.
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "env": os.environ | {"CI": "true"} | extra}
    return subprocess.Popen(list(map(str, command)), **quiet)


def time_commands(*commands, **extra):
    """They run at once."""
    began, processes = time.perf_counter(), [_started(command, extra) for command in commands]
    costs = list(map(cost_of, processes))
    assert all(cost.status == 0 for cost in costs), commands
    return Timing(sum(cost.seconds for cost in costs), time.perf_counter() - began)


def command(task, source, workers=1):
    return [*INKMILL, *task.arguments(source), "--workers", workers]


def embedded(task, source):
    folder = task.scratch / "readings"
    return time_commands(command(task, source), **environment(folder)), readings(folder)


def from_python(task, source):
    return time_commands([sys.executable, "-c", _FROM_PYTHON, source, task.pipeline, json.dumps(task.options)])


def on_celery(task, sources, cluster):
    """One worker serves the sources in turn. Its CPU time counts with the driver's, and the servers' does not."""
    folder = task.scratch / "readings"
    worker, results = _started([*INKMILL, "worker", "--broker", cluster.redis.url], environment(folder)), []
    cluster.processes.append(worker)

    def worked():
        return sum(map(cpu_seconds, filter(None, [worker.pid, reader_of(worker)])))

    noted = readings(folder)
    for source in sources:
        bucket = cluster.s3.new_bucket()
        for image in source.iterdir():
            put(f"{bucket}/scans", {image.name: image.read_bytes()})
        before = worked()
        driver = time_commands(
            [*INKMILL, *task.arguments(f"{bucket}/scans", f"{bucket}/out"), "--broker", cluster.redis.url]
        )
        earlier, noted = noted, readings(folder)
        results.append((Timing(driver.cpu + worked() - before, driver.wall), noted[0] - earlier[0]))
    stopped(worker)
    return results


def peer(engine, peer_task, source, scratch):
    """CPU seconds a page, without start-up."""
    script = [sys.executable, SHARED / "referee/peers.py", engine, peer_task, source, scratch / "peer"]
    # PP-OCRv6 crashes in OpenVINO under this limit, so the peers keep all of the processor.
    unlimited = {name: value for name, value in os.environ.items() if name != "ONEDNN_MAX_CPU_ISA"}
    output = subprocess.check_output(script, env=unlimited | {"CI": "true"}, stderr=subprocess.DEVNULL)
    return json.loads(output.splitlines()[-1])["cpu_s_per_page"]


def cold_peer(engine, image):
    return ["tesseract", image, "-"] if engine == "tesseract" else [sys.executable, "-c", _RAPIDOCR, image]
