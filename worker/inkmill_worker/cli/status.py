"""inkmill status and inkmill cancel"""

import json
import time
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from inkmill_worker.cli import display
from inkmill_worker.cli.options import Dest, Json

_WATCH_SECONDS = 2


def command(
    dest: Dest,
    watch: Annotated[bool, typer.Option("--watch", help="Keep reporting while the job runs.")] = False,
    as_json: Json = False,
    failed: Annotated[bool, typer.Option("--failed", help="List the failed pages with their causes.")] = False,
    skipped: Annotated[bool, typer.Option("--skipped", help="List the files that are no scans.")] = False,
    flagged: Annotated[bool, typer.Option("--flagged", help="List the flagged pages with their flags.")] = False,
    unseen: Annotated[bool, typer.Option("--unseen", help="List the files that are gone, but keep rows.")] = False,
) -> None:
    """Count a job's pages: done, blank, failed and pending."""
    from inkmill_worker.job.model import Job
    from inkmill_worker.job.progress import read_status

    if failed or skipped or flagged or unseen:
        for row in _listed(dest, failed=failed, skipped=skipped, flagged=flagged, unseen=unseen):
            typer.echo(json.dumps(row) if as_json else "\t".join(map(_cell, row.values())))
        return
    while True:
        status = read_status(job := Job.open(dest))
        if as_json:
            typer.echo(json.dumps({"job": job.plan.id, "pipeline": job.plan.identity.pipeline} | status.as_json()))
        elif watch and status.state == "running":
            typer.echo(f"{display.tally(status)} {status.problem or ''}".strip())
        else:
            typer.echo("\n".join([display.tally(status), *display.advice(status, dest)]))
        if not watch:
            return
        if status.state != "running":
            raise typer.Exit(1 if status.state == "stopped" else display.exit_status(status))
        time.sleep(_WATCH_SECONDS)


def cancel(dest: Dest) -> None:
    """Stop a job's drivers and workers. What is finished stays, and `inkmill run` goes on from there."""
    from inkmill_worker.job.model import Job
    from inkmill_worker.job.progress import read_status
    from inkmill_worker.store.keys import CANCELLED

    job = Job.open(dest)
    if read_status(job).state != "finished":
        job.store.write(CANCELLED, b"")
    typer.echo(display.tally(read_status(job)))


def _cell(value: object) -> str:
    return " ".join(value if isinstance(value, list) else str(value).split())


def _listed(dest: str, failed: bool, skipped: bool, flagged: bool, unseen: bool) -> Iterator[dict[str, Any]]:
    from inkmill_worker.results import Results

    results = Results(dest)
    if failed:
        for batch in results.table("pages", ["document", "page", "error"]):
            yield from batch.drop_null().to_pylist()
    if flagged:
        for batch in results.table("pages", ["document", "page", "flags"]):
            yield from (page for page in batch.to_pylist() if page["flags"])
    if unseen:
        yield from (file._asdict() for file in results.unseen())
    if skipped:
        yield from (file._asdict() for file in results.skipped())
