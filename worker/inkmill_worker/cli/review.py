"""inkmill review"""

from typing import Annotated

import typer

from inkmill_worker.cli.options import Dest


def command(
    dest: Dest,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8765,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    token: Annotated[
        str | None,
        typer.Option(envvar="INKMILL_REVIEW_TOKEN", help="What browsers and scripts must show. Default: a new one."),
    ] = None,
) -> None:
    """Serve a web page for looking at a job's results, searching them and correcting them."""
    from inkmill_worker.review.server import serve

    serve(dest, host, port, token, lambda link: typer.echo(f"Reviewing {dest} at {link}\nCtrl+C stops the server."))
