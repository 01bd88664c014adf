"""A PDF's own text is believed only as far as the rendered page bears it out."""

import random
import string

import pikepdf
import pytest
from fontTools.pens.basePen import BasePen
from fontTools.ttLib import TTFont
from PIL import Image, ImageFont

import inkmill
from inkmill.decode import open_document
from inkmill.decode.pdf_text import glyph_reader
from tests.inputs.pdf_samples import ROWS, edited, embedded, mismapped, typeset
from tests.inputs.samples import pdf, picture, printed_page, scanned_pdf, stream

TEXT = "\n".join(ROWS)
SECRET = "BT /F 12 Tf 20 60 Td (Pay 9,000 more) Tj ET"
RUSSIAN = ("Смотритель мельницы записал в книгу", "сорок мешков ячменя и овса")
CHINESE = ("水磨坊位于河的下游，每年秋天农民", "送来粮食共计3867袋，见账本第二页。")


class PathPen(BasePen):
    def __init__(self, glyphs):
        super().__init__(glyphs)
        self.steps = []

    def _moveTo(self, point):
        self.steps += [*map(str, point), "m"]

    def _lineTo(self, point):
        self.steps += [*map(str, point), "l"]

    def _curveToOne(self, *points):
        self.steps += [*(f"{value:.1f}" for point in points for value in point), "c"]


@pytest.fixture
def read(tmp_path):
    def one_page(content, **options):
        (path := tmp_path / "page.pdf").write_bytes(content)
        (page,) = inkmill.read(path, "print", **options)
        return page

    return one_page


@pytest.mark.parametrize("font", ["DejaVuSerif.ttf", "LiberationSans-Italic.ttf", "LiberationMono-Bold.ttf"])
def test_honest_text_is_taken_as_it_is(read, font):
    page = read(embedded({}, font=font))
    assert (page.text, page.confidence, page.flags, page.details) == (TEXT, 1, (), {"text": "pdf"})


def test_a_clean_page_needs_no_ocr(read, monkeypatch):
    monkeypatch.setattr(glyph_reader, "read_line", None)
    assert read(pdf(typeset() + " 20 90 260 60 re S")).text == TEXT


@pytest.mark.parametrize(
    "hidden",
    [
        f"1 g {SECRET}",
        f"3 Tr {SECRET}",
        f"0 0 9 9 re W n {SECRET}",
        f"{SECRET} 1 g 15 55 120 20 re f",
        f"{SECRET} 0 g 15 55 120 20 re f",
        f"0 0 1 rg 15 55 120 20 re f {SECRET}",
        f"{SECRET} 120 0 0 20 15 55 cm /I Do",
        f"1 0 0 1 400 0 cm {SECRET}",
    ],
)
def test_text_that_does_not_show_is_left_out(read, hidden):
    assert read(pdf(f"{typeset()} {hidden}", image=picture(Image.new("L", (8, 8), 250)))).text == TEXT


def test_transparent_text_and_a_layer_that_is_off_are_left_out(read):
    def change(document):
        layer = document.make_indirect(pikepdf.Dictionary(Type=pikepdf.Name.OCG, Name="Draft"))
        document.Root.OCProperties = {"/OCGs": [layer], "/D": {"/OFF": [layer]}}
        document.pages[0].Resources.Properties = {"/L": layer}
        document.pages[0].Resources.ExtGState = {"/G": {"/ca": 0}}

    assert (
        read(edited(pdf(f"{typeset()} /OC /L BDC {SECRET} EMC /G gs 1 0 0 1 0 -30 cm {SECRET}"), change)).text == TEXT
    )


@pytest.mark.parametrize("paint", ["0 g 15 55 120 20 re f 1 g", "0.85 g", "0 .6 0 rg 15 55 120 20 re f 1 0.1 0 rg"])
def test_pale_and_reversed_text_shows(read, paint):
    assert read(pdf(f"{typeset()} {paint} {SECRET}")).text == f"{TEXT}\nPay 9,000 more"


def test_a_figure_that_was_painted_over_gives_way_to_the_new_one(read):
    page = read(pdf(f"{SECRET} 1 g 43 55 32 16 re f 0 g BT /F 12 Tf 44 60 Td (2,500) Tj ET"))
    assert sorted(page.text.split()) == ["2,500", "Pay", "more"]


@pytest.mark.parametrize("shifts", [[(0.3, 0)], [(0, 0)], [(1, -1)], [(0.25, 0), (0, 0.25), (0.25, 0.25)]])
def test_overprinted_text_comes_once(read, shifts):
    rows = [*ROWS, "fill all 1100", "ill...", "will", "see"]
    again = " ".join(typeset(rows, 20 + x, 160 + y) for x, y in shifts)
    assert read(pdf(f"{typeset(rows)} {again}")).text.splitlines() == rows


@pytest.mark.parametrize("make", [mismapped, embedded])
@pytest.mark.parametrize(
    "claims",
    [
        {"8": "3"},
        {"6": "9", "9": "6"},
        {",": ".", ".": ","},
        {"$": "£"},
        {"7": " "},
        {"e": "c"},
        {letter: chr(code) for code, letter in enumerate(dict.fromkeys("".join(ROWS)), 9)},
        {"4": "\ue004"},
        {"k": "к", "5": "五"},
        dict(zip(string.digits, "1234567890", strict=True)),
        {letter: chr(ord(letter) + 3) for letter in string.ascii_letters + " "},
        {letter: chr(ord(letter) + 0x3D0) for letter in string.ascii_letters},
        {letter: chr(ord(letter) + 0x4E00) for letter in string.ascii_letters},
    ],
    ids=lambda claims: ascii("".join(claims.values())[:4]),
)
def test_a_wrong_character_map_is_seen_through(read, make, claims):
    page = read(make(claims))
    assert page.text == TEXT
    assert page.confidence < 1


@pytest.mark.parametrize("seed", range(8))
def test_any_two_characters_may_be_swapped(read, seed):
    first, second = random.Random(seed).sample(sorted(set(TEXT) & set("abcdefghkmnprstuwy23456789")), 2)
    assert read(embedded({first: second, second: first})).text == TEXT


@pytest.mark.parametrize("rotation", [90, 180, 270])
def test_a_wrong_digit_on_a_turned_page(read, rotation):
    page = read(mismapped({"8": "3"}, page=f"/Rotate {rotation}"))
    assert sorted(page.text.split()) == sorted(TEXT.split())


def test_right_words_stay_exact_beside_a_wrong_one(read):
    page = read(embedded({"8": "3"}))
    assert [word.text for word in page.regions if word.kind == "word" and word.confidence < 1] == ["3,867"]


def test_a_font_without_a_map_is_read_by_ocr(read):
    page = read(embedded({}, mapped=False))
    assert (page.text, page.details) == (TEXT, {"text": "ocr"})


def test_a_ligature_that_is_named_wrongly(read):
    assert read(embedded({"ﬁ": "Ɵ"}, ["The ﬁrst ofﬁce of the mill"])).text == "The first office of the mill"
    assert read(embedded({}, ["The ﬁrst ofﬁce of the mill"])).confidence == 1


def test_replacement_text_that_says_otherwise(read):
    assert (
        read(pdf(f"{typeset()} /Span <</ActualText (Pay 1,000 less)>> BDC {SECRET} EMC")).text
        == f"{TEXT}\nPay 9,000 more"
    )


@pytest.mark.parametrize(
    "rows",
    [
        ["Смотритель мельницы внёс в книгу", "сорок мешков ячменя, а сор – нет."],
        ["Młynarz zapłacił żonie, ölçü ışık", "příliš žluťoučký kůň; größer ÆØÅ"],
        ["Hóa đơn tiền điện tháng mười", "Đã trả đủ"],
    ],
)
def test_other_alphabets_are_not_doubted_for_want_of_their_language(read, rows):
    page = read(embedded({}, rows))
    assert (page.text.splitlines(), page.confidence) == (rows, 1)


def test_radicals_and_wrong_digits_in_chinese(read):
    page = read(
        embedded(
            {"水": "\u2f54", "民": "\u2ea0", "见": "\u2ec5", "二": "\u2f06", "页": "\u2eda", "8": "3"},
            CHINESE,
            "NotoSerifCJK-Regular.ttc",
        )
    )
    assert tuple(page.text.splitlines()) == CHINESE


def test_a_wrong_map_of_chinese_is_read_or_flagged(read):
    data = embedded(
        {letter: chr(ord(letter) + 7) for letter in "".join(CHINESE) if letter.isalpha()},
        CHINESE,
        "NotoSerifCJK-Regular.ttc",
    )
    assert "每年秋天" in read(data, lang="chi_sim").text
    assert read(data).flags


@pytest.mark.parametrize("rotation", [0, 180])
def test_a_scan_is_read_without_the_watermark_on_it(read, rotation):
    watermark = "0.4 g BT /F 70 Tf 0.95 0.3 -0.3 0.95 60 50 Tm (DRAFT) Tj ET"
    page = read(scanned_pdf(printed_page(" ".join(ROWS)).rotate(rotation), watermark))
    assert page.rotation == rotation
    assert page.text.split() == [*TEXT.split(), "DRAFT"]


@pytest.mark.parametrize("cover", ["{text} {scan}", "{scan} 1 0 0 1 0 0 cm 3 Tr {text}"])
def test_old_ocr_is_ignored_beside_a_stamp(read, cover):
    scan = "q 500 0 0 210 0 0 cm /I Do Q BT /F 9 Tf 400 9 Td (MILL 0001) Tj ET"
    content = cover.format(text=typeset(["Tlie kceper 3,367"], 35, 163, 16), scan=scan)
    page = read(pdf(content, (500, 210), image=picture(printed_page(" ".join(ROWS)))))
    assert page.text.split() == [*TEXT.split(), "MILL", "0001"]


def test_a_small_picture_of_a_figure_is_read_in_its_place(read):
    figure = printed_page("2,915.40", (300, 180)).crop((60, 64, 210, 114))
    page = read(pdf(typeset(["Total due:", "Thank you."]) + " 54 0 0 18 80 154 cm /I Do", image=picture(figure)))
    assert page.text.splitlines() == ["Total due:", "2,915.40", "Thank you."]


def test_letters_drawn_as_curves_are_read(read):
    font, drawing = TTFont(ImageFont.truetype("DejaVuSans.ttf").path), []
    glyphs, names = font.getGlyphSet(), font.getBestCmap()
    for letter in "Pay 9,000 more":
        glyphs[names[ord(letter)]].draw(pen := PathPen(glyphs))
        drawing += [*pen.steps, f"f 1 0 0 1 {glyphs[names[ord(letter)]].width} 0 cm"]
    assert read(pdf(f"{typeset()} 0.006 0 0 0.006 20 60 cm {' '.join(drawing)}")).text == f"{TEXT}\nPay 9,000 more"


def test_a_skewed_clipping_is_read_between_the_pages_own_lines(read):
    clipping = printed_page(" ".join(ROWS)).rotate(3, Image.Resampling.BICUBIC, fillcolor=255)
    content = f"{typeset(['Exhibit A'], y=560)} {typeset(['End of exhibit'], y=60)} 360 0 0 151 20 300 cm /I Do"
    assert (
        read(pdf(content, (420, 595), image=picture(clipping))).text.split()
        == f"Exhibit A {TEXT} End of exhibit".split()
    )


def test_a_field_gives_what_it_shows(read):
    field = "<< /Subtype /Widget /FT /Tx /T (sum) /V (1,000) /Rect [20 50 120 70] /F 4 /AP << /N 5 0 R >> >>"
    keys = "/Subtype /Form /BBox [0 0 100 20] /Resources << /Font << /F 4 0 R >> >>"
    appearance = stream(b"BT /F 12 Tf 2 5 Td (7,250 sacks) Tj ET", keys)
    data = pdf(typeset(), page=f"/Annots [{field}]", image=appearance, catalogue="/AcroForm << /Fields [] >>")
    assert read(data).text == f"{TEXT}\n7,250 sacks"


def test_text_whose_font_is_nowhere_is_kept_and_flagged(read):
    def change(document):
        system = {"/Registry": "Adobe", "/Ordering": "Identity", "/Supplement": 0}
        document.pages[0].Resources.Font.F.DescendantFonts[0] = {
            "/Subtype": pikepdf.Name.CIDFontType2,
            "/CIDSystemInfo": system,
            "/BaseFont": pikepdf.Name.Absent,
        }

    page = read(edited(embedded({"a": "水", "b": "磨"}, ["ab"]), change))
    assert (page.text, page.flags) == ("水磨", ("low_confidence", "unverified_text"))


def test_checking_the_text_leaves_the_page_as_it_was():
    scan = open_document(mismapped({"8": "3"}, content=f"1 0 0 rg {SECRET}")).scan(1)
    before = scan.pixels(colour=True)
    assert scan.text_layer()
    assert (scan.pixels(colour=True) == before).all()


@pytest.mark.parametrize(
    ("rows", "font"),
    [(["第二页，口口相传"], "NotoSansCJK-Regular.ttc"), (["Lazy LULL 7 L Lot"], "DejaVuSans-ExtraLight.ttf")],
)
def test_a_glyph_without_ink_in_its_middle_shows(read, rows, font):
    assert read(embedded({}, rows, font)).text.splitlines() == rows


@pytest.mark.parametrize(
    ("seen", "text"),
    [
        ("(הקידב) 2026-ב םלוע םולש", "שלום עולם ב-2026 (בדיקה)"),
        (".₪76.20 ךסב Mill Ltd לש תינובשח", "חשבונית של Mill Ltd בסך ₪76.20."),
        ("He wrote םלוע םולש on the door", "He wrote שלום עולם on the door"),
    ],
)
def test_right_to_left_text_is_ordered_by_its_places(read, seen, text):
    assert read(embedded({}, [seen], "DejaVuSans.ttf")).text == text


@pytest.mark.parametrize(
    ("rows", "font", "lang", "claims"),
    [
        (RUSSIAN, "DejaVuSerif-Bold.ttf", "rus", {"м": "ш"}),
        (RUSSIAN, "LiberationMono-Regular.ttf", "rus+eng", {"к": "ж", "я": "ф"}),
        (CHINESE, "NotoSerifCJK-Bold.ttc", "chi_sim", {"秋": "春"}),
        (("임차인은 매월 말일까지 차임을", "임대인에게 지급하여야 한다"), "NotoSansCJK-Bold.ttc", "kor", {"급": "불"}),
    ],
)
def test_a_few_wrong_letters_of_another_script(read, rows, font, lang, claims):
    honest, wrong = (read(embedded(each, rows, font), lang=lang) for each in ({}, claims))
    assert (tuple(honest.text.splitlines()), honest.confidence) == (rows, 1)
    assert wrong.text == honest.text
    assert wrong.confidence < 1


@pytest.mark.parametrize("size", [5, 6.5])
def test_small_print_keeps_its_thin_letters(read, size):
    rows = ["all bills fall due in April, I will lift it"] * 14
    content = " ".join(typeset([row], 20 + 0.053 * at, 180 - 12 * at, size) for at, row in enumerate(rows))
    assert read(pdf(content)).text.splitlines() == rows
