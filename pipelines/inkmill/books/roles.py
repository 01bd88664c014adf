"""What the detector says of each box, and of each place on the page."""

from inkmill.nets.detection import Detections
from inkmill.vision.arrays import Array

ROLES = ("body", "note", "margin")
KINDS = (*ROLES, "punctuation", "word", "gloss")
"""The detector's classes. A word is in Latin letters or digits; a gloss is small writing between two columns."""
BODY, NOTE, MARGIN, PUNCTUATION_MARK, WORD, GLOSS = range(len(KINDS))

LAYOUT_MAPS = ("margin", "horizontal", "inverted", "writing", "outside", "picture", "seal", "border")
"""The detector's probability maps. `outside` is what lies beyond the leaf, and a `border` parts two tiers."""
IN_MARGIN, HORIZONTAL, INVERTED, WRITING, OUTSIDE, PICTURE, SEAL, BORDER = range(len(LAYOUT_MAPS))
LAYOUT_STRIDE = 8

DIRECTIONS = ("ttb", "ltr", "rtl")
"""In which a line is read."""
TOP_TO_BOTTOM, LEFT_TO_RIGHT, RIGHT_TO_LEFT = range(len(DIRECTIONS))

MIN_CONFIDENT_SCORE = 0.5


def is_word(found: Detections) -> Array:
    return found.class_shares[:, WORD] > 0.5


def is_punctuation(found: Detections) -> Array:
    return found.class_shares[:, PUNCTUATION_MARK] > 0.5
