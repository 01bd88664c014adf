import io
import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pypdf
import pypdfium2 as pdfium
import pytest
from PIL import Image

from inkmill.decode import open_document
from inkmill.errors import PageError
from inkmill.export.pdf import text_layer
from inkmill.export.pdf.objects import write_pdf
from inkmill.export.pdf.pages import searchable_page
from inkmill.export.text_blocks import enclosing, lines_of
from inkmill.page import Region
from tests.export.support import (
    COLUMNS,
    SIZE,
    blank_page,
    book_page,
    difference,
    pdfium_hits,
    picture,
    poppler_words,
    print_page,
)


def encoded(image, format="JPEG", **options):
    image.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def pdf_of(source, page=None, shrink=False):
    """The first page of `source`, under the text of `page`."""
    with open_document(source) as document:
        scan = document.scan(1)
        objects = searchable_page(1, page or blank_page("a", size=scan.size), scan, shrink)
        write_pdf(objects, file := io.BytesIO(), "卷一")
    assert pypdf.PdfReader(file, strict=True).metadata.title == "卷一"
    return file.getvalue()


def text_in(data):
    return "".join(pdfium.PdfDocument(data)[0].get_textpage().get_text_range().split())


@pytest.mark.parametrize(("lean", "rotation"), [(0, 0), (0.05, 0), (0, 90), (0, 180), (-0.02, 270)])
def test_both_readers_find_a_phrase_in_a_column_at_its_place(tmp_path, lean, rotation):
    page = book_page(columns=[*COLUMNS, "欽定    四庫全書"], lean=lean, rotation=rotation)
    (path := tmp_path / "a.pdf").write_bytes(pdf_of(encoded(picture().rotate(rotation, expand=True)), page))
    shown, words = pdfium.PdfDocument(path)[0], dict(poppler_words(path)[0])
    assert difference(shown, picture()) < 3
    assert text_in(path) == "".join(line.text for line in lines_of(page))
    for run in (run for line in lines_of(page) for run in line.runs):
        assert np.abs(words[run.text] * SIZE[0] - run.box).max() < 2
        glyphs = run.glyphs[-3:]
        hits = pdfium_hits(shown, "".join(glyph.text for glyph in glyphs))
        assert min(np.abs(hit - enclosing(glyph.box for glyph in glyphs)).max() for hit in hits) < 8


@pytest.mark.parametrize("lean", [0, 0.1])
def test_words_of_print_are_found_at_their_places(tmp_path, lean):
    page = print_page(lean=lean)
    (path := tmp_path / "a.pdf").write_bytes(pdf_of(encoded(picture()), page))
    words = dict(poppler_words(path)[0])
    for word in (region for region in page.regions if region.kind == "word"):
        assert np.abs(words[word.text] * SIZE[0] - word.box).max() < 16
    assert len(pdfium_hits(pdfium.PdfDocument(path)[0], "by the second party")) == 1


@pytest.mark.parametrize(
    "row",
    [
        "שלום",
        "נבנה ב-1954 ליד הסכר",
        "שילם 3,867.50, ועוד ב12% לפחות",
        "הטחנה (ליד הסכר) נבנתה",
        "قبل عام١٩٥٤ و2014 هنا",
    ],
)
def test_text_from_the_right_comes_out_in_its_own_order(row):
    page = print_page(rows=[row])
    mirrored = [
        region._replace(box=(900 - region.box[2], region.box[1], 900 - region.box[0], region.box[3]))
        for region in page.regions
    ]
    data = pdf_of(encoded(picture()), replace(page, regions=mirrored))
    # PDFium keeps the punctuation beside a number on its wrong side, in any PDF.
    assert re.findall(r"\d[\d,.]*\d|\w", text_in(data)) == re.findall(r"\d[\d,.]*\d|\w", row)


def test_a_heading_from_the_right_is_found_in_its_own_order():
    glyphs = [
        Region(at + 1, "glyph", (700 - 70 * at, 90, 760 - 70 * at, 150), 0.9, 0, at, text=text)
        for at, text in enumerate("天地玄黃")
    ]
    line = Region(0, "line", (490, 90, 760, 150), 0.9, text="天地玄黃", details={"direction": "rtl"})
    shown = pdfium.PdfDocument(pdf_of(encoded(picture()), replace(book_page(), regions=[line, *glyphs])))[0]
    (hit,) = pdfium_hits(shown, "天地")
    assert np.abs(hit - (620, 90, 760, 150)).max() < 12


def test_a_page_takes_another_font_when_one_is_full(monkeypatch):
    whole = pdf_of(encoded(picture()), book_page())
    monkeypatch.setattr(text_layer, "MAX_CODES", 20)
    split = pdf_of(encoded(picture()), book_page())
    assert b"/T3" in split
    assert text_in(split) == text_in(whole)


@pytest.mark.parametrize(("orientation", "mode"), list(enumerate(["RGB", "L", "CMYK", *["RGB"] * 5], 1)))
def test_a_jpeg_is_copied_and_shown_upright(orientation, mode):
    (exif := Image.Exif())[0x0112] = orientation
    source = encoded(picture((200, 300), mode), exif=exif)
    data = pdf_of(source, shrink=True)
    assert source in data
    upright = Image.fromarray(open_document(source).scan(1).pixels(colour=True))
    # PDFium shows printing inks paler than their nominal colours.
    assert difference(pdfium.PdfDocument(data)[0], upright) < (15 if mode == "CMYK" else 3)


@pytest.mark.parametrize("shrink", [False, True])
@pytest.mark.parametrize(
    ("format", "mode"),
    [*(("PNG", mode) for mode in ("1", "L", "RGB", "P", "RGBA")), ("JPEG2000", "RGB"), ("TIFF", "1"), ("TIFF", "RGB")],
)
def test_other_images_look_as_they_did(format, mode, shrink):
    image = picture((203, 300), mode)
    data = pdf_of(encoded(image, format), shrink=shrink)
    assert difference(pdfium.PdfDocument(data)[0], image) < 3
    copied = format != "TIFF" and mode in ("L", "RGB") and not shrink
    assert (b"DCTDecode" in data) == (mode != "1" and not copied)


def test_a_scroll_too_long_for_jpeg_fits_a_page():
    page = pdfium.PdfDocument(pdf_of(encoded(Image.new("L", (66_000, 20), 128), "TIFF", dpi=(200, 200))))[0]
    assert page.get_width() == 14_400


def test_every_sample_format_looks_as_it_is_decoded(shared_data):
    unlike = {}
    for path in sorted(set((shared_data / "formats").glob("*.*")) - set((shared_data / "formats").glob("*.pdf"))):
        with suppress(PageError), open_document(path) as document:
            scan = document.scan(1)
            # Drawn small, fine print is darker than its average.
            pixels = scan.pixels(1000, colour=True)
            unlike[path.name] = difference(pdfium.PdfDocument(pdf_of(path))[0], Image.fromarray(pixels), 1000)
    assert len(unlike) > 20
    assert {name: value for name, value in unlike.items() if value > 10} == {}
