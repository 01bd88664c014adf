"""A volume as a searchable PDF."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import IO

from inkmill.decode.pdf import PdfScan
from inkmill.export.pdf.objects import Object
from inkmill.export.pdf.originals import Original, text_for_original
from inkmill.export.pdf.pages import failed_page, searchable_page
from inkmill.export.pdf.volume import write_volume
from inkmill.export.text_blocks import ExportPage
from inkmill_worker.exporting.naming import Slot
from inkmill_worker.exporting.writers import Volume, VolumeWriter
from inkmill_worker.sources import Entry, Opener
from inkmill_worker.sources.addresses import require_unchanged


class PdfWriter(VolumeWriter):
    def needs_scan(self, slot: Slot) -> bool:
        return True

    def render(self, volume: Volume, pages: Sequence[tuple[Slot, ExportPage]]) -> Iterator[Object | Original]:
        for slot, exported in pages:
            page = exported.page
            if page.status == "failed":
                yield Original(slot.entry, slot.source_page - 1, failure=page.error or page.status)
                yield from failed_page(slot.position, page)
                continue
            with self.scans.scan(slot, page) as scan:
                if isinstance(scan, PdfScan):
                    yield from text_for_original(slot.entry, slot.position, page, scan)
                else:
                    yield from searchable_page(slot.position, page, scan, self.options.shrink)

    def assemble(self, volume: Volume, pieces: Iterable[Object | Original], file: IO[bytes]) -> None:
        write_volume(pieces, file, volume.title, _source)


@contextmanager
def _source(entry: Entry) -> Iterator[IO[bytes]]:
    require_unchanged(entry)
    with Opener() as opener:
        yield opener.open(entry).file
