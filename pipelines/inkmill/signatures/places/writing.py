"""A close look at a mark that would sign a place: whether it has any ink, and whether it can be read."""

import cv2
import numpy as np

from inkmill.ocr.engines import Ocr
from inkmill.signatures.crops import cut
from inkmill.signatures.places.phrases import read_lines, without_rules
from inkmill.vision.arrays import Array, Pixels
from inkmill.vision.boxes import pad_box, sizes
from inkmill.words import box_of, text_of

_MAX_INK_GREY, _MIN_INK_PIXELS, _RIM = 215, 30, 0.2
_MAX_LINE_HEIGHT = 90
_MIN_CONFIDENCE, _MIN_READ_SHARE = 0.25, 0.7


def legible_text(image: Pixels, box: Array, ocr: Ocr) -> str:
    """What the mark says, if OCR reads most of its width. A date beside a signature is not all of it."""
    picture = _ink_in(image, box)
    x, y, width, height = cv2.boundingRect((picture < _MAX_INK_GREY).view(np.uint8))
    if not 0 < height < min(_MAX_LINE_HEIGHT, width):
        return ""
    (words,) = read_lines(picture, np.array([[x, y, x + width, y + height]]), ocr)
    words = [word for word in words if word.confidence >= _MIN_CONFIDENCE]
    return text_of(words) if words and box_of(words)[2] - box_of(words)[0] >= _MIN_READ_SHARE * width else ""


def is_faint(image: Pixels, box: Array) -> bool:
    """As what is left of an erased signature is, or one that shows through from the back."""
    # The rim of the box often holds the print over and under the place.
    middle = pad_box(box, 0, -_RIM * sizes(box)[1])
    return bool(np.count_nonzero(_ink_in(image, middle) < _MAX_INK_GREY) < _MIN_INK_PIXELS)


def _ink_in(image: Pixels, box: Array) -> Pixels:
    return without_rules(cut(image, box))
