"""Laying a stored collation over a page: its emendations before people's edits, and its readings after them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from inkmill.books.declarations import BooksDeclarations
from inkmill.books.edits import GlyphEditor
from inkmill.collation.characters import REPEAT, agrees, is_compared, key_of, unsimplified
from inkmill.collation.record import MIN_CLEAR_CONFIDENCE, Emendation, Pairing, Record
from inkmill.editing.edits import MIN_SAME_PLACE_IOU, Edit, review_of
from inkmill.editing.layout import MARGIN, line_for
from inkmill.export.collation import COLLATION
from inkmill.page import UNREADABLE, Box, Page, Region
from inkmill.vision.boxes import overlaps

_AGREEMENT_ODDS = 20
"""A reading that the text shares is so much likelier to be right."""
_MIN_FOUND_SHARE = 0.5
_BOXES_AT_ONCE = 256


def emended(page: Page, record: Record) -> Page:
    """Emended glyphs count as read by a program, not as reviewed."""
    if not record.emendations:
        return page
    editor = _Overlay(page, BooksDeclarations)
    for emendation in record.emendations:
        editor.emend(emendation)
    return editor.finished()


def annotated(page: Page, record: Record) -> Page | None:
    """With `details["collation"]` on it and on its glyphs. None if it is no longer the page that was collated."""
    editor = _Overlay(page, BooksDeclarations)
    found = sum(editor.annotate(name, pairings) for name, pairings in record.passages)
    if found < _MIN_FOUND_SHARE * sum(bool(pairing.box) for _, pairings in record.passages for pairing in pairings):
        return None
    return replace(editor.finished(), details={**(page.details or {}), COLLATION: {"text": record.passages[0][0]}})


class _Overlay(GlyphEditor):
    def emend(self, emendation: Emendation) -> None:
        operation, box, was, text, confidence = emendation
        at = self._at(box, reading=was)
        unit = None if at is None else self.units[at]
        if operation == "insert":
            if not unit or unit.label == MARGIN:
                self._insert(emendation, at)
        elif at is None or not unit or (unit.confidence >= MIN_CLEAR_CONFIDENCE and operation != "margin"):
            return
        elif operation == "set" and not agrees(unit.text or "", text):
            first = [] if unit.text == UNREADABLE else [(unit.text or "", unit.confidence)]
            changed = _offering(unit, first, text)._replace(text=text, confidence=confidence)
            self._put(at, _with(changed, {"ocr": unit.text}))
        elif operation == "delete" and unit.text == was:
            self._remove([at])
        elif operation == "margin" and unit.text == was:
            self._give_role(at, Edit("role", label=MARGIN))

    def _insert(self, emendation: Emendation, from_margin: int | None) -> None:
        if not (line := line_for(emendation.box, [line for line in self.lines if not line.in_margin])):
            return
        self._remove([] if from_margin is None else [from_margin])
        placement = self._placement(line, emendation.box)
        self._add(line, placement, Edit("insert", box=emendation.box, text=emendation.text))
        unit = line.units[placement.at]._replace(confidence=emendation.confidence, details=placement.details)
        line.units[placement.at] = _with(unit, {"ocr": ""})
        self._list_units()

    def annotate(self, name: str, pairings: Sequence[Pairing]) -> int:
        """Gives the number of glyphs that were found."""
        facts: dict[int, dict[str, Any]] = {}
        last: dict[str, Any] = {}
        previous = None
        for pairing, at in zip(pairings, self._located(pairings), strict=True):
            if at is not None:
                printed = self.units[at].text or ""
                # At a passage's start, what it repeats is on the page before.
                printed = (pairing.reading if previous is None else previous) if printed == REPEAT else printed
                last = facts[at] = {"text": name, **_comparison(printed, pairing.reading)}
                last |= {"before": pairing.before} if pairing.before else {}
            elif key_of(pairing.reading):
                last["added"] = last.get("added", "") + pairing.reading
            previous = pairing.reading or previous
            last |= {"after": pairing.after} if pairing.after and not last.get("after") else {}
            last |= {"paragraph": True} if pairing.paragraph else {}
        for at, own in facts.items():
            self.units[at] = _informed(self.units[at], own)
        units = iter(self.units)
        for line in self.lines:
            line.units, before = [next(units) for _ in line.units], line.units
            line.changed = line.changed or line.units != before
        return len(facts)

    def _located(self, pairings: Sequence[Pairing]) -> Iterator[int | None]:
        """Each one's place among the units. A character that had none may since have been found or typed."""
        places = {unit.box: at for at, unit in enumerate(self.units) if unit.label != MARGIN}
        own = {pairing.box: places[pairing.box] for pairing in pairings if pairing.box in places}
        moved = [pairing.box for pairing in pairings if pairing.box and pairing.box not in own]
        if moved and (others := [box for box in places if box not in own]):
            own |= {box: places[other] for other, box in _nearest(moved, others).items()}
        taken, following = set(own.values()), 0
        for pairing in pairings:
            at = own.get(pairing.box) if pairing.box else None
            while following < len(self.units) and not is_compared(self.units[following]):
                following += 1
            is_open = at is None and following < len(self.units) and following not in taken
            if is_open and pairing.reading and agrees(self.units[following].text or "", pairing.reading):
                at = following
            following = following if at is None else at + 1
            yield at


def _nearest(boxes: Sequence[Box], others: Sequence[Box]) -> dict[Box, Box]:
    """For each of `others`, the one of `boxes` that is in its place."""
    found: list[tuple[float, int, Box]] = []
    targets = np.array(others, float)
    for start in range(0, len(boxes), _BOXES_AT_ONCE):
        ious = overlaps(np.array(boxes[start : start + _BOXES_AT_ONCE], float), targets)
        found += zip(ious.max(1).tolist(), ious.argmax(1).tolist(), boxes[start:], strict=False)
    return {others[other]: box for iou, other, box in sorted(found) if iou >= MIN_SAME_PLACE_IOU}


def _comparison(printed: str, reading: str) -> dict[str, Any]:
    if reading and agrees(printed, reading):
        return {"agreed": True}
    return {} if key_of(reading) == UNREADABLE else {"reading": reading}


def _informed(unit: Region, facts: dict[str, Any]) -> Region:
    details, confidence = unit.details or {}, unit.confidence
    if COLLATION in details and not review_of(details):
        facts = details[COLLATION] | facts
    if reading := facts.get("reading"):
        known = zip(unit.alternatives, unit.alternative_confidences, strict=False)
        best = next((each for each in known if agrees(each[0], reading)), (unsimplified(reading), 0.0))
        unit = _offering(unit, [best], unit.text)
    elif "agreed" in facts and "ocr" not in facts:
        odds = _AGREEMENT_ODDS * confidence
        confidence = round(odds / (odds + 1 - confidence), 4)
    return unit._replace(confidence=confidence, details={**details, COLLATION: facts})


def _offering(unit: Region, first: list[tuple[str, float]], without: str | None) -> Region:
    readings = dict(first) | dict(zip(unit.alternatives, unit.alternative_confidences, strict=False))
    readings.pop(without or "", None)
    return unit._replace(alternatives=tuple(readings), alternative_confidences=tuple(readings.values()))


def _with(unit: Region, facts: dict[str, Any]) -> Region:
    return unit._replace(details={**(unit.details or {}), COLLATION: facts})
