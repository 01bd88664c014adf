import os
import signal
import subprocess
from contextlib import suppress
from urllib.parse import urlsplit

import pytest

from tests.deploy.support import PYTHON_BIN, swapped, tool


@pytest.fixture
def container(launch, tmp_path):
    """Starts a container's command. `swaps` replaces text in it and in its environment, to reach loopback only."""
    (absent := tmp_path / "absent").mkdir()
    (absent / "torch.py").write_text("raise ImportError('The CPU image has no torch.')")
    image = {"PATH": f"{PYTHON_BIN}{os.pathsep}{os.environ['PATH']}", "PYTHONPATH": str(absent)}
    guards = {"AWS_EC2_METADATA_DISABLED": "true", "NO_PROXY": "127.0.0.1"}

    def start(command, environment, swaps):
        if command[0] != "python":
            tool(command[0])
        swaps = {"0.0.0.0": "127.0.0.1"} | swaps
        environment = {name: swapped(value, swaps) for name, value in environment.items()}
        assert {urlsplit(value).hostname for value in environment.values() if "://" in value} <= {"127.0.0.1"}
        return launch([swapped(str(word), swaps) for word in command], **image | environment | guards)

    return start


@pytest.fixture
def launch(tmp_path_factory):
    """Starts any program and ends it after the test."""
    started = {}

    def start(command, **environment):
        folder = tmp_path_factory.mktemp("process")
        environment = os.environ | {"TMPDIR": str(folder)} | environment
        with (folder / "log").open("wb") as log:
            process = subprocess.Popen(command, env=environment, stdout=log, stderr=log, start_new_session=True)
        started[process] = folder / "log"
        return process

    yield start
    for process, log in started.items():
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        print(log.read_text(errors="replace")[-4000:])
