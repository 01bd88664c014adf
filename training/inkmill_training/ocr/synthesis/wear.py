"""What a press, a ribbon, a till, a copier and a scanner do to print."""

import cv2
import numpy as np
from numpy.random import Generator

from inkmill.vision.arrays import Array, Pixels
from inkmill_training.synthesis.augment import log_uniform, noise
from inkmill_training.synthesis.sampling import pick

_MIN_SIZE, _MIN_BILEVEL_SIZE = 6.0, 9.0
"""The height of a capital in pixels, at which print is still legible."""


def worn(clean: Pixels, size: float, rng: Generator, is_machine: bool = False) -> Pixels:
    """The same picture, of print whose capitals are `size` pixels high."""
    ink, unit, roll = (255 - clean) * np.float32(1 / 255), size / 25, rng.random()
    is_dotted = roll < (0.35 if is_machine else 0.04) and size > 16
    if is_dotted:
        ink = _dotted(ink, size, rng)
    if rng.random() < (0.3 if is_dotted else 0.55):
        ink = _inked(ink, unit, rng)
    if has_faded := rng.random() < (0.3 if is_machine else 0.12):
        fading = np.abs(noise(rng, ink.shape, (log_uniform(rng, 0.6, 4) * size, log_uniform(rng, 0.2, 5) * size)))
        ink *= np.exp(-rng.uniform(0.1, 1.1) * fading).clip(0.15)
    if rng.random() < 0.2:
        specks = noise(rng, ink.shape, rng.uniform(1, 3) * unit + 0.5) - rng.uniform(1.7, 3.2)
        ink = np.maximum(ink, (3 * specks).clip(0, 1))
    bilevel = not (is_dotted or has_faded) and rng.random() < 0.47
    least = _MIN_BILEVEL_SIZE if bilevel or is_dotted else _MIN_SIZE
    scale = min(1, log_uniform(rng, least, 32) / size)
    if scale < 0.95:
        ink = cv2.GaussianBlur(ink, (0, 0), rng.uniform(0.25, 0.5) / scale)
        ink = cv2.resize(
            ink, None, fx=max(scale * pick(rng, (1, 1, 1, 1.6)), 2 / ink.shape[1]), fy=max(scale, 2 / len(ink))
        )
    elif rng.random() < 0.4:
        ink = cv2.GaussianBlur(ink, (0, 0), rng.uniform(0.4, 1.5) * unit + 0.1)
    image = _thresholded(ink, rng) if bilevel else _on_paper(ink, scale * size, rng)
    return cv2.resize(image, clean.shape[::-1])


def _inked(ink: Array, unit: float, rng: Generator) -> Array:
    """Strokes spread or break, with rough edges, and more on some letters than on others."""
    spread = cv2.GaussianBlur(ink, (0, 0), rng.uniform(0.6, 1.3) * unit + 0.1)
    darkest = max(float(spread.max()), 0.2)
    level = rng.uniform(0.2, 0.52) + rng.uniform(0, 0.06) * noise(
        rng, ink.shape, (40 * unit, log_uniform(rng, 8, 50) * unit)
    )
    rough = rng.uniform(0, 0.17) * noise(rng, ink.shape, rng.uniform(1, 3.2) * unit + 0.3) * np.minimum(4 * spread, 1)
    inked: Array = ((spread / darkest + rough - level.clip(0.14)) * rng.uniform(3, 8) + 0.5).clip(0, 1)
    return inked * np.minimum(12 * spread, 1)


def _dotted(ink: Array, size: float, rng: Generator) -> Array:
    """By pins or a thermal head, some of whose elements fail."""
    pitch = size / rng.uniform(8, 18)
    shape = np.maximum(np.divide(ink.shape[::-1], (pitch * rng.uniform(0.6, 1), pitch)), 1).astype(int).tolist()
    dots: Array = (cv2.resize(ink, shape, interpolation=cv2.INTER_AREA) > rng.uniform(0.25, 0.45)).astype(np.float32)
    dots *= rng.random(shape[0]) > pick(rng, (0, 0, 0.02, 0.07))
    dots *= rng.random(dots.shape) > pick(rng, (0, 0.03, 0.12))
    dots = cv2.resize(dots, ink.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    if rng.random() < 0.5:
        rows, columns = (
            np.sin(np.pi * (np.arange(side) + 0.5) * count / side) ** 2
            for side, count in zip(ink.shape, shape[::-1], strict=True)
        )
        dots *= (1.6 * np.outer(rows, columns + pick(rng, (0, 1)))).clip(0, 1).astype(np.float32)
    return cv2.GaussianBlur(dots, (0, 0), rng.uniform(0.4, 1))


def _thresholded(ink: Array, rng: Generator) -> Pixels:
    level = rng.uniform(0.25, 0.48) * max(float(ink.max()), 0.3)
    return np.where(ink + rng.uniform(0, 0.06) * noise(rng, ink.shape) > level, np.uint8(0), np.uint8(255))


def _on_paper(ink: Array, size: float, rng: Generator) -> Pixels:
    """With stains, shading, a watermark or show-through, then grain and JPEG."""
    paper = np.full(ink.shape, pick(rng, (255, rng.uniform(150, 255))), np.float32)
    roll, contrast = rng.random(), pick(rng, (1, rng.uniform(0.3, 1)))
    if roll < 0.15:
        paper *= 1 - contrast * rng.uniform(0.02, 0.14) * np.abs(noise(rng, ink.shape, log_uniform(rng, 1, 6 * size)))
    elif roll < 0.23:
        paper *= 1 - contrast * rng.uniform(0.1, 0.5) * (noise(rng, ink.shape, log_uniform(rng, 1.5, 6) * size) > 0.3)
    elif roll < 0.28:
        paper *= 1 - contrast * rng.uniform(0.08, 0.25) * np.roll(
            cv2.blur(ink[:, ::-1], (3, 3)), rng.integers(len(ink)), 0
        )
    grain = contrast * pick(rng, (0, rng.uniform(0, 9))) * noise(rng, ink.shape, rng.uniform(1, 2))
    image: Pixels = (paper * (1 - contrast * ink) + grain).clip(0, 255).astype(np.uint8)
    if rng.random() < 0.15:
        image = cv2.addWeighted(image, 2, cv2.GaussianBlur(image, (0, 0), size / 12 + 0.3), -1, 0)
    if rng.random() < 0.35:
        _, jpeg = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(30 if size > 9 else 60, 90))])
        image = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE))
    return image
