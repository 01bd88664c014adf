"""Bills as a spreadsheet: a row a bill, a column a field."""

from collections.abc import Iterator, Sequence
from datetime import date
from decimal import Decimal

from inkmill.export.report import Cell, Findings, Sheet
from inkmill.page import Page, Region

_OWN_COLUMNS = ("document", "page", "form", "confidence", "problems")
_DOUBTFUL_READING = 0.6


def sheets(findings: Findings) -> Iterator[Sheet]:
    names = list(dict.fromkeys(str(field.label) for page in findings.pages() for field in fields_of(page)))
    headings = [f"{name} (field)" if name.lower() in _OWN_COLUMNS else name for name in names]
    columns = [*_OWN_COLUMNS[:3], *headings, *_OWN_COLUMNS[3:]]
    yield Sheet("bills", columns, (_row(page, names) for page in findings.pages()))


def fields_of(page: Page) -> list[Region]:
    return sorted((region for region in page.regions if region.kind == "field"), key=lambda field: field.order or 0)


def doubt(field: Region) -> str | None:
    """Why a person should look at the field."""
    return (field.details or {}).get("problem") or ("hard to read" if field.confidence < _DOUBTFUL_READING else None)


def _row(page: Page, names: Sequence[str]) -> list[Cell]:
    fields, details = {field.label: field for field in fields_of(page)}, page.details or {}
    problems = [f"{name}: {doubt(field)}" for name, field in fields.items() if doubt(field)]
    if page.status != "ok":
        problems.append(page.error or page.status)
    elif page.label is None:
        nearest = f"nearest is {details['nearest']}, but " if details.get("nearest") else ""
        problems.append(f"unknown form; {nearest}{details.get('reason')}")
    confidence = min((field.confidence for field in fields.values()), default=page.confidence)
    values = [_cell(fields[name]) if name in fields else None for name in names]
    return [page.document, page.number, page.label, *values, confidence and round(confidence, 2), "; ".join(problems)]


def _cell(field: Region) -> Cell:
    """Dates and amounts as such. Digits, and what could not be parsed, stay as printed."""
    details = field.details or {}
    if not details.get("value") or details["type"] not in ("date", "amount"):
        return field.text or None
    return date.fromisoformat(details["value"]) if details["type"] == "date" else Decimal(details["value"])
