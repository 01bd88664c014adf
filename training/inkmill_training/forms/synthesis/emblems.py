"""Made-up logos: a symbol, a numeral and a name, arranged as issuers arrange them."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator, default_rng

from inkmill.vision.arrays import Array, Pixels
from inkmill_training.forms.synthesis.lettering import font_paths, text_mask
from inkmill_training.synthesis.augment import log_uniform
from inkmill_training.synthesis.sampling import pick
from inkmill_training.synthesis.text import (
    invented_phrase,
    random_initials,
    random_number,
)

_SIDE = 120
# For each arrangement: width over height, then the place of each part in shares of the whole.
_ARRANGEMENTS: tuple[tuple[float, dict[str, tuple[float, float, float, float]]], ...] = (
    (1.0, {"symbol": (0, 0, 1, 1)}),
    (1.0, {"symbol": (0, 0, 1, 1)}),
    (1.0, {"symbol": (0, 0, 1, 0.7), "name": (0, 0.74, 1, 1)}),
    (0.8, {"numeral": (0, 0, 1, 0.7), "name": (0, 0.74, 1, 1)}),
    (0.9, {"name": (0, 0, 1, 0.36), "numeral": (0, 0.4, 1, 1)}),
    (1.7, {"symbol": (0, 0.1, 0.48, 0.9), "numeral": (0.45, 0, 1, 1)}),
    (1.4, {"symbol": (0, 0, 0.45, 0.66), "numeral": (0.48, 0, 1, 0.66), "name": (0, 0.7, 1, 1)}),
    (3.0, {"symbol": (0, 0, 0.32, 1), "name": (0.35, 0.15, 1, 0.85)}),
    (2.2, {"name": (0, 0.2, 0.6, 0.8), "numeral": (0.62, 0, 1, 1)}),
    (2.2, {"name": (0, 0, 1, 1)}),
)
PARTS = ("symbol", "numeral", "name")


def read_symbols(folder: Path) -> list[Pixels]:
    """The PNG files of a folder, as grey and alpha."""
    images = [cv2.imread(str(path), cv2.IMREAD_UNCHANGED) for path in sorted(folder.glob("*.png"))]
    colours = [cv2.cvtColor(image, cv2.COLOR_BGR2BGRA) for image in images if image is not None]
    return [np.dstack([cv2.cvtColor(image, cv2.COLOR_BGRA2GRAY), image[..., 3]]) for image in colours]


def draw_logo(seed: int, symbols: Sequence[Pixels] = (), sibling: bool = False) -> Pixels:
    """A grey logo on white. Its `sibling` differs in one part, as two stations of one network do."""
    rng = default_rng(seed)
    aspect, places = pick(rng, _ARRANGEMENTS)
    extent = np.array([aspect * log_uniform(rng, 0.8, 1.25), 1]) * _SIDE / np.sqrt(aspect)
    canvas = np.full(extent[::-1].astype(int), 255, np.float32)
    # A name alone, with no background, would be just a word.
    plated = rng.random() < (0.15 if "symbol" in places else 0.75 if "numeral" in places else 1)
    margin, dark = _draw_plate(canvas, rng) if plated else (0.0, False)
    changed = pick(rng, list(places))
    for part, place in places.items():
        content = default_rng([seed, PARTS.index(part), int(sibling and part == changed)])
        tone = rng.uniform(215, 255) if dark else rng.uniform(0, 1) ** 2 * 170
        figure = _figure(part, content, default_rng([seed, 9]), symbols, tone, dark)
        box = (margin + np.reshape(place, (2, 2)) * (1 - 2 * margin)) * canvas.shape[::-1]
        _stamp(canvas, figure, box.astype(int), keep_shape=part == "symbol")
    return canvas.clip(0, 255).astype(np.uint8)


def trimmed(logo: Pixels) -> Pixels:
    left, top, width, height = cv2.boundingRect((logo < 245).astype(np.uint8))
    return logo[top : top + height, left : left + width] if min(width, height) > 8 else logo


def _draw_plate(canvas: Array, rng: Generator) -> tuple[float, bool]:
    """A filled or outlined background. Returns the margin that it needs and whether it is dark."""
    height, width = canvas.shape
    mask, oval, filled = np.zeros(canvas.shape, np.uint8), rng.random() < 0.3, rng.random() < 0.75
    line = -1 if filled else int(rng.integers(2, 7))
    if oval:
        cv2.ellipse(mask, (width // 2, height // 2), (width // 2 - 3, height // 2 - 3), 0, 0, 360, 255, line)
    else:
        cv2.rectangle(mask, (1, 1), (width - 2, height - 2), 255, line)
    tone = rng.uniform(0, 200 if filled else 90)
    shading = cv2.resize(rng.normal(0, rng.choice([0, 30]), (3, 2)), (width, height), interpolation=cv2.INTER_CUBIC)
    canvas += mask / 255 * (tone + shading - canvas)
    return 0.17 if oval else 0.08, filled and tone < 150


def _figure(
    part: str, content: Generator, style: Generator, symbols: Sequence[Pixels], tone: float, dark: bool
) -> Pixels:
    if part == "symbol":
        if symbols and content.random() < 0.8:
            symbol = pick(content, symbols)
            return np.dstack([255 - symbol[..., 0] // 3, symbol[..., 1]]) if dark else symbol
        ink = _shapes(content)
    else:
        language = "kor" if part == "name" and style.random() < 0.2 else "eng"
        font = pick(style, [font for font in font_paths(language) if "Bold" in font.name or style.random() < 0.2])
        if part == "numeral":
            text = random_number(content, int(style.integers(1, 3)))
        elif language == "eng" and style.random() < 0.6:
            text = random_initials(content, int(style.integers(3, 5)))
        else:
            text = invented_phrase(content, language)
        ink = text_mask(text, font, 56)
        if style.random() < 0.15:
            ink = cv2.morphologyEx(np.pad(ink, 2), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    return np.dstack([np.full_like(ink, round(tone)), ink])


def _shapes(rng: Generator) -> Pixels:
    ink = np.zeros((_SIDE, _SIDE), np.uint8)
    for _ in range(rng.integers(3, 6)):
        shape = np.zeros_like(ink)
        if rng.random() < 0.5:
            cv2.fillPoly(shape, [rng.integers(0, _SIDE, (rng.integers(3, 6), 2), np.int32)], 255)
        else:
            centre, radius = rng.integers(40, 80, 2).tolist(), int(rng.integers(15, 40))
            cv2.circle(shape, centre, radius, 255, int(rng.choice([-1, 6, 12])))
        ink ^= shape
    return cv2.GaussianBlur(ink, (3, 3), 0)


def _stamp(canvas: Array, figure: Pixels, box: Array, keep_shape: bool) -> None:
    room, own = box[1] - box[0], np.array(figure.shape[1::-1])
    size = np.minimum(room, own * (room / own).min() * (1 if keep_shape else 1.6)).astype(int).clip(1)
    left, top = box[0] + (room - size) // 2
    grey, alpha = cv2.split(cv2.resize(figure, size.tolist(), interpolation=cv2.INTER_AREA))
    place = canvas[top : top + size[1], left : left + size[0]]
    place += alpha / 255 * (grey - place)
