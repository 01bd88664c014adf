"""A volume as a METS package: its scans, their ALTO files, and the file that ties them together."""

import posixpath
from collections.abc import Iterable, Iterator, Sequence
from typing import IO

from inkmill.export.alto import alto_page
from inkmill.export.images import archival_image
from inkmill.export.mets import IMAGE_GROUP, TEXT_GROUP, MetsFile, MetsPage, mets_volume
from inkmill.export.text_blocks import ExportPage
from inkmill_worker.exporting.formats import IMAGES
from inkmill_worker.exporting.naming import Slot
from inkmill_worker.exporting.writers import Attachment, Volume, VolumeWriter, started, write_text


class MetsWriter(VolumeWriter):
    def needs_scan(self, slot: Slot) -> bool:
        return True

    def render(self, volume: Volume, pages: Sequence[tuple[Slot, ExportPage]]) -> Iterator[MetsPage | Attachment]:
        for slot, exported in pages:
            if exported.page.status == "failed":
                yield MetsPage(slot.position, exported.printed_number, {}, exported.page.error)
                continue
            with self.scans.scan(slot, exported.page) as scan:
                image = archival_image(scan)
            copy = Attachment(f"{IMAGES}/{slot.position:04d}{image.suffix}", image.data)
            text = alto_page(exported._replace(image=posixpath.basename(copy.path)))
            alto = Attachment(f"alto/{slot.position:04d}.xml", text)
            files = {
                IMAGE_GROUP: MetsFile.of(copy.path, image.media_type, copy.data, slot.scan_name),
                TEXT_GROUP: MetsFile.of(alto.path, "application/alto+xml", alto.data),
            }
            yield from (copy, alto, MetsPage(slot.position, exported.printed_number, files))

    def assemble(self, volume: Volume, pieces: Iterable[MetsPage], file: IO[bytes]) -> None:
        write_text(mets_volume(volume.name, volume.title, started(self.results), pieces), file)
