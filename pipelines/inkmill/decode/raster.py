"""Images that Pillow decodes."""

from __future__ import annotations

from pkgutil import resolve_name
from typing import ClassVar

import numpy as np
from PIL import Image, ImageFile

from inkmill.decode.document import Document, Layout, Scan
from inkmill.decode.tones import eight_bit, to_full_range
from inkmill.vision.arrays import Pixels

_ORIENTATION = 0x0112
_MIN_DPI, _MAX_DPI = 50, 10_000
_MAX_STRETCH = 4.5


class RasterScan(Scan):
    document: RasterDocument

    @property
    def is_grey(self) -> bool:
        return is_grey(self.document.header)

    def _layout(self) -> Layout:
        image = self.document.header
        size, dpi = image.size, image.info.get("dpi")
        if self.orientation() >= 5:
            size, dpi = size[::-1], dpi and dpi[::-1]
        return square_layout(size, dpi)

    def _decode(self, reduction: float, colour: bool) -> Pixels:
        return self._upright(decoded(self.document.image(), colour, reduction))

    def orientation(self) -> int:
        """The EXIF orientation. Asked for it directly, Pillow would decode a whole PNG to look at its end."""
        exif = Image.Exif()
        try:
            exif.load(self.document.header.info.get("exif", b""))
            orientation = exif.get(_ORIENTATION)
        except (SyntaxError, ValueError):
            return 1
        return orientation if isinstance(orientation, int) and 1 <= orientation <= 8 else 1

    def _upright(self, pixels: Pixels) -> Pixels:
        if (orientation := self.orientation()) == 1:
            return pixels
        import cv2

        pixels = cv2.transpose(pixels) if orientation >= 5 else pixels
        flip = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}.get(orientation)
        return pixels if flip is None else cv2.flip(pixels, flip)


class RasterDocument(Document):
    """A single picture. Further frames are previews or animation."""

    plugin: ClassVar[str]
    scan_class: ClassVar[type[RasterScan]] = RasterScan

    def image(self) -> ImageFile.ImageFile:
        """A fresh, unloaded image, so that the document never holds on to pixels."""
        self.file.seek(0)
        image: ImageFile.ImageFile = resolve_name(f"PIL.{self.plugin}ImagePlugin:{self.plugin}ImageFile")(self.file)
        return image

    def _open(self) -> int:
        self.header = self.image()
        return 1

    def _scan(self, index: int) -> Scan:
        return self.scan_class(self)


class PngDocument(RasterDocument):
    format, plugin = "PNG", "Png"


class WebpDocument(RasterDocument):
    format, plugin = "WebP", "WebP"


class BmpDocument(RasterDocument):
    format, plugin = "BMP", "Bmp"


class GifDocument(RasterDocument):
    format, plugin = "GIF", "Gif"


def is_grey(image: Image.Image) -> bool:
    return Image.getmodebase(image.mode) == "L"


def decoded(image: Image.Image, colour: bool, reduction: float) -> Pixels:
    # Of 16-bit colour Pillow keeps the high byte, which is nearly black where the scanner used few of the bits.
    halved = image.mode == "RGB" and any(";16" in str(tile.args) for tile in getattr(image, "tile", ()))
    # Any but a bilevel image is too costly to decode twice, should the caller then want it larger.
    pixels = eight_bit(image, colour, int(reduction) if image.mode == "1" else 1)
    return to_full_range(pixels) if halved and np.max(pixels) < 128 else pixels


def square_layout(size: tuple[int, int], dpi: tuple[float, float] | None) -> Layout:
    """The size once the coarser axis, as in a fax, is stretched to the resolution of the finer."""
    across, down = map(float, dpi or (0, 0))
    if not (_MIN_DPI <= across <= _MAX_DPI and _MIN_DPI <= down <= _MAX_DPI):
        return Layout(size, None)
    finer = max(across, down)
    if not 1.03 < (stretch := finer / min(across, down)) < _MAX_STRETCH:
        return Layout(size, round(finer, 1))
    return Layout((round(size[0] * finer / across), round(size[1] * finer / down)), round(finer, 1), stretch)
