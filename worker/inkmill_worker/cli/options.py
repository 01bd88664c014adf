"""Options that several commands share."""

from enum import StrEnum
from typing import Annotated

import typer


class Device(StrEnum):
    auto = "auto"
    cpu = "cpu"
    cuda = "cuda"


CLUSTER = "On a cluster"
Dest = Annotated[str, typer.Argument(help="A job's folder or s3:// address.", show_default=False)]
DeviceOption = Annotated[Device, typer.Option(help="auto uses a GPU where there is one.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
MetricsPort = Annotated[
    int | None, typer.Option(min=1, max=65535, help="Serve /metrics and /healthz here.", rich_help_panel=CLUSTER)
]
MetricsHost = Annotated[str, typer.Option(help="The address to serve them on.", rich_help_panel=CLUSTER)]
BROKER = typer.Option(
    envvar="INKMILL_BROKER", metavar="URL", help="Redis, as redis://HOST:PORT/DB.", rich_help_panel=CLUSTER
)
