"""What each process of an export does: it reads a batch of stored pages and writes their files."""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from itertools import groupby, islice
from pathlib import Path
from typing import Any, NamedTuple

from inkmill.errors import InkmillError, PageError
from inkmill.export.text_blocks import ExportPage
from inkmill.pipeline import declarations_of
from inkmill_worker.corrections import Corrected
from inkmill_worker.exporting.formats import ExportFormat, Options
from inkmill_worker.exporting.naming import Slot
from inkmill_worker.exporting.output import WRITE_THREADS, Output
from inkmill_worker.exporting.spool import Spools, write_spool
from inkmill_worker.exporting.writers import Volume, VolumeWriter, started
from inkmill_worker.job import tables
from inkmill_worker.results import Results
from inkmill_worker.sources.addresses import is_web
from inkmill_worker.store import open_store

Problems = dict[str, str]
"""Why, for each file that was not written."""


class ExportRequest(NamedTuple):
    """What is the same for the whole of one export."""

    dest: str
    out: str
    format: ExportFormat
    options: Options
    revision: str
    scratch: Path


class ExportPart(NamedTuple):
    """Consecutive pages of one file. Those of a volume are rendered to a spool, from which it is assembled."""

    slots: list[Slot]
    spool: Path

    @property
    def file(self) -> str:
        return self.slots[0].file

    @property
    def is_whole(self) -> bool:
        return len(self.slots) == self.slots[0].volume_pages


def write_batch(request: ExportRequest, parts: Sequence[ExportPart]) -> Problems:
    state = _state(request)
    try:
        pages = list(state.pages([slot for part in parts for slot in part.slots]))
    except FileNotFoundError as error:
        raise results_changed() from error
    return state.write_pages(pages) if request.format.scope == "page" else state.write_parts(parts, pages)


def assemble(request: ExportRequest, first: Slot, spools: Sequence[Path]) -> Problems:
    return _state(request).assemble(first, spools)


def attempt(name: str, action: Callable[..., None], *arguments: Any) -> Problems:
    try:
        action(*arguments)
    except PageError as error:
        return {name: str(error)}
    return {}


def results_changed() -> InkmillError:
    return InkmillError("The results changed during the export. Export again when the job has stopped.")


class _ExportState:
    """What a process keeps from one batch to the next."""

    def __init__(self, request: ExportRequest) -> None:
        self._format, self._results = request.format, Results(request.dest)
        if self._results.revision != request.revision:
            raise results_changed()
        self._corrected = Corrected(self._results)
        self._output = Output(open_store(request.out), request.scratch, self._results.job.plan.sources)
        if self._format.scope == "volume":
            self._writer: VolumeWriter = self._format.load()(self._results, request.options)

    def pages(self, slots: Sequence[Slot]) -> Iterator[tuple[Slot, ExportPage]]:
        pipeline, created = declarations_of(self._results.pipeline), started(self._results)
        for _, group in groupby(enumerate(slots), lambda pair: (pair[1].fragment, pair[1].row - pair[0])):
            run = [slot for _, slot in group]
            stored = self._results.fragments[run[0].fragment].rows(run[0].row, run[-1].row + 1)
            pages = (page for rows in stored for page in tables.pages_of(rows, self._results.store.read))
            for slot, page in zip(run, pages, strict=True):
                if (page.document, page.number) != (slot.document, slot.page):
                    raise results_changed()
                image = slot.scan_name if is_web(slot.scan_name) else posixpath.basename(slot.scan_name)
                facts = {"position": slot.position, "label": slot.entry.label, "created": created}
                yield slot, ExportPage.of(self._corrected.page(page), pipeline, image, **facts)

    def write_pages(self, pages: Sequence[tuple[Slot, ExportPage]]) -> Problems:
        render = self._format.load()
        with ThreadPoolExecutor(WRITE_THREADS) as threads:
            writes = [
                threads.submit(attempt, slot.file, self._output.write, slot.file, render(page)) for slot, page in pages
            ]
        return {name: cause for write in writes for name, cause in write.result().items()}

    def write_parts(self, parts: Sequence[ExportPart], pages: Sequence[tuple[Slot, ExportPage]]) -> Problems:
        scans = [slot.entry for slot, each in pages if each.page.status != "failed" and self._writer.needs_scan(slot)]
        problems: Problems = {}
        remaining, writes = iter(pages), []
        with ThreadPoolExecutor(WRITE_THREADS) as threads, self._writer.scans.expecting(scans):
            for part in parts:
                problems |= attempt(part.file, self._render, part, list(islice(remaining, len(part.slots))))
                if part.file in problems:
                    Spools([part.spool]).delete()
                elif part.is_whole:
                    writes.append(threads.submit(self.assemble, part.slots[0], [part.spool]))
        return problems | {name: cause for write in writes for name, cause in write.result().items()}

    def assemble(self, first: Slot, folders: Sequence[Path]) -> Problems:
        spools, folder = Spools(folders), posixpath.dirname(first.file)
        attachments = {posixpath.join(folder, name): path for name, path in spools.attachments()}
        write = partial(self._writer.assemble, self._volume(first), spools)
        problems = attempt(first.file, self._output.stream, first.file, write, attachments)
        spools.delete()
        return problems

    def _render(self, part: ExportPart, pages: Sequence[tuple[Slot, ExportPage]]) -> None:
        write_spool(part.spool, self._writer.render(self._volume(part.slots[0]), pages))

    def _volume(self, slot: Slot) -> Volume:
        return Volume(slot.file.removesuffix(self._format.suffix), slot)


@lru_cache(1)
def _state(request: ExportRequest) -> _ExportState:
    return _ExportState(request)
