"""Editing a contract: the state and party of each place to sign, and a verdict on the whole."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from inkmill.editing.editor import Editor, Judge
from inkmill.editing.edits import REVIEW, Change, Conflict, Edit, marked, one_of, overlaps_with, review_of
from inkmill.errors import UsageError
from inkmill.page import Box, Page, Region, Verdict
from inkmill.signatures.policy import DISMISSED, EMPTY, NOT_ACCEPTED, PLACE, SIGNED, UNCERTAIN, reviewed

_MIN_SAME_PLACE_IOU = 0.3
_RULED = "ruled"
_UNNAMED = "a party not named in review"
_IMPLIED = {
    "signed": (SIGNED, (EMPTY, NOT_ACCEPTED, UNCERTAIN)),
    "unsigned": (EMPTY, (SIGNED, UNCERTAIN)),
    "no_signature_block": (DISMISSED, (SIGNED, EMPTY, NOT_ACCEPTED, UNCERTAIN)),
}
"""By verdict: the state that it gives to places in these other states."""


class PlaceEditor(Editor):
    checks_pages = False

    def edits_for(self, change: Change) -> list[Edit]:
        if change.do == "draw":
            state, box = one_of(change.text, (SIGNED, EMPTY)), self._drawn_box(change)
            if (at := self._at(box)) is not None:
                raise Conflict(f"There is a place here already ({self.units[at].label}). Decide that one.")
            details = {"party": change.name or None, "role": "party", "source": "review"}
            return [self._blank._replace(operation="insert", box=box, label=state, details=details)]
        if change.do not in ("decide", "name"):
            raise self._unknown(change)
        place = next((place for place in self.units if place.box == change.box), None)
        facts = {name: fact for name, fact in _facts(place).items() if name not in ("evidence", "attention", REVIEW)}
        if change.do == "name":
            if not change.text:
                raise UsageError("Type the party's name.")
            if not place or (facts.get("party") or "") != change.was:
                raise Conflict
            return [self._blank._replace(operation="name", box=place.box, was=change.was, text=change.text)]
        state = one_of(change.text, self.declared.unit_labels)
        if not place or place.label != change.was:
            raise Conflict
        return [self._blank._replace(box=place.box, was=change.was, text=place.text, label=state, details=facts)]

    def apply(self, edit: Edit, cautious: bool) -> bool:
        assert edit.box
        at = self._at(edit.box)
        if edit.operation == "name":
            if at is None or (cautious and (_facts(self.units[at]).get("party") or "") != edit.was):
                return False
            self._name(at, edit.text)
            return True
        if cautious and (at is None or self.units[at].label != edit.was):
            return False
        if at is None:
            # Drawn by a person, or overlooked by a rerun: an empty one must still count as missing.
            at, identity = len(self.units), max((each.id for each in (*self.page.regions, *self.units)), default=-1) + 1
            place = Region(identity, PLACE, edit.box, 1.0, order=at, text=edit.text, details=edit.details)
            self.units.append(place)
        place = self.units[at]
        if place.label == edit.label:
            how = review_of(place.details)
            self.units[at] = marked(place, "confirmed" if how in (None, _RULED) else how)
        else:
            self.units[at] = _decided(place, edit.label, "drawn" if edit.operation == "insert" else "corrected")
        if edit.operation == "insert" and (party := (edit.details or {}).get("party")):
            self._name(at, party)
        return True

    def finished(self) -> Page:
        return _with_places(self.page, self.units)

    @classmethod
    def same_unit(cls, one: Edit, other: Edit) -> bool:
        return bool(one.box and other.box and overlaps_with(one.box, [other.box])[0] >= _MIN_SAME_PLACE_IOU)

    @classmethod
    def ruled(cls, pages: Sequence[Page], verdict: str, judge: Judge) -> list[Page]:
        pages = list(pages)
        state, others = _IMPLIED.get(verdict, (None, ()))
        for number, page in enumerate(pages):
            for place in [region for region in page.regions if region.kind == PLACE and region.label in others]:
                places = [region for region in pages[number].regions if region.kind == PLACE]
                places[places.index(place)] = _decided(place, state, _RULED)
                trial = [*pages[:number], _with_places(page, places), *pages[number + 1 :]]
                # An optional place, or one that is signed in a counterpart, is left empty.
                if state != SIGNED or _open_places(judge(trial)) < _open_places(judge(pages)):
                    pages[number] = trial[number]
        return pages

    @classmethod
    def upheld(cls, ruling: Edit, then: Verdict, now: Verdict) -> Verdict | None:
        verdict, details = ruling.text or "", dict(now.details or {})
        (signed_then, missing_then), (signed, missing) = _counts(then), _counts(now)
        contradicted = {
            "signed": missing > missing_then,
            "unsigned": signed > signed_then,
            "no_signature_block": signed + missing > signed_then + missing_then,
            "partly_signed": signed == 0 < signed_then or missing == 0 < missing_then,
        }
        if contradicted.get(verdict):
            return None
        lacks_signatures = verdict in ("unsigned", "partly_signed")
        party = ruling.label if lacks_signatures else None
        named = [party] if party and party not in details.get("missing", ()) else []
        if now.verdict != verdict or named:
            details["every_party_signed"] = {"signed": True, "unreadable": None}.get(verdict, False)
        if now.verdict == verdict and not named:
            return Verdict(verdict, f"Decided in review. {now.reason}", details)
        if not lacks_signatures:
            # The places that were found are not the ground for it, so they are not counted.
            uncounted: dict[str, Any] = {"expected": None, "signed": None, "missing": [], "doubtful": []}
            return Verdict(verdict, "Decided in review.", details | uncounted)
        if verdict == "partly_signed" and not signed:
            doubtful = [*details.get("missing", ()), *details.get("doubtful", ())]
            details |= {"expected": None, "signed": None, "missing": [], "doubtful": doubtful}
        absent = [*details.get("missing", ()), *named] or [_UNNAMED]
        if details.get("signed") is not None:
            details["expected"] = signed + len(absent) + len(details.get("doubtful", ()))
        return Verdict(verdict, f"Decided in review. Missing: {'; '.join(absent)}.", details | {"missing": absent})

    def _at(self, box: Box) -> int | None:
        ious = overlaps_with(box, [place.box for place in self.units])
        return max(
            (at for at, iou in enumerate(ious) if iou >= _MIN_SAME_PLACE_IOU), key=ious.__getitem__, default=None
        )

    def _name(self, at: int, party: str | None) -> None:
        self.units[at] = self.units[at]._replace(details={**_facts(self.units[at]), "party": party})


def _facts(place: Region | None) -> dict[str, Any]:
    return dict(place.details or {}) if place else {}


def _decided(place: Region, state: str | None, how: str) -> Region:
    return marked(reviewed(place, state == SIGNED) if state in (SIGNED, EMPTY) else place._replace(label=state), how)


def _with_places(page: Page, places: Sequence[Region]) -> Page:
    resolved = all(place.label != UNCERTAIN for place in places)
    return replace(
        page,
        status="ok" if places else page.status,
        regions=(*places, *(region for region in page.regions if region.kind != PLACE)),
        flags=tuple(flag for flag in page.flags if not (resolved and flag == "uncertain_signature")),
    )


def _counts(verdict: Verdict) -> tuple[int, int]:
    """Of the places that are signed, and of those that lack a signature."""
    details = verdict.details or {}
    return details.get("signed") or 0, len(details.get("missing", ()))


def _open_places(verdict: Verdict) -> int:
    return _counts(verdict)[1] + len((verdict.details or {}).get("doubtful", ()))
