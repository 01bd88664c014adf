"""The values that every pipeline takes and gives."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:
    from inkmill.decode import Scan

Status = Literal["ok", "blank", "failed"]
Box = tuple[int, int, int, int]
"""x0, y0, x1, y1 in pixels of the upright page at full size."""

UNREADABLE = "〓"
"""Stands for a character that is there but could not be read."""
KINDS = ("line", "word", "glyph", "field", "logo", "signature", "signature_field", "unread_ink", "picture", "seal")
"""The kinds of region that the bundled pipelines give."""


class Region(NamedTuple):
    """Anything found on a page: a character, a line, a signature, a logo or a field.

    `id` is unique on its page, and `order` is the place in reading order among regions of the same kind.
    """

    id: int
    kind: str
    box: Box
    confidence: float
    parent: int | None = None
    order: int | None = None
    label: str | None = None
    text: str | None = None
    alternatives: Sequence[str] = ()
    """Other readings, best first."""
    alternative_confidences: Sequence[float] = ()
    details: Mapping[str, Any] | None = None
    """Facts particular to one pipeline, as JSON values."""


@dataclass(frozen=True, slots=True)
class Page:
    """One page of a document. A stage returns a changed copy."""

    document: str
    number: int
    status: Status = "ok"
    error: str | None = None
    width: int | None = None
    height: int | None = None
    rotation: int = 0
    """Degrees, a multiple of 90, by which the pipeline rotated the decoded scan clockwise to make it upright."""
    skew: float = 0.0
    """Degrees by which the text is skewed clockwise on the upright page. Boxes are not corrected for it."""
    text: str | None = None
    label: str | None = None
    confidence: float | None = None
    regions: Sequence[Region] = ()
    flags: Sequence[str] = ()
    """Reasons for a person to look, such as `unread_ink`."""
    details: Mapping[str, Any] | None = None
    """Facts particular to one pipeline, as JSON values."""
    evidence: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    """Small PNG or JPEG files by name, kept with the results."""
    scan: Scan | None = field(default=None, repr=False, compare=False)
    """The undecoded image. Only `detect` has it."""
    state: Any = field(default=None, repr=False, compare=False)
    """What a stage hands to the next: usually a dataclass, as `inkmill.state` describes. Gone after `recognize`."""

    def blank(self) -> Page:
        return replace(self, status="blank", text="", state=None)

    def failed(self, cause: str) -> Page:
        return Page(self.document, self.number, "failed", cause, self.width, self.height)


class Verdict(NamedTuple):
    """What a pipeline concludes about a whole document."""

    verdict: str
    reason: str
    details: Mapping[str, Any] | None = None


def is_word(region: Region) -> bool:
    """A region with text of a kind that inkmill does not know, such as a plug-in's, counts as a word."""
    return region.kind == "word" or (region.kind not in KINDS and bool(region.text))
