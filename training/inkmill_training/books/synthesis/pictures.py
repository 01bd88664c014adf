"""Ink that is no text: woodcuts and seals."""

import cv2
import numpy as np
from numpy.random import Generator

from inkmill.vision.arrays import Array, Pixels
from inkmill_training.synthesis.augment import log_uniform, noise
from inkmill_training.synthesis.sampling import pick

_ALONG = np.linspace(0, 1, 12)[:, None]


def picture(rng: Generator, shape: tuple[int, int], size: float) -> Pixels:
    """`size` is that of the characters around it."""
    ink, thickness = np.zeros(shape, np.uint8), max(1, round(size * rng.uniform(0.03, 0.09)))
    for draw in rng.permutation(3)[: rng.integers(1, 3)]:
        (_landscape, _plant, _figures)[draw](ink, rng, size, thickness)
    return ink


def _curve(rng: Generator, start: Array, end: Array, bend: float) -> Array:
    middle = (start + end) / 2 + rng.normal(0, bend, 2) * np.hypot(*(end - start))
    curve: Array = (1 - _ALONG) ** 2 * start + 2 * _ALONG * (1 - _ALONG) * middle + _ALONG**2 * end
    return curve


def _trace(ink: Pixels, curves: list[Array], thickness: int) -> None:
    cv2.polylines(ink, [curve.astype(np.int32) for curve in curves], False, 255, thickness, cv2.LINE_AA)


def _landscape(ink: Pixels, rng: Generator, size: float, thickness: int) -> None:
    grain = max(4, size * log_uniform(rng, 0.4, 3))
    relief = cv2.GaussianBlur(noise(rng, ink.shape, (grain, grain * log_uniform(rng, 0.4, 2.5))), (0, 0), grain / 4)
    lines = np.sin(relief * rng.uniform(3, 14)) > 1 - thickness / size * rng.uniform(2, 6)
    ink[lines & (noise(rng, ink.shape, 2 * grain) > rng.uniform(-1.5, 0.5))] = 255


def _plant(ink: Pixels, rng: Generator, size: float, thickness: int) -> None:
    extent, blade = np.array(ink.shape[::-1]), size * log_uniform(rng, 0.4, 2)
    root, slimness, filled = extent * (rng.uniform(0.3, 0.7), 0.95), rng.uniform(0.12, 0.45), rng.random() < 0.2
    for _ in range(rng.integers(3, 12)):
        stem = _curve(rng, root + rng.normal(0, size, 2), extent * rng.uniform(0.05, (0.95, 0.7)), 0.2)
        _trace(ink, [stem, stem + pick(rng, (0, 2 * thickness + 1))], thickness)
        for base in stem[rng.integers(3, 12, rng.integers(1, 14))]:
            reach = rng.normal(0, blade, 2)
            swell = np.sin(_ALONG * np.pi) * reach[::-1] * (slimness, -slimness)
            outline = np.vstack([base + _ALONG * reach + swell, (base + _ALONG * reach - swell)[::-1]])
            cv2.fillPoly(ink, [outline.astype(np.int32)], 255 if filled else 0)
            _trace(ink, [outline, base + _ALONG * reach * pick(rng, (0, 0.8))], thickness)


def _figures(ink: Pixels, rng: Generator, size: float, thickness: int) -> None:
    """Folds of cloth, heads, tiles and hatching."""
    extent = np.array(ink.shape[::-1])
    for _ in range(2 + min(int(ink.size / size**2 / rng.uniform(4, 15)), 40)):
        middle, reach = extent * rng.uniform(0.1, 0.9, 2), rng.normal(0, size * log_uniform(rng, 0.6, 3), 2)
        curve, step = _curve(rng, middle - reach, middle + reach, pick(rng, (0, 0.3, 0.6))), rng.normal(0, size / 4, 2)
        folds = [curve + index * step + rng.normal(0, 1, 2) for index in range(rng.integers(1, 8))]
        _trace(
            ink,
            folds + ([np.array(row) for row in zip(*folds, strict=True)][::2] if rng.random() < 0.2 else []),
            thickness,
        )
        axes = (rng.uniform(0.1, 0.8, 2) * size).astype(int).tolist()
        end, line = (360, -1) if rng.random() < 0.15 else (rng.uniform(120, 420), thickness)
        cv2.ellipse(ink, curve[0].astype(int).tolist(), axes, rng.uniform(0, 180), 0, end, 255, line)


def seal(rng: Generator, side: int, characters: list[Pixels]) -> Pixels:
    """Mirrored and stretched characters, or a maze, pass for seal script."""
    rows, columns = pick(rng, ((2, 2), (2, 2), (3, 2), (3, 3), (2, 1), (3, 1)))
    width = side if columns > 1 else side // 2
    if rng.random() < 0.3:
        maze = np.abs(noise(rng, (side, width), max(2, side / rng.uniform(6, 14)))) < 0.25
        face: Pixels = maze.astype(np.uint8) * 255
    else:
        cells = [cv2.resize(pick(rng, characters), (32, 32)) for _ in range(rows * columns)]
        cells = [np.hstack([cell[:, :16], cell[:, 15::-1]])[::-1] for cell in cells]
        face = np.block([cells[row::rows] for row in range(rows)])
        face = cv2.resize(
            np.pad(cv2.dilate(face, np.ones((2, 2), np.uint8)), 6), (width, side), interpolation=cv2.INTER_AREA
        )
    line = max(1, round(side * rng.uniform(0.02, 0.12)))
    if rng.random() < 0.2:
        ellipse = (width / 2, side / 2), (width - line, side - line), 0
        face &= cv2.ellipse(np.zeros_like(face), ellipse, 255, -1)
        return cv2.ellipse(face, ellipse, 255, line)
    if rng.random() < 0.35:
        return 255 - face
    return cv2.rectangle(face, (0, 0), (width - 1, side - 1), 255, line)
