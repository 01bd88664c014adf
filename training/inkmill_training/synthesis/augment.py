"""What printing, age and scanning do to a grey page."""

from functools import cache

import cv2
import numpy as np
from numpy.random import Generator

from inkmill.vision.arrays import Array, Pixels

_NOISE_SIDE = 1024


@cache
def _noise_tile() -> Array:
    return np.random.default_rng(0).standard_normal((_NOISE_SIDE, _NOISE_SIDE), np.float32)


def noise(rng: Generator, shape: tuple[int, ...], grain: float | tuple[float, float] = 1) -> Array:
    """Smooth noise of about unit deviation, with features `grain` pixels high and wide."""
    rows, columns = np.minimum(np.ceil(np.divide(shape[:2], grain)).astype(int) + 1, _NOISE_SIDE)
    top, left = rng.integers(_NOISE_SIDE - rows + 1), rng.integers(_NOISE_SIDE - columns + 1)
    return cv2.resize(_noise_tile()[top : top + rows, left : left + columns], (shape[1], shape[0]))


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def wobble(image: Array, rng: Generator, grain: float, amplitude: float) -> Array:
    """Elastic distortion: bend strokes by about `amplitude` pixels, as a hand or a knife does."""
    height, width = image.shape[:2]
    columns = noise(rng, image.shape, grain) * amplitude + np.arange(width, dtype=np.float32)
    rows = noise(rng, image.shape, grain) * amplitude + np.arange(height, dtype=np.float32)[:, None]
    return cv2.remap(image, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def scan(image: Pixels, rng: Generator, detail: float) -> Pixels:
    """Blur, noise, low resolution, thresholding and JPEG. `detail` is the size in pixels of what must stay legible."""
    height, width = image.shape[:2]
    if rng.random() < 0.3:
        shrink = min(1.0, rng.uniform(17, 32) / detail)
        small = cv2.resize(image, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
        image = cv2.resize(small, (width, height))
    elif rng.random() < 0.4:
        image = cv2.GaussianBlur(image, (0, 0), detail * rng.uniform(0.01, 0.026))
    if rng.random() < 0.6:
        image = cv2.add(image, noise(rng, image.shape, rng.uniform(1, 2.5)) * rng.uniform(1, 9), dtype=cv2.CV_8U)
    if rng.random() < 0.15:
        threshold, _ = cv2.threshold(image, 0, 255, cv2.THRESH_OTSU)
        _, bilevel = cv2.threshold(image, threshold + rng.uniform(-8, 8), 255, cv2.THRESH_BINARY)
        image = cv2.GaussianBlur(bilevel, (3, 3), rng.uniform(0.3, 0.8))
    if rng.random() < 0.3:
        _, jpeg = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(25, 80))])
        image = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE))
    return image


def retone(image: Pixels, rng: Generator) -> Pixels:
    """Another gamma, black point and white point."""
    black, white = rng.uniform(0, 70), rng.uniform(170, 290)
    curve = black + (white - black) * np.linspace(0, 1, 256) ** log_uniform(rng, 0.55, 1.8)
    return cv2.LUT(image, curve.clip(0, 255).astype(np.uint8))
