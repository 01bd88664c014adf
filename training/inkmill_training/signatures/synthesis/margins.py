"""What lies about the body of a synthetic page: its letterhead, its footer and stray marks."""

import numpy as np

from inkmill_training.signatures.synthesis import lettering, pen
from inkmill_training.signatures.synthesis.typesetter import SHAPE, Typesetter
from inkmill_training.synthesis.sampling import pick
from inkmill_training.synthesis.text import invented_word


def letterhead(page: Typesetter) -> float:
    rng = page.rng
    x, y = pick(rng, (10, page.left, 450, 780)), rng.uniform(10, 60)
    script = pen.trimmed(lettering.render_text(page.person(), pick(rng, lettering.SCRIPT), 50))
    emblem = pick(rng, (pick(rng, page.dataset.logos or [script]), pen.seal(rng), script, pen.monogram(rng)))
    if rng.random() < 0.3:
        word = lettering.render_text(invented_word(rng).title(), pick(rng, lettering.PRINT + lettering.SCRIPT), 70)
        emblem = np.hstack([pen.fitted(emblem, len(word), len(word)), word])
    scale = min(rng.uniform(40, 110) / len(emblem), 260 / emblem.shape[1])
    box = page.canvas.add_ink(pen.fitted(emblem, emblem.shape[1] * scale, len(emblem) * scale), x, y)
    if rng.random() < 0.6:
        page.text(page.company(), *pick(rng, ((box[2] + 15, box[3] - 15), (x, box[3] + page.em))))
    y = box[3] + 1.6 * page.em
    if rng.random() < 0.6:
        page.canvas.rule(page.left, page.right, y, page.thickness)
    if rng.random() < 0.4:
        page.text(f"{page.person()}, {page.caption('office')}", page.left, y := y + 1.1 * page.em, 0.8)
    return float(y + page.em)


def footer(page: Typesetter, y: float) -> None:
    rng = page.rng
    if rng.random() < 0.55:
        page.canvas.rule(
            page.left, pick(rng, (page.right, page.right, page.right, page.left + 300)), y - page.em, page.thickness
        )
    scale, office = rng.uniform(0.65, 1), f"{invented_word(rng).title()} County {page.caption('office')}'s Office"
    starts: list[float] = [page.left, 760, 450]
    for x in pick(rng, (starts[:1], starts[:1], starts[1:2], starts, starts)):
        for line in range(pick(rng, (1, 1, 2, 3))):
            text = pick(rng, (page.company(), office, "Signature Page to Agreement", "14 Mill Road", "Contact:"))
            page.text(text, x, y + 1.2 * line * scale * page.em, scale)
    if rng.random() < 0.3:
        start = page.text(page.choice("Initials:|Initial|Buyer Initials"), page.right - 250, y, 0.8)
        page.rule(start, start + 80, y + 2)
        if rng.random() < 0.5:
            page.filler.write(pen.monogram(rng), start, start + 60, y, 35, 0.1)
    else:
        page.text(page.choice("Page 3 of 8|- 4 -|Page 12"), pick(rng, (500, page.right - 100)), y, 0.8)


def blemish(page: Typesetter) -> None:
    """A stamp, a note or a watermark anywhere, or highlighting over a place."""
    rng = page.rng
    x, y = rng.uniform(0, SHAPE[::-1])
    if rng.random() < 0.25:
        draw = pick(rng, (pen.office_stamp, pen.seal, pen.smudge, pen.stray_stroke, pen.written_date, pen.written_note))
        page.canvas.add_ink(draw(rng), x, y, rng.uniform(0.3, 0.9))
    if page.dataset.logos and rng.random() < 0.15:
        logo = pen.fitted(pick(rng, page.dataset.logos), *rng.uniform(50, 150, 2))
        page.canvas.add_ink(logo, pick(rng, (x, SHAPE[1] - 100)), SHAPE[0] - rng.uniform(70, 150))
    if rng.random() < 0.09:
        mark = lettering.render_text(page.choice("DRAFT|SAMPLE|COPY"), lettering.PRINT[3], 170)
        page.canvas.add_ink(pen.rotate_and_shear(mark, 40), 250, y - 300, rng.uniform(0.1, 0.4))
    if page.boxes and rng.random() < 0.08:
        x0, _, x1, y1 = pick(rng, page.boxes)
        band = np.full((round(1.3 * page.em), round(x1 - x0) + 40), 255, np.uint8)
        page.canvas.add_ink(band, x0 - 40, y1 - len(band), rng.uniform(0.08, 0.2))
