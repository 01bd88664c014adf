"""What a person can mend, and that what they decide stays decided."""

from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from inkmill.editing.edits import Conflict, Edit, Question
from inkmill.editing.layout import advance
from inkmill.errors import UsageError
from inkmill.export.text_blocks import blocks_of, lines_of
from inkmill.page import Page
from inkmill_worker.corrections import corrected_documents, review_of
from inkmill_worker.results import Results
from inkmill_worker.review import pages as views
from inkmill_worker.review import signatures
from inkmill_worker.review.editing import save, undo
from inkmill_worker.search.finding import Query, search
from inkmill_worker.search.index import Index, Reread
from tests.review.support import (
    bill,
    change_to,
    contract,
    correct,
    in_blocks,
    leaf,
    letter,
    pages_in,
    reread,
    seen_in,
    store_edit,
    units,
    without,
)

few_examples = settings(max_examples=10, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))


def text_in(dest):
    return pages_in(dest)[0].text


def box_of(page, text):
    return next(unit.box for unit in units(page) if unit.text == text)


def found(index, phrase):
    return [hit.text for _, hits in search(index, Query(phrase, False, index.by_character)) for hit in hits]


def tiers(upper, lower):
    first, second = leaf(upper), reread(leaf(lower), 0)
    lowered = [
        region._replace(
            id=region.id + 100,
            parent=region.parent and region.parent + 100,
            box=(region.box[0], region.box[1] + 180, region.box[2], region.box[3] + 180),
        )
        for region in second.regions
    ]
    return replace(first, regions=[*first.regions, *lowered])


@pytest.mark.parametrize(
    ("do", "unit", "more", "expected"),
    [
        ("move", "黃", {"to": "天", "before": True}, "黃宇宙\n天地玄\n洪荒日"),
        ("move", "地", {"to": "荒"}, "黃宇宙\n洪荒日\n天地玄"),
        ("move_unit", "天", {"to": "宙"}, "地玄\n黃宇宙天\n洪荒日"),
        ("split", "宇", {}, "天地玄\n黃\n宇宙\n洪荒日"),
        ("join", "天", {}, "天地玄黃宇宙\n洪荒日"),
        ("join", "洪", {"to": "天"}, "黃宇宙\n洪荒日天地玄"),
        ("turn", "宇", {"text": "rtl"}, "天黃洪\n地宇荒\n玄宙日"),
        ("turn", "宇", {"text": "ltr"}, "洪黃天\n荒宇地\n日宙玄"),
        ("turn", "宇", {"text": "ttb_ltr"}, "洪荒日\n黃宇宙\n天地玄"),
    ],
)
def test_reading_order_is_mended_also_for_search_and_after_a_rerun(indexed, dest, do, unit, more, expected):
    index = indexed([page := leaf(["天地玄", "黃宇宙", "洪荒日", ">論語"])])
    action = correct(index, unit, do, **more | ({"to": box_of(page, more["to"])} if "to" in more else {}))
    (mended,) = pages_in(dest)
    assert mended.text == expected and found(index, expected) == [expected.replace("\n", "")]
    lines = {region.id: region for region in mended.regions if region.kind == "line"}
    assert all(unit.text in lines[unit.parent].text for unit in units(mended))
    assert len({region.id for region in mended.regions}) == len(mended.regions)
    # Other weights put everything into one line, and lose a character.
    merged = [
        region._replace(parent=1000) if region.label == "body" and region.parent else region for region in page.regions
    ]
    merged = [region for region in merged if region.id not in (1001, 1002)]
    index = indexed([reread(without(replace(page, regions=merged), "荒"))])
    assert text_in(dest) == expected.replace("荒", "")
    undo(index, action.number)
    assert found(index, "天地玄黃")


def test_a_drawn_area_is_turned_and_typing_follows_its_direction(indexed, dest):
    index = indexed([leaf(["天地玄", "黃宇宙"])])
    correct(index, None, "turn", "rtl", box=(400, 30, 600, 92))
    correct(index, "黃", "insert", "土")
    (page,) = pages_in(dest)
    assert (page.text, page.regions[0].details) == ("天黃土\n地玄\n宇宙", {"direction": "rtl"})
    assert box_of(page, "土")[2] <= box_of(page, "黃")[0]


def test_turning_a_block_leaves_the_one_beside_it(indexed, dest):
    correct(indexed([in_blocks(leaf(["天地", "玄黃", "宇宙", "洪荒"]), 0, 0, 1, 1)]), "宇", "turn", "ltr")
    assert text_in(dest) == "天地\n玄黃\n洪宇\n荒宙"


def test_a_turned_part_is_exported_as_one_block(indexed, dest):
    page = in_blocks(without(leaf(["天地", "玄黃", "宇宙"]), "宙"), 0, 0, 1)
    correct(indexed([page]), None, "turn", "ltr", box=(300, 30, 600, 200))
    assert [[line.text for line in block.lines] for block in blocks_of(pages_in(dest)[0])] == [["宇玄天", "黃地"]]


@pytest.mark.parametrize(
    ("is_horizontal", "box", "expected", "direction"),
    [
        (False, (440, 2, 560, 36), "甲乙\n天地\n玄黃", "rtl"),
        (False, (440, 200, 560, 240), "天地\n玄黃\n甲乙", "rtl"),
        (False, (370, 40, 420, 144), "天地\n玄黃\n甲乙", "ttb"),
        (True, (440, 150, 560, 200), "玄天\n黃地\n甲乙", "ltr"),
        (True, (370, 40, 420, 144), "甲乙\n玄天\n黃地", "ttb"),
    ],
)
def test_a_drawn_line_runs_the_way_its_box_lies(indexed, dest, is_horizontal, box, expected, direction):
    index = indexed([leaf(["天地", "玄黃"])])
    if is_horizontal:
        correct(index, "天", "turn", "ltr")
    correct(index, None, "draw", "甲乙", box=box)
    (page,) = pages_in(dest)
    (line,) = (line for line in lines_of(page) if line.text == "甲乙")
    assert (page.text, line.direction, line.box) == (expected, direction, box)
    assert advance(box_of(page, "甲"), direction) < advance(box_of(page, "乙"), direction)


def test_lines_of_words_are_reordered(indexed, dest):
    index = indexed([page := letter(["Yours truly", "Dear Sir"])], "print")
    correct(index, "Dear", "move", to=box_of(page, "Yours"), before=True)
    assert text_in(dest) == "Dear Sir\nYours truly"


@pytest.mark.parametrize("missed", list("子曰甲乙丙丁戊學"))
def test_a_drawn_character_takes_its_neighbours_role(indexed, dest, missed):
    page = leaf(["子曰(甲乙丙/丁戊)學", "而時習之不亦"])
    correct(indexed([without(page, missed)]), None, "draw", missed, box=box_of(page, missed))

    def described(page):
        return [(unit.text, unit.label, (unit.details or {}).get("row")) for unit in units(page)]

    assert described(pages_in(dest)[0]) == described(page)


@pytest.mark.parametrize("missed", ["玄", "洪", "月", "月盈昃", "辰宿列", "黃宇宙"])
def test_a_drawn_character_stays_in_its_tier(indexed, dest, missed):
    page = whole = tiers(["天地玄", "黃宇宙"], ["洪荒日", "月盈昃", "辰宿列"])
    for character in missed:
        page = without(page, character)
    index = indexed([replace(page, regions=[region for region in page.regions if region.text != missed])])
    correct(index, None, "draw", missed, box=(*box_of(whole, missed[0])[:2], *box_of(whole, missed[-1])[2:]))
    assert text_in(dest) == "天地玄\n黃宇宙\n洪荒日\n月盈昃\n辰宿列"


def test_a_box_over_two_characters_asks_first(indexed, dest):
    index, box = indexed([leaf(["子木目而"])]), (510, 100, 560, 195)
    with pytest.raises(Question, match="木 目"):
        correct(index, None, "draw", "相", box=box)
    kept = correct(index, None, "draw", "相", box=box, answer="keep")
    assert text_in(dest) == "子木相目而"
    undo(index, kept.number)
    correct(index, None, "draw", "相", box=box, answer="replace")
    assert text_in(dest) == "子相而"
    correct(index, None, "draw", "一二三", box=box)
    assert text_in(dest) == "子一二三而"


def test_a_column_comes_back_from_the_margin_as_it_was(indexed, dest):
    index = indexed([page := leaf(["子(注文/小字)", "而時"], doubtful="注")])
    for role, expected in (("margin", "而時"), ("text", page.text)):
        save(index, [change_to(page, glyph, "role", role) for glyph in "子注文小字"])
        assert text_in(dest) == expected
    assert [unit[6:8] + unit[10:] for unit in units(pages_in(dest)[0])] == [u[6:8] + u[10:] for u in units(page)]
    assert index.row("book/1.png", 1)["doubts"] == 1


@pytest.mark.parametrize("name", ["yi", "已经", "y"])
def test_a_crop_is_named_by_one_character(indexed, name):
    index = indexed([page := leaf(["己巳"])])
    for changes in ([change_to(page, "己", text=name, single=True)], [change_to(page, c, text=name) for c in "己巳"]):
        with pytest.raises(UsageError, match="one character"):
            save(index, changes)


@few_examples
@given(
    st.lists(
        st.dictionaries(st.sampled_from("子曰注字論而時"), st.sampled_from(["甲", "⿰木目", "。"]), min_size=2),
        max_size=3,
    )
)
def test_naming_crops_indexes_what_a_fresh_index_would(indexed, tmp_path_factory, steps):
    book = [leaf(["子曰(注文/小字)", ">論語"], doubtful="曰字"), leaf(["而時習"], "book/2.png")]
    index = indexed(book, address=(dest := tmp_path_factory.mktemp("job")))
    readings = {}
    for step in steps:
        changes = [change_to(book[old in "而時"], old, text=new) for old, new in step.items()]
        was = [c._replace(change=c.change._replace(was=readings.get(c.change.was, c.change.was))) for c in changes]
        assert save(index, was)[1] == 0
        readings |= step

    def contents():
        query = "SELECT units, measures, doubts, round(risk, 2), round(confidence, 3), applied, stamp, phrases.*"
        joined = "FROM pages JOIN texts USING (id) JOIN measures USING (id) JOIN phrases ON phrases.rowid = id"
        return list(map(tuple, index.db(f"{query} {joined}")))

    patched = contents()
    index.db("DELETE FROM parts")
    Index(str(dest)).sync()
    assert patched == contents()


GAP = (510, 94, 560, 144)


@pytest.mark.parametrize(
    ("first", "second", "clashes"),
    [
        ((None, "draw", "曰", {"box": GAP}), (None, "draw", "日", {"box": (512, 90, 558, 141)}), True),
        (("子", "insert", "曰", {}), ("子", "insert", "曰", {}), True),
        (("子", "insert", "曰", {}), ("學", "insert", "曰", {"before": True}), True),
        (("子", "insert", "曰", {}), (None, "draw", "曰", {"box": GAP}), True),
        ((None, "draw", "曰", {"box": GAP}), ("子", "insert", "曰", {}), True),
        (("子", "set", "子", {}), ("子", "delete", "", {}), True),
        (("學", "split", "", {}), ("而", "split", "", {}), True),
        (("子", "set", "了", {}), (None, "check", "", {}), True),
        (("子", "insert", "曰", {}), ("不", "insert", "曰", {}), False),
        (("子", "set", "了", {}), ("學", "set", "斈", {}), False),
        (("子", "role", "note", {}), ("子", "set", "了", {}), False),
    ],
)
def test_the_second_of_two_people_is_told(indexed, first, second, clashes):
    index = indexed([page := without(leaf(["子曰學而", "不亦說乎"]), "曰")])
    seen, changes = seen_in(index), [change_to(page, *step[:3], **step[3]) for step in (first, second)]
    save(index, changes[:1], "Ann", seen)
    if clashes:
        with pytest.raises(Conflict, match="Ann has just"):
            save(index, changes[1:], "Bo", seen)
    else:
        save(index, changes[1:], "Bo", seen)


@pytest.mark.parametrize(("shown", "more"), [("子", {"do": "insert"}), (None, {"do": "draw", "box": GAP})])
def test_a_script_cannot_add_a_character_twice(indexed, shown, more):
    index = indexed([page := without(leaf(["子曰學"]), "曰")])
    save(index, changes := [change_to(page, shown, text="曰", **more)])
    with pytest.raises(Conflict):
        save(index, changes)


def test_a_request_that_is_sent_again_is_carried_out_once(indexed, dest):
    index = indexed([page := leaf(["子學"])])
    request = [change_to(page, "子", "insert", "曰")], "", seen_in(index), "request-1"
    assert save(index, *request)[0] == save(index, *request)[0] and text_in(dest) == "子曰學"


def test_a_change_to_what_a_rerun_has_replaced_is_refused(indexed):
    index = indexed([page := leaf(["子學"])])
    seen = seen_in(index)
    indexed([leaf(["子曰"])])
    index.sync()
    with pytest.raises(Reread):
        save(index, [change_to(page, "子", text="了")], "", seen)


def test_undoing_a_reading_keeps_a_later_role(indexed, dest):
    index = indexed([leaf(["子日"])])
    reading = correct(index, "日", text="曰")
    correct(index, "曰", "role", "note")
    undo(index, reading.number)
    assert units(pages_in(dest)[0])[1][6:8] == ("note", "日")


@pytest.mark.parametrize(("do", "text"), [("set", "子"), ("insert", "子")])
def test_undo_asks_before_it_touches_a_later_edit(indexed, dest, do, text):
    index = indexed([leaf(["日"])])
    first = correct(index, "日", do, text)
    correct(index, text, text="孔", by="Bo")
    with pytest.raises(Question, match=r"子 → 孔 \(Bo\)") as asked:
        undo(index, first.number)
    assert "孔" in text_in(dest)
    undo(index, first.number, answer=asked.value.answers[0])
    assert text_in(dest) == "日"
    with pytest.raises(Conflict):
        undo(index, first.number)


def test_undoing_many_leaves_a_later_edit_of_one_and_restoring_doubles_nothing(indexed, dest):
    index = indexed([page := leaf(["己巳"])])
    many = save(index, [change_to(page, glyph, text="已") for glyph in "己巳"])[0]
    correct(index, "已", text="乙")
    undo(index, many.number)
    undo(index, (inserted := correct(index, "巳", "insert", "也")).number)
    correct(index, "巳", "insert", "也")
    with pytest.raises(Question):
        undo(index, inserted.number, restore=True)
    assert text_in(dest) == "乙巳也"


def test_undoing_an_insertion_leaves_those_beside_it(indexed, dest):
    index = indexed([leaf(["子而"])])
    first = correct(index, "子", "insert", "學")
    correct(index, "學", "insert", "之")
    correct(index, "子", "insert", "曰")
    undo(index, first.number)
    assert text_in(dest) == "子曰之而"


def test_a_person_outranks_a_program_whichever_came_first(indexed, dest):
    index = indexed([page := leaf(["子日孚"])])
    correct(index, "日", text="曰")
    edits = [Edit("set", 0, "glyph", box_of(page, was), was, text) for was, text in ("日目", "孚學")]
    action = store_edit(Results(dest), page.document, 1, *edits, automatic=True)
    assert text_in(dest) == "子曰學"
    undo(index, action.number)
    assert text_in(dest) == "子曰孚"


def test_pages_rank_by_their_estimated_errors(indexed):
    flagged = replace(leaf(["天地"], "flagged.png"), flags=["unread_ink"], confidence=0.99)
    doubtful = replace(leaf(["子曰學而時習之不亦說乎"] * 5, "doubtful.png", doubtful="曰時"), confidence=0.88)
    index = indexed([replace(leaf(["玄"], "sure.png"), confidence=0.99), flagged, doubtful])
    assert [page["document"] for page in views.listing(index, {}, 0)["pages"]] == [
        "doubtful.png",
        "flagged.png",
        "sure.png",
    ]


def test_a_phrase_is_found_across_printed_punctuation_and_in_single_letters(indexed):
    index = indexed([leaf(["子曰，學而。", "OCR 2"])])
    assert (found(index, "曰學而"), found(index, "子、曰"), found(index, "ocr")) == (["曰，學而"], ["子曰"], ["OCR"])


def test_a_checked_page_says_when_it_holds_off_a_newer_reading(indexed, dest):
    correct(indexed([bill("gas.png", amount="1.00")], "forms"), None, "check")
    indexed([bill("gas.png", amount="1.00", text="Ann")], "forms")
    assert (text_in(dest), review_of(pages_in(dest)[0].details)["outdated"]) == ("1.00", True)


def test_a_checked_date_is_parsed_once_the_form_has_an_order(indexed, dest):
    correct(indexed([page := bill("gas.png", date="10/07/20")], "forms"), None, "check")
    indexed([replace(page, details={"date_order": "dmy"})], "forms")
    assert pages_in(dest)[0].regions[0].details["value"] == "2020-07-10"


def row_in(dest):
    (document,) = corrected_documents(Results(dest))
    counts = [document.details[name] for name in ("expected", "signed", "missing")]
    return document.verdict, *counts, [place.label for place in pages_in(dest)[0].regions]


@pytest.mark.parametrize(
    ("states", "verdict", "expected"),
    [
        (("empty", "uncertain"), "signed", (2, 2, [], ["signed", "signed"])),
        (("signed", "uncertain"), "unsigned", (2, 0, ["Buyer", "Seller"], ["empty", "empty"])),
        (("signed", "signed"), "partly_signed", (3, 2, ["a party not named in review"], ["signed", "signed"])),
        (("empty", "empty"), "partly_signed", (None, None, ["a party not named in review"], ["empty", "empty"])),
        (("signed", "empty"), "no_signature_block", (0, 0, [], ["dismissed", "dismissed"])),
        ((), "signed", (None, None, [], [])),
    ],
)
def test_a_verdict_gives_one_consistent_row_and_outlasts_confirmations(indexed, dest, states, verdict, expected):
    index = indexed([contract("deed.png", *states)], "signatures")
    correct(index, None, "verdict", "unsigned")
    correct(index, None, "verdict", verdict)
    assert row_in(dest) == (verdict, *expected)
    for place in pages_in(dest)[0].regions:
        correct(index, place.text, "decide", place.label)
    assert row_in(dest) == (verdict, *expected)
    assert signatures.queue(index, "settled")["contracts"][0]["verdict"] == verdict


def test_a_verdict_stays_in_the_audit_until_it_is_taken_back(indexed):
    index = indexed([contract("deed.png", "signed")], "signatures")
    correct(index, None, "verdict", "partly_signed", name="Guarantor")
    correct(index, "Buyer", "decide", "signed")
    assert signatures.audit(index)["errors"] == 1
    assert signatures.contract(index, "deed.png")["reason"] == "Decided in review. Missing: Guarantor."
    correct(index, None, "verdict", "")
    assert signatures.audit(index)["errors"] == 0


def test_an_optional_place_stays_empty_in_a_signed_contract(indexed, dest):
    page = contract("deed.png", "empty", "empty")
    page.regions[1].details["role"] = "witness"
    correct(indexed([page], "signatures", options={"optional": "witness"}), None, "verdict", "signed")
    assert row_in(dest) == ("signed", 1, 1, [], ["signed", "empty"])


def test_of_two_rulings_the_second_is_told(indexed):
    index = indexed([page := contract("deed.png", "signed", "uncertain")], "signatures")
    seen = seen_in(index)
    save(index, [change_to(page, None, "verdict", "unsigned")], "Ann", seen)
    for change, known in [(("verdict", "signed"), seen), (("verdict", "signed"), None)]:
        with pytest.raises(Conflict, match="Ann"):
            save(index, [change_to(page, None, *change)], "Bo", known)


def test_places_are_added_and_parties_named_and_found(indexed, dest):
    index = indexed([contract("deed.png", "signed"), contract("Übrige.png", "signed")], "signatures")
    correct(index, None, "draw", "empty", "deed.png", box=(50, 700, 350, 780), name="Guarantor Ltd")
    correct(index, "Buyer", "name", "Ångström AB", "deed.png")
    assert next(corrected_documents(Results(dest)))[3:5] == (
        "partly_signed",
        "1 of 2 places are signed. Missing: Guarantor Ltd (page 1).",
    )
    assert found(index, "guarantor") + found(index, "angstrom") == ["Guarantor", "Ångström"]
    named = [
        [each["document"] for each in signatures.queue(index, name=name)["contracts"]] for name in ("guar", "übr", "-")
    ]
    assert named == [["deed.png"], ["Übrige.png"], []]


def test_the_queue_finds_a_party_that_has_no_place(indexed):
    opening = {"opening": {"parties": [["Birch Supply", "Tenant"]], "kind": "agreement", "page": 1}}
    index = indexed([replace(contract("a.png", "signed"), details=opening), contract("b.png", "signed")], "signatures")
    correct(index, None, "verdict", "partly_signed", "b.png", name="Zenith Bank")
    found = [signatures.queue(index, "all", name)["contracts"] for name in ("birch s", "ZENITH")]
    assert [[each["document"] for each in listed] for listed in found] == [["a.png"], ["b.png"]]


def test_a_locked_file_is_settled_as_unreadable(indexed):
    index = indexed([Page("locked.pdf", 1).failed("It needs a password.")], "signatures")
    correct(index, None, "verdict", "unreadable")
    assert signatures.queue(index)["left"] == 0
    assert "password" in signatures.contract(index, "locked.pdf")["reason"]
