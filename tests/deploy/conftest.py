import os
import signal
import sys
import sysconfig
import venv
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from packaging.requirements import Requirement

from tests.deploy.support import DEPLOY, ROOT, output, swapped, tool


def installed_for(requirements):
    """The distributions that pip would install."""
    waiting, seen = list(map(Requirement, requirements)), set()
    while waiting:
        if (requirement := waiting.pop()) not in seen:
            seen.add(requirement)
            yield (distribution := metadata.distribution(requirement.name))
            for needed in map(Requirement, distribution.requires or ()):
                if not needed.marker or any(
                    needed.marker.evaluate({"extra": one}) for one in ("", *requirement.extras)
                ):
                    waiting.append(needed)


@pytest.fixture(scope="session")
def image_bin(tmp_path_factory):
    """The programs of an environment that holds what the CPU image does and nothing else, linked from this one."""
    venv.create(root := tmp_path_factory.mktemp("image"), symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": root}))
    (site / "inkmill.pth").write_text("".join(f"{ROOT / part}\n" for part in ("pipelines", "worker", "training")))
    requirements = output(sys.executable, DEPLOY / "requirements.py", "cpu", cwd=ROOT).split()
    for distribution in (*installed_for(requirements), metadata.distribution("inkmill")):
        for name in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
            if not (name.endswith(".pth") or (site / name).exists()):
                (site / name).symlink_to(distribution.locate_file(name))
    script = root / "bin" / "inkmill"
    script.write_text(f'#!/bin/sh\nexec {root}/bin/python -m inkmill_worker "$@"\n')
    script.chmod(0o755)
    output(
        root / "bin" / "python",
        "-c",
        "from importlib.metadata import *; assert 'torch' not in packages_distributions()",
    )
    return root / "bin"


@pytest.fixture
def container(launch, image_bin):
    """Starts a container's command. `swaps` replaces text in it and in its environment, to reach loopback only."""
    image = {"PATH": f"{image_bin}{os.pathsep}{os.environ['PATH']}", "PYTHONPATH": ""}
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
