"""A volume as a searchable PDF."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import IO, TYPE_CHECKING

from inkmill.decode import Document
from inkmill.export.pdf.objects import Object, write_pdf
from inkmill.export.pdf.pages import failed_page, searchable_page
from inkmill.export.text_blocks import ExportPage
from inkmill_worker.exporting.naming import Slot
from inkmill_worker.exporting.writers import Volume, VolumeWriter

if TYPE_CHECKING:
    from inkmill.export.pdf.originals import Originals


class PdfWriter(VolumeWriter):
    _last: tuple[Document, Originals] | None = None

    def needs_scan(self, slot: Slot) -> bool:
        return True

    def render(self, volume: Volume, pages: Sequence[tuple[Slot, ExportPage]]) -> Iterator[Object]:
        if self._last:
            self._last[1].start_anew()
        for slot, exported in pages:
            if exported.page.status == "failed":
                yield from failed_page(slot.position, exported.page)
                continue
            with self.scans.scan(slot, exported.page) as scan:
                originals = self._originals(slot, scan.document)
                yield from searchable_page(slot.position, exported.page, scan, self.options.shrink, originals)

    def assemble(self, volume: Volume, pieces: Iterable[Object], file: IO[bytes]) -> None:
        write_pdf(pieces, file, volume.title)

    def _originals(self, slot: Slot, document: Document) -> Originals | None:
        if document.format != "PDF":
            return None
        from inkmill.export.pdf.originals import Originals

        if not self._last or self._last[0] is not document:
            self._last = document, Originals(document, (slot.entry.address, slot.entry.member))
        return self._last[1]
