"""Runs of Latin letters and digits, which are too narrow to box one by one. The reader of photos reads them."""

from typing import NamedTuple

import cv2
import numpy as np

from inkmill.books.detection import ScanView
from inkmill.books.roles import HORIZONTAL, is_word
from inkmill.nets.detection import Detections
from inkmill.nets.runtime import Network
from inkmill.vision.arrays import Array, Pixels
from inkmill.vision.boxes import hull, pad_box, sizes

_MIN_WORD_SCORE = 0.25
_MAX_WORD_GAP = 0.9
"""In heights of a letter."""


class LatinRun(NamedTuple):
    text: str
    confidence: float


def join_words(view: ScanView) -> Detections:
    """What was found, with each run of neighbouring words as one box: where one ends is known only roughly."""
    found, runs = view.found, []
    words = found.take(is_word(found) & (found.scores > _MIN_WORD_SCORE))
    for level in (True, False):
        chosen = words.take(_is_level(view, words) == level)
        # As if all were level: start, top, end, bottom.
        spans = chosen.boxes if level else chosen.boxes[:, [1, 0, 3, 2]]
        run_of = np.arange(len(spans))
        for index in np.argsort(spans[:, 0]).tolist():
            start, top, _, bottom = spans[index]
            in_line = np.abs(spans[:, 1] + spans[:, 3] - top - bottom) < 0.8 * (bottom - top)
            before = np.flatnonzero(
                in_line & (spans[:, 0] < start) & (spans[:, 2] > start - _MAX_WORD_GAP * (bottom - top))
            )
            if len(before):
                run_of[index] = run_of[before[0]]
        for run in np.unique(run_of):
            members = chosen.take(run_of == run)
            runs.append(Detections(hull(members.boxes)[None], members.scores[:1], members.class_shares[:1]))
    return Detections.joined([found.take(~is_word(found)), *runs])


def _is_level(view: ScanView, words: Detections) -> Array:
    widths, heights = sizes(words.boxes).T
    return np.log(widths / heights) + view.attributes(words)[:, HORIZONTAL] > 0.25


def cut_strips(view: ScanView, found: Detections) -> list[Pixels]:
    """A level picture of each run. In a column, Latin lies on its right side."""
    words, strips = found.take(is_word(found)), []
    for box, level in zip(words.boxes, _is_level(view, words), strict=True):
        along, across = sizes(box).min() * np.array([0.2, 0.08])
        padded = pad_box(box, along, across) if level else pad_box(box, across, along)
        x0, y0, x1, y1 = padded.round().clip(0).astype(int)
        strip = view.image[min(y0, len(view.image) - 1) : y1 + 1, min(x0, view.image.shape[1] - 1) : x1 + 1]
        strips.append(np.ascontiguousarray(strip if level else np.rot90(strip)))
    return strips


class LatinReader:
    def __init__(self, network: Network) -> None:
        # Most pages have no Latin, and need not load this.
        from inkmill.scene.recognition import StripReader

        self.reader = StripReader(network)

    def read(self, strips: list[Pixels]) -> list[LatinRun]:
        from inkmill.scene.strips import as_strip, strip_width

        inputs = [
            cv2.cvtColor(as_strip(strip, strip_width(1.3 * strip.shape[1] / len(strip))), cv2.COLOR_GRAY2RGB)
            for strip in strips
        ]
        return [
            LatinRun(" ".join(word.text for word in words), float(np.mean([w.confidence for w in words] or [0])))
            for words in self.reader.read(inputs)
        ]
