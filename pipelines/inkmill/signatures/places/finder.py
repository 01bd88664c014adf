"""Finding the places and marks of a page.

The place detector looks twice. On a scan it first sees only pixels; Tesseract then reads about whatever it suspects,
and it looks again with those words.
"""

from dataclasses import dataclass

import numpy as np

from inkmill.nets.detection import Detections, suppress
from inkmill.nets.models import Models
from inkmill.signatures.crops import CROP_SIDE, DETECTOR_AREA, classifier_input, cut, squared
from inkmill.signatures.ocr import OwnText
from inkmill.signatures.places.contents import LIKELY_PEN_SCORE, Evidence, deciding_rule
from inkmill.signatures.places.cues import cues_of
from inkmill.signatures.places.detection import CONTENTS, decode_places, place_input
from inkmill.signatures.places.model import Mark, PagePlaces, Place
from inkmill.signatures.places.phrases import Phrase, needs_ocr, own_phrases, read_phrases
from inkmill.signatures.places.rescoring import conformed_signatures, rescored
from inkmill.vision.arrays import Array, Boxes, Pixels
from inkmill.vision.boxes import areas, centres, intersections, overlaps, pad_box, sizes
from inkmill.vision.imaging import resized, scale_to_area

MODELS = ("signature-marks", "signature-places", "signature-crops")
_MIN_PROPOSAL_SCORE, _MIN_MARKED_SCORE, _MIN_GUESS_SCORE, _MIN_PLACE_SCORE = 0.25, 0.5, 0.6, 0.75
"""From which a place is read about, counts if it holds a signature, is a doubt, and counts in any case."""
_MIN_SHARE_IN_PLACE = 0.25
_MIN_MARK_SCORE = 0.25
_MARK_SLACK = np.array([-0.12, -0.2, 0.12, 0.2])
_READ_OVER, _READ_UNDER = 270, 160
"""In pixels: a block's heading, and the name, title and date."""
_ROW_GAP = 28
_LETTERHEAD_SHARE = 0.12
# Where the detector saw no place it has no opinion of the content, and the other two networks must agree.
_UNSEEN_SHARES = {"empty": 0.55, "handwriting": 0.45}
_NO_BOXES = np.zeros((0, 4))


@dataclass(frozen=True)
class Proposals:
    pens: Detections
    seals: Detections
    places: Detections

    def __bool__(self) -> bool:
        return bool(len(self.pens) or len(self.places))


class PlaceFinder:
    def __init__(self, models: Models, language: str) -> None:
        self.models, self.language = models, language

    def propose(self, image: Pixels, own: OwnText | None) -> Proposals:
        scale = scale_to_area(image, DETECTOR_AREA)
        small = resized(image, scale)
        marks = self.models.network("signature-marks").detect(small, _MIN_MARK_SCORE).moved(1 / scale)
        # A seal may lie over a signature, so each kind is thinned by itself.
        is_seal = marks.class_shares[:, 1] > 0.5
        pens, seals = marks.take(~is_seal), marks.take(is_seal & (marks.scores >= LIKELY_PEN_SCORE))
        places = self._detect(small, scale, own_phrases(own), _whole(image) if own and own.born_digital else _NO_BOXES)
        return Proposals(suppress(pens, 0.5), suppress(seals, 0.5), places)

    def find(
        self,
        image: Pixels,
        own: OwnText | None,
        proposals: Proposals,
        given: Boxes = _NO_BOXES,
        only_given: bool = False,
    ) -> PagePlaces:
        """`given` are the boxes of a template or of the PDF's fields. They are places whatever they look like."""
        (pens, pen_probabilities), seals = self._confirmed(image, proposals.pens), proposals.seals
        likely = pens.scores >= LIKELY_PEN_SCORE
        found, phrases = self._with_words(image, own, proposals.places, np.vstack([pens.boxes[likely], given]))
        found = _likely_places(found, pens.boxes[likely], phrases)
        found, sources = _with_given(found, given, only_given)
        pen_owners, seal_owners = _owners(pens.boxes, found.boxes), _owners(seals.boxes, found.boxes)
        probabilities, attention = self._classify(image, found.boxes)
        places = []
        for index, (box, score) in enumerate(zip(found.boxes, found.scores.tolist(), strict=True)):
            own_pens = pens.take(pen_owners == index)
            # A small signature is lost in the crop of a long rule.
            probability = float(pen_probabilities[pen_owners == index].max(initial=probabilities[index]))
            seen = _evidence(box, found.class_shares[index], probability, own_pens, phrases, own)
            rule = deciding_rule(seen)
            mark_box = own_pens.boxes[0] if len(own_pens) else box
            held = [Mark(rule.kind, mark_box, rule.confidence or seen.confidence, index)] if rule.kind else []
            for seal in np.flatnonzero(seal_owners == index)[:1]:
                held.append(Mark("seal", seals.boxes[seal], float(seals.scores[seal]), index))
            places.append(
                Place(
                    box=box,
                    score=score,
                    guessed=score < _MIN_PLACE_SCORE and not held,
                    held=held,
                    doubt=rule.doubt,
                    rule=rule.name,
                    probability=probability,
                    attention=attention[index],
                    given=sources[index],
                )
            )
        # Script at the head of a page is a logo or a note, unless it is in a place.
        likely &= (pen_owners >= 0) | (centres(pens.boxes)[:, 1] > _LETTERHEAD_SHARE * len(image))
        return PagePlaces(places, _pen_marks(pens.take(likely), pen_owners[likely], places), phrases)

    def signed_probabilities(self, squares: Array) -> tuple[Array, Array]:
        """For each square, the probability that it is signed, and the logits of the attention."""
        logits, attention = self.models.network("signature-crops")(classifier_input(squares))
        return 1 / (1 + np.exp(-logits[:, 0].astype(float).clip(-30, 30))), attention[:, 0]

    def _with_words(
        self, image: Pixels, own: OwnText | None, places: Detections, others: Boxes
    ) -> tuple[Detections, list[Phrase]]:
        """The second look, after reading about the proposed `places` and about `others`."""
        bands = np.vstack([places.boxes, others]) * [0, 1, 0, 1] + [0, -_READ_OVER, image.shape[1], _READ_UNDER]
        if not (len(bands) and needs_ocr(own, bands)):
            return places, own_phrases(own)
        if own and own.born_digital:
            bands = _whole(image)
        phrases, scale = read_phrases(image, own, self.language, bands), scale_to_area(image, DETECTOR_AREA)
        return self._detect(resized(image, scale), scale, phrases, bands), phrases

    def _detect(self, small: Pixels, scale: float, phrases: list[Phrase], read: Boxes) -> Detections:
        (level,) = self.models.network("signature-places").maps(place_input(small, scale, cues_of(phrases), read))
        return decode_places(level, _MIN_PROPOSAL_SCORE).moved(1 / scale)

    def _classify(self, image: Pixels, boxes: Boxes) -> tuple[Array, Array]:
        if not len(boxes):
            return np.zeros(0), np.zeros((0, CROP_SIDE // 16, CROP_SIDE // 16))
        loose = boxes + np.tile(sizes(boxes), 2) * _MARK_SLACK
        return self.signed_probabilities(np.array([squared(cut(image, box)) for box in loose]))

    def _confirmed(self, image: Pixels, pens: Detections) -> tuple[Detections, Array]:
        """A signature needs a fair score from both networks. Best first, with the classifier's probabilities."""
        probabilities = self._classify(image, pens.boxes)[0]
        scores = pens.scores * probabilities**0.25
        order = np.argsort(-scores)
        return Detections(pens.boxes, scores, pens.class_shares).take(order), probabilities[order]


def _whole(image: Pixels) -> Boxes:
    return np.array([[0, 0, *image.shape[::-1]]])


def _owners(marks: Boxes, places: Boxes) -> Array:
    """For each mark, the place in which most of it lies, or -1."""
    if not len(places):
        return np.full(len(marks), -1)
    shared = intersections(marks, places) / np.minimum(areas(marks)[:, None], areas(places)).clip(1)
    return np.where(shared.max(1, initial=0) > _MIN_SHARE_IN_PLACE, shared.argmax(1), -1)


def _likely_places(found: Detections, pens: Boxes, phrases: list[Phrase]) -> Detections:
    """A signature in no place is a faint proposal of one, and `/s/` with a name a strong one."""
    for boxes, score in ((pens, _MIN_PROPOSAL_SCORE), (conformed_signatures(phrases), 0.9)):
        found = Detections.joined([found, _unseen(boxes[_owners(boxes, found.boxes) < 0], score)])
    found = rescored(found, phrases)
    is_marked = np.isin(range(len(found)), _owners(pens, found.boxes))
    # Places come in blocks, so a doubtful one counts only on a page that has a sure one.
    least = _MIN_GUESS_SCORE if (found.scores >= _MIN_PLACE_SCORE).any() else _MIN_PLACE_SCORE
    return found.take(found.scores >= np.where(is_marked, _MIN_MARKED_SCORE, least))


def _unseen(boxes: Boxes, score: float) -> Detections:
    shares = [_UNSEEN_SHARES.get(content, 0.0) for content in CONTENTS]
    return Detections(boxes, np.full(len(boxes), score), np.tile(shares, (len(boxes), 1)))


def _with_given(found: Detections, given: Boxes, only_given: bool) -> tuple[Detections, list[int | None]]:
    """A given place stands for the found ones that it lies on, and takes over what the best of them holds.

    The places come in reading order, each with its index in `given`.
    """
    owners = _owners(found.boxes, given)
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


def _pen_marks(pens: Detections, owners: Array, places: list[Place]) -> list[Mark]:
    marks = []
    for box, score, owner in zip(pens.boxes, pens.scores.tolist(), owners.tolist(), strict=True):
        is_electronic = owner >= 0 and any(mark.kind == "e_signature" for mark in places[owner].held)
        marks.append(Mark("e_signature" if is_electronic else "handwriting", box, score, owner if owner >= 0 else None))
    return marks


def _evidence(
    box: Array, shares: Array, probability: float, pens: Detections, phrases: list[Phrase], own: OwnText | None
) -> Evidence:
    reach = pad_box(box, 10, 8)[None]
    inside = [
        phrase
        for phrase in phrases
        if intersections(phrase.box[None], reach)[0, 0] > 0.3 * min(areas(phrase.box), areas(reach)[0])
    ]
    slashes = cues_of(inside).of_kind("typed")
    is_typeset = False
    if own and own.born_digital and len(pens):
        tall = own.boxes[sizes(own.boxes)[:, 1] > 0.5 * sizes(pens.boxes[0])[1]]
        is_typeset = intersections(tall, pens.boxes[:1]).sum() > 0.55 * areas(pens.boxes[0])
    return Evidence(
        shares=dict(zip(CONTENTS, shares.tolist(), strict=True)),
        probability=probability,
        pen=float(pens.scores.max(initial=0)),
        text=" ".join(phrase.text for phrase in inside),
        pen_text=" ".join(phrase.text for phrase in inside if (overlaps(phrase.box[None], pens.boxes[:1]) > 0.4).any()),
        has_slashes=bool(intersections(slashes, reach).any()),
        is_typeset=bool(is_typeset),
    )
