"""Pages other than plain woodblock, set here in a plain font."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from rapidfuzz.distance import Levenshtein

import inkmill
from inkmill.books.alphabet import Script, script_of
from inkmill.books.detection import first_pixels
from inkmill.books.leaf_number import parse_number
from inkmill.books.pipeline import Books
from inkmill.decode import open_document
from inkmill.nets.detection import Detections
from inkmill.nets.models import Models
from inkmill.page import UNREADABLE
from inkmill.vision.boxes import centres, hull
from inkmill_training.synthesis.fonts import find_font, load_font

SIZE = 36
PROSE = [
    "北冥有魚，其名為鯤。鯤之大，",
    "不知其幾千里也。化而為鳥，其",
    "名為鵬。鵬之背，不知其幾千里",
    "也；怒而飛，其翼若垂天之雲。",
]
VERSE = ["國破山河在", "城春草木深", "感時花濺淚", "恨別鳥驚心", "烽火連三月", "家書抵萬金", "白頭搔更短", "渾欲不勝簪"]


@pytest.fixture
def paper():
    return Image.new("L", (720, 900), 225)


def write(paper, lines, x, y, step, pitch, size=SIZE, fill=30):
    """`step` leads from one character to the next, and `pitch` from one line to the next."""
    font, draw = load_font(find_font("NotoSerifCJK-Regular.ttc", "fonts-noto-cjk"), size, 3), ImageDraw.Draw(paper)
    for row, line in enumerate(lines):
        for place, character in enumerate(line):
            draw.text(
                tuple(np.add((x, y), np.multiply(step, place) + np.multiply(pitch, row))), character, fill, font, "mm"
            )


def write_columns(paper, lines, top=120, **options):
    write(paper, lines, 600, top, (0, 40), (-60, 0), **options)


def body_lines(page):
    return [region for region in page.regions if region.kind == "line" and region.label == "body"]


def test_a_horizontal_page_is_read_across_with_its_punctuation(paper, read_image):
    write(paper, PROSE * 2, 100, 200, (38, 0), (0, 62))
    page = read_image(np.array(paper))
    assert Levenshtein.distance(page.text, "\n".join(PROSE * 2)) <= 3
    assert {line.details["direction"] for line in body_lines(page)} == {"ltr"}


@pytest.mark.parametrize(("x", "step", "pitch"), [(200, (50, 0), (0, 50)), (550, (0, 50), (-50, 0))])
def test_the_language_tells_which_way_a_square_grid_reads(paper, read_image, x, step, pitch):
    write(paper, VERSE, x, 200, step, pitch)
    assert Levenshtein.distance(read_image(np.array(paper)).text, "\n".join(VERSE)) <= 1


def test_a_heading_and_two_tiers_are_three_blocks(paper, read_image):
    write(paper, ["杜工部詩集"], 580, 110, (-90, 0), (0, 0), size=48)
    write_columns(paper, VERSE, top=200)
    write_columns(paper, VERSE[::-1], top=440)
    for y in (55, 160, 400, 640):
        ImageDraw.Draw(paper).line((140, y, 640, y), 30, 3)
    page = read_image(np.array(paper))
    assert page.text.split() == ["杜工部詩集", *VERSE, *VERSE[::-1]]
    assert [(line.details["block"], line.details["direction"]) for line in body_lines(page)] == (
        [(0, "rtl")] + [(1, "ttb")] * 8 + [(2, "ttb")] * 8
    )


def test_a_passage_cut_white_on_black_is_read(paper, read_image):
    columns = [first + second for first, second in zip(VERSE, VERSE[::-1], strict=True)]
    write_columns(paper, columns)
    image = np.array(paper)
    image[100:380, 455:505] = 255 - image[100:380, 455:505]
    assert read_image(image).text.split() == columns


def test_three_keeps_its_top_stroke_wherever_it_lies_on_the_page(paper, read_image):
    columns, misread = ["烽火連三月對影成三人", "白髮三千丈家書抵萬金"] * 4, 0
    for top in range(120, 128):
        write_columns(sheet := paper.copy(), columns, top)
        misread += Levenshtein.distance(read_image(np.array(sheet)).text, "\n".join(columns))
    assert misread <= 3


def test_pages_whose_recuts_share_a_batch_read_as_they_do_alone(paper, read_image, tmp_path):
    sheets = [paper.copy() for _ in range(5)]
    for top, sheet in enumerate(sheets[1:], 120):
        write_columns(sheet, VERSE[top % 4 :] + ["白髮三千丈"] * 2, top)
    sheets[0].save(tmp_path / "volume.tif", save_all=True, append_images=sheets[1:])
    together = [page.regions for page in inkmill.read(tmp_path / "volume.tif")]
    alone = [read_image(np.array(sheet)).regions for sheet in sheets]
    assert [[each.box for each in page] for page in together] == [[each.box for each in page] for page in alone]


def test_digits_and_latin_among_han_are_read_as_themselves(paper, read_image):
    write(paper, PROSE, 100, 200, (38, 0), (0, 62))
    write(paper, ["此書刊於"], 100, 448, (38, 0), (0, 0))
    ImageDraw.Draw(paper).text(
        (245, 448), "London 1898", 30, load_font(find_font("LiberationSerif-Regular.ttf", ""), SIZE), "lm"
    )
    assert read_image(np.array(paper)).text.endswith("此書刊於London 1898")


@pytest.mark.parametrize("line", ["むかしをとこありけるみやこのはなざかり", "나랏말싸미듕귁에달아문자와로서르사맛디"])
def test_another_script_is_flagged_and_not_passed_off_as_han(paper, read_image, line):
    write_columns(paper, [line[:17]] * 8)
    page = read_image(np.array(paper))
    han = [c for c in page.text if c not in f"\n{UNREADABLE}" and script_of(c) == Script.HAN]
    assert "other_script" in page.flags and page.confidence < 0.3 and len(han) <= 16


def test_a_ruler_and_a_label_on_the_scanner_bed_are_not_read(leaves, read_image):
    image, truth = leaves[1]
    bed = Image.fromarray(cv2.copyMakeBorder(image, 50, 200, 80, 80, cv2.BORDER_CONSTANT, value=130))
    draw = ImageDraw.Draw(bed)
    draw.rectangle((0, 1200, 960, 1260), 240)
    draw.rectangle((200, 1275, 760, 1335), 250)
    for number, x in enumerate(range(20, 960, 60), 10):
        draw.line((x, 1200, x, 1220), 20, 2)
        draw.text((x, 1238), str(number), 20, font_size=24, anchor="mm")
    write(bed, ["某縣圖書館藏善本第二十號"], 240, 1305, (40, 0), (0, 0), size=32)
    assert read_image(np.array(bed)).text == truth


def test_a_page_too_blurred_to_read_says_so(leaves, read_image):
    image, truth = leaves[1]
    page = read_image(cv2.GaussianBlur(image, (0, 0), 5))
    assert page.flags
    assert page.confidence == pytest.approx(Levenshtein.normalized_similarity(page.text, truth), abs=0.3)


@settings(derandomize=True, max_examples=100)
@given(st.integers(1, 999))
def test_a_leaf_number_in_any_notation(number):
    digits = [" 一二三四五六七八九"[int(digit)] for digit in f"{number:03}"]
    spelled = "".join(digit + unit for digit, unit in zip(digits, ("百", "十", ""), strict=True) if digit != " ")
    positional = "".join(digits).lstrip().replace(" ", "〇")
    for text in (
        spelled,
        spelled.removeprefix("一") if 9 < number < 20 else spelled.replace("二十", "廿"),
        positional,
        str(number),
    ):
        assert parse_number(text) == number


@pytest.mark.parametrize("text", ["", "卷三", "十十", "十百", "二三十", "12345"])
def test_what_is_no_leaf_number(text):
    assert parse_number(text) is None


def test_a_grey_watermark_neither_enters_the_text_nor_spoils_it(paper, read_image):
    columns = [first + second for first, second in zip(VERSE, VERSE[::-1], strict=True)]
    write(paper, ["某大學圖書館珍藏"] * 2, 230, 200, (44, 0), (0, 160), size=40, fill=165)
    write_columns(paper, columns)
    assert Levenshtein.distance(read_image(np.array(paper)).text, "\n".join(columns)) <= 1


def circled(paper, colour):
    """Verse in columns, with a circle at the lower right of each fifth character."""
    page = paper.convert("RGB")
    write_columns(
        page, [first + second for first, second in zip(VERSE, VERSE[1:] + VERSE[:1], strict=True)], fill="#1e1e1e"
    )
    for column in range(len(VERSE)):
        for row in (4, 9):
            x, y = 622 - 60 * column, 134 + 40 * row
            ImageDraw.Draw(page).ellipse((x - 5, y - 5, x + 5, y + 5), outline=colour, width=2)
    return np.array(page)


def test_printed_circles_are_read_and_a_readers_coloured_ones_are_not(paper, read_image):
    lines = [f"{first}。{second}。" for first, second in zip(VERSE, VERSE[1:] + VERSE[:1], strict=True)]
    assert Levenshtein.distance(read_image(circled(paper, "#1e1e1e")).text, "\n".join(lines)) <= 2
    for colour in ("#c82014", "#1420c8"):
        assert Levenshtein.distance(read_image(circled(paper, colour)).text, "\n".join(lines).replace("。", "")) <= 1


def test_red_strokes_spoil_no_black_character_and_red_text_is_still_read(paper, read_image):
    page = paper.convert("RGB")
    write_columns(page, VERSE[:4], fill="#1e1e1e")
    write(page, VERSE[4:], 360, 120, (0, 40), (-60, 0), fill="#c82014")
    clean = np.array(page)
    for x in range(420, 601, 60):
        ImageDraw.Draw(page).line((x - 6, 100, x + 6, 300), "#c82014", 5)
    assert Levenshtein.distance(read_image(np.minimum(clean, page)[..., ::-1]).text, "\n".join(VERSE)) <= 1


def test_the_small_classifier_passes_on_a_rare_look_alike(paper, read_image):
    lines = ["伏羲氏舂米春", "戍卒與戊戌年", "鳴呼嗚呼哀哉", "荼毒與茶水也"]
    write_columns(paper, lines)
    assert read_image(np.array(paper)).text == "\n".join(lines)


@pytest.mark.parametrize("fault", ["cut in two", "joined", "top stroke lost"])
def test_a_wrong_cut_is_mended(paper, fault):
    write_columns(paper, VERSE)
    books = Books(Models())
    with open_document(cv2.imencode(".png", np.array(paper))[1].tobytes()) as document:
        (view,) = books.locator.locate([document.scan(1)], [first_pixels(document.scan(1))])
    right, scale = view.sure, len(view.image) / paper.height

    def index_of(column, row):
        return np.abs(centres(right.boxes) / scale - (600 - 60 * column, 120 + 40 * row)).sum(1).argmin()

    places = {"cut in two": [(3, 3)], "joined": [(3, 3), (3, 4)], "top stroke lost": [(4, 3)]}
    wrong = [index_of(*place) for place in places[fault]]
    x0, y0, x1, y1 = hull(right.boxes[wrong])
    boxes = {
        "cut in two": [[x0, y0, x1, (y0 + y1) / 2], [x0, (y0 + y1) / 2, x1, y1]],
        "joined": [[x0, y0, x1, y1]],
        "top stroke lost": [[x0, y0 + 0.27 * (y1 - y0), x1, y1]],
    }[fault]
    faulty = Detections(np.array(boxes), np.full(len(boxes), 0.55), right.class_shares[[wrong[0]] * len(boxes)])
    found = Detections.joined([right.take(np.delete(np.arange(len(right)), wrong)), faulty])
    readings = books.reader.read(view.crops(books.segmenter([replace(view, found=found)])[0].found))
    assert sorted(books.reader.alphabet[index] for index in readings.classes[:, 0]) == sorted("".join(VERSE))
