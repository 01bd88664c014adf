"""The recipe for the line reader: the word reader's, on print."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from rapidfuzz.distance import Levenshtein
from torch import Tensor

from inkmill.nets.word_reader import LineReader
from inkmill.ocr.strips import CAP_HEIGHT, GAP, LINE_HEIGHT, MARGIN, Baseline, as_ink, cut_strip
from inkmill.vision.arrays import Array, Pixels
from inkmill.vision.boxes import pad_box, round_and_clip
from inkmill.words import Line, box_of
from inkmill_training.loop import Recipe, infer
from inkmill_training.ocr.dataset import TextPage, load_pages, load_pictures, source_terms
from inkmill_training.ocr.synthesis.lines import LinePicture, line_without_text, synthetic_line
from inkmill_training.ocr.synthesis.wear import worn
from inkmill_training.ocr.synthesis.wording import ALPHABET
from inkmill_training.scene.recognizer import ctc_loss, spelled
from inkmill_training.scene.synthesis.phrases import lexicon
from inkmill_training.synthesis.augment import log_uniform
from inkmill_training.synthesis.sampling import pick

_ROWS, _WIDTH = 16, 512
_MIN_ROOM = 56
_SCANNED_SHARE, _BORN_DIGITAL_SHARE, _EMPTY_SHARE = 0.17, 0.13, 0.025
_CLASSES = {character: index for index, character in enumerate(ALPHABET, 1)}
_VALIDATION_BATCHES = 12

Run = tuple[TextPage, Line, Baseline]
"""Known words that follow each other on a real page."""


class LineReaderRecipe(Recipe):
    network: LineReader
    learning_rate = 3e-3

    def __init__(self, data: Path, work: Path, licensed_only: bool) -> None:
        self.arguments = {"classes": 1 + len(ALPHABET), "height": LINE_HEIGHT}
        self.network = LineReader(**self.arguments)
        self.terms = source_terms(data, licensed_only)
        self.pictures = load_pictures(data)
        self.scanned, self.born_digital = _runs(load_pages(data, work, False, licensed_only))
        self.held_out = _runs(load_pages(data, work, True, licensed_only))

    def sources(self) -> dict[str, str]:
        return self.terms

    def settings(self) -> dict[str, Any]:
        return {"alphabet": "\0" + ALPHABET, "lexicon": lexicon(())}

    def batches(self, rng: Generator) -> Iterator[Sequence[Array]]:
        while True:
            yield _batch([_row(lambda width: self._line(rng, width), rng) for _ in range(_ROWS)])

    def _line(self, rng: Generator, width: float) -> LinePicture:
        roll = rng.random()
        runs = self.scanned if roll < _SCANNED_SHARE else self.born_digital
        if roll < _SCANNED_SHARE + _BORN_DIGITAL_SHARE and runs:
            return real_line(pick(rng, runs), width, rng)
        if roll > 1 - _EMPTY_SHARE:
            return _worn(line_without_text(rng, pick(rng, self.pictures), width), rng)
        return _worn(synthetic_line(rng, width), rng)

    def loss(self, batch: Sequence[Tensor]) -> Tensor:
        return ctc_loss(self.network(batch[0]), *batch[1:])

    @cached_property
    def _validation(self) -> dict[str, list[tuple[Array, str]]]:
        rng, named = np.random.default_rng(0), zip(("scanned", "born_digital"), self.held_out, strict=True)

        def rows(runs: list[Run]) -> list[tuple[Array, str]]:
            return [
                _row(lambda width: real_line(pick(rng, runs), width, rng), rng)
                for _ in range(_ROWS * _VALIDATION_BATCHES)
            ]

        return {name: rows(runs) for name, runs in named if runs}

    def validate(self) -> dict[str, float]:
        """The character error rate on lines of the pages held out, with the wear that training gives them."""
        rates = {}
        for name, rows in self._validation.items():
            paths = infer(self.network, _batch(rows)[0])[:, :, 0].argmax(1)
            texts = [
                (" ".join(spelled(path, ALPHABET).split()), text) for path, (_, text) in zip(paths, rows, strict=True)
            ]
            errors = sum(Levenshtein.distance(*pair) for pair in texts)
            rates[f"{name}_cer"] = round(errors / sum(len(text) for _, text in rows), 4)
        return rates


def _runs(pages: Sequence[TextPage]) -> tuple[list[Run], list[Run]]:
    """Of the scans, and of the born-digital pages. A long run is listed several times."""
    runs: tuple[list[Run], list[Run]] = [], []
    for page in pages:
        for words, baseline in page.lines:
            for known, group in groupby(words, lambda word: bool(word.text)):
                if known:
                    run = list(group)
                    runs[page.born_digital].extend([(page, run, baseline)] * (1 + len(run) // 6))
    return runs


def real_line(run: Run, width: float, rng: Generator) -> LinePicture:
    """Some of the run's words, within about that many heights of a capital."""
    page, words, (xs, ys, size) = run
    first = int(rng.integers(len(words)))
    start = min(words[first].box[0], words[-1].box[2] - width * size)
    words = [word for word in words if word.box[0] >= start and word.box[2] <= start + width * size] or [words[first]]
    box = np.array(box_of(words), float)
    x0, y0, x1, y1 = round_and_clip(pad_box(box, 0.15 * size + 1, size), (page.image.shape[1], page.image.shape[0]))
    image, margin = page.image[y0:y1, x0:x1], int(size)
    image = cv2.copyMakeBorder(
        image, 0, 0, margin, margin, cv2.BORDER_CONSTANT, value=[float(np.median(image[::2, ::4]))]
    )
    origin = np.array([x0 - margin, y0])
    baseline = Baseline(box[::2] - origin[0], np.interp(box[::2], xs, ys) - origin[1], size)
    line = LinePicture(image, " ".join(word.text for word in words), baseline, box - np.tile(origin, 2))
    return _worn(line, rng) if rng.random() < (0.8 if page.born_digital else 0.3 * (size > 15)) else line


def _worn(line: LinePicture, rng: Generator) -> LinePicture:
    return line._replace(image=worn(line.image, line.baseline.size, rng, line.is_machine))


def _strip(line: LinePicture, rng: Generator) -> Pixels:
    """Cut as by the line detector, or by the box of its ink, and no more exactly."""
    xs, ys, size = (
        Baseline.filling(line.ink + rng.uniform(-0.04, 0.12, 4) * line.baseline.size * (-1, -1, 1, 1))
        if rng.random() < 0.35
        else line.baseline
    )
    size *= np.exp(rng.normal(0, 0.07))
    ends = xs + rng.uniform(-0.2, pick(rng, (0.1, 0.6)), 2) * size * (-1, 1)
    strays = rng.normal(0, pick(rng, (0.03, 0.06, 0.11)), 3).clip(-0.2, 0.2) * size
    course = Baseline(np.linspace(ends[0], max(ends[1], ends[0] + 1), 3), np.linspace(ys[0], ys[-1], 3) + strays, size)
    strip = cut_strip(line.image, course)
    lean = rng.normal(0, pick(rng, (0.02, 0.02, 0.1)))
    shear = np.array([[1, lean, -lean * LINE_HEIGHT / 2], [0, 1, 0]])
    return cv2.warpAffine(strip, shear, strip.shape[::-1], borderMode=cv2.BORDER_REPLICATE)


def _row(draw: Callable[[float], LinePicture], rng: Generator) -> tuple[Array, str]:
    """Lines end to end, as the reader is given them in use."""
    row, texts, start = np.zeros((LINE_HEIGHT, _WIDTH), np.float32), [], int(rng.integers(GAP))
    for _ in range(7):
        room = _WIDTH - start
        if room < _MIN_ROOM:
            break
        line = draw((min(0.92 * room, log_uniform(rng, 50, 1500)) - 2 * MARGIN) / CAP_HEIGHT)
        strip = _strip(line, rng)
        if strip.shape[1] <= 1.25 * room:
            ink = as_ink(cv2.resize(strip, (room, LINE_HEIGHT)) if strip.shape[1] > room else strip)
            # `as_ink` may take light print for dark.
            row[:, start : start + ink.shape[1]] = -ink if rng.random() < 0.01 else ink
            start += ink.shape[1] + GAP
            texts.append(line.text)
    return row, " ".join(" ".join(texts).split())


def _batch(rows: Sequence[tuple[Array, str]]) -> list[Array]:
    return [
        np.array([row for row, _ in rows])[:, None],
        np.array([_CLASSES[character] for _, text in rows for character in text]),
        np.array([len(text) for _, text in rows]),
    ]
