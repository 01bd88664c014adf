"""Runs the commands of the manifests as plain processes, with each address moved to loopback."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from inkmill_worker.results import Results
from inkmill_worker.store import open_store

ROOT = Path(__file__).resolve().parents[2]
DEPLOY, K8S, EXAMPLE = ROOT / "deploy", ROOT / "k8s", ROOT / "examples" / "book"
ENTRYPOINT = json.loads(re.search(r"^ENTRYPOINT (.*)", (DEPLOY / "Dockerfile").read_text(), re.MULTILINE)[1])


def tool(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed: see docs/development.md.")


def output(*command, **settings):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=300, **settings)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def swapped(text, swaps):
    for old, new in swaps.items():
        text = text.replace(str(old), str(new))
    return text


def on_loopback(port):
    """The arguments that confine a manifest's Redis."""
    return ["--bind", "127.0.0.1", "--port", port]


def assert_example_was_read(dest):
    assert open_store(dest).stat("_SUCCESS")
    pages = list(Results(dest).pages(regions=False))
    assert [page.document for page in pages] == sorted(scan.name for scan in EXAMPLE.iterdir())
    assert all(page.status == "ok" and len(page.text) > 20 for page in pages)
