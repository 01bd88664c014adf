"""What the stages of the forms pipeline hand on."""

from dataclasses import dataclass

from inkmill.forms.fields.lines import LineImage
from inkmill.nets.detection import Detections
from inkmill.vision.arrays import Array, Pixels
from inkmill.words import Word


@dataclass(frozen=True)
class DetectedLogos:
    """From `detect` to `classify`. Boxes are pixels of `image`."""

    image: Pixels
    logos: Detections
    words: list[Word]
    """A PDF's own, in pixels of the page."""


@dataclass(frozen=True)
class FieldLines:
    """From `classify` to `recognize`, one for each field that was found, by its name."""

    lines: list[LineImage]
    expected: Array
    """Where the value was expected. Like the lines, it is in the sample's frame."""
    to_page: Array
    known: list[list[Word] | None]
    """The words of each line that a PDF's own text accounts for."""
    marks: list[LineImage]
    """What stands apart beside an amount."""
    known_marks: list[list[Word] | None]
