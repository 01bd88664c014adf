"""Where an export may not write."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterable
from functools import lru_cache

from inkmill.errors import UsageError
from inkmill_worker.corrections.ledger import FOLDER as CORRECTIONS
from inkmill_worker.exporting.formats import IMAGES, ExportFormat
from inkmill_worker.results import Results
from inkmill_worker.sources.addresses import is_local, local_path
from inkmill_worker.store import Store
from inkmill_worker.store.keys import EVIDENCE, PLANS, TABLES

_JOB_FOLDERS = (*TABLES, EVIDENCE, CORRECTIONS, PLANS.partition("/")[0])


def refuse_harm(
    results: Results, out: Store, format: ExportFormat, names: Iterable[str], inputs: Iterable[str] = ()
) -> None:
    """An export must neither replace an input, nor spoil the tables, nor be read as scans by the next run."""
    sources, dest = results.job.plan.sources, results.store
    barred = {real_address(address).casefold() for address in (*sources, *inputs)}
    own = tuple(dest.address_of(f"{folder}/") for folder in _JOB_FOLDERS)
    scanned = tuple(f"{local_path(source).rstrip('/')}/" for source in sources)
    real_folder = lru_cache(16)(real_address)
    for name in names:
        folder, _, file = out.address_of(name).rpartition("/")
        folder = real_folder(folder or "/")
        address = posixpath.join(folder, file)
        for written in (address, real_address(f"{folder}/{IMAGES}")) if format.is_package else (address,):
            if written.casefold() in barred:
                raise UsageError(f"The export would replace the input {written}. Choose another --out.")
        if f"{address}/".startswith(own):
            raise UsageError(f"The export would put {address} among the job's own files. Choose another --out.")
        if format.holds_scans and address.startswith(scanned) and not address.startswith(dest.address_of("")):
            raise UsageError(
                f"The export would put {address} among the scans, where the next run would read it. "
                f"Choose another --out, such as {dest.address_of(format.name)}."
            )


def is_within(address: str, sources: Iterable[str]) -> bool:
    return real_address(address).startswith(tuple(f"{real_address(source).rstrip('/')}/" for source in sources))


def real_address(address: str) -> str:
    return os.path.realpath(local_path(address)) if is_local(address) else address
