"""Correcting the text of a page."""

from dataclasses import replace

from playwright.sync_api import expect

from harness.servers import wait_for
from inkmill.page import Page, Region
from inkmill_worker.corrections import review_of
from tests.review.browser.hands import (
    button,
    cell,
    compose,
    drag,
    look,
    open_tab,
    picture_width,
    press,
    reads,
    steps_in,
    told,
    type_in,
)
from tests.review.support import leaf, letter, pages_in, units

RARE = "\U0003fff0"
"""Among the Chinese characters, but not yet assigned, so no font has it."""


def test_proofreading_a_page(review, dest):
    failed = Page("book/3.png", 1).failed("The file is truncated.")
    tab = review(
        [leaf(["子日學(注文/小字)而", "不亦説"], doubtful="日説"), leaf(["乎有"], "book/2.png"), failed], view=""
    )
    expect(tab.locator("tr", has_text="The file is truncated.")).to_contain_text("book/3.png")
    tab.get_by_role("link", name="book/1.png").click()
    cells = tab.locator(".columns .unit")
    expect(tab.locator(".columns [data-state=unsure]")).to_have_text(["日", "説"])
    first, second, right, left, next_column = (cells.nth(at).bounding_box() for at in (0, 1, 3, 5, 8))
    assert second["y"] > first["y"] and next_column["x"] < first["x"]
    assert left["y"] == right["y"] and left["x"] < right["x"]
    tab.locator("rect[data-at='8']").hover()
    expect(tab.locator("span.pointed")).to_have_text("不")

    press(tab, "2", "Delete", "u")
    told(tab, "Undone: Deleted 説")
    cells.nth(1).dblclick()
    type_in(tab, "Replace with", "曰")
    reads(tab, "子曰學注文小字而不亦説")
    cell(tab, "而").click()
    press(tab, "i")
    type_in(tab, "Insert after", "時習")
    told(tab, "Inserted 時習")
    width = tab.locator(".stage").bounding_box()["width"]
    button(tab, "+").click()
    assert tab.locator(".stage").bounding_box()["width"] > 1.4 * width
    press(tab, "c")
    expect(tab.locator("h1")).to_have_text("book/2.png")
    page = pages_in(dest)[0]
    assert (page.text, review_of(page.details)["checked"]) == ("子曰學注文小字而時習\n不亦説", True)


def test_a_double_click_or_tap_is_one_change(review):
    tab = review([leaf(["子日學説而"], doubtful="日説而")])
    button(tab, "甲").dblclick()
    told(tab, "A repeated click was ignored.")
    press(tab, "2", "2")
    told(tab, "A repeated key was ignored.")
    reads(tab, "子甲學乙而")
    look(tab)
    press(tab, "2")
    reads(tab, "子甲學乙乙")
    open_tab(tab, "history")
    button(tab, "Undo").dblclick()
    told(tab, "A repeated click was ignored.")
    expect(tab.locator("td s")).to_have_text(["而 → 乙"])
    assert len(steps_in(tab)) == 4


def test_a_drawn_character_takes_its_neighbours_role_and_a_box_over_two_asks(review, dest):
    page = leaf(["子曰(注文字/小書也)而", "不亦説"])
    missed = next(unit for unit in units(page) if unit.text == "書")
    tab = review([replace(page, regions=[region for region in page.regions if region != missed])])
    button(tab, "Add a character").click()
    drag(tab, missed.box)
    type_in(tab, "Add", "書")
    expect(tab.locator(".notes .row")).to_have_text(["注文字", "小書也"])

    for answer, notice, text in [("Cancel", "Nothing was changed.", "不亦説"), ("Replace them", "Added 悦", "悦説")]:
        drag(tab, (438, 45, 492, 138), shift=True)
        type_in(tab, "Add", "悦")
        expect(tab.locator("dialog")).to_contain_text("The box covers 2 characters (不 亦).")
        press(tab, "Enter", "Delete")
        button(tab.locator("dialog"), answer).click()
        told(tab, notice)
        assert pages_in(dest)[0].text == f"子曰注文字小書也而\n{text}"


def test_a_character_drawn_in_the_lower_tier_stays_there(review, dest):
    upper, lower = leaf(["一二", "三四"]), leaf(["五六", "七八"])

    def lowered(region):
        x0, y0, x1, y1 = region.box
        parent = region.parent and region.parent + 50
        return region._replace(
            id=region.id + 50, parent=parent, order=region.order + 50, box=(x0, y0 + 400, x1, y1 + 400)
        )

    tab = review([replace(upper, regions=[*upper.regions, *map(lowered, lower.regions)])])
    expect(tab.locator(".tier")).to_have_text(["一二三四", "五六七八"])
    drag(tab, (510, 386, 560, 436), shift=True)
    type_in(tab, "Add", "〇")
    expect(tab.locator(".tier")).to_have_text(["一二三四", "〇五六七八"])
    assert pages_in(dest)[0].text == "一二\n三四\n〇五六\n七八"


def test_roles_come_back_and_undo_gives_the_old_reading(review, dest):
    tab = review([leaf(["子(注文/小字)日"], doubtful="日")])
    press(tab, "m")
    expect(tab.locator(".column")).to_have_attribute("data-role", "margin")
    look(tab)
    press(tab, "m")
    expect(tab.locator(".notes .row")).to_have_text(["注文", "小字"])

    press(tab, "1", "r")
    told(tab, "甲 → note")
    open_tab(tab, "history")
    look(tab)
    button(tab.locator("tr", has_text="日 → 甲"), "Undo").click()
    told(tab, "Undone: 日 → 甲")
    last = units(pages_in(dest)[0])[-1]
    assert (last.text, last.label) == ("日", "note")
    tab.go_back()
    expect(tab.locator(".notes").first).to_be_visible()
    press(tab, "R")
    expect(tab.locator(".notes")).to_have_count(0)


def test_an_input_method_and_a_quick_hand_only_type(review):
    tab = review([leaf(["子日學"], doubtful="日")])
    press(tab, "Enter")
    expect(tab.get_by_label("Replace with")).to_be_focused()
    compose(tab, "yue", "曰")
    drag(tab, (100, 500, 200, 600))
    button(tab, "+").click()
    expect(tab.get_by_label("Replace with")).to_have_value("曰")
    assert not steps_in(tab)
    press(tab, "Enter")
    told(tab, "日 → 曰")

    held = []
    tab.route("**/api/changes", held.append, times=1)
    press(tab, "r", "i", *"cm", "Enter")
    wait_for(lambda: tab.evaluate("true") and held)[0].continue_()  # Only a call to the browser delivers its events.
    told(tab, "Inserted cm")
    assert steps_in(tab) == ["日 → 曰", "曰 → note", "Inserted cm"]


def test_w_goes_through_the_pages_by_need(review):
    doubts = {"a": "", "b": "子", "c": "子曰學而", "d": "子曰學", "e": "子曰"}
    tab = review([leaf(["子曰學而"], f"{name}.png", doubtful=own) for name, own in doubts.items()], view="pages")
    expect(tab.locator("td a")).to_have_text([f"{name}.png" for name in "cdeba"])
    tab.get_by_role("link", name="a.png").click()
    expect(tab.locator("h1")).to_have_text("a.png")
    for name in "cdeb":
        press(tab, "w")
        expect(tab.locator("h1")).to_have_text(f"{name}.png")
    press(tab, "w")
    told(tab, "No other page needs a look.")


def test_a_rare_character_shows_its_crop_and_a_collated_one_its_variant(review):
    page = leaf([f"子{RARE}説"])
    variant = {"alternatives": ("悅",), "alternative_confidences": (0.0,)}
    last = page.regions[-1]._replace(details={"collation": {"text": "a.txt", "reading": "悦"}}, **variant)
    seal = Region(50, "seal", (20, 20, 90, 90), 1.0)
    tab = review([replace(page, regions=[*page.regions[:-1], last, seal])], drawn=[page])
    expect(tab.locator("rect[data-area=seal]")).to_be_visible()
    expect(tab.locator(".text .rare", has=tab.locator("svg image"))).to_have_text([RARE])
    tab.locator("span[data-variant]").click()
    expect(tab.locator(".inspector")).to_contain_text("悅in the texta.txt reads 悦.")
    open_tab(tab, "characters")
    assert picture_width(tab.locator(".characters .rare img"))


def test_print_is_read_beside_its_scan_and_markup_stays_text(review):
    name, word = "<img src=x>&#?.png", "<b>bold</b>"
    tab = review([replace(letter([f"{word} Madarn"], name), flags=["low_confidence"])], "print", view="")
    tab.get_by_role("link", name=name).click()
    expect(tab.locator("h1")).to_have_text(name)
    assert picture_width(tab.locator(".stage img")) == 600
    expect(tab.locator(".stage text")).to_have_count(0)
    expect(tab.locator("rect.unit").first).to_have_css("fill", "rgba(0, 0, 0, 0)")
    press(tab, "t")
    expect(tab.locator(".stage text")).to_have_text([word, "Madarn"])
    cell(tab, "Madarn").dblclick()
    tab.get_by_label("Replace with").fill("Madam")
    button(tab, "Page is right").click(delay=100)
    expect(button(tab, "Checked")).to_be_visible()
    reads(tab, f"{word} Madam")
