"""Print a synthetic leaf on paper and let it age: uneven ink, seals, stains, wormholes and show-through."""

import cv2
import numpy as np
from numpy.random import Generator

from inkmill.books.roles import NOTE, SEAL
from inkmill.vision.arrays import Array, Pixels
from inkmill_training.books.pages import UNLABELLED
from inkmill_training.books.synthesis.canvas import Area, Canvas
from inkmill_training.books.synthesis.furniture import add_watermark, lay_on_bed
from inkmill_training.books.synthesis.pictures import seal
from inkmill_training.books.synthesis.typesetting import Typesetter
from inkmill_training.synthesis.augment import log_uniform, noise, scan, wobble
from inkmill_training.synthesis.sampling import pick

_STONE_SHARE = 0.12


def print_leaf(setter: Typesetter, clutter: float) -> Pixels:
    """The scan of the typesetter's canvas, whose truth it updates. `clutter` scales all that is not text."""
    rng, canvas, size = setter.rng, setter.canvas, setter.size
    clean = canvas.ink.copy()
    if canvas.glyphs and rng.random() < 0.25 * clutter:
        _spoil_characters(canvas, rng)
    # Wear that a body character survives would wipe out a note.
    detail = 0.62 * size if any(glyph.kind == NOTE for glyph in canvas.glyphs) else size
    ink = _inked(canvas.ink, rng, detail)
    if rng.random() < 0.35:
        behind = np.roll(clean[:, ::-1], rng.normal(0, pick(rng, (0.3, 0.3, 4)) * size, 2).astype(int), (0, 1))
        behind = cv2.GaussianBlur(behind, (0, 0), size * rng.uniform(0.02, 0.07))
        ink = np.maximum(ink, behind * np.float32(rng.uniform(0.05, 0.36) / 255))
    for _ in range(rng.poisson(0.6 * clutter + 0.1)):
        _add_seal(ink, setter)
    is_stone = rng.random() < _STONE_SHARE * clutter
    if is_stone:
        ink = np.maximum(ink, _stone(rng, ink.shape, size))
    elif rng.random() < 0.4:
        specks = noise(rng, ink.shape, max(1.5, size * log_uniform(rng, 0.04, 0.5)))
        specks += noise(rng, ink.shape, 4 * size) * rng.uniform(0, 0.5)
        ink = np.maximum(ink, ((specks - rng.uniform(1.8, 2.8)) * 4).clip(0, rng.uniform(0.4, 1)))
    if rng.random() < 0.2 * clutter:
        _add_wormholes(ink, rng, size)
    white = rng.uniform(120, 265)
    paper = white + noise(rng, ink.shape, size * log_uniform(rng, 0.7, 10)) * rng.uniform(0, 0.09 * white)
    page = paper * (1 - ink * rng.triangular(0.35, 0.9, 1))
    # A rubbing is first seen as it is, and then as its negative.
    if is_stone and rng.random() < 0.5:
        page = white + rng.uniform(5, 50) - page
        for glyph in canvas.glyphs:
            glyph.inverted = not glyph.inverted
    page = scan(cv2.convertScaleAbs(page.clip(0)), rng, detail).astype(np.float32)
    if rng.random() < 0.45 * clutter:
        page = lay_on_bed(page, setter)
    if rng.random() < 0.2 * clutter:
        add_watermark(page, setter)
    return cv2.convertScaleAbs(page.clip(0))


def print_cleanly(setter: Typesetter) -> Pixels:
    """Without wear, so that the shapes are all that is hard."""
    rng, ink, size = setter.rng, setter.canvas.ink, setter.size
    cover = ink * (1 + noise(rng, ink.shape, size * log_uniform(rng, 0.2, 2)) * rng.uniform(0, 0.22))
    cover = (cover * np.float32(rng.uniform(0.9, 1.8) / 255)).clip(0, 1)
    page = rng.uniform(150, 255) * (1 - cover * rng.uniform(0.55, 1))
    return scan(cv2.convertScaleAbs(page), rng, 0.7 * size)


def _inked(ink: Pixels, rng: Generator, size: float) -> Array:
    """Ink cover from 0 to 1: bent, thickened or thinned, and worn."""
    ink = wobble(ink, rng, size * rng.uniform(0.25, 0.6), size * rng.uniform(0.004, 0.034))
    if size > 26 and rng.random() < 0.25:
        ink = cv2.dilate(ink, np.ones([(2, 1), (1, 2), (2, 2)][rng.integers(3)], np.uint8))
    soft = cv2.GaussianBlur(ink, (0, 0), max(0.3, size * rng.uniform(0.008, 0.024))) * np.float32(1 / 255)
    pressure = 1 + noise(rng, ink.shape, size * log_uniform(rng, 0.4, 4)) * rng.uniform(0, 0.25)
    pressure += noise(rng, ink.shape, max(1, size * rng.uniform(0.04, 0.12))) * rng.uniform(0, 0.22)
    cover = ((soft * pressure - rng.uniform(0.04, 0.28) * min(1, size / 24)) * rng.uniform(1.3, 2.8)).clip(0, 1)
    if rng.random() < 0.35:
        # Wood grain wears a block away in level streaks.
        grain = max(1, size * rng.uniform(0.03, 0.12))
        streaks = noise(rng, ink.shape, (grain, grain * rng.choice([1, 2, 8])))
        cover *= ((streaks + rng.uniform(0.8, 1.9)) * rng.uniform(0.6, 2)).clip(0, 1)
    return cover


def _stone(rng: Generator, shape: tuple[int, ...], size: float) -> Array:
    """The grain and the flaws of a stele, which take no ink, as its characters take none."""
    grain = noise(rng, shape, max(1.2, size * log_uniform(rng, 0.02, 0.12)))
    grain += noise(rng, shape, max(2, size * log_uniform(rng, 0.15, 0.6))) * rng.uniform(0, 0.7)
    grain += noise(rng, shape, size * log_uniform(rng, 1.5, 6)) * rng.uniform(0.1, 0.8)
    return ((grain - rng.uniform(0, 1.6)) * rng.uniform(0.2, 0.9)).clip(0, rng.uniform(0.5, 1))


def _spoil_characters(canvas: Canvas, rng: Generator) -> None:
    """Blotted or half worn away, a character still has its place."""
    for index in rng.integers(len(canvas.glyphs), size=1 + len(canvas.glyphs) // 40):
        glyph = canvas.glyphs[index]
        area = canvas.ink[glyph.box.window]
        if area.size and glyph.kind <= NOTE:
            area[noise(rng, area.shape, max(2, len(area) / 4)) > rng.uniform(0, 0.7)] = rng.choice([0, 255])
            glyph.text = UNLABELLED


def _add_seal(ink: Array, setter: Typesetter) -> None:
    rng = setter.rng
    side = int(min(setter.size * log_uniform(rng, 1.3, 6), min(ink.shape) - 1))
    masks = [mask for _ in range(9) if (mask := setter.mask_of(next(setter.text))) is not None]
    if not masks:
        return
    face = seal(rng, side, masks)
    top, left = (int(rng.integers(extent - side)) for extent in ink.shape)
    place = Area(left, top, left + face.shape[1], top + side)
    area = ink[place.window]
    strength = rng.uniform(0.2, 0.65) if area.mean() > 0.05 else rng.uniform(0.3, 1)
    area += (1 - area) * face * (strength / 255) * (1 + 0.2 * noise(rng, area.shape, 3)).clip(0, 1)
    setter.canvas.areas.append((SEAL, place))


def _add_wormholes(ink: Array, rng: Generator, size: float) -> None:
    tone = rng.uniform(0.25, 1)
    for _ in range(rng.integers(2, 20)):
        steps = rng.normal(0, size / 5, (rng.integers(2, 14), 2)) + rng.normal(0, size / 8, 2)
        track = rng.beta(0.5, 0.5, 2) * ink.shape[::-1] + steps.cumsum(0)
        cv2.polylines(ink, [track.astype(np.int32)], False, tone, max(1, round(size * rng.uniform(0.04, 0.22))))
