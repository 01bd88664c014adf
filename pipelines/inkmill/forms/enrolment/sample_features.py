"""What is worked out from a sample to recognise its form. It is cached beside the sample, and redone after an edit."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from inkmill.decode import open_document
from inkmill.errors import PageError, SetupError
from inkmill.forms.enrolment.form_file import Sample
from inkmill.forms.fields.lines import InkStrip, letter_height
from inkmill.forms.matching.compare import KEY_LENGTH, logo_key
from inkmill.forms.matching.logos import DETECTOR, find_logos
from inkmill.forms.matching.normalise import PRINT_HEIGHT, Features, NormalisedPage, framed, working_image
from inkmill.nets.models import Models
from inkmill.vision.arrays import Array, Boxes, Pixels
from inkmill.vision.boxes import areas, hull, intersections, onto, pad_box, scaling, sizes
from inkmill.vision.imaging import View

_FEATURES_VERSION = 1
"""Raise it with any change to frames, features or keys: older caches are then redone from their samples."""
_SUFFIX = ".study"
_MARK_SCALE = 2
_MAX_HEADING_LINES = 6


@dataclass(frozen=True)
class SampleFeatures:
    stamp: Array
    frame: Array
    """From the sample's frame, in which all else here is given, to its pixels."""
    points: Array
    codes: Array
    mark: Array
    """The box of the logo, or else the heading."""
    mark_picture: Pixels
    lines: Boxes
    """Those of the heading."""
    key_boxes: Boxes
    """The logo as the user drew it and as the detector sees it."""
    keys: Array

    @property
    def orb(self) -> Features:
        return Features(self.points, self.codes)

    @property
    def mark_view(self) -> View:
        return View(
            self.mark_picture,
            onto(_surroundings(self.mark, self.lines), np.array([0, 0, *self.mark_picture.shape[::-1]])),
        )


def features_of(sample: Sample, models: Models) -> SampleFeatures:
    return cached_features(sample) or _extract_features(sample, models)


def cached_features(sample: Sample) -> SampleFeatures | None:
    with suppress(OSError, SafetensorError, TypeError):
        kept = SampleFeatures(**load(cache_path(sample).read_bytes()))
        if np.array_equal(kept.stamp, _stamp(sample)):
            return kept
    return None


def cache_features(sample: Sample, models: Models) -> None:
    features = features_of(sample, models)
    cache_path(sample).write_bytes(save({name: np.ascontiguousarray(part) for name, part in asdict(features).items()}))


def cache_path(sample: Sample) -> Path:
    return sample.image.with_name(sample.image.name + _SUFFIX)


def _extract_features(sample: Sample, models: Models) -> SampleFeatures:
    pixels = sample_view(sample)
    normalised = NormalisedPage.of(pixels.image)
    view, frame = normalised.view, np.linalg.inv(pixels.transform) @ normalised.view.transform
    mark = framed(sample.logo or sample.heading or (0, 0, *sample.size), frame)
    lines, key_boxes = np.zeros((0, 4)), []
    if sample.logo:
        found = normalised.framed(find_logos(view.image, models.network(DETECTOR).detect).boxes)
        shared = intersections(found, mark[None])[:, 0] > 0.5 * np.minimum(areas(found), areas(mark))
        key_boxes = [mark, *found[shared][:1]]
    if sample.heading:
        box = framed(sample.heading, frame)
        printed = InkStrip(view, box, letter_height(view, box), 0).wordy_lines(box)
        lines = np.array([line.box for line in printed[:_MAX_HEADING_LINES]] or [box])
    return SampleFeatures(
        _stamp(sample),
        frame,
        *normalised.features(),
        mark,
        view.cut(_surroundings(mark, lines), _MARK_SCALE),
        lines,
        np.reshape(key_boxes, (-1, 4)),
        np.reshape([logo_key(view, box) for box in key_boxes], (-1, KEY_LENGTH)).astype(np.float32),
    )


def sample_view(sample: Sample) -> View:
    """The evenly lit sample, seen in the pixels that its form file speaks of."""
    name = f"{sample.image.parent.name}/{sample.image.name}"
    try:
        with open_document(sample.image) as document:
            scan = document.scan(1)
            if scan.size != sample.size:
                raise SetupError(f"The sample {name} is {scan.size} pixels, but its form file says {sample.size}.")
            image = working_image(scan)
    except PageError as error:
        raise SetupError(f"The sample {name} cannot be read: {error}") from error
    return View(image, scaling(np.divide(image.shape[::-1], sample.size)))


def _surroundings(mark: Array, lines: Boxes) -> Array:
    margin = max(0.2 * sizes(mark).min(), 2 * PRINT_HEIGHT)
    return pad_box(hull(np.vstack([mark, lines])), max(margin, 0.15 * sizes(mark)[0]), margin)


def _stamp(sample: Sample) -> Array:
    facts = [_FEATURES_VERSION, sample.image.stat().st_size, sample.size, sample.logo, sample.heading]
    return np.frombuffer(json.dumps(facts).encode(), np.uint8)
