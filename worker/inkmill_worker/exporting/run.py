"""Plans an export, and shares it among processes."""

from __future__ import annotations

import hashlib
import os
import sqlite3
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import count, groupby, islice
from pathlib import Path

from inkmill.errors import InkmillError, UsageError
from inkmill.export.report import Evidence, Findings, sheets_of
from inkmill_worker.corrections import corrected_documents, corrected_pages
from inkmill_worker.corrections.ledger import FOLDER as CORRECTIONS
from inkmill_worker.exporting.formats import Format
from inkmill_worker.exporting.naming import Catalogue, Slot
from inkmill_worker.exporting.writing import ExportRequest, Part, bind, results_changed, write_batch
from inkmill_worker.job.progress import Status
from inkmill_worker.results import Results
from inkmill_worker.sources.addresses import is_local, local_path
from inkmill_worker.store import Store, open_store
from inkmill_worker.store.keys import EVIDENCE, PLANS, TABLES
from inkmill_worker.system.faults import StoreError, disk_faults
from inkmill_worker.system.limits import default_workers, scratch_folder
from inkmill_worker.system.pool import DIED, Pool

_LEAST_BATCH, _MOST_BATCH = 8, 64
_JOB_FOLDERS = (*TABLES, EVIDENCE, CORRECTIONS, PLANS.partition("/")[0])


@dataclass
class Outcome:
    status: Status
    files: int = 0
    problems: dict[str, str] = field(default_factory=dict)
    """Why, for each file that was not written."""


def export(
    dest: str | Path,
    format: str,
    out: str | Path,
    workers: int | None = None,
    shrink: bool = False,
    unfinished: bool = False,
    advance: Callable[[int, int], None] = lambda done, total: None,
) -> Outcome:
    """`advance` is told how many pages are done, and of how many."""
    results, store, format = Results(dest), open_store(out), Format(format)
    outcome = Outcome(results.status())
    if outcome.status.pending and not unfinished:
        raise InkmillError(
            f"The job has not read {outcome.status.pending:,} of its pages. Let it finish, or add --unfinished."
        )
    if shrink and format != Format.pdf:
        raise UsageError("--shrink is only for --format pdf.")
    with scratch_folder() as scratch:
        if format.is_sheet:
            outcome.files = _write_sheets(results, format, store, scratch)
            return outcome
        order = ExportRequest(results.store.address, store.address, format, shrink, results.revision, scratch)
        try:
            with closing(sqlite3.connect("")) as database, Pool(workers or default_workers(), scratch) as pool:
                catalogue = Catalogue(database, results.fragments, format, results.job.plan)
                _refuse_harm(results, store, catalogue.names(), catalogue.inputs)
                _Dispatcher(order, pool, outcome, advance).run(catalogue.slots())
        except sqlite3.OperationalError as error:
            raise StoreError(f"Cannot keep the list of pages in {tempfile.gettempdir()}: {error}.") from error
        except FileNotFoundError as error:
            raise results_changed() from error
    return outcome


class _Dispatcher:
    """Small volumes share a batch. A large one is split among several, and is bound when the last is done."""

    def __init__(self, order: ExportRequest, pool: Pool, outcome: Outcome, advance: Callable[[int, int], None]) -> None:
        self._order, self._pool, self._outcome, self._advance = order, pool, outcome, advance
        self._total, self._done = outcome.status.pages - outcome.status.pending, 0
        self._batch_pages = min(max(-(-self._total // pool.size), _LEAST_BATCH), _MOST_BATCH)
        self._spools: dict[str, list[Path]] = defaultdict(list)
        self._spooled: Counter[str] = Counter()
        self._ripe: list[str] = []

    def run(self, slots: Iterator[Slot]) -> None:
        batches = self._batches(slots)
        while True:
            while self._pool.has_room and self._ripe:
                name = self._ripe.pop()
                self._pool.submit([], bind, self._order, name, self._spools.pop(name))
            while self._pool.has_room and (batch := next(batches, None)):
                self._pool.submit(batch, write_batch, self._order, batch)
            if not self._pool.running:
                self._outcome.files -= len(self._outcome.problems)
                return
            for parts, problems in self._pool.collect(1):
                if problems is DIED:
                    raise InkmillError("A process of the export died. It may lack memory: try fewer --workers.")
                self._outcome.problems |= problems or {}
                for part in parts:
                    self._note(part)
            self._advance(self._done, self._total)

    def _batches(self, slots: Iterator[Slot]) -> Iterator[list[Part]]:
        batch: list[Part] = []
        pages, numbers = 0, count()
        for name, group in groupby(slots, lambda slot: slot.file):
            self._outcome.files += 1
            while some := list(islice(group, self._batch_pages)):
                if pages + len(some) > self._batch_pages:
                    yield batch
                    batch, pages = [], 0
                batch.append(part := Part(some, self._order.scratch / f"{next(numbers)}.spool"))
                pages += len(some)
                if self._is_split(part):
                    self._spools[name].append(part.spool)
        yield batch

    def _note(self, part: Part) -> None:
        self._done += len(part.slots)
        if not self._is_split(part):
            return
        self._spooled[part.file] += len(part.slots)
        if self._spooled[part.file] < part.slots[0].volume_pages:
            return
        if part.file in self._outcome.problems:
            for spool in self._spools.pop(part.file):
                spool.unlink(missing_ok=True)
        else:
            self._ripe.append(part.file)

    def _is_split(self, part: Part) -> bool:
        return self._order.format.by_volume and not part.is_whole


def _write_sheets(results: Results, format: Format, store: Store, scratch: Path) -> int:
    from inkmill.export.spreadsheets import within_limits, write_csv, write_xlsx

    weights = results.job.plan.identity.weights
    findings = Findings(
        partial(corrected_documents, results),
        partial(corrected_pages, results),
        results.options,
        hashlib.sha256(repr(sorted(weights.items())).encode()).hexdigest()[:12] if weights else "",
    )
    sheets, link = within_limits(sheets_of(results.pipeline, findings)), partial(_link, results.store, store)
    if format == Format.xlsx:
        _refuse_harm(results, store, [name := f"{results.pipeline}.xlsx"])
        with store.writing(name) as file, disk_faults(scratch):
            write_xlsx(sheets, file, link, scratch)
        return 1
    files = 0
    for sheet in sheets:
        _refuse_harm(results, store, [name := f"{sheet.name}.csv"])
        with store.writing(name) as file:
            write_csv(sheet, file, link)
        files += 1
    return files


def _link(dest: Store, out: Store, evidence: Evidence) -> str | None:
    """Relative where it can be, so that the two folders can be moved together."""
    if not (path := getattr(evidence.page.evidence, "paths", {}).get(evidence.name)):
        return None
    address = dest.address_of(path)
    return os.path.relpath(address, out.address) if is_local(address) and is_local(out.address) else address


def _refuse_harm(results: Results, out: Store, names: Iterable[str], scans: Iterable[str] = ()) -> None:
    """An export must neither replace an input, nor spoil the tables, nor be read as scans by the next run."""
    sources, dest = results.job.plan.sources, results.store
    inputs = {_real(address) for address in (*sources, *scans)}
    own = tuple(dest.address_of(f"{folder}/") for folder in _JOB_FOLDERS)
    scanned = tuple(f"{local_path(source).rstrip('/')}/" for source in sources)
    for address in map(out.address_of, names):
        if address.casefold() in inputs:
            raise UsageError(f"The export would replace the input {address}. Choose another --out.")
        if f"{address}/".startswith(own):
            raise UsageError(f"The export would put {address} among the job's own files. Choose another --out.")
        if address.endswith(".pdf") and address.startswith(scanned) and not address.startswith(dest.address_of("")):
            raise UsageError(
                f"The export would put {address} among the scans, where the next run would read it. "
                f"Choose another --out, such as {dest.address_of('pdf')}."
            )


def _real(address: str) -> str:
    return (os.path.realpath(local_path(address)) if is_local(address) else address).casefold()
