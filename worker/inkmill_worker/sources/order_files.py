"""A manifest or list that lies among the scans of a folder, and outranks the order of their names."""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

from inkmill.decode.formats import SUFFIXES
from inkmill.errors import PageError
from inkmill.files.walk import suffix_of
from inkmill_worker.sources import iiif, lists
from inkmill_worker.sources.entries import Entry

ORDER_FILES = ("manifest.json", "manifest.csv", "order.csv")


def is_order_file(file: Entry) -> bool:
    return posixpath.basename(file.document).lower() in ORDER_FILES


def reordered(
    files: Iterable[Entry], order_files: dict[str, Entry], contents: Callable[[Entry], bytes]
) -> Iterator[Entry]:
    """In a folder with a manifest, the files that it names come first and in its order."""
    for folder, siblings in groupby(files, lambda file: file.document.rpartition("/")[0]):
        if order_file := order_files.get(folder):
            ranks = {_stem(name): rank for rank, name in enumerate(_names_in(order_file, contents))}
            yield from sorted(siblings, key=lambda file: ranks.get(_stem(file.document), len(ranks)))
        else:
            yield from siblings


def _names_in(order_file: Entry, contents: Callable[[Entry], bytes]) -> list[str]:
    try:
        if suffix_of(order_file.document) == ".csv":
            return list(lists.parse(contents(order_file), order_file.address).references)
        manifest = iiif.parse(contents(order_file))
    except PageError:
        return []
    return [name for canvas in manifest.canvases for name in canvas.file_names] if manifest else []


def _stem(name: str) -> str:
    """A manifest often names the JPEG that was made from the master beside it."""
    name = posixpath.basename(name.replace("\\", "/"))
    return name.rpartition(".")[0] if suffix_of(name) in SUFFIXES else name
