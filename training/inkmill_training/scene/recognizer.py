"""The recipe for the word reader."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from inkmill.nets.word_reader import WordReader
from inkmill.ocr.ctc import COLUMNS_A_FRAME
from inkmill.scene.strips import WIDTH_STEP, as_strip, reader_input, strip_width
from inkmill.vision.arrays import Array
from inkmill_training.loop import Recipe, infer
from inkmill_training.scene.dataset import WordCrop, load_backgrounds, load_words, source_terms
from inkmill_training.scene.synthesis.camera import in_harsh_light
from inkmill_training.scene.synthesis.phrases import ALPHABET, PhraseGenerator, lexicon
from inkmill_training.scene.synthesis.words import LabelledStrip, real_strip, strip_without_text, synthetic_strip
from inkmill_training.synthesis.sampling import pick

_WIDTHS = (48, 64, 64, 80, 80, 80, 96, 96, 96, 96, 112, 112, 112, 128, 128, 128, 160, 160, 192, 256)
_COLUMNS_PER_BATCH = 8192
_REAL_PROBABILITY, _EMPTY_PROBABILITY = 0.17, 0.03
_CLASSES = {character: index for index, character in enumerate(ALPHABET, 1)}
_UPRIGHT_ASPECT = 0.17


class WordReaderRecipe(Recipe):
    network: WordReader
    learning_rate = 3e-3
    harsh_light_share = 0.3

    def __init__(self, data: Path, work: Path, licensed_only: bool) -> None:
        self.licensed_only = licensed_only
        self.arguments = {"classes": 1 + len(ALPHABET)}
        self.network = WordReader(**self.arguments)
        self.backgrounds = load_backgrounds(data, licensed_only)
        self.words = [] if licensed_only else list(filter(_is_learnable, load_words(data, validation=False)))
        self.held_out = load_words(data, validation=True)
        self.seen = [part for word in self.words for part in word.text.split() if part.isalpha()]
        self.phrases = PhraseGenerator(self.seen)

    def sources(self) -> dict[str, str]:
        return {name: text for name, text in source_terms(self.licensed_only).items() if name != "msra-td500"}

    def settings(self) -> dict[str, Any]:
        return {"alphabet": "\0" + ALPHABET, "lexicon": lexicon(self.seen)}

    def batches(self, rng: Generator) -> Iterator[Sequence[Array]]:
        fitting = {width: [word for word in self.words if _fits(word, width)] for width in _WIDTHS}
        while True:
            width = pick(rng, _WIDTHS)
            # The few real crops of an unusual width must not come round more often than the rest.
            real_probability = _REAL_PROBABILITY * min(1.3, 2.5 * len(fitting[width]) / max(len(self.words), 1))
            strips = []
            for roll in rng.random(_COLUMNS_PER_BATCH // width):
                if roll < real_probability:
                    strips.append(real_strip(rng, width, pick(rng, fitting[width]), self.backgrounds))
                elif roll < real_probability + _EMPTY_PROBABILITY:
                    strips.append(strip_without_text(rng, width, self.backgrounds))
                else:
                    strips.append(synthetic_strip(rng, width, self.phrases, self.backgrounds))
            for index in np.flatnonzero(rng.random(len(strips)) < self.harsh_light_share):
                strips[index] = replace(strips[index], image=in_harsh_light(strips[index].image, rng))
            yield _batch(strips, width)

    def loss(self, batch: Sequence[Tensor]) -> Tensor:
        strips, labels, lengths, true_controls = batch
        logits, controls = self.network(strips)
        # A spatial transformer learns slowly from the reading alone, so synthetic strips also say where their text is.
        known = true_controls.isfinite()
        misplaced = functional.smooth_l1_loss(controls[:, :, 0].float()[known], true_controls[known], beta=0.1)
        return ctc_loss(logits, labels, lengths) + 2 * misplaced

    def validate(self) -> dict[str, float]:
        correct = defaultdict(list)
        for word, is_correct in zip(self.held_out, self.read_correctly(self.held_out), strict=True):
            correct[word.source.removesuffix("-train")].append(is_correct)
        return {source: round(float(np.mean(outcomes)), 4) for source, outcomes in correct.items()}

    def read_correctly(self, words: Sequence[WordCrop]) -> list[bool]:
        """Whether the likeliest class of each frame spells each word's letters and digits, in either case."""
        widths = np.array([strip_width(word.image.shape[1] / len(word.image)) for word in words])
        correct = np.zeros(len(words), bool)
        for width in set(widths.tolist()):
            chosen = np.flatnonzero(widths == width).tolist()
            logits = infer(self.network, reader_input([as_strip(words[index].image, width) for index in chosen]))[0]
            for index, path in zip(chosen, logits[:, :, 0].argmax(1), strict=True):
                correct[index] = _folded(spelled(path, ALPHABET)) == _folded(words[index].text)
        return correct.tolist()


def ctc_loss(logits: Tensor, labels: Tensor, lengths: Tensor) -> Tensor:
    """For each character."""
    frames = logits[:, :, 0].permute(2, 0, 1).float().log_softmax(2)
    counts = lengths.new_full(lengths.shape, len(frames))
    return functional.ctc_loss(frames, labels, counts, lengths, reduction="sum", zero_infinity=True) / lengths.sum()


def spelled(path: Tensor, alphabet: str) -> str:
    """The text of the likeliest class of each frame."""
    return "".join(alphabet[label - 1] for label in path.unique_consecutive().tolist() if label)


def _folded(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


def _is_learnable(word: WordCrop) -> bool:
    on_end = len(word.text) > 2 and word.image.shape[1] / len(word.image) < min(0.7, _UPRIGHT_ASPECT * len(word.text))
    return set(word.text) <= _CLASSES.keys() and not on_end


def _fits(word: WordCrop, width: int) -> bool:
    usual = strip_width(word.image.shape[1] / len(word.image))
    return 0.78 <= width / usual <= 1.36 and width / COLUMNS_A_FRAME > 1.4 * len(word.text)


def _batch(strips: Sequence[LabelledStrip], width: int) -> list[Array]:
    unknown = np.full((3, width // WIDTH_STEP), np.nan, np.float32)
    return [
        reader_input([strip.image for strip in strips]),
        np.array([_CLASSES[character] for strip in strips for character in strip.text]),
        np.array([len(strip.text) for strip in strips]),
        np.array([unknown if strip.controls is None else strip.controls for strip in strips], np.float32),
    ]
