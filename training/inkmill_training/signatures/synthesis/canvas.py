"""A page to print and write on."""

import cv2
import numpy as np
from numpy.random import Generator

from inkmill.vision.arrays import Array, Pixels
from inkmill_training.signatures.synthesis.lettering import render_text
from inkmill_training.synthesis.augment import noise


class PageCanvas:
    def __init__(self, image: Pixels) -> None:
        self.image = image

    def add_ink(self, mask: Pixels, x: float, y: float, strength: float = 1) -> Array:
        """Add ink with its top left corner at x, y. Returns its box."""
        left, top = round(x), round(y)
        under = self.image[max(top, 0) : max(top + len(mask), 0), max(left, 0) : max(left + mask.shape[1], 0)]
        ink = mask[max(-top, 0) :, max(-left, 0) :][: under.shape[0], : under.shape[1]]
        if under.size:
            under[:] = cv2.multiply(under, 255 - cv2.convertScaleAbs(ink, alpha=strength), scale=1 / 255)
        return np.array([left, top, left + mask.shape[1], top + len(mask)], float)

    def print(self, text: str, x: float, baseline: float, font: str, size: float) -> float:
        """Set a line of type. Returns where it ends."""
        return float(self.add_ink(render_text(text, font, size), x, baseline - 1.15 * size)[2])

    def rule(self, x0: float, x1: float, y: float, thickness: int = 1, dash: int = 0) -> None:
        mask = np.full((thickness, max(1, round(x1 - x0))), 255, np.uint8)
        self.add_ink(mask * (np.arange(mask.shape[1]) // dash % 2 == 0) if dash else mask, x0, y)

    def frame(self, x0: float, y0: float, x1: float, y1: float, thickness: int = 1) -> None:
        cv2.rectangle(self.image, (round(x0), round(y0)), (round(x1), round(y1)), 0, thickness)


def shaded(image: Pixels, rng: Generator) -> Pixels:
    """The uneven light of a photograph."""
    light = rng.uniform(0.65, 0.95) + rng.uniform(0.03, 0.11) * noise(rng, image.shape, max(image.shape) / 2)
    return cv2.multiply(image, light, dtype=cv2.CV_8U)
