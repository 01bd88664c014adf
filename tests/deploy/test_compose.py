import json
import shutil
import stat
import subprocess
import sys
import urllib.error
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from harness.servers import fetch, free_port, wait_for
from tests.deploy import support
from tests.deploy.support import DEPLOY, ENTRYPOINT, ROOT, on_loopback, output, tool


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(DEPLOY, tmp_path / "deploy", ignore=shutil.ignore_patterns(".env"))


@pytest.fixture
def seaweed_arguments(tmp_path):
    """Free ports for what stays inside its container. It always makes a socket in /tmp for each gRPC port."""
    grpc = {part: free_port() for part in ("master", "volume", "filer", "s3")}
    yield [
        *(f"-{part}.port={free_port()}" for part in ("master", "volume", "filer")),
        *(f"-{part}.port.grpc={port}" for part, port in grpc.items()),
        *(f"-{part}.localSocket={tmp_path}/{part}.sock" for part in ("filer", "s3")),
    ]
    for part, port in grpc.items():
        Path(f"/tmp/seaweedfs-{part}-grpc-{port}.sock").unlink(missing_ok=True)


def compose(*files):
    if output(tool("docker-compose"), "version", "--short").startswith("1."):
        pytest.skip("docker-compose is older than version 2: see docs/development.md.")
    named = [f"--file={name}" for name in ("compose.yaml", *files)]
    return [tool("docker-compose"), *named, "--profile=job", "config", "--format=json"]


def services(folder, *files, scans=support.EXAMPLE):
    output(folder / "write-env", scans)
    return json.loads(output(*compose(*files), cwd=folder, env={}))["services"]


def test_there_is_no_built_in_password(folder):
    output(folder / "write-env", folder)
    lines = (folder / ".env").read_text().splitlines()
    assert stat.S_IMODE((folder / ".env").stat().st_mode) == 0o600
    assert len({line.partition("=")[2] for line in lines}) == len(lines)
    assert subprocess.run([folder / "write-env", folder], capture_output=True).returncode == 1
    assert (folder / ".env").read_text().splitlines() == lines
    for line in lines:
        name = line.partition("=")[0]
        refusal = subprocess.run(compose(), cwd=folder, env={name: ""}, capture_output=True, text=True)
        assert refusal.returncode and name in refusal.stderr


@pytest.mark.parametrize("files", [(), ("compose.gpu.yaml",)])
def test_only_loopback_is_published_and_scans_are_read_only(folder, files):
    (scans := folder / "古籍 #1, Bo's").mkdir()
    found = services(folder, *files, scans=scans)
    assert {port["host_ip"] for service in found.values() for port in service.get("ports", ())} == {"127.0.0.1"}
    (mount,) = [volume for volume in found["worker"]["volumes"] if volume["type"] == "bind"]
    assert (mount["source"], mount["target"], mount["read_only"]) == (str(scans), str(scans), True)
    assert ("--device=cuda" in found["worker"]["command"]) == bool(files)


def test_the_services_commands_read_a_book(folder, container, seaweed_arguments, tmp_path, monkeypatch):
    found, redis_port, s3_port, metrics_port = services(folder), free_port(), free_port(), free_port()
    swaps = {
        "@redis:6379": f"@127.0.0.1:{redis_port}",
        "//s3:8333": f"//127.0.0.1:{s3_port}",
        "-s3.port=8333": f"-s3.port={s3_port}",
        "-dir=/data": f"-dir={tmp_path}",
    }

    def start(name, *more, port=None):
        service = found[name]
        entrypoint = service.get("entrypoint") or (ENTRYPOINT if "build" in service else [])
        command = more if name == "driver" else [*(service.get("command") or ()), *more]
        moved = {"--metrics-port=9100": f"--metrics-port={port or free_port()}"}
        return container([*entrypoint, *command], service.get("environment", {}), swaps | moved)

    start("redis", *on_loopback(redis_port))
    start("s3", *seaweed_arguments)
    wait_for(lambda: fetch(s3_port, urlsplit(found["s3"]["healthcheck"]["test"][-1]).path) is not None)
    assert [start("bucket").wait(300) for _ in range(2)] == [0, 0]
    with pytest.raises(urllib.error.HTTPError, match="403"):
        fetch(s3_port, "/inkmill/")

    start("worker", port=metrics_port)
    assert start("driver", "books", support.EXAMPLE, "--out", "s3://inkmill/books").wait(300) == 0
    _, *check = found["worker"]["healthcheck"]["test"]
    assert container(check, {}, {":9100": f":{metrics_port}"}).wait(300) == 0
    for name, value in found["driver"]["environment"].items():
        monkeypatch.setenv(name, support.swapped(value, swaps))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    support.assert_example_was_read("s3://inkmill/books")


def test_the_image_is_not_roots_and_copies_what_its_context_holds():
    instructions = [line.split() for line in (DEPLOY / "Dockerfile").read_text().splitlines() if line[:1].isupper()]
    copied = {path for name, *words in instructions if name == "COPY" for path in words[:-1]}
    allowed = {line[1:] for line in (DEPLOY / "Dockerfile.dockerignore").read_text().split() if line[0] == "!"}
    assert copied == allowed
    assert all((ROOT / path).exists() for path in copied)
    assert [words for name, *words in instructions if name == "USER"] == [["10001:10001"]]


def test_only_the_cuda_image_has_torch():
    cpu, cuda = (output(sys.executable, DEPLOY / "requirements.py", kind, cwd=ROOT).split() for kind in ("cpu", "cuda"))
    assert [name[:5] for name in cuda if name not in cpu] == ["torch"]
