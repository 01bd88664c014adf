"""The code in the manual works as it stands."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

import cv2
import numpy as np

from harness.servers import INKMILL
from inkmill_worker import Results

ROOT = Path(__file__).parents[1]


def page(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def blocks(name, language):
    return re.findall(f"```{language}\n(.*?)```", page(name), re.DOTALL)


def test_the_python_page(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    job = re.search("After `inkmill (.*)`", page("python.md"))[1]
    subprocess.run([*INKMILL, *job.split(), "--workers", "1"], cwd=tmp_path, check=True)
    script = "".join(blocks("python.md", "python"))
    script += "assert verdict == verdicts['partly-signed.pdf'] == 'partly_signed'"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert (tmp_path / "out/sheets/contracts.csv").is_file()


def test_the_small_pipeline(tmp_path, monkeypatch):
    (module,), (project,) = blocks("extending.md", "python"), blocks("extending.md", "toml")
    ((group, entries),) = tomllib.loads(project)["project"]["entry-points"].items()
    (tmp_path / "qr_codes.py").write_text(module)
    (metadata := tmp_path / "qr_codes-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: qr-codes\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text(f"[{group}]\nqr = {entries['qr']}\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    Path("scans").mkdir()
    code = cv2.QRCodeEncoder.create().encode("ZX4711").repeat(8, 0).repeat(8, 1)
    cv2.imwrite("scans/1.png", np.pad(code, 100, constant_values=255))
    cv2.imwrite("scans/2.png", np.full((300, 300), 255, np.uint8))

    command = blocks("extending.md", "sh")[0].splitlines()[-1].split()[1:]
    subprocess.run([*INKMILL, *command, "--workers", "1"], check=True)
    assert [(page.status, page.text) for page in Results("results").pages()] == [("ok", "ZX4711"), ("blank", "")]
    subprocess.run([*INKMILL, "export", "results", "--format", "alto", "--out", "alto", "--workers", "1"], check=True)
    assert any("ZX4711" in path.read_text() for path in Path("alto").rglob("*.xml"))
