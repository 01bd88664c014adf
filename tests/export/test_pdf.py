import io
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pypdf
import pypdfium2 as pdfium
import pytest
from PIL import Image
from pypdf.generic import DictionaryObject, NameObject

from inkmill.decode import open_document
from inkmill.errors import PageError
from inkmill.export.pdf import text_layer
from inkmill.export.pdf.objects import write_pdf
from inkmill.export.pdf.originals import Originals
from inkmill.export.pdf.pages import failed_page, searchable_page
from inkmill.export.text_blocks import enclosing, lines_of
from inkmill.page import Page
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
        originals, scan = Originals(document, "key") if document.format == "PDF" else None, document.scan(1)
        objects = searchable_page(1, page or blank_page("a", size=scan.size), scan, shrink, originals)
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


def test_hebrew_comes_out_in_its_own_order():
    assert text_in(pdf_of(encoded(picture()), print_page(rows=["שלום"]))) == "שלום"


def test_a_page_takes_another_font_when_one_is_full(monkeypatch):
    whole = pdf_of(encoded(picture()), book_page())
    monkeypatch.setattr(text_layer, "MOST_CODES", 20)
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


def test_a_pdf_keeps_its_jpeg_and_loses_its_earlier_ocr():
    jpeg = encoded(picture())
    again = pdf_of(pdf_of(jpeg, book_page()), book_page(columns=["天地玄黃"], margin=None))
    assert jpeg in again
    assert text_in(again) == "天地玄黃"
    assert text_in(pdf_of(again)) == "天地玄黃", "a page that was not transcribed keeps it"


def test_a_page_with_text_of_its_own_gets_only_what_it_lacks():
    write_pdf(failed_page(1, Page("a", 1).failed("Typed.")), file := io.BytesIO(), "")
    width, height = open_document(file.getvalue()).scan(1).size
    page = replace(print_page(rows=["Typed.", "Pictured"]), width=width, height=height)
    assert text_in(pdf_of(file.getvalue(), page)) == "Thispagecouldnotberead.Typed.Pictured"


def test_a_page_takes_only_its_own_image_from_a_shared_list():
    writer, jpegs = pypdf.PdfWriter(), [encoded(picture(mode=mode)) for mode in ("RGB", "L")]
    first, second = (writer.add_page(pypdf.PdfReader(io.BytesIO(pdf_of(jpeg))).pages[0]) for jpeg in jpegs)
    images = [page["/Resources"]["/XObject"].raw_get("/Scan") for page in (first, second)]
    shared = DictionaryObject(zip(map(NameObject, ("/Scan", "/Other")), images, strict=True))
    first["/Resources"][NameObject("/XObject")] = shared
    writer.write(file := io.BytesIO())
    assert [jpeg in pdf_of(file.getvalue()) for jpeg in jpegs] == [True, False]


def test_a_file_of_another_size_is_refused():
    with pytest.raises(PageError, match="changed"):
        pdf_of(encoded(picture((100, 100))), book_page())


def test_every_sample_format_looks_as_it_is_decoded(shared_data):
    unlike = {}
    for path in sorted((shared_data / "formats").glob("*.*")):
        with suppress(PageError), open_document(path) as document:
            scan = document.scan(1)
            # Drawn small, fine print is darker than its average.
            pixels = scan.pixels(1000, colour=True)
            unlike[path.name] = difference(pdfium.PdfDocument(pdf_of(path))[0], Image.fromarray(pixels), 1000)
    assert len(unlike) > 40
    assert {name: value for name, value in unlike.items() if value > 10} == {}
