"""The recipe for the character classifier."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from inkmill.books.alphabet import NOT_A_CHARACTER
from inkmill.books.crops import cut_glyphs, cut_single, standardise
from inkmill.books.recognition import GlyphReader
from inkmill.books.roles import INVERTED
from inkmill.nets.inception_resnet import InceptionResNet
from inkmill.nets.models import Models
from inkmill.nets.weights import Description
from inkmill.vision.arrays import Array, Pixels
from inkmill.vision.boxes import areas, around, centres, intersections, overlaps, sizes
from inkmill_training.books.dataset import BookDataset
from inkmill_training.books.pages import BookPage, RealPageSampler
from inkmill_training.books.synthesis.generator import PageGenerator
from inkmill_training.loop import Recipe, infer
from inkmill_training.synthesis.augment import wobble

FLATNESS = 0.55
_BATCH = 384
_SHUFFLED_BATCHES = 16
_MIN_KEPT_SHARE = 0.13
_SHAPE, _REAL_SHAPE = (760, 500), (480, 448)
_LEAF_KINDS = {"woodblock": 10, "manuscript": 7, "punctuated": 2, "horizontal": 1}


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


class GlyphRecipe(Recipe):
    network: InceptionResNet
    learning_rate = 3e-3
    real_share = 0.36
    judge: GlyphReader | None = None
    """When fine-tuning, the bundled model, which picks the crops that are worth a step."""

    def __init__(self, data: Path, work: Path, licensed_only: bool = False) -> None:
        self.dataset = dataset = BookDataset(data, work, licensed_only)
        self.classes = {character: index for index, character in enumerate(dataset.alphabet)}
        self.arguments = {"classes": len(self.classes)}
        self.network = InceptionResNet(len(self.classes))
        self.pages = [page for page in dataset.pages(validation=False) if any(page.characters)]
        self.held_out = [labelled_crops(page, self.classes) for page in dataset.pages(validation=True)[::2]]

    def adapt_weights(self, state: dict[str, Tensor], description: Description) -> dict[str, Tensor]:
        """A new class starts with the weights that suit its look in the fonts, by a fit to the known classes."""
        self.judge = GlyphReader(Models(device="cpu").network("glyphs"))
        known, alphabet = description.settings["alphabet"], self.dataset.alphabet
        rows = dict(zip(known, torch.column_stack([state["classifier.weight"], state["classifier.bias"]]), strict=True))
        if added := [character for character in alphabet if character not in rows]:
            self.network.load_state_dict({k: v for k, v in state.items() if k.startswith("features")}, strict=False)
            examples = [character for character in known[1::8] if character in self.classes]
            looks, wanted = self._looks(examples), torch.stack([rows[character] for character in examples])
            fit = torch.linalg.solve(looks.T @ looks + 10 * torch.eye(looks.shape[1]), looks.T @ wanted)
            rows |= dict(zip(added, self._looks(added) @ fit, strict=True))
        head = torch.stack([rows[character] for character in alphabet])
        return state | {"classifier.weight": head[:, :-1], "classifier.bias": head[:, -1]}

    @torch.no_grad()
    def _looks(self, characters: list[str]) -> Tensor:
        """The mean embedding of each in a few fonts, and a one for the bias."""
        looks = torch.ones(len(characters), self.network.classifier.in_features + 1)
        for look, character in zip(looks, characters, strict=True):
            masks = [font.masks[character][0] for font in self.dataset.fonts if character in font.masks][:4]
            crops = standardise(np.concatenate([cut_single(255 - np.pad(mask, 2)) for mask in masks]))
            look[:-1] = self.network.eval().features(torch.from_numpy(crops)).flatten(1).mean(0)
        return looks

    def batches(self, rng: Generator) -> Iterator[Sequence[Array]]:
        return shuffled_batches((self._hardest(*part, rng) for part in self._crops(rng)), rng, _BATCH)

    def _hardest(self, crops: Pixels, labels: Array, rng: Generator) -> tuple[Array, ...]:
        """Importance sampling: reading a crop in 8 bits costs a tenth of training on it, and most are easy."""
        if self.judge is None:
            return crops, labels, np.ones(len(labels), np.float32)
        readings = self.judge.read(crops)
        right = (readings.probabilities * (self._judged_classes[readings.classes] == labels[:, None])).sum(1)
        right = np.where(labels == self.classes[NOT_A_CHARACTER], readings.no_character, right)
        shares = np.sqrt((1 - right).clip(_MIN_KEPT_SHARE**2, 1))
        kept = rng.random(len(labels)) < shares
        return crops[kept], labels[kept], (1 / shares[kept]).astype(np.float32)

    @cached_property
    def _judged_classes(self) -> Array:
        assert self.judge
        return np.array([self.classes.get(character, -1) for character in self.judge.alphabet])

    def _crops(self, rng: Generator) -> Iterator[tuple[Pixels, Array]]:
        generator = PageGenerator(self.dataset, rng, FLATNESS, real_share=0.2, kinds=_LEAF_KINDS)
        generator.numeral_page_share = 0.06
        sampler = RealPageSampler(self.pages, rng)
        # A few pages seen too often would only be learned by heart.
        real_share = self.real_share * min(1, len(self.pages) / 300)
        while True:
            if rng.random() < real_share:
                page = sampler.view(_REAL_SHAPE, rng.uniform(30, 44), roam=0)
            else:
                page = generator.page(_SHAPE, rng.uniform(28, 44), clutter=0.3)
            if rng.random() < 0.5:
                # Hands differ in how far level strokes rise, and in the proportions of a character's parts.
                height, width = page.image.shape
                centre, degrees, slant = np.array([width, height]) / 2, rng.normal(0, 2), rng.normal(-0.03, 0.07)
                page = page.window(centre, (height, width), np.ones(2), degrees, slant)
                page.image[:] = wobble(page.image, rng, rng.uniform(22, 40), rng.uniform(0.5, 1.8))
            yield labelled_crops(page, self.classes, rng)

    def loss(self, batch: Sequence[Tensor]) -> Tensor:
        crops, labels, weights = batch
        losses = functional.cross_entropy(self.network(crops).float(), labels, reduction="none")
        return (losses * weights).sum() / weights.sum()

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
