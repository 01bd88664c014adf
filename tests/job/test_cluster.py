"""Real Celery workers on real Redis, with S3 or a shared folder."""

import json
import os
import signal
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import kombu
import pytest

from harness import servers, trivial_jobs
from harness.servers import fetch, free_port, wait_for
from harness.trivial_jobs import BLANK, RAISES, column, leftovers, ordinary, put, rows, run
from inkmill.nets.models import BUNDLED
from inkmill_worker.execution.batches import POISON_PAGE
from inkmill_worker.job.model import JobRequest
from inkmill_worker.results import Results
from inkmill_worker.runners.celery.broker import unacked_key
from inkmill_worker.runners.celery.worker import StallGuard
from inkmill_worker.runners.embedded import run_local


@pytest.fixture
def worker(spawn, redis_url):
    def start(*arguments, **environment):
        return spawn("worker", "--broker", redis_url, *arguments, **{"INKMILL_LEASE": "3"} | environment)

    return start


@pytest.fixture
def driver(spawn, redis_url):
    def start(source, dest, *arguments, pipeline="trivial"):
        return spawn("run", pipeline, source, "--out", dest, *arguments, INKMILL_BROKER=redis_url, INKMILL_LEASE="3")

    return start


def said(process, text):
    return wait_for(lambda: text in process.log.read_text())


def ended(process):
    return process.wait(300)


def test_celery_with_s3_gives_the_embedded_runners_rows(s3, worker, driver, tmp_path, redis_server):
    files = ordinary(5) | {"a/book.tif": (20, BLANK, RAISES, trivial_jobs.UNFIT, 23), "卷 一.png": b"junk"}
    put(s3, {"words.txt": "葉".encode()})
    port = free_port()
    first, second = worker("--stages", "detect"), worker("--stages", "classify,recognize", "--metrics-port", port)
    options = [f"--option=words={s3}/words.txt", "--option=judged=true", "--option=evidence=true"]
    job = driver(put(f"{s3}/scans", files), f"{s3}/out", "--shard-pages=3", *options)
    run(
        put(tmp_path / "scans", files), tmp_path / "out", {"words": f"{s3}/words.txt", "judged": True, "evidence": True}
    )

    assert ended(job) == 3
    assert rows(f"{s3}/out") == rows(tmp_path / "out")
    assert Results(f"{s3}/out").evidence("0.png", 1, "../place 1.png") == "葉 10".encode()
    wait_for(lambda: 'inkmill_pages_total{pipeline="trivial",status="ok"} 7.0' in fetch(port, "/metrics"))
    assert 'inkmill_stage_seconds_count{pipeline="trivial",stage="classify"}' in fetch(port, "/metrics")
    assert fetch(port, "/healthz") == ""
    for process in (first, second):
        process.terminate()
        assert ended(process) == 0
    assert not leftovers(f"{s3}/out")
    lines = [json.loads(line) for line in first.log.read_text().splitlines()]
    assert any({"job", "shard", "stage"} <= line.keys() for line in lines)
    assert not any(redis_server.password in process.log.read_text() for process in (first, second, job))


def test_a_deadly_page_fails_alone(scans, dest, worker, driver, journal):
    worker()
    put(scans, {"book.tif": (20, trivial_jobs.CRASHES, 21, trivial_jobs.BREAKS_GPU_ONCE)})
    assert ended(driver(scans, dest, "--shard-pages=4", *journal.arguments)) == 3
    assert column(dest, "error") == [None, POISON_PAGE, None, None]


def test_a_frozen_child_and_a_killed_worker_lose_nothing(scans, dest, worker, driver, journal, redis_server):
    journal.set("hold-classify")
    doomed = worker()
    job = driver(put(scans, ordinary(4)), dest, "--shard-pages=2", "--page-timeout=4", *journal.arguments)
    os.kill(wait_for(lambda: journal.taken("classify"))[0][0], signal.SIGSTOP)
    said(doomed, "which hangs")
    wait_for(lambda: len({pid for pid, *_ in journal.taken("classify")}) > 1)
    os.killpg(doomed.pid, signal.SIGKILL)
    assert redis_server.client().hlen(unacked_key(["detect", "classify", "recognize"])) == 1
    journal.unset("hold-classify")
    worker()
    assert ended(job) == 0
    assert column(dest, "width") == [10, 11, 12, 13]


def test_a_lost_broker_and_a_lost_driver_lose_nothing(scans, dest, worker, driver, journal, redis_server):
    journal.set("hold-detect")
    worker("--workers", "2")
    arguments = put(scans, ordinary(6)), dest, "--shard-pages=2", *journal.arguments
    first = driver(*arguments, "--window=1")
    wait_for(journal.taken)
    redis_server.kill()
    said(first, "Waiting for the broker")
    redis_server.start()
    first.kill()
    journal.unset("hold-detect")
    assert [ended(job) for job in [driver(*arguments), driver(*arguments)]] == [0, 0]
    assert column(dest, "width") == list(range(10, 16))


def test_a_flush_is_repaired_and_a_small_job_passes_a_large_one(
    scans, dest, worker, driver, spawn, tmp_path, redis_server
):
    port = free_port()
    large = driver(put(scans, ordinary(400)), dest, "--shard-pages=1", "--option=seconds=0.3", "--metrics-port", port)
    said(large, "No worker is serving")
    assert 'stage="detect",state="queued"} 8.0' in fetch(port, "/metrics")
    redis_server.client().flushall()
    wait_for(lambda: redis_server.client().llen("detect") == 8)

    small = driver(put(tmp_path / "few", ordinary(2)), tmp_path / "small")
    wait_for(lambda: redis_server.client().llen("detect") == 10)
    worker()
    assert ended(small) == 0
    assert Results(dest).status().pending > 0
    assert ended(spawn("cancel", dest)) == 0
    assert ended(large) == 4
    assert 0 < len(column(dest, "width")) < 400


def test_a_worker_with_other_weights_is_named(scans, dest, worker, driver, tmp_path):
    name = next(BUNDLED.glob("*.safetensors"))
    put(tmp_path, {"other/" + name.name: b"other weights"})
    wrong = worker(TRIVIAL_BUNDLED=str(tmp_path / "other"))
    job = driver(put(scans, ordinary(2)), dest, f'--option=weights=["{name.stem}"]')
    said(job, f"other weights than the job for {name.stem}")

    tuned = driver(
        scans,
        tmp_path / "tuned",
        f'--option=weights=["{name.stem}"]',
        "--models",
        put(tmp_path / "models", {name.name: b"tuned"}),
    )
    assert ended(tuned) == 0
    wrong.terminate()
    worker()
    assert ended(job) == 0


@pytest.mark.skipif(not servers.WITHOUT_PRIVILEGES, reason="Only root can start a worker that sees less than it does.")
def test_a_worker_that_cannot_see_some_files_fails_no_page(scans, dest, worker, driver, launch, redis_url):
    put(scans, ordinary(3) | {"list.txt": b"0.png\n1.png\n2.png"})
    (scans / "1.png").chmod(0)
    blind = launch([*servers.WITHOUT_PRIVILEGES, *servers.INKMILL, "worker", "--broker", redis_url], INKMILL_LEASE="3")
    job = driver(scans / "list.txt", dest)
    said(job, f"cannot see {scans}/1.png")
    blind.terminate()
    worker()
    assert ended(job) == 0
    assert column(dest, "width") == [10, 11, 12]


@pytest.mark.skipif(not servers.S3.is_minio, reason="moto forgets its objects when it is restarted")
def test_an_s3_outage_fails_no_page(s3, s3_server, worker, driver, journal):
    journal.set("hold-detect")
    waiting = worker()
    job = driver(put(f"{s3}/scans", ordinary(4)), f"{s3}/out", "--shard-pages=2", *journal.arguments)
    wait_for(journal.taken)
    s3_server.kill()
    try:
        journal.unset("hold-detect")
        said(waiting, "is not serving")
    finally:
        s3_server.start()
    assert ended(job) == 0
    assert column(f"{s3}/out", "width") == [10, 11, 12, 13]


def test_a_wrong_broker_password_is_named_but_not_shown(scans, dest, spawn, redis_server):
    url = redis_server.url.replace(redis_server.password, "wrong-secret")
    for process in [spawn("worker", "--broker", url), spawn("run", "trivial", scans, "--out", dest, "--broker", url)]:
        assert ended(process) == 1
        assert "refused the password" in process.log.read_text()
        assert "wrong-secret" not in process.log.read_text()


def test_a_worker_that_breaks_down_starts_afresh(scans, dest, worker, driver, journal, redis_server):
    journal.set("hold-detect")
    breaking = worker()
    job = driver(put(scans, ordinary(1)), dest, *journal.arguments)
    wait_for(journal.taken)
    redis_server.client().execute_command("ACL", "SETUSER", "default", "-hdel")
    journal.unset("hold-detect")
    said(breaking, "Unrecoverable error")
    redis_server.client().execute_command("ACL", "SETUSER", "default", "+hdel")
    assert ended(job) == 0
    assert breaking.poll() is None


def test_the_guard_notices_a_slot_lost_to_a_failed_acknowledgement(redis_server, monkeypatch):
    signals = []
    monkeypatch.setattr(StallGuard, "stalled", False)
    monkeypatch.setattr("inkmill_worker.runners.celery.worker.signal.raise_signal", signals.append)
    with kombu.Connection(redis_server.url) as connection:
        queue = connection.SimpleQueue("detect")
        queue.consumer.qos(prefetch_count=1)
        consumer = SimpleNamespace(task_consumer=queue.consumer)
        guard = StallGuard(consumer)
        tick = partial(guard.tick, consumer)
        for _ in range(5):
            tick()
        assert not signals

        queue.put("shard")
        message = queue.get(timeout=60)
        redis_server.kill()
        with pytest.raises(connection.connection_errors):
            message.ack()
        redis_server.start()
        for _ in range(5):
            tick()
    assert signals == [signal.SIGTERM]
    assert StallGuard.stalled


def test_books_read_alike_on_both_runners(s3, worker, driver, tmp_path):
    leaves = {path.name: path.read_bytes() for path in (Path(__file__).parents[2] / "examples/book").glob("*.jpg")}
    worker()
    job = driver(put(f"{s3}/scans", leaves), f"{s3}/out", pipeline="books")
    run_local(JobRequest("books", [put(tmp_path / "scans", leaves)], str(tmp_path / "out")))
    assert ended(job) == 0
    assert all(column(tmp_path / "out", "text"))
    assert rows(f"{s3}/out") == rows(tmp_path / "out")
