"""What the commands show of a job."""

from __future__ import annotations

import logging
import shlex
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING

from inkmill_worker.system import logs

if TYPE_CHECKING:
    from inkmill_worker.job.model import Job
    from inkmill_worker.job.progress import Status
    from inkmill_worker.runners.driver import Watcher
    from inkmill_worker.runners.forecast import Forecast

_LOG_SECONDS = 10
_REDRAW_SECONDS = 0.2
log = logging.getLogger(__name__)


def exit_status(status: Status) -> int:
    return 4 if status.state == "cancelled" else 3 if status.failed else 0


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def tally(status: Status) -> str:
    counts = f"{status.ok:,} done, {status.blank:,} blank, {status.failed:,} failed, {status.pending:,} pending"
    return f"{status.state.capitalize()}: {counted(status.pages, 'page')}, {counts}. {outlook(status)}".strip()


def outlook(status: Status) -> str:
    if not status.rate:
        return ""
    return f"{status.rate:,.1f} pages/s, {timedelta(seconds=round(status.seconds_left or 0))} left"


def advice(status: Status, dest: str) -> Iterator[str]:
    if status.problem:
        yield status.problem
    if status.failed:
        yield f"To list the failed pages: inkmill status {shlex.quote(dest)} --failed"
    if status.flagged:
        yield f"Flagged {counted(status.flagged, 'page')}. To list them: inkmill status {shlex.quote(dest)} --flagged"
    yield from unseen_notice(status, dest)
    if status.skipped:
        yield f"Skipped {counted(status.skipped, 'file')}. To list them: inkmill status {shlex.quote(dest)} --skipped"
    if status.state in ("stopped", "cancelled"):
        yield "To go on, run the same `inkmill run` command again."


def unseen_notice(status: Status, dest: str) -> Iterator[str]:
    if status.unseen_files:
        yield (
            f"Kept {counted(status.unseen_pages, 'page')} of {counted(status.unseen_files, 'file')} that cannot be "
            f"seen. --prune drops their rows. To list them: inkmill status {shlex.quote(dest)} --unseen"
        )


def forecast_lines(forecast: Forecast) -> Iterator[str]:
    about = "about " if forecast.sampled_files < forecast.files else ""
    yield f"Files:             {forecast.files:,}, and {forecast.skipped_files:,} skipped"
    more = ", ..." if forecast.files > len(forecast.first_files) else ""
    yield f"Order:             {', '.join(forecast.first_files)}{more}"
    yield f"Pages:             {about}{forecast.pages:,}"
    yield f"Unreadable files:  {about}{forecast.unreadable_files:,}"
    yield from (f"  {failure}" for failure in forecast.failures)
    yield f"Core-hours:        {forecast.core_hours:,.{1 if forecast.core_hours > 1 else 4}f}"
    yield f"Workers needed:    {forecast.workers:,} of one core each, to finish in {forecast.deadline_hours:g} hours"
    yield (
        f"From {counted(forecast.sampled_files, 'file')} opened and {counted(forecast.sampled_pages, 'page')} read, "
        f"at {forecast.seconds_a_page:.3f} s a page on this machine. Nothing was written."
    )


@contextmanager
def watching() -> Iterator[Watcher]:
    """A progress bar on a terminal, and JSON logs anywhere else."""
    with _bar() if sys.stderr.isatty() else _log_lines() as watch:
        yield watch


@contextmanager
def _log_lines() -> Iterator[Watcher]:
    logs.log_as_json()
    logged: float | None = None
    with ExitStack() as context:

        def watch(job: Job, status: Status) -> None:
            nonlocal logged
            if logged is None:
                context.enter_context(logs.about(job=job.plan.id, dest=job.store.address))
                logged = time.monotonic()
            elif time.monotonic() - logged > _LOG_SECONDS:
                logged = time.monotonic()
                log.info("%s", tally(status), extra={"fields": status.as_json()})

        yield watch


@contextmanager
def _bar() -> Iterator[Watcher]:
    from rich.console import Console
    from rich.logging import RichHandler
    from rich.progress import BarColumn, Progress, TextColumn

    console = Console(stderr=True)
    handler = RichHandler(console=console, show_time=False, show_path=False)
    handler.setFormatter(logs.PlainFormatter())
    logs.log_to(handler)
    # Redrawn from the driver's loop, since a thread of its own would not mix with forking.
    with Progress(
        BarColumn(), TextColumn("{task.description}"), console=console, auto_refresh=False, transient=True
    ) as bar:
        task, drawn = bar.add_task("Listing the files", total=None), 0.0

        def watch(_: Job, status: Status) -> None:
            nonlocal drawn
            if time.monotonic() - drawn > _REDRAW_SECONDS:
                drawn, finished = time.monotonic(), status.pages - status.pending
                failed = f"{status.failed:,} failed" if status.failed else ""
                text = "  ".join(filter(None, [f"{finished:,}/{status.pages:,} pages", failed, outlook(status)]))
                bar.update(task, total=status.pages, completed=finished, description=text, refresh=True)

        yield watch
