from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree, html

from inkmill.declarations import Declarations
from inkmill.export.alto import alto_page
from inkmill.export.hocr import hocr_page
from inkmill.export.page_xml import page_xml_page
from inkmill.export.text import text_page
from inkmill.export.text_blocks import ExportPage, blocks_of
from inkmill.page import Page, Region
from tests.export.support import COLUMNS, SIZE, blank_page, book_page, print_page

FORM = Page(
    "bill.png",
    1,
    width=900,
    height=1300,
    regions=[
        Region(0, "logo", (10, 10, 90, 90), 1.0),
        Region(1, "field", (100, 100, 400, 160), 0.9, order=0, label='주소 <"1">', text="1 High St\nLeeds"),
        Region(2, "field", (0, 0, 0, 0), 0.0, order=1, label="fee", text=""),
        Region(3, "signature", (-5, 1200, 300, 1320), 0.7, label="seal"),
    ],
)


class WithGraphics(Declarations):
    non_text_kinds = ("logo", "signature", "picture", "seal", "unread_ink", "1 odd:kind")


@pytest.fixture(scope="module")
def validate(shared_data):
    folder = shared_data / "formats/schemas"

    def schema(name):
        tree = etree.parse(folder / name)
        for imported in tree.iterfind("{*}import"):
            imported.set("schemaLocation", "xlink.xsd")
        return etree.XMLSchema(tree)

    writers = {"alto-4-3.xsd": alto_page, "alto-4-4.xsd": alto_page, "pagecontent-2019-07-15.xsd": page_xml_page}
    schemas = [(schema(name), writer) for name, writer in writers.items()]

    def validate(folio):
        for each, writer in schemas:
            each.assertValid(etree.fromstring(writer(folio)))
        etree.fromstring(hocr_page(folio))

    return validate


def parsed(writer, page):
    return etree.fromstring(writer(ExportPage(page, "0001.jpg")))


@pytest.mark.parametrize("page", [book_page(), book_page(rotation=270), print_page(), blank_page("a"), FORM])
def test_every_kind_of_page_is_valid(validate, page):
    validate(ExportPage.of(page, WithGraphics, "卷一 & 二.jpg", position=3, label="1a"))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(
        st.text(st.characters() | st.sampled_from('\0\x0b\ufffe\ud800<&"\n⿰𥙊\U000e0100'), max_size=5), min_size=3
    ),
    st.tuples(*[st.integers(-50, 2000)] * 4),
    st.floats(),
    st.sampled_from([0, 90, 180, 270]),
    st.sampled_from([book_page(), print_page(), FORM]),
)
def test_any_text_box_or_confidence_is_valid(validate, texts, box, confidence, rotation, page):
    odd = {"text": texts[0], "alternatives": texts[1:], "box": box, "confidence": confidence}
    regions = [region._replace(**odd) if at % 5 == 1 else region for at, region in enumerate(page.regions)]
    validate(ExportPage(replace(page, document=texts[1], regions=regions, rotation=rotation), texts[2], 1, texts[0]))


def test_alto_has_columns_notes_glyphs_and_variants():
    page = book_page()
    alto = parsed(alto_page, page)
    body, margin = alto.iterfind(".//{*}TextBlock")
    assert [ref.get("REF") for ref in alto.iterfind(".//{*}ElementRef")] == [body.get("ID"), margin.get("ID")]
    assert (body.get("BASEDIRECTION"), body.get("LANG"), margin.get("TAGREFS")) == ("ttb", "lzh-Hant", "margin")
    assert ["".join(run.get("CONTENT") for run in line.iter("{*}String")) for line in body] == page.text.split()
    assert [run.get("CONTENT") for run in body[0].iterfind("{*}String[@TAGREFS='note']")] == ["馬曰子者", "男子通稱"]
    glyph = alto.find(".//{*}Glyph")
    assert [glyph.get(name) for name in ("CONTENT", "HPOS", "VPOS", "GC")] == ["子", "773", "100", "0.9000"]
    assert [(other.get("CONTENT"), other.get("VC")) for other in glyph] == [("曰", "0.0500"), ("𠮷", "0.0100")]
    assert alto.find(".//{*}SP") is None


def test_page_has_each_row_of_a_note_as_a_line():
    page = book_page()
    region = parsed(page_xml_page, page).find(".//{*}TextRegion")
    assert (region.get("readingDirection"), region.get("textLineOrder")) == ("top-to-bottom", "right-to-left")
    assert region.findtext("{*}TextEquiv/{*}Unicode") == page.text
    lines = [(line.findtext("{*}TextEquiv/{*}Unicode"), "custom" in line.attrib) for line in region.iter("{*}TextLine")]
    assert lines[:4] == [("子曰學而時習之", False), ("馬曰子者", True), ("男子通稱", True), ("不亦說乎", False)]
    assert [each.text for each in region.find(".//{*}Glyph").iter("{*}Unicode")] == ["子", "曰", "𠮷"]


@pytest.mark.parametrize("page", [book_page(margin=None), print_page()])
def test_hocr_reads_as_the_page_does(page):
    tree = html.fromstring(hocr_page(ExportPage(page, "a.jpg")))
    assert [line.text_content() for line in tree.find_class("ocr_line")] == page.text.split("\n")
    vertical = tree.find_class("ocr_carea")[0].get("style") == "writing-mode: vertical-rl"
    assert vertical == bool(tree.find_class("ocrx_cinfo"))


@pytest.mark.parametrize(
    ("rotation", "size", "box"),
    [
        (90, SIZE[::-1], (100, 73, 150, 127)),
        (180, SIZE, (73, 1150, 127, 1200)),
        (270, SIZE[::-1], (1150, 773, 1200, 827)),
    ],
)
def test_a_turned_page_has_the_coordinates_of_its_scan(rotation, size, box):
    title = html.fromstring(hocr_page(ExportPage(book_page(rotation=rotation), "a.jpg"))).xpath("//@title")
    assert "bbox 0 0 {} {}".format(*size) in title[0]
    assert "x_bboxes {} {} {} {}; x_confs 90.00".format(*box) in title


def test_a_second_tier_is_another_block():
    page = book_page(columns=["天地", "玄黃", "宇宙", "洪荒"], margin=None)
    lower = [
        region._replace(box=(x0 + 180, y0 + 600, x1 + 180, y1 + 600)) if region.text in "宇宙洪荒" else region
        for region in page.regions
        for x0, y0, x1, y1 in [region.box]
    ]
    blocks = blocks_of(replace(page, regions=lower))
    assert [[line.text for line in block.lines] for block in blocks] == [["天地", "玄黃"], ["宇宙", "洪荒"]]


def test_text_marks_pages_and_notes_and_normalises_nothing():
    columns = (*COLUMNS, "\uf900(一)二(/三)(四/五)(六/七)")
    assert text_page(ExportPage(book_page(columns=columns), "7.jpg", 2)).decode().split("\n") == [
        "<pb:2 7.jpg>",
        *columns,
        "",
    ]
    assert text_page(ExportPage(blank_page("a"), "a.jpg")) == b"<pb:1 a.jpg> [blank]\n"
    assert text_page(ExportPage(Page("a", 1).failed("Cut\nshort."), "a.jpg")) == b"<pb:1 a.jpg> [failed: Cut short.]\n"
