import json
import multiprocessing
import os
import pty
import resource
import signal
import subprocess
import sys
from contextlib import suppress
from functools import partial

import pytest

from harness import trivial_jobs
from harness.servers import INKMILL, wait_for
from harness.trivial_jobs import BLANK, RAISES, column, inkmill, leftovers, ordinary, put, rows, run
from inkmill.errors import SetupError
from inkmill_worker.execution.batches import POISON_PAGE
from inkmill_worker.job.model import JobRequest
from inkmill_worker.results import Results
from inkmill_worker.runners.forecast import forecast
from inkmill_worker.system.limits import default_workers


def test_failures_show_in_the_exit_status_and_the_listings(scans, dest):
    put(scans, {"1.png": 10, "2.png": BLANK, "3.png": RAISES, "Thumbs.db": b"x"})
    ran = inkmill("run", "trivial", scans, "--out", dest)
    assert ran.returncode == 3
    assert "3 pages, 1 done, 1 blank, 1 failed, 0 pending" in ran.stdout
    status = json.loads(inkmill("status", dest, "--json").stdout)
    assert status.items() >= {"state": "finished", "done": 1, "blank": 1, "failed": 1, "pending": 0}.items()
    listed = inkmill("status", dest, "--failed", "--skipped").stdout.splitlines()
    assert listed == ["3.png\t1\tclassify: ValueError: a bad page", "Thumbs.db\tsystem file"]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["nonsense", "."], 2, "no pipeline 'nonsense'"),
        (["trivial", ".", "--lang", "eng"], 2, "no option --lang"),
        (["trivial", "s3://key:se/cret@bucket/scans"], 2, "takes no credentials"),
        (["trivial", "absent"], 1, "no file or folder"),
        (["trivial", ".", "--broker", "redis://:pa/ss@127.0.0.1"], 2, "Percent-encode"),
    ],
)
def test_a_mistake_gets_one_sentence(tmp_path, dest, arguments, status, message):
    ran = inkmill("run", *arguments, "--out", dest, cwd=tmp_path)
    assert (ran.returncode, len(ran.stderr.splitlines())) == (status, 1)
    assert message in ran.stderr
    assert not dest.exists()


def test_commands_import_only_what_they_need(scans, dest):
    def imported(*arguments):
        ran = inkmill(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
        assert ran.returncode == 0
        return {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}

    servers = {"torch", "celery", "boto3", "pandas.core"}
    assert not imported("run", "trivial", put(scans, ordinary(1)), "--out", dest) & servers
    assert not (imported("--help") | imported("status", dest)) & {*servers, "numpy", "pyarrow"}


def test_a_terminal_gets_a_progress_bar(scans, dest):
    ours, theirs = pty.openpty()
    command = [*INKMILL, "run", "trivial", put(scans, ordinary(3)), "--out", dest]
    shown = b""
    with subprocess.Popen(command, stderr=theirs, env=os.environ | {"TERM": "xterm"}), suppress(OSError):
        os.close(theirs)
        while chunk := os.read(ours, 4096):
            shown += chunk
    os.close(ours)
    assert b"0/3 pages" in shown


def test_a_page_that_kills_its_process_fails_alone(scans, dest, journal):
    deadly = [trivial_jobs.CRASHES, trivial_jobs.EXHAUSTS, trivial_jobs.BREAKS_GPU]
    put(scans, ordinary(2) | {"book.tif": (20, *deadly, 21, trivial_jobs.BREAKS_GPU_ONCE)})
    run(scans, dest, journal.options, shard_pages=8)
    assert column(dest, "error") == [None, None, None, POISON_PAGE, POISON_PAGE, POISON_PAGE, None, None]


def test_a_page_that_hangs_fails(scans, dest):
    run(put(scans, {"1.png": 10, "2.png": trivial_jobs.HANGS}), dest, shard_pages=2, page_timeout=2)
    assert column(dest, "error") == [None, POISON_PAGE]


def test_a_machine_that_kills_every_process_is_not_blamed_on_pages(scans, dest, journal):
    journal.set("broken-machine")
    with pytest.raises(SetupError, match="even on a test page"):
        run(put(scans, ordinary(2)), dest, journal.options)
    journal.unset("broken-machine")
    assert run(scans, dest, journal.options).ok == 2


def test_a_full_disk_is_named_and_the_job_goes_on(scans, dest):
    arguments = "run", "trivial", put(scans, ordinary(2)), "--out", dest
    small_disk = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (3000, 3000))
    ran = inkmill(*arguments, preexec_fn=small_disk, env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"})
    assert ran.returncode == 1
    assert "is full" in ran.stderr
    assert "is full" in (status := inkmill("status", dest).stdout)
    assert status.startswith("Stopped")
    assert inkmill(*arguments).returncode == 0
    assert column(dest, "status") == ["ok", "ok"]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_killed_run_resumes(scans, dest, journal, spawn, ending):
    arguments = "run", "trivial", put(scans, ordinary(6)), "--out", dest, *journal.arguments
    journal.set("hold-recognize")
    process = spawn(*arguments)
    wait_for(lambda: journal.taken("recognize"))
    os.killpg(process.pid, ending)
    assert process.wait() == (130 if ending == signal.SIGINT else -ending)
    assert "Traceback" not in process.log.read_text()
    assert Results(dest).status().state == "stopped"
    journal.unset("hold-recognize")
    assert inkmill(*arguments).returncode == 0
    assert column(dest, "width") == list(range(10, 16))


def test_two_runs_at_once_commit_each_page_once(scans, dest, spawn, tmp_path):
    arguments = "run", "trivial", put(scans, ordinary(60)), "--out", dest, "--shard-pages=2", "--option=seconds=0.01"
    assert [process.wait() for process in [spawn(*arguments), spawn(*arguments)]] == [0, 0]
    run(scans, tmp_path / "alone")
    assert rows(dest) == rows(tmp_path / "alone")
    assert not leftovers(dest)


def test_a_detached_job_can_be_cancelled_resumed_and_watched(scans, dest, journal, tmp_path):
    arguments = "run", "trivial", put(scans, ordinary(4)), "--out", dest, "--detach", *journal.arguments
    settings = {"env": os.environ | {"TMPDIR": str(tmp_path)}}
    journal.set("hold-recognize")
    try:
        assert inkmill(*arguments, **settings).returncode == 0
        wait_for(lambda: journal.taken("recognize"))
        assert Results(dest).status().state == "running"
        assert "Cancelled" in inkmill("cancel", dest).stdout
        wait_for(lambda: "Cancelled" in next(tmp_path.glob("inkmill-*.log")).read_text())
    finally:
        journal.unset("hold-recognize")
    assert inkmill(*arguments, **settings).returncode == 0
    watched = inkmill("status", dest, "--watch")
    assert watched.returncode == 0
    assert "Finished: 4 pages, 4 done" in watched.stdout


def test_a_dry_run_forecasts_and_writes_nothing(scans, dest):
    put(scans, ordinary(3) | {"book.tif": range(20, 25), "empty.png": b"", "deadly.png": trivial_jobs.CRASHES})
    found = json.loads(inkmill("run", "trivial", scans, "--out", dest, "--dry-run", "--json").stdout)
    assert found.items() >= {"files": 6, "pages": 10, "unreadable_files": 2, "workers": 1}.items()
    assert found["core_hours"] > 0
    assert not dest.exists()


def test_a_forecast_does_not_fork_once_openvino_is_loaded(scans, dest, monkeypatch):
    methods, get_context = [], multiprocessing.get_context
    monkeypatch.setitem(sys.modules, "openvino", sys.modules.get("openvino"))
    monkeypatch.setattr(multiprocessing, "get_context", lambda method: methods.append(method) or get_context(method))
    assert forecast(JobRequest("trivial", [put(scans, ordinary(1))], str(dest)), 8).pages == 1
    assert methods == ["spawn"]


@pytest.mark.parametrize("limits", [{"cpu.max": b"150000 100000"}, {"memory.max": b"%d" % 2**30}])
def test_workers_keep_within_a_containers_limits(tmp_path, monkeypatch, limits):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8))
    put(tmp_path, {"cpu.max": b"max 100000", "memory.max": b"max"})
    assert default_workers(tmp_path) == 8
    put(tmp_path, limits)
    assert default_workers(tmp_path) == 1
