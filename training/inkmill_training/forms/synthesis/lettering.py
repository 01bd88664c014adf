"""Typefaces and ink masks for synthesised bills and logos."""

from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from inkmill.vision.arrays import Pixels
from inkmill_training.synthesis.fonts import find_fonts, load_font, missing_fonts

_FONTS = {
    "eng": (("Liberation*.ttf", "DejaVuS*.ttf"), "fonts-liberation"),
    "kor": (("NotoS*CJK-Regular.ttc", "NotoS*CJK-Bold.ttc", "UnDotum*.ttf", "UnBatang*.ttf"), "fonts-noto-cjk"),
}


@cache
def font_paths(language: str, upright: bool = False) -> list[Path]:
    patterns, package = _FONTS[language]
    found = find_fonts(*patterns)
    if not found:
        raise missing_fonts(package)
    return [path for path in found if not (upright and any(s in path.name for s in ("Italic", "Oblique", "Light")))]


def text_mask(text: str, font: Path, size: int) -> Pixels:
    """The text's ink, 255 where it is solid."""
    mask = load_font(font, size).getmask(text)
    return np.asarray(Image.frombytes("L", mask.size, bytes(mask)))
