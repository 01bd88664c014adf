"""The ways in which a synthesised contract sets one party's signature block. Each returns where it ends."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from inkmill_training.synthesis.sampling import pick
from inkmill_training.synthesis.text import (
    HAN,
    HANGUL,
    invented_name,
    random_string,
)

if TYPE_CHECKING:
    from inkmill_training.signatures.synthesis.contracts import Drafter

OFFICES = ("President", "City Manager", "Director", "Chief Executive Officer", "Treasurer", "Managing Partner")
_COLUMN = 600


def _labels_before(draft: Drafter, x: float, y: float, side: int, party: str) -> float:
    y = draft.heading(party, x, y)
    draft.place(
        draft.text(pick(draft.rng, ("By:", "By:", "BY:", "Signature:", "Signed:", "Per:")), x, y), x + _COLUMN, y
    )
    for label, asks in (
        (pick(draft.rng, ("Name:", "Print Name:")), "name"),
        (pick(draft.rng, ("Title:", "Its:")), "title"),
        ("Date:", "date"),
    ):
        y += 2.1 * draft.em
        draft.line(draft.text(label, x, y), x + _COLUMN, y, asks)
    return y


def _typed_beneath(draft: Drafter, x: float, y: float, side: int, party: str) -> float:
    y, labelled = draft.heading(party, x, y), draft.rng.random() < 0.5
    start = draft.text("By:", x, y) if draft.rng.random() < 0.5 else x
    draft.place(start, x + _COLUMN, y)
    draft.text("Name: " * labelled + invented_name(draft.rng), start, y + 1.3 * draft.em)
    draft.text("Title: " * labelled + pick(draft.rng, OFFICES), start, y + 2.6 * draft.em)
    return y + 2.6 * draft.em


def _captions_beneath(draft: Drafter, x: float, y: float, side: int, party: str) -> float:
    y, indent = draft.heading(party, x, y), pick(draft.rng, (0, 120))
    draft.place(x, x + _COLUMN, y)
    draft.text(
        pick(draft.rng, ("Signature", "(Signature)", "Authorized Signatory", f"{party}'s Signature")),
        x + indent,
        y + 1.15 * draft.em,
        0.85,
    )
    for label, asks in (("Printed Name", "name"), ("Date", "date")):
        y += 3.3 * draft.em
        draft.line(x, x + _COLUMN, y, asks)
        draft.text(label, x + indent, y + 1.15 * draft.em, 0.85)
    return y + draft.em


def _row_with_date(draft: Drafter, x: float, y: float, side: int, party: str) -> float:
    y += 130
    draft.place(draft.text(pick(draft.rng, (f"{party}:", f"{party} signature:")), x, y), x + 850, y)
    draft.line(draft.text("Date:", x + 900, y), x + 1300, y, "date")
    return y


def _shared_rule(draft: Drafter, x: float, y: float, side: int, party: str) -> float:
    y += 150
    draft.place(x, x + 800, y)
    draft.line(x + pick(draft.rng, (800, 890)), x + 1300, y, "date")
    draft.text(f"Signature of {party}", x, y + 1.2 * draft.em)
    draft.text("Date", x + 900, y + 1.2 * draft.em)
    return y + draft.em


def _grid(draft: Drafter, x: float, y: float, side: int, party: str) -> float:
    draft.text(f"For the {party}", x, y)
    y += 20
    for label, height in (("Signature", 110), ("Name", 58), ("Date", 58)):
        draft.sheet.frame(x, y, x + 190, y + height, 2)
        draft.sheet.frame(x + 190, y, x + _COLUMN + 40, y + height, 2)
        draft.text(label, x + 12, y + 40, 0.9)
        if label == "Signature":
            draft.place(x + 200, x + _COLUMN + 30, y + height - 22, ruled=False)
        elif label == "Name":
            draft.text(invented_name(draft.rng), x + 205, y + 40, 0.9)
        y += height
    return y


def _list_of_signers(draft: Drafter, x: float, y: float, side: int, party: str) -> float:
    edges = (x, x + 460, x + 1020, x + 1320)
    rows = [(("Name", "Signature", "Date"), 56)] * (side == 0) + [((invented_name(draft.rng), "", ""), 120)]
    for cells, height in rows:
        for words, left, right in zip(cells, edges, edges[1:], strict=False):
            draft.sheet.frame(left, y, right, y + height, 2)
            draft.text(words, left + 14, y + 40)
        y += height
    draft.place(edges[1] + 10, edges[2] - 10, y - 26, ruled=False)
    return y


def _unruled(draft: Drafter, x: float, y: float, side: int, party: str) -> float:
    y = draft.heading(party, x, y)
    draft.place(draft.text("Signature:", x, y) + 10, x + _COLUMN, y, ruled=False)
    draft.text(f"Name: {invented_name(draft.rng)}", x, y + 2.4 * draft.em)
    draft.text("Date:", x, y + 4.4 * draft.em)
    return y + 4.4 * draft.em


def _chinese(draft: Drafter, x: float, y: float, side: int, party: str) -> float:
    draft.text(
        "甲乙"[side] + pick(draft.rng, ("方：", "方（盖章）：")) + random_string(draft.rng, HAN, 2) + "有限公司",
        x,
        y,
    )
    start = draft.text(pick(draft.rng, ("签字：", "法定代表人（签字）：", "授权代表签名：")), x, y + 140)
    draft.place(start, x + _COLUMN + 40, y + 140, ruled=draft.thickness != 1)
    draft.text("日期：    年    月    日", x, y + 250)
    return y + 250


def _korean(draft: Drafter, x: float, y: float, side: int, party: str) -> float:
    draft.text(("임대인", "임차인")[side], x, y)
    draft.text("성명: " + random_string(draft.rng, HANGUL, 3), x, y + 60)
    draft.place(draft.text("서명:", x, y + 180), x + _COLUMN, y + 180)
    return y + 180


def _russian(draft: Drafter, x: float, y: float, side: int, party: str) -> float:
    draft.text(("Заказчик:", "Исполнитель:")[side], x, y)
    draft.place(x, x + 340, y + 150)
    draft.text(f"/{pick(draft.rng, ('Орлов', 'Белова', 'Зимин'))} А.В./", x + 352, y + 150)
    draft.text("(подпись)", x + 80, y + 182, 0.8)
    return y + 190


Block = Callable[["Drafter", float, float, int, str], float]
STYLES: dict[str, tuple[str, Block, int]] = {
    "labels_before": ("eng", _labels_before, 2),
    "typed_beneath": ("eng", _typed_beneath, 2),
    "captions_beneath": ("eng", _captions_beneath, 2),
    "row_with_date": ("eng", _row_with_date, 0),
    "shared_rule": ("eng", _shared_rule, 0),
    "grid": ("eng", _grid, 2),
    "list_of_signers": ("eng", _list_of_signers, 0),
    "unruled": ("eng", _unruled, 2),
    "chinese": ("chi_sim", _chinese, 2),
    "korean": ("kor", _korean, 2),
    "russian": ("rus", _russian, 2),
}
"""Language, how one party's block is drawn, and how many fit side by side (0 for a block as wide as the page)."""
