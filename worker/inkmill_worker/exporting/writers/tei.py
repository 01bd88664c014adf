"""A volume as TEI."""

from collections.abc import Iterable, Iterator, Sequence
from typing import IO
from urllib.parse import quote

from inkmill.export.tei import TeiPage, tei_page, tei_volume
from inkmill.export.text_blocks import ExportPage
from inkmill_worker.exporting.naming import Slot
from inkmill_worker.exporting.writers import Volume, VolumeWriter, write_text
from inkmill_worker.sources.addresses import is_web

_URL_SYNTAX = "%/:?=&@+,;!$'()*"


class TeiWriter(VolumeWriter):
    def render(self, volume: Volume, pages: Sequence[tuple[Slot, ExportPage]]) -> Iterator[TeiPage]:
        return (tei_page(page, _image_url(slot, page)) for slot, page in pages)

    def assemble(self, volume: Volume, pieces: Iterable[TeiPage], file: IO[bytes]) -> None:
        write_text(tei_volume(volume.title, pieces), file)


def _image_url(slot: Slot, page: ExportPage) -> str:
    """An address on the web, or else a path relative to the job's SOURCE or manifest."""
    if is_web(page.image):
        return quote(page.image, _URL_SYNTAX)
    path = quote(slot.scan_name, errors="replace")
    return f"{path}#page={slot.source_page}" if (slot.source_pages or 1) > 1 else path
