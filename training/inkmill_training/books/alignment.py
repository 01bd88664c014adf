"""Label real pages by setting our own boxes and readings against another engine's lines.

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

from inkmill.books.language_model import UNKNOWN
from inkmill.books.pipeline import Books
from inkmill.books.roles import MARGIN, ROLES
from inkmill.decode import open_document
from inkmill.nets.models import Models
from inkmill.page import Page, Region
from inkmill.vision.arrays import Array
from inkmill.vision.boxes import centres, overlaps
from inkmill_training.books.corpus import HAN
from inkmill_training.books.dataset import ALIGNED_FILE, BookDataset, read_rows
from inkmill_training.detection import UNKNOWN_CLASS

_TRUSTED_LINE = 0.8
_CLEAR_PREFERENCE = 4


def align_pool(dataset: BookDataset, models: Path | None) -> dict[str, int]:
    aligner = Aligner(Books(Models(models), rotate=False))
    folder = dataset.books / "pool"
    rows = [aligner.align(row, folder) for row in read_rows(folder / "readings.jsonl") if dataset.allows(row["source"])]
    dataset.work.mkdir(parents=True, exist_ok=True)
    lines = (json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    (dataset.work / ALIGNED_FILE).write_text("".join(lines), encoding="utf-8")
    glyphs = [glyph for row in rows for glyph in row["chars"]]
    return {"pages": len(rows), "boxes": len(glyphs), "labelled": sum(bool(glyph["char"]) for glyph in glyphs)}


class Aligner:
    def __init__(self, books: Books) -> None:
        self.books, alphabet = books, books.reader.alphabet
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
        ignored = []
        for line in row["lines"]:
            polygon, text = np.array(line["polygon"], np.float32), HAN.findall(line["text"])
            x, y, width, height = cv2.boundingRect(polygon)
            near = np.flatnonzero(((middles >= (x, y)) & (middles <= (x + width, y + height))).all(1))
            inside = [index for index in near.tolist() if cv2.pointPolygonTest(polygon, middles[index], False) >= 0]
            paired = dict(self._pairs(inside, glyphs, text)) if line["confidence"] > _TRUSTED_LINE else {}
            rivals |= paired
            if text and len(paired) < len(text):
                ignored.append([x, y, x + width, y + height])
        chars = []
        for index, glyph in enumerate(glyphs):
            rival = rivals.get(index)
            if (
                rival
                or (scores[index] > 0.45 and glyph.confidence > 0.7)
                or (glyph.label == "margin" and scores[index] > 0.35)
            ):
                chars.append(
                    {"char": self._label(glyphs, index, rival), "box": glyph.box, "role": _role(glyphs, index)}
                )
                chars[-1] |= {"ours": glyph.text, "rival": rival}
            elif scores[index] > (0 if glyph.label == "margin" else 0.55) or glyph.confidence > 0.7:
                ignored.append(list(glyph.box))
        kept = {key: row[key] for key in ("image", "source", "book")}
        return kept | {"folder": "pool", "label": "model-labelled", "chars": chars, "ignore": ignored}

    def _read(self, path: Path) -> tuple[list[Region], Array]:
        """Every box that the detector proposes, however weak, since the other engine may vouch for it."""
        with open_document(path) as document:
            (page,) = self.books.classify(self.books.detect([Page(path.name, 1, scan=document.scan(1))]))
        characters = page.state.characters
        scores = characters.scores
        (read,) = self.books.recognize(
            [replace(page, state=replace(page.state, characters=replace(characters, scores=np.ones(len(scores)))))]
        )
        glyphs = [region for region in read.regions if region.kind == "glyph"]
        if not glyphs:
            return [], scores
        order = page.state.order.indices
        places = overlaps(np.array([glyph.box for glyph in glyphs]), characters.boxes[order]).argmax(1)
        roles = page.state.order.roles[places]
        # What only its illegibility put in the margin is a seal or a picture, and the detector should unlearn it.
        stray = np.array([glyph.label == "margin" for glyph in glyphs]) & (roles != MARGIN)
        return glyphs, np.where(stray, 0, scores[order][places])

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
        if rival is None:
            return glyph.text if glyph.confidence > 0.98 else None
        if self.fold(rival) == self.fold(glyph.text):
            # The other engine tells 爲 from 為 well, but may write 无 for 無.
            same_token = self.token_of.get(rival) == self.token_of.get(glyph.text or "")
            return rival if same_token and not self.is_simplified(rival) else glyph.text
        proposed = [other for other in glyph.alternatives if self.fold(other) == self.fold(rival)]
        theirs = proposed[0] if proposed else self.commonest.get(self.fold(rival))
        if theirs is None:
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
    role = ROLES.index(glyph.label or "")
    text_lines = [other.parent for other in glyphs if other.label != "margin"]
    doubtful = (
        role != MARGIN and glyph.parent in (text_lines[0], text_lines[-1]) and text_lines.count(glyph.parent) < 12
    )
    return UNKNOWN_CLASS if doubtful else role
