"""The spaces on a page that might be places to sign, judged by shape alone. Captions decide later."""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from inkmill.signatures.places.page_lines import PageLines
from inkmill.vision.arrays import Array, Boxes
from inkmill.vision.boxes import areas, centres, intersections, sizes

# Distances are in ems.
_HEADROOM = 3.0
_NARROWEST = 4.0
_SHARED_RULE = 22.0
_WIDEST_BLANK = 16.0
_MARGIN_SHARE = 0.075


class Shape(IntEnum):
    """What suggests a slot."""

    TEMPLATE = 0
    PDF_FIELD = 1
    RULE = 2
    UNDERLINE = 3
    """A rule with print along all of it, which may be a typed signature."""
    CELL = 4
    LABEL = 5
    """Blank space after a label."""
    MARK = 6
    GAP = 7
    """Blank space over a short line of print, where a rule was left out or has faded."""


class Slot(NamedTuple):
    x0: int
    top: int
    x1: int
    base: int
    """The line that one writes on."""
    shape: int
    source: int = -1
    """Which phrase, mark or given field it comes from."""

    def zone(self, em: float) -> Array:
        """What the classifier looks at."""
        slack = 0.5 * em if self.shape > Shape.PDF_FIELD else 0.0
        return np.array([self.x0, self.top, self.x1, self.base + slack])


def shared_width(boxes: Boxes, x0: float, x1: float) -> Array:
    return (np.minimum(boxes[:, 2], x1) - np.maximum(boxes[:, 0], x0)).clip(0)


def printed(layout: PageLines, marks: Boxes) -> Array:
    """Which phrases are not just pieces of a signature."""
    # The name or caption beneath a signature often lies in the foot of its box.
    bodies = marks - np.outer(sizes(marks)[:, 1], [0, 0, 0, 0.2])
    return layout.labels | (intersections(layout.phrases, bodies).sum(1) < 0.7 * areas(layout.phrases))


def find_slots(layout: PageLines, marks: Boxes, page_shape: Sequence[int], every_label: bool = False) -> list[Slot]:
    """With `every_label`, for a page whose text is free to read, any short phrase may be a label."""
    is_print = printed(layout, marks)
    slots = list(_ruled(layout, is_print, marks, page_shape))
    if not every_label and all(slot.shape == Shape.UNDERLINE for slot in slots) and not len(marks):
        slots = []
    slots += _labelled(layout, is_print, page_shape[1], every_label, marks)
    for index, (x0, y0, x1, y1) in enumerate(marks.round().astype(int).tolist()):
        slots.append(Slot(x0, y0, x1, round(y0 + 0.75 * (y1 - y0)), Shape.MARK, index))
    is_likely = len(marks) or any(slot.shape == Shape.RULE for slot in slots)
    return [*slots, *_gaps(layout, is_print, marks)] if is_likely else slots


def _ruled(layout: PageLines, is_print: Array, marks: Boxes, page_shape: Sequence[int]) -> Iterator[Slot]:
    em, phrases, labels = layout.em, layout.phrases[is_print], layout.labels[is_print]
    for x0, x1, base, ceiling in _floors(layout, phrases, marks):
        if x1 - x0 < _NARROWEST * em:
            continue
        widths = shared_width(phrases, x0, x1)
        same_row = (phrases[:, 3] > base - 0.8 * em) & (phrases[:, 1] < base - 0.25 * em)
        if ceiling is not None:
            same_row = (phrases[:, 1] > ceiling) & (phrases[:, 1] < base)
        marked = ((shared_width(marks, x0, x1) > 0) & (marks[:, 1] < base) & (marks[:, 3] > base - 2 * em)).any()
        before = same_row & (np.abs(phrases[:, 2] - x0 + em) < 1.5 * em)
        in_margin = not _MARGIN_SHARE < base / page_shape[0] < 1 - _MARGIN_SHARE and x1 - x0 > 0.5 * page_shape[1]
        if in_margin and not marked and not before.any():
            continue
        covered = widths[same_row].sum() / (x1 - x0)
        if ceiling is not None:
            roomy = base - ceiling > 2 * em and x1 - x0 > 7 * em and same_row.sum() <= 5
            if base - ceiling > 1.1 * em and (marked or covered == 0 or roomy):
                yield Slot(x0, max(ceiling + 3, round(base - 2 * _HEADROOM * em)), x1, base, Shape.CELL)
            continue
        underline = covered > 0.75 and not marked and not (before & labels).any()
        yield Slot(x0, _top(layout, x0, x1, base), x1, base, Shape.UNDERLINE if underline else Shape.RULE)


def _floors(layout: PageLines, phrases: Boxes, marks: Boxes) -> Iterator[tuple[int, int, int, int | None]]:
    """Start, end and height of each stretch of rule that one could write on, and its ceiling if it is in a table."""
    em, walls = layout.em, layout.walls
    rule_ys, across = centres(layout.rules)[:, 1], centres(walls)[:, 0]
    ruled_at_top = (np.abs(walls[:, 1, None] - rule_ys) < 0.6 * em).any(1)
    for x0, y0, x1, y1 in _mended(layout.rules, phrases, marks, em):
        base = (y0 + y1) // 2
        meeting = ruled_at_top & (across > x0 - 9) & (across < x1 + 9) & (walls[:, 1] < y1 + 6) & (walls[:, 3] > y0 - 6)
        at_ends = meeting & ((across < x0 + 9) | (across > x1 - 9))
        rising = meeting & (walls[:, 1] < y0 - 0.8 * em)
        if at_ends.sum() >= 2 or (meeting & (walls[:, 3] - walls[:, 1] > 5 * em)).any():
            posts = sorted({x0, x1, *across[rising].astype(int).tolist()}) if rising.any() else []
            for start, end in pairwise(posts):
                over = (shared_width(layout.rules, start, end) > 0.8 * (end - start)) & (rule_ys < y0 - 3)
                yield start + 3, end - 3, base, int(rule_ys[over].max(initial=0))
            continue
        # One long rule may serve several captions, such as `Signature` and `Date`.
        under = (phrases[:, 1] > base - 0.2 * em) & (phrases[:, 1] < base + em) & (shared_width(phrases, x0, x1) > 0)
        captions = sorted(phrases[under].tolist()) if x1 - x0 > _SHARED_RULE * em else []
        cuts = [after[0] - 5 for before, after in pairwise(captions) if after[0] - before[2] > 3 * em]
        for start, end in pairwise([x0, *cuts, x1]):
            yield start, end, base, None


def _mended(rules: Boxes, phrases: Boxes, marks: Boxes, em: float) -> list[list[int]]:
    """The rules, joined where a signature's strokes or a fax have broken one."""
    mended: list[list[int]] = []
    for x0, y0, x1, y1 in sorted(rules.tolist()):
        pieces = [rule for rule in mended if abs(rule[1] + rule[3] - y0 - y1) < 12 and x0 - rule[2] < 5 * em]
        if pieces:
            end = pieces[-1][2]
            crossed = (
                (marks[:, 0] < end + em) & (marks[:, 2] > x0 - em) & (marks[:, 1] < y0) & (marks[:, 3] > y0 - em / 2)
            )
            # A caption before or under the second piece makes it a rule of its own.
            starting = (phrases[:, 0] > end - em / 2) & (phrases[:, 0] < x1) & (np.abs(phrases[:, 1] - y0) < 1.2 * em)
            if crossed.any() or (x0 - end < 3 * em and not starting.any()):
                pieces[-1][2] = max(x1, end)
                continue
        mended.append([x0, y0, x1, y1])
    return mended


def _top(layout: PageLines, x0: int, x1: int, base: int) -> int:
    over = (shared_width(layout.rules, x0, x1) > 0.5 * (x1 - x0)) & (layout.rules[:, 3] < base - layout.em)
    return int(max(base - _HEADROOM * layout.em, layout.rules[over, 3].max(initial=0) + 0.2 * layout.em))


def _labelled(layout: PageLines, is_print: Array, page_width: int, every_label: bool, marks: Boxes) -> Iterator[Slot]:
    em, phrases = layout.em, layout.phrases
    width = sizes(phrases)[:, 0]
    for index in np.flatnonzero(is_print & (width < 24 * em) & (width > 0.8 * em)).tolist():
        x0, y0, x1, y1 = phrases[index].tolist()
        after = is_print & (phrases[:, 0] >= x1) & (phrases[:, 1] < y1) & (phrases[:, 3] > y0)
        end = int(min(phrases[after, 0].min(initial=page_width), x1 + _WIDEST_BLANK * em))
        walls = layout.walls[(layout.walls[:, 1] < y0) & (layout.walls[:, 3] > y1), 0]
        boxed = ((walls < x0) & (walls > x0 - 1.5 * em)).any() and end - x1 > 7 * em and width[index] < 12 * em
        beside_mark = (
            (marks[:, 1] < y1 - 0.5 * em) & (marks[:, 3] > y0 + 0.5 * em) & (shared_width(marks, x0 + em, x1 - em) == 0)
        ).any()
        close = (phrases[:, 3] > y0 - 0.7 * em) & (phrases[:, 1] < y1 + 0.7 * em)
        in_paragraph = (close & (shared_width(phrases, x0, x1 + 22 * em) > 26 * em)).any()
        if (layout.labels[index] or boxed or every_label or beside_mark) and not in_paragraph:
            end = min(int(x1 + _WIDEST_BLANK * em), page_width) if end - x1 < _NARROWEST * em else end
            yield Slot(x1, round(y0 - 1.5 * em), end, round(y1 + (0.8 if boxed else 0.3) * em), Shape.LABEL, index)


def _gaps(layout: PageLines, is_print: Array, marks: Boxes) -> Iterator[Slot]:
    em, phrases = layout.em, layout.phrases
    width = sizes(phrases)[:, 0]
    chosen = np.flatnonzero(is_print & (width > 3 * em) & (width < 16 * em) & (phrases[:, 1] > 10 * em))
    x0, top, x1, _ = phrases[chosen].T
    spaces = np.column_stack([x0, top - 2 * em, np.maximum(x1, x0 + 9 * em), top - 2])
    clear = ~intersections(spaces, np.vstack([phrases, layout.rules, marks])).any(1)
    for index, (left, _, right, base) in zip(chosen[clear].tolist(), spaces[clear].astype(int).tolist(), strict=True):
        yield Slot(left, round(base - _HEADROOM * em), right, round(base - 0.2 * em), Shape.GAP, index)


def misfit(slot: Slot, box: Array, em: float) -> float:
    """How badly a mark sits in a slot: 0 when it rests on the line, and infinite when it is somewhere else."""
    x0, y0, x1, y1 = box.tolist()
    shared = (min(x1, slot.x1) - max(x0, slot.x0)) / max(1, min(x1 - x0, slot.x1 - slot.x0))
    height = y1 - y0
    if slot.shape in (Shape.TEMPLATE, Shape.PDF_FIELD, Shape.CELL):
        inside = (min(y1, slot.base) - max(y0, slot.top)) / max(1, min(height, slot.base - slot.top))
        off = abs((y0 + y1) - (slot.top + slot.base)) / (2 * max(height, slot.base - slot.top))
        return off + 1 - shared if min(shared, inside) > 0.4 else np.inf
    # Where no rule is drawn, people also sign under the label.
    lowest = slot.base + (1.5 * em if slot.shape == Shape.LABEL else -0.12 * height)
    if shared < 0.35 or y0 > lowest or y1 < slot.base - 2.2 * em:
        return np.inf
    return abs(slot.base - (y0 + 0.75 * height)) / max(height, 2.5 * em) + (1 - shared) / 2
