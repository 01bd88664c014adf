"""The best few of many thousand classes. On a CPU, sorting them all would cost more than the network."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from inkmill.vision.arrays import Array

_GROUP = 32


class Shortlist(NamedTuple):
    classes: Array
    logits: Array
    other_maxima: Array
    """Of the groups of classes that were left off."""


def top(values: Array, count: int) -> Array:
    return np.argpartition(values, -count)[:, -count:]


def shortlist(logits: Array, count: int) -> Shortlist:
    """The best `count` classes lie in the `count` groups with the best maxima."""
    samples, classes = logits.shape
    groups = classes // _GROUP
    maxima = logits[:, : groups * _GROUP].reshape(samples, _GROUP, groups).max(1)
    rows, best_groups = np.arange(samples)[:, None], top(maxima, count)
    members = np.empty((samples, count * _GROUP + classes % _GROUP), int)
    members[:, : count * _GROUP] = (best_groups[:, :, None] + groups * np.arange(_GROUP)).reshape(samples, -1)
    members[:, count * _GROUP :] = np.arange(groups * _GROUP, classes)
    maxima[rows, best_groups] = -np.inf
    return Shortlist(members, logits.take(members + rows * classes), maxima)


def best_of_shortlists(parts: Sequence[Shortlist], count: int) -> tuple[Array, Array]:
    """The classes and their probabilities."""
    classes, logits, others = map(np.concatenate, zip(*parts, strict=True))
    peak = logits.max(1, keepdims=True)
    odds, best = np.exp(logits - peak), top(logits, count)
    total = odds.sum(1, keepdims=True) + np.exp(others - peak).sum(1, keepdims=True)
    return np.take_along_axis(classes, best, 1), np.take_along_axis(odds, best, 1) / total
