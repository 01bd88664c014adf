"""The recipe for the line detector: the text detector's, on pages."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from torch import Tensor

from inkmill.nets.detector import Detector
from inkmill.printed.missed_lines import missed_runs
from inkmill.vision.arrays import Array
from inkmill.vision.imaging import resized
from inkmill_training.detection import detection_loss
from inkmill_training.loop import Recipe
from inkmill_training.ocr.dataset import TextPage, load_pages, load_pictures, source_terms
from inkmill_training.ocr.synthesis.pages import PageSetter, line_quad
from inkmill_training.scene.dataset import Photo
from inkmill_training.scene.detector import ridge_batch, ridge_scores
from inkmill_training.scene.synthesis.scenes import warped_view
from inkmill_training.signatures.augment import augment_scan
from inkmill_training.synthesis.augment import log_uniform
from inkmill_training.synthesis.sampling import pick

_VIEW_SHAPE = (160, 256)
_REAL_VIEWS, _SYNTHETIC_VIEWS = 5, 9
_CACHED_PAGES = 300
_REAL_SIZE = 11
"""The height of a real page's usual capitals, before a view is taken of it."""
_DISTORTION = 0.3
_COARSE_PROBABILITY = 0.08


class LineDetectorRecipe(Recipe):
    network: Detector
    learning_rate = 4e-3

    def __init__(self, data: Path, work: Path, licensed_only: bool) -> None:
        self.arguments = {"widths": (32, 48, 64, 64), "depths": (0, 1, 1, 1), "head_width": 16, "strides": (4,)}
        self.network = Detector(**self.arguments)
        self.terms, self.pictures = source_terms(data, licensed_only), load_pictures(data)
        self.pages, self.held_out = (
            list(map(_with_quads, load_pages(data, work, validation, licensed_only))) for validation in (False, True)
        )

    def sources(self) -> dict[str, str]:
        return self.terms

    def batches(self, rng: Generator) -> Iterator[Sequence[Array]]:
        synthetic = deque((PageSetter(self.pictures, rng).page() for _ in range(4)), _CACHED_PAGES)
        while True:
            if len(synthetic) < _CACHED_PAGES or rng.random() < 0.5:
                synthetic.append(PageSetter(self.pictures, rng).page())
            pages = [pick(rng, synthetic) for _ in range(_SYNTHETIC_VIEWS)]
            pages += [pick(rng, self.pages or synthetic) for _ in range(_REAL_VIEWS)]
            views = [_random_view(page, rng) for page in pages]
            yield ridge_batch([replace(view, image=augment_scan(view.image, rng)) for view in views])

    def loss(self, batch: Sequence[Tensor]) -> Tensor:
        return detection_loss(self.network(batch[0]), batch[1:])

    def validate(self) -> dict[str, float]:
        rng = np.random.default_rng(0)
        return ridge_scores(self.network, ([_random_view(page, rng) for _ in range(2)] for page in self.held_out))


def _with_quads(page: TextPage) -> Photo:
    scale = min(1, _REAL_SIZE / float(np.median([line.baseline.size for line in page.lines])))
    quads = np.array([line_quad(*line.baseline) for line in page.lines])
    missed = np.reshape(missed_runs(page.image, [line.words for line in page.lines]), (-1, 4))
    return Photo(resized(page.image, scale), quads * scale, np.vstack([page.ignored, missed]) * scale)


def _random_view(page: Photo, rng: Generator) -> Photo:
    scale = log_uniform(rng, 0.2, 0.4) if rng.random() < _COARSE_PROBABILITY else log_uniform(rng, 0.7, 1.25)
    centre = rng.uniform(0.1, 0.9, 2) * page.image.shape[::-1]
    if len(page.quads) and rng.random() < 0.5:
        centre = rng.choice(page.quads).mean(0) + rng.uniform(-0.4, 0.4, 2) * _VIEW_SHAPE[::-1]
    if rng.random() < 0.3:
        page = replace(
            page,
            image=cv2.LUT(
                page.image,
                np.interp(np.arange(256), (rng.uniform(0, 130), rng.uniform(200, 255)), (0, 255)).astype(np.uint8),
            ),
        )
    view = warped_view(page, rng, centre, scale, _VIEW_SHAPE, _DISTORTION)
    x, y = view.quads.transpose(2, 0, 1)
    shown = (x.max(1) > 0) & (y.max(1) > 0) & (x.min(1) < _VIEW_SHAPE[1]) & (y.min(1) < _VIEW_SHAPE[0])
    return replace(view, quads=view.quads[shown])
