"""The recipe for the detector of signatures and seals."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from torch import Tensor

from inkmill.nets.detection import detector_input
from inkmill.nets.detector import Detector
from inkmill.nets.weights import Description
from inkmill.signatures.crops import MARK_CLASSES
from inkmill.signatures.places.marks import MARK_STRIDE, SEAL_SIDE, decode_marks
from inkmill.vision.arrays import Array, Boxes
from inkmill.vision.boxes import areas, centres, intersections, sizes
from inkmill_training.detection import AnnotatedImage, detection_batch, detection_loss, match_count
from inkmill_training.loop import infer
from inkmill_training.signatures.augment import augment_scan, halved
from inkmill_training.signatures.base_recipe import (
    CACHED_FORMS,
    GREY_PAGE_WEIGHT,
    INVERSION_PROBABILITY,
    SignatureRecipe,
    is_grey,
    large_components,
)
from inkmill_training.signatures.place_dataset import PlacePage
from inkmill_training.signatures.synthesis.pages import SignaturePageGenerator
from inkmill_training.signatures.synthesis.refilling import blank_of
from inkmill_training.synthesis.augment import log_uniform
from inkmill_training.synthesis.sampling import pick

_VIEW_SHAPE = (224, 320)
_VIEWS_PER_BATCH, _FORM_VIEWS, _SEAL_VIEWS = 12, 4, 4
_SEAL_WEIGHT = 0.25
_MAGNIFIED_PROBABILITY = 0.35


class SignatureDetectorRecipe(SignatureRecipe):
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
        pages, components = [halved(page) for page in real], [large_components(page) / 2 for page in real]
        weights = np.array([1.0 if len(page.boxes) else 0.5 for page in real])
        weights[: len(self.dataset.pages)] *= [
            GREY_PAGE_WEIGHT if is_grey(page.image) else 1 for page in self.dataset.pages
        ]
        forms = deque((self._form(rng) for _ in range(10)), CACHED_FORMS)
        sealed = deque((self._form(rng, sealed=True) for _ in range(10)), CACHED_FORMS)
        while True:
            if len(forms) < CACHED_FORMS or rng.random() < 0.6:
                forms.append(self._form(rng))
            if rng.random() < 0.7:
                sealed.append(self._form(rng, sealed=True))
            views = [self._form_view(pick(rng, forms), rng) for _ in range(_FORM_VIEWS)]
            views += [self._seal_view(pick(rng, sealed), rng) for _ in range(_SEAL_VIEWS)]
            for index in rng.choice(len(pages), _VIEWS_PER_BATCH - len(views), p=weights / weights.sum()):
                targets = pick(rng, [pages[index].boxes] * 3 + [components[index]] * 2)
                zoom = log_uniform(rng, 0.55, 1.9)
                page, scale = (real[index], 2) if zoom > 1 else (pages[index], 1)
                views.append(self._view(page, targets * scale, zoom / scale, rng))
            by_kind = [[_of_kind(view, kind) for view in views] for kind in range(len(MARK_CLASSES))]
            (images, signatures), (_, seals) = (detection_batch(each, self.network.strides) for each in by_kind)
            yield images, signatures, seals

    def _form(self, rng: Generator, sealed: bool = False) -> AnnotatedImage:
        return SignaturePageGenerator(self.dataset, rng, sealed).generate().page

    def _seal_view(self, form: AnnotatedImage, rng: Generator) -> AnnotatedImage:
        """As in the pipeline's closer look."""
        seal = rng.choice(form.boxes[form.classes == 1])
        return self._view(form, seal[None], SEAL_SIDE / sizes(seal).mean() * log_uniform(rng, 0.8, 1.25), rng)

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
        return replace(view, image=255 - image if rng.random() < INVERSION_PROBABILITY else image)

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


def _of_kind(page: AnnotatedImage, kind: int) -> AnnotatedImage:
    boxes = page.boxes[page.classes == kind]
    return replace(page, boxes=boxes, classes=np.zeros(len(boxes), int))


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
