"""A close look at a mark that would sign a place: whether it has any ink, and whether it can be read."""

import cv2
import numpy as np

from inkmill.ocr.spotting import losses_a_letter
from inkmill.scene.recognition import StripReader
from inkmill.scene.strips import as_strip, strip_width
from inkmill.signatures.crops import cut
from inkmill.signatures.places.phrases import without_rules
from inkmill.vision.arrays import Array, Pixels
from inkmill.vision.boxes import pad_box, sizes

OFTEN_WRITTEN = (
    "president", "vice president", "director", "managing director", "executive director", "secretary", "treasurer",
    "manager", "general manager", "city manager", "acting manager", "chairman", "partner", "managing partner",
    "general counsel", "attorney", "chief of police", "chief executive", "sheriff", "principal", "administrator",
    "superintendent", "controller", "see attached", "to follow", "sign here", "not signed", "declined", "pending",
)  # fmt: skip
_MAX_LOSS_A_LETTER, _CAPTION_SLACK = 2.0, 0.1
_MAX_INK_GREY, _MIN_INK_PIXELS, _RIM = 215, 30, 0.2
_MAX_LINE_HEIGHT, _MARGIN = 100, 4


def transcribed(image: Pixels, box: Array, reader: StripReader) -> str:
    """What the mark might say, by the photos' reader, which knows script. Of a signature it makes nonsense."""
    # A box often cuts the tips of capitals. Under it stands print.
    picture = _ink_in(image, box + _MARGIN * np.array([-1, -1, 1, 0]))
    x, y, width, height = cv2.boundingRect((picture < _MAX_INK_GREY).view(np.uint8))
    if not 0 < height < min(_MAX_LINE_HEIGHT, width):
        return ""
    line = picture[y : y + height, x : x + width]
    logits = _logits(line, reader)
    # Cursive is seldom read without a wrong letter, so the usual words are tried on it.
    losses = losses_a_letter(logits, reader.decoder.alphabet, OFTEN_WRITTEN)
    if losses[best := losses.argmin()] > _MAX_LOSS_A_LETTER:
        return " ".join(word.text for word in reader.decoder.words(logits))
    # What reads as well in one half is a caption, over which a signature sprawls.
    halves = (_logits(half, reader) for half in np.array_split(line, 2))
    least = min(losses_a_letter(half, reader.decoder.alphabet, OFTEN_WRITTEN)[best] for half in halves)
    return OFTEN_WRITTEN[best] if least > losses[best] + _CAPTION_SLACK else ""


def _logits(line: Pixels, reader: StripReader) -> Array:
    padded = cv2.cvtColor(np.pad(line, _MARGIN, constant_values=255), cv2.COLOR_GRAY2RGB)
    strip = as_strip(padded, strip_width(padded.shape[1] / len(padded)))
    return reader.logits([strip])[0, :]


def is_faint(image: Pixels, box: Array) -> bool:
    """As what is left of an erased signature is, or one that shows through from the back."""
    # The rim of the box often holds the print over and under the place.
    middle = pad_box(box, 0, -_RIM * sizes(box)[1])
    return bool(np.count_nonzero(_ink_in(image, middle) < _MAX_INK_GREY) < _MIN_INK_PIXELS)


def _ink_in(image: Pixels, box: Array) -> Pixels:
    return without_rules(cut(image, box))
