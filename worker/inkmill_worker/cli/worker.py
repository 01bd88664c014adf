"""inkmill worker"""

import os
import sys
import time
from typing import Annotated

import typer

from inkmill.errors import UsageError
from inkmill_worker.cli.options import BROKER, Device, DeviceOption, MetricsHost, MetricsPort


def command(
    broker: Annotated[str, BROKER],
    stages: Annotated[
        str, typer.Option(help="The queues to serve, which may include gpu.")
    ] = "detect,classify,recognize",
    workers: Annotated[int, typer.Option(min=1, help="Processes of one core each.")] = 1,
    device: DeviceOption = Device.auto,
    metrics_port: MetricsPort = None,
    metrics_host: MetricsHost = "127.0.0.1",
) -> None:
    """Serve the jobs that `inkmill run --broker` sends."""
    from inkmill_worker.runners.celery.queues import QUEUES
    from inkmill_worker.system.limits import scratch_folder

    wanted = {name.strip() for name in stages.split(",")}
    if not wanted <= set(QUEUES):
        raise UsageError(f"--stages takes any of {','.join(QUEUES)}, not {stages!r}.")
    if device is Device.cuda:
        from inkmill.nets.runtime import choose_device

        choose_device(device)
    with scratch_folder() as scratch:
        # The Prometheus client reads this when it is imported.
        (scratch / "metrics").mkdir()
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(scratch / "metrics")
        from inkmill_worker.runners.celery.worker import work

        served = [queue for queue in QUEUES if queue in wanted]
        if work(broker, served, workers, device.value, scratch, (metrics_host, metrics_port) if metrics_port else None):
            return
    time.sleep(1)
    os.execv(sys.executable, [sys.executable, "-m", "inkmill_worker", *sys.argv[1:]])
