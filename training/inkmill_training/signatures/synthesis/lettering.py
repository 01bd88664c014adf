"""Words as ink masks, from Debian's printing and handwriting fonts."""

from functools import cache, lru_cache
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

from inkmill.errors import SetupError
from inkmill.vision.arrays import Pixels
from inkmill_training.synthesis.sampling import pick

_FONT_FOLDER = Path("/usr/share/fonts")
_EM = 40
_PACKAGES = (
    "fonts-liberation fonts-urw-base35 fonts-crosextra-carlito fonts-noto-cjk fonts-dkg-handwriting fonts-breip "
    "fonts-bwht fonts-dancingscript fonts-ecolier-court fonts-kaushanscript fonts-kristi fonts-rufscript fonts-sjfonts "
    "fonts-havana fonts-kouzan-mouhitsu fonts-nanum-extra"
)

PRINT = (
    *(f"Liberation{face}" for face in ("Serif-Regular", "Sans-Regular", "Serif-Bold", "Sans-Bold", "Serif-Italic")),
    *("LiberationMono-Regular", "Carlito-Regular", "Carlito-Italic", "NimbusMonoPS-Bold", "P052-Roman"),
)
SCRIPT = ("Kristi", "DancingScript-Regular", "KaushanScript-Regular", "Havana-Regular", "Ecolier-court", "dkgIt")
BLOCK_LETTERS = (
    *("dkg", "Breip", "Rufscript010", "SteveHand", "Delphine", "NanumPen"),
    *(f"BecauseWe{face}-Regular" for face in ("Build", "Connect", "Create", "Learn", "Mentor", "Organize")),
)
CJK_PRINT = ("NotoSerifCJK-Regular", "NotoSansCJK-Regular")
HAN_SCRIPT = ("kouzan-mouhitsu-gyosho", "KouzanBrushFontSousyo")
HANGUL_SCRIPT = ("NanumPen", "NanumBrush")

HAN = "王李張陳劉楊黄周呉徐孫馬朱胡林郭何高明華建国文志海平永春小玉秀英金山田中大天成光宏安和新美"
HANGUL = "김이박최정강조윤장임한오서신민준현우지영수진은경호성철미희"


def invented_word(rng: Generator) -> str:
    syllables = (
        pick(rng, "bcdfghjklmnprstvwyzllnrst") + pick(rng, "aeiouaeo") + pick(rng, ("", "", "n", "r", "l", "s"))
        for _ in range(rng.integers(1, 4))
    )
    return "".join(syllables)


def invented_name(rng: Generator) -> str:
    initial = pick(rng, ("", "", f"{invented_word(rng)[0]}. "))
    return f"{invented_word(rng)} {initial}{invented_word(rng)}".title()


def lettered(text: str, face: str, size: float) -> Pixels:
    """A line of `size` pixels to the em. The mask is 1.6 em high, with the baseline at 1.15 em."""
    mask = np.hstack([_word(word, face) for word in text.split(" ")])
    shape = (max(1, round(mask.shape[1] * size / _EM)), round(1.6 * size))
    return cv2.resize(mask, shape, interpolation=cv2.INTER_AREA if size < _EM else cv2.INTER_LINEAR)


@lru_cache(20_000)
def _word(word: str, face: str) -> Pixels:
    font = _font(face)
    mask = Image.new("L", (round(font.getlength(f"{word} ")) + 1, round(1.6 * _EM)))
    ImageDraw.Draw(mask).text((1, 1.15 * _EM), word, 255, font, anchor="ls")
    return np.asarray(mask)


@cache
def _font(face: str) -> ImageFont.FreeTypeFont:
    for path in _FONT_FOLDER.rglob(f"{face}.*"):
        if path.suffix in (".ttf", ".otf", ".ttc"):
            return ImageFont.truetype(path, _EM, layout_engine=ImageFont.Layout.BASIC)
    raise SetupError(f"The font {face} is missing. Install Debian's {_PACKAGES}.")
