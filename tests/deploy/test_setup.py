"""scripts/install-packages, against stand-ins for apt and sudo that only log their calls."""

import shutil
import subprocess

import pytest

from tests.deploy.support import ROOT

STAND_INS = {
    "dpkg-query": "case $3 in present) echo installed ;; removed) echo not-installed ;; *) exit 1 ;; esac",
    "apt-cache": 'case $2 in chromium) echo "  Candidate: (none)" ;; *) echo "  Candidate: 5:1.0" ;; esac',
    "apt-get": 'echo "$@" >>"$CALLS"',
    "sudo": 'exec "$@"',
}


@pytest.fixture
def install(tmp_path):
    def run(*packages, without=None):
        for name in ("bash", "env", "grep", "true"):
            (tmp_path / name).symlink_to(shutil.which(name))
        for name in STAND_INS.keys() - {without}:
            (tmp_path / name).write_text(f"#!/bin/sh\n{STAND_INS[name]}\n")
            (tmp_path / name).chmod(0o755)
        (calls := tmp_path / "calls").touch()
        environment = {"PATH": str(tmp_path), "CALLS": str(calls)}
        command = [ROOT / "scripts/install-packages", *packages]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
        return calls.read_text().splitlines(), done.stderr

    return run


def test_it_installs_what_is_missing_and_on_offer(install):
    (update, installation), warnings = install("present", "removed", "chromium", "new")
    assert update.endswith("update") and installation.endswith("--no-install-recommends removed new")
    assert "no package chromium" in warnings


def test_it_leaves_a_complete_machine_alone(install):
    assert install("present") == ([], "")


def test_it_goes_on_without_apt(install):
    calls, warnings = install("new", without="apt-get")
    assert not calls and "Going on without" in warnings
