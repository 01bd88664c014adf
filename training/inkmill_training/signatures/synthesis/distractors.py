"""Sections that are mistaken for places to sign. Each starts under the row `y`, and returns its last row."""

import cv2
import numpy as np

from inkmill_training.signatures.synthesis import lettering, pen, wording
from inkmill_training.signatures.synthesis.typesetter import SHAPE, Typesetter
from inkmill_training.synthesis.augment import noise
from inkmill_training.synthesis.sampling import pick
from inkmill_training.synthesis.text import invented_word


def prose(page: Typesetter, y: float) -> float:
    rng = page.rng
    vocabulary = page.wording.prose.split()
    vocabulary += ["_"] * pick(rng, (0, 0, 1, len(vocabulary) // 10))
    words = [vocabulary[index] for index in rng.integers(len(vocabulary), size=rng.integers(8, 70))]
    opening = ["By"] if page.wording is wording.ENGLISH and rng.random() < 0.25 else []
    return page.paragraph(opening + words, y)


def outline(page: Typesetter, y: float) -> float:
    """Short headings and list items, with blanks between them."""
    rng = page.rng
    for _ in range(rng.integers(1, 4)):
        text = pick(rng, (page.words(int(rng.integers(1, 5))).title(), page.company(), page.person()))
        text = text.upper() if rng.random() < 0.3 else text
        x = pick(rng, (page.left, page.left, (SHAPE[1] - page.width(text)) / 2))
        end = page.text(text, x, y := y + rng.uniform(1.5, 5) * page.em, pick(rng, (1, 1, 1.2, 1.6)))
        if rng.random() < 0.15:
            page.canvas.frame(x - 60, y - 1.2 * page.em, end + 60, y + 6)
        for _ in range(pick(rng, (0, 0, 1, 2, 4))):
            item = f"{page.choice('-|(a)|1.')} {page.words(int(rng.integers(2, 7))).capitalize()}"
            page.text(item, page.left + 25, y := y + 1.3 * page.em)
    return y


def picture(page: Typesetter, y: float) -> float:
    """Stands for a photograph or a drawing."""
    rng = page.rng
    shape = (int(rng.integers(120, 330)), int(rng.integers(250, 800)))
    mask = np.zeros(shape, np.uint8)
    if rng.random() < 0.55:
        tones = 120 + sum(noise(rng, shape, grain) * rng.uniform(10, 70) for grain in (3, 12, 70))
        mask = np.clip(tones, 0, 255).astype(np.uint8)
    direction = rng.normal(0, 150, 2)
    for start in rng.uniform(0, shape[::-1], (rng.integers(4, 20), 2)):
        end = start + direction * rng.uniform(0.3, 2) * pick(rng, ([1, 1], [1, 1], [1, 1], [1, -1], [0, 1]))
        cv2.line(mask, start.astype(int).tolist(), end.astype(int).tolist(), 255, int(rng.integers(1, 5)))
    return float(page.canvas.add_ink(mask, rng.uniform(0, SHAPE[1] - shape[1]), y)[3])


def form(page: Typesetter, y: float) -> float:
    """Lines that ask for anything but a signature."""
    rng = page.rng
    columns = page.columns(pick(rng, (1, 2))) if rng.random() < 0.7 else [(page.left, page.right)]
    beneath, filled = rng.random() < 0.3, page.choice("blank|blank|typed|hand")
    pitch = rng.uniform(2.6, 3.6) if beneath else rng.uniform(1.3, 2.8)
    for row in range(rng.integers(1, 6)):
        y += pitch * page.em
        for x0, x1 in columns:
            kind = page.choice("other|other|other|date|title" if row else "other|other|name|date")
            if beneath:
                page.text(page.caption(kind).rstrip(":"), x0, y + page.em, 0.85)
            elif row == 0 or rng.random() < 0.85:
                x0 = page.text(page.caption(kind), x0, y - 3)
            page.rule(x0, max(x1, x0 + 60), y)
            page.answer(kind, x0, max(x1, x0 + 60), y, filled)
    return y + page.em


def notices(page: Typesetter, y: float) -> float:
    """Addresses, which have names, offices and blanks, as an unruled block has."""
    rng = page.rng
    if rng.random() < 0.5:
        y = page.paragraph([*page.words(int(rng.integers(5, 25))).split(), page.choice("contact:|notices:|are:")], y)
        y += rng.uniform(0.5, 2) * page.em
    end, columns = y, page.columns(pick(rng, (1, 2)))
    for x0, x1 in columns if len(columns) > 1 else columns * pick(rng, (1, 2)):
        y = y if len(columns) > 1 or end == y else end + rng.uniform(1, 6) * page.em
        opening = page.choice("If to {}:|To the {}:|With a copy to:|{}:|Bill To:|cc:|{} contact|For the {}:")
        page.text(opening.format(page.caption("party")), x0, end := y + page.em)
        end += pick(rng, (0, 0, 1)) * page.em
        lines = [page.company(), f"Attn: {page.person()}", page.person(), page.caption("office")]
        lines = [line for line in lines if rng.random() < 0.65] + ["14 Mill Road, Suite 200", "Phone: 555-0142"]
        if len(columns) == 1 and rng.random() < 0.3:
            lines = [pick(rng, (page.caption("office"), page.company()))]
        is_ruled, pitch = len(lines) > 1 and rng.random() < 0.5, rng.uniform(1.15, 1.6) * page.em
        filled = pick(rng, (0, len(lines), int(rng.integers(1, len(lines) + 1)))) if is_ruled else len(lines)
        for index, line in enumerate(lines):
            end += pitch
            if is_ruled:
                page.rule(x0, x1, end + 3)
            if index < filled:
                page.text(line, x0, end - 2 * is_ruled, 0.85 if is_ruled else 1)
    return end


def handwritten_note(page: Typesetter, y: float) -> float:
    """Remarks in cursive, as on a routing slip."""
    rng, font = page.rng, pick(page.rng, lettering.SCRIPT + lettering.BLOCK_LETTERS[:5])
    size, is_ruled = rng.uniform(32, 60), rng.random() < 0.5
    x = page.text(page.caption("other"), page.left, y + size) if rng.random() < 0.6 else page.left
    for _ in range(rng.integers(1, 5)):
        y += size
        line = pen.cursive_line(rng, " ".join(invented_word(rng) for _ in range(rng.integers(4, 9))), font, size)
        page.canvas.add_ink(line, x, y - 0.7 * len(line), rng.uniform(0.5, 1))
        if is_ruled:
            page.rule(x, page.right, y)
        x = page.left
    return y


def heading_line(page: Typesetter, y: float) -> float:
    rng = page.rng
    text = page.choice(wording.NOT_PLACES) if rng.random() < 0.7 else page.company()
    x = pick(rng, (page.left, (SHAPE[1] - page.width(text)) / 2))
    end = page.text(text, x, y := y + 2 * page.em)
    if rng.random() < 0.4:
        page.canvas.rule(*pick(rng, ((x, end), (page.left, page.right))), y + 4, page.thickness)
    if rng.random() < 0.2:
        # The rule over a footnote, or on a cover page.
        page.canvas.rule(x, x + rng.uniform(120, 300), y := y + 3 * page.em)
        return prose(page, y)
    return prose(page, y) if rng.random() < 0.6 else y


def audit_trail(page: Typesetter, y: float) -> float:
    rng = page.rng
    for _ in range(rng.integers(3, 9)):
        y += rng.uniform(1.3, 3) * page.em
        for x0, _ in page.columns(pick(rng, (2, 3)))[: pick(rng, (1, 1, 3))]:
            page.text(page.choice(wording.AUDIT_EVENTS).format(page.person()), x0 + 30, y, 0.85)
        if rng.random() < 0.4:
            page.canvas.add_ink(pen.fitted(pen.monogram(rng), 24, 24), page.left, y - 20)
        elif rng.random() < 0.4:
            page.canvas.rule(page.left, page.right, y + 6)
    return y
