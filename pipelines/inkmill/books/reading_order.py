"""The reading order of a page: margins apart, then blocks, lines, and the punctuation within them."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from inkmill.books.blocks import deskew, split_blocks
from inkmill.books.columns import CENTRE, order_columns
from inkmill.books.links import Linker
from inkmill.books.roles import (
    BODY,
    GLOSS,
    HORIZONTAL,
    IN_MARGIN,
    LEFT_TO_RIGHT,
    MARGIN,
    MIN_CONFIDENT_SCORE,
    NOTE,
    PUNCTUATION_MARK,
    RIGHT_TO_LEFT,
    TOP_TO_BOTTOM,
    WORD,
    is_word,
)
from inkmill.books.state import BookState, ReadingOrder
from inkmill.vision.arrays import Array, Boxes
from inkmill.vision.boxes import around, centres, sizes

MIN_MARGIN_PROBABILITY = 0.55
MARGIN_BLOCK = -1
_AT_ONCE = 200
# Each takes a point to where the line runs down and the next one lies to the left.
_AS_COLUMNS = {
    TOP_TO_BOTTOM: np.array([[1, 0], [0, 1]]),
    LEFT_TO_RIGHT: np.array([[0, 1], [-1, 0]]),
    RIGHT_TO_LEFT: np.array([[0, -1], [-1, 0]]),
}


class Block(NamedTuple):
    """Its boxes are turned so that its lines run down."""

    number: int
    direction: int
    characters: Array
    """Into the detections."""
    inputs: tuple[Boxes, Array, Array]
    """The characters' boxes, note shares and scores."""
    marks: Array
    mark_boxes: Boxes


def lay_out(state: BookState, skew: float, linker: Linker, directions: Mapping[int, int] | None = None) -> ReadingOrder:
    """`directions` overrules the detector for those blocks. Margins come last."""
    rows, line = [np.zeros((0, len(ReadingOrder._fields)), int)], 0
    for block in blocks_of(state, skew, directions):
        indices, lines, sides = _in_order(block, linker)
        if block.number == MARGIN_BLOCK or block.direction != TOP_TO_BOTTOM:
            sides = np.full(len(indices), CENTRE)
        roles = MARGIN if block.number == MARGIN_BLOCK else np.where(sides == CENTRE, BODY, NOTE)
        rows.append(
            np.column_stack(np.broadcast_arrays(indices, line + lines, roles, sides, block.number, block.direction))
        )
        line += lines[-1] + 1
    return ReadingOrder(*np.concatenate(rows).T)


def blocks_of(state: BookState, skew: float, directions: Mapping[int, int] | None = None) -> Iterator[Block]:
    found, horizontal = state.characters, state.attributes[:, HORIZONTAL]
    boxes, kinds = deskew(found.boxes, skew), found.class_shares.argmax(1)
    # A run of Latin takes one place in its line, however long it is.
    boxes[kinds == WORD] = around(centres(boxes), sizes(boxes).min(1, keepdims=True))[kinds == WORD]
    in_margin = margin_probabilities(state, boxes) > MIN_MARGIN_PROBABILITY
    text = np.flatnonzero(~in_margin)
    sure = (found.scores > MIN_CONFIDENT_SCORE) & (kinds != PUNCTUATION_MARK)
    is_level = bool(horizontal[sure & ~in_margin].sum() > 0.5 * (sure & ~in_margin).sum())
    borders = deskew(state.areas.borders, skew)
    parts = []
    for number, block in enumerate(split_blocks(boxes[text], sure[text], borders, boxes[in_margin & sure], is_level)):
        members = text[block]
        direction = _direction(boxes[members[sure[members]]], horizontal[members[sure[members]]], is_level)
        parts.append((number, members, (directions or {}).get(number, direction)))
    lies_level = (horizontal > 0.5) | (kinds == WORD)
    parts.append((MARGIN_BLOCK, np.flatnonzero(in_margin & ~lies_level), TOP_TO_BOTTOM))
    parts.append((MARGIN_BLOCK, np.flatnonzero(in_margin & lies_level), LEFT_TO_RIGHT))
    for number, members, direction in parts:
        is_mark, turn = kinds[members] == PUNCTUATION_MARK, _AS_COLUMNS[direction]
        if len(characters := members[~is_mark]):
            turned = around(centres(boxes[members]) @ turn, sizes(boxes[members]) @ np.abs(turn))
            notes = found.class_shares[characters, NOTE] * (direction == TOP_TO_BOTTOM)
            inputs = turned[~is_mark], notes, found.scores[characters]
            yield Block(number, direction, characters, inputs, members[is_mark], turned[is_mark])


def margin_probabilities(state: BookState, boxes: Boxes) -> Array:
    """The detector's votes, pooled along each line: it sees best near a fishtail or the frame. `boxes` are deskewed."""
    found, votes = state.characters, state.attributes[:, IN_MARGIN]
    is_gloss = found.class_shares[:, GLOSS] > 0.5
    pooled, middles, extents = votes.copy(), centres(boxes), sizes(boxes).max(1)
    weights = found.scores**2 * ~is_gloss
    level = (state.attributes[:, HORIZONTAL] > 0.5).astype(int)
    doubted = np.flatnonzero(votes > 0.02)
    for start in range(0, len(doubted), _AT_ONCE):
        some = doubted[start : start + _AT_ONCE]
        distances = np.abs(middles[some, None] - middles) / extents[some, None, None]
        across, along = (np.where(level[some, None] == axis, distances[..., 0], distances[..., 1]) for axis in (0, 1))
        near = weights * (across < 0.45) * (level[some, None] == level) / (1 + (along / 8) ** 2)
        pooled[some] = near @ votes / near.sum(1).clip(1e-6)
    # A number that stands by itself is the page's.
    sure = found.scores > MIN_CONFIDENT_SCORE
    for word in np.flatnonzero(is_word(found) & (sizes(found.boxes).max(1) < 3 * sizes(found.boxes).min(1))):
        if (np.abs(middles[sure] - middles[word]).max(1) < 2.5 * extents[word]).sum() <= 1:
            pooled[word] = 1
    return np.where(is_gloss, 1, pooled)


def _direction(boxes: Boxes, horizontal: Array, page_is_level: bool) -> int:
    """One row among columns is a heading or a caption, and reads as they follow each other."""
    if len(boxes) < 2:
        return LEFT_TO_RIGHT if page_is_level else TOP_TO_BOTTOM
    if np.ptp(centres(boxes)[:, 1]) < 0.6 * np.median(sizes(boxes)):
        return LEFT_TO_RIGHT if page_is_level else RIGHT_TO_LEFT
    return LEFT_TO_RIGHT if horizontal.mean() > 0.5 else TOP_TO_BOTTOM


def _in_order(block: Block, linker: Linker) -> tuple[Array, Array, Array]:
    """Its characters and marks, each with the number of its line and its side of that."""
    columns = order_columns(block.inputs[0], linker(*block.inputs))
    places, sides = np.concatenate(columns).T
    indices, lines = block.characters[places], np.repeat(np.arange(len(columns)), list(map(len, columns)))
    if not len(block.marks):
        return indices, lines, sides
    boxes = block.inputs[0][places]
    hosts = _hosts(block.mark_boxes, boxes, 0.2 if block.direction == TOP_TO_BOTTOM else -0.1)
    # A stop beside a character follows it, even if it is level with its middle.
    offsets = (centres(block.mark_boxes) - centres(boxes[hosts]) + 0.35 * sizes(boxes[hosts]))[:, 1]
    owners = np.append(np.arange(len(indices)), hosts)
    order = np.lexsort((np.append(np.zeros(len(indices)), offsets), owners))
    return np.append(indices, block.marks)[order], lines[owners[order]], sides[owners[order]]


def _hosts(marks: Boxes, characters: Boxes, usual_offset: float) -> Array:
    """The nearest character in each mark's column. A mark stands `usual_offset` widths right of its middle."""
    places = centres(characters) + np.outer(sizes(characters).max(1), (usual_offset, 0))
    return np.concatenate(
        [
            (np.abs(some[:, None] - places) @ (3, 1)).argmin(1)
            for some in np.array_split(centres(marks), 1 + len(marks) // _AT_ONCE)
        ]
    )
