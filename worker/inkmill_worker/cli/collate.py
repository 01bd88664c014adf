"""inkmill collate"""

import shlex
from typing import Annotated

import typer

from inkmill.errors import UsageError
from inkmill_worker.cli.display import counted
from inkmill_worker.cli.options import Dest, Json


def command(
    dest: Dest,
    more_texts: Annotated[list[str] | None, typer.Argument(metavar="[FILE]...", help="More texts.")] = None,
    text: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="A plain, Kanripo, Wikisource or TEI file, or a folder of them."),
    ] = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Processes. One a core by default.")] = None,
    no_scans: Annotated[
        bool, typer.Option("--no-scans", help="Go by the stored alternatives alone, and fetch no scan.")
    ] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Take the last collation back.")] = False,
    as_json: Json = False,
) -> None:
    """Lay electronic texts beside a books job: mend what is doubtful, and list the variant readings."""
    texts = [*(text or ()), *(more_texts or ())]
    if undo == bool(texts):
        raise UsageError("Give either --text FILE or --undo.")

    import json

    from rich.console import Console
    from rich.progress import Progress

    from inkmill_worker.collating import run
    from inkmill_worker.sources.entries import printable
    from inkmill_worker.system.logs import redacted

    if undo:
        action = run.undo(dest)
        line = printable(f'Undid correction {action.number} ("{action.summary}").')
        typer.echo(json.dumps({"undone": action.number}) if as_json else line)
        return
    console = Console(stderr=True)
    # Processes are forked meanwhile, so no thread may redraw it.
    with Progress(console=console, auto_refresh=False, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("Collating", total=None)
        outcome = run.collate(
            dest,
            texts,
            workers,
            opens_scans=not no_scans,
            advance=lambda done, total: progress.update(task, completed=done, total=total, refresh=True),
        )
    if outcome.unopened:
        scans = counted(outcome.unopened, "scan")
        warning = f"inkmill: {scans} could not be opened, so only the stored alternatives counted. {outcome.problem}"
        typer.echo(printable(redacted(warning)), err=True)
    if as_json:
        typer.echo(redacted(json.dumps(vars(outcome))))
        return
    if not outcome.collated:
        typer.echo(f"The text has no passage for any of the {counted(outcome.pages, 'page')}. Nothing was changed.")
        return
    typer.echo(f"Found a passage for {outcome.collated:,} of {counted(outcome.pages, 'page')}.")
    typer.echo(
        f"Changed {counted(outcome.changes, 'character')}, and kept {counted(outcome.variants, 'variant reading')}."
    )
    typer.echo(f"They are listed in {outcome.table}")
    if outcome.action:
        typer.echo(f"This is correction {outcome.action}. To take it back: inkmill collate {shlex.quote(dest)} --undo")
    else:
        typer.echo("The job was collated just so already, and History has no new step.")
