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
from inkmill.books.crops import cut_single, standardise
from inkmill.books.recognition import GlyphReader
from inkmill.nets.inception_resnet import InceptionResNet
from inkmill.nets.models import Models
from inkmill.nets.weights import Description
from inkmill.vision.arrays import Array, Pixels
from inkmill_training.books.crop_source import BATCH_SIZE, CropSource, shuffled_batches
from inkmill_training.loop import Recipe, infer

_FLATNESS = 0.55
_MIN_KEPT_SHARE = 0.13


class GlyphRecipe(Recipe):
    network: InceptionResNet
    learning_rate = 3e-3
    judge: GlyphReader | None = None
    """When fine-tuning, the bundled model, which picks the crops that are worth a step."""

    def __init__(self, data: Path, work: Path, licensed_only: bool = False) -> None:
        self.source = CropSource(data, work, licensed_only, _FLATNESS)
        self.dataset, self.classes = self.source.dataset, self.source.classes
        self.arguments = {"classes": len(self.classes)}
        self.network = InceptionResNet(len(self.classes))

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
        parts = (self._hardest(*part, rng) for part in self.source.training_crops(rng))
        return shuffled_batches(parts, rng, BATCH_SIZE)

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

    def loss(self, batch: Sequence[Tensor]) -> Tensor:
        crops, labels, weights = batch
        losses = functional.cross_entropy(self.network(crops).float(), labels, reduction="none")
        return (losses * weights).sum() / weights.sum()

    def validate(self) -> dict[str, float]:
        right = [
            infer(self.network, standardise(crops)).argmax(1).cpu().numpy() == labels
            for crops, labels in self.source.held_out
        ]
        return {"unseen_books": round(float(np.concatenate(right).mean()), 4)} if right else {}

    def sources(self) -> dict[str, str]:
        return self.dataset.sources()

    def settings(self) -> dict[str, Any]:
        return {"alphabet": self.dataset.alphabet}
