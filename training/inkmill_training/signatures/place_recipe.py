"""The recipe for the detector of places to sign."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from inkmill.errors import SetupError
from inkmill.nets.detection import detector_input
from inkmill.nets.models import Models
from inkmill.nets.place_detector import PlaceDetector
from inkmill.nets.torch_engine import load_module
from inkmill.nets.weights import Description
from inkmill.signatures.crops import DETECTOR_AREA
from inkmill.signatures.places.cues import Cues, cue_bit, cues_of, with_cues
from inkmill.signatures.places.detection import CONTENTS, STRIDE, decode_places, place_input
from inkmill.vision.arrays import Array
from inkmill.vision.boxes import around, centres, intersections, sizes
from inkmill.vision.imaging import resized, scale_to_area
from inkmill_training.detection import AnnotatedImage, detection_batch, detection_loss, match_count
from inkmill_training.loop import Recipe, infer
from inkmill_training.signatures.augment import augment_scan, halved
from inkmill_training.signatures.dataset import dataset_terms, load_dataset
from inkmill_training.signatures.place_dataset import PlacePage, load_place_page, place_rows
from inkmill_training.signatures.synthesis.refilling import blank_of, refilled
from inkmill_training.signatures.synthesis.sections import synthetic_sections
from inkmill_training.synthesis.augment import log_uniform, scan
from inkmill_training.synthesis.sampling import pick

MIN_MATCH_OVERLAP = 0.3
"""How far a place reaches over its rule is a judgement, so boxes match at a lower IoU than is usual."""
_VIEW_SHAPE = (224, 512)
_SYNTHETIC_VIEWS, _REFILLED_VIEWS, _REAL_VIEWS = 5, 2, 1
_CACHED_PAGES = 300
_WORDLESS_PROBABILITY, _LETTER_PROBABILITY = 0.1, 0.25
_EXISTENCE_WEIGHT, _CONTENT_WEIGHT = 90.0, 2.0
_NO_CUES = Cues(np.zeros((0, 4)), np.zeros(0, np.uint32))


class _Sample(NamedTuple):
    """On the detector's scale."""

    page: AnnotatedImage
    captions: Cues = _NO_CUES
    prose: Cues = _NO_CUES
    """The words of long lines, which the pipeline knows only from a PDF's text."""


class PlaceRecipe(Recipe):
    network: PlaceDetector
    learning_rate = 3e-3

    def __init__(self, data: Path, work: Path, licensed_only: bool) -> None:
        self.licensed_only = licensed_only
        self.dataset = load_dataset(data, work, validation=False, licensed_only=licensed_only)
        self.terms, held_out = dataset_terms(self.dataset, data, licensed_only), place_rows(data, True, licensed_only)
        if not (self.dataset.place_pages and held_out):
            raise SetupError(f"{data}/signatures/places has too few repositories to both train and validate.")
        self.held_out = [load_place_page(data, row, work) for row in held_out]
        self.pages = self.dataset.place_pages
        self.blanks = [[blank_of(page.image, box) for box in page.boxes] for page in self.pages]
        shape = {"widths": (32, 48, 96, 128), "depths": (0, 1, 2, 2), "head_width": 48}
        self.arguments = {"classes": len(CONTENTS), "dilations": ((2, 4), (3, 1)), **shape}
        self.network = PlaceDetector(**self.arguments)

    def sources(self) -> dict[str, str]:
        return self.terms

    def load_backbone(self) -> None:
        """The bundled signature detector already knows pen from print. It has seen sources without a licence."""
        if self.licensed_only:
            return
        ours, theirs = self.network.state_dict(), load_module(Models().path("signature-marks")).state_dict()
        theirs["stem.0.weight"] = functional.pad(theirs["stem.0.weight"], (0, 0, 0, 0, 0, 1))
        ours["words.weight"] = torch.randn_like(ours["words.weight"]) * torch.tensor([0, 0.15])[:, None, None]
        self.network.load_state_dict(
            ours | {name: each for name, each in theirs.items() if each.shape == ours[name].shape}
        )

    def adapt_weights(self, state: dict[str, Tensor], description: Description) -> dict[str, Tensor]:
        """Dilated blocks that the starting model lacks begin by adding nothing."""
        ours = self.network.wide_context.state_dict(prefix="wide_context.")
        return {name: 0 * each if name.endswith("body.1.1.weight") else each for name, each in ours.items()} | state

    def batches(self, rng: Generator) -> Iterator[Sequence[Array]]:
        real = [_sample(page) for page in self.pages]
        # In these letters only the signed places are boxed, but they have many logos and notes.
        letters = [_Sample(_as_places(halved(page))) for page in self.dataset.pages]
        with_places = [index for index, page in enumerate(self.pages) if page.contents]
        synthetic: deque[_Sample] = deque(maxlen=_CACHED_PAGES)
        changed: deque[_Sample] = deque(maxlen=_CACHED_PAGES)
        while True:
            synthetic.append(_sample(synthetic_sections(self.dataset, rng), rng))
            if not changed or rng.random() < 0.6:
                index = pick(rng, with_places)
                changed.append(_sample(refilled(self.pages[index], self.blanks[index], self.dataset, rng), rng))
            pools = [synthetic] * _SYNTHETIC_VIEWS + [changed] * _REFILLED_VIEWS + [real] * _REAL_VIEWS
            if letters and rng.random() < _LETTER_PROBABILITY:
                pools[0] = letters
            yield detection_batch([_view(pick(rng, pool), rng) for pool in pools], (STRIDE,))

    def loss(self, batch: Sequence[Tensor]) -> Tensor:
        (level,), target = self.network(batch[0].contiguous(memory_format=torch.channels_last)), batch[1]
        inside, cells = target[..., 0] > 0, level.permute(0, 2, 3, 1).float()
        existence = functional.binary_cross_entropy_with_logits(cells[..., -1], inside.float(), target[..., 6])
        content = functional.cross_entropy(cells[inside][:, 5:-1], target[inside][:, 5].long(), reduction="sum")
        # Whether there is a place, and what it holds, matter more than its exact box.
        weighted = _EXISTENCE_WEIGHT * existence + _CONTENT_WEIGHT * content / (inside.sum() + 1)
        return detection_loss([level[:, :-1]], [target]) + weighted

    def validate(self) -> dict[str, float]:
        hits = found = true = 0
        for page in self.held_out:
            scale = scale_to_area(page.image, DETECTOR_AREA)
            whole = np.array([[0, 0, *page.image.shape[::-1]]])
            shown = place_input(resized(page.image, scale), scale, cues_of(page.phrases), whole)
            boxes = decode_places(infer(self.network, detector_input(shown))[0][0].cpu().numpy(), 0.5).boxes / scale
            hits += match_count(boxes, page.boxes, MIN_MATCH_OVERLAP)
            found, true = found + len(boxes), true + len(page.boxes)
        return {"precision": round(hits / max(found, 1), 4), "recall": round(hits / max(true, 1), 4)}


def _as_places(letter: AnnotatedImage) -> AnnotatedImage:
    signatures = letter.boxes[letter.classes == 0]
    return replace(letter, boxes=signatures, classes=np.full(len(signatures), CONTENTS.index("handwriting")))


def _sample(page: PlacePage, rng: Generator | None = None) -> _Sample:
    """With `rng`, it may be degraded as by a fax or a poor scanner."""
    image = page.image
    if rng and rng.random() < 0.2:
        image = cv2.threshold(cv2.blur(image, (2, 2)), rng.uniform(150, 215), 255, cv2.THRESH_BINARY)[1]
    small = halved(AnnotatedImage(image, page.boxes, np.array([CONTENTS.index(each) for each in page.contents], int)))
    if rng and rng.random() < 0.3:
        small = replace(small, image=scan(small.image, rng, 26))
    captions, prose = (cues_of(each for each in page.phrases if each.is_prose == long) for long in (False, True))
    return _Sample(small, captions._replace(boxes=captions.boxes / 2), prose._replace(boxes=prose.boxes / 2))


def _view(sample: _Sample, rng: Generator) -> AnnotatedImage:
    page, cues = sample.page, _as_read(sample, rng)
    scale = log_uniform(rng, 0.8, 1.25) * np.exp(rng.normal(0, 0.07, 2))
    reach, extent = np.array(_VIEW_SHAPE[::-1]) / scale / 2, np.array(page.image.shape[::-1])
    centre = rng.uniform(0, extent)
    if len(page.boxes) and rng.random() < 0.6:
        centre = centres(rng.choice(page.boxes)) + rng.uniform(-0.6, 0.6, 2) * reach
    centre = np.minimum(np.maximum(centre, 0.98 * reach), np.maximum(extent - 0.98 * reach, extent / 2))
    centre[0] += rng.normal(0, 12)
    # The words move with the places.
    view = replace(page, boxes=np.vstack([page.boxes, cues.boxes])).window(
        centre, _VIEW_SHAPE, scale, rng.normal(0, 0.4)
    )
    boxes, word_boxes = np.split(view.boxes, [len(page.boxes)])
    # At the edge of a view a place may have lost its caption.
    cut_off = (boxes[:, 3] > _VIEW_SHAPE[0] - 5) | (boxes[:, 1] < -8) | (boxes[:, 0] < 0)
    image = augment_scan(view.image, rng) if rng.random() < 0.4 else view.image
    read = np.array([[0, 0, *_VIEW_SHAPE[::-1]]] if len(word_boxes) else []).reshape(-1, 4)
    shown = with_cues(image, cues._replace(boxes=word_boxes), read)
    return AnnotatedImage(shown, boxes[~cut_off], page.classes[~cut_off], np.vstack([view.ignored, boxes[cut_off]]))


def _as_read(sample: _Sample, rng: Generator) -> Cues:
    """The words as a PDF gives them, as Tesseract misreads them, or none."""
    if rng.random() < _WORDLESS_PROBABILITY:
        return _NO_CUES
    boxes, bits = sample.captions
    if rng.random() < 0.55:
        return Cues(np.vstack([boxes, sample.prose.boxes]), np.concatenate([bits, sample.prose.bits]))
    # Tesseract fails most where a pen has crossed the print, and on small print.
    middles, places = centres(boxes), sample.page.boxes[sample.page.classes > 0]
    is_crossed = intersections(around(middles, np.array([12, 5])), places).any(1)
    luck = rng.random(len(bits)) / (rng.uniform(0, 0.15) + 0.5 * is_crossed + 1e-6)
    bits = np.where(luck < 1, cue_bit("word") | cue_bit("capitalised"), bits).astype(np.uint32)
    # It also makes words of handwriting.
    marks = places[rng.random(len(places)) < 0.5]
    misread = around(centres(marks) + rng.normal(0, 0.12, (len(marks), 2)) * sizes(marks), sizes(marks) * (0.5, 0.4))
    shapes = np.array([cue_bit("word") | cue_bit(pick(rng, ("capitalised", "lower_case"))) for _ in marks], np.uint32)
    return Cues(np.vstack([boxes[luck > 0.5], misread]), np.concatenate([bits[luck > 0.5], shapes]))
