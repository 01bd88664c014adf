import json
import subprocess

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from harness import jobs
from harness.servers import INKMILL
from inkmill.errors import UsageError
from inkmill.page import Page
from inkmill.variants import fold
from inkmill_worker.review.editing import undo
from inkmill_worker.search.finding import Query, search
from tests.review.support import correct, leaf, letter, units

BOOK = [
    leaf(["爲政以德(注文/小字)譬如", "北辰居其", ">論語"], "book/1.png"),
    Page("book/2.png", 1, "blank"),
    leaf(["(又注/一條)所而衆星共之", "為後"], "book/3.png"),
    leaf(["世为后"], "other/1.png"),
]


def hits(index, text, exact=False):
    return [hit for _, found in search(index, Query(text, exact, index.by_character)) for hit in found]


def texts(index, text, exact=False):
    return [hit.text for hit in hits(index, text, exact)]


@pytest.mark.parametrize("forms", ["为為爲", "亲親", "众眾衆", "说說説", "国國", "阴陰隂", "乱亂", "礼禮\ufa18"])
def test_forms_of_a_character_fold_together(forms):
    assert len(set(map(fold, forms))) == 1


def test_different_characters_stay_apart():
    assert len(set(map(fold, "欠缺日曰己已巳芸藝"))) == 9


def test_variants_find_each_other_unless_exact(indexed):
    index = indexed(BOOK)
    for form in "为為爲":
        assert texts(index, form) == ["爲", "為", "为"]
        assert texts(index, form, exact=True) == [form]


def test_fuzzy_search_goes_through_the_alternatives_of_what_nobody_has_reviewed(indexed):
    index = indexed(BOOK)  # Every character has the alternatives 甲 and 乙.

    def fuzzy(text):
        return [hit.text for _, found in search(index, Query(text, False, True, fuzzy=True)) for hit in found]

    assert texts(index, "为甲以") == fuzzy("为丙以") == []
    assert fuzzy("为甲以") == fuzzy("甲政以") == fuzzy("为政以") == ["爲政以"]
    assert (fuzzy("以德乙如"), fuzzy("居其甲而")) == (["以德譬如"], ["居其所而"])
    correct(index, "政", text="政")
    assert (fuzzy("为甲以"), fuzzy("为政乙")) == ([], ["爲政以"])
    with pytest.raises(UsageError, match="--exact"):
        Query("为", exact=True, by_character=True, fuzzy=True)


def test_a_phrase_runs_over_notes_columns_and_pages_but_not_volumes(indexed):
    index = indexed(BOOK)
    (hit,) = hits(index, "为政以德，譬如北辰，居其所而众星共之。")
    assert [(span.document, len(span.boxes)) for span in hit.spans] == [("book/1.png", 10), ("book/3.png", 6)]
    assert hit.spans[1].boxes[0] == units(BOOK[2])[4].box
    assert [(hit.role, hit.before, hit.after[:2]) for hit in hits(index, "文小")] == [("note", "爲政以德注", "字譬")]
    assert texts(index, "德注文") == ["德注文"]
    assert [hit.role for hit in hits(index, "論語")] == ["margin"]
    assert texts(index, "其論") == texts(index, "後世") == []


def test_a_phrase_runs_from_one_part_of_the_tables_to_the_next(indexed, monkeypatch):
    monkeypatch.setattr(jobs, "PART_PAGES", 1)
    assert texts(indexed(BOOK), "其所") == ["其所"]


@settings(max_examples=10, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.text("天地人", min_size=10, max_size=14), min_size=1, max_size=5), st.data())
def test_search_finds_what_a_scan_of_the_text_finds(indexed, tmp_path_factory, pages, data):
    book = [leaf([text[:5], text[5:]], "book.pdf", number) for number, text in enumerate(pages, 1)]
    index, whole = indexed(book, address=tmp_path_factory.mktemp("job")), "".join(pages)
    start = data.draw(st.integers(0, len(whole) - 1))
    for phrase in (whole[start : start + length] for length in (1, 3, 30)):
        assert len(hits(index, phrase)) == sum(whole.startswith(phrase, at) for at in range(len(whole)))


def test_words(indexed):
    index = indexed([letter(["The Résumé of this agree-", "ment is well-", 'known NEAR "x" 1,200.50'])], "print")
    assert texts(index, "resume OF") == ["Résumé of"]
    assert texts(index, "resume", exact=True) == texts(index, "agreem") == []
    assert texts(index, "this agreem*") == ["this agree- ment"]
    assert len(hits(index, "agreement")[0].spans[0].boxes) == 2
    assert texts(index, "well known") == ["well- known"]
    assert texts(index, 'NEAR("x" 1,200.50') == ['NEAR "x" 1,200.50']
    with pytest.raises(UsageError):
        Query('"*')


def test_search_follows_corrections_undoing_and_reruns(indexed):
    index = indexed(BOOK)
    action = correct(index, "所", text="處", document="book/3.png")
    assert (texts(index, "其处"), texts(index, "其所")) == (["其處"], [])
    assert texts(indexed([*BOOK[:3], leaf(["其處"], "new/1.png")]), "其处") == ["其處"] * 2
    undo(index, action.number)
    index.sync()
    assert (texts(index, "其处"), texts(index, "其所"), texts(index, "世")) == (["其處"], ["其所"], [])


def test_the_command_on_s3(s3):
    jobs.job_of(s3, BOOK)
    found = subprocess.run([*INKMILL, "search", s3, "居其", "所", "--json"], capture_output=True, check=True)
    hit = json.loads(found.stdout)
    assert (hit["document"], hit["page"], hit["text"]) == ("book/1.png", 1, "居其所")
    assert [box["document"] for box in hit["boxes"]] == ["book/1.png", "book/1.png", "book/3.png"]
