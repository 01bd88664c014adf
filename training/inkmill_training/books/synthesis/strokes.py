"""Handwriting drawn from the middle lines of strokes, with changing pressure and joins between strokes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.metadata import PackageNotFoundError, files
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np
from fontTools.pens.recordingPen import RecordingPen
from fontTools.svgLib.path import parse_path
from numpy.random import Generator

from inkmill.errors import SetupError
from inkmill.vision.arrays import Array, Pixels

_DESIGN_SIZE = 109
_CANVAS = 160
_STROKE_POINTS, _JOIN_POINTS = 12, 4
_ALONG = np.linspace(0, 1, _STROKE_POINTS)
_CUBIC = np.array([[(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3] for t in np.linspace(0, 1, 7)])


@cache
def _stroke_files() -> dict[str, Path]:
    try:
        drawings = [file for file in files("kanjivg") or () if file.suffix == ".svg" and "-" not in file.stem]
    except PackageNotFoundError as error:
        raise SetupError("Training needs the strokes of KanjiVG: pip install kanjivg.") from error
    return {chr(int(file.stem, 16)): Path(file.locate()) for file in drawings}


@cache
def middle_lines(character: str) -> Array | None:
    """strokes x points x 2, in writing order and about the centre of a character one unit wide."""
    if character not in _stroke_files():
        return None
    paths = ElementTree.parse(_stroke_files()[character]).iterfind(".//{*}path")
    return np.array([_evenly_spaced(np.vstack(list(_curves(path.attrib["d"])))) for path in paths]) / _DESIGN_SIZE - 0.5


def _curves(path: str) -> Iterator[Array]:
    pen, last = RecordingPen(), (0, 0)
    parse_path(path, pen)
    for operation, points in pen.value:
        if points:
            yield _CUBIC @ np.array([last, *points]) if operation == "curveTo" else np.array(points)
            last = points[-1]


def _evenly_spaced(points: Array) -> Array:
    travelled = np.append(0, np.hypot(*np.diff(points, axis=0).T).cumsum())
    return np.column_stack([np.interp(_ALONG * travelled[-1], travelled, axis) for axis in points.T])


@dataclass(frozen=True)
class Hand:
    width: float
    contrast: float
    """How much thinner level strokes are than upright ones."""
    haste: float
    """From 0 for a regular hand to 1 for a running one, whose strokes are joined and rounded."""
    rise: float

    @classmethod
    def random(cls, rng: Generator, haste: float) -> "Hand":
        return cls(rng.uniform(0.045, 0.085), rng.uniform(0, 0.45), haste, rng.uniform(0.02, 0.2))

    def write(self, strokes: Array, rng: Generator, em: int) -> Pixels:
        strokes = self._displaced(strokes, rng)
        count = len(strokes)
        steps = np.gradient(strokes, axis=1)
        level = np.abs(steps[..., 0]) / np.hypot(steps[..., 0], steps[..., 1]).clip(1e-6)
        start, middle, end = rng.uniform((0.8, 0.7, 0.25), (1.35, 1.15, 1.35), (count, 3)).T[..., None]
        pressure = start * (1 - _ALONG) ** 2 + 2 * middle * _ALONG * (1 - _ALONG) + end * _ALONG**2
        widths = self.width * (9 / (count + 2)) ** 0.3 * pressure * (1 - self.contrast * level**2)
        leaps = np.roll(strokes[:, :1], -1, 0) - strokes[:, -1:]
        joins = strokes[:, -1:] + leaps * np.linspace(0, 1, _JOIN_POINTS + 2)[1:-1, None]
        joined = rng.random(count) < self.haste * (1.1 - 1.6 * np.hypot(*leaps[:, 0].T))
        join_widths = joined * self.width * rng.uniform(0.2, 0.65, count)
        path = np.hstack([strokes, joins]).reshape(-1, 2)[:-_JOIN_POINTS]
        widths = np.hstack([widths, np.repeat(join_widths[:, None], _JOIN_POINTS, 1)]).ravel()[:-_JOIN_POINTS]
        rounded = cv2.GaussianBlur(path, (1, 7), 0, sigmaY=0.3 + self.haste, borderType=cv2.BORDER_REPLICATE)
        points = ((rounded * 0.85 + 0.5) * _CANVAS).round().astype(int).tolist()
        thicknesses = np.ceil(np.minimum(widths[1:], 3 * widths[:-1]) * 0.8 * _CANVAS).astype(int).tolist()
        canvas = np.zeros((_CANVAS, _CANVAS), np.uint8)
        for first, second, thickness in zip(points, points[1:], thicknesses, strict=False):
            if thickness:
                cv2.line(canvas, first, second, 255, thickness)
        side = round(1.25 * em)
        return cv2.resize(canvas, (side, side), interpolation=cv2.INTER_AREA)

    def _displaced(self, strokes: Array, rng: Generator) -> Array:
        """Each stroke strays a little, and neighbouring ones, which make up a component, stray together."""
        count, middles = len(strokes), strokes.mean(1, keepdims=True)
        linear = np.eye(2) + rng.normal(0, 0.05 + 0.03 * self.haste, (count, 2, 2))
        strokes = (strokes - middles) @ linear + middles + rng.normal(0, 0.008, (count, 1, 2))
        strokes = strokes + np.sin(strokes @ rng.normal(0, 4, (2, 2)) + rng.uniform(0, 7, 2)) * 0.03
        strokes[..., 1] -= self.rise * strokes[..., 0]
        return strokes
