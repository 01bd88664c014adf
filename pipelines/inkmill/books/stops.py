"""Circles that were printed beside the characters. The detector doubts them, since readers draw the same."""

from dataclasses import replace

import cv2
import numpy as np

from inkmill.books.detection import ScanView
from inkmill.books.recognition import GlyphReader
from inkmill.books.roles import MIN_CONFIDENT_SCORE, is_punctuation
from inkmill.nets.detection import Detections, suppress
from inkmill.vision.arrays import Array, Boxes, Pixels
from inkmill.vision.boxes import around, centres, sizes

_MIN_CIRCLES, _MAX_SAMPLES = 4, 16
_MIN_PROBABILITY = 0.8
_MIN_INK = 0.85
"""As a share of the characters' contrast. Red ink is paler even on a grey scan."""
_MAX_SPREAD = 0.12
"""Of the circles' places beside their characters, in widths of a character."""
_MIN_CORRELATION = 0.62
_MAX_STOP_SHARE = 0.4
_FOUND_SCORE = 0.8


def with_printed_stops(view: ScanView, reader: GlyphReader) -> ScanView:
    """If a few circles are as black as the text and all stand alike, look for their like beside every character."""
    is_mark = is_punctuation(view.found)
    marks, text = view.found.take(is_mark), view.sure
    if len(marks) < _MIN_CIRCLES or len(text) < 5 * _MIN_CIRCLES or np.median(marks.scores) > MIN_CONFIDENT_SCORE:
        return view
    circles = _black_circles(view, _sample(marks), reader)
    if len(circles) < _MIN_CIRCLES or (places := _usual_places(circles.boxes, text.boxes)) is None:
        return view
    boxes = _look_alikes(view.image if view.black is None else view.black, circles.boxes, places)
    # The ends of brush strokes are alike too, but nearly every character has one.
    if not _MIN_CIRCLES <= len(boxes) < _MAX_STOP_SHARE * len(text):
        return view
    stops = Detections(boxes, np.full(len(boxes), _FOUND_SCORE), circles.class_shares[np.zeros(len(boxes), int)])
    marks = suppress(Detections.joined([stops, marks]), 0.3)
    return replace(view, found=Detections.joined([view.found.take(~is_mark), marks]))


def _sample(found: Detections) -> Detections:
    return found.take(np.argsort(-found.scores)[:_MAX_SAMPLES])


def _black_circles(view: ScanView, marks: Detections, reader: GlyphReader) -> Detections:
    crops = view.crops(marks)
    readings = reader.read_rare(crops)
    is_circle = np.isin(readings.classes[:, 0], reader.classes_of("。"))
    is_circle &= readings.probabilities[:, 0] > _MIN_PROBABILITY
    if is_circle.sum() >= _MIN_CIRCLES:
        is_circle &= _contrasts(crops) > _MIN_INK * np.median(_contrasts(view.crops(_sample(view.sure))))
    return marks.take(is_circle)


def _contrasts(crops: Pixels) -> Array:
    """Between the paper and the darkest ink in the middle, where no neighbour reaches."""
    contrasts: Array = np.percentile(crops, 85, axis=(1, 2)) - np.percentile(crops[:, 8:-8, 8:-8], 4, axis=(1, 2))
    return contrasts


def _usual_places(circles: Boxes, text: Boxes) -> Array | None:
    """Where each character's circle would stand. None if the circles do not agree on that."""
    corners, widths = text[:, 2:], sizes(text).max(1, keepdims=True)
    hosts = np.abs(centres(circles)[:, None] - corners).sum(2).argmin(1)
    offsets = (centres(circles) - corners[hosts]) / widths[hosts]
    usual = np.median(offsets, axis=0)
    return None if np.median(np.abs(offsets - usual), axis=0).max() > _MAX_SPREAD else corners + usual * widths


def _look_alikes(image: Pixels, examples: Boxes, places: Array) -> Boxes:
    """Near each of `places`, what looks like the `examples`."""
    extent = np.median(sizes(examples), axis=0)
    side = 2 * round(0.36 * extent.min()) + 1

    def patches(middles: Array, reach: int = 0) -> list[Pixels]:
        return [cv2.getRectSubPix(image, (side + 2 * reach,) * 2, middle) for middle in middles.tolist()]

    def match(like: Array, near: Array, reach: int) -> tuple[Array, Array]:
        template = np.median(patches(like), axis=0).astype(np.uint8)
        peaks = [
            cv2.minMaxLoc(cv2.matchTemplate(each, template, cv2.TM_CCOEFF_NORMED)) for each in patches(near, reach)
        ]
        return np.array([peak[1] for peak in peaks]), near + [peak[3] for peak in peaks] - reach

    _, centred = match(centres(examples), centres(examples), side // 4)
    correlations, middles = match(centred, places, side // 2)
    return around(middles, extent)[correlations > _MIN_CORRELATION]
