import re
from dataclasses import replace

import cv2
import numpy as np
import pytest
import requests

from harness.servers import wait_for
from inkmill.errors import UsageError
from inkmill_worker.review import signatures
from inkmill_worker.review.auth import token_for
from inkmill_worker.review.books.characters import Characters
from inkmill_worker.review.books.crops import Crops
from inkmill_worker.review.pictures import Pictures
from inkmill_worker.review.server import make_app
from inkmill_worker.store import open_store
from tests.review.support import TOKEN, client_of, contract, correct, draw_scans, leaf, pages_in, units

PAGE = {"document": "book/1.png", "page": 1}
CHANGE = {**PAGE, "do": "set", "box": [510, 94, 560, 144], "was": "日", "text": "曰"}


@pytest.fixture
def index(indexed, tmp_path):
    return indexed([page := leaf(["子日"])], sources=draw_scans(tmp_path / "scans", [page]))


@pytest.fixture
def client(index):
    return client_of(index)


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://site.example"},
        {"Origin": "http://localhost:9"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_other_sites_are_refused(client, dest, headers):
    assert client.get("/scan", query_string=PAGE, headers=headers).status_code == 403
    assert client.post("/api/changes", json={"changes": [CHANGE]}, headers=headers).status_code == 403
    assert pages_in(dest)[0].text == "子日"


def test_a_plain_form_cannot_post_and_no_site_can_embed(client):
    assert client.post("/api/undo", data='{"number": 1}', content_type="text/plain").status_code == 415
    headers = client.get("/scan", query_string=PAGE).headers
    assert headers["Cross-Origin-Resource-Policy"] == "same-origin"
    assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]


def test_there_is_always_a_token(index, dest, spawn):
    server = spawn("review", dest, "--port", "0")
    link = wait_for(lambda: re.search(r"(http://\S+/)\?token=\S{20,}\n", server.log.read_text()))
    with requests.Session() as browser:
        browser.trust_env = False
        refused = browser.get(link[1])
        assert (refused.status_code, refused.headers["Content-Type"]) == (401, "text/html; charset=utf-8")
        assert "inkmill review" in refused.text and browser.get(f"{link[1]}api/state").status_code == 401
        assert browser.get(link[0].strip()).ok and browser.get(f"{link[1]}api/state").ok
        proxied = {"Origin": "http://library.example", "X-Forwarded-Host": "library.example"}
        assert browser.post(f"{link[1]}api/changes", json={"changes": [CHANGE]}, headers=proxied).ok
    with pytest.raises(UsageError):
        token_for("1234")


def test_answers_say_what_they_show_and_errors_their_kind(client, index, indexed):
    shown = client.get("/api/page", query_string=PAGE).json
    drawn = {**PAGE, "do": "draw", "box": [505, 35, 565, 150], "text": "旦"}
    asked = client.post("/api/changes", json={"changes": [drawn], "seen": shown["seen"]})
    assert (asked.status_code, asked.json["kind"], asked.json["answers"]) == (409, "question", ["replace", "keep"])
    own = client.post("/api/changes", json={"changes": [CHANGE], "seen": shown["seen"]}).json["number"]
    check = {"changes": [{**PAGE, "do": "check"}], "seen": shown["seen"]}
    assert client.post("/api/changes", json=check).json["kind"] == "conflict"
    assert client.post("/api/changes", json=check | {"own": [own]}).status_code == 200
    indexed([leaf(["學而"])])
    index.sync()
    assert client.get("/scan", query_string=PAGE | {"plan": shown["plan"]}).json["kind"] == "reread"


def test_the_token_opens_the_page_and_leaves_the_address(index):
    client = make_app(index, TOKEN).test_client()
    for path in ("/", "/?token=wrong", "/api/state", "/static/app.js", f"/api/state?token={TOKEN}"):
        assert client.get(path).status_code == 401
    assert client.get("/api/state", headers={"Authorization": f"Bearer {TOKEN}"}).status_code == 200
    assert client.get(f"/?token={TOKEN}").location == "./"
    assert client.get("/api/state").status_code == 200


def test_no_name_leads_to_a_file_outside_the_job(client, tmp_path):
    draw_scans(tmp_path, [leaf(["密"], "private.png")])
    for name in ("../private.png", str(tmp_path / "private.png")):
        assert client.get("/scan", query_string={"document": name}).status_code == 400
        assert client.get("/evidence", query_string={**PAGE, "name": name}).status_code == 400
    assert client.get("/static/../server.py").status_code == 404


@pytest.mark.parametrize(
    "mistake",
    [
        {"text": ""},
        {"text": "\x1d"},
        {"text": "\ud800"},
        {"text": "字" * 300},
        {"text": 5},
        {"box": [1, 2]},
        {"page": 2**70},
        {"document": "\ud800"},
        {"do": "decide"},
        {"do": "draw", "box": [0, 0, 9000, 9]},
        {"colour": "red"},
        {"do": "turn", "text": "up"},
        {"do": "move", "to": [1]},
        {"do": "verdict", "text": "signed"},
    ],
)
def test_a_bad_change_is_refused_whole(client, dest, mistake):
    answer = client.post("/api/changes", json={"changes": [CHANGE, CHANGE | mistake]})
    assert answer.status_code == 400 and answer.json["error"]
    assert not (dest / "corrections").exists()


def test_a_turned_page_is_shown_upright_and_a_lost_scan_is_explained(indexed, tmp_path):
    page = leaf(["子"])
    scans = draw_scans(tmp_path / "scans", [page])
    upright = cv2.imread(str(scans / page.document), cv2.IMREAD_GRAYSCALE)
    cv2.imwrite(str(scans / page.document), np.rot90(upright))
    client = client_of(indexed([replace(page, rotation=90)], sources=scans))
    shown = cv2.imdecode(np.frombuffer(client.get("/scan", query_string=PAGE).data, np.uint8), cv2.IMREAD_GRAYSCALE)
    assert cv2.absdiff(shown, upright).max() < 60
    (scans / page.document).unlink()
    lost = client.get("/scan", query_string=PAGE)
    assert lost.status_code == 404 and lost.json["error"]
    assert client.get("/api/page", query_string=PAGE).json["text"] == "子"


def test_a_job_and_its_scans_in_s3(indexed, s3, tmp_path):
    page = leaf(["子日"])
    open_store(s3).write(f"scans/{page.document}", (draw_scans(tmp_path, [page]) / page.document).read_bytes())
    client = client_of(indexed([page], address=f"{s3}/job", sources=f"{s3}/scans"))
    assert client.get("/scan", query_string=PAGE).mimetype == "image/jpeg"
    assert client.post("/api/changes", json={"changes": [CHANGE]}).json["summary"] == "日 → 曰"
    assert pages_in(f"{s3}/job")[0].text == "子曰"


def test_odd_crops_come_first_and_unread_ones_are_grouped(indexed, tmp_path):
    filler = ["".join(map(chr, range(start, start + 14))) for start in range(0x5000, 0x5000 + 14 * 5, 14)]
    true = leaf(["之之之乏之之之之", "鼒龘鼒龘鼒麤", *filler])
    read = leaf(["之" * 8, "〓" * 6, *filler])
    index = indexed([read], sources=draw_scans(tmp_path / "scans", [true]))
    crops = Crops(index, Pictures(index))
    volume = Characters(index, crops).volume("book/", 0)
    crops.cut(volume.pages[0])

    def shown(text):
        return ["".join(units(true)[cell[1]].text for cell in group["cells"]) for group in volume.crops(text)["groups"]]

    assert shown("之") == ["乏" + "之" * 7]
    assert shown("〓") == ["鼒鼒鼒", "龘龘", "麤"]


def test_a_character_has_a_sample_crop(client):
    sample = client.get("/sample", query_string={"volume": "book/", "text": "日"})
    assert sample.data == client.get("/glyph", query_string={"page": 0, "unit": 1}).data
    assert sample.mimetype == "image/jpeg"
    assert client.get("/sample", query_string={"volume": "book/", "text": "月"}).status_code == 400


def test_the_queue_has_the_riskiest_first(indexed):
    pages = [
        contract("sure", "signed", confidence=0.99),
        contract("unsigned", "empty", confidence=0.8),
        contract("shaky", "signed", confidence=0.8),
        contract("open", "uncertain"),
    ]
    queue = signatures.queue(indexed(pages, "signatures"), "")["contracts"]
    assert [entry["document"] for entry in queue] == ["open", "shaky", "unsigned", "sure"]


def test_the_audit_counts_only_the_head_of_its_random_order(indexed):
    index = indexed([contract(f"{at}.png", "signed") for at in range(8)] + [contract("no", "empty")], "signatures")
    drawn = [entry["document"] for entry in signatures.audit(index)["contracts"]]
    assert sorted(drawn) == [f"{at}.png" for at in range(8)] != drawn
    for at, state in [(0, "signed"), (1, "empty"), (5, "signed")]:
        correct(index, "Buyer", "decide", state, document=drawn[at])
    audit = signatures.audit(index)
    assert (audit["size"], audit["errors"], audit["bound"]) == (2, 1, pytest.approx(0.95**0.5))


def test_error_bounds():
    assert signatures.error_bound(0, 299) < 0.01 < signatures.error_bound(0, 298)
    assert signatures.error_bound(2, 100) == pytest.approx(0.0616, abs=1e-4)
