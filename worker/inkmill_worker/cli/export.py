"""inkmill export"""

import shlex
import sys
from enum import StrEnum
from itertools import islice
from typing import Annotated

import typer

from inkmill_worker.cli.display import counted
from inkmill_worker.cli.options import Dest
from inkmill_worker.exporting.formats import FORMATS

_MAX_PROBLEMS_SHOWN = 20
_FormatName = StrEnum("_FormatName", list(FORMATS))  # type: ignore[misc]
_FORMAT_HELP = " ".join(f"{each.name}: {each.description} for each {each.scope}." for each in FORMATS.values())


def command(
    dest: Dest,
    format: Annotated[_FormatName, typer.Option(metavar="NAME", help=_FORMAT_HELP, show_default=False)],
    out: Annotated[str, typer.Option(metavar="DIR", help="A folder or s3:// address.", show_default=False)],
    workers: Annotated[int | None, typer.Option(min=1, help="Processes. One a core by default.")] = None,
    shrink: Annotated[bool, typer.Option("--shrink", help="For pdf: turn JPEG 2000 and PNG scans into JPEG.")] = False,
    indents: Annotated[bool, typer.Option("--indents", help="For text: keep indents and gaps, as spaces.")] = False,
    punctuate: Annotated[
        bool, typer.Option("--punctuate", help="For text: running paragraphs, punctuated as the collated text is.")
    ] = False,
    base_url: Annotated[
        str | None, typer.Option(metavar="URL", help="For iiif: the address at which --out will be on the web.")
    ] = None,
    unfinished: Annotated[bool, typer.Option("--unfinished", help="Take the pages that are read so far.")] = False,
) -> None:
    """Write a job's results, with their corrections, as files for other programs."""
    from inkmill_worker.exporting.run import export

    outcome = export(
        dest,
        format.value,
        out,
        workers=workers,
        shrink=shrink,
        unfinished=unfinished,
        advance=_show_progress,
        indents=indents,
        punctuate=punctuate,
        base_url=base_url,
    )
    _show_status("")
    chosen = FORMATS[format.value]
    typer.echo(f"Wrote {counted(outcome.files, 'package' if chosen.is_package else 'file')} to {out}.")
    if failed := outcome.status.failed:
        fate = "has no file" if chosen.scope == "page" else "is marked as such"
        typer.echo(f"{counted(failed, 'page')} had failed, and each {fate}.")
        typer.echo(f"To list the failed pages: inkmill status {shlex.quote(dest)} --failed")
    if outcome.status.pending:
        typer.echo(f"Left out {counted(outcome.status.pending, 'page')} that the job has not read.")
    for line in outcome.set_aside:
        typer.echo(line)
    for name, cause in islice(outcome.problems.items(), _MAX_PROBLEMS_SHOWN):
        typer.echo(f"inkmill: {name} was not written. {cause}", err=True)
    if (more := len(outcome.problems) - _MAX_PROBLEMS_SHOWN) > 0:
        typer.echo(f"inkmill: Nor were {more:,} more.", err=True)
    raise typer.Exit(1 if outcome.problems else 3 if failed else 0)


def _show_progress(done: int, total: int) -> None:
    _show_status(f"{done:,}/{total:,} pages")


def _show_status(text: str) -> None:
    if sys.stderr.isatty():
        typer.echo(f"\r\x1b[K{text}", err=True, nl=False)
