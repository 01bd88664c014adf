"""A page of which a part cannot be drawn fails, with the cause."""

import base64
import io
import random
import zlib

import numpy as np
import pikepdf
import pytest
from PIL import Image

from inkmill.decode import open_document
from inkmill.errors import PageError
from tests.inputs.pdf_samples import edited, embedded, portfolio, typeset
from tests.inputs.samples import encoded, marked, pdf, picture, printed_page, stream

PAGE = printed_page()
DRAW = "q 500 0 0 210 0 0 cm /I Do Q"


def tiff_strip(image, compression):
    data = encoded(image, "TIFF", compression=compression, strip_size=1 << 30)
    tags = Image.open(io.BytesIO(data)).tag_v2
    return data[tags[273][0] :][: tags[279][0]]


def fax(scheme, compression):
    keys = f"/CCITTFaxDecode /DecodeParms << /K {scheme} /Columns 1000 /BlackIs1 true >> /BitsPerComponent 1"
    return tiff_strip(PAGE.point(lambda level: 255 * (level > 127), "1"), compression), keys


CODINGS = {
    "flate": (zlib.compress(PAGE.tobytes()), "/FlateDecode"),
    "ascii85": (base64.a85encode(zlib.compress(PAGE.tobytes())) + b"~>", "[/ASCII85Decode /FlateDecode]"),
    "lzw": (tiff_strip(PAGE, "tiff_lzw"), "/LZWDecode"),
    "jpeg": (encoded(PAGE, "JPEG"), "/DCTDecode"),
    "deflated jpeg": (zlib.compress(encoded(PAGE, "JPEG")), "[/FlateDecode /DCTDecode]"),
    "jpx": (encoded(PAGE, "JPEG2000"), "/JPXDecode"),
    "g4": fax(-1, "group4"),
    "g3": fax(0, "group3"),
}


def middle(data, filler):
    third = len(data) // 3
    return data[:third] + filler(third) + data[2 * third :]


DAMAGES = {
    "cut": lambda data: data[: len(data) // 2],
    "empty": lambda data: b"",
    "zeroed": lambda data: bytes(len(data)),
    "hole": lambda data: middle(data, bytes),
    "noise": lambda data: middle(data, random.Random(0).randbytes),
}


def grey_image(keys, depth=8):
    return stream(bytes(range(64)), f"/Subtype /Image /Width 8 /Height 8 /BitsPerComponent {depth} {keys}")


def scan_of(data, coding, content=DRAW):
    depth = "" if "BitsPerComponent" in coding else "/BitsPerComponent 8"
    image = stream(data, f"/Subtype /Image /Width 1000 /Height 420 /ColorSpace /DeviceGray {depth} /Filter {coding}")
    return open_document(pdf(content, (500, 210), image=image)).scan(1)


@pytest.mark.parametrize("coding", CODINGS)
def test_a_whole_image_is_drawn(coding):
    assert np.abs(scan_of(*CODINGS[coding]).pixels().astype(int) - PAGE).mean() < 3


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("coding", CODINGS)
def test_a_damaged_image_fails(coding, damage):
    data, keys = CODINGS[coding]
    with pytest.raises(PageError, match=r"damaged"):
        scan_of(DAMAGES[damage](data), keys).pixels()


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("name", ["jbig2", "ccitt", "jpx"])
def test_a_real_scan_that_is_damaged_fails(shared_data, name, damage):
    def change(document):
        image = next(each for each in document.objects if isinstance(each, pikepdf.Stream) and "/Width" in each)
        image.write(
            DAMAGES[damage](image.read_raw_bytes()), filter=image.Filter, decode_parms=image.get("/DecodeParms")
        )

    with pytest.raises(PageError, match="damaged"):
        open_document(edited((shared_data / f"formats/{name}.pdf").read_bytes(), change)).scan(1).pixels(200)


@pytest.mark.parametrize(
    ("coding", "change"),
    [
        ("flate", lambda data: data[:-4]),
        ("g4", lambda data: data[:-3]),
        ("g4", lambda data: data + b"\0\0\0\7" * 50),
        ("jpeg", lambda data: data[:-2] + bytes(99) + data[-2:]),
    ],
)
def test_a_sloppy_ending_is_no_damage(coding, change):
    data, keys = CODINGS[coding]
    assert np.abs(scan_of(change(data), keys).pixels().astype(int) - PAGE).mean() < 3


def test_text_beside_a_damaged_image_is_not_the_whole_page():
    with pytest.raises(PageError, match="an image of the page is truncated"):
        scan_of(CODINGS["flate"][0][:900], "/FlateDecode", f"{typeset()} 90 0 0 40 0 0 cm /I Do").text_layer()


@pytest.mark.parametrize("damage", ["cut", "zeroed", "hole", "noise"])
@pytest.mark.parametrize("part", ["content", "font"])
def test_damaged_content_or_a_damaged_font_fails(part, damage):
    def change(document):
        page = document.pages[0]
        own = page.Contents if part == "content" else page.Resources.Font.F.DescendantFonts[0].FontDescriptor.FontFile2
        own.write(DAMAGES[damage](zlib.compress(own.read_bytes())), filter=pikepdf.Name.FlateDecode)

    with pytest.raises(PageError, match=f"damaged.*{part}"):
        open_document(edited(embedded({}), change)).scan(1).text_layer()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (pdf(DRAW), "an image of the page is missing"),
        (pdf(typeset()).replace(b"/Contents 3", b"/Contents 9"), "content is missing"),
        (pdf(typeset()).replace(b"of barley in the ledger on 29 October", bytes(37)), "zeros"),
        (
            pdf(typeset()).replace(b"Td (of barley in the ledger on 29 October 1954,) Tj", bytes(range(160, 211))),
            "corrupt",
        ),
        (pdf(typeset()).replace(b"/F 4 0 R", b"/F 9 0 R"), "a font of the page is missing"),
        (pdf(DRAW, image=picture(marked(), "/SMask 9 0 R")), "lost its mask"),
        (pdf(typeset()[:-30]), "content is truncated"),
        (pdf(DRAW, image=grey_image("/ColorSpace [/ICCBased 9 0 R]")), "its colours"),
        (pdf(DRAW, image=grey_image("/ColorSpace [/Indexed /DeviceRGB 255 9 0 R]")), "its colours"),
        (pdf(DRAW, image=grey_image("/ColorSpace /Absent")), "its colours"),
        (pdf(DRAW, image=grey_image("/ColorSpace /DeviceGray", depth=7)), "impossible depth"),
    ],
    ids=["image", "content", "overwritten", "garbled", "font", "mask", "cut", "profile", "palette", "colours", "depth"],
)
def test_a_lost_part_fails(data, cause):
    with pytest.raises(PageError, match=cause):
        open_document(data).scan(1).pixels()


def test_a_string_that_looks_like_a_drawing_is_none():
    assert open_document(pdf(typeset(["/Jobs Do not wait"]))).scan(1).text_layer()


@pytest.mark.parametrize("key", ["/Mask", "/SMask"])
def test_a_page_has_the_resolution_of_its_mask(key):
    def change(document):
        kind = {"ImageMask": True} if key == "/Mask" else {"ColorSpace": pikepdf.Name.DeviceGray, "Decode": [1, 0]}
        bits = np.packbits(np.asarray(PAGE) > 127, axis=1).tobytes()
        document.pages[0].Resources.XObject.I[key] = document.make_stream(
            bits, Subtype=pikepdf.Name.Image, Width=1000, Height=420, BitsPerComponent=1, **kind
        )

    scan = open_document(edited(pdf(DRAW, (500, 210), image=picture(Image.new("L", (250, 105)))), change)).scan(1)
    assert scan.size == PAGE.size
    assert np.abs(scan.pixels().astype(int) - PAGE).mean() < 3
    scan.keep_size((250, 105))
    assert scan.pixels().shape == (105, 250), "as release 0.1.0 read it"


@pytest.mark.parametrize("flag", ["/NeedsRendering true", ""])
def test_the_notice_of_an_xfa_form_is_not_the_form(flag):
    data = pdf(typeset(["Please wait..."]), image=stream(b"<xdp/>"), catalogue=f"/AcroForm << /XFA 5 0 R >> {flag}")
    with pytest.raises(PageError, match="XFA"):
        open_document(data)


def test_the_cover_of_a_portfolio_is_not_its_files():
    with pytest.raises(PageError, match="portfolio"):
        open_document(portfolio({"a.pdf": pdf(typeset())}))


INLINE_CODINGS = {name: CODINGS[name] for name in ("flate", "ascii85", "jpeg", "g4")} | {"raw": (PAGE.tobytes(), "[]")}


def inline_scan(data, coding, ending=b"\nEI Q"):
    depth = "" if "BitsPerComponent" in coding else "/BPC 8"
    start = f"q 500 0 0 210 0 0 cm BI /W 1000 /H 420 /CS /G {depth} /F {coding} ID ".encode()
    change = lambda document: document.pages[0].Contents.write(start + data + ending)  # noqa: E731
    return open_document(edited(pdf("", (500, 210)), change)).scan(1)


@pytest.mark.parametrize("coding", INLINE_CODINGS)
def test_an_inline_image_is_drawn_whole_or_fails(coding):
    data, keys = INLINE_CODINGS[coding]
    assert np.abs(inline_scan(data, keys).pixels().astype(int) - PAGE).mean() < 3
    half = DAMAGES["cut"](data)
    for damaged, ending in ((half, b"\nEI Q"), (half, b""), (b"", b"\nEI Q")):
        with pytest.raises(PageError, match="damaged"):
            inline_scan(damaged, keys, ending).pixels()
