"""Fit the weights of a page's estimated error rate, on real pages that training leaves out and on synthetic ones.

    python benchmarks/books_confidence.py SHARED WORK

Needs what books_kinds.py needs, and draws other pages than it does.
Prints `ERRORS_FOR_EACH` for inkmill/books/quality.py.
"""

import runpy
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
from books_kinds import write_pages

from inkmill.books import quality, transcript
from inkmill.books.pipeline import Books
from inkmill.decode import open_document
from inkmill.nets.models import Models
from inkmill.page import Page
from inkmill.pipeline import STAGES, run_stage
from inkmill_training.books.dataset import BookDataset, is_validation
from inkmill_training.datasets import read_jsonl

REAL_PAGE_WEIGHT, PAGES_OF_EACH_KIND = 30, 50


def measured(books: Books, path: Path) -> tuple[str, quality.PageMeasures]:
    with open_document(path) as document, patch.object(transcript, "assess", wraps=quality.assess) as assess:
        pages = [Page(path.name, 1, scan=document.scan(1))]
        for stage in STAGES:
            pages = run_stage(books, stage, pages)
    return pages[0].text, assess.call_args.args[0]


def fit(measures: np.ndarray, errors: np.ndarray, page_weights: np.ndarray) -> np.ndarray:
    """Poisson regression without a link, by EM, so that no weight falls below zero."""
    weights = np.full(measures.shape[1], 0.5)
    for _ in range(2000):
        ratios = page_weights * errors / (measures @ weights).clip(1e-4, 1)
        weights = (weights * (ratios @ measures) / (page_weights @ measures).clip(1e-9)).clip(max=1.5)
    return weights


def main(shared: Path, work: Path) -> None:
    dataset, books = BookDataset(shared / "data", work), Books(Models())
    score = runpy.run_path(str(shared / "referee/score.py"))["wide"]
    real = [
        row
        for row in (*dataset.rows("train", "truth.jsonl"), *dataset.rows("more", "index.jsonl"))
        if is_validation(row)
    ]
    pages = [(dataset.books / row["folder"], row, REAL_PAGE_WEIGHT) for row in real if not row.get("ignore")]
    write_pages(dataset, work / "confidence", PAGES_OF_EACH_KIND, seed=1)
    pages += [(work / "confidence", row, 1) for row in read_jsonl(work / "confidence/truth.jsonl")]
    samples = []
    for folder, row, weight in pages:
        if row.get("text"):
            text, measures = measured(books, folder / row["image"])
            samples.append((np.clip(measures, 0, 1), score([(row, {"text": text})])["page_cer"], weight))
    measures, errors, page_weights = map(np.array, zip(*samples, strict=True))
    weights = fit(measures, errors, page_weights)
    print(len(errors), "pages:", quality.PageMeasures(*weights.round(2).tolist()))
    estimates = (measures @ quality.ERRORS_FOR_EACH).clip(max=1)
    bands = np.digitize(estimates, (0.03, quality.MAX_UNFLAGGED_ERRORS, 0.12, 0.25))
    for band in np.unique(bands):
        chosen = bands == band
        print(f"{chosen.sum()} pages: estimated {estimates[chosen].mean():.3f}, true {errors[chosen].mean():.3f}")
    bad, good = errors > 0.1, errors <= 0.03
    for limit in (0.04, 0.045, 0.05, 0.055, 0.065):
        missed, needless = (estimates[bad] <= limit).mean(), (estimates[good] > limit).mean()
        print(f"over {limit}: misses {missed:.1%} of {bad.sum()} bad pages, flags {needless:.1%} of {good.sum()} good")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
