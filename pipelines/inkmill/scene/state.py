"""What the stages of the scene pipeline hand on."""

from dataclasses import dataclass

from inkmill.scene.lines import TextSpan
from inkmill.scene.mser.candidates import MserCandidates
from inkmill.state import Lazy
from inkmill.vision.arrays import Pixels


@dataclass(frozen=True)
class LetterCandidates:
    """From `detect` to `classify`, with `--detector regions`. Boxes are pixels of `image`."""

    image: Pixels
    candidates: MserCandidates


@dataclass(frozen=True)
class DetectedLines:
    """Each line in pixels of the page rotated clockwise by its rotation, and its strip for the word reader."""

    spans: list[TextSpan]
    rotations: list[int]
    strips: Lazy[list[Pixels]]
