import json
from pathlib import Path

import pyarrow.parquet as pq

from harness.servers import fetch, free_port, wait_for

PHOTOS = Path(__file__).parents[2] / "examples/photos"


def stages_done(worker):
    lines = map(json.loads, worker.log.read_text().splitlines())
    return {line["stage"] for line in lines if line["message"] == "Stage done."}


def test_only_the_network_stages_go_to_the_gpu_pool(tmp_path, redis_url, spawn):
    port = free_port()
    cpu = spawn("worker", "--broker", redis_url)
    driver = spawn(
        "run", "scene", PHOTOS, "--out", tmp_path / "out", "--broker", redis_url, "--gpu-queue", "--metrics-port", port
    )

    def workers():
        lines = fetch(port, "/metrics").splitlines()
        return [float(line.split()[-1]) for line in lines if line.startswith("inkmill_workers{")]

    wait_for(lambda: "--stages gpu`" in driver.log.read_text())
    wait_for(lambda: workers() == [0, 1, 0])
    gpu = spawn("worker", "--broker", redis_url, "--stages", "gpu", "--device", "cpu")
    assert driver.wait(300) == 0
    wait_for(lambda: stages_done(gpu) == {"detect", "recognize"})
    assert stages_done(cpu) == {"classify"}
    assert "Harbour" in pq.read_table(tmp_path / "out/regions")["text"].to_pylist()
