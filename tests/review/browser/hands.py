"""What a person does in a tab."""

from contextlib import contextmanager

import numpy as np
from playwright.sync_api import expect

from tests.review.support import WIDTH

LOOK_MILLISECONDS = 450


def look(tab):
    """The same key or click during a step, or sooner than this after it, is a double tap."""
    turns = "new URL('turns.js', document.querySelector('script[type=module]').src)"
    tab.evaluate(f"import({turns}).then(({{ inTurn }}) => inTurn(() => {{}}))")
    tab.wait_for_timeout(LOOK_MILLISECONDS)


def press(tab, *keys):
    for key in keys:
        tab.keyboard.press(key)


def type_in(tab, label, text):
    tab.get_by_label(label, exact=True).fill(text)
    press(tab, "Enter")


def compose(tab, letters, text=None):
    """Types the letters through an input method, and with Enter ends the composition in `text`."""
    devtools = tab.context.new_cdp_session(tab)
    taken = {"type": "rawKeyDown", "windowsVirtualKeyCode": 229}
    for end, letter in enumerate(letters, 1):
        devtools.send("Input.dispatchKeyEvent", taken | {"key": letter})
        devtools.send("Input.imeSetComposition", {"text": letters[:end], "selectionStart": end, "selectionEnd": end})
    if text:
        devtools.send("Input.dispatchKeyEvent", taken | {"key": "Enter"})
        devtools.send("Input.insertText", {"text": text})


def drag(tab, box, width=WIDTH, shift=False):
    """On the scan, in the page's pixels."""
    scan = tab.locator(".stage").bounding_box()
    start, end = np.reshape(box, (2, 2)) * scan["width"] / width + (scan["x"], scan["y"])
    if shift:
        tab.keyboard.down("Shift")
    tab.mouse.move(*start)
    tab.mouse.down()
    tab.mouse.move(*end, steps=2)
    tab.mouse.up()
    tab.keyboard.up("Shift")


def cell(tab, text):
    return tab.locator("span.unit", has_text=text).first


def button(within, name):
    return within.get_by_role("button", name=name).first


def open_tab(tab, name):
    tab.locator("#tabs").get_by_role("link", name=name).click()
    expect(tab.locator("#tabs [aria-current]")).to_have_text(name)


def told(tab, text):
    expect(tab.locator("#notice")).to_contain_text(text)


def reads(tab, text):
    expect(tab.locator(".text")).to_have_text(text)


def picture_width(image):
    expect(image).not_to_have_js_property("naturalWidth", 0)
    return image.evaluate("image => image.naturalWidth")


def steps_in(tab):
    """The summaries of all that was saved, undoing too."""
    return [action.summary for action in tab.index.ledger.actions.values()]


@contextmanager
def offline(tab):
    tab.context.set_offline(True)
    yield
    tab.context.set_offline(False)
