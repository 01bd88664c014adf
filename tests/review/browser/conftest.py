"""One Chromium for all these tests, and a server in this process for each."""

import shutil
import threading
from contextlib import ExitStack

import pytest
from playwright.sync_api import Error, expect, sync_playwright
from werkzeug.serving import WSGIRequestHandler, make_server

from harness.jobs import job_of
from inkmill_worker.review.server import make_app
from inkmill_worker.search.index import Index
from tests.review.support import TOKEN, draw_scans

QUIET = "--disable-background-networking --disable-component-update --disable-sync --no-first-run --disable-quic"
CHEAP = "--disable-gpu --disable-smooth-scrolling"
PATIENCE = 60_000
expect.set_options(timeout=PATIENCE)


class QuietHandler(WSGIRequestHandler):
    def log(self, *_):
        pass


@pytest.fixture(scope="package")
def only_tab():
    """A new tab costs more than a test. Each server has its own port, so no test finds what another has stored."""
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("These tests need Chromium, from the Debian package of that name.")
    with sync_playwright() as playwright:
        try:
            browser = playwright.chromium.launch(executable_path=program, args=f"{QUIET} {CHEAP}".split())
        except Error as error:
            pytest.skip(f"Chromium does not start: {error}")
        tab = browser.new_page()
        tab.set_default_timeout(PATIENCE)
        # Interception that is switched on just before a request may miss it, so it stays on.
        tab.context.route("**/never-asked-for", lambda route: route.abort())
        tab.faults = []
        tab.on("dialog", lambda leaving: leaving.accept())
        tab.on("pageerror", lambda error: tab.faults.append(error))
        tab.on("request", lambda each: each.url.startswith(("http://127.0.0.1:", "data:")) or tab.faults.append(each))
        yield tab
        browser.close()


@pytest.fixture
def tab(only_tab):
    """No script may fail in it, and nothing be asked of another machine."""
    only_tab.faults.clear()
    only_tab.set_viewport_size({"width": 1300, "height": 800})
    yield only_tab
    only_tab.unroute_all()
    only_tab.context.set_offline(False)
    only_tab.goto("about:blank")
    assert not only_tab.faults


@pytest.fixture
def serve(tab):
    """Serves a job, and gives the tab on one of its views. The tab has the job's `index`."""
    with ExitStack() as stack:

        def start(dest, view=""):
            (index := Index(str(dest))).sync()
            server = make_server("127.0.0.1", 0, make_app(index, TOKEN), threaded=True, request_handler=QuietHandler)
            threading.Thread(target=server.serve_forever, args=(0.05,)).start()
            stack.callback(server.shutdown)
            tab.index = index
            tab.goto(f"http://127.0.0.1:{server.port}/?token={TOKEN}#/{view}")
            expect(tab.locator("main h1")).to_be_visible()
            return tab

        yield start


@pytest.fixture
def review(serve, dest, tmp_path):
    """Makes a job of the pages, and gives the tab on a view of it: by default, on the first page."""

    def start(pages, pipeline="books", view=None, drawn=None, **more):
        job_of(dest, pages, pipeline, draw_scans(tmp_path / "scans", pages if drawn is None else drawn), **more)
        return serve(dest, f"page?document={pages[0].document}" if view is None else view)

    return start
