"""Weighs the readings of a doubtful character by its neighbours: with trigrams, the cloze network and the page."""

import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from inkmill.books.cloze import EDGE, FAR, Cloze
from inkmill.books.recognition import Readings
from inkmill.nets.weights import read_description, read_tensors
from inkmill.vision.arrays import Array

TOKEN_BITS = 15
UNKNOWN = 0
"""The token for the edge of the text, and for a character that the corpus lacks."""
LOG_STEPS = 8
"""Stored probabilities are -log(p) in steps of 1 / LOG_STEPS."""
_MAX_RESCORED_PROBABILITY = 0.995
_MIN_CANDIDATE_ODDS = 0.002
_PASSES = 2
_MIN_CLEAR_PROBABILITY, _MIN_LEGIBLE_PROBABILITY = 0.8, 0.3
_PAGE_SMOOTHING = 400
"""The corpus weighs as much as this many characters of the page."""


@dataclass(frozen=True)
class Weights:
    """How far context counts against the picture."""

    context: float = 0.3
    cloze: float = 0.5
    prior: float = 0.5
    """The share of a character's own frequency that the classifier has already learned."""
    page: float = 0.3
    """For a character that is clear elsewhere on the page."""
    limit: float = 5.0
    """The most log odds that context can overturn."""


def pack_keys(keys: Array) -> Array:
    """Sorted integers as compressed steps, byte plane by byte plane."""
    planes = np.diff(keys, prepend=0).astype("<i8").view(np.uint8).reshape(-1, 8)[:, :6].T
    return np.frombuffer(zlib.compress(planes.tobytes(), 9), np.uint8)


def _unpack_keys(packed: Array) -> Array:
    planes = np.frombuffer(zlib.decompress(packed.data), np.uint8).reshape(6, -1)
    steps = np.zeros((planes.shape[1], 8), np.uint8)
    steps[:, :6] = planes.T
    return steps.view("<i8").ravel().cumsum()


class Context:
    """Variant forms of a character share one token, so that context never chooses between them."""

    def __init__(self, path: Path, cloze: Path, alphabet: str, weights: Weights = Weights()) -> None:
        tables, self.cloze, self.weights = read_tensors(path), Cloze(cloze, alphabet), weights
        groups = read_description(path).settings["tokens"]
        token_of = {character: token for token, group in enumerate(groups) for character in group}
        self.tokens = np.array([token_of.get(character, UNKNOWN) for character in alphabet])
        self.frequency, self.single, self.after_single = tables["frequency"], tables["single"], tables["after_single"]
        self.pairs, self.triples = _unpack_keys(tables["pairs"]), _unpack_keys(tables["triples"])
        self.pair, self.after_pair, self.triple = tables["pair"], tables["after_pair"], tables["triple"]

    def log_probability(self, first: Array, second: Array, third: Array) -> Array:
        """log P(third | first, second), by interpolated Kneser-Ney."""
        pair = _look_up(self.pairs, self.pair, second << TOKEN_BITS | third, 0)
        pair = pair + self.after_single[second] * self.single[third]
        history = first << TOKEN_BITS | second
        triple = _look_up(self.triples, self.triple, history << TOKEN_BITS | third, 0)
        return np.log(triple + _look_up(self.pairs, self.after_pair, history, 1) * pair)

    def fluency(self, tokens: Array) -> Array:
        """For each token, the log of how much likelier the two before it make it. Below zero in shuffled text."""
        text = np.append([UNKNOWN, UNKNOWN], tokens)
        gains = self.log_probability(text[:-2], text[1:-1], tokens) - self.frequency[tokens]
        return np.where((tokens != UNKNOWN) & (text[1:-1] != UNKNOWN), gains.clip(-3, 6), 0)

    def weigh(self, readings: Readings, streams: Array) -> Array:
        """Each candidate's probability given its neighbours. Characters come in reading order; those of one stream,
        such as the body, follow on from one another across all else."""
        weights, tokens = self.weights, self.tokens[readings.classes]
        probabilities, doubtful = (
            readings.probabilities.copy(),
            np.flatnonzero(readings.probabilities[:, 0] < _MAX_RESCORED_PROBABILITY),
        )
        # Each stream is laid out on its own, with unknown tokens on either side.
        order = np.argsort(streams, kind="stable")
        places = np.empty(len(streams), int)
        places[order] = np.arange(len(streams)) + FAR * streams[order] + 2
        text, entries = (np.full(places.max(initial=0) + 3, absent) for absent in (UNKNOWN, EDGE))
        own_entries = self.cloze.entries[readings.classes]
        candidates, seen = tokens[doubtful], readings.probabilities[doubtful]
        # Look-ups are slow, so they are made only for the candidates that could win, and only once.
        rows, ranks = np.nonzero(seen > _MIN_CANDIDATE_ODDS * seen[:, :1])
        fit, known = np.zeros(seen.shape), np.full((5, len(rows)), -1)
        clear = readings.probabilities[:, 0] > _MIN_CLEAR_PROBABILITY
        others = np.bincount(tokens[clear, 0], minlength=len(self.frequency))[candidates]
        others -= clear[doubtful, None] & (candidates == candidates[:, :1])
        frequency = self.frequency[candidates]
        bias = weights.page * np.log1p(others / (_PAGE_SMOOTHING * np.exp(frequency))) - weights.prior * frequency
        entries[places] = np.where(readings.probabilities[:, 0] > _MIN_LEGIBLE_PROBABILITY, own_entries[:, 0], EDGE)
        bias += weights.cloze * (self.cloze.gains(entries, places[doubtful], own_entries[doubtful]) + frequency)
        for number in range(_PASSES):
            best = probabilities.argmax(1, keepdims=True)
            if number and not best.any():
                break
            legible = np.take_along_axis(probabilities, best, 1) > _MIN_LEGIBLE_PROBABILITY
            text[places] = np.where(legible, np.take_along_axis(tokens, best, 1), UNKNOWN)[:, 0]
            windows = text[places[doubtful[rows]] + np.arange(-2, 3)[:, None]]
            windows[2] = candidates[rows, ranks]
            new, known = (windows != known).any(0), windows
            window = windows[:, new]
            terms = self.log_probability(window[:3], window[1:4], window[2:])
            fit[rows[new], ranks[new]] = terms[0] + (terms[1:] * (window[3:] != UNKNOWN)).sum(0)
            odds = weights.context * fit + bias
            odds = np.where(seen > _MIN_CANDIDATE_ODDS * seen[:, :1], odds, odds[:, :1])
            # The corpus knows nothing against a character that a user has added.
            odds = np.where(candidates == UNKNOWN, odds.max(1, keepdims=True), odds)
            weighed = seen * np.exp((odds - odds[:, :1]).clip(-weights.limit, weights.limit))
            probabilities[doubtful] = weighed * (seen.sum(1) / weighed.sum(1).clip(1e-12))[:, None]
        return probabilities


def _look_up(keys: Array, values: Array, wanted: Array, absent: float) -> Array:
    # Searching in order keeps more of the table in the processor's cache.
    order, places = np.argsort(wanted, None), np.empty(wanted.shape, int)
    places.flat[order] = np.searchsorted(keys, wanted.flat[order]).clip(max=len(keys) - 1)
    return np.where(keys[places] == wanted, np.exp(values[places] / -LOG_STEPS), absent)
