"""Whether each glyph is the character that the PDF says it is.

Every distinct glyph is compared with the shapes of the Latin characters, which is quick and settles nearly all.
Tesseract reads a word or two for each of the rest, and a glyph is wrong when the two agree against the PDF.
"""

from __future__ import annotations

import math
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from enum import IntEnum
from itertools import takewhile
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from inkmill.decode.pdf_text.glyph_reader import FontGlyphReader, unicode_script
from inkmill.decode.pdf_text.segments import Segment, cleaned
from inkmill.decode.pdf_text.shapes import folded, has_template, similarities, similarities_to
from inkmill.vision.arrays import Array, Pixels
from inkmill.vision.boxes import hull
from inkmill.words import confidence_of, is_unspaced

_MIN_READING_CONFIDENCE = 0.8
_MIN_SIMILARITY, _MAX_SHORTFALL = 0.85, 0.008
"""A glyph passes if it is this like its character, and no other character fits better by more than that."""
_MIN_ADVANTAGE, _CLEAR_ADVANTAGE, _CLEAR_SIMILARITY = 0.01, 0.05, 0.96
_SAMPLES, _SAMPLE_GLYPHS, _SCRIPT_SAMPLE_GLYPHS = 2, 5, 10
_SURE_AGREEMENT = 0.8
_MIN_GLYPHS_TO_JUDGE_A_FONT = 8
_MIN_HAN_TO_JUDGE_A_FONT, _MIN_COMMON_HAN = 12, 0.66
_MAX_NAMELESS_SHARE = 0.2
_ENOUGH_VERDICTS = 3
"""After so many suspects were right, the typeface is merely unusual. After so many were wrong, the whole map is."""
_ENOUGH_OTHER_LETTERS, _MIN_OTHER_ADVANTAGE = 4, 0.02
_LIGATURES = {
    folded(letters) for letters in ("fi", "fl", "ff", "ffi", "ffl", "ti", "tt", "tti", "ft", "tf", "fj", "th")
}
_HOMOGLYPHS = str.maketrans("авекмнорстухиптгьбзαβεζηικμνορτυχ", "abekmhopctyxunmrb63abezhlkmnoptyx")


class TextCheck(IntEnum):
    RIGHT = 0
    DOUBTFUL = 1
    """Believe OCR if it is confident."""
    WRONG = 2
    UNDRAWN = 3
    """There is no glyph to check."""


class Suspect(NamedTuple):
    occurrences: list[int]
    scores: dict[str, float]
    own_score: float

    @property
    def shortfall(self) -> float:
        return max(self.scores.values()) - self.own_score


def verdicts(reader: FontGlyphReader, lines: list[list[Segment]]) -> Array:
    """A `TextCheck` for each glyph."""
    glyphs = reader.glyphs
    places = {glyph: (line, at) for line in lines for at, segment in enumerate(line) for glyph in segment.glyphs}
    fonts: dict[int, dict[tuple[str, bytes], list[int]]] = defaultdict(lambda: defaultdict(list))
    for glyph, (font, text, extent) in zip(places, glyphs.identities(list(places)), strict=True):
        fonts[font][text, extent].append(glyph)
    found = np.zeros(len(glyphs), np.uint8)
    for distinct in fonts.values():
        for occurrences, verdict in _FontCheck(reader, places).verdicts(list(distinct.values())):
            found[occurrences] = np.maximum(found[occurrences], verdict)
    return found


class _FontCheck:
    def __init__(self, reader: FontGlyphReader, places: dict[int, tuple[list[Segment], int]]) -> None:
        self._reader, self._places, self._texts = reader, places, reader.glyphs.texts

    def verdicts(self, distinct: list[list[int]]) -> Iterator[tuple[list[int], TextCheck]]:
        """`distinct` holds the occurrences of each glyph of the font."""
        everything = [glyph for occurrences in distinct for glyph in occurrences]
        nameless = [each for each in distinct if _is_nameless(self._texts[each[0]])]
        named = [(each, self._is_comparable(each[0])) for each in distinct if not _is_nameless(self._texts[each[0]])]
        # Alone, it is a bullet or a tick box.
        in_words = [glyph for each in nameless for glyph in each if len(self._segment(glyph)) > 1]
        if len(nameless) >= _MIN_GLYPHS_TO_JUDGE_A_FONT and len(in_words) > _MAX_NAMELESS_SHARE * len(everything):
            # The font has no map, and those of its codes that happen to be printable mean nothing either.
            yield everything, TextCheck.DOUBTFUL
            return
        yield in_words, TextCheck.DOUBTFUL
        letters = [each for each, comparable in named if not comparable and self._texts[each[0]].isalpha()]
        if verdict := self._other_scripts(letters):
            yield everything, verdict
            return
        yield from ((occurrences, TextCheck.WRONG) for occurrences in self._wrong_letters(letters))
        latin = [each for each, comparable in named if comparable]
        suspects = self._suspects(latin)
        mostly_suspect = len(latin) >= _MIN_GLYPHS_TO_JUDGE_A_FONT and len(suspects) > 0.6 * len(latin)
        tried: dict[TextCheck, list[Suspect]] = defaultdict(list)
        right, undecided, wrong = tried[TextCheck.RIGHT], tried[TextCheck.DOUBTFUL], tried[TextCheck.WRONG]
        for suspect in suspects:
            if len(right) >= _ENOUGH_VERDICTS and not wrong and not self._looks_like_another(suspect, 0):
                continue
            tried[self._second_opinion(suspect)].append(suspect)
            if (
                mostly_suspect
                and not right
                and (len(wrong) >= _ENOUGH_VERDICTS or len(undecided) >= 2 * _ENOUGH_VERDICTS)
            ):
                yield everything, TextCheck.WRONG if wrong else TextCheck.DOUBTFUL
                return
        yield from ((self._with_rest_of_word(suspect.occurrences), TextCheck.WRONG) for suspect in wrong)
        for suspect in undecided:
            if len(wrong) > 1 or self._looks_like_another(suspect, _CLEAR_ADVANTAGE):
                yield suspect.occurrences, TextCheck.DOUBTFUL

    def _with_rest_of_word(self, occurrences: list[int]) -> list[int]:
        """A digit that claims to be Chinese is a segment of its own, but is best read with its number."""
        beside = (each for glyph in occurrences for each in (glyph - 1, glyph + 1) if each in self._places)
        in_word = [each for each in beside if self._texts[each].isascii()]
        return occurrences + in_word if is_unspaced(self._texts[occurrences[0]][0]) else occurrences

    def _segment(self, glyph: int) -> list[int]:
        line, at = self._places[glyph]
        return line[at].glyphs

    def _is_comparable(self, glyph: int) -> bool:
        """It claims to be Latin, or stands among glyphs that do, and is not set at a slant."""
        text = self._texts[glyph]
        if not (has_template(text) or text.isspace()):
            near = [self._texts[each] for each in range(glyph - 2, glyph + 3) if each != glyph and each in self._places]
            if not near or sum(each.isascii() and each.isalnum() for each in near) <= len(near) / 2:
                return False
        return abs(math.sin(2 * self._reader.glyphs.axes(glyph)[0])) < 0.05

    def _suspects(self, distinct: list[list[int]]) -> list[Suspect]:
        """The glyphs that do not look like their character, the least alike first."""
        if not distinct:
            return []
        suspects = []
        pictures = [self._reader.picture(occurrences[:1])[0] for occurrences in distinct]
        for occurrences, scores in zip(distinct, similarities(pictures), strict=True):
            text = self._texts[occurrences[0]]
            # A letter with an accent that the templates lack is still much like the plain one.
            own = scores.get(folded(text), 0.0) + (0 if has_template(text) else _CLEAR_ADVANTAGE)
            suspect = Suspect(occurrences, scores, own)
            if is_unspaced(text[0]) and max(scores.values()) < _CLEAR_SIMILARITY:
                continue
            if own < _MIN_SIMILARITY or suspect.shortfall > _MAX_SHORTFALL:
                suspects.append(suspect)
        return sorted(suspects, key=lambda suspect: -suspect.shortfall)

    def _looks_like_another(self, suspect: Suspect, advantage: float) -> bool:
        """Plainly another letter or digit than the one that it claims to be."""
        text, best = self._texts[suspect.occurrences[0]], max(suspect.scores, key=suspect.scores.__getitem__)
        claims = text.isascii() and (text.isdigit() or len(self._segment(suspect.occurrences[0])) > 1)
        return (
            claims
            and len(text) == 1
            and best.isalnum()
            and suspect.scores[best] > _CLEAR_SIMILARITY
            and suspect.shortfall > advantage
        )

    def _second_opinion(self, suspect: Suspect) -> TextCheck:
        """Doubtful where Tesseract neither confirms the glyph nor agrees with its shape on something else."""
        text, against = self._texts[suspect.occurrences[0]], 0
        for glyph in _samples(suspect.occurrences):
            seen, confidence = self._seen_at(glyph)
            if seen and seen == folded(cleaned(text)).strip():
                return TextCheck.RIGHT
            if len(seen) != 1:
                fits = seen in _LIGATURES
            elif text.isascii() and len(text) == 1:
                fits = suspect.scores.get(seen, 0) > max(suspect.own_score + _MIN_ADVANTAGE, _MIN_SIMILARITY)
            else:
                # Tesseract's language may lack the character, and give the nearest that it has.
                fits = suspect.scores.get(seen, 0) > max(suspect.own_score + _CLEAR_ADVANTAGE, _CLEAR_SIMILARITY)
            against += fits and confidence >= _MIN_READING_CONFIDENCE
        return TextCheck.WRONG if against else TextCheck.DOUBTFUL

    def _seen_at(self, glyph: int) -> tuple[str, float]:
        """What Tesseract reads in the glyph's place, folded, and how confidently."""
        run = self._around(glyph, _SAMPLE_GLYPHS)
        claims = [folded(cleaned(self._texts[each])).strip() or "\0" for each in run]
        letters = [(letter, word.confidence) for word in self._reader.read(run) for letter in folded(word.text)]
        start = sum(map(len, claims[: run.index(glyph)]))
        claim = range(start, start + len(claims[run.index(glyph)]))
        seen = [letters[at] for at in _aligned("".join(claims), "".join(letter for letter, _ in letters), claim)]
        return "".join(letter for letter, _ in seen), min((confidence for _, confidence in seen), default=0.0)

    def _around(self, glyph: int, length: int) -> list[int]:
        """The glyph's word, with its near neighbours if it is short. Of a long one, only a part."""
        (line, at), boxes = self._places[glyph], self._reader.glyphs.loose_boxes
        run = line[at].glyphs
        for neighbour in (at + 1, at - 1, at + 2, at - 2):
            if (
                len(run) < length
                and 0 <= neighbour < len(line)
                and not is_unspaced(self._texts[line[neighbour].glyphs[0]][0])
            ):
                joined = sorted(run + line[neighbour].glyphs)
                extents, whole = boxes[joined, 2:] - boxes[joined, :2], hull(boxes[joined])
                if (whole[2:] - whole[:2]).prod() < 1.8 * extents.prod(1).sum():
                    run = joined
        first = max(0, run.index(glyph) - length)
        return run if len(run) <= 3 * length else run[first : first + 2 * length + 2]

    def _wrong_letters(self, letters: list[list[int]]) -> Iterator[list[int]]:
        """Of other scripts. Tesseract reads those that are least like their characters, until several were right."""
        letters = [
            each for each in letters if len(text := self._texts[each[0]]) == 1 and self._reader.knows_script_of(text)
        ]
        if not letters:
            return
        pictures = [self._reader.picture(occurrences[:1])[0] for occurrences in letters]
        scores = similarities_to(pictures, [cleaned(self._texts[occurrences[0]])[0] for occurrences in letters])
        own, right = scores.diagonal(), 0
        for at in np.argsort(2 * own - scores.max(1)).tolist():
            if right == _ENOUGH_OTHER_LETTERS:
                return
            if not own[at]:
                continue
            if any(self._is_read_as_another(glyph, pictures[at], own[at]) for glyph in _samples(letters[at])):
                yield letters[at]
            else:
                right += 1

    def _is_read_as_another(self, glyph: int, picture: Pixels, own_score: float) -> bool:
        """As a letter of the same script, and one whose shape fits better."""
        seen, confidence = self._seen_at(glyph)
        seen, text = unicodedata.normalize("NFC", seen), cleaned(self._texts[glyph])[0]
        return (
            len(seen) == 1
            and confidence >= _MIN_READING_CONFIDENCE
            and folded(seen) != folded(text)
            and unicode_script(seen) == unicode_script(text)
            and similarities_to([picture], [seen, seen.upper()[0]]).max() > own_score + _MIN_OTHER_ADVANTAGE
        )

    def _other_scripts(self, letters: list[list[int]]) -> TextCheck:
        """Whether the font is wrong as a whole, by a sample."""
        if len(letters) < 4:
            return TextCheck.RIGHT
        runs = [
            self._around(occurrences[0], _SCRIPT_SAMPLE_GLYPHS // 2)
            for occurrences in letters[:: -(-len(letters) // 3)]
        ]
        agreements = list(takewhile(lambda agreement: agreement < _SURE_AGREEMENT, map(self._agreement, runs)))
        if len(agreements) == len(runs) and sum(agreements) < 0.5 * len(runs):
            return TextCheck.WRONG
        han = [text for occurrences in letters if "\u3400" <= (text := self._texts[occurrences[0]][0]) <= "\u9fff"]
        is_rare = len(han) >= _MIN_HAN_TO_JUDGE_A_FONT and sum(map(_is_common_han, han)) < _MIN_COMMON_HAN * len(han)
        return TextCheck.DOUBTFUL if is_rare else TextCheck.RIGHT

    def _agreement(self, run: list[int]) -> float:
        """From 0 to 1. A reading without confidence, as of a script that Tesseract lacks, counts as agreeing."""
        words = self._reader.read(run)
        claimed = folded(cleaned("".join(self._texts[glyph] for glyph in run))).translate(_HOMOGLYPHS)
        read = folded("".join(word.text for word in words)).translate(_HOMOGLYPHS)
        if confidence_of(words) < _MIN_READING_CONFIDENCE or len(read) < 0.7 * len(claimed):
            return 1.0
        return Levenshtein.normalized_similarity(claimed, read)


def _samples(occurrences: list[int]) -> list[int]:
    """Far apart, so that they are likely to be in different words."""
    return occurrences[:: -(-len(occurrences) // _SAMPLES)]


def _aligned(claimed: str, read: str, part: range) -> Iterator[int]:
    """The places in `read` that answer to a part of `claimed`, with any letters that were read beside it."""
    if len(claimed) == len(read):
        yield from part
        return
    for step in Levenshtein.opcodes(claimed, read):
        if step.tag in ("equal", "replace"):
            shift = step.dest_start - step.src_start
            yield from range(max(part.start, step.src_start) + shift, min(part.stop, step.src_end) + shift)
        elif part.start <= step.src_start <= part.stop and read[step.dest_start : step.dest_end].isalpha():
            yield from range(step.dest_start, step.dest_end)


def _is_nameless(text: str) -> bool:
    """Without a map PDFium passes on a font's codes, and a map may name a private character."""
    return not text.isspace() and any(
        letter in "\ufffd\ufffe\uffff" or unicodedata.category(letter) == "Co" for letter in cleaned(text)
    )


def _is_common_han(character: str) -> bool:
    """In the first level of GB 2312, Big5 or JIS. Through a wrong map, a text is mostly rare characters."""
    simplified, traditional, japanese = (character.encode(code, "ignore") for code in ("gb2312", "big5", "euc_jp"))
    return b"\xb0" <= simplified < b"\xd8" or b"\xa4" <= traditional < b"\xc6\x80" or b"\xb0" <= japanese < b"\xd0"
