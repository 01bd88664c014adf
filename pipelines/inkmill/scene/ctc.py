"""From the reader's frames to words. A common word wins where the picture leaves a doubt."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from inkmill.vision.arrays import Array

_SPACE = 1
_NUMBER_FAVOUR = 6
_POSSIBLE_SPACE = 0.06
"""Doubt enough to part an unknown word into two known ones, or to join unknown parts into a known word."""
_BEAM, _FAINTEST = 12, 0.004
_MOST_ALTERNATIVES, _FAINTEST_ALTERNATIVE = 3, 0.02


class Spelled(NamedTuple):
    text: str
    confidence: float
    start: float
    end: float
    """The middles of its first and last characters, as shares of the strip's width."""
    alternatives: tuple[tuple[str, float], ...] = ()


class Speller:
    """`favour` says, for words in lower case, how many times likelier each is than an unknown string."""

    def __init__(self, alphabet: str, favour: Mapping[str, float]) -> None:
        self.alphabet, self.favour = alphabet, favour

    def words(self, logits: Array) -> list[Spelled]:
        """`logits` is classes x frames."""
        chances = np.exp(logits.T - logits.max(0)[:, None])
        chances /= chances.sum(1, keepdims=True)
        inked = np.flatnonzero(chances.argmax(1) > _SPACE)
        if not len(inked):
            return []
        # A wide gap spreads its chance of being a space over several frames.
        unbroken = np.cumsum(np.log1p(-chances[:, _SPACE].clip(max=0.999)))
        spaces = 1 - np.exp(unbroken[inked[1:] - 1] - unbroken[inked[:-1]])
        runs = np.split(np.arange(len(inked)), np.flatnonzero(spaces > 0.5) + 1)
        borders = np.array([0, *((inked[:-1] + inked[1:] + 1) // 2), len(chances)])

        def spelled(first: int, last: int) -> Spelled:
            best, *others = self._readings(chances[borders[first] : borders[last + 1]])
            likely = tuple(each for each in others[:_MOST_ALTERNATIVES] if each[1] > _FAINTEST_ALTERNATIVE)
            start, end = ((inked[[first, last]] + 0.5) / len(chances)).tolist()
            return Spelled(*best, start, end, likely)

        words: list[Spelled] = []
        for first, last in (run[[0, -1]].tolist() for run in runs):
            parts = [spelled(first, last)]
            if last > first and spaces[first:last].max() > _POSSIBLE_SPACE and self._favour_of(parts[0].text) == 1:
                gap = first + int(spaces[first:last].argmax())
                halves = [spelled(first, gap), spelled(gap + 1, last)]
                parts = halves if all(half.text.lower() in self.favour for half in halves) else parts
            if words and spaces[first - 1] < 1 - _POSSIBLE_SPACE and self._is_one_word(words[-1].text, parts[0].text):
                before, after = words.pop(), parts[0]
                parts[0] = Spelled(
                    before.text + after.text, before.confidence * after.confidence, before.start, after.end
                )
            words += parts
        return words

    def _is_one_word(self, start: str, end: str) -> bool:
        return (start + end).lower() in self.favour and min(self._favour_of(start), self._favour_of(end)) == 1

    def _favour_of(self, text: str) -> float:
        bare = text.lower().strip(".,:;!?\"'()$£€%")
        return _NUMBER_FAVOUR if len(bare) > 1 and bare.isdigit() else self.favour.get(bare, 1)

    def _readings(self, chances: Array) -> list[tuple[str, float]]:
        """Best first. Readings that differ only in case count as one."""
        found = self._likeliest(chances)
        totals: dict[str, float] = defaultdict(float)
        spellings: dict[str, str] = {}
        for text, chance in found:
            totals[text.lower()] += chance * self._favour_of(text)
            spellings.setdefault(text.lower(), text)
        whole = sum(totals.values()) + max(0.0, 1 - sum(chance for _, chance in found))
        return [(spellings[key], totals[key] / whole) for key in sorted(totals, key=lambda key: -totals[key])]

    def _likeliest(self, chances: Array) -> list[tuple[str, float]]:
        """CTC's prefix beam search. Each text has a chance of ending in a blank, and one of ending in its letter."""
        frames, classes = np.nonzero(chances > _FAINTEST)
        options: list[list[tuple[str, float]]] = [[] for _ in chances]
        for frame, label, chance in zip(
            frames.tolist(), classes.tolist(), chances[frames, classes].tolist(), strict=True
        ):
            options[frame].append((self.alphabet[label] if label > _SPACE else "", chance))
        beam = [("", [1.0, 0.0])]
        for choices in options:
            grown: dict[str, list[float]] = defaultdict(lambda: [0.0, 0.0])
            for text, (closed, going) in beam:
                for letter, chance in choices:
                    if not letter:
                        grown[text][0] += (closed + going) * chance
                    elif text.endswith(letter):
                        grown[text][1] += going * chance
                        grown[text + letter][1] += closed * chance
                    else:
                        grown[text + letter][1] += (closed + going) * chance
            beam = list(grown.items())
            if len(choices) > 1:
                ranked = sorted([(-sum(ends), text) for text, ends in beam])[:_BEAM]
                beam = [(text, grown[text]) for chance, text in ranked if chance < _FAINTEST * ranked[0][0]]
        return [(text, sum(ends)) for text, ends in beam if text]
