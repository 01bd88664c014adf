"""Deletes what a job no longer needs. Outside `_job`, that is only what its own plans and rows say that it wrote."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from inkmill_worker.job.fragments import Fragment, PartFragment, fragments_of
from inkmill_worker.job.model import Job, Plan
from inkmill_worker.job.progress import PART_MARKER, Progress
from inkmill_worker.store import Store
from inkmill_worker.store.keys import (
    CARRIED,
    DRAFT_KEY,
    EVIDENCE,
    OLD_EVIDENCE,
    PARTIAL,
    PARTS,
    PLAN_ID,
    SKIPPED,
    TABLE_KEY,
    TABLES,
    UNSEEN,
    WORK,
    plan_key,
)


def clear_work(job: Job, last_plan: int) -> None:
    """Delete the intermediates of the plans up to that number. A later one may be in the making."""
    old = [found for found in _matching(job.store, WORK, f"{PLAN_ID}/.*") if int(found["plan"]) <= last_plan]
    job.store.delete(found[0] for found in old if found[0].endswith("/manifest.jsonl"))
    for plan_id in {found["plan_id"] for found in old}:
        job.store.clear(f"{WORK}/{plan_id}")
    if job.plan.number <= last_plan:
        job.store.clear(job.work)


def sweep_tables(progress: Progress) -> None:
    """Delete the files of earlier plans, and the partial files of whole parts, so that no row is there twice."""
    job, whole = progress.job, {*progress.parts, *progress.ripe_parts()}
    wanted = {part.name for part in job.plan.parts}
    wanted |= {part.name + PARTIAL for index, part in enumerate(job.plan.parts) if index not in whole}
    keys = [found.key for table in TABLES for found in job.store.list(table)]
    unwanted = [found for found in map(TABLE_KEY.fullmatch, keys) if found and found["name"] not in wanted]
    planned = set()
    for number in {int(found["plan"]) for found in unwanted}:
        if number <= job.plan.number:
            with suppress(FileNotFoundError):
                planned |= {part.name for part in Plan.decode(job.store.read(plan_key(number))).parts}
    job.store.delete(found[0] for found in unwanted if found["part"] in planned)
    if progress.complete:
        job.store.delete(filter(DRAFT_KEY.fullmatch, keys))


def record_old_evidence(job: Job, previous: Progress) -> None:
    """The rows that name it are about to go, and which of it the new rows use is known only when they are done."""
    staying = {part.name for part in job.plan.parts}
    leaving = [one for one in fragments_of(previous) if not (isinstance(one, PartFragment) and one.name in staying)]
    if leaving:
        with job.store.writing(f"{OLD_EVIDENCE}/{job.plan.id}.txt") as file:
            file.writelines(f"{path}\n".encode() for fragment in leaving for path in _evidence_paths(fragment))


def sweep_leftovers(progress: Progress) -> None:
    """Delete the evidence, bundles, lists and markers that only earlier plans had a use for."""
    job, store, plan = progress.job, progress.job.store, progress.job.plan

    def up_to_now(folder: str, suffix: str) -> list[str]:
        return [found[0] for found in _matching(store, folder, PLAN_ID + suffix) if int(found["plan"]) <= plan.number]

    if records := up_to_now(OLD_EVIDENCE, r"\.txt"):
        used = {hash(path) for fragment in fragments_of(progress) for path in _evidence_paths(fragment)}
        for record in records:
            with suppress(FileNotFoundError):
                paths = store.read(record).decode().splitlines()
                store.delete(path for path in paths if path.startswith(f"{EVIDENCE}/") and hash(path) not in used)
    keys = [*records, *up_to_now(UNSEEN, r"\.jsonl")]
    keys += [found[0] for found in _matching(store, CARRIED, r"[0-9a-f]{64}\.zip")]
    keys += [found[0] for found in _matching(store, SKIPPED, r"[0-9a-f]{32}\.jsonl")]
    parts = {part.name for part in plan.parts}
    keys += [found[0] for found in _matching(store, PARTS, PART_MARKER) if found["name"] not in parts]
    wanted = {job.skipped_key, job.unseen_key, *(f"{CARRIED}/{name}" for name in plan.carried.values())}
    store.delete(key for key in keys if key not in wanted)


def remove_secrets_from_old_plans(job: Job) -> None:
    """Plans of format 1 hold each SOURCE as it was typed. They come before all others."""
    for number in range(job.plan.number - 1, 0, -1):
        with suppress(FileNotFoundError):
            data = job.store.read(plan_key(number))
            if (plan := Plan.decode(data)).format > 1:
                return
            if plan.sources != (stored := json.loads(data))["sources"]:
                job.store.write(plan_key(number), json.dumps(stored | {"sources": plan.sources}, indent=1).encode())


def _matching(store: Store, folder: str, name: str) -> Iterator[re.Match[str]]:
    pattern = re.compile(f"{folder}/{name}")
    return filter(None, (pattern.fullmatch(found.key) for found in store.list(folder)))


def _evidence_paths(fragment: Fragment) -> list[str]:
    paths: list[str] = fragment.columns(["evidence"])[0].combine_chunks().flatten().field("path").to_pylist()
    return paths
