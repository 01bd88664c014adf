import json
import shutil

import inkmill
from inkmill.decode import open_document
from inkmill.forms.enrolment.enrol import enrol
from tests.forms.bills import texts_of

FORMS, PAGES_EACH = 4, 2


def test_a_floor_on_real_bills(tmp_path, shared_data):
    """One form of each source, learned from one sample, and a page of another form from each."""
    rows = list(map(json.loads, (shared_data / "forms/truth.jsonl").read_text("utf-8").splitlines()))
    samples = list({row["source"]: row for row in rows if row["role"] == "enrol" and row["field_boxes"]}.values())
    expected = {}
    for sample in samples[:FORMS]:
        with open_document(shared_data / "forms" / sample["image"]) as document:
            boxes = {name: tuple(box) for name, box in sample["field_boxes"].items() if box}
            enrol(tmp_path / "forms", sample["form"], document.scan(1), boxes)
        for row in [row for row in rows if row["form"] == sample["form"] and row["role"] == "test"][:PAGES_EACH]:
            expected[row["image"]] = row["form"], {name: row["fields"].get(name) for name in boxes}
    enrolled = {form for form, _ in expected.values()}
    others = {row["source"]: row for row in rows if row["form"] not in enrolled}
    expected |= {row["image"]: (None, {}) for row in others.values()}

    (tmp_path / "scans/images").mkdir(parents=True)
    for image in expected:
        shutil.copy(shared_data / "forms" / image, tmp_path / "scans" / image)
    pages = list(inkmill.read(tmp_path / "scans", "forms", forms=tmp_path / "forms"))
    assert {page.document: page.label for page in pages} == {image: form for image, (form, _) in expected.items()}
    right = [
        gist(texts_of(page)[name]) == gist(value)
        for page in pages
        for name, value in expected[page.document][1].items()
        if value
    ]
    assert sum(right) >= 0.85 * len(right) > 0


def gist(text):
    return "".join(filter(str.isalnum, text.casefold()))
