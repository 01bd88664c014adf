"""Which detected lines are text. Windows and brickwork read as nothing, or as a doubtful jumble."""

from collections.abc import Sequence

import numpy as np

from inkmill.ocr.ctc import DecodedWord
from inkmill.scene.lines import TextSpan, in_reading_order, without_overlaps
from inkmill.vision.boxes import round_and_clip
from inkmill.words import confidence_of

_MIN_LINE_SCORE = 0.35
_MAX_COVERED = 0.5
_MIN_PITCH = 0.18
"""In line heights."""
_MIN_LONE_LETTER = 0.1
"""Its height, as a share of the photograph's shorter side."""


def lines_of_text(
    spans: Sequence[TextSpan],
    readings: Sequence[Sequence[DecodedWord]],
    size: tuple[int, int],
    trust_lone_letters: bool,
) -> list[int]:
    """The indices of those that are, in reading order.

    To a detector that goes by shape, any stalk or twig is a letter. Without `trust_lone_letters`, small single letters
    count only in a photograph that holds other text.
    """
    letters = np.array([sum(letter.isalnum() for word in words for letter in word.text) for words in readings], int)
    # A pole or a window frame reads as more letters than it has room for.
    letters *= np.array([span.length / span.height for span in spans]) > _MIN_PITCH * (letters - 1)
    scores = np.array(
        [span.score * (0.35 + 0.65 * confidence_of(words)) for span, words in zip(spans, readings, strict=True)]
    )
    likely = np.flatnonzero((letters > 0) & (scores * np.minimum(1.2, 0.55 + 0.13 * letters) > _MIN_LINE_SCORE))
    best_first = likely[np.argsort(-(scores * letters**0.25)[likely], kind="stable")]
    kept = best_first[without_overlaps([spans[index] for index in best_first], _MAX_COVERED)]
    if not trust_lone_letters and all(_is_small_letter(spans[index], readings[index], size) for index in kept):
        return []
    return [int(kept[index]) for index in in_reading_order([spans[index] for index in kept])]


def _is_small_letter(span: TextSpan, words: Sequence[DecodedWord], size: tuple[int, int]) -> bool:
    _, top, _, bottom = round_and_clip(span.box(), size)
    return sum(len(word.text) for word in words) == 1 and bottom - top < _MIN_LONE_LETTER * min(size)
