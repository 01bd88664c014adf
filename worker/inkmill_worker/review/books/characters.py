"""Proofreading by character: a volume's characters, and every crop of one of them."""

from __future__ import annotations

from functools import cached_property, lru_cache
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inkmill.errors import UsageError
from inkmill.page import UNREADABLE
from inkmill.vision.arrays import Array
from inkmill.vision.boxes import sizes
from inkmill_worker.review.books.crops import Crops, IndexedPage
from inkmill_worker.review.books.similarity import SimilarityModel
from inkmill_worker.search.index import Index
from inkmill_worker.search.phrases import BODY, MARGIN, NOTE
from inkmill_worker.search.records import DOUBTFUL, REVIEWED, SURE

SECTION = 1000
"""A longer volume is proofread in sections of this many pages."""
MAX_CROPS = 20_000
UNSURE = "unsure"
"""Asks for the characters that were read with little confidence, whatever they were read as."""
_UNSURE_BELOW = 0.5
_MAX_GROUPED = 3000
_SAMPLE = 1500
_DOUBT_WEIGHT = 0.3
_PAGES = "SELECT * FROM pages JOIN texts USING (id) JOIN measures USING (id) WHERE"


class Characters:
    def __init__(self, index: Index, crops: Crops) -> None:
        self._index, self._crops = index, crops
        self._kept = lru_cache(2)(lambda _generation, name, section: VolumeSection(index, crops, name, section))

    def volume(self, name: str, section: int) -> VolumeSection:
        return self._kept(self._index.generation, name, section)

    def volumes(self, named: str, limit: int) -> list[dict[str, Any]]:
        query = (
            "SELECT volume, count(*) AS pages FROM pages GROUP BY volume HAVING instr(casefold(volume), casefold(?))"
        )
        return self._index.db.dicts(f"{query} ORDER BY min(id) LIMIT ?", [named, limit])

    def picture(self, page: int, unit: int) -> bytes:
        """Cuts the page now, if its turn has not come."""
        if row := self._index.db(f"{_PAGES} id = ? AND units != ''", [page]).fetchone():
            crop = self._crops.cut(IndexedPage(row)) + unit
            if picture := self._crops.pictures([crop]).get(crop):
                return picture
        raise UsageError("There is no such character.")


class VolumeSection:
    """One section of a volume, as it stood when this was made."""

    def __init__(self, index: Index, crops: Crops, name: str, section: int) -> None:
        ids = f"SELECT id FROM pages WHERE volume = ? ORDER BY id LIMIT {SECTION} OFFSET ?"
        rows = index.db(f"{_PAGES} id IN ({ids}) AND units != '' ORDER BY id", [name, section * SECTION])
        self.pages, self._crops = list(map(IndexedPage, rows)), crops
        self.page_count = index.db.value("SELECT count(*) FROM pages WHERE volume = ?", [name])
        self.measures = np.concatenate([np.zeros((0, 5), np.int32), *(page.measures for page in self.pages)])
        self.starts = np.cumsum([0, *(len(page.measures) for page in self.pages)])
        self.readings, self.codes = _coded("".join(page.row["units"] for page in self.pages))
        self._model: SimilarityModel | None = None

    def progress(self) -> dict[str, Any]:
        uncut, problems = self._crops.prepare(self.pages)
        return {"pages": len(self.pages), "uncut": uncut, "lost": len(problems), "problem": next(iter(problems), None)}

    def summary(self) -> dict[str, Any]:
        """Each character with its numbers of crops: all, doubtful, and not yet reviewed."""
        confidences = self.measures[:, 4]
        counts = [
            np.bincount(self.codes[chosen], minlength=len(self.readings)).tolist()
            for chosen in (slice(None), confidences < DOUBTFUL * SURE, confidences != REVIEWED)
        ]
        characters = list(zip(self.readings, *counts, strict=True))
        return {
            "characters": characters,
            "unsure": len(self._places(UNSURE)),
            "sections": -(-self.page_count // SECTION),
        }

    def crops(self, text: str) -> dict[str, Any]:
        """In groups: of one character the odd ones first, and unread ones by similarity."""
        places = self._places(text)
        total, grouped = len(places), text in (UNREADABLE, UNSURE)
        places = places[np.argsort(self.measures[places, 4], kind="stable")][: _MAX_GROUPED if grouped else MAX_CROPS]
        firsts = np.array([-1 if first is None else first for first in self._crops.first_ids(self.pages)], np.int64)
        pages, units, ids = self._located(places, firsts)
        confidences, cut = self.measures[places, 4], np.flatnonzero(ids >= 0)
        model = self._fitted_model(firsts) if len(cut) > 1 else None
        descriptions = self._crops.descriptions(ids[cut].tolist())
        seen, groups = confidences == REVIEWED, []
        if grouped:
            groups = [cut[group] for group in model.groups(descriptions) if len(group) > 1] if model else []
            rest = np.setdiff1d(np.arange(len(places)), list(chain(*groups)))
            titled = [*(("alike", group) for group in groups), ("single", rest)]
        else:
            outlier_scores = _DOUBT_WEIGHT * (1 - confidences / SURE)
            if model:
                distances = model.dissimilarity(descriptions, confidences[cut] / SURE + seen[cut])
                outlier_scores[cut] += distances - np.median(distances)
            order = np.argsort(-outlier_scores, kind="stable")
            titled = [("open", order[~seen[order]]), ("seen", order[seen[order]])]
        cells = np.column_stack([pages, units, ids, self.codes[places], self.measures[places]])
        return {
            "total": total,
            "pages": [[page.row[name] for name in ("id", "document", "number")] for page in self.pages],
            "readings": {code: self.readings[code] for code in np.unique(self.codes[places]).tolist()},
            "groups": [{"kind": kind, "cells": cells[group].tolist()} for kind, group in titled if len(group)],
        }

    def best_example(self, text: str) -> tuple[int, int]:
        """The page's id and the place on it. A typed insertion has a narrow box, which shows no character."""
        if not len(places := self._places(text)):
            raise UsageError("There is no such character.")
        extents = sizes(self.measures[places, :4])
        is_whole = 3 * extents.min(1) > extents.max(1)
        place = places[np.lexsort((self.measures[places, 4], is_whole))[-1]]
        page = int(self.starts.searchsorted(place, "right")) - 1
        return self.pages[page].row["id"], int(place - self.starts[page])

    def _places(self, text: str) -> Array:
        chosen = self.codes == self._code_of.get(UNREADABLE if text == UNSURE else text, -1)
        return np.flatnonzero(~chosen & (self.measures[:, 4] < _UNSURE_BELOW * SURE) if text == UNSURE else chosen)

    def _located(self, places: Array, firsts: Array) -> tuple[Array, Array, Array]:
        """The page, the place on it and the crop's id, which is -1 until the page is cut."""
        pages = self.starts.searchsorted(places, "right") - 1
        units = places - self.starts[pages]
        return pages, units, np.where(firsts[pages] < 0, -1, firsts[pages] + units)

    def _fitted_model(self, firsts: Array) -> SimilarityModel:
        if self._model and (firsts >= 0).all():
            return self._model
        ready = np.flatnonzero(np.repeat(firsts >= 0, np.diff(self.starts)))
        model = SimilarityModel(
            self._crops.descriptions(self._located(ready[:: 1 + len(ready) // _SAMPLE], firsts)[2].tolist())
        )
        self._model = model if (firsts >= 0).all() else None
        return model

    @cached_property
    def _code_of(self) -> dict[str, int]:
        return {text: code for code, text in enumerate(self.readings)}


def _coded(units: str) -> tuple[list[str], Array]:
    """The distinct readings, and for each unit the place of its own among them."""
    texts = pc.split_pattern(pa.array([units.replace(NOTE, BODY).replace(MARGIN, BODY)]), BODY).flatten()[1:]
    coded = texts.dictionary_encode()
    return coded.dictionary.to_pylist(), coded.indices.to_numpy()
