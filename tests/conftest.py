import os
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from harness import servers
from inkmill.errors import SetupError
from inkmill_worker.system.limits import keep_to_one_thread

keep_to_one_thread()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except SetupError as error:
        if str(error).startswith("Fonts for synthesis are missing"):
            pytest.skip(f"{error} `make tools` does that.")
        raise


@pytest.fixture(autouse=True, scope="session")
def _own_cache_folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def shared_data():
    """The folder `../shared/data`: real, labelled material that is not part of the project."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("The labelled material in ../shared is absent.")
    return folder


@pytest.fixture
def redis_server(tmp_path_factory):
    if not shutil.which("redis-server"):
        pytest.skip("redis-server is not installed: see docs/development.md.")
    with servers.Redis(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture
def redis_url(redis_server):
    return redis_server.url


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    with servers.S3(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def s3(s3_server, monkeypatch):
    """The address of an empty bucket, with the environment pointing at its server."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in s3_server.environment.items():
        monkeypatch.setenv(name, value)
    return s3_server.new_bucket()


@pytest.fixture
def trivial(monkeypatch):
    """Registers the pipeline `trivial`, here and in the processes that the test starts."""
    monkeypatch.syspath_prepend(servers.PLUGIN)
    monkeypatch.setenv("PYTHONPATH", str(servers.PLUGIN), prepend=os.pathsep)


@pytest.fixture
def spawn(launch):
    """Launches `inkmill ARGUMENTS`."""
    return lambda *arguments, **environment: launch([*servers.INKMILL, *arguments], **environment)


@pytest.fixture
def launch(tmp_path_factory):
    """Starts a command and ends it after the test. Its output is in the file `process.log`."""
    started = []

    def start(command, **environment):
        folder = tmp_path_factory.mktemp("process")
        with (folder / "log").open("wb") as log:
            process = subprocess.Popen(
                list(map(str, command)),
                env=os.environ | {"TMPDIR": str(folder)} | environment,
                stdout=log,
                stderr=log,
                start_new_session=True,
                # A shell's background job, and so all that it starts, ignores SIGINT.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        process.log = folder / "log"
        started.append(process)
        return process

    yield start
    for process in started:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        print(process.log.read_text(errors="replace")[-4000:])
