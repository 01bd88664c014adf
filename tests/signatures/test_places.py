"""The parts of the place finder."""

import numpy as np
import pytest

from inkmill.nets.detection import Detections
from inkmill.nets.models import Models
from inkmill.ocr.engines import choose_ocr
from inkmill.scene.recognition import StripReader
from inkmill.signatures.places.contents import Evidence, deciding_rule
from inkmill.signatures.places.cues import CELL_HEIGHT, CELL_WIDTH, CUES, bits_of, cue_bit, cues_of, with_cues
from inkmill.signatures.places.detection import CONTENTS, averaged_maps
from inkmill.signatures.places.finder import DETECTOR_AREA, PlaceFinder
from inkmill.signatures.places.marks import decode_marks, find_marks
from inkmill.signatures.places.phrases import Phrase, read_phrases
from inkmill.signatures.places.rescoring import labelled_rules, rescored
from inkmill.signatures.places.selection import likely_places, proposed_places
from inkmill.signatures.places.writing import is_faint, transcribed
from inkmill.vision.boxes import overlaps
from inkmill.vision.imaging import resized, scale_to_area
from inkmill.words import Word
from inkmill_training.signatures.dataset import SignatureDataset
from inkmill_training.signatures.synthesis import pen, stamps
from inkmill_training.signatures.synthesis.canvas import PageCanvas
from inkmill_training.signatures.synthesis.refilling import blank_of
from inkmill_training.signatures.synthesis.sections import synthetic_sections
from tests.signatures.drafts import SIGNATURE

OCR = choose_ocr(Models())
READER = StripReader(Models().network("scene-words"))

FONT = "LiberationSerif-Regular"
LINES = np.array([[195, 750, 560, 807], [745, 750, 1110, 807]])


def two_blocks():
    canvas = PageCanvas(np.full((1650, 1275), 255, np.uint8))
    canvas.print(
        "The parties have signed this agreement on the dates that stand beneath their names.", 150, 600, FONT, 23
    )
    for x, party in ((150, "ALDER WORKS LLC"), (700, "BIRCH SUPPLY, INC.")):
        canvas.print(party, x, 700, FONT, 23)
        for row, label in enumerate(("By:", "Name:", "Title:", "Date:")):
            canvas.rule(canvas.print(label, x, 800 + 55 * row, FONT, 23), x + 410, 803 + 55 * row)
    return canvas


def phrase_at(text, x, y):
    return Phrase.of([Word(word, (x + 60 * at, y, x + 50 + 60 * at, y + 18)) for at, word in enumerate(text.split())])


def proposals(boxes, scores, content="empty"):
    shares = np.tile(np.equal(CONTENTS, content), (len(scores), 1)).astype(float)
    return Detections(np.reshape(boxes, (-1, 4)).astype(float), np.array(scores), shares)


def found_on(canvas, **options):
    finder = PlaceFinder(Models(), OCR)
    return finder.find(canvas.image, None, finder.propose(canvas.image, None), **options)


@pytest.mark.parametrize(
    ("word", "cue"),
    [("By:", "by"), ("Signatnre", "sign"), ("法定代表人（签字）：", "sign"), ("М.П.", "seal"), ("By:/s/Ann", "typed")],
)
def test_a_word_has_its_kind(word, cue):
    assert bits_of(word) & cue_bit(cue)


def test_characters_that_a_reader_parted_are_one_word():
    cues = cues_of([Phrase.of([Word("签", (0, 0, 20, 20)), Word("字", (22, 0, 42, 20))])])
    assert cues.of_kind("sign").tolist() == [[0, 0, 42, 20]]


def test_a_cell_of_the_grid_has_a_pixel_for_each_cue():
    cues = cues_of([Phrase.of([Word("Date:", (16, 8, 40, 16))])])
    grid = with_cues(np.zeros((32, 64), np.uint8), cues, np.zeros((0, 4)))[..., 1] > 128
    cell = grid[8 : 8 + CELL_HEIGHT, 16 : 16 + CELL_WIDTH].ravel()
    assert {cue for cue, is_set in zip(CUES, cell, strict=True) if is_set} == {"word", "date", "capitalised", "colon"}
    assert grid.sum() == grid[8:16, 16:40].sum()


def test_only_the_wanted_part_of_a_scan_is_read():
    image = two_blocks().image
    left_block, sentence = np.array([[100, 680, 600, 860]]), np.array([[0, 570, 1275, 610]])
    assert [phrase.text for phrase in read_phrases(image, None, OCR, left_block)] == [
        "ALDER WORKS LLC",
        "By:",
        "Name:",
    ]
    assert read_phrases(image, None, OCR, sentence) == []
    assert read_phrases(image, None, OCR, sentence, prose=True)[0].text.startswith("The parties have")


@pytest.mark.parametrize(
    ("content", "probability", "pen_score", "rule"),
    [
        ("handwriting", 0.99, 0.8, "pen"),
        ("handwriting", 0.99, 0.3, "pen"),
        ("handwriting", 0.99, 0, "disagreement"),
        ("handwriting", 0.1, 0, "disagreement"),
        ("empty", 0.99, 0.8, "disagreement"),
        ("writing", 0.99, 0.8, "writing"),
        ("frame", 0.99, 0, "empty_frame"),
        ("empty", 0.01, 0, "blank"),
    ],
)
def test_no_network_signs_a_place_alone(content, probability, pen_score, rule):
    shares = dict.fromkeys(CONTENTS, 0.0) | {content: 1.0}
    assert deciding_rule(Evidence(shares, probability, pen_score, "", "", False, False)).name == rule


@pytest.mark.parametrize(
    ("read", "rule"),
    [
        ("Treasurer of Ald", "legible_writing"),
        ("7/15 2024", "legible_writing"),
        ("See attached", "legible_writing"),
        ("Ann Orel 12", "pen"),
    ],
)
def test_handwriting_that_reads_as_a_title_or_a_date_is_a_doubt(read, rule):
    shares = dict.fromkeys(CONTENTS, 0.0) | {"handwriting": 1.0}
    assert deciding_rule(Evidence(shares, 0.99, 0.8, read, read, False, False)).name == rule


@pytest.mark.parametrize("strength", [1, 0.35], ids=["black", "faint"])
def test_a_signed_place_and_an_empty_one_are_found(strength):
    canvas = two_blocks()
    canvas.add_ink(pen.fitted(SIGNATURE, 260, 80), 220, 740, strength)
    found = found_on(canvas)
    assert (overlaps(np.array([place.box for place in found.places]), LINES) > 0.4).tolist() == np.eye(2).tolist()
    assert [[mark.kind for mark in place.held] for place in found.places] == [["handwriting"], []]
    assert found.places[1].doubt is None


@pytest.mark.parametrize("seed", range(3))
def test_a_signature_under_a_seal_is_found_once_and_so_is_one_beside_it(seed):
    canvas = two_blocks()
    signed = np.array([canvas.add_ink(pen.fitted(SIGNATURE, 200, 62), x, 750) for x in (240, 790)])
    canvas.add_ink(pen.fitted(pen.seal(np.random.default_rng(seed)), 230, 230), 230, 670, 0.8)
    scale = scale_to_area(canvas.image, DETECTOR_AREA)
    pens, seals = find_marks(Models().network("signature-marks"), canvas.image, resized(canvas.image, scale), scale)
    assert len(seals) == 1
    assert (overlaps(signed, pens.boxes) > 0.5).sum(1).tolist() == [1, 1]


def test_an_empty_frame_of_a_signing_service_is_a_doubt():
    canvas = two_blocks()
    canvas.paste(stamps.framed(np.random.default_rng(3), None), 210, 812, 0.7)
    place = found_on(canvas).places[0]
    assert (place.held, place.rule) == ([], "empty_frame")


def test_a_given_box_stands_for_the_place_that_it_lies_on():
    given = LINES[:1] + 6.0
    assert [place.given for place in found_on(two_blocks(), given=given).places] == [0, None]
    assert [place.given for place in found_on(two_blocks(), given=given, only_given=True).places] == [0]


def test_blanking_a_place_leaves_its_rule_and_captions():
    canvas = two_blocks()
    canvas.add_ink(pen.fitted(SIGNATURE, 260, 70), 220, 745)
    blank = blank_of(canvas.image, LINES[0])
    x0, y0, x1, y1 = blank.area
    canvas.image[y0:y1, x0:x1][blank.erased] = 255
    assert abs(blank.base - 803) < 4
    assert ((canvas.image < 128) != (two_blocks().image < 128)).sum() < 150


@pytest.mark.parametrize("seed", range(8))
def test_synthetic_sections_are_seeded_and_have_ink_in_their_marked_places(seed):
    first, second = (synthetic_sections(SignatureDataset([], [], []), np.random.default_rng(seed)) for _ in "ab")
    assert np.array_equal(first.image, second.image)
    for (x0, y0, x1, y1), content in zip(first.boxes.clip(0).astype(int), first.contents, strict=True):
        assert content == "empty" or y1 >= len(first.image) or first.image[y0:y1, x0:x1].min() < 210


@pytest.mark.parametrize(
    ("label", "change"), [("Signature:", 1), ("By:", 1), ("Date:", -1), ("Signature date:", 0), ("Prepared by:", 0)]
)
def test_the_label_on_its_line_raises_or_lowers_a_place(label, change):
    places = proposals([[260, 60, 600, 104], [260, 160, 600, 204]], [0.5, 0.5])
    assert np.sign(rescored(places, [phrase_at(label, 100, 82)]).scores - 0.5).tolist() == [change, 0]


def test_a_caption_under_one_place_does_not_raise_another_beside_it():
    places = proposals([[100, 30, 300, 80], [320, 60, 600, 104]], [0.5, 0.4])
    raised, other = rescored(places, [phrase_at("Signature", 100, 82)]).scores
    assert raised > 0.8
    assert other == pytest.approx(0.4)


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("/s/ Ann Orel", 1),
        ("/s/ Ann Orel By: /s/ B. Tarn", 2),
        ("Name: /s/ Ann Orel", 0),
        ("x S/V.A.", 0),
        ("Signature: Ann Orel", 1),
        ("Signature: required", 0),
    ],
)
def test_a_conformed_signature_is_a_place_without_the_detector(text, count):
    assert len(proposed_places(proposals([], []), [phrase_at(text, 100, 82)])) == count


@pytest.mark.parametrize(
    ("text", "score", "count"), [("Witness", 0.85, 1), ("Points of contact", 0.85, 0), ("Points of contact", 0.99, 1)]
)
def test_a_lone_place_needs_a_word_of_signing_or_a_high_score(text, score, count):
    assert len(likely_places(proposals(LINES[:1], [score]), np.zeros((0, 4)), [phrase_at(text, 100, 82)])) == count


@pytest.mark.parametrize(("content", "count"), [("handwriting", 1), ("empty", 2)])
def test_a_tall_signature_signs_one_place_and_hides_no_empty_one(content, count):
    found = proposals([[100, 100, 400, 160], [100, 60, 300, 120]], [0.99, 0.9], content)
    assert len(likely_places(found, np.array([[120, 60, 300, 160]]), [])) == count


def test_maps_of_two_scales_are_averaged_at_the_same_point_of_the_page():
    first, larger = np.zeros((14, 8, 8), np.float32), np.ones((14, 16, 16), np.float32)
    larger[-1, 6:8, 10:12] = 9
    averaged = averaged_maps([first, larger], [1, 2])
    assert np.argwhere(averaged[-1] > 1).tolist() == [[3, 5]]
    assert not averaged[:5].any()


def test_the_rules_after_by_are_found_from_their_labels_alone():
    canvas = two_blocks()
    rules, _ = labelled_rules(canvas.image, [Phrase.of(line) for line in canvas.lines])
    assert (overlaps(rules, LINES) > 0.7).tolist() == np.eye(2).tolist()


def test_a_mark_is_read_through_its_rule_and_an_erased_one_is_faint():
    canvas = two_blocks()
    canvas.print("See attached", 220, 796, "Carlito-Italic", 40)
    canvas.add_ink(pen.fitted(SIGNATURE, 260, 50), 770, 750, 0.1)
    assert [transcribed(canvas.image, box, READER) for box in LINES] == ["see attached", ""]
    assert [is_faint(canvas.image, box) for box in LINES] == [False, True]
    canvas.print("Date: 4 May", 750, 758, FONT, 20)
    assert is_faint(canvas.image, LINES[1])


@pytest.mark.parametrize("font", ["Kristi", "DancingScript-Regular", "Havana-Regular"])
@pytest.mark.parametrize("title", ["Vice President", "Treasurer"])
def test_a_title_in_cursive_signs_nothing(title, font):
    canvas = two_blocks()
    canvas.add_ink(pen.cursive_line(np.random.default_rng(0), title, font, 50), 220, 755)
    place = found_on(canvas).places[0]
    assert (place.held, bool(place.doubt)) == ([], True)


def test_a_title_that_is_stamped_under_a_signature_is_not_what_the_mark_says():
    canvas = two_blocks()
    canvas.print("PRESIDENT", 260, 796, "LiberationSans-Regular", 34)
    box = np.array([215, 712, 460, 800])
    assert transcribed(canvas.image, np.array([250, 765, 460, 800]), READER) == "president"
    canvas.add_ink(pen.fitted(SIGNATURE, 200, 60), 220, 718, 0.4)
    assert "president" not in transcribed(canvas.image, box, READER).lower()


def test_a_signature_beside_the_middle_of_a_seal_has_its_own_peak():
    level = np.zeros((7, 20, 20), np.float32)
    level[0], level[3:5] = -9, 2
    level[[0, 6], 10, 10], level[[0, 5], 10, 11] = 4, 2
    assert [len(decode_marks(level, kind, 0.5)) for kind in ("signature", "seal")] == [1, 1]


def test_a_signature_and_a_seal_may_share_their_centre():
    level = np.zeros((12, 20, 20), np.float32)
    level[[0, 6]], level[3:5], level[9:11] = -9, 1, 2
    level[[0, 6], 10, 10] = 4
    (signature,), (seal,) = (decode_marks(level, kind, 0.5).boxes for kind in ("signature", "seal"))
    assert (seal[:2] < signature[:2]).all()
    assert (seal[2:] > signature[2:]).all()


@pytest.mark.parametrize(("content", "rule"), [("e_signature", "framed_script"), ("frame", "empty_frame")])
def test_a_services_small_print_backs_a_faint_script_but_no_empty_frame(content, rule):
    shares = dict.fromkeys(CONTENTS, 0.0) | {content: 1.0}
    assert deciding_rule(Evidence(shares, 0.4, 0, "DocuSigned by:", "", False, False)).name == rule


def test_a_lone_labelled_rule_is_a_place_though_the_detector_sees_nothing(monkeypatch):
    canvas = PageCanvas(np.full((1650, 1275), 255, np.uint8))
    canvas.print("Signature:", 120, 470, "LiberationSerif-Regular", 20)
    canvas.rule(300, 700, 472, 2)
    look = PlaceFinder._map
    monkeypatch.setattr(PlaceFinder, "_map", lambda *given: look(*given) - 30)
    finder = PlaceFinder(Models(), OCR)
    (place,) = finder.find(canvas.image, None, finder.propose(canvas.image, None)).places
    assert (place.guessed, place.held) == (False, [])
    assert place.box[::2] == pytest.approx((300, 700), abs=6)


@pytest.mark.parametrize("scale", [0.45, 1])
def test_a_sealed_approval_at_the_head_of_a_sheet_of_any_size_is_listed(scale):
    canvas = PageCanvas(np.full((1650, 1275), 255, np.uint8))
    signed = canvas.add_ink(pen.fitted(SIGNATURE, 220 * scale, 70 * scale), 800, 130 - 35 * scale)
    canvas.add_ink(
        pen.fitted(pen.seal(np.random.default_rng(0)), 230 * scale, 230 * scale), 790, 130 - 115 * scale, 0.7
    )
    (mark,) = found_on(canvas).marks
    assert overlaps(signed[None], mark.box[None]) > 0.5


@pytest.mark.parametrize(("text", "rule"), [("//10/1988", "writing"), ("", "disagreement")])
def test_a_disputed_mark_that_reads_as_a_date_is_writing(text, rule):
    shares = dict.fromkeys(CONTENTS, 0.0) | {"handwriting": 0.6, "writing": 0.4}
    assert deciding_rule(Evidence(shares, 0.1, 0, text, "", False, False)).name == rule
