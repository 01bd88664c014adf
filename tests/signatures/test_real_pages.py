import json
import shutil
from pathlib import Path

import numpy as np

import inkmill
from inkmill.vision.boxes import overlaps
from tests.signatures.drafts import judged

VERDICTS = {"all_fields_signed": "signed"}


def truth_of(folder):
    return list(map(json.loads, (folder / "truth.jsonl").read_text("utf-8").splitlines()))


def test_a_floor_on_real_signatures(tmp_path, shared_data):
    folder, matched, reported = shared_data / "signatures/pages/test", 0, 0
    truth = {Path(shutil.copy(folder / row["image"], tmp_path)).name: row for row in truth_of(folder)[::20]}
    for page in inkmill.read(tmp_path, "signatures"):
        marks = np.reshape([region.box for region in page.regions if region.kind == "signature"], (-1, 4))
        matched += (overlaps(np.reshape(truth[page.document]["signatures"], (-1, 4)), marks) > 0.5).any(1).sum()
        reported += len(marks)
    present = sum(len(row["signatures"]) for row in truth.values())
    assert matched >= 0.7 * max(reported, present) > 0


def test_a_floor_on_short_real_contracts(shared_data):
    pairs = [
        (judged(folder / row["pdf"])[0].verdict, VERDICTS.get(row["status"], row["status"]))
        for folder, longest in ((shared_data / "signatures/agreements", 2), (shared_data / "signatures/contracts", 3))
        for row in truth_of(folder)
        if row["pages"] <= longest
    ]
    assert sum(found == true for found, true in pairs) >= 0.7 * len(pairs)
    assert {true for found, true in pairs if found == "signed"} == {"signed"}
