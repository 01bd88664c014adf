import numpy as np
import pytest

import inkmill
from inkmill.books.cloze import Cloze
from inkmill.books.language_model import Context
from inkmill.books.roles import BODY, MARGIN
from inkmill.books.segmentation import estimate
from inkmill.nets.models import Models
from inkmill.nets.weights import read_tensors
from inkmill_training.books import cloze, links, recuts
from inkmill_training.books import dataset as dataset_module
from inkmill_training.books.alignment import align_pool
from inkmill_training.books.corpus import HAN
from inkmill_training.books.dataset import ALIGNED_FILE, BookDataset
from inkmill_training.books.language_model import write_context
from inkmill_training.books.running_titles import mark_running_titles
from inkmill_training.datasets import read_jsonl
from inkmill_training.recipes import TrainingOptions, train_model


@pytest.fixture
def data(tiny_book_dataset, monkeypatch, tmp_path):
    for work in (tmp_path, tmp_path / "work"):
        (strokes := work / "node_modules/hanzi-writer-data").mkdir(parents=True)
        (strokes / "子.json").write_text('{"medians": [[[300, 700], [700, 700], [500, 0]], [[100, 400], [900, 400]]]}')
    monkeypatch.setattr(dataset_module, "FONTS", ["noto-serif-kr"])
    monkeypatch.setattr(dataset_module, "HANDS", 1)
    return tiny_book_dataset


@pytest.mark.parametrize(("name", "licensed_only"), [("characters", False), ("glyphs", True), ("easy-glyphs", False)])
def test_a_recipe_writes_a_model_with_its_card(data, tmp_path, name, licensed_only):
    train_model(name, TrainingOptions(data, tmp_path / "models", tmp_path / "work", None, 1, 7, "cpu", licensed_only))
    card = Models(tmp_path / "models").network(name).description.card
    assert (card["seed"], card["validation"]["steps"]) == (7, 1)
    assert ("none stated" in card["sources"].values()) != licensed_only


def test_the_links_are_learned_and_serve_the_pipeline(data, tmp_path, monkeypatch):
    monkeypatch.setattr(links, "_SYNTHETIC_PAGES", 4)
    monkeypatch.setattr(links, "_HELD_OUT_ONE_IN", 2)
    monkeypatch.setattr(links, "_BOXES_PER_BATCH", 200)
    errors = {
        steps: train_model("links", TrainingOptions(data, tmp_path / "models", tmp_path, None, steps, 0, "cpu"))
        for steps in (1, 150)
    }
    assert errors[150]["synthetic_errors"] < 0.6 * errors[1]["synthetic_errors"]
    page = next(iter(inkmill.read(data / "books/train", models=tmp_path / "models")))
    assert page.status == "ok"


def test_recuts_are_learned_and_serve_the_pipeline(data, tmp_path, monkeypatch):
    monkeypatch.setattr(recuts, "_SYNTHETIC_PAGES", 12)
    monkeypatch.setattr(recuts, "_REAL_VIEWS", 2)
    train_model("recuts", TrainingOptions(data, tmp_path / "models", tmp_path, None, 200, 0, "cpu"))
    examples = recuts.RecutRecipe(data, tmp_path).examples
    gains = estimate(read_tensors(tmp_path / "models/recuts.safetensors"), "gain", examples[:, :-1])
    assert np.corrcoef(gains, examples[:, -1])[0, 1] > 0.8
    assert next(iter(inkmill.read(data / "books/train", models=tmp_path / "models"))).status == "ok"


def test_the_cloze_network_learns_its_corpus(data, tmp_path, monkeypatch):
    monkeypatch.setattr(cloze, "_BATCH", 128)
    train_model("cloze", TrainingOptions(data, tmp_path, tmp_path, None, 120, 0, "cpu"))
    text = "".join(HAN.findall(BookDataset(data, tmp_path).works[0]))[:30]
    network = Cloze(tmp_path / "cloze.safetensors", text)
    gains = network.gains(network.entries, np.arange(len(text)), np.tile(network.entries, (len(text), 1)))
    assert (network.entries[gains.argmax(1)] == network.entries).mean() > 0.7


def test_aligning_labels_most_of_a_real_page(data, tmp_path):
    counts = align_pool(BookDataset(data, tmp_path), None)
    read = sum(len(line["text"]) for row in read_jsonl(data / "books/pool/readings.jsonl") for line in row["lines"])
    assert counts["labelled"] > 0.8 * read
    assert {row["label"] for row in read_jsonl(tmp_path / ALIGNED_FILE)} == {"model-labelled"}


def test_a_title_that_comes_back_in_the_middle_is_margin():
    def page(number):
        columns = ["".join(chr(0x4E00 + 100 * number + 10 * line + row) for row in range(8)) for line in range(5)]
        columns[2] = f"論語集解義{'疏梳蔬'[number]}卷一"
        chars = [
            {"ours": character, "line": line, "role": BODY, "box": [50 * line, 40 * row, 50 * line + 36, 40 * row + 36]}
            for line, column in enumerate(columns)
            for row, character in enumerate(column)
        ]
        return {"book": "論語", "chars": chars}

    pages, other_book = [page(number) for number in range(3)], page(0) | {"book": "孟子"}
    mark_running_titles([*pages, other_book])
    assert [{glyph["line"] for glyph in row["chars"] if glyph["role"] == MARGIN} for row in pages] == [{2}] * 3
    assert {glyph["role"] for glyph in other_book["chars"]} == {BODY}


def test_the_context_model_is_a_distribution(data, tmp_path):
    dataset = BookDataset(data, tmp_path)
    write_context(dataset, tmp_path / "context.safetensors")
    context = Context(tmp_path / "context.safetensors", Models().path("cloze"), "君子乾")
    everything = np.arange(len(dataset.variants))
    for first, second in (context.tokens[:2], context.tokens[1:], (0, 0)):
        probabilities = np.exp(context.log_probability(*np.broadcast_arrays(first, second, everything)))
        assert probabilities.sum() == pytest.approx(1, abs=0.06)
