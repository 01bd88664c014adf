"""Checks that a GPU reads what the CPU reads, and times it. Needs only the repository, and no server.

    python -m benchmarks.gpu [--pages 6000] [--workers N]

Exits with 1 if under 99.9% of the characters agree, or if another pipeline's result differs.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import pyarrow.parquet as pq
from rapidfuzz.distance import Levenshtein

import inkmill
from inkmill_worker.system.limits import default_workers

ROOT = Path(__file__).resolve().parents[1]
COMPARED_PAGES = 200
MIN_AGREEMENT = 0.999


def write_pages(folder, count):
    """The example leaves, each time at another size and skew."""
    folder.mkdir()
    leaves, rng = [cv2.imread(path) for path in sorted((ROOT / "examples/book").iterdir())], np.random.default_rng(0)
    for number in range(count):
        leaf, scale = leaves[number % len(leaves)], rng.uniform(0.9, 1.3)
        size = (round(leaf.shape[1] * scale), round(leaf.shape[0] * scale))
        view = cv2.getRotationMatrix2D((0, 0), rng.uniform(-0.5, 0.5), scale)
        cv2.imwrite(folder / f"{number}.jpg", cv2.warpAffine(leaf, view, size, borderMode=cv2.BORDER_REPLICATE))
    return folder


def read(source, device, workers):
    """The text of each page, and the seconds on the clock."""
    with tempfile.TemporaryDirectory() as dest:
        command = [sys.executable, "-m", "inkmill_worker", "run", "books", source, "--out", dest, "--device", device]
        began = time.perf_counter()
        subprocess.run([*command, "--workers", str(workers)], check=True, stdout=subprocess.DEVNULL)
        return pq.read_table(Path(dest, "pages"))["text"].to_pylist(), time.perf_counter() - began


def other_pipelines_agree(device):
    for pipeline, folder in (("scene", "photos"), ("signatures", "contracts")):
        readings = [
            [
                (page.text, [region.label for region in page.regions])
                for page in inkmill.read(ROOT / "examples" / folder, pipeline, device=each)
            ]
            for each in ("cpu", device)
        ]
        print(f"{pipeline}: {'the same' if readings[0] == readings[1] else f'differs: {readings}'}")
        yield readings[0] == readings[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--pages", type=int, default=6000)
    parser.add_argument("--workers", type=int, default=default_workers())
    parser.add_argument("--device", default="cuda", help="cpu tries this script where there is no GPU")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        few = write_pages(Path(scratch, "few"), count := min(COMPARED_PAGES, args.pages // 2))
        many = write_pages(Path(scratch, "many"), args.pages)
        (on_cpu, _), (on_gpu, start) = (read(few, device, args.workers) for device in ("cpu", args.device))
        _, seconds = read(many, args.device, args.workers)
    agreement = 1 - sum(map(Levenshtein.distance, on_cpu, on_gpu)) / sum(map(len, on_cpu))
    print(f"books: {agreement:.3%} of the characters are the CPU's")
    print(f"{args.pages / seconds:.0f} pages a second with {args.workers} workers")
    print(f"{(args.pages - count) / (seconds - start):.0f} pages a second without start-up")
    sys.exit(not (all(list(other_pipelines_agree(args.device))) and agreement >= MIN_AGREEMENT))


if __name__ == "__main__":
    main()
