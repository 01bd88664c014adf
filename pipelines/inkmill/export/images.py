"""A page as an image file of its own, for the formats that come with their scans."""

from __future__ import annotations

import io
from typing import NamedTuple

import numpy as np
from PIL import Image

from inkmill.decode import SUFFIXES, Scan

_PAGE_DESCRIPTIONS = ("PDF", "DjVu")
_MEDIA_TYPES = {"JPEG 2000": "image/jp2"}
_JPEG_QUALITY = 90
_MAX_JPEG_SIDE = 65_500


class ImageFile(NamedTuple):
    data: bytes
    format: str

    @property
    def suffix(self) -> str:
        return next(suffix for suffix, format in SUFFIXES.items() if format == self.format)

    @property
    def media_type(self) -> str:
        return _MEDIA_TYPES.get(self.format, f"image/{self.format.lower()}")


def archival_image(scan: Scan) -> ImageFile:
    """The very file where it is one image, and otherwise the page without loss."""
    document = scan.document
    if len(document) == 1 and document.format not in _PAGE_DESCRIPTIONS:
        with document.reading():
            return ImageFile(document.contents(), document.format)
    if jpeg := scan.jpeg():
        return ImageFile(jpeg, "JPEG")
    return _encoded(_decoded(scan), "PNG", scan.dpi)


def browser_image(scan: Scan, rotation: int) -> ImageFile:
    """What any browser shows, turned clockwise by `rotation`."""
    if not rotation and (jpeg := scan.jpeg()):
        return ImageFile(jpeg, "JPEG")
    image = _decoded(scan).rotate(-rotation, expand=True)
    return _encoded(image, "PNG" if image.mode == "1" or max(image.size) > _MAX_JPEG_SIDE else "JPEG", scan.dpi)


def _decoded(scan: Scan) -> Image.Image:
    """In the least mode that holds it."""
    pixels = scan.pixels(colour=True)
    if not all(np.array_equal(pixels[..., 0], pixels[..., channel]) for channel in (1, 2)):
        image = Image.fromarray(pixels)
    else:
        grey = np.ascontiguousarray(pixels[..., 0])
        image = Image.fromarray(grey if ((grey > 0) & (grey < 255)).any() else grey > 0)
    return image if image.size == scan.size else image.resize(scan.size)


def _encoded(image: Image.Image, format: str, dpi: float | None) -> ImageFile:
    file = io.BytesIO()
    resolution = {"dpi": (dpi, dpi)} if dpi else {}
    image.save(file, format, quality=_JPEG_QUALITY, compress_level=3, **resolution)
    return ImageFile(file.getvalue(), format)
