"""Getting in, and the frame around the views."""

import http.client
import re
from http.server import BaseHTTPRequestHandler
from itertools import combinations
from urllib.parse import urlsplit

from playwright.sync_api import expect

from harness.jobs import job_of
from harness.servers import serving, wait_for
from inkmill_worker.corrections import review_of
from tests.review.browser.hands import open_tab, picture_width, press, told
from tests.review.support import draw_scans, leaf, pages_in

PREFIX = "/library/ocr"


def proxy_to(port):
    """As nginx does by default, it mounts the server under a path and replaces `Host`."""

    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            if not self.path.startswith(f"{PREFIX}/"):
                self.send_error(404)
                return
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            upstream = http.client.HTTPConnection("127.0.0.1", port)
            headers = {**self.headers, "Host": f"127.0.0.1:{port}", "Connection": "close"}
            upstream.request(self.command, self.path.removeprefix(PREFIX), body, headers)
            with upstream.getresponse() as answer:
                self.send_response_only(answer.status)
                for name, value in answer.getheaders():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(answer.read())

        do_POST = do_GET

    return Proxy


def test_the_command_needs_its_token_also_behind_a_proxy(tab, spawn, dest, tmp_path):
    pages = [leaf(["子日"], doubtful="日")]
    server = spawn("review", job_of(dest, pages, "books", draw_scans(tmp_path / "scans", pages)), "--port", "0")
    link = urlsplit(wait_for(lambda: re.search(r"(http://\S+)\n", server.log.read_text()))[1])
    with serving(proxy_to(link.port)) as proxy:
        assert tab.goto(f"{proxy.url}{PREFIX}/").status == 401
        expect(tab.locator("body")).to_contain_text("Open the link that inkmill review printed")
        tab.get_by_label("paste the token").fill(link.query.removeprefix("token="))
        press(tab, "Enter")
        tab.locator("td a").click()
        assert picture_width(tab.locator(".stage img")) and "token" not in tab.url
        press(tab, "1")
        told(tab, "日 → 甲")
    assert pages_in(dest)[0].text == "子甲"


def overlap(one, other):
    sides = [("x", "width"), ("y", "height")]
    return all(min(one[at] + one[size], other[at] + other[size]) - max(one[at], other[at]) > 1 for at, size in sides)


def test_nothing_covers_the_page_and_a_narrow_window_keeps_its_tabs(review):
    tab = review([leaf(["子日學而"], doubtful="日")])
    press(tab, "1")
    told(tab, "日 → 甲")
    for width in (1300, 800, 380):
        tab.set_viewport_size({"width": width, "height": 800})
        for parts in ([".zoom", ".viewer", ".text", ".inspector"], ["header", "main", "#notice", "#keys"]):
            boxes = [tab.locator(part).bounding_box() for part in parts]
            assert not any(overlap(*pair) for pair in combinations(boxes, 2))
        for link in tab.locator("#tabs a").all():
            expect(link).to_be_in_viewport(ratio=1)
    for name in ("overview", "pages", "characters", "history"):
        open_tab(tab, name)
        assert tab.locator("main").evaluate("main => main.scrollWidth <= main.clientWidth"), name


def test_a_slow_save_does_not_lead_away_from_the_view_chosen_meanwhile(review, dest):
    tab = review([leaf(["子曰"], "book/0.png"), leaf(["學而"], "book/1.png")])
    tab.route("**/api/changes", lambda route: (tab.evaluate("location.hash = '#/history'"), route.continue_()))
    press(tab, "c")
    expect(tab.locator("#tabs [aria-current]")).to_have_text("history")
    assert review_of(pages_in(dest)[0].details)["checked"]
