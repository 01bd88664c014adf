"""The tables that a scholar gets: variant readings, changes, and each page's passage."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from inkmill.collation.characters import is_compared
from inkmill.collation.record import MIN_CLEAR_CONFIDENCE, Emendation, Record
from inkmill.editing.layout import MARGIN
from inkmill.export.collation import COLLATION, collation_of
from inkmill.export.report import Cell, Sheet
from inkmill.page import UNREADABLE, Box, Page, Region

_CONTEXT = 6
_PLACE = ("document", "page", "x0", "y0", "x1", "y1")
_VARIANT_COLUMNS = (*_PLACE, "line", "before", "page reads", "text reads", "after", "kind", "confidence", "text")
_CHANGE_COLUMNS = (*_PLACE, "first read", "now reads", "kind", "text")
_PAGE_COLUMNS = ("document", "page", "text", "characters", "agreed", "variants", "changes")
_CHANGES = {"set": "replaced", "insert": "found", "delete": "removed", "margin": "moved to the margin"}


class PageReport(NamedTuple):
    document: str
    page: int
    text: str | None
    """None if no text has a passage for the page."""
    characters: int
    agreed: int
    variants: list[list[Cell]]
    changes: list[list[Cell]]


def report_of(prediction: Page, corrected: Page | None, record: Record | None) -> PageReport:
    page = corrected or prediction
    glyphs = [region for region in page.regions if region.kind == "glyph" and region.label != MARGIN]
    characters = sum(map(is_compared, glyphs))
    if not record:
        return PageReport(page.document, page.number, None, characters, 0, [], [])
    name, place, by_box = record.passages[0][0], (page.document, page.number), {glyph.box: glyph for glyph in glyphs}
    shown = (emendation for emendation in record.emendations if _is_shown(emendation, by_box))
    changes: list[list[Cell]] = [
        [*place, *box, was, text, _CHANGES[operation], name] for operation, box, was, text, _ in shown
    ]
    agreed = sum(bool((glyph.details or {}).get(COLLATION, {}).get("agreed")) for glyph in glyphs)
    return PageReport(page.document, page.number, name, characters, agreed, list(_variants(page, glyphs)), changes)


def sheets_of(reports: Callable[[], Iterator[PageReport]]) -> list[Sheet]:
    """`reports` is called once for each sheet."""
    return [
        Sheet("variants", _VARIANT_COLUMNS, (row for report in reports() for row in report.variants)),
        Sheet("changes", _CHANGE_COLUMNS, (row for report in reports() for row in report.changes)),
        Sheet("pages", _PAGE_COLUMNS, map(_page_row, reports())),
    ]


def _is_shown(emendation: Emendation, glyphs: dict[Box, Region]) -> bool:
    """A person may have overruled it."""
    glyph = glyphs.get(emendation.box)
    return bool(glyph and glyph.text == emendation.text) if emendation.text else not glyph


def _page_row(report: PageReport) -> list[Cell]:
    document, page, text, characters, agreed, variants, changes = report
    return [document, page, text, characters, agreed, len(variants), len(changes)]


def _variants(page: Page, glyphs: list[Region]) -> Iterator[list[Cell]]:
    texts = [glyph.text or "" for glyph in glyphs]
    lines = {region.id: (region.order or 0) + 1 for region in page.regions if region.kind == "line"}

    def row(start: int, stop: int, reading: str, kind: str) -> list[Cell]:
        glyph = glyphs[stop - 1]
        before, own, after = texts[max(start - _CONTEXT, 0) : start], texts[start:stop], texts[stop : stop + _CONTEXT]
        readings = "".join(before), "".join(own), reading, "".join(after)
        facts = kind, round(glyph.confidence, 4), collation_of(glyph).text
        return [page.document, page.number, *glyph.box, lines.get(glyph.parent or 0), *readings, *facts]

    for at, glyph in enumerate(glyphs):
        facts = (glyph.details or {}).get(COLLATION, {})
        if "reading" in facts:
            yield row(at, at + 1, facts["reading"], _kind(glyph, facts["reading"]))
        if "added" in facts:
            yield row(at + 1, at + 1, facts["added"], "only in the text")


def _kind(glyph: Region, reading: str) -> str:
    if not reading:
        return "only on the page"
    if glyph.text == UNREADABLE:
        return "unread on the page"
    return "differs" if glyph.confidence >= MIN_CLEAR_CONFIDENCE else "doubtful on the page"
