"""Correcting fields, and teaching a form."""

from pathlib import Path

from playwright.sync_api import expect

from inkmill.forms.enrolment.form_file import read_form
from inkmill_worker.corrections import review_of
from inkmill_worker.job.model import JobRequest
from inkmill_worker.runners.embedded import run_local
from inkmill_worker.store import open_store
from tests.review.browser.hands import button, drag, press, told
from tests.review.support import bill, correct, pages_in

FORM = Path(__file__).parents[1] / "released/form-folder/Water"


def test_typing_goes_from_field_to_field_and_then_a_click_counts_too(review, dest, tmp_path):
    tab = review([bill("gas.png", amount="l2.5O", digits="17", text="Ann")], "forms", options={"forms": str(tmp_path)})
    press(tab, "Enter", *"12.50", "Enter", "Enter")
    expect(tab.locator(".field small").first).to_have_text("12.50")
    expect(tab.get_by_label("digits")).to_be_focused()
    tab.get_by_label("text").fill("Anne")
    button(tab, "Page is right").click(delay=300)
    expect(button(tab, "Checked")).to_be_visible()
    (page,) = pages_in(dest)
    assert (page.text, review_of(page.details)["checked"]) == ("12.50\n17\nAnne", True)


def test_the_second_to_type_a_field_is_told_by_whom_and_may_type_it_again(review, tmp_path):
    tab = review([bill("gas.png", amount="l2.5O")], "forms", options={"forms": str(tmp_path)})
    field = tab.locator(".field input")
    field.fill("12.50")
    correct(tab.index, "amount", "set", "13.50", by="Ann")
    press(tab, "Enter")
    expect(tab.locator("#unsaved")).to_contain_text("amount: 12.50gas.png, page 1Ann has just changed this")
    expect(field).to_have_value("13.50")
    field.fill("12.5")
    press(tab, "Enter")
    told(tab, "13.50 → 12.5")
    expect(tab.locator("#unsaved")).to_be_hidden()


def test_from_no_forms_to_a_pile_that_is_read_all_in_s3(s3, serve):
    open_store(s3).write("scans/1.jpg", (FORM / "1.jpg").read_bytes())
    run_local(JobRequest("forms", [f"{s3}/scans"], dest := f"{s3}/job", {"forms": f"{s3}/forms"}))
    tab = serve(dest, "page?document=1.jpg")
    expect(tab.locator(".fields")).to_contain_text("no form is enrolled")
    button(tab, "Page is right").click()
    expect(button(tab, "Checked")).to_be_visible()

    tab.get_by_role("link", name="Enrol this page").click()
    tab.get_by_label("Name of the form").fill("Water")
    drag(tab, (10, 10, 90, 90))
    press(tab, "Escape", "u")
    expect(tab.get_by_label("Field name")).to_have_count(0)
    drag(tab, read_form(FORM).samples[0].places["total"].box, pages_in(dest)[0].width)
    tab.get_by_label("Field name").fill("due")
    tab.get_by_label("Type").select_option("date")
    tab.get_by_label("Dates are written").select_option("mdy")
    tab.get_by_role("button", name="Enrol", exact=True).click()
    told(tab, "Enrolled Water")
    tab.get_by_label("due").fill("10/07/20")
    press(tab, "Enter")
    expect(tab.locator(".field small")).to_have_text("2020-10-07")
    expect(tab.locator(".remarks")).to_contain_text("set aside")

    tab.get_by_label("Dates are written").select_option("dmy")
    expect(tab.locator(".field small")).to_have_text("2020-07-10")
    assert open_store(s3).stat("forms/Water/1.jpg") or open_store(s3).stat("forms/Water/1.png")
