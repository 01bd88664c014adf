"""From the links between one block's characters to its columns, with double-row notes in their place."""

from collections import defaultdict
from heapq import heapify, heappop, heappush
from itertools import combinations
from statistics import fmean

import numpy as np

from inkmill.books.links import Links
from inkmill.vision.arrays import Array, Boxes
from inkmill.vision.boxes import centres

LEFT, CENTRE, RIGHT = -1, 0, 1
_MAX_VOTE = 6
"""As a logit, so that no one link outvotes many."""


def order_columns(boxes: Boxes, links: Links) -> list[list[tuple[int, int]]]:
    """Columns from right to left, each a list of (character, side) in reading order."""
    chains, row_of = _chains(links), np.empty(len(boxes), int)
    row_of[np.concatenate(chains)] = np.arange(len(chains)).repeat(list(map(len, chains)))
    sides = np.argmax([np.bincount(row_of, logits) for logits in links.sides.T], 0).tolist()
    xs, ys = centres(boxes).T.tolist()
    lines = ([(chains[row], sides[row] + LEFT) for row in group] for group in _lines(row_of, links))
    columns = [_read_down(_side_by_side(rows, xs, ys), ys) for rows in lines]
    return sorted(columns, key=lambda column: -sum(xs[glyph] for glyph, _ in column) / len(column))


def _chains(links: Links) -> list[list[int]]:
    """Each character leads to its likeliest successor, unless another has a better claim to that."""
    own, logits, below = np.arange(len(links.follows)), links.follows[:, 1::2], links.neighbours[:, 1::2]
    logits = np.where(below == own[:, None], -np.inf, logits)
    best, below = logits.max(1), below[own, logits.argmax(1)]
    claimants = np.argsort(-best, kind="stable")[: (best > 0).sum()]
    claimed, first = np.unique(below[claimants], return_index=True)
    following = dict(zip(claimants[first].tolist(), claimed.tolist(), strict=True))
    chains = [[start] for start in np.delete(own, claimed).tolist()]
    for chain in chains:
        while chain[-1] in following:
            chain.append(following[chain[-1]])
    return chains


def _lines(row_of: Array, links: Links) -> list[list[int]]:
    """Greedy additive edge contraction: the two groups of rows with the most votes for one line are joined."""
    count, others = row_of.max() + 1, row_of[links.neighbours]
    apart = others != row_of[:, None]
    keys = np.minimum(others, row_of[:, None]) * count + np.maximum(others, row_of[:, None])
    pairs, inverse = np.unique(keys[apart], return_inverse=True)
    totals = np.bincount(inverse, links.same_line[apart].clip(-_MAX_VOTE, _MAX_VOTE), len(pairs))
    votes: list[dict[int, float]] = [defaultdict(float) for _ in range(count)]
    queue, groups = [], {row: [row] for row in range(count)}
    for pair, total in zip(pairs.tolist(), totals.tolist(), strict=True):
        one, other = divmod(pair, int(count))
        votes[one][other] = votes[other][one] = total
        queue.append((-total, one, other))
    heapify(queue)
    while queue and queue[0][0] < 0:
        against, one, other = heappop(queue)
        if one in groups and other in groups and votes[one][other] == -against:
            groups[one] += groups.pop(other)
            for third, total in votes[other].items():
                if third != one and third in groups:
                    votes[one][third] = votes[third][one] = votes[one][third] + total
                    heappush(queue, (-votes[one][third], one, third))
    return list(groups.values())


def _side_by_side(rows: list[tuple[list[int], int]], xs: list[float], ys: list[float]) -> list[tuple[list[int], int]]:
    """Two rows that run beside each other are a right and a left one, or they would be read in a zigzag."""
    sides = [side for _, side in rows]
    long = sorted((row for row, (chain, _) in enumerate(rows) if len(chain) > 2), key=lambda row: ys[rows[row][0][0]])
    for pair in combinations(long, 2):
        upper, lower = (rows[row][0] for row in pair)
        if ys[lower[2]] < ys[upper[-1]] and {sides[row] for row in pair} != {LEFT, RIGHT}:
            left, right = sorted(pair, key=lambda row: fmean(xs[glyph] for glyph in rows[row][0]))
            sides[left], sides[right] = LEFT, RIGHT
    return [(chain, side) for (chain, _), side in zip(rows, sides, strict=True)]


def _read_down(rows: list[tuple[list[int], int]], heights: list[float]) -> list[tuple[int, int]]:
    """Down the column, and through each note its right row and then its left. `rows` are chains with their sides."""
    glyphs = sorted((heights[glyph], glyph, side, heights[chain[-1]]) for chain, side in rows for glyph in chain)
    ordered: list[tuple[int, int]] = []
    left: list[tuple[int, int]] = []
    reach, has_right = -np.inf, False
    for height, glyph, side, row_end in glyphs:
        # A note ends at the body, or where both of its rows have ended.
        if side == CENTRE or (left and has_right and height > reach):
            ordered += left
            left, has_right = [], False
        (left if side == LEFT else ordered).append((glyph, side))
        reach, has_right = -np.inf if side == CENTRE else max(reach, row_end), has_right or side == RIGHT
    return ordered + left
