"""inkmill search"""

import json
from itertools import islice
from typing import Annotated

import typer

from inkmill_worker.cli.options import Dest, Json


def command(
    dest: Dest,
    query: Annotated[list[str], typer.Argument(help="A phrase. A final * allows any ending.", show_default=False)],
    limit: Annotated[int, typer.Option(min=0, help="Stop after this many hits. 0 prints all.")] = 100,
    exact: Annotated[bool, typer.Option("--exact", help="Tell variant forms and accents apart.")] = False,
    fuzzy: Annotated[bool, typer.Option("--fuzzy", help="For books: also try each character's alternatives.")] = False,
    as_json: Json = False,
) -> None:
    """Find a phrase in a job's corrected text, also across columns, pages and notes."""
    from rich.console import Console
    from rich.progress import Progress

    from inkmill_worker.search.finding import Query, search
    from inkmill_worker.search.index import Index

    index, console = Index(dest), Console(stderr=True)
    wanted = Query(" ".join(query), exact, index.by_character, fuzzy)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("Indexing", visible=False)
        index.sync(lambda done, total: progress.update(task, completed=done, total=total, visible=True))
    hits, printed = (hit for _, found in search(index, wanted) for hit in found), 0
    for hit in islice(hits, limit or None):
        first, printed = hit.spans[0], printed + 1
        if as_json:
            boxes = [{"document": s.document, "page": s.page, "box": box} for s in hit.spans for box in s.boxes]
            texts = {"before": hit.before, "text": hit.text, "after": hit.after, "role": hit.role}
            typer.echo(json.dumps({"document": first.document, "page": first.page, **texts, "boxes": boxes}))
            continue
        x0, y0, x1, y1 = zip(*first.boxes, strict=True)
        before, text, after = map(_harmless, (hit.before, hit.text, hit.after))
        box = f"{min(x0)},{min(y0)},{max(x1)},{max(y1)}"
        typer.echo(f"{first.document}\t{first.page}\t{box}\t{before}{typer.style(text, 'red', bold=True)}{after}")
    if not printed:
        typer.echo("Nothing was found.", err=True)
    elif next(hits, None):
        typer.echo(f"These are the first {limit:,} hits. --limit 0 prints all.", err=True)


def _harmless(text: str) -> str:
    """Recognised text must not steer the terminal."""
    return "".join(" " if character < " " or "\x7f" <= character <= "\x9f" else character for character in text)
