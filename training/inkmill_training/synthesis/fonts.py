"""Finding and loading the installed fonts. Nothing is searched until a font is asked for."""

from functools import cache, lru_cache
from pathlib import Path

from fontTools.ttLib import TTFont
from PIL import ImageFont

from inkmill.errors import SetupError

FONT_FOLDER = Path("/usr/share/fonts")


def find_fonts(*patterns: str) -> list[Path]:
    """The font files whose names match any of the glob patterns, in a fixed order. There may be none."""
    return [path for path in _font_files() if any(map(path.match, patterns))]


@cache
def find_font(pattern: str, packages: str) -> Path:
    """The first font file that matches. `packages` says what to install if there is none."""
    found = find_fonts(pattern)
    if not found:
        raise missing_fonts(packages)
    return found[0]


def missing_fonts(packages: str) -> SetupError:
    return SetupError(f"Fonts for synthesis are missing. Install Debian's {packages}.")


@lru_cache(256)
def load_font(path: Path, size: int, index: int = 0) -> ImageFont.FreeTypeFont:
    # The basic layout gives the same pixels whether or not libraqm is installed.
    return ImageFont.truetype(path, size, index=index, layout_engine=ImageFont.Layout.BASIC)


def covered_characters(path: Path, index: int = 0) -> set[str]:
    return set(map(chr, TTFont(path, fontNumber=index, lazy=True).getBestCmap() or {}))


@cache
def _font_files() -> list[Path]:
    return sorted(path for path in FONT_FOLDER.rglob("*") if path.suffix in (".ttf", ".otf", ".ttc"))
