"""Stored rows, whether they have reached the tables or still lie in their shard's file."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import Protocol

import pyarrow as pa
import pyarrow.parquet as pq

from inkmill_worker.job import tables
from inkmill_worker.job.model import Job
from inkmill_worker.job.progress import Progress
from inkmill_worker.store import Store
from inkmill_worker.store.keys import table_key

_PAGES_AT_ONCE = 256


class Fragment(Protocol):
    part: int
    length: int

    def columns(self, names: Sequence[str]) -> pa.Table:
        """Some columns of all its pages."""

    def rows(self, start: int, stop: int, regions: bool = True) -> Iterator[pa.Table]:
        """Some of its pages, a few at a time."""


class ShardFragment:
    def __init__(self, job: Job, part: int, index: int, length: int) -> None:
        self.part, self.length = part, length
        self._store, self._key = job.store, job.rows_key(part, index)

    def columns(self, names: Sequence[str]) -> pa.Table:
        return _shard_rows(self._store, self._key).select(names)

    def rows(self, start: int, stop: int, regions: bool = True) -> Iterator[pa.Table]:
        rows = _shard_rows(self._store, self._key).slice(start, stop - start)
        yield rows if regions else rows.drop_columns(tables.NESTED)


class PartFragment:
    def __init__(self, job: Job, part: int, length: int) -> None:
        self.part, self.length = part, length
        self.name = job.plan.parts[part].name
        self._pages = TableFile(job.store, "pages", self.name)
        self._regions = TableFile(job.store, "regions", self.name)

    @property
    def has_all_columns(self) -> bool:
        return self._pages.has_all_columns

    def columns(self, names: Sequence[str]) -> pa.Table:
        return self._pages.read(names)

    def rows(self, start: int, stop: int, regions: bool = True) -> Iterator[pa.Table]:
        for first in range(start, stop, _PAGES_AT_ONCE):
            last = min(first + _PAGES_AT_ONCE, stop)
            pages = self._pages.slice(first, last)
            if regions:
                found = self._regions.slice(*self._first_regions[first : last + 1 : last - first].to_pylist())
                pages = tables.nested(pages, [column.combine_chunks() for column in found.columns[2:]])
            yield pages

    @cached_property
    def _first_regions(self) -> pa.Array:
        return pa.array(accumulate(self.columns(["regions"])[0].to_pylist(), initial=0), pa.int64())


class TableFile:
    """One Parquet file, read a row group at a time. It holds no open file, so threads can share it."""

    def __init__(self, store: Store, table: str, part_name: str) -> None:
        self._store, self._key, self._schema = store, table_key(table, part_name), tables.SCHEMAS[table]

    @property
    def has_all_columns(self) -> bool:
        """False for a file from a release that had fewer."""
        return bool(self._footer[1].schema.to_arrow_schema().names == self._schema.names)

    def read(self, columns: Sequence[str] | None = None, group: int | None = None) -> pa.Table:
        size, metadata = self._footer
        with self._store.open(self._key, size) as file:
            groups = range(metadata.num_row_groups) if group is None else [group]
            rows = pq.ParquetFile(file, metadata=metadata).read_row_groups(groups, columns, use_threads=False)
        return tables.conformed(rows, pa.schema(map(self._schema.field, columns)) if columns else self._schema)

    def groups(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        return (self.read(columns, group) for group in range(len(self._starts) - 1))

    def slice(self, start: int, stop: int) -> pa.Table:
        starts = self._starts
        groups = range(bisect_right(starts, start) - 1, bisect_right(starts, stop - 1)) if start < stop else None
        if groups is None:
            return self._schema.empty_table()
        whole = pa.concat_tables(_row_group(self, group) for group in groups)
        return whole.slice(start - starts[groups[0]], stop - start)

    @cached_property
    def _footer(self) -> tuple[int, pq.FileMetaData]:
        with self._store.open(self._key) as file:
            return file.seek(0, 2), pq.ParquetFile(file).metadata

    @cached_property
    def _starts(self) -> list[int]:
        metadata = self._footer[1]
        return list(accumulate((metadata.row_group(at).num_rows for at in range(metadata.num_row_groups)), initial=0))


def fragments_of(progress: Progress, part: int | None = None) -> list[Fragment]:
    """Everything finished so far, or that of one part, in job order."""
    job = progress.job
    fragments: list[Fragment] = []
    for at in range(len(job.plan.parts)) if part is None else [part]:
        if at in progress.parts:
            fragments.append(PartFragment(job, at, progress.parts[at].rows))
        for index, counts in sorted(progress.shards.get(at, {}).items()):
            fragments.append(ShardFragment(job, at, index, counts.rows))
    return fragments


@lru_cache(4)
def _row_group(file: TableFile, group: int) -> pa.Table:
    return file.read(group=group)


@lru_cache(1)
def _shard_rows(store: Store, key: str) -> pa.Table:
    return tables.decode_rows(store.read(key))
