"""The rules and runs of print on a preprocessed page, found without reading it."""

from typing import NamedTuple

import cv2
import numpy as np

from inkmill.vision.arrays import Array, Boxes, Pixels
from inkmill.vision.boxes import areas, centres, intersections, sizes
from inkmill.vision.imaging import components

INK_LEVEL = 178
_RULE_LEVEL, _FAINT_LEVEL = 212, 228
_USUAL_EM = 22.0
_SQUEEZE = 4
"""Lines are sought in a mask this many times narrower than the page."""
_SHORTEST_RUN = 37
_SHORTEST_RULE = 75
_THICKEST_RULE = 6
_WIDEST_BREAK = 17
_RULE_CONTRAST = 5
_MAX_DOTS = 4
_LONGEST_LABEL = 24
"""In ems."""


class PageLines(NamedTuple):
    em: float
    """The size of the page's type in pixels, by which distances are judged."""
    rules: Boxes
    walls: Boxes
    """Upright rules."""
    phrases: Boxes
    """Runs of print on one line, parted by wide gaps and by the ends of rules."""
    labels: Array
    """Which phrases look like a label: they end in a colon or a bracket, or begin like `By:`."""


def find_layout(image: Pixels, marks: Boxes, bracketed_labels: bool) -> PageLines:
    """`marks` part phrases too, so that a caption does not run on into the signature beside it.

    `bracketed_labels` is for Chinese, Japanese and Korean, where a label may end in a bracket and no colon.
    """
    image = image[: len(image) // _SQUEEZE * _SQUEEZE, : image.shape[1] // _SQUEEZE * _SQUEEZE]
    faint, ink = darker(image, _RULE_LEVEL), darker(image, INK_LEVEL)
    horizontal, upright = _runs(faint), _runs(cv2.transpose(faint))
    walls = _outside(_thin_lines(upright, 1, _SHORTEST_RUN)[:, [1, 0, 3, 2]], marks)
    _erase(ink, horizontal, _outside(_thin_lines(horizontal, _WIDEST_BREAK, _SHORTEST_RULE), marks))
    _erase(ink.T, upright, walls[:, [1, 0, 3, 2]])
    blots = _blots(ink)
    width, height = sizes(blots).T
    lettered = height[(height >= 7) & (height < 70) & (width < 100)]
    em = float(np.clip(1.35 * np.percentile(lettered, 75), 17, 60)) if len(lettered) > 10 else _USUAL_EM

    # Dots, dashes and the scraps of a faxed rule line up with each other and with the solid runs.
    for x0, y0, x1, y1 in blots[height <= 5].tolist():
        horizontal[y0:y1, x0 // _SQUEEZE : (x1 - 1) // _SQUEEZE + 1] = 1
    rules = _outside(
        _thin_lines(horizontal | _faint_lines(image), _WIDEST_BREAK, _SHORTEST_RULE, least_inked=0.3), marks
    )
    rules = rules[[_stands_out(image, rule) for rule in rules.tolist()]]
    glyphs = blots[((height >= 0.3 * em) | ((width >= 0.5 * em) & (height > 5))) & (height < 1.8 * em)]
    glyphs = glyphs[sizes(glyphs)[:, 0] < 9 * em]
    phrases, last_glyphs = _phrases(glyphs, image.shape, em, rules, walls, marks)
    dots = blots[(np.maximum(width, height) < 0.33 * em) & (width * height >= 2)]
    return PageLines(em, rules, walls, phrases, _labels(phrases, last_glyphs, dots, em, bracketed_labels))


def darker(image: Pixels, grey: int) -> Pixels:
    return cv2.threshold(image, grey - 1, 255, cv2.THRESH_BINARY_INV)[1]


def _outside(lines: Boxes, marks: Boxes) -> Boxes:
    """Without the straight strokes of signatures. A long line low in a mark is more likely its rule."""
    inside = intersections(lines, marks) > 0.85 * areas(lines)[:, None]
    low = lines[:, 1, None] > marks[:, 1] + 0.55 * sizes(marks)[:, 1]
    return lines[~(inside & ~(low & (sizes(lines)[:, :1] > 130))).any(1)]


def _stands_out(image: Pixels, rule: list[int]) -> bool:
    """Specks line up by chance in a dirty patch of a copy. A rule has cleaner paper on one side at least."""
    x0, y0, x1, y1 = rule
    darkness = 255 - image[max(y0 - 8, 0) : y1 + 8, x0:x1].mean(1)
    return bool(darkness[6:-6].max(initial=0) > _RULE_CONTRAST * min(darkness[:5].mean(), darkness[-5:].mean()) + 8)


def _flat_kernel(pixels: int, rows: int = 1) -> Pixels:
    return np.ones((rows, pixels // _SQUEEZE | 1), np.uint8)


def _runs(mask: Pixels) -> Pixels:
    """The long horizontal runs of a mask, squeezed. Four set bytes in a row are one full word."""
    whole = (mask.view(np.uint32) == 0xFFFFFFFF).view(np.uint8)
    return cv2.morphologyEx(whole, cv2.MORPH_OPEN, _flat_kernel(_SHORTEST_RUN))


def _faint_lines(image: Pixels) -> Pixels:
    """Fine dots and hairlines, which show once the page is squeezed from the sides."""
    dark = (cv2.blur(image, (9, 1))[:, _SQUEEZE // 2 :: _SQUEEZE] < _FAINT_LEVEL).view(np.uint8)
    thick = cv2.dilate(cv2.erode(dark, np.ones((7, 1), np.uint8)), np.ones((13, 3), np.uint8))
    return cv2.morphologyEx(cv2.subtract(dark, thick), cv2.MORPH_OPEN, _flat_kernel(28))


def _erase(ink: Pixels, runs: Pixels, lines: Boxes) -> None:
    for x0, y0, x1, y1 in (lines // [_SQUEEZE, 1, _SQUEEZE, 1] + [-1, -2, 1, 2]).clip(0).tolist():
        covered = cv2.dilate(runs[y0:y1, x0:x1], np.ones((3, 3), np.uint8)).repeat(_SQUEEZE, 1)
        ink[y0:y1, x0 * _SQUEEZE : x1 * _SQUEEZE][covered > 0] = 0


def _blots(mask: Pixels) -> Boxes:
    stats = components(mask)[1][1:, :4]
    return np.hstack([stats[:, :2], stats[:, :2] + stats[:, 2:]])


def _thin_lines(runs: Pixels, widest_break: int, shortest: int, least_inked: float = 0.5) -> Boxes:
    """The long, horizontal, thin things that squeezed `runs` make when short breaks are bridged, in whole pixels."""
    bridged = cv2.erode(cv2.dilate(runs, _flat_kernel(widest_break, 3)), _flat_kernel(widest_break))
    # Strokes and letters that touch a line fall away.
    bridged = cv2.morphologyEx(bridged, cv2.MORPH_OPEN, _flat_kernel(shortest))
    lines = []
    for outline in cv2.findContours(bridged, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, width, height = cv2.boundingRect(outline)
        held = runs[y : y + height, x : x + width] & bridged[y : y + height, x : x + width]
        if (rows := _rows_of_line(held, least_inked)) is not None:
            lines.append((x * _SQUEEZE, y + rows[0], (x + width) * _SQUEEZE, y + rows[-1] + 1))
    return np.array(lines, int).reshape(-1, 4)


def _rows_of_line(held: Pixels, least_inked: float) -> Array | None:
    """The rows of a squeezed patch that a thin line takes up, if it holds one."""
    thickness, lengths, width = held.sum(0), held.sum(1), held.shape[1]
    if (thickness > 0).mean() >= least_inked and (thickness <= _THICKEST_RULE).mean() > 0.35:
        # A skewed line fills its rows evenly; a pen stroke along a horizontal one does not.
        rows = np.flatnonzero(lengths >= 0.5 * lengths.max())
        if rows[-1] - rows[0] < 10 + 0.04 * width * _SQUEEZE:
            return rows
    # Under a heavy stroke, the rule is the few rows that run the whole way.
    rows = np.flatnonzero(lengths >= 0.95 * width)
    return rows if 0 < len(rows) <= _THICKEST_RULE // 2 + 1 and width * _SQUEEZE > 2 * _SHORTEST_RULE else None


def _phrases(
    glyphs: Boxes, shape: tuple[int, ...], em: float, rules: Boxes, walls: Boxes, marks: Boxes
) -> tuple[Boxes, Boxes]:
    """The phrases from the top down, and the last glyph of each. The work is done at half size."""
    cores = np.zeros((shape[0] // 2 + 1, shape[1] // 2 + 1), np.uint8)
    # Without their tips, the letters of neighbouring lines do not touch.
    tips = np.outer(sizes(glyphs)[:, 1] * 0.22, [0, 1, 0, -1])
    for x0, y0, x1, y1 in ((glyphs + tips) / 2 + [0, 0, 1, 1]).astype(int).tolist():
        cores[y0:y1, x0:x1] = 1
    joined = cv2.morphologyEx(cores, cv2.MORPH_CLOSE, np.ones((1, round(0.55 * em) | 1), np.uint8))
    ends = [(x - 5, y - em, x + 5, y + 0.3 * em) for x0, y, x1, _ in rules.tolist() for x in (x0, x1)]
    edges = [(x0 - 6, y0, x0 + 6, y0 + 0.75 * (y1 - y0)) for x0, y0, _, y1 in marks.tolist()]
    words = cv2.morphologyEx(cores, cv2.MORPH_CLOSE, np.ones((1, 3), np.uint8))
    for x0, y0, x1, y1 in (np.array([*ends, *walls]).reshape(-1, 4) / 2 + [0, 0, 1, 1]).clip(0).astype(int):
        joined[y0:y1, x0:x1] = cores[y0:y1, x0:x1]
    for x0, y0, x1, y1 in (np.array(edges).reshape(-1, 4) / 2).clip(0).astype(int):
        joined[y0:y1, x0:x1] = np.minimum(joined[y0:y1, x0:x1], words[y0:y1, x0:x1])
    count, labels = cv2.connectedComponents(joined)
    owners = labels[tuple((centres(glyphs)[:, ::-1] / 2).astype(int).T)]
    phrases = np.tile([shape[1], shape[0], 0, 0], (count, 1))
    np.minimum.at(phrases[:, :2], owners, glyphs[:, :2])
    np.maximum.at(phrases[:, 2:], owners, glyphs[:, 2:])
    last, rightwards = np.zeros_like(phrases), np.argsort(glyphs[:, 2])
    last[owners[rightwards]] = glyphs[rightwards]
    kept = np.flatnonzero((sizes(phrases) >= 0.4 * em).all(1))
    kept = kept[np.argsort(phrases[kept, 1], kind="stable")]
    return phrases[kept], last[kept]


def _labels(phrases: Boxes, last_glyphs: Boxes, dots: Boxes, em: float, bracketed: bool) -> Array:
    width, height = sizes(last_glyphs).T
    short = sizes(phrases)[:, 0] < _LONGEST_LABEL * em
    labels = short & (height > 0.78 * em) & (width < 0.37 * height) & bracketed
    xs, ys = centres(dots).T
    for index in np.flatnonzero(short & ~labels):
        x0, y0, x1, y1 = phrases[index]
        at_end, after_by = (xs > x1 - 0.15 * em) & (xs < x1 + em), (xs > x0 + 0.8 * em) & (xs < x0 + 1.6 * em)
        near = (at_end | after_by) & (ys > y0) & (ys < y1 + 2)
        # Among many specks, two always stand like a colon.
        if (near & (ys < y1 - 0.15 * em)).sum() > _MAX_DOTS:
            continue
        across, down = np.abs(xs[near] - xs[near, None]), ys[near] - ys[near, None]
        labels[index] = ((across <= 0.12 * em) & (down > 0.2 * em) & (down < 0.65 * em)).any()
    return labels
