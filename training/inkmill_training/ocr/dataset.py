"""Real pages with their lines: a PDF's own words, or on a scan those on which Tesseract and PP-OCRv6 agree."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from rapidfuzz.distance import Levenshtein

from inkmill import tesseract
from inkmill.decode import Scan, open_document
from inkmill.ocr.strips import Baseline
from inkmill.vision.arrays import Boxes, Pixels
from inkmill.vision.boxes import pad_box, round_and_clip, sizes
from inkmill.vision.imaging import resized, scale_to_area
from inkmill.words import Line, Word, box_of
from inkmill_training import teacher
from inkmill_training.datasets import read_image, read_jsonl
from inkmill_training.ocr.synthesis.wording import ALPHABET, as_label
from inkmill_training.scene.dataset import load_backgrounds
from inkmill_training.scene.dataset import source_terms as scene_terms
from inkmill_training.signatures import dataset as letters
from inkmill_training.signatures.place_dataset import place_rows, place_terms

_PAGE_AREA = 1700 * 2200
# Two engines take a second to read a scan.
_ONE_LETTER_IN, _ONE_SCAN_IN = 4, 2
_LATIN = ("en", "de", "fr", "es")
_MIN_LINE_CONFIDENCE = 0.6
_MAX_WORD_GAP = 2.2
"""In heights of a capital. A wider gap parts two lines."""
_ASCENDERS, _DESCENDERS = set("bdfhijkl!?'\"()[]/$%&"), set("gjpqy()[]")


class LabelledLine(NamedTuple):
    words: Line
    """A word's text is empty where it is not known."""
    baseline: Baseline


@dataclass(frozen=True)
class TextPage:
    image: Pixels
    lines: list[LabelledLine]
    ignored: Boxes
    """What may be print, but is none of `lines`."""
    born_digital: bool


def source_terms(data: Path, licensed_only: bool) -> dict[str, str]:
    own = {
        "synthetic": "words from wordfreq (Robyn Speer, CC BY-SA 4.0) and SCOWL, set by inkmill in Debian's free fonts",
        "backgrounds": scene_terms(licensed_only=True)["backgrounds"],
        "labels": "of scans: what Tesseract and PP-OCRv6 (both Apache-2.0) agree on; model-labelled",
    }
    return letters.source_terms(licensed_only) | place_terms(place_rows(data, False, licensed_only)) | own


def load_pages(data: Path, work: Path, validation: bool, licensed_only: bool) -> list[TextPage]:
    """Pages are held out as for the signature recipes. What is read on them is kept under `work`."""
    pages = (_page(path, work / "print") for path in _files(data, validation, licensed_only))
    return [page for page in pages if page and page.lines]


def load_pictures(data: Path) -> list[Pixels]:
    """Grey photographs without text."""
    return [cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) for picture in load_backgrounds(data, licensed_only=True)]


def _files(data: Path, validation: bool, licensed_only: bool) -> Iterator[Path]:
    folder = data / "signatures/pages/train"
    for row in read_jsonl(folder / "truth.jsonl")[::_ONE_LETTER_IN]:
        if letters.is_held_out(row) == validation and row["source"] in letters.source_terms(licensed_only):
            yield folder / row["image"]
    for index, row in enumerate(place_rows(data, validation, licensed_only)):
        if row.get("language", "en") in _LATIN and (row["file"].endswith(".pdf") or index % _ONE_SCAN_IN == 0):
            yield data / "signatures/places" / row["file"]


def _page(path: Path, cache: Path) -> TextPage | None:
    content = path.read_bytes()
    labels = cache / f"{hashlib.sha256(content).hexdigest()[:16]}.json"
    if not labels.exists():
        with open_document(content) as document:
            image, lines, ignored, born_digital = _labelled(document.scan(1))
        cache.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(labels.with_suffix(".png")), image)
        labels.write_text(json.dumps([[[word[:3] for word in line] for line in lines], ignored, born_digital]))
    stored, ignored, born_digital = json.loads(labels.read_text())
    found = [part for line in stored for part in _parts([Word(text, tuple(box), known) for text, box, known in line])]
    return TextPage(read_image(labels.with_suffix(".png")), found, np.reshape(ignored, (-1, 4)), born_digital)


def _labelled(scan: Scan) -> tuple[Pixels, list[Line], list[list[int]], bool]:
    """The lines have a confidence of 1 for each word that is known, and of 0 for any other."""
    image = scan.pixels()
    image = resized(image, min(1, scale_to_area(image, _PAGE_AREA)))
    if (layer := scan.text_layer()) and layer.born_digital:
        scale = image.shape[1] / scan.size[0]
        tight = ([found for word in line if (found := _tightened(word, scale, image))] for line in layer.lines)
        ignored = (np.reshape(layer.pictures, (-1, 4)) * scale).round().tolist()
        return image, [line for line in tight if line], ignored, True
    lines, ignored = [], []
    for line in tesseract.read([image], layout="page", inverted=True)[0]:
        if np.median([word.confidence for word in line]) > _MIN_LINE_CONFIDENCE:
            lines.append(_agreed(line, image))
        else:
            ignored.append(list(box_of(line)))
    return image, lines, ignored, False


def _tightened(word: Word, scale: float, image: Pixels) -> Word | None:
    x0, y0, x1, y1 = round_and_clip(np.multiply(word.box, scale), (image.shape[1], image.shape[0]))
    x, y, width, height = cv2.boundingRect((image[y0:y1, x0:x1] < 160).view(np.uint8))
    if not height or not word.text.strip("_"):
        return None
    known = word.confidence == 1 and "__" not in word.text and "...." not in word.text
    return Word(word.text, (x0 + x, y0 + y, x0 + x + width, y0 + y + height), int(known))


def _agreed(line: Line, image: Pixels) -> Line:
    """PP-OCRv6 drops spaces, so those are Tesseract's alone."""
    x0, y0, x1, y1 = round_and_clip(pad_box(box_of(line), 8, 4), (image.shape[1], image.shape[0]))
    texts = [as_label(word.text) for word in line]
    theirs = "".join(as_label(teacher.read_line(image[y0:y1, x0:x1])).split())
    disputed = np.zeros(len("".join(texts)) + 2, bool)
    for edit in Levenshtein.editops("".join(texts), theirs):
        disputed[edit.src_pos + (edit.tag != "insert") : edit.src_pos + 2] = True
    ends = np.cumsum(list(map(len, texts))) + 1
    return [
        word._replace(confidence=int(not disputed[end - len(text) : end].any()))
        for word, text, end in zip(line, texts, ends, strict=True)
    ]


def _parts(line: Line) -> Iterator[LabelledLine]:
    boxes = np.array([word.box for word in line], float)
    rise, drop = np.array([_reach(word.text) for word in line]).T
    heights, lengths = sizes(boxes)[:, 1] / (rise + drop), np.array([len(word.text) for word in line])
    gaps = boxes[1:, 0] - boxes[:-1, 2]
    is_apart = (gaps > _MAX_WORD_GAP * np.median(heights.repeat(lengths))) | (gaps < -heights.max())
    for part in np.split(np.arange(len(line)), np.flatnonzero(is_apart) + 1):
        size = float(np.median(heights[part].repeat(lengths[part])))
        ends = np.array([boxes[part[0], 0], boxes[part[-1], 2]])
        if size < 4 or ends[1] <= ends[0] or not any(letter.isalnum() for index in part for letter in line[index].text):
            continue
        xs, ys = boxes[part][:, ::2].mean(1), boxes[part, 3] - drop[part] * size
        first, second = np.triu_indices(len(part), 1)
        slope = np.median((ys[second] - ys[first]) / (xs[second] - xs[first]).clip(1)) if len(part) > 3 else 0
        words = [_with_label(line[index]) for index in part]
        yield LabelledLine(words, Baseline(ends, np.median(ys - slope * xs) + slope * ends, size))


def _with_label(word: Word) -> Word:
    label = as_label(word.text)
    return word._replace(text=label if word.confidence and set(label) <= set(ALPHABET) else "")


def _reach(text: str) -> tuple[float, float]:
    """How far a word's ink goes above and below the baseline, in heights of a capital."""
    is_tall = any(letter.isupper() or letter.isdigit() or letter in _ASCENDERS for letter in text)
    rise = 1 if is_tall else 0.86 if "t" in text else 0.7
    return rise, 0.3 if _DESCENDERS & set(text) else 0.18 if set(",;") & set(text) else 0
