"""What five corrected pages gain on the rest of a book that training left out.

    python benchmarks/books_collection.py DATA

The truth is model-labelled: PP-OCRv6's reading wherever it lines up with a box, corrected by books_collection.tsv.
"""

import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from inkmill.books.pipeline import Books
from inkmill.decode import Scan, open_document
from inkmill.nets.models import Models
from inkmill.page import UNREADABLE
from inkmill.variants import fold
from inkmill.vision.boxes import overlaps
from inkmill_training.books.alignment import Aligner
from inkmill_training.books.learning import learn_collection
from inkmill_training.datasets import read_jsonl
from inkmill_training.evaluation import read_page
from inkmill_training.loop import Budget
from inkmill_training.truth import GroundTruthLine, GroundTruthPage

BOOK = "白石道人歌曲 Zhang"


@contextmanager
def scan_of(path: Path) -> Iterator[Scan]:
    with open_document(path) as document:
        yield document.scan(1)


def true_pages(pool: Path) -> Iterator[GroundTruthPage]:
    aligner = Aligner(Books(Models()))
    fixes = [line.split("\t") for line in Path(__file__).with_suffix(".tsv").read_text("utf-8").splitlines()[1:]]
    for row in (row for row in read_jsonl(pool / "readings.jsonl") if row["book"] == BOOK):
        own = [(int(x), int(y), text) for image, x, y, text in fixes if row["image"].endswith(image)]
        lines = []
        for glyph in aligner.align(row, pool)["chars"]:
            x0, y0, x1, y1 = glyph["box"]
            agreed = glyph["rival"] and aligner.fold(glyph["rival"]) == aligner.fold(glyph["ours"])
            text = next((t for x, y, t in own if x0 < x < x1 and y0 < y < y1), glyph["char" if agreed else "rival"])
            if text and text != UNREADABLE:
                lines.append(GroundTruthLine(text, glyph["box"]))
        yield GroundTruthPage(row["image"], lines, partial(scan_of, pool / row["image"]))


def errors(models: Path | None, truths: list[GroundTruthPage]) -> int:
    books, count = Books(Models(models)), 0
    for truth in truths:
        glyphs = [region for region in read_page(books, truth).regions if region.kind == "glyph"]
        nearest = overlaps(np.array([line.box for line in truth.lines]), np.array([g.box for g in glyphs])).argmax(1)
        count += sum(
            fold(glyphs[index].text) != fold(line.text) for index, line in zip(nearest, truth.lines, strict=True)
        )
    return count


if __name__ == "__main__":
    pages = list(true_pages(Path(sys.argv[1], "books/pool")))
    # The command holds one of the six aside for its own report.
    corrected, rest = pages[1::4], [page for index, page in enumerate(pages) if index % 4 != 1]
    with tempfile.TemporaryDirectory() as folder:
        started = time.process_time()
        result = learn_collection(corrected, None, Path(folder), Budget())
        print(f"{result.learned_pages} pages learned in {time.process_time() - started:.0f} CPU seconds")
        print(f"{len(rest)} other pages, {sum(len(page.lines) for page in rest)} characters")
        print(f"errors before {errors(None, rest)}, after {errors(Path(folder), rest)}")
