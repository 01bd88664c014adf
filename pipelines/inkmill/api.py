"""Reading scans from Python, in this process and without a job."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from inkmill.errors import PageError, UsageError

if TYPE_CHECKING:
    from inkmill.decode import Document
    from inkmill.files.walk import Found
    from inkmill.page import Page
    from inkmill.pipeline import Pipeline

_BATCH = 8


def read(
    path: str | os.PathLike[str],
    pipeline: str = "books",
    *,
    models: str | os.PathLike[str] | None = None,
    device: str = "auto",
    **options: Any,
) -> Iterator[Page]:
    """Yield the pages of a file, or of a folder's files in natural order.

    `options` are the pipeline's, such as `lang="deu"`. A file that cannot be read yields a page with status `failed`.
    """
    from inkmill.pipeline import load_pipeline

    files = _files(Path(path).expanduser())
    loaded = load_pipeline(pipeline, None if models is None else Path(models), device, **options)
    loaded.check()
    return _read(loaded, files)


def _files(path: Path) -> list[Found]:
    from inkmill.files.walk import Found, is_litter, natural_key, walk

    if path.is_file():
        return [Found(path.name, str(path))]
    if not path.is_dir():
        raise UsageError(f"There is no file or folder {path}.")
    scans = (found for found in walk(str(path)) if not is_litter(found.name) and _is_scan(found))
    return sorted(scans, key=lambda found: natural_key(found.name))


def _is_scan(found: Found) -> bool:
    from inkmill.decode.formats import HEAD, SUFFIXES, format_of
    from inkmill.files.walk import suffix_of

    if found.error or suffix_of(found.name) in (*SUFFIXES, ".zip") or not os.access(found.path, os.R_OK):
        return True
    with Path(found.path).open("rb") as file:
        return format_of(file.read(HEAD)) is not None


def _read(pipeline: Pipeline, files: list[Found]) -> Iterator[Page]:
    from inkmill.pipeline import STAGES, run_stage

    opened: list[Document] = []
    pages = _unread_pages(files, opened)
    try:
        while batch := list(islice(pages, _BATCH)):
            for stage in STAGES:
                batch = run_stage(pipeline, stage, batch)
            while len(opened) > 1:
                opened.pop(0).close()
            yield from batch
    finally:
        for document in opened:
            document.close()


def _unread_pages(files: Iterable[Found], opened: list[Document]) -> Iterator[Page]:
    from inkmill.decode import open_document
    from inkmill.page import Page

    for found in files:
        try:
            document = open_document(found.path)
        except PageError as error:
            yield Page(found.name, 1).failed(found.error or str(error))
            continue
        opened.append(document)
        yield from (Page(found.name, number, scan=document.scan(number)) for number in range(1, len(document) + 1))
