"""The JPEG of a page that is nothing else. Decoding it directly is several times faster than drawing the page."""

from __future__ import annotations

import re
from typing import IO, Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

_LONGEST_DICTIONARY = 2048
_ALTERING_KEYS = re.compile(rb"/(?:Decode|S?Mask|OC)|#")
_PLAIN_COLOURS = (
    raw.FPDF_COLORSPACE_DEVICEGRAY,
    raw.FPDF_COLORSPACE_DEVICERGB,
    raw.FPDF_COLORSPACE_CALGRAY,
    raw.FPDF_COLORSPACE_CALRGB,
    raw.FPDF_COLORSPACE_ICCBASED,
)


class TracedFile:
    """Notes where PDFium reads its streams.

    PDFium does not tell whether an image is masked or inverted, but its dictionary stands just before its data.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self.seek, self.tell, self.read = file.seek, file.tell, file.read
        self._file: Any = file
        self._starts: dict[int, int] = {}

    def readinto(self, buffer: Any) -> int:
        self._starts[len(buffer)] = self.tell()
        return int(self._file.readinto(buffer))

    def dictionary_of(self, stream: bytes) -> bytes | None:
        """None where the stream is not found as it stands, as in an encrypted file."""
        if (start := self._starts.get(len(stream))) is None:
            return None
        self.seek(begin := max(0, start - _LONGEST_DICTIONARY))
        before = self.read(start - begin)
        _, found, dictionary = before.rpartition(b" obj")
        return dictionary if found and stream.startswith(self.read(min(len(stream), 64))) else None


def unaltered_jpeg(page: pdfium.PdfPage, file: TracedFile) -> bytes | None:
    """The data of the page's one image, if that is a grey or RGB JPEG and is shown just as it is stored."""
    (image,) = page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])
    if image.level or image.get_filters() != ["DCTDecode"]:
        return None
    clipped = raw.FPDFClipPath_CountPaths(raw.FPDFPageObj_GetClipPath(image)) > 0
    if clipped or raw.FPDFPageObj_HasTransparency(image) or raw.FPDFPageObj_CountMarks(image):
        return None
    data = bytes(image.get_data())
    dictionary = file.dictionary_of(data)
    if dictionary is None or _ALTERING_KEYS.search(dictionary):
        return None
    metadata = image.get_metadata()
    return data if metadata.colorspace in _PLAIN_COLOURS and metadata.bits_per_pixel in (8, 24) else None
