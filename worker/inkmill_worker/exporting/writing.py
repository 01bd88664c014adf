"""What each process of an export does: it reads a batch of stored pages and writes their files."""

from __future__ import annotations

import pickle
import posixpath
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from functools import lru_cache
from itertools import groupby, islice
from pathlib import Path
from typing import Any, NamedTuple

from inkmill.errors import InkmillError, PageError
from inkmill.export.alto import alto_page
from inkmill.export.hocr import hocr_page
from inkmill.export.page_xml import page_xml_page
from inkmill.export.pdf.objects import Object, write_pdf
from inkmill.export.text import text_page
from inkmill.export.text_blocks import ExportPage
from inkmill_worker.corrections import Corrected
from inkmill_worker.exporting.formats import Format
from inkmill_worker.exporting.naming import Slot
from inkmill_worker.exporting.open_files import OpenFileCache
from inkmill_worker.job import tables
from inkmill_worker.results import Results
from inkmill_worker.sources.addresses import is_web
from inkmill_worker.sources.entries import entry_of
from inkmill_worker.store import open_store
from inkmill_worker.system.faults import disk_faults

_PAGE_FORMATS = {Format.alto: alto_page, Format.page: page_xml_page, Format.hocr: hocr_page}
_WRITERS = 8
"""Threads that wait for the disk or for S3."""


class ExportRequest(NamedTuple):
    """What is the same for the whole of one export."""

    dest: str
    out: str
    format: Format
    shrink: bool
    revision: str
    scratch: Path


class Part(NamedTuple):
    """Consecutive pages of one file. Those of a volume are made into a spool, from which the volume is bound."""

    slots: list[Slot]
    spool: Path

    @property
    def file(self) -> str:
        return self.slots[0].file

    @property
    def is_whole(self) -> bool:
        return len(self.slots) == self.slots[0].volume_pages


def write_batch(order: ExportRequest, parts: Sequence[Part]) -> dict[str, str]:
    """Returns why, for each volume that cannot be made."""
    desk, problems, writes = _desk(order), {}, []
    slots = [slot for part in parts for slot in part.slots]
    try:
        folios = list(desk.folios(slots))
    except FileNotFoundError as error:
        raise results_changed() from error
    scans = [entry_of(slot.entry) for slot, folio in zip(slots, folios, strict=True) if folio.page.status != "failed"]
    remaining, store = iter(folios), open_store(order.out)
    with ThreadPoolExecutor(_WRITERS) as writers, desk.shelf.expecting(scans if order.format == Format.pdf else ()):
        for part in parts:
            own = list(islice(remaining, len(part.slots)))
            if not order.format.by_volume:
                writes.append(writers.submit(store.write, part.file, _PAGE_FORMATS[order.format](own[0])))
                continue
            try:
                _spool(part.spool, desk.pdf_objects(part, own) if order.format == Format.pdf else map(text_page, own))
            except PageError as error:
                problems[part.file] = str(error)
                part.spool.unlink()
            else:
                writes += [writers.submit(bind, order, part.file, [part.spool])] if part.is_whole else []
    for write in writes:
        write.result()
    return problems


def bind(order: ExportRequest, name: str, spools: Sequence[Path]) -> None:
    with open_store(order.out).writing(name) as file:
        if order.format == Format.pdf:
            write_pdf(_unspooled(spools), file, posixpath.basename(name).removesuffix(order.format.suffix))
        else:
            file.writelines(_unspooled(spools))


class _ExportState:
    """What a process keeps from one batch to the next."""

    def __init__(self, order: ExportRequest) -> None:
        self._order, self._results, self.shelf = order, Results(order.dest), OpenFileCache()
        self._corrected = Corrected(self._results)
        if self._results.revision != order.revision:
            raise results_changed()

    def folios(self, slots: Sequence[Slot]) -> Iterator[ExportPage]:
        created = datetime.fromisoformat(self._results.job.plan.started).isoformat()
        for _, group in groupby(enumerate(slots), lambda pair: (pair[1].piece, pair[1].row - pair[0])):
            run = [slot for _, slot in group]
            stored = self._results.fragments[run[0].piece].rows(run[0].row, run[-1].row + 1)
            pages = (page for rows in stored for page in tables.pages_of(rows, self._results.store.read))
            for slot, page in zip(run, pages, strict=True):
                if (page.document, page.number) != (slot.document, slot.page):
                    raise results_changed()
                entry = entry_of(slot.entry)
                file = entry.address if entry.manifest else entry.document
                image = file if is_web(file) else posixpath.basename(file)
                yield ExportPage(self._corrected.page(page), image, slot.position, entry.label, created)

    def pdf_objects(self, part: Part, folios: Sequence[ExportPage]) -> Iterator[Object]:
        from inkmill.export.pdf.pages import failed_page, searchable_page

        if self.shelf.originals:
            self.shelf.originals.start_anew()
        for slot, folio in zip(part.slots, folios, strict=True):
            if folio.page.status == "failed":
                yield from failed_page(slot.position, folio.page)
                continue
            entry = entry_of(slot.entry)
            try:
                scan = self.shelf.open(entry).scan(slot.source_page)
                yield from searchable_page(slot.position, folio.page, scan, self._order.shrink, self.shelf.originals)
            except PageError as error:
                raise PageError(f"{entry.document}: {error}") from error


def results_changed() -> InkmillError:
    return InkmillError("The results changed during the export. Export again when the job has stopped.")


@lru_cache(1)
def _desk(order: ExportRequest) -> _ExportState:
    return _ExportState(order)


def _spool(path: Path, things: Iterable[object]) -> None:
    with disk_faults(path.parent), path.open("wb") as file:
        for thing in things:
            pickle.dump(thing, file)


def _unspooled(paths: Sequence[Path]) -> Iterator[Any]:
    """Deletes each spool when it has been read. They lie in a temporary folder that only this user can write to."""
    for path in paths:
        with path.open("rb") as file:
            while file.peek(1):
                yield pickle.load(file)
        path.unlink()
