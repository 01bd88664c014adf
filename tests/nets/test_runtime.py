import json
import shutil
import threading

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from rapidfuzz.distance import Levenshtein
from safetensors.numpy import save_file

import inkmill
from inkmill.books.crops import cut_glyphs, standardise
from inkmill.decode import open_document
from inkmill.errors import DeviceError, SetupError
from inkmill.forms.enrolment.enrol import enrol
from inkmill.nets import cpu_engine, runtime, torch_engine
from inkmill.nets.detection import Detections, suppress
from inkmill.nets.models import BUNDLED, Models
from inkmill.nets.ranking import best_of_shortlists, shortlist
from inkmill.nets.runtime import choose_device
from inkmill.nets.torch_engine import TorchEngine, load_module
from inkmill.nets.weights import Description, read_description, write_weights
from inkmill.page import Page
from inkmill.pipeline import load_pipeline
from inkmill.vision.boxes import areas, intersections, overlaps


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


def test_a_gpu_meets_few_batch_sizes_and_padding_changes_no_result(crops):
    engine, sizes = TorchEngine(Models().path("glyphs"), "cpu"), set()
    (whole,) = engine(crops[:16])
    engine.network.register_forward_pre_hook(lambda _, inputs: sizes.add(len(inputs[0])))
    for count in (1, 3, 4, 5, 7, 9, 13):
        assert np.allclose(engine(crops[:count])[0], whole[:count], atol=1e-3)
    assert sizes == {1, 4, 8, 16}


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
    assert sum(file.stat().st_size for file in files) < 40e6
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


def as_if_on_a_gpu(monkeypatch):
    """The GPU's code path, with torch on the CPU in its place."""
    start = TorchEngine.__init__
    monkeypatch.setattr(runtime, "choose_device", lambda wanted: "cuda")
    monkeypatch.setattr(TorchEngine, "__init__", lambda engine, path, device: start(engine, path, "cpu"))


@pytest.mark.parametrize(
    ("pipeline", "source", "expected"),
    [
        ("books", "book", {("line", "body")}),
        ("scene", "photos", {("word", None)}),
        ("signatures", "contracts/partly-signed.pdf", {("signature_field", "signed"), ("signature_field", "empty")}),
        ("forms", "bills", {("field", "amount")}),
        ("print", "gas-bill.png", {("word", None)}),
    ],
)
def test_the_gpu_path_reads_what_the_cpu_path_reads(request, tmp_path, monkeypatch, pipeline, source, expected):
    examples, options = request.config.rootpath / "examples", {}
    if pipeline == "forms":
        with open_document(examples / "gas-bill.png") as sample:
            enrol(tmp_path, "gas", sample.scan(1), {"amount": (608, 393, 675, 416)})
        options = {"forms": tmp_path}

    def read():
        pages = list(inkmill.read(examples / source, pipeline, **options))
        regions = [region for page in pages for region in page.regions]
        return (
            [(page.status, page.label, page.text) for page in pages],
            [(region.kind, region.label, region.text) for region in regions],
            np.array([region.box for region in regions]),
        )

    cpu_pages, cpu_regions, cpu_boxes = read()
    as_if_on_a_gpu(monkeypatch)
    gpu_pages, gpu_regions, gpu_boxes = read()
    assert {(kind, label) for kind, label, _ in cpu_regions} >= expected
    assert (gpu_pages, gpu_regions) == (cpu_pages, cpu_regions)
    # One engine computes in 8 bits and the other in floats.
    assert overlaps(gpu_boxes, cpu_boxes).diagonal().min() > 0.8


def test_half_precision_reads_real_pages_nearly_as_the_cpu_does(shared_data, tmp_path, monkeypatch):
    for path in sorted((shared_data / "books/train/images").iterdir())[::6]:
        shutil.copy(path, tmp_path)
    on_cpu = list(inkmill.read(tmp_path))
    as_if_on_a_gpu(monkeypatch)
    load = torch_engine.load_module

    def rounding_to_half(path):
        network = load(path).half().float()
        for layer in network.modules():
            if not list(layer.children()):
                layer.register_forward_hook(lambda layer, inputs, output: output.half().float())
        return network

    monkeypatch.setattr(torch_engine, "load_module", rounding_to_half)
    # Whether a page's circles are printed is one decision, and a close one may go either way.
    texts = [["".join(filter(str.isalpha, page.text)) for page in pages] for pages in (on_cpu, inkmill.read(tmp_path))]
    changed, count = sum(map(Levenshtein.distance, *texts)), sum(map(len, texts[0]))
    print(f"{changed} of {count} characters differ")
    assert changed < 0.005 * count


def test_pages_of_one_size_share_the_gpus_detector(request, tmp_path, monkeypatch):
    for number in range(4):
        shutil.copy(request.config.rootpath / "examples/book/leaf-1.jpg", tmp_path / f"{number}.jpg")
    as_if_on_a_gpu(monkeypatch)
    call, batches = TorchEngine.__call__, []
    monkeypatch.setattr(TorchEngine, "__call__", lambda *given: batches.append(given[1].shape) or call(*given))
    pages = [Page("a", 1, scan=open_document(path).scan(1)) for path in sorted(tmp_path.iterdir())]
    books = load_pipeline("books")
    together = books.detect(pages)
    assert batches[0][0] == 4
    (alone,) = books.detect(pages[:1])
    assert together[3].state.characters.boxes == pytest.approx(alone.state.characters.boxes, abs=0.01)


def test_the_next_page_is_decoded_while_the_gpu_has_this_one(monkeypatch):
    as_if_on_a_gpu(monkeypatch)
    decoded = [threading.Event() for _ in range(3)]
    pages = [Page("a", number, scan=event) for number, event in enumerate(decoded)]
    ahead = load_pipeline("books").decoded_ahead(threading.Event.set, pages)
    assert next(ahead)[0] is pages[0]
    assert decoded[1].wait(10)
    assert not decoded[2].is_set()
    assert [page for page, *_ in ahead] == pages[1:]


def test_a_damaged_page_that_is_decoded_ahead_fails_alone(request, tmp_path, monkeypatch):
    leaf = (request.config.rootpath / "examples/book/leaf-1.jpg").read_bytes()
    for number, content in enumerate([leaf, leaf[:9000], leaf]):
        (tmp_path / f"{number}.jpg").write_bytes(content)
    as_if_on_a_gpu(monkeypatch)
    assert [page.status for page in inkmill.read(tmp_path)] == ["ok", "failed", "ok"]


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.integers(8000, 20000), st.integers(0, 99))
def test_the_shortlist_holds_the_best_classes(classes, seed):
    logits = np.random.default_rng(seed).normal(0, 6, (5, classes)).astype(np.float32)
    best, chances = best_of_shortlists([shortlist(logits, 12)], 12)
    assert np.array_equal(np.sort(best), np.sort(np.argsort(logits)[:, -12:]))
    assert np.allclose(chances, np.take_along_axis(torch.tensor(logits).softmax(1).numpy(), best, 1), atol=0.02)
