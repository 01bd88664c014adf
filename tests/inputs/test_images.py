import io
import json
import struct
import subprocess
import sys
import zlib

import cv2
import numpy as np
import pillow_heif
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageOps, TiffImagePlugin

from inkmill.decode import open_document
from inkmill.errors import PageError, SetupError
from tests.inputs.samples import encoded, is_upright, marked, noise, scanned_pdf

pillow_heif.register_heif_opener()
KINDS = ("JPEG", "PNG", "TIFF", "JPEG2000", "WEBP", "HEIF", "BMP", "GIF", "PDF")


def first(data):
    return open_document(data).scan(1)


def every_page(data):
    with open_document(data) as document:
        return [document.scan(number + 1).pixels() for number in range(len(document))]


def tiff_of(*frames):
    file = io.BytesIO()
    with TiffImagePlugin.AppendingTiffWriter(file) as writer:
        for image, tags in frames:
            image.save(writer, "TIFF", tiffinfo=tags)
            writer.newFrame()
    return file.getvalue()


def test_every_sample_gives_its_pages(shared_data):
    folder = shared_data / "formats"
    for sample in map(json.loads, (folder / "expected.jsonl").read_text().splitlines()):
        if sample["file"].startswith(("iiif", "user_password")):
            continue
        with open_document(folder / sample["file"]) as document:
            assert len(document) == sample["pages"], sample
            scan = document.scan(len(document))
            height, width = scan.pixels(600).shape
            assert width / height == pytest.approx(scan.size[0] / scan.size[1], rel=0.02), sample
            assert max(width, height) >= min(600, max(scan.size)), sample


@pytest.mark.parametrize("kind", KINDS)
def test_grey_and_colour(kind):
    scan = first(encoded(marked(), kind))
    assert scan.size == (120, 80)
    assert scan.pixels().shape == (80, 120)
    assert is_upright(scan.pixels())
    assert scan.pixels(colour=True)[5, 5].tolist() == pytest.approx((20, 20, 120), abs=12)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied_once(kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored = marked()
    stored.info["exif"] = exif.tobytes()
    expected = np.asarray(ImageOps.exif_transpose(stored).convert("L"), int)
    scan = first(encoded(marked(), kind, exif=exif))
    assert scan.size == expected.shape[::-1]
    for _ in range(2):
        assert np.abs(scan.pixels() - expected).mean() < 3
    assert (scan.jpeg() is not None) == (kind == "JPEG" and orientation == 1)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.sampled_from(["JPEG", "JPEG2000", "PDF"]),
    st.integers(90, 400),
    st.integers(90, 400),
    st.integers(40, 500),
)
def test_reduced_decoding_is_large_enough_and_never_enlarged(kind, width, height, longest):
    pixels = first(encoded(marked((width, height)), kind)).pixels(longest)
    assert min(longest, max(width, height)) <= max(pixels.shape) <= min(max(width, height), 2 * longest + 2)
    assert is_upright(pixels)


def test_jpeg_2000_with_few_levels():
    assert first(encoded(marked((800, 600)), "JPEG2000", num_resolutions=2)).pixels(100).shape == (300, 400)


@pytest.mark.parametrize("suffix", [".tif", ".png"])
@pytest.mark.parametrize("white", [1023, 4095, 65535])
@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_sixteen_bits_are_scaled(suffix, white, mode):
    samples = (np.asarray(marked().convert(mode)) / 255 * white).astype(np.uint16)
    assert is_upright(first(cv2.imencode(suffix, samples)[1].tobytes()).pixels())


@pytest.mark.parametrize("ink", ["black", "white"])
def test_ink_on_a_clear_ground_shows(ink):
    image = Image.new("RGBA", (120, 80), (0, 0, 0, 0))
    ImageDraw.Draw(image).rectangle((0, 0, 30, 30), ink)
    assert is_upright(first(encoded(image, "PNG")).pixels())


def test_cmyk():
    scan = first(encoded(marked().convert("CMYK"), "JPEG"))
    assert is_upright(scan.pixels())
    assert scan.jpeg() is None


def test_a_fax_is_stretched():
    scan = first(encoded(marked((204, 98)).convert("1"), "TIFF", compression="group3", dpi=(204, 98)))
    assert scan.size == scan.pixels().shape == (204, 204)
    assert scan.dpi == 204


def test_reduced_copies_are_no_pages_and_serve_small_requests():
    copy = Image.new("L", (60, 40), 77)
    with open_document(tiff_of((marked(), {}), (copy, {254: 1}), (marked((50, 90)), {}))) as document:
        assert [document.scan(number + 1).size for number in range(len(document))] == [(120, 80), (50, 90)]
        assert is_upright(document.scan(1).pixels())
        assert (document.scan(1).pixels(60) == 77).all()


def raw_tiff(pages, order="<", photometric=1, loop=False):
    """A page for each array, each before its directory."""
    data, pointer_at = bytearray(b"II*\0\0\0\0\0" if order == "<" else b"MM\0*\0\0\0\0"), 4
    for samples in pages:
        tags = {256: samples.shape[1], 257: len(samples), 258: 8 * samples.itemsize, 259: 1, 262: photometric}
        tags |= {273: len(data), 278: len(samples), 279: samples.nbytes, 339: 3 if samples.dtype.kind == "f" else 1}
        data += samples.astype(samples.dtype.newbyteorder(order)).tobytes()
        struct.pack_into(f"{order}I", data, pointer_at, len(data))
        data += struct.pack(f"{order}H", len(tags))
        data += b"".join(struct.pack(f"{order}HHII", tag, 4, 1, value) for tag, value in tags.items())
        pointer_at = len(data)
        data += data[4:8] if loop else bytes(4)
    return bytes(data)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(("kind", "black"), [("u1", 255), ("u2", 4095), ("u2", 65535), ("f4", 1)])
def test_white_is_zero(order, kind, black):
    samples = ((1 - np.asarray(marked().convert("L")) / 255) * black).astype(kind)
    assert is_upright(first(raw_tiff([samples], order, photometric=0)).pixels())


def test_a_blank_page_in_which_white_is_zero_stays_light():
    assert first(raw_tiff([np.asarray(noise(), "u2")], photometric=0)).pixels().min() > 230


def test_a_page_of_a_long_remote_tiff_costs_only_its_own_bytes():
    pages = [noise((100 + number, 100)) for number in range(100)]
    data, fetched = encoded(pages[0], "TIFF", save_all=True, append_images=pages[1:], compression="tiff_lzw"), []

    class Remote(io.BufferedReader):
        def identity(self):
            return hash(data)

        def read(self, size=-1):
            fetched.append(len(chunk := super().read(size)))
            return chunk

    for number in (1, 90, 50):
        fetched.clear()
        with open_document(Remote(io.BytesIO(data))) as document:
            assert np.array_equal(document.scan(number).pixels(), pages[number - 1])
        assert sum(fetched) < len(data) / 20
    assert len(fetched) < len(pages)


def test_a_long_tiff_that_is_replaced_is_indexed_again(tmp_path):
    for widths in ((2, 4), (4, 2)):
        (tmp_path / "new").write_bytes(raw_tiff([np.zeros((2, width), "u1") for width in widths * 50]))
        with open_document((tmp_path / "new").replace(tmp_path / "long.tif")) as document:
            assert document.scan(99).pixels().shape == (2, widths[0])


def test_directories_in_a_circle_or_past_the_limit():
    page = np.zeros((2, 2), "u1")
    assert len(open_document(raw_tiff([page] * 3, loop=True))) == 3
    with pytest.raises(PageError, match="limit"):
        open_document(raw_tiff([page] * 50_001))


def test_a_preview_before_its_page():
    (pixels,) = every_page(tiff_of((marked((30, 20)), {254: 1}), (marked(), {})))
    assert pixels.shape == (80, 120)


WHOLE = {kind: encoded(noise(), kind) for kind in KINDS} | {
    "progressive": encoded(noise(), "JPEG", progressive=True),
    "pages": tiff_of(*[(noise(), {})] * 3),
    "G4 pages": encoded(
        noise().convert("1"), "TIFF", compression="group4", save_all=True, append_images=[noise().convert("1")]
    ),
    "CMYK": encoded(noise().convert("CMYK"), "JPEG"),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", WHOLE)
def test_a_truncated_file_never_passes(kind):
    data = WHOLE[kind]
    for length in np.linspace(20, len(data) - 60, 40, dtype=int):
        with pytest.raises(PageError, match="truncated"):
            every_page(data[:length])


def test_a_truncated_tiff_keeps_its_whole_pages():
    document = open_document(WHOLE["pages"][:-5000])
    assert (document.scan(2).pixels() == noise()).all()
    with pytest.raises(PageError, match="truncated"):
        document.scan(3).pixels()


@pytest.mark.parametrize("ending", [b"\xff\xd9", bytes(9000)])
def test_a_jpeg_that_was_cut_and_patched_fails(ending):
    with pytest.raises(PageError, match="truncated"):
        every_page(WHOLE["JPEG"][:4000] + ending)


def test_stray_bytes_in_a_jpeg_do_no_harm():
    data = WHOLE["JPEG"].replace(b"\xff\xdb", b"\0\0\xff\xdb", 1)
    assert (first(data).pixels() == first(WHOLE["JPEG"]).pixels()).all()


@pytest.mark.filterwarnings("ignore")
@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.sampled_from(sorted(WHOLE)), st.integers(0, 400), st.integers(0, 255))
def test_damage_raises_only_page_errors(kind, place, value):
    data = bytearray(WHOLE[kind])
    data[place] = value
    try:
        scan = first(bytes(data))
        assert scan.size[0] * scan.size[1] > 10**6 or scan.pixels().dtype == np.uint8
    except PageError as error:
        assert str(error).startswith("The")


@pytest.mark.parametrize(("data", "cause"), [(b"", "empty"), (b"<html>", "not an image")])
def test_the_cause_is_named(data, cause):
    with pytest.raises(PageError, match=cause):
        open_document(data)


def test_too_many_pixels_are_refused_from_the_header():
    data = bytearray(WHOLE["PNG"])
    data[16:24] = struct.pack(">II", 60_000, 60_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(PageError, match="limit of 400 megapixels"):
        first(bytes(data)).pixels()


def test_a_scroll_of_200_megapixels():
    data = encoded(Image.new("1", (50_000, 4_000), 1), "TIFF", compression="group4")
    assert first(data).pixels(5_000).shape == (400, 5_000)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "data", [WHOLE["JPEG"], WHOLE["pages"], WHOLE["JPEG2000"], scanned_pdf(noise(), "0 0 m 9 9 l S")], ids=len
)
def test_an_outage_is_not_blamed_on_the_page(data):
    class Remote(io.BufferedReader):
        down = False

        def read(self, size=-1):
            if self.down:
                raise SetupError("The server is down.")
            return super().read(size)

    file = Remote(io.BytesIO(data))
    scan = first(file)
    file.down = True
    with pytest.raises(SetupError, match="down"):
        scan.pixels()


def test_djvu(tmp_path, monkeypatch):
    marked().convert("1", dither=Image.Dither.NONE).save(tmp_path / "page.pbm")
    subprocess.run(["cjb2", "page.pbm", "page.djvu"], cwd=tmp_path, check=True)
    data = (tmp_path / "page.djvu").read_bytes()
    assert is_upright(*every_page(data))
    subprocess.run(["djvused", "page.djvu", "-s", "-e", "select 1; set-rotation 1"], cwd=tmp_path, check=True)
    with open_document(tmp_path / "page.djvu") as document:
        assert document.scan(1).size == document.scan(1).pixels().shape[::-1] == (80, 120)
    with pytest.raises(PageError, match="truncated"):
        open_document(data[:-4])
    monkeypatch.setenv("PATH", "")
    with pytest.raises(SetupError, match="djvulibre-bin"):
        open_document(data)


def test_libraries_load_only_when_needed(tmp_path):
    marked().save(tmp_path / "page.jpg")
    script = """
import sys, inkmill, inkmill.decode, inkmill_worker.sources
assert not {"numpy", "PIL", "boto3", "requests"} & sys.modules.keys()
inkmill.decode.open_document(sys.argv[1]).scan(1).pixels()
assert not {"cv2", "pypdfium2", "pillow_heif", "torch"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "page.jpg"], check=True)
