"""The recipe for the detector of characters and layout."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from inkmill.books.roles import BORDER, INVERTED, KINDS, LAYOUT_MAPS, LAYOUT_STRIDE, OUTSIDE, PICTURE, SEAL, WRITING
from inkmill.nets.detection import decode_maps, detector_input, suppress
from inkmill.nets.detector import Detector
from inkmill.nets.weights import Description
from inkmill.vision.arrays import Array
from inkmill.vision.boxes import areas, around, centres, intersections, sizes
from inkmill_training.books.dataset import BookDataset
from inkmill_training.books.pages import UNKNOWN, BookPage, RealPageSampler
from inkmill_training.books.synthesis.generator import PageGenerator
from inkmill_training.detection import detection_batch, detection_loss, match_count
from inkmill_training.loop import Recipe, infer
from inkmill_training.synthesis.augment import log_uniform, retone
from inkmill_training.synthesis.sampling import pick

_BATCH = 6
_SHAPE = (416, 320)
# Making a page costs as much as training on a view of it, so each is kept for several.
_KEPT_PAGES, _VIEWS_A_PAGE = 150, 3
_MAP_WEIGHTS = {
    "margin": 4,
    "horizontal": 3,
    "inverted": 2,
    "writing": 1,
    "outside": 1,
    "picture": 1,
    "seal": 2,
    "border": 4,
}


def layout_targets(page: BookPage) -> Array:
    """For each cell and layout map: 0, 1 or `UNKNOWN`."""
    target = np.full((*np.floor_divide(page.image.shape, LAYOUT_STRIDE), len(LAYOUT_MAPS)), UNKNOWN, np.float32)

    def cells(boxes: Array) -> list[tuple[slice, slice]]:
        corners = around(centres(boxes), sizes(boxes).clip(1.01 * LAYOUT_STRIDE)) / LAYOUT_STRIDE
        return [np.s_[y0:y1, x0:x1] for x0, y0, x1, y1 in corners.round().clip(0).astype(int).tolist()]

    target[..., WRITING] = 0
    for window in cells(page.ignored):
        target[window][..., WRITING] = UNKNOWN
    attributes = page.attributes.copy()
    if page.area_maps is None:
        attributes[:, [OUTSIDE, PICTURE, BORDER]] = 0
    seen = (page.boxes[:, 2:] > 0).all(1) & (page.boxes[:, :2] < page.image.shape[::-1]).all(1)
    for window, values in zip(cells(page.boxes[seen]), attributes[seen], strict=True):
        target[window] = values
    if page.area_maps is not None:
        target[..., [OUTSIDE, PICTURE, SEAL, BORDER]] = 0
        thick = around(centres(page.areas), sizes(page.areas).clip(1.6 * LAYOUT_STRIDE))
        for window, number in zip(cells(thick), page.area_maps, strict=True):
            target[window][..., number] = 1
    return target


class CharacterRecipe(Recipe):
    network: Detector
    learning_rate = 3e-3

    def __init__(self, data: Path, work: Path, licensed_only: bool = False) -> None:
        self.dataset = dataset = BookDataset(data, work, licensed_only)
        self.arguments = {"classes": len(KINDS), "layout_maps": len(LAYOUT_MAPS)}
        self.network = Detector(classes=len(KINDS), layout_maps=len(LAYOUT_MAPS))
        self.pages, self.held_out = dataset.pages(validation=False), dataset.pages(validation=True)

    def adapt_weights(self, state: dict[str, Tensor], description: Description) -> dict[str, Tensor]:
        """A detector without the layout branch and the later classes gains them."""
        fresh = self.network.state_dict()
        for name, values in state.items():
            if name in fresh and values.shape != fresh[name].shape:
                state[name] = torch.cat([values, fresh[name][len(values) :] - (3 if values.ndim == 1 else 0)])
        return fresh | state

    def batches(self, rng: Generator) -> Iterator[Sequence[Array]]:
        synthetic, sampler = self._synthetic_views(rng), RealPageSampler(self.pages, rng)
        real_share = 0.3 if len(self.pages) > 300 else 0.15
        while True:
            views = [
                _perhaps_inverted(sampler.view(_SHAPE, _glyph_size(rng), roam=0.5), rng)
                if rng.random() < real_share
                else next(synthetic)
                for _ in range(_BATCH)
            ]
            yield [*detection_batch(views, self.network.strides), np.stack([layout_targets(view) for view in views])]

    def _synthetic_views(self, rng: Generator) -> Iterator[BookPage]:
        generator, kept = PageGenerator(self.dataset, rng, flatness=0.8, real_share=0.35), list[BookPage]()
        generator.numeral_page_share = 0.25
        while True:
            size = _glyph_size(rng)
            height = int(np.clip(size * rng.uniform(14, 36), 300, 720))
            width = int(height * (rng.uniform(0.5, 0.85) if rng.random() < 0.72 else rng.uniform(1.05, 1.45)))
            kind = pick(rng, ("woodblock", "manuscript", "sparse")) if size > 45 else None
            kept = [*kept[-_KEPT_PAGES:], generator.page((height, width), size, clutter=1, kind=kind)]
            for _ in range(_VIEWS_A_PAGE):
                scale = log_uniform(rng, 0.8, 1.15) * np.array([1, log_uniform(rng, 0.92, 1.08)])
                view = pick(rng, kept).view(rng, _SHAPE, scale, 0.7, rng.normal(0, pick(rng, (0.3, 0.3, 1.5))))
                yield replace(view, image=retone(view.image, rng)) if rng.random() < 0.3 else view

    def loss(self, batch: Sequence[Tensor]) -> Tensor:
        *levels, maps = self.network(batch[0])
        logits, target = maps.permute(0, 2, 3, 1).float(), batch[-1]
        errors = functional.binary_cross_entropy_with_logits(logits, target.clamp(min=0), reduction="none")
        weights = (target != UNKNOWN) * logits.new_tensor([_MAP_WEIGHTS[name] for name in LAYOUT_MAPS])
        return detection_loss(levels, batch[1:-1]) + 2 * (errors * weights).sum(-1).mean()

    def validate(self) -> dict[str, float]:
        hits = found = true = 0
        for page in self.held_out[::3]:
            scale = 22 / page.glyph_size
            height, width = (round(side * scale) for side in page.image.shape)
            view = page.window(np.array(page.image.shape[::-1]) / 2, (height, width), np.full(2, scale))
            maps = [level[0].cpu().numpy() for level in infer(self.network, detector_input(view.image))]
            boxes = suppress(decode_maps(maps[:-1], self.network.strides, 0.4), 0.5).boxes
            matched = match_count(boxes, view.boxes)
            judged = (intersections(boxes, view.ignored).sum(1) < areas(boxes) / 2).sum()
            hits, found, true = hits + matched, found + max(matched, int(judged)), true + len(view.boxes)
        return {"precision": round(hits / max(found, 1), 4), "recall": round(hits / max(true, 1), 4)}

    def sources(self) -> dict[str, str]:
        return self.dataset.sources()

    def settings(self) -> dict[str, Any]:
        return {"layout_maps": LAYOUT_MAPS}


def _glyph_size(rng: Generator) -> float:
    return log_uniform(rng, 13, 36) if rng.random() < 0.9 else log_uniform(rng, 36, 150)


def _perhaps_inverted(page: BookPage, rng: Generator) -> BookPage:
    if rng.random() > 0.06:
        return page
    attributes = page.attributes.copy()
    attributes[:, INVERTED] = 1
    return replace(page, image=255 - page.image, attributes=attributes)
