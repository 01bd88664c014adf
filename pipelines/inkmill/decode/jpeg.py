"""JPEG, straight from libjpeg-turbo into an array."""

import math

import simplejpeg

from inkmill.decode.raster import RasterDocument, RasterScan
from inkmill.errors import PageError
from inkmill.vision.arrays import Pixels

# libjpeg only warns of these, and paints the missing part grey.
_LOSSES = ("premature end", "bad huffman", "bad arithmetic", "instead of rst")


def decode_jpeg(data: bytes, reduction: float, colour: bool) -> Pixels | None:
    """Decode a grey or RGB JPEG. None means that it is unusual, though not known to be damaged."""
    try:
        height, width, space, _ = simplejpeg.decode_jpeg_header(data)
        if space in ("CMYK", "YCCK"):
            return None
        # Only halves have fast transforms.
        divisor = min(8, 1 << int(math.log2(reduction)))
        minimum = {"min_height": -(-height // divisor), "min_width": -(-width // divisor)} if divisor > 1 else {}
        pixels: Pixels = simplejpeg.decode_jpeg(data, "RGB" if colour else "GRAY", **minimum)
    except ValueError as error:
        if any(loss in str(error).lower() for loss in _LOSSES):
            raise PageError(f"The JPEG image is truncated or damaged: {error}.") from error
        return None
    return pixels if colour else pixels[..., 0]


class JpegScan(RasterScan):
    def jpeg(self) -> bytes | None:
        header = self.document.header
        if header.mode == "CMYK" or header.size != self.size or self.orientation() != 1:
            return None
        with self.document.reading():
            return self.document.contents()

    def _decode(self, reduction: float, colour: bool) -> Pixels:
        pixels = decode_jpeg(self.document.contents(), reduction, colour)
        return super()._decode(reduction, colour) if pixels is None else self._upright(pixels)


class JpegDocument(RasterDocument):
    format, plugin = "JPEG", "Jpeg"
    scan_class = JpegScan
