"""Keyword spotting: how well given words fit a reader's frames."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from inkmill.vision.arrays import Array


def losses_a_letter(logits: Array, alphabet: str, texts: tuple[str, ...]) -> Array:
    """The CTC loss of each text over its length. Case and spaces are ignored. `logits` is classes x frames."""
    members, states, ends = _states(alphabet, texts)
    probabilities = np.exp(logits - logits.max(0))
    frames = (members @ (probabilities / probabilities.sum(0))).T.astype(float)
    # A blank may be skipped, unless it parts a double letter.
    may_skip = states[:, 2:] != states[:, :-2]
    forward = np.zeros(states.shape)
    forward[:, 0] = 1
    for frame in frames:
        reached = forward.copy()
        reached[:, 1:] += forward[:, :-1]
        reached[:, 2:] += forward[:, :-2] * may_skip
        forward = reached * frame[states]
    rows = np.arange(len(texts))
    losses: Array = -np.log(forward[rows, ends] + forward[rows, ends - 1] + 1e-300) / (ends / 2)
    return losses


@cache
def _states(alphabet: str, texts: Sequence[str]) -> tuple[Array, Array, Array]:
    """Which classes make up each letter, each text's letters between blanks, and its last state."""
    spellings = [text.lower().replace(" ", "") for text in texts]
    letters = [" ", *sorted(set("".join(spellings)))]
    members = np.equal.outer(letters, [" ", *(each.lower() for each in alphabet[1:])]).astype(np.float32)
    ends = np.array([2 * len(each) for each in spellings])
    states = np.zeros((len(texts), ends.max() + 1), int)
    for row, spelling in zip(states, spellings, strict=True):
        row[1 : 2 * len(spelling) : 2] = list(map(letters.index, spelling))
    return members, states, ends
