"""Training strips for the word reader: synthetic ones, and real ones seen anew."""

import string
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from inkmill.scene.strips import STRIP_HEIGHT, WIDTH_STEP, as_strip
from inkmill.vision.arrays import Array, Pixels
from inkmill.vision.boxes import corners, onto, transform_points
from inkmill_training.scene.dataset import WordCrop
from inkmill_training.scene.synthesis import camera
from inkmill_training.scene.synthesis.patterns import emblem, repeating
from inkmill_training.scene.synthesis.phrases import PhraseGenerator
from inkmill_training.scene.synthesis.typesetting import EM, LINE_HEIGHT, LineRenderer, RenderedLine, random_renderer
from inkmill_training.synthesis.augment import log_uniform
from inkmill_training.synthesis.sampling import pick
from inkmill_training.synthesis.text import (
    random_string,
)

# Pixels of a strip to a character, at the most and at the least.
_PITCH = (30, 9)
_STRAIGHTENED_MARGIN = 1.22
_LONE_CHARACTERS = string.ascii_letters + string.ascii_uppercase + 5 * string.digits


@dataclass(frozen=True)
class LabelledStrip:
    image: Pixels
    text: str
    controls: Array | None = None
    """Those that would straighten it, where they are known."""


def random_tracking(rng: Generator) -> float:
    return rng.uniform(-0.05, 0.06) if rng.random() < 0.85 else rng.uniform(0.05, 0.4)


def synthetic_strip(
    rng: Generator, width: int, phrases: PhraseGenerator, backgrounds: Sequence[Pixels]
) -> LabelledStrip:
    shape = (STRIP_HEIGHT, width)
    longest = width // _PITCH[1]
    bound = max(width // 15, 4) - (1 if width < 128 else 0)
    shortest = 1 if width <= 64 else int(rng.integers(width // _PITCH[0] - 1, bound))
    renderer, tracking = random_renderer(rng), random_tracking(rng)
    is_short = width <= 64 and rng.random() < 0.3
    text = (
        random_string(rng, _LONE_CHARACTERS, pick(rng, (1, 1, 2))) if is_short else phrases.line(rng, shortest, longest)
    )
    line = renderer.render(text, tracking, log_uniform(rng, 0.8, 2.2))
    canvas, box = _among_neighbours(line, renderer, tracking, phrases, rng)
    view = _random_view(box, width, rng)
    mask = cv2.warpPerspective(_reweighted(canvas, rng), view, shape[::-1])
    controls = _controls(box, view, width)
    if rng.random() < 0.06:
        mask, controls = _arched(mask, controls, rng)
    background_colour, colour = camera.sign_colours(rng)
    busy = np.abs(background_colour - colour).mean() / 255 * pick(rng, (0.1, 0.3, 0.6, 1.1)) * rng.random()
    background = cv2.addWeighted(
        camera.flat(background_colour, shape), 1 - busy, camera.texture(rng, backgrounds, shape), busy, 0
    )
    size = STRIP_HEIGHT * (1 + controls[1].mean()) / _STRAIGHTENED_MARGIN
    image = camera.paint_text(background, mask, colour, rng, size)
    if rng.random() < 0.3:
        image = camera.painted(image, camera.texture(rng, backgrounds, shape), _beyond_the_sign(box, view, shape, rng))
    legible = min(size / 7.5, width / len(line.text) / 4.2)
    blur = 1 if rng.random() < 0.25 else rng.uniform(1, max(legible, 1))
    return LabelledStrip(camera.photographed(image, rng, blur), line.text, controls)


def strip_without_text(rng: Generator, width: int, pictures: Sequence[Pixels]) -> LabelledStrip:
    image = camera.recoloured(camera.texture(rng, pictures, (STRIP_HEIGHT, width)), rng)
    if rng.random() < 0.4:
        mask = as_strip(emblem(rng) if width <= 64 else repeating(rng)[: rng.integers(30, 70)], width)
        background, colour = camera.sign_colours(rng)
        image = camera.paint_text(
            cv2.addWeighted(camera.flat(background, mask.shape), 0.7, image, 0.3, 0), mask, colour, rng, 30
        )
    return LabelledStrip(camera.photographed(image, rng, rng.uniform(1, 2)), "")


def real_strip(rng: Generator, width: int, word: WordCrop, backgrounds: Sequence[Pixels]) -> LabelledStrip:
    size = np.array([width, STRIP_HEIGHT])
    frame = corners(np.array([0, 0, *size]))
    room = rng.uniform((-0.02, -0.06), (0.05, 0.16), (4, 2)) * [[1, 1], [-1, 1], [-1, -1], [1, -1]] * size
    room[:, 0] += rng.normal(0, 2) * np.array([1, 1, -1, -1])
    view = cv2.getPerspectiveTransform(frame.astype(np.float32), (frame + room).astype(np.float32))
    image = cv2.warpPerspective(as_strip(word.image, width), view, size.tolist(), borderMode=cv2.BORDER_REPLICATE)
    if rng.random() < 0.3:
        share = min(0.4, rng.random() * float(image[:, :, 1].std()) / 120)
        image = cv2.addWeighted(image, 1 - share, camera.texture(rng, backgrounds, image.shape), share, 0)
    blur = rng.uniform(1, 2.6) if len(word.image) > 30 and rng.random() < 0.4 else 1
    return LabelledStrip(camera.photographed(camera.recoloured(image, rng), rng, blur), word.text)


def _among_neighbours(
    line: RenderedLine, renderer: LineRenderer, tracking: float, phrases: PhraseGenerator, rng: Generator
) -> tuple[Pixels, Array]:
    """The line on a canvas, perhaps with others above and below it and with rules; and its box there."""
    left, top, right, bottom = line.box
    canvas = np.zeros((3 * LINE_HEIGHT, line.mask.shape[1]), np.uint8)
    canvas[LINE_HEIGHT : 2 * LINE_HEIGHT] = line.mask
    if rng.random() < 0.45:
        other = renderer.render(phrases.line(rng, 4, 14), tracking)
        ink = other.mask[other.box[1] : other.box[3]]
        gap = int(rng.integers(2, 14))
        for row in pick(rng, ((0,), (1,), (0, 1))):
            start = LINE_HEIGHT + bottom + gap if row else max(LINE_HEIGHT + top - gap - len(ink), 0)
            under = canvas[start : start + len(ink), rng.integers(EM) :][:, : ink.shape[1]]
            np.maximum(under, ink[: len(under), : under.shape[1]], out=under)
    elif rng.random() < 0.15:
        row = LINE_HEIGHT + pick(rng, (bottom + int(rng.integers(1, 6)), top - int(rng.integers(5, 9))))
        canvas[row : row + rng.integers(1, 4)] = 255
    return canvas, np.array([left, LINE_HEIGHT + top, right, LINE_HEIGHT + bottom], float)


def _reweighted(canvas: Pixels, rng: Generator) -> Pixels:
    roll = rng.random()
    if roll < 0.16:
        return cv2.dilate(canvas, np.ones((pick(rng, (1, 2, 3)), pick(rng, (2, 3))), np.uint8))
    if roll < 0.18:
        return cv2.morphologyEx(canvas, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8))
    return canvas


def _random_view(box: Array, width: int, rng: Generator) -> Array:
    """From the canvas to a strip that holds the box loosely, tilted and in perspective."""
    frame, (length, height) = corners(box), box[2:] - box[:2]
    tilt = np.clip(rng.normal(0, pick(rng, (0.04, 0.1, 0.3, 0.5, 1))), -1.8, 1.8) * min(height, 0.45 * length)
    slant, taper = rng.normal(0, pick(rng, (0.03, 0.1, 0.25))) * height, rng.normal(0, 0.07) * height
    moved = frame + np.column_stack([[slant, slant, 0, 0], [taper / 2, tilt - taper / 2, tilt + taper / 2, -taper / 2]])
    margins = rng.uniform(-0.04, pick(rng, (0.08, 0.25, 0.45)), 4) * height * (1.3, 1, 1.3, 1)
    held = np.concatenate([moved.min(0) - margins[:2], moved.max(0) + margins[2:]])
    tilting = cv2.getPerspectiveTransform(frame.astype(np.float32), moved.astype(np.float32))
    return onto(held, np.array([0.0, 0, width, STRIP_HEIGHT])) @ tilting


def _controls(box: Array, view: Array, width: int) -> Array:
    (left, right), half = box[::2], STRIP_HEIGHT / 2
    along = left + (right - left) * np.linspace(-0.2, 1.2, 8)
    top, bottom = (transform_points(np.column_stack([along, np.full(8, y)]), view) for y in box[1::2])
    middle, reach = (top + bottom) / 2, (bottom - top) / 2 * _STRAIGHTENED_MARGIN
    columns = np.arange(WIDTH_STEP / 2, width, WIDTH_STEP)
    values = (middle[:, 1] / half - 1, reach[:, 1] / half - 1, reach[:, 0] / half)
    return np.array([np.interp(columns, middle[:, 0], value) for value in values], np.float32)


def _arched(mask: Pixels, controls: Array, rng: Generator) -> tuple[Pixels, Array]:
    height, width = mask.shape
    bend = rng.uniform(-0.45, 0.45)
    scale, across = 1 - abs(bend), np.linspace(-1, 1, width, dtype=np.float32)
    drop = bend * (2 * across**2 - 1)
    rows = ((np.linspace(-1, 1, height, dtype=np.float32)[:, None] - drop) / scale + 1) * (height - 1) / 2
    columns = np.tile(np.arange(width, dtype=np.float32), (height, 1))
    middle = controls[0] * scale + drop[WIDTH_STEP // 2 :: WIDTH_STEP]
    return cv2.remap(mask, columns, rows, cv2.INTER_LINEAR), np.array(
        [middle, (1 + controls[1]) * scale - 1, controls[2]]
    )


def _beyond_the_sign(box: Array, view: Array, shape: tuple[int, int], rng: Generator) -> Pixels:
    edge = box + rng.uniform(0.05, 0.6, 4) * (box[3] - box[1]) * (-1, -1, 1, 1)
    outline = (transform_points(corners(edge), view) * 8).astype(np.int32)
    return cv2.fillConvexPoly(np.full(shape, 255, np.uint8), outline, 0, cv2.LINE_AA, 3)
