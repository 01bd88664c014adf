"""What the previous plan of a job has left: its files in order, and its rows by source file."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import groupby
from typing import NamedTuple

import numpy as np

from inkmill.vision.arrays import Array
from inkmill_worker.job.fragments import Fragment, PartFragment, ShardFragment, fragments_of
from inkmill_worker.job.model import NEVER_READ, VANISHED, Job
from inkmill_worker.job.progress import Progress
from inkmill_worker.sources.entries import Entry, entry_of
from inkmill_worker.store.keys import TABLES, table_key

_ROW = np.dtype([("file", "i8"), ("page", "i4"), ("pages", "i4"), ("failed", "?"), ("fragment", "i4"), ("row", "i4")])


class PreviousFile(NamedTuple):
    document: str
    entry: Entry
    pages: int | None
    finished_pages: int


class FileRows(NamedTuple):
    pages: int | None
    """Of the whole file. None if it could not be opened."""
    rows: dict[int, tuple[int, int]]
    """The fragment and row of each page that can stay."""


class ReusableRows:
    """An index of stored rows by source file. It takes about 33 bytes a page."""

    def __init__(self, fragments: Sequence[Fragment]) -> None:
        self.fragments = fragments
        rows = np.concatenate([np.empty(0, _ROW), *(_index(*numbered) for numbered in enumerate(fragments))])
        self._rows = rows[np.argsort(rows["file"], kind="stable")]
        self._files = np.ascontiguousarray(self._rows["file"])

    def find(self, content_key: int, with_failed: bool) -> FileRows | None:
        if not len(self._files):
            return None
        start, stop = self._files.searchsorted(content_key), self._files.searchsorted(content_key, "right")
        found = self._rows[start:stop].tolist()
        rows = {page: (fragment, row) for _, page, _, failed, fragment, row in found if with_failed or not failed}
        return FileRows(int(self._rows["pages"][start]) or None, rows) if rows else None


def read_before(progress: Progress | None) -> Callable[[Entry], bool]:
    """Whether a file, as it is now, has given a page. The rows are indexed only if anyone asks."""

    @cache
    def rows() -> ReusableRows:
        try:
            return ReusableRows(fragments_of(progress) if progress else [])
        except FileNotFoundError:  # Another driver has just moved some.
            return ReusableRows([])

    return lambda entry: rows().find(entry.content_key, with_failed=False) is not None


def surviving(job: Job) -> tuple[Progress, bool]:
    """The job's progress, less whatever has since been deleted from DEST, and whether all of it is still there."""
    progress = Progress(job)
    present = {found.key for folder in (*TABLES, job.work) for found in job.store.list(folder)}
    closed_since = Progress(job).parts
    intact = True
    for index, part in enumerate(job.plan.parts):
        missing = {table for table in TABLES if table_key(table, part.name) not in present}
        if index in progress.parts and missing:
            intact = False
            if missing != {"documents"}:  # That table is made from the other two.
                del progress.parts[index]
        elif index not in closed_since:
            done = progress.shards.get(index, {})
            progress.shards[index] = {at: done[at] for at in done if job.rows_key(index, at) in present}
            intact &= job.manifest_key(index) in present and progress.shards[index] == done
    return progress, intact


def previous_files(progress: Progress) -> Iterator[PreviousFile]:
    """In job order, whether they were read or were still waiting."""
    for (document, entry), run in groupby(_previous_pages(progress), lambda file: (file.document, file.entry)):
        same = list(run)
        yield PreviousFile(document, entry, same[0].pages, sum(file.finished_pages for file in same))


def _previous_pages(progress: Progress) -> Iterator[PreviousFile]:
    job = progress.job
    for part in range(len(job.plan.parts)):
        done = progress.shards.get(part, {})
        if part in progress.parts:
            yield from _finished_pages(PartFragment(job, part, progress.parts[part].rows))
            continue
        shards = job.manifest(part) if job.store.stat(job.manifest_key(part)) else []
        waiting = {shard.number: spans for shard, spans in shards}
        for index in sorted({*done, *waiting}):
            if index in done:
                yield from _finished_pages(ShardFragment(job, part, index, done[index].rows))
            else:
                yield from (_file(span.document, span.entry, span.total, 0) for span in waiting[index] if span.entry)


def _finished_pages(fragment: Fragment) -> Iterator[PreviousFile]:
    columns = fragment.columns(["document", "source_entry", "source_pages"]).to_pydict()
    for document, text, pages in zip(
        columns["document"], columns["source_entry"], columns["source_pages"], strict=True
    ):
        yield _file(document, text, pages, 1)


def _file(document: str, text: str, pages: int | None, finished_pages: int) -> PreviousFile:
    if (entry := _stored_entry(text)).error in (NEVER_READ, VANISHED):
        return PreviousFile(document, entry._replace(error=None), pages, 0)
    return PreviousFile(document, entry, pages, finished_pages)


@lru_cache(1)
def _stored_entry(text: str) -> Entry:
    """Release 0.1.0 stored addresses with their secrets."""
    return entry_of(text).without_secrets()


def _index(number: int, fragment: Fragment) -> Array:
    columns = fragment.columns(["source_entry", "source_page", "source_pages", "status"]).to_pydict()
    index = np.empty(len(columns["status"]), _ROW)
    index["file"] = [_stored_entry(text).content_key for text in columns["source_entry"]]
    index["page"] = columns["source_page"]
    index["pages"] = [total or 0 for total in columns["source_pages"]]
    index["failed"] = [status == "failed" for status in columns["status"]]
    index["fragment"], index["row"] = number, np.arange(len(index))
    return index
