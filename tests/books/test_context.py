import numpy as np
import pytest

from inkmill.books.cloze import EDGE, Cloze
from inkmill.books.language_model import Context
from inkmill.books.recognition import Readings
from inkmill.books.roles import BODY, NOTE
from inkmill.nets.models import Models
from inkmill.nets.weights import read_description

ALPHABET = read_description(Models().path("glyphs")).settings["alphabet"]


@pytest.fixture(scope="module")
def choose():
    context = Context(Models().path("context"), Models().path("cloze"), ALPHABET)

    def choose(*glyphs, streams=None):
        """Each glyph is a clear character, or (first, second, the probability of the first)."""
        rows = [glyph if isinstance(glyph, tuple) else (glyph, glyph, 1) for glyph in glyphs]
        classes = np.array([[ALPHABET.index(character) for character in row[:2]] for row in rows])
        readings = Readings(classes, np.array([[row[2], 1 - row[2]] for row in rows], float), np.zeros(len(rows)))
        best = context.weigh(readings, np.array(streams or [BODY] * len(rows))).argmax(1)
        return "".join(row[index] for row, index in zip(rows, best, strict=True))

    return choose


def test_neighbours_settle_a_doubtful_character(choose):
    assert choose(*"孔子", ("日", "曰", 0.7), *"吾") == "孔子曰吾"
    assert choose(*"正月十五", ("曰", "日", 0.7)) == "正月十五日"


def test_characters_beyond_the_trigrams_count_too():
    def preference(text):
        cloze = Cloze(Models().path("cloze"), text + "里年")
        entries = np.where([character == "〓" for character in text + "里年"], EDGE, cloze.entries)
        ((mile, year),) = cloze.gains(entries[:-2], np.array([text.rindex("〓")]), entries[None, -2:])
        return mile - year

    assert preference("東至縣界西距府城二十〓") > 0 > preference("皇帝即位改元嘉靖二十〓")


def test_a_clear_character_is_never_overruled(choose):
    assert choose(*"阿耨多羅三", ("貌", "藐", 0.996), *"三菩提") == "阿耨多羅三貌三菩提"


def test_a_variant_is_not_modernised(choose):
    assert choose(*"可以", ("爲", "為", 0.55), *"師矣") == "可以爲師矣"


def test_the_body_continues_across_a_note(choose):
    streams = [BODY] * 2 + [NOTE] * 4 + [BODY]
    assert choose(*"孔子", *"正月十五", ("日", "曰", 0.55), streams=streams)[-1] == "曰"


def test_the_alphabet_is_large_and_reaches_beyond_the_basic_plane():
    assert len(set(ALPHABET)) == len(ALPHABET) > 16_000
    assert {*"為爲眾衆腧"} <= set(ALPHABET) and max(map(ord, ALPHABET)) > 0xFFFF
