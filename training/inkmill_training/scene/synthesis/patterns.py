"""Ink masks of things that look like text and are not."""

import cv2
import numpy as np
from numpy.random import Generator

from inkmill.vision.arrays import Pixels
from inkmill_training.synthesis.sampling import pick


def repeating(rng: Generator) -> Pixels:
    """Windows, bricks, railings or rows of holes."""
    cell = np.zeros((int(rng.integers(24, 44)), int(rng.integers(8, 60))), np.uint8)
    size = np.array(cell.shape[::-1])
    match pick(rng, ("panes", "panes", "bars", "dots")):
        case "panes":
            corner = (size * rng.uniform(0.6, 0.95, 2)).astype(int).tolist()
            cv2.rectangle(cell, (2, 2), corner, 255, pick(rng, (-1, -1, 2, 3, 5)))
        case "bars":
            cell[:, : rng.integers(1, size[0] * 2 // 3)] = 255
        case _:
            cv2.circle(cell, (size // 2).tolist(), int(size.min() * 0.4), 255, -1, cv2.LINE_AA)
    row, stagger = np.tile(cell, int(rng.integers(5, 14))), pick(rng, (0, size[0] // 2))
    return np.vstack([np.roll(row, stagger * index, 1) for index in range(rng.integers(1, 6))])


def emblem(rng: Generator) -> Pixels:
    """An arrow, or a jagged shape that may stand in a ring."""
    mask = np.zeros((70, 70), np.uint8)
    if rng.random() < 0.35:
        start, tip = pick(rng, ([(8, 35), (62, 35)], [(62, 35), (8, 35)], [(35, 62), (35, 8)], [(35, 8), (35, 62)]))
        return cv2.arrowedLine(mask, start, tip, 255, int(rng.integers(3, 12)), cv2.LINE_AA, tipLength=0.45)
    if rng.random() < 0.3:
        cv2.circle(mask, (35, 35), 31, 255, int(rng.integers(2, 7)), cv2.LINE_AA)
    return cv2.fillPoly(mask, [rng.integers(8, 62, (rng.integers(3, 9), 2), np.int32)], 255, cv2.LINE_AA)
