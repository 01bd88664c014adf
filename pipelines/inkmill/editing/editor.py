"""What a pipeline's editor does, and how two edits bear on each other."""

from __future__ import annotations

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, ClassVar

from inkmill.editing.edits import MIN_SAME_PLACE_IOU, Change, Edit, overlaps_with
from inkmill.editing.layout import extent, gap
from inkmill.errors import UsageError
from inkmill.page import Box, Page, Region, Verdict
from inkmill.words import enclosing

if TYPE_CHECKING:
    from inkmill.declarations import Declarations

Judge = Callable[[Sequence[Page]], Verdict]
_ASPECTS = {"set": "reading", "insert": "reading", "delete": "reading", "uncheck": "check"}
"""What an operation changes, where that is not its own name."""


class Editor(ABC):
    """Edits one page. A unit is a region that a person can change: a character, word, field or place to sign."""

    checks_pages: ClassVar[bool] = True
    """A person can mark a whole page as right."""

    def __init__(self, page: Page, declared: type[Declarations]) -> None:
        self.page, self.declared = page, declared
        self.units = self._units()
        self._blank = Edit("set", page.rotation, declared.unit_kind)

    @abstractmethod
    def edits_for(self, change: Change) -> list[Edit]:
        """Raises `Conflict` if the page no longer shows what the person saw, and `UsageError` for a mistake."""

    @abstractmethod
    def apply(self, edit: Edit, cautious: bool) -> bool:
        """Whether the edit found its place. `cautious` is for a scan that may not be the one that was corrected."""

    @abstractmethod
    def finished(self) -> Page: ...

    def _units(self) -> list[Region]:
        return [region for region in self.page.regions if region.kind == self.declared.unit_kind]

    def _drawn_box(self, change: Change) -> Box:
        x0, y0, x1, y1 = box = change.box or (0, 0, 0, 0)
        if not (0 <= x0 < x1 <= (self.page.width or 0) and 0 <= y0 < y1 <= (self.page.height or 0)):
            raise UsageError("Draw the box within the page.")
        return box

    @staticmethod
    def _unknown(change: Change) -> UsageError:
        return UsageError(f"{change.do!r} is not a change to this kind of page.")

    def held_against(self, newer: Page) -> Page | None:
        """What stands for a newer reading of this page, which a person marked as right. None lets the newer in."""
        by_another_pipeline = self.page.text and not self.units
        return None if by_another_pipeline else self.page

    @classmethod
    def ruled(cls, pages: Sequence[Page], verdict: str, judge: Judge) -> list[Page]:
        """A document's pages with what a verdict that was given outright implies for their units."""
        return list(pages)

    @classmethod
    def upheld(cls, ruling: Edit, then: Verdict, now: Verdict) -> Verdict | None:
        """The verdict that a ruling gives, or None if the edits between `then` and `now` contradict it."""
        return Verdict(ruling.text or "", "Decided in review.") if now.verdict == then.verdict else None

    @classmethod
    def same_unit(cls, one: Edit, other: Edit) -> bool:
        if not (one.box and other.box) or one.box == other.box:
            return bool(one.box and other.box)
        # Typed insertions get narrow boxes of one size, which may nearly coincide.
        sizes = {tuple(sorted((extent(box, 0), extent(box, 1)))) for box in (one.box, other.box)}
        are_insertions = len(sizes) == 1 and all(3 * short <= long for short, long in sizes)
        return not are_insertions and overlaps_with(one.box, [other.box])[0] >= MIN_SAME_PLACE_IOU

    @classmethod
    def supersedes(cls, later: Edit, edit: Edit) -> bool:
        """Whether `later` hides all that `edit` did."""
        same_aspect = _ASPECTS.get(later.operation, later.operation) == _ASPECTS.get(edit.operation, edit.operation)
        if not (later.box and edit.box):
            return same_aspect
        return (same_aspect or later.operation == "delete") and cls.same_unit(later, edit)

    @classmethod
    def builds_on(cls, later: Edit, edit: Edit) -> bool:
        """Whether `later` changes a unit that is only there through `edit`."""
        return edit.operation == "insert" and cls.same_unit(later, edit)

    @classmethod
    def clashes(cls, edit: Edit, unseen: Edit) -> bool:
        """Whether a person must see `unseen` before making `edit`."""
        if edit.operation == "check" or "verdict" in (edit.operation, unseen.operation):
            return True
        if edit.operation == unseen.operation == "insert":
            return all(gap(_reach(edit), _reach(unseen), axis) < 0 for axis in (0, 1))
        return cls.supersedes(edit, unseen)


def editor_of(declared: type[Declarations]) -> type[Editor]:
    editor: type[Editor] = pkgutil.resolve_name(declared.editor)
    return editor


def _reach(insertion: Edit) -> Box:
    """Where it belongs: the middle of a drawn box, or from the neighbour across the gap that it fills."""
    assert insertion.box
    x0, y0, x1, y1 = insertion.box
    width, height = x1 - x0, y1 - y0
    if not insertion.beside:
        return x0 + width // 5, y0 + height // 5, x1 - width // 5, y1 - height // 5
    in_column = insertion.beside[0] == x0
    longer = (x0, y0 - height, x1, y1 + height) if in_column else (x0 - width, y0, x1 + width, y1)
    return enclosing([longer, insertion.beside])
