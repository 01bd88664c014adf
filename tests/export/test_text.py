import math
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inkmill.editing.edits import Edit
from inkmill.errors import UsageError
from inkmill.export.running_text import paragraphs, passages_of
from inkmill.export.text import text_page
from inkmill.export.text_blocks import ExportPage
from inkmill.page import Page
from inkmill.words import is_unspaced
from inkmill_worker.exporting.run import export
from inkmill_worker.results import Results
from tests.export.support import blank_page, book_page, exported, print_page, with_glyphs
from tests.review.support import in_blocks, store_edit

SPACED = ["  論語卷一", "奉 旨纂修天地玄黃宇宙洪荒", " 子曰(馬曰/子者)  學而", "   (包曰同/門)人", "日月盈昃     辰宿"]


def indented(page):
    return text_page(ExportPage(page, "a.jpg"), indents=True).decode().replace("\u3000", "_").splitlines()[1:]


def moved(page, move):
    def box(x0, y0, x1, y1):
        across, down = move(x0, y0)
        return x0 + across, y0 + down, x1 + across, y1 + down

    return replace(page, regions=[region._replace(box=box(*region.box)) for region in page.regions])


def punctuated(*pages):
    exported = (ExportPage(page, "a.jpg", position) for position, page in enumerate(pages, 1))
    return "".join(paragraphs(passage for page in exported for passage in passages_of(page)))


def collated(columns, **marks):
    """A column that has none of the characters in `marks` is in no passage."""
    found = [column for column in columns if not marks or set(column) & set(marks)]
    marks = {glyph: {} for glyph in "".join(found) if is_unspaced(glyph) and glyph.isalpha()} | marks
    page = with_glyphs(book_page(columns=columns), {glyph: {"collation": each} for glyph, each in marks.items()})
    return replace(page, details={"collation": {"text": "other.txt"}})


def test_indents_and_gaps_are_kept_on_request(make_job):
    job = make_job([book_page("a/1.jpg", columns=SPACED)])
    assert (exported(job, "text") / "a.txt").read_text().split()[2:] == [row.replace(" ", "") for row in SPACED]
    kept = (exported(job, "text", indents=True) / "a.txt").read_text()
    assert kept.splitlines()[1:] == [row.replace(" ", "\u3000") for row in SPACED]


@pytest.mark.parametrize("skew", [-8, 8])
def test_a_skewed_page_gains_no_indents(skew):
    page = moved(book_page(columns=SPACED), lambda x, y: (0, round(x * math.tan(math.radians(skew)))))
    assert indented(replace(page, skew=skew)) == [row.replace(" ", "_") for row in SPACED]


def test_each_tier_has_its_own_top():
    page = book_page(columns=["天地", " 玄黃", "宇宙", " 洪荒"], margin=None)
    assert indented(moved(page, lambda x, y: (180, 600) if x < 650 else (0, 0))) == ["天地", "_玄黃", "宇宙", "_洪荒"]


def test_a_head_note_indents_no_column_below_it():
    page = book_page(columns=["天地", "玄黃", " 宇宙"], margin=None)
    page = in_blocks(moved(page, lambda x, y: (60, 600) if x < 750 else (0, 0)), 0, 1, 1)
    assert indented(page) == ["天地", "玄黃", "_宇宙"]


def test_print_is_indented_with_spaces():
    page = moved(print_page(rows=["Dear sir", "Yours truly"]), lambda x, y: (64, 0) if y > 120 else (0, 0))
    assert indented(page) == ["Dear sir", "    Yours truly"]


@settings(derandomize=True, max_examples=50, deadline=None)
@given(
    st.lists(st.from_regex(r" {0,3}[天地]{1,3}( {0,2}\([玄黃]{2}/[宇宙]{1,2}\))? {0,3}人", fullmatch=True), max_size=5)
)
def test_any_column_comes_back_as_it_was_set(columns):
    columns = ["天地玄黃宇宙洪荒", *columns]
    assert indented(book_page(columns=columns)) == [column.replace(" ", "_") for column in columns]


def test_paragraphs_and_notes_run_on_across_columns_and_pages():
    stop = {"after": "。"}
    first = collated(["子曰學而", "時習(馬云/男子)"], 曰={"after": "："}, 學={"before": "「"}, 習={"after": "，"})
    second = collated(
        ["(通/稱)不亦說乎(悅/也)", "有朋"],
        稱=stop,
        說={"text": "other.txt", "reading": "悅"},
        乎={"after": "？」", "paragraph": True},
        也=stop,
        朋=stop,
    )
    assert (
        punctuated(first, blank_page("b"), second) == "子曰：「學而時習，(馬云男子通稱。)不亦說乎？」(悅也。)\n有朋。\n"
    )


def test_a_page_without_a_passage_stays_as_it_is_read():
    pages = [
        collated(["天地(玄/黃)"]),
        book_page(columns=["宇宙", "洪荒"]),
        Page("a", 1).failed("Cut."),
        collated(["日月"]),
    ]
    assert punctuated(*pages) == "天地(玄黃)\n<pb:2 a.jpg>\n宇宙\n洪荒\n<pb:3 a.jpg> [failed: Cut.]\n日月\n"


def test_printed_punctuation_gives_way_only_where_the_text_has_its_own():
    page = collated(["天、地、玄『黃宇、"], 天={"after": "，"}, 黃={"before": "「"}, 宇={"after": "。"})
    assert punctuated(page) == "天，地、玄「黃宇。\n"


@pytest.mark.parametrize(
    ("columns", "marks", "expected"),
    [
        (["天（地），玄"], {"天": {"after": "，"}}, "天（地），玄\n"),
        (["天。（地）玄"], {"天": {"after": "。"}, "地": {"after": "。"}}, "天。（地）玄\n"),
        (["天Kant。地"], {"天": {"after": "。"}}, "天Kant。地\n"),
        (["天1947地"], {"天": {"after": "。"}}, "天。1947地\n"),
        (["天die", "Idee地"], {"天": {}, "地": {}}, "天die Idee地\n"),
        (["天。」「地"], {"天": {"paragraph": True}}, "天。」\n「地\n"),
    ],
)
def test_lent_marks_fit_in_with_printed_brackets_and_latin(columns, marks, expected):
    assert punctuated(collated(columns, **marks)) == expected


def test_a_column_that_the_text_lacks_is_a_line_of_its_own_unless_it_is_all_note():
    first = collated(["天地", "(注/文)", "玄(甲/乙)"], 天={}, 玄={})
    second = collated(["卷二(丙/丁)", "(戊/己)", "宇宙", "音釋"], 宇={})
    assert punctuated(first, second) == "天地(注文)玄(甲乙)\n卷二(丙丁戊己)\n宇宙\n音釋\n"


def test_a_paragraph_runs_through_a_volume_that_processes_share(make_job):
    pages = [replace(collated(["天地(玄/黃)"], 地={"after": "。"}), document=f"a/{at}.jpg") for at in range(20)]
    job, first = make_job(pages), pages[0].regions[2]
    store_edit(Results(job), "a/0.jpg", 1, Edit("set", 0, "glyph", first.box, "天", "大"))
    text = (exported(job, "text", punctuate=True, workers=2) / "a.txt").read_text()
    assert text == "大地。(玄黃)" * 20 + "\n"  # The scans are copies, and share the correction.


def test_options_are_refused_where_they_mean_nothing(make_job, tmp_path):
    job = make_job([book_page()])
    for format, options, cause in [
        ("text", {"punctuate": True}, "inkmill collate"),
        ("text", {"punctuate": True, "indents": True}, "Choose one"),
        ("alto", {"indents": True}, "only for --format text"),
        ("tei", {"base_url": "https://example.org"}, "--base-url is only for --format iiif"),
        ("docx", {}, "Choose from text, alto"),
    ]:
        with pytest.raises(UsageError, match=cause):
            export(job, format, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
