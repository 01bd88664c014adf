"""How much a glyph looks like a character: by PDFium's own fonts for Latin, and by installed ones for other scripts."""

from __future__ import annotations

import re
import string
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, lru_cache

import cv2
import numpy as np
import pypdfium2 as pdfium
from PIL import Image, ImageDraw, ImageFont

from inkmill.decode.pdf_content import render
from inkmill.decode.pdf_structure import one_page_pdf
from inkmill.vision.arrays import Array, Pixels

_PLAIN = string.ascii_letters + string.digits + string.punctuation + "€£¥§©®™°•–—‘’“”"
_ACCENTED = "".join(filter(str.isalpha, map(chr, range(0xC0, 0x100))))
_FONTS = (
    *("Helvetica", "Helvetica-Bold", "Helvetica-Oblique", "Helvetica-BoldOblique", "Courier", "Courier-Bold"),
    *("Times-Roman", "Times-Bold", "Times-Italic", "Times-BoldItalic"),
)
_ALPHABET_FONTS = (
    *("DejaVuSans.ttf", "DejaVuSerif.ttf", "LiberationSans-Regular.ttf", "LiberationSans-Bold.ttf"),
    *("LiberationSerif-Regular.ttf", "LiberationSerif-Bold.ttf", "LiberationSerif-Italic.ttf"),
)
_CJK_FONTS = ("NotoSansCJK-Regular.ttc", "NotoSerifCJK-Regular.ttc")
_LOOKALIKES = ("l1i|ı", "o0°º", "dð", "-–—_−‐‑\x02\xad", ".•·", ",'‘’`´", '"“”„')
_FOLDS = str.maketrans({member: group[0] for group in _LOOKALIKES for member in group})
_SIDE, _CELLS = 24, 6
_EM, _PITCH = 32, 48
_POOL = np.exp(-0.5 * ((np.arange(_SIDE) - np.linspace(2, _SIDE - 3, _CELLS)[:, None]) / 2.2) ** 2).astype(np.float32)
_POOLING = np.ascontiguousarray(np.kron(_POOL, _POOL).T)


@lru_cache(4096)
def folded(text: str) -> str:
    """Without the differences that neither shape nor OCR can be trusted on: case, accents, and 1 against l."""
    letters = unicodedata.normalize("NFKD", text.lower().translate(_FOLDS))
    return "".join(_base(letter) for letter in letters if not unicodedata.combining(letter)).translate(_FOLDS)


def _base(letter: str) -> str:
    """Unicode does not take a stroke or a hook apart from its letter, as it does an accent."""
    match = re.match(r"LATIN SMALL LETTER (\w) WITH", unicodedata.name(letter, ""))
    return match[1].lower() if match else letter


def has_template(text: str) -> bool:
    return len(text) == 1 and (text in _PLAIN or text in _ACCENTED or text in "".join(_LOOKALIKES))


def similarities(images: Sequence[Pixels]) -> list[dict[str, float]]:
    """For each glyph, black on white and upright, its similarity from 0 to 1 with each folded character."""
    names, starts, templates = _templates()
    scores = np.maximum.reduceat(_features(images) @ templates, starts, axis=1)
    return [dict(zip(names, row, strict=True)) for row in scores.tolist()]


def similarities_to(images: Sequence[Pixels], characters: Sequence[str]) -> Array:
    """A row for each glyph and a column for each character, which is zero if no installed font has that."""
    features = _features(images)
    return np.column_stack([(features @ _installed_templates(each).T).max(1) for each in characters])


@lru_cache(4096)
def _installed_templates(character: str) -> Array:
    drawings = [np.full((1, 1), 255, np.uint8)]
    for font, missing in _installed_fonts(_CJK_FONTS if character >= "\u2e80" else _ALPHABET_FONTS):
        if not np.array_equal(drawing := _drawn(font, character), missing):
            drawings.append(drawing)
    return _features(drawings[1:] or drawings)


@cache
def _installed_fonts(names: tuple[str, ...]) -> list[tuple[ImageFont.FreeTypeFont, Pixels]]:
    """Each with what it draws for a character that it lacks."""
    fonts = []
    for name in names:
        with suppress(OSError):
            fonts.append(ImageFont.truetype(name, _EM, layout_engine=ImageFont.Layout.BASIC))
    return [(font, _drawn(font, "\U0010ffff")) for font in fonts]


def _drawn(font: ImageFont.FreeTypeFont, character: str) -> Pixels:
    image = Image.new("L", (_PITCH, _PITCH), 255)
    ImageDraw.Draw(image).text((6, 36), character, 0, font, "ls")
    return np.asarray(image)


@cache
def _templates() -> tuple[list[str], Array, Array]:
    """The folded characters, where the templates of each start, and the templates as columns."""
    characters = sorted(_PLAIN + _ACCENTED, key=folded)
    size = _PITCH * len(characters), _PITCH * len(_FONTS)
    fonts = "".join(f"/{font}<</Subtype/Type1/BaseFont/{font}/Encoding/WinAnsiEncoding>>" for font in _FONTS)
    row = f" {_PITCH} 0 Td ".join(f"<{character.encode('cp1252').hex()}> Tj" for character in characters)
    content = "".join(f"BT /{font} {_EM} Tf 8 {_PITCH * at + 12} Td {row} ET " for at, font in enumerate(_FONTS))
    pdf = pdfium.PdfDocument(one_page_pdf(size, f"/Font<<{fonts}>>", content.encode()))
    cells = render(pdf[0], size).reshape(len(_FONTS), _PITCH, len(characters), _PITCH).transpose(2, 0, 1, 3)
    pdf.close()
    names, starts = np.unique([folded(character) for character in characters], return_index=True)
    templates = np.ascontiguousarray(_features(list(cells.reshape(-1, _PITCH, _PITCH))).T)
    return names.tolist(), starts * len(_FONTS), templates


def _features(images: Sequence[Pixels]) -> Array:
    """Histograms of the directions of edges, which vary less between typefaces than pixels do."""
    squares = np.zeros((len(images), _SIDE, _SIDE), np.uint8)
    for square, image in zip(squares, images, strict=True):
        ink = cv2.bitwise_not(image)
        x, y, width, height = cv2.boundingRect(cv2.threshold(ink, 80, 1, cv2.THRESH_BINARY)[1])
        if width:
            # A narrow glyph stays narrower, though less so.
            across, down = (max(2, round((_SIDE - 4) * (side / max(width, height)) ** 0.5)) for side in (width, height))
            left, top = (_SIDE - across) // 2, (_SIDE - down) // 2
            square[top : top + down, left : left + across] = cv2.resize(
                ink[y : y + height, x : x + width], (across, down), interpolation=cv2.INTER_AREA
            )
    column = squares.reshape(-1, _SIDE)
    across, down = (cv2.Sobel(column, cv2.CV_32F, *order).reshape(squares.shape) for order in ((1, 0), (0, 1)))
    straight, diagonal = (
        np.abs(across) - np.abs(down),
        np.sqrt(np.float32(2)) * np.minimum(np.abs(across), np.abs(down)),
    )
    level, upright = np.maximum(straight, 0), np.maximum(-straight, 0)
    planes = [level * (across > 0), level * (across < 0), upright * (down > 0), upright * (down < 0)]
    planes += [diagonal * (right & lower) for right in (across > 0, across < 0) for lower in (down > 0, down < 0)]
    features = np.sqrt(np.hstack([plane.reshape(len(images), -1) @ _POOLING for plane in planes]))
    unit: Array = features / np.maximum(np.linalg.norm(features, axis=1, keepdims=True), 1e-6)
    return unit
