"""What each crop looks like, before any context."""

from dataclasses import dataclass

import numpy as np

from inkmill.books.alphabet import Script, script_of
from inkmill.books.crops import MIN_GROUND_SHARE, ground_shares, standardise, without_overlays
from inkmill.nets.ranking import top
from inkmill.nets.runtime import Network
from inkmill.vision.arrays import Array, Pixels

CANDIDATES = 11
NO_CHARACTER = 0
"""The class of a crop that holds no whole character."""
MIN_EASY_PROBABILITY = 0.97
_MIN_EMPTY_PROBABILITY = 0.85
_KEPT = CANDIDATES + 1
_EASY_KEPT = 7
"""A reading and its four alternatives, beside the two classes that name no character."""
_MIN_CONFIDENT_PROBABILITY = 0.75


@dataclass(frozen=True)
class Readings:
    classes: Array
    """n x CANDIDATES indices into the alphabet, likeliest first."""
    probabilities: Array
    no_character: Array

    def take(self, chosen: Array) -> "Readings":
        return Readings(self.classes[chosen], self.probabilities[chosen], self.no_character[chosen])


class GlyphReader:
    """With `easy`, a cascade: that small network reads first, and `network` only what it is not sure of."""

    def __init__(self, network: Network, easy: Network | None = None) -> None:
        self.network, self.easy = network, easy
        self.alphabet: str = network.settings["alphabet"]
        self.scripts = np.array([script_of(character) for character in self.alphabet])
        self.is_han = self.scripts == Script.HAN
        self._classes = {character: index for index, character in enumerate(self.alphabet)}
        easy_alphabet = easy.settings["alphabet"] if easy else ""
        self._class_of_easy = np.array([self._classes.get(character, NO_CHARACTER) for character in easy_alphabet])
        self._is_named = np.array([character in self._classes for character in easy_alphabet])

    def classes_of(self, characters: str) -> list[int]:
        return [self._classes[character] for character in characters if character in self._classes]

    def read(self, crops: Pixels) -> Readings:
        return _ranked(*self._cascade(crops))

    def read_rare(self, crops: Pixels) -> Readings:
        """By the large network alone, for what the small one would only pass on."""
        return _ranked(*self._likeliest(crops))

    def glance(self, crops: Pixels) -> Readings:
        """By the small network alone, if there is one. It gives a rare character no probability."""
        return _ranked(*self._easiest(crops))

    def read_carefully(self, crops: Pixels, matters: Array) -> Readings:
        """Read all crops. Of those that matter, read the doubtful ones under an overlay again without it."""
        classes, probabilities = self._cascade(crops)
        # The detector may be wrong about which characters are white on black.
        labels = np.flatnonzero(probabilities.max(1) < _MIN_CONFIDENT_PROBABILITY)
        labels = labels[ground_shares(crops[labels]) < MIN_GROUND_SHARE]
        if len(labels):
            other_classes, other_probabilities = self._likeliest(255 - crops[labels])
            better = other_probabilities.max(1) > probabilities[labels].max(1)
            labels, crops = labels[better], crops.copy()
            classes[labels], probabilities[labels] = other_classes[better], other_probabilities[better]
            crops[labels] = 255 - crops[labels]
        empty = (probabilities * (classes == NO_CHARACTER)).sum(1) > 0.5
        unsure = np.flatnonzero((probabilities.max(1) < MIN_EASY_PROBABILITY) & ~empty & matters)
        overlaid, cleaned = without_overlays(crops[unsure])
        self._average_in(classes, probabilities, unsure[overlaid], cleaned)
        return _ranked(classes, probabilities)

    def _average_in(self, classes: Array, probabilities: Array, chosen: Array, looks: Pixels) -> None:
        """Update the readings of the `chosen` crops with a further look at each."""
        if not len(chosen):
            return
        all_classes, all_probabilities = (
            np.hstack([first[chosen], more])
            for first, more in zip((classes, probabilities), self._likeliest(looks), strict=True)
        )
        same = all_classes[:, :, None] == all_classes[:, None]
        first_mention = same.argmax(2) == np.arange(same.shape[1])
        mean = (same * all_probabilities[:, None]).sum(2) / 2
        best = top(np.where(first_mention, mean, -1), _KEPT)
        classes[chosen], probabilities[chosen] = (np.take_along_axis(each, best, 1) for each in (all_classes, mean))

    def _cascade(self, crops: Pixels) -> tuple[Array, Array]:
        classes, probabilities = self._easiest(crops)
        if self.easy:
            enough = np.where(classes == NO_CHARACTER, _MIN_EMPTY_PROBABILITY, MIN_EASY_PROBABILITY)
            hard = (probabilities < enough).all(1)
            classes[hard], probabilities[hard] = self._likeliest(crops[hard])
        return classes, probabilities

    def _easiest(self, crops: Pixels) -> tuple[Array, Array]:
        if self.easy is None or not len(crops):
            return self._likeliest(crops)
        own, probabilities = self.easy.likeliest(standardise(crops), _EASY_KEPT)
        classes, named = np.full((len(crops), _KEPT), NO_CHARACTER), np.zeros((len(crops), _KEPT), np.float32)
        classes[:, :_EASY_KEPT], named[:, :_EASY_KEPT] = self._class_of_easy[own], probabilities * self._is_named[own]
        return classes, named

    def _likeliest(self, crops: Pixels) -> tuple[Array, Array]:
        """The likeliest classes of each crop and their probabilities, in no order."""
        if not len(crops):
            return np.zeros((0, _KEPT), int), np.zeros((0, _KEPT), np.float32)
        return self.network.likeliest(standardise(crops), _KEPT)


def _ranked(classes: Array, probabilities: Array) -> Readings:
    empty = classes == NO_CHARACTER
    ranks = np.argsort(np.where(empty, 1, -probabilities))[:, :CANDIDATES]
    ranked_classes, ranked_probabilities = (
        np.take_along_axis(each, ranks, 1) for each in (classes, probabilities * ~empty)
    )
    return Readings(ranked_classes, ranked_probabilities.astype(float), (probabilities * empty).sum(1))
