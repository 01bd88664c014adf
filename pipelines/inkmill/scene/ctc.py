"""From the reader's frames to words. A common word wins where the picture leaves a doubt."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from inkmill.vision.arrays import Array

_SPACE = 1
_NUMBER_PRIOR = 6
_POSSIBLE_SPACE = 0.06
"""Doubt enough to part an unknown word into two known ones, or to join unknown parts into a known word."""
_BEAM_WIDTH, _MIN_PROBABILITY = 12, 0.004
_MAX_ALTERNATIVES, _MIN_ALTERNATIVE_PROBABILITY = 3, 0.02


class DecodedWord(NamedTuple):
    text: str
    confidence: float
    start: float
    end: float
    """The middles of its first and last characters, as shares of the strip's width."""
    alternatives: tuple[tuple[str, float], ...] = ()


class CtcDecoder:
    """`priors` says, for words in lower case, how many times likelier each is than an unknown string."""

    def __init__(self, alphabet: str, priors: Mapping[str, float]) -> None:
        self.alphabet, self.priors = alphabet, priors

    def words(self, logits: Array) -> list[DecodedWord]:
        """`logits` is classes x frames."""
        probabilities = np.exp(logits.T - logits.max(0)[:, None])
        probabilities /= probabilities.sum(1, keepdims=True)
        inked = np.flatnonzero(probabilities.argmax(1) > _SPACE)
        if not len(inked):
            return []
        # A wide gap spreads its probability of being a space over several frames.
        unbroken = np.cumsum(np.log1p(-probabilities[:, _SPACE].clip(max=0.999)))
        spaces = 1 - np.exp(unbroken[inked[1:] - 1] - unbroken[inked[:-1]])
        runs = np.split(np.arange(len(inked)), np.flatnonzero(spaces > 0.5) + 1)
        borders = np.array([0, *((inked[:-1] + inked[1:] + 1) // 2), len(probabilities)])

        def decoded(first: int, last: int) -> DecodedWord:
            best, *others = self._readings(probabilities[borders[first] : borders[last + 1]])
            likely = tuple(each for each in others[:_MAX_ALTERNATIVES] if each[1] > _MIN_ALTERNATIVE_PROBABILITY)
            start, end = ((inked[[first, last]] + 0.5) / len(probabilities)).tolist()
            return DecodedWord(*best, start, end, likely)

        words: list[DecodedWord] = []
        for first, last in (run[[0, -1]].tolist() for run in runs):
            parts = [decoded(first, last)]
            if last > first and spaces[first:last].max() > _POSSIBLE_SPACE and self._prior_of(parts[0].text) == 1:
                gap = first + int(spaces[first:last].argmax())
                halves = [decoded(first, gap), decoded(gap + 1, last)]
                parts = halves if all(half.text.lower() in self.priors for half in halves) else parts
            if words and spaces[first - 1] < 1 - _POSSIBLE_SPACE and self._is_one_word(words[-1].text, parts[0].text):
                before, after = words.pop(), parts[0]
                parts[0] = DecodedWord(
                    before.text + after.text, before.confidence * after.confidence, before.start, after.end
                )
            words += parts
        return words

    def _is_one_word(self, start: str, end: str) -> bool:
        return (start + end).lower() in self.priors and min(self._prior_of(start), self._prior_of(end)) == 1

    def _prior_of(self, text: str) -> float:
        bare = text.lower().strip(".,:;!?\"'()$£€%")
        return _NUMBER_PRIOR if len(bare) > 1 and bare.isdigit() else self.priors.get(bare, 1)

    def _readings(self, probabilities: Array) -> list[tuple[str, float]]:
        """Best first. Readings that differ only in case count as one."""
        found = self._beam_search(probabilities)
        totals: dict[str, float] = defaultdict(float)
        spellings: dict[str, str] = {}
        for text, probability in found:
            totals[text.lower()] += probability * self._prior_of(text)
            spellings.setdefault(text.lower(), text)
        whole = sum(totals.values()) + max(0.0, 1 - sum(probability for _, probability in found))
        return [(spellings[key], totals[key] / whole) for key in sorted(totals, key=lambda key: -totals[key])]

    def _beam_search(self, probabilities: Array) -> list[tuple[str, float]]:
        """CTC's prefix beam search. Each text has two probabilities: of ending in a blank, and in its letter."""
        frames, classes = np.nonzero(probabilities > _MIN_PROBABILITY)
        options: list[list[tuple[str, float]]] = [[] for _ in probabilities]
        for frame, label, probability in zip(
            frames.tolist(), classes.tolist(), probabilities[frames, classes].tolist(), strict=True
        ):
            options[frame].append((self.alphabet[label] if label > _SPACE else "", probability))
        beam = [("", [1.0, 0.0])]
        for choices in options:
            extended: dict[str, list[float]] = defaultdict(lambda: [0.0, 0.0])
            for text, (closed, going) in beam:
                for letter, probability in choices:
                    if not letter:
                        extended[text][0] += (closed + going) * probability
                    elif text.endswith(letter):
                        extended[text][1] += going * probability
                        extended[text + letter][1] += closed * probability
                    else:
                        extended[text + letter][1] += (closed + going) * probability
            beam = list(extended.items())
            if len(choices) > 1:
                ranked = sorted([(-sum(ends), text) for text, ends in beam])[:_BEAM_WIDTH]
                beam = [
                    (text, extended[text])
                    for probability, text in ranked
                    if probability < _MIN_PROBABILITY * ranked[0][0]
                ]
        return [(text, sum(ends)) for text, ends in beam if text]
