"""The result tables' schemas, and the way between pages and rows.

In flight, a page is one row with its regions nested in it. Only the Parquet files keep the two apart.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, islice
from typing import Any, NamedTuple

import pyarrow as pa

from inkmill.page import Page, Region
from inkmill_worker.job.model import FALLBACK_IMAGE, FORMAT


class _NoPandas:
    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


# Where pandas is installed, Arrow imports it to inspect the first list that it converts: 0.3 s and 40 MB a process.
sys.meta_path.insert(0, _refusal := _NoPandas())
pa.array([])
sys.meta_path.remove(_refusal)

_VERSION = {"inkmill.format": str(FORMAT)}
_PLAIN_COLUMNS = ("status", "error", "width", "height", "text", "label", "confidence", "rotation", "skew")
"""Those that hold the attribute of `Page` with their name."""
_CORNERS = ("x0", "y0", "x1", "y1")
_PLACE = [pa.field("document", pa.string(), nullable=False), pa.field("page", pa.int32(), nullable=False)]
_REGION = pa.struct(
    [
        *((name, pa.int32()) for name in ("id", "parent", "order")),
        ("kind", pa.string()),
        *((name, pa.int32()) for name in _CORNERS),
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
        ("source_digest", pa.string()),
        ("leaf", pa.string()),
    ],
    _VERSION,
)
REGIONS = pa.schema([*_PLACE, *_REGION], _VERSION)
_PROMOTED_DETAIL = "every_party_signed"
"""A key of `details` that is a column too."""
DOCUMENTS = pa.schema(
    [
        _PLACE[0],
        ("pages", pa.int32()),
        ("failed_pages", pa.int32()),
        ("verdict", pa.string()),
        ("reason", pa.string()),
        ("details", pa.string()),
        ("estimated_error_rate", pa.float64()),
        (_PROMOTED_DETAIL, pa.bool_()),
    ],
    _VERSION,
)
SCHEMAS = {"pages": PAGES, "regions": REGIONS, "documents": DOCUMENTS}
NESTED = "found"
ROWS = PAGES.append(pa.field(NESTED, pa.list_(_REGION)))


class DocumentResult(NamedTuple):
    document: str
    pages: int
    failed_pages: int
    verdict: str | None = None
    reason: str | None = None
    details: Mapping[str, Any] | None = None
    estimated_error_rate: float | None = None


class Origin(NamedTuple):
    """Where a page came from: the `source` columns of `PAGES`."""

    source: str
    page: int
    pages: int | None
    """None for a file that could not be opened."""
    entry: str
    digest: str | None = None


class StoredEvidence(Mapping[str, bytes]):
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


def with_source_flags(page: Page, before: Page) -> Page:
    """A pipeline sets the flags anew, and knows nothing of where the scan came from."""
    if FALLBACK_IMAGE in before.flags and FALLBACK_IMAGE not in page.flags:
        return replace(page, flags=[*page.flags, FALLBACK_IMAGE])
    return page


def to_json(value: Any) -> str:
    """Also takes NumPy's numbers."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=lambda number: number.tolist())


def storable(text: str) -> str:
    """Arrow refuses the lone surrogates that stand for undecodable bytes in a file's name."""
    return text.encode(errors="replace").decode()


def rows_of(pages: Sequence[Page], origins: Sequence[Origin], evidence: Sequence[Mapping[str, str]]) -> pa.Table:
    """`evidence` gives the path of each file by name, for each page."""
    columns = {name: [getattr(page, name) for page in pages] for name in ("document", "flags", *_PLAIN_COLUMNS)}
    columns |= {
        "page": [page.number for page in pages],
        "error": [page.error and storable(page.error) for page in pages],
        "details": [_encoded(page.details) for page in pages],
        "evidence": [list(paths.items()) for paths in evidence],
        "regions": [len(page.regions) for page in pages],
        "source": [origin.source for origin in origins],
        "source_page": [origin.page for origin in origins],
        "source_pages": [origin.pages for origin in origins],
        "source_entry": [origin.entry for origin in origins],
        "source_digest": [origin.digest for origin in origins],
        "leaf": [_leaf_number(page) for page in pages],
    }
    regions = _transposed([region for page in pages for region in page.regions], Region._fields)
    regions |= _transposed(regions["box"], _CORNERS) | {"details": list(map(_encoded, regions["details"]))}
    return nested(pa.Table.from_arrays(_arrays(columns, PAGES), schema=PAGES), _arrays(regions, _REGION))


def origins_of(rows: pa.Table) -> list[Origin]:
    names = ("source", "source_page", "source_pages", "source_entry", "source_digest")
    return list(map(Origin, *(rows[name].to_pylist() for name in names)))


def conformed(rows: pa.Table, schema: pa.Schema) -> pa.Table:
    """Rows that an earlier release wrote, with nulls in the columns that were added since."""
    if rows.schema.names == schema.names:
        return rows
    present = set(rows.schema.names)
    columns = [rows[field.name] if field.name in present else pa.nulls(len(rows), field.type) for field in schema]
    return pa.Table.from_arrays(columns, schema=schema)


def with_columns(rows: pa.Table, **columns: Sequence[Any]) -> pa.Table:
    for name, values in columns.items():
        field = rows.schema.field(name)
        rows = rows.set_column(rows.schema.get_field_index(name), field, pa.array(values, field.type))
    return rows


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
        names = ["document", "page", "flags", "details", "evidence", "regions", *_PLAIN_COLUMNS]
        for row in batch.select(names).to_pylist():
            yield Page(
                document=row["document"],
                number=row["page"],
                regions=tuple(islice(regions, row["regions"])),
                flags=tuple(row["flags"]),
                details=_decoded(row["details"]),
                evidence=StoredEvidence({file["name"]: file["path"] for file in row["evidence"]}, read),
                **{name: row[name] for name in _PLAIN_COLUMNS},
            )


def document_rows(documents: Sequence[DocumentResult]) -> pa.Table:
    columns = _transposed(documents, DocumentResult._fields)
    columns[_PROMOTED_DETAIL] = [(document.details or {}).get(_PROMOTED_DETAIL) for document in documents]
    columns["details"] = list(map(_encoded, columns["details"]))
    return pa.Table.from_arrays(_arrays(columns, DOCUMENTS), schema=DOCUMENTS)


def documents_of(rows: pa.Table) -> Iterator[DocumentResult]:
    for row in rows.to_pylist():
        row.pop(_PROMOTED_DETAIL, None)
        yield DocumentResult(**row | {"details": _decoded(row["details"])})


def encode_rows(rows: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, ROWS, options=pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)) as writer:
        writer.write_table(rows)
    return bytes(sink.getvalue())


def decode_rows(data: bytes) -> pa.Table:
    return conformed(pa.ipc.open_stream(data, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all(), ROWS)


def _regions(found: pa.StructArray) -> Iterator[Region]:
    columns = {field.name: column.to_pylist() for field, column in zip(_REGION, found.flatten(), strict=True)}
    columns["box"] = zip(*(columns[corner] for corner in _CORNERS), strict=True)
    columns["details"] = map(_decoded, columns["details"])
    for name in ("alternatives", "alternative_confidences"):
        columns[name] = map(tuple, columns[name])
    return map(Region._make, zip(*(columns[name] for name in Region._fields), strict=True))


def _leaf_number(page: Page) -> str | None:
    leaf = (page.details or {}).get("leaf")
    return None if leaf is None else str(leaf)


def _transposed(records: Sequence[Sequence[Any]], names: Sequence[str]) -> dict[str, Sequence[Any]]:
    return dict(zip(names, zip(*records, strict=True), strict=True)) if records else dict.fromkeys(names, ())


def _arrays(columns: Mapping[str, Sequence[Any]], fields: Any) -> list[pa.Array]:
    return [pa.array(columns[field.name], field.type) for field in fields]


def _encoded(details: Mapping[str, Any] | None) -> str | None:
    return None if details is None else to_json(dict(details))


def _decoded(details: str | None) -> Any:
    return None if details is None else json.loads(details)
