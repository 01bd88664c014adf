"""A network that guesses a character from the text on both sides of it, where the trigrams know only set phrases."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from inkmill.nets.weights import dequantised, read_description, read_tensors
from inkmill.vision.arrays import Array

EDGE, RARE = 0, 1
"""The entries of the vocabulary for no character, and for any that it lacks."""
NEAR, FAR = 4, 16
"""On each side, so many characters count by their place, and so many as the topic."""
OFFSETS = np.array([sign * distance for distance in range(1, FAR + 1) for sign in (-1, 1)])


def guesses(weights: Mapping[str, Any], near: Any, topic: Any) -> Any:
    """The network after its embeddings, on NumPy's arrays in use and on torch's in training."""
    near = near.reshape(-1, weights["near"].shape[1])
    first = near @ weights["near"].T + topic @ weights["topic"].T + weights["hidden_bias"]
    half = first.shape[1] // 2
    return (first[:, :half].clip(0) * (1 + first[:, half:])) @ weights["guess"].T


class Cloze:
    def __init__(self, path: Path, alphabet: str) -> None:
        self.weights = dequantised(read_tensors(path))
        groups = read_description(path).settings["vocabulary"]
        entry_of = {character: entry for entry, group in enumerate(groups) for character in group}
        self.entries = np.array([entry_of.get(character, RARE) for character in alphabet])

    def gains(self, text: Array, places: Array, candidates: Array) -> Array:
        """The log of how much likelier its surroundings make each candidate for each of `places`, up to a constant
        for the place. `text` and `candidates` are entries of the vocabulary."""
        around = self.weights["embedding"][np.pad(text, FAR)[places[:, None] + FAR + OFFSETS]]
        guessed = guesses(self.weights, around[:, : 2 * NEAR], around[:, 2 * NEAR :].mean(1))
        return np.einsum("ij,ikj->ik", guessed, self.weights["answer"][candidates]) + self.weights["bias"][candidates]
