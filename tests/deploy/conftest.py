import os
import signal
from contextlib import suppress
from pathlib import Path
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
    started = []

    def start(command, environment, swaps):
        if command[0] != "python":
            tool(command[0])
        swaps = {"0.0.0.0": "127.0.0.1"} | swaps
        environment = {name: swapped(value, swaps) for name, value in environment.items()}
        assert {urlsplit(value).hostname for value in environment.values() if "://" in value} <= {"127.0.0.1"}
        started.append(launch([swapped(str(word), swaps) for word in command], **image | environment | guards))
        return started[-1]

    yield start
    # tini puts its child in a process group of its own, which `launch` would leave running.
    sessions = {process.pid for process in started}
    for pid in (int(entry.name) for entry in Path("/proc").glob("[0-9]*")):
        with suppress(ProcessLookupError):
            if os.getsid(pid) in sessions:
                os.killpg(os.getpgid(pid), signal.SIGKILL)
