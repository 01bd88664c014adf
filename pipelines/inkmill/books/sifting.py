"""Once the boxes are read: which hold characters, and which lines are no text after all."""

import numpy as np

from inkmill.arrays import Array
from inkmill.books.reading import Readings
from inkmill.books.roles import MARGIN


def sift(readings: Readings, scores: Array, lines: Array, roles: Array) -> tuple[Array, Array]:
    """The indices to keep, with the margin last, and their roles."""
    kept = np.flatnonzero(_are_characters(readings, scores, lines))
    stray = _in_stray_lines(lines[kept], roles[kept], _evidence(readings, scores)[kept])
    roles = np.where(stray, MARGIN, roles[kept])
    text_first = np.argsort(roles == MARGIN, kind="stable")
    return kept[text_first], roles[text_first]


def _are_characters(readings: Readings, scores: Array, lines: Array) -> Array:
    """A weak box must read as a character, unless it fills a place between two that are sure."""
    belief = scores + 0.4 * (readings.chances[:, 0] - readings.no_character)
    sure = (belief > 0.66) | (scores > 0.7)
    between = np.zeros(len(sure), bool)
    between[1:-1] = sure[:-2] & sure[2:] & (lines[:-2] == lines[2:])
    return sure | (between & (belief > 0.4))


def _in_stray_lines(lines: Array, roles: Array, chances: Array) -> Array:
    """Short lines that read far worse than their page: seals, scraps of a picture, halves of the next leaf."""
    in_text = roles != MARGIN
    if not in_text.any():
        return in_text
    counts = np.bincount(lines).clip(1)
    legibility = np.bincount(lines, chances) / counts
    outermost = np.isin(np.arange(len(counts)), lines[in_text][[0, -1]])
    usual = chances[in_text].mean()
    short = counts < max(0.5 * np.median(counts[lines[in_text]]), 4)
    return ((short & (legibility < max(0.35, 0.5 * usual))) | (outermost & (legibility < 0.4 * usual)))[lines]


def _evidence(readings: Readings, scores: Array) -> Array:
    """That a box holds writing, from 0 to 1. A sure box counts for something even if it cannot be read."""
    return ((scores - 0.25) / 0.5).clip(0, 1) * (0.45 + 0.55 * readings.chances[:, 0]) * (1 - readings.no_character / 2)
