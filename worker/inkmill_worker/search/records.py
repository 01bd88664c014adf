"""From the tables' rows to the index's. The regions pass through Arrow, and never become Python objects."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inkmill.vision.arrays import Array
from inkmill_worker.corrections.edits import REVIEW, SourcePageKey
from inkmill_worker.job import tables
from inkmill_worker.search.phrases import BODY, MARGIN, MARKS, NOTE, UNIT_KINDS
from inkmill_worker.sources.entries import entry_of

DOUBTFUL = 0.8
"""A reading less confident than this is shown as doubtful."""
SURE, REVIEWED = 1000, 1001
"""Confidences are stored in thousandths. One more says that a person has reviewed the unit."""
_FLAG_RISK = 0.25
_CODEC = pa.Codec("zstd", 1)


class Place(NamedTuple):
    """Where a page belongs. No correction changes it."""

    document: str
    number: int
    volume: str
    file: str
    source_page: int
    size: int
    version: str
    error: str | None


class Content(NamedTuple):
    status: str
    label: str | None
    flags: str
    rotation: int
    confidence: float | None
    weakest: float | None
    doubts: int
    risk: float
    units: str
    measures: bytes


def places_of(rows: pa.Table, folders_are_volumes: bool) -> Iterator[Place]:
    names = ("document", "page", "source_entry", "source_page", "source_pages", "error")
    for document, number, stored, page, pages, error in zip(*(rows[name].to_pylist() for name in names), strict=True):
        entry = entry_of(stored)
        loose = folders_are_volumes and (pages or 1) == 1 and document == entry.document and not entry.manifest
        volume = f"{posixpath.dirname(document) or posixpath.basename(entry.folder)}/" if loose else document
        yield Place(document, number, volume, *SourcePageKey.of(entry, page), error)


def contents_of(rows: pa.Table) -> Iterator[Content]:
    for batch in rows.to_batches():
        regions = batch[tables.NESTED].flatten()
        wanted = pc.is_in(regions.field("kind"), pa.array(UNIT_KINDS))
        counted = np.append(0, wanted.to_numpy(zero_copy_only=False).cumsum())
        starts = counted[np.append(0, batch["regions"].to_numpy().cumsum())]
        label, text, details, *numbers = (
            regions.field(name).filter(wanted)
            for name in ("label", "text", "details", "x0", "y0", "x1", "y1", "confidence")
        )
        is_glyph = pc.equal(regions.field("kind"), "glyph").filter(wanted)
        in_note, in_margin = (pc.and_(is_glyph, pc.equal(label, role)).fill_null(False) for role in ("note", "margin"))
        marks = pc.if_else(in_note, NOTE, pc.if_else(in_margin, MARGIN, BODY))
        marked = pc.binary_join_element_wise(marks, _without_marks(text.fill_null("")), "")
        texts = pc.binary_join(pa.ListArray.from_arrays(starts.astype(np.int32), marked), "").to_pylist()

        *corners, confidences = (column.fill_null(0).to_numpy() for column in numbers)
        seen = pc.match_substring(details, f'"{REVIEW}":').fill_null(False).to_numpy(zero_copy_only=False)
        measures = np.array([*corners, np.where(seen, REVIEWED, (confidences * SURE).round())], np.int32)
        in_text = ~in_margin.to_numpy(zero_copy_only=False)
        facts = (batch[name].to_pylist() for name in ("status", "label", "flags", "rotation", "confidence"))
        for (start, stop), units, status, name, flags, rotation, confidence in zip(
            pairwise(starts.tolist()), texts, *facts, strict=True
        ):
            chances = confidences[start:stop][in_text[start:stop]]
            weakest, mean = (float(chances.min()), float(chances.mean())) if len(chances) else (None, confidence)
            risk = (0 if mean is None else 1 - mean) + _FLAG_RISK * len(flags)
            yield Content(
                *(status, name, " ".join(flags), rotation, weakest if confidence is None else confidence, weakest),
                *(int((chances < DOUBTFUL).sum()), risk, units, _packed(measures[:, start:stop])),
            )


def unpacked(measures: bytes) -> Array:
    """x0, y0, x1, y1 and the confidence of each unit."""
    planes = np.frombuffer(_CODEC.decompress(measures[4:], int.from_bytes(measures[:4]), asbytes=True), np.uint8)
    return planes.reshape(4, -1).T.copy().view("<i4").reshape(5, -1).T


def _packed(measures: Array) -> bytes:
    """Byte plane by byte plane, since the upper ones are nearly constant."""
    planes = measures.astype("<i4", order="C").view(np.uint8).reshape(-1, 4).T.tobytes()
    packed: bytes = len(planes).to_bytes(4) + _CODEC.compress(planes, asbytes=True)
    return packed


def _without_marks(texts: pa.Array) -> pa.Array:
    data = np.frombuffer(texts.buffers()[2] or b"", np.uint8)
    return pc.replace_substring_regex(texts, MARKS.pattern, " ") if (data < ord(" ")).any() else texts
