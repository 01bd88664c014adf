"""Changes of size and tone that the signature recipes share."""

import cv2
import numpy as np
from numpy.random import Generator

from inkmill.vision.arrays import Pixels
from inkmill_training.detection import AnnotatedImage
from inkmill_training.signatures.synthesis.canvas import shaded
from inkmill_training.synthesis.augment import noise, retone
from inkmill_training.synthesis.sampling import pick


def halved(page: AnnotatedImage) -> AnnotatedImage:
    image = cv2.resize(page.image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return AnnotatedImage(image, page.boxes / 2, page.classes, page.ignored / 2)


def augment_scan(image: Pixels, rng: Generator) -> Pixels:
    """Lighter or heavier ink, other light, blur and grain."""
    if rng.random() < 0.25:
        changed = pick(rng, (cv2.erode, cv2.dilate))(image, np.ones((2, 2)))
        image = cv2.addWeighted(image, 0.45, changed, 0.55, 0)
    if rng.random() < 0.2:
        image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.4, 1.0))
    if rng.random() < 0.55:
        image = retone(image, rng)
    if rng.random() < 0.15:
        image = shaded(image, rng)
    if rng.random() < 0.25:
        image = cv2.add(image, noise(rng, image.shape, rng.uniform(1, 2)) * rng.uniform(1, 7), dtype=cv2.CV_8U)
    return image
