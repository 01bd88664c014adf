"""A whole job as CSV files or a workbook."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO

from inkmill.export.report import EvidenceCell, Findings, Sheet, Source, sheets_of
from inkmill.export.spreadsheets import within_limits, write_csv, write_xlsx
from inkmill.pipeline import declarations_of
from inkmill_worker.corrections import corrected_documents, corrected_pages
from inkmill_worker.results import Results
from inkmill_worker.sources.addresses import is_local
from inkmill_worker.store import Store
from inkmill_worker.system.faults import disk_faults

Files = Iterator[tuple[str, Callable[[IO[bytes]], None]]]


def csv_files(results: Results, out: Store, scratch: Path) -> Files:
    for sheet in _sheets(results):
        yield f"{sheet.name}.csv", partial(write_csv, sheet, link=partial(_link, results.store, out))


def xlsx_files(results: Results, out: Store, scratch: Path) -> Files:
    def write(file: IO[bytes]) -> None:
        with disk_faults(scratch):
            write_xlsx(_sheets(results), file, partial(_link, results.store, out), scratch)

    yield f"{results.pipeline}.xlsx", write


def _sheets(results: Results) -> Iterator[Sheet]:
    weights = results.job.plan.identity.weights
    findings = Findings(
        partial(corrected_documents, results),
        partial(corrected_pages, results),
        results.options,
        hashlib.sha256(repr(sorted(weights.items())).encode()).hexdigest()[:12] if weights else "",
        partial(_sources, results),
    )
    return within_limits(sheets_of(declarations_of(results.pipeline), findings))


def _sources(results: Results) -> Iterator[Source]:
    for batch in results.table("pages", ["document", "source", "source_digest"]):
        yield from map(Source, *batch.to_pydict().values())


def _link(dest: Store, out: Store, evidence: EvidenceCell) -> str | None:
    """Relative where it can be, so that the two folders can be moved together."""
    if not (path := getattr(evidence.page.evidence, "paths", {}).get(evidence.name)):
        return None
    address = dest.address_of(path)
    return os.path.relpath(address, out.address) if is_local(address) and is_local(out.address) else address
