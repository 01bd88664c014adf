"""Showing and mending the reading order."""

import shutil

import pytest
from playwright.sync_api import expect

from inkmill.editing.layout import middle
from inkmill.words import enclosing
from inkmill_worker.exporting.run import export
from inkmill_worker.job.model import JobRequest
from inkmill_worker.runners.embedded import run_local
from tests.review.browser.hands import button, cell, drag, press, told, type_in
from tests.review.support import leaf, letter, pages_in


def has_lines(tab, lines):
    expect(tab.locator(".text [data-number]")).to_have_text(lines.split())


def drag_number(tab, number, onto):
    tab.locator("g.order circle").nth(number - 1).hover()
    tab.mouse.down()
    target = tab.locator("g.order circle").nth(onto - 1).bounding_box()
    tab.mouse.move(target["x"] + target["width"] / 2, target["y"] + target["height"] / 2, steps=2)
    tab.mouse.up()


def test_lines_are_moved_split_joined_and_turned(review, dest, tmp_path):
    tab = review([leaf(["一二三", "四五六", "七八九"])])
    button(tab, "Reading order").click()
    expect(tab.locator("g.order text")).to_have_text(["1", "2", "3"])
    press(tab, ">", ">")
    has_lines(tab, "四五六 七八九 一二三")
    drag_number(tab, 3, onto=1)
    has_lines(tab, "一二三 四五六 七八九")
    cell(tab, "五").click()
    press(tab, "s")
    has_lines(tab, "一二三 四 五六 七八九")
    press(tab, "j")
    has_lines(tab, "一二三 四 五六七八九")
    press(tab, ",")
    has_lines(tab, "一二三 四五 六七八九")
    drag(tab, (465, 173, 465, 130))
    has_lines(tab, "一二三 四五六 七八九")
    tab.get_by_role("spinbutton").fill("1")
    press(tab, "Enter")
    has_lines(tab, "四五六 一二三 七八九")

    drag(tab, (360, 30, 570, 92), shift=True)
    button(tab, "← rows").click()
    has_lines(tab, "一四七 五六 二三 八九")
    drag(tab, (360, 92, 495, 210), shift=True)
    drag_number(tab, 2, onto=1)
    has_lines(tab, "五六 八九 一四七 二三")
    press(tab, "u")
    has_lines(tab, "一四七 五六 二三 八九")
    expect(tab.locator(".rows p")).to_have_text(["一四七"])
    export(dest, "text", tmp_path / "text", workers=1)
    assert "一四七\n五六\n二三\n八九" in next((tmp_path / "text").rglob("*.txt")).read_text()
    type_in(tab, "Search", "四七五")
    expect(tab.locator("h1")).to_have_text("1 hit for 四七五")


def test_lines_of_print_are_moved_and_deleted(review, dest):
    tab = review([letter(["world", "hello", "~ ,"])], "print")
    press(tab, "o", ">")
    told(tab, "Changed the order")
    cell(tab, "~").click()
    press(tab, "D")
    has_lines(tab, "hello world")
    assert pages_in(dest)[0].text == "hello\nworld"


@pytest.mark.parametrize("name", ["illustration-above-text_c0.jpg", "title-page_n39.jpg"])
def test_a_real_page_is_mended(serve, shared_data, dest, tmp_path, name):
    shutil.copy(shared_data / "books/unlabelled" / name, tmp_path)
    run_local(JobRequest("books", [str(tmp_path / name)], str(dest), {}))
    tab = serve(dest, f"page?document={name}")
    (page,) = pages_in(dest)
    lines = page.text.split("\n")
    press(tab, "o")
    drag_number(tab, 2, onto=1)
    told(tab, "Changed the order")
    assert pages_in(dest)[0].text.split("\n") == [lines[1], lines[0], *lines[2:]]

    glyphs = [region for region in page.regions if region.kind == "glyph" and region.label != "margin"]
    drag(tab, enclosing(glyph.box for glyph in glyphs), page.width, shift=True)
    press(tab, "4")
    told(tab, "Turned")
    regions = pages_in(dest)[0].regions
    for line in (region for region in regions if region.kind == "line" and region.label != "margin"):
        positions = [middle(glyph.box, 0) for glyph in regions if glyph.parent == line.id]
        assert line.details["direction"] == "rtl" and positions == sorted(positions, reverse=True)
