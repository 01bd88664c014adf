"""Real pages with their places to sign, and with the words that the pipeline reads on them."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from inkmill import tesseract
from inkmill.decode import open_document
from inkmill.errors import SetupError
from inkmill.nets.models import Models
from inkmill.ocr.engines import choose_ocr
from inkmill.page import Box
from inkmill.signatures.ocr import own_text_of
from inkmill.signatures.places.phrases import Phrase, read_phrases
from inkmill.signatures.preprocess import preprocess
from inkmill.vision.arrays import Boxes, Pixels
from inkmill.vision.boxes import around, centres, sizes, transform_points
from inkmill.vision.imaging import resized
from inkmill.words import Word
from inkmill_training.datasets import in_validation_split, read_image, read_jsonl

_HELD_OUT_ONE_IN = 4
_TESSERACT_LANGUAGES = {"ru": "rus", "uk": "rus", "zh": "chi_sim", "ko": "kor"}
_CONTENTS = {
    "handwritten": "handwriting",
    "electronic_script": "e_signature",
    "digital_certificate": "digital_signature",
    "typed_name": "typed",
}


@dataclass(frozen=True)
class PlacePage:
    """A preprocessed page."""

    image: Pixels
    boxes: Boxes
    contents: list[str]
    """What each place holds, of `CONTENTS`."""
    phrases: list[Phrase]

    def scaled(self, scale: float) -> "PlacePage":
        phrases = [
            Phrase.of([word._replace(box=_scaled(word.box, scale)) for word in phrase.words]) for phrase in self.phrases
        ]
        return PlacePage(resized(self.image, scale), self.boxes * scale, self.contents, phrases)


def _scaled(box: Box, scale: float) -> Box:
    x0, y0, x1, y1 = (round(side * scale) for side in box)
    return x0, y0, x1, y1


def is_held_out(repository: str) -> bool:
    return in_validation_split(repository, _HELD_OUT_ONE_IN)


def place_rows(data: Path, validation: bool, licensed_only: bool = False) -> list[dict[str, Any]]:
    """The rows to train on, or those of the repositories that are held out."""
    return [
        row
        for row in read_jsonl(data / "signatures/places/truth.jsonl", missing_ok=True)
        if is_held_out(row["repository"]) == validation and (row.get("licence") or not licensed_only)
    ]


def place_terms(rows: list[dict[str, Any]]) -> dict[str, str]:
    return {
        row["repository"]: f"pages with model-labelled places; {row.get('licence') or 'no licence stated'}"
        for row in rows
    }


def language_of(row: dict[str, Any]) -> str:
    language = _TESSERACT_LANGUAGES.get(row.get("language", ""), "eng")
    try:
        tesseract.require(language)
    except SetupError:
        return "eng"
    return language


def load_place_page(data: Path, row: dict[str, Any], work: Path) -> PlacePage:
    """Decoding and reading a page is slow, so the result is kept under `work`."""
    content = (data / "signatures/places" / row["file"]).read_bytes()
    cached = work / "places" / f"{hashlib.sha256(content).hexdigest()[:16]}.json"
    if not cached.exists():
        _read_page(content, language_of(row), cached)
    stored = json.loads(cached.read_text())
    shares = np.array([place["box"] for place in row["places"]]).reshape(-1, 4)
    transform = np.array(stored["from_shares"])
    extents = sizes(shares) * np.linalg.norm(transform[:2, :2], axis=0)
    return PlacePage(
        read_image(cached.with_suffix(".png")),
        around(transform_points(centres(shares), transform), extents),
        [_CONTENTS.get(place["mark"], place["mark"]) for place in row["places"]],
        [Phrase.of([Word(text, tuple(box), score) for text, box, score in words]) for words in stored["phrases"]],
    )


def _read_page(content: bytes, language: str, cached: Path) -> None:
    with open_document(content) as document:
        scan = document.scan(1)
        ocr = choose_ocr(Models(), language)
        page = preprocess(scan, ocr, rotate=False)
        own = own_text_of(scan, page.from_scan, language)
    whole = np.array([[0, 0, *page.image.shape[::-1]]])
    phrases = read_phrases(page.image, own, ocr, whole)
    stored = {
        "from_shares": (page.from_scan @ np.diag([*page.size, 1])).tolist(),
        "phrases": [[word[:3] for word in phrase.words] for phrase in phrases],
    }
    cached.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(cached.with_suffix(".png")), page.image)
    cached.write_text(json.dumps(stored))
