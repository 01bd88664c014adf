"""Signs whose letters stand upright, one under another. The detector finds each letter as a line."""

import math
from collections.abc import Sequence

from inkmill.page import Box
from inkmill.words import Line, Word, box_of

_MIN_LETTERS = 3
# In heights of a letter.
_MAX_OFFSET, _MAX_GAP = 0.4, 1.5
_MAX_HEIGHT_RATIO = 1.5
_LOOK_ALIKES = str.maketrans("01", "OI")


def stacks_of(lines: Sequence[Line]) -> list[list[int]]:
    """The indices of each stack, from its top. A column of digits is more likely a list, and stays one."""
    lone = [index for index, line in enumerate(lines) if len(line) == 1 and len(line[0].text) == 1]
    stacks: list[list[int]] = []
    for index in sorted(lone, key=lambda index: lines[index][0].box[1]):
        above = (stack for stack in stacks if _stands_under(lines[stack[-1]][0].box, lines[index][0].box))
        if stack := next(above, None):
            stack.append(index)
        else:
            stacks.append([index])
    return [stack for stack in stacks if _is_word("".join(lines[index][0].text for index in stack))]


def as_word(letters: Sequence[Word]) -> Word:
    """A letter that is seen alone has nothing to tell its case by, nor O from 0."""
    text = "".join(letter.text for letter in letters).translate(_LOOK_ALIKES).upper()
    return Word(text, box_of(letters), math.prod(letter.confidence for letter in letters))


def _is_word(text: str) -> bool:
    has_letters = sum(map(str.isalpha, text)) > len(text) / 2
    return len(text) >= _MIN_LETTERS and has_letters and text.translate(_LOOK_ALIKES).isalpha()


def _stands_under(above: Box, below: Box) -> bool:
    lower, higher = sorted(box[3] - box[1] for box in (above, below))
    offset = abs(above[0] + above[2] - below[0] - below[2]) / 2
    return (
        higher < _MAX_HEIGHT_RATIO * lower and offset < _MAX_OFFSET * higher and below[1] - above[3] < _MAX_GAP * higher
    )
