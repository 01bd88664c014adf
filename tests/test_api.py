"""`inkmill.read` on what is already in memory, and the contract between a pipeline and the rest."""

import io
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import inkmill
from inkmill import tesseract
from inkmill.errors import DeviceError, PageError, SetupError, UsageError
from inkmill.pipeline import Pipeline, declarations_of, load_pipeline, pipeline_class, pipeline_names

COLOURS = np.random.default_rng(0).integers(0, 256, (30, 50, 3), np.uint8)
GREYS = COLOURS[..., 0]


class Pixels(Pipeline):
    def __init__(self, models, error=None):
        super().__init__(models)
        self.error = error

    def detect(self, pages):
        if self.error:
            raise self.error
        return [replace(page, details={"rgb": page.scan.pixels(colour=True), "dpi": page.scan.dpi}) for page in pages]

    def classify(self, pages):
        return list(pages)

    recognize = classify


@pytest.fixture
def read(monkeypatch):
    monkeypatch.setattr("inkmill.pipeline.pipeline_class", lambda name: Pixels)
    return lambda source, **options: list(inkmill.read(source, "pixels", **options))


def encoded(image, format, **options):
    image.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def rotated_by_exif():
    exif = Image.Exif()
    exif[0x0112] = 6
    return exif


@pytest.mark.parametrize(
    ("mode", "format", "options"),
    [
        ("RGB", "PNG", {"dpi": (200, 200)}),
        ("RGBA", "PNG", {}),
        ("LA", "PNG", {}),
        ("P", "PNG", {"transparency": 0}),
        ("P", "GIF", {}),
        ("1", "TIFF", {"compression": "group4", "dpi": (204, 98)}),
        ("CMYK", "TIFF", {"compression": "tiff_lzw"}),
        ("RGB", "TIFF", {"exif": rotated_by_exif()}),
        ("RGB", "PNG", {"exif": rotated_by_exif()}),
        ("L", "JPEG", {"exif": rotated_by_exif()}),
    ],
)
def test_bytes_and_a_pillow_image_read_as_their_file_does(read, tmp_path, mode, format, options):
    data = encoded(Image.fromarray(np.dstack([COLOURS, GREYS])).convert(mode), format, **options)
    (tmp_path / "scan").write_bytes(data)
    (expected,) = read(tmp_path / "scan")
    for source in (data, bytearray(data), Image.open(io.BytesIO(data))):
        (page,) = read(source)
        np.testing.assert_array_equal(page.details["rgb"], expected.details["rgb"])
        assert page.details["dpi"] == pytest.approx(expected.details["dpi"], abs=0.01)


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (COLOURS, COLOURS),
        (COLOURS[::-1, ::2, ::-1], COLOURS[::-1, ::2, ::-1]),
        (COLOURS.astype(np.uint16) * 257, COLOURS),
        (np.dstack([COLOURS, np.zeros_like(GREYS)]), 255),
        (GREYS, GREYS[..., None]),
        (GREYS[..., None], GREYS[..., None]),
        (GREYS.astype(np.uint16) * 257, GREYS[..., None]),
        (GREYS > 99, np.where(GREYS > 99, 255, 0)[..., None]),
    ],
)
def test_an_array_is_grey_rgb_or_rgba(read, array, expected):
    (page,) = read(array)
    assert page.details["rgb"].shape[:2] == array.shape[:2]
    assert (page.details["rgb"] == expected).all()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "not NoneType"),
        (["a.png"], "not list"),
        (io.BytesIO(), r"read\(\) returns"),
        (GREYS / 255, "not float64"),
        (COLOURS.transpose(2, 0, 1), "channels last"),
        (GREYS[0], r"not \(50,\)"),
        (GREYS[:0], "no pixels"),
        (Image.open(io.BytesIO(encoded(Image.fromarray(COLOURS), "PNG")[:900])), "truncated"),
    ],
)
def test_anything_else_is_refused_by_name(read, source, message):
    with pytest.raises(UsageError, match=message):
        read(source)


def test_damaged_bytes_are_a_failed_page(read):
    assert [page.error for page in read(b"")] == ["The file is empty."]


@pytest.mark.parametrize(
    ("error", "fault"),
    [
        (RuntimeError("CUDA error: device-side assert triggered"), DeviceError),
        (RuntimeError("std::bad_alloc"), MemoryError),
        (OSError(28, "No space left on device"), SetupError),
    ],
)
def test_a_fault_of_the_machine_is_not_blamed_on_a_page(read, error, fault):
    with pytest.raises(fault):
        read(GREYS, error=error)


def test_any_other_error_is_the_pages(read):
    assert read(GREYS, error=ValueError("odd"))[0].error == "detect: ValueError: odd"
    assert read(GREYS, error=PageError("CUDA error.png is damaged."))[0].status == "failed"


def test_declarations_load_no_heavy_library():
    script = "import sys, inkmill.pipeline as p; [*map(p.declarations_of, p.pipeline_names())]; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"cv2", "numpy", "openvino", "torch"} & set(loaded)


@pytest.mark.parametrize("name", pipeline_names())
def test_a_pipeline_agrees_with_its_declarations(name):
    light, whole = declarations_of(name), pipeline_class(name)
    declared = {key for key in dir(light) if not key.startswith("_")}
    assert light in whole.__bases__
    assert not declared & vars(whole).keys()
    assert light.description


def test_the_engines_name_each_language_that_is_read():
    engines = load_pipeline("print", lang="eng+kor").engines()
    assert engines.keys() == {"tesseract", "eng.traineddata", "kor.traineddata"}
    assert engines["eng.traineddata"] != engines["kor.traineddata"]
    assert engines["tesseract"] in subprocess.check_output(["tesseract", "--version"], text=True)
    assert load_pipeline("books").engines() == tesseract.versions() == {}
