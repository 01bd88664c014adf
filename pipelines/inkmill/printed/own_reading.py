"""A whole upright page through the line detector and the line reader."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from inkmill.ocr.detection import ABOVE, BELOW, boxes_of, find_lines
from inkmill.ocr.engines import LINE_DETECTOR, OwnOcr
from inkmill.ocr.line_reader import StripWord
from inkmill.ocr.strips import MARGIN, Baseline, cut_strip
from inkmill.printed.missed_lines import MIN_LINE_LENGTH, MIN_RUN_CONFIDENCE, Reading, runs_outside
from inkmill.printed.parts import level_parts
from inkmill.printed.reading_order import LevelLine, rows_in_order
from inkmill.vision.arrays import Array, Boxes, Pixels
from inkmill.vision.boxes import areas, intersections, sizes, transform_points
from inkmill.vision.orientation import Orientation
from inkmill.words import Word, confidence_of

_HARMLESS_SKEW = 2.5
"""The line detector follows lines that lean less."""
_MIN_CONFIDENCE, _MIN_SCRAP_CONFIDENCE, _MAX_SCRAP_LENGTH = 0.3, 0.45, 3
_MIN_UNREAD_WORD = 2
"""In line heights."""
_MAX_COVERED = 0.4
_MISSED = 2


@dataclass(frozen=True)
class FoundLines:
    """Those of one part of a page."""

    baselines: list[Baseline]
    strips: list[Pixels]
    sources: Array
    """0 for the page as it is, 1 for the page without its overlays, and `_MISSED` for ink beside the lines found."""
    to_page: Array
    skew: float


def find_page_lines(ocr: OwnOcr, images: Sequence[Pixels], size: tuple[int, int], lie: Orientation) -> list[FoundLines]:
    """`images` are the page of `size` at any scale, then the same without any overlays."""
    detector, found = ocr.models.network(LINE_DETECTOR), []
    for level, to_page, skew in level_parts(images, size, lie.skew, _HARMLESS_SKEW):
        lines = [find_lines(detector, image, lie.letter_height) for image in level]
        strips = [cut_strip(image, line) for image, own in zip(level, lines, strict=True) for line in own]
        detected = list(chain(*lines))
        boxes = np.reshape(list(map(_extent, detected)), (-1, 4))
        runs = [Baseline.filling(np.array(box)) for box in runs_outside(level[-1], boxes, lie.letter_height)]
        strips += [cut_strip(level[-1], run) for run in runs]
        sources = np.repeat([*range(len(lines)), _MISSED], [*map(len, lines), len(runs)])
        found.append(FoundLines(detected + runs, strips, sources, to_page, skew))
    return found


def _extent(line: Baseline) -> tuple[float, ...]:
    xs, ys, size = line
    return xs[0] - size / 2, ys.min() - ABOVE * size, xs[-1] + size / 2, ys.max() + BELOW * size


def read_page_lines(ocr: OwnOcr, parts: Sequence[FoundLines], size: tuple[int, int]) -> Reading:
    page = Reading([], [])
    for part in parts:
        readings, boxes = ocr.reader.read(part.strips), boxes_of(part.baselines, part.skew)
        kept = _without_rivals(boxes, readings, part.sources)
        lines, level = [], []
        for index in np.flatnonzero(kept):
            line, box = part.baselines[index], boxes[index]
            words = _on_page(readings[index], line, part.to_page, size)
            if _is_text(legible := [word for word in words if word.text], part.sources[index] == _MISSED):
                ends = [(word.left, word.right) for word in readings[index] if word.text]
                lines.append(legible)
                level.append(
                    LevelLine(
                        box[0] + (np.array(ends) - MARGIN) * line.pixel, box[1], box[3], [w.text for w in legible]
                    )
                )
                page.unread.extend(word.box for word in words if not word.text and _is_long(word, _MIN_UNREAD_WORD))
            elif sizes(box)[0] > MIN_LINE_LENGTH * sizes(box)[1]:
                whole = StripWord("", 0, 0, part.strips[index].shape[1], ())
                page.unread.append(_on_page([whole], line, part.to_page, size)[0].box)
        page.lines.extend([word for line, span in row for word in lines[line][span]] for row in rows_in_order(level))
    return page


def _is_text(words: Sequence[Word], was_missed: bool) -> bool:
    """Dirt and drawings read as a doubtful letter or two."""
    letters, confidence = sum(letter.isalnum() for word in words for letter in word.text), confidence_of(words)
    if was_missed:
        return letters > 1 and confidence >= MIN_RUN_CONFIDENCE
    return letters > 0 and confidence >= (_MIN_CONFIDENCE if letters > _MAX_SCRAP_LENGTH else _MIN_SCRAP_CONFIDENCE)


def _is_long(word: Word, heights: float) -> bool:
    x0, y0, x1, y1 = word.box
    return x1 - x0 > heights * (y1 - y0)


def _without_rivals(boxes: Boxes, readings: Sequence[Sequence[StripWord]], sources: Array) -> Array:
    """Of lines that were found both with and without the overlays, those that read best."""
    kept = np.ones(len(boxes), bool)
    merits = np.array([sum(len(word.text) * (word.confidence - 0.4) for word in words) for words in readings])
    for index in np.argsort(-merits, kind="stable") if (sources == 1).any() else ():
        if kept[index]:
            shared = intersections(boxes[[index]], boxes)[0] / np.minimum(areas(boxes), areas(boxes[index]))
            kept[(shared > _MAX_COVERED) & (sources != sources[index])] = False
    return kept


def _on_page(words: Sequence[StripWord], line: Baseline, to_page: Array, size: tuple[int, int]) -> list[Word]:
    xs, _ = line.points(np.reshape([(word.left, word.right) * 2 for word in words], (-1, 4)), np.array(0))
    ys = np.interp(xs, line.xs, line.ys) + line.size * np.array([-ABOVE, -ABOVE, BELOW, BELOW])
    corners = transform_points(np.stack([xs, ys], 2), to_page)
    boxes = np.hstack([corners.min(1), corners.max(1)]).round().clip(0, size * 2).astype(int).tolist()
    return [
        Word(word.text, tuple(box), word.confidence, word.alternatives) for word, box in zip(words, boxes, strict=True)
    ]
