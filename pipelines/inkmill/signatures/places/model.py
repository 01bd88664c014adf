"""What is seen on one page. Boxes are pixels of the preprocessed page."""

from typing import NamedTuple

from inkmill.signatures.places.phrases import Phrase
from inkmill.vision.arrays import Array


class Mark(NamedTuple):
    kind: str
    box: Array
    confidence: float
    place: int | None = None


class Place(NamedTuple):
    box: Array
    score: float
    guessed: bool
    """It holds no mark, and may not be a place at all."""
    held: list[Mark]
    """What it certainly holds. A seal comes last."""
    doubt: str | None
    """Why it might be signed by something that is not in `held`."""
    rule: str
    """The name of the rule that decided what it holds."""
    probability: float
    """The crop classifier's, that `box` is signed."""
    attention: Array
    given: int | None
    """Which of the boxes from a template or the PDF's fields it is."""


class PagePlaces(NamedTuple):
    places: list[Place]
    marks: list[Mark]
    """Every likely signature, in a place or not, best first."""
    phrases: list[Phrase]
