"""The rows that an earlier plan of the job has left, looked up by source file."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from inkmill.vision.arrays import Array
from inkmill_worker.job.fragments import Fragment
from inkmill_worker.job.model import Job
from inkmill_worker.job.progress import Progress
from inkmill_worker.store.keys import TABLES, table_key

# Python's string hash has 64 bits and holds within one process, which is all that is needed here.
_ROW = np.dtype([("file", "i8"), ("page", "i4"), ("pages", "i4"), ("failed", "?"), ("piece", "i4"), ("row", "i4")])


class Known(NamedTuple):
    pages: int | None
    """Of the whole file. None if it could not be opened."""
    rows: dict[int, tuple[int, int]]
    """The piece and row of each page that can stay."""


class ReusableRows:
    """About 25 bytes a page."""

    def __init__(self, fragments: Sequence[Fragment], retry_failed: bool) -> None:
        self.fragments, self._retry_failed = fragments, retry_failed
        rows = np.concatenate(
            [np.empty(0, _ROW), *(_index(number, fragment) for number, fragment in enumerate(fragments))]
        )
        self._rows = rows[np.argsort(rows["file"], kind="stable")]
        self._files = np.ascontiguousarray(self._rows["file"])

    def find(self, entry: str) -> Known | None:
        if not len(self._files):
            return None
        start, stop = self._files.searchsorted(hash(entry)), self._files.searchsorted(hash(entry), "right")
        found = self._rows[start:stop].tolist()
        rows = {page: place for _, page, _, failed, *place in found if not (failed and self._retry_failed)}
        return Known(found[0][2] or None, rows) if rows else None


def surviving(job: Job) -> tuple[Progress, bool]:
    """The job's progress, less whatever has since been deleted from DEST, and whether all of it is still there."""
    progress = Progress(job)
    present = {found.key for folder in (*TABLES, job.work) for found in job.store.list(folder)}
    closed_since = Progress(job).parts
    intact = True
    for index, part in enumerate(job.plan.parts):
        if index in progress.parts and any(table_key(table, part.name) not in present for table in TABLES):
            del progress.parts[index]
            intact = False
        elif index not in closed_since:
            done = progress.shards.get(index, {})
            progress.shards[index] = {at: done[at] for at in done if job.rows_key(index, at) in present}
            intact &= job.manifest_key(index) in present and progress.shards[index] == done
    return progress, intact


def _index(number: int, fragment: Fragment) -> Array:
    entries, pages, totals, statuses = fragment.columns(
        ["source_entry", "source_page", "source_pages", "status"]
    ).columns
    index = np.empty(len(entries), _ROW)
    index["file"], index["page"] = list(map(hash, entries.to_pylist())), pages.to_pylist()
    index["pages"] = [total or 0 for total in totals.to_pylist()]
    index["failed"] = [status == "failed" for status in statuses.to_pylist()]
    index["piece"], index["row"] = number, np.arange(len(index))
    return index
