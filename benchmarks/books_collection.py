"""What five corrected pages gain on the rest of a manuscript. Its characters were labelled by people.

python benchmarks/books_collection.py DATA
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
from inkmill.variants import fold
from inkmill.vision.boxes import overlaps
from inkmill_training.books.learning import learn_collection
from inkmill_training.datasets import read_jsonl
from inkmill_training.evaluation import read_page
from inkmill_training.loop import Budget
from inkmill_training.truth import GroundTruthLine, GroundTruthPage

BOOK = "白石道人歌曲 上海鈔本"


@contextmanager
def scan_of(path: Path) -> Iterator[Scan]:
    with open_document(path) as document:
        yield document.scan(1)


def true_pages(folder: Path) -> Iterator[GroundTruthPage]:
    for row in read_jsonl(folder / "index.jsonl"):
        if row["book"] == BOOK:
            lines = [GroundTruthLine(glyph["char"], glyph["box"]) for glyph in row["chars"] if glyph["char"]]
            yield GroundTruthPage(row["image"], lines, partial(scan_of, folder / row["image"]))


def misread(models: Path | None, truths: list[GroundTruthPage]) -> np.ndarray:
    """For each true character."""
    books, wrong = Books(Models(models)), []
    for truth in truths:
        glyphs = [region for region in read_page(books, truth).regions if region.kind == "glyph"]
        nearest = overlaps(np.array([line.box for line in truth.lines]), np.array([g.box for g in glyphs])).argmax(1)
        wrong += [fold(glyphs[index].text) != fold(line.text) for index, line in zip(nearest, truth.lines, strict=True)]
    return np.array(wrong)


if __name__ == "__main__":
    pages = list(true_pages(Path(sys.argv[1], "books/more")))
    # The command holds one of the six aside for its own report.
    corrected, rest = pages[1::4], [page for index, page in enumerate(pages) if index % 4 != 1]
    with tempfile.TemporaryDirectory() as folder:
        started = time.process_time()
        result = learn_collection(corrected, None, Path(folder), Budget())
        print(f"{result.learned_pages} pages learned in {time.process_time() - started:.0f} CPU seconds")
        before, after = misread(None, rest), misread(Path(folder), rest)
    print(f"{len(rest)} other pages, {len(before)} characters: errors before {before.sum()}, after {after.sum()}")
    print(f"mended {(before & ~after).sum()}, spoiled {(after & ~before).sum()}")
