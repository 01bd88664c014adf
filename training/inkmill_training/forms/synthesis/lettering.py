"""Typefaces and made-up words for synthesised bills and logos."""

from functools import cache, lru_cache
from pathlib import Path
from string import ascii_uppercase, digits

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageFont

from inkmill.errors import SetupError
from inkmill.vision.arrays import Pixels
from inkmill_training.synthesis.sampling import pick

_FONTS = Path("/usr/share/fonts")
_FACES = {
    "eng": (("Liberation*.ttf", "DejaVuS*.ttf"), "fonts-liberation"),
    "kor": (("NotoS*CJK-Regular.ttc", "NotoS*CJK-Bold.ttc", "UnDotum*.ttf", "UnBatang*.ttf"), "fonts-noto-cjk"),
}
_ONSETS = ("b", "br", "c", "ch", "d", "f", "g", "h", "k", "l", "m", "n", "p", "r", "s", "st", "t", "v", "w")
_RHYMES = ("a", "an", "ar", "e", "el", "er", "i", "in", "o", "on", "or", "us", "ey")
_HANGUL = (
    "가강경고광구국기김남대도동명문미민박산상서선성세소수시신아안"
    "양영오용우원유윤은이인장전정제조주중지진천최태하한해현호화"
)


@cache
def faces(language: str, upright: bool = False) -> list[Path]:
    patterns, package = _FACES[language]
    found = sorted(path for pattern in patterns for path in _FONTS.rglob(pattern))
    if not found:
        raise SetupError(f"Synthesising bills needs fonts. Install {package}.")
    return [path for path in found if not (upright and any(s in path.name for s in ("Italic", "Oblique", "Light")))]


@lru_cache(256)
def font(face: Path, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(face, size, layout_engine=ImageFont.Layout.BASIC)


def spelled(rng: Generator, alphabet: str, length: int) -> str:
    return "".join(alphabet[index] for index in rng.integers(len(alphabet), size=length))


def word(rng: Generator, language: str) -> str:
    if language == "kor":
        return spelled(rng, _HANGUL, int(rng.integers(2, 5)))
    return "".join(pick(rng, _ONSETS) + pick(rng, _RHYMES) for _ in range(rng.integers(1, 4))).capitalize()


def words(rng: Generator, language: str, count: int) -> str:
    return " ".join(word(rng, language) for _ in range(count))


def number(rng: Generator, length: int) -> str:
    return spelled(rng, digits[1:], 1) + spelled(rng, digits, length - 1)


def initials(rng: Generator, length: int) -> str:
    return spelled(rng, ascii_uppercase, length)


def stencil(text: str, face: Path, size: int) -> Pixels:
    """The text's ink, 255 where it is solid."""
    mask = font(face, size).getmask(text)
    return np.asarray(Image.frombytes("L", mask.size, bytes(mask)))
