"""How much a glyph looks like each Latin character, by the standard fonts that PDFium brings with it."""

from __future__ import annotations

import string
import unicodedata
from collections.abc import Sequence
from functools import cache, lru_cache

import cv2
import numpy as np
import pypdfium2 as pdfium

from inkmill.decode.pdf_content import render
from inkmill.decode.pdf_structure import one_page_pdf
from inkmill.vision.arrays import Array, Pixels

_PLAIN = string.ascii_letters + string.digits + string.punctuation + "€£¥§©®°•–—‘’“”"
_ACCENTED = "".join(filter(str.isalpha, map(chr, range(0xC0, 0x100))))
_FONTS = (
    *("Helvetica", "Helvetica-Bold", "Helvetica-Oblique", "Helvetica-BoldOblique", "Courier", "Courier-Bold"),
    *("Times-Roman", "Times-Bold", "Times-Italic", "Times-BoldItalic"),
)
_LOOKALIKES = ("l1i|ı", "o0°º", "-–—_−‐‑\x02\xad", ".•·", ",'‘’`´", '"“”„')
_FOLDS = str.maketrans({member: group[0] for group in _LOOKALIKES for member in group})
_SIDE, _CELLS = 24, 6
_EM, _PITCH = 32, 48


@lru_cache(4096)
def folded(text: str) -> str:
    """Without the differences that neither shape nor OCR can be trusted on: case, accents, and 1 against l."""
    letters = unicodedata.normalize("NFKD", text.lower().translate(_FOLDS))
    return "".join(letter for letter in letters if not unicodedata.combining(letter)).translate(_FOLDS)


def has_template(text: str) -> bool:
    return len(text) == 1 and (text in _PLAIN or text in _ACCENTED or text in "".join(_LOOKALIKES))


def similarities(images: Sequence[Pixels]) -> list[dict[str, float]]:
    """For each glyph, black on white and upright, its similarity from 0 to 1 with each folded character."""
    names, starts, templates = _templates()
    scores = np.maximum.reduceat(_features(images) @ templates.T, starts, axis=1)
    return [dict(zip(names, row, strict=True)) for row in scores.tolist()]


@cache
def _templates() -> tuple[list[str], Array, Array]:
    """The folded characters, where the templates of each start, and the templates."""
    characters = sorted(_PLAIN + _ACCENTED, key=folded)
    size = _PITCH * len(characters), _PITCH * len(_FONTS)
    fonts = "".join(f"/{font}<</Subtype/Type1/BaseFont/{font}/Encoding/WinAnsiEncoding>>" for font in _FONTS)
    row = f" {_PITCH} 0 Td ".join(f"<{character.encode('cp1252').hex()}> Tj" for character in characters)
    content = "".join(f"BT /{font} {_EM} Tf 8 {_PITCH * at + 12} Td {row} ET " for at, font in enumerate(_FONTS))
    pdf = pdfium.PdfDocument(one_page_pdf(size, f"/Font<<{fonts}>>", content.encode()))
    cells = render(pdf[0], size).reshape(len(_FONTS), _PITCH, len(characters), _PITCH).transpose(2, 0, 1, 3)
    pdf.close()
    names, starts = np.unique([folded(character) for character in characters], return_index=True)
    return names.tolist(), starts * len(_FONTS), _features(list(cells.reshape(-1, _PITCH, _PITCH)))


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
    centres = np.linspace(2, _SIDE - 3, _CELLS)
    pool = np.exp(-0.5 * ((np.arange(_SIDE) - centres[:, None]) / 2.2) ** 2).astype(np.float32)
    pooling = np.kron(pool, pool).T
    features = np.sqrt(np.hstack([plane.reshape(len(images), -1) @ pooling for plane in planes]))
    unit: Array = features / np.maximum(np.linalg.norm(features, axis=1, keepdims=True), 1e-6)
    return unit
