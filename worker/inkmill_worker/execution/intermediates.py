"""Pages on their way from one Celery stage to the next.

A stage's file is raw bytes, then its pages as JSON, then the JSON's length in 8 bytes. The pages point into the bytes
of this file or an earlier stage's, so pixels that a stage only passes on are neither fetched nor written again.
"""

from __future__ import annotations

import json
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields
from functools import partial
from typing import IO, Any

import numpy as np

from inkmill.page import Page, Region
from inkmill.pipeline import Stage
from inkmill.vision.arrays import Array
from inkmill_worker.execution.batches import BATCH, SourcedPage, encoded_or_failed
from inkmill_worker.job.model import Obsolete
from inkmill_worker.job.tables import Origin, to_json
from inkmill_worker.store import Store
from inkmill_worker.system.faults import disk_faults

Place = tuple[str, int, int, str | None, tuple[int, ...]]
"""The stage whose file holds a value, its first and last byte there, and for an array its type and shape."""
_PLAIN = [field.name for field in fields(Page) if field.name not in ("attachments", "evidence", "scan", "regions")]
_LENGTH = 8
_IN_MEMORY = 16 << 20
_READ_AHEAD = 8 << 20
_TAIL = 1 << 18


class Intermediates:
    """Those of one shard."""

    def __init__(self, store: Store, folder: str) -> None:
        self._store, self._folder = store, folder
        self._fetched: dict[str, tuple[int, bytes]] = {}
        self._loaded: dict[tuple[str, int], list[_Stored]] = {}
        """What the pages of the batch in hand came with."""

    def save(self, stage: Stage, batches: Iterable[list[SourcedPage]]) -> None:
        with disk_faults(tempfile.gettempdir()), tempfile.SpooledTemporaryFile(_IN_MEMORY) as file:
            record = partial(self._record, stage=stage, file=file)
            records = [encoded_or_failed(leaf, record) for batch in batches for leaf in batch]
            length = file.write(f"[{','.join(records)}]".encode(errors="replace"))
            file.write(length.to_bytes(_LENGTH))
            self._store.create(f"{self._folder}/{stage}", file)

    def load(self, stage: Stage, size: int) -> Iterator[SourcedPage]:
        length = int.from_bytes(self.read(stage, max(0, size - _TAIL), size, ahead=0)[-_LENGTH:])
        records = json.loads(bytes(self.read(stage, size - _LENGTH - length, size - _LENGTH, ahead=0)))
        for plain, origin, regions, *places in records:
            attachments, evidence = stored = [_Stored(self, at) for at in places]
            self._loaded = dict(list(self._loaded.items())[1 - BATCH :]) | {
                (plain["document"], plain["number"]): stored
            }
            found = [Region(number, kind, tuple(box), *rest) for number, kind, box, *rest in regions]
            yield SourcedPage(Page(**plain, regions=found, attachments=attachments, evidence=evidence), Origin(*origin))

    def read(self, stage: str, start: int, stop: int, ahead: int = _READ_AHEAD) -> memoryview:
        first, data = self._fetched.get(stage, (0, b""))
        if start < stop and (start < first or stop > first + len(data)):
            try:
                first, data = start, self._store.read(f"{self._folder}/{stage}", start, max(stop, start + ahead))
            except FileNotFoundError as error:
                raise Obsolete("Another worker has finished the shard.") from error
            self._fetched[stage] = first, data
        return memoryview(data)[start - first : stop - first]

    def _record(self, leaf: SourcedPage, stage: Stage, file: IO[bytes]) -> str:
        page, places = leaf.page, []
        loaded = self._loaded.get((page.document, page.number), [_Stored(self, {})] * 2)
        results: list[Mapping[str, Any]] = [page.attachments, page.evidence]
        for values, before in zip(results, loaded, strict=True):
            places.append({name: before.place_of(values, name) or _write(values[name], stage, file) for name in values})
        return to_json([{name: getattr(page, name) for name in _PLAIN}, leaf.origin, page.regions, *places])


class _Stored(Mapping[str, Any]):
    """Attachments or evidence, fetched when a stage asks for one."""

    def __init__(self, intermediates: Intermediates, places: dict[str, Place]) -> None:
        self._intermediates, self._places = intermediates, places
        self._given: dict[str, tuple[Any, memoryview]] = {}

    def __getitem__(self, name: str) -> Any:
        if name not in self._given:
            stage, start, stop, dtype, shape = self._places[name]
            data = self._intermediates.read(stage, start, stop)
            self._given[name] = np.frombuffer(data, dtype).reshape(shape).copy() if dtype else bytes(data), data
        return self._given[name][0]

    def __contains__(self, name: object) -> bool:
        return name in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def place_of(self, values: Mapping[str, Any], name: str) -> Place | None:
        """Where a stage's result lies already, if it is the value that the stage was given, unchanged."""
        if name not in self._given:
            return self._places[name] if values is self else None
        value, original = self._given[name]
        unchanged = values[name] is value and (isinstance(value, bytes) or value.tobytes() == original.tobytes())
        return self._places[name] if unchanged else None


def _write(value: Array | bytes, stage: Stage, file: IO[bytes]) -> Place:
    start = file.tell()
    if isinstance(value, bytes):
        file.write(value)
        return stage, start, file.tell(), None, ()
    array = np.asarray(value)
    file.write(array.ravel().view(np.uint8).data)
    return stage, start, file.tell(), array.dtype.str, array.shape
