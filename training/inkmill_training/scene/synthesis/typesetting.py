"""Lines of Latin type as ink masks, set from cached glyphs of Debian's fonts."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw

from inkmill.vision.arrays import Pixels
from inkmill_training.synthesis.fonts import covered_characters, find_fonts, load_font, missing_fonts
from inkmill_training.synthesis.sampling import pick

EM = 36
LINE_HEIGHT = 52
_BASELINE = 38
_SIDE_MARGIN = 8
# Each package's files, and its share of the lines: signs are mostly in a few sans-serif faces.
FAMILIES = {
    "fonts-urw-base35": {
        "NimbusSans*": 9, "URWGothic*": 3, "NimbusRoman*": 3, "URWBookman*": 1, "C059*": 1, "P052*": 1, "Z003*": 1,
        "NimbusMono*": 1,
    },
    "fonts-liberation": {"LiberationSans*": 5, "LiberationSerif*": 2, "LiberationMono*": 1},
    "fonts-dejavu-extra": {"DejaVuSans*": 2, "DejaVuSerif*": 1},
    "fonts-crosextra-carlito": {"Carlito*": 1},
    "fonts-roboto-unhinted": {"Roboto-*": 3, "RobotoCondensed*": 2},
    "fonts-roboto-slab": {"RobotoSlab*": 1},
    "fonts-open-sans": {"OpenSans*": 4},
    "fonts-lato": {"Lato*": 3},
    "fonts-league-spartan": {"LeagueSpartan*": 4},
    "fonts-bebas-neue": {"BebasNeue*": 1},
    "fonts-cabin": {"Cabin-*": 2},
    "fonts-comfortaa": {"Comfortaa*": 1},
    "fonts-quicksand": {"Quicksand*": 1},
    "fonts-dosis": {"Dosis*": 1},
    "fonts-adf-gillius": {"GilliusADF*": 3},
    "fonts-adf-universalis": {"UniversalisADF*": 1},
    "fonts-adf-baskervald": {"BaskervaldADF*": 1},
    "fonts-ebgaramond": {"EBGaramond[01][82]-[RI]*": 1},
    "fonts-vollkorn": {"Vollkorn*": 1},
    "fonts-oldstandard": {"OldStandard*": 1},
    "fonts-paratype": {"PT[CFMNSZ][57]*": 2},
    "fonts-yanone-kaffeesatz": {"Yanone*": 1},
    "fonts-lobster": {"lobster*": 1},
    "fonts-leckerli-one": {"Leckerli*": 1},
    "fonts-comic-neue": {"ComicNeue*": 1},
    "fonts-roadgeek": {"RG2014*": 2},
    "fonts-play": {"Play-*": 1},
    "fonts-jura": {"Jura*": 1},
    "fonts-sora": {"Sora*": 2},
    "fonts-manrope": {"Manrope*": 1},
    "fonts-quattrocento": {"Quattrocento*": 1},
    "fonts-linuxlibertine": {"LinBiolinum_R*": 2, "LinLibertine_R*": 1},
    "fonts-kaushanscript": {"Kaushan*": 1},
    "fonts-dancingscript": {"DancingScript*": 1},
    "fonts-bwht": {"BecauseWe[BCM]*": 1},
}  # fmt: skip
_CAPITALS_ONLY = ("Bebas", "BecauseWe")
_RARE_STYLE = re.compile("Ita|It$|Oblique|Thin|ExtraLight|Hairline|_R.?I$")


@dataclass(frozen=True)
class RenderedLine:
    text: str
    mask: Pixels
    """`LINE_HEIGHT` high, with room on both sides."""
    box: tuple[int, int, int, int]
    """Of the ink."""


class LineRenderer:
    def __init__(self, path: Path) -> None:
        self.font = load_font(path, EM)
        self.characters = covered_characters(path)
        self.capitals_only = path.name.startswith(_CAPITALS_ONLY)
        self._glyphs: dict[str, tuple[Pixels, int, int, float]] = {}

    def render(self, text: str, tracking: float = 0, word_gap: float = 1) -> RenderedLine:
        """`text` without the characters that the font lacks. `tracking` is in ems."""
        text = text.replace("ß", "ss").upper() if self.capitals_only else text
        text = " ".join("".join(filter(self.characters.__contains__, text)).split()) or "A"
        placed, x = [], float(_SIDE_MARGIN)
        for character in text:
            ink, left, top, advance = self._glyph(character)
            if character == " ":
                advance = word_gap * (max(advance, 0.24 * EM) + 1.5 * max(tracking, 0) * EM)
            else:
                placed.append((ink, max(round(x) + left, 0), top))
            x += advance + tracking * EM
        right = max(left + ink.shape[1] for ink, left, _ in placed)
        mask = np.zeros((LINE_HEIGHT, right + _SIDE_MARGIN), np.uint8)
        for ink, left, top in placed:
            under = mask[top : top + len(ink), left : left + ink.shape[1]]
            np.maximum(under, ink, out=under)
        top, bottom = min(top for _, _, top in placed), max(top + len(ink) for ink, _, top in placed)
        # A lone dash or dot is still as high as a small letter.
        return RenderedLine(text, mask, (placed[0][1], min(top, _BASELINE - EM // 2), right, max(bottom, _BASELINE)))

    def _glyph(self, character: str) -> tuple[Pixels, int, int, float]:
        if character not in self._glyphs:
            canvas = Image.new("L", (3 * EM, LINE_HEIGHT))
            ImageDraw.Draw(canvas).text((EM, _BASELINE), character, 255, self.font, anchor="ls")
            box = canvas.getbbox() or (EM, _BASELINE - 1, EM + 1, _BASELINE)
            self._glyphs[character] = (
                np.asarray(canvas.crop(box)),
                box[0] - EM,
                box[1],
                self.font.getlength(character),
            )
        return self._glyphs[character]


def random_renderer(rng: Generator) -> LineRenderer:
    return _renderer(pick(rng, pick(rng, _families())))


_renderer = cache(LineRenderer)


@cache
def _families() -> list[list[Path]]:
    families, missing = [], set()
    for package, patterns in FAMILIES.items():
        for pattern, share in patterns.items():
            paths = find_fonts(pattern)
            if not paths:
                missing.add(package)
            families += [[path for path in paths for _ in range(1 if _RARE_STYLE.search(path.stem) else 6)]] * share
    if missing:
        raise missing_fonts(" ".join(sorted(missing)))
    return families
