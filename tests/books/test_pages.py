import json
import subprocess
import sys

import cv2
import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein

import inkmill
from inkmill.page import UNREADABLE
from inkmill.variants import fold
from inkmill_training.books.synthesis.pictures import picture


def errors(page, truth):
    return Levenshtein.distance(page.text, truth)


def of_kind(page, kind):
    return [region for region in page.regions if region.kind == kind]


def test_reads_body_and_notes_in_order_and_keeps_the_fold_out_of_the_text(leaves, read_image):
    image, truth = leaves[1]
    page = read_image(image)
    glyphs = of_kind(page, "glyph")
    assert page.text == truth
    assert (page.status, page.rotation, page.flags) == ("ok", 0, [])
    assert "".join(g.text for g in glyphs if g.details == {"row": "right"}) == "巧好道治也千乘"
    assert "".join(g.text for g in glyphs if g.details == {"row": "left"}) == "令善諸侯之國"
    assert "".join(g.text for g in glyphs if g.label == "margin").startswith("論語卷一")
    assert page.details == {"leaf": "2"} and page.confidence > 0.97


def test_regions_are_consistent(leaves, read_image):
    page = read_image(leaves[0][0])
    glyphs, lines = of_kind(page, "glyph"), of_kind(page, "line")
    assert len({region.id for region in page.regions}) == len(page.regions)
    assert [glyph.order for glyph in glyphs] == list(range(len(glyphs)))
    assert [line.text for line in lines] == ["".join(g.text for g in glyphs if g.parent == line.id) for line in lines]
    assert all(0 <= g.box[0] < g.box[2] <= page.width and 0 <= g.box[1] < g.box[3] <= page.height for g in glyphs)
    assert all(0 <= g.confidence <= 1 and g.alternatives and g.text not in g.alternatives for g in glyphs)


@pytest.mark.parametrize("scale", [0.5, 5])
def test_any_resolution(leaves, read_image, scale):
    image, truth = leaves[1]
    page = read_image(cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA))
    assert errors(page, truth) <= 2
    assert np.allclose(of_kind(page, "glyph")[0].box, np.multiply((676, 160, 728, 212), scale), atol=10 * scale)


def test_characters_hundreds_of_pixels_wide(leaves, read_image):
    assert read_image(cv2.resize(leaves[1][0][156:322, 668:734], None, fx=7, fy=7)).text == "孝弟也"


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_turned_page_is_set_upright(leaves, read_image, turns):
    image, truth = leaves[1]
    page = read_image(np.rot90(image, turns))
    assert (page.rotation, page.height, page.width) == (90 * turns, *image.shape)
    assert errors(page, truth) <= 1
    assert read_image(np.rot90(image, turns), rotate=False).rotation == 0


@pytest.mark.parametrize("degrees", [-6, 3])
def test_a_page_askew(leaves, read_image, degrees):
    image, truth = leaves[1]
    turn = cv2.getRotationMatrix2D((400, 560), -degrees, 0.9)
    page = read_image(cv2.warpAffine(image, turn, image.shape[::-1], borderValue=210))
    assert page.skew == pytest.approx(degrees, abs=0.6)
    assert errors(page, truth) <= 2


def test_white_on_black(leaves, read_image):
    image, truth = leaves[1]
    assert errors(read_image(255 - image), truth) <= 1


def test_a_spread_reads_right_half_first(leaves, read_image):
    (first, first_text), (second, second_text) = leaves
    assert errors(read_image(np.hstack([second, first])), f"{first_text}\n{second_text}") <= 4


def test_four_up_reads_the_upper_leaf_first(leaves, read_image):
    (first, one), (second, two) = leaves
    page = read_image(np.vstack([np.hstack([second, first])[100:1080], np.hstack([first, second])[100:1080]]))
    assert errors(page, f"{one}\n{two}\n{two}\n{one}") <= 8


def test_a_scroll_loses_nothing_between_tiles(leaves, read_image):
    image, truth = leaves[1]
    assert errors(read_image(np.tile(image[:, 132:740], 9)), "\n".join([truth] * 9)) <= 9


@pytest.mark.parametrize("shape", [(1100, 800), (1, 1), (3, 2000), (2000, 3)])
def test_bare_paper_is_blank(read_image, shape):
    page = read_image(np.random.default_rng(0).normal(210, 4, shape).astype(np.uint8))
    assert (page.status, page.text, list(page.regions)) == ("blank", "", [])


def test_a_blotted_character_keeps_its_place_and_is_doubted(leaves, read_image):
    image, truth = leaves[1]
    blotted = image.copy()
    strokes = np.random.default_rng(0).integers((604, 384), (648, 430), (14, 2), np.int32)
    cv2.polylines(blotted, [strokes], False, 40, 3)
    page = read_image(blotted)
    assert len(page.text) == len(truth)
    doubted = min((g for g in of_kind(page, "glyph") if g.label != "margin"), key=lambda glyph: glyph.confidence)
    assert doubted.box[0] < 626 < doubted.box[2] and doubted.box[1] < 407 < doubted.box[3]
    assert doubted.text == UNREADABLE or doubted.confidence < 0.9


def test_a_picture_is_a_region_and_no_text(read_image):
    woodcut = np.pad(picture(np.random.default_rng(1), (700, 500), 36), [(200, 200), (150, 150)])
    page = read_image(215 - woodcut // 3 * 2)
    assert (page.status, page.text) == ("ok", "")
    assert of_kind(page, "picture")


def test_ink_of_an_unknown_kind_is_neither_text_nor_blank(read_image):
    rng, rings = np.random.default_rng(0), np.full((1100, 800), 215, np.uint8)
    for centre in rng.integers((150, 200), (650, 900), (60, 2)).tolist():
        for radius in range(8, 60, 8):
            cv2.ellipse(rings, centre, (radius, radius // 2), centre[0], 0, 200, 40, 2)
    page = read_image(rings)
    assert (page.status, page.text) == ("ok", "")


def test_crops_are_read_as_one_character(leaves, read_image):
    page = read_image(leaves[1][0][158:214, 672:732], crops=True)
    assert (page.text, len(of_kind(page, "glyph"))) == ("孝", 1)


def test_a_page_reads_the_same_alone_and_in_a_batch(request):
    folder = request.config.rootpath / "examples/book"
    assert list(inkmill.read(folder))[1] == next(inkmill.read(folder / "leaf-2.jpg"))


def test_reading_imports_no_torch_and_opens_no_socket(request, tmp_path):
    script = """
import os, sys
events, watched = [], ("socket.", "urllib.", "os.fork", "subprocess.")
sys.addaudithook(lambda event, _: event.startswith(watched) and events.append(event))
import inkmill
assert next(inkmill.read(sys.argv[1], device="cpu")).text
assert not [name for name, module in sys.modules.items() if module and (name == "torch" or "telemetry" in name)]
assert not events and not os.listdir(os.environ["HOME"]), events
"""
    command = [sys.executable, "-c", script, request.config.rootpath / "examples/book"]
    subprocess.run(command, check=True, env={"HOME": str(tmp_path)})


def test_real_pages_of_books_left_out_of_training(shared_data):
    rows = map(json.loads, (shared_data / "books/train/truth.jsonl").read_text("utf-8").splitlines())
    pairs = [
        [
            list(map(fold, text.replace("。", "")))  # The truth leaves out the printed circles.
            for text in (row["text"], next(inkmill.read(shared_data / "books/train" / row["image"])).text)
        ]
        for row in rows
        if row["source"] == "thang-nghiem"
    ]
    assert sum(Levenshtein.distance(*pair) for pair in pairs) < 0.05 * sum(len(true) for true, _ in pairs)


def test_models_that_the_first_release_wrote_still_read(request, leaves, read_image, tmp_path):
    for name in ("characters", "glyphs", "context"):
        command = ["git", "show", f"20cccc9:pipelines/inkmill/weights/{name}.safetensors"]
        shown = subprocess.run(command, cwd=request.config.rootpath, capture_output=True, check=False)
        if shown.returncode:
            pytest.skip("This clone lacks the first release's commit.")
        (tmp_path / f"{name}.safetensors").write_bytes(shown.stdout)
    image, truth = leaves[1]
    assert errors(read_image(image, models=tmp_path), truth) <= 1


def test_the_class_for_no_character_never_reaches_the_text(shared_data):
    (page,) = inkmill.read(shared_data / "books/train/images/thang-nghiem_n13.jpg")
    assert "".join(f"{region.text or ''}{''.join(region.alternatives)}" for region in page.regions).isprintable()
