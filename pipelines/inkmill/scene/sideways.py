"""Whether a photograph is worth a second search, on its side. That costs as much as the first, and most need none."""

from collections.abc import Iterator
from itertools import islice

import cv2
import numpy as np

from inkmill.nets.runtime import Network
from inkmill.scene.detection import Search, spans_in
from inkmill.scene.lines import TextSpan
from inkmill.vision.arrays import Array, Boxes, Pixels
from inkmill.vision.boxes import pad_box
from inkmill.vision.imaging import roughly_resized
from inkmill.vision.orientation import rotated

_MIN_UPRIGHT_SCORE = 0.72
_MIN_SCORE, _MIN_LENGTH = 0.5, 2.5
_GLANCE_SCALE = 0.42
# In cells of the detector's map, across and down.
_COLUMN, _SURROUNDINGS, _WINDOW = (3, 13), (11, 1), (10, 24)
_WINDOWS_BY_SIZE = (3, 2, 1)


def may_hold_sideways_text(detector: Network, image: Pixels, upright: Search) -> bool:
    """A few likely places get a close look. A photograph without any clear line also gets a glance at all of it."""
    clear = np.reshape(
        [line.box() for line in upright.lines if line.is_distinct and line.score > _MIN_UPRIGHT_SCORE], (-1, 4)
    )
    (stride,), windows = detector.settings["strides"], list[Pixels]()
    for (view, ridge_logits), count in zip(upright.views, _WINDOWS_BY_SIZE, strict=False):
        columns = _column_strength(ridge_logits, clear * (len(view) / len(image) / stride))
        windows += islice(_windows(view, columns, stride), count)
    spans, _ = spans_in(detector, rotated(np.hstack(windows), 90))
    if len(clear):
        return any(map(_is_long_line, spans))
    spans += spans_in(detector, rotated(roughly_resized(upright.views[0][0], _GLANCE_SCALE), 90))[0]
    return any(span.is_distinct or _is_long_line(span) for span in spans)


def _is_long_line(span: TextSpan) -> bool:
    return span.score > _MIN_SCORE and span.length > _MIN_LENGTH * span.height


def _column_strength(ridge_logits: Array, explained: Boxes) -> Array:
    """Letters on their side leave a faint column in the map of the upright search. So do rows of upright text."""
    probabilities = 1 / (1 + np.exp(-ridge_logits))
    for x0, y0, x1, y1 in pad_box(explained, 1.5, 1.5).clip(0).round().astype(int):
        probabilities[y0:y1, x0:x1] = 0
    columns = cv2.blur(probabilities, _COLUMN)
    return columns - cv2.blur(columns, _SURROUNDINGS)


def _windows(view: Pixels, strength: Array, stride: int) -> Iterator[Pixels]:
    """About the strongest places, in order."""
    across, down = _WINDOW
    while True:
        x, y = cv2.minMaxLoc(strength)[3]
        yield cv2.getRectSubPix(view, (across * stride, down * stride), (x * stride + 1.5, y * stride + 1.5))
        strength[max(0, y - down // 2) : y + down // 2, max(0, x - across // 2) : x + across // 2] = -1
