"""Cuts a job's files into parts and shards. Rows that can stay become shards that are already done."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from typing import NamedTuple

import pyarrow as pa

from inkmill.pipeline import Pipeline
from inkmill_worker.job import tables
from inkmill_worker.job.fragments import PartFragment
from inkmill_worker.job.inventory import File
from inkmill_worker.job.model import NEVER_READ, Job, Part, Span, planned_pages
from inkmill_worker.job.progress import Counts, shard_marker
from inkmill_worker.job.reuse import FileRows, ReusableRows
from inkmill_worker.sources.addresses import is_web
from inkmill_worker.sources.entries import entry_of

PART_PAGES = 10_000
SHARD_PAGES = 64
_WEB_SHARD_PAGES = 8
"""A server may give only a few pages a minute, and what it gave should be committed soon."""
_SHARD_BYTES = 64 << 20
_KEPT_SHARD_PAGES = 256
_SHARDS_A_WORKER = 4
_FILES_AT_ONCE = 4096


class Kept(NamedTuple):
    """A row of the previous plan, with its page's names and number now."""

    document: str
    number: int
    entry: str
    fragment: int
    row: int


Segment = Span | Kept


def segments_of(
    files: Iterator[File],
    reusable: ReusableRows,
    count: Callable[[Sequence[str]], list[int | None]],
    retry_failed: bool,
) -> Iterator[Segment]:
    document, shift = None, 0
    while some := list(islice(files, _FILES_AT_ONCE)):
        stored = [reusable.find(file.content_key, with_failed=file.unseen or not retry_failed) for file in some]
        unknown = [file.entry for file, old in zip(some, stored, strict=True) if file.needs_counting and not old]
        counted = dict(zip(unknown, count(unknown), strict=True))
        for file, old in zip(some, stored, strict=True):
            if file.document != document:
                document, shift = file.document, 0
            total = old.pages if old else file.pages or counted.get(file.entry)
            if old:
                yield from _with_kept(file, old, shift)
            else:
                yield Span(file.document, _to_read(file), total, 1, total or (1 if file.shares else None), shift)
            shift += total or 1


def parts_of(segments: Iterable[Segment]) -> Iterator[list[Segment]]:
    """A part ends between documents and, if it can, where an earlier part did, so that most files stay as they are."""
    part: list[Segment] = []
    pages = 0
    for segment in segments:
        if part and segment.document != part[-1].document and pages >= _pages_to_end_before(segment):
            yield part
            part, pages = [], 0
        part.append(segment)
        pages += (segment.length or 1) if isinstance(segment, Span) else 1
    yield part


@dataclass(frozen=True)
class PartWriter:
    job: Job
    reusable: ReusableRows
    workers: int
    shard_pages: int | None
    judge: Pipeline | None
    """If its judging options are not those of the stored rows."""
    keeps_files: bool
    """Whether a part's files may stay as they are when its rows do."""

    def write(self, index: int, segments: list[Segment]) -> Part:
        if self.keeps_files and (same := self._unchanged(index, segments)):
            return Part(same.name, same.length, 0)
        fresh = planned_pages([segment for segment in segments if isinstance(segment, Span)])
        size = self.shard_pages or max(1, min(SHARD_PAGES, fresh // (_SHARDS_A_WORKER * self.workers)))
        shards: list[list[Span]] = []
        for kind, run in groupby(segments, type):
            if kind is Span:
                shards += _cut(run, size, self.shard_pages or min(size, _WEB_SHARD_PAGES))  # type: ignore[arg-type]
            else:
                while kept := list(islice(run, _KEPT_SHARD_PAGES)):
                    self._copy(index, len(shards), kept)  # type: ignore[arg-type]
                    shards.append([Span("", "", None, 1, len(kept), 0)])
        manifest = "".join(json.dumps(spans) + "\n" for spans in shards)
        self.job.store.write(self.job.manifest_key(index), manifest.encode())
        return Part(f"part-{index:05d}-{self.job.plan.number}", sum(map(planned_pages, shards)), len(shards))

    def _unchanged(self, index: int, segments: list[Segment]) -> PartFragment | None:
        """The previous part in the same place, if it has exactly these rows."""
        if not isinstance(first := segments[0], Kept):
            return None
        fragment = self.reusable.fragments[first.fragment]
        if not isinstance(fragment, PartFragment) or fragment.part != index or not fragment.has_all_columns:
            return None
        columns = fragment.columns(["document", "page", "source_entry"]).to_pydict()
        places = zip(columns["document"], columns["page"], columns["source_entry"], strict=True)
        stored = [Kept(*place, fragment=first.fragment, row=row) for row, place in enumerate(places)]
        return fragment if stored == segments else None

    def _copy(self, part: int, index: int, kept: list[Kept]) -> None:
        copies = []
        for (fragment, _), run in groupby(enumerate(kept), lambda pair: (pair[1].fragment, pair[1].row - pair[0])):
            rows = [page.row for _, page in run]
            copies += self.reusable.fragments[fragment].rows(rows[0], rows[-1] + 1)
        copied = tables.with_columns(
            pa.concat_tables(copies),
            document=[page.document for page in kept],
            page=[page.number for page in kept],
            source=[entry_of(page.entry).location for page in kept],
            source_entry=[page.entry for page in kept],
        )
        store = self.job.store
        if self.judge:
            pages = [
                tables.with_source_flags(self.judge.rejudge(old), old) for old in tables.pages_of(copied, store.read)
            ]
            evidence = [{file["name"]: file["path"] for file in files} for files in copied["evidence"].to_pylist()]
            copied = tables.rows_of(pages, tables.origins_of(copied), evidence)
        store.write(self.job.rows_key(part, index), tables.encode_rows(copied))
        store.write(shard_marker(self.job, part, index, Counts.of(len(kept), copied)), b"")


def _to_read(file: File) -> str:
    """The pages that an unseen file lacks become failed rows, so that nothing passes for whole without them."""
    return entry_of(file.entry)._replace(error=NEVER_READ).encode() if file.unseen else file.entry


def _with_kept(file: File, old: FileRows, shift: int) -> Iterator[Segment]:
    for stays, run in groupby(range(1, (old.pages or 1) + 1), old.rows.__contains__):
        pages = list(run)
        if stays:
            yield from (Kept(file.document, page + shift, file.entry, *old.rows[page]) for page in pages)
        else:
            yield Span(file.document, _to_read(file), old.pages, pages[0], len(pages), shift)


def _pages_to_end_before(segment: Segment) -> int:
    if isinstance(segment, Span):
        return PART_PAGES
    return PART_PAGES // 2 if segment.row == 0 else 2 * PART_PAGES


def _cut(spans: Iterable[Span], size: int, web_size: int) -> Iterator[list[Span]]:
    """Shards of `size` pages, or of fewer where the pages are heavy."""
    shard: list[Span] = []
    room = 1.0
    for span in spans:
        entry = entry_of(span.entry)
        share = max(1 / (web_size if is_web(entry.address) else size), entry.size / (span.total or 1) / _SHARD_BYTES)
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
