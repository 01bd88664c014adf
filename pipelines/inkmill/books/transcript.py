"""From readings to a page's text and regions."""

from dataclasses import replace
from itertools import groupby

import numpy as np

from inkmill.books.columns import CENTRE, LEFT, RIGHT
from inkmill.books.filtering import sift
from inkmill.books.language_model import Context
from inkmill.books.recognition import Readings
from inkmill.books.roles import MARGIN, ROLES
from inkmill.books.state import BookState
from inkmill.page import UNREADABLE, Box, Page, Region
from inkmill.vision.arrays import Boxes
from inkmill.vision.boxes import areas, centres, intersections, sizes

_ALTERNATIVES = 4
_MIN_LEGIBLE = 0.05
_MIN_FULL_CREDIT_SCORE = 0.55
_ROW_DETAILS = {RIGHT: {"row": "right"}, LEFT: {"row": "left"}, CENTRE: None}


def transcribe(page: Page, readings: Readings, alphabet: str, context: Context) -> Page:
    """`readings` are in reading order."""
    state: BookState = page.state
    assert state.order
    order, boxes, scores = state.order.indices, state.characters.boxes, state.characters.scores
    real, roles = sift(readings, boxes[order], scores[order], state.order.lines, state.order.roles)
    readings, order, sides = readings.take(real), order[real], state.order.sides[real] * (roles != MARGIN)
    lines = np.cumsum(np.diff(2 * state.order.lines[real] + (roles == MARGIN), prepend=-1) != 0) - 1
    probabilities = context.weigh(readings, roles)
    ranks = np.argsort(-probabilities, axis=1, kind="stable")
    classes, probabilities = np.take_along_axis(readings.classes, ranks, 1), np.take_along_axis(probabilities, ranks, 1)
    tokens = context.tokens[classes]
    # Any variant form counts as right. A weak box may be no character at all, however well it reads.
    confidences = (probabilities * (tokens == tokens[:, :1])).sum(1).clip(max=1) * (
        scores[order] / _MIN_FULL_CREDIT_SCORE
    ).clip(max=1)
    glyphs = [
        _glyph(alphabet, index, *facts)
        for index, facts in enumerate(
            zip(
                _whole_pixels(boxes[order], page),
                confidences.round(4).tolist(),
                (lines + len(order)).tolist(),
                roles.tolist(),
                sides.tolist(),
                classes[:, : _ALTERNATIVES + 1].tolist(),
                probabilities[:, : _ALTERNATIVES + 1].round(4).tolist(),
                strict=True,
            )
        )
    ]
    columns = [_line(list(members), len(glyphs)) for _, members in groupby(glyphs, lambda glyph: glyph.parent)]
    patches = _unexplained(state.patches, boxes[order], columns)
    unread = [
        Region(len(glyphs) + len(columns) + index, "unread_ink", box, 0.0)
        for index, box in enumerate(_whole_pixels(patches, page))
    ]
    in_text = roles != MARGIN
    return replace(
        page,
        status="ok" if glyphs or unread else "blank",
        text="\n".join(line.text or "" for line in columns if line.label != ROLES[MARGIN]),
        confidence=round(float(confidences[in_text].mean()), 4) if in_text.any() else None,
        regions=[*columns, *glyphs, *unread],
        flags=["unread_ink"] if unread else [],
    )


def _unexplained(patches: Boxes, glyphs: Boxes, lines: list[Region]) -> Boxes:
    """Without the patches that were read after all, and the scraps of a halved title in the margin."""
    margins = np.array([line.box for line in lines if line.label == "margin"]).reshape(-1, 4)
    x, widths = centres(patches)[:, :1], sizes(patches)[:, :1]
    in_margin = (np.abs(x - centres(margins)[:, 0]) < widths) & (widths < 3 * sizes(margins)[:, 0])
    return patches[~in_margin.any(1) & (intersections(patches, glyphs).sum(1) < 0.4 * areas(patches))]


def _whole_pixels(boxes: Boxes, page: Page) -> list[Box]:
    limits = np.array([page.width, page.height])
    starts = boxes[:, :2].round().clip(0, limits - 1)
    return list(map(tuple, np.hstack([starts, boxes[:, 2:].round().clip(starts + 1, limits)]).astype(int).tolist()))


def _glyph(
    alphabet: str,
    index: int,
    box: Box,
    confidence: float,
    line: int,
    role: int,
    side: int,
    classes: list[int],
    probabilities: list[float],
) -> Region:
    legible = probabilities[0] >= _MIN_LEGIBLE
    others = slice(int(legible), None)
    text = alphabet[classes[0]] if legible else UNREADABLE
    alternatives = [alphabet[other] for other in classes[others]]
    return Region(
        index,
        "glyph",
        box,
        confidence,
        line,
        index,
        ROLES[role],
        text,
        alternatives,
        probabilities[others],
        _ROW_DETAILS[side],
    )


def _line(glyphs: list[Region], first_id: int) -> Region:
    identity = glyphs[0].parent or 0
    x0, y0, x1, y1 = zip(*(glyph.box for glyph in glyphs), strict=True)
    return Region(
        identity,
        "line",
        (min(x0), min(y0), max(x1), max(y1)),
        round(sum(glyph.confidence for glyph in glyphs) / len(glyphs), 4),
        order=identity - first_id,
        label="margin" if glyphs[0].label == "margin" else "body",
        text="".join(glyph.text or "" for glyph in glyphs),
    )
