"""One page beside a text."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inkmill.export.collation import collation_of
from tests.collation.support import COLUMNS, OTHER_WORKS, TEXT, beside, flat, misread, variants_on
from tests.review.support import leaf, units

PAGE = leaf(COLUMNS)
PRINTED = "".join(COLUMNS)


def punctuated(page):
    return "".join(f"{collation_of(unit).before}{unit.text}{collation_of(unit).after}" for unit in units(page))


def test_a_simplified_text_lends_its_punctuation_and_has_no_variants():
    (page,) = beside(OTHER_WORKS + TEXT + OTHER_WORKS, PAGE)
    assert punctuated(page) == "子曰：「學而時習之，不亦說乎？有朋自遠方來，不亦樂乎？人不知而不慍，不亦君子乎？」"
    assert variants_on(page) == []


@pytest.mark.parametrize("read", ["遣", "〓"])
def test_a_doubtful_character_takes_the_reading_in_its_printed_form(read):
    (page,) = beside(TEXT, misread(PAGE, "遠", read, 0.04, 远=0.03, 逺=0.02))
    (glyph,) = (unit for unit in units(page) if "ocr" in unit.details["collation"])
    assert (glyph.text, glyph.details["collation"]["ocr"], variants_on(page)) == ("逺", read, [])
    assert (read in glyph.alternatives) == (read != "〓")


@pytest.mark.parametrize(("confidence", "offered"), [(0.99, {"遠": 0.01}), (0.3, {"道": 0.2}), (0.95, {"遠": 0.001})])
def test_the_scan_stands_if_it_is_clear_or_does_not_support_the_text(confidence, offered):
    (page,) = beside(TEXT, misread(PAGE, "遠", "遣", confidence, **offered))
    (glyph,) = (unit for unit in units(page) if unit.text == "遣")
    assert (variants_on(page), glyph.alternatives[0], glyph.confidence) == (["遣:远"], "遠", confidence)


def test_what_only_one_side_has_is_a_variant_reading():
    (page,) = beside(TEXT.replace("有朋", "有友朋").replace("而不愠", "不愠").replace("子曰", "孔曰"), PAGE)
    assert (flat(page), variants_on(page)) == (PRINTED, ["子:孔", "而:", "有+友"])


def test_distinct_characters_that_simplification_joins_are_told_apart():
    page = leaf(["知止而后有定定而後能靜"])
    assert variants_on(beside("知止而後有定，定而后能静。", page)[0]) == ["后:後"]


def test_an_unknown_character_in_the_text_changes_nothing():
    (page,) = beside(TEXT.replace("远", "□"), misread(PAGE, "遠", "遣", 0.1, 遠=0.05))
    assert ("遣" in page.text, variants_on(page)) == (True, [])


def test_a_blot_that_the_text_lacks_is_removed_and_a_doubtful_character_is_not():
    page = leaf([COLUMNS[0], "有朋自丶遠方來不亦樂乎", "人不知而又不慍不亦君子乎"])
    (page,) = beside(TEXT, misread(misread(page, "丶", "丶", 0.1), "又", "又", 0.5))
    assert (flat(page), variants_on(page)) == (PRINTED.replace("而不慍", "而又不慍"), ["又:"])


def test_a_shared_quotation_is_no_passage():
    assert beside(f"{OTHER_WORKS}故曰學而時習之不亦說乎。{OTHER_WORKS}", PAGE) == [None]
    assert beside(TEXT, leaf([]), leaf(["子曰"])) == [None, None]


def test_a_short_passage_counts_where_it_goes_on_from_the_page_before():
    second = leaf(["有子曰其為人也孝弟", "而好犯上者鮮矣不好犯上", "而好作亂者未之有也"])
    text = TEXT + "有子曰：「其为人也孝弟。」" + OTHER_WORKS
    assert beside(text, second) == [None]
    page = beside(text, PAGE, second)[1]
    assert (punctuated(page)[:14], variants_on(page)) == ("有子曰：「其為人也孝弟。」而", [])


def test_of_two_repetitions_the_one_that_follows_the_page_before_is_taken():
    formula = "色清淨故一切智智清淨何以故"
    text = f"{formula}。{OTHER_WORKS * 90}{TEXT}{formula}？{OTHER_WORKS}"
    assert punctuated(beside(text, PAGE, leaf([formula]))[1]) == f"{formula}？"


def test_columns_in_another_order_each_find_their_place():
    columns = ["天地玄黃宇宙洪荒日月盈昃", *COLUMNS, "辰宿列張寒來暑往秋收冬藏"]
    (page,) = beside(TEXT + OTHER_WORKS, leaf(columns))
    assert variants_on(page) == []
    assert all(unit.details["collation"]["agreed"] for unit in units(page))


NOTED = ["子曰(子者男/之通稱)學(覺/也)而時習之", "不亦說乎(誦習以/時故悅)有朋自遠", "方來不亦樂乎"]
BARE = ["子曰學而時習之", "不亦說乎有朋自遠", "方來不亦樂乎"]


@pytest.mark.parametrize("columns", [NOTED, BARE])
@pytest.mark.parametrize(
    "text",
    [
        "子曰（子者男之通稱）：學（覺也）而時習之，不亦說乎？（誦習以時故悅）有朋自遠方來，不亦樂乎？",
        "子曰：學而時習之，不亦說乎？有朋自遠方來，不亦樂乎？",
        "子曰：學而時習之，不亦說乎？有朋自遠方來，不亦樂乎？\n子者男之通稱覺也誦習以時故悅",
        "子曰（孔丘也）：學而（別家之注）時習之，不亦說乎？有朋自遠方來，不亦樂乎？",
    ],
)
def test_either_side_may_have_notes(columns, text):
    (page,) = beside(text, leaf(columns))
    body = "".join(unit.text + collation_of(unit).after for unit in units(page) if unit.label == "body")
    assert (body, variants_on(page)) == ("子曰：學而時習之，不亦說乎？有朋自遠方來，不亦樂乎？", [])


def test_printed_punctuation_and_repeat_marks_are_no_variants():
    (page,) = beside("關關雎鳩，在河之洲。窈窕淑女，君子好逑。", leaf(["關々雎鳩。在河之洲。", "窈窕淑女○君子好逑。"]))
    assert (flat(page), variants_on(page)) == ("關々雎鳩。在河之洲。窈窕淑女○君子好逑。", [])


def test_a_repeat_mark_agrees_only_with_a_repetition():
    (mended,), (kept,) = (beside(TEXT, misread(PAGE, "遠", "々", 0.4, **offered)) for offered in ({"遠": 0.3}, {}))
    assert (flat(mended), variants_on(kept)) == (PRINTED, ["々:远"])
    page = leaf(["關關雎鳩在河之洲", "窈窕淑女君子好逑"])
    assert variants_on(beside("關々雎鳩，在河之洲。窈窕淑女，君々好逑。", page)[0]) == ["子:君"]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.text("天地人之也", min_size=1, max_size=14), min_size=1, max_size=5), st.data())
def test_no_text_changes_a_clear_page(columns, data):
    text = list("".join(columns))
    for at in data.draw(st.lists(st.integers(0, len(text) - 1), max_size=4)):
        text[at] = data.draw(st.sampled_from(["", "甲", "天地", "(注)", "。\n"]))
    (page,) = beside(f"子{''.join(text)}", leaf(columns))
    assert page is None or page.text == "\n".join(columns)
