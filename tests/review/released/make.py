"""Wrote the files beside it. It runs only in a checkout of release 0.1.0: python - FOLDER < make.py"""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from inkmill_training.forms.bills import Issuer
from tests.jobs import job_of

from inkmill.page import Page
from inkmill_worker.search.index import Index
from tests.review.support import bill, contract, correct, draw_scans, leaf, pages_in, verdicts_in

MODIFIED = 1_790_000_000_123_456_789
work = Path("/tmp/released")


def indexed(pipeline, pages):
    scans = draw_scans(work / pipeline / "scans", pages)
    for at, page in enumerate(pages):
        with (scans / page.document).open("ab") as file:
            file.write(page.document.encode() + bytes(at))
        os.utime(scans / page.document, ns=(MODIFIED, MODIFIED))
    index = Index(str(job_of(work / pipeline / "job", pages, pipeline, scans)))
    index.sync()
    return index


first = leaf(["子日學(注文/小字)而", "不亦説乎", ">論語"], "book/1.png")
first = replace(first, regions=[region for region in first.regions if region.text != "亦"])
index = indexed("books", [first, leaf(["有朋自違"], "book/2.png")])
correct(index, "日", text="曰")
correct(index, "而", "insert", "時習")
correct(index, None, "draw", "亦", box=(440, 94, 490, 144))
correct(index, "乎", "delete")
correct(index, "學", "role", "note")
index.ledger.undo(correct(index, "子", text="了").number)
correct(index, "違", text="遠", document="book/2.png")
correct(index, None, "check", document="book/2.png")

deeds = [contract("a.png", "signed", "uncertain"), contract("b.png", "signed"), contract("c.png", "signed", "signed")]
index = indexed("signatures", deeds)
correct(index, "Seller", "decide", "signed", document="a.png")
correct(index, None, "verdict", "partly_signed", document="b.png")
correct(index, None, "verdict", "unsigned", document="c.png")
correct(index, "Buyer", "decide", "empty", document="c.png")

unknown = Page("new.png", 1, width=600, height=900, flags=["unknown_form"])
index = indexed("forms", [bill("gas.png", amount="l2.5O", text="Ann"), unknown])
correct(index, "amount", text="12.50", document="gas.png")
correct(index, None, "check", document="new.png")

for pipeline in ("books", "signatures", "forms"):
    job = work / pipeline / "job"
    corrected = {"texts": [page.text for page in pages_in(job)], "verdicts": list(verdicts_in(job).values())}
    (work / pipeline / "corrected.json").write_text(json.dumps(corrected, ensure_ascii=False) + "\n")

sample = Issuer(1, 1).bill(np.random.default_rng(0))
cv2.imwrite(str(work / "bill.jpg"), sample.image, [cv2.IMWRITE_JPEG_QUALITY, 40])
box = ",".join(str(round(edge)) for edge in sample.boxes["amount"] + np.array([-4, -4, 4, 4]))
command = ["forms", "add", "Water", work / "bill.jpg", "--forms", work / "form-folder", "--field", f"total={box}"]
subprocess.run([sys.executable, "-m", "inkmill_worker", *command], check=True)
(work / "bill.jpg").unlink()
shutil.copytree(work, sys.argv[1], dirs_exist_ok=True)
shutil.rmtree(work)
