"""The recipe for the small classifier that reads the common, clear characters first."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from inkmill.books.alphabet import ANY_OTHER, NOT_A_CHARACTER
from inkmill.books.crops import standardise
from inkmill.books.recognition import MIN_EASY_PROBABILITY
from inkmill.nets.inception_resnet import InceptionResidual, InceptionResNet
from inkmill.nets.models import Models
from inkmill.nets.torch_engine import load_module
from inkmill.nets.weights import read_description
from inkmill.vision.arrays import Array
from inkmill_training.books.crop_source import BATCH_SIZE, CropSource, shuffled_batches
from inkmill_training.loop import Recipe, infer

_COMMON_CHARACTERS = 3582
_FLATNESS = 0.65
_DEPTHS = (0, 0, 0)


class EasyGlyphRecipe(Recipe):
    """The network of `glyphs` without its residual blocks. All but the commonest characters are one class."""

    network: InceptionResNet
    learning_rate = 3e-3

    def __init__(self, data: Path, work: Path, licensed_only: bool = False) -> None:
        self.source = source = CropSource(data, work, licensed_only, _FLATNESS)
        counts = source.dataset.han_counts
        common = sorted(counts.keys() & source.classes.keys(), key=lambda character: (-counts[character], character))
        self.alphabet = NOT_A_CHARACTER + ANY_OTHER + "".join(common[:_COMMON_CHARACTERS])
        own = {character: index for index, character in enumerate(self.alphabet)}
        self.own_class = np.array([own.get(character, own[ANY_OTHER]) for character in source.classes])
        self.arguments = {"classes": len(self.alphabet), "depths": _DEPTHS}
        self.network = InceptionResNet(len(self.alphabet), depths=_DEPTHS)

    def load_backbone(self) -> None:
        """From the bundled `glyphs`, which has seen sources without a licence."""
        if self.source.dataset.licensed_only:
            return
        path = Models().path("glyphs")
        large, alphabet = load_module(path), read_description(path).settings["alphabet"]
        assert isinstance(large, InceptionResNet)
        kept = [layer for layer in large.features if not isinstance(layer, InceptionResidual)]
        self.network.features.load_state_dict(torch.nn.Sequential(*kept).state_dict())
        rows = [max(alphabet.find(character), 0) for character in self.alphabet]
        self.network.classifier.load_state_dict({k: v[rows] for k, v in large.classifier.state_dict().items()})

    def batches(self, rng: Generator) -> Iterator[Sequence[Array]]:
        parts = ((crops, self.own_class[labels]) for crops, labels in self.source.training_crops(rng))
        return shuffled_batches(parts, rng, BATCH_SIZE)

    def loss(self, batch: Sequence[Tensor]) -> Tensor:
        return functional.cross_entropy(self.network(batch[0]).float(), batch[1])

    def validate(self) -> dict[str, float]:
        """The share of the crops that it would settle, and the share of those that are right."""
        settled = right = count = 0
        for crops, labels in self.source.held_out:
            best = infer(self.network, standardise(crops)).softmax(1).max(1)
            classes = best.indices.cpu().numpy()
            is_easy = (best.values.cpu().numpy() > MIN_EASY_PROBABILITY) & (classes != self.alphabet.index(ANY_OTHER))
            settled, count = settled + int(is_easy.sum()), count + len(labels)
            right += int((classes == self.own_class[labels])[is_easy].sum())
        return {"settled": round(settled / max(count, 1), 4), "right": round(right / max(settled, 1), 4)}

    def sources(self) -> dict[str, str]:
        return self.source.dataset.sources()

    def settings(self) -> dict[str, Any]:
        return {"alphabet": self.alphabet}
