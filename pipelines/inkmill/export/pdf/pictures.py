"""A scan as a PDF image. Data that PDF can hold is copied as it is, and only the rest is decoded."""

from __future__ import annotations

import hashlib
import math
import struct
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import simplejpeg

from inkmill.decode import Scan
from inkmill.decode.raster import RasterScan
from inkmill.decode.tiff import TiffScan
from inkmill.export.pdf.objects import Object, Ref, Syntax, deflated
from inkmill.vision.arrays import Pixels

Matrix = tuple[float, float, float, float, float, float]

UPRIGHT: Matrix = (1, 0, 0, 1, 0, 0)
ORIENTATIONS: dict[int, Matrix] = {
    1: UPRIGHT,
    2: (-1, 0, 0, 1, 1, 0),
    3: (-1, 0, 0, -1, 1, 1),
    4: (1, 0, 0, -1, 0, 1),
    5: (0, -1, -1, 0, 1, 1),
    6: (0, -1, 1, 0, 0, 1),
    7: (0, 1, 1, 0, 0, 0),
    8: (0, 1, -1, 0, 1, 0),
}
"""What each EXIF orientation does to the unit square."""
TURNS = {0: 1, 90: 6, 180: 3, 270: 8}
"""The orientation that turns clockwise by so many degrees."""

_SPACES = {"1": "Gray", "L": "Gray", "RGB": "RGB", "CMYK": "CMYK"}
_PROFILE_SPACES = {b"GRAY": "L", b"RGB ": "RGB", b"CMYK": "CMYK"}
_AMPLE_PIXELS = 4_000_000
_QUALITY = 85
_LONGEST_JPEG = 65_500


class EmbeddedImage(NamedTuple):
    objects: list[Object]
    """The first is the image to draw."""
    matrix: Matrix = UPRIGHT
    """Takes it onto the unit square, the way up that it is decoded."""


def then(first: Matrix, second: Matrix) -> Matrix:
    (a, b, c, d, e, f), (p, q, r, s, t, u) = first, second
    return a * p + b * r, a * q + b * s, c * p + d * r, c * q + d * s, e * p + f * r + t, e * q + f * s + u


def picture_of(ref: Ref, scan: Scan, shrink: bool) -> EmbeddedImage:
    """With `shrink`, JPEG 2000 and PNG are not copied."""
    copier = _COPIERS.get(scan.document.format) if not shrink or scan.document.format == "JPEG" else None
    with scan.document.reading():
        copied = copier and copier(ref, scan)
    return copied or EmbeddedImage([_encoded(ref, scan)])


def _jpeg(ref: Ref, scan: RasterScan) -> EmbeddedImage | None:
    header = scan.document.header
    # Adobe's CMYK, which is nearly all there is, is stored inverted.
    inverted = "/Decode[1 0 1 0 1 0 1 0]" if header.mode == "CMYK" else ""
    return _copy(ref, scan, f"/Filter/DCTDecode{inverted}", scan.document.contents())


def _jpeg_2000(ref: Ref, scan: RasterScan) -> EmbeddedImage | None:
    data = scan.document.contents()
    # The depth of the first component stands at a fixed place in the code stream's header.
    start = data.find(b"\xff\x4f\xff\x51")
    plain = scan.document.header.mode in ("L", "RGB") and start > 0 and data[start + 42] == 7
    return _copy(ref, scan, "/Filter/JPXDecode", data) if plain else None


def _png(ref: Ref, scan: RasterScan) -> EmbeddedImage | None:
    header, data = scan.document.header, scan.document.contents()
    bits, interlaced = data[24], data[28]
    if header.mode not in ("1", "L", "RGB") or bits > 8 or interlaced or header.has_transparency_data:
        return None
    chunks, at = [], 8
    while at + 8 <= len(data):
        length, kind = struct.unpack_from(">I4s", data, at)
        if kind == b"IDAT":
            chunks.append(data[at + 8 : at + 8 + length])
        at += length + 12
    rows = f"/Predictor 15/Colors {len(header.getbands())}/BitsPerComponent {bits}/Columns {header.width}"
    return _copy(ref, scan, f"/Filter/FlateDecode/DecodeParms<<{rows}>>", b"".join(chunks), bits)


def _copy(ref: Ref, scan: RasterScan, coding: str, data: bytes, bits: int = 8) -> EmbeddedImage:
    header, profile = scan.document.header, scan.document.header.info.get("icc_profile") or b""
    space: Syntax = [f"/Device{_SPACES[header.mode]}"]
    profiles = []
    if _PROFILE_SPACES.get(profile[16:20]) == header.mode:
        profiles = [deflated(Ref(hashlib.sha256(profile).digest()), [f"/N {len(header.getbands())}"], profile)]
        space = ["[/ICCBased", profiles[0].ref, "]"]
    image = Object(ref, [*_image(header.size, space, bits), coding], data)
    return EmbeddedImage([image, *profiles], ORIENTATIONS[scan.orientation()])


# Fax data is not copied: libtiff forgives faults in it at which PDF readers garble the rest of the page.
_COPIERS: dict[str, Callable[..., EmbeddedImage | None]] = {"JPEG": _jpeg, "JPEG 2000": _jpeg_2000, "PNG": _png}


def _encoded(ref: Ref, scan: Scan) -> Object:
    """Black and white stays whole. Anything else becomes a JPEG, reduced where that leaves ample pixels."""
    mode = _mode(scan)
    ample = math.ceil(max(scan.size) * math.sqrt(_AMPLE_PIXELS / math.prod(scan.size)))
    pixels = scan.pixels(None if mode == "1" else ample, colour=mode not in ("1", "L") and not mode.startswith("I"))
    if pixels.ndim == 3 and _is_grey(pixels[::8, ::8]) and _is_grey(pixels):
        pixels = pixels[..., 0]
    size, grey = (pixels.shape[1], pixels.shape[0]), pixels.ndim == 2
    if grey and (mode == "1" or (_is_bilevel(pixels[::8, ::8]) and _is_bilevel(pixels))):
        return deflated(ref, _image(size, ["/DeviceGray"], 1), np.packbits(pixels > 127, axis=1).tobytes(), 3)
    image = _image(size, ["/DeviceGray" if grey else "/DeviceRGB"], 8)
    if max(size) > _LONGEST_JPEG:
        return deflated(ref, image, pixels.tobytes(), 1)
    pixels = np.ascontiguousarray(pixels[..., None] if grey else pixels)
    data = simplejpeg.encode_jpeg(pixels, _QUALITY, "GRAY" if grey else "RGB", "Gray" if grey else "420")
    return Object(ref, [*image, "/Filter/DCTDecode"], data)


def _mode(scan: Scan) -> str:
    """Pillow's name for what the file holds, where its header says."""
    with scan.document.reading():
        if isinstance(scan, TiffScan):
            return scan.image().mode
        return scan.document.header.mode if isinstance(scan, RasterScan) else "RGB"


def _is_grey(pixels: Pixels) -> bool:
    return np.array_equal(pixels[..., 0], pixels[..., 1]) and np.array_equal(pixels[..., 0], pixels[..., 2])


def _is_bilevel(pixels: Pixels) -> bool:
    return not ((pixels > 0) & (pixels < 255)).any()


def _image(size: tuple[int, int], space: Syntax, bits: int) -> Syntax:
    return [f"/Type/XObject/Subtype/Image/Width {size[0]}/Height {size[1]}/BitsPerComponent {bits}/ColorSpace", *space]
