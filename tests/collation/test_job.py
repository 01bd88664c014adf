"""A job's collation among its other corrections."""

import io
import shutil

import openpyxl
import pytest

from harness.jobs import job_of
from inkmill.errors import SetupError, UsageError
from inkmill_worker.collating import run
from inkmill_worker.corrections import set_aside
from inkmill_worker.results import Results
from inkmill_worker.review import pages as views
from inkmill_worker.review.editing import undo
from inkmill_worker.search.index import Index
from inkmill_worker.store import locate, open_store
from tests.collation.support import COLUMNS, OTHER_WORKS, TEXT, flat, misread, variants_on
from tests.review.support import correct, draw_scans, leaf, letter, pages_in, reread

PRINTED = "".join(COLUMNS)
FIRST = misread(misread(leaf(COLUMNS), "遠", "遣", 遠=0.3), "君", "若", 君=0.3)
PAGES = [FIRST, leaf(["天地玄黃宇宙洪荒", "日月盈昃辰宿列張"], "book/2.png")]


@pytest.fixture
def dest(tmp_path):
    return job_of(tmp_path / "job", PAGES, sources=draw_scans(tmp_path / "scans", PAGES))


@pytest.fixture
def collate(dest, tmp_path):
    def with_text(text=TEXT, name="a.txt"):
        (tmp_path / name).write_text(text.replace("说", "悦"), "utf-8")
        return run.collate(dest, [tmp_path / name], workers=1, opens_scans=False)

    return with_text


def index_of(dest):
    index = Index(str(dest))
    index.sync()
    return index


def sheets_in(address):
    store, key = locate(address)
    book = openpyxl.load_workbook(io.BytesIO(store.read(key)))
    return {
        name: [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]
        for name in book.sheetnames
        for rows in [list(book[name].values)]
    }


def test_it_is_one_step_of_history_with_a_table(dest, collate):
    outcome, (first, second) = collate(name="=a.txt"), pages_in(dest)
    assert (flat(first), variants_on(first), second.details) == (PRINTED, ["說:悦"], None)
    (variant,), changes, pages = sheets_in(outcome.table).values()
    assert list(variant.values())[:6] == ["book/1.png", 1, 510, 526, 560, 576]
    assert [variant[name] for name in ("page reads", "text reads", "kind", "text")] == ["說", "悦", "differs", "=a.txt"]
    assert [(row["first read"], row["now reads"]) for row in changes] == [("遣", "遠"), ("若", "君")]
    assert [row["text"] for row in pages] == ["=a.txt", None]

    index = index_of(dest)
    (step,) = views.history(index, 99)
    assert (step["by"], step["summary"]) == ("collate", "Collated with =a.txt: 2 changed, 1 listed as variants")
    shown = next(region for region in views.page_view(index, "book/1.png", 1)["regions"] if region["text"] == "說")
    assert shown["alternatives"][0] == "悅"
    undo(index, step["number"])
    assert pages_in(dest) == list(Results(dest).pages())


@pytest.mark.parametrize("person_first", [True, False])
def test_a_person_outranks_it(dest, collate, person_first):
    if not person_first:
        collate()
    index = index_of(dest)
    correct(index, "遣" if person_first else "遠", text="道")
    correct(index, "說", text="悅")
    if person_first:
        collate()
    page = pages_in(dest)[0]
    assert (flat(page), variants_on(page)) == (PRINTED.replace("遠", "道").replace("說", "悅"), ["道:远"])
    run.undo(dest)
    assert flat(pages_in(dest)[0]) == flat(page).replace("君", "若")


def test_a_character_that_a_person_types_in_settles_the_variant(dest, collate):
    collate(TEXT.replace("有朋", "有友朋"))
    correct(index_of(dest), "有", "insert", "友")
    assert variants_on(pages_in(dest)[0]) == ["說:悦"]


def test_a_character_typed_in_after_a_printed_mark_settles_it_too(dest, collate):
    collate(TEXT.replace("有朋", "有友朋"))
    correct(index_of(dest), "有", "insert", "、友")
    assert variants_on(pages_in(dest)[0]) == ["說:悦"]


def test_the_table_has_no_change_that_a_person_overruled_and_counts_no_marks(tmp_path, dest, collate):
    page = leaf([*COLUMNS, "。"])
    job_of(dest, [page], sources=draw_scans(tmp_path / "scans", [page]))
    correct(index_of(dest), "遠", "role", "margin")
    outcome = collate()
    (variant, _), changes, (row,) = sheets_in(outcome.table).values()
    assert (changes, outcome.changes, row["characters"], variant["confidence"]) == ([], 0, len(PRINTED) - 1, 0.99)


def test_a_page_marked_as_right_keeps_the_text_that_was_seen(dest, collate):
    correct(index := index_of(dest), None, "check")
    assert collate().changes == 0
    assert variants_on(pages_in(dest)[0]) == ["說:悦", "遣:远", "若:君"]
    correct(index, None, "uncheck")
    collate()
    correct(index, None, "check")
    run.undo(dest)
    assert flat(pages_in(dest)[0]) == PRINTED


def test_collating_again_adds_nothing_and_another_text_takes_only_its_own_pages(dest, collate):
    first = collate()
    assert vars(collate()) == vars(first) | {"action": None}
    assert collate("上善若水，水善利萬物而不爭。").table is None
    assert collate(OTHER_WORKS, "b.txt").collated == 1
    assert sheets_in(collate().table) == sheets_in(first.table)
    assert [page.details["collation"]["text"] for page in pages_in(dest)] == ["a.txt", "b.txt"]
    collate(TEXT.replace("远", "近"), "c.txt")
    assert variants_on(pages_in(dest)[0]) == ["說:悦", "遣:近"]
    run.undo(dest)
    assert flat(pages_in(dest)[0]) == PRINTED


def test_it_follows_a_rerun_but_yields_to_a_clear_reading(dest, collate, tmp_path):
    collate()
    job_of(dest, [reread(misread(FIRST, "若", "若", 0.99))], sources=tmp_path / "scans")
    (page,) = pages_in(dest)
    assert (flat(page), variants_on(page)) == (PRINTED.replace("君", "若"), ["說:悦", "若:君"])
    (tmp_path / "scans/book/1.png").write_bytes((tmp_path / "scans/book/2.png").read_bytes())
    job_of(dest, [FIRST], sources=tmp_path / "scans")
    assert (pages_in(dest)[0].text, "the scan has changed" in set_aside(Results(dest))[0]) == (FIRST.text, True)


def test_without_the_scans_the_stored_alternatives_count(tmp_path):
    (tmp_path / "a.txt").write_text(TEXT, "utf-8")
    dest = job_of(tmp_path / "job", [misread(FIRST, "朋", "明")], sources=tmp_path / "gone")
    outcome = run.collate(dest, [tmp_path / "a.txt"], workers=1)
    assert (outcome.changes, outcome.variants, outcome.unopened, "1.png" in outcome.problem) == (2, 1, 1, True)


def test_a_job_and_a_folder_of_texts_in_s3(s3, monkeypatch):
    monkeypatch.setattr(run, "_BATCH_PAGES", 1)
    store = open_store(s3)
    for key, text in {"2.txt": TEXT[:20], "10.txt": TEXT[20:], "11.txt": OTHER_WORKS, "cover.jpg": "子"}.items():
        store.write(f"texts/{key}", text.encode())
    outcome = run.collate(dest := job_of(f"{s3}/job", PAGES), [f"{s3}/texts"], workers=2, opens_scans=False)
    assert (flat(pages_in(dest)[0]), outcome.variants, len(sheets_in(outcome.table)["changes"])) == (PRINTED, 0, 2)
    names = [region.details["collation"]["text"] for region in pages_in(dest)[0].regions if region.kind == "glyph"]
    assert (names[0], names[-1]) == ("2.txt", "10.txt")


def test_what_cannot_be_collated_is_refused_and_nothing_is_stored(dest, tmp_path):
    (tmp_path / "empty.txt").write_text("No Chinese here.")
    (tmp_path / "a.pdf").write_bytes(b"%PDF-1.7")
    for name, cause in {"absent": "no file", "empty.txt": "no Chinese", "a.pdf": "a PDF", "scans": "holds no"}.items():
        with pytest.raises(UsageError, match=cause):
            run.collate(dest, [tmp_path / name])
    with pytest.raises(UsageError, match="books pipeline"):
        run.collate(job_of(tmp_path / "letters", [letter(["Dear Ann"])], "print"), [tmp_path / "empty.txt"])
    with pytest.raises(UsageError, match="no collation"):
        run.undo(dest)
    assert not (dest / "corrections").exists()


def test_a_lost_record_is_named_and_can_be_undone(dest, collate):
    collate()
    shutil.rmtree(dest / "corrections/collations")
    with pytest.raises(SetupError, match="missing or damaged"):
        pages_in(dest)
    run.undo(dest)
    assert pages_in(dest)[0].text == FIRST.text
