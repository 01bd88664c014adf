"""What export, search, corrections and review need to know of a pipeline, none of which reads a scan."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, ClassVar, Literal

if TYPE_CHECKING:
    from inkmill.export.report import Findings, Sheet


class Declarations:
    """Every `Pipeline` is one. The defaults suit a pipeline of lines and words."""

    description: ClassVar[str] = ""
    """A few words for `--help`."""

    unit_kind: ClassVar[str] = "word"
    """The kind of region that is searched, and that a person confirms or corrects."""
    editing: ClassVar[Literal["characters", "words", "fields", "states"]] = "words"
    """The view in which the review page shows units. Characters and words are running text. A field is known by its
    label, and its text is edited. A state is a unit's label."""
    editor: ClassVar[str] = "inkmill.editing.text:TextEditor"
    """The subclass of `inkmill.editing.editor.Editor` that makes and applies corrections. It is imported on demand."""
    searched_details: ClassVar[tuple[str, ...]] = ()
    """Keys in a unit's `details` whose text is searched with its own."""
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
    calibrated_confidence: ClassVar[bool] = False
    """A page's confidence estimates the share of its text that is right, so documents get an estimated error rate."""

    unreadable_suffixes: ClassVar[Mapping[str, str]] = {}
    """Files that are no scans but may be part of the work. Each is not skipped, but fails with this cause."""

    verdicts: ClassVar[tuple[str, ...]] = ()
    """All that `judge` gives, in the order of a report: exceptions first."""
    review_verdicts: ClassVar[tuple[str, ...]] = ()
    """Those that a person may give."""
    undecided_verdict: ClassVar[str] = "needs_review"
    """The one that needs a person. A document also gets it when `judge` raises."""
    verdict_risks: ClassVar[Mapping[str, float]] = {}
    """How far a verdict moves its document up the review queue."""
    audited_verdict: ClassVar[str | None] = None
    """The one that costs most when it is wrong. Doubt about it counts double, and the audit samples it."""

    review_views: ClassVar[tuple[str, ...]] = ()
    """Tabs of the review page, beside those that every pipeline has."""

    @classmethod
    def sheets(cls, findings: Findings) -> Iterable[Sheet] | None:
        """The sheets of its CSV and XLSX report. None gives one of pages and one of lines."""
        return None
