"""One page against the texts: what its passages leave open, and what the picture allows to be done about it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from statistics import fmean

from inkmill.collation.characters import agrees, key_of
from inkmill.collation.gaps import GAP, Gaps
from inkmill.collation.passages import Claims, Passage, find_passages
from inkmill.collation.picture import Picture, Support
from inkmill.collation.record import MIN_CLEAR_CONFIDENCE, Emendation, Pairing, Record
from inkmill.collation.texts import Texts
from inkmill.editing.edits import review_of
from inkmill.editing.layout import MARGIN
from inkmill.page import UNREADABLE, Page, Region

_MIN_SUPPORT_ODDS = 0.002
"""Of the text's reading against the page's."""
_POWER = 1
_MIN_SUPPORT = 0.0002
_MIN_INSERTION_SUPPORT = 0.02
_SETTLED_SUPPORT = 0.02
"""With this much in the stored alternatives, the scan is not opened."""
_MAX_STRAY_CONFIDENCE = 0.4
_MAX_MARGIN_CONFIDENCE = 0.6
_MIN_EMPTINESS = 0.5
_TEXT_ODDS = 200
"""For a reading of the text, before the picture is seen."""
_MAX_EMENDED_CONFIDENCE = 0.97
_MAX_INSERTIONS = 4
_MAX_EDGE = 12
_MAX_CELLS = 2500
_AGREES, _SUPPORTED, _DIFFERS, _UNPAIRED, _REACHES_EDGE = 3, 2.5, -1.5, -1.5, 2

Pair = tuple[Region | None, int | None]
"""A glyph and the place of a character in the texts."""


@dataclass
class _Difference:
    """What lies between two exact matches, or beyond the outermost."""

    glyphs: list[Region]
    places: range
    is_edge: bool = False
    """Then both run away from the match, and need not be used up."""
    reaches_edge: bool = False
    pairs: list[Pair] = field(default_factory=list)


class Collator:
    """Give it the pages in order: where one ended helps to place the next."""

    def __init__(self, texts: Texts) -> None:
        self._texts, self._hint = texts, None

    def collate(self, page: Page, picture: Picture, may_emend: bool = True) -> Record | None:
        """None if the texts have no passage for it."""
        glyphs = [
            region
            for region in sorted(page.regions, key=lambda region: region.order or 0)
            if region.kind == "glyph" and region.label != MARGIN and key_of(region.text or "")
        ]
        passages = find_passages(glyphs, self._texts, self._hint)
        self._hint = passages[0].matches[-1].end - 1 if passages else None
        return _PageCollation(page, glyphs, self._texts, picture, may_emend).record(passages) if passages else None


class _PageCollation:
    def __init__(self, page: Page, glyphs: list[Region], texts: Texts, picture: Picture, may_emend: bool) -> None:
        self._glyphs, self._texts, self._picture, self._may_emend = glyphs, texts, picture, may_emend
        self._gaps, self._claims = Gaps(page), Claims(texts)
        self._emendations: list[Emendation] = []

    def record(self, passages: Sequence[Passage]) -> Record:
        for passage in passages:
            for match in passage.matches:
                self._claims.add(passage.glyphs[match.start : match.stop], match.at, match.end)
        pieces = [list(self._pieces(passage)) for passage in passages]
        differences = [piece for own in pieces for piece in own if isinstance(piece, _Difference)]
        if self._may_emend:
            self._picture.look_at(list({glyph.box: None for each in differences for glyph in self._to_look_at(each)}))
        for difference in sorted(differences, key=lambda each: each.is_edge):
            self._settle(difference)
        chains = [[pair for piece in own for pair in getattr(piece, "pairs", piece)] for own in pieces]
        if self._may_emend:
            self._remove_strays(chains)
        return Record(self._emendations, [each for pairs in chains for each in self._pairings(pairs)])

    def _pieces(self, passage: Passage) -> Iterator[_Difference | list[Pair]]:
        glyphs, first, last = list(passage.glyphs), passage.matches[0], passage.matches[-1]
        yield self._edge(glyphs[: first.start][::-1], glyphs[first.start], first.at - 1, -1)
        for match, following in pairwise([*passage.matches, None]):
            assert match
            yield list(zip(glyphs[match.start : match.stop], range(match.at, match.end), strict=True))
            if following:
                own, places = glyphs[match.stop - 1 : following.start + 1], range(match.end, following.at)
                if not self._claims.has_any(own[1:-1], places.start, places.stop):
                    yield _Difference(self._with_gaps(own, len(places) - len(own) + 2)[1:-1], places)
        yield self._edge(glyphs[last.stop :], glyphs[last.stop - 1], last.end, 1)

    def _edge(self, beyond: list[Region], anchor: Region, at: int, step: int) -> _Difference:
        """`beyond` runs away from the `anchor`, and so do the places from `at`."""
        free = next((count for count, glyph in enumerate(beyond) if glyph.id in self._claims.glyphs), len(beyond))
        own = beyond[: min(free, _MAX_EDGE)]
        places = range(at, min(max(at + step * (len(own) + _MAX_INSERTIONS), -1), len(self._texts.keys)), step)
        is_last = anchor.id in (self._glyphs[0].id, self._glyphs[-1].id) and not beyond
        glyphs = self._with_gaps([anchor, *own, *([None] if is_last else [])][::step], 1)[::step][1:]
        return _Difference(glyphs, places, is_edge=True, reaches_edge=len(own) == len(beyond))

    def _with_gaps(self, glyphs: Sequence[Region | None], missing: int) -> list[Region]:
        """And the places between them where a character may have been missed. None is the edge of the page."""
        found, most = [glyphs[0]], min(missing, _MAX_INSERTIONS) if self._may_emend else 0
        for first, second in pairwise(glyphs):
            found += [*(self._gaps.between(first, second, most) if most > 0 else ()), second]
        return [glyph for glyph in found if glyph]

    def _to_look_at(self, difference: _Difference) -> Iterator[Region]:
        readings = [self._texts.reading(at) for at in difference.places[: 2 * _MAX_EDGE]]
        for glyph in difference.glyphs if len(difference.glyphs) * len(readings) <= _MAX_CELLS else ():
            is_settled = any(
                agrees(glyph.text or "", reading)
                or self._picture.support(glyph, reading).probability > _SETTLED_SUPPORT
                for reading in readings
            )
            if (glyph.kind == GAP or glyph.confidence < MIN_CLEAR_CONFIDENCE) and not is_settled:
                yield glyph

    def _supported(self, glyph: Region, reading: str) -> Support | None:
        """If the glyph may take that reading."""
        if not self._may_emend or review_of(glyph.details) or key_of(reading) == UNREADABLE:
            return None
        if glyph.kind == GAP and agrees(glyph.text or "", reading):
            return Support(glyph.confidence, glyph.text or "")
        if glyph.confidence >= MIN_CLEAR_CONFIDENCE:
            return None
        support = self._picture.support(glyph, reading)
        needed = (
            _MIN_INSERTION_SUPPORT
            if glyph.kind == GAP
            else max(_MIN_SUPPORT_ODDS * glyph.confidence**_POWER, _MIN_SUPPORT)
        )
        return support if support.probability >= needed and support.form != glyph.text else None

    def _pair_score(self, glyph: Region, reading: str) -> float:
        if glyph.kind != GAP and key_of(glyph.text or "") == key_of(reading):
            return _AGREES
        if support := self._supported(glyph, reading):
            return _SUPPORTED + support.probability / 2
        return -float("inf") if glyph.kind == GAP else _DIFFERS * (0.4 + 0.6 * glyph.confidence)

    def _settle(self, difference: _Difference) -> None:
        glyphs, places = difference.glyphs, difference.places
        if difference.is_edge:
            taken = (count for count, at in enumerate(places) if self._claims.has_any((), at, at + 1))
            places = places[: next(taken, len(places))]
            glyphs = glyphs[: next((count for count, g in enumerate(glyphs) if g.id in self._claims.glyphs), None)]
        if len(glyphs) * len(places) > _MAX_CELLS:
            pairs: list[Pair] = [*((glyph, None) for glyph in glyphs), *((None, at) for at in places)]
        else:
            pairs = self._aligned(glyphs, places, difference)
        for glyph, at in pairs[:: places.step]:
            if glyph and glyph.kind == GAP and at is None:
                continue
            difference.pairs.append((glyph, at))
            self._claims.add([glyph] if glyph and glyph.kind != GAP else [], *((0, 0) if at is None else (at, at + 1)))
            if glyph and at is not None:
                self._emend(glyph, self._texts.reading(at))

    def _aligned(self, glyphs: list[Region], places: range, difference: _Difference) -> list[Pair]:
        """Needleman-Wunsch. At an edge it stops where the score is best."""
        readings = [self._texts.reading(at) for at in places]
        best: dict[tuple[int, int], tuple[float, int, int]] = {(0, 0): (0, 0, 0)}
        for row in range(len(glyphs) + 1):
            glyph = glyphs[row - 1] if row else None
            for column in range(0 if glyph else 1, len(places) + 1):
                steps = [(best[row, column - 1][0] + _UNPAIRED, 0, 1)] if column else []
                if glyph:
                    cost = 0 if glyph.kind == GAP else _UNPAIRED * (0.6 + glyph.confidence)
                    steps.append((best[row - 1, column][0] + cost, 1, 0))
                if glyph and column:
                    steps.append((best[row - 1, column - 1][0] + self._pair_score(glyph, readings[column - 1]), 1, 1))
                best[row, column] = max(steps)
        row, column = len(glyphs), len(places)
        if difference.is_edge:
            bonus = _REACHES_EDGE if difference.reaches_edge else 0
            # Only a pair earns the bonus: what the page has beyond the text's end is no variant reading.
            row, column = max(
                best, key=lambda cell: best[cell][0] + (bonus if (cell[0], *best[cell][1:]) == (row, 1, 1) else 0)
            )
        pairs: list[Pair] = []
        while row or column:
            _, down, right = best[row, column]
            row, column = row - down, column - right
            pairs.append((glyphs[row] if down else None, places[column] if right else None))
        return pairs[::-1]

    def _emend(self, glyph: Region, reading: str) -> None:
        is_gap, was = glyph.kind == GAP, glyph.text or ""
        if (is_gap or key_of(was) != key_of(reading)) and (support := self._supported(glyph, reading)):
            odds = _TEXT_ODDS * support.probability
            confidence = round(min(max(odds / (odds + 1 - support.probability), 0.5), _MAX_EMENDED_CONFIDENCE), 4)
            operation = "insert" if is_gap and (glyph.label == MARGIN or not was) else "set"
            self._emendations.append(Emendation(operation, glyph.box, was, support.form, confidence))

    def _remove_strays(self, chains: list[list[Pair]]) -> None:
        """What the text lacks and the picture hardly shows: a blot in a column, or a scrap of a seal beside it."""
        paired = {glyph.id for pairs in chains for glyph, at in pairs if glyph and at is not None}
        inside = {glyph.id for pairs in chains for glyph, _ in pairs if glyph}
        for _, members in groupby(self._glyphs, lambda glyph: glyph.parent):
            line = list(members)
            if any(review_of(glyph.details) for glyph in line) and paired.isdisjoint(glyph.id for glyph in line):
                continue
            if paired.isdisjoint(glyph.id for glyph in line):
                if (
                    fmean(glyph.confidence for glyph in line) < _MAX_MARGIN_CONFIDENCE
                    and len(paired) > len(self._glyphs) / 2
                ):
                    self._emendations += [Emendation("margin", glyph.box, glyph.text or "") for glyph in line]
                continue
            for glyph in line:
                is_stray = glyph.confidence < _MAX_STRAY_CONFIDENCE or self._picture.emptiness(glyph) > _MIN_EMPTINESS
                if glyph.id in inside and glyph.id not in paired and is_stray:
                    self._emendations.append(Emendation("delete", glyph.box, glyph.text or ""))

    def _pairings(self, pairs: list[Pair]) -> Iterator[tuple[str, list[Pairing]]]:
        places = [at for _, at in pairs if at is not None]
        letters = self._texts.letters(places[0], places[-1] + 1)
        removed = {each.box for each in self._emendations if each.operation in ("delete", "margin")}
        pairs = [pair for pair in self._without_lone_notes(pairs) if not (pair[0] and pair[0].box in removed)]
        name, is_one_text = (
            self._texts.name_at(places[0]),
            len(set(map(self._texts.name_at, places[:: len(places) - 1 or 1]))) == 1,
        )
        pairings: list[Pairing] = []
        for glyph, at in pairs:
            if at is None:
                pairings.append(Pairing(glyph and glyph.box))
                continue
            if not is_one_text and (own := self._texts.name_at(at)) != name:
                yield name, pairings
                name, pairings = own, []
            reading, before, after, paragraph = letters[at - places[0]]
            pairings.append(Pairing(glyph.box if glyph else None, reading, after, before, paragraph))
        yield name, pairings

    def _without_lone_notes(self, pairs: list[Pair]) -> Iterator[Pair]:
        """A whole note that only one side has is no variant reading: editions differ in their commentaries."""

        def in_note(pair: Pair) -> bool:
            glyph, at = pair
            return bool((glyph and glyph.label == "note") or (at is not None and self._texts.in_note[at]))

        for is_note, members in groupby(pairs, in_note):
            run = list(members)
            if not is_note or any(glyph and at is not None for glyph, at in run):
                yield from run
