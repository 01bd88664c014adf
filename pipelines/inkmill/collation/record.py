"""What is stored of a page's collation. It names boxes, so it outlives a rerun."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from inkmill.page import Box

MIN_CLEAR_CONFIDENCE = 0.98
"""No text changes a character that was read as surely as this."""


class Emendation(NamedTuple):
    operation: Literal["set", "insert", "delete", "margin"]
    box: Box
    was: str = ""
    text: str = ""
    confidence: float = 0


class Pairing(NamedTuple):
    """A glyph, a character of the text, or both."""

    box: Box | None
    reading: str = ""
    after: str = ""
    before: str = ""
    paragraph: bool = False


class Record(NamedTuple):
    emendations: Sequence[Emendation]
    passages: Sequence[tuple[str, Sequence[Pairing]]]
    """Each with its text's name."""

    def as_json(self) -> dict[str, Any]:
        passages = [[name, list(map(_trimmed, pairings))] for name, pairings in self.passages]
        return {"emendations": self.emendations, "passages": passages}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Record:
        return cls(
            [Emendation(operation, tuple(box), *rest) for operation, box, *rest in stored["emendations"]],
            [
                (name, [Pairing(box and tuple(box), *rest) for box, *rest in pairings])
                for name, pairings in stored["passages"]
            ],
        )


def _trimmed(pairing: Pairing) -> Sequence[Any]:
    return pairing if pairing.before or pairing.paragraph else pairing[: 3 if pairing.after else 2]
