"""The recipe for the logo detector."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator, default_rng
from torch import Tensor

from inkmill.forms.matching.logos import DETECTOR_AREA, MIN_LOGO_SCORE, find_logos
from inkmill.nets.detection import Detections, decode_maps, detector_input
from inkmill.nets.detector import Detector
from inkmill.vision.arrays import Array, Pixels
from inkmill.vision.boxes import centres, intersections
from inkmill.vision.imaging import even_light, resized, scale_to_area
from inkmill_training.detection import AnnotatedImage, detection_batch, detection_loss, match_count
from inkmill_training.forms.dataset import FormRecipe, photocopied
from inkmill_training.forms.synthesis.bills import Issuer, degraded, paste
from inkmill_training.forms.synthesis.emblems import draw_logo, trimmed
from inkmill_training.forms.synthesis.lettering import font_paths, text_mask
from inkmill_training.loop import infer
from inkmill_training.synthesis.augment import log_uniform, retone, scan
from inkmill_training.synthesis.sampling import pick
from inkmill_training.synthesis.text import (
    invented_phrase,
    random_initials,
    random_number,
)

_STRIDES = (8, 32)
_BATCH_SIZE = 16
_SHAPE = (192, 256)
_BLANK_BILLS = 70
_LOGOS = 2500
_TITLES = 300
_RECEIPTS = 70
_VALIDATION_BILLS = 10


class LogoRecipe(FormRecipe):
    network: Detector

    def __init__(self, data: Path, work: Path, licensed_only: bool = False, pyramid: bool = True) -> None:
        super().__init__(data, licensed_only, DETECTOR_AREA)
        self.arguments = {"widths": (24, 48, 64, 96), "depths": (0, 1, 1, 2), "strides": _STRIDES, "pyramid": pyramid}
        self.network = Detector(**self.arguments)

    def batches(self, rng: Generator) -> Iterator[Sequence[Array]]:
        bills = [_blank_bill(rng) for _ in range(_BLANK_BILLS)]
        logos = [trimmed(draw_logo(int(seed), self.dataset.symbols)) for seed in rng.integers(2**32, 2**33, _LOGOS)]
        receipts = [_receipt(rng) for _ in range(_RECEIPTS)]
        titles = [_title(rng) for _ in range(_TITLES)]
        letters = self.dataset.letters or bills
        headed = [letter for letter in letters if len(letter.boxes)] or bills
        while True:
            views = []
            for _ in range(_BATCH_SIZE):
                view = _random_view(pick(rng, pick(rng, (bills, receipts, receipts, letters, letters, headed))), rng)
                if rng.random() < 0.25:
                    title = pick(rng, titles)
                    view = replace(
                        _with_logo(view, resized(title, rng.uniform(0.3, 1)), rng),
                        boxes=view.boxes,
                        classes=view.classes,
                    )
                if rng.random() < 0.55:
                    logo = pick(rng, logos)
                    logo = photocopied(logo, rng) if rng.random() < 0.5 else logo
                    view = _with_logo(view, resized(logo, scale_to_area(logo, log_uniform(rng, 22, 125) ** 2)), rng)
                image = retone(view.image, rng) if rng.random() < 0.2 else view.image
                views.append(replace(view, image=scan(image, rng, 26) if rng.random() < 0.5 else image))
            yield detection_batch(views, _STRIDES)

    def loss(self, batch: Sequence[Tensor]) -> Tensor:
        return detection_loss(self.network(batch[0]), batch[1:])

    def validate(self) -> dict[str, float]:
        rng = default_rng(0)
        issuers = (Issuer(seed, seed, symbols=self.held_out.symbols) for seed in range(_VALIDATION_BILLS))
        bills = [degraded(issuer.bill(rng), rng) for issuer in issuers]
        pages = [(even_light(bill.image), np.reshape(bill.logo, (1, 4))) for bill in bills if bill.logo is not None]
        pages += [(letter.image, letter.boxes) for letter in self.held_out.letters]
        hits = found = true = 0
        for image, boxes in pages:
            logos = find_logos(image, self._detect)
            confident = logos.boxes[logos.scores > MIN_LOGO_SCORE]
            hits, found, true = hits + match_count(confident, boxes), found + len(confident), true + len(boxes)
        return {"precision": round(hits / max(found, 1), 4), "recall": round(hits / true, 4)}

    def _detect(self, image: Pixels, threshold: float) -> Detections:
        maps = [level[0].cpu().numpy() for level in infer(self.network, detector_input(image))]
        return decode_maps(maps, _STRIDES, threshold)


def _blank_bill(rng: Generator) -> AnnotatedImage:
    seed, language = int(rng.integers(2**32, 2**33)), "kor" if rng.random() < 0.3 else "eng"
    bill = Issuer(seed, seed, language, has_logo=False).bill(rng)
    image = even_light(degraded(bill, rng, photo=True).image) if rng.random() < 0.2 else bill.image
    return AnnotatedImage(resized(image, scale_to_area(image, DETECTOR_AREA)), np.zeros((0, 4)), np.zeros(0))


def _receipt(rng: Generator) -> AnnotatedImage:
    """Print as on a receipt or in a dense table: short words and figures in ragged columns, rules and punched holes."""
    image, size, top = np.full((480, 640), 255, np.uint8), log_uniform(rng, 7, 26), 10
    language = "kor" if rng.random() < 0.15 else "eng"
    font, stops, squeeze = pick(rng, font_paths(language)), np.sort(rng.integers(0, 600, 5)), log_uniform(rng, 0.6, 1.2)
    ruled = rng.random() < 0.4
    while top < 440:
        font = pick(rng, font_paths(language)) if rng.random() < 0.2 else font
        height, end = round(size * pick(rng, (1, 1, 1, 1, 1.5))), 0
        for stop in stops[rng.random(5) < 0.7]:
            figures = pick(rng, ("{}.{}", "${}.{}", "({}-{})", "{}/{}:")).format(
                random_number(rng, int(rng.integers(1, 5))), random_number(rng, 2)
            )
            text = pick(
                rng,
                (
                    figures,
                    figures,
                    random_initials(rng, int(rng.integers(1, 7))),
                    invented_phrase(rng, language, int(rng.integers(1, 3))),
                ),
            )
            ink = cv2.resize(
                text_mask(text, font, 26), None, fx=height / 26 * squeeze, fy=height / 26, interpolation=cv2.INTER_AREA
            )
            if stop > end:
                end = paste(image, 255 - ink, (stop, top))[2] + 4
                if ruled and rng.random() < 0.5:
                    cv2.rectangle(image, (stop - 4, top - 4), (int(end + rng.integers(30)), top + height + 1), 0)
        top += round(height * pick(rng, (1.05, 1.2, 1.2, 1.5, 3)))
    for _ in range(rng.integers(3)):
        cv2.circle(image, rng.integers(30, 450, 2).tolist(), int(rng.integers(7, 24)), 0, -1, cv2.LINE_AA)
    return AnnotatedImage(photocopied(image, rng) if size > 14 else image, np.zeros((0, 4)), np.zeros(0))


def _title(rng: Generator) -> Pixels:
    """Large print, which is no logo."""
    language = "kor" if rng.random() < 0.2 else "eng"
    text = invented_phrase(rng, language, int(rng.integers(1, 4)))
    return 255 - text_mask(text.upper() if rng.random() < 0.6 else text, pick(rng, font_paths(language)), 30)


def _random_view(page: AnnotatedImage, rng: Generator) -> AnnotatedImage:
    if len(page.boxes) and rng.random() < 0.8:
        centre = centres(page.boxes[0]) + rng.uniform(-1, 1, 2) * (80, 50)
    else:
        # Most of a page is bare or plain text; what passes for a logo is ink that stands apart.
        inked = resized(page.image, 1 / 16) < 235
        apart = (inked / (cv2.blur(inked.astype(np.float32), (5, 5)) + 0.15) ** 2).ravel() + 1e-3
        place = np.unravel_index(rng.choice(len(apart), p=apart / apart.sum()), inked.shape)
        centre = np.multiply(place[::-1], 16) + rng.uniform(-1, 1, 2) * (90, 60)
    scale = np.full(2, log_uniform(rng, 0.7, 1.6 if len(page.boxes) else 2.0))
    return page.window(centre, _SHAPE, scale, rng.normal(0, 1.5))


def _with_logo(view: AnnotatedImage, logo: Pixels, rng: Generator) -> AnnotatedImage:
    """The view with a logo on a cleared spot, unless it would cover a real one."""
    if rng.random() < 0.3:
        padded = np.pad(logo, 12, constant_values=255)
        rotation = cv2.getRotationMatrix2D((padded.shape[1] / 2, padded.shape[0] / 2), rng.normal(0, 4), 1)
        logo = trimmed(cv2.warpAffine(padded, rotation, padded.shape[::-1], borderValue=255))
    corner = rng.integers(np.maximum(np.subtract(_SHAPE, logo.shape), 1))[::-1]
    image, before = view.image.copy(), np.maximum(corner - rng.integers(1, 25, 2), 0)
    cleared = paste(image, np.full(logo.shape + (corner - before)[::-1] + rng.integers(1, 25, 2), 255), before)
    if intersections(cleared[None], view.boxes).any():
        return view
    boxes = np.vstack([view.boxes, paste(image, logo, corner.tolist())])
    return replace(view, image=image, boxes=boxes, classes=np.zeros(len(boxes)))
