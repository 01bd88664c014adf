"""Handwriting drawn from the middle lines of strokes, with changing pressure and joins between strokes."""

import json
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

_KANJIVG_SIZE, _HANZI_WRITER_SIZE, _HANZI_WRITER_MIDDLE = 109, 1060, (512, 388)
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
def japanese_strokes(character: str) -> Array | None:
    """strokes x points x 2, in writing order and about the centre of a character one unit wide."""
    if character not in _stroke_files():
        return None
    paths = ElementTree.parse(_stroke_files()[character]).iterfind(".//{*}path")
    lines = [_evenly_spaced(np.vstack(list(_curves(path.attrib["d"])))) for path in paths]
    return np.array(lines) / _KANJIVG_SIZE - 0.5


@cache
def chinese_strokes(folder: Path, character: str) -> Array | None:
    """The same from Hanzi Writer's data, whose forms and stroke order are those of Chinese regular script."""
    if not (path := folder / f"{character}.json").is_file():
        return None
    lines = [_evenly_spaced(np.array(line, float)) for line in json.loads(path.read_bytes())["medians"]]
    return (np.array(lines) - _HANZI_WRITER_MIDDLE) * (1, -1) / _HANZI_WRITER_SIZE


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
    unsteadiness: float

    @classmethod
    def random(cls, rng: Generator, haste: float) -> "Hand":
        return cls(rng.uniform(0.04, 0.088), rng.uniform(0, 0.5), haste, rng.uniform(0, 0.24), rng.uniform(0.8, 1.9))

    def write(self, strokes: Array, rng: Generator, em: int) -> Pixels:
        strokes = self._displaced(self._abridged(strokes, rng), rng)
        count = len(strokes)
        steps = np.gradient(strokes, axis=1)
        level = np.abs(steps[..., 0]) / np.hypot(steps[..., 0], steps[..., 1]).clip(1e-6)
        start, middle, end = rng.uniform((0.8, 0.7, 0.25), (1.35, 1.15, 1.35), (count, 3)).T[..., None]
        pressure = start * (1 - _ALONG) ** 2 + 2 * middle * _ALONG * (1 - _ALONG) + end * _ALONG**2
        widths = self.width * (9 / (count + 2)) ** 0.3 * pressure * (1 - self.contrast * level**2)
        leaps = np.roll(strokes[:, :1], -1, 0) - strokes[:, -1:]
        joins = strokes[:, -1:] + leaps * np.linspace(0, 1, _JOIN_POINTS + 2)[1:-1, None]
        joined = rng.random(count) < self.haste * (1.35 - 1.7 * np.hypot(*leaps[:, 0].T))
        join_widths = joined * self.width * rng.uniform(0.2, 0.6 + 0.3 * self.haste, count)
        path = np.hstack([strokes, joins]).reshape(-1, 2)[:-_JOIN_POINTS]
        widths = np.hstack([widths, np.repeat(join_widths[:, None], _JOIN_POINTS, 1)]).ravel()[:-_JOIN_POINTS]
        rounded = cv2.GaussianBlur(path, (1, 11), 0, sigmaY=0.3 + 1.7 * self.haste, borderType=cv2.BORDER_REPLICATE)
        points = ((rounded * 0.85 + 0.5) * _CANVAS).round().astype(int).tolist()
        thicknesses = np.ceil(np.minimum(widths[1:], 3 * widths[:-1]) * 0.8 * _CANVAS).astype(int).tolist()
        canvas = np.zeros((_CANVAS, _CANVAS), np.uint8)
        for first, second, thickness in zip(points, points[1:], thicknesses, strict=False):
            if thickness:
                cv2.line(canvas, first, second, 255, thickness)
        side = round(1.25 * em)
        return cv2.resize(canvas, (side, side), interpolation=cv2.INTER_AREA)

    def _abridged(self, strokes: Array, rng: Generator) -> Array:
        """Haste leaves out short strokes of a crowded character, and makes dots of others."""
        count, middles = len(strokes), strokes.mean(1, keepdims=True)
        is_short = np.hypot(*np.diff(strokes, axis=1).T).sum(0) < 0.3
        dotted = is_short & (rng.random(count) < 0.4 * self.haste)
        strokes = (strokes - middles) * np.where(dotted, rng.uniform(0.45, 0.8, count), 1)[:, None, None] + middles
        return strokes[~is_short | (rng.random(count) > self.haste * min(0.015 * (count - 7), 0.2))]

    def _displaced(self, strokes: Array, rng: Generator) -> Array:
        """Each stroke strays and bows a little, and those of one component, written in a row, stray together."""
        count, middles, spread = len(strokes), strokes.mean(1, keepdims=True), self.unsteadiness
        linear = np.eye(2) + rng.normal(0, spread * (0.05 + 0.03 * self.haste), (count, 2, 2))
        drift = rng.normal(0, 0.006 * spread, (count, 1, 2)).cumsum(0)
        bows = rng.normal(0, 0.008 * spread, (count, 1, 2)) * np.sin(np.pi * _ALONG)[:, None]
        strokes = (strokes - middles) @ linear + middles + rng.normal(0, 0.008, (count, 1, 2))
        strokes += drift - drift.mean(0) + bows
        strokes += np.sin(strokes @ rng.normal(0, 4, (2, 2)) + rng.uniform(0, 7, 2)) * 0.032 * spread
        strokes[..., 1] -= self.rise * strokes[..., 0]
        return strokes
