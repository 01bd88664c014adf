"""`print` against plain Tesseract on ../shared/data/forms/pages: character errors and CPU seconds a page.

python benchmarks/printed.py [--turned | --born-digital]

With `--turned`, each page is first turned by a quarter, a half or three quarters, and leant by up to 5 degrees.
With `--born-digital`, pages of real contracts are read from their PDFs, and by Tesseract from their images at 300 dpi.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from inkmill import tesseract
from inkmill.decode import open_document
from inkmill.page import Page
from inkmill.pipeline import STAGES, load_pipeline, run_stage

SHARED = Path(__file__).resolve().parents[2] / "shared"
PAGES = SHARED / "data/forms/pages"


def run(*arguments):
    """What a Python command prints, and the CPU seconds that it and its children took."""
    began = sum(os.times()[2:4])
    output = subprocess.run([sys.executable, *arguments], stdout=subprocess.PIPE, text=True, check=True).stdout
    return output, sum(os.times()[2:4]) - began


def report(name, seconds, results):
    scores, _ = run(SHARED / "referee/score.py", "print", PAGES / "truth.jsonl", results)
    print(f"{name}: {seconds:.2f} s a page, {scores.strip()}")


def turned_copies(paths, folder):
    folder.mkdir()
    rng = np.random.default_rng(0)
    for path in paths:
        with Image.open(path) as image:
            angle = 90 * rng.integers(1, 4) + rng.uniform(-5, 5)
            image.convert("L").rotate(angle, Image.Resampling.BILINEAR, True, fillcolor=255).save(folder / path.name)
    return folder


def cpu_seconds(work):
    began = time.process_time()
    work()
    return time.process_time() - began


def read_pdf(pipeline, path):
    with open_document(path) as document:
        pages = [Page(path.name, 1, scan=document.scan(1))]
        for stage in STAGES:
            pages = run_stage(pipeline, stage, pages)


def born_digital(count=24):
    """Both are timed in this process with their models loaded. Each PDF is opened anew, so its fonts are too."""
    rows, pipeline = [], load_pipeline("print")
    for path in sorted((SHARED / "data/signatures/places/pages").glob("*.pdf"))[::5]:
        with open_document(path) as document:
            scan = document.scan(1)
            if len(rows) > count or scan.content.is_scan or not scan.content.shown_texts:
                continue
            ours = cpu_seconds(lambda path=path: read_pdf(pipeline, path))
            layer, image = scan.text_layer(), scan.pixels()
        if layer and not layer.pictures:
            rows.append((ours, cpu_seconds(lambda image=image: tesseract.read([image], layout="page", inverted=True))))
    ours, theirs = np.array(rows[1:]).T
    print(f"{len(ours)} pages: inkmill {ours.mean():.3f} s a page, Tesseract {theirs.mean():.2f} s")
    print(f"{theirs.sum() / ours.sum():.0f} times as fast; by page:", *np.sort(theirs / ours).round().astype(int))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--turned", action="store_true")
    parser.add_argument("--born-digital", action="store_true")
    if (arguments := parser.parse_args()).born_digital:
        born_digital()
        return
    turned = arguments.turned
    paths = sorted((PAGES / "images").iterdir())
    with tempfile.TemporaryDirectory() as scratch:
        ours, theirs = Path(scratch, "inkmill"), Path(scratch, "tesseract")
        images = turned_copies(paths, Path(scratch, "images")) if turned else PAGES / "images"
        _, seconds = run("-m", "inkmill_worker", "run", "print", images, "--out", ours, "--workers", "1")
        report("inkmill, with start-up", seconds / len(paths), ours)
        if not turned:
            timing, _ = run(SHARED / "referee/peers.py", "tesseract", "print", images, theirs)
            report("Tesseract", json.loads(timing)["cpu_s_per_page"], theirs)


if __name__ == "__main__":
    main()
