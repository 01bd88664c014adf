import numpy as np
import pytest

from inkmill.decode import open_document
from inkmill.errors import PageError
from inkmill.words import text_of
from tests.inputs.samples import encoded, is_upright, marked, pdf, picture, scanned_pdf

WORDS = "BT /F 20 Tf 60 120 Td (Barley ledger) Tj 0 -40 Td (Second line) Tj ET"


def first(data):
    return open_document(data).scan(1)


def texts(scan):
    return list(map(text_of, scan.text_layer().lines))


def test_a_scan_keeps_its_resolution_and_its_jpeg():
    scan = first(scanned_pdf(marked()))
    assert (scan.size, scan.dpi) == ((120, 80), 144)
    assert scan.jpeg() == encoded(marked(), "JPEG", quality=90)
    assert scan.text_layer() is None


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_a_bare_jpeg_looks_as_it_is_drawn(rotation):
    bare = first(scanned_pdf(marked(), page=f"/Rotate {rotation}"))
    drawn = first(scanned_pdf(marked(), keys="/Decode [0 1 0 1 0 1]", page=f"/Rotate {rotation}"))
    assert (bare._stored_jpeg() is None, drawn._stored_jpeg() is None) == (False, True)
    assert np.abs(bare.pixels(colour=True).astype(int) - drawn.pixels(colour=True)).mean() < 1
    assert is_upright(np.rot90(bare.pixels(), rotation // 90))


def test_an_inverted_jpeg_is_not_taken_as_it_is():
    assert is_upright(255 - first(scanned_pdf(marked().convert("L"), keys="/Decode [1 0]")).pixels())


def test_a_truncated_jpeg_within_a_whole_pdf_fails():
    data = scanned_pdf(marked((400, 400)))
    end = data.index(b"\xff\xd9")
    with pytest.raises(PageError, match="truncated"):
        first(data[: end - 500] + bytes(502) + data[end + 2 :]).pixels()


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_words_lie_on_their_ink(rotation):
    scan = first(pdf(WORDS, page=f"/Rotate {rotation} /CropBox [40 50 260 170]"))
    assert scan.size == ((500, 917) if rotation % 180 else (917, 500))
    assert sorted(texts(scan)) == ["Barley ledger", "Second line"]
    assert scan.text_layer().born_digital
    ink = scan.pixels() < 128
    for x0, y0, x1, y1 in (word.box for line in scan.text_layer().lines for word in line):
        assert ink[y0:y1, x0:x1].mean() > 0.08
        ink[y0:y1, x0:x1] = False
    assert not ink.any()


def test_text_on_a_scan_is_not_born_digital():
    assert not first(scanned_pdf(marked((600, 400)), WORDS)).text_layer().born_digital
    assert first(scanned_pdf(marked((600, 400)), f"3 Tr {WORDS}")).text_layer() is None


def test_a_field_is_drawn_and_read():
    field = "<< /Subtype /Widget /FT /Tx /T (farm) /V (Weir Farm) /Rect [190 112 295 140] /F 4 /DA (/Helv 14 Tf 0 g) >>"
    scan = first(pdf(WORDS, page="/Annots [5 0 R]", image=field, catalogue="/AcroForm << /Fields [5 0 R] >>"))
    assert texts(scan) == ["Barley ledger", "Weir Farm", "Second line"]
    x0, y0, x1, y1 = scan.box((195, 115, 290, 137))
    assert scan.pixels()[y0:y1, x0:x1].min() < 50


def test_an_annotation_on_a_scan_is_drawn():
    stroke = "/Annots [<< /Subtype /Ink /Rect [0 0 60 40] /InkList [[30 10 55 10]] /C [0 0 0] /BS << /W 4 >> >>]"
    scan = first(scanned_pdf(marked(), page=stroke))
    x0, y0, x1, y1 = scan.box((35, 9, 50, 11))
    assert scan.pixels()[y0:y1, x0:x1].max() < 50


def test_vertical_columns_read_from_the_right(shared_data):
    lines = first(shared_data / "formats/vertical_text_layer.pdf").text_layer().lines
    starts = [line[0].box[0] for line in lines[:25]]
    assert starts == sorted(starts, reverse=True)


def test_a_locked_file_says_so(shared_data):
    with pytest.raises(PageError, match=r"locked.*password"):
        open_document(shared_data / "formats/user_password.pdf")


def test_a_revision_that_was_cut_short_fails():
    with pytest.raises(PageError, match="truncated"):
        open_document(pdf(WORDS) + b"9 0 obj\n<< /Type /Sig /Contents <3082")


def test_five_thousand_pages():
    with open_document(pdf(WORDS, pages=5000)) as document:
        assert len(document) == 5000
        assert all(texts(document.scan(number))[0] == "Barley ledger" for number in range(4930, 5001))


def test_limits():
    assert np.prod(first(pdf(WORDS, (14400, 14400))).size) <= 36_000_000
    bomb = picture(marked()).replace(b"/Width 120 /Height 80", b"/Width 60000 /Height 60000")
    with pytest.raises(PageError, match="limit"):
        first(pdf("9 0 0 9 0 0 cm /I Do", image=bomb)).pixels()
