"""Finding logos, and the inputs of the two networks."""

from collections.abc import Callable

import cv2
import numpy as np

from inkmill.nets.detection import Detections, suppress
from inkmill.vision.arrays import Array, Pixels
from inkmill.vision.imaging import resized, scale_to_area

DETECTOR, MATCHER = "form-logos", "form-matcher"
DETECTOR_AREA = 450_000
PAIR_SIDE = 64
MIN_LOGO_SCORE = 0.62
_MIN_CANDIDATE_SCORE = 0.1
_MAX_LOGOS = 4


def find_logos(image: Pixels, detect: Callable[[Pixels, float], Detections]) -> Detections:
    """The likeliest logos on an evenly lit page, best first, doubtful ones too."""
    scale = scale_to_area(image, DETECTOR_AREA)
    found = suppress(detect(resized(image, scale), _MIN_CANDIDATE_SCORE), 0.7)
    return found.take(np.arange(min(len(found), _MAX_LOGOS))).moved(1 / scale)


def standardised(picture: Pixels) -> Array:
    mean, deviation = cv2.meanStdDev(picture)
    return (picture.astype(np.float32) - mean.item()) / (deviation.item() + 6)
