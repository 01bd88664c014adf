"""From glyphs to words and lines."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator
from itertools import chain, groupby
from typing import NamedTuple

from inkmill.decode.pdf_text.characters import LINE_END_HYPHEN, Glyphs
from inkmill.decode.pdf_text.right_to_left import words_by_place
from inkmill.lines import are_level
from inkmill.vision.arrays import Array
from inkmill.words import Line, box_of, is_unspaced

# A font has one glyph for a character and the radical of its shape, and many writers name it by the lower code.
_SUPPLEMENTARY_RADICALS = (
    "⺁厂⺂乛⺃乚⺄乙⺅亻⺆冂⺈刀⺉刂⺊卜⺋㔾⺌小⺍小⺎兀⺏尣⺐尢⺒巳⺓幺⺔彑⺕彐⺖忄⺗心⺘扌⺙攵⺛旡⺜日⺝月⺞歺⺠民⺡氵⺢氺⺣灬⺤爫⺥爫⺦丬"
    "⺧牛⺨犭⺩王⺫罒⺬示⺭礻⺯糹⺰纟⺱罓⺲罒⺶羊⺹耂⺺肀⺻聿⺼肉⺾艹⺿艹⻀艹⻁虎⻂衤⻃覀⻄西⻅见⻆角⻈讠⻉贝⻋车⻌辶⻍辶⻎辶⻏阝⻐钅⻑長⻒镸"
    "⻓长⻔门⻖阝⻗雨⻘青⻙韦⻚页⻛风⻜飞⻝食⻟飠⻠饣⻢马⻣骨⻤鬼⻥鱼⻦鸟⻧卤⻨麦⻩黄⻪黾⻫斉⻬齐⻭歯⻮齿⻯竜⻰龙⻱龜⻲亀"
)
_PRESENTATION_FORMS = (0x2E9F, 0x2EF3, *range(0x2F00, 0x2FD6), *range(0xFB00, 0xFB07), *range(0xFE70, 0xFEFD))
_PLAIN_FORMS = {
    **{code: unicodedata.normalize("NFKC", chr(code)).strip() for code in _PRESENTATION_FORMS},
    **dict(zip(map(ord, _SUPPLEMENTARY_RADICALS[::2]), _SUPPLEMENTARY_RADICALS[1::2], strict=True)),
    **dict.fromkeys(map(ord, (LINE_END_HYPHEN, "\xad")), "-"),
}


class Segment(NamedTuple):
    """A word, or the part of one that is in one kind of script: the digits within a line of Chinese."""

    glyphs: list[int]
    continues_word: bool


def segments_of(glyphs: Glyphs, shown: Array) -> Iterator[list[Segment]]:
    """Line by line."""
    is_cjk = [text >= "\u2e80" and (is_unspaced(text[0]) or "\ud840" <= text[0] <= "\ud8bf") for text in glyphs.texts]
    for words in _lines(glyphs, shown):
        yield [
            Segment(list(part), at > 0)
            for word in words_by_place(glyphs, list(chain.from_iterable(words))) or words
            for at, (_, part) in enumerate(groupby(word, is_cjk.__getitem__))
        ]


def _lines(glyphs: Glyphs, shown: Array) -> Iterator[list[list[int]]]:
    """The glyphs of each word. One that does not show parts words as a space does, whatever it claims to be."""
    line: list[list[int]] = []
    in_word = False
    for glyph, (text, shows) in enumerate(zip(glyphs.texts, shown.tolist(), strict=True)):
        if shows:
            if not in_word:
                line.append([])
            line[-1].append(glyph)
        in_word = shows
        if line and (text == LINE_END_HYPHEN or (text in "\r\n" and not shows)):
            yield line
            line, in_word = [], False
    if line:
        yield line


def cleaned(text: str) -> str:
    """Radicals and ligatures as the characters they stand for, and nothing that cannot stand in a text file."""
    if text.isascii() and text.isprintable():
        return text
    joined = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").translate(_PLAIN_FORMS)
    return "".join("\ufffd" if unicodedata.category(character) == "Cc" else character for character in joined)


def columns_from_the_right(lines: list[Line]) -> list[Line]:
    """PDFium takes vertical columns side by side for one row of text, and so gives them from the left."""
    tiers: list[list[Line]] = []
    for line in lines:
        if tiers and _is_column(line) and _is_column(tiers[-1][-1]) and are_level(box_of(line), box_of(tiers[-1][-1])):
            tiers[-1].append(line)
        else:
            tiers.append([line])
    return [line for tier in tiers for line in sorted(tier, key=lambda line: -box_of(line)[2])]


def _is_column(line: Line) -> bool:
    x0, y0, x1, y1 = box_of(line)
    return y1 - y0 >= 0.95 * (x1 - x0) and any(is_unspaced(character) for word in line for character in word.text)
