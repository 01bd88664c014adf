"""Shares a collation among processes, and saves it as one step of the job's corrections."""

from __future__ import annotations

import hashlib
import pickle
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from inkmill.collation.report import PageReport, sheets_of
from inkmill.errors import InkmillError, UsageError
from inkmill.export.spreadsheets import within_limits, write_xlsx
from inkmill.pipeline import declarations_of
from inkmill_worker.collating.batches import Batch, Collated, CollationRequest, collate_batch, results_changed
from inkmill_worker.collating.text_files import text_files, texts_of
from inkmill_worker.corrections.corrected import Corrected
from inkmill_worker.corrections.ledger import Action, Correction, Ledger
from inkmill_worker.corrections.undoing import reverse
from inkmill_worker.results import Results
from inkmill_worker.store.keys import COLLATION_TABLES
from inkmill_worker.system.faults import disk_faults
from inkmill_worker.system.limits import default_workers, scratch_folder
from inkmill_worker.system.pool import DIED, Pool

AUTHOR = "collate"
_BATCH_PAGES = 128
"""Fixed, so that the result does not depend on the number of processes."""


@dataclass
class CollationOutcome:
    pages: int = 0
    collated: int = 0
    """The pages that have a passage."""
    changes: int = 0
    variants: int = 0
    unopened: int = 0
    """The scans that were wanted for a second look and could not be opened."""
    problem: str | None = None
    """Why the first of them could not."""
    action: int | None = None
    """Its number in History. None if nothing is new."""
    table: str | None = None
    """The address of the workbook."""
    texts: Counter[str] = field(default_factory=Counter)
    """The pages of each."""


def collate(
    dest: str | Path,
    texts: Sequence[str | Path],
    workers: int | None = None,
    opens_scans: bool = True,
    advance: Callable[[int, int], None] = lambda done, total: None,
) -> CollationOutcome:
    """`advance` is told how many pages are done, and of how many."""
    results = _finished_books(dest)
    request = CollationRequest(results.store.address, results.revision, text_files(list(map(str, texts))), opens_scans)
    outcome, total = CollationOutcome(), sum(fragment.length for fragment in results.fragments)
    corrections: dict[Batch, list[Correction]] = {}
    with scratch_folder() as scratch:
        batches = list(_batches(results, scratch))
        try:
            texts_of(request.files)
            with Pool(workers or default_workers(), scratch, runs_networks=True) as pool:
                for batch, collated in _collated(pool, request, batches):
                    corrections[batch] = collated.corrections
                    _count(outcome, collated)
                    advance(outcome.pages, total)
        finally:
            texts_of.cache_clear()
        if not outcome.collated:
            return outcome
        if Results(dest).revision != request.revision:
            raise results_changed()
        corrected = Corrected(results)
        # Copies of a scan share their corrections.
        edits = list({each.scan.content: each for batch in batches for each in corrections[batch]}.values())
        if edits:
            action = Action(_summary(outcome), AUTHOR, edits, automatic=True, reader=corrected.reader)
            outcome.action = corrected.ledger.append(lambda: action).number
        outcome.table = _write_table(results, corrected.ledger.head, batches, scratch)
    return outcome


def undo(dest: str | Path) -> Action:
    """Take back the latest collation that is in force, and give it."""
    ledger = (corrected := Corrected(Results(dest))).ledger
    if not (action := _latest(ledger)):
        raise UsageError(f"{dest} has no collation to undo.")
    reverse(corrected, action.number, AUTHOR)
    return action


def _latest(ledger: Ledger) -> Action | None:
    standing = (action for number, action in reversed(ledger.actions.items()) if number not in ledger.undone)
    return next((action for action in standing if action.edits and action.edits[0].edit.operation == "collate"), None)


def _finished_books(dest: str | Path) -> Results:
    results = Results(dest)
    if declarations_of(results.pipeline).editing != "characters":
        raise UsageError(f"Only a job of the books pipeline can be collated, and {dest} is one of {results.pipeline}.")
    if pending := results.status().pending:
        raise InkmillError(f"The job has not read {pending:,} of its pages. Let it finish first.")
    return results


def _batches(results: Results, scratch: Path) -> Iterator[Batch]:
    for number, fragment in enumerate(results.fragments):
        for start in range(0, fragment.length, _BATCH_PAGES):
            yield Batch(number, start, min(start + _BATCH_PAGES, fragment.length), scratch / f"{number}-{start}.spool")


def _collated(pool: Pool, request: CollationRequest, batches: Sequence[Batch]) -> Iterator[tuple[Batch, Collated]]:
    waiting = list(reversed(batches))
    while waiting or pool.running:
        while waiting and pool.has_room:
            pool.submit(batch := waiting.pop(), collate_batch, request, batch)
        for batch, collated in pool.collect(1):
            if collated is DIED:
                raise InkmillError("A process of the collation died. It may lack memory: try fewer --workers.")
            yield batch, collated


def _count(outcome: CollationOutcome, collated: Collated) -> None:
    for name, count in collated.counts.items():
        setattr(outcome, name, getattr(outcome, name) + count)
    outcome.texts += collated.names
    outcome.problem = outcome.problem or collated.problem


def _summary(outcome: CollationOutcome) -> str:
    first, others = min(outcome.texts, key=lambda name: (-outcome.texts[name], name)), len(outcome.texts) - 1
    texts = f"{first} and {others:,} more" if others else first
    return f"Collated with {texts}: {outcome.changes:,} changed, {outcome.variants:,} listed as variants"


def _write_table(results: Results, number: int, batches: Sequence[Batch], scratch: Path) -> str:
    """Named after the last step of History and its content. It is never replaced: someone may have written in it."""

    def reports() -> Iterator[PageReport]:
        for batch in batches:
            yield from pickle.loads(batch.spool.read_bytes())

    digest = hashlib.sha256()
    for report in reports():
        digest.update(repr(report).encode())
    store, key = results.store, f"{COLLATION_TABLES}/variants-{number}-{digest.hexdigest()[:6]}.xlsx"
    with disk_faults(scratch), (scratch / "table.xlsx").open("w+b") as file:
        write_xlsx(within_limits(sheets_of(reports)), file, lambda evidence: None, scratch)
        store.create(key, file)
    return store.address_of(key)
