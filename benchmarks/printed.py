"""`print` against plain Tesseract on ../shared/data/forms/pages: character errors and CPU seconds a page.

python benchmarks/printed.py [--turned | --born-digital | --held-out | --languages | --tall]

With `--turned`, each page is first turned by a quarter, a half or three quarters, and leant by up to 5 degrees.
With `--born-digital`, pages of real contracts are read from their PDFs, and by Tesseract from their images at 300 dpi.
With `--held-out`, born-digital pages that training leaves out are drawn, worn, and read by both engines.
With `--languages`, so are common words of each language, in typefaces that training leaves out. Needs Tesseract's data.
With `--tall`, pages are stacked, to show how the time grows.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import textwrap
import time
from collections import Counter
from functools import partial
from itertools import islice, pairwise
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw
from rapidfuzz.distance import Levenshtein

from inkmill import tesseract
from inkmill.decode import open_document
from inkmill.page import Page
from inkmill.pipeline import STAGES, load_pipeline, run_stage
from inkmill.vision.imaging import resized
from inkmill.words import text_of
from inkmill_training.ocr.synthesis.wording import common_words
from inkmill_training.signatures.place_dataset import place_rows
from inkmill_training.synthesis.augment import scan as scanned
from inkmill_training.synthesis.fonts import find_font, load_font

SHARED = Path(__file__).resolve().parents[2] / "shared"
PAGES = SHARED / "data/forms/pages"
UNSEEN_FONTS = {"Gentium-R.ttf": "fonts-sil-gentium", "Oxygen-Sans.ttf": "fonts-oxygen"}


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


def read_first_page(pipeline, file):
    with open_document(file) as document:
        pages = [Page("page", 1, scan=document.scan(1))]
        for stage in STAGES:
            pages = run_stage(pipeline, stage, pages)
    return pages[0]


def born_digital(count=24):
    """Both are timed in this process with their models loaded. Each PDF is opened anew, so its fonts are too."""
    rows, pipeline = [], load_pipeline("print")
    for path in sorted((SHARED / "data/signatures/places/pages").glob("*.pdf"))[::5]:
        with open_document(path) as document:
            scan = document.scan(1)
            if len(rows) > count or scan.content.is_scan or not scan.content.shown_texts:
                continue
            ours = cpu_seconds(lambda path=path: read_first_page(pipeline, path))
            layer, image = scan.text_layer(), scan.pixels()
        if layer and not layer.pictures:
            rows.append((ours, cpu_seconds(lambda image=image: tesseract.read([image], layout="page", inverted=True))))
    ours, theirs = np.array(rows[1:]).T
    print(f"{len(ours)} pages: inkmill {ours.mean():.3f} s a page, Tesseract {theirs.mean():.2f} s")
    print(f"{theirs.sum() / ours.sum():.0f} times as fast; by page:", *np.sort(theirs / ours).round().astype(int))


def both_engines(name, samples, lang="eng"):
    """`samples` are pictures with their texts. Only letters and digits count."""
    for engine in ("inkmill", "tesseract"):
        pipeline, errors, missed, words = load_pipeline("print", lang=lang, engine=engine), 0, 0, []
        for image, text in samples:
            page = read_first_page(pipeline, cv2.imencode(".png", image)[1].tobytes())
            errors += Levenshtein.distance(folded(text), folded(page.text or ""))
            true = Counter(filter(None, map(folded, text.split())))
            read = [word for word in page.regions if word.kind == "word" and folded(word.text)]
            for word in sorted(read, key=lambda word: -word.confidence):
                words.append((word.confidence, true[folded(word.text)] > 0))
                true[folded(word.text)] -= 1
            missed += (+true).total()
        confidences, right = np.array(words).T
        length = sum(len(folded(text)) for _, text in samples)
        print(f"{name}, {engine}: cer {errors / length:.2%}, words missed {missed / (missed + right.sum()):.2%}")
        for low, high in pairwise((0, 0.5, 0.8, 0.9, 0.95, 0.99, 1.001)) if name == "held out" else ():
            if (chosen := (confidences >= low) & (confidences < high)).any():
                print(f"  {low}: {chosen.sum()} at {confidences[chosen].mean():.3f}, {right[chosen].mean():.1%} right")


def folded(text):
    return "".join(filter(str.isalnum, text.casefold()))


def held_out(count=40):
    rng, samples = np.random.default_rng(0), []
    for row in place_rows(SHARED / "data", validation=True):
        if row["language"] == "en" and row["file"].endswith(".pdf") and len(samples) < count:
            with open_document(SHARED / "data/signatures/places" / row["file"]) as document:
                scan = document.scan(1)
                if (layer := scan.text_layer()) and layer.born_digital and not layer.pictures:
                    image = resized(scan.pixels(), 200 / scan.dpi)
                    samples.append((scanned(image, rng, detail=26), " ".join(map(text_of, layer.lines))))
    both_engines("held out", samples)


def languages(count=4):
    rng = np.random.default_rng(0)
    fonts = [load_font(find_font(name, package), 30) for name, package in UNSEEN_FONTS.items()]
    for lang, code in {
        "eng": "en",
        "deu": "de",
        "fra": "fr",
        "spa": "es",
        "ita": "it",
        "por": "pt",
        "nld": "nl",
    }.items():
        samples = []
        for number in range(count):
            text, image = (
                textwrap.fill(" ".join(islice(common_words(rng, code), 220)), 70),
                Image.new("L", (1300, 1300), 255),
            )
            ImageDraw.Draw(image).multiline_text((60, 60), text, 0, fonts[number % len(fonts)], spacing=14)
            samples.append((scanned(np.asarray(image), rng, detail=28), text))
        both_engines(lang, samples, lang)


def tall():
    pipeline, page = load_pipeline("print"), cv2.imread(sorted((PAGES / "images").iterdir())[-5], 0)
    for count in (1, 1, 4, 16):
        content = cv2.imencode(".png", np.vstack([page] * count), (cv2.IMWRITE_PNG_BILEVEL, 1))[1].tobytes()
        print(f"{count} high: {min(cpu_seconds(partial(read_first_page, pipeline, content)) for _ in range(3)):.3f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--turned", action="store_true")
    others = (born_digital, held_out, languages, tall)
    for other in others:
        parser.add_argument(f"--{other.__name__.replace('_', '-')}", action="store_const", const=other, dest="other")
    if (arguments := parser.parse_args()).other:
        arguments.other()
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
