"""Pages on their way from one Celery stage to the next.

A stage's file is raw bytes, then its pages as JSON, then the JSON's length in 8 bytes. The pages point into the bytes
of this file or an earlier stage's, so pixels that a stage only passes on are neither fetched nor written again.
"""

from __future__ import annotations

import json
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields
from typing import IO, Any, Literal

import numpy as np

from inkmill.arrays import Array
from inkmill.page import Page, Region
from inkmill.pipeline import Stage
from inkmill_worker.job import Obsolete
from inkmill_worker.reading import Leaf, encoded_or_failed
from inkmill_worker.store import Store, disk_faults
from inkmill_worker.tables import Origin, to_json

Kind = Literal["attachments", "evidence"]
_KINDS: tuple[Kind, ...] = ("attachments", "evidence")
_PLAIN = [field.name for field in fields(Page) if field.name not in (*_KINDS, "scan", "regions")]
_LENGTH = 8
_IN_MEMORY = 96 << 20
_READ_AHEAD = 16 << 20
_TAIL = 1 << 18


class Intermediates:
    """Those of one shard."""

    def __init__(self, store: Store, folder: str) -> None:
        self._store, self._folder = store, folder
        self._fetched: dict[str, tuple[int, bytes]] = {}

    def save(self, stage: Stage, batches: Iterable[list[Leaf]]) -> None:
        with disk_faults(tempfile.gettempdir()), tempfile.SpooledTemporaryFile(_IN_MEMORY) as file:
            records = [
                encoded_or_failed(leaf, lambda leaf: _record(leaf, stage, file)) for batch in batches for leaf in batch
            ]
            length = file.write(f"[{','.join(records)}]".encode(errors="replace"))
            file.write(length.to_bytes(_LENGTH))
            self._store.create(f"{self._folder}/{stage}", file)

    def load(self, stage: Stage, size: int) -> Iterator[Leaf]:
        length = int.from_bytes(self.read(stage, max(0, size - _TAIL), size, ahead=0)[-_LENGTH:])
        records = json.loads(bytes(self.read(stage, size - _LENGTH - length, size - _LENGTH, ahead=0)))
        for plain, origin, regions, *places in records:
            stored = {kind: _Stored(self, at) for kind, at in zip(_KINDS, places, strict=True)}
            found = [Region(id_, kind, tuple(box), *rest) for id_, kind, box, *rest in regions]
            yield Leaf(Page(**plain, regions=found, **stored), Origin(*origin))  # type: ignore[arg-type]

    def read(self, stage: str, start: int, stop: int, ahead: int = _READ_AHEAD) -> memoryview:
        first, data = self._fetched.get(stage, (0, b""))
        if start < first or stop > first + len(data):
            try:
                first, data = start, self._store.read(f"{self._folder}/{stage}", start, max(stop, start + ahead))
            except FileNotFoundError as error:
                raise Obsolete("Another worker has finished the shard.") from error
            self._fetched[stage] = first, data
        return memoryview(data)[start - first : stop - first]


class _Stored(Mapping[str, Any]):
    """Attachments or evidence, fetched when a stage asks for one."""

    def __init__(self, intermediates: Intermediates, places: dict[str, list[Any]]) -> None:
        self._intermediates, self.places = intermediates, places
        self.fetched: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        if name not in self.fetched:
            stage, start, stop, dtype, shape = self.places[name]
            data = self._intermediates.read(stage, start, stop)
            self.fetched[name] = np.frombuffer(data, dtype).reshape(shape).copy() if dtype else bytes(data)
        return self.fetched[name]

    def __contains__(self, name: object) -> bool:
        return name in self.places

    def __iter__(self) -> Iterator[str]:
        return iter(self.places)

    def __len__(self) -> int:
        return len(self.places)


def _record(leaf: Leaf, stage: Stage, file: IO[bytes]) -> str:
    page = leaf.page
    places = [{name: _place(getattr(page, kind), name, stage, file) for name in getattr(page, kind)} for kind in _KINDS]
    return to_json([{name: getattr(page, name) for name in _PLAIN}, leaf.origin, page.regions, *places])


def _place(values: Mapping[str, Array | bytes], name: str, stage: Stage, file: IO[bytes]) -> list[Any]:
    if isinstance(values, _Stored) and name not in values.fetched:
        return values.places[name]
    value, start = values[name], file.tell()
    if isinstance(value, bytes):
        file.write(value)
        return [stage, start, file.tell(), None, None]
    array = np.asarray(value)
    file.write(array.ravel().view(np.uint8).data)
    return [stage, start, file.tell(), array.dtype.str, array.shape]
