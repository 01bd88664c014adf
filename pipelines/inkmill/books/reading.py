"""What each crop looks like, before any context."""

from dataclasses import dataclass

import cv2
import numpy as np

from inkmill.arrays import Array, Pixels
from inkmill.books.crops import CROP_SIZE, standardise
from inkmill.nets.runtime import Network

CANDIDATES = 8
NO_CHARACTER = 0
"""The class of a crop that holds no whole character."""
# Classes further than this below the best logit hold no weight, and sorting all 16,000 costs more than the network.
_LOGIT_REACH = 11
_DOUBTFUL = 0.9
_SECOND_LOOKS = ((1.1, 0, 0), (0.9, 0, 0), (1, 1.5, -1.5), (1, -1.5, 1.5))


@dataclass(frozen=True)
class Readings:
    classes: Array
    """n x CANDIDATES indices into the alphabet, likeliest first."""
    chances: Array
    """n x CANDIDATES; zero where there is no further candidate."""
    no_character: Array

    def take(self, chosen: Array) -> "Readings":
        return Readings(self.classes[chosen], self.chances[chosen], self.no_character[chosen])


class GlyphReader:
    def __init__(self, network: Network) -> None:
        self.network = network
        self.alphabet: str = network.settings["alphabet"]

    def read(self, crops: Pixels) -> Readings:
        return self._ranked(*self._likely(crops), len(crops))

    def read_carefully(self, crops: Pixels) -> Readings:
        """Read all crops, and the doubtful ones again, shifted and zoomed."""
        rows, classes, chances = self._likely(crops)
        best = np.zeros(len(crops))
        np.maximum.at(best, rows, chances)
        doubtful = best < _DOUBTFUL
        looks = [_moved(crop, *look) for crop in crops[doubtful] for look in _SECOND_LOOKS]
        if looks:
            more_rows, more_classes, more_chances = self._likely(np.stack(looks))
            rows = np.append(rows, np.flatnonzero(doubtful)[more_rows // len(_SECOND_LOOKS)])
            cells, cell = np.unique(rows * len(self.alphabet) + np.append(classes, more_classes), return_inverse=True)
            rows, classes = np.divmod(cells, len(self.alphabet))
            chances = np.bincount(cell, np.append(chances, more_chances))
        return self._ranked(rows, classes, chances, len(crops))

    def _likely(self, crops: Pixels) -> tuple[Array, Array, Array]:
        """The row, class and probability of every class within reach of its row's best."""
        cells, odds, done = [np.zeros(0, int)], [np.zeros(0)], 0
        for (logits,) in self.network.batches(standardise(crops)) if len(crops) else ():
            best = logits.max(1)
            near = np.flatnonzero(logits > best[:, None] - _LOGIT_REACH)
            odds.append(np.exp(logits.ravel()[near] - best[near // logits.shape[1]]))
            cells.append(near + done)
            done += logits.size
        rows, classes = np.divmod(np.concatenate(cells), len(self.alphabet))
        weights = np.concatenate(odds)
        return rows, classes, weights / np.bincount(rows, weights)[rows]

    def _ranked(self, rows: Array, classes: Array, weights: Array, count: int) -> Readings:
        readings = Readings(np.zeros((count, CANDIDATES), int), np.zeros((count, CANDIDATES)), np.zeros(count))
        chances, empty = weights / np.bincount(rows, weights)[rows], classes == NO_CHARACTER
        readings.no_character[rows[empty]] = chances[empty]
        order = np.flatnonzero(~empty)[np.argsort((2 * rows - chances)[~empty])]
        ranks = np.arange(len(order)) - np.searchsorted(rows[order], rows[order])
        kept, ranks = order[ranks < CANDIDATES], ranks[ranks < CANDIDATES]
        readings.classes[rows[kept], ranks], readings.chances[rows[kept], ranks] = classes[kept], chances[kept]
        return readings


def _moved(crop: Pixels, zoom: float, right: float, down: float) -> Pixels:
    transform = cv2.getRotationMatrix2D(((CROP_SIZE - 1) / 2,) * 2, 0, zoom) + np.array([[0, 0, right], [0, 0, down]])
    return cv2.warpAffine(crop, transform, crop.shape, borderMode=cv2.BORDER_REPLICATE)
