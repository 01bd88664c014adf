"""From predictions and edits to corrected pages and verdicts."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import replace

from rapidfuzz import fuzz

from inkmill.errors import SetupError
from inkmill.forms.values import reparsed
from inkmill.page import Page, Region, Verdict
from inkmill.signatures.policy import EMPTY, PLACE, SIGNED, UNCERTAIN, reviewed
from inkmill_worker.corrections.edits import (
    REVIEW,
    Edit,
    SourcePageKey,
    marked,
    may_be_the_same,
    overlaps_with,
    review_of,
)
from inkmill_worker.corrections.ledger import FOLDER, FORMAT, Ledger
from inkmill_worker.corrections.transcript import Transcript
from inkmill_worker.job.tables import Document, to_json

_KEPT = ("status", "width", "height", "rotation", "skew", "text", "label", "confidence", "regions", "flags", "details")
_SAME_PLACE_TO_SIGN = 0.3
_SAME_TEXT = 90


def corrected_page(ledger: Ledger, page: Page, sheet: SourcePageKey) -> Page:
    """`details["review"]` counts the edits `applied` and `set_aside`, and says whether the page is `checked`."""
    if not (edits := [edit for _, edit in ledger.edits_of(sheet.key)]):
        return page
    page, checked = _basis(ledger, page, sheet)
    changes = [edit for edit in edits if edit.kind]
    fitting = [edit for edit in changes if edit.sheet.size == sheet.size and edit.rotation == page.rotation]
    applied = 0
    for kind in dict.fromkeys(edit.kind for edit in fitting if page.status != "failed"):
        editor = Transcript(page, kind) if kind in ("glyph", "word") else _Entries(page)
        applied += sum(
            editor.apply(edit, cautious=edit.sheet.version != sheet.version and not checked)
            for edit in fitting
            if edit.kind == kind
        )
        page = editor.finished()
    review = {"checked": checked, "applied": applied, "set_aside": len(changes) - applied}
    return replace(page, flags=() if checked else page.flags, details={**(page.details or {}), REVIEW: review})


def checking(ledger: Ledger, page: Page, sheet: SourcePageKey) -> Edit:
    """The edit that marks a page as right. It keeps the prediction that was seen, so no rerun can bring new errors."""
    data, digest = _frozen(_basis(ledger, page, sheet)[0])
    ledger.store.create(_frozen_key(digest), data)
    return Edit(sheet, "check", text=digest)


def corrected_document(
    ledger: Ledger,
    document: Document,
    pages: Sequence[tuple[Page, SourcePageKey]],
    judge: Callable[[Sequence[Page]], Verdict],
) -> Document:
    """From its corrected pages. `details["review"]` has the `predicted` verdict, and whether it is `settled`."""
    edits = [(number, edit, sheet) for _, sheet in pages for number, edit in ledger.edits_of(sheet.key)]
    decisions = [entry for entry in edits if entry[1].kind or entry[1].operation == "verdict"]
    if not decisions:
        return document
    verdict = judge([page for page, _ in pages])
    places = [region for page, _ in pages for region in page.regions if region.kind == PLACE]
    settled = bool(places) and all(review_of(place.details) for place in places) and verdict.verdict != "needs_review"
    _, last, sheet = max(decisions, key=lambda entry: entry[0])
    unchanged = last.details == extent_of([each for _, each in pages]) and (
        last.sheet.version == sheet.version or last.was == document.verdict
    )
    if last.operation == "verdict" and last.text and unchanged:
        verdict, settled = Verdict(last.text, f"Decided in review. {verdict.reason}", verdict.details), True
    details = {**(verdict.details or {}), REVIEW: {"predicted": document.verdict, "settled": settled}}
    return document._replace(verdict=verdict.verdict, reason=verdict.reason, details=details)


def extent_of(sheets: Sequence[SourcePageKey]) -> dict[str, int]:
    """A verdict on a whole document lapses when this changes."""
    return {"pages": len(sheets), "bytes": sum(sheet.size for sheet in sheets)}


class _Entries:
    """Editing a form's fields and a contract's places to sign."""

    def __init__(self, page: Page) -> None:
        self.page, self.regions = page, list(page.regions)

    def apply(self, edit: Edit, cautious: bool) -> bool:
        at = self._place(edit) if edit.kind == PLACE else self._field(edit)
        if cautious and (at is None or not may_be_the_same(edit, self.regions[at])):
            return False
        if edit.kind == PLACE:
            self._decide(at, edit)
        elif at is None:
            return False
        else:
            field = self.regions[at]
            how = "corrected" if field.text != edit.text else review_of(field.details) or "confirmed"
            self.regions[at] = marked(reparsed(field, edit.text or "", self.page.details), how)
        return True

    def finished(self) -> Page:
        fields = [region for region in self.regions if region.kind == "field"]
        resolved = {
            "uncertain_signature": all(region.label != UNCERTAIN for region in self.regions),
            "doubtful_field": all(review_of(field.details) for field in fields),
        }
        return replace(
            self.page,
            regions=tuple(self.regions),
            text="\n".join(field.text for field in fields if field.text) if fields else self.page.text,
            flags=tuple(flag for flag in self.page.flags if not resolved.get(flag)),
        )

    def _field(self, edit: Edit) -> int | None:
        names = [(region.kind, region.label) for region in self.regions]
        return next((at for at, name in enumerate(names) if name == (edit.kind, edit.label)), None)

    def _place(self, edit: Edit) -> int | None:
        assert edit.box
        shares = overlaps_with(edit.box, [region.box for region in self.regions])
        near = [
            at for at, share in enumerate(shares) if share >= _SAME_PLACE_TO_SIGN and self.regions[at].kind == PLACE
        ]
        return max(near, key=shares.__getitem__, default=None)

    def _decide(self, at: int | None, edit: Edit) -> None:
        assert edit.box
        if at is None:
            # An empty place that a rerun overlooks must still count as missing.
            at, identity = len(self.regions), max((region.id for region in self.regions), default=-1) + 1
            self.regions.append(
                Region(identity, PLACE, edit.box, 1.0, None, identity, None, edit.text, (), (), edit.details)
            )
        place = self.regions[at]
        if place.label == edit.label:
            self.regions[at] = marked(place, review_of(place.details) or "confirmed")
        else:
            decided = edit.label in (SIGNED, EMPTY)
            place = reviewed(place, edit.label == SIGNED) if decided else place._replace(label=edit.label)
            self.regions[at] = marked(place, "corrected")


def _basis(ledger: Ledger, page: Page, sheet: SourcePageKey) -> tuple[Page, bool]:
    """The prediction that edits start from, and whether it is one that a person has checked."""
    checks = [edit for _, edit in ledger.edits_of(sheet.key) if edit.operation in ("check", "uncheck")]
    if not checks or not (digest := checks[-1].text) or checks[-1].sheet.size != sheet.size or page.status == "failed":
        return page, False
    if _frozen(page)[1] == digest:
        return page, True
    try:
        kept = json.loads(ledger.store.read(_frozen_key(digest)))["page"]
    except (FileNotFoundError, ValueError) as error:
        raise SetupError(f"{ledger.store.address_of(_frozen_key(digest))} is missing or damaged.") from error
    if checks[-1].sheet.version != sheet.version and fuzz.ratio(kept["text"] or "", page.text or "") < _SAME_TEXT:
        return page, False
    regions = tuple(Region(*stored)._replace(box=tuple(stored[2])) for stored in kept.pop("regions"))
    return replace(page, regions=regions, **kept), True


def _frozen(page: Page) -> tuple[bytes, str]:
    data = to_json({"format": FORMAT, "page": {name: getattr(page, name) for name in _KEPT}}).encode()
    return data, hashlib.sha256(data).hexdigest()[:32]


def _frozen_key(digest: str) -> str:
    return f"{FOLDER}/checked/{digest}.json"
