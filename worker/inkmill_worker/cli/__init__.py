"""The inkmill command. Each subcommand imports what it needs only when it runs."""

import gc
import sys
import traceback
from importlib import import_module

import typer

from inkmill.errors import InkmillError, UsageError
from inkmill_worker.system.limits import keep_to_one_thread
from inkmill_worker.system.logs import redacted

_COMMANDS = {
    "run": "inkmill_worker.cli.run:command",
    "worker": "inkmill_worker.cli.worker:command",
    "status": "inkmill_worker.cli.status:command",
    "cancel": "inkmill_worker.cli.status:cancel",
    "export": "inkmill_worker.cli.export:command",
    "search": "inkmill_worker.cli.search:command",
    "collate": "inkmill_worker.cli.collate:command",
    "review": "inkmill_worker.cli.review:command",
    "forms": "inkmill_worker.cli.forms:app",
    "train": "inkmill_training.cli:train_app",
    "evaluate": "inkmill_training.cli:evaluate",
    "models": "inkmill_training.cli:models",
}
_USES_ALL_THREADS = ("train", "evaluate")


def _root(version: bool = typer.Option(False, "--version", help="Print the version and exit.")) -> None:
    """Turn piles of scans into Parquet tables, on one machine or a Celery cluster."""
    if version:
        from importlib import metadata

        typer.echo(f"inkmill {metadata.version('inkmill')}")
        raise typer.Exit


def build_app(wanted: str | None = None) -> typer.Typer:
    """The whole application, or only the command `wanted`, which starts sooner."""
    # Tracebacks stay plain: rich's would print local variables, a broker's password among them.
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback(invoke_without_command=True)(_root)
    for name in [wanted] if wanted in _COMMANDS else _COMMANDS:
        module, _, attribute = _COMMANDS[name].partition(":")
        command = getattr(import_module(module), attribute)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def main() -> None:
    wanted = sys.argv[1] if len(sys.argv) > 1 else None
    if wanted not in _USES_ALL_THREADS:
        keep_to_one_thread()
    try:
        build_app(wanted)(prog_name="inkmill")
    except InkmillError as error:
        typer.echo(redacted(f"inkmill: {error}"), err=True)
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except Exception:
        typer.echo(redacted(traceback.format_exc()), err=True, nl=False)
        sys.exit(1)
    finally:
        gc.freeze()  # The collection at exit would take a tenth of a one-page run.
