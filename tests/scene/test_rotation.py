"""Text that is upside down or on its side."""

import subprocess

import numpy as np
import pypdfium2
import pytest
from lxml import etree
from PIL import Image

from examples.make_photos import brick_wall, hang
from harness.servers import INKMILL
from inkmill.editing.edits import Change
from inkmill.editing.text import TextEditor
from inkmill.pipeline import declarations_of
from inkmill.vision.boxes import centres, overlaps
from tests.scene.test_photos import PHOTOS, SHOP, read, sign

DIRECTIONS = {90: "btt", 180: "rtl", 270: "ttb"}
STEPS = {90: (0, -1), 180: (-1, 0), 270: (0, 1)}


def with_rotated_sign(rotation, size=36):
    """A photo with an upright sign and a rotated one, and the box of the second."""
    photo, _ = sign("Market Street")
    wall, box = sign("Staff entrance", size=size)
    board = wall.crop(np.add(box, [-12, -12, 12, 12]).tolist()).rotate(rotation, expand=True)
    photo.paste(board, (640, 380))
    return photo, (652, 392, 628 + board.width, 368 + board.height)


@pytest.mark.parametrize("rotation", DIRECTIONS)
def test_a_rotated_photo_reads_as_the_upright_one(tmp_path, rotation):
    photo = Image.open(PHOTOS / "shop.jpg")
    upright, page = (read(photo.rotate(each, expand=True), tmp_path / "a.png") for each in (0, rotation))
    assert (page.text, page.rotation, (page.width, page.height), page.flags) == (SHOP, rotation, photo.size, ())
    boxes = [np.array([region.box for region in each.regions]) for each in (upright, page)]
    assert overlaps(*boxes).diagonal().min() > 0.6
    assert not any(region.details for region in page.regions)


@pytest.mark.parametrize("size", [20, 40])
@pytest.mark.parametrize("rotation", DIRECTIONS)
def test_a_rotated_line_is_read_in_an_upright_photo(tmp_path, rotation, size):
    photo, box = with_rotated_sign(rotation, size)
    page = read(photo, tmp_path / "a.png")
    assert (page.text, page.rotation) == ("Market Street\nStaff entrance", 0)
    line, first, second = page.regions[-3:]
    assert line.details == {"direction": DIRECTIONS[rotation], "rotation": rotation}
    assert overlaps(np.array([line.box]), np.array([box])) > 0.6
    axis = int(rotation != 180)
    assert (first.box[axis] < second.box[axis]) == (rotation == 270)


@pytest.mark.parametrize("text", ["NO", "906", "SOS", "MOM"])
def test_a_sign_that_reads_either_way_up_is_left_upright(tmp_path, text):
    page = read(sign(text, size=90)[0], tmp_path / "a.png")
    assert (page.text, page.rotation) == (text, 0)


def test_upright_letters_that_run_down_are_one_line(tmp_path):
    wall = brick_wall(np.random.default_rng(3))
    hang(wall, (400, 100), (240, 240, 235), "navy", 70, "HOTEL", "LiberationSans-Bold.ttf")
    page = read(wall, tmp_path / "a.png")
    assert (page.text, page.rotation, page.regions[0].details) == ("HOTEL", 0, {"direction": "ttb"})


def test_a_column_of_digits_stays_a_list(tmp_path):
    assert read(sign("4", "3", "2")[0], tmp_path / "a.png").text == "4\n3\n2"


def test_text_that_reads_in_no_rotation_flags_its_photo(tmp_path):
    photo, box = sign("国家图书馆欢迎读者", face="NotoSansCJK-Bold.ttc")
    page = read(photo, tmp_path / "a.png")
    assert page.status == "ok" and "unread_ink" in page.flags
    assert overlaps(np.array([page.regions[-1].box]), np.array([box])) > 0.6


@pytest.mark.parametrize("rotation", DIRECTIONS)
def test_a_word_typed_into_a_rotated_line_lies_where_it_reads(tmp_path, rotation):
    page = read(with_rotated_sign(rotation)[0], tmp_path / "a.png")
    editor = TextEditor(page, declarations_of("scene"))
    for edit in editor.edits_for(Change("insert", page.regions[-1].box, "entrance", "only")):
        assert editor.apply(edit, cautious=False)
    edited = editor.finished()
    assert edited.text == "Market Street\nStaff entrance only"
    boxes = {region.text: region.box for region in edited.regions}
    assert tuple(np.sign(centres(np.array(boxes["only"])) - centres(np.array(boxes["entrance"])))) == STEPS[rotation]
    assert page.regions[-3].details in [region.details for region in edited.regions]


def test_rotated_lines_are_exported_and_found(tmp_path):
    (tmp_path / "photos").mkdir()
    for rotation in DIRECTIONS:
        with_rotated_sign(rotation)[0].save(tmp_path / f"photos/{rotation}.jpg", quality=95)
    sign("国家图书馆欢迎读者", face="NotoSansCJK-Bold.ttc")[0].save(tmp_path / "photos/unread.jpg")

    def inkmill_says(*arguments):
        return subprocess.check_output([*INKMILL, *arguments], cwd=tmp_path, text=True)

    inkmill_says("run", "scene", "photos", "--out", "out", "--workers", "1")
    for kind in ("alto", "page", "hocr", "pdf"):
        inkmill_says("export", "out", "--format", kind, "--out", kind)
    found = inkmill_says("search", "out", "staff entrance")
    for rotation in DIRECTIONS:
        assert f"{rotation}.jpg" in found
        alto, page, hocr = (
            etree.parse(next((tmp_path / kind).rglob(f"{rotation}.*"))) for kind in ("alto", "page", "hocr")
        )
        assert alto.xpath("//@ROTATION") == [str(rotation)]
        assert [int(angle) % 360 for angle in page.xpath("//@orientation")] == [rotation]
        assert f"textangle {rotation}".encode() in etree.tostring(hocr)
        start, end = (np.array(point.split(","), int) for point in alto.xpath("//@BASELINE")[-1].split())
        assert tuple(np.sign(end - start)) == STEPS[rotation]
    pages = pypdfium2.PdfDocument(next((tmp_path / "pdf").rglob("*.pdf")))
    assert sum("Staff entrance" in page.get_textpage().get_text_range() for page in pages) == len(DIRECTIONS)
