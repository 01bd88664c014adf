"""Real servers and inkmill processes on loopback, for tests and benchmarks."""

import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
import uuid
from pathlib import Path

INKMILL = [sys.executable, "-m", "inkmill_worker"]
PLUGIN = Path(__file__).parent / "plugin"
"""On the import path, it registers the pipeline `trivial`."""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=120):
    """The first true value of `condition()`. The limit is there only to end a test that is stuck."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            if value := condition():
                return value
        except OSError:
            pass
        assert time.monotonic() < deadline, "The awaited condition never held."
        time.sleep(0.1)


def fetch(port, path):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://127.0.0.1:{port}{path}") as answer:
        return answer.read().decode()


class Server:
    """It can be killed and started again on the same port."""

    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.start()

    def start(self):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(self.command(), env=os.environ | self.environment, cwd=self.folder, **quiet)
        wait_for(self.ready)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()


class Redis(Server):
    """Without persistence, and with a password that must never show."""

    password = "s3cret-pa55"
    environment = {}  # noqa: RUF012

    @property
    def url(self):
        return f"redis://:{self.password}@127.0.0.1:{self.port}/0"

    def command(self):
        place = ["--bind", "127.0.0.1", "--port", str(self.port)]
        return ["redis-server", *place, "--save", "", "--requirepass", self.password]

    def ready(self):
        socket.create_connection(("127.0.0.1", self.port)).close()
        return True

    def client(self):
        import redis

        return redis.Redis.from_url(self.url)


class S3(Server):
    """MinIO where it is installed, otherwise moto's server."""

    is_minio = shutil.which("minio") is not None

    @property
    def environment(self):
        return {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
            "AWS_ACCESS_KEY_ID": "testkey",
            "AWS_SECRET_ACCESS_KEY": "testsecret123",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "NO_PROXY": "127.0.0.1",
            "MINIO_ROOT_USER": "testkey",
            "MINIO_ROOT_PASSWORD": "testsecret123",
            **dict.fromkeys(["MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"], "off"),
        }

    def command(self):
        if self.is_minio:
            return ["minio", "server", "data", "--address", f"127.0.0.1:{self.port}", "--certs-dir", "certs", "--quiet"]
        return [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", str(self.port)]

    def ready(self):
        fetch(self.port, "/minio/health/cluster" if self.is_minio else "/moto-api/data.json")
        return True

    def new_bucket(self):
        """Needs `environment` to be in force."""
        from inkmill_worker.store.s3 import S3Store

        bucket = S3Store(f"s3://test-{uuid.uuid4().hex[:12]}")
        bucket._call(lambda client: client.create_bucket(Bucket=bucket._bucket))
        return bucket.address
