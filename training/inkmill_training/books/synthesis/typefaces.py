"""Pictures of characters, from Debian's fonts, drawn strokes and from real crops, ready to be set on a page."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw

from inkmill.books.alphabet import HANGUL, KANA, OTHER_SCRIPT
from inkmill.errors import SetupError
from inkmill.vision.arrays import Array, Pixels
from inkmill_training.books.synthesis.strokes import Hand, chinese_strokes, japanese_strokes
from inkmill_training.synthesis.fonts import covered_characters, find_font, load_font

HANDS = 48
_STROKE_PACKAGE = "hanzi-writer-data"
# Letters that look like a written Han character or a part of one, such as カ and ナ, are left out.
FOREIGN_LETTERS = {
    KANA: "あうえおかがきぎぐけげごさざじすずせぜそぞただちつづてでとどなにぬねのはばひびふぶべほぼまみむめもやゆよら"
    "りるれろわゐゑをんアガギクグケゲゴザジスズゼゾダヂツヅデドネバパビブプベホボワヰヱ",
    HANGUL: "".join(bytes([0xB0 + code // 94, 0xA1 + code % 94]).decode("euc-kr") for code in range(0, 2350, 3))
    + "ㄱㄴㄷㄹㅂㅋㅌㅍㅎ",
    OTHER_SCRIPT: "ㄅㄆㄉㄊㄋㄌㄍㄎㄐㄑㄓㄔㄕㄗㄘㄛㄜㄝㄞㄟㄠㄡㄢㄣㄤㄥαβγδζθλμξπφψωΣΦΨΩБДЖЗИЛФЦЧШЭЮЯджфюя",
}
EM = 48
_SHEET = 56
_LATIN_FONTS = (
    *(f"LiberationSerif-{style}.ttf" for style in ("Regular", "Italic", "Bold")),
    *(f"OldStandard-{style}.ttf" for style in ("Regular", "Italic", "Bold")),
    "LiberationSans-Regular.ttf",
    "LiberationSans-Bold.ttf",
)


@dataclass(frozen=True)
class FontSpec:
    package: str
    """Debian's, or npm's if it starts with @."""
    files: tuple[str, ...]
    weight: float
    """How often it is used: brush-like faces are closest to woodblocks and manuscripts."""
    index: int = 0
    handwritten: bool = False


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
    "kouzan": FontSpec("fonts-kouzan-mouhitsu", ("kouzan-mouhitsu.ttf",), 2, handwritten=True),
    "kouzan-running": FontSpec("fonts-kouzan-mouhitsu", ("kouzan-mouhitsu-gyosho.ttf",), 1.8, handwritten=True),
    "un-batang": FontSpec("fonts-unfonts-core", ("UnBatang.ttf",), 0.7),
    "un-gungseo": FontSpec("fonts-unfonts-core", ("UnGungseo.ttf",), 1.5),
    "kouzan-cursive": FontSpec("fonts-kouzan-mouhitsu", ("KouzanBrushFontSousyo.ttf",), 1.6, handwritten=True),
    "aoyagi-kouzan": FontSpec("fonts-aoyagi-kouzan-t", ("AoyagiKouzanT.ttf",), 1.2, handwritten=True),
    "aoyagi-soseki": FontSpec("fonts-aoyagi-soseki", ("aoyagi-soseki.ttf",), 1.5, handwritten=True),
    "ma-shan-zheng": FontSpec("@fontsource/ma-shan-zheng", (), 1.2, handwritten=True),
    "zhi-mang-xing": FontSpec("@fontsource/zhi-mang-xing", (), 2, handwritten=True),
    "long-cang": FontSpec("@fontsource/long-cang", (), 1.5, handwritten=True),
    "liu-jian-mao-cao": FontSpec("@fontsource/liu-jian-mao-cao", (), 1.3, handwritten=True),
    "dejima": FontSpec("fonts-dejima-mincho", ("dejima-mincho-r227.ttf",), 0.6),
    "un-yetgul": FontSpec("fonts-unfonts-extra", ("UnYetgul.ttf",), 0.5),
    "baekmuk-batang": FontSpec("fonts-baekmuk", ("batang.ttf",), 0.7),
    "yuji-syuku": FontSpec("@fontsource/yuji-syuku", (), 0.8, handwritten=True),
    "yuji-mai": FontSpec("@fontsource/yuji-mai", (), 1, handwritten=True),
    "yuji-boku": FontSpec("@fontsource/yuji-boku", (), 0.8, handwritten=True),
    "zen-kurenaido": FontSpec("@fontsource/zen-kurenaido", (), 0.4, handwritten=True),
    "yoz": FontSpec("fonts-yozvox-yozfont-standard-kana", ("YOzBS_90.ttf",), 1, handwritten=True),
    "seto": FontSpec("fonts-seto", ("setofont.ttf",), 0.5, handwritten=True),
    "iansui": FontSpec("@fontsource/iansui", (), 0.7),
    "zen-antique": FontSpec("@fontsource/zen-antique", (), 0.8),
    "cactus-serif": FontSpec("@fontsource/cactus-classical-serif", (), 0.8),
}


@dataclass(frozen=True)
class Typeface:
    """Tightly cut ink masks at `EM` pixels a character, several for a character that was cut from real pages."""

    masks: dict[str, list[Pixels]]
    weight: float
    handwritten: bool = False


def font_typeface(name: str, characters: str, cache: Path) -> Typeface:
    font = FONTS[name]
    masks = _cached(name, characters, cache, partial(_render_font, font, cache.parent))
    return Typeface(masks, font.weight, font.handwritten)


def hand_typeface(number: int, characters: str, cache: Path) -> Typeface:
    haste = (number % HANDS + 0.5) / HANDS
    masks = _cached(f"hand-{number}", characters, cache, partial(_render_hand, number, haste, cache.parent))
    # A regular hand is read well without practice.
    return Typeface(masks, 0.1 + 0.6 * haste, handwritten=True)


def _cached(
    name: str, characters: str, cache: Path, render: Callable[[str], Iterator[Pixels | None]]
) -> dict[str, list[Pixels]]:
    """Render `characters` once; later runs map the result from `cache`."""
    characters = "".join(c for c in characters if c not in FOREIGN_LETTERS) + "".join(FOREIGN_LETTERS.values())
    stem = cache / f"{name}-{hashlib.sha256(characters.encode()).hexdigest()[:12]}"
    sheets_file, sizes_file = stem.with_suffix(".sheets.npy"), stem.with_suffix(".sizes.npy")
    if not sizes_file.exists():
        cache.mkdir(parents=True, exist_ok=True)
        sheets, sizes = np.zeros((len(characters), _SHEET, _SHEET), np.uint8), np.zeros((len(characters), 2), int)
        for index, ink in enumerate(render(characters)):
            if ink is not None:
                x, y, width, height = cv2.boundingRect((ink > 64).view(np.uint8))
                width, height = sizes[index] = min(width, _SHEET), min(height, _SHEET)
                sheets[index, :height, :width] = ink[y : y + height, x : x + width]
        np.save(sheets_file, sheets)
        np.save(sizes_file, sizes)
    sheets, sizes = np.asarray(np.load(sheets_file, mmap_mode="r")), np.load(sizes_file)
    class_of = {letter: script for script, letters in FOREIGN_LETTERS.items() for letter in letters}
    masks = defaultdict(list)
    for character, sheet, (width, height) in zip(characters, sheets, sizes.tolist(), strict=True):
        if width:
            masks[class_of.get(character, character)].append(sheet[:height, :width])
    return dict(masks)


def _font_files(font: FontSpec, work: Path) -> list[Path]:
    if not font.package.startswith("@"):
        return [find_font(file, font.package) for file in font.files]
    files = _npm_package(font.package, work) / "files"
    scripts = ("chinese-simplified", "chinese-traditional", "japanese")
    return [path for script in scripts for path in files.glob(f"*-{script}-400-normal.woff")]


def _npm_package(name: str, work: Path) -> Path:
    if not (folder := work / "node_modules" / name).is_dir():
        raise SetupError(f"A package for synthesis is missing: npm install --prefix {work} {name}")
    return folder


def _render_font(font: FontSpec, work: Path, characters: str) -> Iterator[Pixels | None]:
    paths = reversed(_font_files(font, work))
    path_of = {character: path for path in paths for character in covered_characters(path, font.index)}
    seen = set()
    for character in characters:
        canvas = Image.new("L", (_SHEET + 24, _SHEET + 24))
        if character in path_of:
            face = load_font(path_of[character], EM, font.index)
            ImageDraw.Draw(canvas).text((canvas.width // 2, canvas.height // 2), character, 255, face, anchor="mm")
        # Some fonts draw one placeholder for every character that they lack.
        digest = hash(canvas.tobytes())
        yield None if digest in seen else np.asarray(canvas)
        seen.add(digest)


def word_mask(word: str, font: int) -> Pixels:
    """A word in Latin letters, from its ascenders to its descenders. Any number chooses a font."""
    face = load_font(find_font(_LATIN_FONTS[font % len(_LATIN_FONTS)], "fonts-liberation, fonts-oldstandard"), EM)
    canvas = Image.new("L", (round(face.getlength(word)) + 2, round(0.92 * EM)))
    ImageDraw.Draw(canvas).text((1, 0.71 * EM), word, 255, face, anchor="ls")
    return np.asarray(canvas)


def _render_hand(number: int, haste: float, work: Path, characters: str) -> Iterator[Pixels | None]:
    rng = np.random.default_rng(number)
    hand = Hand.random(rng, haste)
    chinese = partial(chinese_strokes, _npm_package(_STROKE_PACKAGE, work))
    sources: list[Callable[[str], Array | None]] = [chinese, japanese_strokes]
    for character in characters:
        found = (source(character) for source in sources[:: 1 if number % 3 else -1])
        strokes = next((strokes for strokes in found if strokes is not None), None)
        yield None if strokes is None else hand.write(strokes, rng, EM)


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
