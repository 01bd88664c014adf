"""What the stages of the books pipeline hand on. Boxes are pixels of the upright page."""

from dataclasses import dataclass
from typing import NamedTuple

from inkmill.nets.detection import Detections
from inkmill.state import Lazy
from inkmill.vision.arrays import Array, Boxes, Pixels


class ReadingOrder(NamedTuple):
    """Each has an entry for each character, in reading order."""

    indices: Array
    """Into the detections."""
    lines: Array
    roles: Array
    sides: Array
    blocks: Array
    directions: Array

    def take(self, chosen: Array) -> "ReadingOrder":
        return ReadingOrder(*(values[chosen] for values in self))


class PageAreas(NamedTuple):
    borders: Boxes
    pictures: Boxes
    seals: Boxes
    writing: Boxes
    """Ink that looks like writing and is in no sure box."""


@dataclass(frozen=True)
class BookState:
    characters: Detections
    attributes: Array
    """What each layout map says at each character."""
    crops: Lazy[Array]
    latin_strips: Lazy[list[Pixels]]
    """One for each character of the kind `WORD`."""
    areas: PageAreas
    order: ReadingOrder | None = None
    """From `classify`."""
