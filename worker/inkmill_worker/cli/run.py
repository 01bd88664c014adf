"""inkmill run"""

import json
import os
import signal
import sys
import time
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from inkmill.errors import UsageError
from inkmill.pipeline import pipeline_names
from inkmill_worker.cli import display
from inkmill_worker.cli.options import BROKER, CLUSTER, Device, DeviceOption, Json, MetricsHost, MetricsPort
from inkmill_worker.system.limits import default_workers

if TYPE_CHECKING:
    from inkmill_worker.job.model import JobRequest

_INTERRUPTED = 130


class GroupBy(StrEnum):
    file = "file"
    folder = "folder"


def _option(panel: str, text: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel, **settings)


_PIPELINES = f"One of {', '.join(pipeline_names())}."
_PIPELINE, _JOB = "For the pipeline", "For the job"


def command(
    pipeline: Annotated[str, typer.Argument(help=_PIPELINES, show_default=False)],
    sources: Annotated[list[str], typer.Argument(help="Files, folders or s3:// addresses.", show_default=False)],
    out: Annotated[str, typer.Option(metavar="DEST", help="A folder or s3:// address for the results.")],
    workers: Annotated[int | None, typer.Option(min=1, help="Processes of one core each. Default: all cores.")] = None,
    device: DeviceOption = Device.auto,
    models: Annotated[str | None, typer.Option(metavar="DIR", help="Weights that override the bundled ones.")] = None,
    crops: Annotated[bool, _option(_PIPELINE, "Each image is one character, field or word.", "--crops")] = False,
    lang: Annotated[str | None, _option(_PIPELINE, "The languages, such as deu or eng+kor.")] = None,
    engine: Annotated[str | None, _option(_PIPELINE, "What reads print: auto, inkmill or tesseract.")] = None,
    fields: Annotated[str | None, _option(_PIPELINE, "signatures: a template's places.", metavar="FILE")] = None,
    accept: Annotated[str | None, _option(_PIPELINE, "signatures: the kinds of mark that count.")] = None,
    optional: Annotated[str | None, _option(_PIPELINE, "signatures: the places that may stay empty.")] = None,
    trust_roots: Annotated[
        str | None, _option(_PIPELINE, "signatures: the certificates to trust, a file or a folder.", metavar="PATH")
    ] = None,
    forms: Annotated[str | None, _option(_PIPELINE, "forms: the enrolled forms.", metavar="DIR")] = None,
    detector: Annotated[str | None, _option(_PIPELINE, "scene: network or regions.")] = None,
    no_rotate: Annotated[bool, _option(_PIPELINE, "Never turn a page.", "--no-rotate")] = False,
    option: Annotated[list[str] | None, _option(_PIPELINE, "Any other option.", metavar="KEY=VALUE")] = None,
    group_by: Annotated[GroupBy, _option(_JOB, "folder: a folder of page images is one document.")] = GroupBy.file,
    retry_failed: Annotated[bool, _option(_JOB, "Read the failed pages again.", "--retry-failed")] = False,
    replace: Annotated[bool, _option(_JOB, "Give up another job's results in DEST.", "--replace")] = False,
    prune: Annotated[bool, _option(_JOB, "Drop the rows of files that are gone or out of sight.", "--prune")] = False,
    zip_encoding: Annotated[
        str | None, _option(_JOB, "The code page of names in ZIP archives, such as gbk. Default: detected.")
    ] = None,
    dry_run: Annotated[bool, _option(_JOB, "Sample the input and forecast the job.", "--dry-run")] = False,
    deadline: Annotated[float, _option(_JOB, "For --dry-run: the hours at hand.", min=0.001, metavar="HOURS")] = 8,
    detach: Annotated[bool, _option(_JOB, "Plan the job, then run it in the background.", "--detach")] = False,
    shard_pages: Annotated[int | None, _option(_JOB, "Pages in a unit of work. Default: up to 64.", min=1)] = None,
    page_timeout: Annotated[float, _option(_JOB, "Seconds until a page counts as hung.", min=0.1)] = 120,
    patience: Annotated[float, _option(_JOB, "Seconds without progress until the run gives up.", min=1)] = 1800,
    as_json: Json = False,
    broker: Annotated[str | None, BROKER] = None,
    window: Annotated[int | None, _option(CLUSTER, "Shards in the broker. Default: 8 + 4 a worker.", min=1)] = None,
    gpu_queue: Annotated[
        bool,
        _option(CLUSTER, "Send network stages to `worker --stages gpu`.", "--gpu-queue", envvar="INKMILL_GPU_QUEUE"),
    ] = False,
    metrics_port: MetricsPort = None,
    metrics_host: MetricsHost = "127.0.0.1",
) -> None:
    """Read scans into Parquet tables. Run it again to resume, or to take in new and changed files."""
    from inkmill_worker.job.model import JobRequest

    if (window or metrics_port or gpu_queue) and not broker:
        raise UsageError("--window, --gpu-queue and --metrics-port need --broker.")
    named = {"crops": crops, "lang": lang, "fields": fields, "accept": accept, "optional": optional, "forms": forms}
    named |= {"detector": detector, "engine": engine, "trust_roots": trust_roots}
    options = {name: value for name, value in named.items() if value not in (None, False)}
    options |= ({"rotate": False} if no_rotate else {}) | dict(map(_key_and_value, option or ()))
    request = JobRequest(
        pipeline=pipeline,
        sources=sources,
        dest=out,
        options=options,
        models=models,
        group_by=group_by.value,
        retry_failed=retry_failed,
        replace=replace,
        prune=prune,
        zip_encoding=zip_encoding,
        device=device.value,
        workers=workers or (default_workers() if broker else _local_workers(pipeline, device)),
        shard_pages=shard_pages,
        page_timeout=page_timeout,
        patience=patience,
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if dry_run:
            _forecast(request, deadline, as_json)
        elif detach:
            _detach(request, broker)
        else:
            serve_at = (metrics_host, metrics_port) if metrics_port else None
            _run(request, broker, window, gpu_queue, serve_at, as_json)
    except KeyboardInterrupt:
        typer.echo("Interrupted. Run the same command again to go on.", err=True)
        raise typer.Exit(_INTERRUPTED) from None


def _run(
    request: "JobRequest",
    broker: str | None,
    window: int | None,
    gpu_queue: bool,
    serve_at: tuple[str, int] | None,
    as_json: bool,
) -> None:
    began = time.monotonic()
    with display.watching() as watch:
        if broker:
            from inkmill_worker.runners.celery.runner import run_on_cluster

            status = run_on_cluster(request, broker, window, serve_at, watch, gpu_queue)
        else:
            from inkmill_worker.runners.embedded import run_local

            status = run_local(request, watch)
    summary = [display.tally(status), f"Results in {request.dest}, after {time.monotonic() - began:,.1f} s."]
    set_aside = _corrections_set_aside(request.dest)
    if as_json:
        typer.echo(json.dumps(status.as_json() | {"corrections_set_aside": set_aside}))
    else:
        typer.echo("\n".join([*summary, *display.advice(status, request.dest), *set_aside]))
    raise typer.Exit(display.exit_status(status))


def _local_workers(pipeline: str, device: Device) -> int:
    """One for each core, but no more than a GPU that the pipeline uses has room for."""
    from inkmill.nets.runtime import choose_device, processes_that_fit_gpu
    from inkmill.pipeline import pipeline_class

    if choose_device(device) == "cuda" and pipeline_class(pipeline).weights:
        return min(default_workers(), processes_that_fit_gpu())
    return default_workers()


def _corrections_set_aside(dest: str) -> list[str]:
    from inkmill_worker.store import open_store

    # Most jobs have none, and are spared the imports.
    if not next(open_store(dest).list("corrections"), None):
        return []
    from inkmill_worker.corrections import set_aside
    from inkmill_worker.results import Results

    return set_aside(Results(dest), remember=True)


def _forecast(request: "JobRequest", deadline: float, as_json: bool) -> None:
    from dataclasses import asdict

    from inkmill_worker.runners.forecast import forecast

    found = forecast(request, deadline)
    typer.echo(json.dumps(asdict(found)) if as_json else "\n".join(display.forecast_lines(found)))


def _detach(request: "JobRequest", broker: str | None) -> None:
    """Planning happens here, so that a mistake is reported at once. The background run then resumes the job."""
    import shlex
    import subprocess
    import tempfile

    from inkmill_worker.job.progress import write_heartbeat
    from inkmill_worker.runners.driver import planned

    workers = request.workers
    if broker:
        from inkmill_worker.runners.celery.runner import ASSUMED_WORKERS, reachable

        reachable(broker)
        workers = ASSUMED_WORKERS
    with planned(request, workers) as run:
        status = run.progress.status("running")
    arguments = [argument for argument in sys.argv[1:] if argument not in ("--detach", "--retry-failed", "--prune")]
    log, path = tempfile.mkstemp(".log", "inkmill-")
    command = [sys.executable, "-m", "inkmill_worker", *arguments]
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True)
    os.close(log)
    write_heartbeat(run.job, status, child.pid)
    typer.echo(f"Reading {display.counted(status.pending, 'page')} as process {child.pid}, which logs to {path}.")
    for line in display.unseen_notice(status, request.dest):
        typer.echo(line)
    typer.echo(f"To follow it: inkmill status {shlex.quote(request.dest)} --watch")


def _key_and_value(option: str) -> tuple[str, Any]:
    """The value is JSON if it reads as JSON, and text otherwise."""
    key, separator, text = option.partition("=")
    if not separator:
        raise UsageError(f"--option takes KEY=VALUE, not {option!r}.")
    try:
        return key.replace("-", "_"), json.loads(text)
    except ValueError:
        return key.replace("-", "_"), text
