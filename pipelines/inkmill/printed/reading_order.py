"""The order of a page's lines: prose runs down its columns, and anything else along its rows, as a table does."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from inkmill.vision.arrays import Array, Boxes
from inkmill.vision.boxes import areas, centres, hull, intersections, sizes

_MIN_PROSE_LENGTH, _MIN_PROSE_WORDS = 15, 3
_MIN_PAIRS, _MIN_RUNNING_SHARE = 3, 0.25
# Columns in capitals, or of a list, have no sentences to show. They must be long instead.
_MIN_LIST_PAIRS, _MIN_LIST_LENGTH, _MIN_LIST_SHARE = 8, 24, 0.7
_MAX_GAP = 1.3
"""In line heights. A running head stands further from the columns."""
_WIDE_SPACE, _NEARBY = 0.6, 8
"""In line heights."""
_CLEAR_SPACE = 1.4
"""In the usual spaces of its line."""
_MIN_WRAPPING_LINES = 6
_MAX_NEIGHBOURS = 24
"""In the order of height, among which a piece's neighbours are looked for."""


class _Gutter(NamedTuple):
    support: int
    x: float
    top: float
    bottom: float


class LevelLine(NamedTuple):
    """A line as it lies on a level page. It may run across a narrow gutter."""

    ends: Array
    """Of each word."""
    top: float
    bottom: float
    words: list[str]


Piece = tuple[int, slice]
"""The index of a line, and some of its words."""


def rows_in_order(lines: Sequence[LevelLine]) -> list[list[Piece]]:
    """The pieces that make each line of the text."""
    if not lines:
        return []
    pieces, boxes = zip(*_pieces(lines), strict=True)
    layout = _Layout(np.array(boxes), [" ".join(lines[index].words[span]) for index, span in pieces])
    return [[pieces[index] for index in row] for row in layout.rows()]


def _pieces(lines: Sequence[LevelLine]) -> Iterator[tuple[Piece, tuple[float, ...]]]:
    """With their boxes. Lines are cut where several lines nearby begin, or begin anew after a clear space."""
    starts = []
    for ends, top, bottom, _ in lines:
        spaces = ends[1:, 0] - ends[:-1, 1]
        usual = sorted(spaces.tolist() or [0])[len(spaces) // 2]
        is_clear = spaces > max(_CLEAR_SPACE * usual, _WIDE_SPACE * (bottom - top))
        starts += [(top, x) for x in (ends[0, 0], *ends[1:, 0][is_clear].tolist())]
    tops, xs = np.array(sorted(starts)).T
    for index, line in enumerate(lines):
        reach = _NEARBY * (line.bottom - line.top)
        near = slice(*np.searchsorted(tops, (line.top - reach, line.top + reach)))
        cuts = [(0, 0.0, line.ends[0, 0]), *_cuts(line, xs[near], tops[near]), (len(line.words), line.ends[-1, 1], 0.0)]
        for (first, _, left), (stop, right, _) in pairwise(cuts):
            yield (index, slice(first, stop)), (left, line.top, right, line.bottom)


def _cuts(line: LevelLine, xs: Array, tops: Array) -> Iterator[tuple[int, float, float]]:
    """Each word that opens another column, with the ends of the gutter before it. Lines begin at `xs` and `tops`."""
    height = line.bottom - line.top
    is_inside = (xs > line.ends[0, 1]) & (xs < line.ends[-1, 1])
    if is_inside.sum() < _MIN_PAIRS:
        return
    xs, drops = xs[is_inside], (tops[is_inside] - line.top) / height
    for word, (end, start) in enumerate(line.ends.ravel()[1:-1].reshape(-1, 2).tolist(), 1):
        if (
            start - end > _WIDE_SPACE * height
            and ((xs > end + height / 3) & (xs < start + height / 4)).sum() >= _MIN_PAIRS
        ):
            yield word, end, start
        elif start > line.ends[0, 0] + _NEARBY * height / 2:
            # Dirt may fill the gutter of one line.
            is_near = (xs > start - height / 4) & (xs < min(start + height, line.ends[word, 1])) & (np.abs(drops) < 3.5)
            if min((drops[is_near] < -0.5).sum(), (drops[is_near] > 0.5).sum()) >= 2:
                edge = float(np.median(xs[is_near]))
                yield word, min(end, edge - _WIDE_SPACE * height), edge


class _Layout:
    def __init__(self, boxes: Boxes, texts: Sequence[str]) -> None:
        self.boxes, self.middles, self.heights = boxes, centres(boxes), sizes(boxes)[:, 1]
        self.lengths = np.array(list(map(len, texts)))
        self.runs_on = np.array([text[:1].islower() for text in texts])
        self.is_prose = (self.lengths >= _MIN_PROSE_LENGTH) & np.array(
            [len(t.split()) >= _MIN_PROSE_WORDS for t in texts]
        )

    def _near_pairs(self, part: Array) -> Iterator[tuple[Array, Array]]:
        """Pieces, each with one that lies a little lower."""
        order = part[np.argsort(self.middles[part, 1])]
        return ((order[:-offset], order[offset:]) for offset in range(1, min(_MAX_NEIGHBOURS, len(part))))

    def _side_by_side(self, part: Array) -> Array:
        """Each line of prose with the nearest piece to its right, where that is prose too."""
        boxes, following, nearest = self.boxes, np.full(len(self.boxes), -1), np.full(len(self.boxes), np.inf)
        for upper, lower in self._near_pairs(part):
            is_level = boxes[lower, 1] < boxes[upper, 3]
            for own, other in ((upper, lower), (lower, upper)) if is_level.any() else ():
                gaps = boxes[other, 0] - boxes[own, 2]
                is_nearer = is_level & (gaps > 0) & (gaps < nearest[own])
                following[own[is_nearer]], nearest[own[is_nearer]] = other[is_nearer], gaps[is_nearer]
        lefts = np.flatnonzero(self.is_prose & (following >= 0) & self.is_prose[following])
        return np.column_stack([lefts, following[lefts]])

    def _stacks(self) -> list[Array]:
        """Lines of one size, each the only one straight under the last."""
        links = [np.zeros((0, 2), int)]
        for upper, lower in self._near_pairs(np.arange(len(self.boxes))):
            first, second, height = self.boxes[upper], self.boxes[lower], self.heights[upper]
            is_link = np.minimum(first[:, 2], second[:, 2]) - np.maximum(first[:, 0], second[:, 0]) > height
            is_link &= (second[:, 1] - first[:, 3] < 0.6 * height) & (np.abs(self.heights[lower] / height - 1) < 0.2)
            links.append(np.column_stack([upper, lower])[is_link])
        upper, lower = np.concatenate(links).T
        is_only = (np.bincount(upper)[upper] == 1) & (np.bincount(lower)[lower] == 1)
        below = dict(zip(upper[is_only].tolist(), lower[is_only].tolist(), strict=True))
        stacks = [[top] for top in sorted(below.keys() - below.values())]
        for stack in stacks:
            while stack[-1] in below:
                stack.append(below[stack[-1]])
        return list(map(np.array, stacks))

    def _insets(self) -> list[Array]:
        """Captions and quotations about which the columns run."""
        stacks = self._stacks()
        hulls = np.reshape([hull(self.boxes[stack]) for stack in stacks], (-1, 4))
        lengths = np.array(list(map(len, stacks)))
        wraps = [len(s) >= _MIN_WRAPPING_LINES and self.runs_on[s].mean() >= _MIN_RUNNING_SHARE for s in stacks]
        hosts = np.flatnonzero(wraps)
        covered = (intersections(hulls, hulls[hosts]) * (lengths[hosts] > 1.5 * lengths[:, None])).sum(1)
        return [stacks[index] for index in np.flatnonzero(covered > 0.5 * areas(hulls))]

    def rows(self) -> Iterator[list[int]]:
        """Each part of the page is split at its best gutter: into what lies above, left, right and below.

        Insets come last, where they break no sentence.
        """
        insets = self._insets()
        text = np.setdiff1d(np.arange(len(self.boxes)), [index for inset in insets for index in inset])
        parts, pairs = [*insets[::-1], text], self._side_by_side(text)
        while parts:
            part = parts.pop()
            if gutter := max(self._gutters(part, pairs[np.isin(pairs, part).all(1)]), default=None):
                x, y = self.middles[part].T
                side = np.select([y < gutter.top, y > gutter.bottom, x < gutter.x], [0, 3, 1], 2)
                parts += [part[side == number] for number in (3, 2, 1, 0)]
            else:
                yield from self._level_rows(part)

    def _gutters(self, part: Array, pairs: Array) -> Iterator[_Gutter]:
        if len(pairs) < _MIN_PAIRS:
            return
        starts, stops = self.boxes[pairs[:, 0], 2], self.boxes[pairs[:, 1], 0]
        step = np.median(self.heights[part]) / 4
        for x in np.unique((stops - np.minimum(stops - starts, 3 * step) / 2) // step) * step + step / 2:
            is_crossing = (self.boxes[part, 0] < x) & (x < self.boxes[part, 2]) & (self.lengths[part] > 2)
            walls, beside = np.sort(self.middles[part[is_crossing], 1]), part[~is_crossing]
            flanking = pairs[(starts <= x) & (x <= stops)]
            stretches = np.searchsorted(walls, self.middles[flanking, 1])
            for stretch in np.flatnonzero(np.bincount(stretches[:, 0]) >= _MIN_PAIRS):
                support = flanking[(stretches == stretch).all(1)]
                within = beside[np.searchsorted(walls, self.middles[beside, 1]) == stretch]
                if len(support) >= _MIN_PAIRS and self._are_columns(support, within):
                    yield _Gutter(len(support), float(x), *self._extent(support, within))

    def _are_columns(self, pairs: Array, within: Array) -> bool:
        if self.runs_on[pairs].mean(0).min() >= _MIN_RUNNING_SHARE:
            return True
        y = self.middles[within, 1]
        alongside = within[(y >= self.boxes[pairs, 1].min()) & (y <= self.boxes[pairs, 3].max())]
        return len(pairs) >= _MIN_LIST_PAIRS and (self.lengths[alongside] >= _MIN_LIST_LENGTH).mean() >= _MIN_LIST_SHARE

    def _extent(self, pairs: Array, within: Array) -> tuple[float, float]:
        """From the pairs up and down to the nearest blank bands."""
        boxes = self.boxes[within[np.argsort(self.boxes[within, 1])]]
        feet = np.maximum.accumulate(boxes[:, 3])
        bands = np.append(0, np.cumsum(boxes[1:, 1] - feet[:-1] > _MAX_GAP * np.median(self.heights[pairs])))
        first, last = bands[np.searchsorted(boxes[:, 1], np.sort(self.boxes[pairs, 1].ravel())[[0, -1]])]
        return float(boxes[bands == first, 1].min()), float(feet[bands == last].max())

    def _level_rows(self, part: Array) -> Iterator[list[int]]:
        boxes, row = self.boxes[part].tolist(), list[int]()
        for index in np.argsort(self.middles[part, 1]).tolist():
            if row and not _continues([boxes[each] for each in row], boxes[index]):
                yield part[sorted(row, key=boxes.__getitem__)].tolist()
                row = []
            row.append(index)
        if row:
            yield part[sorted(row, key=boxes.__getitem__)].tolist()


def _continues(row: list[list[float]], box: list[float]) -> bool:
    """Whether the box is level with its nearest neighbour in the row, and lies under none."""
    x0, y0, x1, y1 = box
    gap, top, bottom = min((max(left - x1, x0 - right), top, bottom) for left, top, right, bottom in row)
    height = min(y1 - y0, bottom - top)
    return gap > -height and min(y1, bottom) - max(y0, top) > 0.5 * height
