"""The main paths in a real browser, against `inkmill review`."""

import re
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
from playwright.sync_api import Error, expect, sync_playwright

from harness.jobs import job_of
from harness.servers import wait_for
from inkmill.forms.enrolment.form_file import read_forms
from inkmill.page import Page
from inkmill_training.forms.synthesis.bills import Issuer
from inkmill_worker.corrections import review_of
from tests.review.support import bill, contract, draw_scans, leaf, letter, pages_in, verdicts_in

QUIET = "--disable-background-networking --disable-component-update --disable-sync --no-first-run --disable-quic"
PATIENCE = 120_000
expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("These tests need Chromium, from the Debian package of that name.")
    with sync_playwright() as playwright:
        try:
            browser = playwright.chromium.launch(executable_path=program, args=QUIET.split())
        except Error as error:
            pytest.skip(f"Chromium does not start: {error}")
        yield browser
        browser.close()


@pytest.fixture
def review(browser, spawn, dest, tmp_path):
    """Makes a job of the pages, serves it, and gives a tab on its overview."""
    context, faults = browser.new_context(viewport={"width": 1300, "height": 800}), []
    context.set_default_timeout(PATIENCE)
    context.on("weberror", lambda fault: faults.append(fault.error))

    def start(pages, pipeline="books", drawn=None, **more):
        job_of(dest, pages, pipeline, draw_scans(tmp_path / "scans", pages if drawn is None else drawn), **more)
        server = spawn("review", dest, "--port", "0", "--token", "a-token-for-tests")
        link = wait_for(lambda: re.search(r"(http://\S+/)\S+\n", server.log.read_text()))
        context.on("request", lambda request: request.url.startswith((link[1], "data:")) or faults.append(request.url))
        tab = context.new_page()
        tab.goto(link[0].strip())
        expect(tab.locator("td a").first).to_be_visible()
        return tab

    yield start
    context.close()
    assert not faults


def type_in(tab, label, text):
    tab.get_by_label(label).fill(text)
    tab.keyboard.press("Enter")


def drag(tab, size, box):
    scan = tab.locator(".stage").bounding_box()
    start, end = np.reshape(box, (2, 2)) * scan["width"] / size[0] + (scan["x"], scan["y"])
    tab.mouse.move(*start)
    tab.mouse.down()
    tab.mouse.move(*end, steps=2)
    tab.mouse.up()


def test_proofreading_a_page(review, dest):
    failed = Page("book/3.png", 1).failed("The file is truncated.")
    tab = review([leaf(["子日學(注文/小字)而", "不亦説"], doubtful="日説"), leaf(["乎有"], "book/2.png"), failed])
    expect(tab.locator("tr", has_text="The file is truncated.")).to_contain_text("book/3.png")
    tab.get_by_role("link", name="book/1.png").click()
    text, cells = tab.locator(".columns"), tab.locator(".columns .unit")
    expect(tab.locator(".columns [data-state=unsure]")).to_have_text(["日", "説"])
    first, second, right, left, next_column = (cells.nth(at).bounding_box() for at in (0, 1, 3, 5, 8))
    assert second["y"] > first["y"] and next_column["x"] < first["x"]
    assert left["y"] == right["y"] and left["x"] < right["x"]
    cells.nth(2).hover()
    expect(tab.locator("rect.pointed")).to_have_attribute("data-at", "2")
    tab.locator("rect[data-at='8']").hover()
    expect(tab.locator("span.pointed")).to_have_text("不")

    for key in ("2", "Delete", "u"):
        tab.keyboard.press(key)
    expect(tab.locator("#toast")).to_have_text("Undone: Deleted 説")
    cells.nth(1).dblclick()
    type_in(tab, "Replace with", "曰")
    expect(text).to_have_text("子曰學注文小字而不亦説")
    cells.nth(7).click()
    tab.keyboard.press("i")
    type_in(tab, "Insert after", "時習")
    expect(text).to_have_text("子曰學注文小字而時習不亦説")
    tab.keyboard.down("Shift")
    drag(tab, (600, 900), (370, 40, 420, 90))
    tab.keyboard.up("Shift")
    type_in(tab, "Add", "矣")
    expect(text).to_contain_text("矣")
    width = tab.locator(".stage").bounding_box()["width"]
    tab.keyboard.press("+")
    wait_for(lambda: tab.locator(".stage").bounding_box()["width"] > 1.4 * width)
    tab.keyboard.press("c")
    expect(tab.locator("h1")).to_have_text("book/2.png")
    page = pages_in(dest)[0]
    assert (page.text, review_of(page.details)["checked"]) == ("子曰學注文小字而時習\n不亦説\n矣", True)

    type_in(tab, "Search", "说矣乎")
    tab.locator(".hits mark").click()
    expect(tab.locator("span.hit")).to_have_text(["説", "矣"])


def test_correcting_many_crops_at_once(review, dest):
    pages = [leaf(["日日子日"], f"book/{at}.png", doubtful="日") for at in range(3)]
    tab = review(pages, drawn=[leaf(["日日子曰"], page.document) for page in pages[:1]] + pages[1:])
    tab.get_by_role("link", name="characters").click()
    crops = tab.locator("[data-group=open] .crop")
    expect(crops).to_have_count(9)
    expect(tab.locator("main progress")).to_have_count(0)
    wait_for(lambda: crops.first.locator("img").get_attribute("src").startswith("data:"))
    crops.nth(1).click()
    crops.nth(8).click(modifiers=["Shift"])
    tab.get_by_label("Correct the selected to").fill("目")
    tab.get_by_role("button", name="Correct 8").click()
    expect(crops).to_have_count(1)
    assert [page.text for page in pages_in(dest)] == ["目目子日", "目目子目", "目目子目"]
    tab.get_by_role("link", name="history").click()
    tab.locator("tr", has_text="日 → 目 (×8)").get_by_role("button", name="Undo").click()
    expect(tab.get_by_role("button", name="Restore")).to_be_visible()
    assert {page.text for page in pages_in(dest)} == {"日日子日"}


def test_deciding_contracts_and_auditing(review, dest):
    pages = [contract("a.png", "signed"), contract("b.png", "signed", "uncertain"), contract("c.png", "signed")]
    tab = review([*pages[:2], contract("c.png", "signed", confidence=0.7)], "signatures")
    tab.get_by_role("link", name="contracts").click()
    expect(tab.locator(".place.selected h2")).to_have_text("Seller")
    assert wait_for(lambda: tab.locator(".selected img.lower").evaluate("image => image.naturalWidth")) == 300
    tab.keyboard.press("s")
    expect(tab.locator(".heading .badge")).to_have_text("signed")
    for key in ("Enter", "Enter", "x"):
        tab.keyboard.press(key)
    expect(tab.locator(".heading .badge")).to_have_text(["unsigned", "✓ settled"])
    assert verdicts_in(dest) == {"a.png": "signed", "b.png": "signed", "c.png": "unsigned"}
    tab.get_by_role("link", name="audit").click()
    expect(tab.locator("h1")).to_have_text("a.png")
    tab.keyboard.press("a")
    expect(tab.locator(".audit")).to_contain_text("Of a random 2, 1 proved wrong.")


def test_correcting_a_field_and_enrolling_a_form(review, dest, tmp_path):
    sample, known = Issuer(1, 1).bill(np.random.default_rng(0)), bill("gas.png", amount="l2.5O", text="Ann")
    (tmp_path / "scans").mkdir()
    cv2.imwrite(str(tmp_path / "scans/new.png"), sample.image)
    height, width = sample.image.shape
    unknown = Page("new.png", 1, width=width, height=height, flags=["unknown_form"])
    tab = review([known, unknown], "forms", [known], options={"forms": str(tmp_path / "forms")})
    tab.get_by_role("link", name="gas.png").click()
    tab.get_by_label("amount").fill("12.50")
    tab.keyboard.press("Enter")
    tab.keyboard.type("Anne")
    expect(tab.locator(".field small").first).to_have_text("12.50")
    tab.keyboard.press("Enter")
    expect(tab.locator(".field .badge")).to_have_text(["corrected"] * 2)
    assert pages_in(dest)[0].text == "12.50\nAnne"

    tab.keyboard.press("]")
    tab.get_by_role("link", name="Enrol this page").click()
    tab.get_by_label("Name of the form").fill("Water")
    drag(tab, (width, height), sample.boxes["amount"] + np.array([-4, -4, 4, 4]))
    tab.get_by_label("Field name").fill("total")
    tab.get_by_label("Type").select_option("amount")
    tab.get_by_role("button", name="Enrol").click()
    expect(tab.locator("form [role=status] :is(h2, .problem)")).to_have_text("Enrolled Water")
    assert [(form.name, dict(form.fields)) for form in read_forms(tmp_path / "forms")] == [
        ("Water", {"total": "amount"})
    ]


def test_markup_stays_text_and_a_second_person_sees_changes(review):
    name, word = "<img src=x>&#?.png", "<b>bold</b>"
    tab = review([replace(letter([f"{word} Madarn"], name), flags=["low_confidence"])], "print")
    tab.get_by_role("link", name=name).click()
    expect(tab.locator("h1")).to_have_text(name)
    expect(tab.locator(".readings text")).to_have_text([word, "Madarn"])
    assert wait_for(lambda: tab.locator(".stage img").evaluate("image => image.naturalWidth")) == 600
    other = tab.context.new_page()
    other.goto(tab.url)
    other.locator("span.unit", has_text="Madarn").dblclick()
    type_in(other, "Replace with", "Madam")
    tab.bring_to_front()
    expect(tab.locator(".lines")).to_have_text(f"{word} Madam")
