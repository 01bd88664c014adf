"""Follows the job and other people's corrections in the background, for as long as a browser is looking."""

from __future__ import annotations

import logging
import threading
import time
from typing import Any

from inkmill.errors import InkmillError
from inkmill_worker.search.index import Index

_JOB_SECONDS = 5
_RESTING = 4
"""While a job runs, indexing rests this many times as long as it works."""
_DECLARED = (
    "unit_kind",
    "editing",
    "unit_labels",
    "continuous_text",
    "text_language",
    "verdicts",
    "review_verdicts",
    "undecided_verdict",
    "audited_verdict",
    "review_views",
)

log = logging.getLogger(__name__)


class Refresher:
    def __init__(self, index: Index) -> None:
        self._index, self._asked = index, threading.Event()
        self._status = index.results.status()
        self._indexing: tuple[int, int] | None = (0, 0)
        self._problem: str | None = None
        threading.Thread(target=self._follow, daemon=True).start()

    def state(self) -> dict[str, Any]:
        self._asked.set()
        index = self._index
        return {
            "dest": index.results.store.address,
            "pipeline": index.results.pipeline,
            "declared": {name: getattr(index.declared, name) for name in _DECLARED}
            | {"checks_pages": index.corrected.applier.editor.checks_pages},
            "status": self._status.as_json(),
            "indexing": self._indexing,
            "problem": self._problem,
            "generation": index.generation,
        }

    def _follow(self) -> None:
        due, is_warm = 0.0, False
        while True:
            self._asked.clear()
            try:
                began = time.monotonic()
                self._status = self._index.results.status()
                if began < due:
                    self._index.catch_up()
                else:
                    self._index.sync(self._report)
                    if self._status.state != "running":
                        self._index.corrected.remember_digests()
                    resting = _RESTING * (time.monotonic() - began) if self._status.state == "running" else 0
                    due = time.monotonic() + max(_JOB_SECONDS, resting)
                self._problem = None
            except Exception as error:
                self._problem = str(error)
                if not isinstance(error, InkmillError):
                    log.exception("Indexing failed.")
            if not (is_warm or self._problem):
                self._index.phrases.warm_up()
                is_warm = True
            self._indexing = None
            time.sleep(1)
            self._asked.wait()

    def _report(self, done: int, total: int) -> None:
        self._indexing = done, total
