"""From readings to a page's text and regions."""

from dataclasses import replace
from itertools import groupby

import numpy as np

from inkmill.arrays import Array, Boxes
from inkmill.books.columns import CENTRE, LEFT, RIGHT
from inkmill.books.context import Context
from inkmill.books.reading import Readings
from inkmill.books.roles import MARGIN, ROLES
from inkmill.page import UNREADABLE, Box, Page, Region

_ALTERNATIVES = 4
_LEAST_LEGIBLE = 0.05
_ROW_DETAILS = {RIGHT: {"row": "right"}, LEFT: {"row": "left"}, CENTRE: None}


def transcribe(page: Page, readings: Readings, alphabet: str, context: Context) -> Page:
    """`readings` are in reading order."""
    held = page.attachments
    order = held["order"]
    scores = held["scores"][order]
    real = np.flatnonzero(_are_characters(readings, scores))
    stray = _in_stray_lines(held["lines"][real], held["roles"][real], _evidence(readings, scores)[real])
    roles = np.where(stray, MARGIN, held["roles"][real])
    text_first = np.argsort(roles == MARGIN, kind="stable")
    real, roles = real[text_first], roles[text_first]
    readings, order, sides = readings.take(real), order[real], held["sides"][real] * (roles != MARGIN)
    lines = np.cumsum(np.diff(held["lines"][real], prepend=-1) != 0) - 1
    chances = context.weigh(readings, roles)
    ranks = np.argsort(-chances, axis=1, kind="stable")
    classes, chances = np.take_along_axis(readings.classes, ranks, 1), np.take_along_axis(chances, ranks, 1)
    tokens = context.tokens[classes]
    confidences = _calibrated((chances * (tokens == tokens[:, :1])).sum(1), held["scores"][order])
    glyphs = [
        _glyph(index, *facts, alphabet)
        for index, facts in enumerate(
            zip(
                _whole_pixels(held["boxes"][order], page),
                confidences.round(4).tolist(),
                (lines + len(order)).tolist(),
                roles.tolist(),
                sides.tolist(),
                classes[:, : _ALTERNATIVES + 1].tolist(),
                chances[:, : _ALTERNATIVES + 1].round(4).tolist(),
                strict=True,
            )
        )
    ]
    columns = [_line(list(members), len(glyphs)) for _, members in groupby(glyphs, lambda glyph: glyph.parent)]
    unread = [
        Region(len(glyphs) + len(columns) + index, "unread_ink", box, 0.0)
        for index, box in enumerate(_whole_pixels(held["patches"], page))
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


def _are_characters(readings: Readings, scores: Array) -> Array:
    return (scores > 0.6) | (scores + 0.3 * readings.chances[:, 0] - 0.3 * readings.no_character > 0.5)


def _in_stray_lines(lines: Array, roles: Array, chances: Array) -> Array:
    """Short lines that read far worse than their page: seals, scraps of a picture, halves of the next leaf."""
    in_text = roles != MARGIN
    if not in_text.any():
        return in_text
    counts = np.bincount(lines).clip(1)
    legibility = np.bincount(lines, chances) / counts
    outermost = np.isin(np.arange(len(counts)), lines[in_text][[0, -1]])
    usual = chances[in_text].mean()
    short = counts < max(0.5 * np.median(counts[lines[in_text]]), 4)
    return ((short & (legibility < max(0.35, 0.5 * usual))) | (outermost & (legibility < 0.4 * usual)))[lines]


def _evidence(readings: Readings, scores: Array) -> Array:
    """That a box holds writing, from 0 to 1. A sure box counts for something even if it cannot be read."""
    return ((scores - 0.25) / 0.5).clip(0, 1) * (0.45 + 0.55 * readings.chances[:, 0]) * (1 - readings.no_character / 2)


def _calibrated(chances: Array, scores: Array) -> Array:
    return chances


def _whole_pixels(boxes: Boxes, page: Page) -> list[Box]:
    limits = np.array([page.width, page.height])
    starts = boxes[:, :2].round().clip(0, limits - 1)
    return list(map(tuple, np.hstack([starts, boxes[:, 2:].round().clip(starts + 1, limits)]).astype(int).tolist()))


def _glyph(
    index: int,
    box: Box,
    confidence: float,
    line: int,
    role: int,
    side: int,
    classes: list[int],
    chances: list[float],
    alphabet: str,
) -> Region:
    legible = chances[0] >= _LEAST_LEGIBLE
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
        chances[others],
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
