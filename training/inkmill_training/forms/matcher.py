"""The recipe for the network that compares a logo, or a piece of a heading, with an enrolled one."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator, default_rng
from torch import Tensor
from torch.nn import functional

from inkmill.forms.matching.logos import PAIR_SIDE, standardised
from inkmill.nets.pair_matcher import PairMatcher
from inkmill.vision.arrays import Array, Pixels
from inkmill.vision.boxes import around, pad_box, sizes
from inkmill.vision.imaging import cut, resized
from inkmill_training.forms.dataset import FormRecipe, LogoDataset, photocopied
from inkmill_training.forms.synthesis.emblems import draw_logo
from inkmill_training.forms.synthesis.lettering import font_paths, text_mask
from inkmill_training.loop import infer
from inkmill_training.synthesis.augment import log_uniform, wobble
from inkmill_training.synthesis.sampling import pick
from inkmill_training.synthesis.text import (
    invented_phrase,
    random_number,
)

_PAGE_AREA = 1_200_000
_BATCH_SIZE = 64
_SIMILAR_PAIRS = 2500
_VALIDATION_SIMILAR_PAIRS, _VALIDATION_SAMPLES = 150, 1000
_MARGIN = 12
SimilarPair = tuple[Pixels, Pixels]
"""A mark, and another that is easily taken for it."""


class MatcherRecipe(FormRecipe):
    def __init__(self, data: Path, work: Path, licensed_only: bool = False) -> None:
        super().__init__(data, licensed_only, _PAGE_AREA)
        self.arguments = {"side": PAIR_SIDE}
        self.network = PairMatcher(**self.arguments)

    def batches(self, rng: Generator) -> Iterator[Sequence[Array]]:
        similar_pairs = _similar_pairs(self.dataset, rng, _SIMILAR_PAIRS)
        pages = [letter.image for letter in self.dataset.letters]
        while True:
            yield _pairs(similar_pairs, pages, rng, _BATCH_SIZE)

    def loss(self, batch: Sequence[Tensor]) -> Tensor:
        return functional.binary_cross_entropy_with_logits(self.network(batch[0])[:, 0].float(), batch[1])

    def validate(self) -> dict[str, float]:
        rng = default_rng(0)
        similar_pairs = _similar_pairs(self.held_out, rng, _VALIDATION_SIMILAR_PAIRS)
        pairs, same = _pairs(similar_pairs, [], rng, _VALIDATION_SAMPLES)
        accepted = torch.sigmoid(infer(self.network, pairs))[:, 0].cpu().numpy() > 0.5
        return {
            "same_accepted": round(float(accepted[same > 0].mean()), 4),
            "other_accepted": round(float(accepted[same == 0].mean()), 4),
        }


def _similar_pairs(dataset: LogoDataset, rng: Generator, count: int) -> list[SimilarPair]:
    seeds = rng.integers(2**32, 2**33, count).tolist()
    similar_pairs = [
        (draw_logo(seed, dataset.symbols), draw_logo(seed, dataset.symbols, sibling=True)) for seed in seeds
    ]
    similar_pairs += [_heading_pieces(rng) for _ in range(count * 2 // 3)]
    real = [cut(letter.image, np.eye(3), box, sizes(box)) for letter in dataset.letters for box in letter.boxes]
    # Real logos recur without being named, so the other mark is the same one mirrored both ways.
    similar_pairs += [(logo, np.ascontiguousarray(logo[::-1, ::-1])) for logo in real] * 2
    return [pair for pair in similar_pairs if cv2.absdiff(*pair).mean() > 4]


def _heading_pieces(rng: Generator) -> SimilarPair:
    """Two pieces of a line in one typeface, which often begin alike."""
    language = "kor" if rng.random() < 0.2 else "eng"
    font, capitals = pick(rng, font_paths(language)), rng.random() < 0.65
    texts = [invented_phrase(rng, language, 8) if rng.random() < 0.85 else random_number(rng, 16) for _ in range(2)]
    shared = int(rng.integers(0, 2 if language == "kor" else 4))
    texts[1] = texts[0][:shared] + texts[1][shared:]
    width, size = int(rng.integers(80, 150)), (int(rng.integers(60, 130)), int(rng.integers(22, 44)))
    inks = [text_mask("|" + (text.upper() if capitals else text)[:16], font, 32)[:, 8 : 8 + width] for text in texts]
    first, second = (255 - cv2.resize(ink, size, interpolation=cv2.INTER_AREA) for ink in inks)
    return first, second


def _pairs(
    similar_pairs: Sequence[SimilarPair], pages: Sequence[Pixels], rng: Generator, count: int
) -> tuple[Array, Array]:
    pairs, same = np.empty((count, 2, PAIR_SIDE, PAIR_SIDE), np.float32), rng.random(count) < 0.5
    for index in range(count):
        first, second = pick(rng, similar_pairs)[:: pick(rng, (1, -1))]
        if same[index]:
            second = first
        elif rng.random() < 0.55:
            second = _unrelated(similar_pairs, pages, first.shape, rng)
        if not same[index] and rng.random() < 0.04:
            second = np.full_like(first, 255)
        window = pad_box([0, 0, *first.shape[::-1]], *(rng.uniform(-0.03, 0.12, 2) * first.shape[::-1])) + _MARGIN
        for side, mark in enumerate((first, second)[:: pick(rng, (1, -1))]):
            pairs[index, side] = standardised(_augment(mark, window, rng))
    return pairs.reshape(count, 1, -1, PAIR_SIDE), same.astype(np.float32)


def _unrelated(
    similar_pairs: Sequence[SimilarPair], pages: Sequence[Pixels], shape: tuple[int, ...], rng: Generator
) -> Pixels:
    """What a search settles on when the mark is absent: another mark, a part of one, or a patch of a page."""
    if pages and rng.random() < 0.3:
        source = pick(rng, pages)
        box = around(rng.uniform(0.15, 0.85, 2) * source.shape[::-1], np.multiply(shape[::-1], rng.uniform(0.5, 2)))
    else:
        source = pick(rng, similar_pairs)[0]
        edges = np.array([0, 0, 1, 1]) + rng.uniform(-0.3, 0.3, 4) * pick(rng, (0, 1))
        box = edges * np.tile(source.shape[::-1], 2)
    return cut(source, np.eye(3), box, shape[::-1])


def _augment(mark: Pixels, window: Array, rng: Generator) -> Pixels:
    """The mark as it might be cut from one more scan, a little out of register."""
    picture: Pixels = np.pad(mark, _MARGIN, constant_values=255)
    if rng.random() < 0.15:
        ends = (rng.random((2, 2)) * picture.shape[::-1]).astype(int).tolist()
        cv2.line(picture, ends[0], ends[1], int(pick(rng, (0, 60, 255))), int(rng.integers(1, 4)))
    if rng.random() < 0.2:
        picture = wobble(picture, rng, rng.uniform(10, 40), rng.uniform(0.3, 1.2))
    if rng.random() < 0.25:
        picture = pick(rng, (cv2.erode, cv2.erode, cv2.dilate))(picture, np.ones((2, 2), np.uint8))
    scale = log_uniform(rng, 0.5, 1) if rng.random() < 0.4 else 1
    picture = resized(picture, scale)
    picture = photocopied(picture, rng) if rng.random() < 0.85 else picture
    transform = np.eye(3)
    transform[:2] = cv2.getRotationMatrix2D(np.divide(picture.shape[::-1], 2).tolist(), rng.normal(0, 0.8), 1)
    box = (window + rng.normal(0, 0.011, 4) * np.tile(sizes(window), 2)) * scale
    return cut(picture, transform, box, (PAIR_SIDE, PAIR_SIDE))
