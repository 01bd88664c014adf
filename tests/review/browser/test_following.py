"""A tab follows other people's changes, and the job's."""

import shutil
from dataclasses import replace
from pathlib import Path

from playwright.sync_api import expect

from harness.jobs import job_of
from tests.review.browser.hands import (
    button,
    cell,
    compose,
    drag,
    open_tab,
    picture_width,
    press,
    reads,
    steps_in,
    told,
    type_in,
)
from tests.review.support import correct, draw_scans, leaf, pages_in


def test_a_tab_follows_while_typing_and_the_second_to_insert_or_draw_is_told(review, dest):
    tab = review([leaf(["子學而"])])
    press(tab, "i")
    expect(tab.get_by_label("Insert after")).to_be_focused()
    compose(tab, "yu")
    correct(tab.index, "子", "insert", "曰", by="Ann")
    reads(tab, "子曰學而")
    expect(tab.get_by_label("Insert after")).to_have_value("yu")
    compose(tab, "yue", "曰")
    press(tab, "Enter")
    unsaved = tab.locator("#unsaved")
    expect(unsaved).to_contain_text("Ann has just changed this (Inserted 曰)")
    button(unsaved, "Discard").click()
    reads(tab, "子曰學而")

    correct(tab.index, "", "draw", "時", box=(510, 202, 560, 252), by="Ann")
    reads(tab, "子曰學而時")
    drag(tab, (512, 204, 561, 250), shift=True)
    type_in(tab, "Add", "詩")
    expect(unsaved).to_contain_text("Ann has just changed this (Added 時)")
    assert pages_in(dest)[0].text == "子曰學而時"
    button(unsaved, "Save mine anyway").click()
    reads(tab, "子曰學而詩")
    expect(unsaved).to_be_hidden()


def test_undoing_asks_before_it_removes_anothers_later_edit(review):
    tab = review([leaf(["子學"])])
    press(tab, "i")
    type_in(tab, "Insert after", "日")
    told(tab, "Inserted 日")
    correct(tab.index, "日", "set", "曰", by="Ann")
    reads(tab, "子曰學")
    press(tab, "u")
    expect(tab.locator("dialog")).to_contain_text("日 → 曰 (Ann)")
    press(tab, "Escape")
    told(tab, "Nothing was changed.")
    assert len(steps_in(tab)) == 2
    button(tab.locator("#keys"), "undo").click()
    button(tab.locator("dialog"), "Yes").click()
    reads(tab, "子學")


def test_hits_follow_an_undo_and_their_links_do_not_drift(review):
    tab = review([leaf(["子日學而"], doubtful="日")])
    press(tab, "1")
    told(tab, "日 → 甲")
    type_in(tab, "Search", "子甲")
    expect(tab.locator("h1")).to_have_text("1 hit for 子甲")
    press(tab, "u")
    expect(tab.locator("h1")).to_have_text("0 hits for 子甲")

    type_in(tab, "Search", "学而")
    link = tab.locator(".hits a").get_attribute("href")
    correct(tab.index, "子", "insert", "曰曰")
    tab.evaluate("link => location.hash = link", link)
    reads(tab, "子曰曰日學而")
    expect(tab.locator("span.hit")).to_have_text(["學", "而"])


def test_a_rerun_gives_a_notice_and_never_one_pages_text_over_anothers_scan(review, dest, tmp_path):
    tab = review([leaf(["子曰"])])
    correct(tab.index, "曰", "set", "日")
    cell(tab, "子").dblclick()
    tab.get_by_label("Replace with").fill("予")
    old_scan = tab.locator(".stage img").get_attribute("src")
    pages = [replace(leaf(["序文"]), confidence=0.5)]
    job_of(dest, pages, "books", draw_scans(tmp_path / "scans", pages))
    tab.index.sync()
    expect(tab.locator("#banner")).to_contain_text("The job was run again")
    expect(tab.get_by_label("Replace with")).to_have_value("予")
    expect(tab.locator(".stage img")).to_have_attribute("src", old_scan)

    press(tab, "Enter")
    reads(tab, "序文")
    expect(tab.locator("#banner")).to_contain_text("This page is now another scan.")
    expect(tab.locator(".stage img")).not_to_have_attribute("src", old_scan)
    assert picture_width(tab.locator(".stage img"))
    button(tab, "Save mine anyway").click()
    told(tab, "another scan")
    assert pages_in(dest)[0].text == "序文"
    open_tab(tab, "history")
    expect(tab.locator("tr", has_text="曰 → 日")).to_contain_text("set aside")


def test_corrections_of_the_last_release_show_even_where_the_scan_is_gone(serve, dest):
    tab = serve(shutil.copytree(Path(__file__).parents[1] / "released/books/job", dest), "pages?order=job")
    tab.locator("td a").first.click()
    expect(tab.locator(".text")).to_contain_text("子曰學注文小字而時習不亦説")
    expect(tab.locator(".viewer .problem")).to_contain_text("The scan cannot be shown.")
