"""Corrections to the place detector, which weighs a caption too lightly when it is far from the middle of a rule."""

from dataclasses import replace

import cv2
import numpy as np

from inkmill.nets.detection import Detections
from inkmill.signatures.crops import cut
from inkmill.signatures.places.cues import cue_bit, cues_of
from inkmill.signatures.places.phrases import Phrase, rule_mask
from inkmill.vision.arrays import Array, Boxes, Pixels
from inkmill.vision.boxes import centres, intersections, sizes

_LOG_ODDS = {"date": -4.0, "name": -3.0, "title": -3.0, "sign": 3.0, "by": 2.5}
"""By the cue of a place's caption."""
_SIGNER_LOG_ODDS = 1.5
_MAX_LABEL_WORDS = 2
_MAX_LABEL_GAP, _MAX_LABEL_INDENT, _MAX_LABEL_RISE = 200, 90, 22
"""In pixels: before the place, into it, and from the line that one writes on."""
_MAX_CAPTION_DROP = 55
_MIN_RULE_WIDTH, _PLACE_HEIGHT = 150, 50
_MAX_RULE_GREY = 215


def rescored(places: Detections, phrases: list[Phrase]) -> Detections:
    """`places` come best first, and a caption that asks for a signature raises only the first that claims it."""
    captions = [phrase for phrase in phrases if not phrase.is_prose]
    boxes = np.reshape([each.words[0].box if ":" in each.words[0].text else each.box for each in captions], (-1, 4))
    shifts, claimed = np.zeros(len(places)), set()
    for number, place in enumerate(places.boxes):
        index = _label_before(place, boxes)
        under = _captions_under(place, boxes)
        if index is None and any(_names_signer(captions[at]) for at in under):
            shifts[number] = _SIGNER_LOG_ODDS
        if index is None or not _log_odds(captions[index]):
            # What stands under a rule may be the next line's label, so it never lowers a place.
            index = next((at for at in under if _is_signing_caption(captions[at])), None)
        if index is not None and ((shift := _log_odds(captions[index])) < 0 or index not in claimed):
            shifts[number] = shift
            claimed.add(index)
    odds = places.scores / (1 - places.scores).clip(1e-3) * np.exp(shifts)
    return replace(places, scores=odds / (1 + odds))


def writing_rules(small: Pixels, scale: float) -> Boxes:
    """The level rules that are of a length to sign on. `small` is the page at `scale`."""
    faint = (small < _MAX_RULE_GREY).view(np.uint8)
    long = cv2.morphologyEx(faint, cv2.MORPH_OPEN, np.ones((1, round(_MIN_RULE_WIDTH * scale)), np.uint8))
    boxes = np.reshape(
        list(map(cv2.boundingRect, cv2.findContours(long, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0])), (-1, 4)
    )
    boxes = boxes[(boxes[:, 2] < 0.7 * small.shape[1]) & (boxes[:, 3] < 4)] / scale
    return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])


def label_areas(rules: Boxes) -> Boxes:
    return rules[:, [0, 1, 0, 3]] - [_MAX_LABEL_GAP, _MAX_LABEL_RISE, 0, 0]


def labelled_rules(image: Pixels, phrases: list[Phrase]) -> tuple[Boxes, Array]:
    """A place over each rule that follows `By:` or `Signature:`, whatever it holds, and whether it is the latter."""
    boxes, is_explicit = [], []
    others = np.reshape([phrase.box for phrase in phrases], (-1, 4))
    for label in (each for each in phrases if not each.is_prose and _log_odds(each) >= _LOG_ODDS["by"]):
        _, top, start, foot = next((word for word in label.words if ":" in word.text), label.words[-1]).box
        top = max((top + foot) // 2, 0)
        ruled = np.flatnonzero(rule_mask(cut(image, (start, top, image.shape[1], foot + 14))).any(0))
        if len(ruled) and ruled[0] < _MAX_LABEL_GAP:
            rule = np.split(ruled, np.flatnonzero(np.diff(ruled) > 8) + 1)[0]
            # The rule may be the next label's.
            is_between = (
                (others[:, 0] > start)
                & (others[:, 2] < start + rule[0] + 10)
                & (others[:, 1] < foot)
                & (others[:, 3] > top)
            )
            if len(rule) >= _MIN_RULE_WIDTH and not is_between.any():
                is_explicit.append(_log_odds(label) >= _LOG_ODDS["sign"])
                boxes.append([start + rule[0], foot + 4 - _PLACE_HEIGHT, start + rule[-1], foot + 4])
    return np.reshape(boxes, (-1, 4)), np.array(is_explicit, bool)


def _label_before(place: Array, labels: Boxes) -> int | None:
    """The nearest that starts before the place, on its line."""
    line = place[3] - min(0.35 * sizes(place)[1], _MAX_LABEL_RISE)
    rise = np.abs(centres(labels)[:, 1] - line)
    gap = place[0] - labels[:, 2]
    near = (rise < _MAX_LABEL_RISE) & (gap < _MAX_LABEL_GAP) & (labels[:, 0] < place[0]) & (gap > -_MAX_LABEL_INDENT)
    return int(np.where(near, rise + 0.1 * gap.clip(0), np.inf).argmin()) if near.any() else None


def _captions_under(place: Array, captions: Boxes) -> list[int]:
    under = np.array([[place[0], place[3] - 10, place[2], place[3] + _MAX_CAPTION_DROP]])
    return np.flatnonzero(intersections(captions, under)[:, 0] > 0).tolist()


def _is_signing_caption(phrase: Phrase) -> bool:
    """With a colon it is the label of a place beside it, and in capitals it may be a heading."""
    return _log_odds(phrase) > 0 and len(phrase.text) > 4 and ":" not in phrase.text and not phrase.text.isupper()


def _names_signer(phrase: Phrase) -> bool:
    """An office, or the label of another line for the signer's name."""
    bits = np.bitwise_or.reduce(cues_of([phrase]).bits)
    return bool(bits & cue_bit("name" if ":" in phrase.text else "office"))


def _log_odds(label: Phrase) -> float:
    count = next((index + 1 for index, word in enumerate(label.words) if ":" in word.text), len(label.words))
    bits = int(np.bitwise_or.reduce(cues_of([label._replace(words=label.words[:count])]).bits))
    shifts = [shift for cue, shift in _LOG_ODDS.items() if bits & cue_bit(cue)]
    # `Date, signature` may be either, and `Prepared by` asks for a name.
    if len(shifts) != 1 or count > (1 if bits & cue_bit("by") else _MAX_LABEL_WORDS):
        return 0.0
    # Without a colon, the word may be a heading.
    return shifts[0] if bits & cue_bit("colon") else 0.6 * shifts[0]
