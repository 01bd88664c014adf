"""Each export against the recognition that it follows: CPU seconds and peak memory, with start-up, on one core.

python benchmarks/export.py [--pages 100 1000] [--scans KIND...]

The pages are those of ../shared/data/books/test, repeated, in volumes of 250. With `--scans` they are first enlarged to
6 megapixels and saved as each KIND, and only the formats that hold the scans are timed.
"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path

from PIL import Image

from inkmill_worker.exporting.formats import FORMATS

PAGES = Path(__file__).resolve().parents[2] / "shared/data/books/test/images"
OPTIONS = {"iiif": ["--base-url", "https://example.org"]}
KINDS = {
    "tiff": ("RGB", ".tif", {}),
    "g4": ("1", ".tif", {"compression": "group4"}),
    "png": ("L", ".png", {"compress_level": 1}),
    "pdf": ("RGB", ".pdf", {"resolution": 300}),
}
VOLUME_PAGES = 250
ENLARGED_PIXELS = 6_000_000
ENLARGED_PAGES = 6


def inkmill(*arguments):
    """CPU seconds, and the megabytes of its largest process."""
    command = [sys.executable, "-m", "inkmill_worker", *map(str, arguments), "--workers", "1"]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"This failed: {shlex.join(command)}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def enlarged(paths, kind, folder):
    mode, suffix, options = KINDS[kind]
    for path in paths[:: len(paths) // ENLARGED_PAGES]:
        with Image.open(path) as image:
            scale = (ENLARGED_PIXELS / (image.width * image.height)) ** 0.5
            large = image.resize([round(side * scale) for side in image.size], Image.Resampling.BILINEAR)
        large.convert(mode, dither=Image.Dither.NONE).save(copy := folder / (path.stem + suffix), **options)
        yield copy


def measure(pages, kind):
    with tempfile.TemporaryDirectory() as scratch:
        folder, paths = Path(scratch), sorted(PAGES.iterdir())
        paths = list(enlarged(paths, kind, folder)) if kind else paths
        for number, path in enumerate(islice(cycle(paths), pages)):
            link = folder / f"scans/{number // VOLUME_PAGES}/{number:05d}{path.suffix}"
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(path)
        reading, _ = inkmill("run", "books", folder / "scans", "--out", folder / "job")
        print(f"{pages:,} pages of {kind or 'jpeg'}: recognition {reading:.1f} s", flush=True)
        for format in [name for name, format in FORMATS.items() if format.holds_scans or not kind]:
            options = "--format", format, "--out", folder / format, *OPTIONS.get(format, [])
            seconds, memory = inkmill("export", folder / "job", *options)
            size = sum(path.stat().st_size for path in (folder / format).rglob("*.*")) / pages / 1000
            print(f"  {format:5}{seconds:6.2f} s {seconds / reading:5.0%} {memory:5.0f} MB {size:7.1f} kB a page")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--pages", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--scans", choices=KINDS, nargs="+", default=[None])
    arguments = parser.parse_args()
    for kind in arguments.scans:
        for pages in arguments.pages:
            measure(pages, kind)


if __name__ == "__main__":
    main()
