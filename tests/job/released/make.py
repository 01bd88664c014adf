"""Wrote the jobs beside it. It runs only in a checkout of release 0.1.0.

PYTHONPATH=tests/job/plugin python - FOLDER < make.py
"""

import shutil
import sys
import threading
from contextlib import suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from inkmill_worker.local import run_local
from tests.job.support import put

from inkmill_worker.job import Request


def interrupt(_, status):
    if status.ok >= 4:
        raise KeyboardInterrupt


work = Path("/tmp/inkmill-released")
scans = put(work / "scans", {"1.png": 11, "2.tif": (13, 14, 16, 17, 19)})
handler = partial(SimpleHTTPRequestHandler, directory=put(work / "site", {"web.png": 10}))
with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
    threading.Thread(target=server.serve_forever, daemon=True).start()
    sources = [f"http://alice:SECRET@127.0.0.1:{server.server_port}/web.png", scans]
    for name, watch in (("finished", None), ("interrupted", interrupt)):
        with suppress(KeyboardInterrupt):
            run_local(Request("trivial", sources, f"{sys.argv[1]}/{name}", {"evidence": True}, shard_pages=1), watch)
shutil.rmtree(work)
