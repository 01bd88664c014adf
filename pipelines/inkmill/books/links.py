"""Which character follows which, by a graph network over the detector's boxes.

Each box has a neighbour above and below in each of five upright bands: its own, two for the rows of a note, and two for
the lines beside it.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from inkmill.nets.weights import read_tensors
from inkmill.vision.arrays import Array, Boxes
from inkmill.vision.boxes import centres, sizes

_BAND_EDGES = np.array([-2.4, -0.8, -0.25, 0.25, 0.8, 2.4], np.float32)
"""In widths of the box."""
SLOTS = 2 * (len(_BAND_EDGES) - 1)
BOX_FEATURES, LINK_FEATURES = 4, 8
ROUNDS = 4
_AT_ONCE = 64


class Graph(NamedTuple):
    boxes: Array
    """n x `BOX_FEATURES`."""
    links: Array
    """n x `SLOTS` x `LINK_FEATURES`. The first feature is 1, unless the slot is empty."""
    neighbours: Array
    """n x `SLOTS`. Odd slots look down, and an empty one holds the box itself."""


class Links(NamedTuple):
    """Logits."""

    sides: Array
    """n x 3: the box is in the left row of a note, in the body, or in the right row."""
    follows: Array
    """n x `SLOTS`: the neighbour is the next in the same row."""
    same_line: Array
    neighbours: Array


def graph_of(boxes: Boxes, note_shares: Array, scores: Array) -> Graph:
    """`boxes` are those of one block, turned so that its lines run down."""
    middles, extents = centres(boxes).astype(np.float32), sizes(boxes).clip(0.1).astype(np.float32)
    widths = np.maximum(extents[:, 0], 0.7 * extents[:, 1])
    neighbours, logs = _neighbours(middles, widths), np.log(extents)
    across, down = ((middles[neighbours] - middles[:, None]) / widths[:, None, None]).transpose(2, 0, 1)
    gaps = np.abs(down) - (extents[neighbours, 1] + extents[:, 1:]) / (2 * widths[:, None])
    growth = 2 * (logs[neighbours] - logs[:, None]).transpose(2, 0, 1)
    is_there = neighbours != np.arange(len(boxes))[:, None]
    features = [
        is_there,
        across,
        np.tanh(4 * across),
        np.arcsinh(down),
        np.tanh(2 * gaps),
        *growth,
        note_shares[neighbours],
    ]
    usual = np.log(np.partition(widths, len(widths) * 3 // 4)[len(widths) * 3 // 4])
    own = np.column_stack([2 * (logs - usual), 2 * note_shares - 1, 2 * scores - 1])
    return Graph(own.astype(np.float32), np.stack(features, 2, dtype=np.float32) * is_there[..., None], neighbours)


def _neighbours(middles: Array, widths: Array) -> Array:
    (x, y), neighbours = middles.T, np.arange(len(middles)).repeat(SLOTS).reshape(-1, SLOTS)
    by_x = np.argsort(x)
    places = x[by_x]
    for start in range(0, len(x), _AT_ONCE):
        some = by_x[start : start + _AT_ONCE]
        near = by_x[slice(*np.searchsorted(places, x[some[[0, -1]]] + _BAND_EDGES[[0, -1]] * widths[some].max()))]
        across, down = ((values[near] - values[some, None]) / widths[some, None] for values in (x, y))
        slots = 2 * (across > _BAND_EDGES[:, None, None]).sum(0, np.int8) + (down > 0) - 2
        distances = np.where(near == some[:, None], np.inf, np.abs(down) + np.abs(across))
        table = np.where(slots == np.arange(SLOTS, dtype=np.int8)[:, None, None], distances, np.inf)
        nearest = table.argmin(2)
        is_found = np.isfinite(np.take_along_axis(table, nearest[..., None], 2)[..., 0])
        neighbours[some] = np.where(is_found, near[nearest], some).T
    return neighbours


def link_logits(weights: Mapping[str, Any], boxes: Any, links: Any, neighbours: Any) -> tuple[Any, Any, Any]:
    """The network, on NumPy's arrays in use and on torch's in training."""

    def linear(name: str, values: Any) -> Any:
        return values @ weights[f"{name}_weight"] + weights[f"{name}_bias"]

    count = len(boxes)
    state = linear("mix", (linear("box", boxes) + links.reshape(count, -1) @ weights["around"]).clip(0))
    for number in range(ROUNDS):
        heard = linear(f"say{number}", state.clip(0))[neighbours] * links[..., :1]
        thought = linear(f"hear{number}", heard.reshape(count, -1)) + state @ weights[f"keep{number}"]
        state = state + linear(f"think{number}", thought.clip(0))
    state = state.clip(0)
    own = linear("own", state).reshape(count, SLOTS, -1)
    pairs = linear("pair", (own + (state @ weights["other"])[neighbours] + links @ weights["link"]).clip(0))
    return linear("side", state), pairs[..., 0], pairs[..., 1]


class Linker:
    def __init__(self, path: Path) -> None:
        self.weights = read_tensors(path)

    def __call__(self, boxes: Boxes, note_shares: Array, scores: Array) -> Links:
        graph = graph_of(boxes, note_shares, scores)
        return Links(*link_logits(self.weights, *graph), graph.neighbours)
