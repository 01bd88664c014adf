from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree, html

from inkmill.declarations import Declarations
from inkmill.export.alto import alto_page
from inkmill.export.hocr import hocr_page
from inkmill.export.page_xml import page_xml_page
from inkmill.export.tei import tei_page, tei_volume
from inkmill.export.text import text_page
from inkmill.export.text_blocks import ExportPage, blocks_of, lines_of
from inkmill.page import Page, Region
from tests.export.support import COLUMNS, SIZE, blank_page, book_page, print_page, with_glyphs, with_row

XML_ID = "{http://www.w3.org/XML/1998/namespace}id"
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


MIXED = with_row(with_row(book_page(), "欽定全書", "rtl", 20), "Vol 2", "ltr", 1240)
PICTURES = [Region(3000 + at, kind, (5, 5, 50, 50), 1.0) for at, kind in enumerate(WithGraphics.non_text_kinds)]
MIXED = replace(MIXED, regions=[*MIXED.regions, *PICTURES], details={"leaf": "12"})


def tei_of(*pages):
    return "".join(tei_volume(pages[0].image, [tei_page(page, "a.jpg") for page in pages])).encode()


@pytest.fixture(scope="module")
def validate(valid):
    def validate(page):
        valid("alto", alto_page(page))
        valid("page", page_xml_page(page))
        valid("tei", tei_of(page))
        etree.fromstring(hocr_page(page))

    return validate


def parsed(writer, page):
    return etree.fromstring(writer(ExportPage(page, "0001.jpg")))


@pytest.mark.parametrize("page", [book_page(), book_page(rotation=270), print_page(), blank_page("a"), FORM, MIXED])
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
    st.sampled_from([book_page(), print_page(), FORM, MIXED]),
)
def test_any_text_box_or_confidence_is_valid(validate, texts, box, confidence, rotation, page):
    odd = {"text": texts[0], "alternatives": texts[1:], "box": box, "confidence": confidence}
    regions = [region._replace(**odd) if at % 5 == 1 else region for at, region in enumerate(page.regions)]
    page = replace(page, document=texts[1], regions=regions, rotation=rotation)
    validate(ExportPage.of(page, WithGraphics, texts[2], label=texts[0]))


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


def test_alto_is_also_valid_as_4_4(valid, shared_data):
    valid(shared_data / "formats/schemas/alto-4-4.xsd", alto_page(ExportPage.of(MIXED, WithGraphics, "a.jpg")))


def test_every_format_follows_a_line_s_direction():
    page = ExportPage.of(MIXED, WithGraphics, "a.jpg")
    alto, page_xml, hocr = (etree.fromstring(writer(page)) for writer in (alto_page, page_xml_page, hocr_page))
    assert [(block.get("BASEDIRECTION"), block.get("LANG")) for block in alto.iter("{*}TextBlock")] == [
        *(("rtl", "lzh-Hant"), ("ttb", "lzh-Hant"), ("ltr", None), ("ttb", "lzh-Hant"))
    ]
    directions = [each.get("readingDirection") for each in page_xml.iter("{*}Page", "{*}TextRegion")]
    assert directions == ["top-to-bottom", "right-to-left", "top-to-bottom", "left-to-right", "top-to-bottom"]
    assert [block.get("dir") for block in hocr.iterfind(".//*[@class='ocr_carea']")] == ["rtl", None, None, None]
    styles = [block.get("style", "")[:14] for block in etree.fromstring(tei_of(page)).iter("{*}ab")]
    assert styles == ["direction: rtl", "writing-mode: ", ""]
    assert [each.get("CONTENT") for each in alto.findall(".//{*}TextBlock")[2][0][1:]] == ["Vol", None, "2"]
    assert text_page(page).decode().split("\n")[1:-1] == ["欽定全書", *COLUMNS, "Vol 2"]


def test_pictures_seals_and_the_leaf_number_are_kept():
    page = ExportPage.of(MIXED, WithGraphics, "a.jpg")
    alto, page_xml, tei = map(etree.fromstring, (alto_page(page), page_xml_page(page), tei_of(page)))
    assert {"picture", "seal"} < {each.get("TAGREFS") for each in alto.iter("{*}GraphicalElement")}
    assert page_xml.find(".//{*}ImageRegion") is not None
    assert page_xml.find(".//{*}GraphicRegion[@type='stamp']") is not None
    assert {"picture", "seal"} < {each.get("type") for each in tei.iter("{*}figure")}
    assert alto.find(".//{*}Page").get("PRINTED_IMG_NR") == tei.find(".//{*}pb").get("n") == "12"


def test_a_pipeline_s_own_blocks_outrank_geometry():
    page = book_page(columns=["天地", "玄黃", "宇宙"], margin=None)
    lines = [line._replace(details={"block": line.order // 2}) for line in page.regions[:3]]
    blocks = blocks_of(replace(page, regions=[*lines, *page.regions[3:]]))
    assert [[line.text for line in block.lines] for block in blocks] == [["天地", "玄黃"], ["宇宙"]]


LINE = Region(0, "line", (0, 0, 200, 20), 0.9, text="Total 12")


@pytest.mark.parametrize(
    ("text", "regions", "lines"),
    [
        (None, [Region(1, "barcode", (0, 0, 90, 20), 0.9, text="ZX")], ["ZX"]),
        ("Dear sir", [Region(1, "barcode", (0, 0, 90, 20), 0.9, text="ZX")], ["Dear sir", "ZX"]),
        ("ZX", [Region(1, "barcode", (0, 0, 90, 20), 0.9, text="ZX")], ["ZX"]),
        ("Total 12", [LINE, Region(1, "amount", (150, 0, 200, 20), 0.9, 0, text="12")], ["Total 12"]),
        ("Total 12", [LINE, Region(1, "stamp", (150, 0, 200, 20), 0.9, 0, text="PAID")], ["Total 12", "PAID"]),
        (None, [Region(1, "logo", (0, 0, 90, 20), 0.9, text="ACME")], []),
    ],
)
def test_a_new_kind_of_region_adds_its_text_and_hides_none(text, regions, lines):
    page = ExportPage.of(Page("a", 1, width=300, height=300, text=text, regions=regions), WithGraphics, "a")
    assert [line.text for line in lines_of(page.page)] == lines
    assert text_page(page).decode().splitlines()[1:] == lines


def test_tei_has_breaks_notes_gaps_doubts_and_variants_with_their_zones(valid):
    changes = {
        "說": {"collation": {"text": "論語 & 註.txt", "reading": "悅", "after": "。"}},
        "時": {"confidence": 0.4, "collation": {"text": "other.txt", "reading": ""}},
        "遠": {"collation": {"text": "other.txt", "added": "之"}},
    }
    page = with_glyphs(book_page(columns=[*COLUMNS, "  題"]), changes)
    failed = ExportPage(Page("b", 1).failed("Cut <short>."), "b.jpg", 2)
    tei = valid("tei", tei_of(ExportPage(page, "a.jpg"), failed, ExportPage(blank_page("c"), "c.jpg", 3, "2a")))
    by_id = {f"#{each.get(XML_ID)}": each for each in tei.iter() if each.get(XML_ID)}
    assert all(pointer in by_id for pointer in tei.xpath("//@facs | //@wit"))
    assert [each.get("n") for each in tei.iter("{*}pb")] == ["1", "2", "2a"]
    assert [
        ("".join(lemma.itertext()), reading.text, by_id[reading.get("wit")].text)
        for lemma, reading in tei.iter("{*}app")
    ] == [("時", None, "other.txt"), ("說", "悅", "論語 & 註.txt"), ("", "之", "other.txt")]
    (unclear,) = tei.iter("{*}unclear")
    zone, glyph = by_id[unclear.get("facs")], next(each for each in page.regions if each.text == "時")
    assert tuple(int(zone.get(edge)) for edge in ("ulx", "uly", "lrx", "lry")) == glyph.box
    assert [gap.get("reason") for gap in tei.iter("{*}gap")] == ["illegible", "failed"]
    assert [list(note.itertext()) for note in tei.iter("{*}note")] == [["馬曰子者", "男子通稱"], ["包曰同門", "曰朋"]]
    assert [space.get("quantity") for space in tei.iter("{*}space")] == ["2"]
    assert "".join(tei.find(".//{*}fw").itertext()).strip() == "論語卷一"
    etree.strip_elements(tei, "{*}rdg", with_tail=False)
    assert "".join(tei.find(".//{*}ab").itertext()).strip() == page.text.replace("〓", "")
