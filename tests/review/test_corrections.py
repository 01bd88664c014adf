import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from inkmill.books.edits import characters_of
from inkmill.editing.edits import Conflict
from inkmill.errors import SetupError
from inkmill_worker.corrections import ledger, review_of, reviewed_pages
from inkmill_worker.corrections.ledger import Action, Ledger
from inkmill_worker.exporting.run import export
from inkmill_worker.job.model import JobRequest
from inkmill_worker.results import Results
from inkmill_worker.review.editing import save, undo
from inkmill_worker.runners.embedded import run_local
from inkmill_worker.search.index import Index
from inkmill_worker.store import open_store
from tests.review.support import (
    bill,
    change_to,
    contract,
    correct,
    draw_scans,
    leaf,
    letter,
    pages_in,
    reread,
    units,
    verdicts_in,
    without,
)

COLUMNS = ["子日學而(注文/小字)時習", "不亦說乎", ">論語"]


def test_edits_change_text_lines_and_order_but_no_table(indexed, dest):
    index = indexed([leaf(COLUMNS)])
    tables = {path: path.read_bytes() for path in dest.rglob("*.parquet")}
    correct(index, "日", text="曰")
    correct(index, "習", "insert", "之也")
    correct(index, "也", "delete")
    correct(index, "不", "insert", "⿰木目", before=True)
    correct(index, "字", "insert", "末")
    (page,) = pages_in(dest)
    assert page.text == "子曰學而注文小字末時習之\n⿰木目不亦說乎"
    assert [unit.order for unit in units(page)] == list(range(19))
    assert len({region.id for region in page.regions}) == len(page.regions)
    assert units(page)[1][7:9] == ("曰", ("甲", "乙"))
    assert (units(page)[8].label, units(page)[8].details) == ("note", {"row": "left", "review": "inserted"})
    assert tables == {path: path.read_bytes() for path in dest.rglob("*.parquet")}


def test_drawn_characters_join_their_column_or_make_one(indexed, dest):
    index = indexed([without(leaf(["子曰學", "人", "乎"]), "曰")])
    correct(index, "人", "delete")
    correct(index, None, "draw", "曰", box=(510, 94, 560, 144))
    correct(index, None, "draw", "不亦", box=(440, 40, 490, 144))
    assert pages_in(dest)[0].text == "子曰學\n不亦\n乎"


def test_a_margin_column_can_become_text(indexed, dest):
    index = indexed([page := leaf(["子曰", ">學而"])])
    save(index, [change_to(page, glyph, "role", "body") for glyph in "學而"], "")
    assert pages_in(dest)[0].text == "子曰\n學而"


@settings(max_examples=12, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.tuples(st.sampled_from(["set", "insert", "before", "delete"]), st.integers(0, 50)), max_size=10))
def test_any_run_of_edits_gives_what_an_editor_would_also_after_a_rerun(indexed, tmp_path_factory, steps):
    dest, page = tmp_path_factory.mktemp("job"), leaf(["天地玄黃宇宙", "洪荒日月盈昃"])
    index, expected = indexed([page], address=dest), list(page.text.replace("\n", ""))
    for count, (do, place) in enumerate(steps):
        at, new = place % len(expected), chr(0x6000 + count)
        correct(index, expected[at], "insert" if do == "before" else do, new, before=do == "before")
        old = expected[at]
        expected[at : at + 1] = {"set": [new], "insert": [old, new], "before": [new, old], "delete": []}[do]
    assert list(pages_in(dest)[0].text.replace("\n", "")) == expected
    indexed([reread(page)], address=dest)
    assert list(pages_in(dest)[0].text.replace("\n", "")) == expected


def test_a_rerun_that_finds_or_loses_a_character_gives_it_once(indexed, dest):
    page = leaf(["子曰學而時習"])
    index = indexed([without(page, "學")])
    correct(index, "曰", "insert", "學")
    correct(index, "時", text="旹")
    indexed([reread(without(page, "時"))])
    assert pages_in(dest)[0].text == "子曰學而旹習"


def test_two_corrected_characters_that_a_rerun_merges_both_stay(indexed, dest):
    index = indexed([page := leaf(["子日孚而"])])
    correct(index, "日", text="曰")
    correct(index, "孚", text="學")
    merged = [region._replace(box=(510, 94, 560, 198)) if region.text == "日" else region for region in page.regions]
    indexed([without(replace(page, regions=merged), "孚")])
    assert pages_in(dest)[0].text == "子曰學而"


def test_deleting_a_doubled_box_never_costs_the_character(indexed, dest):
    page = leaf(["子曰"])
    twin = units(page)[1]._replace(id=9, text="日", box=(512, 98, 560, 146))
    correct(indexed([replace(page, regions=[*page.regions, twin])]), "日", "delete")
    assert pages_in(dest)[0].text == "子曰"
    indexed([reread(page)])
    assert pages_in(dest)[0].text == "子曰"


def test_a_checked_page_stays_as_it_was_checked(indexed, dest):
    index = indexed([leaf(["子日學"]), leaf(["而時"], "book/2.png")])
    correct(index, "日", text="曰")
    correct(index, None, "check")
    index = indexed([reread(leaf(["了日孚"])), leaf(["而時"], "book/2.png")])
    (page,) = reviewed_pages(Results(dest))
    assert (page.text, review_of(page.details)["checked"]) == ("子曰學", True)
    correct(index, None, "uncheck")
    assert pages_in(dest)[0].text == "了曰孚"


def test_corrections_follow_their_file_when_page_numbers_shift(tmp_path, dest, trivial):
    scans = draw_scans(tmp_path / "scans", [leaf([name], f"book/{name}.png") for name in "bc"])
    request = JobRequest("trivial", [str(scans)], str(dest), group_by="folder")
    run_local(request)
    (index := Index(str(dest))).sync()
    correct(index, None, "check")
    draw_scans(scans, [leaf(["曰"], "book/a.png")])
    run_local(replace(request, replace=True))
    assert [page.number for page in reviewed_pages(Results(dest))] == [2]


def test_an_empty_place_that_a_rerun_overlooks_still_counts(indexed, dest):
    correct(indexed([contract("deed.png", "signed", "signed")], "signatures"), "Seller", "decide", "empty")
    indexed([contract("deed.png", "signed")], "signatures")
    assert verdicts_in(dest) == {"deed.png": "partly_signed"}


def test_the_last_word_on_a_contract_holds(indexed, dest):
    index = indexed([contract("deed.png", "signed", "signed")], "signatures")
    correct(index, None, "verdict", "unsigned")
    assert verdicts_in(dest) == {"deed.png": "unsigned"}
    correct(index, "Buyer", "decide", "signed")
    assert verdicts_in(dest) == {"deed.png": "partly_signed"}


def test_a_field_is_parsed_again(indexed, dest):
    correct(indexed([bill("gas.png", amount="l2.5O")], "forms"), "amount", text="1,012.50")
    (page,) = pages_in(dest)
    assert (page.text, page.regions[0].details["value"], page.flags) == ("1,012.50", "1012.50", ())


def test_exports_have_the_corrections(indexed, dest, tmp_path):
    index = indexed([letter(["Dear Sir or", "Madarn Smith"])], "print")
    export(dest, "text", tmp_path / "text", workers=1)
    correct(index, "Madarn", text="Madam")
    correct(index, "Smith", "delete")
    for format in ("text", "alto"):
        export(dest, format, tmp_path / format, workers=1)
        written = "".join(path.read_text() for path in (tmp_path / format).rglob("*.*"))
        assert "Madam" in written and "Madarn" not in written and "Smith" not in written


def test_undo_and_restore_are_kept(indexed, dest):
    index = indexed([leaf(["子日"])])
    first = correct(index, "日", text="曰")
    correct(index, "子", text="孔")
    undo(index, first.number)
    assert pages_in(dest)[0].text == "孔日"
    undo(index, first.number, restore=True)
    assert pages_in(dest)[0].text == "孔曰"


def test_of_two_people_at_one_character_the_second_is_told(indexed, dest):
    one, other = indexed([page := leaf(["子日學"])]), Index(str(dest))
    save(one, [change_to(page, "日", text="曰")], "one")
    with pytest.raises(Conflict):
        save(other, [change_to(page, "日", text="目")], "other")
    _, skipped = save(other, [change_to(page, "日", text="目"), change_to(page, "學", text="斈")], "other")
    assert (skipped, pages_in(dest)[0].text) == (1, "子曰斈")


@pytest.mark.parametrize("where", ["dest", "s3"])
def test_writers_at_once_lose_nothing(where, request, monkeypatch):
    monkeypatch.setattr(ledger, "_PACK", 8)
    store = open_store(request.getfixturevalue(where))

    def write(name):
        own = Ledger(store)
        for count in range(10):
            own.append(lambda count=count: Action(f"{name}{count}"))

    with ThreadPoolExecutor() as pool:
        list(pool.map(write, "ab"))
    summaries = [action.summary for action in Ledger(store).since(0)]
    assert sorted(summaries) == [f"{name}{count}" for name in "ab" for count in range(10)]
    assert len(list(store.list("corrections/packs"))) == 2


def test_a_crash_leaves_a_draft_that_is_passed_over_and_damage_is_named(indexed, dest):
    correct(indexed([leaf(["子日"])]), "日", text="曰")
    (dest / "corrections/log/.0123.draft").write_text('{"format": 1, "summ')
    assert pages_in(dest)[0].text == "子曰"
    (dest / "corrections/log/000000002.jsonl").write_text("{")
    with pytest.raises(SetupError, match=r"000000002\.jsonl is damaged"):
        pages_in(dest)
    (dest / "corrections/log/000000002.jsonl").write_text(json.dumps({"format": 3}))
    with pytest.raises(SetupError, match="newer inkmill"):
        pages_in(dest)


def test_typed_text_is_split_into_characters_as_a_reader_sees_them():
    assert characters_of("葛\U000e0100 ⿱艹⿰木目𥙊") == ["葛\U000e0100", "⿱艹⿰木目", "𥙊"]
    assert characters_of("子 in die 曰") == list("子in die曰")
