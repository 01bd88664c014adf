import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from rapidfuzz.distance import Levenshtein

import inkmill
from inkmill import tesseract
from inkmill.errors import SetupError, UsageError
from inkmill.nets.models import Models
from inkmill.ocr.engines import choose_ocr
from inkmill.printed import missed_lines, ocr, own_reading
from inkmill.printed.overlays import without_overlays
from inkmill.vision import orientation
from tests.inputs.samples import PROSE, pdf, picture, printed_page, scanned_pdf

CHINESE = "水磨坊位于河的下游，每年秋天都有农民把粮食送到这里。管理员把日期和数量记在账本上，年底再统一结算。"


@pytest.fixture
def read(tmp_path):
    def one_page(content, **options):
        path = tmp_path / "page"
        path.write_bytes(content) if isinstance(content, bytes) else content.save(path, "PNG")
        (page,) = inkmill.read(path, "print", **options)
        return page

    return one_page


def errors(page, truth=PROSE):
    return Levenshtein.distance(" ".join(page.text.split()), truth)


@pytest.mark.parametrize(("rotation", "skew"), [(0, 0), (90, 0), (180, 3), (270, -4), (0, 7)])
@pytest.mark.parametrize("engine", ["inkmill", "tesseract"])
def test_a_turned_page_is_read_and_its_boxes_hold_the_ink(read, rotation, skew, engine):
    upright = printed_page().rotate(-skew, Image.Resampling.BICUBIC, expand=True, fillcolor=255)
    page = read(upright.rotate(rotation, expand=True), engine=engine)
    assert (page.rotation, page.width, page.height) == (rotation, *upright.size)
    assert page.skew == pytest.approx(skew, abs=0.3)
    assert errors(page) <= 1
    ink = np.asarray(upright) < 100
    for x0, y0, x1, y1 in (region.box for region in page.regions if region.kind == "word"):
        ink[y0 - 2 : y1 + 2, x0 - 2 : x1 + 2] = False
    assert ink.sum() < 50


def test_words_belong_to_lines(read):
    page = read(printed_page())
    lines, words = ([region for region in page.regions if region.kind == kind] for kind in ("line", "word"))
    assert [word.order for word in words] == list(range(len(words)))
    assert [line.text for line in lines] == page.text.splitlines()
    assert all(line.text == " ".join(word.text for word in words if word.parent == line.id) for line in lines)


def test_turning_can_be_switched_off(read):
    assert read(printed_page().rotate(180), rotate=False).rotation == 0


@pytest.mark.parametrize("text", [PROSE.upper(), "1906 8008 6119 0690 " * 10, "ZXQ WVK JQZX " * 12])
def test_an_upright_page_without_ascenders_stays(text):
    assert orientation.estimate(np.asarray(printed_page(text, width=36)), choose_ocr(Models())).rotation == 0


def test_chinese_is_turned_and_has_no_spaces(read):
    image = printed_page(CHINESE, font=ImageFont.truetype("NotoSerifCJK-Regular.ttc", 40, 2), width=20)
    page = read(image.rotate(180), lang="chi_sim")
    assert page.rotation == 180
    assert Levenshtein.distance(page.text.replace("\n", ""), CHINESE) <= 6


def test_another_script_is_flagged_and_left_out(read):
    image = printed_page(CHINESE, font=ImageFont.truetype("NotoSerifCJK-Regular.ttc", 40, 2), width=20)
    page = read(image)
    assert (page.text, page.flags) == ("", ("unread_ink",))


def test_dust_is_blank_and_one_word_is_not(read):
    dusty = Image.new("L", (1200, 1600), 240)
    dusty.paste(60, (300, 400, 303, 403))
    assert read(dusty).status == "blank"
    assert read(printed_page("Appendix", (1200, 1600))).text == "Appendix"


def test_a_scroll_longer_than_tesseract_allows(read):
    scroll = Image.new("L", (34_000, 200), 255)
    scroll.paste(printed_page("Lower weir ledger", (500, 200)), (33_000, 0))
    page = read(scroll)
    assert page.text == "Lower weir ledger"
    assert page.regions[0].box[0] == pytest.approx(33_070, abs=6)


def test_a_born_digital_page_uses_its_own_text(read):
    page = read(pdf("BT /F 1 Tf 20 100 Td (Il1 O0 too small for OCR) Tj ET"))
    assert (page.text, page.confidence, page.details) == ("Il1 O0 too small for OCR", 1, {"text": "pdf"})


@pytest.mark.parametrize("stamp", ["3 Tr BT /F 9 Tf 20 9 Td (wrong) Tj ET", "BT /F 9 Tf 20 9 Td (BATES 0001) Tj ET"])
def test_a_scan_is_read_whatever_text_lies_on_it(read, stamp):
    page = read(scanned_pdf(printed_page(), stamp))
    assert page.text.startswith("The mill stands")
    assert "wrong" not in page.text


def test_a_clipping_on_a_born_digital_page_is_read_too(read):
    content = "BT /F 12 Tf 20 380 Td (Exhibit A) Tj ET 240 0 0 101 20 200 cm /I Do"
    assert errors(read(pdf(content, (300, 400), image=picture(printed_page()))), f"Exhibit A {PROSE}") <= 1


@pytest.mark.parametrize(
    ("colour", "opacity"), [("#ff7090", 150), ("#2050ff", 130), ("#20a040", 140), ("#ff9000", 200), ("#606060", 130)]
)
@pytest.mark.parametrize("engine", ["inkmill", "tesseract"])
def test_print_under_a_watermark_is_read(read, colour, opacity, engine):
    page = printed_page(f"{PROSE} {PROSE}", (1700, 2200)).convert("RGB")
    mark = Image.new("L", page.size)
    ImageDraw.Draw(mark).text((40, 130), "COPY", opacity, ImageFont.load_default(300), stroke_width=5)
    ImageDraw.Draw(page).text((70, 900), "Written in red below", "red", ImageFont.load_default(32))
    page.paste(colour, mask=mark.rotate(15, center=(450, 300)))
    assert errors(read(page, engine=engine), f"{PROSE} {PROSE} Written in red below") <= 2


def test_the_jpeg_noise_of_a_watermark_leaves_no_specks():
    plain = printed_page()
    page, mark = plain.convert("RGB"), Image.new("L", plain.size)
    ImageDraw.Draw(mark).text((60, 60), "VOID", 140, ImageFont.load_default(260), stroke_width=7)
    page.paste((235, 120, 160), mask=mark.rotate(8))
    page.save(saved := io.BytesIO(), "JPEG", quality=60)
    paper = np.asarray(plain.filter(ImageFilter.MinFilter(7))) > 250
    assert (without_overlays(np.asarray(Image.open(saved)))[paper] < 220).mean() < 0.002


@pytest.mark.parametrize("engine", ["inkmill", "tesseract"])
def test_a_line_that_is_passed_over_is_read_or_flagged(read, monkeypatch, engine):
    for module, name in ((ocr, "_lines"), (own_reading, "find_lines")):
        whole = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *given, whole=whole: whole(*given)[::2])
    page = read(printed_page(), engine=engine)
    assert (errors(page), page.flags) == (0, ())
    for module in (missed_lines, own_reading):
        monkeypatch.setattr(module, "MIN_RUN_CONFIDENCE", 2)
    page = read(printed_page(), engine=engine)
    assert page.flags == ("unread_ink",)
    assert [region.kind for region in page.regions].count("unread_ink") == 2


def test_the_program_reads_as_the_library_does(monkeypatch):
    line = np.asarray(printed_page("Lower weir ledger", (500, 160)))
    expected = tesseract.read([line])
    monkeypatch.setattr(tesseract, "_engine", tesseract._ProgramEngine)
    assert tesseract.read([line]) == expected
    assert [word.text for word in expected[0][0]] == ["Lower", "weir", "ledger"]


def test_what_is_missing_is_named_before_any_page(tmp_path, monkeypatch):
    with pytest.raises(SetupError, match="install the package tesseract-ocr-aze-cyrl"):
        inkmill.read(tmp_path, "print", lang="eng+aze_cyrl")
    monkeypatch.setenv("PATH", "")
    tesseract._installation.cache_clear()
    with pytest.raises(SetupError, match=r"install the package tesseract-ocr\."):
        inkmill.read(tmp_path, "print")


def test_reading_a_folder(tmp_path):
    for name, pages in (("10.pdf", 1), ("2.dat", 11)):
        (tmp_path / name).write_bytes(pdf("BT /F 9 Tf 9 9 Td (Weir) Tj ET", pages=pages))
    for name in ("3.jpg", "._2.jpg", "notes.txt"):
        (tmp_path / name).touch()
    assert [(page.document, page.number, page.text or page.error) for page in inkmill.read(tmp_path, "print")] == [
        *(("2.dat", number, "Weir") for number in range(1, 12)),
        ("3.jpg", 1, "The file is empty."),
        ("10.pdf", 1, "Weir"),
    ]
    with pytest.raises(UsageError, match="no file or folder"):
        inkmill.read(tmp_path / "absent", "print")


def test_a_word_does_not_keep_the_box_of_its_line():
    table = "5\t1\t1\t1\t1\t1\t10\t5\t200\t20\t90\tfrom\n5\t1\t1\t1\t1\t2\t120\t5\t90\t20\t90\tJune\n"
    assert [word.box for word in tesseract._lines(table)[0]] == [(10, 5, 120, 25), (120, 5, 210, 25)]
