"""A stopwatch on each part of the work, in every process that is started with its `environment`."""

import json
import os
import threading
import time
from collections import Counter
from functools import wraps
from pathlib import Path

from inkmill_worker.system.limits import keep_to_one_thread

seconds, elements = Counter(), Counter()
_thread = threading.local()


def timed(function, part):
    """A part's time leaves out that of the parts that it calls."""

    @wraps(function)
    def watched(*arguments, **options):
        outer, _thread.inner, began = getattr(_thread, "inner", 0), 0, time.thread_time()
        try:
            return function(*arguments, **options)
        finally:
            spent = time.thread_time() - began
            seconds[part] += spent - _thread.inner
            _thread.inner = outer + spent

    return watched


def environment(folder):
    """Python imports `sitecustomize` as it starts, also in the children that Celery spawns."""
    folder.mkdir(exist_ok=True)
    (folder / "sitecustomize.py").write_text(f"import {__name__} as timed; timed.install({str(folder)!r})")
    return {"PYTHONPATH": os.pathsep.join(map(str, [folder, Path(__file__).parents[2]]))}


def install(folder):
    keep_to_one_thread()
    from inkmill import tesseract
    from inkmill.decode import Scan
    from inkmill.nets.runtime import Network
    from inkmill_worker.execution import intermediates, shard
    from inkmill_worker.job import publishing, tables
    from inkmill_worker.runners import embedded
    from inkmill_worker.sources import opener

    parts = {
        "fetching": [(opener, "fetch"), (intermediates.Intermediates, "_read")],
        "decoding": [(opener.Opener, "open"), (Scan, "pixels")],
        "Tesseract": [(tesseract._LibraryEngine, "report")],
        "Python": [(shard.ShardReader, "_guarded")],
        "writing": [(tables, "rows_of"), (shard, "run_stages"), (publishing, "publish")],
    }
    for part, places in parts.items():
        for owner, name in places:
            setattr(owner, name, timed(getattr(owner, name), part))
    engine_of = Network._engine

    def counting_engine(network, shape):
        engine, name = engine_of(network, shape), network.path.stem

        def run(batch):
            elements[name] += batch.size
            return engine(batch)

        return timed(run, name)

    def noting(function):
        """A worker is killed when its job ends, so it notes its readings after each piece of work."""

        def noted(*arguments):
            try:
                return function(*arguments)
            finally:
                Path(folder, f"{os.getpid()}.json").write_text(json.dumps([seconds, elements]))

        return noted

    Network._engine = counting_engine
    embedded.run_stages = shard.run_stages = noting(shard.run_stages)
    embedded.publish = publishing.publish = noting(publishing.publish)
    os.register_at_fork(after_in_child=lambda: (seconds.clear(), elements.clear()))


def readings(folder):
    """The seconds of each part and network, and the input elements of each network, over all processes."""
    totals = Counter(), Counter()
    for file in folder.glob("*.json"):
        for total, noted in zip(totals, json.loads(file.read_text()), strict=True):
            total.update(noted)
        file.unlink()
    return totals
