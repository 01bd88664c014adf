"""Running the job again from the review page, after a form has been taught."""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
import threading
from typing import Any

from inkmill.errors import InkmillError
from inkmill.nets.models import BUNDLED
from inkmill_worker.results import Results
from inkmill_worker.search.index import Index
from inkmill_worker.sources.addresses import file_at
from inkmill_worker.sources.entries import entry_of

_DONE = (0, 3)
"""The exit statuses of a run that has read all that it could."""


class Rereader:
    def __init__(self, index: Index) -> None:
        self._index, self._lock = index, threading.Lock()
        self._wanted = self._running = False
        self._problem: str | None = None

    def state(self) -> dict[str, Any]:
        return {"running": self._running, "problem": self._problem}

    def start(self) -> None:
        """If it is under way, it runs once more afterwards."""
        with self._lock:
            self._wanted, self._problem = True, None
            if not self._running:
                self._running = True
                threading.Thread(target=self._work, daemon=True).start()

    def _work(self) -> None:
        while self._takes_another_turn():
            try:
                self._reread(Results(self._index.results.store.address))
                self._index.sync()
            except (InkmillError, OSError) as error:
                self._problem = f"The pages were not read again. {error}"

    def _takes_another_turn(self) -> bool:
        with self._lock:
            self._running, self._wanted = self._wanted, False
            return self._running

    def _reread(self, results: Results) -> None:
        if results.status().state == "running":
            raise InkmillError("The job is still running. Try again when it has ended.")
        _require_scans(results)
        plan = results.job.plan
        command = [sys.executable, "-m", "inkmill_worker", "run", results.pipeline, *plan.sources, "--replace"]
        command += ["--out", results.store.address, "--group-by", plan.identity.group_by]
        for name, value in plan.options.items():
            command += ["--option", f"{name}={json.dumps(value)}"]
        pipeline = results.load_pipeline()
        for folder in {pipeline.models.path(name).parent for name in pipeline.weights} - {BUNDLED}:
            command += ["--models", str(folder)]
        # In a session of its own it finishes even if the server is stopped, so the job is not left half read.
        with tempfile.TemporaryFile("w+", errors="replace") as log:
            run = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True)
            if run.returncode not in _DONE:
                log.seek(0)
                raise InkmillError(log.read().strip().rpartition("\n")[2])


def _require_scans(results: Results) -> None:
    """Reading again gives up the present rows, and those of a file that is out of reach would be lost."""
    checked = set()
    for batch in results.table("pages", ["source_entry", "status"]):
        for stored, status in zip(*batch.to_pydict().values(), strict=True):
            entry = entry_of(stored)
            if status != "failed" and entry.address not in checked:
                checked.add(entry.address)
                if not (found := file_at(entry.address, entry.document)) or found.error:
                    raise InkmillError(f"{entry.address} is out of reach, and its results would be lost.")
