import cv2
import numpy as np
import pytest

import inkmill
from inkmill.errors import SetupError, UsageError
from inkmill_training.signatures.dataset import SignatureDataset
from inkmill_training.signatures.synthesis import pen
from inkmill_training.signatures.synthesis.block_styles import STYLES
from inkmill_training.signatures.synthesis.canvas import PageCanvas
from inkmill_training.signatures.synthesis.pages import SignaturePageGenerator
from tests.signatures.drafts import SIGNATURE, judged, scanned


@pytest.mark.parametrize("style", STYLES)
def test_every_kind_of_block_shows_the_place_left_empty(tmp_path, style):
    contract = scanned(tmp_path / "page.png", "signature", "nothing", style=style)
    verdict, places = judged(tmp_path / "page.png", lang=contract.language)
    assert verdict.verdict == "partly_signed"
    assert [place.label == "signed" for place in places] == contract.signed


@pytest.mark.parametrize("condition", ["clean", "fax", "photo"])
@pytest.mark.parametrize(("filling", "expected"), [("signature", "signed"), ("nothing", "unsigned")])
def test_faxes_and_photographs_get_the_same_verdict(tmp_path, condition, filling, expected):
    scanned(tmp_path / "page.png", *[filling] * 3, condition=condition)
    assert judged(tmp_path / "page.png")[0].verdict == expected


@pytest.mark.parametrize("decoy", ["date", "smudge", "stroke", "name", "seal", "typed"])
def test_what_is_no_signature_does_not_sign(tmp_path, decoy):
    scanned(tmp_path / "page.png", "signature", decoy)
    verdict, places = judged(tmp_path / "page.png")
    assert verdict.verdict in ("partly_signed", "needs_review")
    assert places[1].label != "signed"


@pytest.mark.parametrize("kind", ["e_signature", "digital_signature", "typed", "seal"])
def test_the_policy_decides_which_kinds_of_mark_count(tmp_path, kind):
    scanned(tmp_path / "page.png", "signature", kind)
    strict, places = judged(tmp_path / "page.png", accept="handwriting")
    assert (strict.verdict, places[1].label, places[1].details["mark"]) == ("partly_signed", "not_accepted", kind)
    assert judged(tmp_path / "page.png", accept=f"handwriting, {kind}")[0].verdict == "signed"


def test_a_page_on_its_side_gives_the_boxes_of_the_upright_page(tmp_path):
    contract = scanned(tmp_path / "upright.png", "signature", "nothing")
    cv2.imwrite(str(tmp_path / "turned.png"), np.rot90(contract.pages[0]))
    upright, turned = (judged(tmp_path / name)[1] for name in ("upright.png", "turned.png"))
    assert [place.label for place in turned] == [place.label for place in upright]
    assert np.abs(np.subtract([place.box for place in turned], [place.box for place in upright])).max() < 12


def test_each_place_has_a_picture_and_each_mark_one_place(tmp_path):
    scanned(tmp_path / "page.png", "signature", "nothing")
    (page,) = inkmill.read(tmp_path / "page.png", "signatures")
    places = [region for region in page.regions if region.kind == "signature_field"]
    for place in places:
        picture = cv2.imdecode(np.frombuffer(page.evidence[place.details["evidence"]], np.uint8), cv2.IMREAD_COLOR)
        assert picture.shape[1] > 200
    parents = [region.parent for region in page.regions if region.kind == "signature"]
    assert sorted(parents) == [place.id for place in places if place.label == "signed"]


@pytest.mark.parametrize("shape", [(2200, 1700), (3, 2), (40, 9000)])
def test_a_blank_page_of_any_shape_has_no_signature_block(tmp_path, shape):
    cv2.imwrite(str(tmp_path / "page.png"), np.full(shape, 255, np.uint8))
    assert judged(tmp_path / "page.png")[0].verdict == "no_signature_block"


def test_a_template_gives_the_places_as_a_spreadsheet_saves_them(tmp_path):
    sheet = PageCanvas(np.full((2200, 1700), 255, np.uint8))
    sheet.add_ink(SIGNATURE, 260, 1560)
    cv2.imwrite(str(tmp_path / "page.png"), sheet.image)
    fields = tmp_path / "fields.csv"
    fields.write_text(
        "Party;Page;X0;Y0;X1;Y1\r\nKäufer;1;0,1;0,68;0,45;0,8\r\nSeller;last;55%;68%;90%;80%\r\n", "utf-8-sig"
    )
    verdict, places = judged(tmp_path / "page.png", fields=str(fields))
    assert [(place.details["party"], place.label) for place in places] == [("Käufer", "signed"), ("Seller", "empty")]
    assert verdict.details["missing"] == ["Seller"]
    fields.write_text("party,page,x0,y0,x1,y1\nBuyer,1,0.1,0.68,0.45,0.8\nSeller,2,0.55,0.68,0.9,0.8\n")
    assert judged(tmp_path / "page.png", fields=str(fields))[0].verdict == "needs_review"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "heading row"),
        ("party,page,x0,y0,x1,y1\nBuyer,1,100,200,400,260\n", "Line 2.*from 0 to 1"),
        ("party,page,x0,y0,x1,y1\nBuyer,0,0.1,0.1,0.2,0.2\n", "Line 2.*page"),
        ("party,page,x0,y0,x1,y1\nBuyer,1,0.1,0.1,0.2\n", "Line 2.*numbers"),
    ],
)
def test_a_bad_template_is_refused_with_its_line(tmp_path, text, message):
    (tmp_path / "fields.csv").write_text(text)
    with pytest.raises(UsageError, match=message):
        inkmill.read(tmp_path, "signatures", fields=str(tmp_path / "fields.csv"))


def test_unknown_options_are_refused(tmp_path):
    with pytest.raises(UsageError, match="not 'ink'"):
        inkmill.read(tmp_path, "signatures", accept="ink")
    with pytest.raises(SetupError, match="tesseract-ocr-xyz"):
        inkmill.read(tmp_path, "signatures", lang="xyz")


def test_crops_are_labelled_by_the_classifier_alone(tmp_path):
    rng = np.random.default_rng(1)
    for name, draw in (("date", pen.written_date), ("seal", pen.seal), ("signature", pen.scribble)):
        cv2.imwrite(str(tmp_path / f"{name}.png"), 255 - np.pad(draw(rng), 20))
    labels = [page.label for page in inkmill.read(tmp_path, "signatures", crops=True)]
    assert labels == ["unsigned", "unsigned", "signed"]


def test_training_forms_are_seeded_and_have_ink_in_their_boxes():
    first, second = (
        SignaturePageGenerator(SignatureDataset([], [], []), np.random.default_rng(3)).generate().page for _ in range(2)
    )
    assert np.array_equal(first.image, second.image)
    assert len(first.boxes)
    for x0, y0, x1, y1 in first.boxes.clip(0).astype(int):
        assert np.ptp(first.image[y0:y1, x0:x1]) > 40
