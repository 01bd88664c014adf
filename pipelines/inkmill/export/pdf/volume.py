"""A volume's pages, put into one file."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack
from itertools import groupby
from typing import IO, Any, BinaryIO, cast

import pikepdf

from inkmill.decode.pdf_structure import open_structure
from inkmill.errors import PageError
from inkmill.export.pdf.objects import Object, write_pdf
from inkmill.export.pdf.originals import Original, PdfEditor

OpenSource = Callable[[Any], AbstractContextManager[IO[bytes]]]


def write_volume(pieces: Iterable[Object | Original], file: IO[bytes], title: str, open_source: OpenSource) -> None:
    """`pieces` is read twice. Streams are copied one at a time, so only the files' structure is held in memory."""
    originals: dict[int, Original] = {}
    # A file that gave no page at all may be no PDF. Its pages then say why they are missing.
    readable = dict.fromkeys(piece.source for piece in pieces if isinstance(piece, Original) and not piece.failure)
    if not readable:
        write_pdf(_objects(pieces, originals), file, title)
        return
    with tempfile.TemporaryFile() as scratch, ExitStack() as opened:
        write_pdf(_objects(pieces, originals), scratch, title)
        ours = opened.enter_context(open_structure(scratch, scratch.tell()))
        originals = {at: original for at, original in originals.items() if original.source in readable}
        try:
            editors = {
                source: PdfEditor(opened.enter_context(_copied(source, open_source, scratch))) for source in readable
            }
            for at, text in enumerate(ours.pages):
                if at in originals:
                    editors[originals[at].source].apply(originals[at], text)
            _save(_volume(ours, originals, editors, opened), file)
        except pikepdf.PdfError as error:
            raise PageError(
                f"The PDF file is damaged, and cannot be copied: {str(error).rpartition(': ')[2]}"
            ) from error


def _objects(pieces: Iterable[Object | Original], originals: dict[int, Original]) -> Iterator[Object]:
    pages = 0
    for piece in pieces:
        if isinstance(piece, Original):
            originals[pages] = piece
        else:
            pages += piece.is_page
            yield piece


def _copied(source: Hashable, open_source: OpenSource, scratch: IO[bytes]) -> pikepdf.Pdf:
    """All lie in one file, since a volume may have more sources than a process may keep open."""
    start = scratch.seek(0, 2)
    with open_source(source) as file:
        file.seek(0)
        shutil.copyfileobj(file, scratch, 1 << 22)
    return open_structure(scratch, scratch.tell() - start, start)


def _volume(
    ours: pikepdf.Pdf, originals: dict[int, Original], editors: dict[Hashable, PdfEditor], opened: ExitStack
) -> pikepdf.Pdf:
    """The source itself if the volume is the whole of one PDF. Otherwise the sources' pages, with their bookmarks."""
    indices = [originals[at].page_index if at in originals else None for at in range(len(ours.pages))]
    if len(editors) == 1 and indices == list(range(len((only := next(iter(editors.values())).pdf).pages))):
        return only
    volume, labels = opened.enter_context(pikepdf.new()), []
    for source, positions in groupby(range(len(indices)), lambda at: originals[at].source if at in originals else None):
        pdf = ours if source is None else editors[source].pdf
        pages = [at if source is None else originals[at].page_index for at in positions]
        labels += [pdf.pages[index].label if "/PageLabels" in pdf.Root else None for index in pages]
        volume.add_pages_from(pdf, pages)
        for name, attachment in pdf.attachments.items():
            key = f"{len(labels)} {name}" if name in volume.attachments else name
            volume.attachments[key] = pikepdf.AttachedFileSpec(
                volume, attachment.get_file().read_bytes(), filename=name
            )
    if any(labels):
        ranges = ((at, pikepdf.Dictionary(P=label or str(at + 1))) for at, label in enumerate(labels))
        volume.Root.PageLabels = pikepdf.Dictionary(Nums=[member for pair in ranges for member in pair])
    volume.trailer.Info = volume.copy_foreign(ours.trailer.Info)
    return volume


def _save(pdf: pikepdf.Pdf, file: IO[bytes]) -> None:
    """An owner's restrictions stay."""
    if pdf.is_encrypted:
        pdf.save(cast(BinaryIO, file), encryption=True, fix_metadata_version=False)
    else:
        pdf.save(cast(BinaryIO, file), deterministic_id=True, fix_metadata_version=False)
