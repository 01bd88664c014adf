"""Finding the places and marks of a page.

The place detector looks twice. On a scan it first sees only pixels; OCR then reads about whatever it suspects,
and it looks again with those words. Where that leaves a doubt, it looks at two more scales.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from inkmill.nets.detection import Detections
from inkmill.nets.models import Models
from inkmill.ocr.engines import Ocr
from inkmill.scene.recognition import StripReader
from inkmill.signatures.crops import CROP_SIDE, DETECTOR_AREA, classifier_input, cut, other_views, squared
from inkmill.signatures.ocr import OwnText
from inkmill.signatures.places.contents import LIKELY_PEN_SCORE, Evidence, deciding_rule
from inkmill.signatures.places.cues import cues_of
from inkmill.signatures.places.detection import (
    CONTENTS,
    averaged_maps,
    decode_places,
    padded_map,
    place_input,
    rows_about,
)
from inkmill.signatures.places.marks import MIN_SEALED_SCORE, find_marks
from inkmill.signatures.places.model import Mark, PagePlaces, Place
from inkmill.signatures.places.phrases import Phrase, needs_ocr, own_phrases, read_phrases
from inkmill.signatures.places.rescoring import label_areas, labelled_rules, writing_rules
from inkmill.signatures.places.selection import (
    MIN_PLACE_SCORE,
    likely_places,
    owners_of,
    proposed_places,
    with_given,
    with_rules,
)
from inkmill.signatures.places.writing import is_faint, transcribed
from inkmill.vision.arrays import Array, Boxes, Pixels
from inkmill.vision.boxes import areas, centres, intersections, overlaps, pad_box, sizes
from inkmill.vision.imaging import resized, scale_to_area

MODELS = ("signature-marks", "signature-places", "signature-crops", "scene-words")
_MIN_DECODED_SCORE = 0.1
_ZOOMS = (1.0, 0.85, 1.18)
_PLAIN_SCORES, _PLAIN_SHARE = (0.3, 0.88), 0.8
_CLEAR_PROBABILITY, _CLEAR_LOGIT = 0.9, 3.5
# Without it, too many doubtful signatures are refused. `benchmarks/signatures.py threshold` shows the trade.
_OTHER_VIEWS_BIAS = 0.65
_WINDOW_ASPECT, _MAX_WINDOWS = 2.5, 6
_MIN_LISTED_SCORE = 0.3
# As people box a signature, so that a crop holds the ends of its strokes.
_LISTED_MARGIN = 0.03 * np.array([-1, -1, 1, 1])
_MARK_SLACK = np.array([-0.12, -0.2, 0.12, 0.2])
_READ_OVER, _READ_UNDER = 300, 380
"""In pixels: a block's heading, and its name, title and date with the block that may follow."""
_LETTERHEAD_SHARE = 0.12
_NO_BOXES = np.zeros((0, 4))


@dataclass(frozen=True)
class Proposals:
    pens: Detections
    seals: Detections
    places: Detections
    small: Pixels
    """The page as the detectors see it."""

    def __bool__(self) -> bool:
        return bool(len(self.pens) or len(self.places))


class PlaceFinder:
    def __init__(self, models: Models, ocr: Ocr) -> None:
        self.models, self.ocr = models, ocr

    @cached_property
    def _script_reader(self) -> StripReader:
        return StripReader(self.models.network("scene-words"))

    def propose(self, image: Pixels, own: OwnText | None) -> Proposals:
        scale = scale_to_area(image, DETECTOR_AREA)
        small = resized(image, scale)
        pens, seals = find_marks(self.models.network("signature-marks"), image, small, scale)
        phrases, read = own_phrases(own), _whole(image) if own and own.born_digital else _NO_BOXES
        places = _decoded(self._map(small, scale, phrases, read), scale, phrases)
        # Without its words the detector can pass over a lone `Signature: ____`.
        rules = writing_rules(small, scale)
        apart = rules[~intersections(rules, _bands(places.boxes, image)).any(1)]
        labels = read_phrases(image, own, self.ocr, label_areas(apart))
        return Proposals(pens, seals, with_rules(places, *labelled_rules(image, labels)), small)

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
        found, phrases = self._with_words(image, own, proposals, np.vstack([pens.boxes[likely], given]))
        found = likely_places(with_rules(found, *labelled_rules(image, phrases)), pens.boxes[likely], phrases)
        found, sources = with_given(found, given, only_given)
        pen_owners, seal_owners = owners_of(pens.boxes, found.boxes), owners_of(seals.boxes, found.boxes)
        probabilities, attention = self._classify(image, found.boxes)
        places = []
        for index, (box, score) in enumerate(zip(found.boxes, found.scores.tolist(), strict=True)):
            own_pens = pens.take(pen_owners == index)
            # A small signature is lost in the crop of a long rule.
            probability = float(pen_probabilities[pen_owners == index].max(initial=probabilities[index]))
            if probability < _CLEAR_PROBABILITY and found.class_shares[index, 0] < 0.5:
                probability = float(self._classify(image, _windows(box))[0].max(initial=probability))
            seen = _evidence(box, found.class_shares[index], probability, own_pens, phrases, own)
            rule, mark_box = deciding_rule(seen), own_pens.boxes[0] if len(own_pens) else box
            if rule.kind in ("handwriting", "e_signature"):
                script = transcribed(image, mark_box, self._script_reader)
                seen = seen._replace(script=script, is_faint=is_faint(image, mark_box))
                rule = deciding_rule(seen)
            held = [Mark(rule.kind, mark_box, rule.confidence or seen.confidence, index)] if rule.kind else []
            for seal in np.flatnonzero(seal_owners == index)[:1]:
                held.append(Mark("seal", seals.boxes[seal], float(seals.scores[seal]), index))
            places.append(
                Place(
                    box=box,
                    score=score,
                    guessed=score < MIN_PLACE_SCORE and not held,
                    held=held,
                    doubt=rule.doubt,
                    rule=rule.name,
                    probability=probability,
                    attention=attention[index],
                    given=sources[index],
                )
            )
        # A place's own evidence has other opinions beside it. A mark that is listed has only the classifier's.
        scores, is_sealed = pens.scores * pen_probabilities**0.75, intersections(pens.boxes, seals.boxes).any(1)
        likely = scores >= np.where(is_sealed, MIN_SEALED_SCORE, _MIN_LISTED_SCORE)
        # Script at the head of a page is a logo or a note, unless it is in a place or is a sealed approval.
        in_head = centres(pens.boxes)[:, 1] < _LETTERHEAD_SHARE * len(image)
        likely &= ~in_head | (pen_owners >= 0) | (is_sealed & (scores >= LIKELY_PEN_SCORE))
        return PagePlaces(places, _pen_marks(pens.take(likely), pen_owners[likely], places), phrases)

    def signed_probabilities(self, squares: Array) -> tuple[Array, Array]:
        """For each square, the probability that it is signed, and the logits of the attention."""
        network = self.models.network("signature-crops")
        logits, attention = network(classifier_input(squares))
        for index in np.flatnonzero(np.abs(logits) < _CLEAR_LOGIT):
            others = network(classifier_input(np.array(other_views(squares[index]))))[0]
            logits[index] = np.append(others, logits[index]).mean() + _OTHER_VIEWS_BIAS
        return 1 / (1 + np.exp(-logits[:, 0].astype(float).clip(-30, 30))), attention[:, 0]

    def _with_words(
        self, image: Pixels, own: OwnText | None, proposals: Proposals, others: Boxes
    ) -> tuple[Detections, list[Phrase]]:
        """The second look, after reading about the proposed `places` and about `others`."""
        places, small = proposals.places, proposals.small
        bands = _bands(np.vstack([places.boxes, others]), image)
        if not len(bands):
            return places, own_phrases(own)
        read = _whole(image) if own and own.born_digital else bands
        phrases = read_phrases(image, own, self.ocr, read) if needs_ocr(own, bands) else own_phrases(own)
        scale = scale_to_area(image, DETECTOR_AREA)
        levels = [self._map(small, scale, phrases, read)]
        if _is_settled(found := _decoded(levels[0], scale, phrases)):
            return found, phrases
        levels += [self._map(resized(image, scale * zoom), scale * zoom, phrases, read) for zoom in _ZOOMS[1:]]
        return _decoded(averaged_maps(levels, _ZOOMS), scale, phrases), phrases

    def _map(self, small: Pixels, scale: float, phrases: list[Phrase], read: Boxes) -> Array:
        """Where words have been read, of only those rows: the first look saw nothing in the others."""
        whole = place_input(small, scale, cues_of(phrases), read)
        top, bottom = rows_about(read * scale, len(whole))
        (level,) = self.models.network("signature-places").maps(whole[top:bottom])
        return padded_map(level, top, len(whole) - bottom)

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


def _decoded(level: Array, scale: float, phrases: list[Phrase]) -> Detections:
    return proposed_places(decode_places(level, _MIN_DECODED_SCORE).moved(1 / scale), phrases)


def _is_settled(places: Detections) -> bool:
    """Each is plainly a place with one kind of content, or plainly none."""
    is_plain = (places.scores > _PLAIN_SCORES[1]) & (places.class_shares.max(1, initial=0) > _PLAIN_SHARE)
    return bool((is_plain | (places.scores < _PLAIN_SCORES[0])).all())


def _bands(boxes: Boxes, image: Pixels) -> Boxes:
    """What is read about each."""
    return boxes * [0, 1, 0, 1] + [0, -_READ_OVER, image.shape[1], _READ_UNDER]


def _whole(image: Pixels) -> Boxes:
    return np.array([[0, 0, *image.shape[::-1]]])


def _windows(box: Array) -> Boxes:
    """Overlapping parts of a long place, each of about a signature's shape."""
    width, span = sizes(box) * (1, _WINDOW_ASPECT)
    count = min(round(1.5 * width / span), _MAX_WINDOWS) if width > 1.4 * span else 0
    return np.reshape([[x, box[1], x + span, box[3]] for x in np.linspace(box[0], box[2] - span, count)], (-1, 4))


def _pen_marks(pens: Detections, owners: Array, places: list[Place]) -> list[Mark]:
    marks = []
    boxes = pens.boxes + np.tile(sizes(pens.boxes), 2) * _LISTED_MARGIN
    for box, score, owner in zip(boxes, pens.scores.tolist(), owners.tolist(), strict=True):
        is_electronic = owner >= 0 and any(mark.kind == "e_signature" for mark in places[owner].held)
        marks.append(Mark("e_signature" if is_electronic else "handwriting", box, score, owner if owner >= 0 else None))
    return marks


def _is_the_mark(phrase: Array, mark: Array) -> bool:
    """The mark's box may be loose. A caption that a signature sprawls over is much lower than it."""
    is_within = intersections(phrase[None], mark[None])[0, 0] > 0.7 * areas(phrase)
    return bool(overlaps(phrase[None], mark[None]) > 0.4 or (is_within and (sizes(phrase) > 0.4 * sizes(mark)).all()))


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
        pen_text=" ".join(phrase.text for phrase in inside if len(pens) and _is_the_mark(phrase.box, pens.boxes[0])),
        has_slashes=bool(intersections(slashes, reach).any()),
        is_typeset=bool(is_typeset),
    )
