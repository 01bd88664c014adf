"""Teach the classifier one collection from a few corrected pages, with no fonts and no corpus at hand."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from rapidfuzz.distance import Levenshtein
from torch import Tensor, nn
from torch.nn import functional

from inkmill.books.crops import standardise
from inkmill.errors import UsageError
from inkmill.nets.inception_resnet import InceptionResNet
from inkmill.nets.torch_engine import load_module
from inkmill.nets.weights import read_description
from inkmill.page import UNREADABLE, Region
from inkmill.pipeline import Pipeline
from inkmill.vision.arrays import Array
from inkmill.vision.boxes import centres, sizes
from inkmill_training.books.crop_source import labelled_crops, shuffled_batches
from inkmill_training.books.pages import UNLABELLED, BookPage, RealPageSampler
from inkmill_training.evaluation import letters, read_page
from inkmill_training.loop import Recipe
from inkmill_training.truth import GroundTruthPage, proofread

_BATCH = 128
_NEW_CLASS_LEAD = 4
_LONGEST_DISAGREEMENT = 4
_STORED_GLYPH_SIZE = 48


@dataclass(frozen=True)
class Split:
    learned: list[GroundTruthPage]
    held_aside: list[GroundTruthPage]


def split_pages(pages: list[GroundTruthPage]) -> Split:
    """Every fifth page is held aside, and at least one."""
    if len(pages) < 2:
        raise UsageError("Learning a collection needs at least two corrected pages: one is held aside to check on.")
    fit = proofread(pages)
    held_aside = fit[min(2, len(fit) - 1) :: 5]
    return Split([page for page in pages if all(page is not other for other in held_aside)], held_aside)


def labelled_page(books: Pipeline, truth: GroundTruthPage) -> BookPage:
    """Our own boxes, each with the true character that lines up with it."""
    page = read_page(books, truth)
    glyphs = [region for region in page.regions if region.kind == "glyph"]
    boxes = np.array([glyph.box for glyph in glyphs], float).reshape(-1, 4)
    labels = [UNLABELLED] * len(glyphs)
    for text, members in _lines(truth, glyphs, centres(boxes) * (truth.width or page.width or 1) / (page.width or 1)):
        for step in Levenshtein.opcodes("".join(glyphs[index].text or "" for index in members), text):
            if step.tag == "equal" or (
                step.tag == "replace" and step.src_end - step.src_start <= _LONGEST_DISAGREEMENT
            ):
                for index, character in zip(
                    members[step.src_start : step.src_end], text[step.dest_start :], strict=False
                ):
                    labels[index] = UNLABELLED if character == UNREADABLE else character
    shrink = min(1, _STORED_GLYPH_SIZE / np.median(sizes(boxes))) if glyphs else 0.1
    with truth.open_scan() as scan:
        image = np.rot90(scan.pixels(longest_side=round(shrink * max(scan.size))), -page.rotation // 90).copy()
    return BookPage(image, boxes * image.shape[1] / (page.width or 1), np.zeros(len(boxes)), characters=labels)


def _lines(truth: GroundTruthPage, glyphs: list[Region], middles: Array) -> Iterator[tuple[str, list[int]]]:
    """Each true line with our characters inside it, or else the whole text with all of ours."""
    if not truth.lines or any(line.box is None for line in truth.lines):
        yield letters(truth.text), [index for index, glyph in enumerate(glyphs) if glyph.label != "margin"]
        return
    boxes = np.array([line.box for line in truth.lines], float)
    inside: Array = ((middles[:, None] >= boxes[:, :2]) & (middles[:, None] <= boxes[:, 2:])).min(2)
    nearest = np.where(inside, np.abs(middles[:, None, 0] - centres(boxes)[:, 0]), np.inf).argmin(1)
    for index, line in enumerate(truth.lines):
        yield letters(line.trusted or line.text), np.flatnonzero(inside[:, index] & (nearest == index)).tolist()


class CollectionRecipe(Recipe):
    """A few pages hold a few hundred of 16,000 characters. So the layer that names characters stays as it is, and the
    layers under it learn to see this hand as they see others, which helps with unseen characters too."""

    network: InceptionResNet
    learning_rate = 1e-4
    weight_decay = 0.0

    def __init__(self, weights: Path, pages: Sequence[BookPage]) -> None:
        self.pages = [page for page in pages if any(page.characters)]
        if not self.pages:
            raise UsageError("None of the true text lines up with characters on its image.")
        self.base = read_description(weights)
        known: str = self.base.settings["alphabet"]
        self.added = "".join(sorted({c for page in self.pages for c in page.characters if c} - set(known)))
        self.classes = {character: index for index, character in enumerate(known + self.added)}
        self.arguments = self.base.arguments | {"classes": len(self.classes)}
        network = load_module(weights)
        assert isinstance(network, InceptionResNet)
        self.network = network
        self._add_classes(len(known))

    def _add_classes(self, known: int) -> None:
        """A new character's weights start as the mean look of its examples."""
        old, new = self.network.classifier, nn.Linear(self.network.classifier.in_features, len(self.classes))
        crops, labels = map(
            np.concatenate, zip(*(labelled_crops(page, self.classes) for page in self.pages), strict=True)
        )
        with torch.no_grad():
            new.weight[:known], new.bias[:known] = old.weight, old.bias
            for index in range(known, len(self.classes)):
                looks = self.network.features(torch.from_numpy(standardise(crops[labels == index]))).flatten(1)
                direction = functional.normalize(looks.mean(0), dim=0)
                new.bias[index] = old.bias.median()
                rivals = old(looks).amax(1) - new.bias[index]
                new.weight[index] = direction * ((rivals + _NEW_CLASS_LEAD) / (looks @ direction)).median()
        is_new = (torch.arange(len(self.classes)) >= known)[:, None]
        new.weight.register_hook(lambda gradient: gradient * is_new.to(gradient.device))
        new.bias.requires_grad_(False)
        self.network.classifier = new

    def batches(self, rng: Generator) -> Iterator[Sequence[Array]]:
        sampler = RealPageSampler(self.pages, rng)
        views = (sampler.view((480, 448), rng.uniform(30, 44), roam=0) for _ in iter(int, 1))
        return shuffled_batches((labelled_crops(view, self.classes, rng) for view in views), rng, _BATCH)

    def loss(self, batch: Sequence[Tensor]) -> Tensor:
        # The statistics of one hand must not replace those of all the others.
        self.network.eval()
        return functional.cross_entropy(self.network(batch[0]).float(), batch[1])

    def validate(self) -> dict[str, float]:
        return {}

    def sources(self) -> dict[str, str]:
        return self.base.card.get("sources", {}) | {f"{len(self.pages)} corrected pages": "the user's own"}

    def settings(self) -> dict[str, Any]:
        return {"alphabet": "".join(self.classes)}
