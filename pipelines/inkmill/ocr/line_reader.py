"""Reading strips of print with the line reader: all of a page's end to end, in a few windows."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from inkmill.nets.runtime import Network
from inkmill.ocr.ctc import COLUMNS_A_FRAME, CtcDecoder, DecodedWord
from inkmill.ocr.strips import BASELINE, CAP_HEIGHT, GAP, LINE_HEIGHT, MARGIN, UNREADABLE, as_ink
from inkmill.vision.arrays import Array, Pixels

_WINDOW, _WIDTH_STEP = 2048, 128
_CONTEXT = 48
"""Columns at each end of a window that only give the others their context."""
_SPACE_DOUBT, _HOPELESS = 0.25, 0.04
_MIN_INK = 0.35
_MIN_SPACE = 12
_MAX_DRIFT = 5
"""Columns by which the frame of a letter may miss it."""
_PARTLY_READ_CONFIDENCE = 0.3


class StripWord(NamedTuple):
    text: str
    """Empty for a word of another script, or one that is upside down."""
    confidence: float
    left: int
    right: int
    alternatives: Sequence[tuple[str, float]]


class LineReader:
    def __init__(self, network: Network, english: bool) -> None:
        self.network = network
        lexicon = network.settings["lexicon"] if english else ()
        self.decoder = CtcDecoder(network.settings["alphabet"], lexicon, _SPACE_DOUBT, _HOPELESS)

    def read(self, strips: Sequence[Pixels]) -> list[list[StripWord]]:
        inks = list(map(as_ink, strips))
        return [
            _placed(self.decoder.words(logits), ink, COLUMNS_A_FRAME * logits.shape[1])
            for ink, logits in zip(inks, self.logits(inks), strict=True)
        ]

    def logits(self, inks: Sequence[Array]) -> list[Array]:
        """Classes x frames, for each strip with half of the gap on either side."""
        if not inks:
            return []
        ends = np.cumsum([0, *(-(-(ink.shape[1] + GAP) // COLUMNS_A_FRAME) for ink in inks)])
        length, step = COLUMNS_A_FRAME * int(ends[-1]), _WINDOW - 2 * _CONTEXT
        ribbon = np.zeros((LINE_HEIGHT, length + _WINDOW), np.float32)
        for ink, start in zip(inks, (COLUMNS_A_FRAME * ends + _CONTEXT + GAP // 2).tolist(), strict=False):
            ribbon[:, start : start + ink.shape[1]] = ink
        *full, last = range(0, length, step)
        last_width = -(-(length - last + 2 * _CONTEXT) // _WIDTH_STEP) * _WIDTH_STEP
        batches = [[ribbon[:, start : start + _WINDOW] for start in full], [ribbon[:, last : last + last_width]]]
        inner = slice(_CONTEXT // COLUMNS_A_FRAME, -_CONTEXT // COLUMNS_A_FRAME)
        windows = (each for batch in batches if batch for each in self.network.of_any_width(np.array(batch)[:, None]))
        return np.split(np.hstack([window[:, 0, inner] for window in windows]), ends[1:], axis=1)[:-1]


def _placed(words: list[DecodedWord], ink: Array, width: int) -> list[StripWord]:
    """Each word ends at the widest gap in the ink between its last letter and the next word's first."""
    if not words:
        return []
    inked = np.flatnonzero(ink[BASELINE - CAP_HEIGHT + 2 : BASELINE].max(0) >= _MIN_INK)
    inked = inked if len(inked) else np.array([MARGIN, ink.shape[1] - MARGIN])
    breaks = np.flatnonzero(np.diff(inked) > 1)
    starts, stops = (inked[breaks] + 1).tolist(), inked[breaks + 1].tolist()
    # What lies beyond a space from the outer letters is a scrap of something else.
    outer = words[0].start * width - GAP / 2 + _MAX_DRIFT, words[-1].end * width - GAP / 2 - _MAX_DRIFT
    spaces = [(start, stop) for start, stop in zip(starts, stops, strict=True) if stop - start >= _MIN_SPACE]
    ends, first = [max((stop for _, stop in spaces if stop < outer[0]), default=int(inked[0]))], 0
    for word, following in pairwise(words):
        before, after = word.end * width - GAP / 2, following.start * width - GAP / 2
        near = range(max(first, bisect_left(stops, before - _MAX_DRIFT)), bisect_left(starts, after + _MAX_DRIFT))
        if near:
            widest = max(
                near, key=lambda gap: min(stops[gap], after) - max(starts[gap], before) + stops[gap] - starts[gap]
            )
            ends, first = [*ends, starts[widest], stops[widest]], widest + 1
        else:
            ends += [round((before + after) / 2)] * 2
    ends.append(min((start for start, _ in spaces if start > outer[1]), default=int(inked[-1]) + 1))
    return [
        _legible(word, left, max(right, left + 2))
        for word, left, right in zip(words, ends[::2], ends[1::2], strict=True)
    ]


def _legible(word: DecodedWord, left: int, right: int) -> StripWord:
    if UNREADABLE not in word.text:
        others = [other for other in word.alternatives if UNREADABLE not in other[0]]
        return StripWord(word.text, word.confidence, left, right, tuple(others))
    text = word.text.replace(UNREADABLE, "")
    text = text if 2 * len(text) > len(word.text) else ""
    return StripWord(text, min(word.confidence, _PARTLY_READ_CONFIDENCE), left, right, ())
