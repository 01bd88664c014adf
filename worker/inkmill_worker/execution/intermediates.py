"""Pages on their way from one Celery stage to the next.

A stage's file is raw bytes, then its pages as JSON, then the JSON's length in 8 bytes. The pages point into the bytes
of this file or an earlier stage's, so pixels that a stage only passes on are neither fetched nor written again.
"""

from __future__ import annotations

import json
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import fields
from typing import IO

from inkmill.page import Page, Region
from inkmill.pipeline import STAGES, Stage
from inkmill.state import Packer
from inkmill_worker.execution.batches import BATCH, SourcedPage, encoded_or_failed
from inkmill_worker.job.model import Obsolete
from inkmill_worker.job.tables import Origin, to_json
from inkmill_worker.store import Store
from inkmill_worker.system.faults import disk_faults

Address = tuple[str, int, int]
"""The stage whose file holds some bytes, and where they start and stop in it."""
_PLAIN = [field.name for field in fields(Page) if field.name not in ("state", "evidence", "scan", "regions")]
_LENGTH = 8
_IN_MEMORY = 16 << 20
_READ_AHEAD = 8 << 20
_TAIL = 1 << 18


class Intermediates:
    """Those of one shard."""

    def __init__(self, store: Store, folder: str) -> None:
        self._store, self._folder = store, folder
        self._fetched: dict[str, tuple[int, bytes]] = {}
        self._packers: dict[tuple[str, int], Packer] = {}
        """Those that unpacked the pages of the batch in hand."""
        self._writing: tuple[Stage, IO[bytes]] | None = None

    def save(self, stage: Stage, batches: Iterable[list[SourcedPage]]) -> None:
        with disk_faults(tempfile.gettempdir()), tempfile.SpooledTemporaryFile(_IN_MEMORY) as file:
            self._writing = stage, file
            records = [encoded_or_failed(sourced, self._record) for batch in batches for sourced in batch]
            length = file.write(f'{{"pages":[{",".join(records)}]}}'.encode(errors="replace"))
            file.write(length.to_bytes(_LENGTH))
            self._store.create(f"{self._folder}/{stage}", file)

    def load(self, stage: Stage, size: int) -> Iterator[SourcedPage]:
        length = int.from_bytes(self._read(stage, max(0, size - _TAIL), size, ahead=0)[-_LENGTH:])
        stored = json.loads(bytes(self._read(stage, size - _LENGTH - length, size - _LENGTH, ahead=0)))
        if isinstance(stored, list):
            self._store.delete([f"{self._folder}/{each}" for each in STAGES])
            raise Obsolete("An earlier release began the shard, so it starts again.")
        for plain, origin, regions, state, evidence in stored["pages"]:
            packer = self._packer()
            self._packers = dict(list(self._packers.items())[1 - BATCH :])
            self._packers[plain["document"], plain["number"]] = packer
            found = [Region(number, kind, tuple(box), *rest) for number, kind, box, *rest in regions]
            page = Page(**plain, regions=found, state=packer.unpack(state), evidence=packer.unpack(evidence))
            yield SourcedPage(page, Origin(*origin))

    def _record(self, sourced: SourcedPage) -> str:
        page = sourced.page
        packer = self._packers.get((page.document, page.number)) or self._packer()
        plain = {name: getattr(page, name) for name in _PLAIN}
        return to_json([plain, sourced.origin, page.regions, packer.pack(page.state), packer.pack(page.evidence)])

    def _packer(self) -> Packer:
        return Packer(self._write, lambda address: self._read(*address))

    def _write(self, data: memoryview) -> Address:
        assert self._writing
        stage, file = self._writing
        start = file.tell()
        return stage, start, start + file.write(data)

    def _read(self, stage: str, start: int, stop: int, ahead: int = _READ_AHEAD) -> memoryview:
        first, data = self._fetched.get(stage, (0, b""))
        if start < stop and (start < first or stop > first + len(data)):
            try:
                first, data = start, self._store.read(f"{self._folder}/{stage}", start, max(stop, start + ahead))
            except FileNotFoundError as error:
                raise Obsolete("Another worker has finished the shard.") from error
            self._fetched[stage] = first, data
        return memoryview(data)[start - first : stop - first]
