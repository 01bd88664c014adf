"""Accuracy of the scene pipeline and of its peers, by the referee.

    python -m benchmarks.scene [--models DIR] [--peers] [--without-text FOLDER]

Needs ../shared, and the `peers` extra for --peers. FOLDER holds photographs without text that training has not seen.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from itertools import cycle
from pathlib import Path

from PIL import Image

import inkmill
from benchmarks.books import referee
from harness.servers import INKMILL

SHARED = Path(__file__).resolve().parents[2] / "shared"
PHOTOS = SHARED / "data/scene/test"


def rotated_copies(folder):
    """Each photo by 90, 180 or 270 degrees in turn. Results are in pixels of the upright page, so the truth holds."""
    (folder / "images").mkdir(parents=True)
    shutil.copy(PHOTOS / "truth.jsonl", folder)
    for path, rotation in zip(sorted((PHOTOS / "images").iterdir()), cycle((90, 180, 270))):
        Image.open(path).rotate(rotation, expand=True).save(folder / "images" / path.name, quality=95)
    return folder


def main(args, work):
    words = work / "words"
    subprocess.run(
        [sys.executable, SHARED / "referee/unpack.py", SHARED / "data/scene/words-test.parquet", words], check=True
    )
    runs = {
        "network": ("scene", PHOTOS, []),
        "rotated": ("scene", rotated_copies(work / "copies"), []),
        "regions": ("scene", PHOTOS, ["--detector", "regions"]),
        "crops": ("words", words, ["--crops"]),
    }
    for name, (task, test, flags) in runs.items():
        if args.models:
            flags += ["--models", args.models]
        subprocess.run(
            [*INKMILL, "run", "scene", test / "images", "--out", work / name, *flags], check=True, capture_output=True
        )
        print(name, json.dumps(referee(SHARED, "score.py", task, test / "truth.jsonl", work / name)), flush=True)
        if args.peers and name in ("network", "crops"):
            referee(SHARED, "peers.py", "ppocr-openvino", task, test / "images", peer := work / f"peer-{name}")
            print("  PP-OCRv6", json.dumps(referee(SHARED, "score.py", task, test / "truth.jsonl", peer)))
    for detector in ("network", "regions") if args.without_text else ():
        texts = [page.text for page in inkmill.read(args.without_text, "scene", models=args.models, detector=detector)]
        print(f"{detector}: text in {sum(map(bool, texts))} of {len(texts)} without any:", list(filter(None, texts)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--models", type=Path)
    parser.add_argument("--peers", action="store_true")
    parser.add_argument("--without-text", type=Path, metavar="FOLDER")
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args(), Path(scratch))
