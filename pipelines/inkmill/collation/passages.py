"""Finding a page's passages in the texts: seeds from the index, then chains of exact matches."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from inkmill.collation.characters import REPEAT, key_of
from inkmill.collation.texts import MAX_PLACES, Texts
from inkmill.page import UNREADABLE, Region

_SEED = 3
_MAX_SEED_REPEATS = 16
_LOOK_BACK = 16
"""So many earlier matches are tried as the one before, and half as many of those that led for a time."""
_MISMATCH_COST, _GAP_OPEN_COST, _GAP_COST = 0.25, 1.5, 0.25
_MIN_SCORE = 7
_MIN_LONE_SCORE = 28
"""Works share formulae and quotations, so a shorter passage needs more in its favour."""
_MIN_PAGE_SHARE = 0.6
_NEAR = 2000
_MAX_PASSAGES = 24
_MAX_CLAIMED_GAP = 4


class ExactMatch(NamedTuple):
    """`length` glyphs from `start` agree with the keys from `at`."""

    start: int
    at: int
    length: int

    @property
    def stop(self) -> int:
        return self.start + self.length

    @property
    def end(self) -> int:
        return self.at + self.length


class Passage(NamedTuple):
    glyphs: Sequence[Region]
    """Those that `matches` count in."""
    matches: Sequence[ExactMatch]
    score: float


class Claims:
    """The glyphs and characters that have their partners. A page may repeat itself where the text does not."""

    def __init__(self, texts: Texts) -> None:
        self._texts = texts
        self.glyphs: set[int] = set()
        self.offsets: set[int] = set()

    def add(self, glyphs: Sequence[Region], start: int, stop: int) -> None:
        self.glyphs.update(glyph.id for glyph in glyphs)
        self.offsets.update(self._texts.offsets[start:stop].tolist())

    def has_any(self, glyphs: Sequence[Region], start: int, stop: int) -> bool:
        offsets = self._texts.offsets[start:stop].tolist()
        return any(glyph.id in self.glyphs for glyph in glyphs) or not self.offsets.isdisjoint(offsets)

    def free_keys(self, start: int, stop: int) -> str:
        keys = self._texts.keys[start:stop]
        if not self.offsets:
            return keys
        offsets = self._texts.offsets[start:stop].tolist()
        return "".join(" " if offset in self.offsets else key for offset, key in zip(offsets, keys, strict=True))


def find_passages(glyphs: Sequence[Region], texts: Texts, hint: int | None = None) -> list[Passage]:
    """The best first. `hint` is where the page before ended, which decides between a text's repetitions."""
    claims, passages = Claims(texts), list[Passage]()
    while len(passages) < _MAX_PASSAGES:
        free = [glyph for glyph in glyphs if glyph.id not in claims.glyphs]
        anchor = passages[0].matches[0].at if passages else hint
        found: list[Passage] = []
        for stream in _streams(free):
            if all(passage.score <= len(stream) for passage in found):
                candidates = _candidates(stream, texts, claims, anchor)
                found += [passage for passage in candidates if _is_credible(passage, len(glyphs), texts, anchor)]
        if not found:
            break
        best = max(found, key=lambda passage: (passage.score, -_distance(passage, texts, anchor)))
        passages.append(best)
        for match, following in pairwise([*best.matches, best.matches[-1]]):
            # What lies in a long gap may be another passage's, as when two columns were read in the wrong order.
            gaps = following.start - match.stop, following.at - match.end
            is_short = all(0 <= gap <= _MAX_CLAIMED_GAP for gap in gaps)
            stop, end = (following.start, following.at) if is_short else (match.stop, match.end)
            claims.add(best.glyphs[match.start : stop], match.at, end)
    return passages


def _streams(glyphs: list[Region]) -> list[list[Region]]:
    """A text may have the notes in their places, elsewhere or not at all."""
    body, notes = ([glyph for glyph in glyphs if (glyph.label == "note") == wanted] for wanted in (False, True))
    return [stream for stream in ([glyphs, body, notes] if body and notes else [glyphs]) if len(stream) >= _MIN_SCORE]


def _candidates(glyphs: list[Region], texts: Texts, claims: Claims, anchor: int | None) -> Iterator[Passage]:
    keys = _keys(glyphs)
    spans = texts.places(keys)
    # A formula may stand in more places than are tried.
    if anchor is not None and len(spans) in (0, MAX_PLACES):
        spans.append((max(anchor - len(keys), 0), anchor + 2 * len(keys)))
    for start, stop in spans:
        score, chain = _best_chain(_matches(keys, claims.free_keys(start, stop)))
        yield Passage(glyphs, [match._replace(at=match.at + start) for match in chain], score)


def _keys(glyphs: Sequence[Region]) -> str:
    keys: list[str] = []
    for glyph in glyphs:
        key = key_of(glyph.text or "")
        keys.append(keys[-1] if key == REPEAT and keys else "?" if key == UNREADABLE else key)
    return "".join(keys)


def _is_credible(passage: Passage, page_length: int, texts: Texts, anchor: int | None) -> bool:
    if passage.score < _MIN_SCORE:
        return False
    enough = min(_MIN_LONE_SCORE, _MIN_PAGE_SHARE * page_length)
    return passage.score >= enough or _distance(passage, texts, anchor) < _NEAR


def _distance(passage: Passage, texts: Texts, anchor: int | None) -> float:
    if anchor is None:
        return float("inf")
    return abs(int(texts.offsets[passage.matches[0].at]) - int(texts.offsets[anchor]))


def _matches(keys: str, window: str) -> list[ExactMatch]:
    """All that cannot be made longer, in the page's order."""
    seeds = defaultdict(list)
    for at in range(len(window) - _SEED + 1):
        seeds[window[at : at + _SEED]].append(at)
    matches, reached = [], dict[int, int]()
    for start in range(len(keys) - _SEED + 1):
        for at in seeds.get(keys[start : start + _SEED], ())[:_MAX_SEED_REPEATS]:
            if reached.get(at - start, 0) <= start:
                length, longest = _SEED, min(len(keys) - start, len(window) - at)
                while length < longest and keys[start + length] == window[at + length]:
                    length += 1
                reached[at - start] = start + length
                matches.append(ExactMatch(start, at, length))
    return matches


def _best_chain(matches: list[ExactMatch]) -> tuple[float, list[ExactMatch]]:
    """A local alignment: a point for each character that agrees, less the cost of what lies between."""
    scores: list[float] = []
    links: list[tuple[int | None, int]] = []
    """Of each match: the one before, and by how much the two overlap."""
    leaders: list[int] = []
    for index, (start, at, length) in enumerate(matches):
        best = float(length)
        link: tuple[int | None, int] = None, 0
        for earlier in {*range(max(index - _LOOK_BACK, 0), index), *leaders[-_LOOK_BACK // 2 :]}:
            other_start, other_at, other_length = matches[earlier]
            skipped, passed = start - other_start - other_length, at - other_at - other_length
            overlap = max(0, -skipped, -passed)
            if overlap < length:
                cost = _MISMATCH_COST * (min(skipped, passed) + overlap) + overlap
                cost += _GAP_OPEN_COST + _GAP_COST * abs(skipped - passed) if skipped != passed else 0
                if (score := scores[earlier] + length - cost) > best:
                    best, link = score, (earlier, overlap)
        if not leaders or best > scores[leaders[-1]]:
            leaders.append(index)
        scores.append(best)
        links.append(link)
    chain, last = [], leaders[-1] if leaders else None
    while last is not None:
        (start, at, length), (last, overlap) = matches[last], links[last]
        chain.append(ExactMatch(start + overlap, at + overlap, length - overlap))
    return max(scores, default=0), chain[::-1]
