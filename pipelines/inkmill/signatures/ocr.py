"""Reading single phrases, each when it is first needed."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from inkmill import tesseract
from inkmill.decode import Scan
from inkmill.page import Box
from inkmill.signatures.crops import cut
from inkmill.signatures.places.page_lines import PageLines
from inkmill.signatures.vocabulary import Meaning, mark_in, meaning_of
from inkmill.vision.arrays import Array, Boxes, Pixels
from inkmill.vision.boxes import areas, intersections, transform_points
from inkmill.words import Word, text_of

_MAX_READ_LENGTH = 30
"""In ems. A longer phrase is prose."""
_OPENING = 8
_MIN_LEGIBLE_CONFIDENCE = 0.6
_OPENS_STAMP = re.compile(r"DocuSigned|Digitally|\([A-Z][a-z]{2}")


class PhraseReading(NamedTuple):
    text: str = ""
    meaning: Meaning = Meaning.UNKNOWN
    legible: bool = False


class OwnText(NamedTuple):
    """A PDF's words, placed on the preprocessed page."""

    texts: Sequence[str]
    boxes: Boxes
    born_digital: bool
    pictures: Boxes
    """Where print shows that the words do not account for."""


def own_text_of(scan: Scan, from_scan: Array, language: str = "eng") -> OwnText | None:
    if (layer := scan.text_layer(language)) is None:
        return None
    words = [part for line in layer.lines for word in line for part in _without_blanks(word)]
    boxes, pictures = _moved([word.box for word in words], from_scan), _moved(layer.pictures, from_scan)
    return OwnText([word.text for word in words], boxes, layer.born_digital, pictures)


def _moved(boxes: Sequence[Box], transform: Array) -> Boxes:
    corners = transform_points(np.reshape(boxes, (-1, 2, 2)), transform)
    return np.hstack([corners.min(1), corners.max(1)])


def _without_blanks(word: Word) -> list[Word]:
    """`By:______` is one word to a PDF; this gives `By:` with about its own box."""
    x0, y0, x1, y1 = word.box
    step = (x1 - x0) / len(word.text)
    return [
        Word(part[0], (round(x0 + part.start() * step), y0, round(x0 + part.end() * step), y1))
        for part in re.finditer(r"[^_＿]+", word.text)
    ]


class PhraseReader:
    def __init__(self, image: Pixels, layout: PageLines, language: str, own: OwnText | None) -> None:
        self.image, self.layout, self.language, self.own = image, layout, language, own
        self._read: dict[int, PhraseReading] = {}

    def __getitem__(self, phrase: int | None) -> PhraseReading:
        if phrase is None:
            return PhraseReading()
        if phrase not in self._read:
            self._read[phrase] = self._reading(self.layout.phrases[phrase])
        return self._read[phrase]

    def opening(self, phrase: int) -> str:
        """The first word or two, which cost less to read than a long phrase."""
        x0, y0, x1, y1 = self.layout.phrases[phrase]
        if x1 - x0 < 1.5 * _OPENING * self.layout.em:
            return self[phrase].text
        return self._reading(np.array([x0, y0, x0 + _OPENING * self.layout.em, y1])).text

    def small_print(self) -> Iterator[tuple[Array, str]]:
        """The PDF's own words that open a signature's stamp, with those after them. They are often too small to see."""
        if own := self.own:
            for index, word in enumerate(own.texts):
                if _OPENS_STAMP.fullmatch(word):
                    yield own.boxes[index], " ".join(own.texts[index : index + (2 if word == "Digitally" else 4)])

    def _reading(self, box: Array) -> PhraseReading:
        if self.own:
            text = self._own_text(self.own, box)
            # A scan's hidden text is some earlier OCR, trusted only where it makes sense.
            if text and (self.own.born_digital or meaning_of(text) != Meaning.UNKNOWN or mark_in(text)):
                return PhraseReading(text, meaning_of(text), True)
        if box[2] - box[0] > _MAX_READ_LENGTH * self.layout.em:
            return PhraseReading("", Meaning.PROSE)
        # A digital signature's stamp sets several small lines beside a large name.
        layout: tesseract.Layout = "sparse" if box[3] - box[1] > 1.6 * self.layout.em else "line"
        words = [word for line in tesseract.read([self._picture(box)], self.language, layout, 150)[0] for word in line]
        text = text_of(words).strip("_ ")
        return PhraseReading(
            text, meaning_of(text), sum(word.confidence for word in words) > _MIN_LEGIBLE_CONFIDENCE * len(words)
        )

    def _own_text(self, own: OwnText, box: Array) -> str:
        middles = own.boxes + np.outer(own.boxes[:, 3] - own.boxes[:, 1], [0, 0.35, 0, -0.35])
        held = np.flatnonzero(intersections(middles, box[None])[:, 0] > 0.3 * areas(middles))
        return text_of([Word(own.texts[index], (0, 0, 0, 0)) for index in held.tolist()])

    def _picture(self, box: Array) -> Pixels:
        """The phrase with its punctuation, without rules, on a white border."""
        em = self.layout.em
        wide = (box + np.array([-0.15 * em, -3, 0.55 * em, 3])).round().clip(0)
        picture = cut(self.image, wide).copy()
        lines = np.vstack([self.layout.rules, self.layout.walls])
        for x0, y0, x1, y1 in (lines[intersections(lines, wide[None])[:, 0] > 0] - np.tile(wide[:2], 2)).astype(int):
            picture[max(y0 - 1, 0) : y1 + 1, max(x0 - 1, 0) : x1 + 1] = 255
        if (scale := 26 / len(picture)) > 1.1:
            picture = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
        return np.pad(picture, 6, constant_values=255)
