"""A page to print and write on."""

import cv2
import numpy as np
from numpy.random import Generator

from inkmill.vision.arrays import Array, Pixels
from inkmill.vision.imaging import resized
from inkmill.words import Word
from inkmill_training.signatures.synthesis.lettering import render_text, text_width
from inkmill_training.synthesis.augment import noise


class PageCanvas:
    def __init__(self, image: Pixels) -> None:
        self.image = image
        self.lines: list[list[Word]] = []
        """What has been printed."""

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
        words, start = [], x
        for word in text.split(" "):
            end = start + text_width(word, font, size)
            box = (round(start), round(baseline - 0.75 * size), round(end - 0.25 * size), round(baseline + 0.15 * size))
            words.append(Word(word, box))
            start = end
        if words := [word for word in words if word.text]:
            self.lines.append(words)
        return float(self.add_ink(render_text(text, font, size), x, baseline - 1.15 * size)[2])

    def paste(self, other: "PageCanvas", x: float, y: float, scale: float) -> Array:
        """Add the inked part of another canvas, with its bottom left corner at x, y. Returns its box."""
        mask = 255 - other.image
        left, top, width, height = cv2.boundingRect((mask > 48).view(np.uint8))
        mask = resized(mask[top : top + height, left : left + width], scale)
        shift = np.tile(np.array([x, y - len(mask)]) - np.multiply([left, top], scale), 2)
        for line in other.lines:
            boxes = (np.array([word.box for word in line]) * scale + shift).round().astype(int).tolist()
            self.lines.append([Word(word.text, tuple(box)) for word, box in zip(line, boxes, strict=True)])
        return self.add_ink(mask, x, y - len(mask))

    def rule(self, x0: float, x1: float, y: float, thickness: int = 1, dash: int = 0) -> None:
        mask = np.full((thickness, max(1, round(x1 - x0))), 255, np.uint8)
        self.add_ink(mask * (np.arange(mask.shape[1]) // dash % 2 == 0) if dash else mask, x0, y)

    def frame(self, x0: float, y0: float, x1: float, y1: float, thickness: int = 1) -> None:
        cv2.rectangle(self.image, (round(x0), round(y0)), (round(x1), round(y1)), 0, thickness)


def shaded(image: Pixels, rng: Generator) -> Pixels:
    """The uneven light of a photograph."""
    light = rng.uniform(0.65, 0.95) + rng.uniform(0.03, 0.11) * noise(rng, image.shape, max(image.shape) / 2)
    return cv2.multiply(image, light, dtype=cv2.CV_8U)
