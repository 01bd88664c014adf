"""From the reader's frames to words. A common word wins where the picture leaves a doubt."""

import math
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from inkmill.vision.arrays import Array

COLUMNS_A_FRAME = 4
_SPACE = 1
_SETTLED = 0.96
"""A word that is likelier than this needs no search."""
_NUMBER_PRIOR = 6
_BEAM_WIDTH, _MIN_PROBABILITY = 8, 0.008
_MAX_ALTERNATIVES, _MIN_ALTERNATIVE_PROBABILITY = 3, 0.02


class DecodedWord(NamedTuple):
    text: str
    confidence: float
    start: float
    end: float
    """The middles of its first and last characters, as shares of the strip's width."""
    alternatives: tuple[tuple[str, float], ...] = ()


class CtcDecoder:
    """`lexicon` has words in lower case, with how many times likelier each is than an unknown string.

    `space_doubt` is enough to part an unknown word into two known ones, or to join unknown parts into a known word.
    A word whose likeliest spelling is less likely than `hopeless` is not searched for others.
    """

    def __init__(
        self, alphabet: str, lexicon: Iterable[tuple[float, str]], space_doubt: float = 0.06, hopeless: float = 0.004
    ) -> None:
        self.alphabet, self.space_doubt, self.hopeless = alphabet, space_doubt, hopeless
        self.priors: dict[str, float] = {}
        for prior, words in lexicon:
            self.priors |= dict.fromkeys(words.split(), prior)

    def words(self, logits: Array) -> list[DecodedWord]:
        """`logits` is classes x frames."""
        probabilities = np.exp(logits - logits.max(0))
        probabilities /= probabilities.sum(0)
        path, probabilities = probabilities.argmax(0), probabilities.T
        inked = np.flatnonzero(path > _SPACE)
        if not len(inked):
            return []
        # A wide gap spreads its probability of being a space over several frames.
        unbroken = np.cumsum(np.log1p(-probabilities[:, _SPACE].clip(max=0.999)))
        spaces = 1 - np.exp(unbroken[inked[1:] - 1] - unbroken[inked[:-1]])
        breaks = (np.flatnonzero(spaces > 0.5) + 1).tolist()
        borders = [0, *((inked[:-1] + inked[1:] + 1) // 2).tolist(), len(probabilities)]
        is_new = (path[inked] != path[inked - 1]) | (inked == 0)
        letters = [self.alphabet[label] if label else "" for label in (path[inked] * is_new).tolist()]
        doubts, middles = _doubts(probabilities, path).tolist(), ((inked + 0.5) / len(probabilities)).tolist()
        spaces = spaces.tolist()

        def decoded(first: int, last: int) -> DecodedWord:
            start, stop = borders[first], borders[last + 1]
            if not self.hopeless < (likelihood := math.exp(doubts[start] - doubts[stop])) < _SETTLED:
                text = "".join(letters[first : last + 1])
                weight = likelihood * self._prior_of(text)
                return DecodedWord(text, weight / (weight + 1 - likelihood), middles[first], middles[last])
            best, *others = self._readings(probabilities[start:stop])
            likely = tuple(each for each in others[:_MAX_ALTERNATIVES] if each[1] > _MIN_ALTERNATIVE_PROBABILITY)
            return DecodedWord(*best, middles[first], middles[last], likely)

        words: list[DecodedWord] = []
        for first, following in pairwise([0, *breaks, len(inked)]):
            last = following - 1
            parts = [decoded(first, last)]
            if last > first and max(spaces[first:last]) > self.space_doubt and self._prior_of(parts[0].text) == 1:
                gap = max(range(first, last), key=spaces.__getitem__)
                halves = [decoded(first, gap), decoded(gap + 1, last)]
                parts = halves if all(half.text.lower() in self.priors for half in halves) else parts
            if words and spaces[first - 1] < 1 - self.space_doubt and self._is_one_word(words[-1].text, parts[0].text):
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
        found = sorted(self._beam_search(probabilities), key=lambda reading: -reading[1])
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
        closed, going = {"": 1.0}, dict[str, float]()
        for choices in options:
            totals = closed | {text: closed.get(text, 0) + chance for text, chance in going.items()}
            if len(totals) > 2:
                ranked = sorted(totals, key=totals.__getitem__, reverse=True)[:_BEAM_WIDTH]
                totals = {text: totals[text] for text in ranked if totals[text] > _MIN_PROBABILITY * totals[ranked[0]]}
            blank, extended = 0.0, dict[str, float]()
            for letter, probability in choices:
                if not letter:
                    blank += probability
                    continue
                for text, total in totals.items():
                    if held := text[-1:] == letter and going.get(text, 0):
                        extended[text] = extended.get(text, 0) + held * probability
                    if total > held:
                        extended[text + letter] = extended.get(text + letter, 0) + (total - held) * probability
            closed, going = {text: total * blank for text, total in totals.items()} if blank else {}, extended
        return [(text, closed.get(text, 0) + going.get(text, 0)) for text in closed | going if text]


def _doubts(probabilities: Array, path: Array) -> Array:
    """Summed over the frames before each: minus the log of the chance that a frame leaves the best spelling as it is.

    At the edge of a letter's frames, the neighbour's class spells the same.
    """
    frames, labels = np.arange(len(path)), np.concatenate([[0], path * (path > _SPACE), [0]])

    def chance(of: Array) -> Array:
        chances: Array = probabilities[frames, of] + probabilities[:, _SPACE] * (of == 0)
        return chances

    before, own, after = labels[:-2], labels[1:-1], labels[2:]
    is_edge = (before != after) & ((own == 0) | (own == before) | (own == after))
    kept = chance(own) + is_edge * (chance(before) * (before != own) + chance(after) * (after != own))
    return np.concatenate([[0], np.cumsum(-np.log(kept.clip(max=1)), dtype=float)])
