"""What the recipes for the signature detector and the crop classifier share."""

from pathlib import Path

import cv2
import numpy as np

from inkmill.errors import SetupError
from inkmill.vision.arrays import Boxes, Pixels
from inkmill.vision.boxes import intersections
from inkmill_training.detection import AnnotatedImage
from inkmill_training.loop import Recipe
from inkmill_training.signatures.dataset import dataset_terms, load_dataset, source_terms

CACHED_FORMS = 150
# Most letters are bilevel, and alike. The others are certificates, photographs and letters with seals.
GREY_PAGE_WEIGHT = 3
INVERSION_PROBABILITY = 0.02


class SignatureRecipe(Recipe):
    def __init__(self, data: Path, work: Path, licensed_only: bool) -> None:
        self.licensed_only = licensed_only
        self.dataset = load_dataset(data, work, validation=False, licensed_only=licensed_only)
        self.held_out = load_dataset(data, work, validation=True, licensed_only=licensed_only)
        self.terms = dataset_terms(self.dataset, data, licensed_only)
        if not (self.dataset.pages and self.held_out.pages):
            sources = " or ".join(sorted(source_terms(licensed_only).keys() - {"logos", "synthetic"}))
            raise SetupError(f"{data} has too few pages of the source {sources} to both train and validate.")

    def sources(self) -> dict[str, str]:
        return self.terms


def is_grey(image: Pixels) -> bool:
    return bool(np.median(image) < 254 or np.percentile(image[::4, ::4], 0.3) > 10)


def large_components(page: AnnotatedImage) -> Boxes:
    """Components too large to be letters: logos, stamps, notes and dirt, the hard negatives of a real page."""
    _, ink = cv2.threshold(page.image, 0, 1, cv2.THRESH_OTSU | cv2.THRESH_BINARY_INV)
    stats = cv2.connectedComponentsWithStats(ink)[2][1:, :4].astype(float)
    large = stats[(stats[:, 3] > 26) & (stats[:, 2] > 16) & (stats[:, 2:].max(1) < 400)]
    # The wider one is, the more it is like a signature, and the more often it is listed.
    large = large.repeat((large[:, 2] // 25).clip(1, 8).astype(int), axis=0)
    boxes = np.hstack([large[:, :2], large[:, :2] + large[:, 2:]])
    return boxes[~intersections(boxes, page.boxes[page.classes == 0]).any(1)]
