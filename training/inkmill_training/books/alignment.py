"""Label real pages by setting our own boxes and readings against a transcript or another engine's lines.

A character keeps a label where the two agree, or where the corpus clearly sides with one of them.
"""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import opencc
from rapidfuzz.distance import Levenshtein

from inkmill.books.alphabet import PUNCTUATION
from inkmill.books.crops import MIN_GROUND_SHARE, cut_glyphs, ground_shares
from inkmill.books.language_model import UNKNOWN
from inkmill.books.pipeline import Books
from inkmill.books.roles import MARGIN, PUNCTUATION_MARK, ROLES
from inkmill.decode import open_document
from inkmill.nets.models import Models
from inkmill.page import UNREADABLE, Page, Region
from inkmill.vision.arrays import Array
from inkmill.vision.boxes import centres, overlaps
from inkmill_training.books.corpus import HAN
from inkmill_training.books.dataset import ALIGNED_FILE, BookDataset, read_grey
from inkmill_training.books.running_titles import mark_running_titles
from inkmill_training.detection import UNKNOWN_CLASS
from inkmill_training.teacher import read_lines

_TRUSTED_LINE = 0.8
_CLEAR_PREFERENCE = 4
_MIN_BOXES = 20


def align_pool(dataset: BookDataset, models: Path | None) -> dict[str, int]:
    aligner = Aligner(Books(Models(models), rotate=False))
    unboxed = [row for row in dataset.rows("more", "index.jsonl") if "chars" not in row and "table" not in row["kind"]]
    rows = [
        aligner.align(_with_lines(row, dataset), dataset.books / row["folder"])
        for row in (*dataset.rows("pool", "readings.jsonl"), *unboxed)
    ]
    # A page on which little was found would teach the detector to miss the rest.
    rows = [row for row in rows if row["folder"] == "pool" or len(row["chars"]) >= _MIN_BOXES]
    mark_running_titles(rows)
    dataset.work.mkdir(parents=True, exist_ok=True)
    lines = (json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    (dataset.work / ALIGNED_FILE).write_text("".join(lines), encoding="utf-8")
    glyphs = [glyph for row in rows for glyph in row["chars"]]
    return {"pages": len(rows), "boxes": len(glyphs), "labelled": sum(bool(glyph["char"]) for glyph in glyphs)}


def _with_lines(row: dict[str, Any], dataset: BookDataset) -> dict[str, Any]:
    if "lines" in row or row.get("text"):
        return row
    cache = dataset.work / "teacher" / f"{Path(row['image']).stem}.json"
    if not cache.exists():
        cache.parent.mkdir(parents=True, exist_ok=True)
        cache.write_text(json.dumps(read_lines(dataset.books / row["folder"] / row["image"])))
    return row | {"lines": json.loads(cache.read_text())}


class Aligner:
    def __init__(self, books: Books) -> None:
        self.books, alphabet = books, books.reader.alphabet
        # The small classifier must not be trained on its own readings.
        books.reader.easy = None
        self.token_of = dict(zip(alphabet, books.context.tokens.tolist(), strict=True))
        simplify, from_japanese = opencc.OpenCC("t2s"), opencc.OpenCC("jp2t")
        usual = {self.token_of[character]: character for character in reversed(alphabet[1:])}
        # The other engine often simplifies, so the two are compared in simplified forms.
        self.fold = cache(lambda c: simplify.convert(from_japanese.convert(usual.get(self.token_of.get(c, -1)) or c)))
        traditional = opencc.OpenCC("s2t")
        self.is_simplified = cache(lambda character: traditional.convert(character) != character)
        self.commonest = {self.fold(character): character for character in reversed(alphabet[1:])}

    def align(self, row: dict[str, Any], folder: Path) -> dict[str, Any]:
        glyphs, scores = self._read(folder / row["image"])
        middles = centres(np.array([glyph.box for glyph in glyphs]).reshape(-1, 4))
        rivals: dict[int, str] = {}
        ignored, in_a_line = [], np.full(len(glyphs), "lines" not in row)
        if "lines" not in row:
            in_text = [index for index, glyph in enumerate(glyphs) if glyph.label != "margin"]
            rivals = dict(self._pairs(in_text, glyphs, HAN.findall(row["text"])))
        for line in row.get("lines", ()):
            polygon, text = np.array(line["polygon"], np.float32), HAN.findall(line["text"])
            x, y, width, height = cv2.boundingRect(polygon)
            near = np.flatnonzero(((middles >= (x, y)) & (middles <= (x + width, y + height))).all(1))
            inside = [index for index in near.tolist() if cv2.pointPolygonTest(polygon, middles[index], False) >= 0]
            in_a_line[inside] = True
            paired = dict(self._pairs(inside, glyphs, text)) if line["confidence"] > _TRUSTED_LINE else {}
            rivals |= paired
            if text and len(paired) < len(text):
                ignored.append([x, y, x + width, y + height])
        chars = []
        for index, glyph in enumerate(glyphs):
            # A piece of the frame reads as 一 too, but the other engine sees no line there.
            rival, is_plausible = rivals.get(index), glyph.confidence > 0.7 and in_a_line[index]
            if rival or (scores[index] > 0.45 and is_plausible) or (glyph.label == "margin" and scores[index] > 0.35):
                chars.append(
                    {"char": self._label(glyphs, index, rival), "box": glyph.box, "role": _role(glyphs, index)}
                )
                chars[-1] |= {"ours": glyph.text, "rival": rival, "line": glyph.parent}
            elif scores[index] > (0 if glyph.label == "margin" else 0.6 if in_a_line[index] else 0.7) or is_plausible:
                ignored.append(list(glyph.box))
        kept = {key: row[key] for key in ("image", "source", "book")}
        crops = cut_glyphs(read_grey(folder / row["image"]), np.reshape([glyph["box"] for glyph in chars], (-1, 4)))
        inverted = bool(len(crops) and ground_shares(crops).mean() < MIN_GROUND_SHARE)
        return kept | {
            "folder": folder.name,
            "label": "model-labelled",
            "chars": chars,
            "ignore": ignored,
            "inverted": inverted,
        }

    def _read(self, path: Path) -> tuple[list[Region], Array]:
        """Every box that the detector proposes, however weak, since the other reading may vouch for it."""
        with open_document(path) as document:
            (page,) = self.books.detect([Page(path.name, 1, scan=document.scan(1))])
        found = page.state.characters
        all_sure = replace(page.state, characters=replace(found, scores=np.ones(len(found))))
        (read,) = self.books.recognize(self.books.classify([replace(page, state=all_sure)]))
        glyphs = [region for region in read.regions if region.kind == "glyph"]
        if not glyphs:
            return [], found.scores
        return glyphs, found.scores[overlaps(np.array([glyph.box for glyph in glyphs]), found.boxes).argmax(1)]

    def _pairs(self, inside: list[int], glyphs: list[Region], text: list[str]) -> Iterator[tuple[int, str]]:
        """Our characters with the other engine's: equal ones, and unequal ones that are pinned between them."""
        ours = [self.fold(glyphs[index].text) for index in inside]
        steps = list(Levenshtein.opcodes(ours, list(map(self.fold, text))))
        for place, step in enumerate(steps):
            pinned = len(steps) > 1 and all(
                other.tag in ("equal", "replace") for other in steps[max(place - 1, 0) : place + 2]
            )
            if step.tag == "equal" or (step.tag == "replace" and pinned):
                yield from zip(
                    inside[step.src_start : step.src_end], text[step.dest_start : step.dest_end], strict=True
                )

    def _label(self, glyphs: list[Region], index: int, rival: str | None) -> str | None:
        glyph = glyphs[index]
        if rival is None and not HAN.match(glyph.text or ""):
            return None
        if rival is None:
            return glyph.text if glyph.confidence > 0.98 else None
        if self.fold(rival) == self.fold(glyph.text):
            # The other engine tells 爲 from 為 well, but may write 无 for 無.
            same_token = self.token_of.get(rival) == self.token_of.get(glyph.text or "")
            return rival if same_token and not self.is_simplified(rival) else glyph.text
        proposed = [other for other in glyph.alternatives if self.fold(other) == self.fold(rival)]
        theirs = proposed[0] if proposed else self.commonest.get(self.fold(rival))
        if theirs is None or (glyph.text == UNREADABLE and not proposed):
            return None
        preference = self._fit(glyphs, index, theirs) - self._fit(glyphs, index, glyph.text)
        if glyph.confidence > 0.99 and not (proposed and preference > 0):
            return glyph.text if preference < -_CLEAR_PREFERENCE else None
        return theirs if preference > (-_CLEAR_PREFERENCE if proposed else 0) else None

    def _fit(self, glyphs: list[Region], index: int, character: str | None) -> float:
        texts = [glyphs[place].text if 0 <= place < len(glyphs) else "" for place in range(index - 2, index + 3)]
        tokens = np.array([self.token_of.get(text or "", UNKNOWN) for text in (*texts[:2], character, *texts[3:])])
        return float(self.books.context.log_probability(tokens[:3], tokens[1:4], tokens[2:]).sum())


def _role(glyphs: list[Region], index: int) -> int:
    """A short line at either end of the page may be an unrecognised margin, and teaches nothing."""
    glyph = glyphs[index]
    if (glyph.text or "") in PUNCTUATION:
        return PUNCTUATION_MARK
    role = ROLES.index(glyph.label or "")
    text_lines = [other.parent for other in glyphs if other.label != "margin"]
    doubtful = (
        role != MARGIN and glyph.parent in (text_lines[0], text_lines[-1]) and text_lines.count(glyph.parent) < 12
    )
    return UNKNOWN_CLASS if doubtful else role
