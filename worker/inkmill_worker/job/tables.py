"""The result tables' schemas, and the way between pages and rows.

In flight, a page is one row with its regions nested in it. Only the Parquet files keep the two apart.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate, islice
from typing import Any, NamedTuple

import pyarrow as pa

from inkmill.page import Page, Region
from inkmill_worker.job.model import FORMAT


class _NoPandas:
    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


# Where pandas is installed, Arrow imports it to inspect the first list that it converts: 0.3 s and 40 MB a process.
sys.meta_path.insert(0, _refusal := _NoPandas())
pa.array([])
sys.meta_path.remove(_refusal)

_VERSION = {"inkmill.format": str(FORMAT)}
_PLACE = [pa.field("document", pa.string(), nullable=False), pa.field("page", pa.int32(), nullable=False)]
_REGION = pa.struct(
    [
        *((name, pa.int32()) for name in ("id", "parent", "order")),
        ("kind", pa.string()),
        *((name, pa.int32()) for name in ("x0", "y0", "x1", "y1")),
        ("label", pa.string()),
        ("text", pa.string()),
        ("confidence", pa.float32()),
        ("alternatives", pa.list_(pa.string())),
        ("alternative_confidences", pa.list_(pa.float32())),
        ("details", pa.string()),
    ]
)
PAGES = pa.schema(
    [
        *_PLACE,
        ("status", pa.string()),
        ("error", pa.string()),
        ("width", pa.int32()),
        ("height", pa.int32()),
        ("text", pa.string()),
        ("label", pa.string()),
        ("confidence", pa.float64()),
        ("rotation", pa.int32()),
        ("skew", pa.float64()),
        ("flags", pa.list_(pa.string())),
        ("details", pa.string()),
        ("evidence", pa.list_(pa.struct([("name", pa.string()), ("path", pa.string())]))),
        ("regions", pa.int32()),
        ("source", pa.string()),
        ("source_page", pa.int32()),
        ("source_pages", pa.int32()),
        ("source_entry", pa.string()),
    ],
    _VERSION,
)
REGIONS = pa.schema([*_PLACE, *_REGION], _VERSION)
DOCUMENTS = pa.schema(
    [
        _PLACE[0],
        ("pages", pa.int32()),
        ("failed_pages", pa.int32()),
        ("verdict", pa.string()),
        ("reason", pa.string()),
        ("details", pa.string()),
    ],
    _VERSION,
)
NESTED = "found"
ROWS = PAGES.append(pa.field(NESTED, pa.list_(_REGION)))


class Document(NamedTuple):
    document: str
    pages: int
    failed_pages: int
    verdict: str | None = None
    reason: str | None = None
    details: Mapping[str, Any] | None = None


class Origin(NamedTuple):
    """Where a page came from: the last columns of `PAGES`."""

    source: str
    page: int
    pages: int | None
    """None for a file that could not be opened."""
    entry: str


class Evidence(Mapping[str, bytes]):
    """A stored page's evidence. A file is read when it is asked for."""

    def __init__(self, paths: dict[str, str], read: Callable[[str], bytes]) -> None:
        self.paths, self._read = paths, read
        """Relative to DEST."""

    def __getitem__(self, name: str) -> bytes:
        return self._read(self.paths[name])

    def __contains__(self, name: object) -> bool:
        return name in self.paths

    def __iter__(self) -> Iterator[str]:
        return iter(self.paths)

    def __len__(self) -> int:
        return len(self.paths)


def to_json(value: Any) -> str:
    """Also takes NumPy's numbers."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=lambda number: number.tolist())


def storable(text: str) -> str:
    """Arrow refuses the lone surrogates that stand for undecodable bytes in a file's name."""
    return text.encode(errors="replace").decode()


def rows_of(pages: Sequence[Page], origins: Sequence[Origin], evidence: Sequence[Mapping[str, str]]) -> pa.Table:
    """`evidence` gives the path of each file by name, for each page."""
    records = [
        (
            *(page.document, page.number, page.status, page.error and storable(page.error), page.width, page.height),
            *(page.text, page.label, page.confidence, page.rotation, page.skew, page.flags, _encoded(page.details)),
            *(list(paths.items()), len(page.regions), *origin),
        )
        for page, origin, paths in zip(pages, origins, evidence, strict=True)
    ]
    found = [region for page in pages for region in page.regions]
    ids, kinds, boxes, confidences, parents, orders, labels, texts, others, chances, details = _turned(found, 11)
    columns = [ids, parents, orders, kinds, *_turned(boxes, 4), labels, texts, confidences, others, chances]
    regions = _arrays([*columns, list(map(_encoded, details))], _REGION)
    return nested(pa.Table.from_arrays(_arrays(_turned(records, len(PAGES)), PAGES), schema=PAGES), regions)


def nested(pages: pa.Table, regions: Sequence[pa.Array]) -> pa.Table:
    """The rows of `PAGES` with the columns of their regions, less `document` and `page`."""
    offsets = pa.array(accumulate(pages["regions"].to_pylist(), initial=0), pa.int32())
    found = pa.ListArray.from_arrays(offsets, pa.StructArray.from_arrays(regions, fields=list(_REGION)))
    return pa.Table.from_arrays([*pages.columns, found], schema=ROWS)


def regions_of(rows: pa.Table) -> pa.Table:
    batches = []
    for batch in rows.to_batches():
        owners = batch[NESTED].value_parent_indices()
        places = [batch[name].take(owners) for name in ("document", "page")]
        batches.append(pa.RecordBatch.from_arrays([*places, *batch[NESTED].flatten().flatten()], schema=REGIONS))
    return pa.Table.from_batches(batches, REGIONS)


def pages_of(rows: pa.Table, read: Callable[[str], bytes]) -> Iterator[Page]:
    """`read` gives an evidence file by its path. Rows without nested regions give pages without regions."""
    for batch in rows.to_batches(16):
        regions = _regions(batch[NESTED].flatten()) if NESTED in batch.schema.names else iter(())
        for *plain, flags, details, evidence, count in zip(
            *(one.to_pylist() for one in batch.columns[:15]), strict=True
        ):
            document, number, status, error, width, height, text, label, confidence, rotation, skew = plain
            yield Page(
                *(document, number, status, error, width, height, rotation, skew, text, label, confidence),
                regions=tuple(islice(regions, count)),
                flags=tuple(flags),
                details=details and json.loads(details),
                evidence=Evidence({file["name"]: file["path"] for file in evidence}, read),
            )


def document_rows(documents: Sequence[Document]) -> pa.Table:
    *columns, details = _turned(documents, len(DOCUMENTS))
    return pa.Table.from_arrays(_arrays([*columns, list(map(_encoded, details))], DOCUMENTS), schema=DOCUMENTS)


def documents_of(rows: pa.Table) -> Iterator[Document]:
    for *plain, details in zip(*(rows[name].to_pylist() for name in DOCUMENTS.names), strict=True):
        yield Document._make([*plain, details and json.loads(details)])


def encode_rows(rows: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, ROWS, options=pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)) as writer:
        writer.write_table(rows)
    return bytes(sink.getvalue())


def decode_rows(data: bytes) -> pa.Table:
    return pa.ipc.open_stream(data, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()


def _regions(found: pa.StructArray) -> Iterator[Region]:
    columns = [column.to_pylist() for column in found.flatten()]
    ids, parents, orders, kinds, *corners, labels, texts, confidences, others, chances, details = columns
    boxes = zip(*corners, strict=True)
    decoded = [text and json.loads(text) for text in details]
    values = ids, kinds, boxes, confidences, parents, orders, labels, texts, map(tuple, others), map(tuple, chances)
    return map(Region._make, zip(*values, decoded, strict=True))


def _turned(records: Sequence[Sequence[Any]], width: int) -> list[Sequence[Any]]:
    return list(zip(*records, strict=True)) if records else [()] * width


def _arrays(columns: Sequence[Sequence[Any]], fields: Any) -> list[pa.Array]:
    return [pa.array(column, field.type) for column, field in zip(columns, fields, strict=True)]


def _encoded(details: Mapping[str, Any] | None) -> str | None:
    return None if details is None else to_json(dict(details))
