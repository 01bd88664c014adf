"""What export, search, corrections and review need to know of a pipeline, none of which reads a scan."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol

if TYPE_CHECKING:
    from inkmill.export.report import Findings, Sheet
    from inkmill.page import Box, Page


class RegionEdit(Protocol):
    """A person's change to one region. It names a box or a label, never an id, so that it outlives a rerun."""

    @property
    def kind(self) -> str | None: ...
    @property
    def box(self) -> Box | None: ...
    @property
    def was(self) -> str | None: ...
    @property
    def text(self) -> str | None: ...
    @property
    def label(self) -> str | None: ...
    @property
    def details(self) -> Mapping[str, Any] | None: ...


class Declarations:
    """Every `Pipeline` is one. The defaults suit a pipeline of lines and words."""

    description: ClassVar[str] = ""
    """A few words for `--help`."""

    unit_kind: ClassVar[str] = "word"
    """The kind of region that is searched, and that a person confirms or corrects."""
    editing: ClassVar[Literal["characters", "words", "fields", "states"]] = "words"
    """What a person edits in a unit. Characters and words are running text, in which units come and go. A field is
    known by its label, and its text is edited. A state is a unit's label. The last two need `apply_edit`."""
    unit_labels: ClassVar[tuple[str, ...]] = ()
    """The labels that a person may give a unit: its roles, or its states."""
    non_text_kinds: ClassVar[tuple[str, ...]] = ()
    """Kinds of region that are no part of the page's text, even where they have a `text`."""

    continuous_text: ClassVar[bool] = False
    """The text runs on from one page or file to the next, so a phrase may too."""
    text_language: ClassVar[str | None] = None
    """As a BCP 47 tag, where it is always the same."""
    pdf_per_page: ClassVar[bool] = False
    """A PDF of one page is a page of the volume in its folder, not a whole document."""

    verdicts: ClassVar[tuple[str, ...]] = ()
    """All that `judge` gives, in the order of a report: exceptions first."""
    review_verdicts: ClassVar[tuple[str, ...]] = ()
    """Those that a person may give."""
    undecided_verdict: ClassVar[str] = "needs_review"
    """The one that needs a person. A document also gets it when `judge` raises."""
    verdict_risks: ClassVar[Mapping[str, float]] = {}
    """How far a verdict moves its document up the review queue."""

    review_views: ClassVar[tuple[str, ...]] = ()
    """Tabs of the review page, beside those that every pipeline has."""

    @classmethod
    def sheets(cls, findings: Findings) -> Iterable[Sheet] | None:
        """The sheets of its CSV and XLSX report. None gives one of pages and one of lines."""
        return None

    @classmethod
    def apply_edit(cls, page: Page, edit: RegionEdit, cautious: bool = False) -> Page | None:
        """The page with one field or state edited, or None if the edit no longer fits it.

        `cautious` says that the scan may not be the one that the person saw.
        """
        return None
