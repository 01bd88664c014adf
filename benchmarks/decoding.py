"""CPU milliseconds to decode a page of each format to grey, at 2 and 20 megapixels.

    python benchmarks/decoding.py [--keep DIR] [--only WORD]

The peer is the plain way to do the same: Pillow's `convert("L")`, pypdfium2's `render` or `ddjvu`, at full size.
"""

import argparse
import io
import os
import subprocess
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
import pypdfium2
from PIL import Image, ImageDraw, ImageFont

from inkmill.decode import open_document

SIZES = {2: (1190, 1680), 20: (3760, 5320)}
LONGEST_SIDE = 1024
DPI = 300


def scanned_page(size):
    """Print on toned paper, with a scanner's noise, which is what a decoder's time depends on."""
    rng = np.random.default_rng(0)
    page = Image.new("L", size, 215)
    pitch = size[1] // 45
    font, draw = ImageFont.load_default(pitch * 0.7), ImageDraw.Draw(page)
    for y in range(2 * pitch, size[1] - 2 * pitch, pitch):
        draw.text((2 * pitch, y), "".join(rng.choice(list("etaoinshrdlu   "), 85)), 40, font)
    grey = cv2.GaussianBlur(np.asarray(page) + 5 * rng.standard_normal(size[::-1], np.float32), (3, 3), 0)
    return Image.fromarray((grey[..., None] * np.float32((1.05, 1, 0.85))).clip(0, 255).astype(np.uint8))


def saved(mode, kind, **options):
    return lambda page, path: page.convert(mode, dither=Image.Dither.NONE).save(path, kind, **options)


def sixteen_bit(page, path):
    Image.fromarray(np.asarray(page.convert("L")) * np.uint16(257)).save(path, "TIFF")


def djvu(page, path):
    saved("1", "PPM")(page, path.with_suffix(".pbm"))
    subprocess.run(["cjb2", path.with_suffix(".pbm"), path], check=True)


FORMATS = {
    "JPEG": saved("RGB", "JPEG", quality=85),
    "PNG": saved("RGB", "PNG", compress_level=3),
    "TIFF, uncompressed": saved("RGB", "TIFF"),
    "TIFF, LZW": saved("RGB", "TIFF", compression="tiff_lzw"),
    "TIFF, G4": saved("1", "TIFF", compression="group4"),
    "TIFF, 16-bit grey": sixteen_bit,
    "JPEG 2000, lossless": saved("RGB", "JPEG2000", mct=1),
    "JPEG 2000, 20:1": saved("RGB", "JPEG2000", mct=1, irreversible=True, quality_layers=[20]),
    "WebP": saved("RGB", "WEBP", method=0),
    "HEIC": saved("RGB", "HEIF", quality=45, enc_params={"preset": "ultrafast"}),
    "PDF of JPEG": saved("RGB", "PDF", quality=85, resolution=DPI),
    "PDF of G4": saved("1", "PDF", resolution=DPI),
    "DjVu, bilevel": djvu,
}


def ours(path, longest_side=None):
    with open_document(path) as document:
        return document.scan(1).pixels(longest_side)


def plain(path, name):
    if name.startswith("PDF"):
        with pypdfium2.PdfDocument(path) as pdf:
            return pdf[0].render(DPI / 72, grayscale=True).to_numpy()
    if name.startswith("DjVu"):
        path = io.BytesIO(subprocess.check_output(["ddjvu", "-format=pgm", path]))
    with Image.open(path) as image:
        return np.asarray(image.convert("L"))


def cpu_seconds():
    return time.process_time() + sum(os.times()[2:4])


def milliseconds(work, *arguments):
    """The median of as many runs as fit in half a second."""
    times = []
    while sum(times) < 0.5 and len(times) < 9:
        began = cpu_seconds()
        work(*arguments)
        times.append(cpu_seconds() - began)
    return f"{1000 * np.median(times):.0f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--keep", type=Path, help="keep the samples here for the next run")
    parser.add_argument("--only", default="", help="only formats with this in their name")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    pillow_heif.register_heif_opener()
    pages = {megapixels: scanned_page(size) for megapixels, size in SIZES.items()}
    columns = [f"{megapixels} MP: {kind}" for megapixels in SIZES for kind in ("peer", "full", f"{LONGEST_SIDE} px")]
    print("| Format |", " | ".join(columns), "|")
    print("|---|" + "---:|" * len(columns))
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for name in (name for name in FORMATS if arguments.only in name):
            cells = []
            for megapixels, page in pages.items():
                if not (path := folder / f"{name} {megapixels}").exists():
                    FORMATS[name](page, path)
                cells += [milliseconds(plain, path, name), milliseconds(ours, path)]
                cells.append(milliseconds(ours, path, LONGEST_SIDE))
            print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
