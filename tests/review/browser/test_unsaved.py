"""Nothing that was typed is lost when the network is."""

from playwright.sync_api import expect

from inkmill_worker.corrections import review_of
from tests.review.browser.hands import button, offline, press, reads, steps_in, told, type_in
from tests.review.support import bill, leaf, pages_in


def test_a_field_stays_unsaved_and_its_page_unchecked_until_the_server_is_back(review, dest, tmp_path):
    tab = review([bill("gas.png", amount="l2.5O")], "forms", options={"forms": str(tmp_path)})
    with offline(tab):
        for text in ("12.5", "12.50"):
            tab.get_by_label("amount").first.fill(text)
            press(tab, "Enter")
        expect(tab.locator(".field .badge")).to_have_text("unsaved")
        expect(tab.locator("#unsaved li")).to_contain_text(["Unsaved"] * 2)
        button(tab, "Page is right").click()
        told(tab, "not marked as right")
        expect(tab.locator(".field input")).to_have_value("12.50")
    expect(tab.locator(".field .badge")).to_have_text("corrected")
    expect(tab.locator("#unsaved")).to_be_hidden()
    (page,) = pages_in(dest)
    assert (page.text, review_of(page.details)["checked"]) == ("12.50", False)


def test_an_insertion_outlasts_a_reload_and_a_lost_answer_and_is_made_once(review):
    tab = review([leaf(["子學"])])
    tab.route("**/api/changes", lambda route: route.abort())
    press(tab, "i")
    type_in(tab, "Insert after", "曰")
    expect(tab.locator("#unsaved")).to_contain_text("Unsavedinsert: 曰")
    tab.reload()
    expect(tab.locator(".text [data-state=unsaved]")).to_have_text("曰")
    reads(tab, "子曰學")

    tab.route("**/api/changes", lambda route: route.continue_())
    tab.route("**/api/changes", lambda route: (route.fetch(), route.abort()), times=1)
    expect(tab.locator("#unsaved")).to_be_hidden()
    expect(tab.locator(".text [data-state=inserted]")).to_have_text("曰")
    reads(tab, "子曰學")
    assert steps_in(tab) == ["Inserted 曰"]
