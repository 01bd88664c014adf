"""Reading strips: with the word reader, and with Tesseract for the scripts that it does not know."""

from collections import defaultdict
from collections.abc import Sequence

import cv2
import numpy as np

from inkmill import tesseract
from inkmill.arrays import Pixels
from inkmill.nets.runtime import Network
from inkmill.scene.spelling import Spelled, Speller
from inkmill.scene.strips import reader_input, stretched, usual_width

_SURE = 0.8
_OTHER_WIDTHS = (1.35, 0.8)
_TESSERACT_BORDER = 10
# Tesseract is less sure of a right reading than the word reader is.
_TESSERACT_ALLOWANCE, _TESSERACT_LEAST = 1.4, 0.4


def sureness(words: Sequence[Spelled]) -> float:
    length = sum(len(word.text) for word in words)
    return sum(word.confidence * len(word.text) for word in words) / length if length else 0


class Reader:
    def __init__(self, network: Network) -> None:
        self.network = network
        favour = {word: weight for weight, words in network.settings["lexicon"] for word in words.split()}
        self.speller = Speller(network.settings["alphabet"], favour)

    def read(self, strips: Sequence[Pixels]) -> list[list[Spelled]]:
        by_width = defaultdict(list)
        for index, strip in enumerate(strips):
            by_width[strip.shape[1]].append(index)
        readings: list[list[Spelled]] = [[] for _ in strips]
        for indices in by_width.values():
            logits = self.network.of_any_width(reader_input([strips[index] for index in indices]))
            for index, frames in zip(indices, logits, strict=True):
                readings[index] = self.speller.words(frames[:, 0])
        return readings

    def read_carefully(self, strips: Sequence[Pixels]) -> list[list[Spelled]]:
        """A doubtful strip is read again wider, then narrower, and the surest reading stands."""
        readings = self.read(strips)
        for factor in _OTHER_WIDTHS:
            doubtful = [index for index, words in enumerate(readings) if words and sureness(words) < _SURE]
            widths = (usual_width(strips[index].shape[1] * factor) for index in doubtful)
            again = self.read([stretched(strips[index], width) for index, width in zip(doubtful, widths, strict=True)])
            for index, words in zip(doubtful, again, strict=True):
                readings[index] = max(readings[index], words, key=sureness)
        return readings

    def or_foreign(self, words: list[Spelled], strip: Pixels, aspect: float, language: str) -> list[Spelled]:
        """Tesseract's reading instead, if it holds letters that the word reader lacks and is as sure."""
        theirs = read_with_tesseract(strip, aspect, language)
        foreign = any(
            letter.isalpha() and letter not in self.speller.alphabet for word in theirs for letter in word.text
        )
        return (
            theirs
            if foreign and sureness(theirs) > max(sureness(words) / _TESSERACT_ALLOWANCE, _TESSERACT_LEAST)
            else words
        )


def dark_on_light(strip: Pixels) -> Pixels:
    """Grey, along the colours in which the strip varies most, with its border taken for the ground."""
    colours = strip.reshape(-1, 3).astype(np.float32)
    direction = cv2.PCACompute(colours[::3], None, maxComponents=1)[1][0]  # type: ignore[call-overload]
    grey = cv2.normalize((colours @ direction).reshape(strip.shape[:2]), None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    return grey if np.median(grey[[0, 1, -2, -1]]) > grey.mean() else 255 - grey


def read_with_tesseract(strip: Pixels, aspect: float, language: str) -> list[Spelled]:
    width = min(max(1, round(aspect * len(strip))), tesseract.MAX_SIDE // 2)
    grey = dark_on_light(stretched(strip, width))
    framed = np.pad(grey, _TESSERACT_BORDER, constant_values=int(np.median(grey[[0, -1]])))
    spelled = []
    for word in (word for line in tesseract.read([framed], language, "line", 150)[0] for word in line):
        inset = (word.box[2] - word.box[0]) / len(word.text) / 2
        start, end = ((x - _TESSERACT_BORDER) / width for x in (word.box[0] + inset, word.box[2] - inset))
        spelled.append(Spelled(word.text, word.confidence, start, end))
    return spelled
