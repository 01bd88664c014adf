from itertools import groupby, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from inkmill.errors import UsageError
from inkmill.nets.models import Models
from inkmill.ocr.ctc import CtcDecoder
from inkmill.ocr.detection import boxes_of, find_lines
from inkmill.ocr.engines import LINE_DETECTOR, choose_ocr
from inkmill.ocr.strips import Baseline, as_ink, cut_strip
from inkmill.words import confidence_of, text_of

MODELS = Models(device="cpu")
OCR = choose_ocr(MODELS)
SENTENCE = "The keeper entered 1,204 sacks on 3 May."


def line(text=SENTENCE, font="LiberationSerif-Regular.ttf", size=30):
    """The picture, and the box of its ink."""
    face = ImageFont.truetype(font, size)
    image = Image.new("L", (int(face.getlength(text)) + 2 * size, 3 * size), 255)
    ImageDraw.Draw(image).text((size, size), text, 0, face)
    return np.asarray(image), np.array([image.point(lambda tone: 255 - tone).getbbox()])


@pytest.mark.parametrize("engine", ["inkmill", "tesseract"])
@pytest.mark.parametrize("size", [16, 30, 120])
def test_either_engine_reads_a_box_and_places_its_words(engine, size):
    image, box = line(size=size)
    (words,) = choose_ocr(MODELS, engine=engine).read(image, box)
    assert text_of(words) == SENTENCE
    face = ImageFont.truetype("LiberationSerif-Regular.ttf", size)
    starts = [size + face.getlength(SENTENCE[: SENTENCE.index(word.text)]) for word in words]
    assert [word.box[0] for word in words] == pytest.approx(starts, abs=size / 5)


@pytest.mark.parametrize(
    ("language", "text"),
    [("deu", "Die Größe der Mühle"), ("fra", "Le reçu a été signé à Paris"), ("spa", "El año próximo, señor")],
)
def test_accents(language, text):
    assert text_of(choose_ocr(MODELS, language).read(*line(text))[0]) == text


def test_light_print_on_dark_and_faint_print():
    image, box = line()
    assert [text_of(OCR.read(each, box)[0]) for each in (255 - image, 190 + image // 4)] == [SENTENCE] * 2


@pytest.mark.parametrize(
    ("text", "font"), [("Подписи сторон договора", "DejaVuSerif.ttf"), ("甲方签字盖章日期", "NotoSerifCJK-Regular.ttc")]
)
def test_another_script_is_not_passed_off_as_latin(text, font):
    assert not [word for word in OCR.read(*line(text, font))[0] if word.confidence > 0.5]


def test_confidence_falls_with_legibility():
    image, box = line("Ref 8B3S5 6G08")
    blurred = (np.asarray(Image.fromarray(image).filter(ImageFilter.GaussianBlur(radius))) for radius in (0, 4))
    clear, unclear = (confidence_of(OCR.read(each, box)[0]) for each in blurred)
    assert clear > 0.9 > 0.6 > unclear


@settings(derandomize=True, max_examples=10, deadline=None)
@given(st.integers(1, 3000))
def test_a_line_reads_alike_wherever_the_windows_part_it(before):
    image, (box,) = line()
    strip = cut_strip(image, Baseline.filling(box))
    _, words = OCR.reader.read([np.full((len(strip), before), 255, np.uint8), strip])
    assert " ".join(word.text for word in words) == SENTENCE


def test_a_strip_without_print_stays_blank():
    grain = np.random.default_rng(0).integers(240, 250, (32, 300), np.uint8)
    assert np.abs(as_ink(grain)).max() < 0.2
    assert OCR.reader.read([grain]) == [[]]


def test_the_detector_follows_a_line_that_curves_into_the_binding():
    image, _ = line(SENTENCE + " " + SENTENCE)
    page = np.pad(image, [(200, 200), (40, 40)], constant_values=255)
    for x in range(page.shape[1]):
        page[:, x] = np.roll(page[:, x], round(30 * (x / page.shape[1]) ** 4))
    (found,) = find_lines(MODELS.network(LINE_DETECTOR), page, 20)
    assert found.size == pytest.approx(20, rel=0.15)
    assert boxes_of([found])[0, ::2] == pytest.approx((70, page.shape[1] - 70), abs=12)
    assert " ".join(word.text for word in OCR.reader.read([cut_strip(page, found)])[0]) == f"{SENTENCE} {SENTENCE}"


@pytest.mark.parametrize(
    ("language", "engine", "is_own"),
    [("eng", "auto", True), ("deu+eng", "auto", True), ("kor+eng", "auto", False), ("eng", "tesseract", False)],
)
def test_the_choice_of_engine(language, engine, is_own):
    assert choose_ocr(MODELS, language, engine).is_own == is_own


@pytest.mark.parametrize(("language", "engine", "cause"), [("eng", "best", "is one of"), ("rus", "inkmill", "not rus")])
def test_an_engine_that_cannot_serve_is_refused(language, engine, cause):
    with pytest.raises(UsageError, match=cause):
        choose_ocr(MODELS, language, engine)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(0, 10_000), st.floats(2, 9))
def test_a_words_confidence_is_the_sum_over_its_paths(seed, sharpness):
    rng, alphabet = np.random.default_rng(seed), "\0 ab"
    logits = rng.normal(0, 0.5, (4, 5))
    logits[[2, *rng.choice([0, 2, 3], 4)], range(5)] += sharpness
    logits[1] = -30
    chances = np.exp(logits) / np.exp(logits).sum(0)
    (word,) = CtcDecoder(alphabet, ()).words(logits)
    paths = (
        path
        for path in product((0, 2, 3), repeat=5)
        if "".join(alphabet[k] for k, _ in groupby(path) if k) == word.text
    )
    assert word.confidence == pytest.approx(sum(chances[path, range(5)].prod() for path in paths), abs=0.04)
