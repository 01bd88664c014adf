"""Deciding contracts."""

import csv
from dataclasses import replace

import cv2
import numpy as np
from playwright.sync_api import expect

from inkmill.page import Page
from inkmill_worker.exporting.run import export
from tests.review.browser.hands import button, drag, look, open_tab, picture_width, press, steps_in, told, type_in
from tests.review.support import contract, correct, verdicts_in


def exported(dest, folder):
    export(dest, "csv", folder, workers=1)
    with next(folder.rglob("*contracts*.csv")).open(encoding="utf-8-sig") as file:
        return {row["document"]: row for row in csv.DictReader(file)}


def shows(tab, document, *badges):
    expect(tab.locator("h1")).to_have_text(document)
    expect(tab.locator(".heading .badge")).to_have_text(badges)


def test_deciding_contracts_and_auditing(review, dest):
    pages = [contract("a.png", "signed"), contract("b.png", "signed", "uncertain")]
    tab = review([*pages, contract("c.png", "signed", confidence=0.7)], "signatures", "contracts")
    expect(tab.locator(".place.selected input")).to_have_value("Seller")
    assert picture_width(tab.locator(".selected img").last) == 300
    press(tab, "s", "a", "a")
    told(tab, "ignored")
    shows(tab, "c.png", "signed")
    assert len(steps_in(tab)) == 2
    press(tab, "x")
    shows(tab, "c.png", "unsigned", "✓ settled")
    assert verdicts_in(dest) == {"a.png": "signed", "b.png": "signed", "c.png": "unsigned"}
    open_tab(tab, "audit")
    press(tab, "a")
    expect(tab.locator(".audit")).to_contain_text("Of a random 2, 1 proved wrong.")


def test_the_place_that_a_key_would_decide_is_in_sight_once_the_pictures_have_loaded(review):
    page = contract("a.png", "signed", "uncertain")
    tall = cv2.imencode(".jpg", np.full((900, 300), 200, np.uint8))[1].tobytes()
    tab = review([replace(page, evidence=dict.fromkeys(page.evidence, tall))], "signatures", "contracts")
    assert all(picture_width(image) == 300 for image in tab.locator("section.place img").all())
    expect(tab.locator(".place.selected img").first).to_be_in_viewport(ratio=0.95)
    expect(tab.locator("h1")).to_be_in_viewport()


def test_a_place_shows_its_signer_and_both_its_pictures(review):
    page = contract("a.png", "signed", "empty")
    facts = [{"attention": "place-1.jpg", "name": "A. Signer", "title": "Director"}, {"attention": None}]
    places = [place._replace(details=place.details | more) for place, more in zip(page.regions, facts, strict=True)]
    signed, empty = review([replace(page, regions=places)], "signatures", "contracts").locator("section.place").all()
    expect(signed).to_contain_text("A. Signer · Director")
    assert picture_width(signed.get_by_alt_text("Where the network looked")) == 300
    expect(empty.locator("img")).to_have_count(1)


def test_a_verdict_stays_and_is_exported_as_one_consistent_row(review, dest, tmp_path):
    signed = [contract(name, "signed", "signed") for name in ("a.png", "b.png")]
    locked = Page("locked.pdf", 1).failed("The PDF needs a password.")
    tab = review([*signed, contract("c.png", "empty", "empty"), locked], "signatures", "audit", drawn=signed)
    first, second = tab.locator(".queue a > :first-child").all_inner_texts()
    press(tab, "2", "Enter")
    shows(tab, second, "signed")
    press(tab, "2")
    type_in(tab, "Who else has not signed?", "Guarantor")
    expect(tab.locator(".heading p")).to_contain_text("Guarantor")
    press(tab, "a")
    told(tab, "No other contract")
    expect(tab.locator(".audit")).to_contain_text("Of a random 2, 2 proved wrong.")

    open_tab(tab, "contracts")
    for document, key, verdict in [("c.png", "1", "signed"), ("locked.pdf", "5", "unreadable")]:
        tab.locator(".queue a", has_text=document).click()
        expect(tab.locator("h1")).to_have_text(document)
        press(tab, key)
        shows(tab, document, verdict, "✓ settled")
    rows = exported(dest, tmp_path / "csv")
    assert [rows[name]["verdict"] for name in (first, second)] == ["partly_signed"] * 2
    assert rows[first]["missing"] and "Guarantor" in rows[second]["missing"]
    assert (rows["c.png"]["verdict"], rows["c.png"]["missing"]) == ("signed", "")
    assert "0 of 2" not in rows["c.png"]["reason"]


def test_adding_a_place_naming_a_party_and_finding_it(review, dest, tmp_path):
    tab = review([contract("a.png", "signed"), contract("b.png", "signed")], "signatures", "contracts?document=a.png")
    type_in(tab, "Party", "Acme Ltd")
    told(tab, "Buyer → Acme Ltd")
    button(tab, "Add a place that was missed").click()
    drag(tab, (300, 700, 550, 780))
    tab.get_by_label("Who signs here?").fill("Zenith Bank")
    button(tab, "Add as empty").dblclick()
    expect(tab.locator("section.place")).to_have_count(2)
    tab.get_by_role("link", name="Decide this contract").click()
    shows(tab, "a.png", "partly signed")
    assert exported(dest, tmp_path / "csv")["a.png"]["missing"].startswith("Zenith Bank")

    for name, document in [("B.P", "b.png"), ("zen", "a.png")]:
        type_in(tab, "File or party", name)
        expect(tab.locator(".queue a > :first-child")).to_have_text([document])
    type_in(tab, "Search", "acme")
    expect(tab.locator(".hits li")).to_contain_text(["a.png"])


def test_the_second_to_rule_is_told_and_a_colleague_scrolls_nothing(review, dest):
    pages = [contract("a.png", "signed", "signed"), contract("b.png", "signed")]
    tab = review(pages, "signatures", "contracts?document=a.png")
    picture_width(tab.locator("section.place img").last)
    for image in tab.locator("section.place img:visible").all():
        picture_width(image)
    tab.set_viewport_size({"width": 1300, "height": 600})
    party, scroller = tab.get_by_label("Party", exact=True).last, tab.locator(".scroll")
    party.fill("Sell")
    scroller.evaluate("element => element.scrollTop = 300")
    correct(tab.index, "", "verdict", "signed", "b.png", by="Ann")
    expect(tab.locator(".queue li")).to_have_count(1)
    expect(scroller).to_have_js_property("scrollTop", 300)
    correct(tab.index, "", "verdict", "unsigned", "a.png", by="Ann")
    shows(tab, "a.png", "unsigned", "✓ settled")
    assert scroller.evaluate("element => element.scrollTop") > 250
    expect(party).to_be_focused()
    expect(party).to_have_value("Sell")

    press(tab, "Escape", "1")
    told(tab, "Ann has just changed this (Verdict: unsigned)")
    assert verdicts_in(dest)["a.png"] == "unsigned"
    look(tab)
    press(tab, "1")
    shows(tab, "a.png", "signed", "✓ settled")
