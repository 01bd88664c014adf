"""The recipe for the classifier that tells whether a crop holds a signature."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from inkmill.nets.attention_resnet import AttentionResNet
from inkmill.signatures.crops import classifier_input, cut, squared
from inkmill.signatures.places.detection import SIGNING
from inkmill.vision.arrays import Array, Pixels
from inkmill.vision.boxes import areas, around, centres, intersections, sizes
from inkmill_training.detection import AnnotatedImage
from inkmill_training.loop import infer
from inkmill_training.signatures import backbone
from inkmill_training.signatures.augment import augment_scan
from inkmill_training.signatures.base_recipe import (
    CACHED_FORMS,
    GREY_PAGE_WEIGHT,
    INVERSION_PROBABILITY,
    SignatureRecipe,
    is_grey,
    large_components,
)
from inkmill_training.signatures.place_dataset import PlacePage
from inkmill_training.signatures.synthesis.pages import SignaturePage, SignaturePageGenerator
from inkmill_training.signatures.synthesis.refilling import blank_of, refilled
from inkmill_training.signatures.synthesis.sections import synthetic_sections
from inkmill_training.synthesis.augment import log_uniform, noise, wobble
from inkmill_training.synthesis.sampling import pick

_CROPS_PER_BATCH = 48
# The first mining comes late enough that the two batches drawn for an export do not wait for it.
_FIRST_MINING_STEP, _STEPS_BETWEEN_MINING, _CANDIDATES_PER_PAGE = 200, 700, 5
_MAX_MINED_LOGIT = 1.5


class SignatureClassifierRecipe(SignatureRecipe):
    network: AttentionResNet
    learning_rate = 6e-4
    mines_hard_negatives = True

    def __init__(self, data: Path, work: Path, licensed_only: bool, attention: bool = False) -> None:
        super().__init__(data, work, licensed_only)
        self.arguments = {"widths": backbone.WIDTHS, "attention": attention}
        self.network = AttentionResNet(**self.arguments)
        rng = np.random.default_rng(0)
        forms = [SignaturePage(page, large_components(page)) for page in self.held_out.pages]
        forms += [_with_signed_places(page) for page in self.held_out.place_pages]
        wanted = [(form, signed) for form in forms for signed in [True] * 4 + [False] * 9]
        boxes = [(form.page.image, _crop_box(form, signed, rng), signed) for form, signed in wanted]
        self.crops = [(squared(cut(image, box)), signed) for image, box, signed in boxes if box is not None]

    def load_backbone(self) -> None:
        if not self.licensed_only:
            backbone.start_from_imagenet(self.network)

    def sources(self) -> dict[str, str]:
        return super().sources() | ({} if self.licensed_only else backbone.TERMS)

    def batches(self, rng: Generator) -> Iterator[Sequence[Array]]:
        pages = [SignaturePage(page, large_components(page)) for page in self.dataset.pages]
        pages += [_with_signed_places(page) for page in self.dataset.place_pages]
        forms = deque((self._form(rng) for _ in range(20)), CACHED_FORMS)
        hard_negatives = pages + [SignaturePage(page, page.logos) for page in self.dataset.pages if len(page.logos)]
        pages += [form for form in pages[: len(self.dataset.pages)] if is_grey(form.page.image)] * GREY_PAGE_WEIGHT
        for step in count(1):
            if step % _STEPS_BETWEEN_MINING == _FIRST_MINING_STEP:
                hard_negatives = hard_negatives + self._mine_hard_negatives(pages, rng)
            forms.extend(self._form(rng) for _ in range(2))
            crops: list[tuple[Pixels, bool]] = []
            while len(crops) < _CROPS_PER_BATCH:
                signed = len(crops) % 7 < 3
                sources = (forms, forms, forms, pages, pages) if signed else (forms, pages, hard_negatives)
                form = pick(rng, pick(rng, sources))
                if (box := _crop_box(form, signed, rng, jitter=True)) is None:
                    continue
                square = _augment_crop(cut(form.page.image, box), rng)
                # A signature that has faded away would be a wrong label, and bare paper teaches little.
                if _shows_ink(square) or (not signed and rng.random() < 0.3):
                    crops.append((square, signed))
            squares, labels = zip(*crops, strict=True)
            yield classifier_input(np.stack(squares)), np.array(labels, np.float32)

    def _form(self, rng: Generator) -> SignaturePage:
        if rng.random() < 0.55:
            return SignaturePageGenerator(self.dataset, rng).generate()
        if self.dataset.place_pages and rng.random() < 0.4:
            page = pick(rng, self.dataset.place_pages)
            page = refilled(page, [blank_of(page.image, box) for box in page.boxes], self.dataset, rng)
        else:
            page = synthetic_sections(self.dataset, rng)
        return _with_signed_places(page, with_components=False)

    def loss(self, batch: Sequence[Tensor]) -> Tensor:
        logits = self.network(batch[0])[0][:, 0].float()
        # Real pages hold a few unlabelled signatures; smoothing keeps them from ruling the gradient.
        return functional.binary_cross_entropy_with_logits(logits, 0.005 + 0.99 * batch[1])

    def validate(self) -> dict[str, float]:
        squares, signed = (np.array(column) for column in zip(*self.crops, strict=True))
        predicted = self._logits(squares) > 0
        return {"recall": round(float(predicted[signed].mean()), 4), "fpr": round(float(predicted[~signed].mean()), 4)}

    def _mine_hard_negatives(self, pages: list[SignaturePage], rng: Generator) -> list[SignaturePage]:
        """The parts of real pages that look most like signatures to the network so far, such as logos in script."""
        tries = [(form.page, _crop_box(form, False, rng)) for form in pages for _ in range(_CANDIDATES_PER_PAGE)]
        boxes = [(page, box) for page, box in tries if box is not None]
        self.network.eval()
        with torch.no_grad(), torch.autocast("cpu", enabled=torch.cpu._is_avx512_bf16_supported()):
            logits = self._logits(np.array([squared(cut(page.image, box)) for page, box in boxes]))
        self.network.train()
        # What is taken for a signature beyond doubt is most often one that nobody labelled.
        ranked = np.argsort(-np.where(logits < _MAX_MINED_LOGIT, logits, -np.inf))
        worst = (boxes[index] for index in ranked[: len(boxes) // 12].tolist())
        return [SignaturePage(page, around(centres(box), 0.75 * sizes(box))[None]) for page, box in worst]

    def _logits(self, squares: Array) -> Array:
        parts = np.array_split(squares, len(squares) // _CROPS_PER_BATCH + 1)
        return torch.cat([infer(self.network, classifier_input(part))[0][:, 0] for part in parts]).float().cpu().numpy()


def _with_signed_places(page: PlacePage, with_components: bool = True) -> SignaturePage:
    signed = np.isin(page.contents, SIGNING)
    annotated = AnnotatedImage(page.image, page.boxes[signed], np.zeros(signed.sum(), int))
    others = page.boxes[~signed]
    return SignaturePage(annotated, np.vstack([others, large_components(annotated)]) if with_components else others)


def _crop_box(form: SignaturePage, signed: bool, rng: Generator, jitter: bool = False) -> Array | None:
    """A loose crop about a signature, or one clear of them all. None where this try found no such crop."""
    page = form.page
    signatures = page.boxes[page.classes == 0]
    if signed and not len(signatures):
        return None
    if signed:
        target = rng.choice(signatures)
        slack = pick(rng, ((0.25, 0.4),) * 3 + ((0.6, 0.8), (1.3, 0.4))) if jitter else (0.25, 0.4)
        box = target + rng.uniform(-0.04, np.tile(slack, 2)) * np.tile(sizes(target), 2) * [-1, -1, 1, 1]
    else:
        extent = np.array([log_uniform(rng, 130, 520), log_uniform(rng, 50, 190)])
        middle = rng.uniform(extent / 2, page.image.shape[::-1] - extent / 2)
        if len(form.distractors) and rng.random() < 0.78:
            target = rng.choice(form.distractors)
            if rng.random() < 0.6:
                extent = np.maximum(sizes(target) * rng.uniform(1.05, 1.7, 2), (90, 40))
            middle = centres(target) + rng.uniform(-0.2, 0.2, 2) * extent
        box = around(middle, extent)
        # The tail of a neighbour's signature may reach in: it does not sign this place.
        avoided = np.vstack([signatures, page.ignored])
        if (intersections(box[None], avoided) > 0.14 * areas(avoided)).any():
            return None
    return box if cut(page.image, box).size >= 0.6 * areas(box) else None


def _shows_ink(square: Pixels) -> bool:
    return bool((np.abs(classifier_input(square[None])) > 1.2).mean() > 0.008)


def _augment_crop(crop: Pixels, rng: Generator) -> Pixels:
    """The classifier's square, at another resolution, slant and tone."""
    if rng.random() < 0.25:
        shrink = rng.uniform(0.4, 0.8)
        crop = cv2.resize(crop, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
    square = squared(crop)
    shear = np.eye(2) + rng.normal(0, [[0, 0.1], [0.09, 0]])
    transform = np.column_stack([shear, (np.eye(2) - shear).sum(1) * len(square) / 2])
    square = cv2.warpAffine(square, transform, square.shape, borderMode=cv2.BORDER_REPLICATE)
    if rng.random() < 0.4:
        square = wobble(square, rng, 40, rng.uniform(1, 3.5))
    if rng.random() < 0.25:
        # Lost strokes keep the few hundred signers from being learned by heart.
        fading = (noise(rng, square.shape, log_uniform(rng, 3, 30)) - rng.uniform(0.3, 1)).clip(0, 0.85)
        square = (square + fading * (np.median(square) - square)).astype(np.uint8)
    square = augment_scan(square, rng)
    return 255 - square if rng.random() < INVERSION_PROBABILITY else square
