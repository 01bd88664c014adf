"""inkmill export"""

import shlex
import sys
from itertools import islice
from typing import Annotated

import typer

from inkmill_worker.cli.display import counted
from inkmill_worker.cli.options import Dest
from inkmill_worker.exporting.formats import Format

_MOST_PROBLEMS_SHOWN = 20


def command(
    dest: Dest,
    format: Annotated[
        Format,
        typer.Option(help="text and pdf: a file a volume. alto, page and hocr: a file a page.", show_default=False),
    ],
    out: Annotated[str, typer.Option(metavar="DIR", help="A folder or s3:// address.", show_default=False)],
    workers: Annotated[int | None, typer.Option(min=1, help="Processes. One a core by default.")] = None,
    shrink: Annotated[bool, typer.Option("--shrink", help="For pdf: turn JPEG 2000 and PNG scans into JPEG.")] = False,
    unfinished: Annotated[bool, typer.Option("--unfinished", help="Take the pages that are read so far.")] = False,
) -> None:
    """Write a job's results, with their corrections, as files for other programs."""
    from inkmill_worker.exporting.run import export

    outcome = export(dest, format, out, workers, shrink, unfinished, _show_progress)
    _show_progress(0, 0)
    typer.echo(f"Wrote {counted(outcome.files, 'file')} to {out}.")
    if failed := outcome.status.failed:
        fate = "is marked as such" if format.by_volume or format.is_sheet else "has no file"
        typer.echo(f"{counted(failed, 'page')} had failed, and each {fate}.")
        typer.echo(f"To list the failed pages: inkmill status {shlex.quote(dest)} --failed")
    if outcome.status.pending:
        typer.echo(f"Left out {counted(outcome.status.pending, 'page')} that the job has not read.")
    for name, cause in islice(outcome.problems.items(), _MOST_PROBLEMS_SHOWN):
        typer.echo(f"inkmill: {name} was not written. {cause}", err=True)
    if (more := len(outcome.problems) - _MOST_PROBLEMS_SHOWN) > 0:
        typer.echo(f"inkmill: Nor were {more:,} more.", err=True)
    raise typer.Exit(1 if outcome.problems else 3 if failed else 0)


def _show_progress(done: int, total: int) -> None:
    if sys.stderr.isatty():
        typer.echo("\r\x1b[K" + f"{done:,}/{total:,} pages" * bool(total), err=True, nl=False)
