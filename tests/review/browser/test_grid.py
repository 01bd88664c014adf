"""Proofreading by character."""

from playwright.sync_api import expect

from tests.review.browser.hands import button, compose, open_tab, press, steps_in, told
from tests.review.support import leaf, pages_in

PAGES = [leaf(["日日子日"], f"book/{at}.png", doubtful="日") for at in range(3)]


def open_grid(review, **more):
    tab = review(PAGES, view="characters", **more)
    crops = tab.locator("[data-group=open] .crop")
    expect(crops.locator("img[src^='data:']")).to_have_count(9)
    return tab, crops


def test_correcting_many_crops_at_once(review, dest):
    tab, crops = open_grid(review, drawn=[leaf(["日日子曰"], "book/0.png"), *PAGES[1:]])
    crops.nth(1).click()
    crops.nth(8).click(modifiers=["Shift"])
    compose(tab, "mu", "目")
    button(tab, "Correct 8").dblclick()
    expect(crops).to_have_count(1)
    assert [page.text for page in pages_in(dest)] == ["目目子日", "目目子目", "目目子目"]
    press(tab, "Control+Enter")
    told(tab, "Confirmed 日")
    open_tab(tab, "history")
    button(tab.locator("tr", has_text="日 → 目 (×8)"), "Undo").click()
    expect(button(tab, "Restore")).to_be_visible()
    assert {page.text for page in pages_in(dest)} == {"日日子日"}


def test_a_long_list_of_characters_grows_as_it_is_scrolled(review):
    page = leaf(["".join(map(chr, range(start, start + 40))) for start in range(0x5000, 0x5000 + 280, 40)])
    tab = review([page], view="characters")
    listed = tab.locator(".characters a:not(.special)")
    expect(listed).to_have_count(240)
    tab.locator(".characters").evaluate("list => list.scrollTop = list.scrollHeight")
    expect(listed).to_have_count(280)


def test_letters_are_no_commands_and_a_name_is_one_character(review):
    tab, crops = open_grid(review)
    name = tab.get_by_label("Correct the selected to")
    tab.keyboard.type("cao ru1")
    expect(name).to_have_value("cao ru1")
    press(tab, "Escape", "Backspace", "Space", "ArrowRight", "Space")
    expect(button(tab, "Correct 2")).to_be_visible()
    tab.keyboard.type("yi")
    press(tab, "Enter")
    told(tab, "'yi' is not one")
    crops.nth(3).click()
    compose(tab, "yijing", "已经")
    press(tab, "Enter")
    told(tab, "'已经' is not one")
    expect(name).to_have_value("已经")
    expect(button(tab, "Correct 3")).to_be_visible()
    assert not steps_in(tab)
