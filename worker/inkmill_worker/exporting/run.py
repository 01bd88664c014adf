"""Plans an export, and shares it among processes."""

from __future__ import annotations

import sqlite3
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import count, groupby, islice
from pathlib import Path

from inkmill.errors import InkmillError
from inkmill_worker.corrections import set_aside
from inkmill_worker.exporting.destinations import refuse_harm
from inkmill_worker.exporting.formats import Options, format_named
from inkmill_worker.exporting.naming import Catalogue, Slot
from inkmill_worker.exporting.output import Output, recording
from inkmill_worker.exporting.spool import Spools
from inkmill_worker.exporting.writing import (
    ExportPart,
    ExportRequest,
    Problems,
    assemble,
    attempt,
    results_changed,
    write_batch,
)
from inkmill_worker.job.progress import Status
from inkmill_worker.results import Results
from inkmill_worker.store import Store, open_store
from inkmill_worker.system.faults import StoreError
from inkmill_worker.system.limits import default_workers, scratch_folder
from inkmill_worker.system.pool import DIED, Pool

_MIN_BATCH_PAGES, _MAX_BATCH_PAGES = 8, 64


@dataclass
class ExportOutcome:
    status: Status
    files: int = 0
    """A package counts as one."""
    problems: Problems = field(default_factory=dict)
    set_aside: list[str] = field(default_factory=list)
    """Lines that name the corrections which fit no page, and so are in no file."""


def export(
    dest: str | Path,
    format: str,
    out: str | Path,
    workers: int | None = None,
    shrink: bool = False,
    unfinished: bool = False,
    advance: Callable[[int, int], None] = lambda done, total: None,
    *,
    indents: bool = False,
    punctuate: bool = False,
    base_url: str | None = None,
) -> ExportOutcome:
    """`advance` is told how many pages are done, and of how many."""
    options = Options(shrink=shrink, indents=indents, punctuate=punctuate, base_url=base_url)
    chosen, results, store = format_named(format, options), Results(dest), open_store(out)
    outcome = ExportOutcome(results.status())
    if outcome.status.pending and not unfinished:
        raise InkmillError(
            f"The job has not read {outcome.status.pending:,} of its pages. Let it finish, or add --unfinished."
        )
    try:
        with scratch_folder() as scratch, recording(results.store, store, chosen.name, scratch):
            request = ExportRequest(results.store.address, store.address, chosen, options, results.revision, scratch)
            if chosen.scope == "job":
                _write_job(request, results, store, outcome)
            else:
                with closing(sqlite3.connect("")) as database, Pool(workers or default_workers(), scratch) as pool:
                    _Dispatcher(request, pool, outcome, advance).run(_checked_slots(request, results, store, database))
    except sqlite3.OperationalError as error:
        raise StoreError(f"Cannot keep the list of pages in {tempfile.gettempdir()}: {error}.") from error
    except FileNotFoundError as error:
        raise results_changed() from error
    outcome.files -= len(outcome.problems)
    outcome.set_aside = set_aside(results)
    return outcome


def _write_job(request: ExportRequest, results: Results, store: Store, outcome: ExportOutcome) -> None:
    with closing(Output(store, request.scratch, results.job.plan.sources)) as output:
        for name, write in request.format.load()(results, store, request.scratch):
            refuse_harm(results, store, request.format, [name])
            outcome.files += 1
            outcome.problems |= attempt(name, output.stream, name, write)


def _checked_slots(
    request: ExportRequest, results: Results, store: Store, database: sqlite3.Connection
) -> Iterator[Slot]:
    writer = request.format.load()  # Before the processes fork, so that they share its libraries.
    if request.format.scope == "volume":
        writer(results, request.options).check()
    catalogue = Catalogue(database, results, request.format)
    refuse_harm(results, store, request.format, catalogue.names(), catalogue.inputs)
    return catalogue.slots()


class _Dispatcher:
    """Small volumes share a batch. A large one is split among several, and is assembled when the last is done."""

    def __init__(
        self, request: ExportRequest, pool: Pool, outcome: ExportOutcome, advance: Callable[[int, int], None]
    ) -> None:
        self._request, self._pool, self._outcome, self._advance = request, pool, outcome, advance
        self._total, self._done = outcome.status.pages - outcome.status.pending, 0
        self._batch_pages = min(max(-(-self._total // pool.size), _MIN_BATCH_PAGES), _MAX_BATCH_PAGES)
        self._first_slots: dict[str, Slot] = {}
        self._spools: dict[str, list[Path]] = defaultdict(list)
        self._rendered: Counter[str] = Counter()
        self._ready: list[str] = []

    def run(self, slots: Iterator[Slot]) -> None:
        batches = self._batches(slots)
        while True:
            while self._pool.has_room and self._ready:
                name = self._ready.pop()
                self._pool.submit([], assemble, self._request, self._first_slots.pop(name), self._spools.pop(name))
            while self._pool.has_room and (batch := next(batches, None)):
                self._pool.submit(batch, write_batch, self._request, batch)
            if not self._pool.running:
                return
            for parts, problems in self._pool.collect(1):
                if problems is DIED:
                    raise InkmillError("A process of the export died. It may lack memory: try fewer --workers.")
                self._outcome.problems |= problems
                for part in parts:
                    self._note(part)
            self._advance(self._done, self._total)

    def _batches(self, slots: Iterator[Slot]) -> Iterator[list[ExportPart]]:
        batch: list[ExportPart] = []
        pages, numbers = 0, count()
        for name, group in groupby(slots, lambda slot: slot.file):
            self._outcome.files += 1
            while some := list(islice(group, self._batch_pages)):
                if pages + len(some) > self._batch_pages:
                    yield batch
                    batch, pages = [], 0
                batch.append(part := ExportPart(some, self._request.scratch / f"{next(numbers)}.spool"))
                pages += len(some)
                if self._is_split(part):
                    self._first_slots.setdefault(name, some[0])
                    self._spools[name].append(part.spool)
        yield batch

    def _note(self, part: ExportPart) -> None:
        self._done += len(part.slots)
        if not self._is_split(part):
            return
        self._rendered[part.file] += len(part.slots)
        if self._rendered[part.file] < part.slots[0].volume_pages:
            return
        if part.file in self._outcome.problems:
            Spools(self._spools.pop(part.file)).delete()
        else:
            self._ready.append(part.file)

    def _is_split(self, part: ExportPart) -> bool:
        return self._request.format.scope == "volume" and not part.is_whole
