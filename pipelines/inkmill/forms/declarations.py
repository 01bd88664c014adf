"""What the rest of inkmill knows of the forms pipeline."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from inkmill.declarations import Declarations

if TYPE_CHECKING:
    from inkmill.export.report import Findings, Sheet


class FormsDeclarations(Declarations):
    description = "the fields of bills and other known forms"
    unit_kind = "field"
    editing = "fields"
    editor = "inkmill.forms.edits:FieldEditor"
    non_text_kinds = ("logo",)

    @classmethod
    def sheets(cls, findings: Findings) -> Iterable[Sheet]:
        from inkmill.forms.report import sheets

        return sheets(findings)
