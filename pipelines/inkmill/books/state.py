"""What the stages of the books pipeline hand on. Boxes are pixels of the upright page."""

from dataclasses import dataclass
from typing import NamedTuple

from inkmill.nets.detection import Detections
from inkmill.state import Lazy
from inkmill.vision.arrays import Array, Boxes


class ReadingOrder(NamedTuple):
    """Each has an entry for each character, in reading order."""

    indices: Array
    """Into the detections."""
    lines: Array
    roles: Array
    sides: Array


@dataclass(frozen=True)
class BookState:
    characters: Detections
    crops: Lazy[Array]
    rules: Boxes
    patches: Boxes
    fishtails: Boxes
    order: ReadingOrder | None = None
    """From `classify`."""
