"""The two engines that read a line of print, and the choice between them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np

from inkmill import tesseract
from inkmill.errors import UsageError
from inkmill.nets.models import Models
from inkmill.ocr.line_reader import LineReader, StripWord
from inkmill.ocr.strips import Baseline, cut_strip
from inkmill.vision.arrays import Array, Boxes, Pixels
from inkmill.vision.boxes import pad_box, round_and_clip
from inkmill.vision.imaging import resized
from inkmill.words import Word

READER, LINE_DETECTOR = "print-reader", "print-lines"
LANGUAGES = frozenset({"eng", "deu", "fra", "spa", "ita", "por", "nld"})
"""Those that the line reader has learned, by Tesseract's names."""
_ENGINES = ("auto", "inkmill", "tesseract")
_MIN_TESSERACT_HEIGHT, _TESSERACT_BORDER = 26, 8


class Ocr(ABC):
    is_own: ClassVar[bool]

    def __init__(self, models: Models, language: str) -> None:
        self.models, self.language = models, language

    @abstractmethod
    def read(self, grey: Pixels, boxes: Boxes) -> list[list[Word]]:
        """The words of the level line whose ink fills each box. They are as high as it."""

    def read_picture(self, picture: Pixels, margin: float = 0) -> list[Word]:
        """Of a picture of one line, with that many pixels about its ink."""
        return self.read(picture, pad_box([[0, 0, *picture.shape[::-1]]], -margin, -margin))[0]


class OwnOcr(Ocr):
    is_own = True

    @cached_property
    def reader(self) -> LineReader:
        return LineReader(self.models.network(READER), english=self.language == "eng")

    def read(self, grey: Pixels, boxes: Boxes) -> list[list[Word]]:
        lines = list(map(Baseline.filling, boxes))
        readings = self.reader.read([cut_strip(grey, line) for line in lines])
        return [_in_box(*each, grey.shape[1]) for each in zip(readings, lines, boxes, strict=True)]


def _in_box(words: Sequence[StripWord], line: Baseline, box: Array, width: int) -> list[Word]:
    words, top, bottom = [word for word in words if word.text], round(box[1]), round(box[3])
    ends = line.points(np.reshape([(word.left, word.right) for word in words], (-1, 2)), np.array(0))[0]
    return [
        Word(word.text, (left, top, right, bottom), word.confidence, word.alternatives)
        for word, (left, right) in zip(words, ends.round().clip(0, width).astype(int).tolist(), strict=True)
    ]


class TesseractOcr(Ocr):
    is_own = False

    def read(self, grey: Pixels, boxes: Boxes) -> list[list[Word]]:
        return [self._read(grey, box) for box in boxes]

    def _read(self, grey: Pixels, box: Array) -> list[Word]:
        margin = (box[3] - box[1]) / 5
        x0, y0, x1, y1 = round_and_clip(pad_box(box, margin, margin), (grey.shape[1], grey.shape[0]))
        picture = grey[y0:y1, x0:x1]
        if not picture.size:
            return []
        if np.median(picture) < (int(picture.min()) + int(picture.max())) / 2 and np.median(picture[[0, -1]]) < 128:
            picture = 255 - picture
        scale = max(_MIN_TESSERACT_HEIGHT / len(picture), 1.0)
        picture = np.pad(resized(picture, scale), _TESSERACT_BORDER, constant_values=np.percentile(picture, 90))

        def column(x: int) -> int:
            return min(max(round(x0 + (x - _TESSERACT_BORDER) / scale), x0), x1)

        return [
            word._replace(box=(column(word.box[0]), round(box[1]), column(word.box[2]), round(box[3])))
            for line in tesseract.read([picture], self.language)[0]
            for word in line
        ]


def choose_ocr(models: Models, language: str = "eng", engine: str = "auto") -> Ocr:
    """`auto` is the line reader if it knows each of the languages."""
    if engine not in _ENGINES:
        raise UsageError(f"--engine is one of {', '.join(_ENGINES)}, not {engine!r}.")
    unknown = set(language.split("+")) - LANGUAGES
    if engine == "inkmill" and unknown:
        raise UsageError(f"--engine inkmill reads {', '.join(sorted(LANGUAGES))}, and not {min(unknown)}.")
    return (TesseractOcr if unknown or engine == "tesseract" else OwnOcr)(models, language)
