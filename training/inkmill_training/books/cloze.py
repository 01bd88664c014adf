"""The recipe for the network that guesses a character from its surroundings."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from inkmill.books.cloze import EDGE, FAR, NEAR, OFFSETS, RARE, guesses
from inkmill.vision.arrays import Array
from inkmill_training.books.dataset import CORPUS_SOURCES, BookDataset
from inkmill_training.books.language_model import corpus_tokens
from inkmill_training.loop import NumpyRecipe

_VOCABULARY = 7000
_EMBEDDING, _HIDDEN, _ANSWER = 96, 320, 128
_BATCH, _NEGATIVES = 4096, 768
_HELD_OUT_RUN, _HELD_OUT_ONE_IN = 2000, 200
_MISREAD_SHARE, _CUT_SHARE = 0.05, 0.1


class ClozeRecipe(NumpyRecipe):
    learning_rate = 6e-3
    weight_decay = 0.02
    is_quantised = True

    def __init__(self, data: Path, work: Path, licensed_only: bool = False) -> None:
        dataset = BookDataset(data, work, licensed_only)
        tokens = corpus_tokens(dataset)
        commonest = 1 + np.argsort(-np.bincount(tokens)[1:], kind="stable")[: _VOCABULARY - 2]
        entries = np.full(len(dataset.variants), RARE)
        entries[0], entries[commonest] = EDGE, 2 + np.arange(len(commonest))
        self.vocabulary = ["", "", *(dataset.variants[token] for token in commonest)]
        self.text = np.pad(entries[tokens], FAR).astype(np.int16)
        places = np.flatnonzero(self.text != EDGE)
        is_held_out = places // _HELD_OUT_RUN % _HELD_OUT_ONE_IN == 1
        self.places, self.held_out = places[~is_held_out], places[is_held_out][::10]
        counts = np.bincount(self.text[places], minlength=len(self.vocabulary)) + 0.1
        self.frequency = torch.from_numpy(np.log(counts / counts.sum())).float()
        self.network = _initial_weights(len(counts))

    def batches(self, rng: Generator) -> Iterator[Sequence[Array]]:
        shares = np.exp(0.6 * self.frequency.double().numpy())
        while True:
            places = rng.choice(self.places, _BATCH)
            around = self.text[places[:, None] + OFFSETS].astype(np.int64)
            # A page has misreadings, illegible characters and an end.
            luck = rng.random(around.shape, np.float32)
            around = np.where(luck < _MISREAD_SHARE, np.roll(around, 1, 0) * (luck < _MISREAD_SHARE / 2), around)
            ends = rng.integers(1, round(FAR / _CUT_SHARE), (2, _BATCH, 1))
            around[(ends[0] <= OFFSETS) | (ends[1] <= -OFFSETS)] = EDGE
            yield (
                around,
                self.text[places].astype(np.int64),
                rng.choice(len(shares), _NEGATIVES, p=shares / shares.sum()),
            )

    def _guesses(self, around: Tensor) -> Tensor:
        embedding = self.network["embedding"]
        near = functional.embedding(around[:, : 2 * NEAR], embedding)
        topic = functional.embedding_bag(around[:, 2 * NEAR :], embedding)
        return guesses(dict(self.network.items()), near, topic)

    def loss(self, batch: Sequence[Tensor]) -> Tensor:
        """Sampled softmax. The network learns only what the surroundings add to a character's frequency."""
        around, wanted, others = batch
        guessed, answers = self._guesses(around), self.network["answer"]
        bias = self.network["bias"] + 0.4 * self.frequency.to(around.device)
        right = (guessed * functional.embedding(wanted, answers)).sum(1) + bias[wanted]
        wrong = functional.linear(guessed, answers[others], bias[others]).float()
        return functional.softplus(wrong.logsumexp(1) - right).mean()

    def validate(self) -> dict[str, float]:
        if not len(self.held_out):
            return {}
        bias = self.network["bias"]
        around, wanted = (
            torch.from_numpy(self.text[places]).to(bias.device, torch.int64)
            for places in (self.held_out[:, None] + OFFSETS, self.held_out)
        )
        logits = functional.linear(self._guesses(around), self.network["answer"], bias + self.frequency.to(bias.device))
        return {"perplexity": round(functional.cross_entropy(logits, wanted).exp().item(), 1)}

    def sources(self) -> dict[str, str]:
        return CORPUS_SOURCES

    def settings(self) -> dict[str, Any]:
        return {"vocabulary": self.vocabulary}


def _initial_weights(vocabulary: int) -> nn.ParameterDict:
    shapes = {
        "near": (2 * _HIDDEN, 2 * NEAR * _EMBEDDING),
        "topic": (2 * _HIDDEN, _EMBEDDING),
        "guess": (_ANSWER, _HIDDEN),
        "answer": (vocabulary, _ANSWER),
    }
    weights = {name: 0.5 * torch.randn(shape) / shape[1] ** 0.5 for name, shape in shapes.items()}
    weights |= {"hidden_bias": torch.zeros(2 * _HIDDEN), "bias": torch.zeros(vocabulary)}
    return nn.ParameterDict(weights | {"embedding": 0.1 * torch.randn(vocabulary, _EMBEDDING)})
