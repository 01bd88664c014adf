"""What a person has said about a page. An edit names a scan and a box, never a region's id, so it outlives a rerun."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from inkmill.page import Box, Region
from inkmill.vision.boxes import overlaps
from inkmill_worker.sources import Entry

Operation = Literal["set", "insert", "delete", "check", "uncheck", "verdict"]
REVIEW = "review"
"""The key in the `details` of a region, page or document that tells what a person did to it."""


class SourcePageKey(NamedTuple):
    """One page of one source file. Unlike a page's number, it stays the same when files are added or regrouped."""

    file: str
    page: int
    size: int
    version: str

    @classmethod
    def of(cls, entry: Entry, page: int) -> SourcePageKey:
        return cls(entry.canvas or entry.document, page, entry.size, entry.version)

    @property
    def key(self) -> tuple[str, int]:
        return self.file, self.page


class Edit(NamedTuple):
    sheet: SourcePageKey
    operation: Operation
    rotation: int = 0
    kind: str | None = None
    box: Box | None = None
    was: str | None = None
    """The reading that the person saw. For an insertion, that of the region which it pushed on."""
    text: str | None = None
    label: str | None = None
    beside: Box | None = None
    """The region that an insertion follows, or the one that a deleted region overlapped."""
    before: bool = False
    """The insertion precedes `beside` instead."""
    details: Mapping[str, Any] | None = None

    def as_json(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if value is not None}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Edit:
        stored |= {name: tuple(stored[name]) for name in ("box", "beside") if name in stored}
        return cls(SourcePageKey(*stored.pop("sheet")), **stored)


def reading_of(region: Region) -> str:
    """What a person confirms or corrects: the state of a place to sign, the text of anything else."""
    return (region.label if region.kind == "signature_field" else region.text) or ""


def review_of(details: Mapping[str, Any] | None) -> Any:
    return (details or {}).get(REVIEW)


def marked(region: Region, how: str) -> Region:
    return region._replace(confidence=1.0, details={**(region.details or {}), REVIEW: how})


def overlaps_with(box: Box, others: Sequence[Box]) -> list[float]:
    shares: list[float] = overlaps(np.array([box], float), np.array(others, float).reshape(-1, 4))[0].tolist()
    return shares


def may_be_the_same(edit: Edit, region: Region) -> bool:
    """Whether an edit is safe on a file with another time stamp, which may be a copy or may be a new scan."""
    return edit.was in (reading_of(region), *region.alternatives) or (
        region.kind != "signature_field" and edit.text == region.text
    )
