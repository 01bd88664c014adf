import subprocess
import sys
from pathlib import Path

import pytest
import torch

from inkmill.errors import SetupError
from inkmill.nets import runtime
from inkmill_worker.cli import run
from inkmill_worker.cli.options import Device

LEAF = Path(__file__).parents[2] / "examples" / "book" / "leaf-1.jpg"
READ_AROUND_A_FORK = """
import os, signal, sys, inkmill

def read():
    return [page.text for page in inkmill.read(sys.argv[1], device="cpu")]

before = read()
if os.fork() == 0:
    signal.alarm(120)
    sys.exit(read() != before)
sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
"""


def test_a_forked_child_reads_and_exits_cleanly(monkeypatch):
    monkeypatch.delenv("OPENCV_FOR_THREADS_NUM")
    subprocess.run([sys.executable, "-c", READ_AROUND_A_FORK, LEAF], check=True)


@pytest.mark.parametrize("cause", ["no kernel image", "cannot be imported", "finds none"])
def test_a_card_that_torch_cannot_run_is_passed_over_aloud(monkeypatch, caplog, cause):
    def fail(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore advice")

    monkeypatch.setattr(runtime, "_GPU_DRIVER_FILES", [__file__])
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cause == "no kernel image")
    monkeypatch.setattr(torch, "ones", fail)
    if cause == "cannot be imported":
        monkeypatch.setitem(sys.modules, "torch", None)
    assert runtime.choose_device("auto") == "cpu"
    assert "Using the CPU" in caplog.text and cause in caplog.text
    with pytest.raises(SetupError, match=cause):
        runtime.choose_device("cuda")


@pytest.mark.parametrize(
    ("pipeline", "device", "free_gib", "expected"),
    [
        ("books", "cuda", 15, 5),
        ("books", "cuda", 1, 1),
        ("books", "cuda", 140, 32),
        ("books", "cpu", 15, 32),
        ("print", "cuda", 15, 5),
    ],
)
def test_the_default_processes_fit_the_card(monkeypatch, pipeline, device, free_gib, expected):
    monkeypatch.setattr(run, "default_workers", lambda: 32)
    monkeypatch.setattr(runtime, "_gpu_problem", lambda: None)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (free_gib * 2**30, 141 * 2**30))
    assert run._local_workers(pipeline, Device(device)) == expected
