"""The workloads, and folders of distinct pages made from the test sets."""

from functools import cache
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from inkmill.decode import open_document
from inkmill_training.datasets import read_jsonl

SHARED = Path(__file__).resolve().parents[3] / "shared"
DATA = SHARED / "data"
MASTER_PIXELS = 20_000_000
_SCANNING_DPI = 200


class Workload(NamedTuple):
    pipeline: str
    files: str
    peer: tuple[str, str]
    """The engine and the task, as referee/peers.py names them."""


WORKLOADS = {
    "books": Workload("books", "books/test/images/*", ("ppocr-openvino", "books")),
    "contracts": Workload("signatures", "signatures/contracts/**/*.pdf", ("tesseract", "print")),
    "letters": Workload("signatures", "signatures/pages/test/images/tobacco*", ("tesseract", "print")),
    "forms": Workload("forms", "forms/images/*", ("tesseract", "print")),
    "photos": Workload("scene", "scene/test/images/*", ("ppocr-openvino", "scene")),
    "print": Workload("print", "forms/pages/images/*", ("tesseract", "print")),
}


@cache
def originals(name):
    """Each page as a file and a page number, in a seeded order, so that any leading part is a fair sample."""
    paths = sorted(DATA.glob(WORKLOADS[name].files))
    if name == "forms":
        rows = read_jsonl(DATA / "forms/truth.jsonl")
        paths = [DATA / "forms" / row["image"] for row in rows if row["role"] == "test"]
    pages = []
    for path in paths:
        with open_document(path) as document:
            pages += [(path, number) for number in range(1, len(document) + 1)]
    return [pages[index] for index in np.random.default_rng(0).permutation(len(pages))]


def _image(path, number):
    if path.suffix != ".pdf":
        image = Image.open(path)
        return image if image.mode in ("1", "L") else image.convert("RGB")
    with open_document(path) as document:
        scan = document.scan(number)
        size = [round(side * _SCANNING_DPI / scan.dpi) for side in scan.size]
        return Image.fromarray(scan.pixels(max(size))).resize(size, Image.Resampling.BOX)


def write_pages(name, folder, count, masters):
    """The test set's pages come round again, each time with other margins cut off. PDF pages become scans."""
    folder.mkdir(parents=True)
    pages = originals(name)
    for first, page in enumerate(pages[:count]):
        image = _image(*page)
        if masters:
            scale = (MASTER_PIXELS / (image.width * image.height)) ** 0.5
            smooth = image.convert("L") if image.mode == "1" else image
            large = smooth.resize([round(side * scale) for side in image.size], Image.Resampling.BILINEAR)
            image = large.convert("1", dither=Image.Dither.NONE) if image.mode == "1" else large
        for turn, number in enumerate(range(first, count, len(pages))):
            cut, file = image.crop((turn % 6, turn // 6, *image.size)), BytesIO()
            if cut.mode == "1":
                cut.save(file, "TIFF", compression="group4")
            else:
                cut.save(file, "JPEG", quality=90)
            (folder / f"{number:05}.{'tif' if cut.mode == '1' else 'jpg'}").write_bytes(file.getvalue())
    return folder
