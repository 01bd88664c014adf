"""Which of the place detector's boxes count as places, and to which of them a mark belongs."""

from dataclasses import replace

import numpy as np

from inkmill.nets.detection import Detections
from inkmill.signatures.places.cues import conformed_signatures, speaks_of_signing
from inkmill.signatures.places.detection import CONTENTS, SIGNING
from inkmill.signatures.places.phrases import Phrase
from inkmill.signatures.places.rescoring import rescored
from inkmill.vision.arrays import Array, Boxes
from inkmill.vision.boxes import areas, intersections

_MIN_PROPOSAL_SCORE, _MIN_MARKED_SCORE, _MIN_GUESS_SCORE, MIN_PLACE_SCORE = 0.2, 0.5, 0.6, 0.75
"""From which a place is read about, counts if it holds a signature, is a doubt, and counts in any case."""
_MIN_SHARE_IN_PLACE, _MIN_DUPLICATE_SHARE = 0.25, 0.2
_ROW_GAP = 28
# Where the detector saw no place it has no opinion of the content, and the other two networks must agree.
_UNSEEN_SHARES = {"empty": 0.55, "handwriting": 0.45}
_MISSED_RULE_SCORE, _CONFORMED_SCORE, _MIN_LONE_SCORE = 0.7, 0.9, 0.95


def _shares(first: Boxes, second: Boxes) -> Array:
    """For each pair, how much of the smaller lies in the other."""
    shares: Array = intersections(first, second) / np.minimum(areas(first)[:, None], areas(second)).clip(1)
    return shares


def owners_of(marks: Boxes, places: Boxes) -> Array:
    """For each mark, the place in which most of it lies, or -1."""
    if not len(places):
        return np.full(len(marks), -1)
    shared = _shares(marks, places)
    return np.where(shared.max(1, initial=0) > _MIN_SHARE_IN_PLACE, shared.argmax(1), -1)


def proposed_places(found: Detections, phrases: list[Phrase]) -> Detections:
    """Those that are worth reading about. `/s/` with a name is a place, however small its print."""
    found = rescored(found, phrases)
    found = found.take(found.scores >= _MIN_PROPOSAL_SCORE)
    boxes = conformed_signatures(phrases)
    owners = owners_of(boxes, found.boxes)
    scores = np.where(np.isin(range(len(found)), owners), found.scores.clip(_CONFORMED_SCORE), found.scores)
    return Detections.joined([replace(found, scores=scores), _unseen(boxes[owners < 0], _CONFORMED_SCORE)])


def with_rules(found: Detections, rules: Boxes, is_explicit: Array) -> Detections:
    """The detector can lose a place to what is written in it. A labelled rule is at least a doubt."""
    floors, owners, scores = (
        np.where(is_explicit, MIN_PLACE_SCORE, _MISSED_RULE_SCORE),
        owners_of(rules, found.boxes),
        found.scores.copy(),
    )
    np.maximum.at(scores, owners[owners >= 0], floors[owners >= 0])
    return Detections.joined([replace(found, scores=scores), _unseen(rules[owners < 0], floors[owners < 0])])


def likely_places(found: Detections, pens: Boxes, phrases: list[Phrase]) -> Detections:
    """A signature in no place is a faint proposal of one."""
    unplaced = _unseen(pens[owners_of(pens, found.boxes) < 0], _MIN_PROPOSAL_SCORE)
    found = Detections.joined([found, rescored(unplaced, phrases)])
    is_marked = np.isin(range(len(found)), owners_of(pens, found.boxes))
    # Places come in blocks, so a doubtful one counts only on a page that has a sure one.
    sure = MIN_PLACE_SCORE if speaks_of_signing(phrases) or is_marked.any() else _MIN_LONE_SCORE
    least = _MIN_GUESS_SCORE if (found.scores >= sure).any() else sure
    return _without_duplicates(found.take(found.scores >= np.where(is_marked, _MIN_MARKED_SCORE, least)), pens)


def _without_duplicates(found: Detections, pens: Boxes) -> Detections:
    """A tall signature may be proposed as two places that overlap. One that looks empty is always kept."""
    found = found.take(np.argsort(-found.scores, kind="stable"))
    holds = _shares(pens, found.boxes) > _MIN_SHARE_IN_PLACE
    has_pen = holds.sum(0) > 0
    overlap = _shares(found.boxes, found.boxes) > _MIN_DUPLICATE_SHARE
    is_pair = overlap & (holds.T @ holds | has_pen[:, None] & ~has_pen)
    looks_signed = found.class_shares[:, np.isin(CONTENTS, SIGNING)].sum(1) > 0.5
    return found.take(~(np.triu(is_pair, 1).any(0) & looks_signed))


def _unseen(boxes: Boxes, score: float | Array) -> Detections:
    shares = [_UNSEEN_SHARES.get(content, 0.0) for content in CONTENTS]
    return Detections(boxes, np.full(len(boxes), score), np.tile(shares, (len(boxes), 1)))


def with_given(found: Detections, given: Boxes, only_given: bool) -> tuple[Detections, list[int | None]]:
    """A given place stands for the found ones that it lies on, and takes over what the best of them holds.

    The places come in reading order, each with its index in `given`.
    """
    owners = owners_of(found.boxes, given)
    fields = _unseen(given, 1.0)
    for index in np.flatnonzero(owners >= 0)[::-1]:
        fields.class_shares[owners[index]] = found.class_shares[index]
    others = found.take((owners < 0) & (not only_given))
    joined = Detections.joined([fields, others])
    order = np.lexsort((joined.boxes[:, 0], _row_numbers(joined.boxes)))
    return joined.take(order), [index if index < len(given) else None for index in order.tolist()]


def _row_numbers(boxes: Boxes) -> Array:
    feet = np.sort(boxes[:, 3])
    return np.searchsorted(feet[np.diff(feet, prepend=-np.inf) > _ROW_GAP], boxes[:, 3], side="right")
