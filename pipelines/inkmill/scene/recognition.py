"""Reading strips: with the word reader, and with Tesseract for the scripts that it does not know."""

from collections import defaultdict
from collections.abc import Sequence

import cv2
import numpy as np

from inkmill import tesseract
from inkmill.nets.runtime import Network
from inkmill.ocr.ctc import CtcDecoder, DecodedWord
from inkmill.scene.strips import as_strip, reader_input, usual_width
from inkmill.vision.arrays import Array, Pixels
from inkmill.words import confidence_of

_CONFIDENT = 0.8
# How much wider, the share of the height that is kept, and by what share of the height that part falls to the right.
_STRETCHED_VIEWS: tuple[tuple[float, float, float], ...] = ((1.35, 1, 0), (0.8, 1, 0))
_TILTED_VIEWS = ((1.35, 0.75, 0), (1.5, 0.62, 0.45), (1.5, 0.62, -0.45))
_TESSERACT_BORDER = 10
# Tesseract gives a right reading less confidence than the word reader does.
_TESSERACT_ALLOWANCE, _MIN_TESSERACT_CONFIDENCE = 1.4, 0.4


def reading_score(words: Sequence[DecodedWord]) -> float:
    """A word that is seen badly reads as one or two letters, with a fair confidence."""
    return confidence_of(words) * min(sum(len(word.text) for word in words), 5) ** 0.5


def _warped(strip: Pixels, widening: float, kept: float, fall: float) -> Pixels:
    height, width = len(strip), usual_width(strip.shape[1] * widening)
    warp = np.array([[1, 0, 0], [fall * height / width, kept, (1 - kept - fall) * height / 2]])
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
    return cv2.warpAffine(as_strip(strip, width), warp, (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE)


class StripReader:
    def __init__(self, network: Network) -> None:
        self.network = network
        self.decoder = CtcDecoder(network.settings["alphabet"], network.settings["lexicon"])

    def read(self, strips: Sequence[Pixels]) -> list[list[DecodedWord]]:
        by_width = defaultdict(list)
        for index, strip in enumerate(strips):
            by_width[strip.shape[1]].append(index)
        readings: list[list[DecodedWord]] = [[] for _ in strips]
        for indices in by_width.values():
            for index, frames in zip(indices, self.logits([strips[index] for index in indices]), strict=True):
                readings[index] = self.decoder.words(frames)
        return readings

    def logits(self, strips: Sequence[Pixels]) -> Array:
        """Classes x frames, for each of some strips of one width."""
        return self.network.of_any_width(reader_input(strips))[:, :, 0]

    def read_carefully(
        self, strips: Sequence[Pixels], deskewed: bool, hopeless_below: Sequence[float]
    ) -> list[list[DecodedWord]]:
        """A doubtful strip is read in other views until one is confident, and the best reading stands.

        `hopeless_below` has the confidence that each strip needs to be read again.
        """
        readings = self.read(strips)
        for view in _STRETCHED_VIEWS if deskewed else _STRETCHED_VIEWS + _TILTED_VIEWS:
            doubtful = [
                index
                for index, words in enumerate(readings)
                if (words or not deskewed) and hopeless_below[index] <= confidence_of(words) < _CONFIDENT
            ]
            for index, words in zip(
                doubtful, self.read([_warped(strips[index], *view) for index in doubtful]), strict=True
            ):
                readings[index] = max(readings[index], words, key=reading_score)
        return readings

    def or_foreign(self, words: list[DecodedWord], strip: Pixels, aspect: float, language: str) -> list[DecodedWord]:
        """Tesseract's reading instead, if it holds letters that the word reader lacks and is as confident."""
        theirs = read_with_tesseract(strip, aspect, language)
        foreign = any(
            letter.isalpha() and letter not in self.decoder.alphabet for word in theirs for letter in word.text
        )
        return (
            theirs
            if foreign
            and confidence_of(theirs) > max(confidence_of(words) / _TESSERACT_ALLOWANCE, _MIN_TESSERACT_CONFIDENCE)
            else words
        )


def dark_on_light(strip: Pixels) -> Pixels:
    """Grey, along the colours in which the strip varies most, with its border taken for the ground."""
    colours = strip.reshape(-1, 3).astype(np.float32)
    direction = cv2.PCACompute(colours[::3], None, maxComponents=1)[1][0]  # type: ignore[call-overload]
    grey = cv2.normalize((colours @ direction).reshape(strip.shape[:2]), None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    return grey if np.median(grey[[0, 1, -2, -1]]) > grey.mean() else 255 - grey


def read_with_tesseract(strip: Pixels, aspect: float, language: str) -> list[DecodedWord]:
    width = min(max(1, round(aspect * len(strip))), tesseract.MAX_SIDE // 2)
    grey = dark_on_light(as_strip(strip, width))
    framed = np.pad(grey, _TESSERACT_BORDER, constant_values=int(np.median(grey[[0, -1]])))
    decoded = []
    for word in (word for line in tesseract.read([framed], language, "line", 150)[0] for word in line):
        inset = (word.box[2] - word.box[0]) / len(word.text) / 2
        start, end = ((x - _TESSERACT_BORDER) / width for x in (word.box[0] + inset, word.box[2] - inset))
        decoded.append(DecodedWord(word.text, word.confidence, start, end))
    return decoded
