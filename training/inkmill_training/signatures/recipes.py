"""The recipes for the signature detector and the crop classifier."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from inkmill.errors import SetupError
from inkmill.nets.attention_resnet import AttentionResNet
from inkmill.nets.detection import detector_input
from inkmill.nets.detector import Detector
from inkmill.nets.weights import Description
from inkmill.signatures.crops import MARK_CLASSES, classifier_input, cut, squared
from inkmill.signatures.places.detection import SIGNING
from inkmill.signatures.places.marks import MARK_STRIDE, decode_marks
from inkmill.vision.arrays import Array, Boxes, Pixels
from inkmill.vision.boxes import areas, around, centres, intersections, sizes
from inkmill_training.detection import AnnotatedImage, detection_batch, detection_loss, match_count
from inkmill_training.loop import Recipe, infer
from inkmill_training.signatures import backbone
from inkmill_training.signatures.augment import augment_scan, halved
from inkmill_training.signatures.dataset import dataset_terms, load_dataset, source_terms
from inkmill_training.signatures.place_dataset import PlacePage
from inkmill_training.signatures.synthesis.pages import SignaturePage, SignaturePageGenerator
from inkmill_training.signatures.synthesis.refilling import blank_of, refilled
from inkmill_training.signatures.synthesis.sections import synthetic_sections
from inkmill_training.synthesis.augment import log_uniform, noise, wobble
from inkmill_training.synthesis.sampling import pick

_VIEW_SHAPE = (224, 320)
_VIEWS_PER_BATCH = 12
_CROPS_PER_BATCH = 48
_CACHED_FORMS = 150
_SEAL_WEIGHT = 0.25
# Most letters are bilevel, and alike. The others are certificates, photographs and letters with seals.
_GREY_PAGE_WEIGHT = 3
_INVERSION_PROBABILITY, _MAGNIFIED_PROBABILITY = 0.02, 0.35
# The first mining comes late enough that the two batches drawn for an export do not wait for it.
_FIRST_MINING_STEP, _STEPS_BETWEEN_MINING, _CANDIDATES_PER_PAGE = 200, 700, 5
_MAX_MINED_LOGIT = 1.5


class _SignatureRecipe(Recipe):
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


class SignatureDetectorRecipe(_SignatureRecipe):
    network: Detector
    learning_rate = 3e-3

    def __init__(self, data: Path, work: Path, licensed_only: bool) -> None:
        super().__init__(data, work, licensed_only)
        shape = {"widths": (32, 48, 96, 128), "depths": (0, 1, 2, 2), "head_width": 48, "strides": (MARK_STRIDE,)}
        self.arguments = {"kinds": len(MARK_CLASSES), **shape}
        self.network = Detector(**self.arguments)

    def adapt_weights(self, state: dict[str, Tensor], description: Description) -> dict[str, Tensor]:
        """Where the starting model has one map for all kinds, each kind starts with that."""
        if "kinds" in description.arguments:
            return state
        rows, last = list(range(6)) * len(MARK_CLASSES), f"heads.{MARK_STRIDE}.1."
        return state | {name: each[rows] for name, each in state.items() if name.startswith(last)}

    def batches(self, rng: Generator) -> Iterator[Sequence[Array]]:
        real = [*self.dataset.pages, *map(_with_signatures, self.dataset.place_pages)]
        pages, components = [halved(page) for page in real], [_large_components(page) / 2 for page in real]
        weights = np.array([1.0 if len(page.boxes) else 0.5 for page in real])
        weights[: len(self.dataset.pages)] *= [
            _GREY_PAGE_WEIGHT if _is_grey(page.image) else 1 for page in self.dataset.pages
        ]
        forms = deque((self._form(rng) for _ in range(10)), _CACHED_FORMS)
        while True:
            if len(forms) < _CACHED_FORMS or rng.random() < 0.6:
                forms.append(self._form(rng))
            views = [self._form_view(pick(rng, forms), rng) for _ in range(_VIEWS_PER_BATCH // 2)]
            for index in rng.choice(len(pages), _VIEWS_PER_BATCH - len(views), p=weights / weights.sum()):
                targets = pick(rng, [pages[index].boxes] * 3 + [components[index]] * 2)
                zoom = log_uniform(rng, 0.55, 1.9)
                page, scale = (real[index], 2) if zoom > 1 else (pages[index], 1)
                views.append(self._view(page, targets * scale, zoom / scale, rng))
            by_kind = [[_of_kind(view, kind) for view in views] for kind in range(len(MARK_CLASSES))]
            (images, signatures), (_, seals) = (detection_batch(each, self.network.strides) for each in by_kind)
            yield images, signatures, seals

    def _form(self, rng: Generator) -> AnnotatedImage:
        return SignaturePageGenerator(self.dataset, rng).generate().page

    def _form_view(self, form: AnnotatedImage, rng: Generator) -> AnnotatedImage:
        """A form is drawn at twice the detector's scale. Some views keep that, since a cheque or a slip is enlarged."""
        if rng.random() < _MAGNIFIED_PROBABILITY:
            return self._view(form, form.boxes[form.classes == 1], log_uniform(rng, 0.65, 1.1), rng)
        return self._view(form, np.zeros((0, 4)), log_uniform(rng, 0.28, 0.65), rng)

    @staticmethod
    def _view(page: AnnotatedImage, targets: Boxes, zoom: float, rng: Generator) -> AnnotatedImage:
        scale = zoom * np.exp(rng.normal(0, 0.08, 2))
        reach, extent = np.array(_VIEW_SHAPE[::-1]) / scale / 2, np.array(page.image.shape[::-1])
        centre = (
            centres(rng.choice(targets)) + rng.uniform(-0.7, 0.7, 2) * reach if len(targets) else rng.uniform(0, extent)
        )
        centre = np.minimum(np.maximum(centre, 0.9 * reach), np.maximum(extent - 0.9 * reach, extent / 2))
        view = page.window(centre, _VIEW_SHAPE, scale, rng.normal(0, 2))
        image = augment_scan(view.image, rng)
        return replace(view, image=255 - image if rng.random() < _INVERSION_PROBABILITY else image)

    def loss(self, batch: Sequence[Tensor]) -> Tensor:
        signatures, seals = self.network(batch[0])[0].chunk(len(MARK_CLASSES), 1)
        return detection_loss([signatures], [batch[1]]) + _SEAL_WEIGHT * detection_loss([seals], [batch[2]])

    def validate(self) -> dict[str, float]:
        hits = found = true = 0
        for page in map(halved, self.held_out.pages):
            (level,) = infer(self.network, detector_input(page.image))
            boxes = decode_marks(level[0].cpu().numpy(), "signature", 0.45).boxes
            boxes = boxes[intersections(boxes, page.ignored).sum(1) < areas(boxes) / 2]
            signatures = page.boxes[page.classes == 0]
            hits, found, true = hits + match_count(boxes, signatures), found + len(boxes), true + len(signatures)
        return {"precision": round(hits / max(found, 1), 4), "recall": round(hits / max(true, 1), 4)}


class SignatureClassifierRecipe(_SignatureRecipe):
    network: AttentionResNet
    learning_rate = 6e-4
    mines_hard_negatives = True

    def __init__(self, data: Path, work: Path, licensed_only: bool, attention: bool = False) -> None:
        super().__init__(data, work, licensed_only)
        self.arguments = {"widths": backbone.WIDTHS, "attention": attention}
        self.network = AttentionResNet(**self.arguments)
        rng = np.random.default_rng(0)
        forms = [SignaturePage(page, _large_components(page)) for page in self.held_out.pages]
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
        pages = [SignaturePage(page, _large_components(page)) for page in self.dataset.pages]
        pages += [_with_signed_places(page) for page in self.dataset.place_pages]
        forms = deque((self._form(rng) for _ in range(20)), _CACHED_FORMS)
        hard_negatives = pages + [SignaturePage(page, page.logos) for page in self.dataset.pages if len(page.logos)]
        pages += [form for form in pages[: len(self.dataset.pages)] if _is_grey(form.page.image)] * _GREY_PAGE_WEIGHT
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


def _of_kind(page: AnnotatedImage, kind: int) -> AnnotatedImage:
    boxes = page.boxes[page.classes == kind]
    return replace(page, boxes=boxes, classes=np.zeros(len(boxes), int))


def _is_grey(image: Pixels) -> bool:
    return bool(np.median(image) < 254 or np.percentile(image[::4, ::4], 0.3) > 10)


def _with_signatures(page: PlacePage) -> AnnotatedImage:
    """A signature's box is that of the ink which blanking its place would erase."""
    boxes, ignored = [], []
    for box, content in zip(page.boxes, page.contents, strict=True):
        if content == "handwriting":
            blank = blank_of(page.image, box)
            x, y, width, height = cv2.boundingRect(blank.erased.view(np.uint8))
            if width > 50 and 24 < height < 1.8 * sizes(box)[1]:
                boxes.append(np.array([x, y, x + width, y + height]) + np.tile(blank.area[:2], 2))
        if content in ("handwriting", "e_signature"):
            ignored.append(box)
    return AnnotatedImage(
        page.image, np.reshape(boxes, (-1, 4)).astype(float), np.zeros(len(boxes), int), np.reshape(ignored, (-1, 4))
    )


def _with_signed_places(page: PlacePage, with_components: bool = True) -> SignaturePage:
    signed = np.isin(page.contents, SIGNING)
    annotated = AnnotatedImage(page.image, page.boxes[signed], np.zeros(signed.sum(), int))
    others = page.boxes[~signed]
    return SignaturePage(annotated, np.vstack([others, _large_components(annotated)]) if with_components else others)


def _large_components(page: AnnotatedImage) -> Boxes:
    """Components too large to be letters: logos, stamps, notes and dirt, the hard negatives of a real page."""
    _, ink = cv2.threshold(page.image, 0, 1, cv2.THRESH_OTSU | cv2.THRESH_BINARY_INV)
    stats = cv2.connectedComponentsWithStats(ink)[2][1:, :4].astype(float)
    large = stats[(stats[:, 3] > 26) & (stats[:, 2] > 16) & (stats[:, 2:].max(1) < 400)]
    # The wider one is, the more it is like a signature, and the more often it is listed.
    large = large.repeat((large[:, 2] // 25).clip(1, 8).astype(int), axis=0)
    boxes = np.hstack([large[:, :2], large[:, :2] + large[:, 2:]])
    return boxes[~intersections(boxes, page.boxes[page.classes == 0]).any(1)]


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
    return 255 - square if rng.random() < _INVERSION_PROBABILITY else square
