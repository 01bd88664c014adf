"""The recipe for the character classifier."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from inkmill.books.crops import cut_glyphs, standardise
from inkmill.nets.inception_resnet import InceptionResNet
from inkmill.vision.arrays import Array, Pixels
from inkmill.vision.boxes import areas, around, centres, intersections, overlaps, sizes
from inkmill_training.books.dataset import BookDataset, BookPage, PageGenerator, RealPageSampler
from inkmill_training.books.synthesis.typesetting import NOT_A_CHARACTER
from inkmill_training.loop import Recipe, infer
from inkmill_training.synthesis.augment import wobble

FLATNESS = 0.55
_BATCH = 384
_SHUFFLED_BATCHES = 24
_SHAPE = (480, 448)


def labelled_crops(page: BookPage, classes: dict[str, int], rng: Generator | None = None) -> tuple[Pixels, Array]:
    """The page's known characters. With `rng`, boxes are as loose as a detector's, and some hold no character."""
    labels = np.array([classes.get(character, -1) for character in page.characters], np.int64)
    whole = (page.boxes[:, :2] > -2).all(1) & (page.boxes[:, 2:] < np.add(page.image.shape[::-1], 2)).all(1)
    boxes, labels = page.boxes[whole & (labels >= 0)], labels[whole & (labels >= 0)]
    if rng is not None and len(boxes):
        extents = sizes(boxes)
        boxes = boxes + rng.normal(0, rng.uniform(0.015, 0.06), boxes.shape) * extents.max(1, keepdims=True)
        strays = around(rng.random((12, 2)) * page.image.shape[::-1], rng.choice(extents, 12) * rng.uniform(0.5, 1.3))
        empty = overlaps(strays, page.boxes).max(1) < 0.25
        empty &= (intersections(strays, page.ignored).sum(1) < 0.1 * areas(strays)) & (centres(strays) > 0).all(1)
        boxes = np.vstack([boxes, strays[empty]])
        labels = np.append(labels, np.full(empty.sum(), classes[NOT_A_CHARACTER]))
    return cut_glyphs(page.image, boxes), labels


def shuffled_batches(parts: Iterator[tuple[Pixels, Array]], rng: Generator, size: int) -> Iterator[Sequence[Array]]:
    """Mix the crops of many pages, so that a batch holds many styles."""
    while True:
        gathered, count = [], 0
        while count < size * _SHUFFLED_BATCHES:
            gathered.append(next(parts))
            count += len(gathered[-1][1])
        crops, labels = map(np.concatenate, zip(*gathered, strict=True))
        for chosen in rng.permutation(count)[: count - count % size].reshape(-1, size):
            yield standardise(crops[chosen]), labels[chosen]


class GlyphRecipe(Recipe):
    learning_rate = 3e-3
    real_share = 0.33

    def __init__(self, data: Path, work: Path, licensed_only: bool = False) -> None:
        self.dataset = dataset = BookDataset(data, work, licensed_only)
        self.classes = {character: index for index, character in enumerate(dataset.alphabet)}
        self.arguments = {"classes": len(self.classes)}
        self.network = InceptionResNet(**self.arguments)
        self.pages = [page for page in dataset.pages(validation=False) if any(page.characters)]
        self.held_out = [labelled_crops(page, self.classes) for page in dataset.pages(validation=True)]

    def batches(self, rng: Generator) -> Iterator[Sequence[Array]]:
        return shuffled_batches(self._crops(rng), rng, _BATCH)

    def _crops(self, rng: Generator) -> Iterator[tuple[Pixels, Array]]:
        generator, sampler = (
            PageGenerator(self.dataset, rng, FLATNESS, real_share=0.15),
            RealPageSampler(self.pages, rng),
        )
        # A few pages seen too often would only be learned by heart.
        real_share = self.real_share * min(1, len(self.pages) / 300)
        while True:
            if rng.random() < real_share:
                page = sampler.view(_SHAPE, rng.uniform(30, 44), roam=0)
            else:
                page = generator.page(_SHAPE, rng.uniform(32, 48), edges=0.05, sparse=0.03, clutter=0.1)
            if rng.random() < 0.5:
                # Hands differ in how far level strokes rise, and in the proportions of a character's parts.
                page = page.window(np.array(_SHAPE[::-1]) / 2, _SHAPE, np.ones(2), slant=rng.normal(-0.03, 0.07))
                page.image[:] = wobble(page.image, rng, rng.uniform(22, 40), rng.uniform(0.5, 1.8))
            yield labelled_crops(page, self.classes, rng)

    def loss(self, batch: Sequence[Tensor]) -> Tensor:
        return functional.cross_entropy(self.network(batch[0]).float(), batch[1])

    def validate(self) -> dict[str, float]:
        right = [
            infer(self.network, standardise(crops)).argmax(1).cpu().numpy() == labels
            for crops, labels in self.held_out
            if len(labels)
        ]
        return {"unseen_books": round(float(np.concatenate(right).mean()), 4)} if right else {}

    def sources(self) -> dict[str, str]:
        return self.dataset.sources()

    def settings(self) -> dict[str, Any]:
        return {"alphabet": self.dataset.alphabet}
