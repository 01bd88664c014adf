"""Text that is upside down or on its side: which way up a photograph is, and which lines lie otherwise."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from inkmill.ocr.ctc import DecodedWord
from inkmill.scene.lines import TextSpan, rotated_box, rotated_size
from inkmill.vision.arrays import Array, Boxes, Pixels
from inkmill.vision.boxes import areas, intersections
from inkmill.words import confidence_of

_CONFIDENT = 0.8
# What a line needs in order to count in another rotation than the photograph's. Many short words read either way up.
_MIN_CONFIDENCE, _MIN_EVIDENCE = 0.6, 1.3
_MIN_LINE_ADVANTAGE = 1.5
_MIN_PHOTO_ADVANTAGE = 4
_MAX_COVERED = 0.4


@dataclass(eq=False)
class RotatedLine:
    """A detected line, as it lies once its photograph is rotated clockwise by `rotation`."""

    span: TextSpan
    strip: Pixels
    rotation: int
    photo_size: tuple[int, int]
    """Before any rotation."""
    words: list[DecodedWord] | None = None
    """None until it is read."""

    @property
    def size(self) -> tuple[int, int]:
        return rotated_size(self.photo_size, self.rotation)

    @property
    def confidence(self) -> float:
        return confidence_of(self.words or [])

    @property
    def evidence(self) -> float:
        """For its rotation, in letters that read well."""
        return sum(map(_evidence_of, self.words or []))

    @property
    def is_convincing(self) -> bool:
        return self.span.is_distinct and self.evidence > _MIN_EVIDENCE and self.confidence > _MIN_CONFIDENCE

    def box(self, rotation: int) -> Array:
        """On the photograph rotated by that much."""
        return rotated_box(self.span.box(), self.size, rotation - self.rotation)

    def inverted(self) -> "RotatedLine":
        span, (width, height) = self.span, self.size
        span = span._replace(left=width - span.right, right=width - span.left, middle=height - span.middle)
        return RotatedLine(span, self.strip[::-1, ::-1], (self.rotation + 180) % 360, self.photo_size)


def _evidence_of(word: DecodedWord) -> float:
    """A letter on its side often reads as another, so a lone one counts only when it is beyond doubt."""
    letters = sum(map(str.isalnum, word.text))
    return letters * word.confidence**16 if letters < 2 else (letters - 0.7) * word.confidence**2


Reader = Callable[[list[RotatedLine], bool], None]
"""Gives lines their words. The flag says that their rotation is only a trial."""


def read_in_any_rotation(photos: Sequence[list[RotatedLine]], read: Reader) -> list[tuple[int, list[RotatedLine]]]:
    """For each photograph, the rotation that makes it upright, and its lines in every rotation that was read.

    The detector finds a line either way up, so it gives those of 0 and 90 degrees only.
    """
    pairs = [[(line, line.inverted()) for line in lines] for lines in photos]
    every = [pair for own in pairs for pair in own]
    read([line for line, _ in every if line.rotation == 0], False)
    read([line for line, _ in every if line.rotation and line.span.is_distinct], True)
    read([other for line, other in every if line.span.is_distinct and line.confidence < _CONFIDENT], True)
    both_ways = [[line for pair in own for line in pair] for own in pairs]
    rotations = [_rotation_of(lines) for lines in both_ways]
    turned = [(rotation, lines) for rotation, lines in zip(rotations, both_ways, strict=True) if rotation]
    read([line for rotation, lines in turned for line in lines if line.rotation == rotation], False)
    return [
        (rotation, [line for line in lines if line.words is not None])
        for rotation, lines in zip(rotations, both_ways, strict=True)
    ]


def _rotation_of(lines: Sequence[RotatedLine]) -> int:
    """A photograph stays as it is unless nearly all of its text lies otherwise."""
    votes = dict.fromkeys((0, 90, 180, 270), 0.0)
    upright, others = [line for line in lines if not line.rotation], [line for line in lines if line.rotation]
    for line in with_rotated_lines(upright, others):
        if line.is_convincing:
            votes[line.rotation] += line.evidence
    votes[0] *= _MIN_PHOTO_ADVANTAGE
    return max(votes, key=lambda rotation: votes[rotation])


def with_rotated_lines(upright: list[RotatedLine], others: Sequence[RotatedLine]) -> list[RotatedLine]:
    """Each of `others` that reads well takes the place of the lines in its way, if it reads much better."""
    kept = upright
    for line in sorted((line for line in others if line.is_convincing), key=lambda line: -line.evidence):
        rivals = in_the_way(line, kept)
        if line.evidence > _MIN_LINE_ADVANTAGE * sum(rival.evidence for rival in rivals):
            kept = [*(each for each in kept if each not in rivals), line]
    return kept


def in_the_way(line: RotatedLine, others: Sequence[RotatedLine]) -> list[RotatedLine]:
    """Those that lie in much the same place: alone, or together, as the rows do that a sideways line crosses."""
    own = line.span.box()[None]
    boxes: Boxes = np.reshape([other.box(line.rotation) for other in others], (-1, 4))
    shared = intersections(own, boxes)[0]
    found = shared > (0 if shared.sum() > _MAX_COVERED * areas(own) else _MAX_COVERED * areas(boxes))
    return list(compress(others, found))
