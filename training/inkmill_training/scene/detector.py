"""The recipe that teaches the shared detector to find lines of text."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.random import Generator
from torch import Tensor

from inkmill.nets.detection import detector_input
from inkmill.nets.detector import Detector
from inkmill.vision.arrays import Array
from inkmill.vision.imaging import resized
from inkmill_training.detection import UNKNOWN_CLASS, detection_loss
from inkmill_training.loop import Recipe, infer
from inkmill_training.scene.dataset import Photo, load_backgrounds, load_photos, load_words, source_terms
from inkmill_training.scene.synthesis import camera
from inkmill_training.scene.synthesis.phrases import PhraseGenerator
from inkmill_training.scene.synthesis.scenes import SceneGenerator, bounding_boxes, warped_view
from inkmill_training.synthesis.augment import log_uniform
from inkmill_training.synthesis.sampling import pick

_STRIDE = 4
_VIEW_SHAPE = (192, 256)
_REAL_VIEWS, _SYNTHETIC_VIEWS = 7, 9
_CACHED_PHOTOS = 300
# Text of the first heights is learned. Beyond the second it counts as no text, so that neither a tiny paragraph nor
# a part of a huge letter passes for a line.
_LEARNED_HEIGHTS, _IGNORED_HEIGHTS = (6.5, 110), (5.5, 190)
_RIDGE_SPREAD = 0.18


class TextDetectorRecipe(Recipe):
    network: Detector
    learning_rate = 3e-3

    def __init__(self, data: Path, work: Path, licensed_only: bool) -> None:
        self.licensed_only = licensed_only
        shape = {"widths": (32, 64, 96, 128), "depths": (0, 1, 2, 2), "head_width": 32, "strides": (_STRIDE,)}
        self.arguments = {"channels": 3, **shape}
        self.network = Detector(**self.arguments)
        self.photos = [] if licensed_only else load_photos(data, validation=False)
        words = [] if licensed_only else load_words(data, validation=False)
        horizontal = [word for word in words if word.source != "icdar2015-train" and min(word.image.shape[:2]) > 20]
        self.generator = SceneGenerator(
            self.photos, load_backgrounds(data, licensed_only), horizontal, PhraseGenerator()
        )
        self.held_out = load_photos(data, validation=True)

    def sources(self) -> dict[str, str]:
        return {name: text for name, text in source_terms(self.licensed_only).items() if name != "icdar2015"}

    def batches(self, rng: Generator) -> Iterator[Sequence[Array]]:
        synthetic = deque((self.generator.photo(rng) for _ in range(8)), _CACHED_PHOTOS)
        while True:
            synthetic.extend(self.generator.photo(rng) for _ in range(2))
            views = [_random_view(pick(rng, synthetic), rng, (0.7, 1.4)) for _ in range(_SYNTHETIC_VIEWS)]
            views[0] = _mosaic([pick(rng, synthetic) for _ in range(4)])
            views += [_random_view(pick(rng, self.photos or synthetic), rng, (0.14, 2.2)) for _ in range(_REAL_VIEWS)]
            yield ridge_batch([_augment(view, rng) for view in views])

    def loss(self, batch: Sequence[Tensor]) -> Tensor:
        return detection_loss(self.network(batch[0]), batch[1:])

    def validate(self) -> dict[str, float]:
        """Of the cells on the middle of a line, in views of the photographs held out."""
        rng = np.random.default_rng(0)
        views = ([_random_view(photo, rng, (0.14, 2.2)) for _ in range(8)] for photo in self.held_out)
        return ridge_scores(self.network, views)


def ridge_scores(network: Detector, batches: Iterable[Sequence[Photo]]) -> dict[str, float]:
    hits = found = true = 0
    for images, targets in map(ridge_batch, batches):
        predicted = (infer(network, images)[0][:, 0].cpu().numpy() > 0) & (targets[..., 6] > 0)
        peaks = targets[..., 0]
        hits, true = hits + (predicted & (peaks > 0.7)).sum(), true + (peaks > 0.7).sum()
        found += (predicted & ((peaks > 0.7) | (peaks < 0.05))).sum()
    return {"precision": round(float(hits / max(found, 1)), 4), "recall": round(float(hits / max(true, 1)), 4)}


def _random_view(photo: Photo, rng: Generator, scales: tuple[float, float]) -> Photo:
    extent = np.array(photo.image.shape[1::-1])
    scale, centre = float(np.clip(log_uniform(rng, 0.4, 2), *scales)), rng.uniform(0, extent)
    if len(photo.quads) and rng.random() < 0.7:
        quad = photo.quads[rng.integers(len(photo.quads))]
        scale = float(np.clip(log_uniform(rng, 9, 90) / max(quad[3, 1] - quad[0, 1], 1), *scales))
        centre = quad.mean(0) + rng.uniform(-0.35, 0.35, 2) * _VIEW_SHAPE[::-1] / scale
    reach = np.divide(_VIEW_SHAPE[::-1], 2 * scale)
    centre = np.minimum(
        np.maximum(centre, np.minimum(0.9 * reach, extent / 2)), np.maximum(extent - 0.9 * reach, extent / 2)
    )
    return warped_view(photo, rng, centre, scale, _VIEW_SHAPE)


def _mosaic(photos: Sequence[Photo]) -> Photo:
    """Four photographs in one view, as the coarser searches see them."""
    height, width = _VIEW_SHAPE[0] // 2, _VIEW_SHAPE[1] // 2
    scale, origins = height / len(photos[0].image), np.array([(0, 0), (width, 0), (0, height), (width, height)])
    tiles = [resized(photo.image, scale) for photo in photos]
    moved = list(zip(photos, origins, strict=True))
    return Photo(
        np.vstack([np.hstack(tiles[:2]), np.hstack(tiles[2:])]),
        np.vstack([(photo.quads * scale).clip(0, (width, height)) + origin for photo, origin in moved]),
        np.vstack([photo.ignored * scale + np.tile(origin, 2) for photo, origin in moved]),
    )


def _augment(view: Photo, rng: Generator) -> Photo:
    image = camera.recoloured(view.image, rng) if rng.random() < 0.7 else view.image
    if rng.random() < 0.35:
        contrast = log_uniform(rng, 0.3, 1)
        image = camera.retoned(image, contrast, rng.uniform(0, 255 * (1 - contrast)))
    if rng.random() < 0.5:
        image = camera.photographed(image, rng, pick(rng, (1, rng.uniform(1, 2.2))))
    return replace(view, image=image)


def ridge_batch(views: Sequence[Photo]) -> list[Array]:
    return [np.concatenate([detector_input(view.image) for view in views]), np.stack(list(map(_targets, views)))]


def _targets(view: Photo) -> Array:
    """As for boxes, but the peak is a ridge along each line, and a cell's box is the part of the line about it.

    A cell need not see a whole line that way, and a tilted line is followed.
    """
    shape = (len(view.image) // _STRIDE, view.image.shape[1] // _STRIDE)
    target = np.zeros((*shape, 7), np.float32)
    target[..., 5:] = UNKNOWN_CLASS, 1
    heights = (view.quads[:, [3, 2], 1] - view.quads[:, :2, 1]).mean(1)
    learned = (heights >= _LEARNED_HEIGHTS[0]) & (heights <= _LEARNED_HEIGHTS[1])
    ignored = np.vstack(
        [
            view.ignored,
            bounding_boxes(view.quads[~learned & (heights > _IGNORED_HEIGHTS[0]) & (heights < _IGNORED_HEIGHTS[1])]),
        ]
    )
    for x0, y0, x1, y1 in (ignored / _STRIDE + [0, 0, 1, 1]).clip(0).astype(int):
        target[y0:y1, x0:x1, 6] = 0
    for quad in view.quads[learned] / _STRIDE:
        start, end = (quad[0] + quad[3]) / 2, (quad[1] + quad[2]) / 2
        x0, y0, x1, y1 = np.clip(
            [start[0], quad[:, 1].min(), end[0] + 1, quad[:, 1].max() + 1], 0, shape[::-1] * 2
        ).astype(int)
        if x0 >= x1 or y0 >= y1 or end[0] <= start[0]:
            continue
        x, ends = np.arange(x0, x1) + 0.5, (start[0], end[0])
        height = np.interp(x, ends, quad[[3, 2], 1] - quad[:2, 1]).clip(1)
        drop = (np.interp(x, ends, (start[1], end[1])) - np.arange(y0, y1)[:, None] - 0.5) / height
        left, right = np.maximum(x - 0.8 * height, start[0]), np.minimum(x + 0.8 * height, end[0])
        width = (right - left).clip(0.5)
        inside = (np.minimum(x - start[0], end[0] - x) / (0.2 * np.minimum(height, width))).clip(0, 1)
        peaks = inside * np.exp(-0.5 * (drop / np.maximum(_RIDGE_SPREAD, 0.55 / height)) ** 2)
        values = np.broadcast_arrays(peaks, ((left + right) / 2 - x) / width, drop, np.log(width), np.log(height))
        under = target[y0:y1, x0:x1]
        higher = peaks > under[..., 0]
        under[higher, :5], under[higher, 6] = np.stack(values, -1)[higher], 1
    return target
