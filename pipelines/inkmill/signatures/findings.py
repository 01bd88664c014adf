"""The places of a page as regions, each with its party, its marks and its evidence."""

from functools import cached_property
from typing import Any

import numpy as np

from inkmill.ocr.engines import Ocr
from inkmill.page import Box, Region
from inkmill.signatures.acceptance import UNCERTAIN_CONFIDENCE, HeldMark, MarkedPlace, PenMark, Seen
from inkmill.signatures.blocks import Block
from inkmill.signatures.digital import INTACT
from inkmill.signatures.evidence import PAGE_PICTURE, attention_picture, block_picture, page_picture, shown_page
from inkmill.signatures.places.model import Mark, Place
from inkmill.signatures.places.phrases import read_phrases
from inkmill.signatures.policy import EMPTY, PLACE, UNCERTAIN
from inkmill.signatures.signers import closes_letter, read_blocks, signer_of
from inkmill.signatures.state import ClassifiedPage
from inkmill.vision.arrays import Array
from inkmill.vision.boxes import around, centres, hull, pad_box, sizes, transform_points

_PROSE_HEADING_REACH = 110
_VIEW_MARGIN = (30, 22)


def _lacks_heading(block: Block, parties_are_known: bool) -> bool:
    if parties_are_known:
        return block.party_rule not in ("named_in_opening", "term_of_opening")
    return not (block.is_headed or signer_of(block)["name"])


class PageFindings:
    def __init__(self, state: ClassifiedPage, ocr: Ocr, size: tuple[int, int]) -> None:
        self.detected, self.found, self.ocr, self.size = state.detected, state.found, ocr, size
        self.places = list(map(self._with_field, state.found.places))

    @cached_property
    def blocks(self) -> list[Block]:
        page, phrases = self.detected, self.found.phrases
        boxes = np.array([place.box for place in self.places]).reshape(-1, 4)
        blocks = read_blocks(boxes, phrases, page.parties)
        unheaded = [
            block.place
            for block, place in zip(blocks, self.places, strict=True)
            if block.role == "party" and place.held and _lacks_heading(block, bool(page.parties))
        ]
        if not unheaded or (page.own_text and page.own_text.born_digital):
            return blocks
        # The heading may be a long line, which was passed over as prose.
        within = np.array([[x0, y0 - _PROSE_HEADING_REACH, x1, y0] for x0, y0, x1, _ in unheaded])
        read = read_phrases(page.image, page.own_text, self.ocr, within, prose=True)
        more = [each for each in read if each.is_prose and all(each.text != known.text for known in phrases)]
        return read_blocks(boxes, phrases + more, page.parties) if more else blocks

    def regions(self) -> list[Region]:
        """The places, each in the state that it has if it holds no certain mark."""
        regions = []
        for number, (place, block) in enumerate(zip(self.places, self.blocks, strict=True)):
            given, doubt = (
                self._given(place),
                place.doubt or ("it may not be a place to sign" if place.guessed else None),
            )
            signer, digital = signer_of(block), given.get("digital")
            if digital:
                signer |= {"name": digital["signer"], "date": digital["time"] and digital["time"][:10]}
            details = {
                "party": given.get("party") or block.party or given.get("name") or None,
                "role": block.role,
                **signer,
                "mark": None,
                "score": round(place.probability, 3),
                "note": doubt,
                "source": given.get("source", "detector"),
                "rule": place.rule,
                "party_rule": "template" if given.get("party") else block.party_rule,
                "closes_letter": closes_letter(block),
                "guessed": bool(place.guessed and not place.doubt),
                "evidence": f"place-{number}.jpg",
                "attention": f"attention-{number}.jpg" if place.attention.any() else None,
            } | {key: given[key] for key in ("field", "last_page") if key in given}
            state, confidence = (UNCERTAIN, UNCERTAIN_CONFIDENCE) if doubt else (EMPTY, round(1 - place.probability, 3))
            caption, box = block.caption_text(), self._on_page(place.box)
            regions.append(
                Region(number, PLACE, box, confidence, order=number, label=state, text=caption, details=details)
            )
        return regions

    def evidence(self) -> dict[str, bytes]:
        if not self.places:
            return {PAGE_PICTURE: page_picture(self.detected.image, self.detected.colour)} if self.found.marks else {}
        shown, pictures = shown_page(self.detected.image, self.detected.colour), {}
        for number, (place, block) in enumerate(zip(self.places, self.blocks, strict=True)):
            view = pad_box(hull(np.array([block.view, *(mark.box for mark in place.held)])), *_VIEW_MARGIN)
            pictures[f"place-{number}.jpg"] = block_picture(shown, view, place.box)
            if place.attention.any():
                near = pad_box(place.box, *_VIEW_MARGIN)
                pictures[f"attention-{number}.jpg"] = attention_picture(shown, near, place.box, place.attention)
        return pictures

    def seen(self) -> Seen:
        """The marks, whichever kinds the user accepts."""
        marked = [
            MarkedPlace(id=number, held=list(map(self._held, place.held)), doubt=place.doubt)
            for number, place in enumerate(self.places)
            if place.held
        ]
        pen_marks = [
            PenMark(box=self._on_page(mark.box), score=round(mark.confidence, 3), likely=True, place=mark.place)
            for mark in self.found.marks
        ]
        return Seen(places=marked, pen_marks=pen_marks)

    def _held(self, mark: Mark) -> HeldMark:
        return HeldMark(kind=mark.kind, confidence=round(float(mark.confidence), 3), box=self._on_page(mark.box))

    def _given(self, place: Place) -> dict[str, Any]:
        return {} if place.given is None else self.detected.given_facts[place.given]

    def _with_field(self, place: Place) -> Place:
        """A PDF's field knows better than its picture whether it holds a digital signature."""
        given = self._given(place)
        if (digital := given.get("digital")) and digital["integrity"] == INTACT:
            return place._replace(held=[Mark("digital_signature", place.box, 1.0)], doubt=None, rule="verified_field")
        if digital:
            return place._replace(
                held=[], doubt=f"its digital signature is {digital['integrity']}", rule="failed_field"
            )
        if given.get("source") == "pdf_field" and any(mark.kind == "digital_signature" for mark in place.held):
            return place._replace(held=[], doubt="an empty field that shows a signature's wording", rule="empty_field")
        return place

    def _on_page(self, box: Array) -> Box:
        """The box keeps its size on a skewed page, where the hull of its corners would swell."""
        reach = np.diag(sizes(box) / 2)
        points = transform_points(centres(box) + np.vstack([reach, -reach]), self.detected.to_page)
        moved = around(points.mean(0), np.linalg.norm(points[:2] - points[2:], axis=1))
        x0, y0, x1, y1 = moved.round().clip(0, self.size * 2).astype(int).tolist()
        return x0, y0, x1, y1
