"""Words as ink masks, from Debian's printing and handwriting fonts."""

from functools import lru_cache

import cv2
import numpy as np
from PIL import Image, ImageDraw

from inkmill.vision.arrays import Pixels
from inkmill_training.synthesis.fonts import find_font, load_font

_EM = 40
_PACKAGES = (
    "fonts-liberation fonts-urw-base35 fonts-crosextra-carlito fonts-noto-cjk fonts-dkg-handwriting fonts-breip "
    "fonts-bwht fonts-dancingscript fonts-ecolier-court fonts-kaushanscript fonts-kristi fonts-rufscript fonts-sjfonts "
    "fonts-havana fonts-kouzan-mouhitsu fonts-nanum-extra"
)

PRINT = (
    *(f"Liberation{font}" for font in ("Serif-Regular", "Sans-Regular", "Serif-Bold", "Sans-Bold", "Serif-Italic")),
    *("LiberationMono-Regular", "Carlito-Regular", "Carlito-Italic", "NimbusMonoPS-Bold", "P052-Roman"),
)
SCRIPT = ("Kristi", "DancingScript-Regular", "KaushanScript-Regular", "Havana-Regular", "Ecolier-court", "dkgIt")
BLOCK_LETTERS = (
    *("dkg", "Breip", "Rufscript010", "SteveHand", "Delphine", "NanumPen"),
    *(f"BecauseWe{font}-Regular" for font in ("Build", "Connect", "Create", "Learn", "Mentor", "Organize")),
)
CJK_PRINT = ("NotoSerifCJK-Regular", "NotoSansCJK-Regular")
HAN_SCRIPT = ("kouzan-mouhitsu-gyosho", "KouzanBrushFontSousyo")
HANGUL_SCRIPT = ("NanumPen", "NanumBrush")


def render_text(text: str, font: str, size: float) -> Pixels:
    """A line of `size` pixels to the em. The mask is 1.6 em high, with the baseline at 1.15 em."""
    mask = np.hstack([_word(word, font) for word in text.split(" ")])
    shape = (max(1, round(mask.shape[1] * size / _EM)), round(1.6 * size))
    return cv2.resize(mask, shape, interpolation=cv2.INTER_AREA if size < _EM else cv2.INTER_LINEAR)


def text_width(text: str, font: str, size: float) -> float:
    """With the space after it."""
    return sum(_word(word, font).shape[1] for word in text.split(" ")) * size / _EM


@lru_cache(40_000)
def _word(word: str, font: str) -> Pixels:
    loaded = load_font(find_font(f"{font}.*", _PACKAGES), _EM)
    mask = Image.new("L", (round(loaded.getlength(f"{word} ")) + 1, round(1.6 * _EM)))
    ImageDraw.Draw(mask).text((1, 1.15 * _EM), word, 255, loaded, anchor="ls")
    return np.asarray(mask)
