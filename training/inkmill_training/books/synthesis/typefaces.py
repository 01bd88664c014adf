"""Pictures of characters, from Debian's fonts and from real crops, ready to be set on a page."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from fontTools.ttLib import TTFont
from PIL import Image, ImageDraw, ImageFont

from inkmill.errors import SetupError
from inkmill.vision.arrays import Array, Pixels

EM = 48
_SHEET = 56
FONT_FOLDER = Path("/usr/share/fonts")


@dataclass(frozen=True)
class FontSpec:
    package: str
    files: tuple[str, ...]
    weight: float
    """How often it is used: brush-like faces are closest to woodblocks and manuscripts."""
    index: int = 0


# Korean and Japanese faces carry the old forms that woodblocks use.
FONTS = {
    "tw-kai": FontSpec("fonts-cns11643-kai", ("TW-Kai-98_1.ttf", "TW-Kai-Ext-B-98_1.ttf"), 3),
    "tw-sung": FontSpec("fonts-cns11643-sung", ("TW-Sung-98_1.ttf", "TW-Sung-Ext-B-98_1.ttf"), 1),
    "ukai": FontSpec("fonts-arphic-ukai", ("ukai.ttc",), 3),
    "uming": FontSpec("fonts-arphic-uming", ("uming.ttc",), 0.7, index=2),
    "cwtex-kai": FontSpec("fonts-cwtex-kai", ("cwkai.ttf",), 2.5),
    "cwtex-fangsong": FontSpec("fonts-cwtex-fs", ("cwfs.ttf",), 2),
    "cwtex-ming": FontSpec("fonts-cwtex-ming", ("cwming.ttf",), 1),
    "wenkai": FontSpec("fonts-lxgw-wenkai", ("LXGWWenKai-Regular.ttf",), 1.5),
    "noto-serif-kr": FontSpec("fonts-noto-cjk", ("NotoSerifCJK-Regular.ttc",), 1, index=1),
    "noto-serif-kr-bold": FontSpec("fonts-noto-cjk", ("NotoSerifCJK-Bold.ttc",), 1, index=1),
    "noto-serif-jp-bold": FontSpec("fonts-noto-cjk", ("NotoSerifCJK-Bold.ttc",), 0.5),
    "noto-sans-kr": FontSpec("fonts-noto-cjk", ("NotoSansCJK-Regular.ttc",), 0.4, index=1),
    "hanazono": FontSpec("fonts-hanazono", ("HanaMinA.ttf", "HanaMinB.ttf"), 0.7),
    "babelstone": FontSpec("fonts-babelstone-han", ("BabelStoneHan.ttf",), 0.7),
    "ipamj": FontSpec("fonts-ipamj-mincho", ("ipamjm.ttf",), 0.7),
    "oradano": FontSpec("fonts-oradano-mincho-gsrr", ("OradanoGSRR.ttf",), 1.5),
    "kouzan": FontSpec("fonts-kouzan-mouhitsu", ("kouzan-mouhitsu.ttf",), 2),
    "kouzan-running": FontSpec("fonts-kouzan-mouhitsu", ("kouzan-mouhitsu-gyosho.ttf",), 0.8),
    "un-batang": FontSpec("fonts-unfonts-core", ("UnBatang.ttf",), 0.7),
    "un-gungseo": FontSpec("fonts-unfonts-core", ("UnGungseo.ttf",), 1.5),
    "baekmuk-batang": FontSpec("fonts-baekmuk", ("batang.ttf",), 0.7),
}


@dataclass(frozen=True)
class Typeface:
    """Tightly cut ink masks at `EM` pixels a character, several for a character that was cut from real pages."""

    masks: dict[str, list[Pixels]]
    weight: float


def font_typeface(name: str, characters: str, cache: Path) -> Typeface:
    """Render `characters` once; later runs map the result from `cache`."""
    stem = cache / f"{name}-{hashlib.sha256(characters.encode()).hexdigest()[:12]}"
    sheets_file, bounds_file = stem.with_suffix(".sheets.npy"), stem.with_suffix(".bounds.npy")
    if not bounds_file.exists():
        cache.mkdir(parents=True, exist_ok=True)
        sheets = _render(FONTS[name], characters)
        np.save(sheets_file, sheets)
        np.save(bounds_file, np.array([cv2.boundingRect((sheet > 64).view(np.uint8)) for sheet in sheets]))
    sheets, bounds = np.asarray(np.load(sheets_file, mmap_mode="r")), np.load(bounds_file).tolist()
    masks = {
        character: [sheet[y : y + height, x : x + width]]
        for character, sheet, (x, y, width, height) in zip(characters, sheets, bounds, strict=True)
        if width
    }
    return Typeface(masks, FONTS[name].weight)


def _render(font: FontSpec, characters: str) -> Array:
    sheets = np.zeros((len(characters), _SHEET, _SHEET), np.uint8)
    for file in font.files:
        path = next(FONT_FOLDER.rglob(file), None)
        if path is None:
            raise SetupError(f"Training needs the font {file}: install Debian's {font.package}.")
        covered = TTFont(path, fontNumber=font.index, lazy=True).getBestCmap() or {}
        face = ImageFont.truetype(path, EM, index=font.index, layout_engine=ImageFont.Layout.BASIC)
        for sheet, character in zip(sheets, characters, strict=True):
            if ord(character) in covered:
                canvas = Image.new("L", (2 * _SHEET, 2 * _SHEET))
                ImageDraw.Draw(canvas).text((_SHEET, _SHEET), character, 255, face, anchor="mm")
                ink = np.asarray(canvas.crop(canvas.getbbox() or (0, 0, 1, 1)))[:_SHEET, :_SHEET]
                sheet[: ink.shape[0], : ink.shape[1]] = ink
    return sheets


def real_typeface(crops: Iterable[tuple[str, Pixels]], weight: float) -> Typeface:
    """Lift the ink off real crops, so that they can be printed again on other paper."""
    masks = defaultdict(list)
    for character, crop in crops:
        level, _ = cv2.threshold(crop, 0, 255, cv2.THRESH_OTSU)
        dark = crop <= level
        if dark.all() or not dark.any():
            continue
        ink, paper = crop[dark].mean(), crop[~dark].mean()
        mask = (((paper - crop) / (paper - ink) - 0.15) * 300).clip(0, 255).astype(np.uint8)
        x, y, width, height = cv2.boundingRect(dark.view(np.uint8))
        scale = 0.97 * EM / max(crop.shape)
        size = (max(round(width * scale), 1), max(round(height * scale), 1))
        masks[character].append(cv2.resize(mask[y : y + height, x : x + width], size))
    return Typeface(dict(masks), weight)
