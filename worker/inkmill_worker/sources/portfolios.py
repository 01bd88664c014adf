"""PDF portfolios, whose files are read as an archive's."""

from __future__ import annotations

import io
import json
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from typing import IO, Any

from inkmill.decode import SUFFIXES, format_of
from inkmill.decode.document import WatchedFile
from inkmill.decode.formats import HEAD
from inkmill.errors import PageError
from inkmill.files.walk import natural_key, suffix_of
from inkmill_worker.sources.addresses import is_local, is_web
from inkmill_worker.sources.entries import Entry, Item, Skipped, contained

Fetch = Callable[[Entry], IO[bytes]]

MAX_DEPTH = 3
_EXTENT = "portfolio:"
"""Then the number of the file's object, and the portfolio's own `size`, `member` and `extent`, as JSON."""
_THREADS, _BATCH = 16, 256


def expanded(items: Iterable[Item], fetch: Fetch, was_read: Callable[[Entry], bool]) -> Iterator[Item]:
    """Each portfolio replaced by its files. A file that `was_read` is none, and is not opened to see."""

    def files_of(entry: Entry) -> list[Item]:
        return _files_of(entry, lambda: fetch(entry), 1)

    items = iter(items)
    with ThreadPoolExecutor(_THREADS) as pool:
        while batch := list(islice(items, _BATCH)):
            pdfs = [item for item in batch if isinstance(item, Entry) and _may_be_one(item) and not was_read(item)]
            each = map if all(is_local(entry.address) for entry in pdfs) else pool.map
            found: dict[Item, list[Item]] = dict(zip(pdfs, each(files_of, pdfs), strict=True))
            yield from (file for item in batch for file in found.get(item, (item,)))


def is_member(entry: Entry) -> bool:
    return (entry.extent or "").startswith(_EXTENT)


def open_member(entry: Entry, fetch: Fetch) -> IO[bytes]:
    number, size, member, extent = json.loads(str(entry.extent).removeprefix(_EXTENT))
    with _structure(fetch(entry._replace(size=size, member=member, extent=extent))) as pdf:
        return io.BytesIO(_data(pdf.get_object(*number)))


def _may_be_one(entry: Entry) -> bool:
    """A file with an extension that no format has was listed for its content."""
    unusable = entry.error or entry.manifest or is_web(entry.address)
    return not unusable and SUFFIXES.get(suffix_of(entry.document), "PDF") == "PDF"


def _files_of(entry: Entry, fetch: Callable[[], IO[bytes]], depth: int) -> list[Item]:
    """Anything but a portfolio stands for itself, and so does a file that is left to fail when it is read."""
    from inkmill.decode.pdf_structure import embedded_files

    try:
        with _structure(fetch()) as pdf:
            named = sorted(embedded_files(pdf), key=lambda pair: natural_key(pair[0]))
            if named and depth > MAX_DEPTH:
                return [entry._replace(error=f"Portfolios are nested more than {MAX_DEPTH} deep, the limit.")]
            files = [file for name, stream in named for file in _member(entry, contained(name), stream, depth)]
    except PageError:
        return [entry]
    if files and all(isinstance(file, Skipped) for file in files):
        return [*files, entry._replace(error="The PDF is a portfolio, and none of its files is a PDF or an image.")]
    return files or [entry]


def _member(portfolio: Entry, name: str, stream: Any, depth: int) -> list[Item]:
    place = [stream.objgen if stream is not None else name, portfolio.size, portfolio.member, portfolio.extent]
    entry = portfolio._replace(
        document=f"{portfolio.document}/{name}",
        member=f"{portfolio.member}/{name}" if portfolio.member else name,
        extent=_EXTENT + json.dumps(place),
    )
    try:
        data = _data(stream)
    except PageError as error:
        return [entry._replace(error=str(error))]
    if suffix_of(name) == ".zip":
        return [entry._replace(error="An archive inside a portfolio is not opened. Save it from the portfolio.")]
    if suffix_of(name) not in SUFFIXES and not format_of(data[:HEAD]):
        return [Skipped(entry.document, "not a scan")]
    return _files_of(entry._replace(size=len(data)), lambda: io.BytesIO(data), depth + 1)


def _data(stream: Any) -> bytes:
    from pikepdf import Stream

    from inkmill.decode.pdf_codecs import DamageError
    from inkmill.decode.pdf_damage import decoded

    if not isinstance(stream, Stream):
        raise PageError("The portfolio is damaged: this file of it is missing.")
    try:
        return decoded(stream)
    except DamageError as error:
        raise PageError(f"The portfolio is damaged: this file of it {error}.") from error


@contextmanager
def _structure(file: IO[bytes]) -> Iterator[Any]:
    """Closes the file. A fault in fetching its bytes is not taken for damage."""
    import pikepdf

    from inkmill.decode.pdf_structure import open_structure

    watched: Any = WatchedFile(file)
    try:
        watched.seek(0)
        if not (known := format_of(watched.read(HEAD))) or known.name != "PDF":
            raise PageError("The file is no longer a portfolio.")
        with open_structure(watched, watched.seek(0, io.SEEK_END)) as pdf:
            yield pdf
    except (pikepdf.PdfError, pikepdf.PasswordError, RuntimeError, ValueError, TypeError) as error:
        raise PageError("The portfolio is damaged or locked.") from error
    finally:
        watched.close()
        watched.raise_failure()
