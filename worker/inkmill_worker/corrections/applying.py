"""From predictions and edits to corrected pages and verdicts."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from rapidfuzz import fuzz

from inkmill.declarations import Declarations
from inkmill.editing.editor import Judge, editor_of
from inkmill.editing.edits import REVIEW, Edit, review_of
from inkmill.page import Page
from inkmill_worker.corrections import checks
from inkmill_worker.corrections.collations import Collations
from inkmill_worker.corrections.ledger import Action
from inkmill_worker.corrections.scans import ScanMatch, SourcePageKey
from inkmill_worker.job.tables import DocumentResult
from inkmill_worker.store import Store

UNREVIEWED = {"checked": False, "applied": 0, "set_aside": 0}
_MIN_SAME_TEXT_RATIO = 90
_CHANGED = "the scan has changed"
_TURNED = "the page is now turned another way"
_COLLATION = "collation"


class PageEdit(NamedTuple):
    """An edit that bears on a page."""

    action: Action
    edit: Edit
    match: ScanMatch


class Prediction(NamedTuple):
    page: Page
    scan: SourcePageKey
    edits: Sequence[PageEdit]
    """Those in force, oldest first."""


class Applier:
    def __init__(self, store: Store, declared: type[Declarations]) -> None:
        self._store, self._declared, self.editor = store, declared, editor_of(declared)
        self.collations = Collations(store)

    def page(self, page: Page, edits: Sequence[PageEdit]) -> Page:
        """`details["review"]` counts the edits `applied` and `set_aside`, and says whether the page is `checked`.

        Its `reasons` say why, for each action that is set aside. It is `outdated` if a check holds off a newer reading.
        """
        if not edits:
            return page
        basis, check, refusal = self.basis(page, edits)
        if check and refusal:
            basis, check = _with_set_aside(basis, check, refusal), None
        # A program's edits go first, so that a person's overrule them. None touches a page that is checked.
        automatic = [each for each in edits if each.action.automatic]
        automatic = [each for each in automatic if not check or each.action.number < check.action.number]
        ordered = automatic + [each for each in edits if not each.action.automatic]
        corrected = self._edited(self._emended(basis, edits, check), ordered, bool(check))
        corrected = self._annotated(corrected, collation_in(edits))
        if not check:
            return corrected
        return _with_review(replace(corrected, flags=()), checked=True, **({} if basis is page else {"outdated": True}))

    def checking(self, page: Page, edits: Sequence[PageEdit]) -> Edit:
        """The edit that marks a page as right. It keeps what a collation had mended, even if that is undone."""
        basis, check, refusal = self.basis(page, edits)
        pointer = _emending(basis, edits, None if refusal else check)
        return Edit("check", text=checks.keep(self._store, basis), details={_COLLATION: pointer} if pointer else None)

    def basis(self, page: Page, edits: Sequence[PageEdit]) -> tuple[Page, PageEdit | None, str | None]:
        """The prediction that edits start from, the last check, and why that does not hold."""
        marks = [each for each in edits if each.edit.operation in ("check", "uncheck")]
        check = max(marks, key=lambda each: (each.match is not ScanMatch.OTHER, each.action.number), default=None)
        if not check or not check.edit.text:
            return page, None, None
        if refusal := _refusal(page, check):
            return page, check, refusal
        seen = checks.kept(self._store, check.edit.text, page)
        if check.match is ScanMatch.LIKELY and fuzz.ratio(seen.text or "", page.text or "") < _MIN_SAME_TEXT_RATIO:
            return page, check, _CHANGED
        if not (held := page if seen is page else self.editor(seen, self._declared).held_against(page)):
            return page, check, "the page has since been read in another way"
        return held, check, None

    def document(
        self, document: DocumentResult, predictions: Sequence[Prediction], judge: Judge
    ) -> tuple[DocumentResult, list[Page]]:
        """With its pages. `details["review"]` has the `predicted` verdict, whether a person has `settled` the
        document, and whether that was by a verdict given outright (`ruled`)."""
        extent = extent_of([each.scan for each in predictions])
        rulings = [(at, e) for at, each in enumerate(predictions) for e in each.edits if e.edit.operation == "verdict"]
        fitting = [ruling for _, ruling in rulings if _fits(ruling, extent, document.verdict)]
        ruling = max(fitting, key=lambda each: each.action.number, default=None)
        if ruling and _has_lapsed(ruling, predictions):
            ruling = None
        if ruling:
            number, text = ruling.action.number, ruling.edit.text or ""
            pages = [self.page(page, [e for e in edits if e.action.number <= number]) for page, _, edits in predictions]
            then = judge(pages := self.editor.ruled(pages, text, judge))
            later = [[e for e in each.edits if e.action.number > number] for each in predictions]
            pages = [self._edited(page, own) if own else page for page, own in zip(pages, later, strict=True)]
        else:
            pages = [self.page(page, edits) for page, _, edits in predictions]
        for at, unfit in rulings if not fitting else ():
            pages[at] = _with_set_aside(pages[at], unfit, "the document's pages have changed")
        verdict = judge(pages)
        ruled = self.editor.upheld(ruling.edit, then, verdict) if ruling else None
        units = [region for page in pages for region in page.regions if region.kind == self._declared.unit_kind]
        decided = bool(units) and all(review_of(unit.details) for unit in units)
        settled = bool(ruled) or (decided and verdict.verdict != self._declared.undecided_verdict)
        review = {"predicted": document.verdict, "settled": settled, "ruled": bool(ruled)}
        verdict = ruled or verdict
        details = {**(verdict.details or {}), REVIEW: review}
        return document._replace(verdict=verdict.verdict, reason=verdict.reason, details=details), pages

    def _emended(self, page: Page, edits: Sequence[PageEdit], check: PageEdit | None) -> Page:
        if not (pointer := _emending(page, edits, check)):
            return page
        from inkmill.collation.overlay import emended

        return emended(page, self.collations.record(pointer))

    def _annotated(self, page: Page, collation: PageEdit | None) -> Page:
        if not collation:
            return page
        from inkmill.collation.overlay import annotated

        refusal = _refusal(page, collation) or (_TURNED if collation.edit.rotation != page.rotation else None)
        found = None if refusal else annotated(page, self.collations.record(collation.edit.text or ""))
        return found or _with_set_aside(page, collation, refusal or "its place is no longer found")

    def _edited(self, page: Page, edits: Sequence[PageEdit], is_checked: bool = False) -> Page:
        editor, applied, refused = self.editor(page, self._declared), 0, []
        for each in (each for each in edits if each.edit.kind):
            refusal = _refusal(page, each)
            if not refusal and each.edit.kind != self._declared.unit_kind:
                refusal = "it was made on another pipeline's results"
            elif not refusal and each.edit.rotation != page.rotation:
                refusal = _TURNED
            if not refusal and editor.apply(each.edit, cautious=each.match is ScanMatch.LIKELY and not is_checked):
                applied += 1
            else:
                lost = "the scan may have changed" if each.match is ScanMatch.LIKELY else "its place is no longer found"
                refused.append((each, refusal or lost))
        page = _with_review(editor.finished() if applied else page, applied=_review(page)["applied"] + applied)
        for each, reason in refused:
            page = _with_set_aside(page, each, reason)
        return page


def collation_in(edits: Sequence[PageEdit]) -> PageEdit | None:
    """A page follows the last collation that found a passage for it."""
    collations = [each for each in edits if each.edit.operation == "collate"]
    return max(collations, key=lambda each: (each.match is not ScanMatch.OTHER, each.action.number), default=None)


def _emending(page: Page, edits: Sequence[PageEdit], check: PageEdit | None) -> str | None:
    """The pointer to the collation whose changes the page shows."""
    if check:
        return (check.edit.details or {}).get(_COLLATION)
    last = collation_in(edits)
    return last.edit.text if last and not _refusal(page, last) and last.edit.rotation == page.rotation else None


def extent_of(scans: Sequence[SourcePageKey]) -> dict[str, Any]:
    """A verdict on a whole document is set aside when this changes."""
    digests = [scan.digest for scan in scans]
    digest = hashlib.sha256(" ".join(digests).encode()).hexdigest() if all(digests) else ""
    return {"pages": len(scans), "bytes": sum(scan.size for scan in scans), "digest": digest}


def _fits(ruling: PageEdit, extent: dict[str, Any], predicted: str | None) -> bool:
    then = ruling.edit.details or {}
    if then.get("digest") and extent["digest"]:
        return bool(then["digest"] == extent["digest"])
    is_same = ruling.match is ScanMatch.SAME or (ruling.match is ScanMatch.LIKELY and ruling.edit.was == predicted)
    return is_same and all(then.get(measure) == extent[measure] for measure in ("pages", "bytes"))


def _has_lapsed(ruling: PageEdit, predictions: Sequence[Prediction]) -> bool:
    """It was taken back or, in format 1, replaced by a later change to a place."""
    later = (e.edit for each in predictions for e in each.edits if e.action.number > ruling.action.number)
    in_format_1 = "digest" not in (ruling.edit.details or {})
    return not ruling.edit.text or (in_format_1 and any(edit.label and edit.label != edit.was for edit in later))


def _refusal(page: Page, edit: PageEdit) -> str | None:
    return (
        "the page could not be read" if page.status == "failed" else _CHANGED if edit.match is ScanMatch.OTHER else None
    )


def _review(page: Page) -> dict[str, Any]:
    return UNREVIEWED | (review_of(page.details) or {})


def _with_review(page: Page, **facts: Any) -> Page:
    return replace(page, details={**(page.details or {}), REVIEW: _review(page) | facts})


def _with_set_aside(page: Page, edit: PageEdit, reason: str) -> Page:
    review = _review(page)
    reasons = {str(edit.action.number): reason} | review.get("reasons", {})
    return _with_review(page, set_aside=review["set_aside"] + 1, reasons=reasons)
