"""From no forms at all to a pile that is read, without leaving the review page."""

from pathlib import Path

from harness.servers import wait_for
from inkmill.forms.enrolment.form_file import read_form
from inkmill_worker.job.model import JobRequest
from inkmill_worker.runners.embedded import run_local
from inkmill_worker.search.index import Index
from inkmill_worker.store import open_store
from tests.review.support import bill, client_of, draw_scans, pages_in

FORM = Path(__file__).parent / "released/form-folder/Water"
PAGE = {"document": "1.jpg", "page": 1}


def problem_of_rereading(client):
    wait_for(lambda: not client.get("/api/state").json["rereading"]["running"])
    return client.get("/api/state").json["rereading"]["problem"]


def test_a_form_is_taught_and_the_pile_read_again_in_s3(s3):
    open_store(s3).write("scans/1.jpg", (FORM / "1.jpg").read_bytes())
    run_local(JobRequest("forms", [f"{s3}/scans"], dest := f"{s3}/job", {"forms": f"{s3}/forms"}))
    (index := Index(dest)).sync()
    client = client_of(index)
    assert client.get("/api/page", query_string=PAGE).json["flags"] == ["unknown_form"]
    assert client.post("/api/changes", json={"changes": [{**PAGE, "do": "check"}]}).status_code == 200

    box = [round(edge) for edge in read_form(FORM).samples[0].places["total"].box]
    taught = {**PAGE, "name": "Water", "boxes": [{"name": "due", "type": "date", "box": box}], "date_order": "mdy"}
    assert client.post("/api/enrol", json=taught).json["date_order"] == "mdy"
    assert problem_of_rereading(client) is None
    page = client.get("/api/page", query_string=PAGE).json
    change = {**PAGE, "do": "set", "name": "due", "was": page["regions"][-1]["text"], "text": "10/07/20"}
    assert page["label"] == "Water" and client.post("/api/changes", json={"changes": [change]}).status_code == 200
    assert pages_in(dest)[0].regions[-1].details["value"] == "2020-10-07"

    assert client.post("/api/form", json={"name": "Water", "date_order": "day"}).status_code == 400
    assert client.post("/api/form", json={"name": "Water", "date_order": "dmy"}).status_code == 200
    assert problem_of_rereading(client) is None
    assert pages_in(dest)[0].regions[-1].details["value"] == "2020-07-10"


def test_nothing_is_read_again_while_a_scan_is_out_of_reach(indexed, tmp_path, dest):
    scans = draw_scans(tmp_path / "scans", pages := [bill("a.png", amount="1.00"), bill("b.png", amount="2.00")])
    client = client_of(indexed(pages, "forms", sources=scans, options={"forms": str(tmp_path)}))
    (scans / "b.png").unlink()
    client.post("/api/reread", json={})
    assert "b.png is out of reach" in problem_of_rereading(client)
    assert len(pages_in(dest)) == 2
