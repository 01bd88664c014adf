"""From the tables' rows to the index's. The regions pass through Arrow, and never become Python objects."""

from __future__ import annotations

import json
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inkmill.declarations import Declarations
from inkmill.editing.edits import REVIEW
from inkmill.editing.transcript import rescaled
from inkmill.page import KINDS, Box
from inkmill.vision.arrays import Array
from inkmill_worker.corrections.scans import SourcePageKey
from inkmill_worker.job import tables
from inkmill_worker.search.phrases import BODY, MARGIN, MARKS, NOTE, ROLES, folded_characters
from inkmill_worker.sources.entries import entry_of

DOUBTFUL = 0.8
"""A reading less confident than this is shown as doubtful."""
SURE, REVIEWED = 1000, 1001
"""Confidences are stored in thousandths. One more says that a person has reviewed the unit."""
_ERRORS_PER_FLAG = 2
_UNIT = re.compile(f"{MARKS.pattern}[^{MARKS.pattern[1:]}*")
_CODEC = pa.Codec("zstd", 1)


class PagePosition(NamedTuple):
    """Where a page belongs. No correction changes it."""

    document: str
    number: int
    volume: str
    file: str
    source_page: int
    size: int
    version: str
    digest: str
    error: str | None


class IndexedContent(NamedTuple):
    status: str
    label: str | None
    flags: str
    rotation: int
    confidence: float | None
    weakest: float | None
    doubts: int
    risk: float
    """The estimated number of errors."""
    units: str
    measures: bytes
    readings: str
    """Like `units`, with each character's alternatives after it, and folded. Empty unless the units are characters."""


def places_of(rows: pa.Table, folders_are_volumes: bool) -> Iterator[PagePosition]:
    names = ["document", "page", "source_entry", "source_page", "source_pages", "source_digest", "error"]
    for row in rows.select(names).to_pylist():
        document, entry = row["document"], entry_of(row["source_entry"])
        is_loose = (row["source_pages"] or 1) == 1 and document == entry.document and not entry.manifest
        folder = f"{posixpath.dirname(document) or posixpath.basename(entry.folder)}/"
        scan = SourcePageKey.of(entry, row["source_page"], row["source_digest"])
        yield PagePosition(
            document, row["page"], folder if folders_are_volumes and is_loose else document, *scan, row["error"]
        )


def contents_of(rows: pa.Table, declared: type[Declarations]) -> Iterator[IndexedContent]:
    for batch in rows.to_batches():
        regions = batch[tables.NESTED].flatten()
        wanted = _are_units(batch[tables.NESTED], declared)
        counted = np.append(0, _numpy(wanted).cumsum())
        starts = counted[np.append(0, batch["regions"].to_numpy().cumsum())]
        label, text, details, *numbers = (
            regions.field(name).filter(wanted)
            for name in ("label", "text", "details", "x0", "y0", "x1", "y1", "confidence")
        )
        in_note, in_margin = (
            pc.and_(pc.equal(label, ROLES[mark]), ROLES[mark] in declared.unit_labels).fill_null(False)
            for mark in (NOTE, MARGIN)
        )
        marks = pc.if_else(in_note, NOTE, pc.if_else(in_margin, MARGIN, BODY))
        text = _with_details(text.fill_null(""), details, declared.searched_details)
        marked = pc.binary_join_element_wise(marks, _without_marks(text), "")
        texts = _by_page(marked, starts)

        *corners, confidences = (column.fill_null(0).to_numpy() for column in numbers)
        reviewed = _numpy(pc.match_substring(details, f'"{REVIEW}":').fill_null(False))
        measures = np.array([*corners, np.where(reviewed, REVIEWED, (confidences * SURE).round())], np.int32).T
        in_text = ~_numpy(in_margin)
        readings = [""] * len(texts)
        if declared.editing == "characters":
            others = pc.binary_join(regions.field("alternatives").filter(wanted), "").fill_null("")
            others = pc.if_else(reviewed, "", _without_marks(others))
            readings = list(map(folded_characters, _by_page(pc.binary_join_element_wise(marked, others, ""), starts)))
        pages = batch.select(["status", "label", "flags", "rotation", "confidence"]).to_pylist()
        for (start, stop), units, own, page in zip(pairwise(starts.tolist()), texts, readings, pages, strict=True):
            page |= {"flags": " ".join(page["flags"]), "readings": own}
            yield _content(page, units, measures[start:stop], in_text[start:stop], declared)


def _by_page(units: pa.Array, starts: Array) -> list[str]:
    pages: list[str] = pc.binary_join(pa.ListArray.from_arrays(starts.astype(np.int32), units), "").to_pylist()
    return pages


def units_at(units: str, measures: Array, boxes: Sequence[Box]) -> list[tuple[int, str]] | None:
    """The place and text of the unit that has each box, or None unless each is that of exactly one."""
    wanted, places = np.nonzero((measures[:, :4] == np.array(boxes)[:, None]).all(2))
    texts = MARKS.split(units)
    return [(at, texts[at + 1]) for at in places.tolist()] if wanted.tolist() == list(range(len(boxes))) else None


def with_readings(
    page: Mapping[str, Any], readings: Sequence[tuple[Box, str]], declared: type[Declarations]
) -> IndexedContent | None:
    """A stored page of running text after a person has set these readings, if each has exactly one unit's box."""
    measures = unpacked(page["measures"])
    if (found := units_at(page["units"], measures, [box for box, _ in readings])) is None:
        return None
    units, offered = _UNIT.findall(page["units"]), _UNIT.findall(page["readings"])
    in_text = np.array([unit[0] != MARGIN for unit in units]) if MARGIN in page["units"] else np.ones(len(units), bool)
    before = _probabilities(measures, in_text)
    for (at, _), (_, text) in zip(found, readings, strict=True):
        units[at], measures[at, 4] = units[at][0] + text, REVIEWED
        offered[at] = folded_characters(units[at])
    if not len(before):
        return None
    confidence = rescaled(page["confidence"], before.mean(), _probabilities(measures, in_text).mean())
    page = {**page, "confidence": confidence, "readings": "".join(offered)}
    return _content(page, "".join(units), measures, in_text, declared)


def _content(
    page: Mapping[str, Any], units: str, measures: Array, in_text: Array, declared: type[Declarations]
) -> IndexedContent:
    probabilities, confidence = _probabilities(measures, in_text), page["confidence"]
    weakest = float(probabilities.min()) if len(probabilities) else None
    errors = len(probabilities) - float(probabilities.sum())
    # The confidence of a page of running text also allows for what was not found.
    if confidence is not None and (declared.continuous_text or not len(probabilities)):
        errors = max(errors, (1 - confidence) * max(len(probabilities), 1))
    return IndexedContent(
        status=page["status"],
        label=page["label"],
        flags=page["flags"],
        rotation=page["rotation"],
        confidence=weakest if confidence is None else confidence,
        weakest=weakest,
        doubts=int((probabilities < DOUBTFUL).sum()),
        risk=errors + _ERRORS_PER_FLAG * len(page["flags"].split()),
        units=units,
        measures=_packed(measures.T),
        readings=page["readings"],
    )


def _probabilities(measures: Array, in_text: Array) -> Array:
    return np.minimum(measures[in_text, 4], SURE) / SURE


def _are_units(nested: pa.ListArray, declared: type[Declarations]) -> pa.Array:
    """As an editor chooses them: the pipeline's own kind, any unknown kind with text, and lines without words."""
    regions = nested.flatten()
    kinds, has_text = regions.field("kind"), pc.not_equal(regions.field("text"), "").fill_null(False)
    not_words = pa.array(sorted({*KINDS, *declared.non_text_kinds} - {"word"}))
    words = pc.invert(pc.is_in(kinds, not_words))
    if declared.editing == "words":
        pages = nested.value_parent_indices().to_numpy().astype(np.int64) << 32
        ids, parents = (pages + regions.field(name).fill_null(-1).to_numpy() for name in ("id", "parent"))
        words = pc.or_(words, pc.and_(pc.equal(kinds, "line"), pa.array(~np.isin(ids, parents))))
    return pc.or_(pc.equal(kinds, declared.unit_kind), pc.and_(words, has_text))


def _with_details(texts: pa.Array, details: pa.Array, keys: Sequence[str]) -> pa.Array:
    def joined(text: str, stored: str | None) -> str:
        facts = filter(None, map(json.loads(stored or "{}").get, keys))
        return " ".join(filter(None, [*(str(fact) for fact in facts if str(fact) not in text), text]))

    return pa.array(map(joined, texts.to_pylist(), details.to_pylist()), pa.string()) if keys else texts


def _numpy(flags: pa.Array) -> Array:
    array: Array = flags.to_numpy(zero_copy_only=False)
    return array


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
