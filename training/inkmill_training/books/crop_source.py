"""Labelled crops of single characters, from real and synthetic pages."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from inkmill.books.alphabet import NOT_A_CHARACTER
from inkmill.books.crops import CROP_SIZE, cut_glyphs, standardise
from inkmill.books.roles import INVERTED
from inkmill.vision.arrays import Array, Pixels
from inkmill.vision.boxes import areas, around, centres, intersections, overlaps, sizes
from inkmill_training.books.dataset import BookDataset
from inkmill_training.books.pages import BookPage, RealPageSampler
from inkmill_training.books.synthesis.generator import PageGenerator

BATCH_SIZE = 384
_SHUFFLED_BATCHES = 16
_REAL_SHARE = 0.4
_SHAPE, _REAL_SHAPE = (760, 500), (480, 448)
_LEAF_KINDS = {"woodblock": 11, "manuscript": 10, "punctuated": 2, "horizontal": 1}
_PHASES = np.linspace(0, np.pi, CROP_SIZE, dtype=np.float32)[:, None] * np.arange(1, 4, dtype=np.float32)


def labelled_crops(page: BookPage, classes: dict[str, int], rng: Generator | None = None) -> tuple[Pixels, Array]:
    """The page's known characters. With `rng`, boxes are as loose as a detector's, and some hold no character."""
    labels = np.array([classes.get(character, -1) for character in page.characters], np.int64)
    whole = (page.boxes[:, :2] > -2).all(1) & (page.boxes[:, 2:] < np.add(page.image.shape[::-1], 2)).all(1)
    chosen = whole & (labels >= 0)
    boxes, labels = page.boxes[chosen], labels[chosen]
    inverted = np.flatnonzero(page.attributes[chosen, INVERTED] == 1) if len(page.attributes) else np.zeros(0, int)
    if rng is not None and len(boxes):
        extents = sizes(boxes)
        boxes = boxes + rng.normal(0, rng.uniform(0.015, 0.06), boxes.shape) * extents.max(1, keepdims=True)
        strays = around(rng.random((8, 2)) * page.image.shape[::-1], rng.choice(extents, 8) * rng.uniform(0.5, 1.3))
        empty = overlaps(strays, page.boxes).max(1) < 0.25
        empty &= (intersections(strays, page.ignored).sum(1) < 0.1 * areas(strays)) & (centres(strays) > 0).all(1)
        boxes = np.vstack([boxes, strays[empty]])
        labels = np.append(labels, np.full(empty.sum(), classes[NOT_A_CHARACTER]))
    crops = cut_glyphs(page.image, boxes)
    crops[inverted] = 255 - crops[inverted]
    return crops, labels


def distorted(crops: Pixels, rng: Generator, amplitude: float) -> Pixels:
    """Change the proportions of each character's parts, by about `amplitude` pixels, and keep it in its box."""
    pinned, free = np.sin(_PHASES), np.cos(_PHASES - _PHASES[:, :1])
    waves = rng.normal(0, amplitude, (2, len(crops), 3, 3)) * np.outer([1, 0.7, 0.4], [1, 0.6, 0.35])
    down, across = pinned @ waves.astype(np.float32) @ free.T + np.arange(CROP_SIZE, dtype=np.float32)[:, None]
    warped = [
        cv2.remap(crop, columns.T, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        for crop, columns, rows in zip(crops, across, down, strict=True)
    ]
    return np.reshape(warped, crops.shape).astype(np.uint8)


def shuffled_batches(parts: Iterator[Sequence[Array]], rng: Generator, size: int) -> Iterator[Sequence[Array]]:
    """Mix the crops of many pages, so that a batch holds many styles."""
    while True:
        gathered, count = [], 0
        while count < size * _SHUFFLED_BATCHES:
            gathered.append(next(parts))
            count += len(gathered[-1][1])
        crops, *others = map(np.concatenate, zip(*gathered, strict=True))
        for chosen in rng.permutation(count)[: count - count % size].reshape(-1, size):
            yield standardise(crops[chosen]), *(values[chosen] for values in others)


class CropSource:
    """Labels are indices into the dataset's alphabet. `flatness` is as for `PageGenerator`."""

    def __init__(self, data: Path, work: Path, licensed_only: bool, flatness: float) -> None:
        self.dataset = dataset = BookDataset(data, work, licensed_only)
        self.flatness = flatness
        self.classes = {character: index for index, character in enumerate(dataset.alphabet)}
        self.pages = [page for page in dataset.pages(validation=False) if any(page.characters)]
        held_out = (labelled_crops(page, self.classes) for page in dataset.pages(validation=True)[::2])
        self.held_out = [(crops, labels) for crops, labels in held_out if len(labels)]

    def training_crops(self, rng: Generator) -> Iterator[tuple[Pixels, Array]]:
        generator = PageGenerator(self.dataset, rng, self.flatness, real_share=0.25, kinds=_LEAF_KINDS)
        generator.numeral_page_share, generator.clean_share = 0.06, 0.55
        sampler = RealPageSampler(self.pages, rng)
        # A few pages seen too often would only be learned by heart.
        real_share = _REAL_SHARE * min(1, len(self.pages) / 300)
        while True:
            if rng.random() < real_share:
                page = sampler.view(_REAL_SHAPE, rng.uniform(30, 44), roam=0)
            else:
                page = generator.page(_SHAPE, rng.uniform(28, 44), clutter=0.3)
            is_distorted = rng.random() < 0.6
            if is_distorted:
                # Hands differ in how far level strokes rise.
                height, width = page.image.shape
                centre, degrees, slant = np.array([width, height]) / 2, rng.normal(0, 2), rng.normal(-0.03, 0.07)
                page = page.window(centre, (height, width), np.ones(2), degrees, slant)
            crops, labels = labelled_crops(page, self.classes, rng)
            yield distorted(crops, rng, rng.uniform(0.4, 1.8)) if is_distorted else crops, labels
