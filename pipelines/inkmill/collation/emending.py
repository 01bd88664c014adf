"""When a text may change what was read. The scan is the authority."""

from collections.abc import Container, Iterator, Sequence
from itertools import groupby
from statistics import fmean

from inkmill.collation.characters import agrees, key_of
from inkmill.collation.gaps import ENCLOSED, GAP, NARROW, Gaps
from inkmill.collation.picture import PageImage, Support
from inkmill.collation.record import MIN_CLEAR_CONFIDENCE, Emendation
from inkmill.editing.edits import review_of
from inkmill.editing.layout import MARGIN
from inkmill.page import UNREADABLE, Region

_MIN_SUPPORT = 5e-5
"""For a glyph that could be anything. It is divided by the square of a glyph's doubt."""
_USUAL_DOUBT = 0.07
"""A page with more has more places at which another edition's reading could slip in, so each needs more support."""
_MIN_GAP_SUPPORTS: dict[str | None, float] = {ENCLOSED: 1e-4, NARROW: 0.3}
_MIN_OTHER_GAP_SUPPORT = 3e-3
_SETTLED_SUPPORT = 0.02
"""With this much in the stored alternatives, there is no second look."""
_MAX_POOR_CONFIDENCE = 0.5
_MAX_GAIN = 3
"""A second look rarely finds more than this many times the stored support."""
_STORED_PRECISION = 1e-4
_TEXT_ODDS = 2000
"""For the text's reading, before the picture is seen."""
_EMENDED_CONFIDENCES = (0.5, 0.97)
_MAX_STRAY_CONFIDENCE, _MAX_STRAY_CONFIDENCE_IN_PLACE = 0.8, 0.2
_MIN_EMPTINESS = 0.5
_MAX_SCRAP_CONFIDENCE, _MAX_SCRAP_LENGTH = 0.6, 10


class Emender:
    """For one page, whose `glyphs` are those of its text in reading order."""

    def __init__(self, glyphs: Sequence[Region], gaps: Gaps, picture: PageImage) -> None:
        self._glyphs, self._gaps, self._picture = glyphs, gaps, picture
        self._least = _MIN_SUPPORT * max(1, fmean(1 - glyph.confidence for glyph in glyphs) / _USUAL_DOUBT)

    def needs_a_look(self, glyph: Region, readings: Sequence[str]) -> bool:
        """Not where the stored alternatives settle it, one way or the other."""
        # Among several readings, the alternatives of a poor glyph may well name the wrong one.
        if glyph.kind == GAP or (len(readings) > 1 and glyph.confidence < _MAX_POOR_CONFIDENCE):
            return True
        if glyph.confidence >= MIN_CLEAR_CONFIDENCE or any(agrees(glyph.text or "", reading) for reading in readings):
            return False
        needed = self._needed(glyph)
        stored = max((self._picture.support(glyph, reading).probability for reading in readings), default=0)
        at_most = max(stored, min(glyph.alternative_confidences, default=1)) + _STORED_PRECISION
        return stored < max(needed, _SETTLED_SUPPORT) and (_MAX_GAIN * at_most >= needed)

    def emendation(self, glyph: Region, reading: str) -> Emendation | None:
        """If the glyph, or the gap, may take the text's reading."""
        if not (support := self._support(glyph, reading)):
            return None
        odds, (least, most) = _TEXT_ODDS * support.probability, _EMENDED_CONFIDENCES
        confidence = round(min(max(odds / (odds + 1), least), most), 4)
        if glyph.kind == GAP and (glyph.label == MARGIN or not glyph.text):
            return Emendation("insert", glyph.box, "", support.form, confidence)
        return Emendation("set", glyph.box, glyph.text or "", support.form, confidence)

    def strays(self, paired: set[int], inside: Container[int]) -> Iterator[Emendation]:
        """What the text lacks and the picture hardly shows: a blot in a column, or a scrap of a seal beside the text.

        Of the glyphs that are not `inside` a passage, the text says nothing.
        """
        for _, members in groupby(self._glyphs, lambda glyph: glyph.parent):
            line = list(members)
            if not paired.isdisjoint(glyph.id for glyph in line):
                for before, glyph, after in zip([None, *line], line, [*line[1:], None], strict=False):
                    if glyph.id in inside and glyph.id not in paired and self._is_stray(before, glyph, after):
                        yield Emendation("delete", glyph.box, glyph.text or "")
            elif len(paired) > len(self._glyphs) / 2 and _is_scrap(line):
                yield from (Emendation("margin", glyph.box, glyph.text or "") for glyph in line)

    def _support(self, glyph: Region, reading: str) -> Support | None:
        is_same = key_of(glyph.text or "") == key_of(reading)
        if review_of(glyph.details) or key_of(reading) == UNREADABLE or (is_same and glyph.kind != GAP):
            return None
        if is_same:
            return Support(glyph.confidence, glyph.text or "")
        if glyph.confidence >= MIN_CLEAR_CONFIDENCE:
            return None
        support = self._picture.support(glyph, reading)
        return support if support.probability >= self._needed(glyph) else None

    def _needed(self, glyph: Region) -> float:
        if glyph.kind == GAP:
            return _MIN_GAP_SUPPORTS.get(glyph.label, _MIN_OTHER_GAP_SUPPORT)
        return self._least / (1 - glyph.confidence) ** 2

    def _is_stray(self, before: Region | None, glyph: Region, after: Region | None) -> bool:
        if glyph.confidence >= _MAX_STRAY_CONFIDENCE:
            return False
        is_faint = glyph.confidence < _MAX_STRAY_CONFIDENCE_IN_PLACE and glyph.text != UNREADABLE
        is_empty = self._picture.emptiness(glyph) > _MIN_EMPTINESS
        return is_faint or is_empty or not self._gaps.has_room(before, glyph, after)


def _is_scrap(line: Sequence[Region]) -> bool:
    if len(line) > _MAX_SCRAP_LENGTH or any(review_of(glyph.details) for glyph in line):
        return False
    return fmean(glyph.confidence for glyph in line) < _MAX_SCRAP_CONFIDENCE
