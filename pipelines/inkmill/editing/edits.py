"""A `Change` is what a person asks for, and an `Edit` what is stored of it.

An edit names a box or a label, never a region's id, so it outlives a rerun.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from inkmill.errors import InkmillError, UsageError
from inkmill.page import Box, Region
from inkmill.vision.boxes import overlaps

Operation = Literal["set", "insert", "delete", "role", "name", "arrange", "check", "uncheck", "verdict", "collate"]
REVIEW = "review"
"""The key in the `details` of a region, page or document that tells what a person did to it."""
MIN_SAME_PLACE_IOU = 0.4


class Conflict(InkmillError):
    """Someone else, or a rerun, has changed what the person was looking at."""

    def __init__(self, message: str = "Someone else has just changed this. It now shows their version.") -> None:
        super().__init__(message)


class Question(InkmillError):
    """A request that would lose something. It is carried out when it comes again with one of `answers`."""

    def __init__(self, message: str, answers: Sequence[str]) -> None:
        super().__init__(message)
        self.answers = answers


class Change(NamedTuple):
    do: str
    box: Box | None = None
    was: str = ""
    """The reading, state or verdict that the person saw."""
    text: str = ""
    name: str = ""
    """Of a field, or of a party."""
    to: Box | None = None
    """The unit beside which something is moved."""
    before: bool = False
    single: bool = False
    """`text` is to be one character, as when crops are named out of their context."""
    answer: str = ""
    """To a `Question`."""


class Edit(NamedTuple):
    """The names of the fields are keys in users' files."""

    operation: Operation
    rotation: int = 0
    kind: str | None = None
    """The pipeline's `unit_kind`. None for an edit of a whole page or document."""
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
    spared: Sequence[Box] = ()
    """The regions under a drawn box that it does not replace."""

    def as_json(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if value not in (None, ())}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Edit:
        stored |= {name: tuple(stored[name]) for name in ("box", "beside") if name in stored}
        stored["spared"] = tuple(map(tuple, stored.get("spared", ())))
        return cls(**stored)


def review_of(details: Mapping[str, Any] | None) -> Any:
    return (details or {}).get(REVIEW)


def marked(region: Region, how: str) -> Region:
    return region._replace(confidence=1.0, details={**(region.details or {}), REVIEW: how})


def overlaps_with(box: Box, others: Sequence[Box]) -> list[float]:
    ious: list[float] = overlaps(np.array([box], float), np.array(others, float).reshape(-1, 4))[0].tolist()
    return ious


def one_of(text: str, choices: Sequence[str]) -> str:
    if text not in choices:
        raise UsageError(f"Choose from {', '.join(choices)}.")
    return text
