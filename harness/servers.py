"""Real servers and inkmill processes on loopback, for tests and benchmarks."""

import os
import shutil
import socket
import subprocess
import sys
import threading
import time
import urllib.request
import uuid
from contextlib import contextmanager
from http.server import ThreadingHTTPServer
from pathlib import Path

INKMILL = [sys.executable, "-m", "inkmill_worker"]
PLUGIN = Path(__file__).parent / "plugin"
"""On the import path, it registers the pipeline `trivial`."""
_FILE_RIGHTS = "-dac_override,-dac_read_search"
WITHOUT_PRIVILEGES = [] if os.getuid() else ["setpriv", f"--bounding-set={_FILE_RIGHTS}", f"--inh-caps={_FILE_RIGHTS}"]
"""Before a command, it makes file permissions hold for root too."""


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


@contextmanager
def serving(handler, tls=None):
    """An HTTP server in a thread, with its address as `url`."""
    handler.log_message = lambda *_: None
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()


def certificate(folder):
    """The files of a self-signed certificate for 127.0.0.1, and of its key."""
    subject = ["-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1"]
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-keyout", "key.pem"]
    command = ["openssl", "req", "-x509", *key, *subject, "-out", "certificate.pem"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder / "certificate.pem", folder / "key.pem"


class Server:
    """It can be killed and started again on the same port."""

    def __init__(self, folder, *options):
        """`options` go after the command's own, and `{port}` in them is the server's."""
        self.folder, self.port = folder, free_port()
        self._options = [str(option).format(port=self.port) for option in options]
        self.start()

    def start(self):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        command = [*self.command(), *self._options]
        self.process = subprocess.Popen(command, env=os.environ | self.environment, cwd=self.folder, **quiet)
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
        from inkmill_worker.store.s3_client import call

        name = f"test-{uuid.uuid4().hex[:12]}"
        call(lambda client: client.create_bucket(Bucket=name), f"s3://{name}")
        return f"s3://{name}"
