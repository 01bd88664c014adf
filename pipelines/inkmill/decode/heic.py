"""HEIC through libheif, which applies the rotation itself."""

from __future__ import annotations

import pillow_heif

from inkmill.decode.document import Document, Layout, Scan
from inkmill.decode.tones import eight_bit
from inkmill.vision.arrays import Pixels

# Workers are processes, one a core.
pillow_heif.options.DECODE_THREADS = 1


class HeicScan(Scan):
    document: HeicDocument

    def __init__(self, document: HeicDocument, index: int) -> None:
        super().__init__(document)
        self._index = index

    def _layout(self) -> Layout:
        return Layout(self.document.images()[self._index].size, None)

    def _decode(self, reduction: float, colour: bool) -> Pixels:
        return eight_bit(self.document.images()[self._index].to_pillow(), colour)


class HeicDocument(Document):
    format = "HEIC"

    def images(self) -> pillow_heif.HeifFile:
        """Opened afresh, because it keeps whatever it has decoded."""
        return pillow_heif.open_heif(self._contents)

    def _open(self) -> int:
        self._contents = self.contents()
        return len(self.images())

    def _scan(self, index: int) -> Scan:
        return HeicScan(self, index)
