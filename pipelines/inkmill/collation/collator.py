"""One page against the texts: its passages, what they leave open, and the record of it all."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise, takewhile

from inkmill.collation.alignment import MAX_CELLS, Pair, aligned
from inkmill.collation.characters import is_compared, key_of
from inkmill.collation.emending import Emender
from inkmill.collation.gaps import GAP, Gaps
from inkmill.collation.passages import Claims, Passage, find_passages
from inkmill.collation.picture import PageImage
from inkmill.collation.record import Emendation, Pairing, Record
from inkmill.collation.texts import Texts
from inkmill.page import Page, Region

_MAX_INSERTIONS = 4
_MAX_EDGE = 12
"""So many glyphs beyond a passage's outermost match may still belong to it."""
_AGREES, _SUPPORTED, _DIFFERS, _REACHES_EDGE = 3, 2, -1.5, 2


@dataclass
class _Piece:
    """An exact match, which has its `pairs` from the start, or what lies between two or beyond the outermost."""

    glyphs: Sequence[Region] = ()
    places: range = range(0)
    end_bonus: float | None = None
    """Only at an edge, where glyphs and places run away from the match and need not be used up."""
    pairs: list[Pair] = field(default_factory=list)


class Collator:
    """Give it the pages in order: where one ended helps to place the next."""

    def __init__(self, texts: Texts) -> None:
        self._texts = texts
        self._hint: int | None = None

    def collate(self, page: Page, picture: PageImage, may_emend: bool = True) -> Record | None:
        """None if the texts have no passage for it."""
        glyphs = sorted(filter(is_compared, page.regions), key=lambda glyph: glyph.order or 0)
        passages = find_passages(glyphs, self._texts, self._hint)
        self._hint = passages[0].matches[-1].end - 1 if passages else None
        return _PageCollation(page, glyphs, self._texts, picture, may_emend).record(passages) if passages else None


class _PageCollation:
    def __init__(self, page: Page, glyphs: list[Region], texts: Texts, picture: PageImage, may_emend: bool) -> None:
        self._glyphs, self._texts, self._picture, self._may_emend = glyphs, texts, picture, may_emend
        self._gaps, self._claims = Gaps(page), Claims(texts)
        self._emender = Emender(glyphs, self._gaps, picture)
        self._emendations: list[Emendation] = []

    def record(self, passages: Sequence[Passage]) -> Record:
        for passage in passages:
            for match in passage.matches:
                self._claims.add(passage.glyphs[match.start : match.stop], match.at, match.end)
        pieces = [list(self._pieces(passage)) for passage in passages]
        unsettled = [piece for own in pieces for piece in own if not piece.pairs]
        if self._may_emend:
            self._picture.look_at(list({glyph.box: None for piece in unsettled for glyph in self._doubtful(piece)}))
        for piece in sorted(unsettled, key=lambda piece: piece.end_bonus is not None):
            self._settle(piece)
        chains = [[pair for piece in own for pair in piece.pairs] for own in pieces]
        if self._may_emend:
            partners = {glyph.id: at for pairs in chains for glyph, at in pairs if glyph}
            paired = {glyph for glyph, at in partners.items() if at is not None}
            self._emendations += self._emender.strays(paired, partners)
        return Record(self._emendations, [each for pairs in chains for each in self._pairings(pairs)])

    def _pieces(self, passage: Passage) -> Iterator[_Piece]:
        glyphs, first, last = passage.glyphs, passage.matches[0], passage.matches[-1]
        yield self._edge(glyphs[first.start :: -1], first.at - 1, -1)
        for match, following in zip(passage.matches, [*passage.matches[1:], None], strict=True):
            yield _Piece(pairs=list(zip(glyphs[match.start : match.stop], range(match.at, match.end), strict=True)))
            if following:
                own, places = glyphs[match.stop - 1 : following.start + 1], range(match.end, following.at)
                if not self._claims.has_any(own[1:-1], places.start, places.stop):
                    yield _Piece(self._with_gaps(own, len(places) - len(own[1:-1]))[1:-1], places)
        yield self._edge(glyphs[last.stop - 1 :], last.end, 1)

    def _edge(self, outward: Sequence[Region], at: int, step: int) -> _Piece:
        """`outward` runs from a match's outermost glyph away from it, and so do the places from `at`."""
        anchor, *beyond = outward
        own = self._unclaimed(beyond[:_MAX_EDGE])
        places = range(at, min(max(at + step * (len(own) + _MAX_INSERTIONS), -1), len(self._texts.keys)), step)
        page_edge = [] if beyond or anchor is not self._glyphs[0 if step < 0 else -1] else [None]
        glyphs = self._with_gaps([anchor, *own, *page_edge][::step], 1)[::step][1:]
        return _Piece(glyphs, places, end_bonus=_REACHES_EDGE if beyond and len(own) == len(beyond) else 0)

    def _unclaimed(self, glyphs: Sequence[Region]) -> list[Region]:
        return list(takewhile(lambda glyph: glyph.id not in self._claims.glyphs, glyphs))

    def _with_gaps(self, glyphs: Sequence[Region | None], missing: int) -> list[Region]:
        """And the places between them where a character may have been missed. None is the edge of the page."""
        found, most = [glyphs[0]], min(missing, _MAX_INSERTIONS) if self._may_emend else 0
        for first, second in pairwise(glyphs):
            found += [*(self._gaps.between(first, second, most) if most > 0 else ()), second]
        return [glyph for glyph in found if glyph]

    def _doubtful(self, piece: _Piece) -> list[Region]:
        if len(piece.glyphs) * len(piece.places) > MAX_CELLS:
            return []
        readings = list(map(self._texts.reading, piece.places))
        return [glyph for glyph in piece.glyphs if self._emender.needs_a_look(glyph, readings)]

    def _settle(self, piece: _Piece) -> None:
        glyphs, places = piece.glyphs, piece.places
        if piece.end_bonus is not None:
            free = takewhile(lambda at: not self._claims.has_any((), at, at + 1), places)
            glyphs, places = self._unclaimed(glyphs), places[: len(list(free))]
        for glyph, at in aligned(glyphs, places, self._score, piece.end_bonus)[:: places.step]:
            is_gap = bool(glyph and glyph.kind == GAP)
            if is_gap and at is None:
                continue
            piece.pairs.append((glyph, at))
            start, stop = (0, 0) if at is None else (at, at + 1)
            self._claims.add([glyph] if glyph and not is_gap else [], start, stop)
            if glyph and at is not None and (emendation := self._emendation(glyph, at)):
                self._emendations.append(emendation)

    def _emendation(self, glyph: Region, at: int) -> Emendation | None:
        return self._emender.emendation(glyph, self._texts.reading(at)) if self._may_emend else None

    def _score(self, glyph: Region, at: int) -> float:
        if glyph.kind != GAP and key_of(glyph.text or "") == key_of(self._texts.reading(at)):
            return _AGREES
        if emendation := self._emendation(glyph, at):
            return _SUPPORTED * emendation.confidence
        return -float("inf") if glyph.kind == GAP else _DIFFERS * (0.4 + 0.6 * glyph.confidence)

    def _pairings(self, pairs: list[Pair]) -> Iterator[tuple[str, list[Pairing]]]:
        """A passage may run on from one file to the next."""
        places = [at for _, at in pairs if at is not None]
        letters, name = self._texts.letters(places[0], places[-1] + 1), self._texts.name_at(places[0])
        is_one_text = name == self._texts.name_at(places[-1])
        removed = {each.box for each in self._emendations if each.operation in ("delete", "margin")}
        pairings: list[Pairing] = []
        for glyph, at in self._without_lone_notes(pairs):
            if at is None:
                pairings += [Pairing(glyph.box)] if glyph and glyph.box not in removed else []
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
