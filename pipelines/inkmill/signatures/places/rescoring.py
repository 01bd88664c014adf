"""Corrections to the place detector, which weighs a label too lightly when it is far from the middle of a long rule."""

import numpy as np

from inkmill.nets.detection import Detections
from inkmill.signatures.places.cues import cue_bit, cues_of
from inkmill.signatures.places.phrases import Phrase
from inkmill.vision.arrays import Array, Boxes
from inkmill.vision.boxes import centres, sizes

_LABEL_LOG_ODDS = {"date": -4.0, "name": -3.0, "title": -3.0, "sign": 3.0, "by": 2.5}
"""By the cue of the label before a place."""
_MAX_LABEL_WORDS = 2
_MAX_LABEL_GAP, _MAX_LABEL_INDENT, _MAX_LABEL_RISE = 200, 90, 22
"""In pixels: before the place, into it, and from the line that one writes on."""


def rescored(places: Detections, phrases: list[Phrase]) -> Detections:
    labels = [phrase for phrase in phrases if not phrase.is_prose]
    boxes = np.reshape(
        [phrase.words[0].box if ":" in phrase.words[0].text else phrase.box for phrase in labels], (-1, 4)
    )
    shifts = [0.0 if (index := _label_of(box, boxes)) is None else _log_odds(labels[index]) for box in places.boxes]
    odds = places.scores / (1 - places.scores).clip(1e-3) * np.exp(shifts)
    return Detections(places.boxes, odds / (1 + odds), places.class_shares)


def conformed_signatures(phrases: list[Phrase]) -> Boxes:
    """The phrases that open with `/s/` and go on with a name."""
    boxes = [phrase.box for phrase in phrases if phrase.text[:3].lower() == "/s/" and len(phrase.text) > 6]
    return np.reshape(boxes, (-1, 4))


def _label_of(place: Array, labels: Boxes) -> int | None:
    """The nearest that starts before the place, on its line."""
    line = place[3] - min(0.35 * sizes(place)[1], _MAX_LABEL_RISE)
    rise = np.abs(centres(labels)[:, 1] - line)
    gap = place[0] - labels[:, 2]
    near = (rise < _MAX_LABEL_RISE) & (gap < _MAX_LABEL_GAP) & (labels[:, 0] < place[0]) & (gap > -_MAX_LABEL_INDENT)
    return int(np.where(near, rise + 0.1 * gap.clip(0), np.inf).argmin()) if near.any() else None


def _log_odds(label: Phrase) -> float:
    count = next((index + 1 for index, word in enumerate(label.words) if ":" in word.text), len(label.words))
    bits = int(np.bitwise_or.reduce(cues_of([label._replace(words=label.words[:count])]).bits))
    shifts = [shift for cue, shift in _LABEL_LOG_ODDS.items() if bits & cue_bit(cue)]
    # `Date, signature` may be either, and `Prepared by` asks for a name.
    if len(shifts) != 1 or count > (1 if bits & cue_bit("by") else _MAX_LABEL_WORDS):
        return 0.0
    # Without a colon, the word may be a heading.
    return shifts[0] if bits & cue_bit("colon") else 0.6 * shifts[0]
