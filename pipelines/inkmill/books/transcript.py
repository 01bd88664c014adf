"""From readings to a page's text and regions."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from inkmill.books.alphabet import FOREIGN, NOT_A_CHARACTER, Script
from inkmill.books.columns import CENTRE, LEFT, RIGHT
from inkmill.books.direction import checked_order
from inkmill.books.filtering import are_characters, weigh_scripts
from inkmill.books.language_model import UNKNOWN, Context
from inkmill.books.latin import LatinRun
from inkmill.books.leaf_number import leaf_number
from inkmill.books.links import Linker
from inkmill.books.quality import assess, measure_page
from inkmill.books.recognition import GlyphReader, Readings
from inkmill.books.roles import DIRECTIONS, MARGIN, ROLES, TOP_TO_BOTTOM
from inkmill.books.state import BookState, ReadingOrder
from inkmill.page import UNREADABLE, Box, Page, Region
from inkmill.vision.arrays import Array, Boxes
from inkmill.vision.boxes import areas, centres, intersections, sizes
from inkmill.words import enclosing

_ALTERNATIVES = 4
_UNNAMED = NOT_A_CHARACTER + FOREIGN
_MIN_LEGIBLE_PROBABILITY = 0.05
_MIN_FULL_CREDIT_SCORE = 0.55
_MIN_LATIN_CONFIDENCE = 0.1
_ROW_DETAILS = {RIGHT: {"row": "right"}, LEFT: {"row": "left"}, CENTRE: None}


class _Character(NamedTuple):
    box: Box
    text: str
    confidence: float
    alternatives: list[str]
    alternative_confidences: list[float]


def transcribe(
    page: Page, readings: Readings, latin: Mapping[int, LatinRun], reader: GlyphReader, linker: Linker, context: Context
) -> Page:
    """`readings` has an entry for each detection, and `latin` for those that are words."""
    state: BookState = page.state
    readings = weigh_scripts(readings, state, reader)
    legible = (readings.probabilities[:, 0] > 0.3) & (state.characters.scores > 0.4)
    likeliest = np.where(legible, context.tokens[readings.classes[:, 0]], UNKNOWN)
    order = checked_order(state, page.skew, linker, context, likeliest)
    kept = are_characters(readings, latin, state, order, reader)
    is_clear_mark = (reader.scripts[readings.classes[:, 0]] == Script.PUNCTUATION) & (
        readings.probabilities[:, 0] > 0.8
    )
    dropped_marks = int(is_clear_mark[order.indices[~kept & (order.roles != MARGIN)]].sum())
    order = order.take(kept)
    latin = {index: run for index, run in latin.items() if not _is_clearly_han(readings, index, state, reader)}
    is_latin = np.isin(order.indices, list(latin))
    for index in order.indices[:-1][is_latin[:-1] & is_latin[1:] & (np.diff(order.lines) == 0)].tolist():
        latin[index] = latin[index]._replace(text=f"{latin[index].text} ")
    readings = readings.take(order.indices)
    scripts = np.where(is_latin, Script.LATIN, reader.scripts[readings.classes[:, 0]])
    # The corpus has no punctuation, so the text runs on across it.
    classes, probabilities = _rescored(
        readings, np.where(scripts == Script.PUNCTUATION, len(ROLES), order.roles), context
    )
    tokens, scores = context.tokens[classes], state.characters.scores[order.indices]
    # Any variant form counts as right. A weak box may be no character at all, however well it reads.
    same = (classes == classes[:, :1]) | ((tokens == tokens[:, :1]) & (tokens != UNKNOWN))
    confidences = (probabilities * same).sum(1).clip(max=1) * (scores / _MIN_FULL_CREDIT_SCORE).clip(max=1)
    scripts = np.where(is_latin, Script.LATIN, reader.scripts[classes[:, 0]])
    confidences[scripts == Script.FOREIGN] = 0
    boxes = _whole_pixels(state.characters.boxes[order.indices], page)
    characters = [
        list(_letters(latin[index], box)) if index in latin else [_character(reader.alphabet, box, *reading)]
        for index, box, *reading in zip(
            order.indices.tolist(),
            boxes,
            confidences.round(4).tolist(),
            classes[:, : _ALTERNATIVES + 1].tolist(),
            probabilities[:, : _ALTERNATIVES + 1].round(4).tolist(),
            strict=True,
        )
    ]
    lines, glyphs = _regions(characters, order)
    unread = _unexplained(state.areas.writing, state.characters.boxes[order.indices], lines)
    others = [("unread_ink", unread), ("picture", state.areas.pictures), ("seal", state.areas.seals)]
    regions = [*lines, *glyphs]
    for kind, found in others:
        for box in _whole_pixels(found, page):
            regions.append(Region(len(regions), kind, box, 0.0 if kind == "unread_ink" else 1.0))
    measures = measure_page(page, order, glyphs, scripts, unread, dropped_marks)
    confidence, flags = assess(measures)
    leaf = leaf_number(lines, glyphs)
    return replace(
        page,
        status="ok" if regions or flags else "blank",
        text="\n".join(line.text or "" for line in lines if line.label != ROLES[MARGIN]),
        confidence=confidence,
        regions=regions,
        flags=flags,
        details={"leaf": leaf} if leaf else None,
    )


def _is_clearly_han(readings: Readings, index: int, state: BookState, reader: GlyphReader) -> bool:
    extent = sizes(state.characters.boxes[index])
    is_square = extent.max() < 1.5 * extent.min()
    return bool(is_square and readings.probabilities[index, 0] > 0.9 and reader.is_han[readings.classes[index, 0]])


def _rescored(readings: Readings, streams: Array, context: Context) -> tuple[Array, Array]:
    probabilities = context.weigh(readings, streams)
    ranks = np.argsort(-probabilities, axis=1, kind="stable")
    return np.take_along_axis(readings.classes, ranks, 1), np.take_along_axis(probabilities, ranks, 1)


def _character(
    alphabet: str, box: Box, confidence: float, classes: list[int], probabilities: list[float]
) -> _Character:
    texts = [alphabet[index] for index in classes]
    legible = probabilities[0] >= _MIN_LEGIBLE_PROBABILITY and texts[0] not in _UNNAMED
    others = [rank for rank in range(1 if legible else 0, len(texts)) if texts[rank] not in _UNNAMED]
    text = texts[0] if legible else UNREADABLE
    return _Character(box, text, confidence, [texts[rank] for rank in others], [probabilities[rank] for rank in others])


def _letters(run: LatinRun, box: Box) -> Iterator[_Character]:
    """Each with an equal share of the run's box."""
    text = run.text if run.confidence >= _MIN_LATIN_CONFIDENCE else UNREADABLE
    axis = 0 if box[2] - box[0] >= box[3] - box[1] else 1
    edges = np.linspace(box[axis], box[axis + 2], len(text) + 1).astype(int).tolist()
    for letter, start, end in zip(text, edges, edges[1:], strict=False):
        end = max(end, start + 1)
        part = (start, box[1], end, box[3]) if axis == 0 else (box[0], start, box[2], end)
        yield _Character(part, letter, round(run.confidence, 4), [], [])


def _regions(characters: list[list[_Character]], order: ReadingOrder) -> tuple[list[Region], list[Region]]:
    """The lines and the glyphs. Glyphs are numbered first."""
    lines: list[Region] = []
    glyphs: list[Region] = []
    count, (_, numbers, roles, sides, blocks, directions) = sum(map(len, characters)), (v.tolist() for v in order)
    for _, group in groupby(range(len(characters)), numbers.__getitem__):
        places, first, line_id = list(group), len(glyphs), count + len(lines)
        for place in places:
            label, details = ROLES[roles[place]], _ROW_DETAILS[sides[place]]
            for box, text, confidence, others, their_confidences in characters[place]:
                index = len(glyphs)
                glyphs.append(
                    Region(
                        index, "glyph", box, confidence, line_id, index, label, text, others, their_confidences, details
                    )
                )
        members, head = glyphs[first:], places[0]
        line_details = {"direction": DIRECTIONS[directions[head] if len(members) > 1 else TOP_TO_BOTTOM]}
        lines.append(
            Region(
                line_id,
                "line",
                enclosing(glyph.box for glyph in members),
                round(sum(glyph.confidence for glyph in members) / len(members), 4),
                order=len(lines),
                label="margin" if roles[head] == MARGIN else "body",
                text="".join(glyph.text or "" for glyph in members),
                details=line_details if roles[head] == MARGIN else line_details | {"block": blocks[head]},
            )
        )
    return lines, glyphs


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
