import json

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import save_file

from inkmill.books.crops import cut_glyphs, standardise
from inkmill.boxes import areas, intersections
from inkmill.decode import open_document
from inkmill.errors import DeviceError, SetupError
from inkmill.nets import cpu_engine
from inkmill.nets.detection import Detections, suppress
from inkmill.nets.models import BUNDLED, Models
from inkmill.nets.runtime import choose_device
from inkmill.nets.torch_engine import TorchEngine, load_module
from inkmill.nets.weights import Description, read_description, write_weights


@pytest.fixture(scope="module")
def crops(request):
    with open_document(request.config.rootpath / "examples/book/leaf-2.jpg") as document:
        image = document.scan(1).pixels()
    found = suppress(Models().network("characters").detect(image, 0.5), 0.5)
    return standardise(cut_glyphs(image, found.boxes[:50]))


@pytest.mark.parametrize("seven_bits", [False, True])
def test_the_integer_engine_agrees_with_torch(crops, monkeypatch, seven_bits):
    if seven_bits:
        monkeypatch.setattr(cpu_engine, "_integer_sums_overflow", lambda: True)
    network = Models(device="cpu").network("glyphs")
    (integer,), (exact,) = network(crops), TorchEngine(network.path, "cpu")(crops)
    assert (integer.argmax(1) == exact.argmax(1)).mean() >= 0.98
    assert np.abs(integer - exact).mean() < 0.2


def test_a_batch_that_exhausts_memory_is_halved(crops):
    engine = TorchEngine(Models().path("glyphs"), "cpu")
    (whole,), network = engine(crops), engine.network

    def small_device(batch):
        if len(batch) > 13:
            raise torch.OutOfMemoryError
        return network(batch)

    engine.network = small_device
    assert np.allclose(engine(crops)[0], whole, atol=1e-3)


def test_a_device_fault_is_not_blamed_on_a_page(crops):
    def broken(batch):
        raise RuntimeError("CUDA error: device-side assert triggered")

    engine = TorchEngine(Models().path("glyphs"), "cpu")
    engine.network = broken
    with pytest.raises(DeviceError):
        engine(crops)


def test_cuda_without_a_gpu_is_refused(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert choose_device("auto") == "cpu"
    with pytest.raises(SetupError, match="needs a GPU"):
        choose_device("cuda")


def test_bundled_models_have_cards_and_fit_their_allowance():
    files = list(BUNDLED.glob("*.safetensors"))
    assert sum(file.stat().st_size for file in files) < 30e6
    assert all(read_description(file).card.keys() >= {"purpose", "recipe", "sources"} for file in files)


def test_files_that_are_not_our_models_are_refused(tmp_path):
    path = tmp_path / "glyphs.safetensors"
    path.write_bytes(Models().path("glyphs").read_bytes()[:5000])
    with pytest.raises(SetupError, match="not a whole inkmill model"):
        Models(tmp_path).network("glyphs")
    save_file({}, path, {"inkmill": json.dumps({"format": 99})})
    with pytest.raises(SetupError, match="newer inkmill"):
        read_description(path)
    write_weights(path, Description({}, architecture="weights:Path"), {})
    with pytest.raises(SetupError, match="unknown network"):
        load_module(path)


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.integers(0, 700), st.integers(0, 99))
def test_suppression_equals_the_plain_greedy_method(count, seed):
    rng = np.random.default_rng(seed)
    corners = rng.integers(0, 600, (count, 2))
    boxes, scores = np.hstack([corners, corners + rng.integers(5, 60, (count, 2))]).astype(float), rng.random(count)
    kept = []
    for index in np.argsort(-scores):
        smaller = np.minimum(areas(boxes[kept]), areas(boxes[index]))
        if (intersections(boxes[kept], boxes[[index]])[:, 0] <= 0.5 * smaller).all():
            kept.append(index)
    assert suppress(Detections(boxes, scores, np.ones((count, 1))), 0.5).scores.tolist() == scores[kept].tolist()
