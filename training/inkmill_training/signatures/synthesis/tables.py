"""Tables, with a column for signatures or without. Each starts under the row `y`, and returns its last row."""

from itertools import pairwise

import numpy as np

from inkmill_training.signatures.synthesis import wording
from inkmill_training.signatures.synthesis.typesetter import Typesetter
from inkmill_training.synthesis.sampling import pick


def signer_table(page: Typesetter, y: float) -> float:
    order = page.choice("name sign date|name title sign|name title sign date|title name sign").split()
    return table(page, y, order)


def table(page: Typesetter, y: float, order: list[str] | None = None) -> float:
    rng = page.rng
    kinds = order or [page.choice("name|title|date|other|prose|prose|amount|amount") for _ in range(rng.integers(1, 6))]
    shares = np.cumsum([0, *rng.uniform(0.7, 1.4, len(kinds))])
    span = (page.right - page.left) * (1 if len(kinds) > 2 else rng.uniform(0.35, 1))
    edges = page.left + span * shares / shares[-1]
    walled, shade = bool(order) or rng.random() < 0.7, pick(rng, (0, 0, 0.12, 0.25))
    fullness = [1 if order else pick(rng, (0, 0.4, 0.8, 1, 1)) for _ in kinds]
    body_height, has_header = rng.uniform(2 if order else 1.3, 3.2) * page.em, bool(order) or rng.random() < 0.8
    for row in range(rng.integers(2, 5) if order else rng.integers(1, 8)):
        height = body_height * (1 if order else pick(rng, (1, 1, 1.7))) if row else 1.5 * page.em
        if row % 2 == 0:
            page.canvas.add_ink(np.full((round(height), round(span)), 255, np.uint8), page.left, y, shade)
        for kind, full, (x0, x1) in zip(kinds, fullness, pairwise(edges), strict=True):
            if walled:
                page.canvas.frame(x0, y, x1, y + height)
            else:
                page.canvas.rule(x0, x1 - 12 * (len(kinds) % 2), y + height)
            if row == 0 and has_header:
                heading = page.caption(kind).rstrip(":") if order else page.choice(wording.COLUMN_HEADINGS)
                heading = "Signature" if kind == "sign" and len(heading) < 5 else heading
                page.text(heading, x0 + 6, y + 1.1 * page.em)
            elif kind == "sign":
                page.place(x0 + 2, x1 - 2, y + height - 5, height - 6)
            elif rng.random() < full:
                _cell_text(page, kind, x0, x1, y, height)
        y += height
    return y


def _cell_text(page: Typesetter, kind: str, x0: float, x1: float, y: float, height: float) -> None:
    for line in range(int(height / page.em / 1.2) if kind == "prose" else 1):
        text = page.words(12) if kind == "prose" else page.value(kind)
        shown = text[: int((x1 - x0) / page.em * 1.7)]
        x = x1 - 6 - 0.9 * page.width(shown) if kind == "amount" else x0 + 6
        page.text(shown, x, y + 1.1 * page.em * (line + 1), 0.9)
