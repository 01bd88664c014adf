"""Accuracy, confidence and memory of the books pipeline, beside PP-OCRv6 in the same run.

    python benchmarks/books.py [SHARED]

SHARED (default ../shared) holds data/books/test and referee/. Needs the `peers` extra.
"""

import json
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from rapidfuzz.distance import Levenshtein

from inkmill.page import UNREADABLE
from inkmill_worker.results import Results
from inkmill_worker.system.limits import keep_to_one_thread

CONFIDENCE_BANDS = (0, 0.5, 0.9, 0.98, 0.995, 1.01)


def run_job(source: Path, dest: Path) -> float:
    """The megabytes of the command's largest process."""
    command = [sys.executable, "-m", "inkmill_worker", "run", "books", source, "--out", dest, "--workers", "1"]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, f"{command} failed"
    return usage.ru_maxrss / 1024


def referee(shared: Path, script: str, *arguments: object) -> dict:
    # CI=true keeps the peer's copy of OpenVINO from reporting its use.
    command = [sys.executable, shared / "referee" / script, *arguments]
    return json.loads(subprocess.check_output(command, env=os.environ | {"CI": "true"}).splitlines()[-1])


def confidence_figures(shared: Path, dest: Path) -> dict:
    """A character is wrong if the shortest edit to the truth replaces or removes it."""
    fold, results = runpy.run_path(str(shared / "referee/score.py"))["fold"], Results(dest)
    confidences, wrong = [], []
    for row in map(json.loads, (shared / "data/books/test/truth.jsonl").read_text("utf-8").splitlines()):
        page = results.page(Path(row["image"]).name, 1)
        glyphs = [region for region in page.regions if region.kind == "glyph" and region.label != "margin"]
        # The truth has no punctuation.
        glyphs = [glyph for glyph in glyphs if fold(glyph.text) or glyph.text == UNREADABLE]
        steps = Levenshtein.editops([fold(glyph.text) for glyph in glyphs], list(fold(row["text"])))
        edited = {step.src_pos for step in steps if step.tag != "insert"}
        confidences += [glyph.confidence for glyph in glyphs]
        wrong += [index in edited for index in range(len(glyphs))]
    confidences, wrong = np.array(confidences), np.array(wrong)
    bands = np.digitize(confidences, CONFIDENCE_BANDS) - 1
    return {
        "wrong_in_least_confident_5%": round(wrong[np.argsort(confidences)[: len(wrong) // 20]].sum() / wrong.sum(), 3),
        "characters, mean confidence, share right": [
            (int(chosen.sum()), round(confidences[chosen].mean(), 4), round(1 - wrong[chosen].mean(), 4))
            for chosen in (bands == band for band in np.unique(bands))
        ],
    }


def main(shared: Path, work: Path) -> None:
    keep_to_one_thread()
    test = shared / "data/books/test"
    megabytes = run_job(test / "images", work / "ours")
    referee(shared, "peers.py", "ppocr-openvino", "books", test / "images", work / "peer")
    report = {
        "peak_megabytes": round(megabytes),
        "books": referee(shared, "score.py", "books", test / "truth.jsonl", work / "ours", "--by", "source"),
        "peer_books": referee(shared, "score.py", "books", test / "truth.jsonl", work / "peer", "--by", "source"),
        "glyph_boxes": referee(shared, "score.py", "glyph-boxes", test / "boxes_only.jsonl", work / "ours"),
        "confidence": confidence_figures(shared, work / "ours"),
    }
    for name, figures in report.items():
        print(name, json.dumps(figures, ensure_ascii=False))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else "../shared"), Path(scratch))
