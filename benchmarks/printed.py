"""`print` against plain Tesseract on ../shared/data/forms/pages: character errors and CPU seconds a page.

python benchmarks/printed.py [--turned]

With `--turned`, each page is first turned by a quarter, a half or three quarters, and leant by up to 5 degrees.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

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


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--turned", action="store_true")
    turned = parser.parse_args().turned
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
