"""Lines of Latin type as ink masks, set from cached glyphs of Debian's fonts."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import cycle, repeat
from pathlib import Path

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw

from inkmill.vision.arrays import Array, Pixels
from inkmill_training.synthesis.fonts import covered_characters, find_fonts, load_font, missing_fonts
from inkmill_training.synthesis.sampling import pick

EM = 36
LINE_HEIGHT = 52
BASELINE = 38
SIDE_MARGIN = 8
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
_RARE_STYLE = re.compile("[Ii]ta|It$|Oblique|Thin|ExtraLight|Hairline|_R.?I$")


@dataclass(frozen=True)
class RenderedLine:
    text: str
    mask: Pixels
    """`LINE_HEIGHT` high, with room on both sides."""
    box: tuple[int, int, int, int]
    """Of the ink."""


class LineRenderer:
    def __init__(self, path: Path, small_capitals: bool = False) -> None:
        self.path, self.font = path, load_font(path, EM)
        self.small_font = load_font(path, round(0.76 * EM)) if small_capitals else None
        self.characters = covered_characters(path)
        self.capitals_only = path.name.startswith(_CAPITALS_ONLY)
        self._glyphs: dict[str, tuple[Pixels, int, int, float]] = {}

    @property
    def cap_height(self) -> int:
        return BASELINE - self._glyph("H")[2]

    def advance(self, text: str) -> float:
        return sum(self._glyph(character)[3] for character in text)

    def render(self, text: str, tracking: float = 0, word_gap: float = 1, strays: Array | None = None) -> RenderedLine:
        """`text` without the characters that the font lacks. `tracking` is in ems.

        `strays` has for each character how many pixels it lies to the right of its place, and below it.
        """
        text = text.replace("ß", "ss").upper() if self.capitals_only else text
        text = " ".join("".join(filter(self.characters.__contains__, text)).split()) or "A"
        placed, x = [], float(SIDE_MARGIN)
        shifts = repeat((0, 0)) if strays is None else cycle(strays.round().astype(int).tolist())
        for character, (across, down) in zip(text, shifts, strict=False):
            ink, left, top, advance = self._glyph(character)
            if character == " ":
                advance = word_gap * (max(advance, 0.24 * EM) + 1.5 * max(tracking, 0) * EM)
            else:
                placed.append((ink, max(round(x) + left + across, 0), min(max(top + down, 0), LINE_HEIGHT - len(ink))))
            x += advance + tracking * EM
        right = max(left + ink.shape[1] for ink, left, _ in placed)
        mask = np.zeros((LINE_HEIGHT, right + SIDE_MARGIN), np.uint8)
        for ink, left, top in placed:
            under = mask[top : top + len(ink), left : left + ink.shape[1]]
            np.maximum(under, ink, out=under)
        top, bottom = min(top for _, _, top in placed), max(top + len(ink) for ink, _, top in placed)
        # A lone dash or dot is still as high as a small letter.
        return RenderedLine(text, mask, (placed[0][1], min(top, BASELINE - EM // 2), right, max(bottom, BASELINE)))

    def _glyph(self, character: str) -> tuple[Pixels, int, int, float]:
        if character not in self._glyphs:
            canvas = Image.new("L", (3 * EM, LINE_HEIGHT))
            font, shape = self.font, character
            if self.small_font and character.islower():
                font, shape = self.small_font, character.upper()
            ImageDraw.Draw(canvas).text((EM, BASELINE), shape, 255, font, anchor="ls")
            box = canvas.getbbox() or (EM, BASELINE - 1, EM + 1, BASELINE)
            self._glyphs[character] = (
                np.asarray(canvas.crop(box)),
                box[0] - EM,
                box[1],
                font.getlength(shape),
            )
        return self._glyphs[character]


class FontTable:
    """Fonts to draw by chance, from each package's files and their shares."""

    def __init__(self, families: Mapping[str, Mapping[str, int]]) -> None:
        self.shares = families

    def random_path(self, rng: Generator) -> Path:
        return pick(rng, pick(rng, self._families))

    @cached_property
    def _families(self) -> list[list[Path]]:
        families, missing = [], set()
        for package, patterns in self.shares.items():
            for pattern, share in patterns.items():
                paths = find_fonts(pattern)
                if not paths:
                    missing.add(package)
                families += [[path for path in paths for _ in range(1 if _RARE_STYLE.search(path.stem) else 6)]] * share
        if missing:
            raise missing_fonts(" ".join(sorted(missing)))
        return families


SIGN_FONTS = FontTable(FAMILIES)
renderer_of = cache(LineRenderer)


def random_renderer(rng: Generator) -> LineRenderer:
    return renderer_of(SIGN_FONTS.random_path(rng))
