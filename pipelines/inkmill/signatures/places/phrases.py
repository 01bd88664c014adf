"""The runs of print in parts of a page, from the PDF's own text or by OCR."""

from typing import NamedTuple

import cv2
import numpy as np

from inkmill.ocr.engines import Ocr
from inkmill.signatures.ocr import OwnText
from inkmill.vision.arrays import Array, Boxes, Pixels
from inkmill.vision.boxes import areas, intersections, sizes
from inkmill.vision.imaging import components
from inkmill.words import Word, box_of, confidence_of, text_of

MAX_CAPTION_WIDTH = 580
"""In pixels. A longer phrase is prose."""
_MAX_INK_GREY, _MAX_RULE_GREY = 185, 212
_MIN_RULE_LENGTH = 41
_USUAL_EM = 22.0


class Phrase(NamedTuple):
    """A run of print on one line, parted from the next by a wide gap."""

    text: str
    box: Array
    confidence: float
    words: list[Word]

    @staticmethod
    def of(words: list[Word]) -> "Phrase":
        return Phrase(text_of(words), np.array(box_of(words), float), confidence_of(words), words)

    @property
    def is_prose(self) -> bool:
        return bool(self.box[2] - self.box[0] > MAX_CAPTION_WIDTH)


def own_phrases(own: OwnText | None) -> list[Phrase]:
    if own is None:
        return []
    runs: list[list[Word]] = []
    for text, (x0, y0, x1, y1) in zip(own.texts, own.boxes.round().astype(int).tolist(), strict=True):
        if not (runs and _continues(runs[-1][-1], x0, y0, y1)):
            runs.append([])
        runs[-1].append(Word(text, (x0, y0, x1, y1)))
    return [Phrase.of(run) for run in runs]


def _continues(last: Word, x0: int, y0: int, y1: int) -> bool:
    _, top, end, bottom = last.box
    height = max(bottom - top, y1 - y0)
    return y0 < bottom and top < y1 and -height < x0 - end < 1.2 * height


def needs_ocr(own: OwnText | None, within: Boxes) -> bool:
    return not (own and own.born_digital) or bool(intersections(own.pictures, within).any())


def read_phrases(image: Pixels, own: OwnText | None, ocr: Ocr, within: Boxes, prose: bool = False) -> list[Phrase]:
    """The phrases that touch any box of `within`, from the top down. OCR reads long lines only for `prose`."""
    if not len(within):
        return []
    known = [phrase for phrase in own_phrases(own) if intersections(phrase.box[None], within).any()]
    top = max(int(within[:, 1].min() - _USUAL_EM), 0)
    band = image[top : max(int(within[:, 3].max() + _USUAL_EM), 0)]
    if band.size and needs_ocr(own, within):
        band = without_rules(band)
        boxes = _phrase_boxes(band)
        on_page = boxes + np.array([0, top, 0, top])
        covered = intersections(on_page, np.array([phrase.box for phrase in known]).reshape(-1, 4)).sum(1)
        wanted = intersections(on_page, within).any(1) & (covered < 0.4 * areas(boxes))
        wanted &= prose | (sizes(boxes)[:, 0] <= MAX_CAPTION_WIDTH)
        known += [Phrase.of(words) for words in _read_lines(band, boxes[wanted], ocr, top) if words]
    return sorted(known, key=lambda phrase: (phrase.box[1], phrase.box[0]))


def rule_mask(image: Pixels) -> Pixels:
    """Where long horizontal or upright lines run."""
    faint = (image < _MAX_RULE_GREY).view(np.uint8)
    across, down = (
        cv2.morphologyEx(faint, cv2.MORPH_OPEN, np.ones(shape, np.uint8))
        for shape in ((1, _MIN_RULE_LENGTH), (_MIN_RULE_LENGTH, 1))
    )
    # Heavy type runs together too, but is thicker than a rule.
    across = cv2.morphologyEx(across, cv2.MORPH_TOPHAT, np.ones((7, 1), np.uint8))
    return cv2.dilate(cv2.bitwise_or(across, down), np.ones((3, 3), np.uint8))


def without_rules(image: Pixels) -> Pixels:
    return np.maximum(image, 255 * rule_mask(image))


def _phrase_boxes(image: Pixels) -> Boxes:
    stats = components((image < _MAX_INK_GREY).view(np.uint8))[1][1:, :4]
    width, height = stats[:, 2:].T
    letters = height[(height >= 7) & (height < 70) & (width < 100)]
    em = float(np.clip(1.35 * np.percentile(letters, 75), 15, 60)) if len(letters) > 10 else _USUAL_EM
    # Dots and dashes are left out, or a dotted rule would join its captions; so are the tall strokes of a pen.
    glyphs = stats[(height >= 0.28 * em) & (height < 1.6 * em) & (width < 9 * em)]
    glyphs[:, 2:] += glyphs[:, :2]
    # At half size, and without their tips, so that the letters of neighbouring lines do not touch.
    cores = np.zeros((image.shape[0] // 2 + 1, image.shape[1] // 2 + 1), np.uint8)
    trimmed = ((glyphs + np.outer(sizes(glyphs)[:, 1] * 0.25, [0, 1, 0, -1])) / 2).astype(int)
    for x0, y0, x1, y1 in trimmed.tolist():
        cores[y0 : y1 + 1, x0 : x1 + 1] = 1
    count, labels = cv2.connectedComponents(cv2.dilate(cores, np.ones((1, round(0.55 * em)), np.uint8)))
    owners = labels[trimmed[:, 1], trimmed[:, 0]]
    boxes = np.tile([image.shape[1], image.shape[0], 0, 0], (count, 1))
    np.minimum.at(boxes[:, :2], owners, glyphs[:, :2])
    np.maximum.at(boxes[:, 2:], owners, glyphs[:, 2:])
    return boxes[(sizes(boxes) >= (0.6 * em, 0.4 * em)).all(1)]


def _read_lines(image: Pixels, boxes: Boxes, ocr: Ocr, top: int) -> list[list[Word]]:
    """`top` is the row of the page at which `image` starts."""
    # The slack on the right takes in a colon.
    lines = ocr.read(image, boxes + np.array([0, 0, 7, 0]))
    return [
        [
            Word(text.strip("_"), (x0, y0 + top, x1, y1 + top), sure)
            for text, (x0, y0, x1, y1), sure, _ in line
            if text.strip("_")
        ]
        for line in lines
    ]
