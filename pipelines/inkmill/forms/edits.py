"""Editing the fields of a form."""

from __future__ import annotations

from dataclasses import replace

from inkmill.editing.editor import Editor
from inkmill.editing.edits import Change, Conflict, Edit, marked, review_of
from inkmill.forms.values import Conventions, reparsed
from inkmill.page import Page


class FieldEditor(Editor):
    """A field is known by its name."""

    def edits_for(self, change: Change) -> list[Edit]:
        if change.do != "set":
            raise self._unknown(change)
        at = self._named(change.name)
        if at is None or (self.units[at].text or "") != change.was:
            raise Conflict
        only_unwrapped = change.text.split() == change.was.split()
        text = change.was if only_unwrapped else change.text
        return [self._blank._replace(box=self.units[at].box, was=change.was, text=text, label=change.name)]

    def apply(self, edit: Edit, cautious: bool) -> bool:
        if (at := self._named(edit.label)) is None:
            return False
        field = self.units[at]
        if cautious and (field.text or "") not in (edit.was, edit.text):
            return False
        how = "corrected" if field.text != edit.text else review_of(field.details) or "confirmed"
        self.units[at] = marked(reparsed(field, edit.text or "", self.page.details), how)
        return True

    def finished(self) -> Page:
        if not self.units:
            return self.page
        fields, resolved = {field.id: field for field in self.units}, all(review_of(f.details) for f in self.units)
        return replace(
            self.page,
            regions=tuple(fields.get(region.id, region) for region in self.page.regions),
            text="\n".join(field.text for field in self.units if field.text),
            flags=tuple(flag for flag in self.page.flags if not (resolved and flag == "doubtful_field")),
        )

    def held_against(self, newer: Page) -> Page | None:
        """A page of no known form is read once its form is taught. A date is parsed once its order is given."""
        if not super().held_against(newer) or (self.page.label is None and newer.label is not None):
            return None
        seen, now = self.page.details or {}, (newer.details or {}) if newer.label == self.page.label else {}
        if not (given := {name: now[name] for name in Conventions._fields if now.get(name) and not seen.get(name)}):
            return self.page
        details = {**seen, **given}
        fields = {field.id: reparsed(field, field.text or "", details) for field in self.units}
        return replace(self.page, details=details, regions=[fields.get(each.id, each) for each in self.page.regions])

    @classmethod
    def same_unit(cls, one: Edit, other: Edit) -> bool:
        return one.label == other.label

    def _named(self, name: str | None) -> int | None:
        return next((at for at, field in enumerate(self.units) if field.label == name), None)
