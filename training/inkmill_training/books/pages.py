"""A labelled page, real or synthetic, and random views of real ones."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import cv2
import numpy as np
from numpy.random import Generator

from inkmill.books.roles import LAYOUT_MAPS
from inkmill.vision.arrays import Array, Boxes
from inkmill.vision.boxes import sizes
from inkmill_training.detection import AnnotatedImage
from inkmill_training.synthesis.augment import log_uniform, retone, scan, wobble

UNLABELLED = ""
UNKNOWN = -1


@dataclass(frozen=True)
class BookPage(AnnotatedImage):
    """`classes` are `roles.KINDS`; `characters` and `attributes` have one entry for each box."""

    characters: Sequence[str] = field(default_factory=list)
    edition: str = ""
    attributes: Array = field(default_factory=lambda: np.zeros((0, len(LAYOUT_MAPS))))
    """What each layout map should say at the box: 0, 1 or `UNKNOWN`."""
    axes: Array = field(default_factory=lambda: np.zeros(0))
    sides: Array = field(default_factory=lambda: np.zeros(0, int))
    """On a synthetic page, the middle of each box's line, and the side of it that the box is on."""
    areas: Boxes = field(default_factory=lambda: np.zeros((0, 4)))
    area_maps: Array | None = None
    """The layout map that each of `areas` belongs in. None if nobody has marked the page's areas."""

    @cached_property
    def glyph_size(self) -> float:
        return float(np.percentile(sizes(self.boxes).max(1), 60)) if len(self.boxes) else max(self.image.shape) / 25

    def window(self, centre: Array, shape: tuple[int, int], scale: Array, degrees: float = 0, slant: float = 0) -> Self:
        count = len(self.ignored)
        view = AnnotatedImage.window(
            replace(self, ignored=np.vstack([self.ignored, self.areas])), centre, shape, scale, degrees, slant
        )
        return replace(
            self, image=view.image, boxes=view.boxes, ignored=view.ignored[:count], areas=view.ignored[count:]
        )

    def view(self, rng: Generator, shape: tuple[int, int], scale: Array, roam: float, degrees: float) -> Self:
        """`roam` is the probability that the view is anywhere on the page, and not on a character."""
        extent = np.array(self.image.shape[::-1])
        centre = rng.random(2) * extent
        if len(self.boxes) and rng.random() > roam:
            centre = self.boxes[rng.integers(len(self.boxes)), :2]
        reach = np.minimum(0.47 * np.array(shape[::-1]) / scale, extent / 2)
        return self.window(centre.clip(reach, extent - reach), shape, scale, degrees)


class RealPageSampler:
    """Views of real pages, rescaled and worn a little more, with no edition crowding out the others."""

    def __init__(self, pages: Sequence[BookPage], rng: Generator) -> None:
        self.pages, self.rng = pages, rng
        editions = [page.edition for page in pages]
        weights = np.array([editions.count(edition) ** -0.6 for edition in editions])
        self.probabilities: Array = weights / weights.sum()

    def view(self, shape: tuple[int, int], size: float, roam: float) -> BookPage:
        rng = self.rng
        page = self.pages[rng.choice(len(self.pages), p=self.probabilities)]
        scale = size / page.glyph_size * np.array([1, log_uniform(rng, 0.85, 1.18)])
        view = page.view(rng, shape, scale, roam, rng.normal(0, 1.5))
        image = wobble(view.image, rng, size * rng.uniform(0.3, 0.7), size * rng.uniform(0, 0.028))
        if size > 28 and rng.random() < 0.3:
            image = (cv2.erode if rng.random() < 0.6 else cv2.dilate)(image, np.ones((2, 2), np.uint8))
        view.image[:] = scan(retone(image, rng), rng, size) if rng.random() < 0.8 else image
        return view
