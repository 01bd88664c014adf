"""How far a job has come. Each finished shard or part leaves a marker, an empty file whose name holds its counts,
so two listings tell everything."""

from __future__ import annotations

import json
import os
import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from inkmill_worker.job.model import VANISHED, Job, Shard
from inkmill_worker.store.keys import CANCELLED, HEARTBEAT, PARTS, SUCCESS
from inkmill_worker.system.logs import redacted
from inkmill_worker.system.processes import is_alive, process_name

if TYPE_CHECKING:
    import pyarrow as pa

HEARTBEAT_SECONDS = 10
_COUNTS = r"(?P<counts>(?:\.\d+){4,6})"
PART_MARKER = rf"(?P<name>part-\d+-\d+){_COUNTS}"
_SHARD_MARKER = rf"(?P<part>\d+)/(?P<shard>\d+){_COUNTS}"
State = Literal["running", "stopped", "cancelled", "finished"]


class Counts(NamedTuple):
    planned: int = 0
    """Less than `rows` where a file had more pages than its name suggested."""
    ok: int = 0
    blank: int = 0
    failed: int = 0
    flagged: int = 0
    vanished: int = 0
    """Those of the failed whose files were gone or barred when their turn came."""

    @classmethod
    def of(cls, planned: int, rows: pa.Table) -> Counts:
        statuses, flagged = rows["status"].to_pylist(), sum(map(bool, rows["flags"].to_pylist()))
        vanished = sum(VANISHED in entry for entry in rows["source_entry"].to_pylist())
        return cls(planned, statuses.count("ok"), statuses.count("blank"), statuses.count("failed"), flagged, vanished)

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
    flagged: int = 0
    """Pages with a reason for a person to look."""
    unseen_files: int = 0
    unseen_pages: int = 0
    """Finished pages that were kept, though the last run could not see their files."""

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
        counts |= {"pending": self.pending, "flagged": self.flagged, "skipped_files": self.skipped}
        counts |= {"unseen_files": self.unseen_files, "unseen_pages": self.unseen_pages}
        return {"state": self.state, **counts, **outlook}


class Progress:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.parts: dict[int, Counts] = {}
        self.shards: dict[int, dict[int, Counts]] = {}
        """By part and index, for the parts that are not finished."""
        self.refresh()

    def refresh(self) -> None:
        # Shards first: their markers go only after their part has its own.
        for marker, counts in self._markers(f"{self.job.work}/done", _SHARD_MARKER):
            self.shards.setdefault(int(marker["part"]), {})[int(marker["shard"])] = counts
        finished = {marker["name"]: counts for marker, counts in self._markers(PARTS, PART_MARKER)}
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
        return Status(
            state=state,
            ok=counts.ok,
            blank=counts.blank,
            failed=counts.failed,
            pending=pending,
            skipped=plan.skipped,
            rate=rate,
            problem=problem,
            flagged=counts.flagged,
            unseen_files=plan.unseen_files,
            unseen_pages=plan.unseen_pages,
        )

    def _markers(self, folder: str, name: str) -> Iterator[tuple[re.Match[str], Counts]]:
        pattern = re.compile(f"{folder}/{name}")
        for found in self.job.store.list(folder):
            if marker := pattern.fullmatch(found.key):
                yield marker, Counts(*map(int, marker["counts"][1:].split(".")))


def shard_markers(job: Job, part: int) -> str:
    return f"{job.work}/done/{part}"


def shard_marker(job: Job, part: int, index: int, counts: Counts) -> str:
    return ".".join(map(str, [f"{shard_markers(job, part)}/{index}", *counts]))


def part_marker(name: str, counts: Counts) -> str:
    return ".".join(map(str, [f"{PARTS}/{name}", *counts]))


def write_heartbeat(job: Job, status: Status, pid: int | None = None) -> None:
    """What only the driver knows, for `inkmill status`. `pid` is the driver's, if this process is not it."""
    heartbeat = {
        "time": time.time(),
        "state": status.state,
        "rate": status.rate,
        "problem": status.problem and redacted(status.problem),
        "process": process_name(pid or os.getpid()),
    }
    job.store.write(HEARTBEAT, json.dumps(heartbeat).encode())


def read_status(job: Job) -> Status:
    try:
        heartbeat = json.loads(job.store.read(HEARTBEAT))
    except FileNotFoundError:
        heartbeat = {"state": "stopped", "problem": None}
    # Asked first, since a driver that finishes meanwhile must not pass for one that has stopped.
    running = heartbeat["state"] == "running" and _is_beating(heartbeat)
    succeeded = job.store.stat(SUCCESS)
    progress = Progress(job)
    if succeeded and progress.complete:
        return progress.status("finished")
    if job.store.stat(CANCELLED):
        return progress.status("cancelled")
    if running:
        return progress.status("running", heartbeat["rate"], heartbeat["problem"])
    return progress.status("stopped", problem=heartbeat["problem"])


def _is_beating(heartbeat: dict[str, Any]) -> bool:
    alive = is_alive(heartbeat.get("process"))
    return bool(time.time() - heartbeat["time"] < 3 * HEARTBEAT_SECONDS) if alive is None else alive
