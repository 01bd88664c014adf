"""The recipe for the network that chooses how to cut a line. It learns on the detector's own mistakes."""

import pickle
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from inkmill.books.detection import ScanView, first_pixels
from inkmill.books.looks import look_together
from inkmill.books.pipeline import Books
from inkmill.books.recuts import NO_BOX, Recuts
from inkmill.books.segmentation import FEATURES, MIN_GAIN, SHAPE_FEATURES, are_worth_reading, estimate, trials_of
from inkmill.decode import open_document
from inkmill.nets.models import Models
from inkmill.variants import fold
from inkmill.vision.arrays import Array
from inkmill.vision.boxes import areas, hull, intersections, overlaps, sizes
from inkmill_training.books.dataset import BookDataset
from inkmill_training.books.pages import BookPage, RealPageSampler
from inkmill_training.books.synthesis.generator import PageGenerator
from inkmill_training.loop import NumpyRecipe

_WIDTH, _BATCH = 64, 1024
_SYNTHETIC_PAGES, _REAL_VIEWS, _HELD_OUT_ONE_IN = 2600, 900, 10
_KINDS = {"woodblock": 10, "manuscript": 8, "genealogy": 1, "punctuated": 2, "horizontal": 1}
_REAL_SHAPE = (760, 560)
_FEATURE_NOISE, _LOST_STROKE_SHARE, _JOINED_SHARE = 0.08, 0.3, 0.004


class RecutRecipe(NumpyRecipe):
    learning_rate = 4e-3
    weight_decay = 0.1

    def __init__(self, data: Path, work: Path, licensed_only: bool = False) -> None:
        self.dataset, self.books = BookDataset(data, work, licensed_only), Books(Models(device="cpu"), rotate=False)
        layers = {
            f"{network}{layer}": shape
            for network, features in (("promise", SHAPE_FEATURES), ("gain", FEATURES))
            for layer, shape in enumerate(pairwise((features, _WIDTH, _WIDTH, 1)))
        }
        self.network = nn.ParameterDict(
            {f"{name}_weight": torch.randn(shape) / shape[0] ** 0.5 for name, shape in layers.items()}
            | {f"{name}_bias": torch.zeros(shape[1]) for name, shape in layers.items()}
        )
        digests = "".join(self.books.models.digest(name)[:6] for name in ("characters", "glyphs"))
        cache = work / f"recuts-{digests}{'-licensed' * licensed_only}.pickle"
        if not cache.exists():
            rng = np.random.default_rng(0)
            pages = self._synthetic_pages(rng), self._real_views(rng, False), self._real_views(rng, True)
            work.mkdir(parents=True, exist_ok=True)
            cache.write_bytes(pickle.dumps([self._examples(each, rng) for each in pages]))
        synthetic, real, real_held_out = pickle.loads(cache.read_bytes())
        held_out, synthetic = np.split(synthetic, [len(synthetic) // _HELD_OUT_ONE_IN])
        self.examples, self.held_out = np.vstack([synthetic, real]), {"synthetic": held_out, "real": real_held_out}

    def _synthetic_pages(self, rng: Generator) -> Iterator[BookPage]:
        generator = PageGenerator(self.dataset, rng, flatness=0.9, real_share=0.4, kinds=_KINDS)
        generator.numeral_page_share, generator.clean_share = 0.1, 0.5
        for _ in range(_SYNTHETIC_PAGES):
            size = rng.uniform(24, 34)
            height = round(size * rng.uniform(14, 24))
            yield generator.page((height, round(height * rng.uniform(0.5, 0.8))), size, clutter=0.3)

    def _real_views(self, rng: Generator, validation: bool) -> Iterator[BookPage]:
        """Not of the pages that our own detector has boxed, which hold its mistakes."""
        if pages := self.dataset.pages(validation, aligned=False):
            sampler = RealPageSampler(pages, rng)
            for _ in range(_REAL_VIEWS // (6 if validation else 1)):
                yield sampler.view(_REAL_SHAPE, rng.uniform(22, 44), roam=0)

    def _examples(self, pages: Iterable[BookPage], rng: Generator) -> Array:
        """A row for each trial: its features, then its gain."""
        rows, reader = [np.zeros((0, FEATURES + 1), np.float32)], self.books.reader
        for page in pages:
            with open_document(cv2.imencode(".bmp", page.image)[1].tobytes()) as document:
                scan = document.scan(1)
                (view,) = self.books.locator.locate([scan], [first_pixels(scan)])
            if not len(page.boxes):
                continue
            view = _with_faults(view, page, rng)
            if trials := trials_of([view], reader).get(0):
                every = np.arange(len(trials.shapes))
                (seen,) = look_together([trials.request(every)], reader, reader.read)
                features, classes = trials.features(every, seen), seen[..., -1].astype(int)
                gains = true_gains(trials.recuts, classes, view, page, reader.alphabet)
                rows.append(np.column_stack([features, gains])[np.isfinite(gains)].astype(np.float32))
        return np.vstack(rows)

    def batches(self, rng: Generator) -> Iterator[Sequence[Array]]:
        while True:
            rows = rng.choice(self.examples, _BATCH)
            yield rows[:, :-1] + _FEATURE_NOISE * rng.standard_normal((_BATCH, FEATURES), np.float32), rows[:, -1]

    def loss(self, batch: Sequence[Tensor]) -> Tensor:
        weights, (features, gains) = dict(self.network.items()), batch
        with torch.autocast(features.device.type, enabled=False):
            promises = estimate(weights, "promise", features[:, :SHAPE_FEATURES])
            loss = functional.binary_cross_entropy_with_logits(promises, (gains > 0.5).float())
            return loss + functional.mse_loss(estimate(weights, "gain", features), gains)

    def validate(self) -> dict[str, float]:
        """The share of the recuts that it would read, and the share of the possible gain that it takes."""
        weights = {name: each.detach().cpu().numpy() for name, each in self.network.items()}
        figures: dict[str, float] = {}
        for name, rows in self.held_out.items():
            if possible := rows[:, -1].clip(0).sum():
                is_read = are_worth_reading(weights, rows[:, :SHAPE_FEATURES])
                gain = rows[is_read & (estimate(weights, "gain", rows[:, :-1]) > MIN_GAIN), -1].sum()
                figures |= {f"{name}_read": is_read.mean(), f"{name}_gain": gain / possible}
        return {name: round(float(figure), 3) for name, figure in figures.items()}

    def sources(self) -> dict[str, str]:
        return self.dataset.sources()


def _with_faults(view: ScanView, page: BookPage, rng: Generator) -> ScanView:
    """A box about two strokes of 三, or about two characters, is common on real hands and rare on these pages."""
    true = page.boxes * len(view.image) / len(page.image)
    found = replace(view.found, boxes=view.found.boxes.copy(), scores=view.found.scores.copy())
    fits, is_kept = overlaps(found.boxes, true) > 0.6, np.ones(len(found), bool)
    for index, place in np.argwhere(fits):
        box, pair = found.boxes[index], true[place : place + 2]
        if page.characters[place] == "三" and rng.random() < _LOST_STROKE_SHARE:
            side = rng.choice((1, 1, 3))
            box[side] += rng.uniform(0.2, 0.35) * (box[4 - side] - box[side])
        elif rng.random() < _JOINED_SHARE and (sizes(hull(pair)) < (1.3, 2.4) * sizes(box)).all():
            box[:] = hull(pair)
            is_kept &= ~fits[:, place + 1 : place + 2].any(1)
        else:
            continue
        found.scores[index] *= rng.uniform(0.55, 1)
    return replace(view, found=found.take(is_kept))


def true_gains(recuts: Recuts, readings: Array, view: ScanView, page: BookPage, alphabet: str) -> Array:
    """The errors that each recut mends, less those that it makes. NaN where the truth has nothing to say."""
    found = view.found.moved(len(page.image) / len(view.image))
    added = recuts.added * len(page.image) / len(view.image)
    fits, gains = overlaps(found.boxes, page.boxes) * (found.scores[:, None] > 0.4), []

    def worth(boxes: Array, classes: Array, scores: Array, taken: Array) -> float:
        total, taken = 0.0, taken.copy()
        for shared, reading, score in zip(overlaps(boxes, page.boxes), classes, scores, strict=True):
            true = int(shared.argmax())
            if shared[true] < 0.4 or taken[true]:
                # A weak box is often dropped later.
                total -= float(np.interp(score, (0.25, 0.55), (0.1, 1)))
                continue
            taken[true], character = True, page.characters[true]
            is_right = fold(alphabet[reading]) == fold(character) if character else shared[true] > 0.7
            total += 0.8 * is_right + 0.4 * (shared[true] - 0.5)
        return total

    for removed, boxes, classes in zip(recuts.removed, added, readings, strict=True):
        removed, boxes = removed[removed != NO_BOX], boxes[areas(boxes) > 0]
        taken, scores = np.delete(fits, removed, 0).max(0, initial=0) > 0.6, found.scores[removed]
        before = worth(found.boxes[removed], classes[: len(removed)], scores, taken)
        after = worth(boxes, classes[2:][: len(boxes)], np.full(len(boxes), scores.max()), taken)
        is_known = intersections(boxes, page.boxes).sum() > 0.3 * areas(boxes).sum()
        gains.append(after - before if is_known else np.nan)
    return np.array(gains)
