"""What a job is, and where its files lie in DEST.

A job's pages are cut into shards, the unit of work. A run of shards is a part, which becomes one file of each table.
A plan lists the parts. It never changes: when the inputs do, the next plan takes over the rows that still hold.
"""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any, NamedTuple

from inkmill.errors import SetupError
from inkmill_worker.store import Store, open_store
from inkmill_worker.store.keys import PLAN_KEY, PLANS, SKIPPED, UNSEEN, WORK, plan_key
from inkmill_worker.system.secrets import public

FORMAT = 1
"""Of the tables and the receipt."""
PLAN_FORMAT = 2
"""Release 0.1.0 wrote format 1. It refuses a later one, whose identity it could not check."""
# As the error of a stored entry, each marks a failed row that is no result: its page is read once its file is back.
NEVER_READ = "The file went out of sight before this page was read. Run the job again when it is back, or with --prune."
VANISHED = "The file was gone or barred when its turn came. Run the job again."
FALLBACK_IMAGE = "fallback_image"
"""The flag of a page whose image service gave nothing, so the manifest's own image, perhaps a preview, was read."""


class Obsolete(SetupError):
    """Work that is no longer wanted: another process finished it, or the job was planned anew."""


@dataclass(frozen=True)
class JobRequest:
    """What a user asks of `inkmill run`."""

    pipeline: str
    sources: Sequence[str]
    dest: str
    options: Mapping[str, Any] = field(default_factory=dict)
    models: str | None = None
    group_by: str = "file"
    retry_failed: bool = False
    replace: bool = False
    prune: bool = False
    zip_encoding: str | None = None
    device: str = "auto"
    workers: int = 1
    shard_pages: int | None = None
    page_timeout: float = 120
    patience: float = 1800


class Span(NamedTuple):
    """Consecutive pages of one file."""

    document: str
    entry: str
    """The source file, as JSON."""
    total: int | None
    """The file's pages, if they were counted."""
    first: int
    length: int | None
    """None for all that the file turns out to have."""
    shift: int
    """Added to a page's number in the file, it gives its number in the document."""


class Shard(NamedTuple):
    part: int
    number: int
    pages: int
    start: int
    stop: int
    """With `start`, where its spans lie in the part's manifest."""


class Part(NamedTuple):
    name: str
    pages: int
    shards: int


@dataclass(frozen=True)
class Identity:
    """All that decides a page's result, apart from the page."""

    pipeline: str
    options: dict[str, Any]
    """An option that names a file or folder has the digest of its content. Those that only judge are left out."""
    weights: dict[str, str]
    group_by: str
    revision: int = 1
    engines: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Plan:
    number: int
    id: str
    identity: Identity
    options: dict[str, Any]
    """As the user gave them."""
    carried: dict[str, str]
    """The archive in `CARRIED` for each file option, and for `--models`."""
    sources: list[str]
    listing: str
    """A digest of the input files' names and versions."""
    parts: list[Part]
    skipped: int
    started: str
    format: int = PLAN_FORMAT
    release: str = "0.1.0"
    """The release of inkmill that made the plan, and that its workers must run."""
    earlier_releases: list[str] = field(default_factory=list)
    """Others that may have read the rows which it took over."""
    unseen_files: int = 0
    """Files that the listing lacked, and whose rows were kept."""
    unseen_pages: int = 0

    def encode(self) -> bytes:
        return json.dumps(asdict(self), indent=1).encode()

    @classmethod
    def decode(cls, data: bytes) -> Plan:
        stored = json.loads(data)
        if stored["format"] > PLAN_FORMAT:
            raise SetupError(f"The job has format {stored['format']}, which needs a newer inkmill than this one.")
        stored |= {"identity": Identity(**stored["identity"]), "parts": [Part(*part) for part in stored["parts"]]}
        stored["sources"] = list(map(public, stored["sources"]))
        return cls(**{known.name: stored[known.name] for known in fields(cls) if known.name in stored})


@dataclass(frozen=True)
class Job:
    store: Store
    plan: Plan

    @classmethod
    def find(cls, store: Store) -> Job | None:
        keys = [found.key for found in store.list(PLANS) if PLAN_KEY.fullmatch(found.key)]
        return cls(store, Plan.decode(store.read(max(keys)))) if keys else None

    @classmethod
    def open(cls, dest: str) -> Job:
        if (job := cls.find(open_store(dest))) is None:
            raise SetupError(f"{dest} holds no inkmill job, or one whose files are still being listed.")
        return job

    def is_current(self) -> bool:
        return self.store.stat(plan_key(self.plan.number + 1)) is None

    @property
    def work(self) -> str:
        return f"{WORK}/{self.plan.id}"

    @property
    def skipped_key(self) -> str:
        return f"{SKIPPED}/{self.plan.listing}.jsonl"

    @property
    def unseen_key(self) -> str:
        return f"{UNSEEN}/{self.plan.id}.jsonl"

    def part_folder(self, part: int) -> str:
        return f"{self.work}/{part}"

    def manifest_key(self, part: int) -> str:
        """A line of spans for each shard. The part is open for as long as this file exists."""
        return f"{self.part_folder(part)}/manifest.jsonl"

    def shard_folder(self, part: int, index: int) -> str:
        return f"{self.part_folder(part)}/{index}"

    def rows_key(self, part: int, index: int) -> str:
        return f"{self.shard_folder(part, index)}/rows.arrow"

    def manifest(self, part: int) -> list[tuple[Shard, list[Span]]]:
        shards, start = [], 0
        for index, line in enumerate(self.store.read(self.manifest_key(part)).splitlines(keepends=True)):
            spans = _spans(line)
            shards.append((Shard(part, index, planned_pages(spans), start, start + len(line)), spans))
            start += len(line)
        return shards

    def spans(self, shard: Shard) -> list[Span]:
        return _spans(self.store.read(self.manifest_key(shard.part), shard.start, shard.stop))


def planned_pages(spans: Sequence[Span]) -> int:
    return sum(span.length or 1 for span in spans)


def _spans(line: bytes) -> list[Span]:
    return [Span(*span) for span in json.loads(line)]
