"""What each place of a page holds, as regions with their evidence."""

from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np

from inkmill.page import Box, Region
from inkmill.signatures.acceptance import UNCERTAIN_CONFIDENCE, HeldMark, MarkedPlace, PenMark, Seen
from inkmill.signatures.crops import cut
from inkmill.signatures.evidence import evidence_picture
from inkmill.signatures.ocr import PhraseReader
from inkmill.signatures.places.assignment import (
    LIKELY_MARK_SCORE,
    MIN_MARK_SCORE,
    STRONG_MARK_SCORE,
    find_places,
    in_letterhead,
)
from inkmill.signatures.places.candidates import Mark, PlaceCandidate
from inkmill.signatures.places.features import Surroundings
from inkmill.signatures.places.page_lines import INK_LEVEL, darker
from inkmill.signatures.places.parties import signers_of
from inkmill.signatures.places.slots import Shape, misfit
from inkmill.signatures.policy import EMPTY, PLACE, UNCERTAIN
from inkmill.signatures.state import ClassifiedPage
from inkmill.signatures.vocabulary import is_exhibit
from inkmill.vision.arrays import Array, Pixels
from inkmill.vision.boxes import areas, around, centres, hull, intersections, pad_box, sizes, transform_points
from inkmill.vision.imaging import components

_SOURCES = {
    Shape.TEMPLATE: "template",
    Shape.PDF_FIELD: "pdf_field",
    Shape.LABEL: "caption",
    Shape.MARK: "mark",
    Shape.GAP: "caption",
}
_DOUBTFUL_PROBABILITY, _SIGNED_PROBABILITY = 0.3, 0.6
_MIN_SUPPORTED_SCORE = 0.36
"""A weaker mark signs a place if the classifier also calls the whole place signed."""
_MAX_STROKE_GREY, _MIN_STROKE_HEIGHT = 228, 13
_MIN_INK = 0.2
"""In square ems: about two letters."""


def _mark_scores(detector_scores: Array, probabilities: Array) -> Array:
    """A signature needs a fair score from both networks."""
    return detector_scores * probabilities**0.25


def _has_strokes(crop: Pixels) -> bool:
    """Dust can look like a faded signature, and is then a doubt at most."""
    stats = components(darker(crop, _MAX_STROKE_GREY))[1][1:]
    return bool((stats[:, cv2.CC_STAT_HEIGHT] >= min(_MIN_STROKE_HEIGHT, 0.3 * len(crop))).any())


class PageFindings:
    def __init__(self, state: ClassifiedPage, language: str, size: tuple[int, int]) -> None:
        detected, probabilities, attention = state.detected, state.probabilities, state.attention
        self.detected, self.size, self.em = detected, size, detected.layout.em
        found = detected.marks
        self.probabilities, self.attention, self.zones = (
            each[len(found) :] for each in (probabilities, attention, detected.zones())
        )
        is_seal = found.class_shares[:, 1] > 0.5
        mark_scores = np.where(is_seal, found.scores, _mark_scores(found.scores, probabilities[: len(found)]))
        specks = np.array([not _has_strokes(cut(detected.image, box)) for box in found.boxes], bool)
        mark_scores[specks] = mark_scores[specks].clip(max=MIN_MARK_SCORE)
        self.marks = [
            Mark(found.boxes[index], "seal" if is_seal[index] else "handwriting", float(mark_scores[index]), index)
            for index in np.argsort(-mark_scores).tolist()
            if mark_scores[index] >= (LIKELY_MARK_SCORE if is_seal[index] else MIN_MARK_SCORE)
        ]
        pen = [mark.box for mark in self.marks if mark.kind != "seal" and mark.score >= LIKELY_MARK_SCORE]
        reader = PhraseReader(detected.image, detected.layout, language, detected.own_text)
        self.page = Surroundings(reader, np.array(pen).reshape(-1, 4))
        self.places = find_places(detected.slots, self.marks, self.page)

    def exhibit(self) -> str | None:
        """The page's heading, if it opens an exhibit."""
        heading, read = self.detected.heading(), self.page.read
        return read[heading].text if heading is not None and is_exhibit(read.opening(heading)) else None

    def regions(self) -> tuple[list[Region], dict[str, bytes]]:
        """The places, each in the state that it has if it holds no certain mark, and their pictures."""
        regions, evidence = [], {}
        signers = signers_of(self.places, self.page)
        for number, (place, (party, role)) in enumerate(zip(self.places, signers, strict=True)):
            given, doubt, name = self._given(place), self._doubt(place), f"place-{number}.jpg"
            probability = float(self.probabilities[place.index])
            if doubt:
                state, confidence = UNCERTAIN, UNCERTAIN_CONFIDENCE
            else:
                state, confidence = EMPTY, round(1 - probability, 3) if self._has_own_ink(place) else 1.0
            details = {
                "party": given.get("party") or party or given.get("name") or None,
                "role": role,
                "mark": None,
                "score": round(probability, 3),
                "note": doubt,
                "source": _SOURCES.get(Shape(place.slot.shape), "rule"),
                "evidence": name,
            } | {key: given[key] for key in ("field", "last_page") if key in given}
            caption = self.page.read[place.caption.phrase].text or None
            box = self._on_page(self.zones[place.index])
            regions.append(
                Region(number, PLACE, box, confidence, order=number, label=state, text=caption, details=details)
            )
            evidence[name] = self._picture(place)
        return regions, evidence

    def seen(self, regions: list[Region]) -> Seen:
        """The marks, whichever kinds the user accepts. `regions` are those of the places."""
        marked = []
        for place, region in zip(self.places, regions, strict=True):
            held = []
            for kind, confidence in self._marks_held(place):
                boxes = [mark.box for mark in place.marks if mark.kind == kind]
                box = self._on_page(hull(np.array(boxes))) if boxes else region.box
                held.append(HeldMark(kind=kind, confidence=confidence, box=box))
            if held:
                marked.append(MarkedPlace(id=region.id, held=held, doubt=(region.details or {})["note"]))
        owners = {mark: number for number, place in enumerate(self.places) for mark in place.marks}
        pen_marks = [
            PenMark(
                box=self._on_page(mark.box),
                score=round(mark.score, 3),
                likely=mark.score >= LIKELY_MARK_SCORE,
                place=owners.get(mark),
            )
            for mark in self.marks
            if mark.kind == "handwriting" and (mark in owners or not in_letterhead(mark, self.page))
        ]
        return Seen(places=marked, pen_marks=pen_marks)

    def _given(self, place: PlaceCandidate) -> dict[str, Any]:
        return self.detected.fields[place.slot.source] if place.slot.shape <= Shape.PDF_FIELD else {}

    def _marks_held(self, place: PlaceCandidate) -> Iterator[tuple[str, float]]:
        """The kind and confidence of what is certainly there."""
        given, probability = self._given(place), float(self.probabilities[place.index])
        if given.get("signed"):
            yield "digital_signature", 1.0
            return
        kinds = {mark.kind for mark in place.marks}
        # What an empty field shows is a placeholder, whatever it says.
        worded = [
            kind
            for kind in ("typed", "digital_signature", "e_signature")
            if kind in kinds and not ("signed" in given and kind != "typed")
        ]
        pen = max(
            (mark for mark in place.marks if mark.kind == "handwriting"), key=lambda mark: mark.score, default=None
        )
        written = pen and pen.score >= (
            _MIN_SUPPORTED_SCORE if probability >= _SIGNED_PROBABILITY else LIKELY_MARK_SCORE
        )
        if worded:
            yield worded[0], 0.9
        elif pen and written:
            yield "e_signature" if self._is_typeset(pen) else "handwriting", round(pen.score, 3)
        if "seal" in kinds:
            yield "seal", round(max(mark.score for mark in place.marks if mark.kind == "seal"), 3)

    def _doubt(self, place: PlaceCandidate) -> str | None:
        if any(mark.kind != "seal" for mark in place.marks):
            return "a mark that may not be a signature"
        # A seal's own ink earns a middling score.
        if self._has_own_ink(place) and self.probabilities[place.index] >= (
            _SIGNED_PROBABILITY if place.marks else _DOUBTFUL_PROBABILITY
        ):
            return "ink that may be a signature"
        placed = {mark for other in self.places for mark in other.marks}
        strays = [
            mark
            for mark in self.marks
            if mark not in placed and mark.kind != "seal" and mark.score >= STRONG_MARK_SCORE
        ]
        if any(misfit(place.slot, mark.box, self.em) < 0.8 for mark in strays):
            return "a signature lies near it"
        return "it may not be a place to sign" if place.guessed else None

    def _has_own_ink(self, place: PlaceCandidate) -> bool:
        """Whether there is ink beside the rules and the marks of other places."""
        slot = place.slot
        top = (
            slot.top
            if slot.shape in (Shape.TEMPLATE, Shape.PDF_FIELD, Shape.CELL)
            else max(slot.top, slot.base - 1.7 * self.em)
        )
        box = np.array([slot.x0, top, slot.x1, slot.base]).clip(0)
        ink = cut(self.detected.image, box) < INK_LEVEL + 20
        others = [pad_box(mark.box, 5, 5) for mark in self.marks if mark not in place.marks and mark.kind != "seal"]
        for other in np.vstack([pad_box(self.detected.layout.rules, 2, 2), *others]) - np.tile(box[:2], 2):
            x0, y0, x1, y1 = other.clip(0).astype(int)
            ink[y0:y1, x0:x1] = False
        return bool(ink.sum() > _MIN_INK * self.em**2)

    def _is_typeset(self, mark: Mark) -> bool:
        """A name in a script face is text to the PDF."""
        own = self.detected.own_text
        if not (own and own.born_digital):
            return False
        tall = own.boxes[sizes(own.boxes)[:, 1] > 0.5 * sizes(mark.box)[1]]
        return bool(intersections(tall, mark.box[None]).sum() > 0.55 * areas(mark.box))

    def _picture(self, place: PlaceCandidate) -> bytes:
        zone, phrase = self.zones[place.index], place.caption.phrase
        shown = [pad_box(zone, 3 * self.em, 2.5 * self.em), *(mark.box for mark in place.marks)]
        shown += [] if phrase is None else [pad_box(self.page.phrases[phrase], 6, 6)]
        return evidence_picture(self.detected.image, hull(np.array(shown)), zone, self.attention[place.index])

    def _on_page(self, box: Array) -> Box:
        """The box keeps its size on a skewed page, where the hull of its corners would swell."""
        reach = np.diag(sizes(box) / 2)
        points = transform_points(centres(box) + np.vstack([reach, -reach]), self.detected.to_page)
        moved = around(points.mean(0), np.linalg.norm(points[:2] - points[2:], axis=1))
        x0, y0, x1, y1 = moved.round().clip(0, self.size * 2).astype(int).tolist()
        return x0, y0, x1, y1
