import numpy as np
import pytest

from inkmill_training.signatures.dataset import SignatureDataset
from inkmill_training.signatures.synthesis import handwriting
from inkmill_training.signatures.synthesis.pages import SignaturePageGenerator
from inkmill_training.signatures.synthesis.script_fonts import ScriptFonts, find_script_fonts
from inkmill_training.synthesis.fonts import find_fonts

FONTS = ScriptFonts(*map(find_fonts, ("Kristi.*", "Rufscript010.*", "DancingScript-Regular.*")))


@pytest.mark.parametrize("draw", [handwriting.signature, handwriting.date, handwriting.remark, handwriting.engraving])
def test_writing_is_strokes_that_fill_their_picture(draw):
    rng = np.random.default_rng(0)
    for _ in range(40):
        inked = draw(rng, FONTS) > 48
        assert 0.01 < inked.mean() < 0.6
        assert all(edge.any() for edge in (inked[0], inked[-1], inked[:, 0], inked[:, -1]))


def test_forms_use_the_fonts_and_repeat_with_their_seed():
    first, second, without = (
        SignaturePageGenerator(SignatureDataset([], [], [], fonts=fonts), np.random.default_rng(3)).generate().page
        for fonts in (FONTS, FONTS, None)
    )
    assert np.array_equal(first.image, second.image)
    assert not np.array_equal(first.image, without.image)


def test_without_the_fonts_a_warning_says_how_to_get_them(tmp_path, caplog):
    assert find_script_fonts(tmp_path) is None
    assert f"npm install --prefix {tmp_path}" in caplog.text
