import json
import lzma

import numpy as np
import pyarrow.parquet as pq
import pytest

from inkmill.books.language_model import Context
from inkmill.nets.models import Models
from inkmill_training.books import dataset as dataset_module
from inkmill_training.books.alignment import align_pool
from inkmill_training.books.dataset import ALIGNED_FILE, BookDataset, read_rows
from inkmill_training.books.language_model import write_context
from inkmill_training.recipes import TrainingOptions, train_model


@pytest.fixture
def data(shared_data, tmp_path, monkeypatch):
    """A small cut of the real dataset, set in one font."""
    source, books = shared_data / "books", tmp_path / "data/books"
    for folder, files in {"train": ("truth", "boxes_only"), "pool": ("readings",)}.items():
        (books / folder).mkdir(parents=True)
        (books / folder / "images").symlink_to(source / folder / "images")
        for name in files:
            rows = read_rows(source / folder / f"{name}.jsonl")[20::200]
            (books / folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    with lzma.open(source / "corpus.txt.xz", "rt", encoding="utf-8") as corpus:
        (books / "corpus.txt.xz").write_bytes(lzma.compress(corpus.read(20_000).encode()))
    (books / "variants.tsv").symlink_to(source / "variants.tsv")
    pq.write_table(pq.read_table(source / "glyphs.parquet").take(np.arange(0, 32000, 100)), books / "glyphs.parquet")
    monkeypatch.setattr(dataset_module, "FONTS", ["noto-serif-kr"])
    return books.parent


@pytest.mark.parametrize(("name", "licensed_only"), [("characters", False), ("glyphs", True)])
def test_a_recipe_writes_a_model_with_its_card(data, tmp_path, name, licensed_only):
    train_model(name, TrainingOptions(data, tmp_path / "models", tmp_path / "work", None, 1, 7, "cpu", licensed_only))
    card = Models(tmp_path / "models").network(name).description.card
    assert (card["seed"], card["validation"]["steps"]) == (7, 1)
    assert ("none stated" in card["sources"].values()) != licensed_only


def test_aligning_labels_most_of_a_real_page(data, tmp_path):
    counts = align_pool(BookDataset(data, tmp_path), None)
    read = sum(len(line["text"]) for row in read_rows(data / "books/pool/readings.jsonl") for line in row["lines"])
    assert counts["labelled"] > 0.8 * read
    assert {row["label"] for row in read_rows(tmp_path / ALIGNED_FILE)} == {"model-labelled"}


def test_the_context_model_is_a_distribution(data, tmp_path):
    dataset = BookDataset(data, tmp_path)
    write_context(dataset, tmp_path / "context.safetensors")
    context = Context(tmp_path / "context.safetensors", "君子乾")
    everything = np.arange(len(dataset.variants))
    for first, second in (context.tokens[:2], context.tokens[1:], (0, 0)):
        probabilities = np.exp(context.log_probability(*np.broadcast_arrays(first, second, everything)))
        assert probabilities.sum() == pytest.approx(1, abs=0.06)
