"""Reading scans from Python, in this process and without a job."""

from __future__ import annotations

import io
import os
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from inkmill.errors import PageError, UsageError

if TYPE_CHECKING:
    from PIL.Image import Image

    from inkmill.decode import Document
    from inkmill.files.walk import Found
    from inkmill.page import Page
    from inkmill.pipeline import Pipeline
    from inkmill.vision.arrays import Array

_BATCH = 8


class _Input(NamedTuple):
    name: str
    source: str | bytes
    """A path, or a file's contents."""
    error: str | None = None


def read(
    path: str | os.PathLike[str] | bytes | bytearray | memoryview | Array | Image,
    pipeline: str = "books",
    *,
    models: str | os.PathLike[str] | None = None,
    device: str = "auto",
    **options: Any,
) -> Iterator[Page]:
    """Yield the pages of a file, of a folder's files in natural order, of a file's bytes, or of one image.

    The image is a Pillow image, or an array of grey, RGB or RGBA pixels.
    `options` are the pipeline's, such as `lang="deu"`. A file that cannot be read yields a page with status `failed`.
    """
    from inkmill.pipeline import load_pipeline

    files = _inputs(path)
    loaded = load_pipeline(pipeline, None if models is None else Path(models), device, **options)
    loaded.check()
    return _read(loaded, files)


def _inputs(given: object) -> list[_Input]:
    import numpy as np
    from PIL.Image import Image

    if isinstance(given, str | os.PathLike):
        return [_Input(found.name, found.path, found.error) for found in _files(Path(given).expanduser())]
    if isinstance(given, bytes | bytearray | memoryview):
        return [_Input("bytes", bytes(given))]
    if isinstance(given, np.ndarray | Image):
        return [_Input("image", _as_tiff(_as_image(given) if isinstance(given, np.ndarray) else given))]
    advice = " Give it the file's path, or what its read() returns." if hasattr(given, "read") else ""
    kind = type(given).__name__
    raise UsageError(f"inkmill.read takes a path, bytes, a NumPy array or a Pillow image, not {kind}.{advice}")


def _as_image(array: Array) -> Image:
    import numpy as np
    from PIL.Image import fromarray

    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.ndim != 2 and array.shape[2:] not in ((3,), (4,)):
        raise UsageError(f"An array is height x width, with 3 (RGB) or 4 (RGBA) channels last, not {array.shape}.")
    if array.dtype.kind not in "bu" or array.dtype.itemsize > 2:
        raise UsageError(f"An array's pixels are uint8, uint16 or bool, not {array.dtype}. Scale them to uint8.")
    if array.dtype.kind == "b" and array.ndim == 3:
        array = np.where(array, 255, 0).astype(np.uint8)
    if array.dtype.itemsize == 2 and array.ndim == 3:
        # Pillow has no 16-bit colour.
        array = (array >> 8).astype(np.uint8)
    return fromarray(np.ascontiguousarray(array))


def _as_tiff(image: Image) -> bytes:
    """An image goes through the same decoder as a file, which settles its depth, transparency and resolution."""
    from PIL.ImageOps import exif_transpose

    if 0 in image.size:
        raise UsageError("The image has no pixels.")
    file = io.BytesIO()
    try:
        upright = exif_transpose(image)
        assert upright
        resolution = upright.info.get("dpi")
        if upright.has_transparency_data or upright.mode == "HSV":
            upright = upright.convert("RGBA")
        upright.save(file, "TIFF", compression="raw", dpi=resolution)
    except (OSError, ValueError) as error:
        raise UsageError(f"The Pillow image cannot be read: {error}.") from error
    return file.getvalue()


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


def _read(pipeline: Pipeline, files: list[_Input]) -> Iterator[Page]:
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


def _unread_pages(files: Iterable[_Input], opened: list[Document]) -> Iterator[Page]:
    from inkmill.decode import open_document
    from inkmill.page import Page

    for found in files:
        try:
            document = open_document(found.source)
        except PageError as error:
            yield Page(found.name, 1).failed(found.error or str(error))
            continue
        opened.append(document)
        yield from (Page(found.name, number, scan=document.scan(number)) for number in range(1, len(document) + 1))
