"""The texts that pages are laid beside, with an index of every four characters in them."""

import sys
from bisect import bisect_right
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from inkmill.collation.characters import key_of
from inkmill.collation.marks import NOTE_END, NOTE_START, Marks, marks_in
from inkmill.errors import UsageError
from inkmill.vision.arrays import Array

MAX_CHARACTERS = 400_000_000
"""With their punctuation."""
_GRAM = 4
_MAX_HITS = 20_000
"""Of one page's n-grams in the index. The rarest go first."""
MAX_PLACES = 6
_MIN_VOTE_SHARE = 0.6
_DRIFT = 32
"""Hits vote together if they put the page's start no further apart than this."""
_NO_MARKS = Marks()
_MAX_BETWEEN = 100_000
_CHUNK = 1 << 20
_MULTIPLIER = np.uint32(2654435761)


class Letter(NamedTuple):
    """A character of a text."""

    reading: str
    before: str
    after: str
    paragraph: bool
    """A paragraph ends after it."""


class Texts:
    """`keys` has all the texts' characters, folded. A text with notes is in it twice, the second time without them."""

    def __init__(self, texts: Iterable[tuple[str, str]]) -> None:
        """Each is a name and a `running_text`."""
        self.names: list[str] = []
        self.characters = 0
        self._starts: list[int] = []
        sources, keys, offsets, in_notes, length = [], [], [], [], 0
        table = np.full(sys.maxunicode + 1, -1, np.int32)
        bare: list[tuple[Array, Array]] = []
        for name, source in texts:
            if length + len(source) > MAX_CHARACTERS:
                raise UsageError(f"The texts have over {MAX_CHARACTERS:,} characters. Collate with a part at a time.")
            own_keys, own_offsets, in_note = _letters(source, table)
            own_offsets += length
            self.names.append(name)
            self._starts.append(length)
            sources.append(f"{source}\n")
            keys.append(own_keys)
            offsets.append(own_offsets)
            in_notes.append(in_note)
            if in_note.any():
                bare.append((own_keys[~in_note], own_offsets[~in_note]))
            length, self.characters = length + len(source) + 1, self.characters + len(own_keys)
        self._source = "".join(sources)
        del sources
        self.offsets = np.concatenate([*offsets, *(own for _, own in bare)])
        """Of each key in the source. The two copies of a character have the same."""
        self.in_note = np.concatenate([*in_notes, np.zeros(len(self.offsets) - self.characters, bool)])
        codes = np.concatenate([*keys, *(own for own, _ in bare)])
        del keys, offsets, bare
        self.keys = str(codes.data, "utf-32-le")
        self._index = _indexed(codes)

    def places(self, keys: str) -> list[tuple[int, int]]:
        """The spans of `self.keys` in which these may stand, the likeliest first."""
        hashes = _hashes(_codes(keys)).astype(np.uint64) << np.uint64(32)
        firsts = self._index.searchsorted(hashes)
        counts = self._index.searchsorted(hashes | np.uint64(0xFFFFFFFF), "right") - firsts
        grams = np.argsort(counts, kind="stable")
        counts = np.diff(counts[grams].cumsum().clip(max=_MAX_HITS), prepend=0)
        rows = np.repeat(firsts[grams] - counts.cumsum() + counts, counts) + np.arange(counts.sum())
        starts = np.sort(self._index[rows].astype(np.uint32).astype(int) - np.repeat(grams, counts))
        votes = starts.searchsorted(starts + _DRIFT) - np.arange(len(starts))
        spans: list[tuple[int, int]] = []
        reach, wanted = _DRIFT + len(keys) // 2, max(_MIN_VOTE_SHARE * votes.max(initial=0), 2)
        while len(spans) < MAX_PLACES and votes.max(initial=0) >= wanted:
            start = int(starts[votes.argmax()])
            spans.append((max(start - reach, 0), start + len(keys) + reach))
            votes[starts.searchsorted(start - _DRIFT) : starts.searchsorted(start + _DRIFT)] = 0
        return spans

    def reading(self, at: int) -> str:
        return self._source[self.offsets[at]]

    def letters(self, start: int, stop: int) -> list[Letter]:
        offsets = self.offsets[start:stop].tolist()
        previous = int(self.offsets[start - 1]) if start else -1
        following = int(self.offsets[stop]) if stop < len(self.offsets) else -1
        marks = [self._marks(*pair) for pair in zip([previous, *offsets], [*offsets, following], strict=True)]
        return [
            Letter(self._source[offset], before.opening, after.closing, after.paragraph)
            for offset, before, after in zip(offsets, marks, marks[1:], strict=False)
        ]

    def name_at(self, at: int) -> str:
        return self.names[bisect_right(self._starts, self.offsets[at]) - 1]

    def _marks(self, first: int, second: int) -> Marks:
        if second == first + 1:
            return _NO_MARKS
        # After the last character of a text, the next key may be anywhere.
        end = second if second > first else self._source.index("\n", first) + 1
        return marks_in(self._source[first + 1 : min(end, first + _MAX_BETWEEN)])


def _letters(source: str, table: Array) -> tuple[Array, Array, Array]:
    """The keys of its characters, their offsets, and whether each is in a note. `table` keeps the keys by code."""
    codes = _codes(source)
    keys = table[codes]
    if len(new := np.flatnonzero(np.bincount(codes[keys < 0]))):
        table[new] = [ord(key_of(chr(code)) or "\0") for code in new.tolist()]
        keys = table[codes]
    is_letter = keys > 0
    keys, offsets = keys[is_letter].view(np.uint32), np.arange(len(codes), dtype=np.uint32)[is_letter]
    if NOTE_START not in source:
        return keys, offsets, np.zeros(len(keys), bool)
    edges = (codes == ord(NOTE_START)) | (codes == ord(NOTE_END))
    return keys, offsets, np.logical_xor.accumulate(edges)[is_letter]


def _codes(text: str) -> Array:
    return np.frombuffer(text.encode("utf-32-le", "replace"), np.uint32)


def _hashes(codes: Array) -> Array:
    count = max(len(codes) - _GRAM + 1, 0)
    hashes = np.zeros(count, np.uint32)
    for step in range(_GRAM):
        hashes += codes[step : step + count]
        hashes *= _MULTIPLIER
    return hashes


def _indexed(codes: Array) -> Array:
    """Sorted. Each number is an n-gram's hash and then its place."""
    index = np.empty(max(len(codes) - _GRAM + 1, 0), "<u8")
    halves = index.view("<u4").reshape(-1, 2)
    for start in range(0, len(index), _CHUNK):
        hashes = _hashes(codes[start : start + _CHUNK + _GRAM - 1])
        halves[start : start + _CHUNK, 0], halves[start : start + _CHUNK, 1] = start + np.arange(len(hashes)), hashes
    index.sort()
    return index
