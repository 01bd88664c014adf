"""Where a box belongs among a page's lines: in which tier, in which line, and between which units."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from inkmill.page import Box, Region
from inkmill.words import enclosing

MARGIN = "margin"
DOWN, UP, RIGHTWARD, LEFTWARD = "ttb", "btt", "ltr", "rtl"
BACKWARD = (UP, LEFTWARD)
"""The directions in which a coordinate falls along the line."""
_MIN_ALIGNED_SHARE = 0.3
_MIN_CROSSING_RATIO = 1.5
_TIER_WEIGHT = 3
"""A box beyond the ends of a block's lines is that much less likely to belong to it than one beside them."""


@dataclass(eq=False)
class Line:
    region: Region | None
    """None for a unit that stands alone."""
    units: list[Region]
    direction: str
    box: Box
    changed: bool = False

    @property
    def axis(self) -> int:
        """Along which it runs: 0 for x, 1 for y."""
        return axis_of(self.direction)

    @property
    def block(self) -> int | None:
        """Its number, where the pipeline gives one."""
        return (self.region.details or {}).get("block") if self.region else None

    @property
    def in_margin(self) -> bool:
        return bool(self.region and self.region.label == MARGIN)


def axis_of(direction: str) -> int:
    return int(direction in (DOWN, UP))


def middle(box: Box, axis: int) -> float:
    return (box[axis] + box[axis + 2]) / 2


def extent(box: Box, axis: int) -> int:
    return box[axis + 2] - box[axis]


def gap(one: Box, other: Box, axis: int) -> int:
    """Negative where they overlap."""
    return max(one[axis], other[axis]) - min(one[axis + 2], other[axis + 2])


def is_aligned(box: Box, other: Box, axis: int) -> bool:
    """Whether `box` lies in the row or column that runs through `other` along `axis`."""
    return -gap(box, other, 1 - axis) > _MIN_ALIGNED_SHARE * extent(box, 1 - axis)


def advance(box: Box, direction: str) -> float:
    """Grows along a line."""
    place = middle(box, axis_of(direction))
    return -place if direction in BACKWARD else place


def line_advance(box: Box, direction: str) -> float:
    """Grows from one line to the next: columns go leftward, and rows downward."""
    return -middle(box, 0) if direction == DOWN else middle(box, 1 - axis_of(direction))


def blocks_of(lines: Sequence[Line]) -> list[list[Line]]:
    """Tiers, or columns of print: a new one begins where reading starts over. Margins belong to none."""
    blocks: list[list[Line]] = []
    for line in (line for line in lines if not line.in_margin):
        if blocks and _continues(blocks[-1][-1], line):
            blocks[-1].append(line)
        else:
            blocks.append([line])
    return blocks


def line_for(box: Box, lines: Sequence[Line]) -> Line | None:
    """The nearest line of the box's own tier, or of the margin, that the box is in line with."""
    candidates = [line for line in lines if line.in_margin]
    if blocks := blocks_of(lines):
        own = _nearest(box, blocks)
        candidates += [line for block in blocks if block is own or _same_tier(block, own) for line in block]
    aligned = [line for line in candidates if line.region and is_aligned(box, line.box, line.axis)]

    def distance(line: Line) -> float:
        across = 1 - line.axis
        return max(0, gap(box, line.box, line.axis)) + abs(middle(box, across) - middle(line.box, across))

    return min(aligned, key=distance, default=None)


def direction_at(box: Box, lines: Sequence[Line]) -> str | None:
    """That of the nearest block."""
    return _nearest(box, blocks)[0].direction if (blocks := blocks_of(lines)) else None


def direction_of_run(box: Box, lines: Sequence[Line], usual: str) -> str:
    """Of several units that fill a box. It is that of the lines around them, unless the box lies across those."""
    line = line_for(box, lines)
    direction = line.direction if line else direction_at(box, lines) or usual
    axis = axis_of(direction)
    widest = max(extent(box, axis), extent(line.box, 1 - axis) if line else 0)
    if extent(box, 1 - axis) <= _MIN_CROSSING_RATIO * widest:
        return direction
    # Over columns, a heading is read from the right.
    return LEFTWARD if axis else DOWN


def index_of_line(box: Box, direction: str, lines: Sequence[Line]) -> int:
    """Where a new line of text goes in reading order. One that runs across a block goes before or after it."""
    if not (blocks := blocks_of(lines)):
        return 0
    block = _nearest(box, blocks)
    if axis_of(direction) != block[0].axis:
        hull, own = enclosing(line.box for line in block), block[0].direction
        return lines.index(block[0]) if advance(box, own) < advance(hull, own) else lines.index(block[-1]) + 1
    for line in block:
        if line_advance(line.box, line.direction) > line_advance(box, line.direction):
            return lines.index(line)
    return lines.index(block[-1]) + 1


def index_in_line(box: Box, units: Sequence[Region], direction: str) -> int:
    """After the last unit that comes before it."""
    earlier = [at for at, unit in enumerate(units) if advance(unit.box, direction) < advance(box, direction)]
    return earlier[-1] + 1 if earlier else 0


def _continues(last: Line, line: Line) -> bool:
    if None not in (last.block, line.block) and last.block != line.block:
        return False
    moves_on = line_advance(line.box, line.direction) - line_advance(last.box, line.direction)
    return line.direction == last.direction and moves_on > extent(line.box, 1 - line.axis) / 3


def _nearest(box: Box, blocks: Sequence[list[Line]]) -> list[Line]:
    def distance(block: list[Line]) -> int:
        hull, axis = enclosing(line.box for line in block), block[0].axis
        return _TIER_WEIGHT * max(0, gap(box, hull, axis)) + max(0, gap(box, hull, 1 - axis))

    return min(blocks, key=distance)


def _same_tier(block: Sequence[Line], other: Sequence[Line]) -> bool:
    axis, hulls = other[0].axis, [enclosing(line.box for line in lines) for lines in (block, other)]
    shared = -gap(hulls[0], hulls[1], axis)
    return block[0].axis == axis and shared > min(extent(hull, axis) for hull in hulls) / 2
