"""Print a synthetic leaf on paper and let it age: uneven ink, seals, stains, pictures and show-through."""

import cv2
import numpy as np
from numpy.random import Generator

from inkmill.books.roles import NOTE
from inkmill.vision.arrays import Array, Pixels
from inkmill.vision.boxes import areas, intersections
from inkmill_training.books.synthesis.typesetting import Leaf, stamp
from inkmill_training.synthesis.augment import log_uniform, noise, scan, wobble


def print_leaf(leaf: Leaf, rng: Generator, size: float, clutter: float) -> Pixels:
    """The scan of `leaf`. `clutter` is the probability of things that are not text; what they hide leaves `leaf`."""
    clean = leaf.ink.copy()
    if rng.random() < 0.5 * clutter:
        _draw_picture(leaf, rng, size)
    if leaf.boxes and rng.random() < 0.08:
        _invert_label(leaf, rng, size)
    # Wear that a body character survives would wipe out a note.
    detail = 0.62 * size if NOTE in leaf.roles else size
    ink = _inked(leaf.ink, rng, detail)
    if rng.random() < 0.25:
        behind = cv2.GaussianBlur(np.ascontiguousarray(clean[:, ::-1]), (0, 0), size * rng.uniform(0.02, 0.06))
        ink = np.maximum(ink, behind * np.float32(rng.uniform(0.05, 0.3) / 255))
    for _ in range(rng.poisson(clutter + 0.2)):
        _add_seal(ink, clean, rng, size)
    if rng.random() < 0.4:
        specks = noise(rng, ink.shape, max(1.5, size * log_uniform(rng, 0.04, 0.5)))
        ink = np.maximum(ink, ((specks - rng.uniform(1.7, 2.6)) * 4).clip(0, rng.uniform(0.4, 1)))
    white = rng.uniform(120, 265)
    paper = white + noise(rng, ink.shape, size * log_uniform(rng, 0.7, 10)) * rng.uniform(0, 0.09 * white)
    page = paper * (1 - ink * rng.triangular(0.3, 0.9, 1))
    if rng.random() < 0.6 * clutter:
        _add_surround(page, leaf, rng)
    image = scan(cv2.convertScaleAbs(page), rng, detail)
    return 255 - image if rng.random() < 0.01 else image


def _inked(ink: Pixels, rng: Generator, size: float) -> Array:
    """Ink cover from 0 to 1: bent, thickened or thinned, and worn."""
    ink = wobble(ink, rng, size * rng.uniform(0.25, 0.6), size * rng.uniform(0.008, 0.036))
    if size > 26 and rng.random() < 0.25:
        ink = cv2.dilate(ink, np.ones([(2, 1), (1, 2), (2, 2)][rng.integers(3)], np.uint8))
    soft = cv2.GaussianBlur(ink, (0, 0), max(0.3, size * rng.uniform(0.008, 0.024))) * np.float32(1 / 255)
    pressure = 1 + noise(rng, ink.shape, size * log_uniform(rng, 0.4, 4)) * rng.uniform(0, 0.25)
    pressure += noise(rng, ink.shape, max(1, size * rng.uniform(0.04, 0.12))) * rng.uniform(0, 0.22)
    cover = ((soft * pressure - rng.uniform(0.04, 0.28)) * rng.uniform(1.3, 2.8)).clip(0, 1)
    if rng.random() < 0.4:
        # Wood grain wears a block away in level streaks.
        grain = max(1, size * rng.uniform(0.03, 0.12))
        streaks = noise(rng, ink.shape, (grain, grain * rng.choice([1, 2, 8])))
        cover *= ((streaks + rng.uniform(0.8, 1.9)) * rng.uniform(0.6, 2)).clip(0, 1)
    return cover


def _add_seal(ink: Array, text: Pixels, rng: Generator, size: float) -> None:
    """A seal or watermark; scrambled scraps of the leaf's own text pass for seal script."""
    side = int(min(size * log_uniform(rng, 1.3, 6), min(ink.shape) - 1))
    if rng.random() < 0.5:
        seal = (np.abs(noise(rng, (side, side), max(2, side / rng.uniform(6, 14)))) < 0.25).astype(np.float32)
    else:
        scrap = int(min(size * rng.uniform(2, 4), min(ink.shape) - 1))
        y, x = (rng.integers(extent - scrap) for extent in ink.shape)
        seal = cv2.resize(cv2.flip(text[y : y + scrap, x : x + scrap].T, -1), (side, side)) / np.float32(255)
    cv2.rectangle(seal, (0, 0), (side - 1, side - 1), 1, max(1, side // 12))
    seal = 1 - seal if rng.random() < 0.3 else seal
    y, x = (rng.integers(extent - side) for extent in ink.shape)
    area = ink[y : y + side, x : x + side]
    area += (1 - area) * seal * (rng.uniform(0.15, 0.6) if area.mean() > 0.05 else rng.uniform(0.3, 1))


def _draw_picture(leaf: Leaf, rng: Generator, size: float) -> None:
    """Replace a part of the leaf with the outlines and hatching of a woodcut, or with a colour target."""
    height, width = (int(side * rng.uniform(0.25, 0.9)) for side in leaf.ink.shape)
    top, left = rng.integers(leaf.ink.shape[0] - height), rng.integers(leaf.ink.shape[1] - width)
    _clear(leaf, np.array([left, top, left + width, top + height]))
    shape, grain = (height, width), max(4, size * log_uniform(rng, 0.4, 3))
    if rng.random() < 0.15:
        patches = rng.integers(0, 256, rng.integers(2, 7, 2), np.uint8)
        picture = cv2.resize(patches, (width, height), interpolation=cv2.INTER_NEAREST)
    else:
        relief = cv2.GaussianBlur(noise(rng, shape, (grain, grain * log_uniform(rng, 0.4, 2.5))), (0, 0), grain / 4)
        lines = np.sin(relief * rng.uniform(3, 14)) > rng.uniform(0.5, 0.9)
        picture = (lines & (noise(rng, shape, grain) > rng.uniform(-1.5, 0.3))).astype(np.uint8) * 255
        for _ in range(rng.integers(40)):
            centre, axes = rng.integers((width, height)).tolist(), rng.integers(2, 3 + int(1.5 * size), 2).tolist()
            cv2.ellipse(
                picture, centre, axes, rng.uniform(0, 180), 0, rng.uniform(60, 360), 255, max(1, int(size / 18))
            )
    stamp(leaf.ink, picture, left, top)


def _clear(leaf: Leaf, area: Array) -> None:
    """Erase an area, and whole every character that it touches."""
    boxes = np.array(leaf.boxes).reshape(-1, 4)
    touched = intersections(boxes, area[None])[:, 0] > 0.05 * areas(boxes)
    for x0, y0, x1, y1 in np.vstack([boxes[touched], area]).round().clip(0).astype(int):
        leaf.ink[y0:y1, x0:x1] = 0
    for index in np.flatnonzero(touched)[::-1]:
        del leaf.boxes[index], leaf.roles[index], leaf.characters[index]


def _invert_label(leaf: Leaf, rng: Generator, size: float) -> None:
    """White characters on a black block, as headwords often are."""
    for first in rng.integers(len(leaf.boxes), size=3):
        boxes = np.array(leaf.boxes[first : first + rng.integers(1, 3)])
        if np.ptp(boxes[:, 0]) < size / 3:
            x0, y0 = (boxes[:, :2].min(0) - 0.08 * size).clip(0).astype(int)
            x1, y1 = (boxes[:, 2:].max(0) + 0.1 * size).clip(0).astype(int)
            leaf.ink[y0:y1, x0:x1] = 255 - leaf.ink[y0:y1, x0:x1]


def _add_surround(page: Array, leaf: Leaf, rng: Generator) -> None:
    """The scanner's bed, beyond the text on some sides."""
    boxes = np.array(leaf.boxes or [(0, 0, 0, 0)]).clip(0)
    (x0, y0), (x1, y1) = boxes[:, :2].min(0) * rng.random(2), boxes[:, 2:].max(0) + rng.uniform(1, 40, 2)
    tone = rng.choice([rng.uniform(0, 50), rng.uniform(0, 255), 255])
    for side in (np.s_[: int(y0)], np.s_[int(y1) :], np.s_[:, : int(x0)], np.s_[:, int(x1) :]):
        if rng.random() < 0.7:
            page[side] = tone
