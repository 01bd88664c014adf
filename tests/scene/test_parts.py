from collections import defaultdict
from itertools import groupby, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inkmill.ocr.ctc import CtcDecoder
from inkmill.scene.lines import TextSpan, in_reading_order, joined_into_lines

ALPHABET = "\0 acotCAT"
quick = settings(derandomize=True, max_examples=40, deadline=None)


def logits(*frames):
    """Each frame gives characters their chances, with `_` for the blank."""
    chances = np.full((len(ALPHABET), len(frames)), 1e-9)
    for index, frame in enumerate(frames):
        for character, chance in ({frame: 1} if isinstance(frame, str) else frame).items():
            chances[ALPHABET.index(character.replace("_", "\0")), index] = chance
    return np.log(chances)


def texts(favour, *frames):
    return [
        word.text
        for word in CtcDecoder(ALPHABET, [(prior, word) for word, prior in favour.items()]).words(logits(*frames))
    ]


def test_a_known_word_wins_only_where_the_picture_is_in_doubt():
    assert texts({"cat": 10}, "c", {"o": 0.6, "a": 0.4}, "t") == ["cat"]
    assert texts({"cat": 10}, "c", {"o": 0.99, "a": 0.01}, "t") == ["cot"]


def test_doubt_about_case_costs_no_confidence_and_other_readings_are_kept():
    (word,) = CtcDecoder(ALPHABET, ()).words(logits({"C": 0.6, "c": 0.4}, {"a": 0.9, "o": 0.1}, "t"))
    assert (word.text, word.confidence) == ("Cat", pytest.approx(0.9))
    assert word.alternatives == (("Cot", pytest.approx(0.1)),)


def test_a_space_spread_over_a_wide_gap_parts_words():
    gap = [{"_": 0.7, " ": 0.3}] * 3
    assert texts({}, "a", *gap, "c") == ["a", "c"]


def test_a_faint_space_parts_only_known_words():
    frames = ["c", "a", "t", {"_": 0.8, " ": 0.2}, "c", "o", "t"]
    assert texts({}, *frames) == ["catcot"]
    assert texts({"cat": 5, "cot": 5}, *frames) == ["cat", "cot"]


@quick
@given(st.integers(0, 999))
def test_the_beam_finds_the_reading_with_most_chance_over_all_paths(seed):
    chances = np.random.default_rng(seed).dirichlet([0.5] * 3, 4)
    chances[0] = 0, 1, 0
    totals = defaultdict(float)
    for path in product(range(3), repeat=4):
        totals["".join(("", "a", "o")[label] for label, _ in groupby(path))] += chances[range(4), path].prod()
    (word,) = CtcDecoder(ALPHABET, ()).words(
        logits(*(dict(zip("_ao", frame + 1e-9, strict=True)) for frame in chances))
    )
    assert totals[word.text] == pytest.approx(max(totals.values()), abs=0.02)


@quick
@given(st.floats(-0.3, 0.3), st.permutations(range(6)))
def test_words_of_two_tilted_lines_join_in_any_order(slope, order):
    words = [TextSpan(x, x + 100, y + slope * (x + 50), slope, 20, 1) for y in (100, 130) for x in (0, 112, 224)]
    lines = joined_into_lines([words[index] for index in order])
    top, bottom = (lines[index] for index in in_reading_order(lines))
    assert (top.left, top.right, bottom.middle - top.middle) == pytest.approx((0, 324, 30))
    assert (top.slope, top.height) == pytest.approx((slope, 20), abs=0.5)
