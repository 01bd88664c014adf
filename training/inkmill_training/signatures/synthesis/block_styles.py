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
    from inkmill_training.signatures.synthesis.contracts import ContractGenerator

OFFICES = ("President", "City Manager", "Director", "Chief Executive Officer", "Treasurer", "Managing Partner")
_COLUMN = 600


def _labels_before(generator: ContractGenerator, x: float, y: float, side: int, party: str) -> float:
    y = generator.heading(party, x, y)
    generator.place(
        generator.text(pick(generator.rng, ("By:", "By:", "BY:", "Signature:", "Signed:", "Per:")), x, y),
        x + _COLUMN,
        y,
    )
    for label, asks_for in (
        (pick(generator.rng, ("Name:", "Print Name:")), "name"),
        (pick(generator.rng, ("Title:", "Its:")), "title"),
        ("Date:", "date"),
    ):
        y += 2.1 * generator.em
        generator.line(generator.text(label, x, y), x + _COLUMN, y, asks_for)
    return y


def _typed_beneath(generator: ContractGenerator, x: float, y: float, side: int, party: str) -> float:
    y, labelled = generator.heading(party, x, y), generator.rng.random() < 0.5
    start = generator.text("By:", x, y) if generator.rng.random() < 0.5 else x
    generator.place(start, x + _COLUMN, y)
    name, title = invented_name(generator.rng), pick(generator.rng, OFFICES)
    generator.text(f"Name: {name}" if labelled else name, start, y + 1.3 * generator.em)
    generator.text(f"Title: {title}" if labelled else title, start, y + 2.6 * generator.em)
    return y + 2.6 * generator.em


def _captions_beneath(generator: ContractGenerator, x: float, y: float, side: int, party: str) -> float:
    y, indent = generator.heading(party, x, y), pick(generator.rng, (0, 120))
    generator.place(x, x + _COLUMN, y)
    generator.text(
        pick(generator.rng, ("Signature", "(Signature)", "Authorized Signatory", f"{party}'s Signature")),
        x + indent,
        y + 1.15 * generator.em,
        0.85,
    )
    for label, asks_for in (("Printed Name", "name"), ("Date", "date")):
        y += 3.3 * generator.em
        generator.line(x, x + _COLUMN, y, asks_for)
        generator.text(label, x + indent, y + 1.15 * generator.em, 0.85)
    return y + generator.em


def _row_with_date(generator: ContractGenerator, x: float, y: float, side: int, party: str) -> float:
    y += 130
    generator.place(generator.text(pick(generator.rng, (f"{party}:", f"{party} signature:")), x, y), x + 850, y)
    generator.line(generator.text("Date:", x + 900, y), x + 1300, y, "date")
    return y


def _shared_rule(generator: ContractGenerator, x: float, y: float, side: int, party: str) -> float:
    y += 150
    generator.place(x, x + 800, y)
    generator.line(x + pick(generator.rng, (800, 890)), x + 1300, y, "date")
    generator.text(f"Signature of {party}", x, y + 1.2 * generator.em)
    generator.text("Date", x + 900, y + 1.2 * generator.em)
    return y + generator.em


def _grid(generator: ContractGenerator, x: float, y: float, side: int, party: str) -> float:
    generator.text(f"For the {party}", x, y)
    y += 20
    for label, height in (("Signature", 110), ("Name", 58), ("Date", 58)):
        generator.canvas.frame(x, y, x + 190, y + height, 2)
        generator.canvas.frame(x + 190, y, x + _COLUMN + 40, y + height, 2)
        generator.text(label, x + 12, y + 40, 0.9)
        if label == "Signature":
            generator.place(x + 200, x + _COLUMN + 30, y + height - 22, ruled=False)
        elif label == "Name":
            generator.text(invented_name(generator.rng), x + 205, y + 40, 0.9)
        y += height
    return y


def _list_of_signers(generator: ContractGenerator, x: float, y: float, side: int, party: str) -> float:
    edges = (x, x + 460, x + 1020, x + 1320)
    rows = [((invented_name(generator.rng), "", ""), 120)]
    if side == 0:
        rows.insert(0, (("Name", "Signature", "Date"), 56))
    for cells, height in rows:
        for words, left, right in zip(cells, edges, edges[1:], strict=False):
            generator.canvas.frame(left, y, right, y + height, 2)
            generator.text(words, left + 14, y + 40)
        y += height
    generator.place(edges[1] + 10, edges[2] - 10, y - 26, ruled=False)
    return y


def _unruled(generator: ContractGenerator, x: float, y: float, side: int, party: str) -> float:
    y = generator.heading(party, x, y)
    generator.place(generator.text("Signature:", x, y) + 10, x + _COLUMN, y, ruled=False)
    generator.text(f"Name: {invented_name(generator.rng)}", x, y + 2.4 * generator.em)
    generator.text("Date:", x, y + 4.4 * generator.em)
    return y + 4.4 * generator.em


def _chinese(generator: ContractGenerator, x: float, y: float, side: int, party: str) -> float:
    generator.text(
        "甲乙"[side]
        + pick(generator.rng, ("方：", "方（盖章）："))
        + random_string(generator.rng, HAN, 2)
        + "有限公司",
        x,
        y,
    )
    start = generator.text(pick(generator.rng, ("签字：", "法定代表人（签字）：", "授权代表签名：")), x, y + 140)
    generator.place(start, x + _COLUMN + 40, y + 140, ruled=generator.thickness != 1)
    generator.text("日期：    年    月    日", x, y + 250)
    return y + 250


def _korean(generator: ContractGenerator, x: float, y: float, side: int, party: str) -> float:
    generator.text(("임대인", "임차인")[side], x, y)
    generator.text("성명: " + random_string(generator.rng, HANGUL, 3), x, y + 60)
    generator.place(generator.text("서명:", x, y + 180), x + _COLUMN, y + 180)
    return y + 180


def _russian(generator: ContractGenerator, x: float, y: float, side: int, party: str) -> float:
    generator.text(("Заказчик:", "Исполнитель:")[side], x, y)
    generator.place(x, x + 340, y + 150)
    generator.text(f"/{pick(generator.rng, ('Орлов', 'Белова', 'Зимин'))} А.В./", x + 352, y + 150)
    generator.text("(подпись)", x + 80, y + 182, 0.8)
    return y + 190


Block = Callable[["ContractGenerator", float, float, int, str], float]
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
