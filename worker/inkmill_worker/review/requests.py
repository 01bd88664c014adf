"""Checking what a browser or script sends."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from inkmill.editing.edits import Change
from inkmill.errors import UsageError
from inkmill.page import Box

_LONGEST_TEXT = 2000
_UNFIT = re.compile("[\0-\x08\x0b-\x1f\x7f\ud800-\udfff\ufffe\uffff]")


class PageChange(NamedTuple):
    document: str
    page: int
    change: Change

    @classmethod
    def parse(cls, sent: Any) -> PageChange:
        try:
            rest = {**sent}
            document, page, change = rest.pop("document"), rest.pop("page"), Change(**rest)
        except (TypeError, KeyError) as error:
            raise UsageError(f"A change has the keys document, page, {', '.join(Change._fields)}.") from error
        texts = (document, change.do, change.was, change.text, change.name, change.answer)
        if not all(isinstance(text, str) for text in texts) or not isinstance(page, int):
            raise UsageError("A change names its page by a number, and all else by text.")
        checked = change._replace(
            box=None if change.box is None else box_from(change.box),
            to=None if change.to is None else box_from(change.to),
            text=typed(change.text),
            name=change.name if change.do == "set" else typed(change.name),
            before=bool(change.before),
            single=bool(change.single),
        )
        return cls(document, page, checked)


class ViewedVersion(NamedTuple):
    """What a person had before them: a plan of the job, and the corrections up to a number."""

    plan: str
    head: int
    own: frozenset[int] = frozenset()
    """Later actions that they made themselves."""

    @classmethod
    def parse(cls, sent: str, own: list[Any]) -> ViewedVersion:
        if not (parts := re.fullmatch(r"(\w+)\.(\d{1,12})", sent)) or not all(isinstance(each, int) for each in own):
            raise UsageError("`seen` is that of an earlier answer, and `own` a list of the numbers of corrections.")
        return cls(parts[1], int(parts[2]), frozenset(own))

    def __str__(self) -> str:
        return f"{self.plan}.{self.head}"


def typed(text: str, longest: int = _LONGEST_TEXT) -> str:
    if len(text) > longest or _UNFIT.search(text):
        raise UsageError(f"A text has {longest:,} characters at most, and no control characters.")
    return " ".join(text.split())


def box_from(sent: Any) -> Box:
    if not (isinstance(sent, list) and len(sent) == 4 and all(isinstance(at, int) and abs(at) < 2**30 for at in sent)):
        raise UsageError("A box is four whole numbers.")
    return sent[0], sent[1], sent[2], sent[3]
