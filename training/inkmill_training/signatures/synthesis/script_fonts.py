"""The script fonts from npm. Run this module to list their packages."""

import logging
from pathlib import Path
from typing import NamedTuple

FONT_TERMS = {"script fonts": "Google Fonts, as packaged by Fontsource; OFL-1.1, and Apache-2.0 for two"}
_HAND = """
    allison babylonica bad-script beth-ellen bilbo birthstone caramel cedarville-cursive comforter dawning-of-a-new-day
    estonia herr-von-muellerhoff homemade-apple hurricane inspiration la-belle-aurore league-script licorice meddon
    miss-fajardose mr-bedfort mr-de-haviland mrs-saint-delafield ms-madi nothing-you-could-do oooh-baby qwigley zeyada
    qwitcher-grypen ruthie sacramento sassy-frass send-flowers the-nautigal vujahday-script waterfall whisper windsong
"""
_UNJOINED = """
    caveat covered-by-your-grace give-you-glory just-me-again-down-here loved-by-the-king mynerve over-the-rainbow
    reenie-beanie shadows-into-light square-peg waiting-for-the-sunrise
"""
_FORMAL = """
    alex-brush arizonia dr-sugiyama great-vibes italianno marck-script mea-culpa monsieur-la-doulaise mr-dafoe
    parisienne petit-formal-script pinyon-script seaweed-script tangerine yellowtail
"""

log = logging.getLogger(__name__)


class ScriptFonts(NamedTuple):
    hand: list[Path]
    unjoined: list[Path]
    formal: list[Path]


def find_script_fonts(work: Path) -> ScriptFonts | None:
    """None unless all are installed."""
    folder = work / "node_modules/@fontsource"
    groups = [
        [folder / name / f"files/{name}-latin-400-normal.woff" for name in names.split()]
        for names in (_HAND, _UNJOINED, _FORMAL)
    ]
    if all(path.exists() for group in groups for path in group):
        return ScriptFonts(*groups)
    log.warning("Training on fewer hands. For more: npm install --prefix %s $(python -m %s)", work, __name__)
    return None


if __name__ == "__main__":
    print(*(f"@fontsource/{name}" for name in (_HAND + _UNJOINED + _FORMAL).split()))
