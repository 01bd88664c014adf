"""Sections with places to sign. Each starts under the row `y`, and returns its last row."""

from itertools import pairwise

import numpy as np

from inkmill_training.signatures.synthesis import wording
from inkmill_training.signatures.synthesis.blocks import Block, BlockStyle
from inkmill_training.signatures.synthesis.typesetter import SHAPE, Typesetter
from inkmill_training.synthesis.sampling import pick


def signature_blocks(page: Typesetter, y: float) -> float:
    rng = page.rng
    style = BlockStyle.random(page)
    if rng.random() < 0.5 or style.layout == "unruled":
        y = _lead_in(page, y)
    ends, mixed = [], rng.random() < 0.3
    for x0, x1 in page.columns(pick(rng, (1, 1, 2, 2, 2, 2, 3) if style.layout == "named" else (1, 2, 2))):
        end = y
        for _ in range(pick(rng, (1, 1, 2, 3))):
            if end < SHAPE[0] - 100:
                block = Block(page, BlockStyle.random(page) if mixed else style, x0, x1)
                end = block.draw(end) + rng.uniform(0.8, 2.5) * page.em
        ends.append(end)
    return max(ends)


def signature_rows(page: Typesetter, y: float) -> float:
    """A signature, a date and perhaps a name side by side, on one rule or several."""
    rng = page.rng
    order = page.choice("sign date|sign date|date sign|name sign date|sign name date|sign title date").split()
    shares = np.cumsum([0] + [rng.uniform(0.4, 0.7) if kind == "date" else 1 for kind in order])
    edges = page.left + (page.right - page.left) * rng.uniform(0.7, 1) * shares / shares[-1]
    beneath, gap, room = rng.random() < 0.6, pick(rng, (0, 0, 0, 20, 40, 70, 130)), rng.uniform(2, 4.5) * page.em
    is_ruled = rng.random() < 0.82
    dates_are_labelled = gap > 0 and rng.random() < 0.5
    for _ in range(pick(rng, (1, 2, 2, 3))):
        y += room
        filled = page.choice("blank|typed|hand")
        for kind, (x0, x1) in zip(order, pairwise(edges), strict=True):
            label = page.caption(kind)
            if kind == "sign" and not is_ruled:
                label = max(label, page.caption(kind), page.caption(kind), key=len)
            elif kind == "sign" and "name" not in order and (rng.random() < 0.4 or (beneath and len(label) < 5)):
                signer = f"{page.person()}, {page.caption('office')}"
                label = pick(rng, (page.caption("party"), page.caption("office"), signer if beneath else label))
                label = "Witness" if page.wording is wording.ENGLISH and rng.random() < 0.25 else label
                label = label if beneath or label.endswith(":") else f"{label}:"
            if beneath and not (kind == "date" and dates_are_labelled):
                page.text(label.rstrip(":"), x0, y + 1.1 * page.em, 0.9)
            else:
                x0 = page.text(label, x0, y - 3)
            x1 = max(x1 - gap, x0 + 70)
            if is_ruled:
                page.rule(x0, x1, y)
            if kind == "sign":
                page.place(x0, x1 if is_ruled else min(x1, x0 + 240), y, room)
            else:
                page.answer(kind, x0, x1, y, filled, room)
        y += page.em if beneath else 0
    return y


def closing_lines(page: Typesetter, y: float) -> float:
    """An office on the left, a name on the right and the place between them, as Russian papers end."""
    rng = page.rng
    is_ruled, room = rng.random() < 0.4, rng.uniform(2.5, 4.5) * page.em
    for _ in range(pick(rng, (1, 1, 2, 3))):
        y += room
        end = page.text(page.caption("office"), page.left, y)
        if rng.random() < 0.5:
            end = max(end, page.text(page.company(), page.left, y := y + 1.2 * page.em))
        x0 = end + rng.uniform(5, 40 if is_ruled else 160)
        x1 = x0 + rng.uniform(170, 260)
        if is_ruled:
            page.rule(x0, x1, y + 3)
        page.place(x0, x1, y + 3, room, None if is_ruled else page.choice("handwriting|handwriting|handwriting|empty"))
        page.text(page.choice("{}|{}|/{}/").format(page.person()), x1 + rng.uniform(5, 60), y)
    return y


def bare_rules(page: Typesetter, y: float) -> float:
    """Several signers for one party, each with only a rule."""
    rng = page.rng
    room = rng.uniform(2.2, 4.5) * page.em
    y = (_lead_in(page, y) if rng.random() < 0.5 else y) + page.em
    columns = page.columns(2)[: pick(rng, (1, 2, 2))]
    for x0, _ in columns[: pick(rng, (1, 2))] if y > 110 or rng.random() < 0.6 else ():
        page.text(pick(rng, (page.caption("heading").upper(), page.caption("role"))), x0, y)
    for _ in range(rng.integers(1, 5)):
        y += room
        for x0, x1 in columns:
            page.rule(x0, x1, y)
            page.place(x0, x1, y, room, "empty" if page.usual_content == "empty" else None)
    return y


def notary_block(page: Typesetter, y: float) -> float:
    if page.wording is not wording.ENGLISH:
        return signature_blocks(page, y)
    filled = page.choice("blank|hand")
    for label in ("STATE OF", "COUNTY OF"):
        page.rule(start := page.text(label, page.left, y := y + 1.3 * page.em), start + 170, y + 3)
        page.answer("name", start, start + 170, y + 3, filled)
    y = page.paragraph(wording.NOTARY_CLAUSE.split(), y + page.em) + 3 * page.em
    x0, x1 = page.columns(2)[1]
    page.text(page.choice("(SEAL)|[Notary Seal]|My Commission Expires:"), page.left, y)
    page.rule(x0, x1, y)
    page.place(x0, x1, y, 3 * page.em)
    page.text(page.choice("Notary Public|NOTARY PUBLIC, State of|Signature of Notary Public"), x0, y + page.em)
    for label in (page.choice(wording.NOTARY_NAMES), "Commission Number")[: page.rng.integers(3)]:
        page.rule(x0, x1, y := y + 3 * page.em)
        page.answer("name", x0, x1, y, filled)
        page.text(label, x0, y + page.em, 0.9)
    return y + page.em


def _lead_in(page: Typesetter, y: float) -> float:
    return page.paragraph(page.caption("lead_in").split(), y) + page.rng.uniform(0.3, 2) * page.em
