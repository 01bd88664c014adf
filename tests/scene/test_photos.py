import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from PIL import Image

import inkmill
from examples.make_photos import brick_wall, hang
from harness.servers import INKMILL
from inkmill.errors import SetupError, UsageError
from inkmill.vision.boxes import overlaps

PHOTOS = Path(__file__).parents[2] / "examples/photos"
SHOP = "Harbour Books\nOpen daily 9:30-17:00\nClosed on Sundays"
either_detector = pytest.mark.parametrize("detector", ["network", "regions"])


def read(image, path, **options):
    image.save(path)
    (page,) = inkmill.read(path, "scene", **options)
    return page


def sign(*lines, size=60, face="LiberationSans-Bold.ttf"):
    wall = brick_wall(np.random.default_rng(3))
    return wall, hang(wall, (200, 250), (240, 240, 235), "navy", size, lines, face)


@either_detector
def test_signs_are_read_through_shadow_and_glare_and_a_bare_wall_is_blank(detector):
    shop, wall = inkmill.read(PHOTOS, "scene", detector=detector)
    assert shop.text == SHOP
    assert (wall.status, wall.text, wall.regions) == ("blank", "", ())


@either_detector
def test_words_lie_in_order_inside_their_line(tmp_path, detector):
    image, box = sign("Fire exit only")
    line, *words = read(image, tmp_path / "a.png", detector=detector).regions
    assert overlaps(np.array([line.box]), np.array([box])) > 0.7
    assert [(word.text, word.parent) for word in words] == [("Fire", line.id), ("exit", line.id), ("only", line.id)]
    assert line.box[0] <= words[0].box[0] < words[0].box[2] <= words[1].box[0] < words[2].box[2] <= line.box[2]


@either_detector
@pytest.mark.parametrize("character", "7B")
def test_a_lone_digit_or_letter_is_kept(tmp_path, detector, character):
    assert read(sign(character, size=150)[0], tmp_path / "a.png", detector=detector).text == character


def test_a_tilted_sign_is_read(tmp_path):
    assert read(sign("Station Road")[0].rotate(14), tmp_path / "a.png").text == "Station Road"


def test_a_code_is_not_bent_to_a_word(tmp_path):
    assert read(sign("HOUZE", "KX47 TRW")[0], tmp_path / "a.png").text == "HOUZE\nKX47 TRW"


def test_a_phone_photo_stored_sideways_has_boxes_on_the_upright_picture(tmp_path):
    image, box = sign("Market Street")
    exif = Image.Exif()
    exif[0x0112] = 6
    image.resize((3840, 2880)).rotate(90, expand=True).save(tmp_path / "a.jpg", exif=exif)
    (page,) = inkmill.read(tmp_path / "a.jpg", "scene")
    assert (page.text, page.width, page.height) == ("Market Street", 3840, 2880)
    assert overlaps(np.array([page.regions[0].box]), 4 * np.array([box])) > 0.7


@pytest.mark.parametrize(
    ("lang", "face", "line"),
    [("rus", "LiberationSans-Bold.ttf", "Библиотека"), ("chi_sim", "NotoSansCJK-Bold.ttc", "安全出口")],
)
def test_other_scripts_go_to_tesseract_and_latin_stays_with_the_reader(tmp_path, lang, face, line):
    assert read(sign(line, "Library", face=face)[0], tmp_path / "a.png", lang=lang).text == f"{line}\nLibrary"


@pytest.mark.parametrize("turn", [0, 90, 270])
def test_a_crop_is_read_with_its_case_even_on_end(tmp_path, turn):
    image, box = sign("McRae's")
    crop = image.crop(np.add(box, [-8, -8, 8, 8]).tolist()).rotate(turn, expand=True)
    assert read(crop, tmp_path / "a.png", crops=True).text == "McRae's"


@pytest.mark.parametrize("options", [{}, {"detector": "regions"}, {"crops": True}])
@pytest.mark.parametrize("size", [(1, 1), (3000, 2), (2, 3000), (300, 200)])
def test_plain_pictures_of_any_shape_are_blank(tmp_path, size, options):
    assert read(Image.new("L", size, 128), tmp_path / "a.png", **options).status == "blank"


def test_wrong_options_are_refused_at_once():
    with pytest.raises(UsageError, match="network or regions"):
        inkmill.read(PHOTOS, "scene", detector="mser")
    with pytest.raises(SetupError, match="tesseract-ocr-xyz"):
        inkmill.read(PHOTOS, "scene", lang="xyz")


@either_detector
def test_celery_gives_the_rows_of_the_embedded_runner(tmp_path, redis_url, spawn, detector):
    spawn("worker", "--broker", redis_url)
    for name, flags in (("here", []), ("there", ["--broker", redis_url])):
        subprocess.run(
            [*INKMILL, "run", "scene", PHOTOS, "--out", tmp_path / name, "--detector", detector, *flags], check=True
        )
    here, there = (pq.read_table(tmp_path / name / "regions") for name in ("here", "there"))
    assert here.equals(there)
    assert "Harbour" in here["text"].to_pylist()


def test_results_can_be_searched_and_exported(tmp_path):
    subprocess.run([*INKMILL, "run", "scene", PHOTOS, "--out", tmp_path / "out"], check=True)
    for kind in ("text", "alto", "pdf"):
        subprocess.run([*INKMILL, "export", tmp_path / "out", "--format", kind, "--out", tmp_path / kind], check=True)
    assert SHOP in (tmp_path / "text/photos.txt").read_text("utf-8")
    assert "shop.jpg" in subprocess.check_output([*INKMILL, "search", tmp_path / "out", "sundays"], text=True)


def test_real_photographs_that_training_left_out(tmp_path, shared_data):
    from inkmill_training.scene.dataset import is_held_out

    rows = map(json.loads, (shared_data / "scene/train/truth.jsonl").read_text("utf-8").splitlines())
    rows = [row for row in rows if row["source"] == "icdar2003-train" and is_held_out(Path(row["image"]).stem)]
    for row in rows:
        shutil.copy(shared_data / "scene/train" / row["image"], tmp_path)
    texts = {page.document: page.text.lower() for page in inkmill.read(tmp_path, "scene")}
    found = [word["text"].lower() in texts[Path(row["image"]).name] for row in rows for word in row["words"]]
    assert np.mean(found) > 0.7
