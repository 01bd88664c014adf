"""The recipes for signatures, print, forms and photos, on a tiny synthesised dataset."""

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from inkmill.errors import SetupError, UsageError
from inkmill.nets.models import Models
from inkmill.nets.torch_engine import TorchEngine, load_module
from inkmill.words import Word
from inkmill_training import teacher
from inkmill_training.datasets import read_jsonl
from inkmill_training.forms import logos, matcher
from inkmill_training.ocr import dataset as print_dataset
from inkmill_training.ocr import detector as line_detector
from inkmill_training.ocr import recognizer as line_reader
from inkmill_training.recipes import TrainingOptions, build_recipe, train_model
from inkmill_training.scene import detector, recognizer
from inkmill_training.signatures import backbone, crop_recipe, mark_recipe

SMALL = {
    logos: {"_BATCH_SIZE": 2, "_BLANK_BILLS": 1, "_LOGOS": 4, "_TITLES": 2, "_RECEIPTS": 1, "_VALIDATION_BILLS": 1},
    matcher: {"_BATCH_SIZE": 8, "_SIMILAR_PAIRS": 6, "_VALIDATION_SIMILAR_PAIRS": 6, "_VALIDATION_SAMPLES": 16},
    mark_recipe: {"_VIEWS_PER_BATCH": 3, "_FORM_VIEWS": 1, "_SEAL_VIEWS": 1},
    crop_recipe: {"_CROPS_PER_BATCH": 4, "_FIRST_MINING_STEP": 2},
    detector: {"_REAL_VIEWS": 1, "_SYNTHETIC_VIEWS": 2},
    recognizer: {"_COLUMNS_PER_BATCH": 512},
    print_dataset: {"_ONE_LETTER_IN": 1, "_ONE_SCAN_IN": 1},
    line_detector: {"_REAL_VIEWS": 1, "_SYNTHETIC_VIEWS": 2},
    line_reader: {"_ROWS": 4, "_VALIDATION_BATCHES": 1},
    teacher: {"read_line": lambda picture: "Yours faithfully,"},
}


@pytest.fixture
def trained(tiny_dataset, tmp_path, monkeypatch):
    """Trains a model for two small steps, and returns it as a pipeline would load it."""
    for module, sizes in SMALL.items():
        for constant, size in sizes.items():
            monkeypatch.setattr(module, constant, size)

    def train(name, out="models", **options):
        train_model(name, TrainingOptions(tiny_dataset, tmp_path / out, tmp_path, steps=2, device="cpu", **options))
        return Models(tmp_path / out, "cpu").network(name)

    return train


def weights_of(path):
    return torch.cat([weight.detach().flatten() for weight in load_module(path).parameters()])


@pytest.mark.parametrize(
    ("name", "unlicensed_source", "options"),
    [
        ("signature-marks", "tobacco800", {}),
        ("signature-places", "unlicensed/forms", {}),
        ("signature-places", "unlicensed/forms", {"licensed_only": True}),
        ("signature-crops", "imagenet", {"licensed_only": True}),
        ("print-lines", "tobacco800", {}),
        ("print-reader", "tobacco800", {}),
        ("print-reader", "tobacco800", {"licensed_only": True}),
        ("form-logos", "Tobacco800", {}),
        ("form-matcher", "Tobacco800", {}),
        ("form-matcher", "Tobacco800", {"licensed_only": True}),
        ("scene-text", "msra-td500", {"shading": "adversarial"}),
        ("scene-text", "msra-td500", {"licensed_only": True}),
        ("scene-words", "icdar2015", {"shading": "adversarial"}),
        ("scene-words", "icdar2015", {"licensed_only": True}),
    ],
)
def test_a_recipe_trains_a_replacement_for_the_bundled_model(trained, tmp_path, name, unlicensed_source, options):
    network = trained(name, **options)
    description = network.description
    assert str(load_module(network.path)) == str(load_module(Models().path(name)))
    assert description.card["validation"]["steps"] == 2
    assert len(description.card["validation"]) > 2
    assert weights_of(network.path).isfinite().all()
    (checkpoint,) = tmp_path.glob("*.pt")
    assert any(state["exp_avg"].any() for state in torch.load(checkpoint)["optimiser"][0]["state"].values())
    assert (unlicensed_source in str(description.card["sources"])) != ("licensed_only" in options)
    assert description.card["recipe"].endswith("--shading adversarial") == ("shading" in options)


def test_only_words_that_two_engines_agree_on_are_labels(monkeypatch):
    monkeypatch.setattr(teacher, "read_line", lambda picture: "Thernill’s weir ledgers")
    words = [Word(text, (0, 0, 9, 9)) for text in ("The", "mill's", "weir", "ledger")]
    assert [word.confidence for word in print_dataset._agreed(words, np.zeros((9, 9), np.uint8))] == [0, 0, 1, 0]


def test_the_backbone_takes_a_resnet18s_first_stages(tiny_dataset, tmp_path, monkeypatch):
    resnet = {"conv1.weight": torch.ones(64, 3, 7, 7), "layer3.1.conv2.weight": torch.ones(256, 256, 3, 3)}
    save_file(resnet | {"layer4.0.conv1.weight": torch.ones(1)}, tmp_path / "resnet")
    monkeypatch.setattr(backbone, "hf_hub_download", lambda *_: tmp_path / "resnet")
    recipe = build_recipe("signature-crops", tiny_dataset, tmp_path)
    recipe.load_backbone()
    state = recipe.network.state_dict()
    assert (state["stem.0.0.weight"] == -3).all()
    assert (state["stages.2.1.body.1.0.weight"] == 1).all()


def test_fine_tuning_goes_on_from_the_bundled_or_the_given_weights(trained, tiny_dataset, tmp_path):
    name = "form-matcher"
    scratch, tuned = trained(name, "scratch"), trained(name, "tuned", fine_tune=True)
    again = trained(name, "again", fine_tune=True, models=tmp_path / "scratch")
    for model, start in ((tuned, Models()), (again, Models(tmp_path / "scratch"))):
        assert torch.allclose(weights_of(model.path), weights_of(start.path(name)), atol=0.02)
        assert model.description.card["fine_tuned_from"]["sha256"] == start.digest(name)[:12]
        assert model.description.card["sources"].keys() >= start.network(name).description.card["sources"].keys()
    assert not torch.allclose(weights_of(scratch.path), weights_of(tuned.path), atol=0.02)
    pairs = next(build_recipe(name, tiny_dataset, tmp_path).batches(np.random.default_rng(1)))[0]
    assert np.abs(tuned(pairs)[0] - TorchEngine(tuned.path, "cpu")(pairs)[0]).mean() < 1


def test_averaging_ends_halfway_between_the_first_and_the_last_weights(trained):
    name, options = "form-matcher", {"fine_tune": True, "learning_rate": 1.0}
    tuned, averaged = trained(name, "tuned", **options), trained(name, "averaged", average=True, **options)
    first, last = weights_of(Models().path(name)), weights_of(tuned.path)
    assert (weights_of(averaged.path) - (first + last) / 2).norm() < 0.2 * (last - first).norm()
    assert "--average" in averaged.description.card["recipe"]


def test_fine_tuning_cannot_pass_off_other_sources_as_licensed(trained):
    with pytest.raises(UsageError, match="without --licensed-only"):
        trained("form-matcher", fine_tune=True, licensed_only=True)


@pytest.mark.parametrize(("other", "cause"), [("form-logos", "does not fit"), ("scene-words", "character set")])
def test_weights_of_another_network_are_refused(tiny_dataset, tmp_path, other, cause):
    with pytest.raises(UsageError, match=cause):
        build_recipe("form-matcher", tiny_dataset, tmp_path).read(Models().path(other))


@pytest.mark.parametrize("name", ["signature-marks", "form-logos", "scene-words"])
def test_a_missing_dataset_is_named(tmp_path, name):
    with pytest.raises(SetupError, match=str(tmp_path)):
        build_recipe(name, tmp_path, tmp_path)


def test_a_truth_file_is_read_as_editors_save_it(tmp_path):
    (truth := tmp_path / "truth.jsonl").write_text('{"text": "a\u2028b"}\r\n\r\n{"text": "卷"}', encoding="utf-8-sig")
    assert read_jsonl(truth) == [{"text": "a\u2028b"}, {"text": "卷"}]
    truth.write_text('{}\n{"text": \n')
    with pytest.raises(SetupError, match="Line 2"):
        read_jsonl(truth)
