"""Cuts a job's files into parts and shards. Rows that can stay become shards that are already done."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby, islice
from typing import NamedTuple

import pyarrow as pa

from inkmill_worker.job import tables
from inkmill_worker.job.fragments import PartFragment
from inkmill_worker.job.inventory import File
from inkmill_worker.job.model import Job, Part, Span, planned_pages
from inkmill_worker.job.progress import Counts, shard_mark
from inkmill_worker.job.reuse import Known, ReusableRows
from inkmill_worker.sources.entries import entry_of

PART_PAGES = 10_000
SHARD_PAGES = 64
_SHARD_BYTES = 64 << 20
_KEPT_SHARD_PAGES = 256
_SHARDS_A_WORKER = 4
_FILES_AT_ONCE = 4096


class Kept(NamedTuple):
    """A row of an earlier plan, and its page's number now."""

    document: str
    number: int
    fragment: int
    row: int


Segment = Span | Kept


def segments_of(
    files: Iterator[File], earlier: ReusableRows, count: Callable[[Sequence[str]], list[int | None]]
) -> Iterator[Segment]:
    document, shift = None, 0
    while some := list(islice(files, _FILES_AT_ONCE)):
        known = [earlier.find(file.entry) for file in some]
        unknown = [file.entry for file, old in zip(some, known, strict=True) if file.needs_counting and not old]
        counted = dict(zip(unknown, count(unknown), strict=True))
        for file, old in zip(some, known, strict=True):
            if file.document != document:
                document, shift = file.document, 0
            total = old.pages if old else file.pages or counted.get(file.entry)
            if old:
                yield from _with_kept(file, old, shift)
            else:
                yield Span(file.document, file.entry, total, 1, total or (1 if file.shares else None), shift)
            shift += total or 1


def parts_of(segments: Iterable[Segment]) -> Iterator[list[Segment]]:
    """A part ends between documents and, if it can, where an earlier part did, so that most files stay as they are."""
    part: list[Segment] = []
    pages = 0
    for segment in segments:
        if part and segment.document != part[-1].document:
            enough = (
                PART_PAGES if isinstance(segment, Span) else PART_PAGES // 2 if segment.row == 0 else 2 * PART_PAGES
            )
            if pages >= enough:
                yield part
                part, pages = [], 0
        part.append(segment)
        pages += (segment.length or 1) if isinstance(segment, Span) else 1
    yield part


def write_part(
    job: Job, index: int, segments: list[Segment], earlier: ReusableRows, workers: int, size: int | None
) -> Part:
    if same := _unchanged(index, segments, earlier):
        return Part(same.name, same.length, 0)
    fresh = planned_pages([segment for segment in segments if isinstance(segment, Span)])
    size = size or max(1, min(SHARD_PAGES, fresh // (_SHARDS_A_WORKER * workers)))
    shards: list[list[Span]] = []
    for kind, run in groupby(segments, type):
        if kind is Span:
            shards += _cut(run, size)  # type: ignore[arg-type]
        else:
            while kept := list(islice(run, _KEPT_SHARD_PAGES)):
                _copy(job, index, len(shards), kept, earlier)  # type: ignore[arg-type]
                shards.append([Span("", "", None, 1, len(kept), 0)])
    job.store.write(job.manifest_key(index), "".join(json.dumps(spans) + "\n" for spans in shards).encode())
    return Part(f"part-{index:05d}-{job.plan.number}", sum(map(planned_pages, shards)), len(shards))


def _with_kept(file: File, old: Known, shift: int) -> Iterator[Segment]:
    for stays, run in groupby(range(1, (old.pages or 1) + 1), old.rows.__contains__):
        pages = list(run)
        if stays:
            yield from (Kept(file.document, page + shift, *old.rows[page]) for page in pages)
        else:
            yield Span(file.document, file.entry, old.pages, pages[0], len(pages), shift)


def _unchanged(index: int, segments: list[Segment], earlier: ReusableRows) -> PartFragment | None:
    """The earlier part in the same place, if it has exactly these rows."""
    first = segments[0]
    if not isinstance(first, Kept) or not isinstance(fragment := earlier.fragments[first.fragment], PartFragment):
        return None
    rows = [(segment.fragment, segment.row) if isinstance(segment, Kept) else None for segment in segments]
    if fragment.part != index or rows != [(first.fragment, row) for row in range(fragment.length)]:
        return None
    if not fragment.has_all_columns:
        return None
    return (
        fragment
        if fragment.columns(["document"])[0].to_pylist() == [segment.document for segment in segments]
        else None
    )


def _cut(spans: Iterable[Span], size: int) -> Iterator[list[Span]]:
    """Shards of `size` pages, or of fewer where the pages are heavy."""
    shard: list[Span] = []
    room = 1.0
    for span in spans:
        share = max(1 / size, entry_of(span.entry).size / (span.total or 1) / _SHARD_BYTES)
        first, left = span.first, span.length or 1
        while left:
            taken = min(left, max(1, round(room / share)))
            shard.append(span._replace(first=first, length=taken) if span.length else span)
            first, left, room = first + taken, left - taken, room - taken * share
            if room < share / 2:
                yield shard
                shard, room = [], 1.0
    if shard:
        yield shard


def _copy(job: Job, part: int, index: int, kept: list[Kept], earlier: ReusableRows) -> None:
    copies = []
    for (fragment, _), run in groupby(enumerate(kept), lambda pair: (pair[1].fragment, pair[1].row - pair[0])):
        rows = [row.row for _, row in run]
        copies += earlier.fragments[fragment].rows(rows[0], rows[-1] + 1)
    places = pa.array([row.document for row in kept], pa.string()), pa.array([row.number for row in kept], pa.int32())
    copied = pa.Table.from_arrays([*places, *pa.concat_tables(copies).columns[2:]], schema=tables.ROWS)
    job.store.write(job.rows_key(part, index), tables.encode_rows(copied))
    job.store.write(shard_mark(job, part, index, Counts.of(len(kept), copied["status"].to_pylist())), b"")
