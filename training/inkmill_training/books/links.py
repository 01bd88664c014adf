"""The recipe for the network that says which character follows which. It learns on the detector's own boxes."""

import pickle
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator
from rapidfuzz.distance import Levenshtein
from torch import Tensor, nn
from torch.nn import functional

from inkmill.books.columns import LEFT
from inkmill.books.links import BOX_FEATURES, LINK_FEATURES, ROUNDS, SLOTS, graph_of, link_logits
from inkmill.books.pipeline import Books
from inkmill.books.reading_order import MARGIN_BLOCK, blocks_of
from inkmill.books.roles import HORIZONTAL, PUNCTUATION_MARK, TOP_TO_BOTTOM
from inkmill.decode import open_document
from inkmill.nets.models import Models
from inkmill.page import Page
from inkmill.vision.arrays import Array, Boxes
from inkmill.vision.boxes import overlaps, sizes
from inkmill_training.books.corpus import HAN
from inkmill_training.books.dataset import BookDataset, is_validation
from inkmill_training.books.synthesis.generator import PageGenerator
from inkmill_training.loop import NumpyRecipe
from inkmill_training.synthesis.sampling import pick

_WIDTH, _MESSAGE_WIDTH, _PAIR_WIDTH = 48, 12, 16
_SYNTHETIC_PAGES, _HELD_OUT_ONE_IN = 2500, 12
_KINDS = {
    "woodblock": 10,
    "manuscript": 4,
    "tiers": 3,
    "genealogy": 3,
    "illustrated": 1,
    "punctuated": 2,
    "horizontal": 2,
    "latin": 1,
}
_REAL_SHARE = 0.25
_MAX_REAL_ERRORS = 0.12
_BOXES_PER_BATCH = 2000
_UNKNOWN = -1


class LabelledBlock(NamedTuple):
    """The detector's boxes, turned so that the lines run down."""

    boxes: Boxes
    note_shares: Array
    scores: Array
    ranks: Array
    """In reading order, or `_UNKNOWN` for a box that is no character of the page."""
    lines: Array
    sides: Array


class LinkRecipe(NumpyRecipe):
    learning_rate = 5e-3
    weight_decay = 0.02

    def __init__(self, data: Path, work: Path, licensed_only: bool = False) -> None:
        self.dataset, self.network = BookDataset(data, work, licensed_only), _initial_weights()
        self.books = Books(Models(device="cpu"), rotate=False)
        cache = work / f"links-{self.books.models.digest('characters')[:12]}{'-licensed' * licensed_only}.pickle"
        if not cache.exists():
            work.mkdir(parents=True, exist_ok=True)
            blocks = [list(self._synthetic_blocks()), *(list(self._real_blocks(each)) for each in (False, True))]
            cache.write_bytes(pickle.dumps(blocks))
        synthetic, self.real, real_held_out = pickle.loads(cache.read_bytes())
        self.synthetic = synthetic[len(synthetic) // _HELD_OUT_ONE_IN :]
        self.held_out = {"synthetic": synthetic[: len(synthetic) // _HELD_OUT_ONE_IN], "real": real_held_out}

    def _detected(self, content: bytes) -> Page:
        with open_document(content) as document:
            return replace(self.books.detect([Page("", 1, scan=document.scan(1))])[0], scan=None)

    def _synthetic_blocks(self) -> Iterator[LabelledBlock]:
        rng = np.random.default_rng(0)
        generator = PageGenerator(self.dataset, rng, flatness=1, real_share=0.3, kinds=_KINDS)
        for _ in range(_SYNTHETIC_PAGES):
            size = rng.uniform(22, 30)
            height = round(size * rng.uniform(16, 28))
            true = generator.page((height, round(height * rng.uniform(0.5, 0.8))), size, clutter=0.7)
            page = self._detected(cv2.imencode(".bmp", true.image)[1].tobytes())
            known = np.flatnonzero(true.classes != PUNCTUATION_MARK)
            for block in blocks_of(page.state, page.skew) if len(known) else ():
                shared = overlaps(page.state.characters.boxes[block.characters], true.boxes[known])
                ranks = known[shared.argmax(1)] if len(shared) else known[:0]
                is_right = (shared.max(1) > 0.4) & (shared.max(1) == shared.max(0, initial=0)[shared.argmax(1)])
                is_right &= true.attributes[ranks, HORIZONTAL] == (block.direction != TOP_TO_BOTTOM)
                if is_right.sum() > 1:
                    # A fold's title and its number are one line, though they are not quite in line.
                    reach = size * (0.6 if block.number == MARGIN_BLOCK else 0.2)
                    places, axes = np.unique(true.axes[ranks], return_inverse=True)
                    lines = np.cumsum(np.diff(places, prepend=places[0]) > reach)[axes]
                    yield LabelledBlock(*block.inputs, np.where(is_right, ranks, _UNKNOWN), lines, true.sides[ranks])

    def _real_blocks(self, validation: bool) -> Iterator[LabelledBlock]:
        """In the bundled models' own order, on pages whose transcript bears that out."""
        rows = [*self.dataset.rows("train", "truth.jsonl"), *self.dataset.rows("more", "index.jsonl")]
        for row in (row for row in rows if row.get("text") and is_validation(row) == validation):
            (page,) = self.books.classify(
                [self._detected((self.dataset.books / row["folder"] / row["image"]).read_bytes())]
            )
            read, true = (HAN.findall(text or "") for text in (self.books.recognize([page])[0].text, row["text"]))
            if Levenshtein.normalized_distance(read, true) < _MAX_REAL_ERRORS:
                order = page.state.order
                ranks = np.full(len(page.state.characters), _UNKNOWN)
                ranks[order.indices] = np.arange(len(order.indices))
                for block in blocks_of(page.state, page.skew):
                    own = ranks[block.characters]
                    if block.number != MARGIN_BLOCK and len(own) > 1:
                        is_sure = page.state.characters.scores[block.characters] > 0.4
                        yield LabelledBlock(
                            *block.inputs, np.where(is_sure, own, _UNKNOWN), order.lines[own], order.sides[own]
                        )

    def batches(self, rng: Generator) -> Iterator[Sequence[Array]]:
        while True:
            blocks: list[LabelledBlock] = []
            while sum(len(block.boxes) for block in blocks) < _BOXES_PER_BATCH:
                blocks.append(
                    _varied(pick(rng, self.real if self.real and rng.random() < _REAL_SHARE else self.synthetic), rng)
                )
            yield _batch(blocks)

    def loss(self, batch: Sequence[Tensor]) -> Tensor:
        with torch.autocast(batch[0].device.type, enabled=False):
            sides, *pairs = link_logits(dict(self.network.items()), *batch[:3])
            total = functional.cross_entropy(sides, batch[3], ignore_index=_UNKNOWN, label_smoothing=0.002)
            for logits, wanted in zip(pairs, batch[4:], strict=True):
                errors = functional.binary_cross_entropy_with_logits(
                    logits, wanted.clamp(0.0005, 0.9995), reduction="none"
                )
                total = total + (errors * (wanted != _UNKNOWN)).sum() / len(logits) / 2
        return total

    def validate(self) -> dict[str, float]:
        """The share of the boxes with a wrong side or link."""
        rates, device = {}, next(self.network.parameters()).device
        for name, blocks in self.held_out.items():
            if blocks:
                batch = [torch.from_numpy(array).to(device) for array in _batch(blocks)]
                sides, *pairs = link_logits(dict(self.network.items()), *batch[:3])
                wrong = sides.argmax(1) != batch[3]
                for logits, wanted in zip(pairs, batch[4:], strict=True):
                    wrong |= (((logits > 0) != wanted) & (wanted != _UNKNOWN)).any(1)
                rates[f"{name}_errors"] = round(wrong[batch[3] != _UNKNOWN].float().mean().item(), 4)
        return rates

    def sources(self) -> dict[str, str]:
        return self.dataset.sources()


def _initial_weights() -> nn.ParameterDict:
    layers = {"box": (BOX_FEATURES, 2 * _WIDTH), "mix": (2 * _WIDTH, _WIDTH), "side": (_WIDTH, 3)}
    layers |= {"own": (_WIDTH, SLOTS * _PAIR_WIDTH), "pair": (_PAIR_WIDTH, 2)}
    matrices = {
        "around": (SLOTS * LINK_FEATURES, 2 * _WIDTH),
        "other": (_WIDTH, _PAIR_WIDTH),
        "link": (LINK_FEATURES, _PAIR_WIDTH),
    }
    for number in range(ROUNDS):
        layers |= {
            f"say{number}": (_WIDTH, _MESSAGE_WIDTH),
            f"hear{number}": (SLOTS * _MESSAGE_WIDTH, _WIDTH),
            f"think{number}": (_WIDTH, _WIDTH),
        }
        matrices[f"keep{number}"] = _WIDTH, _WIDTH
    matrices |= {f"{name}_weight": shape for name, shape in layers.items()}
    weights = {name: 0.7 * torch.randn(shape) / shape[0] ** 0.5 for name, shape in matrices.items()}
    return nn.ParameterDict(weights | {f"{name}_bias": torch.zeros(shape[1]) for name, shape in layers.items()})


def _varied(block: LabelledBlock, rng: Generator) -> LabelledBlock:
    """With boxes lost, looser or stretched, leaning lines, and a detector that is less or more sure of the notes."""
    kept = rng.random(len(block.boxes)) >= pick(rng, (0, 0, 0.03, 0.15))
    kept[0] = True
    boxes, notes, scores, *labels = (values[kept] for values in block)
    boxes = boxes + rng.normal(0, rng.uniform(0, 0.04), boxes.shape) * np.tile(sizes(boxes), 2)
    boxes[:, ::2] += rng.normal(0, 0.015) * boxes[:, 1:2]
    boxes *= np.tile([1, np.exp(rng.normal(0, 0.12))], 2)
    if rng.random() < 0.5:
        # The gaps between the boxes differ more from book to book than the synthetic ones do.
        boxes += np.tile(sizes(boxes) * rng.uniform(-0.07, 0.04, 2), 2) * (-1, -1, 1, 1)
    if (roll := rng.random()) < 0.3:
        notes = (
            (labels[2] != 0).astype(float)
            if roll < 0.1
            else (notes * rng.uniform(0.2, 1) + rng.uniform(0, 0.3)).clip(0, 1)
        )
    return LabelledBlock(boxes, notes, scores, *labels)


def _batch(blocks: Sequence[LabelledBlock]) -> list[Array]:
    parts, start = [], 0
    for boxes, notes, scores, ranks, lines, sides in blocks:
        graph, known = graph_of(boxes, notes, scores), ranks != _UNKNOWN
        places, others = np.unique(ranks, return_inverse=True)[1], graph.neighbours
        same_line = lines[others] == lines[:, None]
        follows = same_line & (places[others] == places[:, None] + 1) & (sides[others] == sides[:, None])
        is_judged = known[others] & known[:, None] & (graph.links[..., 0] > 0)
        targets = (np.where(is_judged, each, _UNKNOWN).astype(np.float32) for each in (follows, same_line))
        parts.append((graph.boxes, graph.links, others + start, np.where(known, sides - LEFT, _UNKNOWN), *targets))
        start += len(boxes)
    return list(map(np.concatenate, zip(*parts, strict=True)))
