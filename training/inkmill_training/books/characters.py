"""The recipe for the character detector."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.random import Generator
from torch import Tensor

from inkmill.books.roles import ROLES
from inkmill.nets.detection import decode_maps, detector_input, suppress
from inkmill.nets.detector import Detector
from inkmill.vision.arrays import Array
from inkmill.vision.boxes import areas, intersections
from inkmill_training.books.dataset import BookDataset, PageGenerator, RealPageSampler
from inkmill_training.detection import detection_batch, detection_loss, match_count
from inkmill_training.loop import Recipe, infer
from inkmill_training.synthesis.augment import log_uniform

_BATCH = 8
_SHAPE = (352, 256)


class CharacterRecipe(Recipe):
    network: Detector
    learning_rate = 3e-3

    def __init__(self, data: Path, work: Path, licensed_only: bool = False) -> None:
        self.dataset = dataset = BookDataset(data, work, licensed_only)
        self.arguments = {"classes": len(ROLES)}
        self.network = Detector(**self.arguments)
        self.pages, self.held_out = dataset.pages(validation=False), dataset.pages(validation=True)

    def batches(self, rng: Generator) -> Iterator[Sequence[Array]]:
        generator, sampler = (
            PageGenerator(self.dataset, rng, flatness=0.8, real_share=0.3),
            RealPageSampler(self.pages, rng),
        )
        real_share = 0.5 if len(self.pages) > 300 else 0.25
        while True:
            sizes = [
                log_uniform(rng, 12, 38) if rng.random() < 0.85 else log_uniform(rng, 38, 170) for _ in range(_BATCH)
            ]
            pages = [
                sampler.view(_SHAPE, size, roam=0.5)
                if rng.random() < real_share
                else generator.page(_SHAPE, size, edges=0.5, sparse=rng.choice([0.15, 0.8], p=[0.8, 0.2]), clutter=0.5)
                for size in sizes
            ]
            yield detection_batch(pages, self.network.strides)

    def loss(self, batch: Sequence[Tensor]) -> Tensor:
        return detection_loss(self.network(batch[0]), batch[1:])

    def validate(self) -> dict[str, float]:
        hits = found = true = 0
        for page in self.held_out[::2]:
            scale = 22 / page.glyph_size
            height, width = (round(side * scale) for side in page.image.shape)
            view = page.window(np.array(page.image.shape[::-1]) / 2, (height, width), np.full(2, scale))
            maps = [level[0].cpu().numpy() for level in infer(self.network, detector_input(view.image))]
            boxes = suppress(decode_maps(maps, self.network.strides, 0.4), 0.5).boxes
            matched = match_count(boxes, view.boxes)
            judged = (intersections(boxes, view.ignored).sum(1) < areas(boxes) / 2).sum()
            hits, found, true = hits + matched, found + max(matched, int(judged)), true + len(view.boxes)
        return {"precision": round(hits / max(found, 1), 4), "recall": round(hits / max(true, 1), 4)}

    def sources(self) -> dict[str, str]:
        return self.dataset.sources()
