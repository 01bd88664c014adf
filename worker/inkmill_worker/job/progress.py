"""How far a job has come. Each finished shard or part leaves an empty file whose name holds its counts,
so two listings tell everything."""

from __future__ import annotations

import json
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from inkmill_worker.job.model import Job, Shard
from inkmill_worker.store.keys import CANCELLED, NOTE, PARTS, SUCCESS

NOTE_SECONDS = 10
State = Literal["running", "stopped", "cancelled", "finished"]


class Counts(NamedTuple):
    planned: int = 0
    """Less than the rest together where a file had more pages than its name suggested."""
    ok: int = 0
    blank: int = 0
    failed: int = 0

    @classmethod
    def of(cls, planned: int, statuses: list[str]) -> Counts:
        return cls(planned, statuses.count("ok"), statuses.count("blank"), statuses.count("failed"))

    @classmethod
    def total(cls, counts: Iterable[Counts]) -> Counts:
        return cls(*map(sum, zip(*counts, strict=True)))

    @property
    def rows(self) -> int:
        return self.ok + self.blank + self.failed


@dataclass(frozen=True)
class Status:
    state: State
    ok: int
    blank: int
    failed: int
    pending: int
    skipped: int
    """Files that are no scans."""
    rate: float | None = None
    """Pages a second, while the job runs."""
    problem: str | None = None

    @property
    def pages(self) -> int:
        return self.ok + self.blank + self.failed + self.pending

    @property
    def seconds_left(self) -> float | None:
        return self.pending / self.rate if self.rate else None

    def with_pages_in_hand(self, pages: int) -> Status:
        """For a smooth progress bar: pages that are read but not committed, counted as done."""
        pages = min(pages, self.pending)
        return replace(self, ok=self.ok + pages, pending=self.pending - pages)

    def as_json(self) -> dict[str, Any]:
        counts = {"pages": self.pages, "done": self.ok, "blank": self.blank, "failed": self.failed}
        outlook = {"pages_per_second": self.rate, "seconds_left": self.seconds_left, "problem": self.problem}
        return {"state": self.state, **counts, "pending": self.pending, "skipped_files": self.skipped, **outlook}


class Progress:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.parts: dict[int, Counts] = {}
        self.shards: dict[int, dict[int, Counts]] = {}
        """By part and index, for the parts that are not finished."""
        self.refresh()

    def refresh(self) -> None:
        # Shards first: their marks go only after their part has its own.
        for (part, shard), counts in self._marks(f"{self.job.work}/done", 2):
            self.shards.setdefault(int(part), {})[int(shard)] = counts
        finished = {name: counts for (name,), counts in self._marks(PARTS, 1)}
        for index, planned in enumerate(self.job.plan.parts):
            if planned.name in finished:
                self.parts[index] = finished[planned.name]
                self.shards.pop(index, None)

    def record(self, shard: Shard, counts: Counts) -> None:
        if shard.part not in self.parts:
            self.shards.setdefault(shard.part, {})[shard.number] = counts

    def is_done(self, part: int, index: int) -> bool:
        return part in self.parts or index in self.shards.get(part, ())

    def ripe_parts(self) -> list[int]:
        """Those whose shards are all done, but which are not in the tables yet."""
        return [part for part, done in sorted(self.shards.items()) if len(done) == self.job.plan.parts[part].shards]

    @property
    def complete(self) -> bool:
        return len(self.parts) == len(self.job.plan.parts)

    def counts(self) -> Counts:
        return Counts.total([*self.parts.values(), *(one for done in self.shards.values() for one in done.values())])

    def status(self, state: State, rate: float | None = None, problem: str | None = None) -> Status:
        counts, plan = self.counts(), self.job.plan
        pending = sum(part.pages for part in plan.parts) - counts.planned
        return Status(state, counts.ok, counts.blank, counts.failed, pending, plan.skipped, rate, problem)

    def _marks(self, folder: str, depth: int) -> Iterator[tuple[list[str], Counts]]:
        for found in self.job.store.list(folder):
            if not found.key.rpartition("/")[2].startswith("."):
                name, *numbers = found.key.split(".")
                yield name.split("/")[-depth:], Counts(*map(int, numbers))


def shard_marks(job: Job, part: int) -> str:
    return f"{job.work}/done/{part}"


def shard_mark(job: Job, part: int, index: int, counts: Counts) -> str:
    return ".".join(map(str, [f"{shard_marks(job, part)}/{index}", *counts]))


def part_mark(name: str, counts: Counts) -> str:
    return ".".join(map(str, [f"{PARTS}/{name}", *counts]))


def leave_note(job: Job, status: Status) -> None:
    """What only the driver knows, for `inkmill status`."""
    note = {"time": time.time(), "state": status.state, "rate": status.rate, "problem": status.problem}
    job.store.write(NOTE, json.dumps(note).encode())


def read_status(job: Job) -> Status:
    succeeded = job.store.stat(SUCCESS)
    progress = Progress(job)
    if succeeded and progress.complete:
        return progress.status("finished")
    if job.store.stat(CANCELLED):
        return progress.status("cancelled")
    try:
        note = json.loads(job.store.read(NOTE))
    except FileNotFoundError:
        return progress.status("stopped")
    if note["state"] == "running" and time.time() - note["time"] < 3 * NOTE_SECONDS:
        return progress.status("running", note["rate"], note["problem"])
    return progress.status("stopped", problem=note["problem"])
